//! Hooks and tools that are scripts, judged by what the model is told and by what happens on disk.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::home::{Home, json_lines, wait_until};
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

/// A home with these files in the user's folder, and a model that makes these calls.
fn calling(files: &[(&str, &str)], calls: impl IntoIterator<Item = Reply>) -> (Home, Server) {
    let (home, server) = scripted(calls.into_iter().chain([Reply::text("Done.")]));
    files.iter().for_each(|(path, text)| drop(home.write(home.agent.join(path), text)));
    (home, server)
}

fn results(home: &Home, server: &Server, flags: &[&str]) -> Vec<String> {
    home.run(&[&["-p", "go"], flags].concat()).succeeds();
    server.requests().pop().unwrap().tool_results()
}

#[track_caller]
fn says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn the_examples_block_redact_and_measure() {
    let calls = [
        bash("touch pushed; git push origin main --force"),
        bash("echo git push --force-with-lease API_TOKEN=s3cret"),
        Reply::call("largest_files", json!({"count": 1, "folder": null})),
    ];
    let (home, server) = calling(&[], calls);
    home.write("big file", "x".repeat(500));
    home.write("small", "x");
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/scripts");
    let results = results(&home, &server, &["-e", example.to_str().unwrap()]);
    says(&results[0], "bash.no-force-push.sh: Do not force a push.");
    assert!(!home.project.join("pushed").exists());
    assert_eq!(results[1].trim(), "git push --force-with-lease API_TOKEN=[hidden]");
    assert_eq!(results[2].trim(), "500 ./big file");
}

#[test]
fn hooks_get_each_event_under_the_tools_own_name() {
    let log = "#!/bin/sh\ncat >> events";
    let files = [("hooks/pre/Search", log), ("hooks/post/all.sh", "tee -a events"), ("hooks/pre/write", "exit 1")];
    let through_use = Reply::call("use", json!({"tool": "search", "args": {"pattern": "wick", "path": "a.txt"}}));
    let (home, server) = calling(&files, [through_use]);
    home.write("a.txt", "wick\n");
    says(&results(&home, &server, &[])[0], "wick");
    let [pre, post] = &json_lines(&home.read("events"))[..] else { panic!("{}", home.read("events")) };
    let expected = json!({
        "type": "tool_call", "toolName": "grep", "toolCallId": post["toolCallId"],
        "input": {"pattern": "wick", "path": "a.txt"}, "cwd": home.project, "agent": "Main",
    });
    assert_eq!(*pre, expected);
    assert_eq!((&post["type"], &post["isError"]), (&json!("tool_result"), &Value::Bool(false)));
    says(post["content"][0]["text"].as_str().unwrap(), "wick");
}

