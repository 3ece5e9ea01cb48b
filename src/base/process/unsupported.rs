//! What we cannot do on Windows: give a command a terminal, or let a process outlive its job object.

use std::io;
use std::process::Command;

use super::table::Entry;
use super::{Detaching, InputMode, OutputPipe, Process};

pub enum Pty {}

impl Pty {
    pub fn open(_rows: u16, _columns: u16) -> io::Result<(Self, OutputPipe)> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "omp has none on Windows"))
    }

    pub fn spawn(&self, _: Command) -> io::Result<Process> {
        match *self {}
    }

    pub fn write(&self, _: &[u8]) -> io::Result<usize> {
        match *self {}
    }

    pub fn has_unread_input(&self) -> bool {
        match *self {}
    }

    pub fn input_mode(&self) -> InputMode {
        match *self {}
    }
}

pub enum Detached {}

impl Detached {
    pub fn take_over(_: &mut Process, _: Option<&mut OutputPipe>, detaching: Detaching) -> io::Result<Option<Self>> {
        match detaching.marker {
            Some(_) => Err(io::Error::new(io::ErrorKind::Unsupported, "omp cannot do that on Windows")),
            None => Ok(None),
        }
    }

    pub fn pids(&self) -> Vec<u32> {
        match *self {}
    }

    pub fn has_others(&self) -> bool {
        match *self {}
    }

    pub fn is_over(&mut self) -> bool {
        match *self {}
    }

    pub fn end(self) {
        match self {}
    }
}

pub fn survivors() -> Vec<(u32, Vec<Entry>)> {
    Vec::new()
}
