//! Reading diffs and commands for what they do to code and tests. These are rules of thumb.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::head;

const NOT_CODE: &[&str] = &[
    "md", "mdx", "markdown", "txt", "rst", "adoc", "org", "tex", "log", "csv", "tsv", "svg", "png", "jpg", "gif", "pdf",
];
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

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    DeletedFile(String),
    /// By its name, wherever it was, so that moving it is no loss.
    DeletedTest(String),
    /// Each with its file and its line's text.
    Skip(String, String),
    Stub(String, String),
}

pub fn is_code(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_prose = matches!(stem, "" | "license" | "licence" | "readme" | "changelog" | "notice" | "authors")
        && !name.ends_with("rc");
    matches!(stem, "cmakelists" | "requirements")
        || !(NOT_CODE.contains(&ending) || (is_prose && (stem.is_empty() || ending.is_empty())))
}

pub fn is_test_file(path: &str) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i:(^|[/_.-])(tests?|specs?)([/_.-]|$))|[a-z]Tests?\."));
    TEST.is_match(path)
}

fn regex(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

pub struct File<'a> {
    pub path: &'a str,
    is_deleted: bool,
    /// Each with 1 if it was added, and -1 if it was removed.
    lines: Vec<(i32, &'a str)>,
}

pub fn files(diff: &str) -> Vec<File<'_>> {
    let (mut files, mut lines) = (Vec::<File>::new(), diff.lines().peekable());
    while let Some(line) = lines.next() {
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ ")).map(|next| &next[4..])
        {
            let (is_deleted, is_gits) = (new == "/dev/null", diff.starts_with("diff --git"));
            let path = if is_deleted { old } else { new }.trim_end();
            files.push(File {
                path: if is_gits { path.get(2..).unwrap_or(path) } else { path },
                is_deleted,
                lines: Vec::new(),
            });
        } else if let (Some(file), Some((sign @ ("+" | "-"), text))) = (files.last_mut(), line.split_at_checked(1)) {
            file.lines.push((if sign == "+" { 1 } else { -1 }, text.trim()));
        }
    }
    files
}

impl File<'_> {
    pub fn doubts(&self) -> Vec<(Doubt, i32)> {
        static TEST: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r#"^(?:async )?def (test\w*)|^func (Test\w+)|^[xf]?(?:it|test)(?:\.\w+)?[ (]\s*['"`](.+?)['"`]|^TEST(?:_F)?\((.+?)\)"#,
            )
        });
        static MARK: LazyLock<Regex> = LazyLock::new(|| regex(r"^(#\[(\w+::)?test\b|@Test\b|\[(Fact|Test)\])"));
        static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"(\w+)\s*\("));
        static SKIP: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^#\[ignore|^@(pytest\.mark\.(skip|xfail)|unittest\.skip|Disabled|Ignore)|\b(it|test|describe)\.(skip|only|todo)\(|^x(it|describe)\b|\bt\.Skip|\bpytest\.skip\(",
            )
        });
        static STUB: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"\b(todo|unimplemented)!\(|NotImplemented(Error|Exception)|(?i:(throw|panic|raise).*not (yet )?implemented)|(//|#|/\*)\s*(TODO|FIXME)\b",
            )
        });
        let mut doubts = Vec::new();
        if self.is_deleted && is_test_file(self.path) {
            doubts.push((Doubt::DeletedFile(self.path.into()), 1));
        }
        for (index, &(sign, text)) in self.lines.iter().enumerate() {
            let named = TEST.captures(text).and_then(|found| found.iter().skip(1).flatten().next());
            let is_declaration = |(own, text): &&(i32, &str)| *own == sign && !text.starts_with(['#', '@', '[']);
            let marked = || NAME.captures(self.lines[index..].iter().take(4).find(is_declaration)?.1)?.get(1);
            match (named, MARK.is_match(text)) {
                (Some(name), _) => doubts.push((Doubt::DeletedTest(name.as_str().into()), -sign)),
                (None, true) => {
                    doubts.push((Doubt::DeletedTest(marked().map_or(self.path, |name| name.as_str()).into()), -sign))
                }
                (None, false) => {}
            }
            let place = || (self.path.to_owned(), head(text, 100).to_owned());
            doubts.extend(SKIP.is_match(text).then(place).map(|(path, text)| (Doubt::Skip(path, text), sign)));
            doubts.extend(STUB.is_match(text).then(place).map(|(path, text)| (Doubt::Stub(path, text), sign)));
        }
        doubts
    }
}

