//! The rows that stand in for a model which the catalogue lacks, or which has retired.

use std::cmp::Reverse;

use super::{Catalogue, Entry};
use crate::provider::registry::naming::{brand, canonical, family, version};

/// The providers whose ids other hosts tend to use as they are.
const WELL_KNOWN: [&str; 8] = ["anthropic", "openai", "google", "xai", "deepseek", "mistral", "groq", "openrouter"];
/// Bounds a chain of successors, which a source could close into a circle.
const MOST_SUCCESSORS: usize = 8;

/// Closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The same model, perhaps spelt as another host does.
    Same,
    /// Another version, as `claude-opus-5` is of `claude-opus-6`.
    Family,
    /// Only the first word is shared for certain.
    Brand,
}

struct Candidate<'a> {
    /// Lower is closer: the likeness, the words in common, the other words, and the provider's place.
    distance: (Likeness, Reverse<usize>, usize, usize),
    version: Vec<u32>,
    provider: &'a str,
    id: &'a str,
}

impl Catalogue {
    /// A well-known provider's model with this very id.
    pub fn with_id(&self, id: &str) -> Option<Entry> {
        WELL_KNOWN.iter().find_map(|provider| self.get(provider, id).filter(|entry| entry.window > 0))
    }

    /// The model that is most like `id`, and at least as like as `least`, among those that `accept` takes. Of a family
    /// it is the version that came last before it, or else the first after it. Earlier providers win.
    pub fn nearest(
        &self,
        providers: &[&str],
        id: &str,
        least: Likeness,
        accept: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let wanted = version(&canonical(id));
        let mut candidates = self.candidates(providers, id, least);
        candidates.sort_by_cached_key(|it| {
            let later = (!wanted.is_empty() && it.version > wanted).then(|| it.version.clone());
            (it.distance, later, Reverse(it.version.clone()), it.id != id, it.id.len())
        });
        candidates.iter().filter_map(|it| self.get(it.provider, it.id)).find(accept)
    }

    /// The model in service that takes the place of `gone`: its successor, or else its newest relative.
    pub fn replacement(&self, gone: &Entry) -> Option<Entry> {
        let successor = |entry: &Entry| self.get(&entry.provider, &entry.successor);
        let is_offered = |entry: &Entry| entry.is_offered(self.today);
        std::iter::successors(successor(gone), successor).take(MOST_SUCCESSORS).find(is_offered).or_else(|| {
            let providers = [gone.provider.as_str()];
            let mut candidates = self.candidates(&providers, &gone.id, Likeness::Brand);
            candidates.sort_by_cached_key(|it| (it.distance, Reverse(it.version.clone()), it.id.len()));
            candidates.iter().filter_map(|it| self.get(it.provider, it.id)).find(is_offered)
        })
    }

    /// The provider's default model while it is in service, and then another that is.
    pub fn living_default(&self, provider: &str, default: &str) -> String {
        let Some(gone) = self.get(provider, default).filter(|entry| !entry.is_offered(self.today)) else {
            return default.into();
        };
        self.replacement(&gone).or_else(|| self.offered(provider).into_iter().next()).unwrap_or(gone).id
    }

    fn candidates<'a>(&'a self, providers: &[&'a str], id: &str, least: Likeness) -> Vec<Candidate<'a>> {
        let name = canonical(id);
        let own_brand = brand(&name);
        let words = family(&name);
        let has_version = !version(&name).is_empty();
        let mut candidates = Vec::new();
        for (place, &provider) in providers.iter().enumerate().filter(|_| !own_brand.is_empty()) {
            for other_id in self.ids(provider).filter(|other| contains_ignoring_case(other, own_brand)) {
                let other = canonical(other_id);
                if brand(&other) != own_brand || (least == Likeness::Same && other != name) {
                    continue;
                }
                let other_words = family(&other);
                let likeness = if other == name {
                    Likeness::Same
                } else if has_version && other_words == words {
                    Likeness::Family
                } else {
                    Likeness::Brand
                };
                if likeness <= least {
                    let shared = other_words.iter().filter(|word| words.contains(word)).count();
                    let distance = (likeness, Reverse(shared), other_words.len() - shared, place);
                    candidates.push(Candidate { distance, version: version(&other), provider, id: other_id });
                }
            }
        }
        candidates
    }
}

/// A quick test, which spares most rows the work of taking their ids apart.
fn contains_ignoring_case(text: &str, word: &str) -> bool {
    text.as_bytes().windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}
