//! Instructions that apply only to some files, given to the model when it first touches one of them: those of a folder
//! below the working directory, rules with `globs`, and a pointer to skills with `globs`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use globset::GlobSet;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::agent::History;
use crate::conversation::message::{Message, Note, Part, ToolResult, now_ms};
use crate::discovery::{Knowledge, globs};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tier;
use crate::prompt;
use crate::protocol::event::Level;
use crate::runtime::{Recorder, Services};

const KIND: &str = "omp.instructions";

/// The details of such a note.
#[derive(Serialize, Deserialize)]
struct Given {
    name: String,
}

/// Lives for one run. What has been given is read from the context, so it holds after a resume, and whatever a
/// compaction took away is given again when it is next needed.
pub struct ScopedInstructions {
    services: Arc<Services>,
    knowledge: Arc<Knowledge>,
    recorder: Arc<Recorder>,
    paths: Mutex<BTreeSet<PathBuf>>,
    /// Folders that have been looked in, since the context was last rewritten.
    visited: Mutex<(u64, BTreeSet<PathBuf>)>,
    /// The name of each rule and skill with `globs`, and what the model is told when they match.
    watched: OnceLock<Vec<(GlobSet, String, String)>>,
}

impl ScopedInstructions {
    pub fn new(services: Arc<Services>, knowledge: Arc<Knowledge>, recorder: Arc<Recorder>) -> Self {
        Self {
            services,
            knowledge,
            recorder,
            paths: Mutex::default(),
            visited: Mutex::default(),
            watched: OnceLock::new(),
        }
    }

    /// Each with the name under which it is remembered.
    fn for_path(&self, path: &Path) -> Vec<(String, String)> {
        let dirs = &self.services.options.dirs;
        let root = dirs.repository().unwrap_or(&dirs.cwd);
        // A package's instructions are for its own authors.
        let is_ours = |folder: &&Path| {
            !folder.strip_prefix(root).unwrap_or(folder).iter().any(|part| part == "node_modules" || part == "..")
        };
        let folders = path
            .ancestors()
            .take_while(|folder| folder.starts_with(root) && !dirs.cwd.starts_with(folder))
            .filter(is_ours);
        let mut found = Vec::new();
        for folder in folders.collect::<Vec<_>>().into_iter().rev() {
            if self.visited.lock().1.insert(folder.into()) {
                let (links, warnings) = self.knowledge.in_folder(dirs, folder);
                for warning in warnings {
                    self.services.events.notice(Level::Warning, warning);
                }
                let heading = format!("These apply to the files under {}:", dirs.shorten(folder));
                let given = |link| format!("{heading}\n{}", prompt::instructions(link, dirs));
                found.extend(links.iter().map(|link| (dirs.shorten(&link.listing.path), given(link))));
            }
        }
        let watched = self.watched().iter().filter(|(globs, ..)| globs::matches(globs, path, &[&dirs.cwd, root]));
        found.extend(watched.map(|(_, name, text)| (name.clone(), text.clone())));
        found
    }

    fn watched(&self) -> &[(GlobSet, String, String)] {
        self.watched.get_or_init(|| {
            let rules =
                self.knowledge.standing_rules().filter(|rule| !rule.always && !rule.globs.is_empty()).map(|rule| {
                    let text = format!("This applies to {}:\n{}", rule.globs.join(", "), prompt::rule(rule));
                    (globs::compile(&rule.globs), format!("rule://{}", rule.name), text)
                });
            let skills = self
                .knowledge
                .skills()
                .filter(|skill| !skill.always && !skill.hidden && !skill.globs.is_empty())
                .map(|skill| {
                    let url = format!("skill://{}", skill.name);
                    let text = format!("There is a skill for {}. Read {url} if you have not.", skill.globs.join(", "));
                    (globs::compile(&skill.globs), url, text)
                });
            rules.chain(skills).collect()
        })
    }

    fn is_in_view(&self, name: &str) -> bool {
        let is_it = |message: &Arc<Message>| matches!(&**message, Message::Note(note) if note.kind == KIND && Given::deserialize(&note.details).is_ok_and(|given| given.name == name));
        self.recorder.session().context().messages.iter().any(is_it)
    }
}

#[async_trait]
impl Hook for ScopedInstructions {
    fn after_tool(&self, result: &mut ToolResult, _: Option<Tier>) {
        let paths = result.paths().map(PathBuf::from).filter(|path| path.is_absolute());
        self.paths.lock().extend(paths);
    }

    async fn before_request(&self) -> Result<()> {
        let epoch = self.recorder.session().context().epoch;
        {
            let mut visited = self.visited.lock();
            if visited.0 != epoch {
                *visited = (epoch, BTreeSet::new());
            }
        }
        let paths = std::mem::take(&mut *self.paths.lock());
        for (name, text) in paths.iter().flat_map(|path| self.for_path(path)).filter(|(name, _)| !self.is_in_view(name))
        {
            self.services.events.notice(Level::Info, format!("The model was given {name}"));
            let note = Note {
                kind: KIND.into(),
                content: vec![Part::text(text)],
                details: json!(Given { name }),
                timestamp: now_ms(),
                ..Note::default()
            };
            self.recorder.record(Arc::new(Message::Note(note)))?;
        }
        Ok(())
    }
}
