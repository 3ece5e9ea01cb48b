//! Systems on which nothing can be confined.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, bail};

use super::Sandbox;

pub(super) enum System {}

impl System {
    pub fn temporary_folders() -> Vec<std::path::PathBuf> {
        Vec::new()
    }

    pub fn probe() -> Result<Self> {
        bail!("omp has a sandbox only on Linux and macOS. On Windows, run it in WSL 2")
    }

    pub fn makes_holes(&self) -> bool {
        match *self {}
    }

    pub fn check(&self, _: &Sandbox) -> Result<()> {
        match *self {}
    }

    pub fn command(&self, _: &OsStr, _: &Sandbox) -> Result<Command> {
        match *self {}
    }
}
