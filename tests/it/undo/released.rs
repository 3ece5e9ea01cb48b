//! What the release at commit 9ccb9fc stored must open whole. The archive is a home that it wrote, with three sessions.

use std::fs;

use sha2::{Digest, Sha256};

use super::*;
use crate::support::server::{Api, Server};

const WRITTEN_IN: &str = "/home/user";

/// The home, moved to a scratch folder. Only the paths in it are changed.
fn released_home() -> (Home, Server) {
    let search = Reply::call("grep", json!({"pattern": "output", "path": "artifact://0"}));
    let server = Server::replying([search, Reply::text("Done.")]).with_window(1_000_000);
    let home = Home::new();
    server.install(&home);
    let archive = flate2::read::GzDecoder::new(&include_bytes!("home-9ccb9fc.tar.gz")[..]);
    tar::Archive::new(archive).unpack(&home.root).unwrap();
    let checkpoints = home.agent.join("checkpoints");
    let repository = checkpoints.join(format!("{:.16x}", Sha256::digest(home.project.to_str().unwrap())));
    fs::rename(checkpoints.read_dir().unwrap().next().unwrap().unwrap().path(), &repository).unwrap();
    let records = repository.join("records").read_dir().unwrap().map(|record| record.unwrap().path());
    for path in records.chain(home.journals()).chain([repository.join("workspace")]) {
        home.write(&path, home.read(&path).replace(WRITTEN_IN, home.root.to_str().unwrap()));
    }
    (home, server)
}

fn session(home: &Home, words: &str) -> String {
    home.journals().into_iter().find(|path| home.read(path).contains(words)).unwrap().display().to_string()
}

#[test]
fn its_turn_is_undone_and_redone() {
    let (home, _server) = released_home();
    let session = session(&home, "long line");
    let texts = || ["a.txt", "notes.log", "../outside.txt"].map(|name| home.read(name));
    assert!(home.run(&["undo", "-y", &session]).succeeds().stdout.contains("Changed during the turn, by anyone:"));
    assert_eq!(texts(), ["before\r\n", "old log\n", "old outside\n"]);
    assert!(home.read("gone.txt") == "precious" && !exists(&home, "d"));
    home.run(&["undo", "-y", "--redo", &session]).succeeds();
    assert_eq!(texts(), ["after\n", "new log\n", "new outside\n"]);
}

#[test]
fn its_undo_is_reversed_and_its_killed_turn_is_undone() {
    let (home, _server) = released_home();
    home.run(&["undo", "-y", &session(&home, "KILLED-TURN")]).succeeds();
    assert_eq!([home.read("killed.txt"), home.read("undone.txt")], ["alive\n", "first\n"]);
    home.run(&["undo", "-y", "--redo", &session(&home, "UNDONE-TURN")]).succeeds();
    assert_eq!(home.read("undone.txt"), "second\n");
}

#[test]
fn its_prompt_artifact_and_checkpoints_outlast_a_collection() {
    let (home, server) = released_home();
    home.run(&["gc", "--apply"]).succeeds();
    let session = session(&home, "long line");
    home.run(&["-p", "--model", Api::Chat.model(), "--resume", &session, "again"]).succeeds();
    let request = server.requests().pop().unwrap();
    assert!(
        request.text().contains("THE-END") && request.tool_results().pop().unwrap().contains("a long line of output")
    );
    for _ in 0..2 {
        home.run(&["undo", "-y", &session]).succeeds();
    }
    assert_eq!(home.read("gone.txt"), "precious");
}
