//! One session, from its opening to its close. It serves one request at a time, and a prompt stays open meanwhile.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_client_protocol::Error;
use agent_client_protocol::v1::{Responder, schema as acp};
use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::editor::Editor;
use super::updates::View;
use super::{Connection, FAILED, INVALID_PARAMS, Server, Started, failed, not_found, options, prompt, refuse, respond};
use crate::frontends::questions::Questions;
use crate::hub::Client;
use crate::protocol::event::{Delivery, Event, Level, RequestError};
use crate::protocol::op::Op;
use crate::protocol::outcome::{Outcome, SessionState};
use crate::protocol::request::Request;

/// Editors drop the updates of a session until they have dealt with the response that names it.
const TIME_TO_REGISTER: Duration = Duration::from_millis(50);
const TIME_TO_STOP: Duration = Duration::from_secs(2);

pub struct Opening {
    pub cwd: PathBuf,
    pub id: Option<acp::SessionId>,
    pub mcp_servers: Map<String, Value>,
    pub replays: bool,
    pub responder: Responder,
}

pub enum Job {
    Prompt(Vec<acp::ContentBlock>, Responder),
    Cancel,
    SetMode(String, Responder),
    SetOption(String, String, Responder),
    Close(Option<Responder>),
}

impl Job {
    pub fn into_responder(self) -> Option<Responder> {
        match self {
            Self::Prompt(_, responder) | Self::SetMode(_, responder) | Self::SetOption(.., responder) => {
                Some(responder)
            }
            Self::Close(responder) => responder,
            Self::Cancel => None,
        }
    }
}

pub struct Session {
    client: Client,
    pub view: View,
    incoming: mpsc::UnboundedReceiver<Job>,
    jobs: VecDeque<Job>,
    /// Those that await the end of the work.
    prompts: Vec<Responder>,
    shutdown: CancellationToken,
    is_submitting: bool,
    is_closed: bool,
}

pub async fn run(server: Arc<Server>, connection: Connection, opening: Opening) {
    let Opening { cwd, id, mcp_servers, replays, responder } = opening;
    if !(cwd.is_absolute() && cwd.is_dir()) {
        let problem = format!("`cwd` must be the absolute path of a folder, which {} is not", cwd.display());
        return refuse(responder, Error::new(INVALID_PARAMS, problem));
    }
    if let Some(id) = &id {
        let finder = server.clone();
        let folder = cwd.clone();
        let wanted = id.to_string();
        if !spawn_blocking(move || finder.sessions.has(&folder, &wanted)).await.unwrap_or(false) {
            return refuse(responder, not_found(id, "is stored. It is saved with its first prompt"));
        }
    }
    // Its journal can have only one writer.
    let earlier = id.as_ref().and_then(|id| server.open.lock().remove(id));
    if let Some(jobs) = earlier {
        jobs.send(Job::Close(None)).ok();
        jobs.closed().await;
    }
    let starter = server.clone();
    let wanted = id.as_ref().map(ToString::to_string);
    let started = spawn_blocking(move || starter.sessions.start(&cwd, wanted, mcp_servers)).await;
    let Started { mut client, task, dirs } = match started.map_err(Into::into).flatten() {
        Ok(started) => started,
        Err(error) => return refuse(responder, failed(error)),
    };
    // Questions are declined until then, since the editor has no session to show them in.
    let mut early = Vec::new();
    let (header, transcript) = loop {
        match client.events.recv().await {
            Some(Event::Opened { header, transcript }) => break (header, transcript),
            Some(notice @ (Event::Notice(..) | Event::Decorate(_))) => early.push(notice),
            Some(Event::Asked(asked)) => client.ops.send(Op::Answer(asked.id, None)),
            Some(_) => {}
            None => {
                let error = task.await.map_err(Into::into).flatten().err();
                return refuse(responder, failed(error.unwrap_or_else(|| anyhow!("The session did not open"))));
            }
        }
    };
    let id = id.unwrap_or_else(|| header.id.clone().into());
    let has_forms = server.capabilities.lock().elicitation.as_ref().is_some_and(|it| it.form.is_some());
    let editor = Editor::new(connection, id.clone(), has_forms);
    let (jobs, incoming) = mpsc::unbounded_channel();
    let mut session = Session {
        view: View::new(editor, header.id, dirs, Questions::new(client.ops.clone())),
        client,
        incoming,
        jobs: VecDeque::new(),
        prompts: Vec::new(),
        shutdown: server.shutdown.clone(),
        is_submitting: false,
        is_closed: false,
    };
    if replays {
        session.view.replay(&transcript);
    }
    drop(transcript);
    session.view.held = Some(early);
    let mut closer = None;
    match session.describe(&id).await {
        Ok(description) => {
            server.open.lock().insert(id, jobs);
            respond(responder, Ok(description));
            tokio::time::sleep(TIME_TO_REGISTER).await;
            session.view.release();
            closer = session.serve().await;
        }
        Err(error) => refuse(responder, error),
    }
    session.client.ops.send(Op::Shutdown);
    while let Some(event) = session.client.events.recv().await {
        session.view.show(event);
    }
    let closed = task.await.map_err(Into::into).flatten().map_err(failed);
    session.end_turn(closed.clone().map(|()| acp::StopReason::Cancelled));
    if let Some(responder) = closer {
        respond(responder, closed.clone().map(|()| json!({})));
    }
}

