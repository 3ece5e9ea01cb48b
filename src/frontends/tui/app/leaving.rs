//! Leaving, and the second key that it takes where that would end something.

use super::App;
use crate::frontends::tui::keys::Action;
use crate::frontends::tui::layout::{Lines, hang};
use crate::frontends::tui::theme::Ink;
use crate::protocol::op::{Departure, Op};

impl App {
    pub fn leave(&mut self, departure: Departure) {
        // The user's own panels are closed, but an approval waits for whoever comes next.
        self.questions.leave_to_others();
        self.layers.clear();
        self.extensions.show(None);
        self.has_given_up = self.leaving && departure == Departure::Quit;
        self.leaving = true;
        self.ops.send(Op::Leave(departure));
    }

    /// Whether `key` may exit now. If not, the user is warned, and the same key again may.
    pub(super) fn confirms_exit(&mut self, key: Action, last_key: Option<Action>) -> bool {
        let is_confirmed = last_key == Some(key) || self.leaving || self.workers.at_stake().is_none();
        self.exit_key = (!is_confirmed).then_some(key);
        is_confirmed
    }

    pub(super) fn is_exit_typed(&self) -> bool {
        let typed = self.composer.full_text();
        ["/exit", "/quit"].iter().any(|command| command.eq_ignore_ascii_case(typed.trim()))
    }

    /// In place of the status line.
    pub(super) fn exit_warning(&self, width: usize) -> Option<Lines> {
        let again = format!("{} again exits", self.exit_key?.chord());
        let Some(stakes) = self.workers.at_stake() else { return Some(vec![Ink::Dim.line(format!("  {again}"))]) };
        let warning = format!("{again}, and ends {stakes}. {} detaches instead.", Action::Detach.chord());
        Some(hang("  ".into(), &warning, Ink::Warning, width))
    }
}
