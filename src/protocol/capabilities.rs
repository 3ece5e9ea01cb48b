//! What a client can do, which it declares as it joins.

use serde::{Deserialize, Serialize};

/// The default is a script, which submits text and reads events. That text may be anybody's, so it can loosen nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    /// It puts questions to a person.
    pub answers: bool,
    /// It is the terminal interface: it runs `!commands`, takes secrets, and draws themes and extensions' components.
    pub has_terminal: bool,
    /// It shows the list of commands, so an unknown `/word` is a slip and not a prompt.
    pub lists_commands: bool,
    /// Its user expects to be asked about calls, unless they have chosen an approval mode.
    pub expects_approvals: bool,
    /// It takes the events of subagents and the faults of extensions as data.
    pub wants_details: bool,
    /// It passes text on to a session that is somebody else's, so its commands must not undo what they have chosen.
    pub is_messenger: bool,
}

impl Capabilities {
    pub const SCRIPT: Self = Self {
        answers: false,
        has_terminal: false,
        lists_commands: false,
        expects_approvals: false,
        wants_details: false,
        is_messenger: false,
    };
    pub const MESSENGER: Self = Self { is_messenger: true, ..Self::SCRIPT };
    pub const TERMINAL: Self = Self { answers: true, has_terminal: true, lists_commands: true, ..Self::SCRIPT };

    /// Whether it is another program, which passes questions on to its own user.
    pub fn is_relay(self) -> bool {
        self.answers && !self.has_terminal
    }
}
