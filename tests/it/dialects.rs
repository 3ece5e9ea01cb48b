//! Calls as models learn them in Claude Code, Codex, Gemini CLI and pi.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::home::{Home, json_lines};
use crate::support::scripted;
use crate::support::server::{Api, Reply};

fn home() -> Home {
    let home = Home::new();
    home.configure("contracts: {checks: false, todos: false}");
    home
}

fn patch(path: &str, old: &str, new: &str) -> String {
    format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch")
}

fn heredoc(patch: &str) -> Value {
    json!({"command": format!("apply_patch <<'EOF'\n{patch}\nEOF")})
}

#[test]
fn each_agents_calls_do_what_they_would_do_there() {
    let home = home();
    let file = home.write("sub/a.txt", "one\ntwo\nthree\n");
    home.write("build/keep", "");
    home.write("sub/build/gone", "");
    let mut agent = Driver::start(&home, &[]);
    let first = agent.last.clone();

    let page = agent.does("Read", json!({"file_path": file, "offset": 2, "limit": 1}), "2:two");
    assert!(!page.contains("does not take"), "{page}");
    agent.does("read", json!({"path": "sub/a.txt", "offset": -2}), "`offset` and `limit` were not used");
    agent.does(
        "Grep",
        json!({"pattern": "one.*three", "multiline": true, "type": "txt", "output_mode": "count"}),
        "a.txt",
    );
    agent.does("Edit", json!({"file_path": file, "old_string": "one", "new_string": "1"}), "a.txt");
    let edits = json!([{"old_string": "two", "new_string": "2"}, {"old_string": "2\nthree", "new_string": "2\n3"}]);
    agent.does("MultiEdit", json!({"file_path": file, "edits": edits}), "a.txt");
    agent.does("Glob", json!({"pattern": "gone", "path": "sub"}), "gone");
    let todos = json!([{"content": "Trim", "status": "completed", "activeForm": "Trimming"}]);
    agent.does("TodoWrite", json!({"todos": todos}), "[done] Trim");
    agent.does("Bash", json!({"command": "sleep 60", "timeout": 500, "description": "Wait"}), "timed out after 0.5 s");
    agent.does("Bash", json!({"command": "sleep 60", "run_in_background": true}), "job 1");
    agent.does("TaskStop", json!({"task_id": "1"}), "cancelled");

    agent.does(
        "exec_command",
        json!({"cmd": "rm -r build", "workdir": "sub", "max_output_tokens": 9}),
        "`max_output_tokens`",
    );
    assert!(home.project.join("build/keep").exists() && !home.project.join("sub/build").exists());
    agent.does("apply_patch", json!({"input": patch("sub/a.txt", "1", "uno")}), "a.txt");
    let mut in_folder = heredoc(&patch("a.txt", "2", "dos"));
    in_folder["workdir"] = "gone".into();
    agent.does("bash", in_folder.clone(), "there is no folder gone");
    in_folder["workdir"] = "sub".into();
    agent.does("bash", in_folder, "a.txt");
    let plan = json!([{"step": "Trim", "status": "completed"}, {"step": "Light", "status": "in_progress"}]);
    agent.does("update_plan", json!({"explanation": "Next", "plan": plan}), "[in progress] Light");

    agent.does(
        "replace",
        json!({"file_path": file, "instruction": "Say", "old_string": "3", "new_string": "tres"}),
        "a.txt",
    );
    agent.does("run_shell_command", json!({"command": "cat a.txt", "dir_path": "sub"}), "uno\ndos\ntres");
    agent.does("list_directory", json!({"dir_path": "sub"}), "a.txt");

    agent.does("edit", json!({"path": "sub/a.txt", "edits": [{"oldText": "uno\n", "newText": ""}]}), "a.txt");
    agent.does("read_file", json!({"file_path": "sub/a.txt", "start_line": 2, "end_line": 2}), "2:tres");
    assert_eq!(home.read("sub/a.txt"), "dos\ntres\n");
    assert!(agent.last.extends(&first));
}

#[test]
fn an_unknown_argument_stops_a_change_and_is_named_by_a_read() {
    let home = home();
    home.write("a", "x\n");
    let mut agent = Driver::start(&home, &[]);
    agent.does("bash", json!({"command": "touch b", "host": "far"}), "`bash` has no `host`.\n`bash` takes: {");
    agent.does("write", json!({"path": "a", "content": "y\n", "append": true}), "`write` has no `append`");
    let edits = json!([{"old_string": "x", "new_string": "y", "regex": true}]);
    agent.does("edit", json!({"path": "a", "edits": edits}), "`edit` has no `edits[0].regex`");
    agent.does("task", json!({"prompt": "touch b", "model": "haiku"}), "`task` has no `model`");
    assert!(home.read("a") == "x\n" && !home.project.join("b").exists());
    assert!(agent.does("read", json!({"path": "a", "tail": 5}), "This ran without `tail`").contains("1:x"));
    let labelled = json!({"command": "echo $((2 + 3))", "description": "Add", "i": "Adding", "unused": null});
    assert_eq!(agent.does("bash", labelled, "5"), "5");
}

