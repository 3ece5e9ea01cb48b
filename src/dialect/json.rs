//! JSON as models write it. A slip is forgiven only where it has one reading, and text that was cut is never completed.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

use super::patch;
use crate::conversation::message::Arguments;

/// The arguments of a call, from the text that the model wrote for them.
pub fn arguments(text: &str) -> serde_json::Result<Arguments> {
    // Some servers encode the whole a second time.
    let decoded = text.trim_start().starts_with('"').then(|| parse::<String>(text)).transpose()?;
    let text = decoded.as_deref().unwrap_or(text);
    // Where `apply_patch` is declared, its input is the bare patch.
    if patch::is_whole(text) {
        return Ok(Arguments::from_iter([("input".into(), text.into())]));
    }
    let Distinct(value) = parse(text)?;
    match value {
        Value::Object(arguments) => Ok(arguments),
        // Groq sends this for a call without arguments.
        Value::Null => Ok(Arguments::new()),
        _ => Err(de::Error::custom("the arguments are not a JSON object")),
    }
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

/// A value in which no object gives a name two values. An ordinary one would keep the last without a word.
struct Distinct(Value);

impl<'de> Deserialize<'de> for Distinct {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DistinctVisitor).map(Self)
    }
}

struct DistinctVisitor;

impl<'de> Visitor<'de> for DistinctVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Distinct(item)) = entries.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Arguments::new();
        while let Some((name, Distinct(value))) = entries.next_entry::<String, Distinct>()? {
            if fields.get(&name).is_some_and(|earlier| *earlier != value) {
                return Err(de::Error::custom(format!("`{name}` is given twice")));
            }
            fields.insert(name, value);
        }
        Ok(fields.into())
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
        Value::String(text) => parse(text).ok().and_then(|Distinct(inner)| inner.as_array().cloned()),
        _ => value.as_array().cloned(),
    }
}

pub fn object(value: &Value) -> Option<Arguments> {
    match value {
        Value::String(text) => parse(text).ok().and_then(|Distinct(inner)| inner.as_object().cloned()),
        _ => value.as_object().cloned(),
    }
}
