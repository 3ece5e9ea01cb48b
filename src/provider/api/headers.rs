//! A request's headers, but for its credentials.

use std::borrow::Cow;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};

use super::Plan;
use crate::provider::account::Place;
use crate::provider::fault::Fault;
use crate::provider::native::ON_DEMAND_BETA;
use crate::provider::quirks::Vendor;
use crate::provider::reasoning::Mode;
use crate::provider::{Api, Model};

/// Where the API takes a key.
pub fn key_place(api: Api) -> Place {
    match api {
        Api::Chat | Api::Responses => Place::Bearer,
        Api::Messages => Place::Header(HeaderName::from_static("x-api-key")),
        Api::Gemini => Place::Header(HeaderName::from_static("x-goog-api-key")),
    }
}

/// A request for `url` with the headers that every request to the model's provider has, but for its credentials.
pub fn plain_request(method: Method, url: Url, model: &Model) -> Result<reqwest::Request, Fault> {
    let mut request = reqwest::Request::new(method, url);
    *request.headers_mut() = header_map(Vec::new(), model)?;
    Ok(request)
}

pub fn headers(plan: &Plan) -> Result<HeaderMap, Fault> {
    let model = plan.request.model;
    let mut fields = vec![("content-type", Cow::from("application/json")), ("accept", "text/event-stream".into())];
    match (plan.quirks.vendor, plan.reasoning) {
        (Vendor::Anthropic, Some(reasoning)) if reasoning.is_on() && reasoning.mode != Mode::Effort => {
            fields.push(("anthropic-beta", "interleaved-thinking-2025-05-14".into()));
        }
        (Vendor::Xai, _) => fields.extend(plan.cache_key().map(|key| ("x-grok-conv-id", key.into()))),
        _ => {}
    }
    if let Some(name) = model.compat["sessionHeader"].as_str() {
        fields.push((name, plan.request.session_id.into()));
    }
    let mut headers = header_map(fields, model)?;
    if model.api == Api::Messages && !plan.native().is_empty() {
        add_beta(&mut headers, ON_DEMAND_BETA);
    }
    Ok(headers)
}

/// `fields`, then the API's version, then the user's own headers, which win.
fn header_map<'a>(mut fields: Vec<(&'a str, Cow<'a, str>)>, model: &'a Model) -> Result<HeaderMap, Fault> {
    if model.api == Api::Messages {
        fields.push(("anthropic-version", "2023-06-01".into()));
    }
    fields.extend(model.headers.iter().map(|(name, value)| (name.as_str(), value.trim().into())));
    let mut headers = HeaderMap::new();
    for (name, value) in fields {
        let (Ok(header), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(&*value)) else {
            return Err(Fault::lasting(format!("The `{name}` header holds a character that HTTP forbids"))
                .advise("Check the provider's headers for line breaks"));
        };
        headers.insert(header, value);
    }
    Ok(headers)
}

pub fn add_beta(headers: &mut HeaderMap, beta: &str) {
    let others = headers.get("anthropic-beta").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let betas: Vec<_> = others.split(',').filter(|other| !other.is_empty() && *other != beta).chain([beta]).collect();
    headers.insert("anthropic-beta", HeaderValue::try_from(betas.join(",")).expect("the parts were valid"));
}
