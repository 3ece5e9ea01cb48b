//! What an export holds, whatever its format. Messages pass through one at a time.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::base::text::head;
use crate::config::plain;
use crate::conversation::attach;
use crate::conversation::message::{Arguments, Block, Message, Part, Reply, ShellRun, ToolResult, text_of};
use crate::dialect::real_call;
use crate::protocol::event::SessionHeader;
use crate::protocol::receipt::RECEIPT;

/// One format's way of writing each piece of a conversation.
pub trait Writer {
    fn heading(&mut self, title: &str, subtitle: &str) -> io::Result<()>;
    fn prompt(&mut self, parts: &[Part]) -> io::Result<()>;
    fn answer(&mut self, markdown: &str) -> io::Result<()>;
    fn reasoning(&mut self, text: &str) -> io::Result<()>;
    /// Why a request to the model failed.
    fn failure(&mut self, text: &str) -> io::Result<()>;
    fn call(&mut self, call: &Call) -> io::Result<()>;
    fn shell(&mut self, run: &ShellRun) -> io::Result<()>;
    fn receipt(&mut self, text: &str) -> io::Result<()>;
    fn note(&mut self, label: &str, text: &str) -> io::Result<()>;
}

/// A call of a tool, together with its result.
pub struct Call<'a> {
    /// The tool, what it worked on, and how that came out.
    pub title: String,
    /// Each as `name: value`.
    pub arguments: String,
    pub result: &'a ToolResult,
}

pub fn write(
    writer: &mut impl Writer,
    header: &SessionHeader,
    messages: impl Iterator<Item = Arc<Message>>,
) -> io::Result<()> {
    let mut messages =
        messages.skip_while(|message| matches!(&**message, Message::Note(note) if !note.display)).peekable();
    let opening = messages.peek().map(|first| text_of(first.parts())).unwrap_or_default();
    let opening = attach::abridged(&opening);
    let title = head(opening.lines().next().unwrap_or("omp session"), 100);
    writer.heading(title, &format!("{} · {}", head(&header.timestamp, 10), header.id))?;

    // Of the last reply's calls, which are shown with their results.
    let mut arguments_by_id = HashMap::new();
    for message in messages {
        match &*message {
            Message::User(user) => writer.prompt(&user.content)?,
            Message::Assistant(reply) => {
                arguments_by_id = reply.calls().map(|call| (call.id.clone(), real_call(call).arguments)).collect();
                write_reply(writer, reply)?;
            }
            Message::ToolResult(result) => {
                let arguments = arguments_by_id.remove(&result.tool_call_id).unwrap_or_default();
                writer.call(&Call::new(&arguments, result, &header.cwd))?;
            }
            // An export is for sharing, and these were kept even from the model.
            Message::Shell(run) if run.exclude_from_context => {}
            Message::Shell(run) => writer.shell(run)?,
            Message::Note(note) if note.kind == RECEIPT => writer.receipt(&text_of(&note.content))?,
            Message::Note(note) if note.display => {
                let text = text_of(&note.content);
                let label = note.label().unwrap_or_else(|| head(text.lines().next().unwrap_or_default(), 100));
                writer.note(label, &text)?;
            }
            Message::Note(_) => {}
        }
    }
    Ok(())
}

fn write_reply(writer: &mut impl Writer, reply: &Reply) -> io::Result<()> {
    for block in &reply.content {
        match block {
            Block::Text { text, .. } => writer.answer(text)?,
            Block::Thinking { thinking, .. } if !thinking.is_empty() => writer.reasoning(thinking)?,
            _ => {}
        }
    }
    match &reply.error_message {
        Some(error) => writer.failure(error),
        None => Ok(()),
    }
}

impl<'a> Call<'a> {
    fn new(arguments: &Arguments, result: &'a ToolResult, cwd: &Path) -> Self {
        let mut title = format!("{} {}", result.tool_name, subject(arguments, result, cwd));
        if let Some(summary) = result.details().summary() {
            title += &format!(" · {summary}");
        }
        let lines: Vec<_> = arguments.iter().map(|(name, value)| format!("{name}: {}", plain(value))).collect();
        Self { title, arguments: lines.join("\n"), result }
    }
}

fn subject(arguments: &Arguments, result: &ToolResult, cwd: &Path) -> String {
    // A patch has its files' names somewhere in its text, but the result lists them.
    if result.diff().is_some() && result.paths().next().is_some() {
        let shorten = |path| Path::new(path).strip_prefix(cwd).ok().and_then(Path::to_str).unwrap_or(path);
        return result.paths().map(shorten).collect::<Vec<_>>().join(", ");
    }
    let named = ["command", "pattern", "path"].into_iter().find_map(|name| arguments.get(name)?.as_str());
    head(named.unwrap_or_default(), 200).into()
}
