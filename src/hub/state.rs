//! Who is attached to a session, and what they have been asked.

use std::collections::BTreeMap;

use tokio::sync::mpsc;

use crate::conversation::message::Input;
use crate::protocol::capabilities::Capabilities;
use crate::protocol::dialog::{Asked, Dialog, QuestionId, Response};
use crate::protocol::event::Event;
use crate::protocol::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientId(u64);

/// `None` stands for every client.
pub(super) type Audience = Option<ClientId>;

#[derive(Default)]
pub(super) struct State {
    /// The one that has spoken last comes last.
    subscribers: Vec<Subscriber>,
    questions: BTreeMap<QuestionId, Pending>,
    /// `None` where no client can join late.
    pub snapshot: Option<Snapshot>,
    /// Whether a question for everyone waits for an answer, even while nobody is attached.
    pub is_answerable: bool,
    /// Input that came back while nobody was attached. The next person to attach gets it.
    pub unclaimed: Vec<Input>,
    last_id: u64,
}

struct Subscriber {
    id: ClientId,
    capabilities: Capabilities,
    sender: mpsc::UnboundedSender<Event>,
    is_paused: bool,
}

struct Pending {
    asked: Asked,
    audience: Audience,
    responses: mpsc::UnboundedSender<Option<Response>>,
}

impl State {
    pub fn join(&mut self, capabilities: Capabilities) -> (ClientId, mpsc::UnboundedReceiver<Event>) {
        let is_first = self.last_id == 0;
        let id = ClientId(self.next_id());
        let (sender, receiver) = mpsc::unbounded_channel();
        self.subscribers.insert(0, Subscriber { id, capabilities, sender, is_paused: false });
        if !is_first {
            self.catch_up(id);
        }
        let shared = self.questions.values().filter(|pending| pending.audience.is_none());
        for pending in shared {
            self.send_to(id, Event::Asked(pending.asked.clone()));
        }
        if capabilities.answers && !self.unclaimed.is_empty() {
            let inputs = std::mem::take(&mut self.unclaimed);
            self.send_to(id, Event::Returned(inputs));
        }
        (id, receiver)
    }

    /// The questions that were for this client alone are declined.
    pub fn leave(&mut self, id: ClientId) {
        self.subscribers.retain(|subscriber| subscriber.id != id);
        self.questions.retain(|_, pending| pending.audience != Some(id));
    }

    pub fn pause(&mut self, id: ClientId, is_paused: bool) {
        if let Some(subscriber) = self.subscribers.iter_mut().find(|subscriber| subscriber.id == id) {
            subscriber.is_paused = is_paused;
        }
    }

    pub fn catch_up(&mut self, id: ClientId) {
        self.pause(id, false);
        self.send_to(id, Event::CatchingUp);
        for event in self.snapshot.iter().flat_map(Snapshot::replay) {
            self.send_to(id, event);
        }
        self.send_to(id, Event::CaughtUp);
    }

    pub fn note_spoken(&mut self, id: ClientId) {
        self.subscribers.sort_by_key(|subscriber| subscriber.id == id);
    }

    /// The client that has spoken last, of those that are `wanted`.
    pub fn latest(&self, wanted: fn(Capabilities) -> bool) -> Option<ClientId> {
        self.subscribers.iter().rfind(|subscriber| wanted(subscriber.capabilities)).map(|subscriber| subscriber.id)
    }

    pub fn clients(&self) -> impl Iterator<Item = (ClientId, Capabilities)> {
        self.subscribers.iter().map(|subscriber| (subscriber.id, subscriber.capabilities))
    }

    pub fn can_answer(&self, audience: Audience) -> bool {
        match audience {
            None => self.is_answerable,
            Some(id) => self.clients().any(|(own, capabilities)| own == id && capabilities.answers),
        }
    }

    pub fn send(&mut self, audience: Audience, event: Event) {
        match (audience, event) {
            (Some(id), event) if self.clients().any(|(own, _)| own == id) => self.send_to(id, event),
            // Two editors must not both get it, and it must not be lost.
            (_, Event::Returned(inputs)) => match self.latest(|client| client.answers) {
                Some(id) => self.send_to(id, Event::Returned(inputs)),
                None => self.unclaimed.extend(inputs),
            },
            (Some(_), _) => {}
            (None, event) => self.broadcast(event),
        }
    }

    fn broadcast(&mut self, event: Event) {
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.apply(&event);
        }
        // A snapshot would not make up for these.
        let is_needed = matches!(event, Event::Asked(_) | Event::Closed(_) | Event::Farewell(_));
        for subscriber in self.subscribers.iter().filter(|subscriber| is_needed || !subscriber.is_paused) {
            let _ = subscriber.sender.send(event.clone());
        }
    }

    fn send_to(&self, id: ClientId, event: Event) {
        if let Some(subscriber) = self.subscribers.iter().find(|subscriber| subscriber.id == id) {
            let _ = subscriber.sender.send(event);
        }
    }

    /// A question that nobody can answer is still shown, since a headless run prints a panel's text.
    pub fn open(
        &mut self,
        audience: Audience,
        dialog: Dialog,
    ) -> (QuestionId, mpsc::UnboundedReceiver<Option<Response>>) {
        let id = QuestionId(self.next_id());
        let asked = Asked { id, dialog, is_shared: audience.is_none() };
        let (responses, receiver) = mpsc::unbounded_channel();
        if self.can_answer(audience) {
            self.questions.insert(id, Pending { asked: asked.clone(), audience, responses });
        }
        self.send(audience, Event::Asked(asked));
        (id, receiver)
    }

    pub fn answer(&mut self, from: Audience, id: QuestionId, response: Option<Response>) {
        if let Some(pending) = self.questions.get(&id)
            && (pending.audience.is_none() || pending.audience == from)
            && self.can_answer(from)
        {
            let _ = pending.responses.send(response);
        }
    }

    pub fn close(&mut self, audience: Audience, id: QuestionId) {
        self.questions.remove(&id);
        self.send(audience, Event::Closed(id));
    }

    /// The oldest question that the work waits for, in a few words.
    pub fn awaited(&self) -> Option<(QuestionId, String)> {
        let mut shared = self.questions.values().filter(|pending| pending.audience.is_none());
        shared.find_map(|pending| Some((pending.asked.id, pending.asked.dialog.headline()?)))
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
