//! Whether to send a failed request again as it was, and after what wait.

use std::time::Duration;

use super::Patience;
use super::fault::{Fault, Outlook};
use crate::protocol::event::Retry;

/// Retries for a fault that will most likely recur.
const FEW_RETRIES: u32 = 2;

/// Counts the retries of one request.
pub struct Retries<'a> {
    patience: &'a Patience,
    pub made: u32,
    /// How many of them followed a doubtful fault.
    doubts: u32,
}

impl<'a> Retries<'a> {
    pub fn new(patience: &'a Patience) -> Self {
        Self { patience, made: 0, doubts: 0 }
    }

    /// The next retry, if there is to be one. `reason` is the fault's message as it may be shown. If the provider asks
    /// for too long a wait, the message says so from then on.
    pub fn after(&mut self, fault: &mut Fault, reason: String) -> Option<Retry> {
        let (max_attempts, pause) = match fault.outlook {
            Outlook::Passing(pause) | Outlook::Throttled(pause) => (self.patience.retries, pause),
            Outlook::Doubtful => {
                let allowed = self.made + FEW_RETRIES - self.doubts;
                self.doubts += 1;
                (allowed.min(self.patience.retries), None)
            }
            _ => return None,
        };
        if let Some(pause) = pause.filter(|&pause| pause > self.patience.longest_pause) {
            fault.message = format!("The provider asks for a wait of {}, over retry.maxDelayMs. {reason}", show(pause));
            return None;
        }
        if self.made >= max_attempts {
            return None;
        }
        self.made += 1;
        let delay = pause.unwrap_or_else(|| self.patience.back_off(self.made));
        Some(Retry { attempt: self.made, max_attempts, delay, reason })
    }
}

fn show(pause: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(pause.as_secs().min(u32::MAX.into()) as i64))
}
