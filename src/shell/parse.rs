//! From the bash grammar's tree to a [`Line`], following the working directory on the way.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ast_grep_language::{LanguageExt, SupportLang};
use regex::{Captures, Regex};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::word::{self, Quoting, Surroundings};
use super::{Assignment, Clarity, Command, Folders, Line, Word, options, outputs, wrappers};
use crate::base::dirs::Dirs;
use crate::base::paths::lexical;

/// A line past any of these is opaque.
const LONGEST_LINE: usize = 1 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);
const DEEPEST: usize = 150;
const MOST_FOLDERS: usize = 16;

/// Writing to these changes no file.
const SINKS: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr"];
const SUBSTITUTIONS: &[&str] = &["command_substitution", "process_substitution", "arithmetic_expansion", "expansion"];
const WORDS: &[&str] = &[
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

pub fn line(text: &str, dirs: &Dirs, folder: PathBuf, variables: &[(&str, &str)]) -> Line {
    let mut state = State {
        line: Line::default(),
        variables: HashMap::from([("HOME".into(), Some(vec![dirs.home.to_string_lossy().into()]))]),
        deadline: Instant::now() + TIME_LIMIT,
        depth: 0,
        wrapper: None,
        piped: None,
        document: None,
    };
    let folders = Folders::from([Some(folder)]);
    for (name, value) in variables {
        state.variables.insert((*name).into(), Some(vec![(*value).into()]));
        let assignments = vec![Assignment { name: (*name).into(), written: format!("{name}={value}") }];
        // They are exported, whatever their names.
        let words = vec![Word::plain("true")];
        state.line.commands.push(Command { assignments, words, folders: folders.clone(), ..Command::default() });
    }
    state.script(text, &folders);
    state.line
}

/// What lasts from one script of a line to the next, as when `bash -c` is given one.
struct State {
    line: Line,
    /// The probable values of those that the line sets. `None` for one that cannot be guessed.
    variables: HashMap<String, Option<Vec<String>>>,
    deadline: Instant,
    depth: usize,
    /// The command whose script is being read.
    wrapper: Option<usize>,
    /// The probable output of the command before, within a pipeline or a substitution.
    piped: Option<Vec<String>>,
    /// The here-document of the command being read.
    document: Option<Word>,
}

/// Where the shell may be once a statement has succeeded, and once it has failed.
#[derive(Clone)]
struct Flow {
    success: Folders,
    failure: Folders,
}

impl Flow {
    fn staying(folders: &Folders) -> Self {
        Self { success: folders.clone(), failure: folders.clone() }
    }

    fn either(&self) -> Folders {
        let all = &self.success | &self.failure;
        if all.len() > MOST_FOLDERS { Folders::from([None]) } else { all }
    }
}

impl State {
    fn doubt(&mut self, clarity: Clarity) {
        self.line.clarity = self.line.clarity.max(clarity);
    }

    fn script(&mut self, text: &str, folders: &Folders) -> Flow {
        self.line.passages.push(text.into());
        let parsed = for_grammar(text);
        let Some(tree) = self.tree(&parsed) else {
            self.doubt(Clarity::Opaque);
            return Flow::staying(folders);
        };
        // The grammar takes these for spaces, and bash does not.
        if tree.root_node().has_error() || text.contains(['\r', '\x0b', '\x0c', '\0']) || text.starts_with('\u{feff}') {
            self.doubt(Clarity::Opaque);
        }
        Walk { state: self, text, parsed: &parsed }.statement(tree.root_node(), folders)
    }

    fn tree(&self, text: &str) -> Option<Tree> {
        if text.len() > LONGEST_LINE || Instant::now() > self.deadline {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&SupportLang::Bash.get_ts_language()).ok()?;
        let mut watch = |_: &ParseState| match Instant::now() > self.deadline {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let options = ParseOptions::new().progress_callback(&mut watch);
        parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
    }

    /// Lists a command, and then what it wraps.
    fn add(&mut self, mut command: Command) -> Flow {
        let input = self.piped.take();
        let wrapped = wrappers::unwrap(&command, input.clone());
        let document = self.document.take();
        let script = wrapped.script.or(document.clone().filter(|_| wrapped.runs_input));
        let is_unread = wrapped.runs_input && script.is_none();
        if wrapped.is_doubtful || is_unread || script.as_ref().is_some_and(|script| script.literal().is_none()) {
            self.doubt(Clarity::Opaque);
        }
        command.wrapper = self.wrapper;
        command.is_transparent = wrapped.is_transparent;
        let mut flow = self.effects(&command);
        self.piped = outputs::guess(&command, input);
        let folders = command.folders.clone();
        let is_same_shell = matches!(command.program(), Some("builtin" | "command" | "eval" | "time"));
        self.line.commands.push(command);

        if self.depth > DEEPEST {
            self.doubt(Clarity::Opaque);
            return flow;
        }
        self.depth += 1;
        let outer = self.wrapper.replace(self.line.commands.len() - 1);
        let mut inner_flow = None;
        for inner in wrapped.commands {
            self.document = document.clone();
            inner_flow = Some(self.add(inner));
        }
        if let Some(script) = script {
            inner_flow = Some(self.script(&script.text, &folders));
        }
        self.wrapper = outer;
        self.depth -= 1;
        if let Some(inner_flow) = inner_flow.filter(|_| is_same_shell) {
            flow = inner_flow;
        }
        flow
    }

    /// What a command does to the shell itself.
    fn effects(&mut self, command: &Command) -> Flow {
        let nowhere = Folders::new;
        match command.program() {
            Some("cd" | "pushd") => return self.change_folder(command),
            Some("popd") => return Flow::staying(&Folders::from([None])),
            Some("exit" | "return") => return Flow { success: nowhere(), failure: nowhere() },
            Some("read" | "mapfile" | "readarray" | "getopts" | "printf") => {
                self.variables.extend(options::operands(command.arguments()).map(|name| (name.text.clone(), None)));
            }
            _ => {}
        }
        Flow::staying(&command.folders)
    }

    fn change_folder(&mut self, command: &Command) -> Flow {
        let home = Word::unknown("~", word::Form::Quoted, self.variables["HOME"].clone());
        let target = options::operands(command.arguments()).next().unwrap_or(&home);
        let paths =
            command.paths(target).filter(|paths| target.text != "-" && (1..MOST_FOLDERS).contains(&paths.len()));
        let Some(paths) = paths else {
            return Flow { success: Folders::from([None]), failure: command.folders.clone() };
        };
        let may_fail = !paths.iter().all(|path| path.is_dir());
        Flow {
            success: paths.iter().map(|path| Some(lexical(path))).collect(),
            failure: if may_fail { command.folders.clone() } else { Folders::new() },
        }
    }
}

/// The reading of one script.
struct Walk<'a> {
    state: &'a mut State,
    text: &'a str,
    /// What the grammar was given, in which everything has the same place.
    parsed: &'a str,
}

impl<'a> Walk<'a> {
    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn statement(&mut self, node: Node, folders: &Folders) -> Flow {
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

    fn sequence(&mut self, node: Node, folders: &Folders) -> Flow {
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
    fn joined(&mut self, before: Flow, operator: &str, node: Node, redirections: &[Node]) -> Flow {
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

    /// A simple command, from its assignments, words and redirections in the order in which they are written.
    fn command(&mut self, parts: &[Node], folders: &Folders) -> Flow {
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

    /// How many of these nodes touch, and so are one word to bash.
    fn word_length(&self, nodes: &[Node]) -> usize {
        let touch = |pair: &&[Node]| self.text[pair[0].end_byte()..pair[1].start_byte()].replace("\\\n", "").is_empty();
        nodes.len().min(1) + nodes.windows(2).take_while(touch).count()
    }

    fn words(&mut self, mut nodes: &[Node], folders: &Folders) -> Vec<Word> {
        let mut words = Vec::new();
        while !nodes.is_empty() {
            let (word, rest) = nodes.split_at(self.word_length(nodes));
            words.push(self.word(word, folders));
            nodes = rest;
        }
        words
    }

    fn word(&mut self, nodes: &[Node], folders: &Folders) -> Word {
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

    fn read(&mut self, range: Range<usize>, nodes: &[Node], quoting: Quoting, folders: &Folders) -> Word {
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
            let may_be_sourced = state.line.commands.iter().any(|it| matches!(it.program(), Some("source" | ".")));
            let value = std::env::var(name).ok().or((!may_be_sourced).then(String::new));
            value.map(|value| vec![value])
        };
        state.variables.get(name).cloned().unwrap_or_else(inherited)
    }

    fn doubt(&mut self, clarity: Clarity) {
        self.walk.state.doubt(clarity);
    }
}

/// Respells what models often write and the grammar cannot read: a lone `-`, and `2>&1 |` or `;` after the start of a
/// here-document. Words are still read from the text as it was.
fn for_grammar(text: &str) -> String {
    static AFTER_DOCUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)(<<-? *['"]?\w+['"]?)( 2>&1 \||; )"#).expect("it is valid"));
    let text = text.replace(" - ", " . ");
    if !text.contains("<<") {
        return text;
    }
    let respell = |found: &Captures| [&found[1], if &found[2] == "; " { "&&" } else { "      |" }].concat();
    AFTER_DOCUMENT.replace_all(&text, respell).into_owned()
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn has_substitution(text: &str) -> bool {
    ["$(", "`", "<(", ">(", "${", "$["].iter().any(|opening| text.contains(opening))
}
