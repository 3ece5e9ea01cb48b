//! Lists, pipelines, branches and loops: which commands may run, and in which folders.

use std::time::Instant;

use tree_sitter::Node;

use super::grammar::{SUBSTITUTIONS, WORDS, children, has_substitution};
use super::{DEEPEST, Flow, Walk};
use crate::shell::{Assignment, Clarity, Command, Folders, Word, outputs};

impl Walk<'_> {
    pub(super) fn statement(&mut self, node: Node, folders: &Folders) -> Flow {
        // What follows `exit` is judged all the same.
        let unknown = Folders::from([None]);
        let folders = if folders.is_empty() { &unknown } else { folders };
        if self.state.depth > DEEPEST || Instant::now() > self.state.deadline {
            self.state.doubt(Clarity::Opaque);
            return Flow::staying(folders);
        }
        self.state.depth += 1;
        let flow = self.by_kind(node, folders);
        self.state.depth -= 1;
        flow
    }

    fn by_kind(&mut self, node: Node, folders: &Folders) -> Flow {
        if matches!(node.kind(), "list" | "pipeline" | "redirected_statement") {
            self.state.line.passages.push(self.source(node).into());
        }
        // With `extglob`, which an rc file may have set, this is a pattern, and the file that it matches is run.
        if node.kind() == "negated_command" && self.source(node).starts_with("!(") {
            self.state.doubt(Clarity::Opaque);
        }
        match node.kind() {
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
                self.command(&children(node), folders)
            }
            "variable_name" => Flow::staying(folders),
            "variable_assignment" | "file_redirect" | "herestring_redirect" => self.command(&[node], folders),
            "redirected_statement" => self.redirected(node, &[], folders),
            "list" => self.list(node, &[], folders),
            "pipeline" => self.pipeline(node, &[], folders),
            "for_statement" => self.for_loop(node, folders),
            "test_command" => self.test(node, folders),
            "comment" => self.comment(node, folders),
            "program" | "do_group" => self.sequence(node, folders),
            "compound_statement" if self.source(node).starts_with('{') => self.sequence(node, folders),
            "subshell" => {
                self.sequence(node, folders);
                Flow::staying(folders)
            }
            "if_statement" | "elif_clause" | "else_clause" | "while_statement" | "case_statement" | "case_item"
            | "negated_command" => self.branches(node, folders),
            kind if WORDS.contains(&kind) || SUBSTITUTIONS.contains(&kind) => {
                self.word(&[node], folders);
                Flow::staying(folders)
            }
            _ => {
                let is_unread = node.named_child_count() == 0 && has_substitution(self.source(node));
                let is_pattern = node.kind() == "extglob_pattern";
                self.state.doubt(match () {
                    () if is_unread => Clarity::Opaque,
                    () if is_pattern => Clarity::Clear,
                    () => Clarity::Intricate,
                });
                self.branches(node, folders)
            }
        }
    }

    pub(super) fn sequence(&mut self, node: Node, folders: &Folders) -> Flow {
        let mut flow = Flow::staying(folders);
        for child in children(node).into_iter().filter(Node::is_named) {
            let before = flow.either();
            self.state.piped = None;
            flow = self.statement(child, &before);
            if child.next_sibling().is_some_and(|next| next.kind() == "&") {
                flow = Flow::staying(&before);
            }
        }
        flow
    }

    /// Any part may run or not.
    fn branches(&mut self, node: Node, folders: &Folders) -> Flow {
        let mut flow = Flow::staying(folders);
        for child in children(node).into_iter().filter(Node::is_named) {
            let before = flow.either();
            flow = Flow { success: self.statement(child, &before).either(), failure: before };
        }
        Flow::staying(&flow.either())
    }

    /// The grammar hangs the redirections of a list's or a pipeline's last command on the whole.
    fn with_redirections(&mut self, node: Node, redirections: &[Node], folders: &Folders) -> Flow {
        if redirections.is_empty() {
            return self.statement(node, folders);
        }
        match node.kind() {
            "list" => self.list(node, redirections, folders),
            "pipeline" => self.pipeline(node, redirections, folders),
            "redirected_statement" => self.redirected(node, redirections, folders),
            "command" => self.command(&[&children(node), redirections].concat(), folders),
            _ => {
                let flow = self.statement(node, folders);
                self.command(redirections, folders);
                flow
            }
        }
    }

    fn redirected(&mut self, node: Node, more: &[Node], folders: &Folders) -> Flow {
        let parts = [&children(node), more].concat();
        match node.child_by_field_name("body") {
            Some(body) => self.with_redirections(body, &parts[1..], folders),
            None => self.command(&parts, folders),
        }
    }

    fn list(&mut self, node: Node, redirections: &[Node], folders: &Folders) -> Flow {
        let parts = children(node);
        let mut flow = Flow::staying(folders);
        let mut operator = "";
        for (index, &part) in parts.iter().enumerate() {
            match part.kind() {
                "&&" | "||" => operator = part.kind(),
                "comment" => _ = self.comment(part, folders),
                _ => {
                    flow = self.joined(flow, operator, part, if index + 1 == parts.len() { redirections } else { &[] })
                }
            }
        }
        flow
    }

    /// The flow once `node` has followed `operator`.
    pub(super) fn joined(&mut self, before: Flow, operator: &str, node: Node, redirections: &[Node]) -> Flow {
        self.state.piped = None;
        let (taken, skipped) = match operator {
            "||" => (&before.failure, &before.success),
            "&&" => (&before.success, &before.failure),
            _ => (&before.success, &Folders::new()),
        };
        let after = self.with_redirections(node, redirections, if taken.is_empty() { skipped } else { taken });
        match operator {
            _ if taken.is_empty() => before,
            "||" => Flow { success: &after.success | skipped, ..after },
            _ => Flow { failure: &after.failure | skipped, ..after },
        }
    }

    fn pipeline(&mut self, node: Node, redirections: &[Node], folders: &Folders) -> Flow {
        let stages: Vec<_> = children(node).into_iter().filter(Node::is_named).collect();
        for (index, &stage) in stages.iter().enumerate() {
            let first = self.state.line.commands.len();
            self.with_redirections(stage, if index + 1 == stages.len() { redirections } else { &[] }, folders);
            // After a here-document, the pipeline begins with its bar.
            let is_piped = index > 0 || self.source(node).starts_with('|');
            for command in &mut self.state.line.commands[first..] {
                command.is_piped |= is_piped;
            }
            // zsh runs the last stage itself, so a change of folder there lasts.
            let moves = |command: &Command| matches!(command.program(), Some("cd" | "pushd" | "popd"));
            if is_piped && self.state.is_zsh() && self.state.line.commands[first..].iter().any(moves) {
                self.state.doubt(Clarity::Opaque);
            }
        }
        Flow::staying(folders)
    }

    fn for_loop(&mut self, node: Node, folders: &Folders) -> Flow {
        let name = node.child_by_field_name("variable").map_or("", |name| self.source(name));
        let values: Vec<_> = node.children_by_field_name("value", &mut node.walk()).collect();
        let words = self.words(&values, folders);
        let guesses = outputs::all_guesses(words.iter()).filter(|guesses| !guesses.is_empty());
        self.state.variables.insert(name.into(), guesses);
        let assignments = vec![Assignment { name: name.into(), written: format!("{name}=…") }];
        self.state.add(Command { assignments, folders: folders.clone(), ..Command::default() });
        let Some(body) = node.child_by_field_name("body") else { return Flow::staying(folders) };
        Flow::staying(&(&self.statement(body, folders).either() | folders))
    }

    /// `[ … ]` and `[[ … ]]`.
    fn test(&mut self, node: Node, folders: &Folders) -> Flow {
        let is_program = !self.source(node).starts_with("[[");
        let mut words = vec![Word::plain("test")];
        let mut pending = children(node);
        pending.reverse();
        while let Some(part) = pending.pop() {
            let text = self.source(part);
            match part.kind() {
                kind if WORDS.contains(&kind) || SUBSTITUTIONS.contains(&kind) => {
                    words.push(self.word(&[part], folders))
                }
                _ if part.child_count() > 0 => pending.extend(children(part).into_iter().rev()),
                // Between single brackets these are the shell's own, whatever the grammar makes of them.
                _ if has_substitution(text)
                    || (is_program && text.contains(['<', '>', '&', '|', ';', '(', ')', '\n'])) =>
                {
                    self.state.doubt(Clarity::Opaque);
                }
                _ => words.push(Word::plain(text)),
            }
        }
        if self.source(node).contains('\n') {
            self.state.doubt(Clarity::Opaque);
        }
        // Between double brackets, numbers are compared by arithmetic on whatever their variables hold.
        let compares = |word: &Word| ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"].contains(&&*word.text);
        if !is_program && words.iter().any(compares) {
            self.state.doubt(Clarity::Intricate);
        }
        self.state.add(Command { words, folders: folders.clone(), ..Command::default() })
    }

    /// To bash, `#` begins a comment only where a word could begin.
    fn comment(&mut self, node: Node, folders: &Folders) -> Flow {
        let mut before = self.text[..node.start_byte()].chars().rev();
        let begins_word = before.next().is_none_or(|letter| " \t\n;&|(".contains(letter));
        if !begins_word || before.next() == Some('\\') {
            self.state.doubt(Clarity::Opaque);
        }
        Flow::staying(folders)
    }
}
