//! Brave's Web Search API.

use anyhow::{Result, ensure};
use jiff::ZonedDateTime;
use jiff::civil::Date;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;

use super::findings::{Findings, sources};
use super::query::{Query, Recency};
use super::{Account, Provider, Setup};
use crate::config::Settings;

pub struct Brave;

impl Provider for Brave {
    fn name(&self) -> &'static str {
        "Brave"
    }

    fn account(&self, setup: &Setup) -> Result<Option<Account>> {
        setup.hosted("BRAVE", "https://api.search.brave.com", "/res/v1/web/search")
    }

    fn request(&self, client: &Client, account: &Account, query: &Query, _: &Settings) -> RequestBuilder {
        let request = client.get(account.url.clone()).header("X-Subscription-Token", &account.secret);
        request
            .query(&[("q", &*query.undated), ("count", &query.count.to_string()), ("text_decorations", "false")])
            .query(&[("freshness", freshness(query))])
    }

    fn findings(&self, reply: &Value) -> Result<Findings> {
        // A search that finds no page has no `web`.
        if reply["web"].is_null() {
            ensure!(reply["type"] == "search", "its reply is not that of a search");
            return Ok(Findings::default());
        }
        Ok(Findings { sources: sources(&reply["web"]["results"], "description", "page_age")?, ..Findings::default() })
    }

    fn advice(&self, status: StatusCode) -> Option<&'static str> {
        match status.as_u16() {
            401 | 403 => Some("Check BRAVE_API_KEY."),
            422 => Some("Check BRAVE_API_KEY, and that the query has at most 400 characters and 50 words."),
            _ => None,
        }
    }
}

fn freshness(query: &Query) -> Option<String> {
    if query.after.or(query.before).is_some() {
        let first = query.after.unwrap_or(Date::constant(1970, 1, 1));
        return Some(format!("{first}to{}", query.before.unwrap_or_else(|| ZonedDateTime::now().date())));
    }
    let period = match query.recency? {
        Recency::Day => "pd",
        Recency::Week => "pw",
        Recency::Month => "pm",
        Recency::Year => "py",
    };
    Some(period.into())
}
