//! The secrets whose values are known, and the user's own patterns.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use fancy_regex::Regex;

use super::hiding::{Cover, Span};

/// This much of either end gives a long token away, as when `cut` has shortened its line.
const TELLING_BYTES: usize = 16;

#[derive(Default)]
pub struct Known {
    values: Vec<Entry>,
    seen: HashSet<(String, String)>,
    patterns: Vec<(Regex, Cover)>,
    /// Built when it is first needed after a change. Each needle is of an entry, and begins at an offset in its text.
    finder: OnceLock<(AhoCorasick, Vec<(usize, usize)>)>,
}

struct Entry {
    /// The value, after whatever must come before it.
    text: String,
    value_start: usize,
    cover: Cover,
}

impl Known {
    /// It changes whenever something is added.
    pub fn version(&self) -> usize {
        self.values.len() + self.patterns.len()
    }

    pub fn has(&self, lead: &str, value: &str) -> bool {
        self.seen.contains(&(lead.into(), value.into()))
    }

    /// With a `lead`, such as `PASSWORD=`, the value is a secret only there.
    pub fn add(&mut self, lead: &str, value: &str, cover: Cover) {
        if value.is_empty() || (!self.seen.insert((lead.into(), value.into())) && matches!(cover, Cover::Named(_))) {
            return;
        }
        let text = [lead, value].concat();
        if self.values.iter().all(|entry| entry.text != text || entry.cover != cover) {
            self.values.push(Entry { text, value_start: lead.len(), cover });
            self.finder.take();
        }
    }

    pub fn add_pattern(&mut self, pattern: Regex, cover: Cover) {
        if self.patterns.iter().all(|(known, _)| known.as_str() != pattern.as_str()) {
            self.patterns.push((pattern, cover));
        }
    }

    /// Each value that may be put back, with its name.
    pub fn reversible(&self) -> impl Iterator<Item = (&str, &Arc<str>)> {
        let is_one_way =
            |text: &str| self.values.iter().any(|it| it.text == text && matches!(it.cover, Cover::OneWay(_)));
        self.values.iter().filter_map(move |entry| match &entry.cover {
            Cover::Named(name) if !is_one_way(&entry.text) => Some((&entry.text[entry.value_start..], name)),
            _ => None,
        })
    }

    /// The values that are hidden only after their names, of the variables that a command or a program uses.
    pub fn used_by(&self, source: &str) -> Vec<(String, Cover)> {
        let is_used = |name: &str| {
            ["$", "${", "printenv ", "'", "\"", "env."].iter().any(|lead| source.contains(&format!("{lead}{name}")))
        };
        let used = self
            .values
            .iter()
            .filter(|it| it.value_start > 0 && matches!(&it.cover, Cover::Named(name) if is_used(name)));
        let mut values: Vec<_> =
            used.map(|entry| (entry.text[entry.value_start..].to_owned(), entry.cover.clone())).collect();
        values.dedup();
        values
    }

    pub fn find(&self, text: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for (pattern, cover) in &self.patterns {
            spans.extend(matches_of(pattern, text).into_iter().map(|range| Span { range, cover: cover.clone() }));
        }
        if self.values.is_empty() {
            return spans;
        }
        let (finder, needles) = self.finder.get_or_init(|| self.build());
        let mut hits: Vec<_> = finder.find_overlapping_iter(text).collect();
        hits.sort_by_key(|hit| hit.pattern());
        for hit in hits {
            let (index, offset) = needles[hit.pattern()];
            let Entry { text: secret, value_start, cover } = &self.values[index];
            let bytes = text.as_bytes();
            let secret = secret.as_bytes();
            let same = |(one, other): &(&u8, &u8)| one == other;
            let before = bytes[..hit.start()].iter().rev().zip(secret[..offset].iter().rev()).take_while(same).count();
            let after = bytes[hit.end()..].iter().zip(&secret[offset + hit.len()..]).take_while(same).count();
            let end = hit.end() + after;
            if *value_start == 0 || !bytes.get(end).is_some_and(u8::is_ascii_alphanumeric) {
                spans.push(Span { range: hit.start() - before + value_start..end, cover: cover.clone() });
            }
        }
        spans
    }

    fn build(&self) -> (AhoCorasick, Vec<(usize, usize)>) {
        let mut needles = Vec::new();
        let mut places = Vec::new();
        for (index, Entry { text, value_start, .. }) in self.values.iter().enumerate() {
            // Sentences and addresses begin as harmless ones do, and so do the keys of one kind.
            let is_token = text.is_ascii() && !text.contains([' ', ':']) && *value_start == 0;
            let ends = [0, text.len().saturating_sub(TELLING_BYTES)]
                .into_iter()
                .filter(|_| is_token && text.len() > TELLING_BYTES);
            let ends = ends.map(|offset| (offset, &text[offset..offset + TELLING_BYTES]));
            for (offset, needle) in ends.filter(|(_, end)| super::signs::turns(end) >= 4).chain([(0, &**text)]) {
                needles.push(needle);
                places.push((index, offset));
            }
        }
        (AhoCorasick::new(needles).expect("they are few"), places)
    }
}

/// Where a pattern gives up on a line for its cost, the whole line is taken for a secret.
fn matches_of(pattern: &Regex, text: &str) -> Vec<std::ops::Range<usize>> {
    let in_whole =
        |text: &str| pattern.find_iter(text).map(|found| found.map(|it| it.range()).ok()).collect::<Option<Vec<_>>>();
    in_whole(text).unwrap_or_else(|| {
        let mut ranges = Vec::new();
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let found = in_whole(line).unwrap_or_else(|| Vec::from_iter(Some(0..line.len())));
            ranges.extend(found.into_iter().map(|range| start + range.start..start + range.end));
            start += line.len();
        }
        ranges
    })
}
