//! What a setting is now, and which layer made it so.

use std::fmt;

use anyhow::Result;
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::commands::caller::Caller;
use crate::config::names::Target;
use crate::config::{Settings, global_file};
use crate::runtime::project;

/// The settings as the files have them now, which the session may not have taken up yet.
pub(super) async fn load(caller: &Caller) -> Result<Settings> {
    let load = project::settings_loader(&caller.services.options);
    Ok(spawn_blocking(load).await??.0)
}

pub(super) struct State {
    pub value: Value,
    pub layer: Layer,
    /// Whether `value` applies only from `/new`.
    pub waits: bool,
}

impl State {
    pub fn of(caller: &Caller, saved: &Settings, target: Target) -> Self {
        let live = &*caller.services.options.settings;
        let waits = live.value(target) != saved.value(target) && !live.is_pinned(target);
        let settings = if waits { saved } else { live };
        Self { value: settings.value(target), layer: Layer::of(caller, settings, target), waits }
    }
}

#[derive(PartialEq)]
pub(super) enum Layer {
    Default,
    Global,
    Project,
    /// With its file, as that is shown.
    Overlay(String),
    Pinned,
}

impl Layer {
    pub fn of(caller: &Caller, settings: &Settings, target: Target) -> Self {
        let dirs = &caller.services.options.dirs;
        match settings.origin(target) {
            _ if settings.is_pinned(target) => Self::Pinned,
            None => Self::Default,
            Some(path) if path == global_file(dirs) => Self::Global,
            Some(path) if dirs.cwd.ancestors().any(|folder| path.starts_with(folder.join(".omp"))) => Self::Project,
            Some(path) => Self::Overlay(dirs.shorten(&path)),
        }
    }

    /// Whether it wins over the file that `/settings` writes.
    pub fn is_above_global(&self) -> bool {
        !matches!(self, Self::Default | Self::Global)
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Default => write!(out, "default"),
            Self::Global => write!(out, "global"),
            Self::Project => write!(out, "project"),
            Self::Overlay(file) => write!(out, "overlay {file}"),
            Self::Pinned => write!(out, "a flag or command"),
        }
    }
}
