//! Providers' keys, which the agent's commands do not get.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{signs, sources};

/// People name one of these as the key of a server that needs none.
const ORDINARY: [&str; 12] = [
    "COMPUTERNAME",
    "DISPLAY",
    "EDITOR",
    "HOME",
    "HOSTNAME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "USERNAME",
];

static KEYS: Mutex<Keys> = Mutex::new(Keys { values: BTreeSet::new(), variables: BTreeSet::new() });

struct Keys {
    values: BTreeSet<String>,
    variables: BTreeSet<String>,
}

fn keys() -> MutexGuard<'static, Keys> {
    KEYS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `name` is for its placeholder.
pub fn remember_key(name: &str, key: &str) {
    let is_ordinary = || ORDINARY.iter().any(|name| std::env::var(name).is_ok_and(|value| value == key));
    if signs::is_real_key(key.trim()) && !is_ordinary() {
        keys().values.insert(key.trim().into());
        sources::learn_credential(name, key);
    }
}

/// Its value may be too short to look for in text, and still be a key.
pub fn remember_variable(name: &str, value: &str) {
    if signs::is_secret_name(name) && !signs::is_stand_in(value) {
        keys().variables.insert(name.into());
    }
}

/// Those of our environment that hold a provider's key.
pub fn key_variables() -> Vec<OsString> {
    let keys = keys();
    let holds_key = |(name, value): &(OsString, OsString)| {
        name.to_str().is_some_and(|name| keys.variables.contains(name))
            || value.to_str().is_some_and(|value| keys.values.iter().any(|key| value.contains(key)))
    };
    std::env::vars_os().filter(holds_key).map(|(name, _)| name).collect()
}
