//! JSON that borrows its strings, so that a request never copies the history except into its body.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::conversation::message::{Arguments, Image};

pub enum Json<'a> {
    /// Left out of the object that holds it.
    Absent,
    Bool(bool),
    Text(Cow<'a, str>),
    DataUrl(&'a Image),
    Value(&'a Value),
    Map(&'a Arguments),
    Raw(&'a RawValue),
    List(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

/// An object whose values are anything that converts to [`Json`]. A `None` leaves its key out.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        Json::Object(vec![$(($key, Json::from($value))),*])
    };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// Adds a field to an object.
    pub fn add(&mut self, key: &'a str, value: impl Into<Self>) {
        if let Self::Object(fields) = self {
            fields.push((key, value.into()));
        }
    }

    /// Removes a key from the objects that we built. Schemas and arguments are borrowed whole, and stay so.
    pub fn remove_everywhere(&mut self, key: &str) {
        match self {
            Self::List(items) => {
                for item in items {
                    item.remove_everywhere(key);
                }
            }
            Self::Object(fields) => {
                fields.retain(|(name, _)| *name != key);
                for (_, value) in fields {
                    value.remove_everywhere(key);
                }
            }
            _ => {}
        }
    }

    /// `None` for an empty list, which APIs refuse more often than a missing one.
    pub fn some(items: impl IntoIterator<Item = Self>) -> Option<Self> {
        let items: Vec<_> = items.into_iter().collect();
        (!items.is_empty()).then_some(Self::List(items))
    }

    /// JSON that a provider issued and we stored as text; `None` if it is anything else.
    pub fn stored(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|_| text.starts_with(['{', '['])).map(Self::Raw)
    }

    /// Texts as one, copied only if there are several.
    pub fn joined(texts: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        texts.into_iter().map(Cow::Borrowed).reduce(|all, next| all + "\n\n" + next).map(Self::Text)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => serializer.serialize_none(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::DataUrl(image) => {
                serializer.collect_str(&format_args!("data:{};base64,{}", image.mime_type, image.data))
            }
            Self::Value(value) => value.serialize(serializer),
            Self::Map(map) => map.serialize(serializer),
            Self::Raw(raw) => raw.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(fields) => {
                let present = fields.iter().filter(|(_, value)| !matches!(value, Self::Absent));
                serializer.collect_map(present.map(|(key, value)| (key, value)))
            }
        }
    }
}

macro_rules! conversions {
    ($($type:ty => $convert:expr,)*) => {$(
        impl<'a> From<$type> for Json<'a> {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    bool => Json::Bool,
    &'a str => |text| Json::Text(Cow::Borrowed(text)),
    &'a String => |text: &'a String| Json::Text(text.into()),
    &'a Cow<'a, str> => |text: &'a Cow<'a, str>| Json::Text(Cow::Borrowed(text)),
    String => |text| Json::Text(Cow::Owned(text)),
    &'a Value => Json::Value,
    &'a Arguments => Json::Map,
    Vec<Json<'a>> => Json::List,
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

/// Lenient reading: whatever is missing or of another type is empty.
pub trait Lenient {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn count(&self) -> u64;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    /// Capped, so that sums of counts cannot overflow.
    fn count(&self) -> u64 {
        self.as_u64().unwrap_or(0).min(u32::MAX.into())
    }
}

/// A call's arguments as JSON text, though some servers send the object itself.
pub fn arguments_text(arguments: &Value) -> Cow<'_, str> {
    match arguments {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}
