//! What subagents leave beside the session, and `agent://`: `<Name>.jsonl` from the start, and `<Name>.md` at the end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::compaction::transcript;
use crate::conversation::message::Message;
use crate::interfaces::url::{Resource, UrlResolver};
use crate::session::{Artifacts, Session, Store};

pub struct Records {
    pub artifacts: Arc<Artifacts>,
    pub(super) store: Store,
}

impl Records {
    fn path(&self, name: &str, ending: &str) -> PathBuf {
        self.artifacts.path().join(format!("{name}.{ending}"))
    }

    pub fn journal(&self, name: &str) -> PathBuf {
        self.path(name, "jsonl")
    }

    pub(super) fn store_for(&self, name: &str, cwd: &Path) -> Store {
        self.store.of_child(self.journal(name), cwd)
    }

    pub(super) fn save(&self, name: &str, result: &str) -> Result<()> {
        self.artifacts.save_as(&format!("{name}.md"), result).map(drop)
    }

    pub fn names(&self) -> Vec<String> {
        let files = self.artifacts.path().read_dir().into_iter().flatten().flatten();
        let name = |file: String| {
            Some(
                file.strip_suffix(".jsonl")
                    .or(file.strip_suffix(".md").filter(|name| !name.starts_with("handoff-")))?
                    .to_owned(),
            )
        };
        files
            .filter_map(|file| name(file.file_name().into_string().ok()?))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// This blocks.
    pub fn messages(&self, name: &str) -> Result<Vec<Arc<Message>>> {
        let session =
            Session::peek(&self.store, &self.journal(name)).with_context(|| format!("{name} left no journal"))?;
        let stored = session.positions().into_iter().filter_map(|position| session.message_at(position));
        Ok(stored.map(|stored| stored.message).collect())
    }

    /// This blocks.
    pub fn transcript(&self, name: &str) -> Result<String> {
        Ok(as_text(&self.messages(name)?))
    }

    /// Tells of the agents that were at work when omp was killed, once.
    pub fn recover(&self) -> Option<Message> {
        let (finished, cut_off): (Vec<_>, Vec<_>) =
            self.names().into_iter().partition(|name| self.path(name, "md").exists());
        for name in &cut_off {
            self.save(name, &format!("[It did not finish: omp was stopped. See agent://{name}/transcript]")).ok();
        }
        let urls = |names: &[String], part: &str| {
            names.iter().map(|name| format!("agent://{name}{part}")).collect::<Vec<_>>().join(", ")
        };
        let mut text = format!(
            "omp was stopped while agents were at work, and they do not go on. What they had done: {}.",
            urls(&cut_off, "/transcript")
        );
        if !finished.is_empty() {
            text += &format!(" Those that had ended: {}.", urls(&finished, ""));
        }
        (!cut_off.is_empty()).then(|| Message::shown_note("omp.agent", text))
    }
}

pub fn as_text(messages: &[Arc<Message>]) -> String {
    let section = |message: &Arc<Message>| {
        format!("## {}\n{}\n", transcript::speaker(message), transcript::in_full(message).trim())
    };
    messages.iter().map(section).collect::<Vec<_>>().join("\n")
}

impl UrlResolver for Records {
    fn scheme(&self) -> &str {
        "agent"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        let (wanted, part) = target.split_once('/').unwrap_or((target, ""));
        let names = self.names();
        let name = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
        let name =
            name.with_context(|| format!("There is no agent://{wanted}. This session's agents: {}", names.join(", ")))?;
        Ok(match self.path(name, "md") {
            result if result.exists() && part != "transcript" => Resource::File(result),
            _ => Resource::Text(self.transcript(name)?),
        })
    }
}
