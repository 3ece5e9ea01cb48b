//! JSON as models write it. A slip is forgiven only where it has one reading, and text that was cut is never completed.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::{Number, Value};

use super::patch;
use crate::base::message::Arguments;

/// The arguments of a call, from the text that the model wrote for them.
pub fn arguments(text: &str) -> serde_json::Result<Arguments> {
    // Some servers encode the whole a second time.
    let decoded = text.trim_start().starts_with('"').then(|| parse::<String>(text)).transpose()?;
    let text = decoded.as_deref().unwrap_or(text);
    // Where `apply_patch` is declared, its input is the bare patch.
    if patch::is_whole(text) {
        return Ok(Arguments::from_iter([("input".into(), text.into())]));
    }
    parse(text).map(|Distinct(arguments)| arguments)
}

/// Takes a raw line break or tab inside a string for what it is.
fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&escape_controls(text)))
}

fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    let mut is_in_string = false;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if is_in_string => {
                escaped.push(c);
                escaped.extend(chars.next());
            }
            '\0'..='\x1f' if is_in_string => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => {
                is_in_string ^= c == '"';
                escaped.push(c);
            }
        }
    }
    escaped
}

/// An object in which no name has two values. An ordinary map would keep the last without a word.
struct Distinct(Arguments);

impl<'de> Deserialize<'de> for Distinct {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Arguments::new()))
    }
}

impl<'de> Visitor<'de> for Distinct {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = entries.next_entry::<String, Value>()? {
            if self.0.get(&name).is_some_and(|earlier| *earlier != value) {
                return Err(de::Error::custom(format!("`{name}` is given twice")));
            }
            self.0.insert(name, value);
        }
        Ok(self)
    }
}

pub fn flag(value: &Value) -> Option<bool> {
    match value {
        Value::String(text) => text.trim().to_ascii_lowercase().parse().ok(),
        _ => value.as_bool(),
    }
}

pub fn number(value: &Value) -> Option<Number> {
    let Value::String(text) = value else { return value.as_number().cloned() };
    let number: Number = text.trim().parse().ok()?;
    // A whole number too long for 64 bits would lose its last digits.
    (!number.is_f64() || text.contains(['.', 'e', 'E'])).then_some(number)
}

/// Also `20.0`, as Gemini writes whole numbers.
pub fn integer(value: &Value) -> Option<Number> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let number = number(value)?;
    match number.as_f64().filter(|_| number.is_f64()) {
        None => Some(number),
        Some(float) => (float.fract() == 0.0 && float.abs() < EXACT).then(|| (float as i64).into()),
    }
}

pub fn list(value: &Value) -> Option<Vec<Value>> {
    match value {
        Value::String(text) => parse(text).ok(),
        _ => value.as_array().cloned(),
    }
}

pub fn object(value: &Value) -> Option<Arguments> {
    match value {
        Value::String(text) => parse(text).ok(),
        _ => value.as_object().cloned(),
    }
}
