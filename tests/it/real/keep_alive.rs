//! Refreshes of the provider's cache, with libfaketime moving the clock of the real binary.

use std::path::PathBuf;

use serde_json::json;

use crate::compaction::words;
use crate::rpc::Rpc;
use crate::support::home::{Home, wait_until};
use crate::support::pipe::Pipe;
use crate::support::server::{Gate, Reply, Request, Server};
use crate::support::{bash, scripted};

const CLAUDE: &str = "anthropic/claude-sonnet-5";
/// Just past the point at which a five-minute cache is refreshed.
const DUE: u64 = 241;

struct Session {
    rpc: Rpc,
    server: Server,
    home: Home,
    seconds: u64,
}

impl Session {
    /// Sends a first prompt that is long enough to be worth a refresh.
    fn begin(replies: impl IntoIterator<Item = Reply>, model: &str, flags: &[&str]) -> Self {
        let (home, server) = scripted(replies);
        let path = home.agent.join("models.yml");
        let (provider, id) = model.split_once('/').unwrap();
        let renamed = if id.starts_with("gpt") { "  responses:" } else { "  messages:" };
        let models = home.read(&path).replace(renamed, &format!("  {provider}:"));
        home.write(&path, models.replace("id: m,", &format!("id: {id},")));
        let mut command = home.command(&[&["--mode", "rpc", "--model", model], flags].concat());
        command.env("LD_PRELOAD", library()).env("FAKETIME_NO_CACHE", "1");
        command.env("FAKETIME_TIMESTAMP_FILE", home.write("../clock", "+0"));
        let mut rpc = Rpc(Pipe::of(&mut command));
        rpc.begins(&words(20_000));
        Self { rpc, server, home, seconds: 0 }
    }

    fn after_a_turn(replies: impl IntoIterator<Item = Reply>, model: &str, flags: &[&str]) -> Self {
        let mut session = Self::begin([Reply::text("First.")].into_iter().chain(replies), model, flags);
        session.rpc.next("agent_end");
        session
    }

    /// Moves the clock, and waits until `/usage` says this. Asking also wakes the process to see the new time.
    #[track_caller]
    fn after(&mut self, seconds: u64, expected: &str) {
        self.seconds += seconds;
        let next = self.home.write("../next-clock", format!("+{}", self.seconds));
        std::fs::rename(&next, next.with_file_name("clock")).unwrap();
        wait_until(expected, || {
            self.rpc.0.send(json!({"type": "prompt", "message": "/usage"}));
            let output = self.rpc.next("command_output");
            output["text"].as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ").contains(expected)
        });
    }

    #[track_caller]
    fn refreshes(&mut self, count: usize) {
        for number in 1..=count {
            self.after(DUE, &format!("(cache refresh) {number} "));
        }
    }
}

fn library() -> PathBuf {
    let mut found = glob::glob("/usr/lib/*/faketime/libfaketimeMT.so.1").unwrap().flatten();
    found.next().expect("libfaketime is installed")
}

fn is_same_prompt(one: &Request, other: &Request) -> bool {
    one.extends(other) && other.extends(one) && one.body["thinking"] == other.body["thinking"]
}

#[test]
#[ignore = "needs libfaketime"]
fn an_idle_session_refreshes_up_to_its_bound_and_the_conversation_is_as_it_was() {
    let replies = [Reply::empty(), Reply::empty(), Reply::empty(), Reply::text("Second.")];
    let mut session = Session::after_a_turn(replies, CLAUDE, &[]);
    session.refreshes(3);
    session.after(DUE, "stopped because going on was not worth its cost");
    session.rpc.runs("more");
    let requests = session.server.requests();
    assert!(requests[1..4].iter().all(|it| it.body["max_tokens"] == 0 && is_same_prompt(it, &requests[0])));
    assert!(requests[4].extends(&requests[0]));
    assert_eq!(session.home.entries().iter().filter(|entry| entry["type"] == "message").count(), 4);
}

#[test]
#[ignore = "needs libfaketime"]
fn an_awaited_approval_is_bridged_for_longer() {
    let replies = [bash("touch made")].into_iter().chain((0..11).map(|_| Reply::empty()));
    let mut session = Session::begin(replies, CLAUDE, &["--approval-mode", "always-ask"]);
    session.rpc.0.until(json!({"type": "extension_ui_request", "method": "select"}));
    session.refreshes(11);
    session.after(DUE, "stopped because going on was not worth its cost");
}

#[test]
#[ignore = "needs libfaketime"]
fn a_thinking_budget_a_gateway_and_openai_each_have_their_form() {
    for (model, seconds, field, value) in [
        ("anthropic/claude-haiku-4-5", DUE, "/thinking/type", json!("enabled")),
        ("gateway/claude-sonnet-5", DUE, "/max_tokens", json!(1)),
        ("openai/gpt-6-sol", 29 * 60 + 1, "/prompt_cache_options/prewarm", json!(true)),
    ] {
        let mut session = Session::after_a_turn([Reply::text("NEVER-SHOWN")], model, &[]);
        session.after(seconds, "(cache refresh) 1 ");
        let requests = session.server.requests();
        assert_eq!(requests[1].body.pointer(field), Some(&value));
        assert!(is_same_prompt(&requests[0], &requests[1]));
        assert!(!session.home.read(&session.home.journals()[0]).contains("NEVER-SHOWN"));
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn nothing_is_sent_after_a_sleep_or_past_the_limit_on_cost() {
    for (flags, seconds, reason) in
        [(&[][..], 3600, "the cache had run out"), (&["--max-cost", "0.05"], DUE, "the limit on cost")]
    {
        let mut session = Session::after_a_turn([], CLAUDE, flags);
        session.after(seconds, reason);
        assert_eq!(session.server.requests().len(), 1);
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn a_refresh_that_fails_or_misses_is_named_and_not_repeated() {
    let mut session =
        Session::after_a_turn([Reply::error(529, "Overloaded"), Reply::text("Second."), Reply::empty()], CLAUDE, &[]);
    session.after(DUE, "a refresh failed: anthropic/claude-sonnet-5: ");
    session.rpc.runs("more");
    session.server.empty_cache();
    session.after(DUE, "The cache is not kept alive, since a refresh did not find it.");
    assert_eq!(session.server.requests().len(), 4);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_refresh_that_hangs_holds_up_neither_the_next_request_nor_the_exit() {
    let replies = [Reply::text("Late.").held(Gate::new()), Reply::text("Second.")];
    let mut session = Session::after_a_turn(replies, "gateway/claude-sonnet-5", &[]);
    session.after(DUE, "kept alive");
    wait_until("the refresh has arrived", || session.server.requests().len() == 2);
    assert!(session.rpc.runs("more").to_string().contains("Second."));
    assert_eq!(session.rpc.0.close(), Some(0));
}
