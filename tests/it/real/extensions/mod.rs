//! TypeScript extensions, hooks and tools under the real bun.

mod answers;
mod api;
mod commands;
mod driven;
mod events;
mod faults;
mod imports;
mod pom;
mod reference;
mod runaway;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::component;
use crate::support::home::{Home, Run, json_lines};
use crate::support::scripted;
use crate::support::server::{Reply, Request, Server};
use crate::support::terminal::Terminal;

const MODEL: [&str; 2] = ["--model", "chat/m"];
/// Defines `log`, whose values [`logged`] returns.
const LOG: &str = r#"const log = (it) => require("fs").appendFileSync("log", JSON.stringify(it) + "\n");"#;

fn logged(home: &Home) -> Vec<Value> {
    json_lines(&std::fs::read_to_string(home.project.join("log")).unwrap_or_default())
}

/// Puts bun where its own installer does.
fn with_bun(replies: impl IntoIterator<Item = Reply>) -> (Home, Server) {
    let (home, server) = scripted(replies);
    install_bun(&home);
    (home, server)
}

fn install_bun(home: &Home) {
    link(&component("reference").join("node_modules/.bin/bun"), &home.root.join(".bun/bin/bun"));
}

fn link(original: &Path, place: &Path) {
    std::fs::create_dir_all(place.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(original, place).unwrap();
}

/// An extension of the user's whose factory has this body.
fn extension(home: &Home, name: &str, body: &str) -> PathBuf {
    home.write(home.agent.join(format!("extensions/{name}.ts")), format!("export default async (pi) => {{\n{body}\n}}"))
}

fn headless(home: &Home, args: &[&str]) -> Run {
    home.run(&[&MODEL[..], &["-p"], args].concat())
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn last(server: &Server) -> Request {
    server.requests().pop().expect("a request")
}

fn git(home: &Home, args: &str) -> String {
    let mut git = std::process::Command::new("git");
    git.args(args.split(' ')).current_dir(&home.project).env_clear().envs(home.environment());
    Run::from(git.output().unwrap()).succeeds().stdout
}

fn commit_a_file(home: &Home) {
    home.write(home.root.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    home.write("notes.txt", "one\n");
    ["init -q", "add .", "commit -qm first"].into_iter().for_each(|args| drop(git(home, args)));
}

/// A dialog ignores keys for a moment, in case they were meant for the draft.
fn answer(terminal: &mut Terminal, keys: &str, effect: &str) {
    terminal.wait_for("A number or Enter chooses");
    terminal.press(keys);
    terminal.wait_for(effect);
}
