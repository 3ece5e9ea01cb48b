//! What each action of `debug` does.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::args::{Action, Args};
use super::report;
use crate::base::dirs::Dirs;
use crate::clients::dap::{Adapters, Breakpoint, Breakpoints, Frame, Phase, Place, Session, Target};
use crate::interfaces::tool::{BadArguments, given, required};
use crate::tools::Workspace;

const NO_SESSION: &str = "Nothing is being debugged. `launch` or `attach` first.";
const RUNNING: &str = "The program is running. `pause` it, or `continue` to wait for a stop.";
/// The most bytes of new output in one result.
const NEW_OUTPUT: usize = 4000;

#[derive(Default)]
pub struct Debugger {
    breakpoints: Breakpoints,
    /// Kept after its end, for its output.
    session: Option<Session>,
    /// The one that the last stop showed.
    frame: Option<i64>,
}

impl Debugger {
    pub async fn perform(&mut self, args: &Args, workspace: &Workspace) -> Result<String> {
        let dirs = &workspace.dirs;
        if let Some(session) = &mut self.session {
            session.patience = args.patience();
        }
        match args.action {
            Action::Launch | Action::Attach => return self.start(args, workspace).await,
            Action::SetBreakpoint | Action::RemoveBreakpoint => return self.change_breakpoint(args, dirs).await,
            _ => {}
        }
        let session = self.session.as_ref().context(NO_SESSION)?;
        let command = match args.action {
            Action::Output => {
                let output = session.take_output(None);
                return Ok(if output.is_empty() { "The program has printed nothing.".into() } else { output });
            }
            _ if session.is_over() => return self.status(workspace).await,
            Action::Terminate => return Ok(self.terminate().await),
            Action::Continue => "continue",
            Action::StepOver => "next",
            Action::StepIn => "stepIn",
            Action::StepOut => "stepOut",
            Action::Pause => "pause",
            _ => return self.inspect(args, workspace).await,
        };
        match (session.phase(), args.action) {
            (Phase::Running, Action::Pause) => session.pause(args.thread_id).await?,
            (Phase::Running, Action::Continue) | (_, Action::Pause) => {}
            (Phase::Running, _) => bail!(RUNNING),
            // To go on would run past a stop that nobody has seen.
            _ if session.has_news() => {
                return Ok(format!(
                    "It had stopped meanwhile, and was not resumed.\n{}",
                    self.status(workspace).await?
                ));
            }
            (Phase::Stopped(stop), _) => session.resume(command, stop, args.thread_id).await?,
            _ => {}
        }
        session.wait(args.time_limit()).await;
        self.status(workspace).await
    }

    async fn start(&mut self, args: &Args, workspace: &Workspace) -> Result<String> {
        let Workspace { dirs, servers, .. } = workspace;
        let cwd = given(&args.cwd).map_or_else(|| dirs.cwd.clone(), |cwd| dirs.resolve(cwd));
        let resolve = |program: &str| Dirs { cwd: cwd.clone(), ..dirs.clone() }.resolve(program);
        let target = if args.action == Action::Launch {
            let program = resolve(required(given(&args.program), "`program`")?);
            Target::Launch { program, args: args.args.clone(), stop_on_entry: args.stop_on_entry }
        } else {
            let pid = args.pid.filter(|pid| *pid > 0);
            let port = args.port.filter(|port| *port > 0);
            ensure!(pid != Some(std::process::id()), "That is omp's own process, which cannot debug itself.");
            let host = given(&args.host).map(String::from);
            let program = given(&args.program).map(resolve);
            Target::Attach { pid, port, host, program }
        };
        let adapters = Adapters {
            configured: servers.debug.clone(),
            project: dirs.cwd.clone(),
            is_trusted: servers.is_trusted,
            sandbox: workspace.sandbox.clone(),
        };
        let named = given(&args.adapter).map(String::from);
        let plan = tokio::task::spawn_blocking(move || adapters.plan(named.as_deref(), target, cwd)).await??;

        let mut lines = Vec::new();
        if self.session.as_ref().is_some_and(|session| !session.is_over()) {
            lines.push(format!("The earlier session is over. {}", self.terminate().await));
        }
        self.session = None;
        self.frame = None;
        let session = self.session.insert(Session::start(plan, &self.breakpoints, args.patience()).await?);
        lines.push(format!("{} with {}.", if session.is_attached { "Attached" } else { "Launched" }, session.adapter));
        let expects_no_stop = session.is_attached && self.breakpoints.is_empty();
        if session.is_attached && args.stop_on_entry {
            session.pause(None).await?;
        }
        session.wait(if expects_no_stop && !args.stop_on_entry { Duration::ZERO } else { args.time_limit() }).await;
        if matches!(session.phase(), Phase::Stopped(_)) {
            lines.extend(self.doubtful_breakpoints(dirs));
        }
        lines.push(self.status(workspace).await?);
        Ok(lines.join("\n"))
    }

