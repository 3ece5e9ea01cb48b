//! Learning which values are secrets: from the environment, from `.env` files, and from what omp stores.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::dotenv::{self, Assignment};
use super::hiding::{self, Cover};
use super::signs::{self, Reach};
use super::{assignments, inherited, list, pem, placeholder, state, state_mut};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::config::{Settings, document, keys};

/// Larger files are neither keys nor lists of variables.
const LARGEST_FILE: u64 = 256 << 10;
/// In an agent folder. `auth.json` is where omp kept credentials before it had a database.
const STORES: [&str; 8] =
    ["auth.json", "config.yaml", "config.yml", "mcp.json", ".mcp.json", "models.json", "models.yaml", "models.yml"];
/// What omp's stored sign-ins call their tokens.
const TOKEN_FIELDS: [&str; 2] = ["access", "refresh"];

/// Learns all that can be known before a session begins, and follows `secrets.enabled`. This blocks.
pub fn gather(dirs: &Dirs, settings: &Settings) -> Result<()> {
    let is_on = settings.get(keys::SECRETS_ENABLED);
    state_mut().switches.insert(dirs.cwd.clone(), is_on);
    placeholder::keep_key_in(dirs.agent.join("placeholder.key"));
    if !is_on {
        return Ok(());
    }
    let project = dirs.project_folders();
    list::learn(&dirs.agent.join("secrets.yml"), dirs)?;
    for folder in &project {
        list::learn(&folder.join(".omp/secrets.yml"), dirs)?;
    }
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let environment: Vec<_> = std::env::vars_os().filter_map(text).collect();
    let leads: Vec<_> = environment.iter().map(|(name, _)| format!("{name}=")).collect();
    let variables = environment.iter().zip(&leads).map(|((name, value), lead)| Assignment { name, lead, value });
    learn_variables(&variables.collect::<Vec<_>>(), false);

    let root = dirs.root();
    let mut agents = vec![dirs.agent.clone(), root.join("agent")];
    agents.dedup();
    agents.extend(entries(&root.join("profiles")).map(|profile| profile.join("agent")).filter(|it| *it != dirs.agent));
    for folder in agents.iter().chain([&root, &dirs.home]) {
        learn_file(&folder.join(".env"));
    }
    for path in project.iter().flat_map(|folder| entries(folder)).filter(|path| dotenv::is_one(path)) {
        learn_file(&path);
    }
    for agent in &agents {
        learn_stored(agent);
    }
    for key in [keys::SEARXNG_TOKEN, keys::SEARXNG_PASSWORD] {
        learn_credential(key.name, &settings.get(key).unwrap_or_default());
    }
    Ok(())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// `None` for whatever is not a small file, such as a pipe that a password manager has put there.
fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    files::read_text(path).ok()?
}

fn learn_stored(agent: &Path) {
    let parsed = |path: &Path| document::value(path, &small_text(path)?).ok();
    for (provider, key) in parsed(&agent.join("keys.json")).unwrap_or_default().as_object().into_iter().flatten() {
        learn_credential(&format!("{provider}_key"), key.as_str().unwrap_or_default());
    }
    for path in STORES.iter().map(|name| agent.join(name)).chain(entries(&agent.join("mcp-tokens"))) {
        let may_hold_one = |text: &String| {
            text.split(|letter: char| letter == ':' || letter.is_whitespace()).any(signs::is_secret_name)
        };
        if let Some(stored) = small_text(&path).filter(may_hold_one).and_then(|text| document::value(&path, &text).ok())
        {
            learn_json("", &stored);
        }
    }
    for credential in inherited::credentials(&agent.join("agent.db")) {
        learn_json("", &credential.data);
    }
}

/// Learns the credentials in a stored record by the names of its fields.
pub fn learn_json(name: &str, value: &Value) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| learn_json(name, field)),
        Value::Array(items) => items.iter().for_each(|item| learn_json(name, item)),
        Value::String(text) if TOKEN_FIELDS.contains(&name) => learn_credential(&format!("{name}_token"), text),
        Value::String(text) => {
            // A setting may name a variable or a command in place of the value.
            let is_reference = text.starts_with('!')
                || text.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_');
            if !is_reference || signs::looks_random(text) && !text.starts_with('!') {
                learn_variable(name, text);
            }
        }
        _ => {}
    }
}

