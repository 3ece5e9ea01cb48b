//! Lists that the session feeds.

use std::ops::Range;

use super::*;
use crate::protocol::listing::{Heading, Key, Listing, Page, Search, Signal, Update};

/// The session's side of a list whose ids are `ids`.
struct Fed {
    id: QuestionId,
    ids: Range<usize>,
    /// What the interface has said, apart from asking for rows.
    signals: Vec<Signal>,
    most_fetched: usize,
}

impl Fed {
    fn open(rig: &mut Rig) -> Self {
        let heading = Heading::new(
            "Tree",
            "type to search",
            &[(Key::Choose, "goes"), (Key::Label, "labels"), (Key::Cycle, "view")],
        );
        let mut fed =
            Self { id: rig.put(Dialog::Browse(heading), false), ids: 0..0, signals: Vec::new(), most_fetched: 0 };
        fed.list(rig, 0..40_000);
        fed
    }

    fn list(&mut self, rig: &mut Rig, ids: Range<usize>) {
        self.ids = ids.clone();
        let listing = Listing {
            status: format!("{} rows", ids.len()),
            ids: ids.collect(),
            cursor: Some(30_000),
            is_partial: false,
        };
        rig.event(Event::Fed(self.id, Feed::List(Update::Found(Search::default(), listing, Page::default()))));
        self.serve(rig);
    }

    fn serve(&mut self, rig: &mut Rig) {
        for response in rig.responses(self.id) {
            match response {
                Some(Response::List(Signal::Fetch { places, selected })) => {
                    self.most_fetched = self.most_fetched.max(places.len());
                    let row =
                        |id| (id, Choice::new(format!("Lamp {id} \x1b[2J{}", "界".repeat(id % 3 * 20)), "2 h ago"));
                    let rows = places.map(|place| row(self.ids.start + place)).collect();
                    let id = self.ids.start + selected;
                    let preview = format!("❯ trim wick {id}\x1b]0;x\x07\n\n{}", "and then the oil ".repeat(9));
                    rig.event(Event::Fed(self.id, Feed::List(Update::Fetched(Page { rows, preview: Some(preview) }))));
                }
                Some(Response::List(signal)) => self.signals.push(signal),
                other => panic!("{other:?}"),
            }
        }
    }
}

#[test]
fn a_fed_list_reads_only_the_rows_in_view_and_keeps_its_cursor_as_more_arrive() {
    let mut rig = Rig::new(STANDARD);
    let mut fed = Fed::open(&mut rig);
    rig.press(Action::Up);
    rig.press(Action::Up);
    fed.serve(&mut rig);
    insta::assert_snapshot!(rig.text());
    // The twelve in view, and as many on each side.
    assert_eq!(fed.most_fetched, 36);
    fed.list(&mut rig, 100..50_000);
    rig.type_text("L");
    fed.serve(&mut rig);
    assert_eq!(fed.signals, [Signal::Pressed(Key::Label, Some(29_998))]);
}

#[test]
fn enter_before_a_result_names_no_stale_row_in_any_window() {
    for (width, height) in [(20, 6), (5, 24), (3, 2)] {
        let mut rig = Rig::new(Size { width, height });
        let mut fed = Fed::open(&mut rig);
        assert!(width != 20 || rig.text().contains("› Lamp 30000"), "{}", rig.text());
        rig.type_text("xL");
        rig.press(Action::Submit);
        let searched = |text: &str| Signal::Search(Search { text: text.into(), view: 0 });
        fed.serve(&mut rig);
        assert_eq!(fed.signals, [searched("x"), searched("xL"), Signal::Pressed(Key::Choose, None)]);
    }
}
