use serde_json::{Value, json};

use super::schema::{Surplus, fit};
use super::*;

const PATCH: &str = "*** Begin Patch\n*** Add File: a\n+it's $HOME\n*** End Patch";

fn translated(name: &str, arguments: &Value) -> Result<Value, String> {
    let call = ToolCall { name: name.into(), arguments: arguments.as_object().unwrap().clone(), ..ToolCall::default() };
    let translation = unwrap_gateway(&call).and_then(translate);
    translation.map(|it| json!([it.tool, it.arguments])).map_err(|error| error.0)
}

/// Each row is a tool and its arguments, as they are sent and then as they are meant.
#[track_caller]
fn check(rows: Value) {
    for row in rows.as_array().unwrap() {
        assert_eq!(translated(row[0].as_str().unwrap(), &row[1]), Ok(json!([row[2], row[3]])), "{row}");
    }
}

#[test]
fn a_range_of_lines_is_an_offset_and_a_limit() {
    check(json!([
        ["Read", {"file_path": "a", "offset": 700, "limit": 20}, "read", {"path": "a", "offset": 700, "limit": 20}],
        ["functions.read:0", {"filePath": "a"}, "read", {"path": "a"}],
        ["read_file", {"file_path": "a", "start_line": 2, "end_line": "4"}, "read", {"path": "a", "offset": 2, "limit": 3}],
        ["str_replace_editor", {"command": "view", "path": "a", "view_range": [3, -1]}, "read", {"path": "a", "offset": 3}],
        ["ls", {}, "read", {"path": "."}],
        ["Skill", {"skill": "pdf"}, "read", {"path": "skill://pdf"}],
        ["web_fetch", {"prompt": "See https://a.example/b."}, "read", {"path": "https://a.example/b", "prompt": "See https://a.example/b."}],
    ]));
}

#[test]
fn searches_keep_their_meaning() {
    check(json!([
        [
            "Grep", {"pattern": "a", "-i": true, "-n": true, "-A": 5, "-B": "2", "glob": "*.js, *.{ts,tsx}", "head_limit": 0},
            "grep", {"pattern": "a", "case": false, "context": 5, "glob": "*.js;*.{ts,tsx}"}
        ],
        [
            "grep", {"pattern": "a", "type": "rust", "output_mode": "files_with_matches", "offset": 20, "i": "Finding"},
            "grep", {"pattern": "a", "glob": "*.rs", "output": "files", "skip": 20, "i": "Finding"}
        ],
        [
            "grep_search", {"pattern": "a.b", "fixed_strings": true, "dir_path": "src", "include_pattern": "my file.c", "no_ignore": true},
            "grep", {"pattern": r"a\.b", "path": "src", "glob": "my file.c", "case": false, "gitignore": false}
        ],
        ["grep", {"pattern": "a", "paths": ["b", "c"], "ignoreCase": false}, "grep", {"pattern": "a", "path": "b;c", "case": true}],
        ["grep", {"pattern": "a", "type": "lamp", "offset": 3}, "grep", {"pattern": "a", "type": "lamp", "offset": 3}],
        ["WebSearch", {"query": "a", "blocked_domains": ["b.example"], "num_search_results": 3}, "web_search", {"query": "a -site:b.example", "limit": 3}],
        ["Glob", {"pattern": "*.rs", "path": "src/"}, "glob", {"path": "src/**/*.rs"}],
        ["find", {"pattern": "a/*.rs", "path": "src", "limit": 5}, "glob", {"path": "src/a/*.rs", "limit": 5}],
        ["glob", {"pattern": "a;b", "path": "src"}, "glob", {"path": "src/**/a;src/**/b"}],
        ["glob", {"pattern": "**/*.py", "path": ""}, "glob", {"path": "**/*.py"}],
    ]));
}

