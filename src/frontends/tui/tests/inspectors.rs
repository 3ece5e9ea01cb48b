//! The screens of `/context` and `/instructions`.

use super::*;
use crate::protocol::dialog::{Document, Draft};
use crate::protocol::report::ContextReport;

const TINY: Size = Size { width: 20, height: 6 };

fn shown(size: Size, event: Event) -> String {
    let mut rig = Rig::new(size);
    rig.event(event);
    rig.text()
}

#[test]
fn the_window_is_drawn_by_category() {
    let draw = |size| {
        shown(
            size,
            Event::Context(ContextReport {
                model: "acme/m".into(),
                window: 200_000,
                used: 90_000,
                categories: vec![("Tools".into(), 2000), ("Summary".into(), 8000), ("Tool results".into(), 80_000)],
                threshold: Some(170_000),
                cache_hit_rate: Some(0.93),
                last_break: Some("compaction".into()),
            }),
        )
    };
    insta::assert_snapshot!(draw(STANDARD));
    // The report is printed, so its start has scrolled away.
    assert!(draw(TINY).replace('\n', "").contains("compaction"), "{}", draw(TINY));
}

#[test]
fn a_file_is_read_with_its_actions() {
    let draw = |size| {
        let document = Document {
            title: "AGENTS.md".into(),
            text: "Run the test.".into(),
            actions: vec![('e', "edits".into())],
            ..Document::default()
        };
        shown(size, Event::Asked(Asked { id: QuestionId(1), dialog: Dialog::Read(document), is_shared: false }))
    };
    insta::assert_snapshot!(draw(STANDARD));
    assert!(draw(TINY).contains("Run the test."));
}

#[test]
fn a_file_is_edited_under_its_byte_count() {
    let draw = |size| {
        let draft = Draft { title: "AGENTS.md".into(), text: "Run the test.".into(), limit: 100, budget: Some(10) };
        shown(size, Event::Asked(Asked { id: QuestionId(1), dialog: Dialog::Edit(draft), is_shared: false }))
    };
    insta::assert_snapshot!(draw(STANDARD));
    assert!(draw(TINY).contains("13 bytes") && draw(TINY).contains("Run the test."));
}
