//! `omp acp`: the Agent Client Protocol, through which an editor runs any number of sessions.

mod calls;
mod diffs;
mod editor;
mod options;
mod prompt;
mod session;
mod updates;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::{ConnectionTo, Responder, schema as acp};
use agent_client_protocol::{Agent, Error, Lines, on_receive_notification, on_receive_request};
use anyhow::{Context, Result};
use futures::{Sink, Stream};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::session::{Job, Opening};
use super::signal::stop_signal;
use super::{lines, stdio};
use crate::base::dirs::Dirs;
use crate::base::text::without_lone_surrogates;
use crate::hub::Client;

const PAGE_SESSIONS: usize = 100;
const INVALID_PARAMS: i32 = -32602;
const NOT_FOUND: i32 = -32002;
const FAILED: i32 = -32603;

/// Where sessions come from. Its methods block.
pub trait Sessions: Send + Sync {
    fn has(&self, cwd: &Path, id: &str) -> bool;

    /// A new one, or the stored one with this id.
    fn start(&self, cwd: &Path, id: Option<String>, mcp_servers: Map<String, Value>) -> Result<Started>;

    /// Those that began in `cwd`, or all of them, newest first.
    fn list(&self, cwd: Option<&Path>) -> Result<Vec<Stored>>;
}

pub struct Started {
    pub client: Client,
    pub task: JoinHandle<Result<()>>,
    pub dirs: Dirs,
}

pub struct Stored {
    pub id: String,
    pub cwd: PathBuf,
    pub title: String,
    pub modified: jiff::Timestamp,
}

