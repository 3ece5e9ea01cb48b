//! Paragraphs, headings, rules and tables, with their inline styles.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use super::table::Table;
use crate::frontends::tui::layout::{LINKED, Lines, LongWords, UNBROKEN, wrap};
use crate::frontends::tui::theme::Ink;

/// The rows of `source`, the first of which continues `line`. A line break in the source stays one.
pub fn render(source: &str, mut line: Line<'static>, ink: Ink, width: usize) -> Lines {
    let mut rows = Vec::new();
    let mut end_line = |line: &mut Line<'static>, ready: Lines| {
        if !line.spans.is_empty() {
            rows.extend(wrap(std::mem::take(line), width, LongWords::Overflow));
        }
        rows.extend(ready);
    };
    let mut styles = vec![Style::from(ink)];
    let mut links = Vec::new();
    let mut table: Option<Table> = None;
    for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        let style = styles.last().copied().unwrap_or_default();
        match event {
            Event::Start(tag) => styles.push(match tag {
                Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => style.patch(Ink::Heading),
                Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style.patch(Ink::Strong),
                Tag::Emphasis => style.italic(),
                Tag::Strikethrough => style.crossed_out(),
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    links.push((dest_url, line.spans.len()));
                    style.patch(Ink::Link)
                }
                Tag::Table(alignments) => {
                    table = Some(Table::new(alignments));
                    style
                }
                // A marker with nothing after it, which is all of a list that can get here.
                Tag::List(number) => {
                    line.push_span(Ink::Dim.span(number.map_or("•".into(), |number| format!("{number}."))));
                    style
                }
                _ => style,
            }),
            Event::End(tag) => {
                styles.pop();
                match tag {
                    TagEnd::Link | TagEnd::Image => {
                        let Some((address, start)) = links.pop() else { continue };
                        let label: String = line.iter().skip(start).map(|span| &*span.content).collect();
                        // Only the address is clickable, so a link cannot lead elsewhere than it says. A cell may cut it.
                        let link = if table.is_none() && is_web_address(&address) { LINKED } else { Modifier::empty() };
                        if label == *address {
                            line.spans.truncate(start);
                            line.push_span(Span::styled(label, style.add_modifier(link)));
                        } else if !address.is_empty() {
                            let address = Ink::Address.span(&*address).patch_style(link);
                            line.extend([Ink::Address.span(" ("), address, Ink::Address.span(")")]);
                        }
                    }
                    TagEnd::TableCell => {
                        if let Some(table) = &mut table {
                            table.push(std::mem::take(&mut line));
                        }
                    }
                    TagEnd::Table => {
                        end_line(&mut line, table.take().map(|table| table.rows(width)).unwrap_or_default())
                    }
                    TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item => end_line(&mut line, Vec::new()),
                    _ => {}
                }
            }
            Event::InlineHtml(tag) if table.is_some() && tag.starts_with("<br") => line.push_span(" "),
            // Angle brackets in a reply are far more often generics or placeholders than HTML.
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                for part in text.split_inclusive('\n') {
                    line.push_span(Span::styled(part.trim_end_matches('\n').to_owned(), style));
                    if part.ends_with('\n') && table.is_none() {
                        end_line(&mut line, Vec::new());
                    }
                }
            }
            Event::Code(code) => {
                line.push_span(Span::styled(code.into_string(), style.patch(Ink::InlineCode).patch(UNBROKEN)))
            }
            Event::SoftBreak | Event::HardBreak => end_line(&mut line, Vec::new()),
            Event::Rule => end_line(&mut line, vec![Ink::Border.line("─".repeat(width.min(40)))]),
            _ => {}
        }
    }
    end_line(&mut line, Vec::new());
    rows
}

fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The offsets of the gaps between words at which no code span, emphasis or link is open.
pub fn pauses(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let mut next = 0;
    let mut code = 0;
    let mut emphasis = 0_usize;
    let mut brackets = 0_usize;
    bytes.chunk_by(|a, b| a == b && b"`*_~".contains(a)).filter_map(move |run| {
        let at = next;
        next += run.len();
        let before = at.checked_sub(1).map_or(b' ', |index| bytes[index]);
        let after = bytes.get(next).copied().unwrap_or(b' ');
        match run[0] {
            b'`' if code == 0 => code = run.len(),
            b'`' if code == run.len() => code = 0,
            _ if code > 0 => {}
            b'[' => brackets += 1,
            b']' => brackets = brackets.saturating_sub(1),
            b'~' if run.len() == 1 => {}
            b'*' | b'_' | b'~' if !after.is_ascii_alphanumeric() && !before.is_ascii_whitespace() => {
                emphasis = emphasis.saturating_sub(run.len());
            }
            b'*' | b'_' | b'~' if !before.is_ascii_alphanumeric() && !after.is_ascii_whitespace() => {
                emphasis += run.len();
            }
            b' ' | b'\n' if emphasis == 0 && brackets == 0 && before != b' ' => return Some(at),
            _ => {}
        }
        None
    })
}
