//! The bun process in which every agent's modules run.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::link::{Answering, Link};
use super::modules::Extensions;
use super::pause::Pause;
use super::search::Search;
use super::typed::TypedAnswers;
use super::ui::Ui;
use super::{embedded, lanes, log};
use crate::base::dirs::Dirs;
use crate::base::process::programs;
use crate::config::names::Target;
use crate::config::{Settings, keys};
use crate::hub::Events;
use crate::protocol::event::{Event, ExtensionFault, Level};
use crate::provider::registry::key_variables;
use crate::workspace::sandbox::Sandbox;

const PING_EVERY: Duration = Duration::from_secs(1);
/// How long code that does not yield may go on after Esc.
const AFTER_ESC: Duration = Duration::from_secs(5);

/// All that a sidecar is started with.
#[derive(Clone)]
pub struct Launch {
    pub dirs: Dirs,
    pub settings: Arc<Settings>,
    pub sandbox: Sandbox,
    pub events: Events,
    /// What modules are told of the front end: `tui`, `print`, `json` or `rpc`.
    pub mode: &'static str,
    /// Whether a terminal is attached, or may be later.
    pub has_terminal: bool,
    /// Whether a module's fault is sent as data, in place of a warning.
    pub sends_faults: bool,
    pub interactive: bool,
    /// The values of extensions' flags.
    pub flags: Map<String, Value>,
    pub search: Search,
}

#[derive(Debug, thiserror::Error)]
#[error("an extension kept the extension host busy for {0:?}")]
pub(super) struct Hung(Duration);

/// Dropping it ends the process.
pub(super) struct Sidecar {
    pub link: Link,
    pub agents: Mutex<HashMap<u64, Weak<Extensions>>>,
    pub typed: TypedAnswers,
    pub pause: Pause,
    launch: Launch,
    /// Tools and commands at work, which may hold the process for as long as the user lets them.
    unhurried: Arc<AtomicUsize>,
    tasks: TaskTracker,
    stop: CancellationToken,
    _running: DropGuard,
}

impl Sidecar {
    pub async fn start(launch: &Launch) -> Result<Arc<Self>> {
        let Launch { dirs, events, .. } = launch.clone();
        let usual = dirs.home.join(".bun/bin/bun");
        let bun =
            ["bun", &*usual.to_string_lossy()].into_iter().find_map(|name| programs::find(name, &dirs.cwd, false));
        let bun = bun.context("bun is not on PATH. Install it with `npm install -g bun`, or from bun.sh")?;
        let folder = embedded::unpack().context("The extension host cannot be written to the temporary folder")?;
        let mut config = std::ffi::OsString::from("--config=");
        config.push(folder.path().join("bunfig.toml"));
        let mut command = launch.sandbox.command(&bun)?;
        command.arg(config).args(["--no-env-file", "--no-install"]).arg(folder.path().join("main.ts"));
        let (stdout, stderr) = log::open(&dirs).unwrap_or_else(|_| (Stdio::null(), Stdio::null()));
        command.current_dir(&dirs.cwd).stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        let (mut process, lanes) =
            lanes::connect(command).await.with_context(|| format!("Cannot start {}", bun.display()))?;
        tracing::info!(program = %bun.display(), "extension host started");

        let sidecar = Arc::new(Self::over(Link::new(lanes.outgoing), launch));
        let link = sidecar.link.clone();
        let stop = sidecar.stop.clone();
        let known = Arc::downgrade(&sidecar);
        let ui =
            Ui::new(link.clone(), events.clone(), launch.has_terminal, sidecar.typed.clone(), sidecar.pause.clone());
        sidecar.tasks.spawn(async move {
            let serve = |method: &str, params| match known.upgrade() {
                _ if method.starts_with("ui.") => ui.serve(method, params),
                Some(sidecar) => sidecar.serve(method, params),
                None => std::future::pending().boxed(),
            };
            let fault = tokio::select! {
                biased;
                () = stop.cancelled() => None,
                heard = link.listen(lanes.incoming, lanes.answers, serve) => heard.err(),
                _ = process.exited() => None,
            };
            link.hang_up();
            if let Some(fault) = fault {
                let news = format!("The extension host {fault}, and was ended. /reload-plugins starts it again.");
                events.notice(Level::Warning, news);
            } else if known.upgrade().is_some_and(|sidecar| !stop.is_cancelled() && sidecar.has_loaded()) {
                let log = dirs.shorten(&log::path(&dirs));
                let news = format!("The extension host has crashed; see {log}. /reload-plugins starts it again.");
                events.notice(Level::Warning, news);
            }
            drop(folder);
        });
        let agent_dir = launch.dirs.agent.to_string_lossy();
        let limit = sidecar.limit().as_millis();
        let start = json!({
            "mode": launch.mode, "limitMs": limit, "flags": launch.flags,
            "agentDir": agent_dir, "rootDir": launch.dirs.root().to_string_lossy(),
        });
        let log = launch.dirs.shorten(&log::path(&launch.dirs));
        let started = sidecar.ask("start", start).await;
        started.map_err(|_| anyhow!("{} did not start; see {log}. It must be version 1.3 or later", bun.display()))?;
        Ok(sidecar)
    }

