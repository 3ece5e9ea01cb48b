//! Headless runs: their input, output and exit codes.

use std::process::Stdio;

use serde_json::json;

use crate::support::home::{Home, Run, json_lines};
use crate::support::server::{Gate, Reply};
use crate::support::{bash, png, scripted, system};

#[test]
fn arguments_are_turns_and_the_last_answer_is_printed() {
    let (home, server) = scripted([Reply::text("One."), Reply::text("Two.")]);
    let run = home.run(&["-p", "FIRST", "SECOND"]).succeeds();
    assert_eq!((&*run.stdout, &*run.stderr), ("Two.\n", ""));
    assert!(!server.requests()[0].text().contains("SECOND") && server.requests()[1].text().contains("One."));
}

#[test]
fn stdin_and_files_come_before_the_prompt() {
    let (home, server) = scripted([Reply::text("Seen.")]);
    home.write("notes.txt", "\u{feff}NOTES\r\n");
    home.write("mislabelled.jpg", png(4, 4));
    home.run_with_stdin(&["@notes.txt", "ASK", "@mislabelled.jpg"], "PIPED\n").succeeds();
    let request = &server.requests()[0];
    assert!(request.text().contains("notes.txt\">\nNOTES\n</file>") && request.text().contains("PIPED\nASK"));
    assert_eq!(request.images(), 1);
}

