//! Telling the model which diagnostics its changes have introduced: with the change if they are quick, else later.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::rows::{diagnostic_rows, is_serious};
use super::server_sync::catch_up;
use crate::base::dirs::Dirs;
use crate::clients::lsp::position::url_of;
use crate::clients::lsp::types::{Diagnostic, FileChangeType, request as method};
use crate::clients::lsp::{Pool, Slot};
use crate::conversation::details::Diagnostics;
use crate::tools::files::plan::Change;
use crate::tools::files::text::document::Document;
use crate::tools::files::text::lsp_edits::apply_text_edits;

const WITH_THE_CHANGE: Duration = Duration::from_secs(2);
const FOR_FORMATTING: Duration = Duration::from_secs(5);
/// Counted from the change. A server that has overrun it is not waited for until it has answered again.
const BEFORE_STOPPING: Duration = Duration::from_secs(15);
const FOR_THE_OLD_TEXT: Duration = Duration::from_secs(10);
const MOST_FILES: usize = 20;
const MOST_ROWS: usize = 20;

/// The checks that language servers are making of one agent's changes, by server name. It remembers which diagnostics
/// the model has been told of, so that each is reported once. Dropping it stops the checks.
#[derive(Default)]
pub struct DiagnosticsWatch(Mutex<BTreeMap<String, Arc<WatchedServer>>>);

/// What one server has been asked about.
struct WatchedServer {
    slot: Arc<Slot>,
    /// For each file, oldest change first: what was wrong with it before, or has been told since.
    known: Mutex<Vec<(PathBuf, Vec<Diagnostic>)>>,
    /// Changes reach the server in their order.
    turn: tokio::sync::Mutex<()>,
    progress: watch::Sender<Progress>,
    checks: Mutex<Vec<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
struct Progress {
    /// Changes that the server has not been shown, and those that it has not answered for.
    unshown: usize,
    unanswered: usize,
    waiting_since: Option<Instant>,
    failure: Option<String>,
    /// The last failure that the model was told in full.
    explained: String,
}

struct FileEvent {
    path: PathBuf,
    kind: FileChangeType,
    old: Option<String>,
}

impl DiagnosticsWatch {
    /// Starts the checks of changes that are on disk. Returns whether any server takes them.
    pub fn begin(&self, pool: &Pool, changes: &[Change]) -> bool {
        let mut by_server = BTreeMap::<String, (Arc<Slot>, Vec<FileEvent>)>::new();
        let mut add = |path: &Path, kind, old: Option<&Document>| {
            for slot in pool.for_file(path).into_iter().filter(|slot| slot.check_consent().is_ok()) {
                let (_, events) = by_server.entry(slot.name().into()).or_insert((slot, Vec::new()));
                let old = old.filter(|_| events.len() < MOST_FILES).map(|old| old.text.clone());
                events.push(FileEvent { path: path.into(), kind, old });
            }
        };
        for change in changes {
            let is_new = change.old.is_none() || change.moved_to.is_some();
            if change.new.is_none() || change.moved_to.is_some() {
                add(&change.path, FileChangeType::DELETED, None);
            }
            if change.new.is_some() {
                add(
                    change.destination(),
                    if is_new { FileChangeType::CREATED } else { FileChangeType::CHANGED },
                    change.old.as_ref(),
                );
            }
        }
        let is_taken = !by_server.is_empty();
        for (name, (slot, events)) in by_server {
            let (known, turn, progress, checks) = Default::default();
            let watched = self
                .0
                .lock()
                .entry(name)
                .or_insert(Arc::new(WatchedServer { slot, known, turn, progress, checks }))
                .clone();
            watched.progress.send_modify(|progress| {
                progress.unshown += 1;
                progress.unanswered += 1;
                progress.waiting_since.get_or_insert_with(Instant::now);
            });
            let mut checks = watched.checks.lock();
            checks.retain(|check| !check.is_finished());
            checks.push(AbortOnDropHandle::new(tokio::spawn(watched.clone().check(events))));
        }
        is_taken
    }

