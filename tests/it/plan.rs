//! Plan mode.

use serde_json::json;

use crate::support::server::Reply;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

#[test]
fn the_workspace_is_refused_to_every_tool_and_child_also_after_a_resume() {
    let attempts = write("a.md", "x")
        .and_call("bash", json!({"command": "ls; touch a.md"}))
        .and_call("bash", json!({"command": "git diff --out'put'=a.md"}))
        .and_call("eval", json!({"language": "py", "code": "open('a.md', 'w')"}))
        .and_call("edit", json!({"input": "[local://plan.md#0000]\nMV a.md"}))
        .and_call("write", json!({"path": "local://../../plan.md", "content": "Trim the wick."}))
        .and_call("bash", json!({"command": "ls -a"}))
        .and_call("task", json!({"tasks": [{"task": "Write."}]}));
    let done = || Reply::text("Done.");
    let (home, server) = scripted([
        done(),
        attempts,
        write("a.md", "x"),
        done(),
        done(),
        bash("touch a.md"),
        done(),
        write("a.md", "x"),
        done(),
    ]);
    home.run(&["-p", "hello", "/plan", "go"]).succeeds();
    home.run(&["-c", "-p", "again"]).succeeds();
    let requests = server.requests();
    let refused: Vec<_> = requests[6].tool_results().iter().map(|result| result.starts_with("Refused")).collect();
    assert_eq!(refused, [true, true, true, true, true, false, false, false, true]);
    assert!(requests[3].tool_results()[0].contains("plan mode") && !home.project.join("a.md").exists());
    assert!(requests[1].extends(&requests[0]) && requests[4].tool_results()[5].contains("[local://plan.md#"));

    home.run(&["-c", "-p", "/plan approve"]).succeeds();
    let approved = &server.requests()[7];
    assert!(
        approved.extends(&requests[6])
            && approved.text().contains("<plan>\nTrim the wick.")
            && home.project.join("a.md").exists()
    );
}

#[test]
fn clearing_the_context_keeps_the_mode() {
    let (home, _server) = scripted([Reply::text("Hm."), write("a.md", "x"), Reply::text("Done.")]);
    home.run(&["-p", "/plan a lamp", "/clear", "go"]).succeeds();
    assert!(!home.project.join("a.md").exists());
}

#[test]
fn an_approved_plan_survives_compaction_and_a_fork() {
    let filler = || Reply::text((0..3000).map(|n| format!("lamp {n} ")).collect::<String>());
    let read = Reply::call("read", json!({"path": "local://p.md"}));
    let (home, server) = scripted([
        write("local://p.md", "Trim the wick."),
        filler(),
        filler(),
        filler(),
        Reply::text("Summary."),
        read,
        Reply::text("Done."),
    ]);
    home.configure("compaction: {keepRecentTokens: 0}");
    home.run(&["-p", "/plan the lamp", "/plan approve", "more", "/compact soft", "/fork", "go on"]).succeeds();
    let requests = server.requests();
    assert!(
        requests[5].text().contains("## Plan") && requests[5].text().matches("Trim the wick.").count() == 1,
        "{}",
        requests[5].text()
    );
    assert!(requests[6].tool_results()[0].contains("1:Trim the wick."));
}

#[test]
fn the_user_rejects_edits_and_approves_a_plan_for_a_fresh_context() {
    let ready = || Reply::text("Ready.");
    let (home, server) = scripted([
        write("local://p.md", "Burn it."),
        ready(),
        write("local://p.md", "Trim it."),
        ready(),
        Reply::text("Carried out."),
    ]);
    let mut terminal = Terminal::open(&home, &[]);
    terminal.press("\x1bP");
    terminal.wait_for("· plan ·");
    terminal.enter("an old wish", "a approves");
    terminal.press("r");
    terminal.wait_for("What should change?");
    terminal.enter("Too hot.", "Trim it.");
    terminal.wait_for("a approves");
    terminal.press("e");
    terminal.wait_for("Ctrl+S");
    terminal.press("Gently. \x13");
    terminal.wait_for("a approves");
    terminal.press("f");
    terminal.wait_for("Carried out.");
    let requests = server.requests();
    assert!(requests[2].text().contains("I reject this plan. Too hot."));
    let fresh = requests[4].text();
    assert!(fresh.contains("Gently.") && fresh.contains("Trim it.") && !fresh.contains("an old wish"), "{fresh}");
}
