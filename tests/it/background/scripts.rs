//! `--background` and `omp sessions`, as a script uses them.

use std::fs;

use serde_json::json;

use super::{ASKING, WAITING_COMMAND, attach};
use crate::support::home::{OMP, wait_until};
use crate::support::server::{Gate, Reply};
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};
use crate::words::holders;

#[test]
fn a_session_is_started_listed_fed_awaited_stopped_and_resumed() {
    let gate = Gate::new();
    let replies = [Reply::text("Trimmed.").held(&gate), Reply::text("Lit."), Reply::text("Snuffed.")];
    let (home, server) = scripted(replies);
    let sessions = Sessions(&home);
    let id = sessions.start(&["Trim the wick"]);
    let row = sessions.row(&id);
    assert_eq!(
        json!([row["state"], row["title"], row["cwd"], row["branch"]]),
        json!(["working", "Trim the wick", home.project, "main"])
    );

    // It waits its turn.
    sessions.send(&id[..id.len() - 4], "Light it");
    gate.open();
    assert_eq!(sessions.answer(&id), "Lit.");
    assert_eq!(json!([sessions.row(&id)["state"], sessions.row(&id)["activity"]]), json!(["idle", "Lit."]));
    assert!(home.run(&["sessions"]).succeeds().stdout.starts_with(&format!("{id}\tidle\t")));

    sessions.stop(&id);
    assert_eq!(sessions.row(&id)["state"], "ended");
    assert_eq!(sessions.answer(&id), "Lit.");
    assert_eq!(fs::read_dir(home.agent.join("running")).unwrap().count(), 0);

    home.run_with_stdin(&["sessions", "send", &id, "-"], "\u{feff}Snuff it\r\n").succeeds();
    assert_eq!(sessions.answer(&id), "Snuffed.");
    let last = server.requests()[2].text();
    assert!(["Trim the wick", "Light it", "Snuff it"].iter().all(|prompt| last.contains(prompt)), "{last}");
    assert_eq!(home.journals().len(), 1);
}

#[test]
fn what_cannot_start_fails_in_the_shell_and_leaves_no_session() {
    let (home, _server) = scripted([]);
    let sessions = Sessions(&home);
    home.run(&["--background"]).fails_with("There is no prompt");
    home.run(&["--background", "--model", "no/such", "go"]).fails_with("no/such");
    home.run(&["--background", "--resume", "0badc0de", "go"]).fails_with("0badc0de");
    for action in ["wait", "stop"] {
        home.run(&["sessions", action, "0badc0de"]).fails_with("0badc0de");
        home.run(&["sessions", action, ""]).fails_with("id is empty");
    }
    home.run(&["attach"]).fails_with("needs a terminal");
    wait_until("nothing runs", || sessions.list().iter().all(|row| row["state"] == "ended"));
}

#[test]
fn waiting_fails_if_the_last_turn_did() {
    let (home, _server) = scripted([Reply::text("Trimmed."), Reply::error(400, "The oil has run out")]);
    let sessions = Sessions(&home);
    let id = sessions.start(&["Trim the wick"]);
    assert_eq!(sessions.answer(&id), "Trimmed.");
    sessions.send(&id, "Light it");
    assert_eq!(home.run(&["sessions", "wait", &id]).fails_with("The oil has run out").stdout, "");
    sessions.stop(&id);
    home.run(&["sessions", "wait", &id]).fails_with("The oil has run out");
}

