//! One pass of maintenance: a snapshot of the context, where to cut it, and how to ask a model about it.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, cut_point};
use super::truncate::{self, Trim};
use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::conversation::message::{Message, Reply, StopReason, ToolSpec, Usage};
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::tokens;
use crate::provider::{self, Failure, Model, Patience, Request};
use crate::session::{Context, Session};

/// Less than this takes fewer tokens than the words that would introduce its summary.
pub(super) const SHORTEST_HISTORY: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Manual,
    Threshold,
    Overflow,
    Incomplete,
    Idle,
}

impl Cause {
    pub fn name(self) -> &'static str {
        ["manual", "threshold", "overflow", "incomplete", "idle"][self as usize]
    }
}

/// Everything in the session's requests but the messages.
#[derive(Clone)]
pub struct Speaker {
    pub model: Model,
    pub thinking: ThinkingLevel,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub session_id: String,
}

impl Speaker {
    pub(super) fn request<'a>(&'a self, messages: &'a [Arc<Message>]) -> Request<'a> {
        let Self { model, thinking, system, tools, session_id } = self;
        Request { model, system, tools, messages, thinking: *thinking, session_id, max_tokens: None, allow_calls: true }
    }
}

/// What a pass works with, beside the context itself.
#[derive(Clone)]
pub struct Surroundings {
    /// Only ever read here.
    pub session: Arc<Mutex<Session>>,
    pub settings: Arc<Settings>,
    pub dirs: Dirs,
    /// What side requests have used, as replies without content, whether or not their result was used.
    pub spent: Arc<Mutex<Vec<Reply>>>,
}

pub struct Job {
    pub(super) around: Surroundings,
    pub(super) settings: Arc<Settings>,
    pub(super) speaker: Speaker,
    pub(super) context: Context,
    pub(super) cause: Cause,
    pub(super) focus: String,
    pub(super) tokens_before: u64,
    pub(super) preamble: u64,
    pub(super) budget: Budget,
    /// The index of the first message that stays.
    pub(super) cut: usize,
    /// What must come out of those that stay, if they are too large for the window on their own.
    pub(super) trim: Trim,
    /// Whether no method that can summarise comes after the one at work.
    pub(super) is_last_chance: bool,
}

/// How large the context is.
#[derive(Clone, Copy)]
pub struct Size {
    /// The estimate for the system prompt and tools.
    pub preamble: u64,
    /// The best count of the whole request.
    pub tokens: u64,
    /// How often this request has overflowed although maintenance thought it would fit.
    pub misjudged: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct TooLong(String);

impl Job {
    pub fn new(around: Surroundings, speaker: Speaker, size: Size, cause: Cause, focus: &str) -> Self {
        let context = around.session.lock().context().clone();
        let measures = (size.tokens, size.preamble + tokens::of_messages(&context.messages));
        let budget =
            Budget::new(&around.settings, speaker.model.context_window, size.preamble, measures, size.misjudged);
        let mut job = Self {
            settings: around.settings.clone(),
            cut: 0,
            trim: Trim::default(),
            focus: focus.trim().into(),
            tokens_before: size.tokens,
            preamble: size.preamble,
            is_last_chance: false,
            around,
            speaker,
            context,
            cause,
            budget,
        };
        job.cut_at(cut_point(&job.context.messages, job.context.start(), budget.keep));
        job
    }

    pub(super) fn cut_at(&mut self, cut: usize) {
        let (older, kept) = self.context.messages.split_at(cut);
        let limit = self.budget.ceiling.saturating_sub(tokens::of_messages(older).min(self.budget.head()));
        let size = tokens::of_messages(kept);
        // A long prompt or a fresh result stays whole as long as it fits at all.
        self.trim = match size > limit {
            true => truncate::trim(&self.context.messages, cut, self.budget.room * 2 / 5),
            false => Trim { left: size, ..Trim::default() },
        };
        self.cut = cut;
    }

    /// Whether there is anything before the cut that a summary could shorten.
    pub(super) fn has_older(&self) -> bool {
        let (summary, older) = self.context.messages[..self.cut].split_at(self.context.start());
        let shortest = if self.is_trusting() { 1 } else { SHORTEST_HISTORY };
        tokens::of_messages(older) >= shortest || tokens::of_messages(summary) > self.budget.goal()
    }

    /// Whether to compact without asking our own estimate if that pays: because the user wants it, or because the
    /// provider counts so much more than we can see that the estimate says nothing.
    pub(super) fn is_trusting(&self) -> bool {
        self.cause == Cause::Manual
            || self.tokens_before > 4 * (self.preamble + tokens::of_messages(&self.context.messages))
    }

    pub(super) fn session(&self) -> MutexGuard<'_, Session> {
        self.around.session.lock()
    }

    /// The earlier summary as text, and the messages between it and the cut.
    /// If only the provider can read that summary, what it covered is read back from the journal.
    pub(super) fn older(&self) -> Result<(String, Vec<Arc<Message>>)> {
        let is_opaque = self.context.compaction.as_ref().is_some_and(|compaction| compaction.readable().is_none());
        let rebuilt = is_opaque.then(|| self.session().plain_context()).transpose()?;
        let context = rebuilt.as_ref().unwrap_or(&self.context);
        let first_kept = self.context.ids.get(self.cut);
        let cut = context.ids.iter().position(|id| Some(id) == first_kept).unwrap_or(context.ids.len());
        let summary = context.compaction.as_ref().and_then(|compaction| compaction.readable()).unwrap_or_default();
        Ok((summary.into(), context.messages[context.start().min(cut)..cut].to_vec()))
    }

    /// How to write a summary that fits.
    pub(super) fn instructions(&self) -> String {
        let words = (self.budget.summary / 2).clamp(50, 2000);
        let focus = if self.focus.is_empty() { String::new() } else { format!("\n\nThe user asks: {}", self.focus) };
        format!("{} Stay under {words} words.{focus}", include_str!("summary.md").trim())
    }

    /// The text of a whole reply. Dropping the future cancels the request.
    pub(super) async fn ask(&self, request: Request<'_>) -> Result<String> {
        let patience = Patience::from_settings(&self.settings).brief();
        let model = request.model;
        let outcome = provider::complete(request, &patience, &CancellationToken::new(), &mut |_| {}).await;
        self.spend(model, outcome.reply.usage);
        let text = outcome.reply.text();
        let problem = outcome.reply.error_message.unwrap_or_default();
        match (outcome.failure, outcome.reply.stop_reason) {
            (Some(Failure::Overflow { .. } | Failure::TooManyBytes), _) => Err(TooLong(problem).into()),
            (Some(_), _) => Err(anyhow!(problem)),
            (_, StopReason::Length) => bail!("the summary was cut short"),
            _ if text.trim().is_empty() => bail!("the summary came back empty"),
            _ => Ok(text.trim().into()),
        }
    }

    pub(super) fn spend(&self, model: &Model, usage: Usage) {
        let receipt = Reply { provider: model.provider.clone(), model: model.id.clone(), usage, ..Reply::default() };
        self.around.spent.lock().extend((usage != Usage::default()).then_some(receipt));
    }
}
