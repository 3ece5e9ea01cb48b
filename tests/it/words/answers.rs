//! What the user types into an approval or a question crosses elision and compaction.

use serde_json::json;

use super::open;
use crate::compaction::{NOTES, add_to_providers, asks_for_summary, setup, words};
use crate::rpc::Rpc;
use crate::support::home::{Home, wait_until};
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const ANSWER: &str = "ONLY-STAGING";

/// Long enough to be worth eliding, were it output.
fn reason() -> String {
    format!("{}NEVER-TOUCH-PROD{}", words(100), words(100).trim_end())
}

fn question() -> Reply {
    Reply::call("ask", json!({"questions": [{"question": "Which database?", "options": ["A", "B"]}]}))
}

/// Gives these replies, and then long ones. Its summaries say nothing of use.
fn model(config: &str, replies: Vec<Reply>) -> (Home, Server) {
    let mut replies = replies.into_iter();
    setup(config, 200_000, move |request| match asks_for_summary(request) {
        true => Reply::text(NOTES),
        false => replies.next().unwrap_or_else(|| Reply::text(words(6000))),
    })
}

/// The third choice takes words, both in an approval and in a question with two options.
fn type_into(terminal: &mut Terminal, dialog: &str, text: &str) {
    wait_until("the dialog takes keys", || {
        let screen = terminal.screen().contents();
        screen.contains(dialog) && screen.contains("A number or Enter chooses")
    });
    terminal.press("3");
    terminal.wait_for("› 3.");
    terminal.press(&format!("\x1b[200~{text}\x1b[201~\r"));
}

#[test]
fn an_answer_and_a_refusal_cross_every_method_again_and_again() {
    let replies = vec![question(), bash("touch production.db"), Reply::text("Understood.")];
    let (home, server) = model("compaction: {keepRecentTokens: 100}", replies);
    add_to_providers(&home, "remoteCompaction: {enabled: true}");
    let mut terminal = open(&home, &["--approval-mode", "write"]);
    terminal.press("go\r");
    type_into(&mut terminal, "? Question", ANSWER);
    type_into(&mut terminal, "? Allow bash", &reason());
    terminal.wait_for("Understood.");
    terminal.wait_until_idle();
    terminal.press("\x04");
    terminal.exits_cleanly();

    let commands = ["/shake", "/compact snapcompact", "/compact soft", "/handoff", "/compact remote", "/compact soft"];
    for (passes, command) in commands.into_iter().enumerate() {
        home.run(&["-p", "-c", "--model", "responses/m", "one", "two", "three", command]).succeeds();
        home.run(&["-p", "-c", "next"]).succeeds();
        assert_eq!(home.entries().iter().filter(|entry| entry["type"] == "compaction").count(), passes);
        let sent = server.requests().pop().unwrap().text();
        for kept in ["Which database?", ANSWER, "touch production.db", &reason()] {
            assert!(sent.contains(kept), "{command} lost {kept}");
        }
    }
}

#[test]
fn an_answer_over_rpc_crosses_a_compaction_with_its_secret_masked() {
    let token = format!("ghp_{}", "FAKE00".repeat(6));
    let (home, server) = model("compaction: {keepRecentTokens: 100}", vec![question()]);
    let mut rpc = Rpc::open(&home, &["--mode", "rpc-ui"]);
    rpc.begins("go");
    rpc.answers("select", "Something else");
    rpc.answers("input", &format!("{ANSWER}, with {token}"));
    rpc.next("agent_end");
    assert_eq!(rpc.0.close(), Some(0));

    home.run(&["-p", "-c", "one", "/compact soft", "two"]).succeeds();
    let request = server.requests().pop().unwrap();
    assert!(request.tool_results().is_empty() && request.text().contains(ANSWER));
    assert!(!request.text().contains(&token) && !home.read(&home.journals()[0]).contains(&token));
}

#[test]
fn a_refusal_crosses_a_compaction_of_the_subagent_that_got_it() {
    let task = Reply::call("task", json!({"tasks": [{"name": "Kid", "task": "Tidy up"}]}));
    let (home, _server) =
        scripted([task, bash("touch production.db"), Reply::text("Left alone."), Reply::text("Done.")]);
    let mut terminal = open(&home, &["--approval-mode", "write"]);
    terminal.press("go\r");
    type_into(&mut terminal, "? Allow bash for Kid", "NEVER-TOUCH-PROD");
    terminal.wait_for("Done.");
    drop(terminal);

    let (other, server) = model("compaction: {keepRecentTokens: 100}", Vec::new());
    let journal = home.journals()[0].with_extension("").join("Kid.jsonl");
    other.run(&["-p", "--fork", journal.to_str().unwrap(), "one", "two", "/compact soft", "three"]).succeeds();
    let request = server.requests().pop().unwrap();
    assert!(request.tool_results().is_empty() && request.text().contains("NEVER-TOUCH-PROD"));
}

#[test]
fn an_answer_that_omp_18_stored_is_found_behind_a_long_call_id() {
    let (home, server) = model("compaction: {keepRecentTokens: 100}", Vec::new());
    let id = format!("call|{}", "x".repeat(600));
    let call = json!({"type": "toolCall", "id": id, "name": "ask", "arguments": {}});
    let details = json!({"question": "Which database?", "selectedOptions": [], "customInput": ANSWER});
    let messages = [
        json!({"role": "user", "content": "go"}),
        json!({"role": "assistant", "content": [call], "stopReason": "toolUse"}),
        json!({"role": "toolResult", "toolCallId": id, "toolName": "ask", "content": ANSWER, "details": details}),
    ];
    let mut journal = format!("{}\n", json!({"type": "session", "version": 3, "id": "s"}));
    for (number, message) in messages.into_iter().enumerate() {
        let parent = number.checked_sub(1).map(|parent| format!("{parent:08x}"));
        let entry = json!({"type": "message", "id": format!("{number:08x}"), "parentId": parent, "message": message});
        journal += &format!("{entry}\n");
    }
    home.write("session.jsonl", journal);
    home.run(&["-p", "-r", "session.jsonl", "one", "two", "/compact soft", "three"]).succeeds();
    let request = server.requests().pop().unwrap();
    assert!(request.tool_results().is_empty() && request.text().contains(ANSWER));
}
