//! The simple commands of a line in the order in which they are written, and how each one's status could be learnt.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Instant;

use tree_sitter::Node;

use super::{TIME_LIMIT, grammar};

/// Within these, a command's failure is still the line's, if the operators around it agree.
const PLAIN: &[&str] =
    &["program", "list", "pipeline", "redirected_statement", "heredoc_redirect", "subshell", "compound_statement"];
const GROUPS: &[&str] =
    &["subshell", "compound_statement", "for_statement", "while_statement", "if_statement", "case_statement"];

/// One simple command, be it alone, in a list or in a pipeline.
#[derive(Debug)]
pub struct Stage {
    /// Its assignments and words, without its redirections.
    pub text: String,
    /// Its here-document.
    pub document: Option<String>,
    /// Whether the line ends with 0 only if this command ran and did so too.
    pub decides: bool,
    /// The subshell in which it runs, at whose end a change of folder is forgotten.
    pub subshell: Option<Range<usize>>,
    pub start: usize,
    /// `None` if nothing can be put around it without changing what the line does.
    pub place: Option<Place>,
}

#[derive(Debug, PartialEq)]
pub struct Place {
    /// With its redirections.
    pub span: Range<usize>,
    pub output: Destination,
}

/// Where a command's standard output goes.
#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    /// Straight to whoever ran the line, or to a place that we cannot read.
    Caller,
    /// Into a pipe or a substitution. `has_errors` if its errors go the same way, by a redirection that is not its own.
    Pipe { has_errors: bool },
    /// To a file of the group around it, where we cannot follow.
    Unseen,
    /// With the place of the word `/dev/null`.
    Nowhere(Range<usize>),
    /// A file that it replaces, as written.
    File(String),
}

/// What joins a command to the next.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    And,
    Or,
    Pipe,
    Background,
    Sequence,
}

impl Joint {
    fn of(gap: &str) -> Self {
        let gap = gap.replace("\\\n", " ").replace(">&", ">").replace("&>", ">");
        let line = gap.lines().next().unwrap_or_default();
        let operators = line.split('#').next().unwrap_or_default();
        let known = [("&&", Self::And), ("||", Self::Or), ("|", Self::Pipe), ("&", Self::Background)];
        known.into_iter().find(|(text, _)| operators.contains(text)).map_or(Self::Sequence, |(_, joint)| joint)
    }
}

/// What is around a node.
#[derive(Clone, Default)]
struct Surroundings {
    is_conditional: bool,
    is_substituted: bool,
    /// Where the output of the group or substitution around it goes.
    output: Option<Destination>,
    /// It is in the background, or in text that is read a second time.
    is_out_of_reach: bool,
    subshell: Option<Range<usize>>,
}

impl Surroundings {
    fn of_child(&self, parent: Node, child: Node, is_background: bool, text: &str) -> Self {
        let mut inner = self.clone();
        inner.is_conditional |= !PLAIN.contains(&parent.kind());
        inner.is_out_of_reach |= is_background
            || (parent.kind() == "function_definition" && text.contains(" -f "))
            || matches!(parent.kind(), "process_substitution" | "heredoc_body" | "expansion")
            || (parent.kind() == "command_substitution" && text[parent.start_byte()..].starts_with('`'));
        inner.is_substituted |= parent.kind().ends_with("_substitution");
        if parent.kind() == "command_substitution" {
            inner.output = Some(Destination::Pipe { has_errors: false });
        } else if GROUPS.contains(&child.kind()) {
            let rest = &text[next_word(text, child.end_byte())..];
            let after_errors = rest.strip_prefix("2>&1").map(str::trim_start);
            let next = after_errors.unwrap_or(rest);
            if next.starts_with('|') && !next.starts_with("||") {
                inner.output = Some(Destination::Pipe { has_errors: after_errors.is_some() || next.starts_with("|&") });
            } else if next.starts_with(['>', '1', '2']) || next.starts_with("&>") {
                inner.output = Some(Destination::Unseen);
            }
        }
        if matches!(parent.kind(), "subshell" | "command_substitution") {
            inner.subshell = Some(parent.byte_range());
        }
        inner
    }
}

