//! One running server: its process, its handshake, and requests in both directions.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use async_lsp::router::Router;
use async_lsp::{AnyNotification, AnyRequest, ErrorCode, MainLoop, ResponseError, ServerSocket};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::task::AbortOnDropHandle;

use super::catalogue::Server;
use super::documents::Documents;
use super::position::url_of;
use super::types::notification::{DidChangeConfiguration, Initialized, Notification};
use super::types::request::{Initialize, Request};
use crate::base::process::pipes::{Pipes, converse};
use crate::base::text::tail;
use crate::clients::wire;
use crate::workspace::sandbox::Sandbox;

const HANDSHAKE: Duration = Duration::from_secs(60);
/// The token of the work that rust-analyzer does between its announced steps.
const LOADING: &str = "loading";
const COMPLAINT_BYTES: usize = 600;

pub struct Client {
    pub(super) server: Arc<Server>,
    pub(super) started: SystemTime,
    socket: ServerSocket,
    capabilities: OnceLock<Value>,
    pub(super) state: watch::Sender<State>,
    connection: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
pub(super) struct State {
    pub documents: Documents,
    /// The titles of its work in progress, by token.
    work: BTreeMap<String, String>,
    /// Only while a command of ours runs: the edits that it has asked for.
    edits: Option<Vec<Value>>,
    pub failure: Option<String>,
}

/// A method with plain JSON for its types, since servers stray from them in ways that do not matter here.
struct Loose<T>(PhantomData<T>);

impl<R: Request> Request for Loose<R> {
    type Params = Value;
    type Result = Value;
    const METHOD: &'static str = R::METHOD;
}

impl<N: Notification> Notification for Loose<N> {
    type Params = Value;
    const METHOD: &'static str = N::METHOD;
}

impl Client {
    pub(super) fn start(server: Arc<Server>, sandbox: &Sandbox) -> Result<Arc<Self>> {
        let mut command = sandbox.command(&server.program)?;
        command.args(&server.definition.args).current_dir(&server.root);
        let Pipes { process, input, output, mut errors } =
            converse(command).with_context(|| format!("Cannot start {}", server.program.display()))?;
        let name = server.name.clone();
        tracing::info!(name, program = %server.program.display(), "language server started");
        let state = watch::Sender::new(State::default());
        let (main_loop, socket) = MainLoop::new_client(|_| {
            let mut router: Router<_> = Router::new((server.clone(), state.clone()));
            router.unhandled_request(|(server, state), request| std::future::ready(answer(server, state, &request)));
            router.unhandled_notification(|(_, state), notification| {
                state.send_modify(|state| state.hear(notification));
                ControlFlow::Continue(())
            });
            router
        });
        let told = state.clone();
        let keep_alive = socket.clone();
        let connection = tokio::spawn(async move {
            let _process = process;
            let _keep_alive = keep_alive;
            let mut complaint = String::new();
            let ending = {
                let mut listen = std::pin::pin!(futures::FutureExt::fuse(async {
                    let mut buffer = [0; 4096];
                    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
                        complaint =
                            tail(&complaint, COMPLAINT_BYTES).to_owned() + &String::from_utf8_lossy(&buffer[..count]);
                    }
                }));
                let output = wire::checked(BufReader::new(output).compat());
                let mut talk = std::pin::pin!(main_loop.run(output, input.compat_write()));
                let ending = tokio::select! { ending = &mut talk => ending, () = &mut listen => talk.await };
                // Its last words may still be on their way.
                tokio::time::timeout(Duration::from_millis(50), listen).await.ok();
                ending
            };
            let how = match ending {
                Err(async_lsp::Error::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                    format!("It broke the protocol: {error}.")
                }
                Err(async_lsp::Error::Eof | async_lsp::Error::Io(_)) | Ok(()) => "It exited.".into(),
                Err(error) => format!("It broke the protocol: {error}."),
            };
            let failure = format!("{how} {}", tail(complaint.trim(), COMPLAINT_BYTES));
            tracing::warn!(name, reason = failure.trim_end(), "language server ended");
            told.send_modify(|state| state.failure = Some(failure.trim_end().into()));
        });
        let connection = Mutex::new(Some(AbortOnDropHandle::new(connection)));
        Ok(Arc::new(Self {
            server,
            started: SystemTime::now(),
            socket,
            capabilities: OnceLock::new(),
            state,
            connection,
        }))
    }

    pub(super) async fn initialise(&self) -> Result<()> {
        let Server { root, definition, .. } = &*self.server;
        let capabilities: Value = serde_json::from_str(include_str!("capabilities.json")).expect("it is JSON");
        let greeting = json!({
            "processId": std::process::id(),
            "clientInfo": {"name": "omp", "version": env!("CARGO_PKG_VERSION")},
            "rootUri": url_of(root),
            "workspaceFolders": folders(&self.server),
            "initializationOptions": definition.init_options,
            "capabilities": capabilities,
        });
        let answer = tokio::time::timeout(HANDSHAKE, self.request::<Initialize>(greeting)).await;
        let mut answer = answer
            .unwrap_or_else(|_| Err(anyhow!("It did not answer within {} seconds.", HANDSHAKE.as_secs())))
            .inspect_err(|error| self.end(format!("{error:#}")))?;
        if answer["serverInfo"]["name"] == "rust-analyzer" {
            self.state.send_modify(|state| {
                state.documents.builds_on_save = true;
                state.set_loading(true);
            });
        }
        self.capabilities.get_or_init(|| answer.get_mut("capabilities").map(Value::take).unwrap_or_default());
        self.notify::<Initialized>(json!({}));
        let settings = if definition.settings.is_null() { json!({}) } else { definition.settings.clone() };
        self.notify::<DidChangeConfiguration>(json!({"settings": settings}));
        Ok(())
    }

