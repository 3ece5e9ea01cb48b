//! Calling back a user who has looked away.

use std::time::Duration;

use tokio::time::Instant;

use crate::base::dirs::variable;
use crate::config::Settings;
use crate::config::keys::{ASK_NOTIFY, COMPLETION_NOTIFY};
use crate::protocol::event::Event;

/// Whoever pressed a key more recently is still watching.
const AWAY: Duration = Duration::from_secs(15);

pub struct Attention {
    /// Whether the terminal shows OSC 9. Others get the bell.
    has_notifications: bool,
    last_key: Instant,
    has_run: bool,
    due: Option<&'static str>,
}

impl Attention {
    pub fn new(has_notifications: bool, now: Instant) -> Self {
        Self { has_notifications, last_key: now, has_run: false, due: None }
    }

    pub fn on_key(&mut self, now: Instant) {
        self.last_key = now;
    }

    pub fn on_event(&mut self, event: &Event, settings: &Settings, now: Instant) {
        self.has_run |= matches!(event, Event::AgentStart);
        let (setting, text) = match event {
            Event::Idle { .. } if std::mem::take(&mut self.has_run) => (COMPLETION_NOTIFY, "omp has finished"),
            Event::Asked(asked) if asked.is_shared => (ASK_NOTIFY, "omp needs an answer"),
            _ => return,
        };
        let is_muted = variable("PI_NOTIFICATIONS").is_some_and(|value| matches!(&*value, "off" | "0" | "false"));
        if now - self.last_key >= AWAY && settings.get(setting) == "on" && !is_muted {
            self.due = Some(text);
        }
    }

    /// What to write to the terminal, which is usually nothing.
    pub fn take(&mut self) -> String {
        let call = |text| if self.has_notifications { format!("\x1b]9;{text}\x07") } else { "\x07".into() };
        self.due.take().map(call).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::dialog::{Asked, Dialog, QuestionId};

    #[test]
    fn only_the_end_of_a_run_that_nobody_watches_is_announced() {
        let start = Instant::now();
        let mut settings = Settings::default();
        let hear = |has_notifications, events: &[Event], settings: &Settings, seconds| {
            let mut attention = Attention::new(has_notifications, start);
            for event in events {
                attention.on_event(event, settings, start + Duration::from_secs(seconds));
            }
            attention.take() + &attention.take()
        };
        let run = [Event::AgentStart, Event::Idle { awaits_reports: false }];
        assert_eq!(hear(true, &run, &settings, 60), "\x1b]9;omp has finished\x07");
        assert_eq!(hear(false, &run, &settings, 60), "\x07");
        assert_eq!(
            hear(true, &run, &settings, 3) + &hear(true, &[Event::Idle { awaits_reports: false }], &settings, 60),
            ""
        );
        settings.set(COMPLETION_NOTIFY, "off".into());
        assert_eq!(hear(true, &run, &settings, 60), "");

        let request = crate::protocol::dialog::ApprovalRequest {
            call_id: "1".into(),
            tool: "edit".into(),
            preview: crate::protocol::dialog::Preview::Diff(String::new()),
            reason: None,
            session_scope: String::new(),
            can_be_saved: false,
        };
        let question = [Event::Asked(Asked { id: QuestionId(1), dialog: Dialog::Approve(request), is_shared: true })];
        assert_eq!(hear(true, &question, &settings, 60), "\x1b]9;omp needs an answer\x07");
    }
}
