//! What the programs in the foreground of a terminal are doing.

use super::table::{self, Entry};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    pub reading: Reading,
    /// Whether any of them is on a processor or waits for a disk.
    pub is_working: bool,
}

/// Whether a program is trying to read its terminal. Ordered from least to most certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Reading {
    No,
    /// The system does not tell: it is not Linux, or the program runs as another user, as `sudo` does.
    Unknown,
    /// It waits for a key among other events.
    Polls,
    /// It waits for a key and nothing else.
    Blocks,
}

impl Activity {
    /// For the terminal of this session. This blocks for a few milliseconds.
    pub fn of_session(session: u32) -> Self {
        let mut foreground = table::of_session(session);
        foreground.retain(|entry| entry.is_in_foreground);
        let activities: Vec<_> = foreground.iter().map(|entry| (entry.session, Self::of(entry))).collect();
        let reading_in = |wanted: u32| {
            let readings = activities.iter().filter(|(session, _)| *session == wanted);
            readings.map(|(_, activity)| activity.reading).max().unwrap_or(Reading::No)
        };
        // A program such as `script` always listens, but only for the sake of the one on its own terminal.
        let inner = activities.iter().map(|(session, _)| reading_in(*session));
        Self {
            reading: inner.fold(reading_in(session), Reading::min),
            is_working: activities.iter().any(|(_, activity)| activity.is_working),
        }
    }

    #[cfg(target_os = "linux")]
    fn of(entry: &Entry) -> Self {
        let mut activity = Self { reading: Reading::No, is_working: entry.is_working };
        for thread in std::fs::read_dir(format!("/proc/{}/task", entry.pid)).into_iter().flatten().flatten() {
            let folder = thread.path();
            match table::stat_fields(folder.join("stat")).first().map(String::as_str) {
                Some("R" | "D") => activity.is_working = true,
                Some("S") => activity.reading = activity.reading.max(super::syscall::reading(&folder, entry.terminal)),
                _ => {}
            }
        }
        activity
    }

    #[cfg(not(target_os = "linux"))]
    fn of(entry: &Entry) -> Self {
        Self { reading: Reading::Unknown, is_working: entry.is_working }
    }
}