    /// The file as its server would format it. `None` if it has no server that formats.
    pub async fn formatted(&self, pool: &Pool, path: &Path, document: &Document) -> Result<Option<Document>> {
        let format = async {
            for slot in pool.for_file(path).into_iter().filter(|slot| slot.check_consent().is_ok()) {
                let watched = self.0.lock().get(slot.name()).cloned().context("it has no server")?;
                watched.progress.subscribe().wait_for(|progress| progress.unshown == 0).await?;
                let client = slot.client().await?;
                if client.capability("/documentFormattingProvider").is_some() {
                    client.show(path, &document.text);
                    let indents = document.text.lines().map(|line| line.len() - line.trim_start_matches(' ').len());
                    let width = indents.filter(|width| *width > 1).min().unwrap_or(4);
                    let options = json!({"tabSize": width, "insertSpaces": !document.text.contains("\n\t")});
                    let params = json!({"textDocument": {"uri": url_of(path)}, "options": options});
                    let edits = client.request::<method::Formatting>(params).await?;
                    return edits.is_array().then(|| apply_text_edits(document, &edits)).transpose();
                }
            }
            Ok(None)
        };
        timeout(FOR_FORMATTING, format).await.ok().context("its server did not answer in time")?
    }

    /// What goes with the result of a change.
    pub async fn after_change(&self, dirs: &Dirs) -> Diagnostics {
        self.wait(Instant::now() + WITH_THE_CHANGE).await;
        let mut lines = Vec::from_iter(self.take_unreported(dirs));
        let is_pending = |watched: &Arc<WatchedServer>| watched.progress.borrow().unanswered > 0;
        let pending: Vec<_> =
            self.all().into_iter().filter(is_pending).map(|watched| watched.slot.name().to_owned()).collect();
        lines.extend(
            (!pending.is_empty())
                .then(|| format!("Diagnostics from {} are pending; new ones will follow.", pending.join(", "))),
        );
        if lines.is_empty() { Diagnostics::Clean } else { Diagnostics::Report(lines.join("\n")) }
    }

    /// So that the model does not stop just before it would have heard of an error.
    pub async fn wait_for_pending(&self) {
        self.wait(Instant::now() + BEFORE_STOPPING).await;
    }

    async fn wait(&self, end: Instant) {
        for watched in self.all() {
            let Some(since) = watched.progress.borrow().waiting_since else { continue };
            let mut progress = watched.progress.subscribe();
            timeout_at(end.min(since + BEFORE_STOPPING), progress.wait_for(|progress| progress.unanswered == 0))
                .await
                .ok();
        }
    }

    /// Diagnostics and failures that the model has not been told of.
    pub fn take_unreported(&self, dirs: &Dirs) -> Option<String> {
        let mut rows = Vec::new();
        let mut failures = Vec::new();
        for watched in self.all() {
            watched.progress.send_if_modified(|progress| {
                if let Some(why) = progress.failure.take() {
                    let is_known = std::mem::replace(&mut progress.explained, why.clone()) == why;
                    let why = if is_known { "as before" } else { &why };
                    failures.push(format!("{} did not check the change: {why}", watched.slot.name()));
                }
                false
            });
            let Some(client) = watched.slot.running().filter(|_| watched.progress.borrow().unshown == 0) else {
                continue;
            };
            for (path, known) in &mut *watched.known.lock() {
                let Some((mut now, text)) = client.known_diagnostics(path).zip(client.text_of(path)) else { continue };
                now.retain(is_serious);
                rows.extend(diagnostic_rows(&dirs.shorten(path), &text, &introduced(known, &now)));
                *known = now;
            }
        }
        let more = rows.split_off(rows.len().min(MOST_ROWS)).len();
        rows.extend((more > 0).then(|| format!("[{more} more; ask `lsp` for diagnostics.]")));
        let lead = (!rows.is_empty()).then(|| "New diagnostics:".to_owned());
        Some(lead.into_iter().chain(rows).chain(failures).collect::<Vec<_>>().join("\n"))
            .filter(|text| !text.is_empty())
    }

