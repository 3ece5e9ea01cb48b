//! Finds the optional field, value or beta that an error objects to.

use serde_json::Value;

use super::{Adjustment, find_word, names_any, pointer};
use crate::provider::api::{BINDING_BETA, BINDING_FIELD, Sent, Wire};
use crate::provider::fault::{Fault, mentions};
use crate::provider::native::ON_DEMAND_BETA;
use crate::provider::{Model, hosts};

/// How servers say that they do not know or take a field.
const UNKNOWN: &[&str] = &[
    "unknown",
    "unrecognized",
    "unrecognised",
    "unexpected",
    "unsupported",
    "not support",
    "n't support",
    "not permitted",
    "not allow",
    "not available",
    "not enabled",
    "extra_forbidden",
    "additional propert",
    "no endpoints found",
];
/// How they refuse one for its value or its company.
const UNWELCOME: &[&str] =
    &["invalid", "deprecated", "only", "cannot", "must be", "should be", "requires", "range", "too large"];
/// How OpenRouter and Gemini refuse the level `off`.
const DEMANDS_THINKING: &[&str] = &["reasoning is mandatory", "only works in thinking mode"];

/// Each field with the words that name it in an error. Parts come before the objects that hold them.
type Table = &'static [(&'static str, &'static [&'static str])];