impl Session {
    async fn describe(&mut self, id: &acp::SessionId) -> Result<acp::NewSessionResponse, Error> {
        if self.state().await.map_err(failed)?.model.is_none() {
            let advice = self.view.held.iter().flatten().rev().find_map(|event| match event {
                Event::Notice(Level::Error, text) => Some(text.clone()),
                _ => None,
            });
            let mut error = Error::auth_required();
            error.message = advice.unwrap_or(error.message);
            return Err(error);
        }
        let options = self.options().await.map_err(failed)?;
        let mode = self.view.mode();
        Ok(acp::NewSessionResponse::new(id.clone()).modes(options::modes(mode)).config_options(options))
    }

    /// Returns the request to close, if that is what ended it.
    async fn serve(&mut self) -> Option<Responder> {
        while !self.is_closed {
            match self.jobs.pop_front() {
                Some(Job::Close(responder)) => return responder,
                Some(Job::Prompt(blocks, responder)) => self.prompt(blocks, responder).await,
                Some(Job::Cancel) => self.cancel().await,
                Some(Job::SetMode(mode, responder)) => {
                    respond(responder, self.set_option("mode", &mode).await.map(|()| json!({})))
                }
                Some(Job::SetOption(option, value, responder)) => match self.set_option(&option, &value).await {
                    Ok(()) => {
                        let options = self.options().await.map_err(failed);
                        respond(responder, options.map(acp::SetSessionConfigOptionResponse::new))
                    }
                    Err(error) => refuse(responder, error),
                },
                None if self.view.are_options_stale() => self.announce_options().await,
                None if std::mem::take(&mut self.view.is_idle) => self.settle().await,
                None => _ = self.step().await,
            }
        }
        None
    }

    async fn prompt(&mut self, blocks: Vec<acp::ContentBlock>, responder: Responder) {
        let input = match prompt::input(blocks, &self.view.dirs).await {
            Ok(input) => input,
            Err(error) => return refuse(responder, Error::new(INVALID_PARAMS, format!("{error:#}"))),
        };
        if self.prompts.is_empty() {
            self.view.begin_turn();
        }
        if let Some(name) = self.view.withheld_command(&input.text) {
            self.view.editor.say(&format!("/{name} works only in the terminal."));
            return respond(responder, Ok(acp::PromptResponse::new(acp::StopReason::EndTurn)));
        }
        self.is_submitting = true;
        let submitted = self.ask(Request::Submit(input, Delivery::Steer)).await;
        // Only an idleness that follows the answer is this prompt's.
        self.is_submitting = false;
        self.view.is_idle = false;
        match submitted {
            Err(error) if !self.is_cancelled() => refuse(responder, failed(error)),
            _ => self.prompts.push(responder),
        }
    }

    async fn cancel(&mut self) {
        self.view.withdraw_questions();
        self.ask(Request::Stop).await.ok();
        // What subagents say as they stop has to come before the response.
        let limit = Instant::now() + TIME_TO_STOP;
        while Instant::now() < limit && self.state().await.is_ok_and(|state| state.is_busy) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.view.withdraw_questions();
        self.end_turn(Ok(acp::StopReason::Cancelled));
    }

    fn is_cancelled(&self) -> bool {
        self.jobs.iter().any(|job| matches!(job, Job::Cancel | Job::Close(_)))
    }

    /// Ends the turn, unless more work has started or subagents have yet to report.
    async fn settle(&mut self) {
        if self.prompts.is_empty() {
            return;
        }
        self.is_submitting = true;
        let state = self.state().await;
        self.is_submitting = false;
        let Some(state) = state.ok().filter(|state| !state.is_busy && !self.is_cancelled()) else { return };
        self.view.show_title(state.session_name.as_deref());
        if self.view.are_options_stale() {
            self.announce_options().await;
        }
        let outcome = std::mem::replace(&mut self.view.outcome, Ok(acp::StopReason::EndTurn));
        self.end_turn(outcome.map_err(|message| Error::new(FAILED, message)));
    }

    fn end_turn(&mut self, outcome: Result<acp::StopReason, Error>) {
        self.view.is_in_turn = false;
        for responder in self.prompts.drain(..) {
            respond(responder, outcome.clone().map(acp::PromptResponse::new));
        }
    }

    pub async fn state(&mut self) -> Result<SessionState> {
        self.ask(Request::State).await?.into_state()
    }

    pub async fn ask(&mut self, request: Request) -> Result<Outcome> {
        self.client.ops.request(request);
        while !self.is_closed {
            if let Some(answer) = self.step().await {
                return answer.map_err(|error| anyhow!(error));
            }
        }
        Err(anyhow!("The session has closed"))
    }

    /// Deals with one thing that has happened, and returns it if it is the session's answer.
    async fn step(&mut self) -> Option<Result<Outcome, RequestError>> {
        tokio::select! {
            biased;
            () = self.shutdown.cancelled() => self.is_closed = true,
            Some(job) = self.incoming.recv() => {
                // The session may be waiting in a command, where it takes no request.
                if self.is_submitting && matches!(job, Job::Cancel | Job::Close(_)) {
                    self.client.ops.send(Op::Interrupt);
                }
                self.jobs.push_back(job);
            }
            event = self.client.events.recv() => match event {
                Some(Event::Reply(_, answer)) => return Some(answer),
                Some(event) => self.view.show(event),
                None => self.is_closed = true,
            },
        }
        None
    }
}
