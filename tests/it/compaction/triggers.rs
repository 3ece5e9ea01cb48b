//! When maintenance starts by itself, and what happens when it goes wrong.

use serde_json::json;

use super::*;
use crate::support::home::{json_lines, wait_until};
use crate::support::server::{Api, Gate};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const SOFT: &str = "methodOrder: [soft], asyncEnabled: false";

fn config(more: &str) -> String {
    format!("compaction: {{{more}}}")
}

fn declare_window(home: &Home, from: u64, to: u64) {
    let path = home.agent.join("models.yml");
    home.write(&path, home.read(&path).replace(&format!("contextWindow: {from}"), &format!("contextWindow: {to}")));
}

#[test]
fn an_early_instruction_pins_and_todos_survive_useless_summaries() {
    let mut answer = answering(400, |_| Reply::text(NOTES));
    let plan = json!({"op": "init", "list": [{"phase": "Work", "items": ["Mend the wick"]}]});
    let mut first = Some(Reply::call("todo", plan));
    let (home, server) = setup(&config(&format!("{SOFT}, autoContinue: false")), 12_000, move |request| {
        first.take().unwrap_or_else(|| answer(request))
    });
    let mut prompts: Vec<_> = (1..=80).map(|n| format!("question {n}")).collect();
    (prompts[2], prompts[4]) = ("Leave ledger.sql alone.".into(), "/keep The port is 8123.".into());
    home.run(&prompts.iter().map(String::as_str).collect::<Vec<_>>()).succeeds();

    assert!(compactions(&home).len() >= 3);
    let last = last_turn(&server);
    for kept in
        ["question 1\n", "Leave ledger.sql alone.", "The port is 8123.", "Mend the wick", "history://current/full"]
    {
        assert!(last.contains(kept), "{kept}");
    }
    assert!(!last.contains("ANSWER-3 "));
}

#[test]
fn after_a_turn_the_work_goes_on_once_unless_told_not_to() {
    for (continues, requests) in [(true, 4), (false, 3)] {
        let settings = format!("{SOFT}, thresholdTokens: 6000, keepRecentTokens: 100, autoContinue: {continues}");
        let (home, server) = talkative(&config(&settings), 200_000, 1800);
        let run = home.run(&["-p", "one", "two", "three"]).succeeds();
        assert_eq!((methods(&home), turns(&server).len()), (vec!["soft".into()], requests));
        assert!(
            run.stdout.starts_with("ANSWER-3")
                && run.stdout.contains("ANSWER-4") == continues
                && run.stderr.contains("soft-compacted ")
        );
    }
}

#[test]
fn nothing_starts_by_itself_when_it_is_switched_off() {
    for off in ["enabled: false", "strategy: off"] {
        let (home, _server) = talkative(&config(&format!("{off}, thresholdTokens: 4000")), 200_000, 3000);
        home.run(&["-p", "one", "two", "three"]).succeeds();
        assert_eq!(rewrites(&home), 0);
    }
}

#[test]
fn the_older_strategy_goes_first() {
    let (home, _server) =
        talkative(&config("strategy: context-full, thresholdTokens: 6000, autoContinue: false"), 200_000, 1800);
    home.run(&["-p", "one", "two", "three"]).succeeds();
    assert_eq!(methods(&home), ["soft"]);
}

