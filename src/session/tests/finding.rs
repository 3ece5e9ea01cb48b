//! The catalogue, and the shape of the tree.

use super::*;

fn titles(store: &Store, typed: &str) -> Vec<String> {
    let mut catalogue = Catalogue::new(store).unwrap();
    let found = std::iter::repeat_with(|| catalogue.search(typed).unwrap()).find(|found| found.unread == 0);
    found.unwrap().sessions.into_iter().map(|session| session.title).collect()
}

#[test]
fn sessions_are_found_by_title_and_text_with_this_projects_first() {
    let fixture = Fixture::new();
    fixture.saved(&["Trim the wick", "use the café's 灯油管理 and foo_bar"]);
    let other = fixture.store.root.join("-other");
    fs::create_dir_all(&other).unwrap();
    let slot = json!({"type": "title", "v": 1, "title": "Wick by omp", "source": "auto"});
    fs::write(other.join("a.jsonl"), format!("{slot}\n{}\n{}\n", header(3), user("a", None, "AND NEAR"))).unwrap();
    fs::write(other.join("junk.jsonl"), b"\xff\0{").unwrap();

    let ours = "Trim the wick";
    let theirs = "Wick by omp";
    for typed in ["", "WICK", "wic"] {
        assert_eq!(titles(&fixture.store, typed), [ours, theirs], "{typed}");
    }
    for typed in ["trmwk", "cafe", "油管", "foo_b", "trim \"café's", "-use (foo_bar*"] {
        assert_eq!(titles(&fixture.store, typed), [ours], "{typed}");
    }
    assert_eq!(titles(&fixture.store, "AND NEAR("), [theirs]);
    for typed in ["\"", "*", "said:use", "trim OR wick", "管油", "^\0", "…"] {
        assert_eq!(titles(&fixture.store, typed), [""; 0], "{typed}");
    }
    let found = Catalogue::new(&fixture.store).unwrap().search("foo_bar").unwrap();
    assert!(found.previews.of(found.sessions[0].id).ends_with("灯油管理 and foo_bar"));
}

#[test]
fn the_index_follows_changed_files_and_survives_damage() {
    let fixture = Fixture::new();
    let store = &fixture.store;
    let kept = fixture.saved(&["first"]);
    let removed = fixture.saved(&["second"]);
    assert_eq!(titles(store, "").len(), 2);
    fs::remove_file(removed).unwrap();
    let mut session = fixture.resume(&kept);
    session.stage(Entry::Title(Title::new("Mine", true)));
    session.stage(Entry::Title(Title::new("Automatic", false)));
    say(&mut session, "paraffin");
    assert_eq!([titles(store, ""), titles(store, "paraffin")], [["Mine"], ["Mine"]]);

    let index = store.agent.join("session-index.db");
    let sound = fs::read(&index).unwrap();
    for damaged in [b"not a database".repeat(500), [&sound[..4096], &vec![0x55; sound.len() - 4096]].concat()] {
        fs::write(&index, damaged).unwrap();
        assert_eq!(titles(store, "paraffin"), ["Mine"]);
    }
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(index).unwrap()) & 0o777, 0o600);

    // With its size and time unchanged, a journal is not read again.
    let time = fs::metadata(&kept).unwrap().modified().unwrap();
    fs::write(&kept, fs::read_to_string(&kept).unwrap().replace("Mine", "Mime")).unwrap();
    File::options().append(true).open(&kept).unwrap().set_modified(time).unwrap();
    assert_eq!(titles(store, ""), ["Mine"]);
}

#[test]
fn moves_and_labels_only_append_and_survive_a_reload() {
    let fixture = Fixture::new();
    let path = fixture.saved(&["a", "b", "c"]);
    let before = fs::read(&path).unwrap();
    let mut session = fixture.resume(&path);
    for (position, label) in [(1, "gone"), (2, "kept"), (1, "")] {
        session.append(Entry::Label { target: session.id_at(position).unwrap(), label: label.into() }).unwrap();
    }
    assert_eq!(session.left_behind(Some(0)), [2, 1]);
    session.move_to(None, None).unwrap();
    say(&mut session, "x");
    session.move_to(Some(0), None).unwrap();
    say(&mut session, "d");
    session.move_to(Some(1), Some("d failed".into())).unwrap();
    drop(session);

    let session = fixture.resume(&path);
    assert!(matches!(&texts(&session)[..], [a, b, note] if a == "a" && b == "b" && note.ends_with("d failed")));
    assert_eq!(Vec::from_iter(session.labels()), [(2, "kept".into())]);
    let row = |row: &OutlineRow| (text_of(session.message_at(row.position).unwrap().message.parts()), row.depth);
    let rows: Vec<_> = session.outline(|_, kind| kind == Kind::User).iter().map(row).collect();
    assert_eq!(rows, [("x", 1), ("a", 0), ("d", 1), ("b", 0), ("c", 1)].map(|(text, depth)| (text.into(), depth)));
    assert!(fs::read(&path).unwrap().starts_with(&before));
}

#[test]
fn a_deep_tree_is_outlined_without_reading_its_journal() {
    let fixture = Fixture::new();
    let id = |n: usize| format!("{n:08x}");
    // Every second entry is a dead end.
    let entries = (1..40_000).map(|n| user(&id(n), Some(&id((n - 1) / 2 * 2)), "x"));
    let lines: Vec<_> = [header(3), user(&id(0), None, "x")].into_iter().chain(entries).collect();
    let path = fixture.written(&lines);
    let session = fixture.resume(&path);
    fs::write(path, "").unwrap();
    let outline = session.outline(|_, _| true);
    assert_eq!((outline.len(), outline.iter().filter(|row| row.turns_off).count()), (40_000, 19_999));
}
