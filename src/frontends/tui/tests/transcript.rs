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
        assert!(rig.text().ends_with("Still arriving\n"), "{}", rig.text());
        if size == STANDARD {
            insta::assert_snapshot!(format!("{folded}────\n{}", rig.text()));
        }
        let mut seen = String::new();
        for _ in 0..30 {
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
    let filler = std::iter::repeat_n(json!({"role": "user", "content": "more"}), 300);
    let list = todo(&["completed", "pending", "in_progress", "pending", "pending"]);
    let transcript = serde_json::from_value([list].into_iter().chain(filler).collect()).unwrap();
    rig.event(Event::Opened { header: serde_json::from_value(json!({"id": "s"})).unwrap(), transcript });
    assert!(rig.text().contains("  Todo · 4 of 5 left\n  ▸ Task 2\n  ☐ Task 1\n  ☐ Task 3\n\n❯"), "{}", rig.text());
    rig.message(todo(&["completed", "abandoned"]));
    assert!(!rig.text().contains("Todo"));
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
