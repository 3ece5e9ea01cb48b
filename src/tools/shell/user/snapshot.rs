//! What commands get of all that an rc file has defined.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::Regex;

use super::Variables;
use super::report::Report;
use crate::base::process::shell::Kind;
use crate::secrets;
use crate::shell::{Definitions, single_quoted};
use crate::tools::shell::{UNATTENDED, handover};

/// Each of these programs comes with a function of its own name, without which `conda activate` and the like fail.
const MANAGERS: &[&str] = &[
    "asdf",
    "conda",
    "fnm",
    "goenv",
    "jenv",
    "mamba",
    "micromamba",
    "mise",
    "nodenv",
    "plenv",
    "pyenv",
    "rbenv",
    "rvm",
];
/// Functions that the shell calls by itself, which no command line would show. The first is our own.
const SHELL_HOOKS: &[&str] = &["__omp_", "TRAP", "chpwd", "command_not_found_handle", "zsh_directory_name", "zshexit"];
/// Variables that belong to one shell or one terminal, or that change how a shell reads a command.
const SHELL_VARIABLES: &[&str] = &[
    "_",
    "BASHOPTS",
    "CDPATH",
    "COLUMNS",
    "ENV",
    "EXECIGNORE",
    "FPATH",
    "FUNCNAME",
    "GLOBIGNORE",
    "GPG_TTY",
    "HISTFILE",
    "HISTFILESIZE",
    "HISTSIZE",
    "IFS",
    "LINES",
    "NULLCMD",
    "OLDPWD",
    "PIPESTATUS",
    "POSIXLY_CORRECT",
    "PROMPT",
    "PROMPT_COMMAND",
    "PS0",
    "PS1",
    "PS2",
    "PS4",
    "PWD",
    "READNULLCMD",
    "SHELLOPTS",
    "SHLVL",
    "TMOUT",
];
/// The same, by the start of their names. The last are the tables of zsh's completion and of a large prompt theme.
const SHELL_VARIABLE_FAMILIES: &[&str] =
    &["BASH_", "DIRENV_", "__omp_", "chpwd_", "zsh_directory_name", "zshexit_", "_comp", "_p9k_"];
/// The folders of `PATH` that a version manager puts its own ahead of.
const SYSTEM_FOLDERS: &[&str] =
    &["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/opt/homebrew/bin"];
/// With these, a command may use a function without naming it.
const INDIRECT_WORDS: &[&str] = &["compgen", "eval", "functions", "source"];

/// The part of an rc file's definitions that commands get. It stays in our memory, where no command can change it.
#[derive(Default)]
pub struct Snapshot {
    pub(super) exports: Variables,
    /// Defines the shell's own variables and the functions.
    script: String,
    aliases: BTreeMap<String, String>,
    /// Of the functions and settings that `script` defines.
    names: HashSet<String>,
    /// The options that the functions were written for.
    options: Vec<String>,
    problems: Mutex<Vec<String>>,
}

impl Snapshot {
    /// Also tells the masking of secrets and the analysis of commands what it holds. This blocks.
    pub(super) fn new(mut report: Report, kind: Kind, cwd: &Path) -> Self {
        let own_path = env::var_os("PATH").unwrap_or_default();
        let path = merged_path(&own_path, report.exports.get("PATH").map_or("", String::as_str));
        let programs = programs_in(&path);
        keep_users_variables(&mut report, cwd);
        let shadows = drop_shadows(&mut report, &programs).into_iter().collect();
        Definitions { shadows, ..definitions(&report, &programs) }.make_known();

        let script = script(&report, kind);
        let mut exports: Variables = report.exports.into_iter().map(|(name, value)| (name, Some(value))).collect();
        if let Ok(Ok(path)) = env::join_paths(&path).map(OsString::into_string)
            && own_path != *path
        {
            exports.insert("PATH".into(), Some(path));
        }
        // A name in small letters is left over from the rc file's own work, and a command expects it to be unset.
        let settings = report.variables.into_keys().filter(|name| !name.contains(char::is_lowercase));
        let names = settings.chain(report.functions.into_keys()).collect();
        let snapshot = Self {
            exports,
            script,
            aliases: report.aliases,
            names,
            options: report.options,
            problems: Mutex::default(),
        };
        let unusable: Vec<_> = report.unusable.into_iter().filter(|name| is_users(name)).collect();
        if !unusable.is_empty() {
            let names = unusable.join(", ");
            snapshot.add_problem(format!("These of the rc file are left out, being too long or not UTF-8: {names}."));
        }
        snapshot
    }

