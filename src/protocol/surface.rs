//! The terminal as extensions use it. Their components stay with them: signals go out, and rows of text come back.
//!
//! Rows may hold any escape sequence, of which the terminal interface keeps only colours and styles.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Weak;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::dialog::{Answer, Question};
use crate::conversation::message::{Message, ToolCall, ToolResult};

/// The extensions of one session.
pub trait Guest: Send + Sync {
    /// Returns at once. A signal with a ticket is soon answered by a [`Change`] with the same one, come what may.
    fn hear(&self, signal: Signal);
}

#[derive(Debug, PartialEq)]
pub enum Signal {
    Look(Look),
    /// The text in the editor.
    Draft(String),
    /// The session has moved on, so a component may have something else to show.
    Stale,
    /// The key, as it was registered.
    Shortcut(String),
    /// For the overlay, as a terminal would send it.
    Key(String),
    /// The user has closed the overlay by force.
    Dismiss,
    Filter(u64, String),
    Draw(u64, Box<Order>),
}

#[derive(Debug)]
pub enum Change {
    Arrived(Weak<dyn Guest>),
    /// A guest has been dropped.
    Left,
    Offer(Offer),
    Overlay(Option<Overlay>),
    Filtered(u64, Verdict),
    Drawn(u64, Drawing),
    Paste(String),
    /// Unlike the agent's own questions, this one can be declined without interrupting anything.
    Ask(Question, oneshot::Sender<Answer>),
    /// A question has been withdrawn, which only the next frame notices.
    Withdrawn,
    Theme(ThemeRequest),
}

#[derive(Debug)]
pub enum ThemeRequest {
    /// Each name, with its file unless it is built in.
    List(oneshot::Sender<BTreeMap<String, Option<PathBuf>>>),
    Read(String, oneshot::Sender<anyhow::Result<Colours>>),
    /// Until omp exits, or the user chooses another.
    Use(String, oneshot::Sender<anyhow::Result<()>>),
}

/// SGR parameters for text in each colour of a theme, by its token.
pub type Colours = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    pub columns: usize,
    pub rows: usize,
    pub theme: String,
    pub is_light: bool,
    pub colours: Colours,
    /// By the ids of `keybindings.yml`.
    pub keys: BTreeMap<&'static str, Vec<String>>,
}

/// All that the extensions have registered.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Offer {
    /// Keys and what they do.
    pub shortcuts: Vec<(String, String)>,
    /// The kinds of note, and the tools, that they draw.
    pub notes: Vec<String>,
    pub tools: Vec<String>,
    pub draws_thinking: bool,
    pub filters_keys: bool,
}

/// A component that has the keyboard.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overlay {
    pub lines: Vec<String>,
    pub is_fullscreen: bool,
}

/// What becomes of a key.
#[derive(Debug, Default, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Pass,
    Consume,
    /// With this input, which either types `text` or is the key of that name.
    Replace {
        data: String,
        text: Option<String>,
        key: Option<String>,
    },
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Order {
    #[serde(flatten)]
    pub subject: Subject,
    pub width: usize,
    pub expanded: bool,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Subject {
    Note {
        message: Message,
    },
    /// It has no result while it runs.
    Tool {
        call: ToolCall,
        result: Option<ToolResult>,
    },
    Thinking {
        text: String,
        content_index: usize,
        thinking_index: usize,
    },
}

/// A part that is `None` keeps its usual look.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Drawing {
    pub title: Option<Vec<String>>,
    pub body: Option<Vec<String>>,
}
