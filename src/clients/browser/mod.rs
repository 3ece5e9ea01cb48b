//! Chrome or Chromium, driven over its DevTools protocol.

mod connection;
mod input;
mod keys;
mod launch;
mod logs;
mod outline;
mod page;
mod snapshot;
mod state;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::connection::{Connection, Fields, ROOT, Transport};
pub use self::input::{Button, Element};
use self::launch::Launched;
pub use self::launch::find;
pub use self::page::{Page, TALLEST};
use self::state::State;
use crate::base::text;
use crate::workspace::sandbox::Sandbox;

pub const NO_TAB: &str = "No tab is open. Use `navigate` first.";

pub struct Browser {
    cdp: Arc<Connection>,
    state: watch::Sender<State>,
    launched: Option<Launched>,
    _pump: AbortOnDropHandle<()>,
}

/// What keeps the current tab from answering.
pub enum Obstacle {
    Dialog(String),
    Crash,
}

impl Browser {
    pub async fn launch(program: Option<PathBuf>, headless: bool, sandbox: &Sandbox) -> Result<Self> {
        let (launched, transport) = Launched::start(program, headless, sandbox).await?;
        let downloads = json!({"behavior": "allow", "downloadPath": launched.downloads(), "eventsEnabled": true});
        let browser = Self::over(transport, Some(launched));
        browser.cdp.send(ROOT, "Browser.setDownloadBehavior", downloads);
        browser.cdp.send(ROOT, "Target.setAutoAttach", state::auto_attach());
        browser.discover().await.map_err(|error| {
            if browser.cdp.was_flooded() {
                return error;
            }
            let words = browser.launched.as_ref().map(Launched::last_words).unwrap_or_default();
            let hint = if headless { "" } else { " It needs a display, since browser.headless is off." };
            anyhow!("The browser ended as soon as it started.{hint}\n{words}")
        })?;
        Ok(browser)
    }

    /// The user's tabs are left alone until one of them is selected.
    pub async fn attach(address: &str) -> Result<Self> {
        let attach = async {
            let browser = Self::over(launch::attach(address).await?, None);
            browser.discover().await.map(|()| browser)
        };
        attach.await.with_context(|| {
            format!(
                "Cannot attach to browser.cdpUrl ({address}). A browser must run there with --remote-debugging-port"
            )
        })
    }

    fn over(transport: Transport, launched: Option<Launched>) -> Self {
        let state = watch::Sender::new(State::default());
        state.send_modify(|state| state.downloads = launched.as_ref().map(Launched::downloads));
        let shared = state.clone();
        let (cdp, _pump) = Connection::open(transport, move |cdp, session, method, event| {
            shared.send_modify(|state| state.handle(cdp, session, method, event));
        });
        Self { cdp, state, launched, _pump }
    }

    async fn discover(&self) -> Result<()> {
        self.cdp.call(ROOT, "Target.setDiscoverTargets", json!({"discover": true})).await.map(drop)
    }

    pub fn is_closed(&self) -> bool {
        self.cdp.closed.is_cancelled()
    }

    pub fn has_tab(&self) -> bool {
        self.state.borrow().tab().is_some()
    }