const EXTRAS: Table = &[
    ("reasoning.summary", &["summary", "reasoning summaries"]),
    (BINDING_FIELD, &["block_binding"]),
    ("thinking.display", &["display"]),
    ("stream_options", &["stream_options", "include_usage"]),
    ("stream", &["verified to stream"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("include", &["'include'", "`include`", "\"include\"", "include:", ": include", "encrypted content is not"]),
    ("tool_choice", &["tool_choice"]),
    ("reasoning_format", &["reasoning_format"]),
    ("generationConfig.thinkingConfig.includeThoughts", &["include_thoughts", "includethoughts"]),
];
const SETTINGS: Table = &[
    ("temperature", &["temperature"]),
    ("top_p", &["top_p"]),
    ("top_k", &["top_k"]),
    ("min_p", &["min_p"]),
    ("presence_penalty", &["presence_penalty", "presencepenalty"]),
    ("repeat_penalty", &["repeat_penalty"]),
    ("repetition_penalty", &["repetition_penalty"]),
    ("text.verbosity", &["verbosity"]),
    ("prompt_cache_retention", &["prompt_cache_retention"]),
    ("prompt_cache_options", &["prompt_cache_options"]),
    ("enable_thinking", &["enable_thinking"]),
    ("chat_template_kwargs", &["chat_template_kwargs"]),
    ("generationConfig.temperature", &["temperature"]),
    ("generationConfig.topP", &["top_p", "topp"]),
    ("generationConfig.topK", &["top_k", "topk"]),
    ("generationConfig.presencePenalty", &["presence_penalty", "presencepenalty", "penalty"]),
    ("generationConfig.thinkingConfig.thinkingBudget", &["thinking_budget", "thinkingbudget", "thinking budget"]),
];
/// Errors about other fields use these words too, so they count only where nothing else is named.
const REASONING: Table = &[
    ("thinking", &["thinking"]),
    ("reasoning", &["reasoning"]),
    ("reasoning_effort", &["thinking", "reasoning"]),
    ("generationConfig.thinkingConfig", &["thinking", "thinking_config", "thinkingconfig"]),
];
const MARKERS: Table = &[
    ("ttl", &["ttl"]),
    ("cache_control", &["cache_control", "prompt caching"]),
    ("prompt_cache_breakpoint", &["prompt_cache_breakpoint"]),
    ("eager_input_streaming", &["eager_input_streaming"]),
];
pub const CACHE_KEYS: [&str; 3] = ["ttl", "cache_control", "prompt_cache_breakpoint"];

const EFFORT_FIELDS: [&str; 4] =
    ["reasoning.effort", "reasoning_effort", "output_config.effort", "generationConfig.thinkingConfig.thinkingLevel"];
const EFFORT_NAMES: &[&str] = &[
    "effort",
    "reasoning_effort",
    "reasoningeffort",
    "output_config",
    "thinking level",
    "thinking_level",
    "thinkinglevel",
    "think value",
];
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub fn refused(fault: &Fault, words: &str, sent: &Sent, model: &Model) -> Vec<Adjustment> {
    let mut found = betas(words, sent);
    let is_unknown = mentions(words, UNKNOWN);
    let demands_thinking = mentions(words, DEMANDS_THINKING);
    if !is_unknown && !demands_thinking && !mentions(words, UNWELCOME) && fault.param.is_none() {
        return found;
    }
    let named = |table: Table| {
        let rows =
            table.iter().filter(|(field, names)| fault.param.as_deref() == Some(field) || names_any(words, names));
        rows.map(|(field, _)| *field).collect::<Vec<_>>()
    };
    let omit_value = |field: &str| {
        let refused = sent.options.pointer(&pointer(field))?.clone();
        Some(Adjustment::Replace { field: field.into(), refused, instead: Value::Null })
    };

    if is_unknown {
        found.extend(named(MARKERS).into_iter().map(|key| Adjustment::OmitMarker { key: key.into() }));
    }
    if points_into_prompt(words) {
        return found;
    }
    let extras = named(EXTRAS);
    let settings = named(SETTINGS);
    let is_about_effort = names_any(words, EFFORT_NAMES);
    let names_nothing = found.is_empty() && extras.is_empty() && settings.is_empty() && !is_about_effort;

    found.extend(extras.into_iter().map(|field| Adjustment::Omit { field: field.into() }));
    found.extend(settings.into_iter().filter_map(omit_value));
    if is_about_effort {
        found.extend(other_effort(words, sent));
    }
    found.extend(other_limit_field(words, sent));
    if is_unknown {
        found.extend(without_store(words, sent, model));
    }
    let refuses_thinking = is_unknown && names_nothing && !mentions(words, &["signature", "block", "item", "part"]);
    if refuses_thinking || demands_thinking {
        found.extend(named(REASONING).into_iter().filter_map(omit_value));
    }
    found
}

/// Whether the error gives a path such as `messages.3.content` or `input[3]`, and so is about no option.
fn points_into_prompt(words: &str) -> bool {
    ["messages", "input", "contents", "tools"].into_iter().any(|list| {
        let is_index = |rest: &str| matches!(rest.as_bytes(), [b'.' | b'[', b'0'..=b'9', ..]);
        words.split(list).skip(1).any(is_index)
    })
}

/// The betas that are named, or else all of them, since Bedrock says only "invalid beta flag".
fn betas(words: &str, sent: &Sent) -> Vec<Adjustment> {
    // A compaction in the history cannot be read without its beta.
    let optional = || sent.betas.iter().filter(|name| *name != ON_DEMAND_BETA);
    let mut refused: Vec<_> = optional().filter(|name| words.contains(&name.to_lowercase())).collect();
    if refused.is_empty() && mentions(words, &["beta flag", "anthropic-beta", "anthropic_beta"]) {
        refused = optional().rev().collect();
    }
    let omit = |name: &String| match name.as_str() {
        BINDING_BETA if sent.options.pointer(&pointer(BINDING_FIELD)).is_some() => {
            Adjustment::Omit { field: BINDING_FIELD.into() }
        }
        _ => Adjustment::OmitBeta { name: name.clone() },
    };
    refused.into_iter().map(omit).collect()
}

/// The next lower effort among those that the error lists, or else their lowest. Without a list, one step toward the
/// levels that every model has, or else no effort at all.
fn other_effort(words: &str, sent: &Sent) -> Option<Adjustment> {
    const LEAD_INS: [&str; 7] =
        ["supported values", "supported levels", "valid values", "one of", "must be", "should be", "expected"];
    let (field, refused) =
        EFFORT_FIELDS.into_iter().find_map(|field| Some((field, sent.options.pointer(&pointer(field))?.as_str()?)))?;
    let name = refused.to_lowercase();
    let list = LEAD_INS.into_iter().find_map(|lead_in| Some(&words[find_word(words, lead_in)?..])).unwrap_or_default();
    // What follows may repeat the refused value.
    let list = [", got", "but got", "'input'", "\"input\""]
        .into_iter()
        .fold(list, |list, end| list.split_once(end).map_or(list, |(before, _)| before));
    if names_any(list, &[&name]) {
        return None;
    }
    let rank = |effort: &str| EFFORTS.iter().position(|known| *known == effort);
    let offered: Vec<_> = EFFORTS[1..].iter().copied().filter(|effort| names_any(list, &[effort])).collect();
    let lower = offered.iter().rfind(|effort| rank(effort) < rank(&name));
    let instead = lower.or(offered.first()).copied().or(match &*name {
        _ if !names_any(words, &[&name]) => None,
        "max" => Some("xhigh"),
        "xhigh" => Some("high"),
        "none" | "minimal" => Some("low"),
        _ => None,
    });
    // Gemini's levels are in capitals.
    let instead = instead.map(|effort| if refused == name { effort.to_owned() } else { effort.to_uppercase() });
    Some(Adjustment::Replace { field: field.into(), refused: refused.into(), instead: instead.into() })
}

/// Chat Completions has two names for the output limit, and a server may take neither.
fn other_limit_field(words: &str, sent: &Sent) -> Vec<Adjustment> {
    let (field, other) = match sent.wire {
        Wire::Chat if sent.options["max_tokens"].is_number() => ("max_tokens", Some("max_completion_tokens")),
        Wire::Chat => ("max_completion_tokens", Some("max_tokens")),
        Wire::Responses => ("max_output_tokens", None),
        Wire::Messages | Wire::Gemini | Wire::Ollama => return Vec::new(),
    };
    if !names_any(words, &[field]) {
        return Vec::new();
    }
    let rename = other.map(|to| Adjustment::Rename { field: field.into(), to: to.into() });
    rename.into_iter().chain([Adjustment::Omit { field: field.into() }]).collect()
}

/// `store: false` goes only where the server does not know the field, and is not one that would then store.
fn without_store(words: &str, sent: &Sent, model: &Model) -> Option<Adjustment> {
    let is_about_value =
        names_any(words, &["true", "false", "unsupported value"]) && !words.contains("extra_forbidden");
    // A gateway that refuses the field may still pass the request on, and Responses stores unless told not to.
    let would_store = sent.wire == Wire::Responses
        || hosts::is_openai(model)
        || sent.wire == Wire::Gemini && hosts::is_gemini_api(model);
    (names_any(words, &["store"]) && !is_about_value && !would_store)
        .then(|| Adjustment::Omit { field: "store".into() })
}