    pub(super) fn add_problem(&self, problem: String) {
        self.problems.lock().push(problem);
    }

    pub(super) fn take_problems(&self) -> Vec<String> {
        std::mem::take(&mut self.problems.lock())
    }

    /// The script that defines what `command` may use. Most commands use nothing, and are spared the parsing.
    pub fn script_for(&self, command: &str, kind: Kind) -> Option<String> {
        let aliases = self.aliases_for(command);
        let mut script = if self.needs_script(command) { self.script.clone() } else { String::new() };
        if script.is_empty() && aliases.is_empty() {
            return None;
        }
        for (name, text) in aliases {
            script += &format!("alias -- {}={}\n", single_quoted(name), single_quoted(text));
        }
        if kind == Kind::Bash {
            script += "shopt -s expand_aliases\n";
        }
        Some(script)
    }

    /// The statement that runs the result of [`Self::script_for`], which is in the file `$_D`.
    pub fn loader(&self, kind: Kind) -> String {
        if kind != Kind::Zsh {
            return r#". "$_D""#.into();
        }
        // Functions that are defined this way keep these options, whichever the command has.
        let options: String = self.options.iter().map(|option| format!(" -o {option}")).collect();
        format!(r#"emulate zsh{options} -c '. "$_D"'"#)
    }

    /// Whether the command, or an alias in it, may use a function or one of the shell's own variables.
    pub fn needs_script(&self, command: &str) -> bool {
        let uses_definition = |text: &str| {
            let variables = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let is_defined = |word: &str| self.names.contains(word) || INDIRECT_WORDS.contains(&word);
            let sources = text.split(['\n', ';', '&', '|', '(']).any(|part| part.trim_start().starts_with(". "));
            sources || text.split(is_gap).chain(variables).any(is_defined)
        };
        !self.names.is_empty()
            && (uses_definition(command) || self.aliases_for(command).into_values().any(uses_definition))
    }

    /// Those that the command names, and those that they name. Any other could only disturb a script that it sources.
    fn aliases_for(&self, command: &str) -> BTreeMap<&str, &str> {
        static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m-u)(?:^|[;&|({])[ \t]*(?:function[ \t]+([\w.:-]+)|([\w.:-]+)[ \t]*\(\))")
                .expect("it is valid")
        });
        let mut used = BTreeMap::new();
        let mut pending = vec![command];
        while let Some(text) = pending.pop() {
            for (name, text) in text.split(is_gap).filter_map(|word| self.aliases.get_key_value(word)) {
                if used.insert(name.as_str(), text.as_str()).is_none() {
                    pending.push(text);
                }
            }
        }
        if used.is_empty() {
            return used;
        }
        // An alias would win over a function of its name that the command defines.
        for definition in DEFINITION.captures_iter(command) {
            let (_, [name]) = definition.extract();
            used.remove(name);
        }
        used
    }
}

/// Whether it cannot be part of the name of an alias or a function.
fn is_gap(letter: char) -> bool {
    letter.is_whitespace() || ";&|()<>{}`'\"\\=$/".contains(letter)
}

fn keep_users_variables(report: &mut Report, cwd: &Path) {
    report.variables.retain(|name, _| is_users(name) && !report.exports.contains_key(name));
    report.exports.retain(|name, _| is_users(name));
    let all = report.exports.iter().chain(&report.variables);
    let all: Vec<_> = all.map(|(name, value)| (name.as_str(), value.as_str())).collect();
    secrets::learn_added_variables(&all, cwd);
    // The sandbox withholds the keys that are exported.
    let keys = secrets::key_variables();
    report.variables.retain(|name, _| !keys.contains(&name.into()));
}

