//! Source code as syntax trees. The grammars are constant data, so none costs anything before it is used.

mod json;
mod pattern;
mod structure;
mod template;

use std::path::Path;

use ast_grep_language::SupportLang;

pub use self::pattern::{Pattern, Rewrite};
pub use self::structure::{block, first_error, folds};

/// Those whose grammars are built in. ast-grep panics on its others.
const LANGUAGES: &[(SupportLang, &[&str])] = &[
    (SupportLang::Rust, &["rs"]),
    (SupportLang::TypeScript, &["ts", "mts", "cts"]),
    (SupportLang::Tsx, &["tsx"]),
    (SupportLang::JavaScript, &["js", "jsx", "mjs", "cjs"]),
    (SupportLang::Python, &["py", "pyi"]),
    (SupportLang::Go, &["go"]),
    (SupportLang::Java, &["java"]),
    (SupportLang::C, &["c"]),
    // A header may be either, and C++'s grammar reads nearly all C.
    (SupportLang::Cpp, &["cpp", "cc", "cxx", "c++", "hpp", "hh", "hxx", "h", "cu", "ino"]),
    (SupportLang::CSharp, &["cs"]),
    (SupportLang::Ruby, &["rb", "rake", "gemspec"]),
    (SupportLang::Php, &["php"]),
    (SupportLang::Bash, &["sh", "bash", "bats"]),
    (SupportLang::Json, &["json"]),
    (SupportLang::Yaml, &["yaml", "yml"]),
    (SupportLang::Html, &["html", "htm"]),
    (SupportLang::Css, &["css"]),
];

/// A larger file is generated, and its tree would take gigabytes.
pub const SIZE_LIMIT: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Language(usize);

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        let ending = path.extension()?;
        let is_it = |(_, endings): &(_, &[&str])| endings.iter().any(|known| ending.eq_ignore_ascii_case(known));
        LANGUAGES.iter().position(is_it).map(Self)
    }

    fn grammar(self) -> SupportLang {
        LANGUAGES[self.0].0
    }
}

/// What to say of `what`, which is in none of the languages.
pub fn unsupported(what: &str) -> String {
    let names: Vec<_> = LANGUAGES.iter().map(|(language, _)| language.to_string()).collect();
    format!("There is no grammar for {what}. There are: {}.", names.join(", "))
}