#[test]
fn guards_and_hooks_see_the_real_call() {
    let home = home();
    home.write("locked.txt", "old\n");
    home.write(
        ".claude/settings.json",
        json!({"permissions": {"deny": ["Edit(locked.txt)", "Bash(touch *)"]}}).to_string(),
    );
    home.write(home.agent.join("hooks/pre/all.sh"), "cat >> events");
    let mut agent = Driver::start(&home, &[]);
    agent.does("exec_command", json!({"cmd": "touch ran"}), "Bash(touch *)");
    agent.does("shell", json!({"command": ["touch", "ran"]}), "Bash(touch *)");
    agent.does("bash", heredoc(&patch("locked.txt", "old", "new")), "Edit(locked.txt)");
    agent.does(
        "replace",
        json!({"file_path": "locked.txt", "old_string": "old", "new_string": "new"}),
        "Edit(locked.txt)",
    );
    assert!(home.read("locked.txt") == "old\n" && !home.project.join("ran").exists());
    agent.does("Read", json!({"file_path": "locked.txt", "limit": 1}), "1:old");
    assert_eq!(json_lines(&home.read("events")).pop().unwrap()["input"], json!({"path": "locked.txt", "limit": 1}));
    agent.does("run_shell_command", json!({"command": "pwd", "dir_path": ".claude", "timeout": "20"}), ".claude");
    let event = json_lines(&home.read("events")).pop().unwrap();
    assert_eq!(event["toolName"], "bash");
    assert_eq!(event["input"], json!({"command": "pwd", "cwd": ".claude", "timeout": 20}));
}

#[test]
fn a_patch_in_a_command_is_undone_like_any_edit() {
    let adding = "*** Begin Patch\n*** Add File: b\n+b\n*** Delete File: c\n*** End Patch";
    let calls = Reply::call("bash", heredoc(&patch("a", "old", "new"))).and_call("bash", heredoc(adding));
    let (home, _server) = scripted([calls, Reply::text("Done.")]);
    home.configure("contracts: {checks: false}");
    home.write("a", "old\n");
    home.write("c", b"\0binary");
    home.run(&["-p", "go"]).succeeds();
    assert!(home.read("a") == "new\n" && home.read("b") == "b\n" && !home.project.join("c").exists());
    home.run(&["undo", "--yes"]).succeeds();
    assert!(home.read("a") == "old\n" && home.read("c") == "\0binary" && !home.project.join("b").exists());
}

#[test]
fn the_declared_edit_follows_the_family_unless_the_user_chose_and_every_form_works() {
    for (id, settings, declared) in [
        ("claude-opus-5", "", "PUT N.=M"),
        ("stepping-stone", "", "PUT N.=M"),
        ("deepseek-v4-flash", "", "old_string"),
        ("moonshotai/Kimi-K2.6", "", "old_string"),
        ("MiniMax-M3", "", "old_string"),
        ("MiniMax-M3", "edit: {mode: hashline}", "PUT N.=M"),
        ("gpt-5.5", "edit: {modelVariants: {gpt: apply_patch}}", "*** Begin Patch"),
    ] {
        let calls = Reply::call("edit", json!({"path": "a", "old_string": "1", "new_string": "one"}))
            .and_call("edit", json!({"input": patch("a", "2", "two")}))
            .and_call("edit", json!({"input": "[a]\nPUT 3.=3:\n+three"}));
        let mut calls = Some(calls);
        let server = crate::support::server::Server::new(move |request| match &request.tool_results()[..] {
            [] => calls.take().unwrap(),
            // The refusal gives the tag that this form needs.
            [_, _, refusal] => {
                let header = refusal.lines().find(|line| line.starts_with("[a#")).unwrap();
                Reply::call("edit", json!({"input": format!("{header}\nPUT 3.=3:\n+three")}))
            }
            _ => Reply::text("Done."),
        });
        let home = Home::new();
        server.install(&home);
        let models = home.agent.join("models.yml");
        home.write(&models, home.read(&models).replace("id: plain", &format!("id: {id}")));
        home.configure(&format!("contracts: {{checks: false}}\n{settings}"));
        home.write("a", "1\n2\n3\n");
        home.run(&["-p", "--model", &format!("chat/{id}"), "go"]).succeeds();
        assert!(server.requests()[0].raw.contains(declared), "{id}");
        assert_eq!(home.read("a"), "one\ntwo\nthree\n", "{id}");
    }
}

