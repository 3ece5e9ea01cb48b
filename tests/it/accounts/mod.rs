//! Credentials and sign-ins, each against a stand-in that follows its vendor's documents.

mod chatgpt;
// Shell scripts stand for their command-line tools.
#[cfg(unix)]
mod clouds;
mod keys;

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::{Value, json};

use crate::support::home::{Home, Run};
use crate::support::server::http::{self, Incoming};
use crate::support::server::{Reply, Server};

enum Answer {
    Json(u16, Value),
    /// Lets the scripted model server, which holds a request to its API's rules, answer this path and body.
    Model(String, Value),
}

/// What stands in front of a vendor's models: it checks credentials and addresses, and issues tokens.
struct StandIn {
    url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _models: Server,
}

#[derive(Clone)]
struct Seen {
    path: String,
    headers: std::collections::BTreeMap<String, String>,
    body: String,
}

impl Seen {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    fn form(&self, name: &str) -> String {
        parameter(&Url::parse(&format!("http://form/?{}", self.body)).unwrap(), name)
    }
}

impl StandIn {
    /// Its model reads a file and then answers, so a run takes two requests.
    fn new(answer: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        let models = Server::new(|request| match request.tool_results().is_empty() {
            true => Reply::call("glob", json!({"pattern": "*"})),
            false => Reply::text("Answered"),
        })
        .keyless();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (log, behind, mut answer) = (seen.clone(), models.url().replace("http://", ""), answer);
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let Ok(Incoming { path, headers, body, .. }) = http::read(&socket) else { continue };
                let request = Seen { path, headers, body };
                log.lock().unwrap().push(request.clone());
                // A client may hang up at any point.
                let _ = match answer(&request) {
                    Answer::Json(status, body) => {
                        // Google's metadata server vouches for itself with the header that it is asked with.
                        let flavor = [("metadata-flavor".into(), request.header("metadata-flavor").into())];
                        http::send(&mut socket, status, "application/json", &flavor, body.to_string().as_bytes())
                    }
                    Answer::Model(path, body) => forward(&mut socket, &behind, &path, &request, &body),
                };
            }
        });
        Self { url, seen, _models: models }
    }

    fn seen(&self, part_of_path: &str) -> Vec<Seen> {
        self.seen.lock().unwrap().iter().filter(|seen| seen.path.contains(part_of_path)).cloned().collect()
    }
}

fn forward(client: &mut TcpStream, address: &str, path: &str, request: &Seen, body: &Value) -> io::Result<()> {
    let mut server = TcpStream::connect(address)?;
    let kept = request.headers.iter().filter(|(name, _)| name.starts_with("anthropic-"));
    let headers: String = kept.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let body = body.to_string();
    write!(server, "POST {path} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())?;
    io::copy(&mut server, client).map(drop)
}

fn refuse(status: u16, message: &str) -> Answer {
    Answer::Json(status, json!({"error": {"message": message}}))
}

fn parameter(url: &Url, name: &str) -> String {
    url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into()).unwrap_or_default()
}

fn token_with(claims: &Value) -> String {
    format!("eyJhbGciOiJSUzI1NiJ9.{}.c2lnbmF0dXJl", URL_SAFE_NO_PAD.encode(claims.to_string()))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn run(home: &Home, variables: &[(&str, &str)], args: &[&str]) -> Run {
    // A test must not reach the metadata service of a machine that it happens to run on.
    let mut command = home.command(args);
    command.env("AWS_EC2_METADATA_DISABLED", "true").envs(variables.iter().copied());
    command.output().unwrap().into()
}

fn ask(home: &Home, variables: &[(&str, &str)], model: &str) -> Run {
    run(home, variables, &["--no-title", "--model", model, "-p", "hi"])
}

#[track_caller]
fn answers(home: &Home, variables: &[(&str, &str)], model: &str) {
    assert_eq!(ask(home, variables, model).succeeds().stdout, "Answered\n");
}

fn describe_provider(home: &Home, id: &str, fields: Value) {
    home.write(home.agent.join("models.yml"), json!({"providers": {id: fields}}).to_string());
}
