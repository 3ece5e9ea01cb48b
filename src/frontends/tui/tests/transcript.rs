//! Folding and expanding, the todo list, links and symbols.

use super::*;
use crate::config::keys::{HYPERLINKS, SYMBOL_PRESET, SymbolPreset};

fn numbered(what: &str, count: usize) -> String {
    (1..=count).map(|n| format!("{what} {n}\n\n")).collect()
}

fn result(name: &str, text: &str, details: Value) -> Value {
    json!({"role": "toolResult", "toolCallId": name, "toolName": name, "content": text, "details": details})
}

fn todo(statuses: &[&str]) -> Value {
    let task = |(n, status)| json!({"content": format!("Task {n}"), "status": status});
    let tasks: Vec<_> = statuses.iter().enumerate().map(task).collect();
    result("todo", "", json!({"phases": [{"name": "Work", "tasks": tasks}]}))
}

fn restyle(rig: &mut Rig, settings: Settings) {
    let dirs = Dirs { cwd: "/none".into(), home: "/none".into(), agent: "/none".into() };
    rig.screen.restyle(Appearance::new(dirs, Arc::new(settings)).refresh().unwrap().0);
}

#[test]
fn what_is_folded_is_whole_under_ctrl_o() {
    for size in [STANDARD, Size { width: 20, height: 6 }] {
        let mut rig = Rig::new(size);
        rig.message(json!({"role": "custom", "customType": "compactionSummary", "content": "The story so far"}));
        rig.event(Event::Delta(Delta::Thinking { content_index: 0, delta: numbered("thought", 20) }));
        assert!(rig.text().contains("thought 20") && !rig.text().contains("thought 9"), "{}", rig.text());
        rig.message(
            json!({"role": "assistant", "content": [{"type": "thinking", "thinking": numbered("thought", 20)}]}),
        );
        rig.message(result("read", &numbered("source", 9), json!({"summary": "18 lines"})));
        rig.message(result("bash", &numbered("output", 9), json!({"exitCode": 0})));
        rig.say("Still arriving");
        let folded = rig.text();
        rig.press(Action::Expand);
        assert!(rig.text().contains("output 9\n\nStill arriving\n"), "{}", rig.text());
        if size == STANDARD {
            insta::assert_snapshot!(format!("{folded}────\n{}", rig.text()));
        }
        rig.type_text("a");
        let mut seen = String::new();
        for _ in 0..40 {
            seen += &rig.text();
            rig.press(Action::PageUp);
        }
        assert!(["thought 9\n", "source 1\n", "output 1\n"].iter().all(|line| seen.contains(line)));
        rig.press(Action::PageDown);
        rig.type_text("s");
        assert!(rig.text().contains("The story so far"), "{}", rig.text());
        rig.press(Action::Expand);
        assert_eq!(rig.text(), folded);
    }
}

#[test]
fn hidden_reasoning_is_still_under_ctrl_o() {
    let mut rig = Rig::new(STANDARD);
    rig.press(Action::ToggleThinking);
    rig.message(json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "In private"}]}));
    assert!(!rig.text().contains("In private"));
    rig.press(Action::Expand);
    assert!(rig.text().contains("In private"));
}

#[test]
fn the_open_tasks_stay_above_the_draft_until_all_are_closed() {
    let mut rig = Rig::new(STANDARD);
    let mut update = |statuses: &[&str]| {
        let result = todo(statuses);
        rig.event(Event::Todos(serde_json::from_value(result["details"]["phases"].clone()).unwrap()));
        rig.message(result);
        rig.text()
    };
    update(&["in_progress", "pending", "pending", "pending", "pending"]);
    let text = update(&["completed", "pending", "in_progress", "pending", "pending"]);
    assert!(text.contains("  Todo · 4 of 5 left\n  ▸ Task 2\n  ☐ Task 1\n  ☐ Task 3\n\n❯"), "{text}");
    assert_eq!(text.matches("● todo").count(), 1);
    update(&["completed", "abandoned"]);
    let text = update(&["completed", "abandoned"]);
    assert!(!text.contains("Todo") && text.matches("● todo").count() == 2, "{text}");
}

#[test]
fn neighbouring_lookups_share_a_row_that_fits() {
    let wide = "● read src/lamp.rs, src/wick.rs, src/oil.rs · grep fn trim in src";
    for (width, row) in
        [(80, wide), (50, "● read lamp.rs, wick.rs, oil.rs · grep fn trim"), (34, "● read lamp.rs +2 · grep fn trim")]
    {
        let mut rig = Rig::new(Size { width, height: 24 });
        for path in ["src/lamp.rs", "src/wick.rs", "src/lamp.rs", "src/oil.rs"] {
            rig.call("read", json!({"path": path}), "", json!({"summary": "9 lines"}));
        }
        rig.call("grep", json!({"pattern": "fn trim", "path": "src"}), "", json!({"summary": "1 match"}));
        let before = rig.text();
        rig.message(json!({"role": "toolResult", "toolName": "read", "content": "No such file", "isError": true}));
        for text in [before, rig.text()] {
            assert!(text.contains(&format!("\n{row}\n\n")) && text.matches('●').count() == 1, "{text}");
        }
        assert!(rig.text().contains("✗ read\nNo such file"));
    }
}