#[test]
fn commands_keep_their_folder_and_their_words() {
    check(json!([
        ["bash", {"command": "rm -r build", "workdir": "sub"}, "bash", {"command": "rm -r build", "cwd": "sub"}],
        ["functions.bash", {"command": "a", "cwd": "", "workdir": "sub"}, "bash", {"command": "a", "cwd": "sub"}],
        [
            "exec_command", {"cmd": "a", "tty": true, "login": false, "sandbox_permissions": "require_escalated"},
            "bash", {"command": "a", "pty": true, "unsandboxed": true, "yield_time_ms": 10_000}
        ],
        ["shell", {"command": ["bash", "-lc", "a | b"], "timeout_ms": 1500}, "bash", {"command": "a | b", "shell": "bash", "timeout": 1.5}],
        ["shell", {"command": ["echo", "a; it's", "~"]}, "bash", {"command": r"echo 'a; it'\''s' '~'"}],
        ["bash", {"command": "[ -f a ]"}, "bash", {"command": "[ -f a ]"}],
        ["run_shell_command", {"command": "a", "is_background": true, "dir_path": "b"}, "bash", {"command": "a", "async": true, "cwd": "b"}],
        ["write_stdin", {"session_id": 1, "chars": "y\n", "yield_time_ms": 2000}, "jobs", {"op": "send", "id": 1, "text": "y\n", "timeout": 2.0}],
        ["write_stdin", {"session_id": 1, "chars": ""}, "jobs", {"op": "wait", "id": 1, "timeout": 5.0}],
        ["TaskOutput", {"task_id": "1", "timeout": 2000}, "jobs", {"op": "wait", "id": "1", "timeout": 2.0}],
        ["KillShell", {"shell_id": "1"}, "jobs", {"op": "cancel", "id": "1"}],
    ]));
    let twice = translated("bash", &json!({"command": "a", "cwd": "b", "workdir": "c"}));
    assert!(twice.unwrap_err().contains("`cwd` is given twice"));
}

#[test]
fn only_a_time_out_that_is_plainly_in_milliseconds_is_divided() {
    let seconds = |name, timeout: u64| translated(name, &json!({"timeout": timeout})).unwrap()[1]["timeout"].as_f64();
    for kept in [0, 30, 600, 1000, 1800, 3000, 3600, 5400, 7200, 18_000, 86_400] {
        assert_eq!(seconds("bash", kept), Some(kept as f64));
    }
    for divided in [5000, 10_000, 30_000, 120_000, 180_000, 3_600_000] {
        assert_eq!(seconds("bash", divided), Some(divided as f64 / 1000.0));
    }
    assert_eq!([seconds("Bash", 2000), seconds("Bash", 30)], [Some(2.0), Some(30.0)]);
}

#[test]
fn a_patch_in_a_command_is_an_edit() {
    let quoted = crate::shell::quoted(PATCH);
    for (command, cwd, path) in [
        (json!(format!("apply_patch <<'EOF'\n{PATCH}\nEOF\n")), "", "a"),
        (json!(format!("applypatch << PATCH\n{PATCH}")), "sub", "sub/a"),
        (json!(format!("cd 'my dir' && apply_patch <<\"EOF\"\n{PATCH}\nEOF")), "sub", "sub/my dir/a"),
        (json!(format!("cd ~/b && apply_patch <<EOF\n{PATCH}\nEOF")), ".", "~/b/a"),
        (json!(format!("cat <<'EOF' | apply_patch\n{PATCH}\nEOF")), "", "a"),
        (json!(format!("apply_patch {quoted}")), "", "a"),
        (json!(["apply_patch", PATCH]), "", "a"),
        (json!(["bash", "-lc", format!("apply_patch <<'EOF'\n{PATCH}\nEOF")]), "", "a"),
    ] {
        let mut meant = json!({"input": PATCH.replace("File: a", &format!("File: {path}"))});
        if let Some((folder, _)) = path.rsplit_once('/') {
            meant["within"] = folder.into();
        }
        check(json!([["bash", {"command": command, "workdir": cwd, "timeout": 5}, "edit", meant]]));
    }
    for shared in [
        format!("apply_patch <<'EOF'\n{PATCH}\nEOF\npytest"),
        format!("apply_patch <<'EOF' && pytest\n{PATCH}\nEOF"),
        format!("rm b; apply_patch <<'EOF'\n{PATCH}\nEOF"),
        format!("apply_patch {quoted} && echo 'done'"),
    ] {
        assert!(
            translated("bash", &json!({"command": shared})).unwrap_err().contains("Send the patch alone"),
            "{shared}"
        );
    }
    let about_patches = json!({"command": format!("cat > doc <<'DOC'\napply_patch <<EOF\n{PATCH}\nEOF\nDOC")});
    check(json!([["bash", about_patches, "bash", about_patches]]));
}