    /// One that fails every call.
    pub fn absent(launch: &Launch) -> Arc<Self> {
        let sidecar = Self::over(Link::new(tokio::io::sink()), launch);
        sidecar.link.hang_up();
        sidecar.into()
    }

    fn over(link: Link, launch: &Launch) -> Self {
        let stop = CancellationToken::new();
        let agents = Mutex::default();
        let unhurried = Arc::default();
        Self {
            link,
            agents,
            typed: TypedAnswers::default(),
            pause: Pause::default(),
            launch: launch.clone(),
            unhurried,
            tasks: TaskTracker::new(),
            _running: stop.clone().drop_guard(),
            stop,
        }
    }

    /// A handler's own time limit needs JavaScript to be running, so this watches for code that never yields.
    pub async fn ask(&self, method: &str, params: Value) -> Result<Value> {
        let hangs = async {
            loop {
                sleep(PING_EVERY).await;
                if timeout(self.limit(), self.link.call("ping", Value::Null)).await.is_err() {
                    return Hung(self.limit());
                }
            }
        };
        let hung = tokio::select! {
            answer = self.link.call(method, params) => return answer,
            hung = hangs => hung,
        };
        if self.unhurried.load(Ordering::Relaxed) == 0 {
            self.stop_for(&hung).await;
        }
        Err(hung.into())
    }

    /// Stops waiting for the handlers that are at work. Code that never yields can only be ended with its process.
    pub fn interrupt(self: &Arc<Self>) {
        let answer = timeout(AFTER_ESC, self.link.call("interrupt", Value::Null));
        let known = Arc::downgrade(self);
        tokio::spawn(async move {
            if answer.await.is_err()
                && let Some(sidecar) = known.upgrade()
            {
                sidecar.stop_for(&Hung(AFTER_ESC)).await;
            }
        });
    }

    async fn stop_for(&self, hung: &Hung) {
        if self.link.is_over() {
            return;
        }
        if self.has_loaded() {
            let news = format!("Extensions were stopped: {hung}. /reload-plugins starts them again.");
            self.launch.events.notice(Level::Warning, news);
        }
        self.stop().await;
    }

    /// With no time limit.
    pub fn run(&self, method: &str, params: Value) -> impl Future<Output = Result<Value>> + Send + use<> {
        struct Counted(Arc<AtomicUsize>);
        impl Drop for Counted {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.unhurried.fetch_add(1, Ordering::Relaxed);
        let counted = Counted(self.unhurried.clone());
        self.link.call(method, params).inspect(move |_| drop(counted))
    }

    /// Ready once its folder is gone, and what it showed has been taken away.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.link.hang_up();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn limit(&self) -> Duration {
        Duration::from_millis(self.launch.settings.get(keys::EXTENSION_TIMEOUT))
    }

    fn extensions(&self, id: Option<u64>) -> Option<Arc<Extensions>> {
        self.agents.lock().get(&id?)?.upgrade()
    }

    /// Until then, whoever loads the modules reports what goes wrong.
    fn has_loaded(&self) -> bool {
        self.extensions(Some(0)).is_some_and(|main| main.api().is_some())
    }

    fn serve(&self, method: &str, params: Value) -> Answering {
        match method {
            "fault" => {
                match ExtensionFault::deserialize(&params) {
                    Ok(fault) if self.launch.sends_faults => self.launch.events.send(Event::ExtensionFailed(fault)),
                    _ => self.launch.events.notice(Level::Warning, params["text"].as_str().unwrap_or_default()),
                }
                std::future::ready(Ok(Value::Null)).boxed()
            }
            "discover" => self.launch.search.clone().answer(self.launch.dirs.clone(), params).boxed(),
            "keyVariables" => std::future::ready(Ok(key_variables().collect())).boxed(),
            "setting" => {
                let target = params["name"].as_str().and_then(Target::find);
                std::future::ready(Ok(target.map(|it| self.launch.settings.value(it)).unwrap_or_default())).boxed()
            }
            _ => match self.extensions(params["agent"].as_u64()) {
                Some(extensions) => extensions.serve(method, params),
                None => std::future::ready(Err(anyhow!("that agent has ended"))).boxed(),
            },
        }
    }
}
