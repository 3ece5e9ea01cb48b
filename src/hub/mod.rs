//! Carries a session's events to its clients, and their answers back.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::protocol::dialog::{Answer, Choice, Question};
use crate::protocol::event::{Event, Level};

mod log;

/// Sees each event before the front end does. The sender may hold the session's lock.
pub trait Watcher: Send + Sync {
    fn see(&self, event: &Event);
}

/// The session's end of the event stream.
#[derive(Clone)]
pub struct Events {
    sender: Arc<Mutex<Option<mpsc::UnboundedSender<Event>>>>,
    watcher: Arc<Mutex<Option<Weak<dyn Watcher>>>>,
}

impl Events {
    /// For work that no client watches.
    pub fn unheard() -> Self {
        Self::channel().0
    }

    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self { sender: Arc::new(Some(sender).into()), watcher: Arc::default() }, receiver)
    }

    /// Ends the stream though clones are left. It does not keep the stream open itself.
    pub fn closer(&self) -> impl FnOnce() + use<> {
        let sender = Arc::downgrade(&self.sender);
        move || drop(sender.upgrade().and_then(|sender| sender.lock().take()))
    }

    /// In place of any earlier one.
    pub fn watch(&self, watcher: Weak<dyn Watcher>) {
        *self.watcher.lock() = Some(watcher);
    }

    pub fn send(&self, event: Event) {
        log::record(&event);
        let watcher = self.watcher.lock().as_ref().and_then(Weak::upgrade);
        watcher.inspect(|watcher| watcher.see(&event));
        // With the front end gone, the session still finishes writing its journal.
        let sender = self.sender.lock().clone();
        sender.inspect(|sender| drop(sender.send(event)));
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.send(Event::Notice(level, text.into()));
    }

    /// Whether the user chooses the first of two answers. Enter alone gives the one that is `recommended`.
    pub async fn confirm(&self, text: String, options: [Choice; 2], recommended: usize) -> Option<bool> {
        let question =
            Question { text, options: options.into(), multi: false, open: false, recommended: Some(recommended) };
        Some(self.ask(|answer| Event::Ask(question, answer)).await? == Answer::Chosen(vec![0]))
    }

    /// Puts a question to the user. `None` means that they declined, or that there is nobody to ask.
    pub async fn ask<T>(&self, question: impl FnOnce(oneshot::Sender<T>) -> Event) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.send(question(sender));
        answer.await.ok()
    }
}