    async fn terminate(&mut self) -> String {
        let Some(session) = &mut self.session else { return NO_SESSION.into() };
        let confirmed = session.end().await;
        let outcome = match (session.is_attached, confirmed) {
            (false, _) => "The program was ended.",
            (true, true) => "Detached. The program runs on.",
            (true, false) => "The adapter did not confirm that it has detached. Check that the program still runs.",
        };
        [outcome.to_owned()].into_iter().chain(new_output(session)).collect::<Vec<_>>().join("\n")
    }

    async fn change_breakpoint(&mut self, args: &Args, dirs: &Dirs) -> Result<String> {
        let text = |text: &Option<String>| given(text).map(String::from);
        let function = text(&args.function);
        let is_new = args.action == Action::SetBreakpoint;
        let (place, line) = match (&function, given(&args.file), args.line) {
            (Some(_), ..) => (Place::Functions, None),
            (None, Some(file), Some(line @ 1..)) => {
                let path = dirs.resolve(file);
                let exists = tokio::fs::metadata(&path).await.is_ok_and(|file| file.is_file());
                ensure!(exists || !is_new, "There is no file {}.", path.display());
                (Place::File(path), Some(line))
            }
            _ => bail!(BadArguments("a breakpoint needs `file` and `line` (from 1), or `function`".into())),
        };
        let mut wanted = self.breakpoints.get(&place).cloned().unwrap_or_default();
        let count = wanted.len();
        wanted.retain(|other| (other.line, &other.function) != (line, &function));
        let mut lines = Vec::new();
        if is_new {
            let condition = text(&args.condition);
            let hit_condition = text(&args.hit_condition);
            wanted.push(Breakpoint { line, function, condition, hit_condition });
        } else if wanted.len() == count {
            lines.push("No breakpoint was set there.".to_owned());
        }
        let mut session = self.session.as_mut().filter(|session| !session.is_over());
        if let Some(session) = &mut session {
            session.set_breakpoints(&place, &wanted).await?;
        }
        self.breakpoints.insert(place, wanted);
        self.breakpoints.retain(|_, breakpoints| !breakpoints.is_empty());
        lines.push(match (self.breakpoints.is_empty(), &session) {
            (true, _) => "There are no breakpoints.".into(),
            (false, Some(_)) => "Breakpoints:".into(),
            (false, None) => "Breakpoints for the next launch or attach:".into(),
        });
        let listed = report::breakpoints(&self.breakpoints, session.as_deref(), dirs);
        lines.extend(listed.into_iter().map(|(line, _)| format!("  {line}")));
        Ok(lines.join("\n"))
    }

    fn doubtful_breakpoints(&self, dirs: &Dirs) -> Vec<String> {
        let listed = report::breakpoints(&self.breakpoints, self.session.as_ref(), dirs).into_iter();
        listed.filter(|(_, is_doubtful)| *is_doubtful).map(|(line, _)| format!("Breakpoint {line}")).collect()
    }

