//! What the modules have registered for an agent. The sidecar sends all of it after each change.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::interfaces::tool::Tier;

#[derive(Default, Deserialize)]
pub struct Manifest {
    pub events: Vec<String>,
    pub tools: Vec<ToolEntry>,
    pub commands: Vec<CommandEntry>,
    pub flags: Vec<Flag>,
    /// By name, each with the fields of `models.yml`.
    pub providers: Map<String, Value>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolEntry {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    pub tier: Tier,
    /// Until something says otherwise.
    pub is_active: bool,
    /// Whether it may take the place of a built-in tool.
    pub may_replace: bool,
    /// Whether it has a function that brings any arguments into the shape of its schema.
    pub prepares_arguments: bool,
}

#[derive(PartialEq, Deserialize)]
pub struct CommandEntry {
    pub name: String,
    pub summary: String,
    pub values: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flag {
    pub name: String,
    pub summary: String,
    pub takes_value: bool,
}
