//! One simple command, with its assignments, redirections and here-document.

use std::ops::Range;

use tree_sitter::Node;

use super::grammar::children;
use super::{Flow, Walk};
use crate::shell::word::Quoting;
use crate::shell::{Assignment, Clarity, Command, Folders, Word};

/// Writing to these changes no file.
const SINKS: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr"];

/// A simple command while its parts are gathered.
#[derive(Default)]
struct Draft<'t> {
    command: Command,
    words: Vec<Node<'t>>,
    /// Where its parts are written.
    spans: Vec<Range<usize>>,
    document: Option<Word>,
    /// Where its line ends, if a here-document follows.
    line_end: Option<usize>,
    /// The rest of that line, which the grammar counts to the here-document, with the operator before it.
    sequels: Vec<(&'t str, Node<'t>)>,
}

impl Walk<'_> {
    /// A simple command, from its assignments, words and redirections in the order in which they are written.
    pub(super) fn command(&mut self, parts: &[Node], folders: &Folders) -> Flow {
        let input = self.state.piped.take();
        let mut draft = Draft::default();
        for &part in parts {
            self.command_part(part, &mut draft, folders);
        }
        if let (Some(first), Some(last)) = (parts.first(), parts.last()) {
            self.check_spacing(first.start_byte()..draft.line_end.unwrap_or(last.end_byte()), &draft.spans);
        }
        let mut command = Command { folders: folders.clone(), ..draft.command };
        command.words = self.words(&draft.words, folders);
        self.state.piped = input;
        self.state.document = draft.document;
        let mut flow = self.state.add(command);
        for (operator, statement) in draft.sequels {
            flow = self.joined(flow, operator, statement, &[]);
        }
        flow
    }

    fn command_part<'t>(&mut self, part: Node<'t>, draft: &mut Draft<'t>, folders: &Folders) {
        match part.kind() {
            "file_redirect" => return self.redirection(part, draft, folders),
            "heredoc_redirect" => return self.here_document(part, draft, folders),
            "herestring_redirect" => {
                let text = part.named_child(part.named_child_count().saturating_sub(1) as _);
                draft.document = text.map(|text| self.word(&[text], folders));
            }
            "variable_assignment" => {
                let assignment = self.assignment(part, folders);
                draft.command.assignments.push(assignment);
            }
            "subshell" | "ERROR" | "comment" => {
                self.state.doubt(Clarity::Intricate);
                self.statement(part, folders);
            }
            _ => draft.words.push(part),
        }
        draft.spans.push(part.byte_range());
    }

    /// The grammar skips a line break or an escaped space between words, where bash sees more than a gap.
    fn check_spacing(&mut self, whole: Range<usize>, spans: &[Range<usize>]) {
        let mut end = whole.start;
        for span in spans.iter().chain([&(whole.end..whole.end)]) {
            let gap = self.parsed.get(end..span.start).unwrap_or_default();
            if gap.replace("\\\n", "").contains(|letter| letter != ' ' && letter != '\t') {
                self.state.doubt(Clarity::Opaque);
            }
            end = span.end;
        }
    }

    fn assignment(&mut self, node: Node, folders: &Folders) -> Assignment {
        let name = node.child_by_field_name("name");
        let value = node.child_by_field_name("value");
        for intricate in [name, value].into_iter().flatten().filter(|it| matches!(it.kind(), "subscript" | "array")) {
            self.state.doubt(Clarity::Intricate);
            self.statement(intricate, folders);
        }
        let name = name.map_or("", |name| self.source(name));
        let guesses = match value {
            Some(value) if value.kind() == "array" => None,
            Some(value) => self.word(&[value], folders).guesses().map(<[_]>::to_vec),
            None => Some(vec![String::new()]),
        };
        let written = self.source(node);
        let stem = name.split('[').next().unwrap_or(name);
        let is_name = stem.starts_with(|first: char| !first.is_ascii_digit())
            && stem.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        // Else bash takes it for a program, or the value for the next word.
        let value_start = value.map_or(node.end_byte(), |value| value.start_byte());
        if !is_name || !self.text[..value_start].ends_with('=') {
            self.state.doubt(Clarity::Opaque);
        }
        self.state.variables.insert(name.into(), guesses);
        Assignment { name: name.into(), written: written.into() }
    }

    fn redirection<'t>(&mut self, node: Node<'t>, draft: &mut Draft<'t>, folders: &Folders) {
        let parts = children(node);
        draft.spans.extend(parts.iter().map(Node::byte_range));
        let operator = parts.iter().find(|part| !part.is_named()).map_or("", Node::kind);
        let mut targets: Vec<_> = node.children_by_field_name("destination", &mut node.walk()).collect();
        // The grammar takes the words that follow for more destinations.
        let length = if operator.ends_with("&-") { 0 } else { self.word_length(&targets) };
        draft.words.extend(targets.split_off(length));
        if targets.is_empty() {
            return;
        }
        let file = self.word(&targets, folders);
        let is_descriptor = operator.ends_with('&') && file.literal().is_some_and(|it| it.parse::<u8>().is_ok());
        if is_descriptor || file.literal().is_some_and(|path| SINKS.contains(&path)) {
            return;
        }
        if operator.ends_with(">>") {
            draft.command.appends.push(file.clone());
        }
        if operator == "<" { draft.command.reads.push(file) } else { draft.command.writes.push(file) }
    }

    fn here_document<'t>(&mut self, node: Node<'t>, draft: &mut Draft<'t>, folders: &Folders) {
        let parts = children(node);
        let part = |kind: &str| parts.iter().find(|part| part.kind() == kind).copied();
        let mut operator = "";
        let mut line_end = node.start_byte();
        for &part in parts.iter().take_while(|part| !matches!(part.kind(), "heredoc_body" | "heredoc_end" | "\n")) {
            line_end = part.end_byte();
            match part.kind() {
                "<<" | "<<-" | "heredoc_start" | "file_descriptor" => {}
                "&&" | "||" => operator = part.kind(),
                "pipeline" => draft.sequels.push(("|", part)),
                _ if !operator.is_empty() => draft.sequels.push((operator, part)),
                _ => {
                    self.command_part(part, draft, folders);
                    continue;
                }
            }
            draft.spans.push(part.byte_range());
        }
        draft.line_end = Some(line_end);
        let (Some(start), Some(end)) = (part("heredoc_start"), part("heredoc_end")) else {
            return self.state.doubt(Clarity::Opaque);
        };
        let is_quoted = self.source(start).contains(['\'', '"', '\\']);
        let terminator = self.source(start).replace(['\'', '"', '\\'], "");
        let (gap, _) = self.parsed[line_end..].split_once('\n').unwrap_or_default();
        let body_start = (line_end + gap.len() + 1).min(end.start_byte());
        let body = &self.text[body_start..end.start_byte()];
        let through_end = &self.text[body_start..end.end_byte()];
        let lines = if is_quoted { through_end.into() } else { through_end.replace("\\\n", "") };
        let indent: &[char] = if part("<<-").is_some() { &['\t'] } else { &[] };
        let last = lines.split('\n').position(|line| line.trim_start_matches(indent) == terminator);
        let ends_alike = last == Some(lines.matches('\n').count())
            && self.text[end.end_byte()..].chars().next().is_none_or(|next| next == '\n')
            && terminator.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter));
        let has_second = self.text[start.end_byte()..line_end].contains("<<");
        let may_join_command = !is_quoted && body.contains("\\\n") && body.contains("$(");
        if !ends_alike || has_second || may_join_command || !gap.trim().is_empty() {
            self.state.doubt(Clarity::Opaque);
        }
        draft.document = Some(match is_quoted {
            true => Word::plain(body),
            false => self.read(
                body_start..end.start_byte(),
                &Vec::from_iter(part("heredoc_body")),
                Quoting::Document,
                folders,
            ),
        });
    }
}
