//! Context maintenance, against a server that refuses overflow, unpaired calls and stale signatures.

mod bill;
mod commands;
mod long_runs;
mod remote;
mod triggers;

use serde_json::Value;

use crate::support::home::Home;
use crate::support::server::{Reply, Request, Server};

/// What every scripted summary says. It is useless on purpose.
pub const NOTES: &str = "SCRIPTED-NOTES";

pub fn asks_for_summary(request: &Request) -> bool {
    request.is_compaction() || request.raw.contains("Write the notes from which")
}

/// A prompt that gets a short answer. omp 18 takes a long one of the same few words for a model stuck in a loop.
pub const BE_BRIEF: &str = "Answer in one word.";

pub fn words(tokens: usize) -> String {
    "the lamp oil ".repeat(tokens * 4 / 13)
}

pub fn setup(config: &str, window: u64, script: impl FnMut(&Request) -> Reply + Send + 'static) -> (Home, Server) {
    let (home, server) = (Home::new(), Server::new(script).with_window(window));
    server.install(&home);
    home.configure(&format!("retry: {{baseDelayMs: 0}}\n{config}"));
    (home, server)
}

/// Answers `ANSWER-1`, `ANSWER-2` and so on, each with this many tokens, and has `summarise` answer the rest.
fn answering(
    tokens: usize,
    mut summarise: impl FnMut(&Request) -> Reply + Send,
) -> impl FnMut(&Request) -> Reply + Send {
    let mut count = 0;
    move |request| {
        if asks_for_summary(request) {
            return summarise(request);
        }
        count += 1;
        Reply::text(format!("ANSWER-{count} {}", words(tokens)))
    }
}

pub fn talkative(config: &str, window: u64, tokens: usize) -> (Home, Server) {
    let mut at_length = answering(tokens, |_| Reply::text(NOTES));
    setup(
        config,
        window,
        move |request| {
            if request.text().contains(BE_BRIEF) { Reply::text("Yes.") } else { at_length(request) }
        },
    )
}

/// Adds a line to every provider in `models.yml`.
pub fn add_to_providers(home: &Home, line: &str) {
    let path = home.agent.join("models.yml");
    home.write(&path, home.read(&path).replace("    apiKey:", &format!("    {line}\n    apiKey:")));
}

/// The requests of the conversation itself.
fn turns(server: &Server) -> Vec<Request> {
    server.requests().into_iter().filter(|request| !asks_for_summary(request)).collect()
}

fn last_turn(server: &Server) -> String {
    turns(server).pop().unwrap().text()
}

fn compactions(home: &Home) -> Vec<Value> {
    home.entries().into_iter().filter(|entry| entry["type"] == "compaction").collect()
}

fn methods(home: &Home) -> Vec<String> {
    compactions(home).iter().map(|entry| entry["method"].as_str().unwrap().into()).collect()
}

fn rewrites(home: &Home) -> usize {
    home.entries().iter().filter(|entry| entry["type"] == "compaction" || entry["customType"] == "omp.elision").count()
}
