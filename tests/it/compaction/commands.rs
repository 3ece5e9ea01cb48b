//! `/compact`, `/handoff`, `/shake`, `/keep` and `/context`.

use serde_json::json;

use super::*;
use crate::support::server::Gate;
use crate::support::terminal::Terminal;
use crate::support::{bash, png, scripted};

const SHORT_TAIL: &str = "compaction: {keepRecentTokens: 100, enabled: false}";

#[test]
fn with_nothing_to_do_each_command_says_so_and_succeeds() {
    let (home, server) = talkative("", 200_000, 10);
    assert_eq!(home.run(&["-p", "/handoff"]).succeeds().stderr, "Nothing to hand off (no messages yet)\n");
    let run = home.run(&["-p", "hi", "/compact", "/shake", "/shake images", "/SHAKE Thinking"]).succeeds();
    assert_eq!(
        run.stderr,
        "Nothing to compact (session too small)\nNothing to shake\nNo images found\nNo thinking blocks found\n"
    );
    home.run(&["-p", "-c", "/shake all"]).fails_with("elide, images or thinking");
    home.run(&["-p", "-c", "/compact snapcompact the tests"]).fails_with("no focus text");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_summary_takes_the_focus_builds_on_the_last_and_lists_the_files() {
    let calls = Reply::call("read", json!({"path": "seen"})).and_call("write", json!({"path": "made", "content": "x"}));
    let long = || Reply::text(words(1000));
    let (home, server) =
        scripted([calls, long(), long(), Reply::text("FIRST-NOTES"), long(), Reply::text("SECOND-NOTES"), long()]);
    home.configure(SHORT_TAIL);
    home.write("seen", "x");
    let run = home
        .run(&["-p", "one", "two", "/compact soft the lamp API", "/compact", "three", "/compact soft", "four"])
        .succeeds();
    assert!(run.stderr.contains("Already compacted"), "{run:?}");

    let requests = server.requests();
    assert!(requests[3].text().contains("The user asks: the lamp API") && requests[5].text().contains("FIRST-NOTES"));
    let last = last_turn(&server);
    assert!(
        last.contains("SECOND-NOTES") && !last.contains("FIRST-NOTES") && last.contains("Changed: made\nRead: seen"),
        "{last}"
    );
}

#[test]
fn history_larger_than_the_window_is_summarised_in_pieces() {
    let (home, _roomy) = talkative(SHORT_TAIL, 200_000, 5000);
    home.run(&["-p", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"]).succeeds();
    let small = Server::new(answering(10, |_| Reply::text(NOTES))).with_window(32_000);
    small.install(&home);
    home.run(&["-p", "-c", "/compact soft", "12"]).succeeds();
    let pieces: Vec<_> = small.requests().into_iter().filter(asks_for_summary).map(|request| request.text()).collect();
    assert!(pieces.len() >= 2 && pieces[1].contains(NOTES));
    assert!((1..=10).all(|n| pieces.concat().contains(&format!("ANSWER-{n} "))));
}

#[test]
fn a_handoff_is_asked_for_on_the_warm_prefix_without_calls() {
    let (home, server) = talkative(SHORT_TAIL, 200_000, 1000);
    let run = home.run(&["-p", "one", "two", "/handoff the risks", "/handoff", "three"]).succeeds();
    for line in ["handed-off ", "Context handed off and compacted in place", "Nothing to hand off (already compacted)"]
    {
        assert!(run.stderr.contains(line), "{run:?}");
    }
    let [_, before, handoff, after] = &server.requests()[..] else { panic!() };
    assert!(handoff.extends(before) && handoff.body["tool_choice"] == "none" && handoff.text().contains("the risks"));
    assert!(after.text().contains(NOTES) && !after.text().contains("ANSWER-1"));
}

#[test]
fn a_history_of_mostly_the_users_words_can_be_compacted() {
    let (home, server) = talkative(SHORT_TAIL, 200_000, 1);
    let long = |mark| format!("{mark} {}", words(900));
    let run =
        home.run(&["-p", &long("FIRST"), &long("2"), &long("3"), &long("4"), "5", "/compact soft", "6"]).succeeds();
    let requests = turns(&server);
    assert!(requests[5].tokens() < requests[4].tokens() && requests[5].text().contains("FIRST"), "{run:?}");
}

#[test]
fn a_failed_command_changes_nothing() {
    let (home, _server) = setup(SHORT_TAIL, 200_000, answering(1000, |_| Reply::text(words(5000))));
    home.run(&["-p", "one", "two", "/compact soft"]).fails_with("no gain");
    home.run(&["-p", "-c", "--model", "chat/plain", "/compact snapcompact"]).fails_with("can see images");
    assert_eq!(rewrites(&home), 0);
}

#[test]
fn what_is_shaken_out_can_be_read_back_and_the_journal_still_has_it() {
    let mut step = 0;
    let (home, server) = setup("", 200_000, move |request| {
        step += 1;
        match step {
            1 => bash("seq 5000 5200").thinking("PONDERED"),
            2 => Reply::text(format!("Here:\n```\nBLOCK {}\n```\nAFTER", words(500))),
            3 => {
                let placeholder = request.tool_results().remove(0);
                Reply::call(
                    "read",
                    json!({"path": placeholder[placeholder.find("artifact").unwrap()..].trim_end_matches(']')}),
                )
            }
            _ => Reply::text("Done."),
        }
    });
    home.write("a.png", png(8, 8));
    home.run(&["-p", "--model", "messages/m", "@a.png", "go"]).succeeds();
    let before = home.read(&home.journals()[0]);
    let run = home.run(&["-p", "-c", "/shake thinking", "/shake images", "/shake", "get it back"]).succeeds();
    assert!(["1 thinking block ", "1 image ", "2 regions "].iter().all(|count| run.stderr.contains(count)), "{run:?}");

    let requests = server.requests();
    let shaken = requests[2].text();
    assert!(["5100", "BLOCK", "PONDERED"].iter().all(|gone| !shaken.contains(gone)) && shaken.contains("AFTER"));
    assert_eq!(requests[2].images(), 0);
    let recovered = requests[3].tool_results().remove(1);
    assert!(recovered.starts_with("5000\n") && recovered.contains("\n5200\n"), "{recovered}");
    assert!(home.read(&home.journals()[0]).starts_with(&before));

    // A branch from before the shake has everything again.
    let leaf = crate::support::home::json_lines(&before).pop().unwrap()["id"].clone();
    let branch = json!({"type": "label", "id": "back", "parentId": leaf});
    home.write(&home.journals()[0], format!("{}{branch}\n", home.read(&home.journals()[0])));
    home.run(&["-p", "-c", "again"]).succeeds();
    assert!(server.requests().pop().unwrap().extends(&requests[1]));
}

#[test]
fn pages_become_text_for_a_model_that_cannot_see_or_refuses_them() {
    let (home, server) = talkative(SHORT_TAIL, 200_000, 4000);
    home.run(&["-p", "one", "two", "three", "four", "/compact snapcompact", "five"]).succeeds();
    let seeing = turns(&server).pop().unwrap();
    assert!(seeing.images() > 0 && seeing.text().contains("ANSWER-1") && !seeing.text().contains("ANSWER-2"));

    home.run(&["-p", "-c", "--model", "chat/plain", "six"]).succeeds();
    assert!(last_turn(&server).contains("ANSWER-2"));

    let refusing =
        Server::new(
            |request| if request.images() > 0 { Reply::error(400, "Too many images") } else { Reply::text("Fine.") },
        );
    refusing.install(&home);
    home.run(&["-p", "-c", "--model", "chat/m", "seven", "eight"]).succeeds();
    let requests = refusing.requests();
    assert!(requests.len() == 3 && requests[1..].iter().all(|request| request.text().contains("ANSWER-2")));
}

#[test]
fn pages_name_the_files_that_were_read_and_keep_what_commands_said() {
    let mut steps = (0..5)
        .map(|n| Reply::call("read", serde_json::json!({"path": format!("{n}.txt:1-200")})))
        .chain([Reply::call("read", serde_json::json!({"path": "gone.txt"})), crate::support::bash("seq 7000 8000")]);
    let (home, _server) = setup(SHORT_TAIL, 200_000, move |_| steps.next().unwrap_or(Reply::text(words(1000))));
    for n in 0..5 {
        home.write(format!("{n}.txt"), "Licensed under the terms of the lamplighters' guild.\n".repeat(400));
    }
    home.run(&["-p", "one", "two", "three", "/compact snapcompact"]).succeeds();
    let stored = compactions(&home)[0].to_string();
    assert!(stored.contains("4.txt lines 1-203 of 400 (left out)") && !stored.contains("Licensed"), "{stored}");
    assert!(stored.contains("gone.txt does not exist") && stored.contains("7500¶7501"), "{stored}");
}

#[test]
fn an_archive_that_the_gateway_or_the_font_cannot_hold_becomes_a_summary() {
    let (home, _server) = talkative(SHORT_TAIL, 200_000, 10_000);
    add_to_providers(&home, "compat: {maxImages: 4}");
    home.run(&["-p", "one", "two", "three", "four", "/compact"]).succeeds();
    assert_eq!(methods(&home), ["handoff"]);

    let thai = |request: &Request| {
        Reply::text(if asks_for_summary(request) { NOTES.into() } else { "สวัสดี ".repeat(3000) })
    };
    let (home, _server) = setup(SHORT_TAIL, 200_000, thai);
    home.run(&["-p", "one", "two", "/compact"]).succeeds();
    assert_eq!(methods(&home), ["handoff"]);
}

#[test]
fn a_pin_holds_the_last_answer_until_it_is_cleared() {
    let (home, server) = talkative(SHORT_TAIL, 200_000, 500);
    home.run(&["-p", "one", "/keep", "two", "three", "four", "/compact soft", "five"]).succeeds();
    assert!(last_turn(&server).contains("Pinned by the user\n- ANSWER-1"));
    home.run(&["-p", "-c", "/keep clear", "six", "/compact soft", "seven"]).succeeds();
    assert!(!last_turn(&server).contains("ANSWER-1"));
    home.run(&["-p", "-c", &format!("/keep {}", words(9000))]).fails_with("over the limit");
}

#[test]
fn the_history_names_its_entries_and_leaves_out_private_commands() {
    let look = |path: &str| Reply::call("read", json!({"path": path}));
    let (home, server) = scripted([
        look("history://current/full").and_call("read", json!({"path": "history://current/e0"})),
        look("history://x"),
        Reply::text("Done."),
    ]);
    let shell = json!({"role": "bashExecution", "command": "cat key", "output": "SECRET", "excludeFromContext": true});
    let lines = [
        json!({"type": "session", "version": 3, "id": "s"}),
        json!({"type": "message", "id": "e0", "parentId": null, "message": {"role": "user", "content": "LONG AGO"}}),
        json!({"type": "message", "id": "e1", "parentId": "e0", "message": shell}),
        json!({"type": "compaction", "id": "e2", "parentId": "e1", "summary": "s", "firstKeptEntryId": "e2"}),
    ];
    home.write("s.jsonl", lines.map(|line| format!("{line}\n")).concat());
    home.run(&["-p", "-r", "s.jsonl", "look"]).succeeds();
    let results = server.requests().pop().unwrap().tool_results();
    assert!(results[0].contains("1:## e0 user\n2:LONG AGO") && !results[0].contains("SECRET"), "{results:#?}");
    assert!(results[1].contains("LONG AGO") && results[2].contains("Use history://current/full"), "{results:#?}");
}

#[test]
fn the_context_is_reported_by_category() {
    let (home, _server) = talkative("compaction: {keepRecentTokens: 100}", 200_000, 1000);
    let report = home.run(&["-p", "one", "two", "/compact soft", "three", "/context"]).succeeds().stdout;
    for part in [
        "chat/m: ",
        " of 200K tokens",
        "Tools ",
        "Summary ",
        "Threshold         170K (85%)",
        "Slack ",
        "Cache hit rate ",
        "break  compaction",
    ] {
        assert!(report.contains(part), "{part} in {report}");
    }
}

#[test]
fn in_the_terminal_input_waits_and_the_summary_can_be_read() {
    let gate = Gate::new();
    let held = gate.clone();
    let (home, server) = setup(SHORT_TAIL, 200_000, answering(300, move |_| Reply::text(NOTES).held(&held)));
    home.run(&["-p", "one", "two", "three"]).succeeds();
    let mut terminal = Terminal::open(&home, &["-c"]);
    terminal.wait_for("ANSWER-3");
    terminal.enter("/compact soft", "Compacting context… (esc to cancel)");
    terminal.enter("typed meanwhile", "steering: typed meanwhile");
    gate.open();
    terminal.wait_for("ANSWER-4");
    assert!(terminal.text().contains("── soft-compacted ") && last_turn(&server).contains(NOTES));
    terminal.enter("/context", "Cache hit rate");
    terminal.press("\x0fs");
    terminal.wait_for(NOTES);
    drop(terminal);

    for (collapse, shows_old) in [(true, false), (false, true)] {
        home.configure(&format!("display: {{collapseCompacted: {collapse}}}"));
        let resumed = Terminal::open(&home, &["--fork", home.journals()[0].to_str().unwrap()]);
        resumed.wait_for("ANSWER-4");
        assert_eq!((resumed.text().contains("soft-compacted"), resumed.text().contains("ANSWER-1")), (true, shows_old));
    }
}
