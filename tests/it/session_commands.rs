//! Moving within and between sessions.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::home::{Home, OMP, wait_until};
use crate::support::server::{Gate, Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

fn answers<const N: usize>(texts: [&str; N]) -> (Home, Server) {
    scripted(texts.map(Reply::text))
}

fn headless(home: &Home, args: &[&str]) -> String {
    home.run(&[&["-p", "--model", "chat/m"], args].concat()).succeeds().stdout
}

fn open(home: &Home, args: &[&str]) -> Terminal {
    let terminal = Terminal::open(home, args);
    terminal.wait_for("chat/m");
    terminal
}

/// Which of the marks the last request held.
fn heard<'a>(server: &Server, marks: &[&'a str]) -> Vec<&'a str> {
    let text = server.requests().pop().unwrap().text();
    marks.iter().copied().filter(|mark| text.contains(mark)).collect()
}

fn leave(mut terminal: Terminal) {
    terminal.press("\x15\x04");
    terminal.exits_cleanly();
}

#[test]
fn resume_searches_what_was_said_and_shows_it() {
    let (home, server) = answers(["Use PARAFFIN here", "Use tallow", "Resumed"]);
    headless(&home, &["ASK1"]);
    headless(&home, &["ASK2"]);
    home.run(&["-p", "go", "--resume"]).fails_with("needs an id or a path");
    let mut terminal = Terminal::run(&home, OMP, &["--resume"]);
    terminal.wait_for("2 of 2");
    terminal.wait_for("Use tallow");
    terminal.enter("paraf", "resumed session");
    terminal.enter("ASK3", "Resumed");
    assert_eq!(heard(&server, &["ASK1", "ASK2", "ASK3"]), ["ASK1", "ASK3"]);
    terminal.enter("/resume ASK", "ASK1 ✓");
    terminal.wait_for("› ASK2");
}

#[test]
fn the_tree_labels_and_takes_a_prompt_back_and_the_todo_list_follows() {
    let todo = |arguments| Reply::call("todo", arguments);
    let (home, server) = scripted([
        todo(json!({"op": "init", "items": ["TASK1"]})),
        Reply::text("ANSWER1"),
        todo(json!({"op": "append", "items": ["TASK2"]})),
        Reply::text("ANSWER2"),
        todo(json!({"op": "view"})),
        Reply::text("ANSWER3"),
    ]);
    home.configure("contracts: {todos: false}");
    headless(&home, &["ASK1", "ASK2"]);
    let before = fs::read(&home.journals()[0]).unwrap();
    let mut terminal = open(&home, &["-c"]);
    terminal.enter("/tree", "› omp: ANSWER2");
    terminal.press("\x1b[AL");
    terminal.wait_for("No label");
    terminal.enter("turn", "› [turn] omp: → todo");
    terminal.enter("ask2", "moved in the tree");
    terminal.runs("-again", "ANSWER3");
    let marks = ["ANSWER1", "TASK1", "ASK2-again", "TASK2", "ANSWER2"];
    assert_eq!(heard(&server, &marks), marks[..3]);
    terminal.enter("/tree", "  ├ you: ASK2\n  │ [turn] omp: → todo append\n  │ omp: ANSWER2\n  you: ASK2-again");
    assert!(fs::read(&home.journals()[0]).unwrap().starts_with(&before));
}

#[test]
fn a_summary_comes_along_and_calls_keep_their_results_across_a_restart() {
    let replies = [bash("echo OUT$((1))"), Reply::text("ANSWER1"), Reply::error(400, "No"), Reply::text("GIST")];
    let (home, server) = scripted(replies.into_iter().chain([Reply::text("Done")]));
    headless(&home, &["ASK1"]);
    let mut terminal = open(&home, &["-c"]);
    terminal.enter("/tree", "3 of 3");
    terminal.press("echo\n");
    terminal.wait_for("nothing has moved");
    terminal.wait_for("❯ /tree");
    terminal.enter("", "3 of 3");
    terminal.press("echo\n");
    terminal.wait_for("GIST");
    assert_eq!(heard(&server, &["ASK1", "ANSWER1"]), ["ANSWER1"]);
    leave(terminal);
    headless(&home, &["-c", "ASK2"]);
    assert_eq!(heard(&server, &["OUT1", "GIST", "ANSWER1", "Interrupted"]), ["OUT1", "GIST"]);
}

#[test]
fn branch_and_fork_leave_the_original_alone() {
    let (home, server) = answers(["ANSWER1", "ANSWER2", "ANSWER3"]);
    headless(&home, &["ASK1", "ASK2", "/rename Lamps"]);
    let before = fs::read(&home.journals()[0]).unwrap();
    let mut terminal = open(&home, &["-c"]);
    terminal.enter("/branch", "› you: ASK2");
    terminal.enter("", "moved in the tree");
    terminal.runs("!", "ANSWER3");
    assert_eq!(heard(&server, &["ANSWER1", "ANSWER2", "ASK2!"]), ["ANSWER1", "ASK2!"]);
    leave(terminal);
    let facts = headless(&home, &["-c", "/fork", "/session"]);
    assert!(["Title    Lamps", "Copy of", "2 yours, 2 from the model"].iter().all(|it| facts.contains(it)), "{facts}");
    assert_eq!((home.journals().len(), fs::read(&home.journals()[0]).unwrap()), (3, before));
}

