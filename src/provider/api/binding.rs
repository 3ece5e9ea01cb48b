//! Keeps Claude's thinking out of a request whose prefix it was not signed for.
//!
//! The newer Claude models sign each thinking block over the system prompt, the tools and every earlier message, and
//! refuse a request in which any of those has changed. Compaction and elision remove the thinking that they make
//! stale. For the rest, each reply carries a digest of what else it depended on, and the API is asked to drop whatever
//! is stale for a reason that we cannot see, such as an extension's rewrite.

use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::conversation::message::Message;
use crate::conversation::repair::Repair;
use crate::provider::quirks::{ImageLimits, version};
use crate::provider::{Api, Model, Request, history};

pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
pub const BINDING_FIELD: &str = "thinking.block_binding";

fn binds(model: &Model) -> bool {
    let id = model.id.to_ascii_lowercase();
    let first = if id.contains("fable") || id.contains("mythos") { (5, 1) } else { (5, 5) };
    let inferred = version(&id, "claude") >= Some(first);
    model.thinking["prefixBinding"].as_bool().unwrap_or(inferred)
}

/// A digest of what can change in a prefix without an entry in the journal. `None` for a model that does not bind.
pub fn prefix_digest(request: &Request) -> Option<String> {
    if !binds(request.model) {
        return None;
    }
    let mut digest = Sha256::new_with_prefix(request.system);
    for tool in request.tools {
        digest.update(json!([tool.name, tool.description, tool.parameters]).to_string());
    }
    let images_left_out =
        ImageLimits::of(request.model).map(|limits| history::crowded_out(request.messages, limits).len());
    digest.update(json!([images_left_out, request.model.preferences.blocks_images]).to_string());
    Some(format!("{:.16x}", digest.finalize()))
}

/// Removes thinking up to the last reply that was made under another prefix. Leading blocks may be left out.
pub fn remove_stale_thinking(messages: &mut [Arc<Message>], digest: &str, model: &Model) {
    let is_stale = |message: &Arc<Message>| {
        let own = message.as_reply().filter(|reply| reply.model == model.id);
        own.and_then(|reply| reply.prefix_digest.as_deref()).is_some_and(|other| other != digest)
    };
    if let Some(last) = messages.iter().rposition(is_stale) {
        Repair::Reasoning.apply(&mut messages[..=last]);
    }
}

pub fn ask_to_drop_stale(options: &mut Value, model: &Model) {
    let thinks = matches!(options["thinking"]["type"].as_str(), Some("adaptive" | "enabled"));
    if model.api == Api::Messages && thinks && binds(model) && model.compat["supportsThinkingBindingControls"] != false
    {
        options["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
}
