//! What takes the place of a match. ast-grep's own templates indent the insides of strings too, which changes them.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_core::{Node, NodeMatch};
use ast_grep_language::SupportLang;
use regex::Regex;

type Source = StrDoc<SupportLang>;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$\$[A-Z0-9_]*|\$[A-Z_][A-Z0-9_]*").expect("it is valid"));
const LITERALS: &[&str] = &["string", "heredoc", "nowdoc", "text_block", "scalar"];

pub fn check(pattern: &str, out: &str) -> Result<()> {
    let is_captured = |used: &str| {
        used.trim_start_matches('$').starts_with(|c: char| c != '_')
            && VARIABLE.find_iter(pattern).any(|own| own.as_str() == used)
    };
    match VARIABLE.find_iter(out).find(|used| !is_captured(used.as_str())) {
        Some(used) => {
            bail!("`out` uses {}, which `{pattern}` does not capture under exactly that name.", used.as_str())
        }
        None => Ok(()),
    }
}

/// `out` with the match's captures, indented to stand where the match does in `text`.
pub fn fill(out: &str, found: &NodeMatch<Source>, text: &str) -> String {
    let margin = indentation(text, found.range().start);
    let out = out.replace('\n', &format!("\n{margin}")).replace(&format!("\n{margin}\n"), "\n\n");
    let capture = |used: &regex::Captures| {
        let name = used[0].trim_start_matches('$');
        let at = used.get(0).map_or(0, |whole| whole.start());
        let nodes = found
            .get_env()
            .get_match(name)
            .map_or_else(|| found.get_env().get_multiple_matches(name), |node| vec![node.clone()]);
        moved(&nodes, text, if out[..at].contains('\n') { indentation(&out, at) } else { margin })
    };
    VARIABLE.replace_all(&out, capture).into()
}

/// The text of a run of nodes, as on a line that is indented by `margin`.
fn moved(nodes: &[Node<Source>], text: &str, margin: &str) -> String {
    let (Some(first), Some(last)) = (nodes.first(), nodes.last()) else { return String::new() };
    let mut at = first.range().start;
    let end = last.range().end;
    let old = indentation(text, first.range().start);
    let is_literal =
        |node: &Node<Source>| LITERALS.iter().any(|word| node.kind().contains(word)) && node.text().contains('\n');
    let literals: Vec<_> = nodes.iter().flat_map(Node::dfs).filter(is_literal).map(|node| node.range()).collect();
    let start = at;
    let mut moved = String::new();
    for line in text[start..end].split_inclusive('\n') {
        let is_code =
            at > start && line != "\n" && !literals.iter().any(|bytes| bytes.contains(&(at - 1)) || bytes.start == at);
        moved.extend(line.strip_prefix(old).filter(|_| is_code).map_or(["", line], |rest| [margin, rest]));
        at += line.len();
    }
    moved
}

fn indentation(text: &str, at: usize) -> &str {
    let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..at];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
