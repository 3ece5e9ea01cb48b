//! Models, messages and shortcuts for unit tests.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::api::Prepared;
use super::assembler::Assembler;
use super::fault::Fault;
use super::{Api, Model, Request};
use crate::conversation::message::{Block, Image, Message, Part, Reply, StopReason, ToolCall, ToolResult, ToolSpec};
use crate::conversation::thinking::ThinkingLevel;

pub const APIS: [Api; 4] = [Api::Messages, Api::Responses, Api::Chat, Api::Gemini];

pub fn model(api: Api, selector: &str) -> Model {
    let (provider, id) = selector.split_once('/').unwrap();
    Model {
        provider: provider.into(),
        id: id.into(),
        api,
        base_url: "https://models.example".into(),
        context_window: 200_000,
        max_tokens: 32_000,
        reasoning: true,
        vision: true,
        ..Model::default()
    }
}

pub fn request<'a>(model: &'a Model, messages: &'a [Arc<Message>]) -> Request<'a> {
    static TOOLS: LazyLock<[ToolSpec; 1]> = LazyLock::new(|| {
        [ToolSpec { name: "bash".into(), description: "Runs it.".into(), parameters: json!({"type": "object"}) }]
    });
    Request {
        model,
        system: "Be brief.",
        tools: &*TOOLS,
        messages,
        thinking: ThinkingLevel::High,
        session_id: "session",
        max_tokens: None,
        allow_calls: true,
    }
}

pub fn body(request: Request) -> Value {
    serde_json::from_slice(Prepared::new(request).unwrap().body()).unwrap()
}

/// The reply that `events` add up to.
pub fn decode(model: &Model, events: &[Value]) -> Result<Reply, Fault> {
    let mut decoder = Prepared::new(request(model, &[]))?.decoder();
    let mut ignore = |_| {};
    let mut reply = Assembler::new(model, &mut ignore);
    events.iter().try_for_each(|event| decoder.event(event, &mut reply).map(drop))?;
    reply.verdict()?;
    Ok(reply.finish())
}

/// Each call as `name {arguments}`, or as `name: error`.
pub fn calls_of(reply: &Reply) -> Vec<String> {
    let show = |call: &ToolCall| match &call.arguments_error {
        Some(error) => format!("{}: {error}", call.name),
        None => format!("{} {}", call.name, json!(call.arguments)),
    };
    reply.calls().map(show).collect()
}

pub fn user(text: &str) -> Arc<Message> {
    Message::user(vec![Part::text(text)]).into()
}

pub fn image(data: &str) -> Part {
    Part::Image(Image { mime_type: "image/png".into(), data: data.into() })
}

pub fn reply(model: &Model, content: Vec<Block>) -> Arc<Message> {
    stopped(model, content, StopReason::Stop)
}

pub fn stopped(model: &Model, content: Vec<Block>, stop_reason: StopReason) -> Arc<Message> {
    let api = model.api.name().into();
    let provider = model.provider.clone();
    let model = model.id.clone();
    Message::Assistant(Reply { content, api, provider, model, stop_reason, ..Reply::default() }).into()
}

pub fn text(text: &str) -> Block {
    Block::Text { text: text.into(), signature: None }
}

pub fn thinking(text: &str, signature: &str) -> Block {
    Block::Thinking { thinking: text.into(), signature: Some(signature.into()) }
}

pub fn call(id: &str) -> Block {
    Block::ToolCall(ToolCall { id: id.into(), name: "bash".into(), ..ToolCall::default() })
}

pub fn result(id: &str, content: Vec<Part>) -> Arc<Message> {
    let tool_call_id = id.into();
    let tool_name = "bash".into();
    Message::ToolResult(ToolResult { tool_call_id, tool_name, content, ..ToolResult::default() }).into()
}
