//! One row of the catalogue, and its form as a line.

use std::fmt;

use jiff::civil::Date;

use crate::conversation::thinking::ThinkingLevel;
use crate::provider::Api;
use crate::provider::prices::{Prices, Tier};

/// What is known of one provider's model. Zero, empty and `None` all mean that a fact is not known.
///
/// Its line has the fields in this order, between tabs, and leaves out empty ones at its end. The three flags share a
/// column as `r`, `v` and `h`. Prices are `input,output,cacheRead,cacheWrite`, and each tier follows as ` above:…`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub provider: String,
    pub id: String,
    pub name: String,
    pub window: u64,
    pub max_tokens: u64,
    pub reasoning: bool,
    pub vision: bool,
    /// A refresh found that it is no longer offered.
    pub is_hidden: bool,
    pub levels: Vec<ThinkingLevel>,
    pub prices: Option<Prices>,
    /// The first day on which it is not served.
    pub retires: Option<Date>,
    pub successor: String,
    /// For a provider that speaks several.
    pub api: Option<Api>,
    /// As in `models.yml`, in JSON.
    pub compat: String,
    /// When a refresh wrote it.
    pub refreshed: Option<Date>,
}

impl Entry {
    pub fn new(provider: &str, id: &str) -> Self {
        Self { provider: provider.into(), id: id.into(), ..Self::default() }
    }

    pub fn parse(line: &str) -> Option<Self> {
        let mut columns = line.split('\t');
        let mut entry = Self::new(columns.next()?, columns.next()?);
        let mut next = || columns.next().unwrap_or_default();
        entry.name = next().into();
        entry.window = optional(next(), |text| text.parse().ok())?.unwrap_or(0);
        entry.max_tokens = optional(next(), |text| text.parse().ok())?.unwrap_or(0);
        let flags = next();
        entry.reasoning = flags.contains('r');
        entry.vision = flags.contains('v');
        entry.is_hidden = flags.contains('h');
        entry.levels = next().split_terminator(',').map(level).collect::<Option<_>>()?;
        entry.prices = optional(next(), parse_prices)?;
        entry.retires = optional(next(), |text| text.parse().ok())?;
        entry.successor = next().into();
        entry.api = optional(next(), |text| serde_json::from_value(text.into()).ok())?;
        entry.compat = next().into();
        entry.refreshed = optional(next(), |text| text.parse().ok())?;
        Some(entry)
    }

    /// With what it does not know taken from `older`. Thinking levels do not change, so the first ones known stay.
    pub fn over(self, older: Self) -> Self {
        Self {
            name: known_or(self.name, older.name),
            window: known_or(self.window, older.window),
            max_tokens: known_or(self.max_tokens, older.max_tokens),
            reasoning: self.reasoning || older.reasoning,
            vision: self.vision || older.vision,
            is_hidden: self.is_hidden || older.is_hidden,
            levels: known_or(older.levels, self.levels),
            prices: self.prices.or(older.prices),
            retires: self.retires.or(older.retires),
            successor: known_or(self.successor, older.successor),
            api: self.api.or(older.api),
            compat: known_or(self.compat, older.compat),
            refreshed: self.refreshed.or(older.refreshed),
            ..self
        }
    }

    pub fn is_retired(&self, today: Date) -> bool {
        self.retires.is_some_and(|date| date <= today)
    }

    pub fn is_offered(&self, today: Date) -> bool {
        !self.is_hidden && !self.is_retired(today)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |number: u64| if number == 0 { String::new() } else { number.to_string() };
        let date = |date: Option<Date>| date.map(|date| date.to_string()).unwrap_or_default();
        let flags = [(self.reasoning, 'r'), (self.vision, 'v'), (self.is_hidden, 'h')];
        let columns = [
            self.provider.clone(),
            self.id.clone(),
            self.name.clone(),
            count(self.window),
            count(self.max_tokens),
            flags.iter().filter(|(is_set, _)| *is_set).map(|(_, letter)| letter).collect(),
            self.levels.iter().map(|level| level.name()).collect::<Vec<_>>().join(","),
            self.prices.map(prices_text).unwrap_or_default(),
            date(self.retires),
            self.successor.clone(),
            self.api.map(Api::name).unwrap_or_default().into(),
            self.compat.clone(),
            date(self.refreshed),
        ];
        f.write_str(columns.join("\t").trim_end_matches('\t'))
    }
}

fn known_or<T: Default + PartialEq>(value: T, other: T) -> T {
    if value == T::default() { other } else { value }
}

/// `Some(None)` for an empty column, and `None` for a wrong one.
fn optional<T>(column: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    if column.is_empty() { Some(None) } else { parse(column).map(Some) }
}

fn level(name: &str) -> Option<ThinkingLevel> {
    ThinkingLevel::EFFORTS.into_iter().find(|level| level.name() == name)
}

fn parse_prices(column: &str) -> Option<Prices> {
    let flat = |text: &str| {
        let mut numbers = text.split(',').map(|number| number.parse().ok().filter(|price: &f64| *price >= 0.0));
        Some(Prices::flat(numbers.next()??, numbers.next()??, numbers.next()??, numbers.next()??))
    };
    let tier = |text: &str| {
        let (above, prices) = text.split_once(':')?;
        Some(Tier::new(above.parse().ok()?, flat(prices)?))
    };
    let mut parts = column.split(' ');
    Some(flat(parts.next()?)?.with_tiers(parts.map(tier).collect::<Option<_>>()?))
}

fn prices_text(prices: Prices) -> String {
    let four = |tier: &Tier| format!("{},{},{},{}", tier.input, tier.output, tier.cache_read, tier.cache_write);
    let mut text = four(&Tier::new(0, prices));
    for tier in prices.tiers.iter().flatten() {
        text += &format!(" {}:{}", tier.above, four(tier));
    }
    text
}
