//! Where a request goes.

use reqwest::Url;

use crate::base::http::web_url;
use crate::provider::fault::{CHECK_ADDRESS, Fault};
use crate::provider::{Api, Model};

/// Whether a path ends in a segment such as `v1` or `v1beta`.
pub fn is_versioned(path: &str) -> bool {
    matches!(path.rsplit('/').next().unwrap_or_default().as_bytes(), [b'v', b'0'..=b'9', ..])
}

pub fn endpoint(model: &Model) -> Result<Url, Fault> {
    let mut url = model.endpoint.clone().map_or_else(|| usual_endpoint(model), Ok)?;
    if model.api == Api::Gemini {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    Ok(url)
}

fn usual_endpoint(model: &Model) -> Result<Url, Fault> {
    let mut url = web_url(&model.base_url)
        .ok_or_else(|| Fault::lasting("The address is not an http or https URL").advise(CHECK_ADDRESS))?;
    let base = url.path().trim_end_matches('/');
    let is_versioned = is_versioned(base);
    let path = match model.api {
        // OpenAI's clients add nothing to a path, so gateways publish theirs in full.
        Api::Chat if base.is_empty() => "/v1/chat/completions".into(),
        Api::Chat => format!("{base}/chat/completions"),
        Api::Responses if base.is_empty() => "/v1/responses".into(),
        Api::Responses => format!("{base}/responses"),
        Api::Messages => format!("{base}{}/messages", if is_versioned { "" } else { "/v1" }),
        Api::Gemini => {
            let version = if is_versioned { "" } else { "/v1beta" };
            let id = model.id.trim_start_matches("models/");
            format!("{base}{version}/models/{id}:streamGenerateContent")
        }
    };
    url.set_path(&path);
    Ok(url)
}

/// The address of something else that the model's API serves, such as `models`.
pub fn address_of(resource: &str, model: &Model) -> anyhow::Result<Url> {
    let mut url = Url::parse(model.base_url.trim())?;
    let base = url.path().trim_end_matches('/');
    let version = match model.api {
        Api::Gemini if !is_versioned(base) => "/v1beta",
        Api::Messages if !is_versioned(base) => "/v1",
        _ if base.is_empty() => "/v1",
        _ => "",
    };
    url.set_path(&format!("{base}{version}/{resource}"));
    Ok(url)
}