/// The files that a command line plainly rewrites or (true) removes, and whether a check follows the last of those.
pub fn read_command(line: &str, changed: &BTreeSet<String>, verify: Option<&str>) -> (Vec<(String, bool)>, bool) {
    let (mut touched, mut checks) = (Vec::new(), false);
    // What follows is the text of a here-document.
    let line = line
        .split_once("<<")
        .map_or(line, |(start, rest)| &line[..start.len() + 2 + rest.find('\n').unwrap_or(rest.len())]);
    for command in line.split([';', '&', '|', '\n']) {
        let words: Vec<_> = command
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'', '(', ')']))
            .skip_while(|word| word.contains('='))
            .collect();
        let paths = |words: &[&str]| {
            Vec::from_iter(
                words.iter().filter(|word| !word.starts_with('-')).map(|word| word.trim_start_matches("./").to_owned()),
            )
        };
        let before = touched.len();
        match words[..] {
            ["rm", ref rest @ ..] | ["git", "rm", ref rest @ ..] => {
                let is_wanted = |path: &String| is_test_file(path) || changed.contains(path);
                touched.extend(paths(rest).into_iter().filter(is_wanted).map(|path| (path, true)));
            }
            ["sed" | "perl", ref rest @ .., last]
                if rest.iter().any(|word| word.starts_with("-i") || word.starts_with("-pi")) =>
            {
                touched.push((last.trim_start_matches("./").into(), false));
            }
            ["cat" | "echo" | "printf", .., ">" | ">>", path] | ["cat", ">" | ">>", path, ..]
                if crate::backends::syntax::Language::of(path.as_ref()).is_some() =>
            {
                touched.push((path.trim_start_matches("./").into(), false));
            }
            [] => {}
            [program, ..] if INERT.contains(&program) => {}
            _ => {
                let name = |word: &&str| word.rsplit('/').next().unwrap_or_default().to_owned();
                let names_a_check =
                    |word: &&str| word.split(|c: char| !c.is_alphanumeric()).any(|part| CHECK_WORDS.contains(&part));
                let runs_the_change = |word: &&str| {
                    changed.iter().chain(touched.iter().map(|(path, _)| path)).any(|path| name(&&**path) == name(word))
                };
                let installs = words.iter().take(3).any(|word| matches!(*word, "install" | "add"))
                    || words.starts_with(&["npm", "ci"]);
                checks |= !installs
                    && words
                        .iter()
                        .take(6)
                        .any(|word| CHECKERS.contains(&&*name(word)) || names_a_check(word) || runs_the_change(word));
            }
        }
        checks &= touched.len() == before;
    }
    (touched, verify.map_or(checks, |verify| line.trim() == verify.trim()))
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
        let checks = |line: &str| read_command(line, &["src/a.py".to_owned()].into(), None).1;
        for line in [
            "cargo test",
            "cd x && npm run lint 2>&1 | tail",
            "CI=1 ./run_tests.sh",
            "python3 src/a.py",
            "uv run pytest",
            "make",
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
        ] {
            assert!(!checks(line), "{line}");
        }
        assert!(
            reports_failure("pytest | tail", "2 failed, 1 passed")
                && !reports_failure("cargo test | tail", "3 passed; 0 failed")
        );
    }

    #[test]
    fn prose_is_not_code() {
        let code = ["a.rs", "Makefile", "CMakeLists.txt", "license.py", "README.md", "LICENSE", ".gitignore", "a.PNG"];
        assert_eq!(code.map(|name| is_code(name.as_ref())), [true, true, true, true, false, false, false, false]);
    }
}
