//! The providers' keys that this process knows of, and keeping them out of what programs get and print.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use memchr::memmem;
use serde_json::Value;

pub const MASK: &str = "[hidden key]";

/// One for the process, as its environment is.
static KNOWN: RwLock<Known> = RwLock::new(Known { keys: Vec::new(), variables: BTreeSet::new() });

struct Known {
    /// The longest first, since one may hold another.
    keys: Vec<String>,
    variables: BTreeSet<OsString>,
}

fn known() -> RwLockReadGuard<'static, Known> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

/// A placeholder such as `ollama` is left alone, or every mention of the word would go.
pub fn remember_key(key: &str) {
    let key = key.trim();
    let is_real = key.len() >= 12 || (key.len() >= 8 && key.contains(|c: char| c.is_ascii_digit()));
    let keys = &mut KNOWN.write().unwrap_or_else(PoisonError::into_inner).keys;
    if is_real && keys.iter().all(|known| known != key) {
        keys.insert(keys.partition_point(|known| known.len() > key.len()), key.into());
    }
}

pub fn remember_variable(name: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).variables.insert(name.into());
}

/// Those of our environment that are meant for a key, or hold one.
pub fn key_variables() -> impl Iterator<Item = OsString> {
    let is_secret =
        |name: &OsString, value: &OsString| known().variables.contains(name) || value.to_str().is_some_and(is_secret);
    std::env::vars_os().filter_map(move |(name, value)| is_secret(&name, &value).then_some(name))
}

pub fn is_secret(text: &str) -> bool {
    known().keys.iter().any(|key| text.contains(key))
}

pub fn mask(text: &mut String) {
    for key in &known().keys {
        if text.contains(key) {
            *text = text.replace(key, MASK);
        }
    }
}

pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
}

/// Masks output that comes in pieces.
#[derive(Default)]
pub struct Masker {
    /// What may be the start of a key.
    held: Vec<u8>,
}

impl Masker {
    pub fn feed<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = if self.held.is_empty() { Cow::from(piece) } else { [&self.release(), piece].concat().into() };
        let known = known();
        for key in &known.keys {
            let (mut masked, mut done) = (Vec::new(), 0);
            for start in memmem::find_iter(&bytes, key) {
                masked.extend([&bytes[done..start], MASK.as_bytes()].concat());
                done = start + key.len();
            }
            if done > 0 {
                bytes = [&masked, &bytes[done..]].concat().into();
            }
        }
        let begun = |key: &String| (1..key.len()).rev().find(|&length| bytes.ends_with(&key.as_bytes()[..length]));
        if let Some(length) = known.keys.iter().filter_map(begun).max() {
            let start = bytes.len() - length;
            self.held = bytes.to_mut().split_off(start);
        }
        bytes
    }

    /// What was held back, once no more is due.
    pub fn release(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_masked_wherever_the_output_is_cut_and_a_placeholder_never() {
        ["zq-0123456789", "zq-0123456789-longer", "lm-studio"].into_iter().for_each(remember_key);
        let text = "zq-0123456789 zq-01 lm-studio zzq-0123456789 zq";
        for size in 1..text.len() {
            let mut masker = Masker::default();
            let mut masked: Vec<u8> =
                text.as_bytes().chunks(size).flat_map(|piece| masker.feed(piece).to_vec()).collect();
            masked.extend(masker.release());
            assert_eq!(String::from_utf8(masked).unwrap(), "[hidden key] zq-01 lm-studio z[hidden key] zq");
        }
        let mut longer = "zq-0123456789-longer".into();
        mask(&mut longer);
        assert_eq!(longer, MASK);
    }
}
