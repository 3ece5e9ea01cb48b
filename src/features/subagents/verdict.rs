//! How a subagent ends: with `yield`, or with a plain answer. Either must fit its schema.

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::base::text::head;
use crate::conversation::message::{Arguments, Message, Reply};
use crate::interfaces::hook::{Hook, Objection};
use crate::interfaces::tool::{BadArguments, Exposure, Placeholders, Tier, Tool, ToolContext, ToolOutput};

const MOST_REMINDERS: u32 = 2;

pub struct Verdict {
    schema: Option<(Value, jsonschema::Validator)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    result: Option<String>,
    /// Its own word that it failed, or what is wrong with its last answer.
    problem: Option<String>,
    has_yielded: bool,
    reminders: u32,
    /// It may be sent back to work after an answer, and what it says then adds to that answer.
    answers: Vec<String>,
}

impl Verdict {
    pub fn new(schema: Option<Value>) -> Result<Self> {
        let compile = |schema: Value| {
            // Models often write a free-form object as a string of JSON.
            let schema = schema.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(schema);
            let validator = jsonschema::validator_for(&schema)
                .map_err(|error| anyhow!("outputSchema is no JSON Schema: {error}"))?;
            anyhow::Ok((schema, validator))
        };
        Ok(Self { schema: schema.map(compile).transpose()?, state: Mutex::default() })
    }

    /// What to add to its task.
    pub fn demand(&self) -> String {
        self.schema
            .iter()
            .map(|(schema, _)| format!("\n\nEnd by calling `yield` with `data` that fits this JSON Schema: {schema}"))
            .collect()
    }

    pub fn result(&self) -> Option<String> {
        self.state().result.clone()
    }

    /// After a run that came to its end.
    pub fn check(&self) -> Result<()> {
        self.state().problem.clone().map_or(Ok(()), |problem| bail!(problem))
    }

    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The result as text, or how it misses the schema.
    fn accept(&self, data: &Value) -> Result<String, String> {
        let Some((_, validator)) = &self.schema else {
            let text = data.as_str().map_or_else(|| data.to_string(), str::to_owned);
            return if text.trim().is_empty() { Err("the result is empty".into()) } else { Ok(text) };
        };
        let unfenced =
            |text: &str| serde_json::from_str(text.trim().trim_start_matches("```json").trim_matches('`')).ok();
        let parsed: Option<Value> = data.as_str().filter(|_| !validator.is_valid(data)).and_then(unfenced);
        let data = parsed.as_ref().unwrap_or(data);
        let fault = |error: jsonschema::ValidationError| {
            format!("data{}: {}", error.instance_path(), head(&error.to_string(), 200))
        };
        match validator.iter_errors(data).take(5).map(fault).collect::<Vec<_>>() {
            faults if faults.is_empty() => Ok(data.to_string()),
            faults => Err(format!("the result does not fit the schema ({})", faults.join("; "))),
        }
    }
}

#[async_trait]
impl Tool for Verdict {
    fn name(&self) -> &str {
        "yield"
    }

    fn description(&self) -> &str {
        "End your work with its result in `data`: text, or JSON if a schema was given. If you could not do the task, say why in `error`."
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"data": {"description": "Text or JSON"}, "error": {"type": "string"}}})
    }

    fn exposure(&self) -> Exposure {
        Exposure::Declared
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Kept
    }

    async fn run(&self, args: &Arguments, _: &ToolContext) -> Result<ToolOutput> {
        let error = args.get("error").and_then(Value::as_str).filter(|error| !error.trim().is_empty());
        let result = match (args.get("data").filter(|data| !data.is_null()), error) {
            (Some(data), None) => {
                Some(self.accept(data).map_err(|fault| anyhow!("Not accepted: {fault}. Call `yield` again."))?)
            }
            (data, Some(_)) => data.map(|data| data.as_str().map_or_else(|| data.to_string(), str::to_owned)),
            (None, None) => return Err(BadArguments("give `data` or `error`".into()).into()),
        };
        *self.state() = State { result, problem: error.map(str::to_owned), has_yielded: true, ..State::default() };
        Ok(ToolOutput::text("Accepted."))
    }
}

#[async_trait]
impl Hook for Verdict {
    fn ends_run(&self) -> bool {
        self.state().has_yielded
    }

    async fn after_reply(&self, reply: &Reply) -> Option<Objection> {
        self.state().answers.extend(reply.calls().next().is_none().then(|| reply.text()));
        None
    }

    async fn before_stop(&self, reply: &Reply) -> Option<Message> {
        let mut state = self.state();
        let accepted = match self.schema {
            Some(_) => self.accept(&reply.text().into()),
            None => self.accept(&state.answers.join("\n\n").into()),
        };
        state.result = accepted.clone().ok();
        state.problem = accepted.err();
        state.reminders += 1;
        let problem = state.problem.as_ref().filter(|_| state.reminders <= MOST_REMINDERS)?;
        Some(Message::note("omp.yield", format!("Not accepted: {problem}. Call `yield` with your result.")))
    }
}
