//! Telling when the program on a terminal waits for input.

use std::sync::Weak;
use std::time::{Duration, Instant};

use super::Terminal;
use crate::base::process::{Activity, InputMode, Reading};

/// For a program that is plainly asking. It covers the way of a key to the program, and of its output to us.
const BRIEF: Duration = Duration::from_millis(60);
const SHORT: Duration = Duration::from_millis(500);
/// For one that may only be listening while it works, as `ssh` does.
const LONG: Duration = Duration::from_secs(2);

/// Looks at a terminal again and again. Silence alone never counts: the program must be trying to read, or, where the
/// system does not tell, must look as if it were.
pub struct PromptWatch {
    terminal: Weak<Terminal>,
    began: Instant,
    /// Since when it has seemed to wait, and how much had been drawn by then.
    steady: Option<(Instant, u64)>,
}

impl PromptWatch {
    pub fn new(terminal: Weak<Terminal>) -> Self {
        Self { terminal, began: Instant::now(), steady: None }
    }

    pub async fn is_waiting(&mut self) -> bool {
        let Some(session) = self.terminal.upgrade().map(|terminal| terminal.session) else { return false };
        let Ok(activity) = tokio::task::spawn_blocking(move || Activity::of_session(session)).await else {
            return false;
        };
        let Some(terminal) = self.terminal.upgrade() else { return false };
        let mode = terminal.pty.input_mode();
        let screen = terminal.screen();
        // Such a program may redraw without end, or look for keys only between naps.
        if screen.is_full() && !activity.is_working && self.began.elapsed() > LONG {
            return true;
        }
        let patience = patience(activity, mode, screen.shows_prompt()).filter(|_| !terminal.pty.has_unread_input());
        let Some(patience) = patience else {
            self.steady = None;
            return false;
        };
        match self.steady {
            Some((since, drawn)) if drawn == screen.drawn => since.elapsed() >= patience,
            _ => {
                self.steady = Some((Instant::now(), screen.drawn));
                false
            }
        }
    }
}

/// How long this state must last to count as waiting. `None` if it never does.
fn patience(activity: Activity, mode: InputMode, shows_prompt: bool) -> Option<Duration> {
    let is_set_to_ask = !mode.echoes || !mode.is_by_line;
    match (activity.reading, shows_prompt) {
        (Reading::No, _) => None,
        // A prompt with a busy thread behind it.
        (Reading::Blocks | Reading::Polls, true) if activity.is_working => Some(LONG),
        _ if activity.is_working => None,
        (Reading::Blocks, true) => Some(BRIEF),
        (Reading::Polls, true) => Some(BRIEF * 3),
        (Reading::Blocks, false) => Some(SHORT),
        (Reading::Polls, false) => Some(LONG),
        (Reading::Unknown, true) if is_set_to_ask => Some(SHORT),
        (Reading::Unknown, true) => Some(LONG),
        // A password is being read.
        (Reading::Unknown, false) => (mode.is_by_line && !mode.echoes).then_some(SHORT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_the_system_does_not_tell_only_an_idle_prompt_waits() {
        let waits = |is_working, echoes, shows_prompt| {
            let activity = Activity { reading: Reading::Unknown, is_working };
            patience(activity, InputMode { is_by_line: true, echoes }, shows_prompt).is_some()
        };
        assert!(waits(false, true, true) && waits(false, false, false));
        assert!(!waits(false, true, false) && !waits(true, true, true));
    }
}
