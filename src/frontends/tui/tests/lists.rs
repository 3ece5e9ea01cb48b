//! Lists that the session feeds.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch;

use super::*;
use crate::protocol::listing::{Feed, Heading, Key, Listing, Rows, Search, Signal};

#[derive(Default)]
struct Counted(AtomicUsize);

impl Rows for Counted {
    fn row(&self, id: usize) -> Choice {
        self.0.fetch_add(1, Ordering::Relaxed);
        Choice::new(format!("Lamp {id} \x1b[2J{}", "界".repeat(id % 3 * 20)), "2 h ago")
    }

    fn preview(&self, id: usize) -> String {
        format!("❯ trim wick {id}\x1b]0;x\x07\n\n{}", "and then the oil ".repeat(9))
    }
}

struct Fed {
    rows: Arc<Counted>,
    signals: mpsc::UnboundedReceiver<Signal>,
    results: watch::Sender<Option<(Search, Listing)>>,
}

impl Fed {
    fn open(rig: &mut Rig) -> Self {
        let ((sender, signals), (results, receiver)) = (mpsc::unbounded_channel(), watch::channel(None));
        let keys = &[(Key::Choose, "goes"), (Key::Label, "labels"), (Key::Cycle, "view")];
        let heading = Heading { title: "Tree", placeholder: "type to search", keys, search: Search::default() };
        rig.event(Event::Browse(Feed { heading, signals: sender, results: receiver }));
        let fed = Self { rows: Arc::default(), signals, results };
        fed.list(rig, 0..40_000);
        fed
    }

    fn list(&self, rig: &mut Rig, ids: std::ops::Range<usize>) {
        let (rows, status) = (self.rows.clone(), format!("{} rows", ids.len()));
        let listing = Listing { rows, ids: ids.collect(), cursor: Some(30_000), status, is_partial: false };
        self.results.send_replace(Some((Search::default(), listing)));
        rig.event(Event::Listed);
    }
}

#[test]
fn a_fed_list_reads_only_the_rows_in_view_and_keeps_its_cursor_as_more_arrive() {
    let mut rig = Rig::new(STANDARD);
    let mut fed = Fed::open(&mut rig);
    rig.press(Action::Up);
    rig.press(Action::Up);
    insta::assert_snapshot!(rig.text());
    assert_eq!(fed.rows.0.load(Ordering::Relaxed), 12);
    fed.list(&mut rig, 100..50_000);
    rig.type_text("L");
    assert_eq!(fed.signals.try_recv(), Ok(Signal::Pressed(Key::Label, Some(29_998))));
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
        let signals: Vec<_> = std::iter::from_fn(|| fed.signals.try_recv().ok()).collect();
        assert_eq!(signals, [searched("x"), searched("xL"), Signal::Pressed(Key::Choose, None)]);
    }
}
