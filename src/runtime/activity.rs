//! Counting what keeps a session from being idle though it is no work: an extension's handler, a plan's review.

use tokio::sync::watch;

/// Also wakes whoever waits for the session's state to change.
#[derive(Clone, Default)]
pub struct Activity(watch::Sender<usize>);

/// The session is not idle until this is dropped.
pub struct Busy(Activity);

impl Activity {
    pub fn begin(&self) -> Busy {
        self.0.send_modify(|count| *count += 1);
        Busy(self.clone())
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let busy = self.begin();
        tokio::spawn(async move {
            task.await;
            drop(busy);
        });
    }

    pub fn is_busy(&self) -> bool {
        *self.0.borrow() > 0
    }

    pub fn note_change(&self) {
        self.0.send_modify(|_| {});
    }

    pub fn changes(&self) -> watch::Receiver<usize> {
        self.0.subscribe()
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
