//! The findings of `omp doctor` and `omp plugin doctor`.

use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Health,
    /// Unless all is well, it ends with the cure.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Something optional.
    Absent,
    Warning,
    Error,
}

impl Check {
    pub fn new(name: impl Into<String>, status: Health, message: impl Into<String>) -> Self {
        Self { name: name.into(), status, message: message.into() }
    }

    /// `otherwise` is how bad a failure is.
    pub fn of(name: impl Into<String>, outcome: anyhow::Result<String>, otherwise: Health) -> Self {
        match outcome {
            Ok(message) => Self::new(name, Health::Ok, message),
            Err(error) => Self::new(name, otherwise, format!("{error:#}")),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:7}  {}: {}", format!("{:?}", self.status).to_lowercase(), self.name, self.message)
    }
}
