//! Providers' keys, which the agent's commands do not get.

use std::collections::BTreeSet;
use std::ffi::OsString;

use parking_lot::{Mutex, MutexGuard};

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

static KEYS: Mutex<Keys> = Mutex::new(Keys {
    values: BTreeSet::new(),
    variables: BTreeSet::new(),
    names: BTreeSet::new(),
    added: BTreeSet::new(),
});

struct Keys {
    values: BTreeSet<String>,
    variables: BTreeSet<String>,
    /// The variables in which providers look for a key, whether or not they are set.
    names: BTreeSet<String>,
    /// The variables with a key that an rc file or an `.envrc` sets.
    added: BTreeSet<String>,
}

fn keys() -> MutexGuard<'static, Keys> {
    KEYS.lock()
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

pub fn remember_name(name: &str) {
    keys().names.insert(name.into());
}

/// Looks for keys among variables that are added to the environment of commands.
pub fn remember_added(variables: &[(&str, &str)]) {
    for &(name, value) in variables {
        let is_for_key = keys().names.contains(name);
        if is_for_key && signs::is_secret_name(name) && !signs::is_stand_in(value) {
            keys().added.insert(name.into());
        }
        if is_for_key {
            remember_key(name, value);
        }
    }
    let mut keys = keys();
    for &(name, value) in variables {
        if keys.values.iter().any(|key| value.contains(key)) {
            keys.added.insert(name.into());
        }
    }
}

/// Those of a command's environment that hold a provider's key.
pub fn key_variables() -> Vec<OsString> {
    let keys = keys();
    let holds_key = |(name, value): &(OsString, OsString)| {
        name.to_str().is_some_and(|name| keys.variables.contains(name))
            || value.to_str().is_some_and(|value| keys.values.iter().any(|key| value.contains(key)))
    };
    let mut names: BTreeSet<_> = std::env::vars_os().filter(holds_key).map(|(name, _)| name).collect();
    names.extend(keys.added.iter().map(OsString::from));
    names.into_iter().collect()
}
