//! The session's socket, and clients that misbehave on it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::attach;
use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::{Gate, Reply};
use crate::support::sessions::Sessions;

fn address(home: &Home) -> PathBuf {
    let files = fs::read_dir(home.agent.join("running")).unwrap().map(|file| file.unwrap().path());
    files.into_iter().find(|path| path.extension().unwrap() == "sock").unwrap()
}

fn greet(home: &Home, hello: &Value) -> (Value, BufReader<UnixStream>) {
    let mut stream = UnixStream::connect(address(home)).unwrap();
    writeln!(stream, "{hello}").unwrap();
    let mut reader = BufReader::new(stream);
    let mut welcome = String::new();
    reader.read_line(&mut welcome).unwrap();
    (serde_json::from_str(&welcome).unwrap(), reader)
}

#[test]
fn only_its_user_can_reach_it_and_nonsense_or_another_version_changes_nothing() {
    let gate = Gate::new();
    let (home, _server) = scripted([Reply::text("Trimmed.").held(&gate)]);
    let sessions = Sessions(&home);
    let id = sessions.start(&["go"]);
    assert_eq!(address(&home).parent().unwrap().metadata().unwrap().mode() & 0o077, 0);

    let _silent = UnixStream::connect(address(&home)).unwrap();
    UnixStream::connect(address(&home)).unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n\xff\xfe\n\"Shutdown\"\n").unwrap();
    let (welcome, rest) = greet(&home, &json!({"version": "99.0.0", "purpose": {"join": {"flies": true}}}));
    assert_eq!((&welcome["summary"]["id"], rest.lines().count()), (&json!(id), 0));
    gate.open();
    assert_eq!(sessions.answer(&id), "Trimmed.");

    // Any version can stop it.
    let (_, rest) = greet(&home, &json!({"version": "99.0.0", "purpose": "stop"}));
    assert_eq!((rest.lines().count(), &sessions.row(&id)["state"]), (0, &json!("ended")));
}

#[test]
fn a_client_names_both_versions_and_can_still_list_the_session() {
    let home = Home::new();
    let record = home.write(home.agent.join("running/other.json"), "");
    let socket = record.with_extension("sock");
    fs::write(&record, json!({"id": "abc", "address": socket, "cwd": home.project, "novelty": 1}).to_string()).unwrap();
    let lock = fs::File::open(&record).unwrap();
    lock.lock().unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).read_line(&mut String::new()).ok();
            let summary = json!({"id": "abc", "state": "idle", "novelty": 1});
            writeln!(stream, "{}", json!({"version": "99.0.0", "summary": summary})).ok();
        }
    });
    assert!(home.run(&["sessions"]).succeeds().stdout.starts_with("abc\tidle\t"));
    home.run(&["sessions", "send", "abc", "go"]).fails_with("That session runs omp 99.0.0, and this is ");
    home.run(&["sessions", "wait", "abc"]).fails_with("That session runs omp 99.0.0, and this is ");
}

#[test]
fn a_client_that_does_not_read_holds_nothing_up_and_catches_up_later() {
    let long = || Reply::text("wick ".repeat(300_000)).chunked(1 << 16);
    let (home, server) = scripted([Reply::text("Ready."), long(), long(), Reply::text("All done.")]);
    let server = server.with_window(10_000_000);
    server.install(&home);

    let sessions = Sessions(&home);
    let id = sessions.start(&["go"]);
    sessions.answer(&id);
    let (welcome, _) = greet(&home, &json!({"version": "", "purpose": "look"}));
    let script = json!({"answers": false, "has_terminal": false, "lists_commands": false, "expects_approvals": false,
        "wants_details": false, "is_messenger": false});
    let (_, slow) = greet(&home, &json!({"version": welcome["version"], "purpose": {"join": script}}));
    for _ in 0..2 {
        sessions.send(&id, "more");
        assert_eq!(sessions.answer(&id).len(), 1_499_999);
    }
    // Longer than the session bears with it.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    sessions.send(&id, "last");
    assert_eq!(sessions.answer(&id), "All done.");

    let mut snapshots = 0;
    for line in slow.lines().map(Result::unwrap) {
        snapshots += usize::from(line == "\"CatchingUp\"");
        if line.contains("All done.") {
            break;
        }
    }
    assert_eq!(snapshots, 2, "one as it joined, and one in place of what it missed");
    attach(&home, &id).wait_for("All done.");
}
