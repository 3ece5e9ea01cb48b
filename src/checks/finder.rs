//! Looking through the wrappers and scripts of one command for the check within it.

use std::path::Path;

use super::line::{Check, checks_at_depth};
use super::programs::{Invocation, Recognised, Scope, kind_of_task};
use super::reach::{self, Entry};
use super::scripts::PackageScript;
use super::selection::Selection;
use super::source::Language;
use crate::base::dirs::Dirs;
use crate::conversation::checks::CheckKind;
use crate::shell::Line;

/// How far scripts that call scripts are followed.
const DEEPEST: usize = 3;
/// They end with a status of their own, whatever became of the command that they ran.
const MASKING_WRAPPERS: [&str; 5] = ["find", "script", "setsid", "trap", "watch"];

pub(super) struct Finder<'a> {
    pub line: &'a Line,
    /// What the command gets on its input.
    pub document: Option<&'a str>,
    pub folder: &'a Path,
    pub dirs: &'a Dirs,
    pub depth: usize,
}

pub(super) struct Found {
    pub recognised: Recognised,
    pub selection: Selection,
    pub is_masked: bool,
}

impl Finder<'_> {
    pub fn check_by(&self, index: usize) -> Option<Found> {
        let command = &self.line.commands[index];
        let words: Vec<_> =
            command.words.iter().map(|word| word.guesses().map_or(&*word.text, only(&word.text))).collect();
        let (program, arguments) = words.split_first()?;
        // As in `"$PYTHON" -m pytest`.
        let program = if program.contains('$') && arguments.first() == Some(&"-m") { "python" } else { program };
        let call = Invocation { program, arguments, document: self.document, folder: self.folder };
        let mut found = if let Some(script) = command.script(self.document) {
            self.strongest_in(&script, self.folder)?
        } else if let Some(script) = PackageScript::called_by(&call).filter(|_| !call.only_tells()) {
            self.check_by_package(&call, script)?
        } else if let Some(inner) = self.line.wrapped_by(index).filter(|_| !call.name().ends_with("sh")) {
            self.check_by(inner)?
        } else {
            self.plain(&call)?
        };
        let ignores_errors = call.name() == "make" && arguments.iter().any(|it| ["-i", "--ignore-errors"].contains(it));
        found.is_masked |= MASKING_WRAPPERS.contains(&call.name()) || ignores_errors;
        Some(found)
    }

    fn plain(&self, call: &Invocation) -> Option<Found> {
        let recognised = self.refined(call.recognise()?);
        let selection = match &recognised.scope {
            Scope::Reach(entry) => Selection::of(call, Some(entry.files.first().unwrap_or(&entry.folder))),
            Scope::Executable(file) => Selection::of(call, Some(file)),
            Scope::Everything if recognised.runner.is_empty() => Selection::all_in(self.folder),
            Scope::Everything | Scope::Language(_) => Selection::of(call, None),
        };
        Some(Found { recognised, selection, is_masked: false })
    }

    fn strongest_in(&self, script: &str, folder: &Path) -> Option<Found> {
        let checks = (self.depth < DEEPEST).then(|| checks_at_depth(script, folder, self.dirs, self.depth + 1))?;
        let Check { kind, scope, runner, selection, is_masked, decides, .. } =
            checks.into_iter().max_by_key(|check| check.kind)?;
        Some(Found { recognised: Recognised { kind, scope, runner }, selection, is_masked: is_masked || !decides })
    }

    fn check_by_package(&self, call: &Invocation, script: PackageScript) -> Option<Found> {
        let by_name = kind_of_task(&script.name);
        let named = |kind| Found {
            recognised: Recognised { kind, scope: Scope::Language(Language::JavaScript), runner: String::new() },
            selection: Selection::all_in(&script.folder),
            is_masked: false,
        };
        let Some(text) = &script.text else {
            // `yarn jest` runs a program, if there is no such script.
            let program = call.arguments.iter().position(|word| *word == script.name).and_then(|at| call.after(at));
            return by_name.map(named).or_else(|| self.plain(&program?));
        };
        match (self.strongest_in(text, &script.folder), by_name) {
            (Some(mut inner), Some(CheckKind::Tests)) if inner.recognised.kind == CheckKind::Program => {
                inner.recognised.kind = CheckKind::Tests;
                Some(inner)
            }
            (Some(inner), Some(kind)) if inner.recognised.kind == CheckKind::Program => {
                Some(Found { is_masked: inner.is_masked, ..named(kind) })
            }
            (Some(inner), _) => Some(inner),
            (None, kind) => {
                let only_tells = text.split(' ').any(|word| word.starts_with("--list") || word == "--version");
                kind.filter(|_| !Line::parse(text, self.dirs).only_reads() && !only_tells).map(named)
            }
        }
    }

    /// Tells a script by what is in it.
    fn refined(&self, mut recognised: Recognised) -> Recognised {
        let file = match &recognised.scope {
            Scope::Executable(file) => file.clone(),
            Scope::Reach(Entry { language: None, files, .. }) if files.len() == 1 => files[0].clone(),
            _ => return recognised,
        };
        let text = reach::read(&file);
        if text.is_empty() {
            return recognised;
        }
        let language = Language::of(&file).or_else(|| reach::language_of_script(&text));
        let inner =
            language.is_none().then(|| self.strongest_in(&text, self.folder)).flatten().map(|found| found.recognised);
        let is_named = recognised.kind != CheckKind::Program;
        recognised.scope = match inner {
            _ if recognised.kind == CheckKind::Lint => recognised.scope,
            Some(inner) if inner.kind != CheckKind::Program && inner.kind != CheckKind::Lint => {
                recognised.kind = if is_named { recognised.kind } else { inner.kind };
                Scope::Everything
            }
            _ if is_named && language.is_none() && !Line::parse(&text, self.dirs).only_reads() => Scope::Everything,
            _ => Scope::Reach(Entry { language, files: vec![file], code: String::new(), folder: self.folder.into() }),
        };
        recognised
    }
}

/// Takes a word's one probable value, such as that of `~/bin`, for its text.
fn only<'a>(text: &'a str) -> impl FnOnce(&'a [String]) -> &'a str {
    move |guesses| if let [guess] = guesses { guess } else { text }
}
