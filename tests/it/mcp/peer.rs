//! An MCP server that misbehaves on demand. It runs in the test, and omp starts a shell that connects its pipes to it.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::home::wait_until;
use crate::support::png;
use crate::support::server::http;

const PAGE: usize = 50;

#[derive(Clone)]
pub struct Peer(Arc<State>);

struct State {
    port: u16,
    tools: Mutex<Vec<Value>>,
    heard: Mutex<Vec<Value>>,
    is_awake: AtomicBool,
}

pub fn tool(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": schema})
}

impl Peer {
    /// A tool answers with its name and arguments, except `crash`, `hang`, `grow`, `cut`, `halve`, `shrug` and `answer`.
    pub fn with(tools: impl IntoIterator<Item = Value>) -> Self {
        let peer = Self::asleep(tools);
        peer.wake();
        peer
    }

    /// One that says nothing until it is woken.
    pub fn asleep(tools: impl IntoIterator<Item = Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, tools) = (listener.local_addr().unwrap().port(), Mutex::new(tools.into_iter().collect()));
        let peer = Self(Arc::new(State { port, tools, heard: Mutex::default(), is_awake: false.into() }));
        let own = peer.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let own = own.clone();
                std::thread::spawn(move || own.serve(&stream.unwrap()));
            }
        });
        peer
    }

    pub fn wake(&self) {
        self.0.is_awake.store(true, Ordering::SeqCst);
    }

    pub fn pipe(&self) -> String {
        format!("exec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 2>&- & exec cat <&3", self.0.port)
    }

    /// Its entry in `mcp.json`.
    pub fn entry(&self) -> Value {
        json!({"command": "bash", "args": ["-c", self.pipe()]})
    }

    /// Its entry as a remote server, which answers each request with a stream of events.
    pub fn remote_entry(&self) -> Value {
        let (listener, peer) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let serve = move |mut socket: TcpStream| {
            let (request, mut lines) = (http::read(&socket)?, Vec::new());
            if request.method == "POST" {
                peer.answer(&request.body, &mut lines);
            }
            let status = if request.method != "POST" {
                405
            } else if lines.is_empty() {
                202
            } else {
                200
            };
            let events =
                lines.split_inclusive(|&byte| byte == b'\n').flat_map(|line| [b"data: ", line, b"\n"].concat());
            http::send(&mut socket, status, "text/event-stream", &[], &Vec::from_iter(events))
        };
        std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(serve(socket))));
        json!({"type": "http", "url": url})
    }

    pub fn heard(&self, method: &str) -> Vec<Value> {
        self.0.heard.lock().unwrap().iter().filter(|message| message["method"] == method).cloned().collect()
    }

    #[track_caller]
    pub fn hears(&self, method: &str) -> Value {
        wait_until(method, || !self.heard(method).is_empty());
        self.heard(method).remove(0)
    }

    fn serve(&self, mut stream: &TcpStream) {
        if !BufReader::new(stream).lines().map_while(Result::ok).all(|line| self.answer(&line, &mut stream)) {
            stream.shutdown(Shutdown::Both).unwrap();
        }
    }

    /// False if it has crashed.
    fn answer(&self, line: &str, output: &mut impl Write) -> bool {
        let mut say = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            output.write_all(format!("{message}\n").as_bytes()).ok();
        };
        let request: Value = serde_json::from_str(line).unwrap();
        self.0.heard.lock().unwrap().push(request.clone());
        wait_until("the server is woken", || self.0.is_awake.load(Ordering::SeqCst));
        let params = &request["params"];
        let result = match (request["method"].as_str().unwrap(), params["name"].as_str().unwrap_or_default()) {
            ("initialize", _) => json!({
                "protocolVersion": "2025-03-26",
                "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
                "serverInfo": {"name": "peer", "version": "1"},
            }),
            ("tools/list", _) => {
                let tools = self.0.tools.lock().unwrap();
                let page: usize = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
                let next = (tools.len() > (page + 1) * PAGE).then(|| (page + 1).to_string());
                json!({"tools": tools.chunks(PAGE).nth(page).unwrap_or_default(), "nextCursor": next})
            }
            ("prompts/list", _) => {
                let arguments = json!([{"name": "who", "required": true}, {"name": "how"}]);
                json!({"prompts": [{"name": "greet", "description": "Say hello", "arguments": arguments}, 7]})
            }
            ("prompts/get", _) => {
                let content = json!({"type": "text", "text": format!("Greet {}", params["arguments"])});
                json!({"messages": [{"role": "user", "content": content}]})
            }
            ("resources/list", _) => {
                json!({"resources": [{"uri": format!("pic://{}", self.0.port), "name": "A picture"}]})
            }
            ("resources/templates/list", _) => {
                say(json!({"id": request["id"], "error": {"code": -32603, "message": "No templates"}}));
                return true;
            }
            ("resources/read", _) => {
                json!({"contents": [{"uri": params["uri"], "blob": BASE64_STANDARD.encode(png(4, 4))}]})
            }
            ("tools/call", "crash") => return false,
            ("tools/call", "hang") => {
                let token = &params["_meta"]["progressToken"];
                let step = json!({"progressToken": token, "progress": 1, "total": 9, "message": "warming"});
                say(json!({"method": "notifications/progress", "params": step}));
                return true;
            }
            ("tools/call", "grow") => {
                *self.0.tools.lock().unwrap() = vec![tool("grown")];
                say(json!({"method": "notifications/tools/list_changed"}));
                json!({"content": []})
            }
            ("tools/call", name @ ("cut" | "halve")) => {
                let start =
                    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{"content":[{{"type":"text","#, request["id"]);
                let word: &[u8] = if name == "cut" { b"caf\xe9" } else { b"cafe" };
                output.write_all(&[start.as_bytes(), b"\"text\":\"", word, b" \\ud83d\"}]}}\n"].concat()).unwrap();
                return true;
            }
            ("tools/call", "shrug") => {
                say(
                    json!({"id": request["id"], "result": params["arguments"]["result"], "error": params["arguments"]["error"]}),
                );
                return true;
            }
            ("tools/call", "answer") => params["arguments"].clone(),
            ("tools/call", name) => {
                json!({"content": [{"type": "text", "text": format!("{name} got {}", params["arguments"])}]})
            }
            _ if request["id"].is_null() => return true,
            _ => {
                say(json!({"id": request["id"], "error": {"code": -32601, "message": "Method not found"}}));
                return true;
            }
        };
        say(json!({"id": request["id"], "result": result}));
        true
    }
}
