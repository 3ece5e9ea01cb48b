//! `omp models refresh`: asking models.dev and the providers, and storing what they say.

mod models_dev;
mod provider_list;

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::join_all;
use reqwest::Url;
use serde_json::Value;
use tokio::time::timeout;

use super::Registry;
use super::builtin::{self, HOSTED};
use super::catalogue::{Catalogue, Entry, Likeness, Revision};
use super::naming::{canonical, maker};
use super::presets::Preset;
use super::source::Source;
use crate::base::http::{body_within, client_for, web_url};
use crate::provider::Model;
use crate::provider::exchange::get;
use crate::provider::prices::Prices;
use crate::provider::services::Standing;

const MODELS_DEV: &str = "https://models.dev/api.json";
const MODELS_DEV_VARIABLE: &str = "OMP_MODELS_DEV_URL";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const ANSWER_LIMIT: usize = 32 << 20;
/// Of one provider, from one source.
const MOST_MODELS: usize = 3000;
const MOST_PAGES: usize = 20;
/// Their lists are not of ids that can be called.
const NOT_ASKED: [&str; 3] = ["azure", "opencode-go", "opencode-zen"];

/// What came of asking one source.
pub struct Refreshed {
    pub source: String,
    /// How many models it told of.
    pub outcome: Result<usize>,
}

impl Registry {
    /// Updates the user's copy of the catalogue, which the next registry to be loaded uses. A source that fails changes
    /// nothing.
    pub async fn refresh(&self) -> Result<Vec<Refreshed>> {
        let has_list = |source: &&Source| {
            let is_asked = self.can_check(&source.id) && !NOT_ASKED.contains(&source.id.as_str());
            source.hosted.is_some() && source.discovery.is_none() && is_asked
        };
        let sources: Vec<_> = self.sources_from(Standing::Ready).filter(has_list).collect();
        let lists = join_all(sources.iter().map(|source| self.ask_provider(source)));
        let (published, lists) = tokio::join!(self.ask_models_dev(), lists);

        let catalogue = &*self.catalogue;
        let mut revision = catalogue.revision();
        let outcome = published.map(|entries| add_published(&mut revision, catalogue, entries));
        let mut report = vec![Refreshed { source: "models.dev".into(), outcome }];
        // A provider knows its own models best, so it has the last word.
        for (source, list) in sources.into_iter().zip(lists) {
            let outcome = list.map(|entries| add_listed(&mut revision, catalogue, &source.id, entries));
            report.push(Refreshed { source: source.id.clone(), outcome });
        }
        if report.iter().any(|refreshed| refreshed.outcome.is_ok()) {
            revision.save()?;
        }
        Ok(report)
    }

    /// The same for one provider's own list. If that cannot be had, the catalogue's rows serve.
    pub async fn refresh_provider(&self, id: &str) {
        let refreshed = async {
            let entries = self.ask_provider(self.source(id).context("it is not known")?).await?;
            let mut revision = self.catalogue.revision();
            add_listed(&mut revision, &self.catalogue, id, entries);
            revision.save()
        };
        if let Err(error) = refreshed.await {
            tracing::warn!(provider = id, "cannot list its models: {error:#}");
        }
    }

    /// Why the rows of an earlier refresh are not used.
    pub fn catalogue_fault(&self) -> Option<&anyhow::Error> {
        self.catalogue.fault()
    }

    async fn ask_models_dev(&self) -> Result<Vec<Entry>> {
        let address = self.machine.variables.get(MODELS_DEV_VARIABLE).unwrap_or_else(|| MODELS_DEV.into());
        let url = web_url(&address).with_context(|| format!("{MODELS_DEV_VARIABLE} is not an http(s) address"))?;
        let providers = HOSTED.iter().chain(builtin::optional()).map(|hosted| hosted.id);
        models_dev::parse(&fetch(url, None).await?, providers)
    }

    async fn ask_provider(&self, source: &Source) -> Result<Vec<Entry>> {
        let (_, access) = self.access(&source.id, None).await?;
        let mut entries = Vec::new();
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let answer = fetch(provider_list::url(&access, cursor.as_deref())?, Some(&access)).await?;
            let page: Value = serde_json::from_slice(&answer).ok().context("the answer is not JSON")?;
            entries.extend(provider_list::parse(&source.id, &page)?);
            ensure!(entries.len() <= MOST_MODELS, "it lists more than {MOST_MODELS} models");
            cursor = provider_list::next_cursor(&page);
            if cursor.is_none() {
                break;
            }
        }
        ensure!(cursor.is_none(), "its list has more than {MOST_PAGES} pages");
        ensure!(!entries.is_empty(), "it lists no model");
        Ok(entries)
    }
}

