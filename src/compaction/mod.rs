//! Context maintenance: deciding what the model no longer sees, and what it gets instead.
//!
//! Nothing here writes to the journal. A pass works on a snapshot and ends in entries for its caller to append, so a
//! pass that fails or is dropped has changed nothing.

pub mod batch;
pub mod budget;
pub mod carry;
pub mod elide;
mod handoff;
mod job;
mod pipeline;
mod remote;
pub mod shake;
pub mod snapcompact;
mod soft;
pub mod transcript;
mod truncate;

use anyhow::Result;
use async_trait::async_trait;

pub use self::job::{Cause, Job, Size, Speaker, Surroundings};
pub use self::pipeline::{Outcome, Prepared, Reduction, reduce};
use crate::config::{Settings, keys};
use crate::session::{Native, Pages};

/// Sends the model back to work after maintenance at the end of a run.
pub const CONTINUE: &str = include_str!("continue.md");

static METHODS: [&dyn Method; 5] =
    [&remote::Remote, &snapcompact::Snapcompact, &handoff::Handoff, &shake::Shake, &soft::Soft];

#[async_trait]
pub trait Method: Send + Sync {
    /// As in `compaction.methodOrder`.
    fn name(&self) -> &'static str;

    /// Shown while it runs automatically.
    fn status(&self) -> &'static str;

    /// Such a method is slow enough to start early, and may fail for a passing reason.
    fn asks_a_model(&self) -> bool {
        false
    }

    /// Fails with the reason if the method cannot be used. It sends nothing.
    fn check(&self, job: &Job) -> Result<()>;

    async fn run(&self, job: &Job) -> Result<Change>;
}

/// What a method would do to the messages before the cut.
pub enum Change {
    Elide(Vec<elide::Region>),
    Summarise(Summary),
}

#[derive(Default)]
pub struct Summary {
    body: String,
    pages: Option<Pages>,
    native: Option<Native>,
    /// What the pages or the native items cost.
    dense_tokens: u64,
    /// A lower budget than usual for the user's words.
    user_words: Option<u64>,
}

impl Summary {
    fn text(body: String) -> Self {
        Self { body, ..Self::default() }
    }
}

pub fn method(name: &str) -> Option<&'static dyn Method> {
    METHODS.into_iter().find(|method| method.name().eq_ignore_ascii_case(name))
}

/// The configured methods, each once, with that of the older `compaction.strategy` first.
pub fn method_order(settings: &Settings) -> Vec<&'static dyn Method> {
    let first = settings.get(keys::COMPACTION_STRATEGY).map(|name| name.replace("context-full", "soft"));
    let mut order: Vec<&dyn Method> = Vec::new();
    for method in first.into_iter().chain(settings.get(keys::COMPACTION_METHOD_ORDER)).filter_map(|name| method(&name))
    {
        if order.iter().all(|earlier| earlier.name() != method.name()) {
            order.push(method);
        }
    }
    order
}

pub fn is_automatic(settings: &Settings) -> bool {
    settings.get(keys::COMPACTION_ENABLED) && settings.get(keys::COMPACTION_STRATEGY).as_deref() != Some("off")
}
