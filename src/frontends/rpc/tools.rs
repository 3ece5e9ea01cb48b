//! The tools and URL schemes that the host serves.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::host::Host;
use crate::conversation::message::{Arguments, ToolResult, text_of};
use crate::interfaces::tool::{BadArguments, Exposure, Tier, Tool, ToolContext, ToolOutput};
use crate::protocol::dialog::Preview;
use crate::protocol::request::{Equipment, Tools};
use crate::secrets;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: String,
    description: String,
    parameters: Map<String, Value>,
    #[serde(default)]
    hidden: bool,
    load_mode: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Scheme {
    pub scheme: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    writable: bool,
}

#[derive(Clone, Default)]
pub struct Offer {
    tools: Vec<Definition>,
    schemes: Vec<Scheme>,
    /// Whether the host shows the model's own questions.
    answers_questions: bool,
}

impl Offer {
    pub fn new(answers_questions: bool) -> Self {
        Self { answers_questions, ..Self::default() }
    }

    /// Returns their names.
    pub fn set_tools(&mut self, mut tools: Vec<Definition>) -> Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        for Definition { name, parameters, .. } in &mut tools {
            let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            ensure!(
                is_valid && (1..=64).contains(&name.len()) && !name.eq_ignore_ascii_case("use"),
                "`{name}` cannot name a tool. Use up to 64 letters, digits, `_` and `-`, and not `use`"
            );
            ensure!(!names.iter().any(|other| other.eq_ignore_ascii_case(name)), "Two tools are named `{name}`");
            let kind = parameters.entry("type").or_insert("object".into());
            ensure!(kind == "object", "The parameters of `{name}` must be the schema of an object");
            names.push(name.clone());
        }
        self.tools = tools;
        Ok(names)
    }

    /// Returns their names.
    pub fn set_schemes(&mut self, mut schemes: Vec<Scheme>) -> Result<Vec<String>> {
        for Scheme { scheme, .. } in &mut schemes {
            *scheme = scheme.trim().to_ascii_lowercase();
            let is_valid = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c));
            ensure!(is_valid, "`{scheme}` cannot name a scheme. Begin with a letter, and leave out the `://`");
            ensure!(!["security", "local"].contains(&&**scheme), "{scheme}:// is reserved");
        }
        self.schemes = schemes;
        Ok(self.schemes.iter().map(|it| it.scheme.clone()).collect())
    }

    pub fn equipment(&self, host: &Arc<Host>) -> Equipment {
        let (offer, host) = (self.clone(), host.clone());
        Equipment(Arc::new(move |tools| offer.equip(tools, &host)))
    }

    fn equip(&self, tools: &mut Tools, host: &Arc<Host>) {
        let is_replaced = |name: &str| self.tools.iter().any(|own| own.name.eq_ignore_ascii_case(name));
        tools.retain(|tool| !is_replaced(tool.name()) && (self.answers_questions || tool.name() != "ask"));
        for tool in tools.iter_mut().filter(|tool| matches!(tool.name(), "read" | "write")) {
            let schemes: Vec<_> =
                self.schemes.iter().filter(|scheme| scheme.writable || tool.name() == "read").cloned().collect();
            if !schemes.is_empty() {
                let lines = schemes.iter().map(|it| format!("\n- {}:// {}", it.scheme, it.description));
                let description =
                    format!("{}\n`path` may also be a URL of:{}", tool.description().trim(), String::from_iter(lines));
                *tool = Arc::new(WithSchemes { inner: tool.clone(), description, schemes, host: host.clone() });
            }
        }
        tools.extend(self.tools.iter().map(|tool| Arc::new(HostTool(tool.clone(), host.clone())) as _));
    }
}

struct HostTool(Definition, Arc<Host>);

#[async_trait]
impl Tool for HostTool {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn description(&self) -> &str {
        &self.0.description
    }

    fn parameters(&self) -> Value {
        self.0.parameters.clone().into()
    }

    fn is_custom(&self) -> bool {
        true
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Exec
    }

    fn exposure(&self) -> Exposure {
        match self.0.load_mode.as_deref() {
            _ if self.0.hidden => Exposure::Unlisted,
            Some("discoverable") => Exposure::Listed,
            _ => Exposure::Declared,
        }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        if let Ok(schema) = jsonschema::validator_for(&self.parameters()) {
            schema.validate(&json!(args)).map_err(|error| BadArguments(error.to_string()))?;
        }
        let request = json!({"type": "host_tool_call", "toolCallId": context.call_id, "toolName": self.name(), "arguments": args});
        let mut call = self.1.call(request, json!({"type": "host_tool_cancel"}))?;
        loop {
            let reply = context.cancel.run_until_cancelled(call.next()).await.context("The user interrupted.")??;
            if reply["type"] == "host_tool_update" {
                let partial = ToolResult::deserialize(&reply["partialResult"]).unwrap_or_default();
                context.show_progress(secrets::masked(&text_of(&partial.content)).into());
                continue;
            }
            let result = ToolResult::deserialize(&reply["result"]).context("The host's result is malformed")?;
            let is_error = result.is_error || reply["isError"] == true;
            return Ok(ToolOutput { content: result.content, details: result.details, is_error });
        }
    }
}

/// `read` or `write`, with the host's URLs sent to the host.
struct WithSchemes {
    inner: Arc<dyn Tool>,
    description: String,
    schemes: Vec<Scheme>,
    host: Arc<Host>,
}

impl WithSchemes {
    fn url<'a>(&self, args: &'a Arguments) -> Option<&'a str> {
        let url = args.get("path")?.as_str()?;
        let (scheme, _) = url.split_once("://")?;
        self.schemes.iter().any(|own| own.scheme.eq_ignore_ascii_case(scheme)).then_some(url)
    }
}

#[async_trait]
impl Tool for WithSchemes {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn parameters(&self) -> Value {
        self.inner.parameters()
    }

    fn accepted(&self) -> Value {
        self.inner.accepted()
    }

    fn tier(&self, args: &Arguments) -> Tier {
        self.inner.tier(args)
    }

    fn is_parallel(&self, args: &Arguments) -> bool {
        self.inner.is_parallel(args)
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        match self.url(args) {
            Some(_) => Ok(Preview::Text(serde_json::to_string_pretty(args)?)),
            None => self.inner.preview(args).await,
        }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let Some(url) = self.url(args) else { return self.inner.run(args, context).await };
        let content = (self.name() == "write").then(|| args.get("content").and_then(Value::as_str));
        let content = content.map(|text| text.ok_or(BadArguments("`content` must be text".into()))).transpose()?;
        let request = json!({"type": "host_uri_request", "operation": self.name(), "url": url, "content": content});
        let mut call = self.host.call(request, json!({"type": "host_uri_cancel"}))?;
        let reply = context.cancel.run_until_cancelled(call.next()).await.context("The user interrupted.")??;
        let text = reply["content"].as_str();
        if reply["isError"] == true {
            bail!("{}", reply["error"].as_str().or(text).unwrap_or("The host refused, and gave no reason."));
        }
        if content.is_some() {
            return Ok(ToolOutput::text(format!("Wrote {url}.")));
        }
        let text = text.with_context(|| format!("The host gave no content for {url}."))?;
        let notes = reply["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let has_range = args.contains_key("offset") || args.contains_key("limit");
        let notes = notes.chain(has_range.then_some("[`offset` and `limit` were not used. This is all of it.]"));
        Ok(ToolOutput::text([text].into_iter().chain(notes).collect::<Vec<_>>().join("\n")))
    }
}
