//! Reading models.dev's `api.json`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{MOST_MODELS, has, items, new_entry, prices, tokens};
use crate::conversation::thinking::ThinkingLevel;
use crate::provider::prices::{Prices, Tier};
use crate::provider::registry::catalogue::Entry;

/// The models of these providers that call tools.
pub fn parse<'a>(answer: &[u8], providers: impl Iterator<Item = &'a str>) -> Result<Vec<Entry>> {
    let sections: HashMap<String, &RawValue> =
        serde_json::from_slice(answer).ok().context("the answer is not a JSON object of providers")?;
    let mut entries = Vec::new();
    for provider in providers {
        let Some(section) = sections.get(their_name(provider)) else { continue };
        let section: Value = serde_json::from_str(section.get())?;
        let Some(models) = section["models"].as_object() else { continue };
        ensure!(models.len() <= MOST_MODELS, "it lists more than {MOST_MODELS} models of {provider}");
        let served = models.iter().filter(|(id, _)| is_served(provider, id));
        entries.extend(served.filter_map(|(id, model)| entry(provider, id, model)));
    }
    ensure!(!entries.is_empty(), "the answer has no model of any known provider");
    Ok(entries)
}

fn their_name(provider: &str) -> &str {
    match provider {
        "abliteration" => "abliteration-ai",
        "charm-hyper" => "hyper",
        "coreweave" => "wandb",
        "fireworks" => "fireworks-ai",
        "gmi-cloud" => "gmicloud",
        "minimax-code" => "minimax-coding-plan",
        "minimax-code-cn" => "minimax-cn-coding-plan",
        "moonshot" => "moonshotai",
        "nanogpt" => "nano-gpt",
        "novita" => "novita-ai",
        "opencode-zen" => "opencode",
        "stepfun" => "stepfun-ai",
        "together" => "togetherai",
        "umans" => "umans-ai-coding-plan",
        "vercel-ai-gateway" => "vercel",
        "wafer-serverless" => "wafer.ai",
        "zai" => "zai-coding-plan",
        "zhipu-coding-plan" => "zhipuai-coding-plan",
        same => same,
    }
}

/// The clouds serve other models too, but not over an API that omp speaks to them.
fn is_served(provider: &str, id: &str) -> bool {
    let is_gpt = |id: &str| id.starts_with("gpt-") && !id.starts_with("gpt-oss");
    match provider {
        "amazon-bedrock" => id.contains("anthropic.claude") || id.strip_prefix("openai.").is_some_and(is_gpt),
        "azure" => is_gpt(id),
        "google-vertex" => id.starts_with("gemini") || id.starts_with("claude"),
        _ => true,
    }
}

fn entry(provider: &str, id: &str, model: &Value) -> Option<Entry> {
    if model["tool_call"] != true || items(&model["modalities"]["output"]).any(|kind| kind != "text") {
        return None;
    }
    let limit = &model["limit"];
    let efforts = items(&model["reasoning_options"]).find(|option| option["type"] == "effort");
    Some(Entry {
        window: [&limit["input"], &limit["context"]].into_iter().map(tokens).find(|&count| count > 0)?,
        max_tokens: tokens(&limit["output"]),
        reasoning: model["reasoning"] == true,
        vision: has(&model["modalities"]["input"], "image"),
        is_hidden: model["status"] == "deprecated",
        levels: efforts.map(|option| levels(&option["values"])).unwrap_or_default(),
        prices: tiered_prices(id, &model["cost"]),
        ..new_entry(provider, id, &model["name"])?
    })
}

/// From names of efforts, of which `none` is off.
pub fn levels(efforts: &Value) -> Vec<ThinkingLevel> {
    let is_listed =
        |level: &ThinkingLevel| has(efforts, if *level == ThinkingLevel::Off { "none" } else { level.name() });
    ThinkingLevel::EFFORTS.into_iter().filter(is_listed).collect()
}

fn tiered_prices(id: &str, cost: &Value) -> Option<Prices> {
    let flat = |card: &Value| {
        let rate = |name| card[name].as_f64().or(cost[name].as_f64());
        prices(id, ["input", "output", "cache_read", "cache_write"].map(rate))
    };
    let by_size = items(&cost["tiers"]).filter(|card| card["tier"]["type"] == "context");
    let mut tiers: Vec<_> =
        by_size.filter_map(|card| Some(Tier::new(card["tier"]["size"].as_u64()?, flat(card)?))).collect();
    // The older field, which is still written beside tiers of any size.
    if tiers.is_empty() && cost["context_over_200k"].is_object() {
        tiers.extend(flat(&cost["context_over_200k"]).map(|prices| Tier::new(200_000, prices)));
    }
    Some(flat(cost)?.with_tiers(tiers))
}
