//! One program under one adapter, from the handshake to the end.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::watch;
use tokio::time::timeout;

use super::adapters::Plan;
use super::protocol::{Frame, Scope, Stop, Thread, Variable, Verdict, lenient, list};
use super::state::{Output, Phase, State};
use super::transport::Link;

/// The least time that an adapter gets to start, which may include a build.
const START_LIMIT: Duration = Duration::from_secs(60);
const PARTING_LIMIT: Duration = Duration::from_secs(3);

/// The protocol replaces all breakpoints of one of these at a time.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    File(PathBuf),
    Functions,
}

#[derive(Clone)]
pub struct Breakpoint {
    pub line: Option<u32>,
    pub function: Option<String>,
    pub condition: Option<String>,
    pub hit_condition: Option<String>,
}

pub type Breakpoints = BTreeMap<Place, Vec<Breakpoint>>;

pub struct Session {
    pub adapter: String,
    pub cwd: PathBuf,
    pub is_attached: bool,
    /// How long a request may take.
    pub patience: Duration,
    link: Link,
    state: watch::Sender<State>,
    verdicts: BTreeMap<Place, Vec<Verdict>>,
    _scratch: Option<TempDir>,
}

impl Session {
    pub async fn start(plan: Plan, breakpoints: &Breakpoints, patience: Duration) -> Result<Self> {
        let state = watch::Sender::<State>::default();
        let limit = patience.max(START_LIMIT);
        let Plan { adapter, endpoint, cwd, is_attach, arguments, scratch } = plan;
        let failure = format!("{adapter} could not {}", if is_attach { "attach" } else { "launch the program" });
        let start = async {
            let link = Link::open(&endpoint, &cwd, state.clone()).await?;
            let state = state.clone();
            let verdicts = BTreeMap::new();
            let mut session = Self {
                adapter,
                cwd,
                is_attached: is_attach,
                patience: limit,
                link,
                state,
                verdicts,
                _scratch: scratch,
            };
            session.shake_hands(arguments.into(), breakpoints).await?;
            session.patience = patience;
            anyhow::Ok(session)
        };
        let error = match timeout(limit, start).await {
            Ok(Ok(session)) => return Ok(session),
            Ok(Err(error)) => error,
            Err(_) => anyhow!("It was not ready after {} s. Allow a longer `timeout`.", limit.as_secs()),
        };
        // Its last words come by another pipe.
        timeout(Duration::from_secs(1), state.subscribe().wait_for(|state| !state.may_print)).await.ok();
        let mut printed = String::new();
        state.send_modify(|state| printed = state.output.take_all());
        bail!("{}", format!("{failure}: {error:#}\n{}", crate::base::text::tail(&printed, 4000)).trim_end())
    }

    async fn shake_hands(&mut self, arguments: Value, breakpoints: &Breakpoints) -> Result<()> {
        let hello = json!({
            "clientID": "omp", "clientName": "omp", "adapterID": self.adapter, "locale": "en", "pathFormat": "path",
            "linesStartAt1": true, "columnsStartAt1": true, "supportsVariableType": true,
        });
        let capabilities = self.request("initialize", hello).await?;
        self.state.send_modify(|state| {
            state.capabilities.extend(capabilities.as_object().cloned().unwrap_or_default());
            state.output = Output::default();
        });
        // Some adapters answer this at once, and others only after `configurationDone`.
        let started = self.link.connection.send(if self.is_attached { "attach" } else { "launch" }, arguments);
        let started = async { started.await? };
        let configured = async {
            self.until(|state| state.is_initialized || state.is_over()).await;
            if self.is_over() {
                return Ok(());
            }
            for (place, wanted) in breakpoints {
                self.set_breakpoints(place, wanted).await?;
            }
            let offered = self.state.borrow().capabilities.get("exceptionBreakpointFilters").cloned();
            if let Some(Value::Array(offered)) = offered.filter(|offered| offered.get(0).is_some()) {
                let wanted =
                    offered.iter().filter(|filter| filter["default"] == true || filter["filter"] == "uncaught");
                let filters: Vec<_> = wanted.map(|filter| &filter["filter"]).collect();
                self.request("setExceptionBreakpoints", json!({"filters": filters})).await?;
            } else if !self.supports("supportsConfigurationDoneRequest") {
                // Such an adapter takes this for the end of the configuration.
                self.request("setExceptionBreakpoints", json!({"filters": []})).await.ok();
            }
            if self.supports("supportsConfigurationDoneRequest") {
                self.request("configurationDone", json!({})).await?;
            }
            anyhow::Ok(())
        };
        tokio::try_join!(biased; started, configured).map(drop)
    }

