//! Trying the methods in order, and turning the first good result into entries for the journal.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::elide::{self, Region};
use super::job::SHORTEST_HISTORY;
use super::truncate::Truncate;
use super::{Cause, Change, Job, Method, Summary, carry, snapcompact};
use crate::base::text::short_count;
use crate::conversation::tokens;
use crate::session::{Compaction, Elision, Entry, Own, Preserved};

/// The user's words are not shortened below this to make a compaction pay.
const FEWEST_USER_WORDS: u64 = 1000;

pub enum Outcome {
    Reduced(Reduction),
    /// Nothing has ever been compacted, and everything is recent.
    TooSmall,
    AlreadyCompacted,
    /// The context is as it was. Each method's reason is given.
    Failed(String),
}

/// Nothing has changed until these entries are appended.
pub struct Reduction {
    pub method: &'static str,
    pub entries: Vec<Entry>,
    /// What the user should know beyond the divider.
    pub remarks: Vec<String>,
}

/// A summary that is being written ahead of need, for the context as it was then.
pub struct Prepared {
    method: &'static dyn Method,
    model: String,
    epoch: u64,
    cut: usize,
    task: AbortOnDropHandle<Result<Change>>,
}

impl Prepared {
    /// `None` if the first usable method is a local one, which needs no head start.
    pub fn start(job: Job, methods: &[&'static dyn Method]) -> Option<Self> {
        let method = *methods.iter().find(|method| method.check(&job).is_ok()).filter(|first| first.asks_a_model())?;
        let is_needed = job.has_older() && job.elision_that_suffices().is_none();
        let model = job.speaker.model.selector();
        let epoch = job.context.epoch;
        let cut = job.cut;
        let spawn = || AbortOnDropHandle::new(tokio::spawn(async move { method.run(&job).await }));
        is_needed.then(|| Self { method, model, epoch, cut, task: spawn() })
    }

    pub fn is_for(&self, epoch: u64, model: &str) -> bool {
        self.epoch == epoch && self.model == model
    }
}

/// `announce` is told each method as it starts.
pub async fn reduce(
    mut job: Job,
    methods: &[&'static dyn Method],
    prepared: Option<Prepared>,
    announce: &(dyn Fn(&dyn Method) + Sync),
) -> Outcome {
    let is_manual = job.cause == Cause::Manual;
    if !is_manual && let Some(regions) = job.elision_that_suffices() {
        return Outcome::Reduced(job.elided("elide", regions));
    }
    if !job.has_older() {
        return job.trimmed_only();
    }
    let mut reasons = Vec::new();
    if let Some(Prepared { method, cut, task, .. }) = prepared {
        announce(method);
        let fresh_cut = job.cut;
        job.cut_at(cut);
        // With much added since, its cut keeps too much.
        if tokens::of_messages(&job.context.messages[cut..]) <= job.budget.goal() - job.budget.head() / 2
            && let Ok(Ok(change)) = task.await
            && let Ok(reduction) = job.accept(method.name(), change)
        {
            return Outcome::Reduced(reduction);
        }
        job.cut_at(fresh_cut);
    }
    let mut may_pass = false;
    for (index, &method) in methods.iter().enumerate() {
        job.is_last_chance = !methods[index + 1..].iter().any(|next| next.asks_a_model() && next.check(&job).is_ok());
        let attempt = async {
            method.check(&job)?;
            announce(method);
            job.accept(method.name(), method.run(&job).await.inspect_err(|_| may_pass |= method.asks_a_model())?)
        };
        match attempt.await {
            Ok(reduction) => return Outcome::Reduced(reduction),
            Err(reason) => reasons.push(format!("{}: {}", method.name(), format!("{reason:#}").trim_end_matches('.'))),
        }
    }
    let reasons = if reasons.is_empty() { "compaction.methodOrder is empty".into() } else { reasons.join("; ") };
    // A provider that is down for a minute is no reason to give up context that still fits.
    let can_wait = match job.cause {
        Cause::Threshold => may_pass && job.size() <= job.budget.ceiling,
        Cause::Incomplete => job.size() <= job.budget.room,
        Cause::Manual | Cause::Idle => true,
        Cause::Overflow => false,
    };
    if can_wait {
        return Outcome::Failed(reasons);
    }
    announce(&Truncate);
    match Truncate.run(&job).await.and_then(|change| job.accept(Truncate.name(), change)) {
        Ok(mut reduction) => {
            let remark = format!(
                "No summary could be made ({reasons}), so older history was cut. The model can still search it."
            );
            reduction.remarks.push(remark);
            Outcome::Reduced(reduction)
        }
        Err(_) if job.trim.regions.is_empty() && job.trim.images.is_empty() => Outcome::Failed(reasons),
        Err(_) => job.trimmed_only(),
    }
}

impl Job {
    /// What an extension needs to write the summary itself. `None` if this pass will not want one.
    pub fn preparation(&self) -> Option<Value> {
        let elides = self.cause != Cause::Manual && self.elision_that_suffices().is_some();
        let (earlier, older) = (!elides && self.has_older()).then(|| self.older().ok())??;
        Some(json!({
            "firstKeptEntryId": self.context.ids.get(self.cut), "messagesToSummarize": older,
            "turnPrefixMessages": [], "recentMessages": &self.context.messages[self.cut..], "isSplitTurn": false,
            "tokensBefore": self.tokens_before, "previousSummary": (!earlier.is_empty()).then_some(earlier),
        }))
    }

    /// An extension's summary is judged like any other, and the user's words are carried beside it.
    pub fn accept_summary(&mut self, summary: String) -> Result<Reduction> {
        ensure!(!summary.trim().is_empty(), "it is empty");
        self.is_last_chance = true;
        self.accept("extension", Change::Summarise(Summary::text(summary)))
    }

    pub fn focus(&self) -> &str {
        &self.focus
    }

    pub fn add_focus(&mut self, more: &str) {
        self.focus = format!("{}\n{more}", self.focus).trim().into();
    }

    fn size(&self) -> u64 {
        tokens::of_messages(&self.context.messages)
    }

    fn elision_that_suffices(&self) -> Option<Vec<Region>> {
        let regions = elide::stale_and_old(&self.context.messages, &self.settings);
        let saving = elide::saving(&regions);
        let size = self.size();
        (saving >= size / 5 && saving > 0 && size - saving <= self.budget.room * 3 / 5).then_some(regions)
    }

    fn trimmed_only(&self) -> Outcome {
        let elision = self.trim_elision(Vec::new());
        match (elision.is_empty(), self.context.compaction.is_some()) {
            (true, true) => Outcome::AlreadyCompacted,
            (true, false) => Outcome::TooSmall,
            _ => Outcome::Reduced(Reduction {
                method: "truncate",
                entries: vec![Entry::Elision(elision)],
                remarks: self.trim_remark(),
            }),
        }
    }

    /// The entry for `regions` and for whatever must come out of the kept messages.
    fn trim_elision(&self, mut regions: Vec<Region>) -> Elision {
        regions.extend(self.trim.regions.iter().cloned());
        let artifacts = self.session().artifacts();
        Elision {
            images: self.trim.images.iter().map(|&index| self.context.ids[index].clone()).collect(),
            reasoning: self.is_trimmed(),
            ..elide::store(&self.context, &regions, &artifacts)
        }
    }

    fn is_trimmed(&self) -> bool {
        self.trim.left < tokens::of_messages(&self.context.messages[self.cut..])
    }

    fn trim_remark(&self) -> Vec<String> {
        let remark =
            "The latest step was too large for the window, so part of it was set aside. The model can read it back.";
        Vec::from_iter(self.is_trimmed().then(|| remark.into()))
    }

    fn elided(&self, method: &'static str, regions: Vec<Region>) -> Reduction {
        let artifacts = self.session().artifacts();
        Reduction {
            method,
            entries: vec![Entry::Elision(elide::store(&self.context, &regions, &artifacts))],
            remarks: Vec::new(),
        }
    }

    /// Fails for a result that saves too little.
    fn accept(&self, method: &'static str, change: Change) -> Result<Reduction> {
        let older = tokens::of_messages(&self.context.messages[..self.cut]);
        // `own` is the method's part of `head`.
        let check = |head: u64, own: u64| {
            let from = short_count(older);
            let to = short_count(head);
            let gains = head < older || (self.is_trusting() && own < older.max(SHORTEST_HISTORY));
            ensure!(gains, "no gain ({from} tokens became {to})");
            let is_enough = match self.cause {
                Cause::Manual => self.is_last_chance || own <= (older * 2 / 3).max(SHORTEST_HISTORY),
                _ => head <= self.budget.head() || head + self.trim.left <= self.budget.goal(),
            };
            ensure!(is_enough || method == Truncate.name(), "saves too little ({from} tokens became {to})");
            Ok(())
        };
        let entries = match change {
            Change::Elide(regions) if regions.is_empty() => bail!("nothing to take out"),
            Change::Elide(regions) => {
                let head = older.saturating_sub(elide::saving(&regions));
                check(head, head)?;
                vec![Entry::Elision(self.trim_elision(regions))]
            }
            Change::Summarise(summary) => {
                let as_text =
                    summary.pages.as_ref().filter(|pages| pages.frames.is_empty()).map_or("", |pages| &pages.text);
                let own = tokens::of_text(&summary.body) + tokens::of_text(as_text) + summary.dense_tokens;
                // Where the history is mostly the user's own words, some of those must give way.
                let mut compaction =
                    self.compaction(method, summary, (older.saturating_sub(own) / 2).max(FEWEST_USER_WORDS));
                let head = tokens::of_message(&compaction.message(None));
                check(head, own)?;
                let before = self.preamble + self.size();
                let after = self.preamble + head + self.trim.left;
                compaction.tokens_after = Some(self.tokens_before * after / before.max(1));
                compaction.share_with_omp(&self.context.ids[self.cut - 1]);
                let trim = Some(self.trim_elision(Vec::new())).filter(|trim| !trim.is_empty());
                trim.map(Entry::Elision).into_iter().chain([Entry::Compaction(compaction.into())]).collect()
            }
        };
        Ok(Reduction { method, entries, remarks: self.trim_remark() })
    }

    /// The files in use, and the text that is carried across whatever the method.
    pub(super) fn carried(&self, user_words: u64) -> (crate::session::Files, String) {
        let earlier = self.context.compaction.as_ref().map(|compaction| compaction.details.clone()).unwrap_or_default();
        let files = carry::files(earlier, &self.context.messages[..self.cut], &self.around.dirs);
        let first_kept = self.context.ids.get(self.cut).map_or("", String::as_str);
        let text = carry::text(&self.session(), first_kept, &files, user_words);
        (files, text)
    }

    fn compaction(&self, method: &str, summary: Summary, most_user_words: u64) -> Compaction {
        let Summary { body, pages, native, dense_tokens, user_words } = summary;
        let (details, carried) =
            self.carried(user_words.unwrap_or(u64::MAX).min(self.budget.user_words).min(most_user_words));
        let legend = if pages.is_some() { snapcompact::LEGEND } else { "" };
        Compaction {
            summary: format!("{body}\n\n{carried}\n{legend}").trim_end().into(),
            first_kept_entry_id: self.context.ids.get(self.cut).cloned(),
            tokens_before: self.tokens_before,
            method: Some(method.into()),
            details,
            preserve_data: Preserved {
                snapcompact: pages,
                own: Some(Own { body, cost: self.context.cost, dense_tokens, native }),
                ..Preserved::default()
            },
            ..Compaction::default()
        }
    }
}
