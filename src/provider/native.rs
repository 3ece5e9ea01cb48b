//! Compaction on a provider's own servers, and on a service of the user's.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::TryStreamExt;
use reqwest::{Method, Response, Url};
use serde_json::{Value, json};

use super::adjustment::memory;
use super::api::{Prepared, Wire, add_beta};
use super::assembler::priced;
use super::complete::safe_to_show;
use super::exchange::{cause, refusal, send, transmit};
use super::fault::{Fault, error_in};
use super::preferences::take_slot;
use super::quirks::{Vendor, version};
use super::{Api, Model, Request};
use crate::base::sse::{EVENT_LIMIT, Parser};
use crate::conversation::message::Usage;
use crate::secrets;

pub(super) const ON_DEMAND_BETA: &str = "compact-2026-09-04";
const THRESHOLD_BETA: &str = "compact-2026-01-12";
/// The lowest trigger that the threshold form takes.
pub const LOWEST_TRIGGER: u64 = 50_000;
const TIME_LIMIT: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// OpenAI: an ordinary request that ends in a `compaction_trigger`.
    Streaming,
    /// OpenAI: `/responses/compact`.
    Endpoint,
    /// Anthropic: the `compaction` parameter.
    OnDemand,
    /// Anthropic: a context edit that triggers at once and pauses.
    Threshold,
}

pub struct Compacted {
    /// What goes back to the provider in place of the history; none if the text is all there is.
    pub items: Vec<Value>,
    /// Empty if only the provider can read the result.
    pub text: String,
    pub usage: Usage,
}

/// The forms to try for a model, best first. `remoteCompaction` in `models.yml` overrides what its address implies.
pub fn forms(model: &Model) -> Vec<Form> {
    let flag = |name: &str| model.remote_compaction[name].as_bool();
    let is_known = match (Vendor::of(model), model.api) {
        (Vendor::OpenAi, Api::Responses) => true,
        (Vendor::Anthropic, Api::Messages) => version(&model.id, "claude") >= Some((4, 6)),
        _ => false,
    };
    if !flag("enabled").unwrap_or(is_known) {
        return vec![];
    }
    match Wire::of(model, &memory::recall(model)).api() {
        Api::Responses if flag("v2StreamingEnabled") == Some(false) => vec![Form::Endpoint],
        Api::Responses => vec![Form::Streaming, Form::Endpoint],
        Api::Messages => vec![Form::OnDemand, Form::Threshold],
        Api::Chat | Api::Gemini => vec![],
    }
}

/// Sends the request as a turn would, so that it reads the same cache. Only Anthropic takes `instructions`.
pub async fn compact(request: Request<'_>, form: Form, instructions: &str) -> Result<Compacted> {
    let model = request.model;
    let prepared = Prepared::new(request).map_err(|fault| anyhow!(fault.message))?;
    let mut http = prepared.http();
    let mut body = serde_json::from_slice::<Value>(prepared.body())?;
    match form {
        Form::Streaming => {
            body["input"].as_array_mut().context("no input")?.push(json!({"type": "compaction_trigger"}));
        }
        Form::Endpoint => {
            let fields = body.as_object_mut().context("no body")?;
            let taken = ["model", "input", "instructions", "tools", "reasoning", "prompt_cache_key"];
            fields.retain(|name, _| taken.contains(&&**name));
            let usual = format!("{}/compact", http.url().path());
            match model.remote_compaction["endpoint"].as_str() {
                Some(own) => *http.url_mut() = Url::parse(own).context("remoteCompaction.endpoint is not a URL")?,
                None => http.url_mut().set_path(&usual),
            }
            http.headers_mut().remove("accept");
        }
        Form::OnDemand => {
            body["compaction"] = json!({"type": "summarize", "instructions": instructions});
            add_beta(http.headers_mut(), ON_DEMAND_BETA);
        }
        Form::Threshold => {
            body["context_management"]["edits"] = json!([{
                "type": "compact_20260112", "trigger": {"type": "input_tokens", "value": LOWEST_TRIGGER},
                "instructions": instructions, "pause_after_compaction": true,
            }]);
            add_beta(http.headers_mut(), THRESHOLD_BETA);
        }
    }
    *http.body_mut() = Some(body.to_string().into());
    let _slot = take_slot(model).await?;
    let events = fetch(send(http, model)).await.map_err(|error| anyhow!(safe_to_show(&format!("{error:#}"), model)))?;
    let mut compacted = if model.api == Api::Responses { from_openai(&events) } else { from_anthropic(&events) }?;
    if form == Form::Threshold {
        // Replaying this block would tie every later request to the edit, and its text says the same.
        compacted.items.clear();
    }
    Ok(Compacted { usage: priced(compacted.usage, model), ..compacted })
}

/// Asks the service at `compaction.remoteEndpoint` for a summary. It is sent no key.
pub async fn summarise_at(endpoint: &str, model: &Model, system: &str, prompt: &str) -> Result<String> {
    let url = Url::parse(endpoint.trim()).context("compaction.remoteEndpoint is not a URL")?;
    let prompt = secrets::masked(prompt);
    let (body, place) = if url.path().trim_end_matches('/').ends_with("/chat/completions") {
        let messages = json!([{"role": "system", "content": system}, {"role": "user", "content": prompt}]);
        (json!({"model": model.id, "messages": messages, "stream": false}), "/choices/0/message/content")
    } else {
        (json!({"systemPrompt": system, "prompt": prompt}), "/summary")
    };
    let mut http = reqwest::Request::new(Method::POST, url);
    http.headers_mut().insert("content-type", "application/json".try_into()?);
    *http.body_mut() = Some(body.to_string().into());
    let answer = fetch(transmit(http, model)).await?.pop().unwrap_or_default();
    ensure!(answer["choices"][0]["finish_reason"] != "length", "the summary was cut short");
    Ok(answer.pointer(place).and_then(Value::as_str).with_context(|| format!("the answer has no {place}"))?.into())
}

