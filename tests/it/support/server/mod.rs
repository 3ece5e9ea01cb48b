//! A scripted model server that speaks the four APIs and refuses what the real ones would refuse.
//!
//! A refused request does not use up a reply. Signatures check themselves, so a session can go on with a new server.

mod chat;
mod gemini;
pub mod http;
mod messages;
mod reply;
mod request;
mod responses;
mod rules;
mod tests;

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use serde_json::{Value, json};

use self::reply::{Events, Failure, Usage};
pub use self::reply::{Gate, Reply};
pub use self::request::Request;
use self::rules::{Refusal, Verdict, digest};
use super::home::Home;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Messages, Self::Responses, Self::Chat, Self::Gemini];

    /// The model that [`Server::install`] sets up for this API.
    pub fn model(self) -> &'static str {
        ["messages/m", "responses/m", "chat/m", "gemini/m"][self as usize]
    }

    fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Messages => &messages::Messages,
            Self::Responses => &responses::Responses,
            Self::Chat => &chat::Chat,
            Self::Gemini => &gemini::Gemini,
        }
    }
}

trait Dialect {
    fn authenticate(&self, request: &Request) -> Verdict;
    fn check(&self, request: &Request) -> Verdict;
    fn overflow(&self, tokens: u64, window: u64) -> Refusal;
    fn error(&self, refusal: &Refusal) -> Value;
    fn stream(&self, request: &Request, reply: &Reply, usage: Usage) -> Events;
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct State {
    window: Option<u64>,
    keyless: bool,
    route_key: Option<String>,
    routes: HashMap<String, Value>,
    visits: Vec<String>,
    requests: Vec<Request>,
    rejections: Vec<String>,
    rejections_read: bool,
    cached_prefixes: HashSet<String>,
}

struct Shared {
    script: Mutex<Script>,
    state: Mutex<State>,
    stopped: AtomicBool,
}

pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    pub fn new(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let script: Mutex<Script> = Mutex::new(Box::new(script));
        let shared = Arc::new(Shared { script, state: Mutex::default(), stopped: AtomicBool::new(false) });
        let server = Self { address, shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::Relaxed)) {
                let shared = shared.clone();
                // A client may hang up at any point, so a failed write is no fault.
                thread::spawn(move || shared.serve(socket).ok());
            }
        });
        server
    }

    /// A request past the last reply counts as a rejection.
    pub fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = Vec::from_iter(replies).into_iter();
        Self::new(move |_| replies.next().unwrap_or_else(|| Reply::failing(Failure::Unscripted)))
    }

    pub fn with_window(self, tokens: u64) -> Self {
        self.shared.state().window = Some(tokens);
        self
    }

    /// Asks for no key, like a local server.
    pub fn keyless(self) -> Self {
        self.shared.state().keyless = true;
        self
    }

    /// From now on, answers a request such as `GET /v1/models` with `body`.
    pub fn route(&self, method_and_path: &str, body: Value) {
        self.shared.state().routes.insert(method_and_path.into(), body);
    }

    /// From now on, routes refuse any other key.
    pub fn guard_routes(&self, key: &str) {
        self.shared.state().route_key = Some(key.into());
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request for a completion, refused ones included.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.state().requests.clone()
    }

    /// For a run too long to keep them all.
    pub fn forget_requests(&self) {
        self.shared.state().requests.clear();
    }

    pub fn empty_cache(&self) {
        self.shared.state().cached_prefixes.clear();
    }

    /// The method and path of every other request.
    pub fn visits(&self) -> Vec<String> {
        self.shared.state().visits.clone()
    }

    /// Why requests were refused. A test that never asks fails if there were any.
    pub fn rejections(&self) -> Vec<String> {
        let mut state = self.shared.state();
        state.rejections_read = true;
        state.rejections.clone()
    }

    /// Writes a `models.yml` with a provider for each API. Each has the models `m` and `plain`, which lacks reasoning
    /// and vision.
    pub fn install(&self, home: &Home) {
        let (url, window) = (self.url(), self.shared.state().window.unwrap_or(200_000));
        let limits = format!("contextWindow: {window}, maxTokens: {}", (window / 4).min(32_000));
        let cost = "cost: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}";
        let providers = [
            ("chat", "openai-completions", "/v1"),
            ("messages", "anthropic-messages", ""),
            ("responses", "openai-responses", "/v1"),
            ("gemini", "google-generative-ai", "/v1beta"),
        ];
        let providers = providers.map(|(name, api, version)| {
            format!(
                "  {name}:
    baseUrl: {url}{version}
    api: {api}
    apiKey: test-key
    models:
      - {{id: m, reasoning: true, input: [text, image], {limits}, {cost}}}
      - {{id: plain, reasoning: false, input: [text], {limits}}}
"
            )
        });
        home.write(home.agent.join("models.yml"), format!("providers:\n{}", providers.concat()));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        TcpStream::connect(self.address).ok();
        let state = self.shared.state();
        if !state.rejections_read && !state.rejections.is_empty() {
            eprintln!("The model server refused: {:#?}", state.rejections);
            assert!(thread::panicking(), "the model server refused a request");
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut socket: TcpStream) -> io::Result<()> {
        let incoming = http::read(&socket)?;
        let route = format!("{} {}", incoming.method, incoming.path);
        let key = ["authorization", "x-api-key", "x-goog-api-key"].iter().find_map(|name| incoming.headers.get(*name));
        let key = key.map(|key| key.trim_start_matches("Bearer ").to_owned());
        let Some(request) = Request::recognize(incoming) else {
            let mut state = self.state();
            let found = state.routes.get(&route).cloned();
            state.visits.push(route);
            if state.route_key.is_some() && state.route_key != key {
                return http::send(&mut socket, 401, "application/json", &[], b"{}");
            }
            let (status, body) = found.map_or((404, json!({"error": {"message": "Not found"}})), |body| (200, body));
            return http::send(&mut socket, status, "application/json", &[], body.to_string().as_bytes());
        };
        let dialect = request.api.dialect();
        let refuse = |socket: &mut TcpStream, refusal: &Refusal, headers: &[(String, String)]| {
            let body = dialect.error(refusal).to_string();
            http::send(socket, refusal.status, "application/json", headers, body.as_bytes())
        };
        let reply = match self.admit(&request).and_then(|()| self.next_reply(&request)) {
            Ok(reply) => reply,
            Err(refusal) => {
                self.state().rejections.push(refusal.message.clone());
                return refuse(&mut socket, &refusal, &[]);
            }
        };
        match &reply.failure {
            Some(Failure::Error(refusal)) => refuse(&mut socket, refusal, &reply.headers),
            Some(Failure::Raw { status, content_type, bytes }) => {
                http::send(&mut socket, *status, content_type, &reply.headers, bytes)
            }
            _ if request.path.ends_with("/compact") => {
                let body = responses::compacted(&request, &reply).to_string();
                http::send(&mut socket, 200, "application/json", &[], body.as_bytes())
            }
            _ if request.api == Api::Messages && request.body["max_tokens"] == 0 => {
                let body = messages::without_content(self.usage(&request, &reply)).to_string();
                http::send(&mut socket, 200, "application/json", &[], body.as_bytes())
            }
            _ => {
                let events = dialect.stream(&request, &reply, self.usage(&request, &reply));
                http::stream(&mut socket, &reply, &events, &self.stopped)
            }
        }
    }

    fn admit(&self, request: &Request) -> Verdict {
        let (keyless, window) = {
            let mut state = self.state();
            state.requests.push(request.clone());
            (state.keyless, state.window)
        };
        let dialect = request.api.dialect();
        if !keyless {
            dialect.authenticate(request)?;
        }
        rules::require!(request.body.is_object(), "The request body is not valid JSON");
        dialect.check(request)?;
        match window.map(|window| (request.tokens(), window)) {
            Some((tokens, window)) if tokens > window => Err(dialect.overflow(tokens, window)),
            _ => Ok(()),
        }
    }

    fn next_reply(&self, request: &Request) -> Result<Reply, Refusal> {
        let mut script = self.script.lock().unwrap_or_else(PoisonError::into_inner);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| script(request))) {
            Ok(Reply { failure: Some(Failure::Unscripted), .. }) => Err(Refusal::bad("The script has no more replies")),
            Ok(reply) => Ok(reply),
            Err(_) => Err(Refusal::bad("The script panicked")),
        }
    }

    fn usage(&self, request: &Request, reply: &Reply) -> Usage {
        let caches = request.api != Api::Messages || request.raw.contains("\"cache_control\"");
        let mut prefix = digest((request.api, request.model()));
        let (mut input, mut cached, mut state) = (0, 0, self.state());
        for unit in request.units() {
            prefix = digest((prefix, unit));
            input += request::tokens(unit);
            if caches && !state.cached_prefixes.insert(prefix.clone()) {
                cached = input;
            }
        }
        let thinking = reply.thinking.as_ref().map_or(0, String::len).div_ceil(4) as u64;
        let said = reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let written = if caches { input - cached } else { 0 };
        Usage { input, cached, written, thinking, output: thinking + said.div_ceil(4) as u64 }
    }
}
