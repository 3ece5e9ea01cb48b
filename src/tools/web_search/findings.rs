//! What a provider found, and how the model is told.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::query::Query;
use crate::base::text::{counted, head, inert};
use crate::interfaces::tool::ToolOutput;

const TITLE_BYTES: usize = 200;
const URL_BYTES: usize = 1500;
pub const EXCERPT_BYTES: usize = 400;
const ANSWER_BYTES: usize = 2000;

#[derive(Default)]
pub struct Findings {
    pub answer: String,
    pub sources: Vec<Source>,
}

pub struct Source {
    title: String,
    url: String,
    day: Option<jiff::civil::Date>,
    excerpt: String,
}

/// Every provider has `title` and `url`. `excerpt` and `date` name its fields for the rest.
pub fn sources(results: &Value, excerpt: &str, date: &str) -> Result<Vec<Source>> {
    let results = results.as_array().context("its reply has no list of results")?;
    let source = |result: &Value| Source {
        title: text(&result["title"]),
        url: text(&result["url"]),
        day: day(&text(&result[date])),
        excerpt: text(&result[excerpt]),
    };
    let mut seen = HashSet::new();
    let is_usable = |url: &str| (1..=URL_BYTES).contains(&url.len());
    Ok(results.iter().map(source).filter(|source| is_usable(&source.url) && seen.insert(source.url.clone())).collect())
}

/// A string, or the strings of a list.
pub fn text(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" … "),
        _ => value.as_str().unwrap_or_default().into(),
    }
}

fn day(written: &str) -> Option<jiff::civil::Date> {
    head(written, 10).parse().ok().or_else(|| Some(jiff::fmt::rfc2822::parse(written).ok()?.date()))
}

/// On one line, so that a page cannot pass for a further source.
pub fn line(text: &str, bytes: usize) -> String {
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown = inert(&joined);
    if shown.len() <= bytes { shown.into() } else { format!("{}…", head(&shown, bytes)) }
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.answer.trim().is_empty()
    }

    /// `rows` says what became of the providers before this one.
    pub fn present(mut self, provider: &str, query: &Query, mut rows: Vec<String>) -> ToolOutput {
        if self.sources.iter().any(|source| query.admits(&source.url)) {
            self.sources.retain(|source| query.admits(&source.url));
        } else if !self.sources.is_empty() {
            rows.push("No source fits the site filter; these are from elsewhere.".into());
        }
        self.sources.truncate(query.count);
        if !self.answer.trim().is_empty() {
            rows.push(format!("{provider}'s answer: {}", line(&self.answer, ANSWER_BYTES)));
        }
        let mut listed = Vec::new();
        for (number, source) in (1..).zip(&self.sources) {
            let title = line(&source.title, TITLE_BYTES);
            let url = line(&source.url, URL_BYTES);
            let day = source.day.map(|day| format!(" ({day})")).unwrap_or_default();
            let excerpt = line(&source.excerpt, EXCERPT_BYTES);
            rows.push(format!("[{number}] {title}{day}\n{url}\n{excerpt}").trim_end().into());
            listed.push(json!({"title": title, "url": url}));
        }
        let summary = format!("{} from {provider}", counted(listed.len(), "source"));
        let details = json!({"summary": summary, "provider": provider.to_lowercase(), "sources": listed});
        ToolOutput::text(rows.join("\n\n")).with_details(details)
    }
}