/// The events of a streamed response, or the body of any other as one event.
async fn fetch(sending: impl Future<Output = Result<Response, Fault>>) -> Result<Vec<Value>> {
    let said = |fault: Fault| anyhow!(fault.message);
    let receive = async {
        let response = sending.await.map_err(said)?;
        if !response.status().is_success() {
            return Err(said(refusal(response).await));
        }
        let mut body = Vec::new();
        let mut chunks = response.bytes_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| anyhow!(cause(error)))? {
            body.extend(chunk);
            ensure!(body.len() < EVENT_LIMIT, "the response is over {} MB", EVENT_LIMIT >> 20);
        }
        Ok(body)
    };
    let body =
        tokio::time::timeout(TIME_LIMIT, receive).await.map_err(|_| anyhow!("no answer in {TIME_LIMIT:?}"))??;
    let events = serde_json::from_slice(&body).map(|whole| vec![whole]).unwrap_or_else(|_| {
        let mut parser = Parser::default();
        let data = parser.feed(&body).unwrap_or_default().into_iter().chain(parser.finish());
        data.filter_map(|data| serde_json::from_str(&data).ok()).collect()
    });
    match events.iter().find_map(|event| error_in(event).or_else(|| error_in(&event["response"]))) {
        Some(error) => Err(said(Fault::from_stream(error))),
        None => Ok(events),
    }
}

/// The user's messages in the output are left out: we carry those ourselves, within a budget.
fn from_openai(events: &[Value]) -> Result<Compacted> {
    let completed = events.iter().find(|event| event["type"] == "response.completed").map(|event| &event["response"]);
    let response =
        completed.or(events.first().filter(|whole| whole["output"].is_array())).context("the reply was cut")?;
    let streamed =
        events.iter().filter(|event| event["type"] == "response.output_item.done").map(|event| &event["item"]);
    let mut output = streamed.chain(response["output"].as_array().into_iter().flatten());
    let is_result = |item: &&Value| item["type"] == "compaction" && item["encrypted_content"].as_str() > Some("");
    let Some(item) = output.find(is_result) else { bail!("the reply holds no compaction") };
    let usage = super::api::openai_usage(&response["usage"], "input_tokens", "output_tokens");
    let mut item = item.clone();
    // It is no field of the input.
    item.as_object_mut().and_then(|fields| fields.shift_remove("created_by"));
    Ok(Compacted { items: vec![item], text: String::new(), usage })
}

fn from_anthropic(events: &[Value]) -> Result<Compacted> {
    let mut block = Value::Null;
    let mut usage = Usage::default();
    let mut stop = &Value::Null;
    for event in events {
        let starts = [&event["content_block"], &event["content"][0]];
        if let Some(start) = starts.into_iter().find(|start| start["type"] == "compaction") {
            block = start.clone();
        }
        let delta = &event["delta"];
        if block.is_object() && matches!(delta["type"].as_str(), Some("compaction_delta" | "signature_delta")) {
            // Unlike a text's, these carry the final value.
            for (name, value) in delta.as_object().into_iter().flatten().filter(|(name, _)| *name != "type") {
                block[name] = value.clone();
            }
        }
        stop = [&delta["stop_reason"], &event["stop_reason"]].into_iter().find(|stop| stop.is_string()).unwrap_or(stop);
        for counts in [&event["message"]["usage"], &event["usage"]] {
            super::api::anthropic_usage(counts, &mut usage);
        }
    }
    // What the compaction itself took is not in the totals.
    let iterations = events.iter().rev().find_map(|event| event["usage"]["iterations"].as_array());
    for counts in iterations.into_iter().flatten().filter(|counts| counts["type"] == "compaction") {
        let mut own = Usage::default();
        super::api::anthropic_usage(counts, &mut own);
        usage.input += own.input;
        usage.output += own.output;
        usage.cache_read += own.cache_read;
        usage.cache_write += own.cache_write;
    }
    let text = block["content"].as_str().unwrap_or_default().trim().to_owned();
    ensure!(!text.is_empty(), "the reply holds no compaction");
    ensure!(stop.is_string() && stop != "max_tokens", "the summary was cut short");
    Ok(Compacted { items: vec![block], text, usage })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anthropics_summary_is_its_last_delta_and_its_cost_is_an_iteration() {
        let iterations = json!([{"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}]);
        let usage = json!({"input_tokens": 0, "output_tokens": 0, "iterations": iterations});
        let Compacted { text, usage, .. } = from_anthropic(&[
            json!({"content_block": {"type": "compaction", "content": "S"}}),
            json!({"delta": {"type": "compaction_delta", "content": "S"}}),
            json!({"delta": {"stop_reason": "compaction"}, "usage": usage}),
        ])
        .unwrap();
        assert_eq!((&*text, usage.input, usage.output), ("S", 180_000, 3500));
    }

    #[test]
    fn openais_item_goes_back_without_what_only_the_output_has() {
        let output = json!({"output": [{"type": "compaction", "encrypted_content": "x", "created_by": "u"}]});
        assert_eq!(from_openai(&[output]).unwrap().items, [json!({"type": "compaction", "encrypted_content": "x"})]);
    }
}
