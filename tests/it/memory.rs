//! Memory between sessions.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::json;

use crate::support::home::{Home, wait_until};
use crate::support::server::{Api, Gate, Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const ON: &str = "memory: {backend: local}";
const EAGER: &str =
    "memory: {backend: local}\nmemories: {minRolloutIdleHours: 0}\nmodelRoles: {default: chat/m, smol: chat/plain}";
const SUMMARY: &str = "memory_summary.md";
const KEY: &str = "sk-0123456789abcdefghij";

fn file(home: &Home, name: &str) -> PathBuf {
    let folder =
        format!("--{}--", home.project.to_str().unwrap().trim_start_matches('/')).replace(['/', '\\', ':'], "-");
    home.agent.join("memories").join(folder).join(name)
}

/// A home with one finished session to digest, and these replies to come.
fn with_a_past(replies: impl IntoIterator<Item = Reply>) -> (Home, Server) {
    let (home, server) = scripted([bash("echo OUT$((1+1))"), Reply::text("Noted.")].into_iter().chain(replies));
    home.run(&["-p", &format!("We deploy with make ship and {KEY}")]).succeeds();
    home.configure(EAGER);
    (home, server)
}

fn open(home: &Home) -> Terminal {
    let terminal = Terminal::open(home, &["--no-title"]);
    terminal.wait_for("chat/m");
    terminal
}

fn leave(mut terminal: Terminal) {
    terminal.press("\x04");
    terminal.exits_cleanly();
}

fn wait_for_digests(home: &Home, server: &Server, requests: usize) {
    wait_until("the requests are made", || server.requests().len() >= requests);
    wait_until("the digest ends", || File::open(file(home, ".digest.lock")).unwrap().try_lock().is_ok());
}

#[test]
fn memory_that_is_off_or_only_asked_for_by_a_project_adds_nothing() {
    let (home, server) = scripted(vec![Reply::text("Hi."); 3]);
    home.run(&["-p", "hi"]).succeeds();
    assert!(!home.agent.join("memories").exists());
    home.write(file(&home, SUMMARY), "REMEMBERED");
    home.write(".omp/config.yml", ON);
    assert!(home.run(&["-p", "hi"]).succeeds().stderr.contains("memory.backend"));
    home.configure("memory: {backend: hindsight}");
    assert!(home.run(&["-p", "hi"]).succeeds().stderr.contains("no hindsight backend"));
    home.run(&["-p", "/memory"]).fails_with("Memory is off");
    assert!(
        server
            .requests()
            .iter()
            .all(|request| request.extends(&server.requests()[0]) && !request.raw.contains("learn"))
    );
}

#[test]
fn saving_a_memory_keeps_the_prefix_and_reaches_the_next_session() {
    for api in Api::ALL {
        let learn = || Reply::call("learn", json!({"memory": "Use pnpm,\nwith password: hunter22"}));
        let read = Reply::call("read", json!({"path": "memory://root"}));
        let done = || Reply::text("Done.");
        let (home, server) = scripted([learn(), learn(), read, done(), done(), done()]);
        home.configure(ON);
        home.write(file(&home, SUMMARY), "\u{feff}FIRST\r\n");
        home.run(&["-p", "--model", api.model(), "remember"]).succeeds();
        assert_eq!(home.read(file(&home, "learned.md")), "- Use pnpm, with password: [redacted]\n");
        assert!(home.entries().iter().any(|entry| entry["customType"] == "omp.memory" && entry["display"] == false));
        home.write(file(&home, SUMMARY), "SECOND\n".repeat(10_000));
        home.run(&["-p", "-c", "more"]).succeeds();
        home.run(&["-p", "--model", api.model(), "new"]).succeeds();

        let requests = server.requests();
        assert!(requests[..5].windows(2).all(|pair| pair[1].extends(&pair[0])), "{api:?}");
        assert!(requests[0].tool_names().contains(&"learn".into()) && requests[0].text().contains("\nFIRST\n"));
        assert!(requests[3].tool_results()[2].contains("Use pnpm") && !requests[4].text().contains("SECOND"));
        let new = requests[5].text();
        assert!(new.contains("Use pnpm") && new.contains("may be stale") && new.contains("The rest is at memory://"));
        assert!((1000..2000).contains(&new.matches("SECOND").count()) && requests[5].system() == requests[0].system());
    }
}

#[test]
fn a_finished_session_is_digested_once_by_the_smol_model_without_its_secrets() {
    let (home, server) =
        with_a_past([Reply::text(format!("- Deploy with {KEY}")), Reply::text("Hi."), Reply::text("UNCHANGED")]);
    let mut terminal = open(&home);
    wait_for_digests(&home, &server, 3);
    terminal.runs("second session", "Hi.");
    leave(terminal);
    let _terminal = open(&home);
    wait_for_digests(&home, &server, 5);

    assert_eq!(home.read(file(&home, SUMMARY)), "- Deploy with [redacted]\n");
    let [_, _, first, prompt, second] = &server.requests()[..] else { panic!("five requests") };
    assert!(
        first.model() == "plain" && first.text().contains("make ship and [redacted]") && !first.raw.contains("OUT2")
    );
    assert!(prompt.text().contains("- Deploy with [redacted]"));
    assert!(second.text().contains("second session") && !second.raw.contains("make ship"));
}

#[test]
fn open_and_foreign_sessions_are_left_and_a_start_digests_only_so_many() {
    let (home, server) = with_a_past(vec![Reply::text("UNCHANGED"); 9]);
    let original = home.journals().remove(0);
    for copy in 0..9 {
        fs::copy(&original, original.with_file_name(format!("copy{copy}.jsonl"))).unwrap();
    }
    let foreign = home.read(&original).replace(&json!(home.project).to_string(), &json!(home.root).to_string());
    home.write(original.with_file_name("foreign.jsonl"), foreign);
    let held = File::open(&original).unwrap();
    held.lock().unwrap();
    for digested in [8, 9] {
        let _terminal = open(&home);
        wait_for_digests(&home, &server, 2 + digested);
        let ledger = home.read(file(&home, "digested.txt"));
        assert!(ledger.lines().count() == digested && ledger.lines().all(|name| name.starts_with("copy")), "{ledger}");
    }
}

#[test]
fn a_bad_reply_leaves_the_summary_and_the_session_for_next_time() {
    let bad = [Reply::error(400, "No."), Reply::empty(), Reply::text("half a summ").length()];
    let (home, server) = with_a_past(bad.into_iter().chain([Reply::text("NEW")]));
    home.configure(&format!("{EAGER}\nretry: {{enabled: false}}"));
    home.write(file(&home, SUMMARY), "OLD");
    for _ in 0..3 {
        open(&home).wait_for("Memory is not up to date");
        assert_eq!(home.read(file(&home, SUMMARY)), "OLD");
    }
    let _terminal = open(&home);
    wait_for_digests(&home, &server, 6);
    assert_eq!(home.read(file(&home, SUMMARY)), "NEW\n");
    assert_eq!(home.read(file(&home, "memory_summary.md.bak")), "OLD");
}

#[test]
fn a_slow_digest_holds_up_nothing_and_yields_to_a_hand_edit() {
    let gate = Gate::new();
    let slow = || Reply::text("FROM THE MODEL").held(&gate);
    let (home, server) = with_a_past([slow(), slow(), Reply::text("Hi."), Reply::text("Hello.")]);
    let abandoned = open(&home);
    wait_until("the digest starts", || server.requests().len() == 3);
    leave(abandoned);

    let mut terminal = open(&home);
    wait_until("the digest starts again", || server.requests().len() == 4);
    terminal.enter("hi", "Hi.");
    assert_eq!(home.run(&["-p", "from a second omp"]).succeeds().stdout, "Hello.\n");
    home.write(file(&home, SUMMARY), "BY HAND");
    gate.open();
    wait_for_digests(&home, &server, 6);
    assert_eq!((home.read(file(&home, SUMMARY)), server.requests().len()), ("BY HAND".into(), 6));
}

#[test]
fn what_is_cleared_stays_gone_even_with_a_digest_under_way() {
    let gate = Gate::new();
    let (home, server) = with_a_past([Reply::text("FROM THE MODEL").held(&gate)]);
    home.write(file(&home, "learned.md"), "- A lesson");
    let _terminal = open(&home);
    wait_until("the digest starts", || server.requests().len() == 3);
    assert!(home.run(&["-p", "/memory view"]).succeeds().stdout.contains("- A lesson"));
    home.run(&["-p", "/memory clear"]).succeeds();
    gate.open();
    wait_for_digests(&home, &server, 3);
    assert!(home.run(&["-p", "/memory"]).succeeds().stdout.contains("Nothing is remembered"));
    home.run(&["-p", "/memory edit"]).fails_with(SUMMARY);
    home.run(&["-p", "/memory forget"]).fails_with("view, edit");
}