    pub fn mark_reported(&self, slot: &Slot, path: &Path, told: &[Diagnostic]) {
        if let Some(watched) = self.0.lock().get(slot.name()) {
            for (_, known) in watched.known.lock().iter_mut().filter(|(own, _)| own == path) {
                *known = told.into();
            }
        }
    }

    fn all(&self) -> Vec<Arc<WatchedServer>> {
        self.0.lock().values().cloned().collect()
    }
}

impl Drop for DiagnosticsWatch {
    fn drop(&mut self) {
        for watched in self.all().iter() {
            watched.checks.lock().clear();
        }
    }
}

/// Lines move, so a diagnostic is known by its words. Of several alike, those on a line that had one are the old ones.
fn introduced(known: &[Diagnostic], now: &[Diagnostic]) -> Vec<Diagnostic> {
    let mut known = Vec::from_iter(known);
    let mut now = now.to_vec();
    for needs_same_line in [true, false] {
        now.retain(|new| {
            let is_same = |old: &&Diagnostic| {
                old.message == new.message && (!needs_same_line || old.range.start == new.range.start)
            };
            known.iter().position(is_same).map(|index| known.swap_remove(index)).is_none()
        });
    }
    now
}

impl WatchedServer {
    async fn check(self: Arc<Self>, events: Vec<FileEvent>) {
        let shown = self.show(events).await;
        self.progress.send_modify(|progress| progress.unshown -= 1);
        let outcome = async {
            let client = shown?;
            // The files changed earlier too, which this change may have mended or broken.
            let paths: Vec<_> = self.known.lock().iter().rev().map(|(path, _)| path.clone()).collect();
            for path in paths.iter().filter(|path| client.text_of(path).is_some()) {
                client.diagnostics(path).await?;
            }
            anyhow::Ok(())
        };
        let outcome = outcome.await;
        self.progress.send_modify(|progress| {
            progress.unanswered -= 1;
            progress.waiting_since = (progress.unanswered > 0).then(Instant::now);
            progress.failure = outcome.err().map(|error| format!("{error:#}")).or(progress.failure.take());
        });
    }

    async fn show(&self, events: Vec<FileEvent>) -> Result<Arc<crate::clients::lsp::Client>> {
        let _turn = self.turn.lock().await;
        let client = self.slot.client().await?;
        let end = Instant::now() + FOR_THE_OLD_TEXT;
        let kept = || events.iter().filter(|event| event.kind != FileChangeType::DELETED).take(MOST_FILES);
        for FileEvent { path, old, .. } in kept() {
            let earlier = self.known.lock().extract_if(.., |(own, _)| own == path).next();
            let before = match (earlier, old) {
                (Some((_, known)), _) => known,
                (None, Some(old)) => {
                    client.show(path, old);
                    let found = timeout_at(end, client.diagnostics(path)).await.into_iter().flatten().flatten();
                    // Shown the new text meanwhile, it may have answered for that.
                    let is_of_old = client.text_of(path).is_some_and(|text| *text == **old);
                    // And the compiler reads the disk, where the new text is.
                    found.filter(|it| is_of_old && !matches!(it.source.as_deref(), Some("rustc" | "clippy"))).collect()
                }
                (None, None) => Vec::new(),
            };
            let mut known = self.known.lock();
            known.push((path.clone(), before));
            let excess = known.len().saturating_sub(MOST_FILES);
            known.drain(..excess);
        }
        for event in &events {
            client.tell_of(&event.path, event.kind);
        }
        catch_up(&client, &kept().map(|event| event.path.clone()).collect::<Vec<_>>()).await;
        for event in kept().filter(|event| event.kind == FileChangeType::CREATED) {
            client.saved(&event.path);
        }
        Ok(client)
    }
}
