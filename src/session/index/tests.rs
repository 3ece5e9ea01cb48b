use serde_json::json;

use super::*;

/// A random tree, beside the plain list of its parents.
#[test]
fn a_long_tree_reads_back_the_same_whether_scanned_or_appended() {
    let mut random = fastrand::Rng::with_seed(1);
    let count: Position = 10_000;
    let mut appended = Index::default();
    let mut journal = String::new();
    let mut entries = Vec::new();
    for position in 0..count {
        let parent = match random.u32(..200) {
            0 if position > 0 => Some(position - random.u32(1..=position.min(50))),
            1 if position % 7 == 0 => position.checked_sub(random.u32(1..=count)),
            _ => position.checked_sub(1),
        };
        let (name, kind) = if position % 499 == 0 { ("reset_boundary", Kind::Reset) } else { ("label", Kind::Label) };
        let line = format!("{}\n", json!({"type": name, "id": id(position), "parentId": parent.map(id)}));
        appended.append(line.as_bytes(), journal.len() as u64);
        entries.push((parent, kind, journal.len() as u64..(journal.len() + line.len()) as u64));
        journal += &line;
    }
    let back_from = |last| std::iter::successors(Some(last), |&position| entries[position as usize].0);
    for index in [appended, Scan::of(journal.as_bytes()).unwrap().index] {
        let read = |position| (index.parent_of(position), index.node(position).kind, index.node(position).bytes());
        assert!((0..count).map(read).eq(entries.iter().cloned()));
        let some = Vec::from_iter((0..20).map(|_| random.u32(..count)));
        for position in some {
            let line = index.line_to(Some(position));
            assert_eq!(index.position_of(&id(position)), Some(position));
            assert!(line.iter().rev().eq(back_from(position)));
            assert!((0..count).filter(|&position| line.contains(position)).eq(line.iter()));
        }
        let since_reset = back_from(count - 1).take_while(|&position| entries[position as usize].1 != Kind::Reset);
        assert!(index.branch_since_reset().iter().rev().eq(since_reset));
    }
}

#[test]
fn an_id_that_the_journal_has_is_never_given_out() {
    fastrand::seed(1);
    let taken = Index::default().unused_id();
    let index = Scan::of(json!({"type": "label", "id": taken}).to_string().as_bytes()).unwrap().index;
    fastrand::seed(1);
    assert_ne!(index.unused_id(), taken);
}

fn id(position: Position) -> String {
    format!("entry-{position}")
}