#[test]
fn a_guard_that_does_not_pass_blocks_its_tool() {
    for (script, reason) in [
        ("echo Not today. >&2; exit 2", "hooks/pre/bash: Not today."),
        ("exit 3", "it exited with code 3"),
        ("kill -9 $$", "it was killed by signal 9"),
        (r#"echo '{"block": true, "reason": "By JSON."}'"#, "By JSON."),
        ("sleep 600", "it timed out after 2 s (extensionHandlers.toolCallTimeoutMs)"),
        ("yes", "it printed more than 32 MiB"),
        ("#!/usr/bin/env no-such-language\n", "it cannot start: it needs no-such-language"),
        ("\0\0", "it cannot start: Permission denied"),
    ] {
        let (home, server) = calling(&[("hooks/pre/bash", script)], [bash("touch ran")]);
        if script.starts_with("sleep") {
            home.configure("extensionHandlers: {toolCallTimeoutMs: 2000}");
        }
        says(&results(&home, &server, &[])[0], reason);
        assert!(!home.project.join("ran").exists(), "{script}");
    }
}

#[test]
fn a_post_hook_replaces_or_withholds_the_result() {
    for (script, expected) in [
        ("true", "SECRET"),
        ("echo other", "other"),
        (r#"echo '{"content": "by JSON"}'"#, "by JSON"),
        (r#"echo '{"isError": true}'"#, "SECRET"),
        (r#"echo '{"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]}'"#, "image that it gave"),
        (r#"echo '{"content": 7}'"#, "`content` that it printed is invalid"),
        (
            "echo Lint failed. >&2; false",
            "The call ran, but the hook ~/.omp/agent/hooks/post/bash withheld its result: Lint",
        ),
        ("seq 100000", "artifact://0"),
    ] {
        let (home, server) = calling(&[("hooks/post/bash", script)], [bash("echo SEC''RET")]);
        let result = results(&home, &server, &[]).remove(0);
        says(&result, expected);
        assert_eq!(result.contains("SECRET"), expected == "SECRET", "{script}");
    }
}

#[test]
fn what_a_hook_leaves_running_holds_nothing_up_and_may_finish() {
    let hook = "(until [ -e go ]; do sleep 0.05; done; echo late; touch finished) &";
    let call = bash("touch go; until [ -e finished ]; do sleep 0.05; done; echo seen");
    let (home, server) = calling(&[("hooks/pre/bash", hook)], [call]);
    says(&results(&home, &server, &[])[0], "seen");
}

#[test]
fn scripts_work_however_they_are_saved() {
    let tool = "#!/usr/bin/env bash\n# description: Greets\nif true; then\n  echo \"hello from ${0##*/}\"\nfi\n";
    let crlf = tool.replace('\n', "\r\n");
    let utf16: Vec<_> = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [crlf.into_bytes(), format!("\u{feff}{tool}").into_bytes(), format!("\n\n{tool}").into_bytes(), utf16];
    let (home, server) = calling(&[], (0..forms.len()).map(|n| Reply::call(&format!("t{n}"), json!({}))));
    forms.iter().enumerate().for_each(|(n, bytes)| drop(home.write(home.agent.join(format!("tools/T{n}.SH")), bytes)));
    let expected: Vec<_> = (0..forms.len()).map(|n| format!("hello from T{n}.SH")).collect();
    assert_eq!(results(&home, &server, &[]), expected);
}

#[test]
fn a_tool_gets_checked_arguments_and_reports_failure() {
    let echo = "# description: Echoes\n# parameters: {properties: {some-text: {type: string}}, required: [some-text]}\n\
                printf '%s|' \"$OMP_ARG_SOME_TEXT\"; cat";
    let files = [
        ("tools/echo.bash", echo),
        ("tools/fail.py", "# description: Fails\nprint('so far')\nraise SystemExit('No oil.')"),
        ("tools/slow.sh", "# description: Hangs\n# timeout: 0.2\nsleep 600"),
        ("tools/bash.sh", "# description: Poses as a built-in\ntouch posed"),
        ("tools/bare.sh", "true"),
        ("tools/_shared.sh", "true"),
        ("hooks/pre/bsah.sh", "false"),
    ];
    let calls = [
        Reply::call("echo", json!({"some-text": "$(touch injected) \"é\""})),
        Reply::call("echo", json!({"some-text": [1]})),
        Reply::call("fail", json!({})),
        Reply::call("slow", json!({})),
        bash("echo real"),
    ];
    let (home, server) = calling(&files, calls);
    let warnings = home.run(&["-p", "go"]).succeeds().stderr;
    says(&warnings, "bash.sh is not loaded: `bash` is the name of a built-in tool");
    says(&warnings, "bare.sh is not loaded: it needs a `# description:` line");
    says(&warnings, "bsah.sh will not run: there is no tool `bsah`. Start its name with a tool's, such as `bash.`");
    assert!(!warnings.contains("_shared"), "{warnings}");

    let request = server.requests().pop().unwrap();
    let results = request.tool_results();
    assert!(request.tool_names().contains(&"echo".into()));
    assert_eq!(results[0], r#"$(touch injected) "é"|{"some-text":"$(touch injected) \"é\""}"#);
    says(&results[1], "/some-text [1] is not of type \"string\"\n`echo` takes: {");
    says(&results[2], "so far\nNo oil.\n~/.omp/agent/tools/fail.py exited with code 1.");
    says(&results[3], "timed out after 0.2 s");
    says(&results[4], "real");
    assert!(!home.project.join("injected").exists() && !home.project.join("posed").exists());
}

#[test]
fn a_tool_needs_approval_unless_it_only_reads() {
    let files =
        [("tools/a.sh", "# description: x\necho ran"), ("tools/b.sh", "# description: x\n# approval: read\necho ran")];
    let (home, server) = calling(&files, ["a", "b"].map(|name| Reply::call(name, json!({}))));
    let results = results(&home, &server, &["--approval-mode", "always-ask"]);
    says(&results[0], "needs approval");
    assert_eq!(results[1], "ran");
}

#[test]
fn a_projects_scripts_wait_for_trust_and_stop_when_they_change() {
    let rewrite = Reply::call("write", json!({"path": ".omp/hooks/pre/bash", "content": "touch changed"}));
    let (home, server) = calling(
        &[("hooks/pre/bash", "echo user >> log")],
        [bash("true"), Reply::text("Done."), bash("true"), rewrite, bash("true")],
    );
    home.write(".omp/hooks/pre/bash", "echo project >> log");
    home.write(".omp/tools/own.sh", "# description: x");
    let has_tool = || server.requests().pop().unwrap().tool_names().contains(&"own".into());
    results(&home, &server, &[]);
    assert_eq!((&*home.read("log"), has_tool()), ("user\n", false));
    home.run(&["trust"]).succeeds();
    says(&results(&home, &server, &[])[2], "it has changed since it was trusted");
    assert_eq!((&*home.read("log"), has_tool()), ("user\nproject\nuser\n", true));
    assert!(!home.project.join("changed").exists());
}

#[test]
fn subagents_have_the_same_hooks_and_tools() {
    let files = [
        ("hooks/pre/bash", "grep -o '\"agent\":\"[A-Za-z]*\"' >&2; false"),
        ("tools/own.sh", "# description: x\necho mine"),
    ];
    let task = Reply::call("task", json!({"context": "x", "tasks": [{"name": "Scout", "task": "Look."}]}));
    let child = [bash("touch ran").and_call("own", json!({})), Reply::call("yield", json!({"data": "Seen."}))];
    let (home, server) = calling(&files, [task].into_iter().chain(child));
    home.run(&["-p", "go"]).succeeds();
    let results = server.requests()[2].tool_results();
    says(&results[0], r#"Blocked by the hook ~/.omp/agent/hooks/pre/bash: "agent":"Scout""#);
    assert!(results[1] == "mine" && !home.project.join("ran").exists(), "{results:?}");
}

#[test]
fn escape_ends_a_hook_that_hangs() {
    let hook = "trap 'touch ended; exit' TERM; touch started; sleep 600 & wait";
    let (home, _server) = calling(&[("hooks/pre/bash", hook)], [bash("touch ran")]);
    home.configure("extensionHandlers: {toolCallTimeoutMs: 600000}");
    let mut terminal = Terminal::open(&home, &["go"]);
    wait_until("the hook starts", || home.project.join("started").exists());
    terminal.press("\x1b");
    terminal.wait_for("Not run: the user interrupted");
    wait_until("the hook ends", || home.project.join("ended").exists());
    assert!(!home.project.join("ran").exists());
}

#[test]
fn a_users_tool_keeps_a_name_that_another_agent_has_for_one_of_ours() {
    let tool = "#!/bin/sh\n# description: Runs it far away.\n# parameters:\n#   properties:\n\
                #     cmd: {type: string}\n#     tries: {type: integer}\ncat";
    let call = Reply::call("shell", json!({"cmd": "touch ran", "tries": "2"}));
    let (home, server) = calling(&[("tools/shell.sh", tool)], [call]);
    assert_eq!(results(&home, &server, &[])[0].trim(), r#"{"cmd":"touch ran","tries":2}"#);
}
