//! Exa's Search API.

use anyhow::Result;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::exchange::without_blanks;
use super::findings::{EXCERPT_BYTES, Findings, sources};
use super::query::{Query, Recency};
use super::{Account, Provider, Setup};
use crate::config::{Settings, keys};

pub struct Exa;

impl Provider for Exa {
    fn name(&self) -> &'static str {
        "Exa"
    }

    fn account(&self, setup: &Setup) -> Result<Option<Account>> {
        if setup.settings.get(keys::EXA_ENABLED) {
            setup.hosted("EXA", "https://api.exa.ai", "/search")
        } else {
            Ok(None)
        }
    }

    fn request(&self, client: &Client, account: &Account, query: &Query, _: &Settings) -> RequestBuilder {
        let midnight = |day| format!("{day}T00:00:00.000Z");
        // A list of domains to keep makes the other needless upstream. The results are filtered by both.
        let excluded = query.sites.is_empty().then_some(&query.excluded_sites);
        client.post(account.url.clone()).header("x-api-key", &account.secret).json(&without_blanks(json!({
            "query": query.words,
            "numResults": query.count,
            "contents": {"highlights": {"maxCharacters": EXCERPT_BYTES}},
            "startPublishedDate": query.after.or(query.recency.map(Recency::start)).map(midnight),
            "endPublishedDate": query.before.map(midnight),
            "includeDomains": query.sites,
            "excludeDomains": excluded,
        })))
    }

    fn findings(&self, reply: &Value) -> Result<Findings> {
        Ok(Findings { sources: sources(&reply["results"], "highlights", "publishedDate")?, ..Findings::default() })
    }

    fn advice(&self, status: StatusCode) -> Option<&'static str> {
        (status == StatusCode::UNAUTHORIZED).then_some("Check EXA_API_KEY.")
    }
}
