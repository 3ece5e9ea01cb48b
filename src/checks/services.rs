//! The commands within a check that use a server, looked for in its scripts and `make` targets too.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::programs::Invocation;
use super::scripts::PackageScript;
use super::{is_among, reach};
use crate::base::dirs::Dirs;
use crate::conversation::checks::CheckKind;
use crate::shell::{Command, Line};

/// How far scripts that call scripts are followed.
const DEEPEST: usize = 4;
const CLIENTS: &str = "bazel bazelisk buck2 dmypy docker docker-compose kubectl mvnd podman ssh";
const DATABASE_TOOLS: &str = "alembic dbmate dropdb flyway goose liquibase mariadb mongorestore mongosh mysql pg_restore \
    psql redis-cli";

/// With the command's first words.
#[derive(Debug, PartialEq)]
pub enum ServiceUse {
    /// It hands its work to a server.
    Client(String),
    /// It may change a database.
    Database(String),
}

/// The first in a line that begins in `folder`. It reads the scripts that the line names.
pub fn service_use_in(text: &str, folder: &Path, dirs: &Dirs) -> Option<ServiceUse> {
    Search { dirs, seen: BTreeSet::new() }.in_line(text, folder, 0)
}

struct Search<'a> {
    dirs: &'a Dirs,
    /// The scripts that have been looked through.
    seen: BTreeSet<String>,
}

impl Search<'_> {
    fn in_line(&mut self, text: &str, folder: &Path, depth: usize) -> Option<ServiceUse> {
        if depth > DEEPEST || !self.seen.insert(format!("{}\n{text}", folder.display())) {
            return None;
        }
        let line = Line::parse(text, &Dirs { cwd: folder.into(), ..self.dirs.clone() });
        for (index, command) in line.commands.iter().enumerate() {
            if !command.only_reads() && line.wrapped_by(index).is_none() {
                let folder = command.folder().unwrap_or(folder);
                if let Some(found) = self.in_command(command, folder, depth) {
                    return Some(found);
                }
            }
        }
        let scripts = line.operands().scripts.into_iter().map(|path| (reach::read(&path), path));
        let is_shells = |(text, path): &(String, std::path::PathBuf)| {
            let first = text.lines().next().unwrap_or_default();
            path.extension().is_some_and(|ending| ending == "sh") || (first.starts_with("#!") && first.contains("sh"))
        };
        scripts.filter(is_shells).find_map(|(text, _)| self.in_line(&text, folder, depth + 1))
    }

    fn in_command(&mut self, command: &Command, folder: &Path, depth: usize) -> Option<ServiceUse> {
        let words: Vec<_> = command.words.iter().map(|word| &*word.text).collect();
        let (program, arguments) = words.split_first()?;
        let call = Invocation { program, arguments, document: None, folder };
        let name = call.name();
        // A script that calls `curl` has mostly started the server itself.
        if is_among(CLIENTS, name) || (name == "curl" && depth == 0) {
            return Some(ServiceUse::Client(name.into()));
        }
        if is_among(DATABASE_TOOLS, name) || migrates(&call) {
            return Some(ServiceUse::Database(words[..words.len().min(3)].join(" ")));
        }
        if let Some(script) = PackageScript::called_by(&call) {
            return script.texts(&call).iter().find_map(|text| self.in_line(text, &script.folder, depth + 1));
        }
        if !is_among("make gmake", name) {
            return None;
        }
        let folder = folder.join(call.value_of("-C").unwrap_or_default());
        let names = call.value_of("-f").into_iter().chain(["GNUmakefile", "makefile", "Makefile"]);
        let makefile = names.map(|name| reach::read(&folder.join(name))).find(|text| !text.is_empty())?;
        let mut targets = call.operands("-C -f -I");
        targets.retain(|target| !target.contains('=') && target.parse::<u32>().is_err());
        recipes(&makefile, targets).iter().find_map(|recipe| self.in_line(recipe, &folder, depth + 1))
    }
}

/// As `npm run db:migrate`, `manage.py migrate` and `prisma db push` do. A test of that name is only a test.
fn migrates(call: &Invocation) -> bool {
    let operands = call.operands("");
    let says_so =
        operands.iter().take(2).any(|word| word.starts_with("db:") || word.split(':').any(|it| it == "migrate"))
            || matches!(operands[..], ["db" | "database", "drop" | "push" | "reset" | "seed" | "upgrade", ..]);
    says_so && call.recognise().is_none_or(|it| it.kind != CheckKind::Tests || it.runner.is_empty())
}

/// The commands of these targets, or of the first, and of those that they depend on. Only plain variables are filled in.
fn recipes(makefile: &str, targets: Vec<&str>) -> Vec<String> {
    let text = makefile.replace("\\\n", " ");
    let mut variables = HashMap::from([("MAKE", "make")]);
    let mut rules: Vec<Rule> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let Some(command) = line.strip_prefix('\t') {
            if let Some(rule) = rules.last_mut() {
                rule.commands.push(command.trim_start_matches(['@', '-', '+', ' ']));
            }
        } else if let Some((name, value)) = line.split_once('=').filter(|(name, _)| !name.contains(": ")) {
            variables.insert(name.trim_end_matches([':', '?', '+', ' ']), value.trim());
        } else if let Some((names, rest)) = line.split_once(':') {
            let (needs, command) = rest.split_once(';').unwrap_or((rest, ""));
            rules.push(Rule { names, needs, commands: vec![command] });
        }
    }
    let mut waiting = targets;
    if waiting.is_empty() {
        waiting
            .extend(rules.iter().filter_map(|it| it.names.split_whitespace().next()).find(|it| !it.starts_with('.')));
    }
    let mut seen = BTreeSet::new();
    let mut commands = Vec::new();
    while let Some(target) = waiting.pop() {
        if seen.insert(target) {
            for rule in rules.iter().filter(|rule| rule.names.split_whitespace().any(|name| name == target)) {
                waiting.extend(rule.needs.split_whitespace());
                commands.extend(&rule.commands);
            }
        }
    }
    let filled_in = |command: &&str| {
        let mut command = (*command).to_owned();
        for (name, value) in &variables {
            command = command.replace(&format!("$({name})"), value).replace(&format!("${{{name}}}"), value);
        }
        command.replace("$$", "$")
    };
    commands.into_iter().map(filled_in).collect()
}

struct Rule<'a> {
    names: &'a str,
    needs: &'a str,
    commands: Vec<&'a str>,
}
