//! The `browser` tool: one browser for the session, started when it is first needed.

mod actions;
mod args;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use self::actions::Outcome;
use self::args::{Action, Args, address};
use super::Workspace;
use crate::clients::browser::{Browser, NO_TAB, Obstacle};
use crate::config::keys;
use crate::conversation::message::{Arguments, Part};
use crate::interfaces::tool::{Access, Tier, Tool, ToolContext, ToolOutput, given, parse_arguments, required};
use crate::protocol::dialog::Preview;

/// The most bytes of a result that the model gets unasked.
const SHOWN: usize = 16_000;
const START_LIMIT: Duration = Duration::from_secs(60);
/// The least time that looking at a page is given, however short the action's own.
const LOOK_LIMIT: Duration = Duration::from_secs(20);
const CRASHED: &str = "The tab has crashed. `reload` it, or `close` it.";

pub struct BrowserTool {
    workspace: Arc<Workspace>,
    browser: Mutex<Option<Browser>>,
}

impl BrowserTool {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, browser: Mutex::default() }
    }

    fn cdp_url(&self) -> Option<String> {
        self.workspace.settings.get(keys::BROWSER_CDP_URL).filter(|url| !url.trim().is_empty())
    }

    /// Only `navigate` launches a browser, so that what runs unasked starts no program.
    async fn start(&self, action: Action) -> Result<Browser> {
        let Workspace { settings, dirs, sandbox, .. } = &*self.workspace;
        if let Some(url) = self.cdp_url() {
            let hides = sandbox.hidden().next().is_some();
            ensure!(!hides, "The user's own browser could show what sandbox.denyRead hides. Unset browser.cdpUrl.");
            return Browser::attach(url.trim()).await;
        }
        if action != Action::Navigate {
            bail!(NO_TAB);
        }
        let program = settings.program(keys::BROWSER_EXECUTABLE, dirs);
        Browser::launch(program, settings.get(keys::BROWSER_HEADLESS), &sandbox.for_helpers()).await
    }

    async fn carry_out(&self, args: &Args) -> Result<ToolOutput> {
        if args.action == Action::Navigate {
            address(required(args.url.as_ref(), "`url`")?, &self.workspace.dirs)?;
        }
        let mut slot = self.browser.lock().await;
        let mut lines = Vec::new();
        if slot.take_if(|browser| browser.is_closed()).is_some() {
            let loss = "The browser has closed or crashed since the last call, and its tabs are gone.";
            if args.action != Action::Navigate {
                bail!("{loss} `navigate` starts again.");
            }
            lines.push(loss.to_owned());
        }
        let ready = async {
            let browser = match &mut *slot {
                Some(browser) => browser,
                empty => empty.insert(self.start(args.action).await?),
            };
            if args.action == Action::Navigate && (args.new_tab || !browser.has_tab()) {
                browser.open_tab().await?;
            }
            anyhow::Ok(&*browser)
        };
        let browser =
            timeout(START_LIMIT, ready).await.ok().context("The browser did not answer within a minute.")??;

        let (body, picture, is_error) = match self.act(browser, args).await {
            Ok(Outcome::Text(text)) => (text, None, false),
            Ok(Outcome::Picture(text, picture)) => (text, Some(picture), false),
            Ok(outcome) => {
                let (text, failed) = look(browser, args, matches!(outcome, Outcome::Page)).await;
                (text, None, failed)
            }
            Err(error) if error.is::<crate::interfaces::tool::BadArguments>() => return Err(error),
            Err(error) => (format!("{error:#}"), None, true),
        };
        lines.extend(browser.take_news());
        lines.push(if body.is_empty() {
            "(empty)".into()
        } else {
            self.workspace.within_bounds("browser", body, SHOWN).await?
        });
        let content = [Part::text(lines.join("\n"))].into_iter().chain(picture.map(Part::Image)).collect();
        Ok(ToolOutput { content, is_error, ..ToolOutput::default() })
    }

    async fn act(&self, browser: &Browser, args: &Args) -> Result<Outcome> {
        let needs_the_page = args.action.needs_the_page();
        match browser.obstacle().filter(|_| needs_the_page) {
            Some(Obstacle::Dialog(dialog)) => bail!("Nothing was done. {dialog} Answer it with `dialog` first."),
            Some(Obstacle::Crash) if args.action.loads() => browser.forget_crash(),
            Some(Obstacle::Crash) => bail!(CRASHED),
            None => {}
        }
        let mut unfinished = Unfinished(browser, Some(args.action));
        // A wait reports its own end, unless the page hangs.
        let limit = args.time_limit() + if args.action == Action::Wait { LOOK_LIMIT } else { Duration::ZERO };
        let outcome = tokio::select! {
            outcome = timeout(limit, actions::perform(browser, args, &self.workspace.dirs)) => {
                outcome.map_err(|_| silence(limit))?
            }
            obstacle = browser.obstructed(), if needs_the_page => obstacle.and_then(report).map(Outcome::Text),
        };
        unfinished.1 = None;
        outcome
    }
}

