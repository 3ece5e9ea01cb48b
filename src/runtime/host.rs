//! What outlasts `/new`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::Mutex;

use super::Options;
use super::budget::Budget;
use super::extensions::Orders;
use crate::clients::mcp::Pool;
use crate::config::{Settings, keys};
use crate::extensions::Guest;
use crate::hub::Events;
use crate::memory::Memory;
use crate::protocol::event::{Event, Level};
use crate::protocol::request::Equipment;
use crate::provider::registry::Registry;
use crate::tools::{Isolation, RcFiles};
use crate::workspace::git::Git;
use crate::workspace::sandbox::Sandbox;

pub(super) struct Host {
    pub options: Options,
    pub events: Events,
    pub budget: Arc<Budget>,
    pub isolation: Option<Isolation>,
    pub equipment: Mutex<Option<Equipment>>,
    pub mcp: Arc<Pool>,
    pub orders: Orders,
    pub rc_files: Arc<RcFiles>,
    /// `None` without modules.
    guest: Mutex<Option<Arc<Guest>>>,
    registry: Mutex<Arc<Registry>>,
    sandbox: Mutex<Arc<Sandbox>>,
    memory: OnceLock<Arc<Memory>>,
}

impl Host {
    /// `settings` are those in force now that it is known whether the project is trusted.
    pub fn new(options: Options, settings: &Settings, events: Events, orders: Orders) -> Result<Self> {
        options.settings.adopt(settings, |_| true).into_iter().for_each(|key| events.send(Event::Setting(key)));
        let (registry, warnings) = Registry::load(&options.dirs, settings, options.api_key.clone())?;
        warnings.into_iter().for_each(|warning| events.notice(Level::Warning, warning));
        let budget = Arc::new(Budget::new(options.settings.clone(), options.interactive.then(|| events.clone())));
        let host = Self {
            isolation: None,
            mcp: Arc::new(Pool::new(options.dirs.clone(), events.clone())),
            options,
            events,
            budget,
            equipment: Mutex::default(),
            orders,
            rc_files: Arc::default(),
            guest: Mutex::default(),
            registry: Mutex::new(registry.into()),
            sandbox: Mutex::default(),
            memory: OnceLock::new(),
        };
        host.check_memory_backend();
        Ok(host)
    }

    pub fn for_child(&self, options: Options, isolation: Option<Isolation>, events: Events) -> Self {
        let in_copy = |Isolation { original, copy }: &Isolation| self.sandbox().in_copy(original, copy).into();
        Self {
            sandbox: isolation.as_ref().map_or_else(|| self.sandbox(), in_copy).into(),
            isolation: isolation.or(self.isolation.clone()),
            options,
            events,
            budget: self.budget.clone(),
            equipment: Mutex::default(),
            mcp: self.mcp.clone(),
            orders: self.orders.clone(),
            rc_files: self.rc_files.clone(),
            guest: Mutex::default(),
            registry: self.registry().into(),
            memory: self.memory.clone(),
        }
    }

    pub fn sandbox(&self) -> Arc<Sandbox> {
        self.sandbox.lock().clone()
    }

    pub fn set_sandbox(&self, sandbox: Sandbox) {
        self.mcp.confine(sandbox.for_helpers());
        *self.sandbox.lock() = sandbox.into();
    }

    /// Our own git, at `folder`.
    pub fn git(&self, folder: &Path) -> Git {
        Git::at(folder, self.sandbox().for_git(&self.worktrees()).into())
    }

    /// Holds the copies in which isolated agents work.
    pub fn worktrees(&self) -> PathBuf {
        let Options { dirs, settings, .. } = &self.options;
        let chosen = settings.get(keys::WORKTREE_BASE).filter(|folder| !folder.is_empty());
        chosen.map_or_else(|| dirs.agent.join("worktrees"), |folder| dirs.resolve(folder))
    }

    pub fn guest(&self) -> Option<Arc<Guest>> {
        self.guest.lock().clone()
    }

    pub fn set_guest(&self, guest: Option<Arc<Guest>>) {
        *self.guest.lock() = guest;
    }

    /// Puts the providers that modules have registered into force.
    pub fn adopt_providers(&self) {
        let added = self.guest().map(|guest| guest.manifest().providers.clone()).unwrap_or_default();
        if added == *self.registry().added() {
            return;
        }
        match self.registry().adding(&self.options.settings, added) {
            Ok((fresh, problems)) => {
                *self.registry.lock() = fresh.into();
                problems.into_iter().for_each(|problem| self.events.notice(Level::Warning, problem));
            }
            Err(error) => self.events.notice(Level::Warning, format!("Extensions' models are left out. {error:#}")),
        }
    }

    pub fn registry(&self) -> Arc<Registry> {
        self.registry.lock().clone()
    }

    pub fn reload_registry(&self) -> Result<()> {
        let (fresh, warnings) = self.registry().reload(&self.options.settings)?;
        *self.registry.lock() = fresh.into();
        for warning in warnings {
            self.events.notice(Level::Warning, warning);
        }
        Ok(())
    }

    /// `None` while it is off.
    pub fn memory(&self) -> Option<Arc<Memory>> {
        let is_on = self.options.settings.get(keys::MEMORY_BACKEND) == "local";
        is_on.then(|| self.memory.get_or_init(|| Arc::new(Memory::of(&self.options.dirs))).clone())
    }

    /// Puts the `wanted` keys of `fresh` into force.
    pub fn adopt(&self, fresh: &Settings, wanted: impl Fn(&str) -> bool) {
        let changed = self.options.settings.adopt(fresh, wanted);
        if Registry::SETTINGS.iter().any(|key| changed.contains(key))
            && let Err(error) = self.reload_registry()
        {
            self.events.notice(Level::Warning, format!("The models stay as they were. {error:#}"));
        }
        if changed.contains(&keys::MEMORY_BACKEND.name) {
            self.check_memory_backend();
        }
        changed.into_iter().for_each(|key| self.events.send(Event::Setting(key)));
    }

    fn check_memory_backend(&self) {
        let backend = self.options.settings.get(keys::MEMORY_BACKEND);
        if !matches!(&*backend, "local" | "off") {
            let warning = format!("Memory is off: there is no {backend} backend here, only local.");
            self.events.notice(Level::Warning, warning);
        }
    }
}
