//! Where extensions meet the rest of the interface.

use tokio::time::Instant;

use super::App;
use crate::frontends::tui::editor::with_plain_line_ends;
use crate::frontends::tui::extension::Stroke;
use crate::frontends::tui::extension::card::Painter;
use crate::frontends::tui::keys::Gesture;
use crate::protocol::event::{Decoration, Level};
use crate::protocol::surface::Change;

impl App {
    pub(super) fn decorate(&mut self, decoration: Decoration) {
        let decor = &mut self.extensions.decor;
        match decoration {
            Decoration::Status { key, text } => decor.set_status(key, text.as_deref()),
            Decoration::Widget { key, lines, is_below } => decor.set_widget(key, lines.as_deref(), is_below),
            Decoration::Working(text) => decor.set_working(text.as_deref()),
            Decoration::Title(title) => decor.title = title,
            Decoration::Draft(text) => self.composer.set_text(&with_plain_line_ends(&text)),
            Decoration::Notice(level, text) => self.transcript.notice(level, &text),
        }
    }

    pub(super) fn on_change(&mut self, change: Change, now: Instant) {
        match change {
            Change::Arrived | Change::Left => {
                let session = (change == Change::Arrived).then(|| self.ops.clone());
                self.extensions.replace(session.clone());
                self.transcript.painter = Painter { session, ..Painter::default() };
            }
            Change::Offer(offer) => {
                let warnings = self.extensions.adopt(&offer);
                for warning in &warnings {
                    self.transcript.notice(Level::Warning, warning);
                }
                self.transcript.painter.offer = offer;
            }
            Change::Overlay(overlay) => self.extensions.show(overlay),
            Change::Filtered(ticket, verdict) => {
                for stroke in self.extensions.release(ticket, verdict).iter() {
                    self.dispatch(stroke, now);
                }
            }
            Change::Drawn(ticket, drawing) => {
                self.transcript.deliver(ticket, &drawing);
                for layer in &mut self.layers {
                    layer.take_drawing(ticket, &drawing);
                }
            }
            Change::Paste(text) => self.composer.edit(&Gesture::Pasted(text)),
        }
    }

    pub fn on_stroke(&mut self, stroke: Stroke, now: Instant) {
        if let Some(stroke) = self.extensions.hold(stroke) {
            self.dispatch(&stroke, now);
        }
    }

    fn dispatch(&mut self, stroke: &Stroke, now: Instant) {
        self.placement(now);
        if self.layers.is_empty()
            && !self.list_claims(stroke)
            && self.extensions.take(stroke, !self.composer.is_empty())
        {
            self.exit_key = None;
            return;
        }
        let gesture =
            if self.layers.is_empty() { self.gesture_in_draft(stroke) } else { self.gesture_in_layer(stroke, now) };
        if let Some(gesture) = gesture {
            self.on_gesture(&gesture, now);
        }
        if let Some(copied) = self.composer.take_copied() {
            self.to_copy = Some(copied);
        }
        self.share_draft();
    }

    /// Whether the user has given this key another meaning in lists, and one is open that has a use for it.
    pub fn list_claims(&self, stroke: &Stroke) -> bool {
        let in_list = stroke.gesture_in_list().filter(|gesture| Some(gesture) != stroke.gesture.as_ref());
        let Some(Gesture::Action(action)) = in_list else { return false };
        let draft_has_list = self.composer.is_searching() || self.composer.menu_takes(action);
        !self.layers.is_empty() || (draft_has_list && self.extensions.placement().is_none())
    }

    fn gesture_in_layer(&mut self, stroke: &Stroke, now: Instant) -> Option<Gesture> {
        // An Esc that ends Vim's insert mode must not refuse a question that has only just opened over the draft.
        let is_unseen = self.arming.is_unasked && self.arming.is_overlooked && !self.arming.is_armed(now);
        if is_unseen && stroke.chord.as_ref().is_some_and(|chord| self.composer.offer_chord_to_vim(chord)) {
            return None;
        }
        stroke.gesture_in_list()
    }

    /// The keys of lists come first while the draft has its menu or its search open.
    fn gesture_in_draft(&mut self, stroke: &Stroke) -> Option<Gesture> {
        if stroke.chord.as_ref().is_some_and(|chord| self.composer.offer_chord_to_vim(chord)) {
            self.exit_key = None;
            return None;
        }
        match stroke.gesture_in_list() {
            gesture if self.composer.is_searching() => return gesture,
            Some(Gesture::Action(action)) if self.composer.menu_takes(action) => return Some(Gesture::Action(action)),
            // The user has taken this key from lists, so the menu must not act on what it means to the draft.
            None if stroke.gesture.is_some() => self.composer.close_menu(),
            _ => {}
        }
        stroke.gesture.clone().or_else(|| self.composer.part_alt_chord(&stroke.data))
    }

    pub fn share_draft(&mut self) {
        if self.extensions.is_present() {
            self.extensions.share_draft(self.composer.full_text());
        }
    }
}
