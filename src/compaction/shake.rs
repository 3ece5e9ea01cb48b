//! `shake`: replaces tool output and large blocks with placeholders, with no model involved.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::elide::{self, Region, SMALLEST_BULK};
use super::{Change, Job, Method};
use crate::conversation::message::Message;
use crate::conversation::tokens;
use crate::session::texts;

const SMALLEST_BLOCK: u64 = 400;
const REASON: &str = "shaken";

pub struct Shake;

#[async_trait]
impl Method for Shake {
    fn name(&self) -> &'static str {
        "shake"
    }

    fn status(&self) -> &'static str {
        "Auto-shake…"
    }

    fn check(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<Change> {
        let mut regions = regions(&job.context.messages[..job.cut], job.context.start());
        // Only the user may take out their own words.
        regions.retain(|region| !job.context.messages[region.message].has_user_words());
        Ok(Change::Elide(regions))
    }
}

/// What can be shaken out of the messages from `start` on.
pub fn regions(messages: &[Arc<Message>], start: usize) -> Vec<Region> {
    let mut regions = Vec::new();
    for (index, message) in messages.iter().enumerate().skip(start) {
        if elide::is_bulk(message) {
            regions.extend(Region::whole(index, message, SMALLEST_BULK, REASON));
            continue;
        }
        // Notes carry instructions.
        if matches!(**message, Message::Note(_)) {
            continue;
        }
        // A call's arguments stay: models copy their own earlier calls, placeholders and all.
        let prose = message.as_reply().map(|reply| reply.text());
        for (text, content) in texts(message).into_iter().enumerate() {
            if content.len() as u64 >= SMALLEST_BLOCK && prose.as_ref().is_none_or(|prose| prose.contains(content)) {
                let region = |bytes: Range<usize>| Region {
                    message: index,
                    text,
                    tokens: tokens::of_text(&content[bytes.clone()]),
                    bytes,
                    reason: REASON,
                };
                regions
                    .extend(blocks(content).into_iter().map(region).filter(|region| region.tokens >= SMALLEST_BLOCK));
            }
        }
    }
    regions
}

/// The insides of the outermost code fences, and of elements whose tags stand on lines of their own.
fn blocks(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut open = None::<(String, usize)>;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        match &open {
            Some((closing, start)) if line.trim() == closing => {
                found.push(*start..(offset - 1).max(*start));
                open = None;
            }
            Some(_) => {}
            None => open = closing_line(line.trim()).map(|closing| (closing, offset + line.len())),
        }
        offset += line.len();
    }
    found
}

fn closing_line(opening: &str) -> Option<String> {
    if opening.starts_with("```") || opening.starts_with("~~~") {
        let after_fence = opening.trim_start_matches(&opening[..1]);
        return (!after_fence.contains('`')).then(|| opening[..opening.len() - after_fence.len()].into());
    }
    let inside = opening
        .strip_prefix('<')?
        .strip_suffix('>')
        .filter(|inside| !inside.contains('<') && !inside.ends_with('/'))?;
    let name = inside.split(' ').next().filter(|name| name.starts_with(char::is_alphabetic))?;
    Some(format!("</{name}>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_insides_of_closed_outermost_blocks_are_found() {
        let text = "See\n````md\n```\na\n```\n````\n<file name=\"x\">\nb\n<i>\n</file>\n<b>bold</b>\n```\nopen\n";
        assert_eq!(blocks(text).into_iter().map(|bytes| &text[bytes]).collect::<Vec<_>>(), ["```\na\n```", "b\n<i>"]);
    }
}
