//! The parts of the protocol's types that we read. Adapters leave out much that the specification requires.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads `null` as absent, and what does not fit at all as the default.
pub fn lenient<T: DeserializeOwned + Default>(mut value: Value) -> T {
    fn drop_nulls(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
    }
    drop_nulls(&mut value);
    serde_json::from_value(value).unwrap_or_default()
}

pub fn list<T: DeserializeOwned + Default>(body: &Value, name: &str) -> Vec<T> {
    body[name].as_array().into_iter().flatten().cloned().map(lenient).collect()
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stop {
    pub reason: String,
    pub description: String,
    pub text: String,
    pub thread_id: Option<i64>,
    pub preserve_focus_hint: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub id: i64,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub id: i64,
    pub name: String,
    pub line: usize,
    pub source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Source {
    pub path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    pub name: String,
    pub presentation_hint: String,
    pub variables_reference: i64,
    pub expensive: bool,
}

/// Also the result of an evaluation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    #[serde(alias = "result")]
    pub value: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub variables_reference: i64,
}

/// What the adapter has made of a breakpoint.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub id: Option<i64>,
    pub verified: bool,
    pub line: Option<u32>,
    pub message: String,
}
