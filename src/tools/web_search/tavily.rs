//! Tavily's Search API.

use anyhow::Result;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::exchange::without_blanks;
use super::findings::{Findings, sources, text};
use super::query::Query;
use super::{Account, Provider, Setup};
use crate::config::Settings;

pub struct Tavily;

impl Provider for Tavily {
    fn name(&self) -> &'static str {
        "Tavily"
    }

    fn account(&self, setup: &Setup) -> Result<Option<Account>> {
        setup.hosted("TAVILY", "https://api.tavily.com", "/search")
    }

    fn request(&self, client: &Client, account: &Account, query: &Query, _: &Settings) -> RequestBuilder {
        client.post(account.url.clone()).bearer_auth(&account.secret).json(&without_blanks(json!({
            "query": query.words,
            "max_results": query.count,
            "include_answer": true,
            "time_range": query.recency,
            "start_date": query.after.map(|day| day.to_string()),
            "end_date": query.before.map(|day| day.to_string()),
            "include_domains": query.sites,
            "exclude_domains": query.excluded_sites,
        })))
    }

    fn findings(&self, reply: &Value) -> Result<Findings> {
        Ok(Findings {
            answer: text(&reply["answer"]),
            sources: sources(&reply["results"], "content", "published_date")?,
        })
    }

    fn advice(&self, status: StatusCode) -> Option<&'static str> {
        (status == StatusCode::UNAUTHORIZED).then_some("Check TAVILY_API_KEY.")
    }
}
