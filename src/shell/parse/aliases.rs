//! Expanding the user's aliases. As in the shell, that is done to the text, so an alias may hold operators.

use std::time::Instant;

use tree_sitter::Node;

use super::grammar::{self, children};
use crate::shell::{Definitions, Word};

/// Aliases within aliases.
const DEEPEST: usize = 16;

pub struct Expander<'a> {
    definitions: &'a Definitions,
    deadline: Instant,
    /// The aliases whose text is being read, which are not expanded within it.
    active: Vec<&'a str>,
    /// The words of each command that began with an alias.
    pub uses: Vec<Vec<Word>>,
    /// Whether the shell may expand more than we have.
    pub is_doubtful: bool,
}

impl<'a> Expander<'a> {
    pub fn new(definitions: &'a Definitions, deadline: Instant) -> Self {
        Self { definitions, deadline, active: Vec::new(), uses: Vec::new(), is_doubtful: false }
    }

    pub fn expand(&mut self, text: &str) -> String {
        let aliases = &self.definitions.aliases;
        let is_gap = |letter: char| letter.is_whitespace() || ";&|()<>".contains(letter);
        if !text.split(is_gap).any(|word| aliases.contains_key(word)) {
            return text.into();
        }
        let tree = grammar::tree(&grammar::respell(text), self.deadline).filter(|_| self.active.len() < DEEPEST);
        let Some(tree) = tree else {
            self.is_doubtful = true;
            return text.into();
        };
        let mut expanded = String::new();
        let mut copied = 0;
        for node in command_names(tree.root_node(), text) {
            let Some((name, value)) = aliases.get_key_value(&text[node.byte_range()]) else { continue };
            if self.active.contains(&name.as_str()) {
                continue;
            }
            let parts = std::iter::successors(Some(node), Node::next_named_sibling);
            let words: Vec<_> =
                parts.map(|part| Word::plain(&text[part.byte_range()].replace(['\'', '"'], ""))).collect();
            // After `alias please='sudo '`, the next word is expanded as well.
            let is_next_an_alias = words.get(1).is_some_and(|next| aliases.contains_key(&next.text));
            self.is_doubtful |= value.ends_with([' ', '\t']) && is_next_an_alias;
            self.uses.push(words);
            self.active.push(name);
            expanded += &text[copied..node.start_byte()];
            expanded += &self.expand(value);
            self.active.pop();
            copied = node.end_byte();
        }
        expanded + &text[copied..]
    }
}

/// In the order in which they are written. What stands in backticks is a script of its own, which is read later.
fn command_names<'t>(root: Node<'t>, text: &str) -> Vec<Node<'t>> {
    let mut names = Vec::new();
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let is_in_backticks =
            node.kind() == "command_substitution" && text[node.byte_range()].trim_start().starts_with('`');
        if node.kind() == "command_name" {
            names.push(node);
        } else if !is_in_backticks {
            pending.extend(children(node).into_iter().rev());
        }
    }
    names
}
