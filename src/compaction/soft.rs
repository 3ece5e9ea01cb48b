//! `soft`: a model updates the running summary from a transcript of the older history, piece by piece if it is long.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::job::TooLong;
use super::{Change, Job, Method, Summary, transcript};
use crate::base::text;
use crate::conversation::message::{Message, Part};
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::tokens;
use crate::provider::Request;

pub(super) const SYSTEM: &str = include_str!("summariser.md");
/// Below this, a window cannot hold instructions, notes and a useful piece of history.
const SMALLEST_PIECE: u64 = 300;

pub struct Soft;

#[async_trait]
impl Method for Soft {
    fn name(&self) -> &'static str {
        "soft"
    }

    fn status(&self) -> &'static str {
        "Auto-summarising…"
    }

    fn asks_a_model(&self) -> bool {
        true
    }

    fn check(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<Change> {
        let write = |prompt| async move {
            let messages = [Arc::new(Message::user(vec![Part::text(prompt)]))];
            let thinking = job.speaker.thinking.min(ThinkingLevel::Low);
            job.ask(Request { system: SYSTEM, tools: &[], thinking, ..job.speaker.request(&messages) }).await
        };
        summarise(job, write).await
    }
}

/// Folds the older history into the earlier summary, with `write` answering each prompt.
pub(super) async fn summarise<F>(job: &Job, write: impl Fn(String) -> F) -> Result<Change>
where
    F: Future<Output = Result<String>>,
{
    let (mut notes, messages) = job.older()?;
    let mut history: String = transcript::condensed(&messages).collect();
    // An archive of pages is history that has never been summarised.
    if tokens::of_text(&notes) > job.budget.summary * 2 {
        history = format!("{}\n{history}", std::mem::take(&mut notes));
    }
    let instructions = job.instructions();
    let window = (job.speaker.model.context_window as f64 / job.budget.ratio) as u64;
    let mut limit = window * 3 / 4;
    let mut rest = history.as_str();
    while !rest.is_empty() {
        let allowance = limit.saturating_sub(tokens::of_text(&notes) + tokens::of_text(&instructions));
        ensure!(allowance >= SMALLEST_PIECE, "the window is too small to summarise in");
        let piece = first_piece(rest, allowance);
        let earlier = match notes.as_str() {
            "" => String::new(),
            notes => format!(
                "<notes>\n{notes}\n</notes>\nThose are the notes so far. Keep what still holds, and add this:\n"
            ),
        };
        match write(format!("{earlier}<conversation>\n{piece}</conversation>\n\n{instructions}")).await {
            Err(error) if error.is::<TooLong>() => {
                limit = limit.min(tokens::of_text(piece) + limit - allowance) * 2 / 3
            }
            written => (notes, rest) = (written?, &rest[piece.len()..]),
        }
        ensure!(rest.len() == history.len() || !notes.trim().is_empty(), "the summary came back empty");
    }
    Ok(Change::Summarise(Summary::text(notes)))
}

/// About `budget` tokens from the start of `history`, ending with a whole message where one is near.
fn first_piece(history: &str, budget: u64) -> &str {
    let mut piece = text::head(history, budget as usize * 4);
    let size = tokens::of_text(piece);
    if size > budget {
        piece = text::head(piece, (piece.len() as u64 * budget / size) as usize);
    }
    let last_start = piece.rfind("\n[").filter(|&start| piece.len() < history.len() && start > piece.len() / 2);
    last_start.map_or(piece, |start| &piece[..=start])
}
