//! A child's commands end with it, so it must not stop in order to wait for one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use crate::conversation::message::{Message, Reply};
use crate::interfaces::hook::Hook;
use crate::tools::Builtins;

const REMINDER: &str =
    "A job of yours is still running, and ends when you do. Await it with `jobs`, or finish without it.";

pub struct Leftovers {
    pub builtins: Arc<Builtins>,
    pub has_reminded: AtomicBool,
}

#[async_trait]
impl Hook for Leftovers {
    async fn before_stop(&self, _: &Reply) -> Option<Message> {
        let is_due = self.builtins.shell.has_running_jobs() && !self.has_reminded.swap(true, Ordering::Relaxed);
        is_due.then(|| Message::note("omp.job", REMINDER))
    }
}
