//! Telling what somebody saved during a test or a build from what that wrote. The system does not say who writes a file,
//! so this goes by the kind of command and the kind of file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Call, IgnoreRules};
use crate::base::dirs::Dirs;
use crate::checks::{
    Check, Outline, Role, checks_in, is_in_output_folder, is_settings, is_test_support, package_script_of,
};
use crate::conversation::checks::CheckKind;
use crate::shell::{Command, Line};
use crate::workspace::changes::store::{Change, Origin, Repository, Source, Version};

const PROSE: [&str; 6] = ["adoc", "md", "mdx", "org", "rst", "tex"];
/// Compilers and bundlers write these with no line that says so.
const BUNDLED: [&str; 6] = [".cjs", ".css", ".d.ts", ".html", ".js", ".mjs"];
/// They change no file, or only those that they name.
const PLAIN_PROGRAMS: &str = ". cat cd echo export head mkdir printf rm set sleep source tail tee touch";
/// In an option, a variable or a target, these ask for files to be rewritten.
const REWRITING_WORDS: &str =
    "accept bless codegen fix fmt format gen generate insta overwrite record regen update write";
const SERVING_WORDS: [&str; 8] = ["--watch", "dev", "http.server", "runserver", "serve", "start", "uvicorn", "watch"];

/// How far scripts that call scripts are followed.
const DEEPEST: usize = 4;

/// A command line as it was given. It is analysed only if a file that people write has changed.
#[derive(Clone)]
pub struct CommandText {
    pub text: String,
    pub folder: PathBuf,
    pub dirs: Dirs,
}

/// What is known of a line that only tests, builds or serves.
struct Routine {
    builds: bool,
    /// What a server runs is not known, so it may make and format files.
    serves: bool,
}

/// Marks the changes that are probably not the call's. `own` are the paths that the turn has changed before.
pub fn mark(changes: &mut [Change], call: &Call, own: &HashSet<PathBuf>, repository: &Repository) {
    let Some(command) = &call.command else { return };
    let is_named = |path: &Path| call.paths.iter().any(|named| path.starts_with(named));
    let is_candidate = |change: &&mut Change| is_edit(change, &repository.root) && !is_named(&change.path);
    let candidates: Vec<_> = changes.iter_mut().filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let Some(routine) = command.routine(matches!(call.origin, Origin::Job { .. }), 0) else { return };
    let mut ignore_rules = IgnoreRules::of(&repository.root);
    for change in candidates {
        let path = &change.path;
        let may_be_made = change.from.is_none() && (routine.builds || routine.serves);
        let may_be_bundled = routine.builds && BUNDLED.iter().any(|ending| path.to_string_lossy().ends_with(ending));
        // A runner may write snapshots into the turn's new tests.
        let is_test = path.strip_prefix(&repository.root).is_ok_and(is_test_support);
        let may_be_formatted = (routine.serves || is_test) && own.contains(path);
        let is_generated =
            || repository.content(change.to).is_ok_and(|content| Outline::of(path, &content).is_generated);
        if !(may_be_made || may_be_bundled || may_be_formatted || ignore_rules.ignores(path) || is_generated()) {
            change.source = Some(Source::Saved);
        }
    }
}

/// Whether a file of a kind that people write has got new content.
fn is_edit(Change { path, from, to, source }: &Change, root: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(root) else { return false };
    let has_new_content = match (from, to) {
        (Some(Version::File { blob: old, .. }), Some(Version::File { blob: new, .. })) => old != new,
        (None, Some(Version::File { .. })) => true,
        _ => false,
    };
    if !has_new_content || matches!(source, Some(Source::Path(_))) {
        return false;
    }
    let ending = path.extension().unwrap_or_default();
    let is_written_by_people = match Role::of(inside, false) {
        Role::Source => true,
        // Tests keep their expected output beside them.
        _ if is_test_support(inside) => false,
        _ if PROSE.iter().any(|prose| ending == *prose) => true,
        _ if from.is_none() || ending == "json" || path.ends_with("go.mod") => false,
        Role::Markup | Role::Manifest => true,
        Role::Other => ending == "txt" || is_settings(inside),
    };
    is_written_by_people && !is_in_output_folder(inside, root)
}

impl CommandText {
    /// `None` if it may well be meant to change such files.
    fn routine(&self, is_job: bool, depth: usize) -> Option<Routine> {
        let words: Vec<_> = self.text.split_whitespace().collect();
        if depth > DEEPEST || words.iter().any(|word| asks_to_rewrite(word)) {
            return None;
        }
        let line = Line::parse(&self.text, &Dirs { cwd: self.folder.clone(), ..self.dirs.clone() });
        let checks = checks_in(&self.text, &self.folder, &self.dirs);
        let mut routine = None;
        for (index, command) in line.commands.iter().enumerate() {
            let is_plain = command.program().is_some_and(|name| PLAIN_PROGRAMS.split(' ').any(|plain| plain == name));
            if is_plain || command.only_reads() || line.wrapped_by(index).is_some() {
                continue;
            }
            let routine = routine.get_or_insert(Routine { builds: false, serves: false });
            // A shell script or a `make` target may do anything besides.
            let is_runner = |check: &&Check| {
                let is_direct = !check.runner.is_empty() && check.command.contains(&check.runner);
                is_direct && check.kind != CheckKind::Program && is_of(check, command)
            };
            if is_job && command.arguments().iter().any(|word| SERVING_WORDS.contains(&&*word.text)) {
                routine.serves = true;
            } else if let Some((text, folder)) = package_script_of(command, command.folder().unwrap_or(&self.folder)) {
                let inner = Self { text, folder, dirs: self.dirs.clone() }.routine(is_job, depth + 1)?;
                routine.builds |= inner.builds;
                routine.serves |= inner.serves;
            } else {
                routine.builds |= checks.iter().find(is_runner)?.kind == CheckKind::Build;
            }
        }
        routine
    }
}

fn asks_to_rewrite(word: &str) -> bool {
    let is_path = word.contains(['/', '.']) && !word.contains('=');
    let word = word.to_lowercase();
    let is_sign = |part: &str| part.starts_with("update") || REWRITING_WORDS.split(' ').any(|sign| sign == part);
    word == "-u" || (!is_path && word.split(|letter: char| !letter.is_alphanumeric()).any(is_sign))
}

/// A check's text also holds the wrappers of its command.
fn is_of(check: &Check, command: &Command) -> bool {
    let written = command.written();
    Vec::from_iter(check.command.split_whitespace()).ends_with(&Vec::from_iter(written.split_whitespace()))
}
