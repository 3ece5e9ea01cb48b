//! The one-line field, and what the panels need of a picker.

use super::*;

fn ask_for_key(size: Size) -> (Rig, QuestionId) {
    let mut rig = Rig::new(size);
    let field = Field {
        title: "API key for acme".into(),
        help: "It is checked and stored.".into(),
        problem: "acme refused that key.".into(),
        secret: true,
        ..Field::default()
    };
    let answer = rig.put(Dialog::Input(field), false);
    (rig, answer)
}

#[test]
fn a_secret_is_shown_as_dots_and_reaches_only_its_asker() {
    let (mut rig, answer) = ask_for_key(STANDARD);
    rig.app.on_gesture(&Gesture::Pasted(" sk-hidden!\n".into()), rig.now);
    assert!(!rig.draw().contains("hidden"));
    rig.press(Action::Delete(keys::Motion::Left));
    insta::assert_snapshot!(rig.text(), @r"
    API key for acme  Enter accepts · Esc goes back
    ❯ •••••••••

    acme refused that key.

    It is checked and stored.
    ");
    rig.press(Action::Submit);
    assert_eq!(rig.responses(answer), [Some(Response::Text("sk-hidden".into()))]);
    rig.press(Action::Up);
    assert!(!rig.text().contains("hidden") && rig.has_sent_nothing());
}

#[test]
fn a_tiny_window_shows_the_field_and_its_problem() {
    let (mut rig, _answer) = ask_for_key(Size { width: 20, height: 6 });
    rig.type_text(&"k".repeat(108));
    let text = rig.text();
    assert!(["API key for acme", "•", "acme refused"].iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn a_description_that_is_cut_is_given_whole_below_the_list() {
    let description = "true (default) · Hide the history before a compaction when a transcript is printed afresh.";
    for (size, is_whole) in [(STANDARD, true), (Size { width: 20, height: 6 }, false)] {
        let mut rig = Rig::new(size);
        let choices = vec![Choice::new("display.collapseCompacted", description)];
        rig.put(Dialog::Pick(Picker { title: "Settings".into(), choices, current: None, cursor: None }), false);
        let text = rig.text().replace('\n', " ");
        assert!(text.contains("› display.") && text.contains(description) == is_whole, "{text}");
    }
}
