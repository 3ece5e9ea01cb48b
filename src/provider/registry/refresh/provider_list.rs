//! Reading a provider's own list of models, in OpenAI's, OpenRouter's, Anthropic's or Gemini's form.

use anyhow::{Context, Result};
use reqwest::Url;
use serde_json::Value;

use super::models_dev::levels;
use super::{has, items, new_entry, prices, tokens};
use crate::provider::api::address_of;
use crate::provider::prices::{Prices, Tier};
use crate::provider::registry::catalogue::Entry;
use crate::provider::{Api, Model};

/// The address of the page that starts at `cursor`.
pub fn url(access: &Model, cursor: Option<&str>) -> Result<Url> {
    let mut url = address_of("models", access)?;
    let (size, start) = match access.api {
        Api::Gemini => ("pageSize", "pageToken"),
        Api::Messages => ("limit", "after_id"),
        Api::Chat | Api::Responses => return Ok(url),
    };
    url.query_pairs_mut().append_pair(size, "1000").extend_pairs(cursor.map(|cursor| (start, cursor)));
    Ok(url)
}

pub fn next_cursor(page: &Value) -> Option<String> {
    let cursor = page["nextPageToken"].as_str().or(page["last_id"].as_str().filter(|_| page["has_more"] == true));
    cursor.filter(|cursor| !cursor.is_empty()).map(String::from)
}

pub fn parse(provider: &str, page: &Value) -> Result<Vec<Entry>> {
    let list = [&page["data"], &page["models"], page].into_iter().find_map(Value::as_array);
    Ok(list.context("the answer is not a list of models")?.iter().filter_map(|item| entry(provider, item)).collect())
}

fn entry(provider: &str, item: &Value) -> Option<Entry> {
    let id =
        item["id"].as_str().or(item["slug"].as_str()).or_else(|| item["name"].as_str()?.strip_prefix("models/"))?;
    let lacks = |list: &str, word| item[list].is_array() && !has(&item[list], word);
    let abilities = &item["capabilities"];
    if lacks("supported_parameters", "tools")
        || lacks("supportedGenerationMethods", "generateContent")
        || abilities["function_calling"] == false
        || item["slug"].is_string() && item["visibility"].as_str().is_some_and(|visibility| visibility != "list")
    {
        return None;
    }
    let first =
        |paths: &[&str]| paths.iter().filter_map(|path| item.pointer(path)).map(tokens).find(|&count| count > 0);
    let names = ["display_name", "displayName", "name"].map(|field| &item[field]);
    let name = names.into_iter().find(|name| name.as_str().is_some_and(|name| !name.ends_with(id)));
    let mut entry = Entry {
        window: first(&WINDOW).unwrap_or(0),
        max_tokens: first(&MAX_TOKENS).unwrap_or(0),
        reasoning: abilities["thinking"]["supported"] == true
            || abilities["reasoning"] == true
            || item["thinking"] == true
            || has(&item["supported_parameters"], "reasoning"),
        vision: abilities["image_input"]["supported"] == true
            || abilities["vision"] == true
            || has(&item["input_modalities"], "image")
            || has(&item["architecture"]["input_modalities"], "image"),
        ..new_entry(provider, id, name.unwrap_or(&Value::Null))?
    };
    // Others have fields of these names too, in other units.
    if provider == "openrouter" {
        entry.prices = router_prices(id, &item["pricing"]);
        entry.retires = item["expiration_date"].as_str().and_then(|date| date.parse().ok());
        entry.levels = levels(&item["reasoning"]["supported_efforts"]);
    }
    Some(entry)
}

const WINDOW: [&str; 5] =
    ["/max_input_tokens", "/inputTokenLimit", "/context_length", "/context_window", "/max_context_length"];
const MAX_TOKENS: [&str; 4] =
    ["/max_tokens", "/outputTokenLimit", "/top_provider/max_completion_tokens", "/max_completion_tokens"];

/// OpenRouter writes dollars for one token, as text. An override keeps the prices that it leaves out.
fn router_prices(id: &str, pricing: &Value) -> Option<Prices> {
    let flat = |card: &Value| {
        let rate = |name| {
            let for_one: f64 = card[name].as_str().or(pricing[name].as_str())?.parse().ok()?;
            Some((for_one * 1e12).round() / 1e6)
        };
        prices(id, ["prompt", "completion", "input_cache_read", "input_cache_write"].map(rate))
    };
    let tier = |card: &Value| Some(Tier::new(card["min_prompt_tokens"].as_u64()?, flat(card)?));
    let is_lasting = |card: &&Value| card["utc_start"].is_null() && card["utc_days"].is_null();
    Some(flat(pricing)?.with_tiers(items(&pricing["overrides"]).filter(is_lasting).filter_map(tier).collect()))
}