#[test]
fn clear_empties_the_context_for_good() {
    let (home, server) = answers(["ANSWER1", "ANSWER2", "ANSWER3"]);
    headless(&home, &["ASK1", "/clear", "ASK2"]);
    assert_eq!(heard(&server, &["ASK1", "ASK2"]), ["ASK2"]);
    headless(&home, &["-c", "ASK3"]);
    assert_eq!(heard(&server, &["ASK1", "ASK2"]), ["ASK2"]);
    home.run(&["-p", "-c", "/clear", "/retry"]).fails_with("nothing to retry");
}

#[test]
fn retry_asks_again_without_running_a_call_twice_and_copy_takes_the_answer() {
    let last = Reply::text("SECOND\n\n```sh\nno\n```\n\n- Run:\n  ```sh\n  make 灯\n  ```");
    let (home, server) = scripted([bash("echo x >> ran"), Reply::error(400, "REFUSED"), Reply::text("FIRST"), last]);
    let mut terminal = open(&home, &["--model", "chat/m"]);
    terminal.runs("ASK", "REFUSED");
    for (key, answer) in [("\x1b[15~", "FIRST"), ("\x1br", "SECOND")] {
        terminal.press(key);
        terminal.wait_for(answer);
        terminal.wait_until_idle();
    }
    assert_eq!((heard(&server, &["ASK", "FIRST"]), home.read(home.project.join("ran"))), (vec!["ASK"], "x\n".into()));
    terminal.enter("/copy code", "clipboard");
    let sequence = format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode("make 灯"));
    wait_until("the code is copied", || terminal.written().contains(&sequence));
}

#[test]
fn the_smol_role_titles_a_session_only_in_the_terminal_and_never_over_the_user() {
    let (home, gate) = (Home::new(), Gate::new());
    let held = gate.clone();
    let server = Server::new(move |request| match request.system().starts_with("Name the") {
        true if request.text().contains("slow") => Reply::text("Too late").held(&held),
        true => Reply::text("\"Mend the lamp.\"\nMore"),
        false => Reply::text("ANSWER"),
    });
    server.install(&home);
    let titles = || {
        let changes = home.entries().into_iter().filter(|entry| entry["type"] == "title_change");
        changes.map(|entry| entry["title"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let ask = |args: &[&str], prompt| {
        let mut terminal = open(&home, &[&["--model", "chat/m"], args].concat());
        terminal.enter(prompt, "ANSWER");
        terminal
    };
    leave(ask(&[], "no role"));
    home.configure("modelRoles: {smol: chat/m}");
    headless(&home, &["headless"]);
    leave(ask(&["--no-title"], "no title"));
    assert_eq!(server.requests().len(), 3);

    let terminal = ask(&[], "it is dim");
    wait_until("the title is written", || titles() == ["it is dim", "Mend the lamp"]);
    leave(terminal);
    let mut terminal = ask(&[], "slow");
    terminal.enter("/rename Mine", "Renamed");
    gate.open();
    terminal.enter("/session", "Title    Mine");
    leave(terminal);
    assert_eq!(titles(), ["slow", "Mine"]);
}

#[test]
fn each_terminal_continues_its_own_session() {
    let (home, server) = answers(["1", "2", "3", "4", "5"]);
    let in_pane = |pane: &str, args: &[&str]| {
        let mut command = home.command(&[&["-p", "--model", "chat/m"], args].concat());
        assert!(command.env("TMUX_PANE", pane).stdin(std::process::Stdio::null()).output().unwrap().status.success());
    };
    let marks = ["LEFT", "RIGHT"];
    in_pane("%1", &["LEFT"]);
    in_pane("%2", &["RIGHT"]);
    let crumb = home.read(home.agent.join("terminal-sessions/tmux-%1"));
    assert_eq!(
        crumb.lines().take(2).collect::<Vec<_>>(),
        [&home.project, &home.journals()[0]].map(|it| it.to_str().unwrap())
    );
    in_pane("%1", &["-c", "more"]);
    assert_eq!(heard(&server, &marks), ["LEFT"]);
    fs::remove_file(&home.journals()[0]).unwrap();
    in_pane("%1", &["-c", "more", "/new"]);
    assert_eq!(heard(&server, &marks), ["RIGHT"]);
    in_pane("%1", &["-c", "more"]);
    assert!(heard(&server, &marks).is_empty());
}
