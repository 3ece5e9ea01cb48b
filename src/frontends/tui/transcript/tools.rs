//! Tool calls and the user's own commands, from their start until their results are printed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::{Entry, Transcript};
use crate::conversation::message::{Message, ShellRun, ToolCall, ToolResult};
use crate::conversation::todo::Phase;
use crate::dialect::real_call;
use crate::frontends::tui::cards::{self, Title};
use crate::frontends::tui::extension::card::Card;
use crate::frontends::tui::highlight::{Row, ready};
use crate::frontends::tui::layout::Lines;
use crate::frontends::tui::todo;
use crate::protocol::surface::{Drawing, Subject};

#[derive(Default)]
pub struct Calls {
    /// Of the last reply, by id.
    titles: HashMap<String, Title>,
    /// Those that an extension draws, by id, until their results come.
    drawn_calls: HashMap<String, ToolCall>,
    running: Vec<Running>,
    /// Results that were shown as they ended and have yet to come again as messages, and the times of such commands.
    shown: HashSet<String>,
    shown_commands: Vec<i64>,
    /// The todo list as the last result had it.
    todos: Vec<Phase>,
    /// Whether even an update of that list gets a row.
    pub names_every_call: bool,
}

struct Running {
    /// Empty for the user's own command.
    id: String,
    title: Title,
    since: Instant,
    output: String,
    card: Option<Card>,
}

impl Calls {
    pub fn begin_after(&mut self, earlier: &[Arc<Message>]) {
        self.todos = earlier.iter().rev().find_map(|message| todos_in(message.as_result()?)).unwrap_or_default();
    }

    pub fn was_shown(&mut self, message: &Message) -> bool {
        match message {
            Message::ToolResult(result) => self.shown.remove(&result.tool_call_id),
            Message::Shell(run) => self.shown_commands.extract_if(.., |time| *time == run.timestamp).next().is_some(),
            _ => false,
        }
    }

    pub fn deliver(&mut self, ticket: u64, drawing: &Drawing) {
        for card in self.running.iter_mut().flat_map(|tool| &mut tool.card) {
            card.receive(ticket, drawing);
        }
    }

    pub fn forget_running(&mut self) {
        self.running.clear();
    }

    pub fn cards(&self, now: Instant, width: usize) -> Lines {
        let cards = self.running.iter().flat_map(|tool| {
            let own = cards::running(&tool.title, &tool.output, now - tool.since, width);
            if let Some(card) = &tool.card { card.dress(own) } else { own }
        });
        cards.collect()
    }
}

fn todos_in(result: &ToolResult) -> Option<Vec<Phase>> {
    result.details().phases().filter(|_| !result.is_error)
}

impl Transcript {
    /// The results of these calls are next.
    pub(super) fn expect<'a>(&mut self, calls: impl IntoIterator<Item = &'a ToolCall>) {
        self.calls.shown.clear();
        self.calls.drawn_calls.clear();
        self.calls.titles.clear();
        for call in calls {
            if self.painter.draws_tool(&call.name) {
                self.calls.drawn_calls.insert(call.id.clone(), call.clone());
            }
            self.calls.titles.insert(call.id.clone(), self.title(&real_call(call)));
        }
    }

    fn title(&self, call: &ToolCall) -> Title {
        Title::of_call(&call.name, &call.arguments, &self.dirs)
    }

    pub fn start_tool(&mut self, call: &ToolCall, now: Instant) {
        let card = self.painter.draws_tool(&call.name).then(|| {
            self.calls.drawn_calls.insert(call.id.clone(), call.clone());
            self.painter.order(Subject::Tool { call: call.clone(), result: None }, Vec::new(), self.extent, self.width)
        });
        let id = call.id.clone();
        let title = self.title(call);
        self.calls.running.push(Running { id, title, since: now, output: String::new(), card });
    }

    pub fn start_shell(&mut self, command: &str, is_python: bool, now: Instant) {
        self.calls.running.push(Running {
            id: String::new(),
            title: Title::of_shell(command, is_python),
            since: now,
            output: String::new(),
            card: None,
        });
    }

    pub fn update_tool(&mut self, id: &str, output: String) {
        if let Some(running) = self.calls.running.iter_mut().find(|running| running.id == id) {
            running.output = output;
            if let Some((card, call)) = running.card.as_mut().zip(self.calls.drawn_calls.get(id)) {
                self.painter.repeat(card, Subject::Tool { call: call.clone(), result: None }, self.width);
            }
        }
    }

    /// Time spent waiting for the user's answer is not the tool's. The user's own command waits for none.
    pub fn restart_clocks(&mut self, now: Instant) {
        let may_have_waited = |running: &&mut Running| !running.id.is_empty() && running.output.is_empty();
        for running in self.calls.running.iter_mut().filter(may_have_waited) {
            running.since = now;
        }
    }

    pub fn is_running(&self) -> bool {
        !self.calls.running.is_empty()
    }

    pub fn waits_for_command(&self) -> bool {
        self.calls.running.iter().any(|running| running.title.can_go_on_as_job())
    }

    pub fn end_tool(&mut self, result: &ToolResult) {
        self.calls.shown.insert(result.tool_call_id.clone());
        self.result(result);
    }

    pub fn end_shell(&mut self, run: &ShellRun) {
        self.calls.shown_commands.push(run.timestamp);
        self.shell(run);
    }

    pub(super) fn shell(&mut self, run: &ShellRun) {
        self.calls.running.retain(|running| !running.id.is_empty());
        self.print(cards::shell(run, self.extent));
    }

    pub(super) fn result(&mut self, result: &ToolResult) {
        let id = &result.tool_call_id;
        let running = self.calls.running.extract_if(.., |running| running.id == *id).next();
        let time = running.as_ref().map(|running| running.since.elapsed());
        let title = running.map(|running| running.title).or_else(|| self.calls.titles.remove(id));
        let title = title.unwrap_or_else(|| Title::of_call(&result.tool_name, &Default::default(), &self.dirs));
        let mut rows = cards::finished(&title, result, time, self.extent);
        let drawn = self.calls.drawn_calls.remove(id);
        if let Some(todos) = todos_in(result).filter(|_| drawn.is_none() && !self.calls.names_every_call) {
            let before = std::mem::replace(&mut self.calls.todos, todos.clone());
            if todo::is_milestone(&before, &todos) { rows.extend(ready(todo::whole(&todos))) } else { rows.clear() }
        }
        if let Some(call) = drawn {
            let own = rows.iter().map(Row::uncoloured).collect();
            let card = self.order(Subject::Tool { call, result: Some(result.clone()) }, own);
            self.add(Entry::Other, vec![card]);
        } else if let [row] = &rows[..] {
            if !self.lookups.take_in(title, result, row.uncoloured()) {
                self.add(Entry::ShortCard, rows);
            }
        } else {
            self.add(Entry::Other, rows);
        }
        self.draw_images(&result.content);
    }
}
