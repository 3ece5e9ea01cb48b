//! Placeholders such as `[secret:GITHUB_TOKEN:3fa9c41d07be]`: making them, and turning them back.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use parking_lot::{Mutex, MutexGuard};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::hiding::{self, Cover};
use super::{state, state_mut};

/// For the model, when it first meets one.
pub const EXPLANATION: &str = "Text such as [secret:NAME:id] stands for a secret that is kept from you; the file or \
    variable holds the real value. The file tools turn it back, so copy it exactly. Other tools refuse it: in a \
    command, use the variable or the file that holds it.";
const OPENING: &str = "[secret:";
const LONGEST_NAME: usize = 40;
/// What sessions of format 1 have in place of a key.
const FORMAT_1_MASK: &str = "[hidden key]";

static OURS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[secret:([A-Z0-9_]*):([0-9a-f]{12})\]").expect("it is valid"));
/// One that a model has escaped, shortened or left the id out of.
static MANGLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[secret\\?:([A-Z0-9_\\]+?)(?:\\?:[0-9a-f.…]*)?\\?\]").expect("it is valid"));
static OMP_18S: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$(?:[A-Z0-9]+_)?[A-Z0-9]{12}(?::[ULCM])?\$\$").expect("it is valid"));
static ISSUED: LazyLock<Mutex<Issued>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Issued {
    key_file: Option<PathBuf>,
    /// With it, nobody who sees an id can try passwords against it.
    key: Option<String>,
    /// By id.
    values: HashMap<String, String>,
    names: BTreeSet<String>,
    /// The user's own replacements that have been shown.
    one_way: BTreeSet<Arc<str>>,
}

fn issued() -> MutexGuard<'static, Issued> {
    ISSUED.lock()
}

impl Issued {
    fn id(&mut self, secret: &str) -> String {
        let key = self.key.get_or_insert_with(|| load_key(self.key_file.as_deref()));
        let mut id = format!("{:x}", Sha256::new_with_prefix(key).chain_update(secret).finalize());
        id.truncate(12);
        id
    }
}

pub fn keep_key_in(file: PathBuf) {
    issued().key_file = Some(file);
}

/// If none can be stored, placeholders are stable only while this process lasts.
fn load_key(file: Option<&Path>) -> String {
    let mut random = [0; 32];
    getrandom::fill(&mut random).expect("the system has random numbers");
    let fresh = format!("{:x}", Sha256::digest(random));
    let stored = |file: &Path| {
        if !file.exists() {
            std::fs::create_dir_all(file.parent()?).ok()?;
            let mut staged = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
            staged.write_all(fresh.as_bytes()).ok()?;
            // Another process may have been first, and then its key is read.
            if let Err(refusal) = staged.persist_noclobber(file)
                && !file.exists()
            {
                // Some disks cannot refuse to overwrite as they rename.
                let _ = refusal.file.persist(file);
            }
        }
        std::fs::read_to_string(file).ok().filter(|key| key.len() >= fresh.len())
    };
    file.and_then(stored).unwrap_or(fresh)
}

pub fn stand_in(secret: &str, cover: &Cover) -> String {
    let mut issued = issued();
    let name = match cover {
        Cover::OneWay(Some(replacement)) => {
            issued.one_way.insert(replacement.clone());
            return replacement.to_string();
        }
        Cover::OneWay(None) => return format!("{OPENING}REMOVED:{}]", issued.id(&format!("\0{secret}"))),
        Cover::Named(name) => name,
    };
    let id = issued.id(secret);
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_uppercase() } else { '_' };
    let name = String::from_iter(name.chars().take(LONGEST_NAME).map(plain));
    let placeholder = format!("{OPENING}{name}:{id}]");
    issued.values.entry(id).or_insert_with(|| secret.into());
    issued.names.insert(name);
    placeholder
}

/// The stretches of text between placeholders.
pub fn gaps(text: &str) -> Vec<Range<usize>> {
    let mut gaps = Vec::new();
    let mut start = 0;
    for found in text.contains(OPENING).then(|| OURS.find_iter(text)).into_iter().flatten() {
        gaps.push(start..found.start());
        start = found.end();
    }
    gaps.push(start..text.len());
    gaps
}

pub fn has_placeholder(text: &str) -> bool {
    text.contains(OPENING) && OURS.is_match(text)
}

