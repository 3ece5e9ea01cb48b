//! Finding the checks in a command line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::finder::{Finder, Found};
use super::is_among;
use super::programs::{Recognised, Scope};
use super::selection::Selection;
use crate::base::dirs::Dirs;
use crate::base::paths::lexical;
use crate::conversation::checks::CheckKind;
use crate::shell::{Destination, Line, Place, Stage, quoted};

/// A longer line is a script, of which only the start is looked at.
const MOST_STAGES: usize = 500;
const LONGEST_ASSIGNMENTS: usize = 4096;
/// What follows them may depend on them.
const PREPARERS: [&str; 4] = ["source", ".", "export", "unset"];

/// A command of a line that tests, builds or runs code.
#[derive(Debug)]
pub struct Check {
    /// As written, without its redirections.
    pub command: String,
    pub kind: CheckKind,
    pub scope: Scope,
    pub selection: Selection,
    /// Empty unless it is a test runner or a build tool itself.
    pub runner: String,
    pub folder: PathBuf,
    /// Its arguments as paths, whether or not they are any.
    pub operands: Vec<PathBuf>,
    /// A line that runs it again from the working directory, with whatever prepared for it.
    pub script: Option<String>,
    /// Whether it hides the status of what does the checking, as `bash -c 'pytest | tail'` does.
    pub is_masked: bool,
    /// Whether it runs between `git stash` and the way back, and so on other code.
    pub is_stashed: bool,
    /// The files that the rest of the line plainly changes or removes.
    pub changed_later: Vec<PathBuf>,
    /// Whether the line ends with 0 only if this does.
    pub decides: bool,
    /// Whether it is all of its line.
    pub is_alone: bool,
    pub place: Option<Place>,
}

/// The checks of a line that begins in `folder`, in order. It reads the scripts that they name.
pub fn checks_in(text: &str, folder: &Path, dirs: &Dirs) -> Vec<Check> {
    checks_at_depth(text, folder, dirs, 0)
}

pub(super) fn checks_at_depth(text: &str, start: &Path, dirs: &Dirs, depth: usize) -> Vec<Check> {
    let stages = Stage::all_in(text);
    let is_alone = stages.len() == 1;
    let mut checks: Vec<Check> = Vec::new();
    // Each change of folder, with the subshell in which it holds.
    let mut moves: Vec<(Option<Range<usize>>, PathBuf)> = Vec::new();
    let mut preparation = Vec::from_iter((start != dirs.cwd).then(|| format!("cd {}", quoted(&dirs.shorten(start)))));
    let mut is_stashed = false;
    let mut assignments = String::new();
    // What the stage before has printed into a pipe.
    let mut piped = None;
    for stage in stages.into_iter().take(MOST_STAGES) {
        moves.retain(|(subshell, _)| subshell.as_ref().is_none_or(|span| span.contains(&stage.start)));
        let folder = moves.last().map_or(start, |(_, folder)| folder).to_owned();
        let line = Line::parse(&format!("{assignments}{}", stage.text), &Dirs { cwd: folder.clone(), ..dirs.clone() });
        let Some(main) = line.main_command() else { continue };
        let command = &line.commands[main];
        if !checks.is_empty() {
            let changed = plainly_changed(&stage, text, &folder, dirs);
            for check in &mut checks {
                check.changed_later.extend(changed.iter().cloned());
            }
        }
        let words: Vec<_> = command.own_arguments().iter().map(|word| &*word.text).collect();
        let document = stage.document.clone().or(piped.take());
        if stage.place.as_ref().is_some_and(|place| matches!(place.output, Destination::Pipe { .. })) {
            piped = match command.program() {
                Some("cat") => document.clone(),
                Some("echo" | "printf") => Some(words.join(" ").replace("\\n", "\n")),
                _ => None,
            };
        }
        match (command.program(), &words[..]) {
            (Some("git"), ["stash", "pop" | "apply", ..]) => is_stashed = false,
            (Some("git"), ["stash", rest @ ..]) => is_stashed |= !matches!(rest, ["list" | "show" | "drop", ..]),
            (Some("cd" | "pushd"), _) => {
                let target = command.arguments().last().and_then(|word| command.paths(word)?.pop());
                moves.extend(target.map(|target| (stage.subshell.clone(), lexical(&target))));
                preparation.push(stage.text);
            }
            (program, _) if command.words.is_empty() || program.is_some_and(|name| PREPARERS.contains(&name)) => {
                let is_short = assignments.len() + stage.text.len() < LONGEST_ASSIGNMENTS;
                assignments.extend((command.words.is_empty() && is_short).then(|| format!("{}; ", stage.text)));
                preparation.push(stage.text);
            }
            _ => {
                if command.edited_in_place().next().is_some() {
                    continue;
                }
                let finder = Finder { line: &line, document: document.as_deref(), folder: &folder, dirs, depth };
                let Some(Found { recognised, selection, is_masked }) = finder.check_by(main) else { continue };
                let Recognised { kind, scope, runner } = recognised;
                // A loop's variable would be unset.
                let is_settled = !(stage.text.contains('$') && text[..stage.start].contains("for "));
                let script = [&preparation[..], std::slice::from_ref(&stage.text)].concat().join(" && ");
                preparation.extend((kind == CheckKind::Build && makes_files(&stage.text)).then(|| stage.text.clone()));
                checks.push(Check {
                    script: (document.is_none() && is_settled).then_some(script),
                    command: stage.text,
                    kind,
                    scope,
                    selection,
                    runner,
                    operands: words.iter().filter_map(|word| Some(folder.join(word.split("::").next()?))).collect(),
                    folder,
                    is_masked,
                    is_stashed,
                    changed_later: Vec::new(),
                    decides: stage.decides,
                    is_alone,
                    place: stage.place,
                });
            }
        }
    }
    checks
}

/// Whether a build leaves something that a later command may run, as against only checking types.
pub fn makes_files(build: &str) -> bool {
    let is_sign =
        |word: &str| is_among("make cmake ninja build compile tsc cc gcc g++ clang clang++ rustc javac", word);
    build.split([' ', ':', '/']).any(is_sign) && !build.contains("--noEmit")
}

fn plainly_changed(stage: &Stage, text: &str, folder: &Path, dirs: &Dirs) -> Vec<PathBuf> {
    let with_redirections = stage.place.as_ref().map_or(&*stage.text, |place| &text[place.span.clone()]);
    let operands = Line::parse(with_redirections, &Dirs { cwd: folder.into(), ..dirs.clone() }).operands();
    let destinations = operands.destinations.into_iter().map(|(_, place)| place);
    operands.changed.into_iter().chain(operands.removed).chain(operands.moved).chain(destinations).collect()
}

impl Check {
    /// The scripts and source files that the command names for running.
    pub fn entry_files(&self) -> &[PathBuf] {
        match &self.scope {
            Scope::Reach(entry) => &entry.files,
            Scope::Executable(file) => std::slice::from_ref(file),
            Scope::Everything | Scope::Language(_) => &[],
        }
    }
}
