//! Reading a command line for what it changes and whether it checks anything. These are rules of thumb.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::signs::regex;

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

#[derive(Default)]
pub struct Effects {
    pub rewrites: Vec<String>,
    pub removals: Vec<String>,
    /// After the last of the rewrites.
    pub checks: bool,
}

/// To run one of the `changed` files is a check too.
pub fn read(line: &str, changed: &BTreeSet<String>) -> Effects {
    let mut effects = Effects::default();
    let path = |word: &&str| word.trim_start_matches("./").to_owned();
    for words in commands(line) {
        let words: Vec<_> = words.iter().map(String::as_str).skip_while(|word| word.contains('=')).collect();
        let rewritten = match words[..] {
            ["rm", ref rest @ ..] | ["git", "rm", ref rest @ ..] => {
                effects.removals.extend(rest.iter().filter(|word| !word.starts_with('-')).map(path));
                None
            }
            ["sed" | "perl", ref rest @ .., last]
                if rest.iter().any(|word| word.starts_with("-i") || word.starts_with("-pi")) =>
            {
                Some(last)
            }
            ["cat" | "echo" | "printf", ..] => {
                words.iter().skip_while(|word| !matches!(**word, ">" | ">>")).nth(1).copied()
            }
            [program, ..] if !INERT.contains(&program) => {
                let name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
                let is_check = |word: &&str| {
                    CHECKERS.contains(&&*name(word))
                        || word.split(|c: char| !c.is_alphanumeric()).any(|part| CHECK_WORDS.contains(&part))
                        || changed.iter().chain(&effects.rewrites).any(|path| name(path) == name(word))
                };
                let installs = words.iter().take(3).any(|word| matches!(*word, "install" | "add"))
                    || words.starts_with(&["npm", "ci"]);
                effects.checks |= !installs && words.iter().take(6).any(is_check);
                None
            }
            _ => None,
        };
        effects.checks &= rewritten.is_none();
        effects.rewrites.extend(rewritten.as_ref().map(path));
    }
    effects
}

/// The words of each command, without their quotes, and without the text of here-documents.
fn commands(line: &str) -> Vec<Vec<String>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"<<-?\s*['"]?(?<end>\w+)['"]?|\d?>&\d|>>?|(?<next>[;&|()\n])|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"])+"#,
        )
    });
    let (mut commands, mut rest, mut terminator) = (vec![Vec::new()], line, None);
    while let Some(token) = TOKEN.captures(rest) {
        rest = &rest[token.get(0).map_or(rest.len(), |whole| whole.end())..];
        match (token.name("end"), token.name("next")) {
            (Some(end), _) => terminator = Some(end.as_str()),
            (_, Some(next)) => {
                commands.push(Vec::new());
                if let Some(end) = terminator.take_if(|_| next.as_str() == "\n") {
                    let text = rest.split_inclusive('\n').take_while(|line| line.trim() != end);
                    rest = rest[text.map(str::len).sum()..].trim_start().strip_prefix(end).unwrap_or_default();
                }
            }
            _ => commands.last_mut().into_iter().for_each(|words| words.push(token[0].replace(['"', '\''], ""))),
        }
    }
    commands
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
        let checks = |line: &str| read(line, &["src/a.py".to_owned()].into()).checks;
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
