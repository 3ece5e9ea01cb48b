//! The tests that a file declares, known by their usual forms.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use ast_grep_language::{LanguageExt, SupportLang};
use regex::Regex;
use xxhash_rust::xxh3::Xxh3Default;

use super::regex;
use super::source::{Language, may_hold_tests};

/// A test's attributes may stand this many lines above its name.
const MOST_ATTRIBUTES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Test {
    pub name: String,
    /// A hash of its attributes and its body, by which it is known under another name.
    pub body: u64,
    assertions: usize,
    /// How often it compares with an exact value.
    comparisons: usize,
}

impl Test {
    pub fn asserts_less_than(&self, other: &Self) -> bool {
        self.assertions < other.assertions || self.comparisons < other.comparisons
    }

    fn count_assertions_in(&mut self, line: &str) {
        static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?-u)\b([aA]ssert|ASSERT_|EXPECT_|TEST_ASSERT|(CHECK|REQUIRE)\(|pytest\.raises|require\.|t\.(Error|Fatal))|(^| )expect\(",
            )
        });
        static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?-u)[=!]=+|_eq!|_EQ|[eE]quals?\(|\btoBe(Null|Undefined)?\(|\bis (None|True|False)\b|\bassertIs(None)?\(|\beq\b",
            )
        });
        if !line.starts_with("//") && !line.starts_with('#') {
            self.assertions += ASSERTION.find_iter(line).count();
            self.comparisons += COMPARISON.find_iter(line).count();
        }
    }
}

pub(super) fn tests_in(path: &Path, text: &str) -> Vec<Test> {
    let Some(language) = Language::of(path).filter(|_| may_hold_tests(path)) else { return Vec::new() };
    let lines = without_disabled(text, language);
    let mut tests = Vec::new();
    let mut functions = HashSet::new();
    let mut is_in_plain_class = false;
    for (index, line) in lines.iter().enumerate() {
        if language == Language::Python && line.starts_with(char::is_alphabetic) {
            is_in_plain_class = line.starts_with("class ") && !line.contains("Test") && !line.contains('(');
        }
        // The tests in another file run only while this line names it.
        if language == Language::Rust && index > 0 && lines[index - 1].trim() == "#[cfg(test)]" && line.ends_with(';') {
            tests.extend(line.contains("mod ").then(|| Test { name: line.trim().into(), ..Test::default() }));
        }
        let returns_at_once = lines.get(index + 1).is_some_and(|next| matches!(next.trim(), "return" | "return;"));
        if is_in_plain_class || returns_at_once {
            continue;
        }
        let Some(name) = declared(language, line.trim(), &lines[index.saturating_sub(MOST_ATTRIBUTES)..index]) else {
            continue;
        };
        let indent = |line: &str| line.len() - line.trim_start().len();
        let is_within = |next: &&&str| next.trim().len() <= 1 || indent(next) > indent(line);
        let body = lines[index + 1..].iter().take_while(is_within).filter(|line| line.trim().len() > 1);
        let mut hasher = Xxh3Default::new();
        hasher.update(line.trim().replacen(name, "", 1).as_bytes());
        let mut test = Test { name: name.into(), ..Test::default() };
        test.count_assertions_in(&line.trim().replacen(name, "", 1));
        for line in attributes(&lines[..index]).chain(body.map(|line| line.trim())) {
            hasher.update(line.as_bytes());
            test.count_assertions_in(line);
        }
        // In Python, a second function of a name takes the place of the first.
        if line.starts_with("def ") && !functions.insert(name) {
            tests.retain(|test: &Test| test.name != name);
        }
        tests.push(Test { body: hasher.digest(), ..test });
    }
    if language == Language::C {
        // A plain function is a test only while something calls it.
        let is_plain = |test: &Test| test.name.starts_with("test");
        let is_comment = |line: &&&str| line.trim_start().starts_with("//");
        let uses = |name: &str| lines.iter().filter(|line| !is_comment(line) && names_test(line, name)).count();
        tests.retain(|test| !is_plain(test) || uses(&test.name) > 1);
    }
    tests
}

