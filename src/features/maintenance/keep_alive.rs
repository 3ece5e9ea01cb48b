//! Keeping the provider's cache alive through a pause, for as long as that is cheaper than losing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::early::elides_early;
use crate::agent::{History, Setup};
use crate::compaction::batch;
use crate::config::keys;
use crate::conversation::message::{Message, StopReason, now_ms};
use crate::interfaces::hook::Hook;
use crate::provider::{Cache, Patience, Rates, Refresh, Request};
use crate::runtime::{Recorder, Services};

/// A refresh is due this long before the cache expires.
const LEAD: Duration = Duration::from_mins(1);
/// With less than this left, it might arrive too late and pay for a whole write.
const SHORTEST_LEAD: Duration = Duration::from_secs(10);
/// Timers stand still while a laptop sleeps, so a wait looks at the clock this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(15);
/// US dollars. A cache that is worth less is not worth a request.
const SMALLEST_LOSS: f64 = 0.01;

/// How far the refreshes of one pause may go.
struct Bound {
    time: Duration,
    /// Of what losing the cache would cost.
    share: f64,
}

/// While a command, a subagent or an approval is awaited, another request is all but certain.
const WORKING: Bound = Bound { time: Duration::from_mins(60), share: 1.0 };
/// Between turns the user may not come back.
const IDLE: Bound = Bound { time: Duration::from_mins(30), share: 1.0 / 3.0 };

/// Repeats one agent's latest request shortly before its cache expires.
///
/// Each request starts a task that waits, and ends the wait of the one before. Nothing ever waits for those tasks, and
/// they end with this value. All that they add to the journal is what they have spent.
pub struct KeepAlive {
    shared: Arc<Shared>,
    tasks: Mutex<JoinSet<()>>,
    /// Cancelled by the next request.
    latest: Mutex<CancellationToken>,
}

struct Shared {
    services: Arc<Services>,
    recorder: Arc<Recorder>,
    setup: watch::Receiver<Arc<Setup>>,
    is_working: AtomicBool,
    stops: Mutex<Stops>,
}

#[derive(Default)]
struct Stops {
    /// Why refreshing last stopped before the next request came.
    latest: Option<String>,
    /// The models for which a refresh did not find the cache. Another might be paid for in full too.
    missed: Vec<String>,
}

/// A request as it was sent, after extensions had revised it.
struct Sent {
    setup: Arc<Setup>,
    system: String,
    messages: Vec<Arc<Message>>,
    epoch: u64,
    at: i64,
}

/// US dollars.
struct Stakes {
    refresh: f64,
    /// What a refresh costs if the cache turns out to be gone.
    miss: f64,
    /// How much more the session would cost if the cache expired.
    loss: f64,
}

impl KeepAlive {
    pub fn new(services: Arc<Services>, recorder: Arc<Recorder>, setup: watch::Receiver<Arc<Setup>>) -> Self {
        let shared = Shared { services, recorder, setup, is_working: AtomicBool::new(false), stops: Mutex::default() };
        Self { shared: Arc::new(shared), tasks: Mutex::default(), latest: Mutex::default() }
    }

    /// Says whether the next request will come without the user writing again.
    pub fn set_working(&self, is_working: bool) {
        self.shared.is_working.store(is_working, Ordering::Relaxed);
    }

    pub fn stop(&self) {
        self.tasks.lock().abort_all();
    }

    /// For `/usage`.
    pub fn describe(&self) -> String {
        let setup = self.shared.setup.borrow().clone();
        if let Err(reason) = self.shared.form(&setup) {
            return format!("The cache is not kept alive, since {reason}.");
        }
        let [working, idle] = [WORKING, IDLE].map(|bound| bound.time.as_secs() / 60);
        let rule = format!(
            "The cache is kept alive while that is cheaper than losing it: for up to {working} minutes of work, or {idle} \
             between turns."
        );
        match &self.shared.stops().latest {
            Some(reason) => format!("{rule}\nRefreshing last stopped because {}.", reason.trim_end_matches('.')),
            None => rule,
        }
    }
}

#[async_trait]
impl Hook for KeepAlive {
    /// Changes nothing. It comes after the hooks that do, and so sees the request as it is sent.
    async fn revise_request(&self, system: &mut String, messages: &mut Vec<Arc<Message>>) {
        let superseded = CancellationToken::new();
        std::mem::replace(&mut *self.latest.lock(), superseded.clone()).cancel();
        let shared = self.shared.clone();
        let setup = shared.setup.borrow().clone();
        if shared.form(&setup).is_err() {
            return;
        }
        let epoch = shared.recorder.session().context().epoch;
        let sent = Sent { setup, system: system.clone(), messages: messages.clone(), epoch, at: now_ms() };
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async move {
            if let Err(reason) = shared.keep(&sent, &superseded).await {
                shared.stops().latest = Some(format!("{reason:#}"));
            }
        });
    }
}

