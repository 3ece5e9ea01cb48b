//! What to search for: a call's arguments, and the filters that are written into its query.

use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::interfaces::tool::BadArguments;

const DEFAULT_COUNT: usize = 10;
const MOST_SOURCES: usize = 20;
const QUERY_CHARACTERS: usize = 2000;

#[derive(Deserialize)]
pub struct Request {
    query: String,
    recency: Option<Recency>,
    limit: Option<f64>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Recency {
    Day,
    Week,
    Month,
    Year,
}

impl Recency {
    pub fn start(self) -> Date {
        let span = match self {
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
            Self::Year => 1.year(),
        };
        ZonedDateTime::now().date().saturating_sub(span)
    }
}

#[derive(Default)]
pub struct Query {
    /// As it was written.
    pub text: String,
    /// Without its dates, for a provider that understands `site:`.
    pub undated: String,
    /// Without any filter.
    pub words: String,
    pub sites: Vec<String>,
    pub excluded_sites: Vec<String>,
    pub after: Option<Date>,
    pub before: Option<Date>,
    /// `None` when the query has dates of its own.
    pub recency: Option<Recency>,
    pub count: usize,
}

impl Query {
    pub fn new(request: Request) -> Result<Self, BadArguments> {
        let text = request.query.trim();
        if text.is_empty() || text.chars().count() > QUERY_CHARACTERS {
            return Err(BadArguments(format!("`query` must have 1 to {QUERY_CHARACTERS} characters")));
        }
        let count = request.limit.filter(|count| *count >= 1.0);
        let count = count.map_or(DEFAULT_COUNT, |count| MOST_SOURCES.min(count as usize));
        let mut query = Self { text: text.into(), count, ..Self::default() };
        let mut undated = Vec::new();
        let mut words = Vec::new();
        let mut is_quoted = false;
        for word in text.split_whitespace() {
            let filter = word.split_once(':').filter(|(_, value)| !is_quoted && !value.is_empty());
            let (name, value) = filter.unwrap_or_default();
            is_quoted ^= word.matches('"').count() % 2 == 1;
            let day = date(value).filter(|_| matches!(name, "after" | "before"));
            match (name, day) {
                ("after", Some(_)) => query.after = day,
                ("before", Some(_)) => query.before = day,
                ("site", _) => query.sites.push(site(value).into()),
                ("-site", _) => query.excluded_sites.push(site(value).into()),
                _ => words.push(word),
            }
            undated.extend(day.is_none().then_some(word));
        }
        let joined = |parts: Vec<&str>| if parts.is_empty() { text.into() } else { parts.join(" ") };
        query.undated = joined(undated);
        query.words = joined(words);
        query.recency = request.recency.filter(|_| query.after.or(query.before).is_none());
        Ok(query)
    }

    /// Whether the site filters let this address through.
    pub fn admits(&self, url: &str) -> bool {
        let split = |address: &str| {
            let (host, path) = address.split_once('/').unwrap_or((address, ""));
            (format!(".{}", host.trim_start_matches(['*', '.'])).to_lowercase(), path.to_lowercase())
        };
        let (host, path) = split(site(url));
        let holds = |site: &String| {
            let (domain, folder) = split(site);
            host.ends_with(&domain) && path.starts_with(&folder)
        };
        (self.sites.is_empty() || self.sites.iter().any(holds)) && !self.excluded_sites.iter().any(holds)
    }
}

fn site(written: &str) -> &str {
    written.split_once("://").map_or(written, |(_, rest)| rest).trim_matches(['/', '"'])
}

/// A year or a month stands for its first day.
fn date(written: &str) -> Option<Date> {
    ["", "-01", "-01-01"].iter().find_map(|rest| format!("{written}{rest}").parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_are_taken_from_outside_quotes() {
        let text = r#"a::b "on site:x now" site:https://docs.rs/tokio/ -site:old.docs.rs after:2024 before:noon"#;
        let request = serde_json::from_value(serde_json::json!({"query": text, "recency": "day", "limit": 99}));
        let query = Query::new(request.unwrap()).unwrap();
        assert_eq!(query.words, r#"a::b "on site:x now" before:noon"#);
        assert_eq!((query.after, query.before, query.count), (Some(Date::constant(2024, 1, 1)), None, 20));
        assert!(query.recency.is_none());
        let urls = ["www.docs.rs/tokio/1", "docs.rs/serde", "notdocs.rs/tokio", "old.docs.rs/tokio"];
        assert_eq!(urls.map(|url| query.admits(&format!("https://{url}"))), [true, false, false, false]);
    }
}
