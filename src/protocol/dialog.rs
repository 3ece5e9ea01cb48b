//! What a session can ask of the user, and the answers.

use serde::{Deserialize, Serialize};

use super::choice::Choice;
use super::listing::{self, Heading};
use super::monitor;
use super::surface::{ThemeAnswer, ThemeRequest};
use crate::conversation::message::{ToolCall, ToolResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QuestionId(pub u64);

/// A question as a client gets it. It stays open until the session says that it has closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub id: QuestionId,
    pub dialog: Dialog,
    /// Whether every client has it, because the work waits for it. Otherwise it comes of this client's own command.
    pub is_shared: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Dialog {
    Approve(ApprovalRequest),
    Ask(Question),
    /// An extension's choice, which can be declined without stopping the work.
    Aside(Question),
    Pick(Picker),
    Browse(Heading),
    /// Jobs and subagents, under this title.
    Monitor(String),
    Read(Document),
    Edit(Draft),
    Input(Field),
    /// The rest are for the client itself, and no person sees them.
    Theme(ThemeRequest),
    /// A call of a tool that the client has offered.
    Call(ToolCall),
    /// A URL of a scheme that the client has offered, to write this content to or else to read.
    Url {
        url: String,
        content: Option<String>,
    },
}

impl Dialog {
    /// What a person is asked, in a few words. `None` if it is not for a person.
    pub fn headline(&self) -> Option<String> {
        Some(match self {
            Self::Approve(ApprovalRequest { tool, preview: Preview::Command(command), .. }) => {
                format!("Allow {tool}? {command}")
            }
            Self::Approve(request) => format!("Allow {}?", request.tool),
            Self::Ask(question) | Self::Aside(question) => question.text.clone(),
            Self::Browse(Heading { title, .. })
            | Self::Monitor(title)
            | Self::Pick(Picker { title, .. })
            | Self::Edit(Draft { title, .. })
            | Self::Input(Field { title, .. }) => title.clone(),
            Self::Read(document) => format!("Review {}", document.title),
            Self::Theme(_) | Self::Call(_) | Self::Url { .. } => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Response {
    Approval(Approval),
    Answer(Answer),
    /// Of a picker's choice.
    Index(usize),
    /// Of a document's action.
    Key(char),
    Text(String),
    Theme(ThemeAnswer),
    /// Of a call or a URL, or why there is none.
    Result(Result<ToolResult, String>),
    /// The rest leave the question open.
    List(listing::Signal),
    Monitor(monitor::Signal),
    Progress(String),
}

/// What the session adds to a question while it is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feed {
    List(listing::Update),
    Monitor(monitor::Update),
    /// A document's whole text, in place of what it had.
    Text(String),
}

/// A dialog that takes one answer, of a known type.
pub trait Askable {
    type Answer;

    fn into_dialog(self) -> Dialog;

    /// `None` for a response of another kind.
    fn answer_in(response: Response) -> Option<Self::Answer>;
}

macro_rules! askable {
    ($($question:ty: $dialog:ident => $response:ident($answer:ty);)*) => {$(
        impl Askable for $question {
            type Answer = $answer;

            fn into_dialog(self) -> Dialog {
                Dialog::$dialog(self)
            }

            fn answer_in(response: Response) -> Option<$answer> {
                if let Response::$response(answer) = response { Some(answer) } else { None }
            }
        }
    )*};
}

askable! {
    ApprovalRequest: Approve => Approval(Approval);
    Question: Ask => Answer(Answer);
    Picker: Pick => Index(usize);
    Document: Read => Key(char);
    Draft: Edit => Text(String);
    Field: Input => Text(String);
    ThemeRequest: Theme => Theme(ThemeAnswer);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub call_id: String,
    pub tool: String,
    pub preview: Preview,
    /// Why it is asked, unless the mode is reason enough.
    pub reason: Option<String>,
    /// What [`Approval::Session`] would allow, as in "every edit" or "this command".
    pub session_scope: String,
    /// Whether the same can be allowed for good, by [`Approval::Project`].
    pub can_be_saved: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Approval {
    Once,
    Session,
    Project,
    /// The reason, which may be empty, goes to the model.
    Deny(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    pub multi: bool,
    /// Whether an answer in the user's own words is offered too.
    pub open: bool,
    pub recommended: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Chosen(Vec<usize>),
    Typed(String),
}

/// A list to filter and choose one entry from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picker {
    pub title: String,
    pub choices: Vec<Choice>,
    /// The one in use, which gets a tick.
    pub current: Option<usize>,
    /// Where the cursor starts, if not on the current one.
    pub cursor: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub title: String,
    pub text: String,
    /// A key and what it does, as in `('e', "edit")`.
    pub actions: Vec<(char, String)>,
    pub opens_at_end: bool,
    pub form: Form,
}

/// How a document's text is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Form {
    #[default]
    Plain,
    Markdown,
    /// A unified diff, to read from top to bottom.
    Diff,
    /// The same, to read file by file. It has no actions.
    Changes,
}

impl Document {
    pub fn with_actions(self, actions: &[(char, &str)]) -> Self {
        Self { actions: actions.iter().map(|&(key, does)| (key, does.into())).collect(), ..self }
    }
}

/// As the key of a document's action.
pub const ENTER: char = '\n';

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub title: String,
    pub text: String,
    /// More bytes than this cannot be saved.
    pub limit: usize,
    /// More than this can, but would not all be used.
    pub budget: Option<usize>,
}

/// One line to fill in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub title: String,
    pub help: String,
    /// What was wrong with the last answer.
    pub problem: String,
    pub text: String,
    /// Never shown or remembered.
    pub secret: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Preview {
    Command(String),
    /// Unified, with `---` and `+++` headers; it may cover several files.
    Diff(String),
    Text(String),
}
