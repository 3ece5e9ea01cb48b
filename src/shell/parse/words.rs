//! Joining the grammar's nodes into bash's words, and following the substitutions in them.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use super::grammar::{SUBSTITUTIONS, children};
use super::{DEEPEST, Walk};
use crate::shell::word::{self, Quoting, Surroundings};
use crate::shell::{Clarity, Folders, Word};

impl Walk<'_> {
    /// How many of these nodes touch, and so are one word to bash.
    pub(super) fn word_length(&self, nodes: &[Node]) -> usize {
        let touch = |pair: &&[Node]| self.text[pair[0].end_byte()..pair[1].start_byte()].replace("\\\n", "").is_empty();
        nodes.len().min(1) + nodes.windows(2).take_while(touch).count()
    }

    pub(super) fn words(&mut self, mut nodes: &[Node], folders: &Folders) -> Vec<Word> {
        let mut words = Vec::new();
        while !nodes.is_empty() {
            let (word, rest) = nodes.split_at(self.word_length(nodes));
            words.push(self.word(word, folders));
            nodes = rest;
        }
        words
    }

    pub(super) fn word(&mut self, nodes: &[Node], folders: &Folders) -> Word {
        let range = nodes[0].start_byte()..nodes[nodes.len() - 1].end_byte();
        // A number or `{name}` that touches a redirection belongs to that, and a letter that touches this word to it.
        let is_cut = self.text[range.end..]
            .trim_start_matches("\\\n")
            .starts_with(|next: char| !" \t\n;&|<>()`]}".contains(next));
        let is_quoted = nodes[0].parent().is_some_and(|parent| parent.kind().ends_with("_expression"));
        if is_cut && !is_quoted {
            self.state.doubt(Clarity::Opaque);
        }
        self.read(range, nodes, Quoting::None, folders)
    }

    pub(super) fn read(&mut self, range: Range<usize>, nodes: &[Node], quoting: Quoting, folders: &Folders) -> Word {
        let text = &self.text[range.clone()];
        let mut substitutions = HashMap::new();
        let mut pending = nodes.to_vec();
        while let Some(node) = pending.pop() {
            if SUBSTITUTIONS.contains(&node.kind()) {
                // Within quotes, the grammar counts the spaces before it.
                let source = self.source(node);
                let start = node.start_byte() + source.len() - source.trim_start().len();
                substitutions.insert(start.saturating_sub(range.start), node);
            } else {
                pending.extend(children(node));
            }
        }
        word::read(text, quoting, &mut InWord { walk: self, substitutions, range, folders })
    }

    /// Takes in the commands of `$(…)`, `<(…)`, `$((…))` or `${…}`. Gives its probable value.
    fn substitution(&mut self, node: Node, folders: &Folders) -> Option<Vec<String>> {
        let source = self.source(node).trim_start();
        if self.state.depth > DEEPEST {
            self.state.doubt(Clarity::Opaque);
            return None;
        }
        if matches!(node.kind(), "command_substitution" | "process_substitution") && !source.starts_with("$((") {
            self.state.depth += 1;
            self.state.piped = None;
            self.sequence(node, folders);
            self.state.depth -= 1;
            return self.state.piped.take().filter(|_| source.starts_with('$'));
        }
        let is_arithmetic = !source.starts_with("${");
        if is_arithmetic && source[1..].contains(|letter: char| letter.is_alphabetic() || "_$`".contains(letter)) {
            self.state.doubt(Clarity::Intricate);
        }
        // Quotes in here follow rules of their own, so everything that looks like a substitution is taken for one.
        let start = node.end_byte() - source.len() + 2;
        let inside = &self.text[start..node.end_byte()];
        let has_tricky_quotes = inside.contains('\'') || inside.contains("\\}") || inside.matches('"').count() % 2 == 1;
        let is_unbalanced = !is_arithmetic && inside.matches('}').count() != inside.matches("${").count() + 1;
        if has_tricky_quotes || is_unbalanced || inside.contains("<(") || inside.contains(">(") {
            self.state.doubt(Clarity::Opaque);
        }
        if node.kind() == "command_substitution" {
            self.state.doubt(Clarity::Opaque);
        }
        self.state.depth += 1;
        self.read(start..node.end_byte(), &children(node), Quoting::Document, folders);
        self.state.depth -= 1;
        is_arithmetic.then(|| vec!["0".into()])
    }
}

struct InWord<'w, 'a, 't> {
    walk: &'w mut Walk<'a>,
    /// By their offset in the word.
    substitutions: HashMap<usize, Node<'t>>,
    range: Range<usize>,
    folders: &'w Folders,
}

impl Surroundings for InWord<'_, '_, '_> {
    fn substitution(&mut self, at: usize) -> Option<(usize, Option<Vec<String>>)> {
        let is_whole = |node: &Node| (self.range.start + at + 3..=self.range.end).contains(&node.end_byte());
        let node = self.substitutions.remove(&at).filter(is_whole)?;
        Some((node.end_byte() - self.range.start, self.walk.substitution(node, self.folders)))
    }

    fn script(&mut self, script: &str) -> Option<Vec<String>> {
        self.walk.state.script(script, self.folders);
        self.walk.state.piped.take()
    }

    fn variable(&self, name: &str) -> Option<Vec<String>> {
        let state = &self.walk.state;
        if name == "PWD" {
            return self.folders.iter().map(|folder| Some(folder.as_ref()?.to_string_lossy().into())).collect();
        }
        let inherited = || {
            if let Some(values) = state.definitions.variables.get(name) {
                return Some(values.iter().cloned().collect());
            }
            let may_be_sourced = state.line.commands.iter().any(|it| matches!(it.program(), Some("source" | ".")));
            let value = std::env::var(name).ok().or((!may_be_sourced).then(String::new));
            value.map(|value| vec![value])
        };
        state.variables.get(name).cloned().unwrap_or_else(inherited)
    }

    fn is_zsh(&self) -> bool {
        self.walk.state.is_zsh()
    }

    fn doubt(&mut self, clarity: Clarity) {
        self.walk.state.doubt(clarity);
    }
}
