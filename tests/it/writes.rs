//! `write` and what the model has seen, in sessions that have undo.

use serde_json::json;

use crate::compaction::{NOTES, asks_for_summary, words};
use crate::support::driver::Driver;
use crate::support::home::Home;
use crate::support::server::{Reply, Server};

const CHANGED: &str = "a.txt has changed since you last saw it";

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

/// Runs omp once, and returns the results of these calls. `meanwhile` runs before the first is made.
fn results(home: &Home, args: &[&str], calls: Vec<Reply>, meanwhile: impl FnOnce() + Send + 'static) -> Vec<String> {
    let count = calls.len();
    let mut calls = calls.into_iter();
    let mut meanwhile = Some(meanwhile);
    let server = Server::new(move |_| {
        if let Some(action) = meanwhile.take() {
            action();
        }
        calls.next().unwrap_or_else(|| Reply::text("Done."))
    });
    server.install(home);
    home.configure("contracts: {checks: false}");
    home.run(&[args, &["-p", "go"]].concat()).succeeds();
    let mut all = server.requests().last().unwrap().tool_results();
    all.split_off(all.len() - count)
}

#[test]
fn what_was_seen_holds_across_a_resume() {
    let home = Home::new();
    home.write("a.txt", "one\n");
    home.write("b.txt", "one\n");
    results(&home, &[], vec![read("a.txt"), read("b.txt"), write("c.txt", "one\n")], || {});
    home.write("a.txt", "one\nmine\n");
    home.write("c.txt", "mine\n");
    let calls = vec![write("a.txt", "two\n"), write("b.txt", "two\n"), write("c.txt", "two\n")];
    let told = results(&home, &["-c"], calls, || {});
    assert!(told[0].contains(CHANGED) && told[0].contains("\n2:mine"), "{told:?}");
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|name| home.read(name)), ["one\nmine\n", "two\n", "mine\n"]);

    results(&home, &["-c"], vec![write("a.txt", "two\nmine\n")], || {});
    assert_eq!(home.read("a.txt"), "two\nmine\n");
}

#[test]
fn what_was_seen_before_a_compaction_holds_after_a_resume() {
    let home = Home::new();
    let names = ["read.txt", "attached.txt", "shown.txt", "same.txt"];
    for name in names {
        home.write(name, "one\n");
    }
    let calls =
        vec![read("read.txt"), read("same.txt"), write("same.txt", "two\n"), crate::support::bash("cat shown.txt")];
    results(&home, &["@attached.txt"], calls, || {});
    let server = Server::new(|request| Reply::text(if asks_for_summary(request) { NOTES.into() } else { words(6000) }));
    server.install(&home);
    home.configure("compaction: {keepRecentTokens: 100}");
    home.run(&["-p", "-c", "one", "two", "/compact soft", "three"]).succeeds();
    assert_eq!(server.requests().last().unwrap().tool_results(), [""; 0]);

    for name in &names[..3] {
        home.write(name, "one\nmine\n");
    }
    let told = results(&home, &["-c"], names.map(|name| write(name, "new\n")).into(), || {});
    assert!(told[..3].iter().all(|told| told.contains("has changed since you last saw it")), "{told:?}");
    assert_eq!(names.map(|name| home.read(name)), ["one\nmine\n", "one\nmine\n", "one\nmine\n", "new\n"]);
}

#[test]
fn an_attached_file_counts_as_seen() {
    let home = Home::new();
    let path = home.write("a.txt", "one\n");
    home.write("b.txt", format!("one\r\nghp_{}\r\n\r\n", "FAKE00".repeat(6)));
    let calls = vec![write("a.txt", "two\n"), write("b.txt", "two\n")];
    let save = move || std::fs::write(path, "one\nmine\n").unwrap();
    let told = results(&home, &["--no-session", "@a.txt", "@b.txt"], calls, save);
    assert!(told[0].contains(CHANGED), "{told:?}");
    assert_eq!([home.read("a.txt"), home.read("b.txt")], ["one\nmine\n", "two\r\n"]);
}

#[test]
fn an_unread_file_is_replaced_only_if_it_is_text_that_undo_can_restore() {
    let home = Home::new();
    home.write("a.txt", "one\n");
    home.write("a.bin", "one\0");
    let told = results(&home, &["--no-session"], vec![write("a.txt", "two\n")], || {});
    assert!(told[0].contains("undo could not bring it back") && home.read("a.txt") == "one\n", "{told:?}");
    results(&home, &[], vec![write("a.txt", "two\n"), write("a.bin", "two")], || {});
    assert_eq!([home.read("a.txt"), home.read("a.bin")], ["two\n", "one\0"]);
}

#[test]
fn what_the_models_own_command_changed_is_shown_once() {
    let home = Home::new();
    home.write("a.txt", "one\n");
    let command = crate::support::bash("echo $((40+2)) >> a.txt");
    let told = results(&home, &[], vec![read("a.txt"), command, write("a.txt", "x"), write("a.txt", "y")], || {});
    assert!(told[2].contains(CHANGED) && told[2].contains("\n2:42"), "{told:?}");
    assert_eq!(home.read("a.txt"), "y");
}

#[test]
fn a_refusal_shows_nothing_that_the_model_may_not_read() {
    let home = Home::new();
    home.write("a.txt", "private\n");
    home.write(".claude/settings.json", json!({"permissions": {"ask": ["Read(a.txt)"]}}).to_string());
    let told = results(&home, &["--no-session"], vec![write("a.txt", "x")], || {});
    assert!(!told[0].contains("private") && home.read("a.txt") == "private\n", "{told:?}");
}

#[test]
fn a_converted_view_is_not_written_back() {
    let home = Home::new();
    let database = rusqlite::Connection::open(home.project.join("a.db")).unwrap();
    database.execute_batch("CREATE TABLE t (x); INSERT INTO t VALUES (zeroblob(3))").unwrap();
    let calls = vec![read("a.db?q=SELECT x FROM t"), write("a.db", "x\n1\n"), write("t.csv", "x\n[blob of 3B]\n")];
    let told = results(&home, &[], calls, || {});
    assert!(told[1].contains("is a binary file") && told[2].contains("shown cut short"), "{told:?}");
    assert!(!home.project.join("t.csv").exists());
}

#[test]
fn a_save_after_cat_or_after_a_miss_is_news() {
    let home = Home::new();
    home.write("shown.txt", "one\n");
    let mut agent = Driver::start(&home, &["--no-title"]);
    agent.does("bash", json!({"command": "cat shown.txt"}), "one");
    agent.does("read", json!({"path": "missing.txt"}), "does not exist");
    for name in ["shown.txt", "missing.txt"] {
        home.write(name, "one\nMINE\n");
        agent.does("write", json!({"path": name, "content": "ONE\n"}), "MINE");
        assert_eq!(home.read(name), "one\nMINE\n");
    }
}
