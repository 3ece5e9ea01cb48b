//! `/prove` and `/bisect` as commands. `real/proof` tries them with real test runners.

use crate::support::home::{Home, wait_until};
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const LAMP: &str = "watts=40\n\n\n\n\ncolour=amber\n";
const CHECK: &str = "grep -q watts=40 lamp.txt";

/// A session with one turn for each command.
fn after(commands: &[&str]) -> (Home, Server) {
    let replies = commands.iter().flat_map(|command| [bash(command), Reply::text("Done.")]);
    let (home, server) = scripted(replies.chain([Reply::text("Noted.")]));
    home.configure("contracts: {checks: false}");
    home.write("lamp.txt", LAMP);
    for number in 1..=commands.len() {
        home.run(&["-c", "-p", "--no-title", &format!("Wish {number}")]).succeeds();
    }
    (home, server)
}

#[track_caller]
fn says(home: &Home, command: &str, code: i32, words: &str) {
    let run = home.run(&["-c", "-p", command]);
    assert!(run.code == Some(code) && (run.stdout.clone() + &run.stderr).contains(words), "{run:?}");
}

#[test]
fn the_change_that_broke_it_is_taken_back_alone_and_redo_reverses_that() {
    let (home, server) = after(&["touch a", "sed -i s/40/60/ lamp.txt", "sed -i s/amber/red/ lamp.txt"]);
    let mut terminal = Terminal::open(&home, &["-c"]);
    terminal.enter(&format!("/bisect {CHECK}"), "takes back just this change");
    assert!(["Turn 2 broke", "prompt: Wish 2", "watts=60"].iter().all(|words| terminal.text().contains(words)));
    terminal.press("u");
    terminal.wait_for("Taken back");
    assert_eq!(home.read("lamp.txt"), LAMP.replace("amber", "red"));
    terminal.enter("/redo", "redoes");
    terminal.enter("", "Redone");
    assert_eq!(home.read("lamp.txt"), LAMP.replace("amber", "red").replace("40", "60"));
    terminal.enter(&format!("/bisect {CHECK}"), "takes back just this change");
    terminal.press("u");
    wait_until("it is taken back again", || home.read("lamp.txt").contains("40"));
    terminal.runs("Go on.", "Noted.");
    assert!(server.requests().pop().unwrap().text().contains("has taken back one of your earlier changes"));
}

#[test]
fn both_ends_are_checked_first() {
    let (home, _server) = after(&["echo on > switch", "touch a", "touch b", "echo off > switch", "touch c"]);
    says(&home, "/bisect true", 3, "passes now");
    says(&home, "/bisect false", 3, "already fails with all of this session's changes taken back");
    says(&home, "/bisect pytst", 3, "command not found");
    // What it looks at came with the first turn.
    says(&home, "/bisect grep -q on switch", 0, "Turn 4 broke");
}

#[test]
fn what_worked_only_within_a_turn_is_found() {
    let (home, _server) = scripted([bash("echo on > switch"), bash("echo off > switch"), Reply::text("Done.")]);
    home.run(&["-p", "--no-title", "Wish"]).succeeds();
    says(&home, "/bisect grep -q on switch", 0, "with `echo off > switch`");
}

#[test]
fn an_edit_of_the_users_is_not_put_down_to_a_turn() {
    let (home, _server) = after(&["sed -i s/amber/red/ lamp.txt"]);
    home.write("lamp.txt", "watts=5\n");
    says(&home, &format!("/bisect {CHECK}"), 3, "broke when someone else changed lamp.txt");
}

#[test]
fn a_turn_that_was_undone_is_no_part_of_the_past() {
    let (home, _server) = after(&["echo on > switch", "echo off > switch"]);
    home.run(&["undo", "-y"]).succeeds();
    says(&home, "/prove grep -q on switch", 0, "fails before, passes after");
}

#[test]
fn escape_ends_the_run_and_leaves_nothing_behind() {
    let (home, _server) = after(&["touch a"]);
    let mut terminal = Terminal::open(&home, &["-c"]);
    let started = home.root.join("started");
    terminal.enter(&format!("/bisect echo $$ > {}; sleep 600", started.display()), "run 1: today's files");
    wait_until("it has started", || std::fs::read_to_string(&started).is_ok_and(|pid| pid.ends_with('\n')));
    terminal.press("\x1b");
    let is_alive = || {
        std::process::Command::new("kill").args(["-0", home.read(&started).trim()]).output().unwrap().status.success()
    };
    wait_until("all of it is gone", || !is_alive() && home.agent.join("past").read_dir().unwrap().count() == 0);
    terminal.wait_until_idle();
}

#[test]
fn without_grounds_there_is_no_verdict() {
    let (home, _server) = after(&["touch a"]);
    says(&home, "/prove", 3, "no test has run in this session");
    says(&home, "/prove docker run tests", 3, "would see today's files");
    says(&home, "/bisect", 1, "Name the command");
    assert!(home.run(&["-p", "/prove true"]).stdout.contains("no change of this session is recorded"));
    assert!(home.run(&["-p", "--no-session", "/prove true"]).stdout.contains("no checkpoints are kept"));
}

#[test]
fn a_scripts_text_runs_only_what_the_model_could() {
    let (home, _server) = after(&["touch a"]);
    let touch = format!("touch {}", home.root.join("ran").display());
    for config in [
        "tools: {approvalMode: write}",
        "bash: {patterns: [{match: 'touch *', approval: deny}]}",
        "bash: {enabled: false}",
    ] {
        home.configure(config);
        for command in ["/prove", "/bisect", "/goal --"] {
            says(&home, &format!("{command} {touch}"), 1, "was not run");
        }
    }
    assert!(!home.root.join("ran").exists());
}

#[test]
fn earlier_migrations_are_not_run() {
    let (home, _server) = after(&["sed -i s/40/60/ lamp.txt"]);
    home.write("manage", "#!/bin/sh\ntouch ~/migrated\n");
    home.write("check.sh", format!("sh manage migrate && {CHECK}\n"));
    for command in ["/bisect sh check.sh", "/prove sh check.sh"] {
        says(&home, command, 3, "manage migrate` would run earlier code on a real database");
    }
    assert!(!home.root.join("migrated").exists());
}
