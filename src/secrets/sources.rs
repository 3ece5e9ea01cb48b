//! Learning which values are secrets: from the environment, from `.env` files, and from what omp stores.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::dotenv::{self, Assignment};
use super::hiding::{self, Cover};
use super::signs::{self, Reach};
use super::{assignments, inherited, list, pem, placeholder, settings_files, state, state_mut, withheld};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::config::{Settings, document, keys};

/// Larger files are neither keys nor lists of variables.
const LARGEST_FILE: u64 = 256 << 10;
/// What stands between a name and its value where shells, Python, JSON and YAML print them.
const SIGNS: [&str; 7] = ["=", "=\"", "='", "': '", "\": \"", ": ", ": '"];
/// Nearest the top first.
const MOST_FOLDERS: usize = 500;
const NOT_SOURCE: [&str; 7] = ["__pycache__", "build", "dist", "node_modules", "target", "vendor", "venv"];
/// In an agent folder. `auth.json` is where omp kept credentials before it had a database.
const STORES: [&str; 9] = [
    "auth.json",
    "chatgpt.json",
    "config.yaml",
    "config.yml",
    "mcp.json",
    ".mcp.json",
    "models.json",
    "models.yaml",
    "models.yml",
];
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
    let environment: Vec<_> = environment.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    learn_environment(&environment, &dirs.cwd);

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
    for path in entries(&root).filter(|path| path.extension().is_some_and(|ending| ending == "token")) {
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

/// Treats the variables that an rc file or an `.envrc` gives to commands as those of our own environment.
pub fn learn_added_variables(variables: &[(&str, &str)], folder: &Path) {
    withheld::remember_added(variables);
    if super::is_on() {
        learn_environment(variables, folder);
    }
}

fn learn_environment(environment: &[(&str, &str)], folder: &Path) {
    let leads: Vec<_> = environment.iter().map(|(name, _)| format!("{name}=")).collect();
    let variables = environment.iter().zip(&leads).map(|(&(name, value), lead)| Assignment { name, lead, value });
    learn_variables(&variables.collect::<Vec<_>>(), folder, false);
}

/// Learns the `.env` files of a monorepo's packages, which a search or a script may show without naming them. It looks
/// once, and not far. This blocks.
pub fn learn_project(dirs: &Dirs) {
    let Some(&root) = dirs.project_folders().last() else { return };
    if !super::is_on() || !state_mut().searched.insert(root.into()) {
        return;
    }
    let mut folders = VecDeque::from([dirs.cwd.clone(), root.into()]);
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        for entry in folder.read_dir().into_iter().flatten().flatten().take(MOST_FOLDERS) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((!name.starts_with('.') && !NOT_SOURCE.contains(&&*name)).then(|| entry.path()));
            } else if dotenv::is_one(name.as_ref()) {
                learn_file(&entry.path());
            }
        }
    }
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
            let mut words = text.split(|letter: char| letter == ':' || letter.is_whitespace());
            words.any(|word| signs::is_secret_name(word) || TOKEN_FIELDS.contains(&word.trim_matches('"')))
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
        Value::Object(fields) => {
            for (name, field) in fields {
                learn_json(name, field);
            }
        }
        Value::Array(items) => {
            // In a list of arguments, an option names what follows it.
            let mut option = None;
            for item in items {
                learn_json(option.unwrap_or(name), item);
                option = item.as_str().filter(|word| word.starts_with("--") && !word.contains('='));
            }
        }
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