struct Server {
    sessions: Box<dyn Sessions>,
    open: Mutex<HashMap<acp::SessionId, mpsc::UnboundedSender<Job>>>,
    capabilities: Mutex<acp::ClientCapabilities>,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

type Connection = ConnectionTo<agent_client_protocol::Client>;

pub async fn run(sessions: Box<dyn Sessions>) -> Result<ExitCode> {
    let server = Arc::new(Server {
        sessions,
        open: Mutex::default(),
        capabilities: Mutex::default(),
        tasks: TaskTracker::new(),
        shutdown: CancellationToken::new(),
    });
    let for_requests = server.clone();
    let for_cancels = server.clone();
    let signal = stop_signal()?;
    let served = Agent
        .v1()
        .on_receive_request(
            async move |request: acp::ClientRequest, responder, connection| {
                for_requests.route(request, responder, connection);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: acp::CancelNotification, _| {
                for_cancels.pass_on(&cancel.session_id, Job::Cancel);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Lines::new(stdout(), stdin()));
    let outcome = tokio::select! {
        served = served => served.map(|()| ExitCode::SUCCESS).context("The connection to the editor failed"),
        code = signal => Ok(code.into()),
    };
    server.shutdown.cancel();
    server.tasks.close();
    server.tasks.wait().await;
    outcome
}

/// A line that cannot be read goes on as its complaint, which is no JSON and so gets a parse error.
fn stdin() -> impl Stream<Item = std::io::Result<String>> {
    let mut lines = lines::from_stdin();
    let passed_on = |line: Result<String>| {
        Ok(line.map_or_else(|error| format!("{error:#}"), |line| without_lone_surrogates(&line).into()))
    };
    futures::stream::poll_fn(move |context| lines.poll_recv(context).map(|line| line.map(passed_on)))
}

fn stdout() -> impl Sink<String, Error = std::io::Error> {
    futures::sink::unfold((), |(), line: String| stdio::send((line + "\n").into()))
}

fn respond(responder: Responder, outcome: Result<impl Serialize, Error>) {
    // With the editor gone, the session is about to be closed.
    responder.respond_with_result(outcome.map(|response| json!(response))).ok();
}

fn refuse(responder: Responder, error: Error) {
    responder.respond_with_error(error).ok();
}

fn failed(error: anyhow::Error) -> Error {
    Error::new(FAILED, format!("{error:#}"))
}

fn not_found(id: &acp::SessionId, state: &str) -> Error {
    Error::new(NOT_FOUND, format!("No session {id} {state}")).data(json!({"sessionId": id}))
}

impl Server {
    fn route(self: &Arc<Self>, request: acp::ClientRequest, responder: Responder, connection: Connection) {
        use acp::ClientRequest::*;
        let open = |cwd, id, servers: &[acp::McpServer], replays, responder| {
            let opening = Opening { cwd, id, mcp_servers: mcp_servers(servers), replays, responder };
            self.tasks.spawn(session::run(self.clone(), connection, opening));
        };
        match request {
            InitializeRequest(request) => respond(responder, Ok(self.initialize(request.client_capabilities))),
            AuthenticateRequest(_) => respond(responder, Ok(json!({}))),
            NewSessionRequest(it) => open(it.cwd, None, &it.mcp_servers, false, responder),
            LoadSessionRequest(it) => open(it.cwd, Some(it.session_id), &it.mcp_servers, true, responder),
            ResumeSessionRequest(it) => open(it.cwd, Some(it.session_id), &it.mcp_servers, false, responder),
            ListSessionsRequest(request) => {
                let server = self.clone();
                spawn_blocking(move || respond(responder, server.list(request)));
            }
            CloseSessionRequest(it) => self.pass_on(&it.session_id, Job::Close(Some(responder))),
            PromptRequest(it) => self.pass_on(&it.session_id, Job::Prompt(it.prompt, responder)),
            SetSessionModeRequest(it) => self.pass_on(&it.session_id, Job::SetMode(it.mode_id.to_string(), responder)),
            SetSessionConfigOptionRequest(it) => {
                let value = it.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                self.pass_on(&it.session_id, Job::SetOption(it.config_id.to_string(), value, responder))
            }
            _ => refuse(responder, Error::method_not_found()),
        }
    }

    fn pass_on(&self, id: &acp::SessionId, job: Job) {
        let unsent = match self.open.lock().get(id) {
            Some(jobs) => jobs.send(job).err().map(|error| error.0),
            None => Some(job),
        };
        if let Some(responder) = unsent.and_then(Job::into_responder) {
            refuse(responder, not_found(id, "is open. Load it first"));
        }
    }

    fn initialize(&self, client: acp::ClientCapabilities) -> acp::InitializeResponse {
        let login = acp::AuthMethodTerminal::new("terminal", "Set up a provider").args(vec!["--login".into()]);
        let methods = Vec::from_iter(client.auth.terminal.then_some(acp::AuthMethod::Terminal(login)));
        *self.capabilities.lock() = client;
        let sessions = acp::SessionCapabilities::new()
            .list(acp::SessionListCapabilities::new())
            .resume(acp::SessionResumeCapabilities::new())
            .close(acp::SessionCloseCapabilities::new());
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true).sse(true))
            .session_capabilities(sessions);
        acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .auth_methods(methods)
            .agent_info(acp::Implementation::new("omp", env!("CARGO_PKG_VERSION")))
    }

    fn list(&self, request: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse, Error> {
        let start = request.cursor.map_or(Ok(0), |cursor| cursor.parse());
        let start = start.map_err(|_| Error::new(INVALID_PARAMS, "That is no cursor of ours"))?;
        let stored = self.sessions.list(request.cwd.as_deref()).map_err(failed)?;
        let next = (stored.len().saturating_sub(start) > PAGE_SESSIONS).then(|| (start + PAGE_SESSIONS).to_string());
        let describe = |Stored { id, cwd, title, modified }| {
            let title = Some(title).filter(|title| !title.is_empty());
            acp::SessionInfo::new(id, cwd).title(title).updated_at(modified.to_string())
        };
        let page = stored.into_iter().skip(start).take(PAGE_SESSIONS).map(describe).collect();
        Ok(acp::ListSessionsResponse::new(page).next_cursor(next))
    }
}

/// In the form of `mcp.json`.
fn mcp_servers(servers: &[acp::McpServer]) -> Map<String, Value> {
    let remote = |kind: &str, url: &str, headers: &[acp::HttpHeader]| {
        let headers: Value = headers.iter().map(|header| (&header.name, &*header.value)).collect();
        json!({"type": kind, "url": url, "headers": headers})
    };
    let entry = |server: &acp::McpServer| match server {
        acp::McpServer::Http(it) => Some((it.name.clone(), remote("http", &it.url, &it.headers))),
        acp::McpServer::Sse(it) => Some((it.name.clone(), remote("sse", &it.url, &it.headers))),
        acp::McpServer::Stdio(it) => {
            let env: Value = it.env.iter().map(|variable| (&variable.name, &*variable.value)).collect();
            Some((it.name.clone(), json!({"type": "stdio", "command": it.command, "args": it.args, "env": env})))
        }
        _ => None,
    };
    servers.iter().filter_map(entry).collect()
}
