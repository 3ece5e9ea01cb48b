//! The layers over the draft: which is on show, and which keys reach it.

use tokio::time::Instant;

use super::App;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layers::{
    self, ChangesLayer, DraftLayer, FieldLayer, Layer, MonitorLayer, Outcome, Pager, PickerLayer, Placement,
};
use crate::protocol::dialog::{Asked, Dialog, Form};
use crate::protocol::op::Op;

impl App {
    pub(super) fn ask(&mut self, asked: Asked, now: Instant) {
        let responder = self.questions.open(&asked);
        let layer: Box<dyn Layer> = match asked.dialog {
            Dialog::Approve(request) => layers::approval(request, responder),
            Dialog::Ask(question) => layers::question(question, asked.is_shared, responder),
            Dialog::Aside(question) => layers::aside(question, responder),
            Dialog::Pick(picker) => Box::new(PickerLayer::new(picker, responder)),
            Dialog::Browse(heading) => Box::new(PickerLayer::fed(heading, responder)),
            Dialog::Monitor(title) => Box::new(MonitorLayer::new(title, responder, self.transcript.excerpts().plain())),
            Dialog::Read(document) if document.form == Form::Changes => {
                Box::new(ChangesLayer::new(document, responder))
            }
            Dialog::Read(document) => Box::new(Pager::new(document, responder)),
            Dialog::Edit(draft) => Box::new(DraftLayer::new(draft, responder)),
            Dialog::Input(field) => Box::new(FieldLayer::new(field, responder)),
            Dialog::Theme(_) | Dialog::Call(_) | Dialog::Url { .. } => return,
        };
        if self.leaving && asked.is_shared {
            self.questions.leave_to_others();
        } else if asked.is_shared && layer.placement() == Placement::Inline {
            self.open_over_panels(layer, now);
        } else {
            self.open(layer, now);
        }
    }

    /// The work waits for such a question, so it does not wait for a panel, which comes back as it was afterwards.
    fn open_over_panels(&mut self, layer: Box<dyn Layer>, now: Instant) {
        self.placement(now);
        match self.layers.iter().position(|other| other.placement() == Placement::Fullscreen) {
            Some(0) => {
                // The next keys were meant for the panel.
                self.arming.take_back();
                self.arming.typed(now);
                self.arming.opened(now, true);
                self.layers.push_front(layer);
            }
            Some(first_panel) => self.layers.insert(first_panel, layer),
            None => self.open(layer, now),
        }
    }

    pub fn open(&mut self, layer: Box<dyn Layer>, now: Instant) {
        if self.layers.is_empty() {
            self.arming.opened(now, self.run_started.is_some());
        }
        if !self.leaving {
            self.layers.push_back(layer);
        }
    }

    fn close_layer(&mut self, now: Instant) {
        self.layers.pop_front();
        self.arming.closed(now);
    }

    /// What has the screen: `None` for the draft.
    pub fn placement(&mut self, now: Instant) -> Option<Placement> {
        if let Some(letter) = self.arming.take_answer(now) {
            self.hand_to_layer(&Gesture::Typed(letter), now);
        }
        while self.layers.front().is_some_and(|layer| layer.is_withdrawn()) {
            self.layers.pop_front();
            self.arming.withdrawn(now);
        }
        // An overlay may ask a question, so it lies under the layers.
        self.layers.front().map(|layer| layer.placement()).or(self.extensions.placement())
    }

    pub(super) fn offer_to_layer(&mut self, placement: Placement, gesture: &Gesture, now: Instant) {
        match self.arming.take_back() {
            Some(letter) if *gesture == Gesture::Action(Action::Submit) && self.composer.is_empty() => {
                return self.hand_to_layer(&Gesture::Typed(letter), now);
            }
            Some(letter) => self.type_in_draft(&Gesture::Typed(letter), now),
            None => {}
        }
        if let Gesture::Action(Action::Interrupt | Action::Clear) = gesture {
            if self.layers.front_mut().is_some_and(|layer| !layer.may_close()) {
                return;
            }
            if self.layers.front().is_some_and(|layer| layer.interrupts()) {
                self.ops.send(Op::StopWork);
            }
            return self.close_layer(now);
        }
        let only_looks = matches!(gesture, Gesture::Action(Action::PageUp | Action::PageDown));
        let is_guarded = placement == Placement::Inline || self.arming.is_unasked;
        let acts_on_letters =
            self.arming.is_unasked && self.layers.front().is_some_and(|layer| layer.acts_on_letters());
        let is_mid_sentence = is_guarded && self.arming.is_overlooked && !self.composer.is_empty();
        let is_armed = self.arming.is_armed(now);
        match gesture {
            // It may be meant to send the draft. It dims the choices, and only a second one answers.
            Gesture::Action(Action::Submit) if is_armed && is_mid_sentence => self.arming.typed(now),
            Gesture::Typed(letter) if is_armed && is_mid_sentence && *letter != ' ' => self.arming.hold(*letter, now),
            Gesture::Action(Action::Up | Action::Down) if is_guarded && !self.arming.is_armed(now) => {}
            _ if is_guarded && !self.arming.is_armed(now) && !only_looks => self.type_in_draft(gesture, now),
            Gesture::Typed(letter) if acts_on_letters && *letter != ' ' => self.arming.hold(*letter, now),
            _ => self.hand_to_layer(gesture, now),
        }
        if is_armed && !matches!(gesture, Gesture::Typed(_) | Gesture::Pasted(_)) {
            self.arming.is_overlooked = false;
        }
    }

    fn hand_to_layer(&mut self, gesture: &Gesture, now: Instant) {
        match self.layers.front_mut().map_or(Outcome::Ignored, |layer| layer.handle(gesture)) {
            Outcome::Handled => self.arming.is_overlooked = false,
            Outcome::Closed => self.close_layer(now),
            Outcome::Ignored if matches!(gesture, Gesture::Action(Action::Up | Action::Down)) => {}
            Outcome::Ignored => self.type_in_draft(gesture, now),
        }
    }
}
