//! What the ways of asking for changes have in common.

use anyhow::Result;
use serde_json::Value;

use crate::conversation::message::Arguments;
use crate::tools::files::context::FileContext;
use crate::tools::files::plan::Plan;

/// One way of asking for changes: how it is described to the model, and how a call in it becomes a plan.
pub struct EditFormat {
    pub description: &'static str,
    pub parameters: fn() -> Value,
    pub plan: fn(&FileContext, &Arguments) -> Result<Plan>,
}

/// A guard's reason for refusing a change. Its message already tells the model that no file was touched.
#[derive(Debug, thiserror::Error)]
#[error("Nothing was changed: {0}")]
pub struct Refused(pub String);