/// For a value that is given to a program or sent in a header. An ordinary word stays what it is.
pub fn learn_variable(name: &str, value: &str) {
    let value = ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
    if signs::reach(name, value) == Reach::Everywhere && signs::is_real_key(value) {
        add("", value, name);
    }
    learn_within(name, value);
}

pub fn learn_credential(name: &str, value: &str) {
    if signs::is_real_key(value.trim()) {
        add("", value.trim(), name);
    }
}

/// Learns from a file that is about to be shown, if it holds variables or private keys. Then no part of it, and no later
/// use of what it holds, gives a secret away. This blocks.
pub fn learn_file(path: &Path) {
    let Some(text) = super::is_on().then(|| small_text(path)).flatten() else { return };
    if dotenv::is_one(path) {
        // A key that is commented out usually still works.
        let lines = text.lines().filter_map(|line| Assignment::of(line.trim_start_matches(['#', ' ', '\t'])));
        learn_variables(&lines.filter(|it| !it.name.contains(' ')).collect::<Vec<_>>(), true);
    }
    learn_private_keys(&text);
}

fn learn_private_keys(text: &str) {
    let mut spans = Vec::new();
    let mut reached = 0;
    for (at, keyword) in text.match_indices(pem::KEYWORD) {
        if at >= reached {
            reached = pem::find(text, at..at + keyword.len(), &mut spans);
        }
    }
    for hiding::Span { range, cover } in spans.into_iter().filter(|span| span.range.len() >= 8) {
        state_mut().known.add("", &text[range], cover);
    }
}

/// In a file of them, a token is a secret under any name.
fn learn_variables(variables: &[Assignment], is_file: bool) {
    for &Assignment { name, lead, value } in variables {
        let is_token = || {
            value.len() >= 20
                && !value.contains([' ', ':', ','])
                && signs::looks_random(value)
                && !signs::is_path(value)
        };
        let reach = match signs::reach(name, value) {
            Reach::Nowhere
                if is_file && !signs::is_describing_name(name) && is_token() && !signs::is_stand_in(value) =>
            {
                Reach::Everywhere
            }
            _ if value.contains(pem::BEGIN) => Reach::Nowhere,
            reach => reach,
        };
        // A database whose password is its own name must stay nameable.
        let is_also_public = || {
            variables.iter().any(|other| {
                other.value == value
                    && !signs::is_secret_name(other.name)
                    && (signs::is_describing_name(other.name)
                        || other.name.ends_with("DB")
                        || other.name.ends_with("DATABASE"))
            })
        };
        match reach {
            Reach::Nowhere => {}
            Reach::Everywhere if !is_also_public() => value.lines().for_each(|line| learn_line(name, line)),
            _ => {
                add(lead, value, name);
                add(&format!("{name}="), value, name);
            }
        }
        learn_within(name, value);
    }
}

/// JSON and many languages print it with escapes.
fn learn_line(name: &str, line: &str) {
    if line.trim().len() >= 8 {
        add("", line.trim(), name);
        add("", &line.trim().replace('\\', "\\\\").replace('"', "\\\""), name);
    }
}

/// Whatever its name, a value may hold a private key, or be a URL with a password.
fn learn_within(name: &str, value: &str) {
    learn_private_keys(value);
    let Some((_, rest)) = value.split_once("://") else { return };
    if let Some(password) = assignments::password_in(rest).map(|range| &rest[range])
        && signs::reach("password", password) == Reach::Everywhere
    {
        add("", password, &format!("{name}_password"));
    }
}

fn add(lead: &str, value: &str, name: &str) {
    if !state().known.has(lead, value) {
        state_mut().known.add(lead, value, Cover::Named(name.into()));
    }
}
