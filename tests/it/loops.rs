//! A model that repeats itself.

use serde_json::json;

use crate::support::server::Reply;
use crate::support::{bash, scripted};

const NOTE: &str = "times in a row with the same arguments";

fn times(count: usize, reply: impl Fn(usize) -> Reply) -> Vec<Reply> {
    (0..count).map(reply).chain([Reply::text("Done.")]).collect()
}

#[test]
fn a_repeated_call_gets_a_note_and_then_stops_the_run() {
    let (home, server) = scripted(times(30, |n| {
        Reply::call("Bash", json!({"command": "echo passed in 0.$RANDOM s", "description": format!("Try {n}")}))
    }));
    home.run(&["-p", "go"]).fails_with("called `bash` 10 times with the same arguments and results");
    let notes: Vec<_> = server.requests().iter().map(|request| request.text().matches(NOTE).count()).collect();
    assert_eq!(notes, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]);
}

#[test]
fn so_does_a_cycle_even_with_a_call_that_cannot_run() {
    let step = |n| match n % 3 {
        0 => bash("true"),
        1 => Reply::call("glob", json!({"path": "*.none"})),
        _ => Reply::call("missing", json!({})),
    };
    let (home, server) = scripted(times(60, step));
    home.run(&["-p", "go"]).fails_with("`bash` and `glob` and `missing` 10 times");
    assert_eq!(server.requests().iter().position(|request| request.text().contains(NOTE)), Some(15));
    assert_eq!(server.requests().len(), 30);
}

#[test]
fn a_changing_result_or_a_running_job_is_no_loop_but_an_ended_job_is() {
    let start = |command| vec![Reply::call("bash", json!({"command": command, "async": true}))];
    let wait = |_| Reply::call("jobs", json!({"op": "wait", "id": 1, "timeout": 0.01}));
    let look = |op| move |_| Reply::call("jobs", json!({"op": op, "id": 1}));
    let mut script = start("sleep 600");
    script.extend((0..11).map(wait));
    script.extend((0..11).map(look("output")));
    script.extend((0..11).map(|_| Reply::call("jobs", json!({"op": "list"}))));
    script.push(look("cancel")(0));
    script.extend(times(11, |_| bash("echo >> tally; wc -l < tally")));
    let (home, server) = scripted(script);
    home.configure("contracts: {checks: false}");
    home.run(&["-p", "go"]).succeeds();
    assert!(!server.requests().last().unwrap().text().contains(NOTE));

    let (home, _server) = scripted(start("true").into_iter().chain(times(30, look("wait"))));
    home.run(&["-p", "go"]).fails_with("called `jobs` 10 times");
}

#[test]
fn the_settings_are_obeyed() {
    let run = |settings: &str| {
        let (home, server) = scripted(times(12, |_| Reply::call("glob", json!({"path": "*.none"}))));
        home.configure(&format!("model: {{toolCallLoopGuard: {{{settings}}}}}"));
        home.run(&["-p", "go"]);
        server.requests().len()
    };
    assert_eq!(["enabled: false", "exemptTools: [find]", "threshold: 3"].map(run), [13, 13, 6]);
}
