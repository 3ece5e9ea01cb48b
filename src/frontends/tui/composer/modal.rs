//! Which of the draft's keys go to Vim, while `tui.vimMode` is on.

use super::Composer;
use super::search::Search;
use crate::frontends::tui::keymap;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::terminal::CursorShape;

const ESCAPE: &str = "Esc";
const REDO: &str = "Ctrl+R";

impl Composer {
    /// Vim has these keys whatever action they are bound to. Returns whether it had a use for this one.
    pub fn offer_chord_to_vim(&mut self, chord: &str) -> bool {
        let Some(vim) = self.vim.as_mut().filter(|_| self.search.is_none()) else { return false };
        let is_used = match chord {
            ESCAPE => vim.escape(&mut self.editor),
            REDO => vim.redo(&mut self.editor),
            _ => false,
        };
        if is_used {
            self.completion.close();
        }
        is_used
    }

    /// A key that quickly follows Esc may arrive as its Alt chord. Returns that key, once Esc has had its effect.
    pub fn part_alt_chord(&mut self, bytes: &str) -> Option<Gesture> {
        let key = bytes.strip_prefix('\x1b')?.parse().ok().filter(|key: &char| !key.is_control())?;
        self.offer_chord_to_vim(ESCAPE);
        (self.vim.is_some() && self.search.is_none()).then_some(Gesture::Typed(key))
    }

    /// What has been yanked for the system's clipboard, with its pastes unfolded.
    pub fn take_copied(&mut self) -> Option<String> {
        let copied = self.vim.as_mut()?.copied.take()?;
        Some(self.chips.expand(&copied).text)
    }

    /// For the gestures that would otherwise act on the session, and so never reach [`Self::edit`].
    pub(super) fn offer_to_vim(&mut self, gesture: &Gesture) -> bool {
        let (Some(vim), Gesture::Action(action)) = (&mut self.vim, gesture) else { return false };
        if *action == Action::Submit && vim.awaits_replacement() {
            return vim.handle(&Gesture::Typed('\n'), &mut self.editor);
        }
        let is_bound_to_it = |chord: &&str| keymap::in_force().action(chord) == Some(*action);
        [ESCAPE, REDO].into_iter().find(is_bound_to_it).is_some_and(|chord| self.offer_chord_to_vim(chord))
    }

    /// Returns whether the gesture was a key of normal or visual mode.
    pub(super) fn edit_with_vim(&mut self, gesture: &Gesture) -> bool {
        let Some(vim) = &mut self.vim else { return false };
        match gesture {
            // An empty draft has nothing to search or filter, so these start a command as they do without Vim.
            Gesture::Typed('/' | '!') if vim.is_at_rest() && self.editor.text().is_empty() => {
                vim.start_inserting(&self.editor);
                false
            }
            Gesture::Typed('/' | '?') if vim.is_at_rest() => {
                self.search = Some(Search::open(&mut self.database));
                true
            }
            _ if vim.handle(gesture, &mut self.editor) => {
                self.completion.close();
                true
            }
            _ => false,
        }
    }

    pub(super) fn settle_vim(&mut self) {
        if let Some(vim) = &mut self.vim {
            vim.settle(&mut self.editor);
        }
    }

    pub(super) fn start_inserting(&mut self) {
        if let Some(vim) = &mut self.vim {
            vim.start_inserting(&self.editor);
        }
    }

    pub(super) fn cursor_shape(&self) -> CursorShape {
        match &self.vim {
            Some(vim) if vim.is_inserting() => CursorShape::Bar,
            Some(_) => CursorShape::Block,
            None => CursorShape::Default,
        }
    }
}
