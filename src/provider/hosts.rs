//! What follows from whose servers a model is on: whether they store requests, and whether they know `developer`.

use super::Model;
use super::quirks::{Vendor, version};
use crate::base::http::web_url;

const AZURE: &[&str] = &[".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];

fn is_at(model: &Model, host_ends: &[&str]) -> bool {
    let Some(url) = web_url(&model.base_url) else { return false };
    url.host_str().is_some_and(|host| host_ends.iter().any(|end| host.ends_with(end)))
}

/// OpenAI itself, and not a gateway under its name.
pub fn is_openai(model: &Model) -> bool {
    is_at(model, &["api.openai.com"])
}

pub fn is_vertex(model: &Model) -> bool {
    model.provider == "google-vertex" || is_at(model, &["aiplatform.googleapis.com", ".rep.googleapis.com"])
}

pub fn is_gemini_api(model: &Model) -> bool {
    is_at(model, &["generativelanguage.googleapis.com"])
}

/// Whether OpenAI's own software is likely to answer: at OpenAI, Azure or Bedrock, or behind a gateway that offers one
/// of its closed models.
pub fn runs_openai_stack(model: &Model) -> bool {
    let id = model.id.rsplit('/').next().unwrap_or_default();
    let is_openai_model =
        version(id, "gpt").is_some() || id.starts_with("gpt-4") || matches!(id.as_bytes(), [b'o', b'1'..=b'9', ..]);
    match Vendor::of(model) {
        Vendor::OpenAi => true,
        Vendor::Other => {
            matches!(&*model.provider, "azure" | "amazon-bedrock" | "openai-codex")
                || is_at(model, AZURE)
                || is_at(model, &[".api.aws"])
                || is_openai_model
        }
        _ => false,
    }
}
