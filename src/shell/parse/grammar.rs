//! Getting a tree from the bash grammar, and the kinds of node in it.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::Instant;

use ast_grep_language::{LanguageExt, SupportLang};
use regex::{Captures, Regex};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

const LONGEST_LINE: usize = 1 << 20;

pub const SUBSTITUTIONS: &[&str] =
    &["command_substitution", "process_substitution", "arithmetic_expansion", "expansion"];
pub const WORDS: &[&str] = &[
    "ansi_c_string",
    "brace_expression",
    "command_name",
    "concatenation",
    "number",
    "raw_string",
    "simple_expansion",
    "string",
    "translated_string",
    "variable_name",
    "word",
];

/// `None` if the text is too long, or the time runs out.
pub fn tree(text: &str, deadline: Instant) -> Option<Tree> {
    if text.len() > LONGEST_LINE || Instant::now() > deadline {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&SupportLang::Bash.get_ts_language()).ok()?;
    let mut watch = |_: &ParseState| match Instant::now() > deadline {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

/// Respells what models often write and the grammar cannot read: a lone `-`, and `2>&1 |` or `;` after the start of a
/// here-document. Words are still read from the text as it was.
pub fn respell(text: &str) -> String {
    static AFTER_DOCUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)(<<-? *['"]?\w+['"]?)( 2>&1 \||; )"#).expect("it is valid"));
    let text = text.replace(" - ", " . ");
    if !text.contains("<<") {
        return text;
    }
    let respell = |found: &Captures| [&found[1], if &found[2] == "; " { "&&" } else { "      |" }].concat();
    AFTER_DOCUMENT.replace_all(&text, respell).into_owned()
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub fn has_substitution(text: &str) -> bool {
    ["$(", "`", "<(", ">(", "${", "$["].iter().any(|opening| text.contains(opening))
}
