//! `/goal`.

use crate::support::bash;
use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Request, Server};
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;

const THREE_LINES: &str = "/goal log has three lines -- test $(wc -l < log) -ge 3";

fn is_of_the_judge(request: &Request) -> bool {
    request.system().contains("You decide whether")
}

/// In each turn the model runs `command` and claims success. The judge is content once the diff has three lines.
fn working(command: &'static str) -> (Home, Server) {
    let home = Home::new();
    let mut has_called = false;
    let server = Server::new(move |request| {
        if is_of_the_judge(request) {
            return Reply::text(if request.text().contains("+a\n+a\n+a") { "MET: three" } else { "NOT MET: too few" });
        }
        if crate::compaction::asks_for_summary(request) {
            return Reply::text(crate::compaction::NOTES);
        }
        has_called = !has_called;
        if has_called { bash(command) } else { Reply::text("The goal is surely reached.") }
    });
    server.install(&home);
    (home, server)
}

fn run(home: &Home, prompts: &[&str]) -> Run {
    home.run(&[&["-c", "-p", "--no-title"], prompts].concat())
}

#[track_caller]
fn ends(run: Run, code: i32, words: &str) {
    assert!(run.code == Some(code) && run.stderr.contains(words), "{run:?}");
}

#[test]
fn a_command_decides_and_each_turn_gets_its_receipt() {
    let (home, server) = working("echo a >> log");
    let run = run(&home, &[THREE_LINES]);
    assert_eq!((&*run.stdout, run.stderr.matches("Receipt: ").count()), ("The goal is surely reached.\n", 3));
    ends(run, 0, "Goal met after 3 turns");
    let requests = server.requests();
    assert!(requests.len() == 6 && requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn a_judge_sees_the_receipts_and_never_the_agents_words() {
    let (home, server) = working("echo a >> log");
    ends(run(&home, &["/goal log has three lines"]), 0, "The judge: three");
    let (judges, agents): (Vec<_>, Vec<_>) = server.requests().into_iter().partition(is_of_the_judge);
    assert!(judges.len() == 3 && judges.iter().all(|request| !request.text().contains("surely")));
    assert_eq!(judges[2].text().matches("log +1 -0").count(), 3);
    assert!(agents[2].text().contains("too few"));
}

#[test]
fn it_stops_at_each_limit_and_says_which() {
    for (command, goal, words, requests) in [
        ("echo a >> log", "/goal --turns 2 never -- false", "limit of 2 turns", 4),
        ("echo a >> log", "/goal --cost 0.000001 never -- false", "cost limit of $0.000001", 1),
        ("true", "/goal never -- false", "nothing changes any more", 4),
    ] {
        let (home, server) = working(command);
        ends(run(&home, &[goal]), 3, words);
        assert_eq!(server.requests().len(), requests, "{goal}");
    }
}

#[test]
fn a_judge_without_a_verdict_pauses_it() {
    let (home, _server) = crate::support::scripted([Reply::text("Done."), Reply::text("Hard to say.")]);
    ends(run(&home, &["/goal all is well"]), 3, "cannot be judged");
}

#[test]
fn it_survives_a_resume_and_takes_the_commands_of_oh_my_pi() {
    let (home, _server) = working("echo a >> log");
    home.configure("goal: {maxTurns: 1}");
    ends(run(&home, &[THREE_LINES]), 3, "limit of 1 turn");
    assert!(run(&home, &["/goal show"]).stdout.starts_with("Goal (budget-limited): log has three lines"));
    run(&home, &["/goal budget 1", "/goal resume"]).fails_with("has used its token budget");
    home.configure("");
    ends(run(&home, &["/goal budget off", "/goal resume"]), 0, "Goal met after 3 turns");
    assert!(run(&home, &["/goal drop", "/goal"]).stdout.starts_with("There is no goal"));
    home.configure("goal: {enabled: false}");
    run(&home, &["/goal set more"]).fails_with("switched off by goal.enabled");
}

#[test]
fn it_goes_on_after_an_interruption_and_a_compaction() {
    let (home, server) = working("echo a >> log; [ -e ../slept ] || { touch ../slept; echo WAITING; sleep 600; }");
    home.configure("compaction: {methodOrder: [soft], keepRecentTokens: 1}");
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.enter(THREE_LINES, "goal 1/20");
    crate::support::home::wait_until("it waits", || home.root.join("slept").exists());
    terminal.press("\x1b");
    terminal.wait_for("Receipt: Interrupted");
    terminal.press("/exit\r");
    terminal.exits_cleanly();
    let run = run(&home, &["/compact", "Go on."]);
    assert!(run.stderr.contains("This session has a goal"), "{run:?}");
    ends(run, 0, "Goal met");
    let last = server.requests().pop().unwrap().text();
    assert!(last.contains(crate::compaction::NOTES) && last.contains("<goal>\nlog has three lines"));
}

#[test]
fn it_works_while_nobody_is_attached() {
    let (home, _server) = working("echo a >> log");
    let sessions = Sessions(&home);
    let id = sessions.start(&["--no-title", THREE_LINES]);
    let run = home.run(&["sessions", "wait", &id]).succeeds();
    assert!(run.stderr.contains("Receipt: ") && run.stderr.contains("Goal met after 3 turns"), "{run:?}");
    sessions.stop(&id);
}