#[test]
fn a_question_waits_and_calls_the_user_and_no_script_can_get_past_it() {
    let (home, _server) = scripted([bash("touch '$(touch injected)'"), Reply::text("Done.")]);
    home.configure(r#"session: {notifyCommand: 'echo "$OMP_SESSION_ID $OMP_SESSION_STATE $OMP_MESSAGE" >> ../calls'}"#);
    let sessions = Sessions(&home);
    let id = sessions.start(&[ASKING, "go"]);
    sessions.reaches(&id, "waiting");
    wait_until("the user is called", || home.root.join("calls").metadata().is_ok_and(|file| file.len() > 0));
    let calls = home.read("../calls");
    assert!(calls.starts_with(&format!("{id} waiting omp needs an answer: ")) && calls.contains("$(touch"), "{calls}");

    for command in ["/approval yolo", "/computer on", "/wt fix", "/new", "/clear", "/exit", "/omp:computer on"] {
        assert_eq!(home.run(&["sessions", "send", &id, command]).code, Some(1), "{command}");
    }
    sessions.send(&id, "1");
    assert_eq!(sessions.row(&id)["state"], "waiting");
    sessions.stop(&id);
    assert_eq!(home.read("../calls"), calls);
    assert_eq!(fs::read_dir(&home.project).unwrap().count(), 1, "only .git");
}

#[test]
fn an_idle_session_exits_and_comes_back_with_its_restrictions() {
    let (home, _server) = scripted([Reply::text("Ready."), bash("touch made")]);
    home.configure("session: {idleExitSeconds: 1}");
    let sessions = Sessions(&home);
    let id = sessions.start(&[ASKING, "go"]);
    sessions.reaches(&id, "ended");

    let mut elsewhere = home.command(&["sessions", "send", &id, "more"]);
    assert!(elsewhere.current_dir(&home.root).status().unwrap().success());
    sessions.reaches(&id, "waiting");
    assert_eq!(sessions.row(&id)["cwd"], json!(home.project));
    assert!(!home.project.join("made").exists());
}

#[test]
fn a_job_keeps_an_idle_session_alive_and_wakes_it() {
    let job = Reply::call("bash", json!({"command": format!("sleep 2; {WAITING_COMMAND}"), "async": true}));
    let (home, server) = scripted([job, Reply::text("Started."), Reply::text("It has ended.")]);
    home.configure("session: {idleExitSeconds: 1}");
    home.write("go", "");
    let sessions = Sessions(&home);
    let id = sessions.start(&["go"]);
    sessions.reaches(&id, "ended");
    assert_eq!(sessions.answer(&id), "It has ended.");
    assert!(server.requests()[2].text().contains("lamp-42"));
}

#[test]
fn a_newcomer_to_a_folder_is_told_who_is_at_work_there() {
    let gate = Gate::new();
    let (home, server) = scripted([Reply::text("One.").held(&gate), Reply::text("Two."), Reply::text("Three.")]);
    let sessions = Sessions(&home);
    let id = sessions.start(&["Trim the wick"]);
    wait_until("it has asked", || server.requests().len() == 1);
    let warning = home.run(&["-p", "go"]).succeeds().stderr;
    assert!(warning.contains(&format!("at work in this folder: Trim the wick ({id})")), "{warning}");
    home.run(&["-p", "--resume", &id, "go"]).fails_with(&format!("omp attach {id}"));

    gate.open();
    sessions.reaches(&id, "idle");
    assert_eq!(home.run(&["-p", "go"]).succeeds().stderr, "");
}

#[test]
fn any_session_is_resumed_with_the_restrictions_that_it_last_had() {
    let (home, _server) = scripted([Reply::text("One."), Reply::text("Two."), bash("touch made")]);
    let sessions = Sessions(&home);
    let id = sessions.start(&["--yolo", "go"]);
    sessions.answer(&id);
    sessions.stop(&id);
    home.run(&["-c", "-p", ASKING, "more"]).succeeds();
    sessions.send(&id, "and more");
    sessions.reaches(&id, "waiting");
    assert!(!home.project.join("made").exists());
}

#[test]
fn what_was_queued_outlasts_a_stop_or_a_kill_and_comes_back_once() {
    for is_killed in [false, true] {
        let (home, _server) = scripted([Reply::text("Trimming").held(Gate::new())]);
        let sessions = Sessions(&home);
        let id = sessions.start(&["go"]);
        sessions.send(&id, "Then light it");
        let is_kept = || !holders(&home.agent.join("resume"), "Then light it").is_empty();
        if is_killed {
            wait_until("it is on disk", || home.agent.join(format!("resume/{id}.json")).exists() && is_kept());
            sessions.signal(&id, libc::SIGKILL);
            sessions.reaches(&id, "ended");
        } else {
            assert!(home.run(&["sessions", "stop", &id]).succeeds().stderr.contains("has not been sent"));
        }
        let terminal = attach(&home, &id);
        terminal.wait_for("❯ Then light it");
        wait_until("the draft alone has it", || !is_kept());
    }
}

#[test]
fn a_plan_has_one_review_at_a_time_and_only_a_person_can_end_it() {
    let plan = |text: &str| Reply::call("write", json!({"path": "local://plan.md", "content": text}));
    let replies = [
        plan("Trim it"),
        Reply::text("Planned."),
        plan("Trim and light it"),
        Reply::text("Changed."),
        Reply::text("Done."),
    ];
    let (home, _server) = scripted(replies);
    let sessions = Sessions(&home);
    let id = sessions.start(&["/plan the lamp"]);
    sessions.reaches(&id, "waiting");
    assert_eq!(
        json!([sessions.row(&id)["title"], sessions.row(&id)["activity"]]),
        json!(["the lamp", "Review local://plan.md"])
    );
    for command in ["/plan", "/plan off", "/plan approve", "/plan fresh"] {
        home.run(&["sessions", "send", &id, command]).fails_with("A script cannot end plan mode");
    }
    let mut terminal = Terminal::run(&home, OMP, &["attach", &id]);
    terminal.wait_for("a approves");
    sessions.send(&id, "Light it too");
    wait_until("the new plan is on show", || {
        let screen = terminal.screen();
        screen.alternate_screen()
            && screen.contents().contains("Trim and light it")
            && screen.contents().contains("a approves")
    });
    terminal.press("a");
    assert_eq!(sessions.answer(&id), "Done.");
}

#[test]
fn waiting_fails_for_a_turn_that_was_cut_off_during_a_command() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let (home, _server) = scripted([bash(&format!("touch began; {WAITING_COMMAND}"))]);
        let sessions = Sessions(&home);
        let id = sessions.start(&["go"]);
        wait_until("the command runs", || home.project.join("began").exists());
        sessions.signal(&id, signal);
        sessions.reaches(&id, "ended");
        home.run(&["sessions", "wait", &id]).fails_with("stopped before its end");
    }
}
