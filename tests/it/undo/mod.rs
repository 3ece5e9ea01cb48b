//! `/undo`, `/redo`, `/diff`, the files in `/tree`, and `omp undo`.

mod ownership;
mod released;
mod rescue;
mod saves;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
use crate::support::server::Reply;
use crate::support::system::set_modified;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn exists(home: &Home, path: &str) -> bool {
    home.project.join(path).exists()
}

#[test]
fn a_turn_is_shown_undone_with_its_conversation_and_redone() {
    let turn = bash("rm notes.txt; echo new > made.txt; sed -i s/one/ONE/ list.txt");
    let (home, server) = scripted([turn, Reply::text("FIRST"), Reply::text("SECOND")]);
    home.write("notes.txt", "\u{feff}mine\r\n");
    home.write("list.txt", "one\n2\n3\n4\nfive\n");
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.runs("tidy", "FIRST");
    terminal.enter("/diff", "Changes in the last turn");
    terminal.wait_for("1 + ONE");
    terminal.press("q");
    home.write("list.txt", "ONE\n2\n3\n4\nFIVE\n");
    terminal.enter("/undo", "merge     list.txt (later changes stay)\n  remove    made.txt\n  recreate  notes.txt");
    assert!(exists(&home, "made.txt"));
    terminal.enter("", "Undone; /redo reverses it. 3 files changed.");
    assert_eq!([home.read("notes.txt"), home.read("list.txt")], ["\u{feff}mine\r\n", "one\n2\n3\n4\nFIVE\n"]);
    assert!(!exists(&home, "made.txt"));

    terminal.enter("\x15/redo", "Enter redoes");
    terminal.enter("", "Redone.");
    assert!(!exists(&home, "notes.txt") && home.read("list.txt") == "ONE\n2\n3\n4\nFIVE\n");
    terminal.enter("more", "SECOND");
    assert!(server.requests().pop().unwrap().text().contains("FIRST"));
    assert_eq!(std::fs::read_dir(home.project.join(".git")).unwrap().count(), 1);
}

#[test]
fn headless_turns_are_undone_one_by_one_with_what_the_file_tools_and_subagents_did() {
    let task = Reply::call("task", json!({"context": "c", "tasks": [{"name": "A", "task": "t"}]}));
    let (home, server) = scripted([
        write("secret.txt", "new").and_call("write", json!({"path": "../outside.txt", "content": "x"})),
        bash("echo 2 > ignored.txt"),
        Reply::text("FIRST"),
        task,
        bash("echo child > child.txt"),
        Reply::text("child done"),
        Reply::text("SECOND"),
        Reply::text("THIRD"),
    ]);
    home.write(".gitignore", "secret.txt\nignored.txt\n");
    home.write("secret.txt", "old");
    home.run(&["-p", "--no-title", "one", "two"]).succeeds();
    assert!(home.run(&["undo"]).fails_with("Add --yes").stdout.contains("remove    child.txt"));
    home.run(&["undo", "--yes"]).succeeds();
    assert!(!exists(&home, "child.txt") && home.read("secret.txt") == "new");
    home.run(&["undo", "-y"]).succeeds();
    assert!(home.read("secret.txt") == "old" && !exists(&home, "../outside.txt") && !exists(&home, "ignored.txt"));
    home.run(&["undo", "-y"]).fails_with("no turn to undo");
    home.run(&["undo", "--redo", "-y"]).succeeds();
    assert_eq!(home.read("secret.txt"), "new");
    home.run(&["-c", "-p", "three"]).succeeds();
    let heard = server.requests().pop().unwrap().text();
    assert!(heard.contains("FIRST") && !heard.contains("SECOND"));
}

#[test]
fn the_tree_moves_files_conversation_or_both() {
    let (home, _server) =
        scripted([bash("echo 1 > f"), Reply::text("ANSWER1"), bash("echo 2 > f"), Reply::text("ANSWER2")]);
    home.run(&["-p", "--no-title", "ASK1", "ASK2"]).succeeds();
    let mut terminal = Terminal::open(&home, &["-c"]);
    for (search, choice, expected) in [("answer1", "2", "1\n"), ("answer2", "3", "2\n"), ("answer1", "3", "1\n")] {
        terminal.enter("/tree", "type to search");
        terminal.enter(search, "A number or Enter chooses");
        terminal.press(choice);
        wait_until("the file changes", || home.read("f") == expected);
        wait_until("the question goes", || !terminal.screen().contents().contains("A number or Enter chooses"));
    }
}

#[test]
fn a_failed_checkpoint_is_reported_and_never_restored() {
    let (home, _server) = scripted([bash("rm f"), Reply::text("Done.")]);
    home.write("f", "x");
    home.write(home.agent.join("checkpoints"), "in the way");
    assert!(home.run(&["-p", "--no-title", "go"]).succeeds().stderr.contains("This turn cannot be undone"));
    let journal = home.entries();
    home.run(&["undo", "-y"]).fails_with("its checkpoint failed");
    assert_eq!(home.entries(), journal);
}

#[test]
fn a_turn_that_only_reads_has_no_checkpoint_and_one_that_is_killed_can_be_undone() {
    let home = Home::new();
    home.write("f", "kept");
    let mut agent = Driver::start(&home, &["--no-title"]);
    agent.does("read", json!({"path": "f"}), "kept");
    assert!(home.entries().iter().all(|entry| entry["customType"] != "omp.checkpoint"));
    agent.begin(bash("find . -name f -delete; sleep 60"));
    let workspaces = || std::fs::read_dir(home.agent.join("checkpoints")).into_iter().flatten().flatten();
    let records = || workspaces().flat_map(|folder| folder.path().join("records").read_dir()).flatten().flatten();
    wait_until("the file has gone", || !exists(&home, "f"));
    let gone = std::time::SystemTime::now() + std::time::Duration::from_millis(20);
    wait_until("omp has lived to see it", || records().any(|it| it.metadata().unwrap().modified().unwrap() > gone));
    drop(agent);
    std::thread::sleep(std::time::Duration::from_millis(20));
    home.write("mine", "saved after the kill");
    assert!(home.run(&["undo", "-y"]).succeeds().stdout.contains("omp was stopped during a call"));
    assert!(home.read("f") == "kept" && exists(&home, "mine"));
}

#[test]
fn a_name_too_long_to_write_does_not_cost_the_turn_its_checkpoint() {
    let (home, _server) = scripted([bash("rm f"), write(&format!("d/{}", "n".repeat(256)), ""), Reply::text("Done.")]);
    home.write("f", "kept");
    home.run(&["-p", "--no-title", "go"]).succeeds();
    home.run(&["undo", "-y"]).succeeds();
    assert_eq!(home.read("f"), "kept");
}

#[test]
fn gc_prunes_old_turns() {
    let (home, _server) = scripted([bash("rm f"), Reply::text("Done.")]);
    home.write("f", "x");
    home.run(&["-p", "--no-title", "go"]).succeeds();
    assert_eq!(home.run(&["gc"]).succeeds().stdout, "Nothing to remove.\n");
    for entry in ignore::WalkBuilder::new(home.agent.join("checkpoints")).standard_filters(false).build() {
        set_modified(entry.unwrap().path(), std::time::UNIX_EPOCH);
    }
    assert!(home.run(&["gc", "--apply"]).succeeds().stdout.contains("old checkpoints"));
    home.run(&["undo", "-y"]).fails_with("pruned");
}
