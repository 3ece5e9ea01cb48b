//! Reading diffs for what they do to code and tests. These are rules of thumb.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::head;

const NOT_CODE: &[&str] = &[
    "md", "mdx", "markdown", "txt", "rst", "adoc", "org", "tex", "log", "csv", "tsv", "svg", "png", "jpg", "gif", "pdf",
];
/// Of files with no ending.
const BUILD_FILES: &[&str] = &["makefile", "dockerfile", "justfile", "gemfile", "rakefile", "build", "configure"];

/// The endings of what people write, as against what programs leave behind.
const SOURCE: &[&str] = &[
    "c", "cc", "cjs", "cpp", "cs", "css", "dart", "ex", "exs", "go", "h", "hpp", "hs", "java", "js", "jsx", "kt",
    "lua", "mjs", "php", "pl", "py", "rb", "rs", "scala", "sh", "svelte", "swift", "ts", "tsx", "vue", "zig",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    match name.rsplit_once('.') {
        None => {
            BUILD_FILES.contains(&&*name)
                || path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with("scripts"))
        }
        Some(("cmakelists" | "requirements", _)) => true,
        Some((stem, ending)) => !stem.is_empty() && !NOT_CODE.contains(&ending),
    }
}

pub fn is_source(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| SOURCE.contains(&ending))
}

pub fn is_test_file(path: &str) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i:(^|[/_.-])(tests?|specs?)([/_.-]|$))|[a-z]Tests?\."));
    TEST.is_match(path)
}

pub fn regex(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

pub struct File<'a> {
    pub path: &'a str,
    pub is_deleted: bool,
    /// Each with 1 if it was added, and -1 if it was removed.
    pub lines: Vec<(i32, &'a str)>,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_not_code() {
        let code = ["a.rs", "Makefile", "CMakeLists.txt", "license.py", "README.md", "LICENSE", ".gitignore", "a.PNG"];
        assert_eq!(code.map(|name| is_code(name.as_ref())), [true, true, true, true, false, false, false, false]);
    }
}
