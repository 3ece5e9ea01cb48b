//! Starting a run of the agent, or a command of the user's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use jiff::ZonedDateTime;
use tokio_util::sync::CancellationToken;

use super::agent::Agent;
use crate::agent::{Ending, Run, UnfinishedNote};
use crate::conversation::message::{Message, Note, Part, ShellRun, now_ms, text_of};
use crate::features::{self, memory, titles};
use crate::interfaces::tool::ToolContext;
use crate::protocol::escape::Escape;
use crate::protocol::event::{Event, Level};
use crate::provider::Patience;
use crate::runtime::{Services, Work};
use crate::session::{Entry, Title, own_words};
use crate::shell::Line;
use crate::{prompt, secrets};

impl Agent {
    pub(super) fn spawn_run(&self, mut prompt: Vec<Message>, note: Option<UnfinishedNote>) -> Result<Work> {
        let Services { options, events, .. } = &*self.services;
        let cancel = CancellationToken::new();
        let (setup, maintenance) = &self.chosen().clone().context("No model is chosen. Use /model")?;
        maintenance.begin_run();
        let run = Run {
            setup: setup.subscribe(),
            history: self.recorder.clone(),
            inbox: self.inbox.clone(),
            hooks: self.hooks(setup, maintenance),
            patience: Patience::from_settings(&options.settings),
            events: events.clone(),
            cancel: cancel.clone(),
            takes_follow_ups: !self.member.is_main() || !self.features.command_turn.is_on(),
        };
        let mut session = self.recorder.session();
        session.answer_open_calls();
        self.fix_overview(&mut session);
        // A note or a command may have come first, as with `/plan TASK`.
        let is_first_prompt = !session.context().messages.iter().any(|message| matches!(**message, Message::User(_)));
        if options.titles
            && is_first_prompt
            && session.context().start() == 0
            && session.title().text.is_empty()
            && let Some(Message::User(user)) = prompt.last()
        {
            let text = secrets::masked(&text_of(&user.content)).into_owned();
            let title = Title::new(own_words(&text), false);
            if !title.text.is_empty() {
                session.stage(Entry::Title(title));
                *self.titling.lock() = titles::retitle(&self.services, &self.recorder, own_words(&text));
            }
        }
        if self.member.is_main() {
            session.leave_breadcrumb();
        }
        prompt.splice(..0, prompt::date_note(self.started, ZonedDateTime::now().date(), &session.context().messages));
        prompt.splice(..0, memory::opening_note(&self.services, &session.context().messages));
        drop(session);
        // The title may be new.
        self.recorder.show_totals();
        let member = self.member.clone();
        let inbox = self.inbox.clone();
        let events = events.clone();
        let features = self.features.clone();
        let has_ended = Arc::new(AtomicBool::new(false));
        let ended = has_ended.clone();
        let keep_alive = maintenance.keep_alive.clone();
        let contracts = self.contracts.clone();
        let task = tokio::spawn(async move {
            let ending = run.start(prompt, note).await;
            if member.is_main() && (ending == Ending::Stopped || !member.team.owes_reports()) {
                features.command_turn.end();
            }
            if let Some(contracts) = contracts {
                contracts.end_run(ending == Ending::Stopped);
            }
            let awaits_news = member.is_main() && (member.team.owes_reports() || inbox.has_news());
            keep_alive.set_working(ending == Ending::Finished && awaits_news);
            ended.store(true, Ordering::Relaxed);
            events.send(Event::AgentEnd { resumes: ending == Ending::Finished && awaits_news });
            if member.is_main() {
                features.end_turn().await;
            }
            ending
        });
        Ok(Work { cancel, task, has_ended })
    }

    /// Runs the user's own command or code. A private one is kept from the model.
    pub(super) fn escape(&self, escape: Escape, cancel: CancellationToken) -> BoxFuture<'static, Vec<Message>> {
        let Escape { source, is_python, is_private } = escape;
        let builtins = self.builtins.clone();
        let command = source.to_owned();
        let context = ToolContext::new("", cancel, self.services.events.clone());
        context.events.send(Event::ShellStart { command: command.clone(), is_python });
        let dirs = self.services.options.dirs.clone();
        let extensions = self.services.extensions();
        Box::pin(async move {
            let named = if is_python { Vec::new() } else { Line::parse(&command, &dirs).files_read() };
            let ran = async {
                features::secrets::learn(&dirs, named).await?;
                let escape = Escape { source: &command, is_python, is_private };
                if let Some(extensions) = extensions
                    && let Some(run) = extensions.run_for_user(escape, &context.cancel).await?
                {
                    Ok((run, Vec::new()))
                } else if is_python {
                    builtins.eval.run_for_user(&command, &context).await
                } else {
                    builtins.shell.run_for_user(&command, &context).await.map(|run| (run, Vec::new()))
                }
            };
            let (run, images) = ran.await.unwrap_or_else(|error| {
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
            messages
        })
    }
}
