//! Language servers: started on first need, and again after a crash.

mod catalogue;
mod client;
mod documents;
pub mod position;

use std::path::Path;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
pub use async_lsp::lsp_types as types;
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use self::catalogue::Server;
pub use self::catalogue::find;
pub use self::client::Client;
use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::config::keys::{self, ApprovalMode};
use crate::hub::Events;
use crate::protocol::event::Level;
use crate::workspace::sandbox::Sandbox;

/// A server that ends this often within a minute is left alone for the rest of it.
const MOST_STARTS: usize = 3;
const MINUTE: Duration = Duration::from_secs(60);
const NEEDS_TRUST: &str = "it runs the project's code, so it needs `omp trust`";

#[derive(Default)]
pub struct Pool {
    slots: Vec<Arc<Slot>>,
    absent: Vec<String>,
    pub warnings: Vec<String>,
}

pub struct Slot {
    server: Arc<Server>,
    /// `None` in a trusted project.
    settings: Option<Arc<Settings>>,
    sandbox: Arc<Sandbox>,
    events: Events,
    refusal_notice: Once,
    /// With the times of its latest starts.
    client: Mutex<(Option<Arc<Client>>, Vec<Instant>)>,
}

impl Pool {
    pub fn new<'a>(
        dirs: &Dirs,
        settings: &Arc<Settings>,
        definitions: impl Iterator<Item = (&'a String, &'a Map<String, Value>)>,
        is_trusted: bool,
        sandbox: &Arc<Sandbox>,
        events: &Events,
    ) -> Self {
        let found = find(dirs, definitions, is_trusted);
        let slot = |server: Server| {
            Arc::new(Slot {
                server: server.into(),
                settings: (!is_trusted).then(|| settings.clone()),
                sandbox: sandbox.clone(),
                events: events.clone(),
                refusal_notice: Once::new(),
                client: Mutex::default(),
            })
        };
        Self { slots: found.servers.into_iter().map(slot).collect(), absent: found.absent, warnings: found.warnings }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Slot>> {
        self.slots.iter()
    }

    /// The file's main server, then its linters.
    pub fn for_file(&self, path: &Path) -> Vec<Arc<Slot>> {
        let (linters, main): (Vec<_>, Vec<_>) = self
            .all()
            .filter(|slot| slot.server.takes(path))
            .cloned()
            .partition(|slot| slot.server.definition.is_linter);
        main.into_iter().take(1).chain(linters).collect()
    }

    pub fn status(&self) -> String {
        let line = |slot: &Arc<Slot>| {
            let state = match (slot.client.try_lock(), slot.may_run()) {
                (Err(_), _) => "starting".into(),
                (Ok(ref held), _) if let Some(client) = &held.0 => client.state(),
                (_, false) => NEEDS_TRUST.into(),
                _ => "starts when it is needed".into(),
            };
            format!("{}: {state}", slot.name())
        };
        let lines: Vec<_> = self.all().map(line).chain(self.absent.iter().chain(&self.warnings).cloned()).collect();
        if lines.is_empty() {
            "No known server fits this project. Define one in .omp/lsp.json.".into()
        } else {
            lines.join("\n")
        }
    }
}

impl Slot {
    pub fn name(&self) -> &str {
        &self.server.name
    }

    /// Whoever has chosen to let every command run unasked lets a server build the project too. The default mode is
    /// no such choice: a command shows in the transcript and can be judged, and a build script does neither.
    fn may_run(&self) -> bool {
        let has_chosen_yolo = |settings: &Arc<Settings>| {
            settings.is_set(keys::APPROVAL_MODE.into()) && settings.get(keys::APPROVAL_MODE) == ApprovalMode::Yolo
        };
        !self.server.definition.runs_project_code || self.settings.as_ref().is_none_or(has_chosen_yolo)
    }

    /// For when the server is needed. The user is told of the first refusal, since edits then go unchecked.
    pub fn check_consent(&self) -> Result<()> {
        if self.may_run() {
            return Ok(());
        }
        self.refusal_notice.call_once(|| {
            self.events.notice(Level::Info, format!("The language server {} is not used: {NEEDS_TRUST}.", self.name()));
        });
        bail!(NEEDS_TRUST)
    }

    pub fn running(&self) -> Option<Arc<Client>> {
        self.client.try_lock().ok()?.0.clone().filter(|client| client.failure().is_none())
    }

    pub async fn client(self: &Arc<Self>) -> Result<Arc<Client>> {
        // On a task of its own, so that a caller who gives up does not abort a slow start.
        let slot = self.clone();
        tokio::spawn(async move {
            let (kept, starts) = &mut *slot.client.lock().await;
            starts.retain(|start| start.elapsed() < MINUTE);
            match kept.as_ref().map(|client| (client, client.failure())) {
                Some((client, None)) => return Ok(client.clone()),
                Some((_, Some(failure))) if starts.len() >= MOST_STARTS => bail!("it keeps failing. {failure}"),
                _ => slot.check_consent()?,
            }
            starts.push(Instant::now());
            let client = kept.insert(Client::start(slot.server.clone(), &slot.sandbox)?);
            client.initialise().await.map(|()| client.clone())
        })
        .await?
    }

    pub async fn stop(&self) {
        let (client, _) = std::mem::take(&mut *self.client.lock().await);
        if let Some(client) = client {
            client.end("It was reloaded.".into());
        }
    }
}
