//! Reaching a session at the moment that it ends.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::attach;
use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::sessions::Sessions;

/// Lists the session as running until somebody greets it. It then goes as a real one does: record, then socket.
fn end_when_greeted(home: &Home, id: &str) {
    let record = home.write(home.agent.join("running/going.json"), "");
    let socket = record.with_extension("sock");
    fs::write(&record, json!({"id": id, "address": socket, "cwd": home.project}).to_string()).unwrap();
    let lock = File::open(&record).unwrap();
    lock.lock().unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        let _lock = lock;
        let (stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).read_line(&mut String::new()).unwrap();
        fs::remove_file(record).unwrap();
        fs::remove_file(socket).unwrap();
    });
}

#[test]
fn a_session_that_ends_after_it_was_found_counts_as_ended() {
    let (home, _server) = scripted([Reply::text("Trimmed."), Reply::text("Filled.")]);
    let sessions = Sessions(&home);
    let id = sessions.start(&["go"]);
    sessions.answer(&id);
    sessions.stop(&id);

    end_when_greeted(&home, &id);
    assert_eq!(sessions.answer(&id), "Trimmed.");

    end_when_greeted(&home, &id);
    assert!(home.run(&["sessions", "stop", &id]).succeeds().stderr.contains("has ended already"));

    end_when_greeted(&home, &id);
    assert_eq!(sessions.row(&id)["state"], "ended");

    end_when_greeted(&home, &id);
    sessions.send(&id, "more");
    assert_eq!(sessions.answer(&id), "Filled.");
    sessions.stop(&id);

    end_when_greeted(&home, &id);
    attach(&home, &id).wait_for("Filled.");
}

#[test]
fn a_session_that_is_closing_is_waited_for() {
    let (home, _server) = scripted([Reply::text("Trimmed."), Reply::text("Filled."), Reply::text("Lit.")]);
    let hook = json!({"type": "command", "command": "sleep 1; echo closed >> log", "timeout": 30});
    home.write("../.claude/settings.json", json!({"hooks": {"SessionEnd": [{"hooks": [hook]}]}}).to_string());
    home.configure("enabledProviders: [claude]");
    let sessions = Sessions(&home);
    let begin_to_close = |id: &str| {
        sessions.answer(id);
        sessions.signal(id, libc::SIGTERM);
        sessions.reaches(id, "ended");
    };
    let id = sessions.start(&["go"]);

    begin_to_close(&id);
    assert_eq!(sessions.answer(&id), "Trimmed.");
    assert_eq!(home.read("log").lines().count(), 1);

    sessions.send(&id, "more");
    begin_to_close(&id);
    sessions.stop(&id);
    assert_eq!(home.read("log").lines().count(), 2);

    attach(&home, &id).wait_for("Filled.");
    begin_to_close(&id);
    sessions.send(&id, "last");
    assert_eq!(sessions.answer(&id), "Lit.");
}

#[test]
fn a_file_that_is_no_session_has_not_ended() {
    let home = Home::new();
    home.write("notes.jsonl", "{}\n");
    for action in ["wait", "stop"] {
        home.run(&["sessions", action, "./notes.jsonl"]).fails_with("notes.jsonl is not a session");
    }
}