/// `access` holds a provider's credentials.
async fn fetch(url: Url, access: Option<&Model>) -> Result<Vec<u8>> {
    let answer = async {
        let response = match access {
            Some(access) => get(url, access).await?,
            None => client_for(&url).await?.get(url).send().await?,
        };
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let body = body_within(ANSWER_LIMIT, response).await?;
        body.with_context(|| format!("the answer is over {} MiB", ANSWER_LIMIT >> 20))
    };
    let answer = timeout(TIME_LIMIT, answer).await.unwrap_or_else(|_| Err(anyhow!("no answer came in time")));
    // The outer errors quote the address, which may hold a password.
    answer.map_err(|error| anyhow!("{}", error.root_cause()))
}

fn add_published(revision: &mut Revision, catalogue: &Catalogue, entries: Vec<Entry>) -> usize {
    let count = entries.len();
    for entry in entries {
        match catalogue.get(&entry.provider, &entry.id) {
            Some(_) => revision.add(entry),
            None => revision.add(routed(entry, catalogue)),
        }
    }
    count
}

fn add_listed(revision: &mut Revision, catalogue: &Catalogue, provider: &str, entries: Vec<Entry>) -> usize {
    let known: HashSet<_> = revision.ids(provider).into_iter().collect();
    let known_names: HashSet<_> = known.iter().map(|id| canonical(id)).collect();
    // A list may have only the dated form of an id.
    let listed: HashSet<_> = entries.iter().map(|entry| canonical(&entry.id)).collect();
    let count = entries.len();
    for entry in entries {
        if known.contains(&entry.id) {
            revision.add(entry);
        } else if !known_names.contains(&canonical(&entry.id)) {
            let providers: Vec<_> = [provider].into_iter().chain(maker(&entry.id)).collect();
            let least = if entry.window > 0 { Likeness::Family } else { Likeness::Brand };
            let relative = catalogue.nearest(&providers, &entry.id, least, |entry| entry.window > 0);
            // A bare id of no known brand is as likely to be a model for speech or pictures.
            if relative.is_some() || entry.window > 0 {
                let Entry { reasoning, vision, .. } = relative.filter(|_| provider != "openrouter").unwrap_or_default();
                revision.add(routed(entry, catalogue).over(Entry { reasoning, vision, ..Entry::default() }));
            }
        }
    }
    // The presets' lists can be partial, and one that has nothing in common with ours is another server's.
    let is_complete = Preset::named(provider).is_none() && !listed.is_disjoint(&known_names);
    for id in &known {
        let is_listed = listed.contains(&canonical(id));
        if is_listed || is_complete {
            revision.set_hidden(provider, id, !is_listed);
        }
    }
    count
}

/// A new model is spoken to as its provider's nearest one is.
fn routed(entry: Entry, catalogue: &Catalogue) -> Entry {
    let relative = catalogue.nearest(&[&entry.provider], &entry.id, Likeness::Brand, |_| true).unwrap_or_default();
    Entry { api: relative.api, compat: relative.compat, ..entry }
}

/// The start of a row, unless the id could not be stored or is that of a model for something other than coding.
fn new_entry(provider: &str, id: &str, name: &Value) -> Option<Entry> {
    const OTHER_USES: &str = "audio batch computer-use cyber daybreak embed ft: healthcare image live moderation ocr \
        realtime research robotics safeguard search transcribe tts voice voxtral";
    let is_plain = (1..=200).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let lowercase = id.to_ascii_lowercase();
    if !is_plain || OTHER_USES.split_whitespace().any(|word| lowercase.contains(word)) {
        return None;
    }
    let name = name.as_str().unwrap_or_default().chars().filter(|c| !c.is_control()).take(100).collect();
    Some(Entry { name, ..Entry::new(provider, id) })
}

/// Zero for anything that is no plausible limit.
fn tokens(value: &Value) -> u64 {
    value.as_u64().filter(|count| (256..=100_000_000).contains(count)).unwrap_or(0)
}

/// From the dollars for a million tokens of input, output, cache reads and cache writes. Zero is often written for
/// "unknown", and so is a price only for a model that is called free.
fn prices(id: &str, rates: [Option<f64>; 4]) -> Option<Prices> {
    let [input, output, cache_read, cache_write] =
        rates.map(|rate| rate.filter(|rate| (0.0..=10_000.0).contains(rate)));
    let input = input?;
    let output = output.filter(|output| *output > 0.0 || id.ends_with("free"))?;
    let cached = |rate: Option<f64>| rate.filter(|rate| *rate > 0.0).unwrap_or(input);
    Some(Prices::flat(input, output, cached(cache_read), cached(cache_write)))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn has(list: &Value, word: &str) -> bool {
    items(list).any(|item| item == word)
}