pub fn replace_all(text: &str, word: &str) -> String {
    OURS.replace_all(text, regex::NoExpand(word)).into()
}

/// Our placeholders, and those that a session of omp 18 may hold.
fn masks(text: &str) -> impl Iterator<Item = &str> {
    let ours = text.contains(OPENING).then(|| OURS.find_iter(text)).into_iter().flatten();
    let theirs = text.contains("$$").then(|| OMP_18S.find_iter(text)).into_iter().flatten();
    let theirs = theirs.filter(|found| found.as_str().contains(|letter: char| letter.is_ascii_digit()));
    let mangled = text.contains("[secret").then(|| MANGLED.captures_iter(text)).into_iter().flatten();
    let mangled =
        mangled.filter(|found| issued().names.contains(&found[1].replace('\\', ""))).map(|found| found.get_match());
    ours.chain(mangled).chain(theirs).map(|found| found.as_str())
}

fn masks_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => masks(text).collect(),
        Value::Array(items) => items.iter().flat_map(masks_in).collect(),
        Value::Object(fields) => fields.values().flat_map(masks_in).collect(),
        _ => Vec::new(),
    }
}

pub fn first_mask(value: &Value) -> Option<&str> {
    masks_in(value).first().copied()
}

/// Puts real values in place of the placeholders that are known, each after `quote` has had it.
///
/// `file` is the text that is about to change. Its secrets count as known, and a placeholder that it holds stays one.
pub(super) fn restore(text: &str, file: &str, quote: fn(&str) -> String) -> String {
    if !text.contains(OPENING) {
        return text.into();
    }
    // A resumed session has placeholders that this process has not issued yet.
    hiding::replace(file, stand_in);
    for (value, name) in state().known.reversible() {
        stand_in(value, &Cover::Named(name.clone()));
    }
    let mut restored = String::new();
    let mut done = 0;
    for found in OURS.captures_iter(text).filter(|found| !file.contains(&found[0])) {
        let Some(value) = issued().values.get(&found[2]).cloned() else { continue };
        restored.push_str(&text[done..found.get_match().start()]);
        keep_hidden(&value, &restored, &found[1]);
        restored.push_str(&quote(&value));
        done = found.get_match().end();
    }
    restored + &text[done..]
}

/// Perhaps only its old place gave the value away. A short one may be a word, so it is hidden only after this `lead`.
fn keep_hidden(value: &str, before: &str, name: &str) {
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches(['+', ' ', '\t']);
    let lead = if value.len() < 12 { crate::base::text::tail(line, 16) } else { "" };
    if !state().known.has("", value) && (value.len() >= 12 || !lead.is_empty()) {
        state_mut().known.add(lead, value, Cover::Named(name.into()));
    }
}

pub fn restore_json(value: &mut Value, file: &str, quote: fn(&str) -> String) {
    match value {
        Value::String(text) => *text = restore(text, file, quote),
        Value::Array(items) => {
            for item in items {
                restore_json(item, file, quote);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                restore_json(field, file, quote);
            }
        }
        _ => {}
    }
}

/// Fails if arguments that have been restored still hold a mask, other than one that `file` holds too.
pub fn check_known(value: &Value, file: &str) -> Result<()> {
    let Some(mask) = masks_in(value).into_iter().find(|mask| !file.contains(mask)) else { return Ok(()) };
    bail!(
        "Not run: {mask} stands for a secret that cannot be put back. Read it again from its source and copy exactly \
         what you are shown, or leave its line as it is."
    )
}

/// Fails if changing a file from `old` to `new` would put a replacement in the place of a secret.
pub fn check_written(old: &str, new: &str) -> Result<()> {
    let replacements: Vec<_> = issued().one_way.iter().cloned().chain([FORMAT_1_MASK.into()]).collect();
    for replacement in replacements.iter().filter(|it| new.matches(&***it).count() > old.matches(&***it).count()) {
        // Stars and the like have other uses, so they count only where a secret goes as they come.
        let is_telling = replacement.contains(char::is_alphanumeric) && &**replacement != FORMAT_1_MASK;
        if is_telling || hiding::find(old).into_iter().any(|secret| !new.contains(&old[secret.range])) {
            bail!(
                "`{replacement}` stands for a secret that cannot be put back. Leave the lines that hold it as they are"
            );
        }
    }
    Ok(())
}
