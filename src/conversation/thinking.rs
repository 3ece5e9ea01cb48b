//! How hard a model is asked to think.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
    /// Whatever the provider does when it is told no level.
    #[default]
    Auto,
}

impl ThinkingLevel {
    pub const NAMES: &[&str] = &["off", "minimal", "low", "medium", "high", "xhigh", "max", "auto"];
    /// All but `Auto`, from least to most.
    pub const EFFORTS: [Self; 7] =
        [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl fmt::Display for ThinkingLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ThinkingLevel {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        serde_json::from_value(name.trim().to_lowercase().into())
            .map_err(|_| anyhow::anyhow!("`{name}` is not a thinking level. Use one of: {}", Self::NAMES.join(", ")))
    }
}
