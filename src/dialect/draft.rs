//! A call while it is being translated.

use serde_json::Value;

use super::{is_same_name, json};
use crate::conversation::message::Arguments;
use crate::interfaces::tool::BadArguments;

/// An argument is taken out only when its value is understood. The rest stay, to be refused or named later.
pub struct Draft<'a> {
    /// The tool's name as the model wrote it.
    pub said: &'a str,
    pub tool: &'a str,
    pub arguments: Arguments,
    pub remarks: Vec<String>,
}

impl Draft<'_> {
    pub fn was_called(&self, names: &[&str]) -> bool {
        names.iter().any(|name| is_same_name(self.said, name))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.arguments.get(key_of(&self.arguments, name)?).filter(|value| !is_blank(value))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        remove(&mut self.arguments, name)
    }

    pub fn take<T>(&mut self, name: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let key = key_of(&self.arguments, name)?.to_owned();
        let value = &self.arguments[&key];
        let taken = if is_blank(value) { None } else { Some(read(value)?) };
        self.arguments.shift_remove(&key);
        taken
    }

    pub fn take_text(&mut self, name: &str) -> Option<String> {
        self.take(name, |value| value.as_str().map(String::from))
    }

    pub fn take_flag(&mut self, name: &str) -> Option<bool> {
        self.take(name, json::flag)
    }

    pub fn take_count(&mut self, name: &str) -> Option<u64> {
        self.take(name, |value| json::integer(value)?.as_u64())
    }

    /// Fails if the call already gives another value.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<(), BadArguments> {
        set(&mut self.arguments, name, value.into())
    }

    pub fn set_default(&mut self, name: &str, value: impl Into<Value>) {
        if self.get(name).is_none() {
            self.arguments.insert(name.into(), value.into());
        }
    }

    /// The objects in a list, which may have come as a string of JSON or as its one item.
    pub fn items(&mut self, name: &str) -> impl Iterator<Item = &mut Arguments> {
        let mut list = self.arguments.get_mut(name);
        if let Some(list) = &mut list
            && let Some(items) = json::list(list).or_else(|| Some(vec![json::object(list)?.into()]))
        {
            **list = items.into();
        }
        list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
    }
}

/// Some models fill in every argument, leaving the unused ones like this.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn key_of<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    arguments.keys().map(String::as_str).find(|key| is_same_name(key, name))
}

pub fn remove(arguments: &mut Arguments, name: &str) -> Option<Value> {
    let key = key_of(arguments, name)?.to_owned();
    arguments.shift_remove(&key)
}

pub fn set(arguments: &mut Arguments, name: &str, value: Value) -> Result<(), BadArguments> {
    match arguments.get(name).filter(|known| !is_blank(known)) {
        None => _ = arguments.insert(name.into(), value),
        Some(known) if *known == value || is_blank(&value) => {}
        Some(_) => return Err(BadArguments(format!("`{name}` is given twice, under two names. Give it once"))),
    }
    Ok(())
}

/// Gives each argument its name here. `renamed` has our names, each with the others that it goes by.
pub fn rename(arguments: &mut Arguments, renamed: &[(&str, &[&str])]) -> Result<(), BadArguments> {
    for (ours, theirs) in renamed {
        let is_other_name =
            |key: &&String| key != ours && theirs.iter().chain([ours]).any(|name| is_same_name(key, name));
        for key in arguments.keys().filter(is_other_name).cloned().collect::<Vec<_>>() {
            let value = arguments.shift_remove(&key).unwrap_or_default();
            set(arguments, ours, value)?;
        }
    }
    Ok(())
}
