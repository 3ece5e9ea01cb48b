//! What a model's tokens cost.

use serde::Serialize;

use crate::conversation::message::{Cost, Usage};

/// US dollars for a million tokens. The JSON form, which scripts and extensions read, has the four base prices alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    /// The prices of long prompts, shortest first.
    #[serde(skip)]
    pub tiers: [Option<Tier>; 2],
    /// Whether they are those of another model or another host.
    #[serde(skip)]
    pub is_estimate: bool,
}

/// The prices of every token of a request whose prompt has more than `above` tokens, cached ones included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tier {
    #[serde(rename = "inputThreshold")]
    pub above: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Tier {
    pub fn new(above: u64, prices: Prices) -> Self {
        let Prices { input, output, cache_read, cache_write, .. } = prices;
        Self { above, input, output, cache_read, cache_write }
    }
}

impl Prices {
    /// The same prices for a prompt of any size.
    pub const fn flat(input: f64, output: f64, cache_read: f64, cache_write: f64) -> Self {
        Self { input, output, cache_read, cache_write, tiers: [None; 2], is_estimate: false }
    }

    /// Of more than two tiers the first and the last are kept.
    pub fn with_tiers(self, mut tiers: Vec<Tier>) -> Self {
        tiers.sort_by_key(|tier| tier.above);
        let last = tiers.last().filter(|_| tiers.len() > 1);
        Self { tiers: [tiers.first().copied(), last.copied()], ..self }
    }

    /// The flat prices that a prompt of this many tokens pays.
    pub fn at(&self, prompt: u64) -> Self {
        let tier = self.tiers.iter().flatten().rfind(|tier| prompt > tier.above);
        let Tier { input, output, cache_read, cache_write, .. } = tier.copied().unwrap_or(Tier::new(0, *self));
        Self { is_estimate: self.is_estimate, ..Self::flat(input, output, cache_read, cache_write) }
    }

    /// The smallest prompt, in tokens, that pays more than the base prices.
    pub fn dearer_from(&self) -> Option<u64> {
        let is_dearer = |tier: &&Tier| tier.input > self.input || tier.output > self.output;
        Some(self.tiers.iter().flatten().find(is_dearer)?.above.saturating_add(1))
    }

    /// A cost that the provider has stated stands, since a router's price depends on the route.
    pub fn cost_of(&self, usage: &Usage) -> Cost {
        let prices = self.at(usage.prompt());
        let dollars = |tokens: u64, price: f64| tokens as f64 * price / 1e6;
        let mut cost = Cost {
            input: dollars(usage.input, prices.input),
            output: dollars(usage.output, prices.output),
            cache_read: dollars(usage.cache_read, prices.cache_read),
            cache_write: dollars(usage.cache_write, prices.cache_write),
            total: usage.cost.total,
            estimated: false,
        };
        if cost.total <= 0.0 {
            cost.total = cost.input + cost.output + cost.cache_read + cost.cache_write;
            cost.estimated = self.is_estimate && cost.total > 0.0;
        }
        cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tiered() -> Prices {
        let tier = |above, input| Tier::new(above, Prices::flat(input, 15.0, 0.2, 5.0));
        Prices::flat(2.0, 10.0, 0.1, 2.5).with_tiers(vec![tier(500_000, 8.0), tier(272_000, 4.0)])
    }

    #[test]
    fn a_prompt_pays_the_tier_of_its_size() {
        let sizes = [0, 272_000, 272_001, 500_000, 500_001];
        assert_eq!(sizes.map(|prompt| tiered().at(prompt).input), [2.0, 2.0, 4.0, 4.0, 8.0]);
        assert_eq!(tiered().dearer_from(), Some(272_001));
        assert_eq!(Prices::flat(2.0, 10.0, 0.1, 2.5).dearer_from(), None);
    }

    #[test]
    fn cached_tokens_count_towards_the_tier() {
        let cost = tiered().cost_of(&Usage { input: 1000, cache_read: 300_000, ..Usage::default() });
        assert_eq!((cost.input, cost.cache_read), (0.004, 0.06));
    }

    #[test]
    fn a_stated_cost_is_no_estimate() {
        let prices = Prices { is_estimate: true, ..tiered() };
        let mut usage = Usage { input: 1000, ..Usage::default() };
        assert!(prices.cost_of(&usage).estimated);
        usage.cost.total = 0.5;
        let cost = prices.cost_of(&usage);
        assert_eq!((cost.total, cost.estimated), (0.5, false));
    }
}