#[test]
fn raw_line_breaks_in_arguments_are_taken_and_a_cut_call_is_not() {
    let calls = Reply::empty()
        .raw_call("write", "{\"path\": \"a\", \"content\": \"one\n\ttwo\n\"}")
        .raw_call("write", "{\"path\": \"b\", \"content\": \"one\n");
    let (home, server) = scripted([calls, Reply::text("Done.")]);
    home.configure("contracts: {checks: false}");
    home.run(&["-p", "--model", "chat/m", "go"]).succeeds();
    assert!(home.read("a") == "one\n\ttwo\n" && !home.project.join("b").exists());
    assert!(server.requests()[1].tool_results()[1].contains("cut short"));
}

#[test]
fn a_leading_think_block_is_reasoning_on_every_api() {
    for api in Api::ALL {
        let looking = Reply::text("<think>\nLook first.\n</think>\n").and_call("glob", json!({})).chunked(3);
        let answer = Reply::text("<think>\nSay brass?\n</think>\n\nUse <think>it</think>.").chunked(3);
        let (home, server) = scripted([looking, answer, Reply::text("<"), Reply::text("<think> is a tag.")]);
        assert_eq!(home.run(&["-p", "--model", api.model(), "go"]).succeeds().stdout, "Use <think>it</think>.\n");
        assert_eq!(home.run(&["-p", "-c", "again"]).succeeds().stdout, "<\n");
        let entries = home.entries();
        let blocks = entries.iter().filter_map(|entry| entry["message"]["content"].as_array()).flatten();
        let thoughts: Vec<_> = blocks.filter_map(|block| block["thinking"].as_str()).collect();
        assert_eq!(thoughts, ["Look first.", "Say brass?"], "{api:?}");
        assert_eq!(home.run(&["-p", "-c", "again"]).succeeds().stdout, "<think> is a tag.\n");
        let requests = server.requests();
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{api:?}");
        if api == Api::Chat {
            assert!(requests[2].raw.contains(r"<think>\n") && !requests[2].raw.contains("Say brass"));
        }
    }
}

#[test]
fn codexs_sessions_are_jobs() {
    let home = home();
    let mut agent = Driver::start(&home, &[]);
    agent.does("exec_command", json!({"cmd": "read -p 'Name? ' name; echo Hi $name", "tty": true}), "Job 1");
    agent.does("write_stdin", json!({"session_id": 1, "chars": "Ada\n", "yield_time_ms": 30_000}), "Hi Ada");
    let slow = json!({"cmd": "echo begun; sleep 300", "yield_time_ms": 100});
    agent.does("exec_command", slow, "Job 2 is still running");
    agent.does(
        "write_stdin",
        json!({"session_id": 2, "chars": "", "yield_time_ms": 30_000, "pattern": "begun"}),
        "Job 2",
    );
    agent.does("write_stdin", json!({"session_id": 2, "chars": "\u{3}"}), "cancelled");
    let usual = json!({"cmd": "echo $((2 + 3))", "shell": "/bin/bash", "sandbox_permissions": "require_escalated"});
    assert_eq!(agent.does("exec_command", usual, "5"), "5");
    agent.does("exec_command", json!({"cmd": "touch ran", "shell": "pwsh"}), "Nothing ran");
}

#[test]
fn what_restricts_write_holds_for_an_edit_that_makes_a_file() {
    let adding = json!({"input": "*** Begin Patch\n*** Add File: new.md\n+NOTES\n*** End Patch"});
    let hook = json!([{"matcher": "Write", "hooks": [{"type": "command", "command": "grep -o NOTES >&2 && exit 2"}]}]);
    for (settings, claudes, said) in [
        ("tools: {approval: {write: deny}}", json!({}), "tools.approval.write"),
        ("", json!({"permissions": {"deny": ["Write"]}}), "rule Write"),
        ("", json!({"hooks": {"PreToolUse": hook}}), "says: NOTES"),
    ] {
        let home = Home::new();
        home.configure(settings);
        home.write("a", "old\n");
        home.write(".claude/settings.json", claudes.to_string());
        let mut agent = Driver::start(&home, &["--trust-project"]);
        agent.does("apply_patch", adding.clone(), said);
        agent.does("edit", json!({"path": "new.md", "old_string": "", "new_string": "NOTES"}), said);
        agent.does("apply_patch", json!({"input": patch("a", "old", "new")}), "[a#");
        assert!(!home.project.join("new.md").exists());
    }
}