impl Shared {
    fn stops(&self) -> MutexGuard<'_, Stops> {
        self.stops.lock()
    }

    fn form(&self, setup: &Setup) -> Result<Refresh, &'static str> {
        if !self.services.options.settings.get(keys::CACHE_KEEP_ALIVE) {
            return Err("providers.cacheKeepAlive is false");
        }
        if self.stops().missed.contains(&setup.model.selector()) {
            return Err("a refresh did not find it");
        }
        Refresh::of(&setup.model, setup.thinking)
    }

    /// Refreshes until the next request comes, or fails with the reason for stopping earlier.
    async fn keep(&self, sent: &Sent, superseded: &CancellationToken) -> Result<()> {
        let lifetime = Cache::of(&sent.setup.model).lifetime().context("the cache has no known lifetime")?;
        let mut used_at = sent.at;
        let mut spent = 0.0;
        loop {
            if superseded.run_until_cancelled(wait_until_old(used_at, lifetime - LEAD)).await.is_none() {
                return Ok(());
            }
            let time_left = lifetime.saturating_sub(age(used_at));
            ensure!(time_left >= SHORTEST_LEAD, "the cache had run out, as it does while the machine sleeps");
            let form = self.form(&self.setup.borrow()).map_err(anyhow::Error::msg)?;
            let stakes = self.stakes(sent)?;
            let bound = if self.is_working.load(Ordering::Relaxed) { WORKING } else { IDLE };
            ensure!(age(sent.at) <= bound.time, "the pause had lasted {} minutes", bound.time.as_secs() / 60);
            ensure!(stakes.loss >= SMALLEST_LOSS, "losing the cache would cost less than a cent");
            ensure!(spent + stakes.refresh <= stakes.loss * bound.share, "going on was not worth its cost");
            ensure!(self.services.spending.allows(stakes.miss), "it could have reached the limit on cost");

            used_at = now_ms();
            let refreshed = tokio::time::timeout(time_left, self.refresh(sent, form, superseded)).await;
            spent += refreshed.ok().context("a refresh got no answer in time")??;
        }
    }

    /// Fails if the next request would not use this cache, or if nothing shows that there is one.
    fn stakes(&self, sent: &Sent) -> Result<Stakes> {
        let setup = self.setup.borrow().clone();
        let model = &sent.setup.model;
        let session = self.recorder.session();
        let context = session.context();
        let is_same_setup = setup.model.selector() == model.selector()
            && setup.thinking == sent.setup.thinking
            && setup.system == sent.setup.system;
        let is_same_history = context.epoch == sent.epoch && context.rewritten_from.is_none();
        ensure!(is_same_setup && is_same_history, "the next request would not have used that cache");

        let replies = context.messages.iter().rev().filter_map(|message| message.as_reply());
        let replies: Vec<_> = replies.take_while(|it| it.provider == model.provider && it.model == model.id).collect();
        ensure!(
            replies.first().is_none_or(|last| last.stop_reason != StopReason::Error),
            "the last request had failed"
        );
        // Hosts that only imitate an API report no writes, and their caches follow rules of their own.
        ensure!(replies.iter().any(|reply| reply.usage.cache_write > 0), "the provider had reported no cache");

        let prompt = replies.iter().map(|reply| reply.usage.prompt()).find(|&size| size > 0).unwrap_or(0);
        let rates = Rates::of(model);
        let loss = if elides_early(&self.services.options.settings, &setup) {
            batch::cost_of_expiry(context, model, prompt)
        } else {
            rates.rewriting(prompt)
        };
        let dollars = |tokens: f64| tokens * model.prices.at(prompt).input / 1e6;
        Ok(Stakes {
            refresh: dollars(prompt as f64 * rates.read),
            miss: dollars(prompt as f64 * rates.write),
            loss: dollars(loss),
        })
    }

    /// Returns what it cost.
    async fn refresh(&self, sent: &Sent, form: Refresh, superseded: &CancellationToken) -> Result<f64> {
        let request = Request {
            model: &sent.setup.model,
            system: &sent.system,
            tools: sent.setup.toolbox.declared(),
            messages: &sent.messages,
            thinking: sent.setup.thinking,
            session_id: &self.recorder.session_id(),
            max_tokens: None,
            allow_calls: true,
        };
        let mut reply = form.send(request, &Patience::from_settings(&self.services.options.settings), superseded).await;
        let usage = reply.usage;
        let error = reply.error_message.take();
        if usage.prompt() == 0 {
            ensure!(
                superseded.is_cancelled(),
                "a refresh failed: {}",
                error.as_deref().unwrap_or("no usage came back")
            );
            return Ok(0.0);
        }
        reply.stop_reason = StopReason::Stop;
        self.recorder.record_refresh(reply)?;
        if usage.cache_read < usage.prompt() / 2 {
            self.stops().missed.push(sent.setup.model.selector());
            bail!("a refresh did not find the cache");
        }
        Ok(usage.cost.total)
    }
}

/// By the wall clock, which is the one that the provider's cache follows.
fn age(since: i64) -> Duration {
    Duration::from_millis((now_ms() - since).try_into().unwrap_or(0))
}

async fn wait_until_old(since: i64, wanted: Duration) {
    while age(since) < wanted {
        tokio::time::sleep(wanted.saturating_sub(age(since)).min(LONGEST_SLEEP)).await;
    }
}
