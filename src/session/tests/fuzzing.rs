//! Journals that were damaged in ways that still parse.

use super::*;
use crate::base::fuzz;

#[test]
fn a_fuzzed_journal_opens_and_grows_or_is_refused() {
    let mut fixture = Fixture::new();
    fixture.store.saves = false;
    let path = fixture.folder.path().join("fuzzed.jsonl");
    fuzz::run(&[include_str!("every_entry.jsonl")], |input| {
        fs::write(&path, input).unwrap();
        let Ok(mut session) = Session::fork(&fixture.store, &path) else { return };
        session.set_reader(Reader { api: "openai-responses", provider: "a".into(), pages: (9, 9999) }).unwrap();
        drop((session.model(), session.thinking(), session.todos(), session.labels(), session.latest_undo()));
        drop((session.context().tokens(100), session.outline(|_, _| true), session.plan_note()));
        for position in session.all_positions() {
            drop((session.message_at(position), session.entry_at(position), session.receipt_at(position)));
            drop((session.left_behind(session.destination(position)), session.checkpoint_at(position)));
        }
        say(&mut session, "after");
        assert_eq!(text_of(session.context().messages.last().unwrap().parts()), "after");
    });
}
