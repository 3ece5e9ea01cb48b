//! Fitting arguments to a tool's JSON Schema: values get the declared type, and what it does not declare is taken out.

use serde_json::Value;

use super::{gateway, is_same_name, json};
use crate::conversation::message::Arguments;

/// Arguments with which a model says why it makes a call. They change nothing about it.
pub const LABELS: &[&str] = &["_i", "description", "explanation", "i", "intent", "justification"];
/// Keywords by which an object may have fields that its `properties` lack.
const WIDENING: &[&str] = &["$ref", "allOf", "anyOf", "dependentSchemas", "if", "oneOf", "patternProperties"];
/// Of schemas looked at for one value. References can form a circle.
const MOST_ALTERNATIVES: usize = 64;

/// What was taken out of a call, by its place, such as `tasks[0].model`. A `null` stands for nothing and is not listed.
#[derive(Debug, Default, PartialEq)]
pub struct Surplus {
    pub labels: Vec<String>,
    pub unknown: Vec<String>,
}

/// A value that cannot be made to fit is left for the tool to refuse.
pub fn fit(arguments: &mut Arguments, schema: &Value) -> Surplus {
    let mut fitter = Fitter { root: schema, surplus: Surplus::default() };
    if let [only] = fitter.alternatives(schema)[..] {
        gateway::open_envelope(arguments, |name| !is_closed(only) || only["properties"].get(name).is_some());
        fitter.fields(arguments, only, "");
    }
    fitter.surplus
}

struct Fitter<'a> {
    root: &'a Value,
    surplus: Surplus,
}

impl<'a> Fitter<'a> {
    fn fields(&mut self, fields: &mut Arguments, schema: &'a Value, place: &str) {
        let is_closed = is_closed(schema);
        let properties = &schema["properties"];
        let given: Vec<_> = if is_closed { fields.keys().cloned().collect() } else { Vec::new() };
        for (mut name, mut value) in std::mem::take(fields) {
            if is_closed && properties.get(&name).is_none() {
                match respelled(&name, properties).filter(|it| !given.contains(it) && !fields.contains_key(*it)) {
                    Some(declared) => name = declared.clone(),
                    None => {
                        self.take_out(&name, &value, place);
                        continue;
                    }
                }
            }
            let own = properties.get(&name).unwrap_or(&schema["additionalProperties"]);
            if self.is_left_out(&value, own) {
                value = Value::Null;
            }
            self.value(&mut value, own, &format!("{place}{name}"));
            fields.insert(name, value);
        }
    }

    /// Whether it is a word for nothing, in a field that takes no text.
    fn is_left_out(&self, value: &Value, schema: &'a Value) -> bool {
        let is_nothing = value.as_str().is_some_and(|text| matches!(text.trim(), "" | "null" | "None"));
        is_nothing && !self.alternatives(schema).iter().any(|it| admits(it, value))
    }

    fn take_out(&mut self, name: &str, value: &Value, place: &str) {
        match value {
            Value::Null => {}
            Value::String(_) if LABELS.contains(&name) => self.surplus.labels.push(format!("{place}{name}")),
            _ => self.surplus.unknown.push(format!("{place}{name}")),
        }
    }

    fn value(&mut self, value: &mut Value, schema: &'a Value, place: &str) {
        let alternatives = self.alternatives(schema);
        // One that names no type takes anything.
        if alternatives.iter().any(|it| types(it).next().is_none() && it.get("properties").is_none()) {
            return;
        }
        if !alternatives.iter().any(|it| admits(it, value)) {
            let mut readings: Vec<_> =
                alternatives.iter().flat_map(|it| types(it).filter_map(|kind| converted(value, kind, it))).collect();
            readings.dedup();
            if let [only] = &mut readings[..] {
                *value = only.take();
            }
        }
        let fitting: Vec<_> = alternatives.into_iter().filter(|it| admits(it, value)).collect();
        match (value, &fitting[..]) {
            (Value::Object(fields), [only]) => self.fields(fields, only, &format!("{place}.")),
            (Value::Array(items), [only]) if only.get("prefixItems").is_none() => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, &only["items"], &format!("{place}[{index}]"));
                }
            }
            _ => {}
        }
    }

    /// The schemas of which a value must fit one, with references followed.
    fn alternatives(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut found = Vec::new();
        let mut pending = vec![schema];
        for _ in 0..MOST_ALTERNATIVES {
            let Some(schema) = pending.pop() else { return found };
            let target = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
            let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
            let wrapped = schema["allOf"].as_array().filter(|all| all.len() == 1);
            match (target, choices.or(wrapped)) {
                _ if schema.get("type").is_some() || schema.get("properties").is_some() => found.push(schema),
                (Some(target), _) => pending.push(target),
                (None, Some(choices)) => pending.extend(choices),
                (None, None) => found.push(schema),
            }
        }
        Vec::new()
    }
}

/// JSON Schema allows any other field unless told not to, but a tool that lists its fields would ignore one.
fn is_closed(schema: &Value) -> bool {
    let lists_fields = schema["properties"].as_object().is_some_and(|fields| !fields.is_empty());
    let forbids_others = schema.get("additionalProperties").map_or(lists_fields, |others| others == false);
    forbids_others && WIDENING.iter().all(|keyword| schema.get(keyword).is_none())
}

/// The one declared name that differs from `name` only in case and underscores.
fn respelled<'a>(name: &str, properties: &'a Value) -> Option<&'a String> {
    let mut matching = properties.as_object()?.keys().filter(|declared| is_same_name(declared, name));
    matching.next().filter(|_| matching.next().is_none())
}

fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let named = &schema["type"];
    named.as_array().into_iter().flatten().chain([named]).filter_map(Value::as_str)
}

fn admits(schema: &Value, value: &Value) -> bool {
    let is_of_type = |kind| match kind {
        "array" => value.is_array(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "null" => value.is_null(),
        "number" => value.is_number(),
        "object" => value.is_object(),
        _ => value.is_string(),
    };
    schema.get("type").is_none() || types(schema).any(is_of_type)
}

/// `value` as a value of the type `kind`, which is one of those of `schema`.
fn converted(value: &Value, kind: &str, schema: &Value) -> Option<Value> {
    match (kind, value) {
        ("string", Value::Number(whole)) if !whole.is_f64() => Some(whole.to_string().into()),
        ("string", Value::Bool(flag)) => Some(flag.to_string().into()),
        ("string", _) => None,
        ("array", _) => json::list(value).or_else(|| lone_item(value, &schema["items"])).map(Value::from),
        ("boolean", _) => json::flag(value).map(Value::from),
        ("integer", _) => json::integer(value).map(Value::from),
        ("number", _) => json::number(value).map(Value::from),
        ("object", _) => json::object(value).map(Value::from),
        _ => None,
    }
}

/// A list of one, unless the value could be several items that were written without brackets.
fn lone_item(value: &Value, items: &Value) -> Option<Vec<Value>> {
    let may_be_several = |text: &str| text.contains(|c: char| c.is_whitespace() || ",;[".contains(c));
    let is_one = items.get("type").is_some() && admits(items, value) && !value.as_str().is_some_and(may_be_several);
    is_one.then(|| vec![value.clone()])
}
