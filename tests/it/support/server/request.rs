//! A request as the server received it, and the questions that tests ask of it on any API.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::Api;
use super::http::Incoming;
use super::rules::{list, string};

const IMAGE_TOKENS: u64 = 1200;

#[derive(Clone, Debug)]
pub struct Request {
    pub api: Api,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub raw: String,
    pub body: Arc<Value>,
    units: Arc<OnceLock<Vec<Value>>>,
}

impl Request {
    pub(super) fn recognize(Incoming { method, path, headers, body: raw }: Incoming) -> Option<Self> {
        let endpoint = path.split('?').next()?;
        let api = match &endpoint[endpoint.find("/v1")?..] {
            "/v1/messages" => Api::Messages,
            "/v1/responses" | "/v1/responses/compact" => Api::Responses,
            "/v1/chat/completions" => Api::Chat,
            other if other.starts_with("/v1beta/models/") && other.ends_with(":streamGenerateContent") => Api::Gemini,
            _ => return None,
        };
        let body = Arc::new(serde_json::from_str(&raw).unwrap_or_default());
        (method == "POST").then_some(Self { api, path, headers, raw, body, units: Arc::default() })
    }

    pub fn model(&self) -> &str {
        match self.path.split_once("/models/") {
            Some((_, rest)) => rest.rsplit_once(':').map_or(rest, |(model, _)| model),
            None => string(&self.body["model"]),
        }
    }

    /// Whether it asks for the provider's own compaction, which is answered with the scripted text inside.
    pub fn is_compaction(&self) -> bool {
        self.path.ends_with("/compact")
            || self.body["compaction"].is_object()
            || self.body["context_management"]["edits"][0]["type"] == "compact_20260112"
            || self.messages().last().is_some_and(|item| item["type"] == "compaction_trigger")
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Every string in the body, one a line.
    pub fn text(&self) -> String {
        nodes(&self.body).into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    }

    pub fn system(&self) -> String {
        let field = ["system", "instructions", "systemInstruction"].map(|name| &self.body[name]);
        let leading = self.messages().iter().take_while(|message| is_system(message));
        let parts = field.into_iter().chain(leading.map(|message| &message["content"]));
        parts.map(prose).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }

    pub fn tool_names(&self) -> Vec<String> {
        let declarations = list(&self.body["tools"]).iter().flat_map(|tool| match self.api {
            Api::Chat => std::slice::from_ref(&tool["function"]),
            Api::Gemini => list(&tool["functionDeclarations"]),
            Api::Messages | Api::Responses => std::slice::from_ref(tool),
        });
        declarations.map(|tool| string(&tool["name"]).into()).collect()
    }

    pub fn tool_results(&self) -> Vec<String> {
        let result = |node: &Value| match self.api {
            Api::Messages => (node["type"] == "tool_result").then(|| prose(&node["content"])),
            Api::Responses => (node["type"] == "function_call_output").then(|| prose(&node["output"])),
            Api::Chat => (node["role"] == "tool").then(|| prose(&node["content"])),
            Api::Gemini => node.get("functionResponse").map(|answer| {
                nodes(&answer["response"]).into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
            }),
        };
        self.messages().iter().flat_map(nodes).filter_map(result).collect()
    }

    pub fn images(&self) -> usize {
        self.messages().iter().flat_map(nodes).filter(|node| is_image(node)).count()
    }

    /// Whether this is `earlier` with more at the end, as a provider's cache sees it.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.units().starts_with(earlier.units())
    }

    pub fn tokens(&self) -> u64 {
        self.units().iter().map(tokens).sum()
    }

    pub(super) fn messages(&self) -> &[Value] {
        list(&self.body[["messages", "input", "messages", "contents"][self.api as usize]])
    }

    /// Tools, system prompt, then each block of each message as `[role, block]`, all without cache markers.
    pub(super) fn units(&self) -> &[Value] {
        self.units.get_or_init(|| self.split())
    }

    fn split(&self) -> Vec<Value> {
        let mut units = vec![self.body["tools"].clone(), self.system().into()];
        for message in self.messages().iter().skip_while(|message| is_system(message)) {
            let parts = match self.api {
                Api::Messages => blocks(&message["content"]),
                Api::Gemini => list(&message["parts"]).to_vec(),
                Api::Chat | Api::Responses => {
                    let mut message = message.clone();
                    if let Some(content) = message.get_mut("content") {
                        *content = blocks(content).into();
                    }
                    vec![message]
                }
            };
            units.extend(parts.into_iter().map(|part| json!([message["role"], part])));
        }
        units.iter_mut().for_each(unmark);
        units
    }
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

fn is_image(node: &Value) -> bool {
    matches!(string(&node["type"]), "image" | "image_url" | "input_image") || node.get("inlineData").is_some()
}

/// Content as a list of blocks, although it may be written as a string.
pub(super) fn blocks(content: &Value) -> Vec<Value> {
    if content.is_string() { vec![json!({"type": "text", "text": content})] } else { list(content).to_vec() }
}

fn prose(content: &Value) -> String {
    let texts = nodes(content).into_iter().filter_map(|node| node["text"].as_str());
    content.as_str().map_or_else(|| texts.collect::<Vec<_>>().join("\n"), str::to_owned)
}

/// `value` and all that is inside it, in order.
pub(super) fn nodes(value: &Value) -> Vec<&Value> {
    let (mut nodes, mut stack) = (Vec::new(), vec![value]);
    while let Some(node) = stack.pop() {
        nodes.push(node);
        match node {
            Value::Array(items) => stack.extend(items.iter().rev()),
            Value::Object(fields) => stack.extend(fields.values().rev()),
            _ => {}
        }
    }
    nodes
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    list(value).iter().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

fn unmark(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(unmark),
        Value::Object(fields) => {
            fields.retain(|name, _| name != "cache_control" && name != "prompt_cache_breakpoint");
            fields.values_mut().for_each(unmark);
        }
        _ => {}
    }
}

pub(super) fn tokens(value: &Value) -> u64 {
    match value {
        Value::Object(_) if is_image(value) => IMAGE_TOKENS,
        Value::String(text) => text.len().div_ceil(4) as u64,
        _ => children(value).map(tokens).sum(),
    }
}