    fn supports(&self, capability: &str) -> bool {
        self.state.borrow().capabilities.get(capability).is_some_and(|value| *value == true)
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    async fn request(&self, command: &str, arguments: Value) -> Result<Value> {
        let answer = timeout(self.patience, self.link.connection.send(command, arguments)).await;
        answer.ok().with_context(|| {
            let seconds = self.patience.as_secs();
            format!(
                "{} did not answer `{command}` in {seconds} s. Allow a longer `timeout`, or `terminate`.",
                self.adapter
            )
        })??
    }

    pub fn phase(&self) -> Phase {
        self.state.borrow().phase.clone()
    }

    pub fn is_over(&self) -> bool {
        self.state.borrow().is_over()
    }

    pub fn exit_code(&self) -> Option<i64> {
        self.state.borrow().exit_code
    }

    /// Whether it has stopped since [`Self::mark_reported`].
    pub fn has_news(&self) -> bool {
        let state = self.state.borrow();
        state.is_news && matches!(state.phase, Phase::Stopped(_))
    }

    pub fn mark_reported(&self) {
        self.state.send_modify(|state| state.is_news = false);
    }

    /// The end of what is new, or with no limit all that is kept.
    pub fn take_output(&self, limit: Option<usize>) -> String {
        let mut text = String::new();
        self.state.send_modify(|State { output, .. }| {
            text = match limit {
                Some(limit) => output.take_new(limit),
                None => output.take_all(),
            }
        });
        text
    }

    /// A refusal becomes the verdict of each, so that one bad breakpoint does not prevent a launch.
    pub async fn set_breakpoints(&mut self, place: &Place, wanted: &[Breakpoint]) -> Result<()> {
        let earlier = self.verdicts.remove(place).unwrap_or_default();
        self.state.send_modify(|state| state.verdicts.retain(|id, _| earlier.iter().all(|old| old.id != Some(*id))));
        let lacks = |breakpoint: &Breakpoint| {
            let needs = [
                (&breakpoint.function, "supportsFunctionBreakpoints", "function breakpoints"),
                (&breakpoint.condition, "supportsConditionalBreakpoints", "conditions"),
                (&breakpoint.hit_condition, "supportsHitConditionalBreakpoints", "hit conditions"),
            ];
            let lacking = needs.into_iter().find(|(used, capability, _)| used.is_some() && !self.supports(capability));
            lacking.map(|(.., what)| format!("{} has no {what}", self.adapter))
        };
        let encode = |breakpoint: &Breakpoint| {
            let Breakpoint { line, function, condition, hit_condition } = breakpoint;
            let mut fields =
                json!({"line": line, "name": function, "condition": condition, "hitCondition": hit_condition});
            fields.as_object_mut().expect("an object").retain(|_, value| !value.is_null());
            fields
        };
        let sent: Vec<_> = wanted.iter().filter(|breakpoint| lacks(breakpoint).is_none()).map(encode).collect();
        let answer = match place {
            Place::File(path) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let source = json!({"path": path.to_string_lossy(), "name": name});
                self.request("setBreakpoints", json!({"source": source, "breakpoints": sent})).await
            }
            Place::Functions if self.supports("supportsFunctionBreakpoints") => {
                self.request("setFunctionBreakpoints", json!({"breakpoints": sent})).await
            }
            Place::Functions => Ok(Value::Null),
        };
        let (given, refusal) = match answer {
            Ok(body) => (list(&body, "breakpoints"), String::new()),
            Err(error) if self.is_over() || wanted.is_empty() => return Err(error),
            Err(error) => (Vec::new(), error.to_string()),
        };
        let mut given = given.into_iter();
        let unverified = |message| Verdict { message, ..Verdict::default() };
        let verdicts = wanted.iter().map(|breakpoint| match lacks(breakpoint) {
            Some(message) => unverified(message),
            None => given.next().unwrap_or_else(|| unverified(refusal.clone())),
        });
        let verdicts = verdicts.collect();
        self.verdicts.insert(place.clone(), verdicts);
        Ok(())
    }

    pub fn verdict(&self, place: &Place, index: usize) -> Option<Verdict> {
        let first = self.verdicts.get(place)?.get(index)?;
        Some(first.id.and_then(|id| self.state.borrow().verdicts.get(&id).cloned()).unwrap_or_else(|| first.clone()))
    }

    /// Returns when the program stops or ends, or after `limit`.
    pub async fn wait(&self, limit: Duration) {
        let _ = timeout(limit, self.until(|state| !matches!(state.phase, Phase::Running))).await;
    }

