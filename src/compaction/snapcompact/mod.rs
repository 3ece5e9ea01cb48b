//! `snapcompact`: prints the older history on dense pages, for a model that is billed less for an image than for the
//! text on it. No model is asked, and every pass draws again from the source text.

mod font;
mod page;

use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};

pub use self::page::Shape;
use super::{Change, Job, Method, Summary, transcript};
use crate::base::text;
use crate::conversation::message::{Image, Message};
use crate::conversation::tokens;
use crate::provider::{ImageLimits, Model};
use crate::session::{Frame, Pages};

pub(super) const LEGEND: &str = include_str!("legend.md");
const DROPPED: &str = " [… earlier steps are only in history://current/full …] ";
const MOST_PAGES: usize = 80;
/// What each command output or error may keep, tried in turn, before it gets no more than any other result.
const OUTPUT_TOKENS: [u64; 3] = [4000, 2000, 1000];
const LONGEST_EDGE: u64 = 2000;
/// The share of characters that may be written as code points, so that a stray emoji does not rule the method out.
const MOST_UNCOVERED: f64 = 0.01;

pub struct Snapcompact;

#[async_trait]
impl Method for Snapcompact {
    fn name(&self) -> &'static str {
        "snapcompact"
    }

    fn status(&self) -> &'static str {
        "Auto-snapcompact…"
    }

    fn check(&self, job: &Job) -> Result<()> {
        ensure!(page_limits(&job.speaker.model).0 > 0, "it needs a model that can see images");
        ensure!(job.focus.is_empty(), "it takes no focus text");
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<Change> {
        let (earlier, messages) = job.older()?;
        let carried = tokens::of_text(&job.carried(job.budget.user_words).1) + tokens::of_text(LEGEND);
        let room = Room {
            // Short of the goal, since pages cannot be shortened further and the next pass must not come at once.
            tokens: (job.budget.room * 7 / 10).saturating_sub(job.trim.left + carried).max(job.budget.summary),
            limits: page_limits(&job.speaker.model),
            may_drop: job.is_last_chance,
        };
        let shape = Shape::of(&job.speaker.model);
        let work = move || archive_messages(&earlier, &messages, shape, room);
        let (pages, dense_tokens) = tokio::task::spawn_blocking(work).await??;
        Ok(Change::Summarise(Summary { pages: Some(pages), dense_tokens, ..Summary::default() }))
    }
}

/// The most pages, and bytes of them, for a model: half of what a request may hold, to leave room for other images.
pub fn page_limits(model: &Model) -> (usize, usize) {
    ImageLimits::of(model).map_or((0, 0), |limits| ((limits.count / 2).min(MOST_PAGES), limits.bytes / 2))
}

#[derive(Clone, Copy)]
pub struct Room {
    pub tokens: u64,
    pub limits: (usize, usize),
    /// Whether the oldest pages may be left out to make it fit, because no other method would summarise them.
    pub may_drop: bool,
}

/// The archive of `earlier` and `messages`, with as much of each command's output as there is room to spare for.
fn archive_messages(earlier: &str, messages: &[Arc<Message>], shape: Shape, room: Room) -> Result<(Pages, u64)> {
    let steps = |output_tokens| transcript::for_pages(messages, output_tokens).join("\n");
    // The pass must still be worth making, and must leave room for the next one, which starts from this text.
    let most_tokens = tokens::of_messages(messages) / 2;
    let spare_room = Room { tokens: room.tokens * 2 / 3, may_drop: false, ..room };
    for steps in OUTPUT_TOKENS.into_iter().map(steps) {
        if tokens::of_text(&steps) <= most_tokens
            && let Ok(archived) = archive(&format!("{earlier}\n{steps}"), shape, spare_room)
        {
            return Ok(archived);
        }
    }
    archive(&format!("{earlier}\n{}", steps(transcript::RESULT_TOKENS)), shape, room)
}