    pub fn root(&self) -> &std::path::Path {
        &self.server.root
    }

    pub fn takes(&self, path: &std::path::Path) -> bool {
        self.server.takes(path)
    }

    pub fn name(&self) -> &str {
        &self.server.name
    }

    /// By a JSON pointer such as `/renameProvider`. `None` if the server lacks it.
    pub fn capability(&self, pointer: &str) -> Option<&Value> {
        self.capabilities.get()?.pointer(pointer).filter(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }

    /// Callers set the time limit.
    pub async fn request<R: Request>(&self, params: Value) -> Result<Value> {
        loop {
            let outcome = tokio::select! {
                outcome = self.socket.request::<Loose<R>>(params.clone()) => outcome,
                failure = self.failed() => return Err(failure),
            };
            return match outcome {
                Ok(answer) => Ok(answer),
                Err(async_lsp::Error::Response(error)) => match error.code {
                    ErrorCode::CONTENT_MODIFIED | ErrorCode::SERVER_CANCELLED
                        if error.data.as_ref().is_none_or(|data| data["retriggerRequest"] != false) =>
                    {
                        tokio::time::sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                    ErrorCode::METHOD_NOT_FOUND => Err(anyhow!("It does not offer {}.", R::METHOD)),
                    _ => Err(anyhow!(error.message)),
                },
                Err(_) => Err(self.failed().await),
            };
        }
    }

    /// To a server that has ended it is lost, which the next request reports.
    pub fn notify<N: Notification>(&self, params: Value) {
        self.socket.notify::<Loose<N>>(params).ok();
    }

    /// Runs a code action's command, and returns the edits that it asked for, which the caller must make.
    pub async fn execute(&self, command: &Value) -> Result<Vec<Value>> {
        self.state.send_modify(|state| state.edits = Some(Vec::new()));
        let call =
            json!({"command": command["command"], "arguments": command["arguments"].as_array().unwrap_or(&Vec::new())});
        let outcome = self.request::<super::types::request::ExecuteCommand>(call).await;
        let mut edits = None;
        self.state.send_modify(|state| edits = state.edits.take());
        outcome.map(|_| edits.unwrap_or_default())
    }

    /// Waits until the state says so, or the server has ended.
    pub(super) async fn until(&self, holds: impl Fn(&State) -> bool) -> Result<()> {
        self.state.subscribe().wait_for(|state| state.failure.is_some() || holds(state)).await?;
        self.failure().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }

    async fn failed(&self) -> anyhow::Error {
        self.until(|_| false).await.expect_err("only a failure ends that wait")
    }

    /// Until it has finished indexing, and whatever else it has announced.
    pub async fn at_rest(&self) -> Result<()> {
        self.until(|state| state.work.is_empty()).await
    }

    pub fn failure(&self) -> Option<String> {
        self.state.borrow().failure.clone()
    }

    pub(super) fn state(&self) -> String {
        let state = self.state.borrow();
        match (&state.failure, state.work.values().next()) {
            (Some(failure), _) => format!("not running, and starts again when it is needed. {failure}"),
            (None, Some(work)) => format!("busy: {work}"),
            (None, None) => "ready".into(),
        }
    }

    pub fn end(&self, why: String) {
        self.connection.lock().take();
        self.state.send_modify(|state| _ = state.failure.get_or_insert(why));
    }
}

fn folders(server: &Server) -> Value {
    json!([{"uri": url_of(&server.root), "name": server.root.file_name().unwrap_or_default().to_string_lossy()}])
}

/// Every request gets an answer at once, since a server may do nothing else until it has one.
fn answer(server: &Server, state: &watch::Sender<State>, request: &AnyRequest) -> Result<Value, ResponseError> {
    Ok(match &*request.method {
        "workspace/configuration" => {
            let settings = &server.definition.settings;
            let section = |item: &Value| match item["section"].as_str().filter(|name| !name.is_empty()) {
                Some(name) => settings.get(name).or(settings.pointer(&format!("/{}", name.replace('.', "/")))).cloned(),
                None => Some(settings.clone()),
            };
            request.params["items"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|item| section(item).unwrap_or_default())
                .collect()
        }
        "workspace/workspaceFolders" => folders(server),
        "workspace/applyEdit" => {
            let keep = |state: &mut State| state.edits.as_mut().map(|edits| edits.push(request.params["edit"].clone()));
            json!({"applied": state.send_if_modified(|state| keep(state).is_some())})
        }
        "window/showDocument" => json!({"success": false}),
        "window/workDoneProgress/create"
        | "window/showMessageRequest"
        | "client/registerCapability"
        | "client/unregisterCapability"
        | "workspace/diagnostic/refresh" => Value::Null,
        other => return Err(ResponseError::new(ErrorCode::METHOD_NOT_FOUND, other)),
    })
}

impl State {
    fn set_loading(&mut self, is_loading: bool) {
        self.work.remove(LOADING);
        self.work.extend(is_loading.then(|| (LOADING.into(), "loading the project".into())));
        self.documents.builds_at = Some(Instant::now());
    }

    fn hear(&mut self, AnyNotification { method, params, .. }: AnyNotification) {
        match (&*method, params["value"]["kind"].as_str()) {
            ("textDocument/publishDiagnostics", _) => self.documents.published(&params),
            ("experimental/serverStatus", _) => self.set_loading(params["quiescent"] == false),
            ("$/progress", Some("begin")) => {
                self.work
                    .insert(params["token"].to_string(), params["value"]["title"].as_str().unwrap_or("working").into());
            }
            ("$/progress", Some("end")) => _ = self.work.remove(&params["token"].to_string()),
            _ => {}
        }
    }
}