    /// `command` is `continue` or a kind of step.
    pub async fn resume(&self, command: &str, stop: Stop, thread: Option<i64>) -> Result<()> {
        let thread = self.thread(thread.or(stop.thread_id)).await?;
        // Before the request, since the next stop may be announced ahead of its answer.
        self.state.send_if_modified(|state| {
            let is_stopped = matches!(state.phase, Phase::Stopped(_));
            if is_stopped {
                state.phase = Phase::Running;
            }
            is_stopped
        });
        // With no answer in time it may be running all the same, and its next stop will tell.
        match timeout(self.patience.mul_f32(0.9), self.request(command, json!({"threadId": thread}))).await {
            Ok(Err(error)) if matches!(self.phase(), Phase::Running) => {
                self.state.send_modify(|state| state.phase = Phase::Stopped(stop));
                Err(error)
            }
            _ => Ok(()),
        }
    }

    pub async fn pause(&self, thread: Option<i64>) -> Result<()> {
        self.request("pause", json!({"threadId": self.thread(thread).await?})).await.map(drop)
    }

    /// The one named, or else the first.
    pub async fn thread(&self, named: Option<i64>) -> Result<i64> {
        match named {
            Some(id) => Ok(id),
            None => Ok(self.threads().await?.first().context("The program has no threads yet.")?.id),
        }
    }

    pub async fn threads(&self) -> Result<Vec<Thread>> {
        Ok(list(&self.request("threads", json!({})).await?, "threads"))
    }

    pub async fn stack(&self, thread: i64, levels: usize) -> Result<Vec<Frame>> {
        let body = self.request("stackTrace", json!({"threadId": thread, "startFrame": 0, "levels": levels})).await?;
        Ok(list(&body, "stackFrames").into_iter().take(levels).collect())
    }

    pub async fn scopes(&self, frame: i64) -> Result<Vec<Scope>> {
        Ok(list(&self.request("scopes", json!({"frameId": frame})).await?, "scopes"))
    }

    pub async fn variables(&self, reference: i64) -> Result<Vec<Variable>> {
        Ok(list(&self.request("variables", json!({"variablesReference": reference})).await?, "variables"))
    }

    /// A frame's arguments and local variables.
    pub async fn locals(&self, frame: i64) -> Result<Vec<Variable>> {
        let scopes = self.scopes(frame).await?;
        let mut locals = Vec::new();
        for (index, scope) in scopes.iter().enumerate().filter(|(_, scope)| !scope.expensive) {
            if index == 0 || matches!(&*scope.presentation_hint, "arguments" | "locals") {
                locals.extend(self.variables(scope.variables_reference).await?);
            }
        }
        Ok(locals)
    }

    pub async fn evaluate(&self, expression: &str, context: &str, frame: Option<i64>) -> Result<Variable> {
        let mut arguments = json!({"expression": expression, "context": context});
        if let Some(frame) = frame {
            arguments["frameId"] = frame.into();
        }
        Ok(lenient(self.request("evaluate", arguments).await?))
    }

    /// What was thrown or signalled, if the adapter can tell.
    pub async fn exception(&self, thread: i64) -> Option<String> {
        if !self.supports("supportsExceptionInfoRequest") {
            return None;
        }
        let body = self.request("exceptionInfo", json!({"threadId": thread})).await.ok()?;
        let kind = body["exceptionId"].as_str()?;
        let text = body["description"].as_str().unwrap_or_default();
        Some(if text.starts_with(kind) { text.into() } else { format!("{kind}: {text}") })
    }

    /// Ends a program that we launched, and leaves one that we attached to. False if the adapter did not confirm it.
    pub async fn end(&mut self) -> bool {
        self.state.send_modify(|state| {
            if !state.is_over() {
                state.phase = Phase::Ended;
            }
        });
        let parting = self.link.connection.send("disconnect", json!({"terminateDebuggee": !self.is_attached}));
        let confirmed = matches!(timeout(PARTING_LIMIT, parting).await, Ok(Ok(Ok(_))));
        self.link.close().await;
        confirmed
    }
}

impl Drop for Session {
    /// A debugger that is killed leaves its breakpoints in the program, which then dies of the next one. This may be
    /// our last moment, so the wait cannot be left to another thread.
    fn drop(&mut self) {
        if self.is_attached && self.state.borrow().is_initialized && !self.is_over() {
            let mut parting = self.link.connection.send("disconnect", json!({"terminateDebuggee": false}));
            let limit = Instant::now() + PARTING_LIMIT;
            while matches!(parting.try_recv(), Err(TryRecvError::Empty)) && Instant::now() < limit {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
