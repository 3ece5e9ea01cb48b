//! Checking a value against its kind. The first words of each error are omp's.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use super::document::field;
use super::schema::Kind;
use crate::base::text::inert;

impl Kind {
    /// omp's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "boolean",
            Self::Int(..) | Self::Amount | Self::Number(..) => "number",
            Self::Text | Self::Pattern => "string",
            Self::Choice(_) => "enum",
            Self::List(_) => "array",
            Self::Record(_) | Self::Fields(_) => "record",
        }
    }

    /// A value as it is typed on the command line.
    pub fn parse(self, text: &str) -> Result<Value> {
        let text = text.trim();
        self.check(&match self {
            Self::List(_) | Self::Record(_) | Self::Fields(_) => serde_json::from_str(text).unwrap_or(text.into()),
            _ => text.into(),
        })
    }

    /// The value in the one form that deserialises to the setting's type.
    pub(super) fn check(self, value: &Value) -> Result<Value> {
        let text = plain(value);
        let word = text.trim().to_lowercase();
        Ok(match self {
            Self::Bool => match word.as_str() {
                "true" | "yes" | "on" | "1" => true.into(),
                "false" | "no" | "off" | "0" => false.into(),
                _ => bail!("Invalid boolean value: {text}. Use true/false, yes/no, on/off, or 1/0"),
            },
            Self::Int(min, max) => {
                let number =
                    word.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && (min..=max).contains(&(*n as i64)));
                (number.ok_or_else(|| anyhow!("Invalid number: {text}. Use a whole number from {min} to {max}"))?
                    as i64)
                    .into()
            }
            Self::Amount => {
                let amount = word.trim_start_matches('$').parse::<f64>().ok().filter(|n| n.is_finite() && *n > 0.0);
                amount.ok_or_else(|| anyhow!("Invalid number: {text}. Use one above 0, such as 2.50"))?.into()
            }
            Self::Text => {
                ensure!(
                    value.is_string() || value.is_number() || value.is_boolean(),
                    "Invalid value: {text}. Use text"
                );
                text.trim().into()
            }
            Self::Number(min, max) => {
                let number = word.parse::<f64>().ok().filter(|number| (min..=max).contains(number));
                number.ok_or_else(|| anyhow!("Invalid number: {text}. Use one from {min} to {max}"))?.into()
            }
            Self::Pattern => {
                Self::Text.check(value)?;
                fancy_regex::Regex::new(&text).map_err(|error| anyhow!("Invalid value: {text}. {error}"))?;
                text.into()
            }
            Self::Choice(choices) => {
                ensure!(
                    choices.contains(&word.as_str()),
                    "Invalid value: {text}. Valid values: {}",
                    choices.join(", ")
                );
                word.into()
            }
            Self::List(kind) => {
                let items = value.as_array().with_context(|| format!("Invalid array JSON: {text}"))?;
                items.iter().map(|item| kind.check(item)).collect::<Result<_>>()?
            }
            Self::Record(kind) => {
                let members = value.as_object().with_context(|| format!("Invalid record JSON: {text}"))?;
                let checked = members.iter().map(|(name, member)| Ok((name.clone(), kind.check(member)?)));
                checked.collect::<Result<Map<_, _>>>()?.into()
            }
            Self::Fields(fields) => {
                let mut checked = Map::new();
                for &(declared, kind) in fields {
                    let name = declared.trim_end_matches('?');
                    match value.as_object().and_then(|all| field(all, name)) {
                        Some(given) => _ = checked.insert(name.into(), kind.check(given)?),
                        None => ensure!(name != declared, "Invalid value: {text}. It needs a `{name}`"),
                    }
                }
                checked.into()
            }
        })
    }
}

/// A value for a person to read.
pub fn shown(value: &Value) -> String {
    if value.is_null() { "(not set)".into() } else { inert(&plain(value)).into() }
}

/// Text bare, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