/// A model that writes `rm` or `cd` expects the real one, and so does the analysis. Returns the dropped aliases.
fn drop_shadows(report: &mut Report, programs: &HashSet<String>) -> BTreeMap<String, String> {
    let is_free = |name: &str| !name.contains(is_gap) && !report.builtins.contains(name) && !programs.contains(name);
    let is_hook = |name: &str| SHELL_HOOKS.iter().any(|hook| name.starts_with(hook));
    let is_dropped = |name: &String| (!is_free(name) || is_hook(name)) && !MANAGERS.contains(&name.as_str());
    let functions: HashSet<_> =
        report.functions.extract_if(.., |name, _| is_dropped(name)).map(|(name, _)| name).collect();
    let aliases: BTreeMap<_, _> = report.aliases.extract_if(.., |name, _| !is_free(name)).collect();
    // After `alias rm=trash del=rm`, `del` must not become the real `rm`.
    let program_of = |text: &str| text.split_whitespace().next().unwrap_or_default().to_owned();
    for text in report.aliases.values_mut() {
        let mut expanded = HashSet::new();
        while let Some((name, meant)) = aliases.get_key_value(&program_of(text))
            && expanded.insert(name)
        {
            *text = text.replacen(name, meant, 1);
        }
    }
    report.aliases.retain(|_, text| !functions.contains(&program_of(text)));
    aliases
}

fn definitions(report: &Report, programs: &HashSet<String>) -> Definitions {
    let variables = report.exports.iter().chain(&report.variables);
    Definitions {
        aliases: report.aliases.clone().into_iter().collect(),
        // A manager's function passes its arguments on to the program, and is judged as that.
        functions: report.functions.keys().filter(|name| !programs.contains(*name)).cloned().collect(),
        variables: variables.map(|(name, value)| (name.clone(), [value.clone()].into())).collect(),
        exported: report.exports.keys().cloned().collect(),
        ..Definitions::default()
    }
}

/// What omp was started with wins over the rc file: the user may have chosen another version or account since.
fn is_users(name: &str) -> bool {
    let is_shells =
        SHELL_VARIABLES.contains(&name) || SHELL_VARIABLE_FAMILIES.iter().any(|start| name.starts_with(start));
    let is_ours = handover::VARIABLES.contains(&name) || UNATTENDED.iter().any(|(ours, _)| *ours == name);
    !is_shells && !is_ours && env::var_os(name).is_none()
}

/// Our own folders keep their order, so an active virtual environment stays first. The rc file's further folders go
/// before the system's or after them, as it has put them.
fn merged_path(own: &OsStr, of_rc: &str) -> Vec<PathBuf> {
    let is_systems = |folder: &PathBuf| SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system));
    let mut merged: Vec<_> = env::split_paths(own).filter(|_| !own.is_empty()).collect();
    let mut place = merged.iter().position(is_systems).unwrap_or(merged.len());
    let mut is_ahead = true;
    // A relative folder would let a project supply its own `ls`.
    for folder in env::split_paths(of_rc).filter(|folder| folder.is_absolute()) {
        is_ahead &= !folder.ends_with("usr/bin");
        if merged.contains(&folder) {
            continue;
        }
        if is_ahead {
            merged.insert(place, folder);
            place += 1;
        } else {
            merged.push(folder);
        }
    }
    merged
}

fn programs_in(path: &[PathBuf]) -> HashSet<String> {
    let entries = path.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
    files.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn script(report: &Report, kind: Kind) -> String {
    let mut script = String::new();
    for (name, value) in &report.variables {
        match report.arrays.get(name) {
            Some(declaration) => script += declaration,
            None => script += &format!("{name}={}\n", single_quoted(value)),
        }
    }
    let functions: String = report.functions.values().map(String::as_str).collect();
    if kind == Kind::Zsh {
        script.extend(report.function_path.iter().map(|path| format!("FPATH={}\n", single_quoted(path))));
        return script + &functions;
    }
    // A function may have been defined while the option was on, and cannot be parsed without it.
    let afterwards = if report.options.is_empty() { "shopt -u extglob\n" } else { "" };
    format!("{script}shopt -s extglob\n{functions}{afterwards}")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_rc_files_folders_come_after_an_active_environment_and_before_the_systems() {
        let merged = |own: &str, of_rc| env::join_paths(merged_path(own.as_ref(), of_rc)).unwrap();
        assert_eq!(merged("/venv:/usr/bin", "/shims:.:/venv:/usr/bin:/late"), "/venv:/shims:/usr/bin:/late");
        assert_eq!(merged("/venv:/shims:/bin", "/shims:/venv:/shims:/bin"), "/venv:/shims:/bin");
    }
}
