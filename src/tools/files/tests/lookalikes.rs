//! Names that differ only in what a model cannot see.

use super::*;
use crate::interfaces::tool::Access;

#[test]
fn a_name_is_found_whatever_its_form_spaces_and_quotes() {
    for (real, typed) in [
        ("at 9.15\u{202f}AM.txt", "at 9.15 AM.txt"),
        ("Bob’s\u{a0}notes/“new”.txt", "Bob's notes/\"new\".txt"),
        ("it's plain.txt", "it’s\u{a0}plain.txt"),
    ] {
        let project = Project::with(real, "one\ntwo\n");
        says(project.read(&format!("{typed}:2")), &format!("[Opened {real:?},"));
        assert!(!project.read(real).unwrap().contains("Opened"));
        says(project.grep("two", typed), "*2:two");
        project.replace(typed, "one", "1").unwrap();
        project.write(typed, "1\n2\n").unwrap();
        assert_eq!(project.text(real), "1\n2\n");
        assert!(!project.path(typed).exists());

        let args = json!({"path": typed});
        let accesses = project.tool("read", &args).accesses(args.as_object().unwrap());
        assert_eq!(accesses, [Access::Read(project.path(real))]);
    }
    says(Project::with("cafe\u{301}/한.txt", "x").read("café/\u{1112}\u{1161}\u{11ab}.txt"), "1:x");
}

#[test]
fn the_exact_name_wins_and_two_lookalikes_are_not_guessed_between() {
    let project = Project::with("a\u{a0}b/x", "first");
    project.put("a\u{202f}b/x", "second");
    project.put("a\u{202f}b/y", "only");
    refuses(project.read("a b/x"), r#""a\u{a0}b/x" or "a\u{202f}b/x""#);
    says(project.read("a b/y"), "1:only");
    says(project.read("a\u{a0}b/x"), "1:first");
}

#[test]
fn a_new_file_joins_the_folder_but_replaces_no_stranger_and_a_move_can_respell() {
    let project = Project::with("Bob’s/it’s", "mine\n");
    project.write("Bob's/new", "x").unwrap();
    assert_eq!(project.text("Bob’s/new"), "x");
    refuses(project.write("Bob's/it's", "other"), "To replace it, read it first");
    project.edit("Bob's/it's", "MV Bob's/it's").unwrap();
    assert_eq!(project.text("Bob’s/it's"), "mine\n");
    assert!(!project.path("Bob’s/it’s").exists());
}
