//! Which prices a model has: the catalogue's, a relative's, or those of `models.yml`.

use std::num::NonZeroU64;

use super::{Key, Source};
use crate::provider::prices::Tier;
use crate::provider::registry::catalogue::{Entry, Likeness};
use crate::provider::registry::file::Cost;
use crate::provider::registry::naming::{brand, canonical, is_proprietary, maker};
use crate::provider::{Model, Prices};

/// For a model that is like no other: about what a leading one costs, so that a limit on spending errs on the safe side.
const GUESS: Prices = Prices::flat(3.0, 15.0, 0.3, 3.75);

impl Source {
    /// The prices of a model whose own provider lists none.
    pub(super) fn estimate(&self, model: &Model) -> Prices {
        let id = &model.id;
        if self.is_engine() || id.ends_with(":free") || id.ends_with("-free") {
            return Prices::default();
        }
        let is_priced = |entry: &Entry| entry.prices.is_some_and(|prices| prices.output > 0.0);
        let namesake = || self.catalogue.with_id(id).filter(is_priced);
        let prices = if self.hosted.is_none() && model.local && !is_proprietary(id) {
            // Open weights on the user's own network are free, unless this looks like a gateway to their host.
            let is_gateway = matches!(self.key, Key::Set(_)) && self.declaration(id).is_some();
            namesake().filter(|_| is_gateway).and_then(|entry| entry.prices)
        } else {
            let own = self.hosted.map(|hosted| hosted.id);
            let providers: Vec<_> = own.into_iter().chain(list_price_host(id)).chain(["openrouter"]).collect();
            let relative = || self.catalogue.nearest(&providers, id, Likeness::Brand, is_priced);
            let entry = namesake().or_else(relative).or_else(|| self.flagship().filter(is_priced));
            Some(entry.and_then(|entry| entry.prices).unwrap_or(GUESS))
        };
        prices.map(|prices| Prices { is_estimate: true, ..prices }).unwrap_or_default()
    }
}

/// The provider that sells the model at its list price. OpenRouter's is that of the cheapest route, often far lower.
fn list_price_host(id: &str) -> Option<&'static str> {
    match brand(&canonical(id)) {
        "glm" => Some("zai"),
        "kimi" => Some("moonshot"),
        "mimo" => Some("xiaomi"),
        "minimax" => Some("minimax"),
        "muse" => Some("meta"),
        _ => maker(id),
    }
}

/// `known`, under the `cost` of `models.yml`. The prices that it leaves out keep their ratio to those that it gives, so
/// a discount, or a price of zero, also holds for the cache.
pub fn overridden(known: Prices, cost: &Cost) -> Prices {
    let ratio = |given: Option<f64>, old: f64| given.filter(|_| old > 0.0).map_or(1.0, |given| given / old);
    let input_ratio = ratio(cost.input, known.input);
    let base = Prices::flat(
        cost.input.unwrap_or(known.input),
        cost.output.unwrap_or(known.output),
        cost.cache_read.unwrap_or(known.cache_read * input_ratio),
        cost.cache_write.unwrap_or(known.cache_write * input_ratio),
    );
    let is_stated = cost.input.is_some() && cost.output.is_some();
    let tiers = match &cost.long_context {
        Some(long) => {
            let threshold = long.input_threshold.map_or(u64::MAX, NonZeroU64::get);
            vec![Tier::new(threshold - u64::from(long.input_threshold_inclusive), overridden(base, long))]
        }
        // The catalogue's tiers are no part of a price that the user has stated.
        None if is_stated => Vec::new(),
        None => {
            let scaled = |tier: &Tier| Tier {
                above: tier.above,
                input: tier.input * input_ratio,
                output: tier.output * ratio(cost.output, known.output),
                cache_read: tier.cache_read * ratio(Some(base.cache_read), known.cache_read),
                cache_write: tier.cache_write * ratio(Some(base.cache_write), known.cache_write),
            };
            known.tiers.iter().flatten().map(scaled).collect()
        }
    };
    Prices { is_estimate: known.is_estimate && !is_stated, ..base.with_tiers(tiers) }
}
