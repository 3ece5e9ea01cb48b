//! The bundled limits and prices of hosted models. Only the rows that are asked for are parsed.

use super::naming::{family, version};
use crate::provider::model::Prices;

/// After a first line of credit: id, provider, name, window, most output, flags, and the four prices.
const TABLE: &str = include_str!("catalogue.tsv");

#[derive(Clone, Copy)]
pub struct Entry {
    pub id: &'static str,
    pub provider: &'static str,
    pub name: &'static str,
    pub window: u64,
    pub max_tokens: u64,
    pub reasoning: bool,
    pub vision: bool,
    pub prices: Prices,
}

fn parse(line: &'static str) -> Option<Entry> {
    let mut fields = line.split('\t');
    let (id, provider, name) = (fields.next()?, fields.next()?, fields.next()?);
    let (window, max_tokens, flags) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?);
    let mut price = || fields.next()?.parse().ok();
    let prices =
        Prices { input: price()?, output: price()?, cache_read: price()?, cache_write: price()?, dearer_from: None };
    let (reasoning, vision) = (flags.contains('r'), flags.contains('v'));
    Some(Entry { id, provider, name, window, max_tokens, reasoning, vision, prices })
}

fn starting_with(prefix: &str) -> impl Iterator<Item = Entry> {
    TABLE.lines().filter(move |line| line.starts_with(prefix)).filter_map(parse)
}

pub fn of_provider(provider: &str) -> impl Iterator<Item = Entry> {
    TABLE.lines().filter(move |line| line.split('\t').nth(1) == Some(provider)).filter_map(parse)
}

/// The model with this id, as `provider` offers it or else as another does.
pub fn find(provider: &str, id: &str) -> Option<Entry> {
    starting_with(&format!("{id}\t")).min_by_key(|entry| entry.provider != provider)
}

/// The model of the same family that came last before this one, or else the first after it.
pub fn relative(id: &str) -> Option<Entry> {
    let (own_family, own_version) = (family(id), version(id));
    if own_version.is_empty() {
        return None;
    }
    let relatives = starting_with(own_family.first()?).filter(|entry| family(entry.id) == own_family);
    let (older, newer): (Vec<_>, Vec<_>) = relatives.partition(|entry| version(entry.id) <= own_version);
    let newest_older = older.into_iter().max_by_key(|entry| version(entry.id));
    newest_older.or_else(|| newer.into_iter().min_by_key(|entry| version(entry.id)))
}

#[cfg(test)]
mod tests {
    use super::super::builtin::HOSTED;
    use super::*;

    #[test]
    fn every_row_parses_and_belongs_to_a_hosted_provider() {
        let rows: usize = HOSTED.iter().map(|hosted| of_provider(hosted.id).count()).sum();
        assert_eq!(rows, TABLE.lines().count() - 1);
    }

    #[test]
    fn every_default_model_is_listed() {
        for hosted in HOSTED {
            assert_eq!(find(hosted.id, hosted.default).map(|entry| entry.provider), Some(hosted.id));
        }
    }

    #[test]
    fn an_unlisted_model_has_its_nearest_relative() {
        let relative = |id| relative(id).map(|entry| entry.id);
        assert_eq!(relative("claude-opus-9-1"), Some("claude-opus-5-5"));
        assert_eq!(relative("anthropic/Claude-Opus-4.7"), Some("claude-opus-4-7"));
        assert_eq!(relative("claude-3-5-haiku-20241022"), Some("claude-haiku-4-5"));
        assert_eq!(relative("gpt-6.4-sol"), Some("gpt-6.2-sol"));
        assert_eq!(relative("qwen2.5-coder:7b"), None);
        assert_eq!(relative("m"), None);
    }
}
