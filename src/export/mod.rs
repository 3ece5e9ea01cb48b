//! A conversation as one HTML page that needs nothing else. It has no script, and all that was said stays text.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};
use pulldown_cmark_escape::{IoWriter, escape_html};

use crate::base::dirs::Dirs;
use crate::base::text::head;
use crate::conversation::message::{Block, Message, Part, Reply, ToolCall, ToolResult, text_of};
use crate::dialect::real_call;
use crate::protocol::event::SessionHeader;
use crate::protocol::receipt::RECEIPT;
use crate::secrets;

/// Nothing can be fetched or run, even if some text were ever to become markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const GENERATOR: &str = "<!doctype html>\n<meta name=\"generator\" content=\"omp\">";

/// Writes the page at `target`, or under a name of its own in the working directory, and returns where it is.
pub fn save(
    target: Option<&str>,
    dirs: &Dirs,
    header: &SessionHeader,
    messages: impl Iterator<Item = Arc<Message>>,
) -> Result<PathBuf> {
    let id: String = header.id.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    let mut path = dirs.resolve(target.unwrap_or("."));
    if path.is_dir() {
        path.push(format!("omp-session-{id}.html"));
    }
    ensure!(
        !path.exists() || is_an_export(&path),
        "{} exists and is not an earlier export. Name another file",
        path.display()
    );
    let write = || {
        let mut staged = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let mut page = Page { out: BufWriter::new(&mut staged), calls: HashMap::new() };
        let masked = messages.map(|mut message| {
            secrets::mask_in_place(Arc::make_mut(&mut message));
            message
        });
        page.write(header, masked)?;
        page.out.flush()?;
        drop(page);
        staged.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().with_context(|| format!("Cannot write {}", path.display())).map(|()| path)
}

fn is_an_export(path: &Path) -> bool {
    let mut start = [0; GENERATOR.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| io::Read::read_exact(&mut file, &mut start)).is_ok()
        && start == GENERATOR.as_bytes()
}

struct Page<W> {
    out: W,
    /// The calls of the last reply, which are shown with their results.
    calls: HashMap<String, ToolCall>,
}

impl<W: Write> Page<W> {
    fn write(&mut self, header: &SessionHeader, messages: impl Iterator<Item = Arc<Message>>) -> io::Result<()> {
        let mut messages =
            messages.skip_while(|message| matches!(&**message, Message::Note(note) if !note.display)).peekable();
        let opening = messages.peek().map(|first| text_of(first.parts())).unwrap_or_default();
        let title = head(opening.lines().next().unwrap_or("omp session"), 100);
        write!(self.out, "{GENERATOR}<meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">")?;
        write!(
            self.out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\"><style>{}</style>",
            include_str!("page.css")
        )?;
        self.element("<title>", title, "</title>\n")?;
        self.element("<header><h1>", title, "</h1>")?;
        self.element("<p>", &format!("{} · {}", head(&header.timestamp, 10), header.id), "</p></header>\n")?;
        messages.try_for_each(|message| self.message(&message))
    }

    fn message(&mut self, message: &Message) -> io::Result<()> {
        match message {
            Message::User(user) => {
                self.out.write_all(b"<section class=\"user\">")?;
                self.parts(&user.content, "<div class=\"text\">", "</div>")?;
                self.out.write_all(b"</section>\n")
            }
            Message::Assistant(reply) => self.reply(reply),
            Message::ToolResult(result) => self.result(result),
            // A page is for sharing, and these were kept even from the model.
            Message::Shell(run) if run.exclude_from_context => Ok(()),
            Message::Shell(run) => {
                let opening =
                    if run.is_python { "<details open><summary>&gt;&gt;&gt; " } else { "<details open><summary>$ " };
                self.element(opening, &run.command, "</summary>")?;
                self.element("<pre>", &run.output, "</pre></details>\n")
            }
            Message::Note(note) if note.kind == RECEIPT => {
                self.element("<section class=\"note\"><pre>", &text_of(&note.content), "</pre></section>\n")
            }
            Message::Note(note) if note.display => {
                let text = text_of(&note.content);
                let label = note.label().unwrap_or_else(|| head(text.lines().next().unwrap_or_default(), 100));
                self.element("<details class=\"note\"><summary>", label, "</summary>")?;
                self.element("<pre>", &text, "</pre></details>\n")
            }
            Message::Note(_) => Ok(()),
        }
    }

    fn reply(&mut self, reply: &Reply) -> io::Result<()> {
        self.calls = reply.calls().map(|call| (call.id.clone(), real_call(call))).collect();
        for block in &reply.content {
            match block {
                Block::Text { text, .. } => {
                    self.out.write_all(b"<section>")?;
                    html::write_html_io(&mut self.out, harmless(text))?;
                    self.out.write_all(b"</section>\n")?;
                }
                Block::Thinking { thinking, .. } if !thinking.is_empty() => {
                    self.element(
                        "<details class=\"note\"><summary>Reasoning</summary><div class=\"text\">",
                        thinking,
                        "</div></details>\n",
                    )?;
                }
                _ => {}
            }
        }
        reply
            .error_message
            .iter()
            .try_for_each(|error| self.element("<section class=\"error text\">", error, "</section>\n"))
    }

    fn result(&mut self, result: &ToolResult) -> io::Result<()> {
        let arguments = self.calls.remove(&result.tool_call_id).unwrap_or_default().arguments;
        let subject = ["command", "pattern", "path"]
            .into_iter()
            .find_map(|name| arguments.get(name)?.as_str())
            .unwrap_or_default();
        let summary = result.details().summary().map(|summary| format!(" · {summary}")).unwrap_or_default();
        let opening = if result.is_error { "<details class=\"error\"><summary>" } else { "<details><summary>" };
        self.element(opening, &format!("{} {}{summary}", result.tool_name, head(subject, 200)), "</summary>")?;
        let written = |(name, value): (&String, &serde_json::Value)| {
            format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        self.element("<pre>", &arguments.iter().map(written).collect::<Vec<_>>().join("\n"), "</pre>")?;
        match result.diff() {
            Some(diff) => self.diff(diff)?,
            None => self.parts(&result.content, "<pre>", "</pre>")?,
        }
        self.out.write_all(b"</details>\n")
    }

    fn diff(&mut self, diff: &str) -> io::Result<()> {
        self.out.write_all(b"<pre>")?;
        for line in diff.lines() {
            match line.bytes().next() {
                Some(b'+') => self.element("<ins>", line, "</ins>")?,
                Some(b'-') => self.element("<del>", line, "</del>")?,
                _ => self.element("", line, "\n")?,
            }
        }
        self.out.write_all(b"</pre>")
    }

    fn parts(&mut self, parts: &[Part], open: &str, close: &str) -> io::Result<()> {
        parts.iter().try_for_each(|part| match part {
            Part::Text { text } => self.element(open, text, close),
            Part::Image(image) => {
                self.element("<img alt=\"\" src=\"", &format!("data:{};base64,{}", image.mime_type, image.data), "\">")
            }
        })
    }

    /// The only way in which a session's text reaches the page outside Markdown.
    fn element(&mut self, open: &str, text: &str, close: &str) -> io::Result<()> {
        self.out.write_all(open.as_bytes())?;
        escape_html(IoWriter(&mut self.out), text)?;
        self.out.write_all(close.as_bytes())
    }
}

/// Markdown in which HTML is text, a picture is its description, and only web and mail addresses are links.
fn harmless(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    let is_safe = |url: &str| ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme));
    let mut is_in_link = false;
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(markdown, options).filter_map(move |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Html("<p class=\"text\">".into())),
        Event::End(TagEnd::HtmlBlock) => Some(Event::Html("</p>".into())),
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_in_link = is_safe(dest_url);
            is_in_link.then_some(event)
        }
        Event::End(TagEnd::Link) => is_in_link.then_some(event),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        other => Some(other),
    })
}
