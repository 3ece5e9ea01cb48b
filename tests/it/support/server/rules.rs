//! Checks that the APIs have in common.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Request;
use super::request::nodes;

/// The model that has neither reasoning nor vision.
pub const PLAIN: &str = "plain";

#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    pub code: Option<&'static str>,
}

pub type Verdict = Result<(), Refusal>;

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }
}

/// Refuses the request with status 400 unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(Refusal::bad(format!($($message)+)));
        }
    };
}
pub(super) use require;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_one_of(value: &str, words: &str) -> bool {
    words.split_whitespace().any(|word| word == value)
}

pub fn unknown_field<'a>(object: &'a Value, known: &str) -> Option<&'a String> {
    object.as_object()?.keys().find(|name| !is_one_of(name, known))
}

pub fn is_name(name: &str, limit: usize) -> bool {
    (1..=limit).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

pub fn are_unique<T: Hash + Eq>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

/// Sixteen hexadecimal digits, which are also valid base64.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// `content` followed by a digest of it and of what it `covers`.
pub fn seal(content: &str, covers: impl Hash) -> String {
    format!("{content}{}", digest((content, covers)))
}

pub fn unseal(sealed: &str, covers: impl Hash) -> Option<&str> {
    let content = sealed.get(..sealed.len().checked_sub(16)?)?;
    (seal(content, covers) == sealed).then_some(content)
}

/// The version in the id of a model of `family`: `(4, 5)` for `claude-opus-4-5-20251101`.
pub fn version(model: &str, family: &str) -> Option<(u32, u32)> {
    let parts = model.strip_prefix(family)?.split(['-', '.']);
    let mut numbers = parts.filter_map(|part| part.parse().ok()).filter(|&number| number < 100);
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

/// The real media type and the longer side of a base64 image.
pub fn inspect_image(data: &str) -> Option<(&'static str, u32)> {
    // A PNG states its size at its start, and long sessions send the same large ones again and again.
    let is_large_png = data.starts_with("iVBOR") && data.len() > 4096 && data.len().is_multiple_of(4);
    if is_large_png && let Some(found) = inspect_image(&data[..4096]) {
        return Some(found);
    }
    let bytes = BASE64_STANDARD.decode(data).ok()?;
    let reader = image::ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?;
    let media_type = reader.format()?.to_mime_type();
    let (width, height) = reader.into_dimensions().ok()?;
    Some((media_type, width.max(height)))
}

/// What OpenAI's two APIs share.
pub mod openai {
    use super::*;

    pub fn authenticate(request: &Request) -> Verdict {
        let has_key = request.header("authorization").starts_with("Bearer ");
        if has_key { Ok(()) } else { Err(Refusal::new(401, "You didn't provide an API key.")) }
    }

    pub fn error(refusal: &Refusal) -> Value {
        let kind = match refusal.status {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": refusal.message, "type": kind, "param": null, "code": refusal.code}})
    }

    pub fn overflow(message: String) -> Refusal {
        Refusal { code: Some("context_length_exceeded"), ..Refusal::bad(message) }
    }

    pub fn fields(object: &Value, at: &str, known: &str) -> Verdict {
        unknown_field(object, known)
            .map_or(Ok(()), |name| Err(Refusal::bad(format!("Unknown parameter: '{at}{name}'."))))
    }

    pub fn options(request: &Request, effort: &Value) -> Verdict {
        let body = &request.body;
        require!(!request.model().is_empty(), "Missing required parameter: 'model'.");
        require!(body["stream"] == true, "This server only streams");
        require!(
            string(&body["prompt_cache_key"]).len() <= 64,
            "Invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64."
        );
        if !effort.is_null() {
            require!(
                request.model() != PLAIN,
                "Unsupported parameter: 'reasoning.effort' is not supported with this model."
            );
            require!(is_one_of(string(effort), "none minimal low medium high xhigh max"), "Invalid value: {effort}.");
            for name in ["temperature", "top_p"] {
                require!(
                    body[name].is_null() || effort == "none",
                    "Unsupported parameter: '{name}' is not supported with this model."
                );
            }
        }
        require!(
            body["tool_choice"].is_null() || !list(&body["tools"]).is_empty(),
            "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified."
        );
        require!(request.images() <= 1500, "Too many images in request. Max is 1500.");
        Ok(())
    }

    pub fn name(name: &Value, at: &str) -> Verdict {
        require!(
            is_name(string(name), 64),
            "Invalid '{at}name': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'."
        );
        Ok(())
    }

    pub fn function(function: &Value, at: &str, strict_by_default: bool) -> Verdict {
        name(&function["name"], at)?;
        let (schema, invalid) = (&function["parameters"], format!("Invalid schema for function {}", function["name"]));
        require!(schema["type"] == "object", "{invalid}: schema must be a JSON Schema of 'type: \"object\"'.");
        let strict = function["strict"].as_bool().unwrap_or(strict_by_default);
        for node in nodes(schema) {
            require!(node["type"] != "array" || !node["items"].is_null(), "{invalid}: array schema missing items.");
            if let Some(properties) = node["properties"].as_object().filter(|_| strict) {
                require!(
                    node["additionalProperties"] == false,
                    "{invalid}: 'additionalProperties' is required to be supplied and to be false."
                );
                require!(
                    list(&node["required"]).len() == properties.len(),
                    "{invalid}: 'required' must include every key in properties."
                );
            }
        }
        Ok(())
    }

    pub fn image(request: &Request, url: &Value) -> Verdict {
        require!(request.model() != PLAIN, "Invalid content type. image_url is only supported by certain models.");
        let data = string(url).strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
        require!(
            data.and_then(|(_, data)| inspect_image(data)).is_some(),
            "The image data you provided does not represent a valid image. Please check your input and try again."
        );
        Ok(())
    }
}