#[test]
fn without_mid_turn_maintenance_waits_for_the_end_of_the_run() {
    let replies = (0..6).map(|_| bash("seq 1500")).chain([Reply::text("Done."), Reply::text(NOTES)]);
    let (home, server) = scripted(replies);
    home.configure(&config(&format!("{SOFT}, thresholdTokens: 5000, midTurnEnabled: false, autoContinue: false")));
    home.run(&["-p", "go"]).succeeds();
    assert!(methods(&home) == ["soft"] && turns(&server).windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn an_overflow_teaches_the_real_window_on_every_api() {
    for api in Api::ALL {
        let (home, server) = talkative(&config("methodOrder: [handoff, soft], autoContinue: false"), 12_000, 2500);
        declare_window(&home, 12_000, 200_000);
        let prompts = ["FIRST", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"];
        let run = home.run(&[&["-p", "--model", api.model()][..], &prompts].concat()).succeeds();
        assert!(run.stdout.starts_with("ANSWER-12") && run.stderr.contains("tokens, not 200K"), "{run:?}");
        assert!(
            server.rejections().len() == 1 && last_turn(&server).contains("FIRST"),
            "{api:?}: {:?}",
            server.rejections()
        );
    }
}

#[test]
fn an_incomplete_reply_is_set_aside_and_asked_for_again() {
    let replies = [Reply::text(words(3000)), Reply::text("HALF").length(), Reply::text(NOTES), Reply::text("Whole.")];
    let (home, server) = scripted(replies);
    home.configure(&config(&format!("{SOFT}, keepRecentTokens: 100")));
    assert_eq!(home.run(&["-p", "one", "two"]).succeeds().stdout, "Whole.\n");
    assert!(!last_turn(&server).contains("HALF") && home.read(&home.journals()[0]).contains("HALF"));
}

#[test]
fn a_result_larger_than_the_window_is_cut_and_stored() {
    let mut step = 0;
    let (home, server) = setup("tools: {artifactSpillThreshold: 4096}", 16_000, move |request| {
        step += 1;
        let result = request.tool_results().pop().unwrap_or_default();
        match step {
            1 => bash("seq 100000 123000"),
            2 => {
                assert!(
                    result.starts_with("100000\n") && result.ends_with("123000") && !result.contains("111111"),
                    "{:?}",
                    &result[result.len() - 200..]
                );
                let place = &result[result.find("artifact://").unwrap()..];
                Reply::call(
                    "grep",
                    json!({"pattern": "^111111", "path": place.split(':').take(2).collect::<Vec<_>>().join(":")}),
                )
            }
            _ => Reply::text(result),
        }
    });
    let run = home.run(&["-p", "go"]).succeeds();
    assert!(run.stdout.contains("111111") && run.stderr.contains("too large for the window"), "{run:?}");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_long_prompt_that_fits_is_sent_whole() {
    let (home, server) = talkative(&config("thresholdPercent: 50, autoContinue: false"), 32_000, 10);
    home.run_with_stdin(&[], words(24_000)).succeeds();
    assert!(last_turn(&server).contains(words(24_000).trim()));
}

#[test]
fn a_method_that_gains_nothing_passes_to_the_next() {
    let summarise =
        |request: &Request| Reply::text(if request.tool_names().is_empty() { NOTES.into() } else { words(9000) });
    let settings =
        config("methodOrder: [shake, handoff, soft], thresholdTokens: 6000, autoContinue: false, asyncEnabled: false");
    let (home, _server) = setup(&settings, 200_000, answering(1800, summarise));
    let events = json_lines(&home.run(&["--mode", "json", "one", "two", "three"]).succeeds().stdout);
    let tried: Vec<_> =
        events.iter().filter(|event| event["type"] == "auto_compaction_start").map(|event| &event["action"]).collect();
    assert_eq!(tried, ["shake", "handoff", "soft"]);
    assert_eq!(methods(&home), ["soft"]);
}

#[test]
fn a_bad_summary_keeps_the_context_until_it_no_longer_fits() {
    for bad in [Reply::empty(), Reply::text("Half a").length(), Reply::error(500, "Down")] {
        let settings = config(&format!("{SOFT}, thresholdPercent: 50, autoContinue: false"));
        let (home, server) = setup(&settings, 16_000, answering(2500, move |_| bad.clone()));
        let run = home.run(&["-p", "FIRST", "2", "3", "4"]).succeeds();
        assert!(run.stderr.contains("Auto-compaction failed") && rewrites(&home) == 0, "{run:?}");
        let run = home.run(&["-p", "-c", "5", "6", "7"]).succeeds();
        assert!(run.stderr.contains("older history was cut") && methods(&home) == ["truncate"], "{run:?}");
        assert!(last_turn(&server).contains("FIRST"));
    }
}

#[test]
fn rereading_the_same_files_after_every_summary_stops_the_run() {
    let mut step = 0;
    let (home, _server) = setup(&config(SOFT), 12_000, move |request| {
        step += usize::from(!asks_for_summary(request));
        if asks_for_summary(request) {
            Reply::text(NOTES)
        } else {
            Reply::call("read", json!({"path": format!("file{}", step % 8)}))
        }
    });
    (0..8).for_each(|n| drop(home.write(format!("file{n}"), format!("{}\n", words(20)).repeat(80))));
    home.run(&["-p", "go"]).fails_with("only read the same files again");
}

#[test]
fn a_model_that_never_finishes_is_sent_back_only_twice() {
    let mut step = 0;
    let (home, server) =
        setup(&config(&format!("{SOFT}, thresholdTokens: 100, keepRecentTokens: 1")), 200_000, move |request| {
            step += usize::from(!asks_for_summary(request));
            if asks_for_summary(request) {
                Reply::text(NOTES)
            } else if step % 2 == 1 {
                bash("seq 900")
            } else {
                Reply::text("Done.")
            }
        });
    home.run(&["-p", "go"]).succeeds();
    assert_eq!(turns(&server).len(), 6);
}

#[test]
fn a_limit_on_bytes_is_not_taken_for_the_window() {
    let mut replies =
        [Reply::text(words(20_000)), Reply::error(413, "Request too large"), Reply::text("Fine.")].into_iter();
    let script =
        move |request: &Request| if asks_for_summary(request) { Reply::text(NOTES) } else { replies.next().unwrap() };
    let (home, _server) = setup(&config(SOFT), 200_000, script);
    let run = home.run(&["-p", "one", "two", "/context"]).succeeds();
    assert!(run.stdout.contains(" of 200K tokens") && methods(&home) == ["soft"], "{run:?}");
}

#[test]
fn an_automatic_shake_leaves_the_users_words_alone() {
    let (home, server) = scripted((0..4).map(|_| bash("seq 1500")).chain([Reply::text("Done.")]));
    home.configure(&config("methodOrder: [shake], thresholdTokens: 7000"));
    let run = home.run(&["-p", &format!("<rules>\nNever touch ledger.sql. {}\n</rules>", words(600))]).succeeds();
    assert!(
        run.stderr.contains("Auto-shake completed") && last_turn(&server).contains("Never touch ledger.sql."),
        "{run:?}"
    );
}

#[test]
fn what_is_typed_during_maintenance_goes_with_the_next_request() {
    let gate = Gate::new();
    let replies = [bash("seq 1500"), bash("seq 1500"), Reply::text(NOTES).held(&gate), Reply::text("Stopping.")];
    let (home, server) = scripted(replies);
    home.configure(&config(&format!("{SOFT}, thresholdTokens: 4000, autoContinue: false")));
    let mut terminal = Terminal::open(&home, &["go"]);
    terminal.wait_for("Auto-summarising");
    terminal.press("/keep PINNED\r");
    terminal.wait_for("Pinning that");
    terminal.enter("STOP NOW", "steering: STOP NOW");
    gate.open();
    terminal.wait_for("Stopping.");
    assert!(last_turn(&server).contains("STOP NOW") && last_turn(&server).contains("PINNED"));
}

#[test]
fn a_prompt_too_large_for_the_window_is_explained() {
    let (home, server) = talkative("", 500, 10);
    home.run(&["-p", "hi"]).fails_with("The system prompt and tools alone");
    assert_eq!(server.rejections().len(), 1);
}

#[test]
fn a_summary_is_prepared_ahead_and_nothing_said_meanwhile_is_lost() {
    let (home, server) =
        talkative(&config("methodOrder: [handoff], thresholdTokens: 20000, autoContinue: false"), 200_000, 1000);
    let prompts: Vec<_> = (1..=21).map(|n| n.to_string()).collect();
    home.run(&prompts.iter().map(String::as_str).collect::<Vec<_>>()).succeeds();
    let summaries: Vec<_> = server.requests().into_iter().filter(asks_for_summary).collect();
    assert!(methods(&home) == ["handoff"] && summaries.len() == 1 && summaries[0].tokens() < 18_000);
    let (covered, last) = (summaries[0].text(), last_turn(&server));
    assert!((1..=20).map(|n| format!("ANSWER-{n} ")).all(|answer| covered.contains(&answer) || last.contains(&answer)));
}

#[test]
fn an_automatic_handoff_can_be_saved() {
    let settings =
        config("methodOrder: [handoff], thresholdTokens: 6000, handoffSaveToDisk: true, autoContinue: false");
    let (home, _server) = talkative(&settings, 200_000, 1800);
    let run = home.run(&["-p", "one", "two", "three"]).succeeds();
    let path = run.stderr.lines().find_map(|line| line.strip_prefix("Handoff saved to ")).unwrap();
    assert!(home.read(path).starts_with(NOTES));
}

#[test]
fn superseded_reads_are_elided_between_runs_and_never_inside_one() {
    for (enabled, copies) in [(true, 1), (false, 2)] {
        let read = || Reply::call("read", json!({"path": "file"})).thinking("Look.");
        let (home, server) = scripted([read(), read(), Reply::text("Seen."), Reply::text("Fine.")]);
        home.configure(&config(&format!("supersedeReads: {enabled}")));
        home.write("file", format!("CONTENT\n{}\n", words(100)).repeat(5) + "END\n");
        home.run(&["-p", "--model", "messages/m", "look", "and now"]).succeeds();
        let seen: Vec<_> = server.requests().iter().map(|request| request.text().matches(":END").count()).collect();
        assert_eq!(seen, [0, 1, 2, copies]);
    }
}

#[test]
fn old_output_is_elided_first_when_that_is_enough() {
    let (home, server) =
        scripted((10000..10013).map(|n| bash(&format!("seq {n} 16600"))).chain([Reply::text("Done.")]));
    home.configure(&config("thresholdTokens: 120000"));
    assert!(home.run(&["-p", "go"]).succeeds().stderr.contains("Old tool output set aside"));
    let results = server.requests().pop().unwrap().tool_results();
    assert!(
        compactions(&home).is_empty() && results[0].contains("artifact://0:raw:2-") && results[12].ends_with("16600")
    );
}

#[test]
fn an_idle_session_is_compacted_and_stays_idle() {
    let settings = config(&format!(
        "{SOFT}, idleEnabled: true, idleThresholdTokens: 3000, idleTimeoutSeconds: 1, keepRecentTokens: 100"
    ));
    let (home, server) = talkative(&settings, 200_000, 1500);
    let terminal = Terminal::open(&home, &["one", "two"]);
    terminal.wait_for("soft-compacted");
    assert_eq!(turns(&server).len(), 2);
}

#[test]
fn esc_leaves_the_context_as_it_was_and_hands_back_what_was_typed() {
    let settings = config(&format!("{SOFT}, thresholdTokens: 6000"));
    let (home, server) = setup(&settings, 200_000, answering(1800, |_| Reply::text(NOTES).held(Gate::new())));
    let mut terminal = Terminal::open(&home, &["one", "two", "three"]);
    terminal.wait_for("Auto-summarising… (esc to cancel)");
    terminal.enter("typed meanwhile", "steering: typed meanwhile");
    terminal.press("\x1b");
    wait_until("the status goes", || !terminal.text().contains("Auto-summarising"));
    terminal.wait_for("❯ typed meanwhile");
    assert_eq!((rewrites(&home), turns(&server).len()), (0, 3));
}
