//! What a call of `debug` may say.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Launch,
    Attach,
    SetBreakpoint,
    RemoveBreakpoint,
    Continue,
    StepOver,
    StepIn,
    StepOut,
    Pause,
    Threads,
    StackTrace,
    Scopes,
    Variables,
    Evaluate,
    Output,
    Terminate,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub action: Action,
    pub program: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    pub adapter: Option<String>,
    pub cwd: Option<String>,
    #[serde(default)]
    pub stop_on_entry: bool,
    pub pid: Option<u32>,
    pub port: Option<u16>,
    pub host: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub condition: Option<String>,
    pub hit_condition: Option<String>,
    pub expression: Option<String>,
    pub context: Option<String>,
    pub thread_id: Option<i64>,
    pub frame_id: Option<i64>,
    pub scope_id: Option<i64>,
    pub variable_ref: Option<i64>,
    pub levels: Option<usize>,
    timeout: Option<f64>,
}

impl Args {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.filter(|seconds| *seconds > 0.0).unwrap_or(30.0).clamp(1.0, 300.0))
    }

    /// A short wait for a stop is no reason to give up on the adapter's answers.
    pub fn patience(&self) -> Duration {
        self.time_limit().max(Duration::from_secs(10))
    }
}

pub fn schema() -> Value {
    let actions = "launch attach set_breakpoint remove_breakpoint continue step_over step_in step_out pause threads \
        stack_trace scopes variables evaluate output terminate";
    let mut properties = json!({
        "action": {"type": "string", "enum": actions.split(' ').collect::<Vec<_>>()},
        "args": {"type": "array", "items": {"type": "string"}},
    });
    for (kind, names) in [
        ("string", "program adapter cwd host file function condition hit_condition expression context"),
        ("integer", "pid port line thread_id frame_id scope_id variable_ref levels"),
        ("boolean", "stop_on_entry"),
        ("number", "timeout"),
    ] {
        for name in names.split(' ') {
            properties[name] = json!({"type": kind});
        }
    }
    json!({"type": "object", "properties": properties, "required": ["action"]})
}
