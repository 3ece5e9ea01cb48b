//! The interface's side of extensions: what they show, and the keys that go to them. Nothing here waits for one.

mod ansi;
pub mod card;
mod decor;
mod stroke;

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

pub use self::decor::Decor;
pub use self::stroke::Stroke;
use super::keymap;
use super::keys::{Action, Gesture};
use super::layers::Placement;
use super::layout::{Size, View};
use super::theme::Ink;
use crate::hub::Requester;
use crate::protocol::op::Op;
use crate::protocol::surface::{Look, Offer, Overlay, Signal, Verdict};

/// The keys of these stay ours, so that the user can always send, interrupt and exit.
const RESERVED: [Action; 5] =
    [Action::Submit, Action::FollowUp, Action::Interrupt, Action::Clear, Action::ExitOrDelete];

fn next_ticket() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

pub struct Shortcut {
    pub chord: String,
    pub help: String,
    /// As it was registered.
    key: String,
}

#[derive(Default)]
pub struct Extensions {
    pub decor: Decor,
    pub shortcuts: Vec<Shortcut>,
    /// The way to them. `None` while none are loaded.
    session: Option<Requester>,
    /// What they were last told.
    look: Option<Look>,
    draft: String,
    /// The keys that the user has been warned of.
    refused: HashSet<String>,
    overlay: Option<Overlay>,
    /// Whether the overlay's last key was Ctrl+C, so that another closes it.
    may_dismiss: bool,
    filters_keys: bool,
    /// Keys in the order of their typing, each until its verdict and all before it have come.
    held: VecDeque<(u64, Stroke, Option<Verdict>)>,
}

impl Extensions {
    /// Forgets the extensions before. What they have set by key, they clear themselves.
    pub fn replace(&mut self, session: Option<Requester>) {
        *self = Self {
            decor: std::mem::take(&mut self.decor),
            held: std::mem::take(&mut self.held),
            session,
            ..Self::default()
        };
        self.decor.working = None;
        self.decor.title.clear();
    }

    pub fn is_present(&self) -> bool {
        self.session.is_some()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(session) = &self.session {
            session.send(Op::Surface(signal));
        }
    }

    pub fn share_draft(&mut self, text: String) {
        if self.draft != text {
            self.draft.clone_from(&text);
            self.signal(Signal::Draft(text));
        }
    }

    pub fn knows_size(&self, size: Size) -> bool {
        self.look.as_ref().is_some_and(|look| (look.columns, look.rows) == (size.width, size.height))
    }

    pub fn describe(&mut self, look: Look) {
        if self.look.as_ref() != Some(&look) {
            self.look = Some(look.clone());
            self.signal(Signal::Look(look));
        }
    }

    /// Returns a warning for each key that an extension cannot have.
    pub fn adopt(&mut self, offer: &Offer) -> Vec<String> {
        let mut warnings = Vec::new();
        self.filters_keys = offer.filters_keys;
        self.shortcuts.clear();
        for (key, help) in &offer.shortcuts {
            let problem = match keymap::spell(key) {
                None => "it is not a key such as Alt+P",
                Some(chord) if keymap::in_force().action(&chord).is_some_and(|own| RESERVED.contains(&own)) => {
                    "that key sends, interrupts or exits"
                }
                Some(chord) => {
                    self.shortcuts.retain(|earlier| earlier.chord != chord);
                    self.shortcuts.push(Shortcut { chord, help: help.clone(), key: key.clone() });
                    continue;
                }
            };
            if self.refused.insert(key.clone()) {
                warnings.push(format!("An extension's shortcut {key} is left out: {problem}"));
            }
        }
        warnings
    }

    pub fn show(&mut self, overlay: Option<Overlay>) {
        self.may_dismiss &= overlay.is_some();
        self.overlay = overlay;
    }

    pub fn placement(&self) -> Option<Placement> {
        let place = |overlay: &Overlay| if overlay.is_fullscreen { Placement::Fullscreen } else { Placement::Inline };
        self.overlay.as_ref().map(place)
    }

    pub fn overlay(&self, height: usize) -> Option<View> {
        let mut view = ansi::view(&self.overlay.as_ref()?.lines);
        if self.may_dismiss {
            view.rows.push(Ink::Dim.line(format!("  {} again closes this", Action::Clear.chord())));
        }
        view.limit(height);
        Some(view)
    }

    /// Returns the stroke if it need not wait for a verdict.
    pub fn hold(&mut self, stroke: Stroke) -> Option<Stroke> {
        let is_filtered = self.filters_keys && self.is_present();
        if !is_filtered && self.held.is_empty() {
            return Some(stroke);
        }
        let ticket = next_ticket();
        if is_filtered {
            self.signal(Signal::Filter(ticket, stroke.data.clone()));
        }
        self.held.push_back((ticket, stroke, (!is_filtered).then_some(Verdict::Pass)));
        None
    }

    /// Returns the strokes that may now go on.
    pub fn release(&mut self, ticket: u64, verdict: Verdict) -> Vec<Stroke> {
        if let Some((.., awaited)) = self.held.iter_mut().find(|(own, ..)| *own == ticket) {
            *awaited = Some(verdict);
        }
        let judged = std::iter::from_fn(|| self.held.pop_front_if(|(.., verdict)| verdict.is_some()));
        let outcome = |(_, stroke, verdict): (_, Stroke, _)| match verdict? {
            _ if stroke.gesture == Some(Gesture::Action(Action::Clear)) => Some(stroke),
            Verdict::Pass => Some(stroke),
            Verdict::Consume => None,
            Verdict::Replace { data, text, key } => Some(Stroke::replacement(data, text, key)),
        };
        judged.filter_map(outcome).collect()
    }

    pub fn shortcut(&self, stroke: &Stroke) -> Option<&Shortcut> {
        self.shortcuts.iter().find(|shortcut| Some(&shortcut.chord) == stroke.chord.as_ref())
    }

    /// Whether the overlay or a shortcut has used the stroke up.
    pub fn take(&mut self, stroke: &Stroke, is_writing: bool) -> bool {
        if self.overlay.is_some() {
            let is_clear = stroke.gesture == Some(Gesture::Action(Action::Clear));
            if std::mem::replace(&mut self.may_dismiss, is_clear) && is_clear {
                self.show(None);
                self.signal(Signal::Dismiss);
            } else {
                self.signal(Signal::Key(stroke.data.clone()));
            }
            return true;
        }
        let is_text = is_writing && matches!(stroke.gesture, Some(Gesture::Typed(_)));
        let shortcut = self.shortcut(stroke).filter(|_| !is_text);
        let Some(shortcut) = shortcut else { return false };
        self.signal(Signal::Shortcut(shortcut.key.clone()));
        true
    }
}