impl Stage {
    /// There are none if the line is too long to be read.
    pub fn all_in(text: &str) -> Vec<Self> {
        let Some(tree) = grammar::tree(&grammar::respell(text), Instant::now() + TIME_LIMIT) else { return Vec::new() };
        let is_certain = !tree.root_node().has_error();
        let mut commands = Vec::new();
        // By where they begin, since the grammar hangs those of a list's last command on the whole list.
        let mut redirections = HashMap::new();
        let mut pending = vec![(tree.root_node(), Surroundings::default())];
        while let Some((node, around)) = pending.pop() {
            let children = grammar::children(node);
            for (index, &child) in children.iter().enumerate().rev() {
                let is_background = children.get(index + 1).is_some_and(|next| next.kind() == "&");
                pending.push((child, around.of_child(node, child, is_background, text)));
            }
            let is_whole = node.parent().is_none_or(|it| !matches!(it.kind(), "command" | "declaration_command"));
            match node.kind() {
                "command" | "declaration_command" | "test_command" | "unset_command" => commands.push((node, around)),
                "variable_assignment" if is_whole => commands.push((node, around)),
                kind if kind.ends_with("_redirect") => _ = redirections.insert(node.start_byte(), node),
                _ => {}
            }
        }

        let mut stages = Vec::new();
        let mut chain = Vec::new();
        for (node, around) in commands {
            let tail = Tail::after(node, &redirections, text);
            if !around.is_substituted {
                chain.push((stages.len(), node.start_byte()..tail.end, around.is_conditional));
            }
            // Whatever ran just before it would change these.
            let own = &text[node.start_byte()..tail.end];
            let looks_back = own.contains("$?") || own.contains("PIPESTATUS") || text.contains("$_");
            let is_placed = is_certain && !around.is_out_of_reach && !looks_back && node.kind() == "command";
            stages.push(Self {
                text: text[node.byte_range()].into(),
                place: tail.place(node, &around, text).filter(|_| is_placed),
                document: tail.document,
                decides: false,
                subshell: around.subshell,
                start: node.start_byte(),
            });
        }
        for index in deciding(&chain, text).into_iter().filter(|_| is_certain) {
            stages[index].decides = true;
        }
        stages
    }
}

/// Each link is a stage's index, its place, and whether it lies in a branch or a loop.
fn deciding(chain: &[(usize, Range<usize>, bool)], text: &str) -> Vec<usize> {
    let joint_after = |link: usize| {
        let next = chain.get(link + 1).map_or(text.len(), |(_, span, _)| span.start);
        Joint::of(text.get(chain[link].1.end..next).unwrap_or_default())
    };
    let has_pipefail = text.contains("o pipefail") && !text.contains("+o pipefail");
    let mut found = Vec::new();
    for (link, (index, _, is_conditional)) in chain.iter().enumerate().rev() {
        let goes_on = match joint_after(link) {
            Joint::And => true,
            Joint::Pipe => has_pipefail && link + 1 < chain.len(),
            Joint::Sequence => link + 1 == chain.len(),
            Joint::Or | Joint::Background => false,
        };
        if !goes_on || *is_conditional || (link > 0 && joint_after(link - 1) == Joint::Or) {
            break;
        }
        found.push(*index);
    }
    found
}

/// The redirections that follow a command's words.
struct Tail {
    end: usize,
    document: Option<String>,
    output: Option<Destination>,
}

impl Tail {
    fn after(command: Node, redirections: &HashMap<usize, Node>, text: &str) -> Self {
        let mut tail = Self { end: command.end_byte(), document: None, output: None };
        while let Some(&node) = redirections.get(&next_word(text, tail.end)) {
            let parts = grammar::children(node);
            let part = |kind: &str| parts.iter().find(|part| part.kind() == kind);
            tail.end = part("heredoc_start").map_or(node.end_byte(), Node::end_byte);
            // The grammar was not shown this; see `respell`.
            if part("heredoc_start").is_some() && text[tail.end..].starts_with(" 2>&1 |") {
                tail.end += " 2>&1".len();
            }
            tail.document = part("heredoc_body").map(|body| text[body.byte_range()].into()).or(tail.document);
            let is_of_output = part("file_descriptor").is_none_or(|number| &text[number.byte_range()] == "1");
            let Some(target) = node.child_by_field_name("destination").filter(|_| is_of_output) else { continue };
            let written = &text[target.byte_range()];
            let replaces = [">", "&>", ">|"].iter().any(|operator| part(operator).is_some());
            if replaces && written == "/dev/null" {
                tail.output = Some(Destination::Nowhere(target.byte_range()));
            } else if replaces && !written.contains(['`', '(']) && target.end_byte() == node.end_byte() {
                tail.output = Some(Destination::File(written.into()));
            } else if part("<").is_none() {
                tail.output = Some(Destination::Caller);
            }
        }
        tail
    }

