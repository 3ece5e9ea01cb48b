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
        if self.layers.is_empty() && self.extensions.take(stroke, !self.composer.is_empty()) {
            self.exit_key = None;
        } else if let Some(gesture) = &stroke.gesture {
            self.on_gesture(gesture, now);
            self.share_draft();
        }
    }

    pub fn share_draft(&mut self) {
        if self.extensions.is_present() {
            self.extensions.share_draft(self.composer.full_text());
        }
    }
}
