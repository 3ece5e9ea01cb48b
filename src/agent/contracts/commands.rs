//! Reading a command line for what it changes and whether it checks anything. These are rules of thumb.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::edits::Edit;
use super::signs::{is_source, is_test_file, regex};
use crate::shell::{Line, Word};

const CHECK_WORDS: &[&str] = &[
    "test",
    "tests",
    "check",
    "checks",
    "build",
    "lint",
    "verify",
    "typecheck",
    "clippy",
    "vet",
    "ci",
    "nextest",
    "unittest",
    "compile",
];
const CHECKERS: &[&str] = &[
    "pytest",
    "tox",
    "nox",
    "mypy",
    "pyright",
    "ruff",
    "tsc",
    "eslint",
    "biome",
    "jest",
    "vitest",
    "mocha",
    "rspec",
    "phpunit",
    "make",
    "ninja",
    "ctest",
    "gcc",
    "g++",
    "cc",
    "clang",
    "clang++",
    "rustc",
    "javac",
    "mvn",
    "gradle",
    "gradlew",
    "shellcheck",
    "bats",
    "py_compile",
];
/// They name files without running them.
const INERT: &[&str] = &[
    "cat", "ls", "echo", "printf", "grep", "rg", "git", "cd", "head", "tail", "wc", "sed", "awk", "find", "mkdir",
    "rm", "cp", "mv", "touch", "chmod", "diff", "which", "stat", "file", "tee", "test", "[", "true", "export", "sleep",
];

/// With these, git puts files in place that nobody has just written.
const GIT_SWITCHES: &[&str] = &["checkout", "clean", "merge", "pull", "rebase", "reset", "restore", "stash", "switch"];

#[derive(Default)]
pub struct Effects {
    rewrites: Vec<String>,
    switches_files: bool,
    /// After the last of the rewrites.
    pub checks: bool,
}

impl Effects {
    /// Whether a change that a command made is work on the code, and not its output.
    pub fn is_work(&self, edit: &Edit) -> bool {
        if self.rewrites.iter().any(|path| Path::new(&edit.path).ends_with(path)) {
            return true;
        }
        let is_notable = if edit.is_deleted() { is_test_file(&edit.path) } else { !edit.is_new() };
        is_notable && is_source(&edit.path) && !self.switches_files
    }
}

/// To run one of the `changed` files is a check too.
pub fn read(line: &Line, changed: &BTreeSet<String>) -> Effects {
    let mut effects = Effects::default();
    let path = |word: &Word| word.text.trim_start_matches("./").to_owned();
    for command in line.commands.iter().filter(|command| !command.is_transparent) {
        let program = command.program().unwrap_or_default();
        let subcommand = command.own_arguments().first().filter(|_| program == "git");
        effects.switches_files |= subcommand.is_some_and(|word| GIT_SWITCHES.contains(&&*word.text));
        let mut rewritten: Vec<_> = command.edited_in_place().map(path).collect();
        if matches!(program, "cat" | "echo" | "printf") {
            rewritten.extend(command.writes.iter().map(path));
        }
        if !rewritten.is_empty() {
            effects.checks = false;
            effects.rewrites.append(&mut rewritten);
        } else if !INERT.contains(&program) {
            let words: Vec<_> = command.words.iter().map(|word| &*word.text).collect();
            effects.checks |= is_check(&words, changed.iter().chain(&effects.rewrites));
        }
    }
    effects
}

fn is_check<'a>(words: &[&str], changed: impl Iterator<Item = &'a String> + Clone) -> bool {
    let name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
    let is_sign = |word: &&str| {
        CHECKERS.contains(&&*name(word))
            || word.split(|c: char| !c.is_alphanumeric()).any(|part| CHECK_WORDS.contains(&part))
            || changed.clone().any(|path| name(path) == name(word))
    };
    let installs =
        words.iter().take(3).any(|word| matches!(*word, "install" | "add")) || words.starts_with(&["npm", "ci"]);
    !installs && words.iter().take(6).any(is_sign)
}

/// A pipe or a second command hides the exit code of a check, which leaves its output to go by.
pub fn reports_failure(command: &str, output: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?m)\bFAIL(ED)?\b|^error\b|: error\b|\b[1-9]\d* (failed|failing|errors?)\b|^Traceback")
    });
    command.contains(['|', ';', '\n']) && FAILURE.is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_are_told_from_other_commands() {
        let dirs = crate::base::dirs::Dirs { cwd: "/project".into(), home: "/home".into(), agent: "/agent".into() };
        let checks = |line: &str| read(&Line::parse(line, &dirs), &["src/a.py".to_owned()].into()).checks;
        for line in [
            "cargo test",
            "cd x && npm run lint 2>&1 | tail",
            "CI=1 ./run_tests.sh",
            "python3 src/a.py",
            "uv run pytest",
            "make",
            "cat > b.py <<'END'\nrm x\nEND\npython3 b.py",
        ] {
            assert!(checks(line), "{line}");
        }
        for line in [
            "cat tests/a.py",
            "git checkout test",
            "npm ci",
            "pip install pytest",
            "test -f a",
            "make; sed -i s/a/b/ a.c",
            "date",
            "echo 'a; make'",
            "cat <<END\nmake\nEND",
        ] {
            assert!(!checks(line), "{line}");
        }
        assert!(
            reports_failure("pytest | tail", "2 failed, 1 passed")
                && !reports_failure("cargo test | tail", "3 passed; 0 failed")
        );
    }
}