#[test]
fn edits_keep_their_text() {
    let update = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-x\n+y\n*** End Patch";
    check(json!([
        [
            "replace", {"file_path": "a", "instruction": "Rename", "old_string": "x", "new_string": "", "allow_multiple": true},
            "edit", {"path": "a", "old_string": "x", "new_string": "", "replace_all": true}
        ],
        [
            "edit", {"path": "a", "edits": "[{\"oldText\": \"x\ny\", \"newText\": \"\"}]"},
            "edit", {"path": "a", "edits": [{"old_string": "x\ny", "new_string": ""}]}
        ],
        ["edit", {"path": "a", "edits": [{"rename": "b", "diff": "@@\n-x\n+y\n"}]}, "edit", {"input": update}],
        ["apply_patch", {"command": ["apply_patch", update]}, "edit", {"input": update}],
        ["edit", {"path": "a", "edits": {"file_path": "a", "oldText": "x"}}, "edit", {"path": "a", "edits": [{"old_string": "x"}]}],
        ["write", {"path": "a", "append": false}, "write", {"path": "a"}],
        ["apply_patch", {"patchText": update}, "edit", {"input": update}],
        ["str_replace_editor", {"command": "create", "path": "a", "file_text": ""}, "write", {"path": "a", "content": ""}],
    ]));
}

#[test]
fn lists_questions_and_subagents_are_ours() {
    let todos = json!({"op": "init", "todos": [{"content": "a", "status": "completed"}]});
    check(json!([
        ["TodoWrite", {"todos": [{"content": "a", "status": "completed", "activeForm": "b"}]}, "todo", todos],
        ["update_plan", {"plan": [{"step": "a", "status": "completed"}]}, "todo", todos],
        ["update_plan", {"plan": [{"step": "a"}, {"step": "a"}]}, "todo", {"op": "init", "todos": [{"content": "a"}, {"content": "a (2)"}]}],
        ["write_todos", {"todos": [{"description": "a", "status": "done"}]}, "todo", todos],
        [
            "AskUserQuestion", {"questions": [{"question": "a", "header": "b", "multiSelect": true}]},
            "ask", {"questions": [{"question": "a", "multi": true}]}
        ],
        [
            "Agent", {"prompt": "a", "subagent_type": "Explore", "isolation": "worktree", "run_in_background": false, "model": "haiku"},
            "task", {"tasks": [{"task": "a", "agent": "Explore", "isolated": true}], "async": false, "model": "haiku"}
        ],
    ]));
}

#[test]
fn wrapped_arguments_are_unwrapped() {
    check(json!([
        ["use", {"tool": "jobs", "op": "list"}, "jobs", {"op": "list"}],
        ["use", {"tool": "jobs", "args": {"op": "wait"}, "id": 1, "i": "Waiting"}, "jobs", {"op": "wait", "id": 1}],
        ["use", {"name": "jobs", "arguments": "{\"op\": \"list\"}"}, "jobs", {"op": "list"}],
        ["use", {"tool": "debug", "action": "launch", "args": ["-v"]}, "debug", {"action": "launch", "args": ["-v"]}],
    ]));
    assert!(translated("use", &json!({"tool": "jobs", "args": {"id": 1}, "id": 2})).is_err());
}

