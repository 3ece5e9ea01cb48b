//! Serves the requests of a program that drives the session.

mod reports;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{Flow, Operations, Runtime, Vetoed, commands, finished};
use crate::config::keys;
use crate::conversation::message::{Input, Message, text_of};
use crate::hub::Events;
use crate::interfaces::tool::ToolContext;
use crate::protocol::event::{Delivery, Event, Level};
use crate::protocol::request::Request;
use crate::session::Kind;

impl Runtime {
    pub(super) async fn serve_request(&mut self, request: Request, operations: &mut Operations) -> Flow {
        let may_end_work = matches!(request, Request::Submit(..) | Request::Stop | Request::Compact(..));
        let mut flow = Flow::Continue;
        let answer = operations.unless_stopped(self.answer(request, &mut flow)).await;
        let answer = match answer.context("Interrupted").flatten() {
            Err(error) if error.is::<Vetoed>() => {
                self.host.events.notice(Level::Info, error.to_string());
                Ok(false.into())
            }
            answer => answer.map_err(|error| format!("{error:#}")),
        };
        self.host.events.send(Event::Answered(answer));
        if may_end_work {
            self.announce_idle();
        }
        flow
    }

    async fn answer(&mut self, request: Request, flow: &mut Flow) -> Result<Value> {
        let (host, live) = (self.host.clone(), self.live.clone());
        match request {
            Request::State => return Ok(reports::state(self)),
            Request::Preamble => return Ok(reports::preamble(&live)),
            Request::Statistics => return Ok(spawn_blocking(move || reports::statistics(&live)).await?),
            Request::Messages(range) => return Ok(reports::messages(&live, range)),
            Request::Prompts => return Ok(reports::prompts(&live)),
            Request::LastAnswer => return Ok(reports::last_answer(&live)),
            Request::Models => return Ok(host.registry().available().await.iter().map(reports::model).collect()),
            Request::Providers => return Ok(reports::providers(&host).await),
            Request::Agents => return Ok(reports::agents(&live)),
            Request::AgentJournal(agent, from) => {
                return spawn_blocking(move || reports::agent_journal(&live, &agent, from)).await?;
            }
            Request::Submit(input, delivery) => return self.take_on(input, delivery, flow).await,
            Request::Compact(command, focus) => return self.compact_and_wait(command, &focus).await,
            Request::Branch(entry) => return self.branch_before(&entry).await,
            Request::Export(file) => return Ok(json!(commands::export_page(self, file).await?)),

            Request::Command(name, argument) => commands::run_built_in(self, name, &argument).await?,
            Request::Stop => {
                self.interrupt();
                self.errands.tasks.abort_all();
                self.wait_for_work().await;
            }
            Request::Shell(command, cancel, done) => {
                let (builtins, events) = (live.builtins.clone(), Events::unheard());
                let context = ToolContext { call_id: String::new(), cancel, events };
                tokio::spawn(async move { done.send(builtins.shell.run_for_user(&command, &context).await).ok() });
            }
            Request::Record(run) => self.tell_model(Message::Shell(run))?,
            Request::SetModel(selector) => {
                let registry = host.registry();
                let is_listed = registry.available().await.iter().any(|model| model.selector() == selector);
                ensure!(is_listed, "Model not found: {selector}");
                let usual = || host.options.settings.get(keys::DEFAULT_THINKING_LEVEL);
                let level = live.setup().map(|setup| setup.thinking).or(host.options.thinking).unwrap_or_else(usual);
                live.choose(registry.select(Some(&selector)).await?.model, level);
            }
            Request::SetThinking(level) => _ = live.choose(live.ready().await?.model.clone(), level),
            Request::SetTodos(phases) => {
                let news = format!("The user has replaced the todo list with: {}", json!(phases));
                live.builtins.replace_todos(phases);
                self.tell_model(Message::note("omp.todos", news))?;
            }
            Request::Equip(equipment) => {
                *host.equipment.lock() = Some(equipment);
                live.setup().map(|setup| live.choose(setup.model.clone(), setup.thinking));
            }
            Request::New(parent) => {
                commands::run_built_in(self, "new", "").await?;
                self.live.recorder.session().descend_from(parent);
            }
            Request::Switch(wanted) => {
                let path = host.options.store.find(&wanted, &host.options.dirs)?;
                let is_journal = path.is_file() && path.extension().is_some_and(|ending| ending == "jsonl");
                ensure!(is_journal, "There is no session at {}", path.display());
                commands::run_built_in(self, "resume", &path.to_string_lossy()).await?;
            }
        }
        Ok(Value::Null)
    }

    async fn take_on(&mut self, input: Input, delivery: Delivery, flow: &mut Flow) -> Result<Value> {
        let task = |runtime: &Self| runtime.work.as_ref().map(|work| work.task.id());
        let waiting = |runtime: &Self| runtime.live.inbox.count() + runtime.errands.tasks.len();
        let (earlier, waited) = (task(self), waiting(self));
        *flow = self.submit(input, delivery).await?;
        Ok(json!(task(self).is_some_and(|task| Some(task) != earlier) || waiting(self) > waited))
    }

    pub(super) async fn wait_for_work(&mut self) {
        if self.work.is_some() {
            let ending = finished(&mut self.work, &self.host.events).await;
            self.carry_on(ending);
        }
    }

    async fn compact_and_wait(&mut self, command: &str, focus: &str) -> Result<Value> {
        self.live.ready().await?;
        self.let_work_end().await;
        let first = self.live.recorder.session().context().ids.first().cloned();
        let tokens_before = self.live.maintenance()?.tokens();
        // After the space, a first word such as "soft" is not taken for a method.
        commands::run_built_in(self, command, format!(" {focus}").trim_end()).await?;
        self.wait_for_work().await;
        let session = self.live.recorder.session();
        let context = session.context();
        if context.start() == 0 || context.ids.first() == first.as_ref() {
            return Ok(Value::Null);
        }
        let summary = text_of(context.messages[0].parts());
        Ok(json!({"summary": summary, "firstKeptEntryId": context.ids.get(1), "tokensBefore": tokens_before}))
    }

    async fn branch_before(&mut self, entry: &str) -> Result<Value> {
        let prompt = {
            let session = self.live.recorder.session();
            let position = session.position_of(entry).filter(|&position| session.kind_at(position) == Kind::User);
            position.and_then(|position| Some((position, session.message_at(position)?)))
        };
        let Some((position, stored)) = prompt else { bail!("No message of the user's has the entry id `{entry}`") };
        self.stop_work().await;
        commands::branch_from(self, position).await?;
        Ok(text_of(stored.message.parts()).into())
    }
}
