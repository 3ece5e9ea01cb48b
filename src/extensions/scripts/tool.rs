//! A script in `tools` as a tool.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::Surroundings;
use crate::base::text;
use crate::conversation::message::Arguments;
use crate::discovery::{Knowledge, ScriptTool};
use crate::extensions::capture::{self, Captured};
use crate::interfaces::tool::{BadArguments, Exposure, Tier, Tool, ToolContext, ToolOutput};
use crate::secrets;

/// Windows allows a variable no more.
const LONGEST_VARIABLE: usize = 32_000;
const PROGRESS_BYTES: usize = 2 << 10;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_COMPLAINT: usize = 8 << 10;

/// A name that is taken already stays with its tool.
pub fn add_script_tools(tools: &mut Vec<Arc<dyn Tool>>, knowledge: &Knowledge, surroundings: &Arc<Surroundings>) {
    for declared in knowledge.script_tools() {
        if tools.iter().all(|tool| !tool.name().eq_ignore_ascii_case(&declared.name)) {
            tools.push(Arc::new(Scripted { declared: declared.clone(), surroundings: surroundings.clone() }));
        }
    }
}

struct Scripted {
    declared: ScriptTool,
    surroundings: Arc<Surroundings>,
}

impl Scripted {
    /// The arguments with their defaults, if they fit the schema.
    fn checked(&self, args: &Arguments) -> Result<Value> {
        let schema = &self.declared.parameters;
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let mut args = args.clone();
        // Models write `null` for an optional argument that they mean to leave out.
        args.retain(|name, value| !value.is_null() || is_required(name));
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if !property["default"].is_null() {
                args.entry(name).or_insert(property["default"].clone());
            }
        }
        let args = Value::Object(args);
        let validator = jsonschema::validator_for(schema)?;
        let fault = |error: jsonschema::ValidationError| {
            format!("{} {}", error.instance_path(), text::head(&error.to_string(), 200)).trim().to_owned()
        };
        let faults: Vec<_> = validator.iter_errors(&args).take(5).map(fault).collect();
        if faults.is_empty() { Ok(args) } else { Err(BadArguments(faults.join("; ")).into()) }
    }
}

#[async_trait]
impl Tool for Scripted {
    fn name(&self) -> &str {
        &self.declared.name
    }

    fn description(&self) -> &str {
        &self.declared.description
    }

    fn parameters(&self) -> Value {
        self.declared.parameters.clone()
    }

    fn is_custom(&self) -> bool {
        true
    }

    fn tier(&self, _: &Arguments) -> Tier {
        self.declared.tier
    }

    fn exposure(&self) -> Exposure {
        Exposure::Declared
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args = self.checked(args)?;
        let ScriptTool { script, timeout, .. } = &self.declared;
        let path = self.surroundings.dirs.shorten(&script.path);
        let failed = || format!("{path} cannot start");
        let mut command = self.surroundings.command(script, &args).await.with_context(failed)?;
        for name in self.declared.parameters["properties"].as_object().into_iter().flat_map(|it| it.keys()) {
            let variable =
                format!("OMP_ARG_{}", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            let value = args.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            match value.filter(|value| value.len() <= LONGEST_VARIABLE && !value.contains('\0')) {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        let mut shown: Option<Instant> = None;
        let show = |so_far: &[u8]| {
            if shown.is_none_or(|at| at.elapsed() >= PROGRESS_INTERVAL) {
                shown = Some(Instant::now());
                let latest = String::from_utf8_lossy(&so_far[so_far.len().saturating_sub(PROGRESS_BYTES)..]);
                context.show_progress(secrets::masked(&latest).into());
            }
        };
        let Captured { ending, stdout, stderr } =
            capture::run(command, *timeout, &context.cancel, show).await.with_context(failed)?;
        let printed = self.surroundings.admission.text(stdout.trim_end().into()).await?;
        let complaint = text::tail(stderr.trim(), LONGEST_COMPLAINT);
        let lines = match ending.is_success() {
            true => {
                vec![[&printed, complaint].into_iter().find(|text| !text.is_empty()).unwrap_or("(no output)").into()]
            }
            false => vec![printed, complaint.into(), format!("{path} {}.", ending.describe())],
        };
        let text = lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<String>>().join("\n");
        Ok(ToolOutput {
            is_error: !ending.is_success(),
            ..ToolOutput::text(text).with_details(json!({"script": path}))
        })
    }
}
