//! Keeps what the model has of the desktop current: whether it may use it, and only the latest screenshots.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::agent::History;
use crate::compaction::elide;
use crate::conversation::message::{Message, text_of};
use crate::interfaces::hook::Hook;
use crate::runtime::Recorder;
use crate::session::Entry;
use crate::tools::{COMPUTER, Toolbox};

const KIND: &str = "omp.computer";
const OFF: &str = "The user has switched the `computer` tool off.";

pub struct ComputerUse {
    pub recorder: Arc<Recorder>,
    pub toolbox: Arc<Toolbox>,
}

impl ComputerUse {
    /// The list of tools is fixed, so a switch is news. A compaction may have dropped the last such note.
    fn news(&self) -> Option<Message> {
        let computer = self.toolbox.find(COMPUTER).ok()?;
        let is_declared = self.toolbox.declared().iter().any(|spec| spec.name == COMPUTER);
        let session = self.recorder.session();
        let told = session.context().messages.iter().rev().find_map(|message| match &**message {
            Message::Note(note) if note.kind == KIND => Some(text_of(&note.content) != OFF),
            _ => None,
        });
        let text = match (told.unwrap_or(is_declared), computer.is_on()) {
            (true, false) => OFF.into(),
            (false, true) if is_declared => "The `computer` tool is on again.".into(),
            (false, true) => format!(
                "The user has switched the `computer` tool on. Call it through `use`.\n{}Arguments: {}",
                computer.description(),
                computer.parameters()
            ),
            _ => return None,
        };
        Some(Message::note(KIND, text))
    }
}

#[async_trait]
impl Hook for ComputerUse {
    async fn before_request(&self) -> Result<()> {
        let elision = elide::old_screenshots(self.recorder.session().context());
        if !elision.is_empty() {
            self.recorder.append(Entry::Elision(elision))?;
        }
        self.news().map_or(Ok(()), |note| self.recorder.record(Arc::new(note)))
    }
}
