//! What an answer to an approval can cover beyond the one call.

use anyhow::Result;
use async_trait::async_trait;

use crate::permissions::CommandPattern;

/// Remembers what the user has allowed.
#[async_trait]
pub trait GrantStore: Send + Sync {
    fn has(&self, scope: &Scope) -> bool;
    /// For the session.
    fn add(&self, scope: Scope);
    /// For the project too.
    async fn save(&self, scope: Scope) -> Result<()>;
    /// The commands that are allowed by their prefixes.
    fn patterns(&self) -> Vec<CommandPattern>;
}

/// What an answer of "for this session" covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Every command that begins with one of these.
    Prefixes(Vec<String>),
    /// One command line, with its folder and its variables.
    Command(String),
    /// Every call of the tool, which has `actions` or not.
    Tool {
        name: String,
        has_actions: bool,
    },
    Host(String),
    /// All that is typed into this program on a terminal.
    Typing(String),
    /// One call that a rule, a hook or a hazard has singled out, by its tool and its arguments.
    Exception {
        is_command: bool,
        call: String,
    },
}

impl Scope {
    /// Follows "allow".
    pub fn describe(&self) -> String {
        match self {
            Self::Prefixes(prefixes) => format!("`{}`", prefixes.join("`, `")),
            Self::Command(_) | Self::Exception { is_command: true, .. } => "this command".into(),
            Self::Tool { name, has_actions: true } => format!("every {name} action"),
            Self::Tool { name, .. } => format!("every {name}"),
            Self::Host(host) => format!("requests to {host}"),
            Self::Typing(program) => format!("typing into {program}"),
            Self::Exception { .. } => "this call".into(),
        }
    }

    /// Whether the question would come as a surprise without its reason.
    pub fn is_exceptional(&self) -> bool {
        matches!(self, Self::Exception { .. })
    }
}