/// Stops what an action has begun in the page, if a timeout or Esc ends it early.
struct Unfinished<'a>(&'a Browser, Option<Action>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        match self.1 {
            Some(Action::Evaluate) => self.0.stop_script(),
            Some(action) if action.loads() => self.0.stop_loading(),
            _ => {}
        }
    }
}

/// The page after an action, and whether the call has failed. An action that was done must not look undone.
async fn look(browser: &Browser, args: &Args, whole: bool) -> (String, bool) {
    let limit = args.time_limit().max(LOOK_LIMIT);
    let seen = tokio::select! {
        seen = timeout(limit, actions::observe(browser, whole)) => seen.unwrap_or_else(|_| Err(silence(limit))),
        obstacle = browser.obstructed() => obstacle.and_then(report),
    };
    match seen {
        Ok(text) => (text, false),
        Err(error) if args.action == Action::Snapshot => (format!("{error:#}"), true),
        Err(error) => (format!("It was done, but the page cannot be shown. {error:#}"), false),
    }
}

fn report(obstacle: Obstacle) -> Result<String> {
    match obstacle {
        Obstacle::Dialog(dialog) => Ok(format!("{dialog} Answer it with `dialog`.")),
        Obstacle::Crash => bail!(CRASHED),
    }
}

fn silence(limit: Duration) -> anyhow::Error {
    let seconds = limit.as_secs_f64();
    anyhow!("Timed out after {seconds} s. Allow a longer `timeout`, or `close` the tab if it hangs.")
}

#[async_trait]
impl Tool for BrowserTool {
    fn name(&self) -> &str {
        "browser"
    }

    fn description(&self) -> &str {
        include_str!("browser.md")
    }

    fn parameters(&self) -> Value {
        args::schema()
    }

    fn tier(&self, args: &Arguments) -> Tier {
        use Action::{Console, Network, Resize, Screenshot, Scroll, Snapshot, Switch, Tabs, Wait};
        match args.get("action").and_then(|action| serde_json::from_value(action.clone()).ok()) {
            // That is the way into the user's own tabs.
            Some(Switch | Tabs) if self.cdp_url().is_some() => Tier::Exec,
            Some(Console | Network | Resize | Screenshot | Scroll | Snapshot | Switch | Tabs | Wait) => Tier::Read,
            _ => Tier::Exec,
        }
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        let dirs = &self.workspace.dirs;
        let Ok(args) = parse_arguments::<Args>(args) else { return Vec::new() };
        let page = args.url.as_ref().filter(|_| args.action.loads()).and_then(|url| address(url, dirs).ok());
        let page = page.map(|url| match url.to_file_path() {
            Ok(path) if url.scheme() == "file" => Access::Read(path),
            _ => Access::Fetch(url.into()),
        });
        page.into_iter().chain(args.files(dirs).unwrap_or_default().into_iter().map(Access::Read)).collect()
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn preview(&self, arguments: &Arguments) -> Result<Preview> {
        let args: Args = parse_arguments(arguments)?;
        let browser = self.browser.lock().await;
        let (url, label) =
            browser.as_ref().map(|browser| browser.whereabouts(given(&args.reference))).unwrap_or_default();
        let dirs = &self.workspace.dirs;
        let mut lines = Vec::new();
        for (name, value) in arguments.iter().filter(|(_, value)| !value.is_null()) {
            lines.push(match (name.as_str(), value) {
                ("ref", _) if let Some(label) = &label => format!("element: {label}"),
                ("url", Value::String(url)) if args.action.loads() => format!("url: {}", address(url, dirs)?),
                ("paths", _) => format!("files: {:?}", args.files(dirs)?),
                (_, Value::String(text)) => format!("{name}: {text}"),
                _ => format!("{name}: {value}"),
            });
        }
        lines.extend(url.map(|url| format!("current page: {url}")));
        lines.extend(self.cdp_url().map(|url| format!("in your own browser, at {url}")));
        Ok(Preview::Text(lines.join("\n")))
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args = parse_arguments(args)?;
        let output = context.cancel.run_until_cancelled(Box::pin(self.carry_out(&args))).await;
        output.context("Interrupted. The action may have reached the page.")?
    }
}
