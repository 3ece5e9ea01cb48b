//! Another way to send the same request: through another API, or with the system prompt in another place.

use super::{Adjustment, names_any};
use crate::provider::api::{Sent, SystemPlace, Wire};
use crate::provider::fault::{Fault, mentions};
use crate::provider::{Model, hosts};

/// Many gateways behind `OPENAI_BASE_URL`, and proxies in front of Ollama, have only Chat Completions.
pub fn other_api(fault: &Fault, words: &str, sent: &Sent, model: &Model) -> Option<Adjustment> {
    let may_be_missing = match sent.wire {
        Wire::Responses => model.provider == "openai" && !hosts::is_openai(model),
        Wire::Ollama => !words.contains("model"),
        Wire::Chat | Wire::Messages | Wire::Gemini => false,
    };
    let names_api = mentions(words, &["/responses", "responses api"]) && mentions(words, &["not ", "unsupported"]);
    let is_missing = matches!(fault.status, Some(404 | 405 | 501)) || names_api;
    let is_about_content = !fault.repairs.is_empty() || words.contains("does not exist or you do not have access");
    (may_be_missing && is_missing && !is_about_content).then_some(Adjustment::UseChatCompletions)
}

pub fn other_place(words: &str, sent: &Sent) -> Option<Adjustment> {
    let is_about_role = names_any(words, &["role", "roles"]) && !words.contains("role 'tool'");
    let blames_some_role = is_about_role && mentions(words, &["unexpected", "unknown", "invalid", "should be"]);
    let to = match (sent.wire, sent.system_place) {
        (Wire::Responses, _) if names_any(words, &["instructions"]) && words.contains("required") => {
            SystemPlace::Instructions
        }
        (Wire::Responses | Wire::Chat, SystemPlace::Developer)
            if blames_some_role || mentions(words, &["'developer'", "`developer`", "\"developer"]) =>
        {
            SystemPlace::System
        }
        (Wire::Responses | Wire::Chat, SystemPlace::Developer) if is_about_role && words.contains("developer") => {
            SystemPlace::System
        }
        (Wire::Responses, SystemPlace::System) if blames_some_role || words.contains("system messages are not") => {
            SystemPlace::Developer
        }
        _ => return None,
    };
    Some(Adjustment::MoveSystemPrompt { to })
}
