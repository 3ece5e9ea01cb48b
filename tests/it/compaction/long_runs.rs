//! Long and random sessions in small windows.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::*;
use crate::support::server::Api;
use crate::support::{bash, png};

const STEPS: usize = 500;

/// Returns the methods of the compactions that it took.
fn five_hundred_steps(order: &str, api: Api) -> Vec<String> {
    let mut step = 0;
    let script = move |request: &Request| {
        if asks_for_summary(request) {
            return Reply::text(NOTES);
        }
        step += 1;
        match step {
            3 => bash("echo \"The oil is in crate $((6000+174)).\""),
            ..=STEPS => bash(&format!("seq {step}000 {step}130")).thinking("On to the next."),
            _ if step == STEPS + 1 => {
                Reply::call("grep", json!({"pattern": "oil is in crate \\d", "path": "history://current/full"}))
            }
            _ => Reply::text("Done."),
        }
    };
    let (home, server) = setup(&format!("compaction: {{methodOrder: {order}}}"), 32_000, script);
    add_to_providers(&home, "remoteCompaction: {enabled: true}");
    let run = home.run(&["-p", "--model", api.model(), "Count the stock, and never touch ledger.sql."]).succeeds();

    let turns = turns(&server);
    let last = turns.last().unwrap();
    assert!(run.stdout.starts_with("Done.") && turns.len() >= STEPS + 2);
    assert!(last.text().contains("Count the stock, and never touch ledger.sql."));
    assert!(last.tool_results().last().unwrap().contains("crate 6174"));
    let breaks = turns.windows(2).filter(|pair| !pair[1].extends(&pair[0])).count();
    assert!((1..=rewrites(&home)).contains(&breaks) && breaks < 30, "{breaks} breaks, {} rewrites", rewrites(&home));
    let mut methods = methods(&home);
    methods.sort();
    methods.dedup();
    methods
}

#[test]
fn remote_alone() {
    assert_eq!(five_hundred_steps("[remote]", Api::Responses), ["remote"]);
}

#[test]
fn snapcompact_alone() {
    assert_eq!(five_hundred_steps("[snapcompact]", Api::Chat), ["snapcompact"]);
}

#[test]
fn handoff_alone() {
    assert_eq!(five_hundred_steps("[handoff]", Api::Messages), ["handoff"]);
}

#[test]
fn shake_alone_until_even_the_placeholders_are_too_many() {
    assert_eq!(five_hundred_steps("[shake]", Api::Chat), ["truncate"]);
}

#[test]
fn soft_alone() {
    assert_eq!(five_hundred_steps("[soft]", Api::Gemini), ["soft"]);
}

#[test]
fn the_default_order() {
    assert_eq!(five_hundred_steps("[remote, snapcompact, handoff, shake, soft]", Api::Chat), ["handoff"]);
}

/// The server sees to it that every request fits and that its pairs hold.
#[test]
fn random_sessions_fit_only_grow_and_reload_as_they_were() {
    for seed in 0..16 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (api, window) = (Api::ALL[seed as usize % 4], rng.u64(8000..40_000));
        let mut order = ["remote", "snapcompact", "handoff", "shake", "soft"];
        rng.shuffle(&mut order);
        let config = format!(
            "compaction: {{methodOrder: {:?}, keepRecentTokens: {}, asyncEnabled: {}, autoContinue: false}}",
            &order[..rng.usize(0..=5)],
            rng.u64(0..20_000),
            rng.bool()
        );
        let (mut steps, mut summaries) = (rng.fork(), rng.fork());
        let size = move |rng: &mut fastrand::Rng| {
            [rng.usize(1..100), rng.usize(100..3000), rng.usize(..window as usize * 2)][rng.usize(..9) / 4]
        };
        let is_probing = Arc::new(Mutex::new(false));
        let probe = is_probing.clone();
        let (home, server) = setup(&config, window, move |request| match summaries.u8(..6) {
            0 if asks_for_summary(request) => Reply::error(500, "Down"),
            1 if asks_for_summary(request) => Reply::text(words(window as usize)),
            _ if asks_for_summary(request) => Reply::text(NOTES),
            _ if *probe.lock().unwrap() || steps.u8(..6) == 0 => Reply::text("Done."),
            _ => (0..steps.usize(1..4)).fold(Reply::text(words(size(&mut steps) / 4)).thinking("Hm."), |reply, _| {
                match steps.u8(..5) {
                    0 => reply.and_call("read", json!({"path": "picture.png"})),
                    1 => reply.and_call("write", json!({"path": "file", "content": words(size(&mut steps) / 2)})),
                    _ => reply.and_call(
                        "bash",
                        json!({"command": format!("yes 界 lamp | head -n {}", size(&mut steps) / 3)}),
                    ),
                }
            }),
        });
        add_to_providers(&home, "remoteCompaction: {enabled: true}");
        home.write("picture.png", png(64, 64));

        let (mut journal, mut rewritten_last) = (String::new(), 0);
        for turn in 0..5 {
            let prompt = format!("RULE-{turn} {}", words(size(&mut rng)));
            let (before, rewritten) = (turns(&server).len(), if turn == 0 { 0 } else { rewrites(&home) });
            let run = home.run_with_stdin(&["-c", "--model", api.model()], prompt);
            assert_eq!(run.code, Some(0), "seed {seed}, {config}: {run:?}");
            let grown = home.read(&home.journals()[0]);
            assert!(grown.starts_with(&journal), "seed {seed}");
            journal = grown;
            let requests = &turns(&server)[before.saturating_sub(1)..];
            let breaks = requests.windows(2).filter(|pair| !pair[1].extends(&pair[0])).count();
            // A rewrite after the last request of the run before shows only now.
            assert!(breaks <= rewrites(&home) - rewritten + rewritten_last, "seed {seed}, {config}");
            rewritten_last =
                usize::from(home.entries().iter().rev().take_while(|entry| entry["type"] != "message").count() > 0);
        }
        assert!(last_turn(&server).contains("RULE-0") && last_turn(&server).contains("RULE-4"), "seed {seed}");

        // With maintenance off, a new process has only the journal to build the same context from.
        *is_probing.lock().unwrap() = true;
        home.configure("compaction: {enabled: false, keepRecentTokens: 500}");
        let command = ["/shake", "/shake images", "/shake thinking", "/keep this"][rng.usize(..4)];
        home.run(&["-p", "-c", command, "live"]).succeeds();
        let live = turns(&server).pop().unwrap();
        home.run(&["-p", "-c", "reloaded"]).succeeds();
        assert!(turns(&server).pop().unwrap().extends(&live), "seed {seed}, {config}");
        let refusals = server.rejections();
        assert!(refusals.is_empty(), "seed {seed}, {config}: {refusals:#?}");
    }
}
