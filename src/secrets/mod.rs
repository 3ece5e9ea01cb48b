//! Keeping secrets on this machine. Each becomes a placeholder in all that goes to a provider, a log or an export, and
//! file tools turn it back.
//!
//! What is known to be secret is one for the process, as its environment is.

mod assignments;
mod dotenv;
mod hiding;
pub mod inherited;
mod known;
mod list;
mod messages;
mod passwords;
mod pem;
mod placeholder;
mod settings_files;
mod shapes;
mod signs;
mod sources;
mod stream;
#[cfg(test)]
mod tests;
mod values;
mod variables;
mod withheld;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use serde_json::Value;

pub use self::dotenv::is_sample;
pub use self::hiding::{has_key, has_known};
use self::known::Known;
pub use self::messages::{mask_in_place, mask_message, mask_request};
pub use self::placeholder::{EXPLANATION, check_known, check_written, first_mask, has_placeholder, restore_json};
pub use self::sources::{
    gather, learn_added_variables, learn_credential, learn_file, learn_json, learn_project, learn_variable,
};
pub use self::stream::Masker;
pub use self::variables::{Secret, Variables, variables_in};
pub use self::withheld::{key_variables, remember_key};

static STATE: LazyLock<RwLock<State>> = LazyLock::new(RwLock::default);

#[derive(Default)]
struct State {
    known: Known,
    /// `secrets.enabled` by working directory. An editor's sessions share a process, and one that masks is enough.
    switches: BTreeMap<PathBuf, bool>,
    /// The projects whose subfolders have been looked through.
    searched: BTreeSet<PathBuf>,
}

fn state() -> RwLockReadGuard<'static, State> {
    STATE.read()
}

fn state_mut() -> RwLockWriteGuard<'static, State> {
    STATE.write()
}

pub fn is_on() -> bool {
    let switches = &state().switches;
    switches.is_empty() || switches.values().any(|is_on| *is_on)
}

/// The text with a placeholder for each secret. It is borrowed if there are none.
pub fn masked(text: &str) -> Cow<'_, str> {
    if is_on() { hiding::replace(text, placeholder::stand_in) } else { text.into() }
}

/// Returns whether it held a secret.
pub fn mask(text: &mut String) -> bool {
    let Cow::Owned(changed) = masked(text) else { return false };
    *text = changed;
    true
}

/// In the output of `source`, even a short value or a plain word is a secret if `source` uses its variable.
pub fn mask_output_of(source: &str, output: &mut String) {
    let used = if is_on() { state().known.used_by(source) } else { Vec::new() };
    for (value, cover) in used {
        if output.contains(&value) {
            *output = output.replace(&value, &placeholder::stand_in(&value, &cover));
        }
    }
}

pub fn mask_json(value: &mut Value) -> bool {
    match value {
        Value::String(text) => mask(text),
        Value::Array(items) => items.iter_mut().fold(false, |found, item| mask_json(item) | found),
        Value::Object(fields) => fields.values_mut().fold(false, |found, field| mask_json(field) | found),
        _ => false,
    }
}

/// For text that outlives the session: secrets and their placeholders become `word`, whatever the settings say.
pub fn erased(text: &str, word: &str) -> String {
    placeholder::replace_all(&hiding::replace(text, |_, _| word.into()), word)
}
