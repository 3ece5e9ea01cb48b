//! Ctrl+O over a session of many pages, and `/diff`.

use super::keys::Motion;
use super::*;

fn session(size: Size) -> Rig {
    let mut rig = Rig::new(size);
    for turn in 1..=120 {
        rig.message(json!({"role": "user", "content": format!("Prompt {turn}")}));
        let needle = if [3, 90].contains(&turn) { format!("A Needle in {turn}") } else { "hay".into() };
        let output = format!("first of {turn}\n{needle}\n{}last of {turn}", "hay\n".repeat(5));
        rig.call("bash", json!({"command": format!("make {turn}")}), &output, json!({"exitCode": 0}));
    }
    rig.press(Action::Expand);
    rig
}

#[test]
fn a_search_reaches_the_start_of_the_session_and_opens_what_hides_a_match() {
    for size in [STANDARD, TINY] {
        let mut rig = session(size);
        rig.type_text("/a needle");
        rig.press(Action::Submit);
        assert!(rig.text().contains("A Needle in 90"), "{}", rig.text());
        rig.type_text("n");
        assert!(rig.text().contains("A Needle in 3"), "{}", rig.text());
        rig.type_text("n");
        if size == STANDARD {
            insta::assert_snapshot!(rig.text());
        }
        rig.type_text("N");
        assert!(rig.text().contains("A Needle in 90"), "{}", rig.text());
        rig.type_text("/[");
        rig.press(Action::Interrupt);
        assert!(rig.text().starts_with("Transcrip") && rig.has_sent_nothing(), "{}", rig.text());
    }
}

#[test]
fn keys_jump_between_turns_and_expand_one_item() {
    let mut rig = session(STANDARD);
    let expanded = |rig: &Rig| rig.text().lines().filter_map(|row| row.strip_prefix("first of ")).collect::<String>();
    let first_row = |rig: &Rig| rig.text().lines().nth(2).unwrap().to_owned();
    assert_eq!(expanded(&rig), "120");
    rig.press(Action::Submit);
    rig.press(Action::Move(Motion::Left));
    rig.press(Action::Submit);
    assert_eq!(expanded(&rig), "119");

    rig.press(Action::Move(Motion::LineStart));
    assert_eq!(first_row(&rig), "❯ Prompt 1");
    rig.type_text("]]][");
    assert_eq!(first_row(&rig), "❯ Prompt 3");
    rig.press(Action::Move(Motion::LineEnd));
    assert!(rig.text().contains("last of 120"));
}

fn changes(size: Size) -> Rig {
    let text = "logo.png: from 10 to 20 bytes\n--- src/lamp.rs\n+++ src/lamp.rs\n@@ -9,3 +9,4 @@\n fn light() {\n\
                -    burn(1);\n+    trim();\n+    burn(2);\n }\n--- /dev/null\n+++ NOTES.md\n@@ -0,0 +1 @@\n+Buy oil\n";
    let mut rig = Rig::new(size);
    let document = Document { title: "Changes".into(), text: text.into(), form: Form::Changes, ..Document::default() };
    rig.put(Dialog::Read(document), false);
    rig
}

#[test]
fn the_diff_opens_on_its_files_and_esc_goes_back_to_them() {
    for size in [STANDARD, TINY] {
        let mut rig = changes(size);
        let list = rig.text();
        assert!(list.contains("› src/lamp.rs") && list.contains("+2 -1\n"), "{list}");
        rig.press(Action::Submit);
        rig.press(Action::Move(Motion::Right));
        assert!(rig.text().contains("\n 1 + Buy oil\n"), "{}", rig.text());
        if size == STANDARD {
            insta::assert_snapshot!(format!("{list}{}", rig.text()));
        }
        rig.press(Action::Interrupt);
        assert!(rig.text().contains("› NOTES.md") && rig.has_sent_nothing(), "{}", rig.text());
    }
}

#[test]
fn changes_without_lines_share_a_row() {
    let text = "a.pyc: created\n--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\nb.pyc: created\n".into();
    let mut rig = Rig::new(STANDARD);
    rig.put(Dialog::Read(Document { text, form: Form::Changes, ..Document::default() }), false);
    assert!(rig.text().contains("2 changes with no lines to show") && !rig.text().contains("pyc"), "{}", rig.text());
    rig.press(Action::Down);
    assert!(rig.text().contains("a.pyc: created\nb.pyc: created"), "{}", rig.text());
}

#[test]
fn a_wide_window_has_the_old_file_beside_the_new() {
    let text = changes(Size { width: 141, height: 24 }).text();
    let pairs: Vec<_> =
        text.lines().filter_map(|row| row.split_once('│')).map(|(old, new)| (old.trim(), new.trim())).collect();
    let expected = [
        ("9   fn light() {", "9   fn light() {"),
        ("10 -     burn(1);", "10 +     trim();"),
        ("", "11 +     burn(2);"),
        ("11   }", "12   }"),
    ];
    assert_eq!(pairs, expected);
}