#[test]
fn a_write_shows_its_path_and_its_latest_lines_while_it_streams() {
    for size in [STANDARD, TINY] {
        let mut rig = Rig::new(size);
        rig.event(Event::AgentStart);
        rig.event(Event::Delta(Delta::ToolcallStart { content_index: 0, name: "write".into() }));
        let lines: String = (1..=30).map(|n| format!(r"wick({n})\n")).collect();
        let delta = format!(r#"{{"path":"src/lamp.py","content":"{lines}oil"#);
        rig.event(Event::Delta(Delta::Toolcall { content_index: 0, delta }));
        assert!(rig.text().contains(" 31 + oil\n"), "{}", rig.text());
        if size == STANDARD {
            insta::assert_snapshot!(rig.text());
        }
        rig.message(json!({"role": "assistant", "stopReason": "aborted"}));
        assert!(!rig.text().contains("oil"), "{}", rig.text());
    }
}

#[test]
fn prompts_failures_and_changed_lines_are_tinted_to_the_edge_without_padding() {
    let mut rig = Rig::new(Size { width: 20, height: 24 });
    rig.screen.restyle(theme::Palette::of_built_in("dark"));
    rig.message(json!({"role": "user", "content": "go"}));
    let diff = "@@ -1,2 +1,3 @@\n same\n-old\n+fills the row15\n+runs over the edge of it\n";
    rig.call("edit", json!({"path": "a"}), "", json!({"diff": diff}));
    rig.call("bash", json!({"command": "make"}), "why", json!({"exitCode": 2}));
    let screen = rig.terminal.screen();
    let is_tinted = |row: usize| screen.cell(row as u16, 19).unwrap().bgcolor() != vt100::Color::Default;
    let rows = screen.rows(0, 20).enumerate().filter(|(row, _)| is_tinted(*row));
    let tinted: Vec<_> = rows.map(|(_, text)| text).collect();
    assert_eq!(
        tinted,
        ["❯ go", " 2 - old", " 2 + fills the row15", " 3 + runs over the e", "dge of it", "✗ bash make · exit 2"]
    );
}

#[test]
fn findings_are_markdown() {
    let mut rig = Rig::new(STANDARD);
    let findings = format!("## Review\n\n{}", "**P1 No oil** `lamp.rs:3`\n\n".repeat(11));
    rig.message(json!({"role": "custom", "customType": REVIEW_NOTE, "content": findings, "display": true}));
    assert!(rig.text().contains("P1 No oil lamp.rs:3\n\n❯") && !rig.text().contains(['*', '…']), "{}", rig.text());
}

#[test]
fn only_a_whole_visible_web_address_is_a_link() {
    let mut rig = Rig::new(STANDARD);
    let mut settings = Settings::default();
    settings.set(HYPERLINKS, "always".into());
    restyle(&mut rig, settings);
    let text = "[docs](https://a.b/c) <http://d.e> [x](file:///f) [y](https://g&#27;h)\n\n|a|\n|-|\n|<https://i.j>|";
    let written = rig.message(json!({"role": "assistant", "content": [{"type": "text", "text": text}]}));
    let targets = written.split("\x1b]8;;").skip(1).map(|rest| rest.split_once("\x1b\\").unwrap().0);
    assert_eq!(targets.collect::<Vec<_>>(), ["https://a.b/c", "", "http://d.e", ""]);
    assert!(rig.text().contains("docs (https://a.b/c) http://d.e x (file:///f)"));
}

#[test]
fn the_ascii_preset_changes_the_marks_and_not_the_words() {
    let mut rig = Rig::new(Size { width: 80, height: 50 });
    let mut settings = Settings::default();
    settings.set(SYMBOL_PRESET, Some(SymbolPreset::Ascii));
    restyle(&mut rig, settings);
    rig.event(Event::AgentStart);
    rig.message(todo(&["completed", "in_progress", "pending", "abandoned"]));
    rig.message(result("bash", &(numbered("output", 9) + "● ─ …"), json!({"exitCode": 1})));
    rig.say("- item\n> quote\n\n```\ncode\n```\n● ─ …");
    let text = rig.text();
    assert!(text.matches("● ─ …").count() == 2 && text.replace("● ─ …", "").is_ascii(), "{text}");
}
