//! The three kinds of work in a session: a run with its hooks, a pass of maintenance, and the user's own command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use jiff::Zoned;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Live;
use super::guards::Strays;
use crate::agent::{CallsAsProse, Ending, FailureStreak, History, Limits, LoopGuard, Run, Setup};
use crate::conversation::message::{Message, Note, Part, ShellRun, now_ms, text_of};
use crate::extensions::claude::HooksInRun;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::ToolContext;
use crate::prompt;
use crate::protocol::escape::Escape;
use crate::protocol::event::{Event, Level};
use crate::provider::Patience;
use crate::runtime::confinement::Explainer;
use crate::runtime::diagnostics::LateDiagnostics;
use crate::runtime::discretion::{self, Discretion};
use crate::runtime::fallback::Fallback;
use crate::runtime::maintenance::Maintenance;
use crate::runtime::seen_files::SeenFiles;
use crate::runtime::sight::Sight;
use crate::runtime::touched::Touched;
use crate::runtime::{Host, Work, aside, mcp, memory};
use crate::secrets;
use crate::session::{Entry, Title, own_words};
use crate::shell::Line;

impl Live {
    /// `None` without a model.
    pub fn run_agent(&self, mut prompt: Vec<Message>) -> Option<Work> {
        let Host { options, events, .. } = &*self.host;
        let cancel = CancellationToken::new();
        let (setup, maintenance) = &self.chosen().clone()?;
        maintenance.begin_run();
        let run = Run {
            setup: setup.subscribe(),
            history: self.recorder.clone(),
            inbox: self.inbox.clone(),
            hooks: self.hooks(setup, maintenance),
            patience: Patience::from_settings(&options.settings),
            events: events.clone(),
            cancel: cancel.clone(),
        };
        let mut session = self.recorder.session();
        session.answer_open_calls();
        self.fix_overview(&mut session);
        if options.titles
            && !session.has_begun()
            && session.title().text.is_empty()
            && let Some(Message::User(user)) = prompt.last()
        {
            let text = secrets::masked(&text_of(&user.content)).into_owned();
            let title = Title::new(own_words(&text), false);
            if !title.text.is_empty() {
                session.stage(Entry::Title(title));
                *self.titling.lock() = aside::retitle(&self.host, &self.recorder, own_words(&text));
            }
        }
        if self.member.is_main() {
            session.leave_breadcrumb();
        }
        prompt.splice(..0, prompt::date_note(self.started, Zoned::now().date(), &session.context().messages));
        prompt.splice(..0, memory::opening_note(&self.host, &session.context().messages));
        let (member, inbox, events) = (self.member.clone(), self.inbox.clone(), events.clone());
        let has_ended = Arc::new(AtomicBool::new(false));
        let ended = has_ended.clone();
        let keep_alive = maintenance.keep_alive.clone();
        let task = tokio::spawn(async move {
            let ending = run.start(prompt).await;
            let awaits_news = member.is_main() && (member.team.owes_reports() || inbox.has_news());
            keep_alive.set_working(ending == Ending::Finished && awaits_news);
            ended.store(true, Ordering::Relaxed);
            events.send(Event::AgentEnd { resumes: ending == Ending::Finished && awaits_news });
            if member.is_main() {
                member.team.clone().end_turn().await;
            }
            ending
        });
        Some(Work { cancel, task, has_ended })
    }

