//! The terminal as extensions use it. Their components stay with them: signals go out, and rows of text come back.
//!
//! Rows may hold any escape sequence, of which the terminal interface keeps only colours and styles.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::conversation::message::{Message, ToolCall, ToolResult};

/// From the terminal. One with a ticket is soon answered by a [`Change`] with the same ticket, come what may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    Draw(u64, Box<DrawRequest>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// Extensions have been loaded, in place of any earlier ones.
    Arrived,
    Left,
    Offer(Offer),
    Overlay(Option<Overlay>),
    Filtered(u64, Verdict),
    Drawn(u64, Drawing),
    Paste(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ThemeRequest {
    List,
    Read(String),
    /// Until omp exits, or the user chooses another.
    Use(String),
    /// Has the user choose the theme for this background, starting from the one named. Declined if they choose none.
    Pick(Shade, String),
}

/// Of a terminal's background.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shade {
    Dark,
    Light,
}

impl Shade {
    /// Also the name of its default theme.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dark => "dark",
            Self::Light => "light",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ThemeAnswer {
    /// Each name, with its file unless it is built in.
    Names(BTreeMap<String, Option<String>>),
    Colours(Colours),
    Used,
    Picked(String),
    Failed(String),
}

/// SGR parameters for text in each colour of a theme, by its token.
pub type Colours = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    pub columns: usize,
    pub rows: usize,
    pub theme: String,
    pub is_light: bool,
    pub colours: Colours,
    /// By the ids of `keybindings.yml`.
    pub keys: BTreeMap<String, Vec<String>>,
}

/// All that the extensions have registered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overlay {
    pub lines: Vec<String>,
    pub is_fullscreen: bool,
}

/// What becomes of a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DrawRequest {
    #[serde(flatten)]
    pub subject: Subject,
    pub width: usize,
    pub expanded: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Drawing {
    pub title: Option<Vec<String>>,
    pub body: Option<Vec<String>>,
}