#[test]
fn piped_text_is_never_a_shell_command() {
    let (home, server) = scripted([Reply::text("Seen.")]);
    home.run_with_stdin(&[], "!touch ran").succeeds();
    assert!(server.requests()[0].text().contains("!touch ran") && !home.project.join("ran").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_silent_open_pipe_does_not_hang_a_prompt() {
    let (home, _server) = scripted([Reply::text("Hi.")]);
    let mut child = home.command(&["-p", "hi"]).stdin(Stdio::piped()).spawn().unwrap();
    let _held = child.stdin.take();
    let run = Run::from(child.wait_with_output().unwrap()).succeeds();
    assert!(run.stdout == "Hi.\n" && run.stderr.contains("Nothing came on stdin"), "{run:?}");
}

#[test]
fn a_slow_producer_is_waited_for_unless_the_time_runs_out() {
    let (home, server) = scripted([Reply::text("Hi.")]);
    let piped = |flags: &[&str]| {
        let mut producer = system::shell("sh");
        let mut producer = producer.args(["-c", "sleep 5; echo THE-DIFF"]).stdout(Stdio::piped()).spawn().unwrap();
        let run = home.command(&[&["-p", "hi"], flags].concat()).stdin(producer.stdout.take().unwrap()).output();
        producer.wait().unwrap();
        Run::from(run.unwrap())
    };
    piped(&["--max-time", "1"]).fails_with("`-` to wait for it, or `</dev/null`");
    piped(&[]).succeeds();
    assert!(server.requests()[0].text().contains("THE-DIFF"));
}

#[test]
fn a_cut_answer_is_continued_or_fails() {
    let cut = |text: &str| Reply::text(text).length();
    let (home, _server) =
        scripted([cut("The la"), cut("mp is "), Reply::text("lit."), cut("a"), cut("b"), cut("c"), cut("d")]);
    assert_eq!(home.run(&["-p", "go"]).succeeds().stdout, "The lamp is lit.\n");
    assert_eq!(home.run(&["-p", "go"]).fails_with("output limit").stdout, "");
}

#[test]
fn commands_that_only_oh_my_pi_has_never_reach_the_model() {
    let (home, server) = scripted(["One.", "Two.", "Three.", "Four."].map(Reply::text));
    for (words, stand_in) in [
        (&["update"][..], "Install the newer omp"),
        (&["--profile", "work", "commit", "--push"], "omp -p"),
        (&["--model", "chat/m", "stats"], "/usage"),
        (&["remove", "lamp@1"], "omp plugin"),
        (&["-p", "/share"], "/export"),
        (&["-p", "/export --themes"], "only the name of a file"),
        (&["-p", "/vibe now"], "no command /vibe"),
    ] {
        home.run(words).fails_with(stand_in);
    }
    assert!(server.requests().is_empty());
    for words in [&["-p", "commit"][..], &["--", "update"], &["update the lamp"], &["-p", "sessions", "--no-title"]] {
        home.run(words).succeeds();
    }
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn folders_with_like_names_share_no_session_and_no_memory() {
    let learn = Reply::call("learn", json!({"memory": "LESSON"}));
    let (home, server) = scripted([learn, Reply::text("One."), Reply::text("Two."), Reply::text("Three.")]);
    home.configure("memory: {backend: local}");
    home.write("shop-api/x", "");
    home.write("shop/api/x", "");
    home.run(&["--cwd", "shop-api", "-p", "FIRST"]).succeeds();
    home.run(&["--cwd", "shop/api", "-c", "-p", "SECOND"]).succeeds();
    home.run(&["--cwd", "shop-api", "-c", "-p", "THIRD"]).succeeds();
    let [second, third] = [2, 3].map(|index| server.requests()[index].text());
    assert!(
        !second.contains("FIRST") && !second.contains("LESSON") && third.contains("FIRST") && !third.contains("SECOND")
    );
}

#[test]
fn no_prompt_does_nothing_and_leaves_no_session() {
    let (home, _server) = scripted([]);
    assert_eq!(home.run(&["-p"]).succeeds().stdout, "");
    assert!(home.journals().is_empty());
}

#[test]
fn failures_exit_non_zero_with_their_cause() {
    let (home, server) = scripted([Reply::error(400, "No \x1b[2Jsuch luck"), Reply::error(400, "No luck")]);
    assert_eq!(home.run(&["-p", "one", "two"]).fails_with("No ␛[2Jsuch luck").stdout, "");
    let events = json_lines(&home.run(&["--mode", "json", "one"]).fails_with("No luck").stdout);
    assert_eq!(events.last().unwrap()["messages"][1]["errorStatus"], 400);
    assert_eq!(server.requests().len(), 2);

    home.run(&["-p", "@missing.txt", "hi"]).fails_with("Cannot attach missing.txt");
    home.run(&["-p", "--resume", "abc", "hi"]).fails_with("No session matches `abc`");
    home.run(&["-p", "--cwd", "missing", "hi"]).fails_with("cannot enter missing");
    assert_eq!(home.run(&["--no-such-flag"]).code, Some(2));
    Home::new().run(&["-p", "hi"]).fails_with("ANTHROPIC_API_KEY");
}

#[test]
fn max_time_stops_a_run_and_keeps_what_was_said() {
    let (home, _server) = scripted([Reply::text("PARTIAL").held(Gate::new())]);
    home.run(&["-p", "--max-time", "5s", "hi"]).fails_with("--max-time");
    let last = home.entries().pop().unwrap();
    assert_eq!(last["message"]["stopReason"], "aborted");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_run_with_its_call_answered() {
    let (home, _server) = scripted([bash("echo EARLY; touch started; sleep 600")]);
    let child = home.command(&["-p", "go"]).spawn().unwrap();
    crate::support::home::wait_until("the command starts", || home.project.join("started").exists());
    assert!(std::process::Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(143));
    let last = home.entries().into_iter().rfind(|entry| entry["type"] == "message").unwrap();
    assert!(last["message"]["content"].to_string().contains("EARLY"));
}

#[test]
fn json_mode_has_omps_events_in_omps_order() {
    let (home, _server) = scripted([bash("true"), Reply::text("Done.")]);
    let events = json_lines(&home.run(&["--mode", "json", "go"]).succeeds().stdout);
    let name = |event: &serde_json::Value| {
        let parts = [&event["type"], &event["message"]["role"], &event["assistantMessageEvent"]["type"]];
        parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(":")
    };
    let mut names: Vec<_> = events.iter().map(name).collect();
    names.dedup();
    let expected = "session agent_start turn_start message_start:user message_end:user message_start:assistant \
        message_update:toolcall_start message_update:toolcall_delta message_update:toolcall_end message_end:assistant \
        tool_execution_start tool_execution_end message_start:toolResult message_end:toolResult turn_end:assistant \
        turn_start message_start:assistant message_update:text_start message_update:text_delta message_update:text_end \
        message_end:assistant turn_end:assistant agent_end";
    assert_eq!(names.join(" "), expected);
    assert_eq!(events.last().unwrap()["messages"].as_array().unwrap().len(), 4);
}

#[test]
fn a_profile_or_a_variable_moves_the_agent_folder() {
    let home = Home::new();
    let profile = home.run(&["--profile", "work", "config", "path"]).succeeds();
    assert_eq!(profile.stdout.trim(), home.root.join(".omp/profiles/work/agent").to_str().unwrap());
    let moved = Run::from(home.command(&["config", "path"]).env("PI_CODING_AGENT_DIR", "~/else").output().unwrap());
    assert_eq!(moved.stdout.trim(), home.root.join("else").to_str().unwrap());
    home.run(&["--profile", "../x", "config", "path"]).fails_with("cannot name a profile");
}
