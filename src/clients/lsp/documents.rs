//! The files that a server has been shown, and its diagnostics for exactly those versions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Client;
use super::position::{path_of, url_of};
use super::types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
};
use super::types::request::{DocumentDiagnosticRequest, ExecuteCommand};
use super::types::{Diagnostic, FileChangeType};

const MOST_OPEN: usize = 60;
/// Without versions, a server's first word on a change may be about the text before it, or only about its syntax.
const QUIET: Duration = Duration::from_millis(300);
/// For a server to announce the build that a save sets off.
const BUILD_DELAY: Duration = Duration::from_millis(600);
const TSSERVER: &str = "typescript.tsserverRequest";

#[derive(Default)]
pub(super) struct Documents {
    open: HashMap<PathBuf, Document>,
    /// Counts every version of every file, so that none is ever used twice.
    clock: i64,
    /// When a file's text last changed, which may change what is wrong with any other.
    changed_at: i64,
    gives_versions: bool,
    /// Its build's diagnostics come unasked, and hold until it sends others.
    pub builds_on_save: bool,
    /// When it last had reason to build.
    pub builds_at: Option<Instant>,
    /// When each file that the server takes had last been written, at the latest survey.
    on_disk: Option<HashMap<PathBuf, SystemTime>>,
}

struct Document {
    text: Arc<str>,
    version: i64,
    /// `None` until the server has spoken of this version.
    pushed: Option<Vec<Diagnostic>>,
    pulled: Option<Vec<Diagnostic>>,
}

fn listed(items: &Value) -> Vec<Diagnostic> {
    items.as_array().into_iter().flatten().filter_map(|item| Diagnostic::deserialize(item).ok()).collect()
}

impl Documents {
    pub fn published(&mut self, params: &Value) {
        let version = params["version"].as_i64();
        self.gives_versions |= version.is_some();
        let Some(path) = params["uri"].as_str().and_then(path_of) else { return };
        // A server may answer with the links in a path resolved.
        let is_it =
            |own: &PathBuf| own.file_name() == path.file_name() && own.canonicalize().is_ok_and(|own| own == path);
        let own = if self.open.contains_key(&path) {
            Some(path.clone())
        } else {
            self.open.keys().find(|own| is_it(own)).cloned()
        };
        if let Some(document) = own.and_then(|own| self.open.get_mut(&own))
            && (self.builds_on_save || version.map_or(!self.gives_versions, |version| version == document.version))
        {
            document.pushed = Some(listed(&params["diagnostics"]));
        }
    }
}

impl Client {
    pub fn open_files(&self) -> Vec<PathBuf> {
        self.state.borrow().documents.open.keys().cloned().collect()
    }

    pub fn text_of(&self, path: &Path) -> Option<Arc<str>> {
        self.state.borrow().documents.open.get(path).map(|document| document.text.clone())
    }

    /// Makes this the file's text for the server. Returns whether that is news to it.
    pub fn show(&self, path: &Path, text: &str) -> bool {
        let known = self.text_of(path);
        if known.as_deref() == Some(text) {
            return false;
        }
        self.send_version(path, text.into());
        if known.is_some() {
            self.state.send_modify(|state| state.documents.changed_at = state.documents.clock);
            self.saved(path);
        }
        true
    }

    pub fn saved(&self, path: &Path) {
        // The older form, a number, stands for all the notices.
        let older = self.capability("/textDocumentSync").filter(|kind| kind.as_u64() > Some(0));
        if let Some((save, text)) = self.capability("/textDocumentSync/save").or(older).zip(self.text_of(path)) {
            let mut params = json!({"textDocument": {"uri": url_of(path)}});
            if save["includeText"] == true {
                params["text"] = (*text).into();
            }
            self.state.send_modify(|state| state.documents.builds_at = Some(Instant::now()));
            self.notify::<DidSaveTextDocument>(params);
        }
    }

    /// Many servers do not watch the disk, and know only what they are told. `now` has every file that it takes.
    /// Returns whether any has come or gone since the last survey.
    pub fn survey(&self, now: HashMap<PathBuf, SystemTime>) -> bool {
        let mut before = None;
        self.state.send_modify(|state| before = state.documents.on_disk.replace(now.clone()));
        let is_other =
            |before: &HashMap<_, _>| before.len() != now.len() || now.keys().any(|it| !before.contains_key(it));
        let has_other_files = before.as_ref().is_some_and(is_other);
        for (path, written) in &now {
            match before.as_mut().map(|before| before.remove(path)) {
                Some(Some(known)) if known != *written => self.tell_of(path, FileChangeType::CHANGED),
                Some(None) => self.tell_of(path, FileChangeType::CREATED),
                None if *written >= self.started => self.tell_of(path, FileChangeType::CREATED),
                _ => {}
            }
        }
        for path in before.iter().flat_map(HashMap::keys) {
            self.tell_of(path, FileChangeType::DELETED);
        }
        has_other_files
    }

