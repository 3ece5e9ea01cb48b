//! A conversation as one HTML page that needs nothing else. It has no script, and all that was said stays text.

use std::io::{self, Write};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};
use pulldown_cmark_escape::{IoWriter, escape_html};

use super::outline::{Call, Writer};
use crate::conversation::message::{Part, ShellRun};

/// Nothing can be fetched or run, even if some text were ever to become markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
pub const GENERATOR: &str = "<!doctype html>\n<meta name=\"generator\" content=\"omp\">";

pub struct Page<W> {
    pub out: W,
}

impl<W: Write> Writer for Page<W> {
    fn heading(&mut self, title: &str, subtitle: &str) -> io::Result<()> {
        write!(self.out, "{GENERATOR}<meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">")?;
        write!(
            self.out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\"><style>{}</style>",
            include_str!("page.css")
        )?;
        self.element("<title>", title, "</title>\n")?;
        self.element("<header><h1>", title, "</h1>")?;
        self.element("<p>", subtitle, "</p></header>\n")
    }

    fn prompt(&mut self, parts: &[Part]) -> io::Result<()> {
        self.out.write_all(b"<section class=\"user\">")?;
        self.parts(parts, "<div class=\"text\">", "</div>")?;
        self.out.write_all(b"</section>\n")
    }

    fn answer(&mut self, markdown: &str) -> io::Result<()> {
        self.out.write_all(b"<section>")?;
        html::write_html_io(&mut self.out, harmless(markdown))?;
        self.out.write_all(b"</section>\n")
    }

    fn reasoning(&mut self, text: &str) -> io::Result<()> {
        let opening = "<details class=\"note\"><summary>Reasoning</summary><div class=\"text\">";
        self.element(opening, text, "</div></details>\n")
    }

    fn failure(&mut self, text: &str) -> io::Result<()> {
        self.element("<section class=\"error text\">", text, "</section>\n")
    }

    fn call(&mut self, Call { title, arguments, result }: &Call) -> io::Result<()> {
        let opening = if result.is_error { "<details class=\"error\"><summary>" } else { "<details><summary>" };
        self.element(opening, title, "</summary>")?;
        self.element("<pre>", arguments, "</pre>")?;
        match result.diff() {
            Some(diff) => self.diff(diff)?,
            None => self.parts(&result.content, "<pre>", "</pre>")?,
        }
        self.out.write_all(b"</details>\n")
    }

    fn shell(&mut self, run: &ShellRun) -> io::Result<()> {
        let opening = if run.is_python { "<details open><summary>&gt;&gt;&gt; " } else { "<details open><summary>$ " };
        self.element(opening, &run.command, "</summary>")?;
        self.element("<pre>", &run.output, "</pre></details>\n")
    }

    fn receipt(&mut self, text: &str) -> io::Result<()> {
        self.element("<section class=\"note\"><pre>", text, "</pre></section>\n")
    }

    fn note(&mut self, label: &str, text: &str) -> io::Result<()> {
        self.element("<details class=\"note\"><summary>", label, "</summary>")?;
        self.element("<pre>", text, "</pre></details>\n")
    }
}

impl<W: Write> Page<W> {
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