    /// The current tab.
    pub async fn page(&self) -> Result<Page<'_>> {
        self.until(|state| state.tab().is_none_or(|tab| tab.session.is_some())).await?;
        let state = self.state.borrow();
        let (number, tab) = state.current.zip(state.tab()).context(NO_TAB)?;
        Ok(Page { browser: self, number, target: tab.target.clone(), session: tab.session.clone().context(NO_TAB)? })
    }

    pub async fn open_tab(&self) -> Result<()> {
        let created = self.cdp.call(ROOT, "Target.createTarget", json!({"url": "about:blank"})).await?;
        let target = created.text("targetId");
        self.until(|state| state.number_of(target).is_some()).await?;
        let number = self.state.borrow().number_of(target).context(NO_TAB)?;
        self.change(|state| state.tabs.get_mut(&number).map(|tab| tab.ours = true));
        self.select_tab(number).await?;
        // A tab that navigates while its process is still starting may crash.
        self.page().await?.call("Runtime.evaluate", json!({"expression": "0"})).await.map(drop)
    }

    pub async fn select_tab(&self, number: u32) -> Result<()> {
        let (target, watched) = self.about(number, |tab| (tab.target.clone(), tab.session.is_some()))?;
        if !watched && self.launched.is_none() {
            self.cdp.call(ROOT, "Target.attachToTarget", json!({"targetId": target, "flatten": true})).await?;
        }
        self.change(|state| state.current = Some(number));
        self.cdp.call(ROOT, "Target.activateTarget", json!({"targetId": target})).await.map(drop)
    }

    pub async fn close_tab(&self, number: Option<u32>) -> Result<()> {
        let number = number.or(self.state.borrow().current).context(NO_TAB)?;
        let (target, ours) = self.about(number, |tab| (tab.target.clone(), tab.ours))?;
        ensure!(ours, "Tab {number} is the user's, so it stays open.");
        self.cdp.call(ROOT, "Target.closeTarget", json!({"targetId": target})).await?;
        self.until(|state| !state.tabs.contains_key(&number)).await
    }

    pub fn list_tabs(&self) -> String {
        let state = self.state.borrow();
        let line = |(&number, tab): (&u32, &state::Tab)| {
            let current = if state.current == Some(number) { " (current)" } else { "" };
            format!("{number}{current}{}: {:?} {}", if tab.ours { "" } else { " (the user's)" }, tab.title, tab.url)
        };
        let lines: Vec<_> = state.tabs.iter().map(line).collect();
        if lines.is_empty() { "No tab is open.".into() } else { lines.join("\n") }
    }

    /// Without `text`, a prompt keeps the text that it proposes.
    pub async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<()> {
        let (session, answer) = {
            let state = self.state.borrow();
            let (_, tab, dialog) = state.blocker().context("No dialog is open.")?;
            let text = text.unwrap_or(&dialog.default_text);
            (tab.session.clone().unwrap_or_default(), json!({"accept": accept, "promptText": text}))
        };
        self.cdp.call(&session, "Page.handleJavaScriptDialog", answer).await.map(drop)
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        obstacle(&self.state.borrow())
    }

    pub async fn obstructed(&self) -> Result<Obstacle> {
        let mut found = None;
        self.until(|state| {
            found = obstacle(state);
            found.is_some()
        })
        .await?;
        Ok(found.expect("the wait ends with one"))
    }

    /// Lets a crashed tab be used for loading a page again.
    pub fn forget_crash(&self) {
        self.change(|state| state.tabs.get_mut(&state.current?).map(|tab| tab.crashed = false));
    }

    /// Ends the script that keeps the current tab busy.
    pub fn stop_script(&self) {
        self.send_to_tab("Runtime.terminateExecution");
    }

    /// While a tab waits for a server, it answers nothing else.
    pub fn stop_loading(&self) {
        self.send_to_tab("Page.stopLoading");
    }

    fn send_to_tab(&self, method: &str) {
        if let Some(session) = self.state.borrow().tab().and_then(|tab| tab.session.as_ref()) {
            self.cdp.send(session, method, json!({}));
        }
    }

    /// What has happened unasked since the last time.
    pub fn take_news(&self) -> Vec<String> {
        self.change(|state| {
            let tab = state.current.and_then(|number| state.tabs.get_mut(&number));
            let errors = tab.map(|tab| std::mem::take(&mut tab.new_errors)).filter(|errors| *errors > 0);
            state.news.drain(..).chain(errors.map(|errors| format!("New errors in `console`: {errors}."))).collect()
        })
    }

    /// The address of the current tab, and the role and name of what `reference` means there.
    pub fn whereabouts(&self, reference: Option<&str>) -> (Option<String>, Option<String>) {
        let state = self.state.borrow();
        let number = reference.and_then(input::ref_number);
        let known = state.tab().and_then(|tab| tab.refs.values().find(|known| Some(known.number) == number));
        (state.tab().map(|tab| tab.url.clone()), known.map(|known| known.label.clone()))
    }

    fn about<T>(&self, number: u32, read: impl FnOnce(&state::Tab) -> T) -> Result<T> {
        let found = self.state.borrow().tabs.get(&number).map(read);
        found.with_context(|| format!("There is no tab {number}.\n{}", self.list_tabs()))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.expect("the closure has run")
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) -> Result<()> {
        let mut state = self.state.subscribe();
        let met = async { drop(state.wait_for(condition).await) };
        self.cdp.closed.run_until_cancelled(met).await.with_context(|| self.cdp.loss())
    }
}

fn obstacle(state: &State) -> Option<Obstacle> {
    match state.blocker() {
        Some((number, _, dialog)) => {
            Some(Obstacle::Dialog(format!("Tab {number} shows a dialog: {}.", dialog.description)))
        }
        None => state.tab()?.crashed.then_some(Obstacle::Crash),
    }
}

fn shorten(text: &str, bytes: usize) -> String {
    if text.len() > bytes { format!("{}…", text::head(text, bytes)) } else { text.into() }
}