    /// `None` if what follows shows that the command has not ended where we think.
    fn place(&self, command: Node, around: &Surroundings, text: &str) -> Option<Place> {
        let rest = &text[next_word(text, self.end)..];
        let has_ended = rest.is_empty() || rest.starts_with(['|', ';', ')', '\n', '#']) || rest.starts_with("&&");
        let is_piped = rest.starts_with('|') && !rest.starts_with("||");
        let output = match &self.output {
            Some(output) => output.clone(),
            None if is_piped => Destination::Pipe { has_errors: rest.starts_with("|&") },
            None => match around.output.clone() {
                Some(Destination::Pipe { .. }) if self.end > command.end_byte() => {
                    Destination::Pipe { has_errors: false }
                }
                outer => outer.unwrap_or(Destination::Caller),
            },
        };
        let is_one_line = !text[command.start_byte()..self.end].ends_with('\n');
        // `time` measures the whole pipeline, and must stay at its head.
        let words = text[command.start_byte()..].strip_prefix("time ").filter(|words| !words.starts_with('-'));
        let start = words.map_or(command.start_byte(), |words| text.len() - words.len());
        (has_ended && is_one_line).then_some(Place { span: start..self.end, output })
    }
}

fn next_word(text: &str, from: usize) -> usize {
    let mut rest = text[from..].trim_start_matches([' ', '\t']);
    while let Some(next_line) = rest.strip_prefix("\\\n") {
        rest = next_line.trim_start_matches([' ', '\t']);
    }
    text.len() - rest.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_decides_if_the_line_cannot_succeed_without_it() {
        for (line, deciding) in [
            ("a", "a"),
            ("a 2>&1 && b >log;", "a b"),
            ("a; b && c", "b c"),
            ("a | b", "b"),
            ("set -o pipefail; a | b", "a b"),
            ("a || b", ""),
            ("a || b && c", "c"),
            ("(a && b) && { c; }", "a b c"),
            ("a &", ""),
            ("! a", ""),
            ("if a; then b; fi", ""),
            ("a # && b\nc", "c"),
            ("a $(b)", "a"),
        ] {
            let stages = Stage::all_in(line);
            let names: Vec<_> = stages.iter().filter(|stage| stage.decides).map(|stage| &stage.text[..1]).collect();
            assert_eq!(names.join(" "), deciding, "{line}");
        }
    }

    #[test]
    fn a_place_holds_the_redirections_and_says_where_the_output_goes() {
        let pipe = || Some(Destination::Pipe { has_errors: false });
        for (line, span, output) in [
            ("cd x && t -q 2>&1 | tail", "t -q 2>&1", pipe()),
            ("(cd x && t) 2>&1 | tail", "t", Some(Destination::Pipe { has_errors: true })),
            ("{ t; } >log", "t", Some(Destination::Unseen)),
            ("o=$(t 2>&1)", "t 2>&1", pipe()),
            ("t >/dev/null 2>&1; echo $?", "t >/dev/null 2>&1", Some(Destination::Nowhere(3..12))),
            ("t &> \"$log\"", "t &> \"$log\"", Some(Destination::File("\"$log\"".into()))),
            ("t >>log", "t >>log", Some(Destination::Caller)),
            ("t - <<'END' 2>&1 | tail\nx\nEND", "t - <<'END' 2>&1", pipe()),
            ("time t | tail", "t", pipe()),
            ("t &", "", None),
            ("f() { t; }; export -f f", "", None),
            ("echo `t`", "", None),
        ] {
            let place = Stage::all_in(line).into_iter().find(|stage| stage.text.starts_with('t')).unwrap().place;
            assert_eq!(place.as_ref().map_or("", |place| &line[place.span.clone()]), span, "{line}");
            assert_eq!(place.map(|place| place.output), output, "{line}");
        }
    }
}
