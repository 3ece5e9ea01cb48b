//! One request to one provider, with a bounded reply and no key in what comes back.

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::ACCEPT;
use serde_json::Value;

use super::findings::{Findings, line};
use super::query::Query;
use super::{Account, Provider};
use crate::base::http::{body_within, client_for};
use crate::config::Settings;

const REPLY_LIMIT: usize = 4 << 20;
const ERROR_BYTES: usize = 500;
/// A shorter password may be an ordinary word of a result.
const DISTINCTIVE_BYTES: usize = 8;

pub async fn ask(provider: &dyn Provider, account: &Account, query: &Query, settings: &Settings) -> Result<Findings> {
    let login = account.user.iter().map(|user| BASE64_STANDARD.encode(format!("{user}:{}", account.secret)));
    let secrets: Vec<_> = login.chain([account.secret.clone()]).chain(account.url.password().map(Into::into)).collect();
    let hide = |text: String, shortest: usize| {
        let hidden = secrets.iter().filter(|secret| secret.len() >= shortest);
        hidden.fold(text, |text, secret| text.replace(secret, "[key]"))
    };
    let outcome = async {
        let body = fetch(provider, account, query, settings).await?;
        let reply = serde_json::from_str(&hide(body, DISTINCTIVE_BYTES));
        provider.findings(&reply.ok().context("its reply is not JSON. Check its address.")?)
    };
    outcome.await.map_err(|error| anyhow!(line(&hide(format!("{error:#}"), 1), ERROR_BYTES)))
}

async fn fetch(provider: &dyn Provider, account: &Account, query: &Query, settings: &Settings) -> Result<String> {
    let client = client_for(&account.url).await?;
    let request = provider.request(client, account, query, settings).header(ACCEPT, "application/json");
    let unreached = || format!("cannot reach {}", account.url.origin().ascii_serialization());
    let response = request.send().await.map_err(reqwest::Error::without_url).with_context(unreached)?;
    let status = response.status();
    let body = body_within(REPLY_LIMIT, response).await.map_err(reqwest::Error::without_url)?;
    let body = body.with_context(|| format!("its reply is over {} MiB", REPLY_LIMIT >> 20))?;
    let body = String::from_utf8_lossy(&body);
    if !status.is_success() {
        let moved = status.is_redirection().then_some("It has moved; set its new address.");
        let code = status.as_u16();
        let phrase = status.canonical_reason().unwrap_or("error");
        bail!("{code} {phrase}. {} {}", moved.or(provider.advice(status)).unwrap_or_default(), reason(&body));
    }
    Ok(body.trim_start_matches('\u{feff}').into())
}

/// The provider's own words. An error page that is not JSON is mostly markup.
fn reason(body: &str) -> String {
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    let places = ["/error/detail", "/detail/error", "/error", "/detail", "/message"];
    places.iter().find_map(|place| reply.pointer(place)?.as_str()).unwrap_or_default().into()
}

/// A request's body without the filters that are not in use.
pub fn without_blanks(mut body: Value) -> Value {
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    body
}