#[test]
fn a_value_changes_type_only_where_it_has_one_reading() {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    let optional = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
    for (schema, given, expected) in [
        (json!({"type": "integer"}), json!(" 20"), json!(20)),
        (json!({"type": "integer"}), json!(20.0), json!(20)),
        (json!({"type": "integer"}), json!("2.5"), json!("2.5")),
        (json!({"type": "number"}), json!("123456789012345678901234"), json!("123456789012345678901234")),
        (json!({"type": "boolean"}), json!("False"), json!(false)),
        (json!({"type": "boolean"}), json!("no"), json!("no")),
        (json!({"type": "string"}), json!(7), json!("7")),
        (json!({"type": "string"}), json!(1.10), json!(1.10)),
        (json!({"type": "string"}), json!("[1]"), json!("[1]")),
        (json!({"type": ["string", "integer"]}), json!("7"), json!("7")),
        (json!({}), json!("7"), json!("7")),
        (optional.clone(), json!("7"), json!(7)),
        (optional, json!("null"), json!(null)),
        (strings.clone(), json!("[\"a\", 1]"), json!(["a", "1"])),
        (json!({"type": "array", "items": {"type": "object"}}), json!(["None"]), json!(["None"])),
        (strings.clone(), json!("a"), json!(["a"])),
        (strings.clone(), json!("a, b"), json!("a, b")),
        (strings, json!("[\"a\""), json!("[\"a\"")),
        (json!({"$ref": "#/$defs/point"}), json!("{\"x\": \"1\"}"), json!({"x": 1})),
        (json!({"$ref": "#/$defs/circle"}), json!("1"), json!("1")),
    ] {
        let point = json!({"type": "object", "properties": {"x": {"type": "integer"}}});
        let definitions = json!({"point": point, "circle": {"$ref": "#/$defs/circle"}});
        let mut arguments = Arguments::from_iter([("a".into(), given)]);
        fit(&mut arguments, &json!({"properties": {"a": schema}, "$defs": definitions}));
        assert_eq!(arguments["a"], expected, "{schema}");
    }
}

#[test]
fn what_a_schema_does_not_declare_is_taken_out_and_listed() {
    let item = json!({"type": "object", "properties": {"full_page": {"type": "boolean"}}});
    let open = json!({"type": "object", "additionalProperties": true});
    let schema = json!({"properties": {"items": {"type": "array", "items": item}, "free": open}});
    let given = json!({"items": [{"fullPage": true, "dry": false}], "free": {"i": 1}, "i": "Why", "unused": null});
    let mut arguments = given.as_object().unwrap().clone();
    assert_eq!(
        fit(&mut arguments, &schema),
        Surplus { labels: vec!["i".into()], unknown: vec!["items[0].dry".into()] }
    );
    assert_eq!(json!(arguments), json!({"items": [{"full_page": true}], "free": {"i": 1}}));
}

#[test]
fn raw_line_breaks_are_taken_but_no_cut_text_is() {
    let written = "{\n\t\"command\": \"echo \\\"a\\\\\"\n, \"b\": \"one\r\n\ttwo\"}";
    let expected = json!({"command": "echo \"a\\", "b": "one\r\n\ttwo"});
    for text in [written.into(), json!(written).to_string()] {
        assert_eq!(json!(json::arguments(&text).unwrap()), expected);
    }
    assert_eq!(json::arguments(PATCH).unwrap()["input"], PATCH);
    assert!(json::arguments("null").unwrap().is_empty());
    for text in [written, PATCH] {
        assert!((0..text.len()).all(|length| json::arguments(&text[..length]).is_err()));
    }
    assert!(json::arguments(r#"{"b": [{"a": 1, "a": 2}]}"#).unwrap_err().to_string().contains("`a` is given twice"));
}
