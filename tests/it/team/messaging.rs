//! `irc`.

use super::*;

fn irc(op: &str, to: &str, message: &str) -> Reply {
    Reply::call("irc", json!({"op": op, "to": to, "message": message, "timeout": 3000}))
}

fn wait() -> Reply {
    irc("wait", "", "")
}

#[test]
fn agents_talk_even_with_one_seat_between_them() {
    let (home, server) = scripted([
        ("Main", vec![named(&["A", "B"])]),
        ("A", vec![wait(), irc("send", "b", "Pong."), irc("send", "Nobody", "Hello?"), irc("inbox", "", "")]),
        ("B", vec![irc("list", "", ""), irc("broadcast", "", "Ping."), wait()]),
    ]);
    home.configure("task: {maxConcurrency: 1}");
    home.run(&["-p", "go"]).succeeds();
    says(&results(&server, "A").join("|"), &["<irc from=\"B\">\nPing.\n</irc>|Sent to B.|Not sent", "|No messages."]);
    says(&results(&server, "B").join("|"), &["A: waiting\nB: you", "Sent to A, Main (who reads it only", "Pong."]);
    says(&requests_of(&server, "Main")[1].text(), &["Ping."]);
}

#[test]
fn when_all_wait_one_is_woken() {
    let (home, server) = scripted([
        ("Main", vec![wait(), named(&["A", "B", "C"])]),
        ("A", vec![wait()]),
        ("B", vec![wait()]),
        ("C", vec![wait()]),
    ]);
    home.run(&["-p", "go"]).succeeds();
    for name in ["Main", "A", "B", "C"] {
        says(&results(&server, name)[0], &["No message can come"]);
    }
}

#[test]
fn a_question_wakes_the_idle_main_agent() {
    let gate = Gate::new();
    let start = Reply::call("task", json!({"tasks": [{"name": "A", "task": "Go."}], "async": true}));
    let asks =
        Reply::text("Hm.").held(&gate).and_call("irc", json!({"op": "send", "to": "Main", "message": "Which lamp?"}));
    let (home, server) = scripted([
        ("Main", vec![start, Reply::text("Waiting."), irc("send", "A", "The red.")]),
        ("A", vec![asks, wait()]),
    ]);
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("the model has stopped", || {
        home.journals().first().is_some_and(|path| home.read(path).contains("Waiting."))
    });
    gate.open();
    assert!(omp.wait_with_output().unwrap().status.success());
    says(&requests_of(&server, "Main")[2].text(), &["Which lamp?"]);
    says(&requests_of(&server, "A").last().unwrap().text(), &["The red."]);
}

#[test]
fn a_late_message_or_a_running_job_does_not_cost_a_child_its_answer() {
    let (answering, sent) = (Gate::new(), Gate::new());
    let tell = Reply::text("Now.").held(&answering).and_call("irc", json!({"op": "broadcast", "message": "Psst."}));
    let (home, server) = scripted([
        ("Main", vec![named(&["A", "B", "C", "D"])]),
        ("A", vec![Reply::text("The whole report.").held(&sent), Reply::text("Noted.")]),
        ("B", vec![tell]),
        ("C", vec![Reply::text("So.").held(&sent).and_call("yield", json!({"data": "Mine."}))]),
        ("D", vec![Reply::call("bash", json!({"command": "sleep 600", "async": true})), Reply::text("Waiting.")]),
    ]);
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("A and C are answering", || ["A", "C"].iter().all(|name| !requests_of(&server, name).is_empty()));
    answering.open();
    wait_until("B has sent", || requests_of(&server, "B").len() == 2);
    sent.open();
    assert!(omp.wait_with_output().unwrap().status.success());
    says(&results(&server, "Main")[0], &["The whole report.\n\nNoted.", "It ended before it read: <irc from=\"B\">"]);
    says(&requests_of(&server, "D").last().unwrap().text(), &["still running"]);
}