    /// Where the program stands, and what it has printed since the last report.
    async fn status(&mut self, workspace: &Workspace) -> Result<String> {
        let doubtful = self.doubtful_breakpoints(&workspace.dirs);
        let session = self.session.as_mut().context(NO_SESSION)?;
        let phase = session.phase();
        if session.is_over() {
            session.end().await;
        }
        let mut lines = vec![match &phase {
            Phase::Stopped(stop) => {
                let (text, frame) = report::stop(session, stop, workspace).await?;
                self.frame = frame;
                session.mark_reported();
                text
            }
            Phase::Running => {
                "The program is still running. `continue` waits for a stop, and `pause` makes one.".into()
            }
            Phase::Ended => match session.exit_code() {
                Some(code) => format!("The program exited with code {code}."),
                None => "The program has ended, or is no longer attached.".into(),
            },
            Phase::Lost(why) => format!("The debug adapter is gone: {why}. `launch` or `attach` again."),
        }];
        if !matches!(phase, Phase::Stopped(_)) {
            lines.extend(doubtful);
        }
        lines.extend(new_output(session));
        ensure!(!matches!(phase, Phase::Lost(_)), "{}", lines.join("\n"));
        Ok(lines.join("\n"))
    }

    async fn inspect(&mut self, args: &Args, workspace: &Workspace) -> Result<String> {
        let dirs = &workspace.dirs;
        let mut lines = Vec::new();
        if self.session.as_ref().is_some_and(Session::has_news) {
            lines.push(format!("{}\n", self.status(workspace).await?));
        }
        let session = self.session.as_ref().context(NO_SESSION)?;
        let stop = match session.phase() {
            Phase::Stopped(stop) => Some(stop),
            _ if matches!(args.action, Action::Threads | Action::Evaluate) => None,
            _ => bail!(RUNNING),
        };
        let stopped_thread = stop.as_ref().and_then(|stop| stop.thread_id);
        let frame = args.frame_id.or(self.frame).filter(|_| stop.is_some());
        let needed_frame = || frame.context("This stop has no frame. Take a `frame_id` from `stack_trace`.");
        match args.action {
            Action::Threads => lines.extend(session.threads().await?.iter().map(|thread| {
                let mark = if Some(thread.id) == stopped_thread { " (current)" } else { "" };
                format!("thread {}: {}{mark}", thread.id, thread.name)
            })),
            Action::StackTrace => {
                let levels = args.levels.filter(|levels| *levels > 0).unwrap_or(30).min(10_000);
                let frames =
                    session.stack(session.thread(args.thread_id.or(stopped_thread)).await?, levels + 1).await?;
                let row = |frame: &Frame| format!("frame {}: {}", frame.id, report::location(frame, dirs));
                lines.extend(frames.iter().take(levels).map(row));
                lines.extend((frames.len() > levels).then(|| "[There are more: raise `levels`]".into()));
            }
            Action::Scopes => {
                let scopes = session.scopes(needed_frame()?).await?;
                lines.extend(scopes.iter().map(|scope| format!("{} [ref {}]", scope.name, scope.variables_reference)));
            }
            Action::Variables => {
                let variables = match [args.variable_ref, args.scope_id].into_iter().flatten().find(|id| *id > 0) {
                    Some(reference) => session.variables(reference).await?,
                    None => session.locals(needed_frame()?).await?,
                };
                lines.extend(variables.iter().map(report::variable));
            }
            _ => {
                let expression = required(given(&args.expression), "`expression`")?;
                let context = given(&args.context);
                let result = session.evaluate(expression, context.unwrap_or("repl"), frame).await?;
                let value = format!("{}{}", result.value.trim_end(), report::reference(&result));
                lines.extend(Some(value).filter(|value| !value.is_empty()).into_iter().chain(new_output(session)));
            }
        }
        Ok(if lines.is_empty() { "(nothing)".into() } else { lines.join("\n") })
    }
}

fn new_output(session: &Session) -> Option<String> {
    Some(session.take_output(Some(NEW_OUTPUT))).filter(|text| !text.is_empty()).map(|text| format!("Output:\n{text}"))
}
