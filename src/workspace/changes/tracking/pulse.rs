//! Signs of life in the record while commands run, so that after a kill their changes can be told from later ones.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::watch::Watcher;
use crate::workspace::changes::store::{Log, LogLine};

/// The longest time between two signs. With a watcher there is one after each change too.
pub const BEAT: Duration = Duration::from_millis(200);
/// Lets the events of a busy command gather.
const REST: Duration = Duration::from_millis(2);

/// It ends with the turn, when the log is dropped.
pub fn start(log: Weak<Log>, watcher: Option<&Arc<Watcher>>) {
    let watcher = watcher.map_or_else(Weak::new, Arc::downgrade);
    let beat = move || {
        loop {
            let watcher = watcher.upgrade();
            match &watcher {
                Some(watcher) => watcher.wait(BEAT),
                None => thread::sleep(BEAT),
            }
            let Some(log) = log.upgrade() else { return };
            let touched: Vec<_> = watcher.iter().flat_map(|watcher| watcher.drain()).map(LogLine::Touched).collect();
            let _ = log.append(&touched);
            log.touch();
            drop(log);
            thread::sleep(REST);
        }
    };
    // Without it, only a kill during a command loses some precision.
    let _ = thread::Builder::new().name("changes".into()).spawn(beat);
}
