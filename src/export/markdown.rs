//! A conversation as Markdown, in which nothing that one message holds can spill into the next.

use std::io::{self, Write};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::outline::{Call, Writer};
use crate::base::text::inert;
use crate::conversation::attach;
use crate::conversation::message::{Part, ShellRun};

pub const GENERATOR: &str = "<!-- Exported by omp -->";

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    User,
    Agent,
}

pub struct Document<W> {
    out: W,
    /// Whose heading was the last.
    speaker: Option<Speaker>,
}

impl<W: Write> Writer for Document<W> {
    fn heading(&mut self, title: &str, subtitle: &str) -> io::Result<()> {
        writeln!(self.out, "{GENERATOR}")?;
        self.block(&format!("# {}", literal(title)))?;
        self.block(&literal(subtitle))
    }

    fn prompt(&mut self, parts: &[Part]) -> io::Result<()> {
        self.turn_to(Speaker::User)?;
        let text = without_images(parts);
        let (files, typed) = attach::split(&text);
        self.block(&contained(typed))?;
        if files.is_empty() { Ok(()) } else { self.fenced("", files) }
    }

    fn answer(&mut self, markdown: &str) -> io::Result<()> {
        self.turn_to(Speaker::Agent)?;
        self.block(&contained(markdown))
    }

    fn reasoning(&mut self, text: &str) -> io::Result<()> {
        self.turn_to(Speaker::Agent)?;
        self.block(&format!("> *Reasoning*\n>\n> {}", contained(text).replace('\n', "\n> ")))
    }

    fn failure(&mut self, text: &str) -> io::Result<()> {
        self.turn_to(Speaker::Agent)?;
        self.block("**The request failed**")?;
        self.fenced("", text)
    }

    fn call(&mut self, Call { title, arguments, result }: &Call) -> io::Result<()> {
        self.turn_to(Speaker::Agent)?;
        let outcome = if result.is_error { " (failed)" } else { "" };
        self.block(&format!("### {}{outcome}", literal(title.trim_end())))?;
        // A whole diff says all that the arguments do.
        if result.diff().is_none() || result.details().is_diff_truncated() {
            self.fenced("", arguments)?;
        }
        match result.diff() {
            Some(diff) => self.fenced("diff", diff),
            None => self.fenced("", &without_images(&result.content)),
        }
    }

    fn shell(&mut self, run: &ShellRun) -> io::Result<()> {
        self.turn_to(Speaker::User)?;
        let (language, prompt) = if run.is_python { ("pycon", ">>>") } else { ("console", "$") };
        self.fenced(language, &format!("{prompt} {}\n{}", run.command, run.output))
    }

    fn receipt(&mut self, text: &str) -> io::Result<()> {
        self.note("Receipt", text)
    }

    fn note(&mut self, label: &str, text: &str) -> io::Result<()> {
        self.block(&format!("### {}", literal(label)))?;
        self.fenced("", text)
    }
}

impl<W: Write> Document<W> {
    pub fn new(out: W) -> Self {
        Self { out, speaker: None }
    }

    fn turn_to(&mut self, speaker: Speaker) -> io::Result<()> {
        if self.speaker.replace(speaker) == Some(speaker) {
            return Ok(());
        }
        self.block(if speaker == Speaker::User { "## You" } else { "## omp" })
    }

    /// The fence is longer than any run of backticks in `text`, so nothing there can close it.
    fn fenced(&mut self, language: &str, text: &str) -> io::Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        self.block(&format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches(['\r', '\n'])))
    }

    /// All text passes through here. The file may well be printed in a terminal.
    fn block(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() { Ok(()) } else { write!(self.out, "\n{}\n", inert(text)) }
    }
}

fn without_images(parts: &[Part]) -> String {
    parts.iter().map(|part| part.as_text().unwrap_or("[image]")).collect::<Vec<_>>().join("\n\n")
}

/// `text` on one line, with no meaning as Markdown.
fn literal(text: &str) -> String {
    escape(&text.replace(['\r', '\n'], " "))
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut previous = ' ';
    for character in text.chars() {
        // An underscore after a letter opens no emphasis, and names are full of them.
        if "\\`*[<&~".contains(character) || (character == '_' && !previous.is_alphanumeric()) {
            escaped.push('\\');
        }
        escaped.push(character);
        previous = character;
    }
    escaped
}

/// Somebody's Markdown with its HTML as text, its pictures as links that a viewer does not fetch, and no open fence.
fn contained(markdown: &str) -> String {
    let markdown = inert(markdown.trim_end());
    let mut safe = String::with_capacity(markdown.len());
    let mut copied = 0;
    for (event, range) in Parser::new(&markdown).into_offset_iter() {
        match event {
            Event::Html(_) | Event::InlineHtml(_) if range.start >= copied => {
                safe += &markdown[copied..range.start];
                safe += &escape(&markdown[range.clone()]);
                copied = range.end;
            }
            Event::Start(Tag::Image { .. }) if range.start >= copied => {
                safe += &markdown[copied..range.start];
                safe.push('\\');
                copied = range.start;
            }
            _ => {}
        }
    }
    safe += &markdown[copied..];
    match open_fence(&safe) {
        Some(fence) => format!("{safe}\n{fence}"),
        None => safe,
    }
}

/// The fence of a code block that would swallow whatever follows, as in a reply that was interrupted.
fn open_fence(markdown: &str) -> Option<String> {
    let continued = format!("{markdown}\n\n# next");
    let (last, range) = Parser::new(&continued).into_offset_iter().last()?;
    if last != Event::End(TagEnd::CodeBlock) {
        return None;
    }
    let block = continued[range].trim_start();
    let mark = block.chars().next()?;
    Some(block.chars().take_while(|character| *character == mark).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_its_markdown_and_cannot_reach_past_its_end() {
        for (written, exported) in [
            ("**Bold** `Vec<u8>`\n\n```html\n<b>\n```\n", "**Bold** `Vec<u8>`\n\n```html\n<b>\n```"),
            ("Cut short:\n````rust\nfn ```", "Cut short:\n````rust\nfn ```\n````"),
            ("~~~\nopen", "~~~\nopen\n~~~"),
            ("- a list ends its own\n  ```\n  code", "- a list ends its own\n  ```\n  code"),
            ("<!-- open\n![a](b)", "\\<!-- open\n!\\[a](b)"),
            ("a Vec<T> and ![a](https://example.com/a.png)", "a Vec\\<T> and \\![a](https://example.com/a.png)"),
        ] {
            assert_eq!(contained(written), exported);
        }
    }
}