    /// In the order in which they have their say.
    fn hooks(&self, setup: &watch::Sender<Arc<Setup>>, maintenance: &Arc<Maintenance>) -> Vec<Arc<dyn Hook>> {
        let (host, recorder, member) = (&self.host, &self.recorder, &self.member);
        if member.is_main() {
            self.script_hooks.warn_of_strays(|name| setup.borrow().toolbox.find(name).is_ok(), &host.events);
        }
        let common: [Arc<dyn Hook>; _] = [
            // Before approvals, so that the user is not asked about what a hook would block.
            self.script_hooks.clone(),
            Arc::new(Limits {
                settings: host.options.settings.clone(),
                dirs: host.options.dirs.clone(),
                toolbox: setup.borrow().toolbox.clone(),
            }),
            // Before maintenance, which may take messages out of view.
            Arc::new(SeenFiles {
                builtins: self.builtins.clone(),
                recorder: recorder.clone(),
                dirs: host.options.dirs.clone(),
            }),
            self.approvals.clone(),
            host.budget.clone(),
            Arc::new(Fallback {
                host: host.clone(),
                recorder: recorder.clone(),
                maintenance: maintenance.clone(),
                member: member.clone(),
                setup: setup.clone(),
                exhausted: Default::default(),
            }),
            Arc::new(FailureStreak::default()),
            Arc::new(LoopGuard::new(host.options.settings.clone(), recorder.clone())),
            Arc::new(Explainer { sandbox: host.sandbox(), recorder: recorder.clone() }),
            Arc::new(CallsAsProse::new(host.events.clone())),
            Arc::new(LateDiagnostics { builtins: self.builtins.clone(), history: recorder.clone() }),
            maintenance.clone(),
            // After maintenance, which decides whose notes are still in view.
            Arc::new(Touched::new(host.clone(), self.knowledge.clone(), recorder.clone())),
            Arc::new(Discretion {
                has_looked: false.into(),
                dirs: host.options.dirs.clone(),
                sandbox: host.sandbox(),
                recorder: recorder.clone(),
            }),
            Arc::new(Sight { recorder: recorder.clone(), toolbox: setup.borrow().toolbox.clone() }),
            self.stream_rules.clone(),
            // After extensions, which may revise a request.
            maintenance.keep_alive.clone(),
        ];
        let announcer = |tools| Arc::new(mcp::Announcer { host: host.clone(), recorder: recorder.clone(), tools }) as _;
        let contracts = self.contracts.clone().map(|contracts| contracts as _);
        let strays = member.is_main().then(|| {
            let toolbox = Some(setup.borrow().toolbox.clone()).into();
            Arc::new(Strays { host: host.clone(), toolbox, named: self.named_strays.clone() }) as _
        });
        std::iter::once(self.builtins.shell.hook())
            .chain(member.guards())
            .chain(host.guest().map(|guest| guest as _))
            .chain(common)
            .chain(self.mcp_tools.clone().map(announcer))
            .chain(strays)
            .chain(member.hooks(recorder, &self.builtins))
            .chain(contracts)
            // They see a call as the others have revised it, and hear of a stop that nothing else objects to.
            .chain([Arc::new(HooksInRun::new(self.claude_hooks.clone())) as _])
            // Last, so that a call that is refused costs no checkpoint.
            .chain([member.team.keeper.hook(host, member, &setup.borrow().toolbox)])
            .collect()
    }

    /// Runs a pass of maintenance outside a run. Cancelling drops it, which leaves the context as it was.
    pub fn maintain(&self, name: &'static str, pass: impl Future<Output = Result<()>> + Send + 'static) -> Work {
        let (cancel, events) = (CancellationToken::new(), self.host.events.clone());
        let cancellable = cancel.clone().run_until_cancelled_owned(pass);
        let task = tokio::spawn(async move {
            match cancellable.await {
                Some(Ok(())) => return Ending::Finished,
                Some(Err(error)) => events.notice(Level::Error, format!("{error:#}")),
                None => events.notice(Level::Warning, format!("{name} cancelled")),
            }
            Ending::Stopped
        });
        Work { cancel, task, has_ended: Arc::default() }
    }

    /// Runs the user's own command or code. A private one is kept from the model.
    pub fn run_escape(&self, Escape { source, is_python, is_private }: Escape) -> Work {
        let (builtins, recorder, command) = (self.builtins.clone(), self.recorder.clone(), source.to_owned());
        let cancel = CancellationToken::new();
        let context = ToolContext { call_id: String::new(), cancel: cancel.clone(), events: self.host.events.clone() };
        context.events.send(Event::ShellStart { command: command.clone(), is_python });
        let dirs = self.host.options.dirs.clone();
        let task = tokio::spawn(async move {
            let named = if is_python { Vec::new() } else { Line::parse(&command, &dirs).files_read() };
            let ran = if let Err(error) = discretion::learn(&dirs, named).await {
                Err(error)
            } else if is_python {
                builtins.eval.run_for_user(&command, &context).await
            } else {
                builtins.shell.run_for_user(&command, &context).await.map(|run| (run, Vec::new()))
            };
            let (run, images) = ran.unwrap_or_else(|error| {
                (ShellRun { command, output: format!("{error:#}"), ..ShellRun::default() }, Vec::new())
            });
            let mut messages = vec![Message::Shell(ShellRun { exclude_from_context: is_private, is_python, ..run })];
            if is_private && !images.is_empty() {
                context.events.notice(Level::Info, "Images are shown for `$` only, since the model gets them too.");
            } else if !images.is_empty() {
                let content = [Part::text("The images of that Python cell")].into_iter().chain(images).collect();
                let kind = "omp.images".into();
                messages.push(Message::Note(Note {
                    kind,
                    content,
                    display: true,
                    timestamp: now_ms(),
                    ..Note::default()
                }));
            }
            for message in messages {
                if let Err(error) = recorder.record(Arc::new(message)) {
                    context.events.notice(Level::Error, format!("{error:#}"));
                }
            }
            if context.cancel.is_cancelled() { Ending::Stopped } else { Ending::Finished }
        });
        Work { cancel, task, has_ended: Arc::default() }
    }
}