/// The archive of `history`, and what its pages cost.
pub fn archive(history: &str, shape: Shape, room: Room) -> Result<(Pages, u64)> {
    let source = flattened(history);
    let edge = (room.tokens / 10).min(LONGEST_EDGE) as usize * 4;
    let head = text::head(&source, edge);
    let tail = text::tail(&source[head.len()..], edge);
    let middle = &source[head.len()..source.len() - tail.len()];
    let printable = printable(middle)?;
    let mut rows = shape.wrap(&printable);

    let for_pages = room.tokens.saturating_sub(tokens::of_text(head) + tokens::of_text(tail));
    let fitting =
        (0..=rows.len().min(room.limits.0 * shape.rows())).rev().find(|&rows| shape.tokens(rows) <= for_pages);
    let dropped = rows.len() - fitting.context("there is no room for a page")?;
    let pages_needed = rows.len().div_ceil(shape.rows());
    ensure!(
        dropped == 0 || room.may_drop,
        "{pages_needed} pages are more than the window or the provider has room for"
    );
    rows.drain(..dropped);

    let text_head = [head, if dropped > 0 { DROPPED } else { "" }].concat();
    let text = if dropped > 0 { [&text_head, &*rows.concat(), tail].concat() } else { source.clone() };
    let archive =
        Pages { total_chars: text.chars().count(), text, text_head, text_tail: tail.into(), frames: Vec::new() };
    let cost = shape.tokens(rows.len());
    if cost >= rows.iter().map(|row| tokens::of_text(row)).sum() {
        // Too little for a page to pay: with no frames, the model gets the text.
        return Ok((archive, 0));
    }
    let mut frames = Vec::new();
    for page in rows.chunks(shape.rows()) {
        let image = Image { mime_type: "image/png".into(), data: BASE64_STANDARD.encode(shape.draw(page)?) };
        let chars = page.iter().map(|row| row.chars().count()).sum();
        frames.push(Frame { image, cols: shape.columns(), rows: page.len(), chars });
    }
    let bytes: usize = frames.iter().map(|frame| frame.image.data.len()).sum();
    ensure!(bytes <= room.limits.1, "the pages are more bytes than the provider takes");
    Ok((Pages { frames, ..archive }, cost))
}

/// One line, with `¶` for line breaks and single spaces.
fn flattened(history: &str) -> String {
    let mut flat = String::with_capacity(history.len());
    for line in history.lines().map(str::trim).filter(|line| !line.is_empty()) {
        flat.extend(line.split_whitespace().flat_map(|word| [word, " "]));
        flat.pop();
        flat.push_str(if line.ends_with('¶') { "" } else { "¶" });
    }
    flat
}

fn printable(text: &str) -> Result<String> {
    let mut printable = String::with_capacity(text.len());
    let mut uncovered = 0;
    let mut count = 0;
    for character in text.chars() {
        count += 1;
        if font::covers(character) {
            printable.push(character);
        } else {
            uncovered += 1;
            let _ = write!(printable, "\\u{{{:x}}}", u32::from(character));
        }
    }
    ensure!(f64::from(uncovered) <= f64::from(count) * MOST_UNCOVERED, "the font lacks {uncovered} of the characters");
    Ok(printable)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOMY: Room = Room { tokens: 100_000, limits: (50, 10 << 20), may_drop: false };

    fn prose(lines: usize) -> String {
        (0..lines).map(|n| format!("   Line {n}: the keeper  trims the wick.\n\n")).collect()
    }

    #[test]
    fn a_second_pass_over_the_source_gives_the_same_pages() {
        let (pages, cost) = archive(&prose(3000), Shape::GPT, ROOMY).unwrap();
        assert!(
            pages.text_head.starts_with("Line 0: the keeper trims the wick.¶Line 1:")
                && pages.text_tail.ends_with("2999: the keeper trims the wick.¶")
        );
        assert!(pages.frames.len() == 8 && cost + 4000 < tokens::of_text(&pages.text), "{} {cost}", pages.frames.len());
        assert!(archive(&pages.text, Shape::GPT, ROOMY).unwrap().0 == pages);
    }

    #[test]
    fn too_many_pages_or_bytes_are_refused_unless_the_loss_is_declared() {
        let refusal = |limits| archive(&prose(3000), Shape::GPT, Room { limits, ..ROOMY }).unwrap_err().to_string();
        assert!(refusal((2, 10 << 20)).contains("8 pages") && refusal((50, 1000)).contains("bytes"));
        let (pages, _) =
            archive(&prose(3000), Shape::GPT, Room { limits: (2, 10 << 20), may_drop: true, ..ROOMY }).unwrap();
        assert!(pages.frames.len() == 2 && pages.text_head.ends_with(DROPPED) && !pages.text.contains("Line 1000:"));
    }

    #[test]
    fn a_script_that_the_font_lacks_is_refused_but_a_stray_emoji_is_not() {
        assert!(archive(&"สวัสดี ครับ\n".repeat(3000), Shape::GPT, ROOMY).unwrap_err().to_string().contains("font lacks"));
        assert!(archive(&[prose(1000), prose(1000)].join("😀"), Shape::GPT, ROOMY).unwrap().0.text.contains('😀'));
    }
}
