//! How long to wait for a provider, and how often to ask again.

use std::time::Duration;

use super::Model;
use crate::config::{Settings, keys};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub struct Patience {
    pub(super) retries: u32,
    /// Whether a refused request may be adjusted or repaired, and sent again.
    pub(super) mends: bool,
    first_delay: Duration,
    /// The longest pause that a provider may ask for.
    pub(super) longest_pause: Duration,
    /// `None` chooses by model.
    first_token: Option<Duration>,
    stall: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Timeouts {
    pub first_token: Duration,
    pub stall: Duration,
}

impl Patience {
    pub fn from_settings(settings: &Settings) -> Self {
        let seconds = |key| u64::try_from(settings.get::<i64>(key)).ok().map(|seconds| limit(seconds * 1000));
        Self {
            retries: if settings.get(keys::RETRY_ENABLED) { settings.get(keys::RETRY_MAX_RETRIES) } else { 0 },
            mends: true,
            first_delay: Duration::from_millis(settings.get(keys::RETRY_BASE_DELAY_MS)),
            longest_pause: limit(settings.get(keys::RETRY_MAX_DELAY_MS)),
            first_token: seconds(keys::FIRST_EVENT_TIMEOUT),
            stall: seconds(keys::STREAM_IDLE_TIMEOUT),
        }
    }

    /// For a request that has something else to fall back on.
    pub fn brief(&self) -> Self {
        Self {
            retries: self.retries.min(2),
            longest_pause: self.longest_pause.min(Duration::from_secs(30)),
            ..self.clone()
        }
    }

    /// For a request that is of no use if it comes late, or changed.
    pub(super) fn once(&self) -> Self {
        Self { retries: 0, mends: false, ..self.clone() }
    }

    /// The wait before retry number `retry`, counted from 1. Jitter keeps many clients from returning at once.
    pub(super) fn back_off(&self, retry: u32) -> Duration {
        let doubled = self.first_delay.saturating_mul(2u32.saturating_pow(retry - 1));
        let capped = doubled.min(LONGEST_BACK_OFF.max(self.first_delay)).min(self.longest_pause);
        capped.mul_f64(1.0 - fastrand::f64() / 4.0)
    }

    pub(super) fn timeouts(&self, model: &Model) -> Timeouts {
        // A local server may load the model and read the prompt on a CPU; hidden reasoning is silence on the wire.
        let (first_token, stall) = match model {
            Model { local: true, .. } => (60, 30),
            Model { reasoning: true, .. } => (10, 10),
            _ => (5, 5),
        };
        let choose = |setting: Option<Duration>, key: &str, minutes| {
            setting.or(model.compat[key].as_u64().map(limit)).unwrap_or(Duration::from_mins(minutes))
        };
        Timeouts {
            first_token: choose(self.first_token, "streamFirstEventTimeoutMs", first_token),
            stall: choose(self.stall, "streamIdleTimeoutMs", stall),
        }
    }
}

/// Zero stands for no limit.
fn limit(milliseconds: u64) -> Duration {
    if milliseconds == 0 { Duration::MAX } else { Duration::from_millis(milliseconds) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn back_off_doubles_up_to_a_cap() {
        let patience = Patience::from_settings(&Settings::default());
        for (retry, full) in [(1, 500), (2, 1000), (5, 8000), (1000, 8000)] {
            assert!((full * 3 / 4..=full).contains(&patience.back_off(retry).as_millis()), "retry {retry}");
        }
    }

    #[test]
    fn a_setting_beats_compat_which_beats_the_kind_of_model() {
        let mut settings = Settings::default();
        let mut model = Model { local: true, ..Model::default() };
        let timeouts = |settings: &Settings, model: &Model| Patience::from_settings(settings).timeouts(model);
        assert_eq!(timeouts(&settings, &model).first_token, Duration::from_hours(1));

        model.compat = json!({"streamFirstEventTimeoutMs": 5, "streamIdleTimeoutMs": 7});
        settings.set(keys::FIRST_EVENT_TIMEOUT, 0);
        assert_eq!(
            timeouts(&settings, &model),
            Timeouts { first_token: Duration::MAX, stall: Duration::from_millis(7) }
        );
    }
}
