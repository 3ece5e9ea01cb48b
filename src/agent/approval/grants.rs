//! What the user has allowed in answer to a question, for the session or for the project.

use std::collections::BTreeSet;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::base::dirs::Dirs;
use crate::permissions::{CommandPattern, SavedPrefixes};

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

/// All the agents of a session share one.
pub struct Grants {
    session: Mutex<BTreeSet<Scope>>,
    saved: SavedPrefixes,
}

impl Grants {
    pub fn new(dirs: &Dirs) -> Self {
        Self { session: Mutex::default(), saved: SavedPrefixes::of(dirs) }
    }

    pub(super) fn has(&self, scope: &Scope) -> bool {
        self.session().contains(scope)
    }

    pub(super) fn add(&self, scope: Scope) {
        self.session().insert(scope);
    }

    pub(super) async fn save(&self, scope: Scope) -> Result<()> {
        self.add(scope.clone());
        let Scope::Prefixes(prefixes) = scope else { return Ok(()) };
        let saved = self.saved.clone();
        tokio::task::spawn_blocking(move || saved.update(|all| all.extend(prefixes))).await?
    }

    /// Takes back everything, the project's saved prefixes too.
    pub fn forget(&self) -> Result<()> {
        self.session().clear();
        self.saved.update(BTreeSet::clear)
    }

    pub fn saved(&self) -> Result<BTreeSet<String>> {
        self.saved.read()
    }

    /// A file that cannot be read allows nothing, and says why when more is to be saved in it.
    pub(super) fn patterns(&self) -> Vec<CommandPattern> {
        let mut prefixes = self.saved().unwrap_or_default();
        for scope in self.session().iter() {
            if let Scope::Prefixes(granted) = scope {
                prefixes.extend(granted.iter().cloned());
            }
        }
        prefixes.iter().map(|prefix| CommandPattern::new(&format!("{prefix} *"))).collect()
    }

    fn session(&self) -> MutexGuard<'_, BTreeSet<Scope>> {
        self.session.lock()
    }
}