    fn send_version(&self, path: &Path, text: Arc<str>) {
        let uri = url_of(path);
        let mut version = 0;
        let mut was_open = false;
        self.state.send_modify(|state| {
            state.documents.clock += 1;
            version = state.documents.clock;
            let earlier = state.documents.open.remove(path);
            was_open = earlier.is_some();
            let pushed = earlier.and_then(|earlier| earlier.pushed).filter(|_| state.documents.builds_on_save);
            state.documents.open.insert(path.into(), Document { text: text.clone(), version, pushed, pulled: None });
        });
        if was_open {
            // The last is for clangd, which otherwise says nothing of a text that it has seen.
            self.notify::<DidChangeTextDocument>(json!({
                "textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}], "forceRebuild": true,
            }));
        } else {
            let language = self.server.language_of(path);
            let document = json!({"uri": uri, "languageId": language, "version": version, "text": text});
            self.notify::<DidOpenTextDocument>(json!({"textDocument": document}));
        }
    }

    pub fn close(&self, path: &Path) {
        if self.state.send_if_modified(|state| state.documents.open.remove(path).is_some()) {
            self.notify::<DidCloseTextDocument>(json!({"textDocument": {"uri": url_of(path)}}));
        }
    }

    /// Each open file costs a server memory, and time after every change.
    pub fn close_oldest(&self) {
        let mut open = self.open_files();
        open.sort_by_key(|path| std::cmp::Reverse(self.version_of(path)));
        for path in open.iter().skip(MOST_OPEN) {
            self.close(path);
        }
    }

    /// After the change is on disk.
    pub fn tell_of(&self, path: &Path, change: FileChangeType) {
        self.state.send_modify(|state| {
            state.documents.clock += 1;
            state.documents.changed_at = state.documents.clock;
        });
        self.notify::<DidChangeWatchedFiles>(json!({"changes": [{"uri": url_of(path), "type": change}]}));
    }

    fn version_of(&self, path: &Path) -> Option<i64> {
        self.state.borrow().documents.open.get(path).map(|document| document.version)
    }

    fn is_tsserver(&self) -> bool {
        let commands = self.capability("/executeCommandProvider/commands").and_then(Value::as_array);
        commands.is_some_and(|commands| commands.iter().any(|command| command == TSSERVER))
    }

    /// What the server has said so far of the text that it has now.
    pub fn known_diagnostics(&self, path: &Path) -> Option<Vec<Diagnostic>> {
        let state = self.state.borrow();
        let Document { pushed, pulled, .. } = state.documents.open.get(path)?;
        if self.is_tsserver() {
            pulled.clone()
        } else if self.capability("/diagnosticProvider").is_some() {
            let extra = pushed.iter().flatten().filter(|it| pulled.as_ref().is_some_and(|pulled| !pulled.contains(it)));
            Some(pulled.iter().flatten().chain(extra).cloned().collect()).filter(|_| pulled.is_some())
        } else {
            pushed.clone()
        }
    }

    /// Waits for the diagnostics of an open file, as it and all others are now. Callers set the time limit.
    pub async fn diagnostics(&self, path: &Path) -> Result<Vec<Diagnostic>> {
        loop {
            let (version, text) = self.version_of(path).zip(self.text_of(path)).context("The file was closed")?;
            if version < self.state.borrow().documents.changed_at {
                self.send_version(path, text);
                continue;
            }
            if let Some(known) = self.known_diagnostics(path) {
                return Ok(known);
            }
            if let Some(pulled) = self.pull(path).await? {
                self.state.send_modify(|state| {
                    let document = state.documents.open.get_mut(path).filter(|document| document.version == version);
                    if let Some(document) = document {
                        document.pulled = Some(pulled.clone());
                    }
                });
                continue;
            }
            self.until(|state| {
                state.documents.open.get(path).is_none_or(|it| it.pushed.is_some() || it.version != version)
            })
            .await?;
            if !self.state.borrow().documents.gives_versions {
                tokio::time::sleep(QUIET).await;
            }
        }
    }

    /// `None` for a server that cannot be asked. Those that can say nothing when nothing has changed.
    async fn pull(&self, path: &Path) -> Result<Option<Vec<Diagnostic>>> {
        if self.capability("/diagnosticProvider").is_some() {
            // While it loads the project, its answer is an empty list.
            self.at_rest().await?;
            let builds_at =
                self.state.borrow().documents.builds_at.filter(|_| self.state.borrow().documents.builds_on_save);
            if let Some(saved) = builds_at {
                tokio::time::sleep_until(saved + BUILD_DELAY).await;
                self.at_rest().await?;
            }
            let report =
                self.request::<DocumentDiagnosticRequest>(json!({"textDocument": {"uri": url_of(path)}})).await?;
            return Ok(Some(listed(&report["items"])));
        }
        if !self.is_tsserver() {
            return Ok(None);
        }
        let mut found = Vec::new();
        for kind in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let call = json!({"command": TSSERVER, "arguments": [kind, {"file": url_of(path)}]});
            let answer = self.request::<ExecuteCommand>(call).await?;
            let place = |at: &Value| json!({"line": at["line"].as_u64().unwrap_or(1) - 1, "character": at["offset"].as_u64().unwrap_or(1) - 1});
            found.extend(answer["body"].as_array().context("tsserver gave no diagnostics")?.iter().map(|item| {
                json!({
                    "range": {"start": place(&item["start"]), "end": place(&item["end"])},
                    "severity": if item["category"] == "error" { 1 } else { 2 },
                    "code": item["code"], "source": "typescript", "message": item["text"],
                })
            }));
        }
        Ok(Some(listed(&found.into())))
    }
}
