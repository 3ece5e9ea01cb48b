//! ast-grep's patterns, each compiled for a language when the first file of it is met.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use ast_grep_language::{LanguageExt, SupportLang};

use super::{LANGUAGES, Language, template};

/// Matching recurses as deep as the pattern is.
const LONGEST: usize = 4000;

pub struct Pattern {
    source: String,
    compiled: [OnceLock<Result<Compiled, String>>; LANGUAGES.len()],
}

struct Compiled {
    pattern: ast_grep_core::Pattern,
    /// A text without this cannot match, and need not be parsed.
    literal: String,
}

/// Bytes of a text, and what takes their place.
pub type Rewrite = (Range<usize>, String);

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        ensure!(!source.trim().is_empty(), "The pattern is empty. Write code with $NAME for a node: `print($A)`.");
        ensure!(source.len() <= LONGEST, "The pattern is over {LONGEST} bytes. Put $$$ in place of long parts.");
        Ok(Self { source: source.trim().into(), compiled: Default::default() })
    }

    fn compiled(&self, language: Language) -> Option<&Compiled> {
        self.compiled[language.0].get_or_init(|| compile(&self.source, language.grammar())).as_ref().ok()
    }

    /// Why it is no pattern, for each language met in which it is none.
    pub fn problems(&self) -> Vec<&str> {
        self.compiled.iter().filter_map(|compiled| compiled.get()?.as_ref().err().map(String::as_str)).collect()
    }

    /// The lines of each match, counted from 0.
    pub fn find(&self, language: Language, text: &str) -> Vec<Range<usize>> {
        let Some(Compiled { pattern, .. }) = self.compiled(language).filter(|it| text.contains(&it.literal)) else {
            return Vec::new();
        };
        let tree = language.grammar().ast_grep(text);
        let lines = |found: ast_grep_core::NodeMatch<_>| {
            let start = found.start_pos().line();
            let (last, column) = found.end_pos().byte_point();
            start..(last + usize::from(column > 0)).max(start + 1)
        };
        tree.root().find_all(pattern).map(lines).collect()
    }

    /// Of matches within each other, only the outermost is rewritten.
    pub fn rewrite(&self, language: Language, text: &str, out: &str) -> Result<Vec<Rewrite>> {
        let Some(Compiled { pattern, .. }) = self.compiled(language).filter(|it| text.contains(&it.literal)) else {
            return Ok(Vec::new());
        };
        template::check(&self.source, out)?;
        let tree = language.grammar().ast_grep(text);
        let mut edits = Vec::<Rewrite>::new();
        for found in tree.root().find_all(pattern) {
            // It leaves out a final `;` that the pattern does not have.
            let place = found.make_edit(pattern, &"");
            if edits.last().is_none_or(|(outer, _)| outer.end <= place.position) {
                edits.push((place.position..place.position + place.deleted_length, template::fill(out, &found, text)));
            }
        }
        Ok(edits)
    }
}

fn compile(source: &str, grammar: SupportLang) -> Result<Compiled, String> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$.:->".contains(c));
    let is_call = source.ends_with(')') && source.split_once('(').is_some_and(|(name, _)| is_name(name));
    // Outside a function, these grammars take a call for a declaration or a conversion.
    let opening = match grammar {
        SupportLang::C | SupportLang::Cpp if is_call => Some("void f() { int x ="),
        SupportLang::Go if is_call => Some("func f() {"),
        _ => None,
    };
    let pattern = match opening {
        Some(opening) => {
            ast_grep_core::Pattern::contextual(&format!("{opening} {source}; }}"), "call_expression", grammar)
        }
        None if grammar == SupportLang::Json => super::json::pattern(source),
        None => ast_grep_core::Pattern::try_new(source, grammar),
    };
    match pattern {
        Ok(pattern) if !pattern.has_error() => Ok(Compiled { literal: pattern.fixed_string().into(), pattern }),
        _ => Err(format!("`{source}` is not one whole node of {grammar}")),
    }
}