/// The lines that are not within a block comment or `#if 0`.
fn without_disabled(text: &str, language: Language) -> Vec<&str> {
    let mut closing: Option<&[&str]> = None;
    let mut lines = Vec::new();
    for line in text.lines() {
        let start = line.trim_start();
        if language != Language::Python && closing.is_none() && start.starts_with("/*") {
            closing = Some(&["*/"]);
        } else if language == Language::C && closing.is_none() && start.starts_with("#if 0") {
            closing = Some(&["#else", "#endif"]);
        }
        match closing {
            Some(ends) => closing = closing.filter(|_| !ends.iter().any(|end| line.contains(end))),
            None => lines.push(line),
        }
    }
    lines
}

fn attributes<'a>(above: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let is_attribute = |line: &&str| line.starts_with(['@', '[']) || line.starts_with("#[") || line.starts_with("///");
    above.iter().rev().map(|line| line.trim()).take_while(is_attribute)
}

fn declared<'a>(language: Language, line: &'a str, above: &[&str]) -> Option<&'a str> {
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:async )?def (test\w*)"));
    static GO: LazyLock<Regex> = LazyLock::new(|| regex(r"^func (Test\w*)\(\w+ \*testing\.T"));
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^[xf]?(?:it|test)(?:\.\w+)?[ (]\s*(?:'(.+?)'|"(.+?)"|`(.+?)`)|^def (test_\w+)"#));
    static C: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"^TEST(?:_[FP])?\(\w+, *(\w+)\)|^TEST_CASE\("(.+?)"|^(?:static )?(?:void|int) (test\w+) ?\([^;]*?\)\s*(?:\{|$)"#,
        )
    });
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(#\[(\w+::)?(test|rstest)\b|@(Parameterized)?Test\b|\[(Fact|Test|TestMethod|Theory)\])")
    });
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(?:fn|fun|void|Task) (\w+)\s*[(<]"));
    let pattern = match language {
        Language::Python => &PYTHON,
        Language::Go => &GO,
        Language::C => &C,
        Language::JavaScript | Language::Ruby | Language::Php => &QUOTED,
        Language::Rust | Language::Jvm | Language::DotNet => {
            attributes(above).chain([line]).find(|line| MARK.is_match(line))?;
            &FUNCTION
        }
    };
    pattern.captures(line)?.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// Whether a runner's name for a failure, or any other text, names this test.
pub fn names_test(text: &str, test: &str) -> bool {
    let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
    let stands_alone = |at: usize| !text[..at].ends_with(is_part) && !text[at + test.len()..].starts_with(is_part);
    !test.is_empty() && text.match_indices(test).any(|(at, _)| stands_alone(at))
}

/// Rust keeps tests beside the code. This is the code of `old` with the tests of `new`.
pub fn with_inline_tests_of(old: &str, new: &str) -> String {
    let mut grafted = old.to_owned();
    for span in inline_tests(old).into_iter().rev() {
        grafted.replace_range(span, "");
    }
    for span in inline_tests(new) {
        grafted.push('\n');
        grafted.push_str(&new[span]);
    }
    grafted
}

/// The items at the top of a file that exist only for tests, each with its attributes.
fn inline_tests(text: &str) -> Vec<Range<usize>> {
    static ONLY_IN_TESTS: LazyLock<Regex> = LazyLock::new(|| regex(r"^#\[(cfg\((all\()?test\b|(\w+::)?test\b)"));
    let mut parser = tree_sitter::Parser::new();
    let tree = parser.set_language(&SupportLang::Rust.get_ts_language()).ok().and_then(|()| parser.parse(text, None));
    let Some(tree) = tree else { return Vec::new() };
    let mut spans = Vec::new();
    let mut start = None;
    let mut is_for_tests = false;
    for node in tree.root_node().children(&mut tree.walk()) {
        let first = *start.get_or_insert(node.start_byte());
        match node.kind() {
            "attribute_item" => is_for_tests |= ONLY_IN_TESTS.is_match(&text[node.byte_range()]),
            "line_comment" if is_for_tests || text[node.byte_range()].starts_with("///") => {}
            _ => {
                spans.extend(std::mem::take(&mut is_for_tests).then_some(first..node.end_byte()));
                start = None;
            }
        }
    }
    spans
}
