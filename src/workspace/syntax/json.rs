//! Patterns for JSON, whose grammar has no names that could stand for `$NAME`. Marked strings do instead.

use std::borrow::Cow;

use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::meta_var::MetaVariable;
use ast_grep_core::tree_sitter::{StrDoc, TSLanguage};
use ast_grep_core::{Language, Pattern, PatternError};
use ast_grep_language::{LanguageExt, SupportLang};
use regex::{Captures, Regex};

const JSON: SupportLang = SupportLang::Json;
const MARK: &str = "\"\u{e000}";

/// A lone `"key": value` finds that pair in any object.
pub fn pattern(source: &str) -> Result<Pattern, PatternError> {
    let whole = Pattern::try_new(source, Marked).ok().filter(|pattern| !pattern.has_error());
    whole.map_or_else(|| Pattern::contextual(&format!("{{{source}}}"), "pair", Marked), Ok)
}

#[derive(Clone)]
struct Marked;

impl Language for Marked {
    fn pre_process_pattern<'q>(&self, query: &'q str) -> Cow<'q, str> {
        let token = Regex::new(r#""(?:\\.|[^"\\])*"|(\$+[A-Z0-9_]*)"#).expect("it is valid");
        token.replace_all(query, |found: &Captures| match found.get(1) {
            Some(name) => format!("{MARK}{}\"", name.as_str()),
            None => found[0].into(),
        })
    }

    fn extract_meta_var(&self, source: &str) -> Option<MetaVariable> {
        JSON.extract_meta_var(source.strip_prefix(MARK).and_then(|name| name.strip_suffix('"')).unwrap_or(source))
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        JSON.kind_to_id(kind)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        JSON.field_to_id(field)
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| StrDoc::try_new(source, Self))
    }
}

impl LanguageExt for Marked {
    fn get_ts_language(&self) -> TSLanguage {
        JSON.get_ts_language()
    }
}
