//! What a user wrote to restrict the agent binds, and what cannot be honoured is named.

mod claude_hooks;
mod claude_rules;
mod commands;
mod folders;
mod ignore_files;
mod settings;
mod typing;

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Request, Server};

/// A headless run in which the model made some calls.
struct Attempt {
    run: Run,
    results: Vec<String>,
    requests: Vec<Request>,
}

fn attempt(home: &Home, flags: &[&str], calls: &[(&str, Value)]) -> Attempt {
    let calls = calls.iter().fold(Reply::empty(), |reply, (name, arguments)| reply.and_call(name, arguments.clone()));
    let mut replies = Some(calls).into_iter();
    let server = Server::new(move |_| replies.next().unwrap_or_else(|| Reply::text("Done.")));
    server.install(home);
    let path = format!("{}:{}", home.root.join("bin").display(), std::env::var("PATH").unwrap());
    let run = Run::from(home.command(&[&["-p", "go"], flags].concat()).env("PATH", path).output().unwrap());
    let requests = server.requests();
    Attempt { run, results: requests.last().map(Request::tool_results).unwrap_or_default(), requests }
}

fn shell(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

fn write(path: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": "new\n"}))
}

fn script(home: &Home, path: impl AsRef<std::path::Path>, body: &str) {
    let path = home.write(path, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// A program that only notes its arguments in `~/ran`.
fn stub(home: &Home, name: &str) {
    script(home, home.root.join("bin").join(name), &format!("echo {name} \"$@\" >> ~/ran"));
}

/// What the stubs have noted since it was last asked.
fn ran(home: &Home) -> Vec<String> {
    let noted = std::fs::read_to_string(home.root.join("ran")).unwrap_or_default();
    home.write(home.root.join("ran"), "");
    noted.lines().map(String::from).collect()
}

fn exists(home: &Home, path: &str) -> bool {
    home.project.join(path).exists()
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Serves a page, and counts the visits.
fn site() -> Server {
    let site = Server::replying([]);
    site.route("GET /page", json!("the page"));
    site
}