/// Learns from a file that is about to be shown, if it holds variables, settings or private keys. Then no part of it, and no
/// later use of what it holds, gives a secret away. This blocks.
pub fn learn_file(path: &Path) {
    let Some(text) = super::is_on().then(|| small_text(path)).flatten() else { return };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match &*name {
        _ if dotenv::is_one(path) => learn_variables(&dotenv::assignments(&text), path.parent().unwrap_or(path), true),
        _ if (name.ends_with(".key") || name.ends_with(".token")) && !text.trim().contains(char::is_whitespace) => {
            learn_credential(&name, &text)
        }
        ".netrc" | "_netrc" => {
            let words: Vec<_> = text.split_whitespace().collect();
            for pair in words.windows(2).filter(|pair| pair[0] == "password") {
                learn_password("password ", pair[1], "NETRC_PASSWORD");
            }
        }
        ".pgpass" => {
            for (lead, password) in text.lines().filter_map(|line| line.rsplit_once(':')) {
                learn_password(&format!("{lead}:"), password, "PGPASS_PASSWORD");
            }
        }
        _ if settings_files::is_one(path) => {
            for password in settings_files::passwords(&text) {
                add(if password.is_distinct { "" } else { password.lead }, password.value, password.name);
            }
        }
        _ => {}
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

/// In a file of them, a token is a secret under any name. `folder` is where they are used.
fn learn_variables(variables: &[Assignment], folder: &Path, is_file: bool) {
    for &Assignment { name, lead, value } in variables {
        let reach = match signs::reach(name, value) {
            Reach::Nowhere if is_file && !signs::is_describing_name(name) && is_token(value) => Reach::Everywhere,
            _ if value.contains(pem::BEGIN) => Reach::Nowhere,
            reach => reach,
        };
        // A database or a package whose password is its own name must stay nameable.
        let is_also_a_name = || {
            let is_a_name =
                |name: &str| signs::is_describing_name(name) || name.ends_with("DB") || name.ends_with("DATABASE");
            variables
                .iter()
                .any(|other| other.value == value && !signs::is_secret_name(other.name) && is_a_name(other.name))
                || folder.iter().any(|part| part == value)
                || folder.join(value).exists()
        };
        match reach {
            Reach::Nowhere => {}
            Reach::Everywhere if !is_also_a_name() => {
                for line in value.lines() {
                    learn_line(name, line);
                }
            }
            _ => {
                add(lead, value, name);
                for sign in SIGNS {
                    add(&format!("{name}{sign}"), value, name);
                }
            }
        }
        learn_within(name, value);
    }
}

fn is_token(value: &str) -> bool {
    value.len() >= 20
        && !value.contains([' ', ',', ';'])
        && !value.contains("://")
        && signs::looks_random(value)
        && !signs::is_path(value)
        && !signs::is_stand_in(value)
}

/// It is hidden only after `lead` if it is short or a word.
fn learn_password(lead: &str, password: &str, name: &str) {
    match signs::reach("password", password) {
        Reach::Nowhere => {}
        Reach::WithItsName => add(lead, password, name),
        Reach::Everywhere => add("", password, name),
    }
}

/// JSON and many languages print it with escapes.
fn learn_line(name: &str, line: &str) {
    if line.trim().len() >= 8 {
        add("", line.trim(), name);
        add("", &line.trim().replace('\\', "\\\\").replace('"', "\\\""), name);
    }
}

/// Whatever its name, a value may hold a private key, or be an address or a connection string with a secret in it.
fn learn_within(name: &str, value: &str) {
    learn_private_keys(value);
    if let Some((_, rest)) = value.split_once("://") {
        if let Some((user, password)) = assignments::sign_in_of(rest) {
            learn_password(&format!("{user}:"), password, &format!("{name}_password"));
        }
        // Pages and repositories have ids in their addresses too, but no such names.
        let is_service = ["dsn", "rpc", "api", "hook"].iter().any(|word| name.to_lowercase().contains(word));
        let parts = rest.split(['/', '?', '&', '=', '@', ':']).filter(|part| !part.contains('.'));
        for part in parts.filter(|part| is_token(part) && (is_service || rest.contains(&format!("={part}")))) {
            add("", part, name);
        }
    }
    for (field, inner) in value.split(['?', '&', ';']).filter_map(|part| part.split_once('=')) {
        if !field.contains(' ') && signs::reach(field, inner) != Reach::Nowhere {
            learn_password(&format!("{field}="), inner, &format!("{name}_{}", field.trim_start_matches('-')));
        }
    }
}

fn add(lead: &str, value: &str, name: &str) {
    if !state().known.has(lead, value) {
        state_mut().known.add(lead, value, Cover::Named(name.into()));
    }
}
