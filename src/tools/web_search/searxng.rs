//! A SearXNG server of the user's choice.

use anyhow::{Result, ensure};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;

use super::findings::{Findings, sources, text};
use super::query::{Query, Recency};
use super::{Account, Provider, Setup};
use crate::config::{Settings, keys};
use crate::secrets::Secret;

pub struct Searxng;

impl Provider for Searxng {
    fn name(&self) -> &'static str {
        "SearXNG"
    }

    fn account(&self, setup: &Setup) -> Result<Option<Account>> {
        // A setting holds the value itself, or the name of a variable.
        let value = |key, variable| match setup.settings.get::<Option<String>>(key).filter(|text| !text.is_empty()) {
            Some(written) => match setup.variables.secret(&written) {
                Secret::Plain(value) => Some(value),
                Secret::Command(_) => Some(written),
            },
            None => setup.variables.get(variable),
        };
        let Some(endpoint) = value(keys::SEARXNG_ENDPOINT, "SEARXNG_ENDPOINT") else { return Ok(None) };
        let user = value(keys::SEARXNG_USERNAME, "SEARXNG_BASIC_USERNAME");
        let password = value(keys::SEARXNG_PASSWORD, "SEARXNG_BASIC_PASSWORD");
        ensure!(user.is_some() == password.is_some(), "set both searxng.basicUsername and searxng.basicPassword");
        let secret = password.or_else(|| value(keys::SEARXNG_TOKEN, "SEARXNG_TOKEN")).unwrap_or_default();
        Ok(Some(Account { user, ..Account::new(&endpoint, "/search", secret)? }))
    }

    fn request(&self, client: &Client, account: &Account, query: &Query, settings: &Settings) -> RequestBuilder {
        // A bang takes an engine's name or its shortcut, while the `engines` parameter takes only names.
        let engines = settings.get(keys::SEARXNG_ENGINES).unwrap_or_default();
        let engines =
            engines.split(',').map(|name| name.trim().trim_start_matches('!')).filter(|name| !name.is_empty());
        let bangs: String = engines.map(|name| format!("!{} ", name.replace(' ', "_"))).collect();
        // The published API has no week.
        let period = query.recency.map(|period| if matches!(period, Recency::Week) { Recency::Month } else { period });
        let request = client
            .get(account.url.clone())
            .query(&[("q", &*(bangs + &query.text)), ("format", "json")])
            .query(&[("time_range", period)])
            .query(&[("categories", settings.get(keys::SEARXNG_CATEGORIES))])
            .query(&[("language", settings.get(keys::SEARXNG_LANGUAGE))])
            .query(&[("safesearch", settings.get(keys::SEARXNG_SAFESEARCH))]);
        match &account.user {
            Some(user) => request.basic_auth(user, Some(&account.secret)),
            None if account.secret.is_empty() => request,
            None => request.bearer_auth(&account.secret),
        }
    }

    fn findings(&self, reply: &Value) -> Result<Findings> {
        // Older servers give an answer as a string.
        let answer = &reply["answers"][0];
        let answer = text(answer.get("answer").unwrap_or(answer));
        let findings = Findings { answer, sources: sources(&reply["results"], "content", "publishedDate")? };
        let failures = reply["unresponsive_engines"].as_array().into_iter().flatten();
        let failures: Vec<_> = failures.map(|pair| format!("{} ({})", text(&pair[0]), text(&pair[1]))).collect();
        ensure!(!findings.is_empty() || failures.is_empty(), "no results, and engines failed: {}", failures.join(", "));
        Ok(findings)
    }

    fn advice(&self, status: StatusCode) -> Option<&'static str> {
        match status.as_u16() {
            401 => Some("Check searxng.token, or searxng.basicUsername and searxng.basicPassword."),
            403 => Some("The server must list json under search.formats in its settings.yml."),
            404 => Some("Check searxng.endpoint."),
            _ => None,
        }
    }
}
