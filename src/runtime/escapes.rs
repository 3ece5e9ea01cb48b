//! The user's own `!commands`, which run one at a time: as the session's work if it has none, and else beside it.

use tokio_util::sync::CancellationToken;

use super::handle::Handle;
use super::work::{Runner, Work};
use crate::agent::Ending;
use crate::conversation::message::{Input, Message};
use crate::protocol::escape::Escape;
use crate::protocol::event::{Event, Level};

/// Lets the next command run when it is dropped, even after a fault.
struct Turn<A: Runner + ?Sized>(Handle<A>);

impl<A: Runner + ?Sized> Drop for Turn<A> {
    fn drop(&mut self) {
        self.0.state().escape = None;
    }
}

impl<A: Runner + ?Sized> Handle<A> {
    pub fn run_escape(&self, input: Input) {
        if self.state().escape.is_some() {
            self.events.notice(Level::Info, "That command will run when your last one ends.");
            return self.state().escapes.push_back(input);
        }
        let Some(escape) = Escape::parse(&input.text) else { return };
        let cancel = CancellationToken::new();
        self.state().escape = Some(cancel.clone());
        let turn = Turn(self.clone());
        let running = self.agent().run_escape(escape, cancel.clone());
        let handle = self.clone();
        if self.has_work() {
            return self.activity.spawn(async move {
                let messages = running.await;
                drop(turn);
                handle.conclude_beside_work(messages, cancel.is_cancelled());
            });
        }
        self.start(Work::spawn(cancel.clone(), async move {
            for message in running.await {
                handle.report(handle.agent().record(message));
            }
            drop(turn);
            if cancel.is_cancelled() { Ending::Stopped } else { Ending::Finished }
        }));
    }

    pub(super) fn run_next_escape(&self) {
        let mut state = self.state();
        let is_free = state.escape.is_none();
        let next = state.escapes.pop_front_if(|_| is_free);
        drop(state);
        if let Some(input) = next {
            self.run_escape(input);
        }
    }

    /// The output is shown at once, though it must not land between a call and its result.
    fn conclude_beside_work(&self, messages: Vec<Message>, was_cancelled: bool) {
        for message in messages {
            if let Message::Shell(run) = &message {
                self.events.send(Event::ShellEnd(run.clone()));
            }
            self.report(self.tell_model(message));
        }
        if was_cancelled { self.give_back_escapes() } else { self.run_next_escape() }
    }
}
