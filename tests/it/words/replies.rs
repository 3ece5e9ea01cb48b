//! A reply that is cut, by a kill or by its provider.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{assert_private, files_under, holders, open};
use crate::compaction::{NOTES, words};
use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::{Api, Gate, Reply};

const HALF: &str = "Trim the wick, and then";

fn stalling() -> Reply {
    Reply::text(HALF).thinking("Pondering").held(Gate::new())
}

/// Kills a headless run once its reply is on disk, and returns the file that holds it.
fn kill_in_mid_reply(home: &Home, flags: &[&str]) -> PathBuf {
    let mut omp = home.command(&[&["-p", "go"], flags].concat()).spawn().unwrap();
    wait_until("the reply is on disk", || !holders(&home.agent, "and then").is_empty());
    omp.kill().unwrap();
    omp.wait().unwrap();
    holders(&home.agent, "and then").remove(0)
}

fn replies(home: &Home) -> Vec<Value> {
    let messages = home.entries().into_iter().map(|mut entry| entry["message"].take());
    messages.filter(|message| message["role"] == "assistant").collect()
}

#[test]
fn the_first_reply_of_a_session_comes_back_once_after_a_kill() {
    for api in Api::ALL {
        let (home, server) = scripted([stalling(), Reply::text("Lit."), Reply::text("Out.")]);
        let partial = kill_in_mid_reply(&home, &["--model", api.model()]);
        assert_private(&partial);
        let saved = fs::read(&partial).unwrap();
        let before = home.read(&home.journals()[0]);

        assert!(home.run(&["-p", "-c", "go on"]).succeeds().stderr.contains("cut short"));
        assert!(!partial.exists() && home.read(&home.journals()[0]).starts_with(&before));
        // As after a kill between storing the reply and removing its file.
        fs::write(&partial, saved).unwrap();
        assert_eq!(home.run(&["-p", "-c", "again"]).succeeds().stderr, "");

        assert_eq!(server.requests()[2].text().matches(HALF).count(), 1, "{api:?}");
        let cut = &replies(&home)[0];
        assert!(cut["stopReason"] == "aborted" && cut["content"][0]["thinking"] == "Pondering", "{cut}");
        assert!(server.rejections().is_empty() && !partial.exists());
    }
}

#[test]
fn the_terminal_shows_it_as_cut_and_retry_asks_again() {
    let (home, server) = scripted([stalling(), Reply::text("Whole.")]);
    let partial = kill_in_mid_reply(&home, &[]);
    home.write(&partial, home.read(&partial) + r#"{"type":"text","index":1,"text":"tor"#);
    let mut terminal = open(&home, &["-c"]);
    terminal.wait_for(HALF);
    terminal.wait_for("The reply is cut short");
    terminal.runs("/retry", "Whole.");
    assert!(!server.requests()[1].text().contains(HALF));
}

#[test]
fn a_copy_gets_the_cut_reply_and_leaves_it_to_the_original_too() {
    let (home, server) = scripted([stalling(), Reply::text("Lit."), Reply::text("Lit.")]);
    let partial = kill_in_mid_reply(&home, &[]);
    let journal = home.journals().remove(0);
    for flag in [&["--fork"][..], &["--no-session", "--resume"]] {
        home.run(&[&["-p"], flag, &[journal.to_str().unwrap(), "go on"]].concat()).succeeds();
        assert!(server.requests().pop().unwrap().text().contains(HALF) && partial.exists());
    }
}

#[test]
fn a_cut_reply_becomes_a_branch_if_another_program_has_gone_on() {
    let (home, server) = scripted([stalling(), Reply::text("Lit.")]);
    kill_in_mid_reply(&home, &[]);
    let prompt = home.entries().pop().unwrap()["id"].take();
    let later =
        json!({"type": "message", "id": "later", "parentId": prompt, "message": {"role": "user", "content": "LATER"}});
    let journal = home.journals().remove(0);
    home.write(&journal, format!("{}{later}\n", home.read(&journal)));

    assert!(home.run(&["-p", "-c", "go on"]).succeeds().stderr.contains("/tree has it"));
    let sent = server.requests()[1].text();
    assert!(sent.contains("LATER") && !sent.contains(HALF));
    assert!(home.entries().iter().any(|entry| entry["parentId"] == prompt && entry.to_string().contains(HALF)));
}

#[test]
fn a_slow_reply_is_not_taken_for_cut_and_leaves_only_the_journal() {
    let gate = Gate::new();
    let (home, server) = scripted([Reply::text(HALF).held(&gate), Reply::text("Lit.")]);
    let mut omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("the reply is on disk", || !holders(&home.agent, "and then").is_empty());
    home.run(&["-p", "--fork", home.journals()[0].to_str().unwrap(), "meanwhile"]).succeeds();
    assert!(!server.requests()[1].text().contains(HALF));
    gate.open();
    assert!(omp.wait().unwrap().success());
    assert_eq!(files_under(&home.agent.join("sessions")).len(), home.journals().len());
    assert!(files_under(&home.agent.join("open-sessions")).is_empty());
}

#[test]
fn a_cut_reply_is_kept_when_its_retry_fails() {
    for api in Api::ALL {
        let (home, server) = scripted([Reply::text(HALF).cut(), Reply::error(400, "No more"), Reply::text("Lit.")]);
        home.configure("retry: {baseDelayMs: 0}");
        home.run(&["-p", "--model", api.model(), "go"]).fails_with("No more");
        home.run(&["-p", "-c", "go on"]).succeeds();
        assert!(server.requests()[2].text().contains(HALF), "{api:?}");
    }
}

#[test]
fn a_cut_reply_is_kept_when_the_wait_for_its_retry_is_interrupted_or_killed() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let wait = Reply::error(429, "Slow down").header("retry-after", "200");
        let (home, server) = scripted([Reply::text(HALF).cut(), wait, Reply::text("Lit.")]);
        home.configure("retry: {baseDelayMs: 0}");
        let terminal = open(&home, &["go"]);
        terminal.wait_for("Slow down");
        wait_until("the reply is on disk", || !holders(&home.agent, "and then").is_empty());
        terminal.signal(signal);
        wait_until("the session is closed", || fs::File::open(&home.journals()[0]).unwrap().try_lock().is_ok());
        home.run(&["-p", "-c", "go on"]).succeeds();
        assert_eq!(server.requests()[2].text().matches(HALF).count(), 1);
    }
}

#[test]
fn a_reply_that_ran_out_of_room_is_kept_when_its_retry_fails() {
    let replies = [Reply::text(words(3000)), Reply::text(HALF).length(), Reply::text(NOTES)];
    let (home, server) = scripted(replies.into_iter().chain([Reply::error(400, "No more"), Reply::text("Lit.")]));
    home.configure("compaction: {methodOrder: [soft], keepRecentTokens: 100}");
    home.run(&["-p", "one", "two"]).fails_with("No more");
    home.run(&["-p", "-c", "go on"]).succeeds();
    assert!(server.requests()[4].text().contains(HALF));
}
