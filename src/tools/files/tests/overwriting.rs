//! `write` and what the model has not seen. There is no undo here; `tests/it/writes.rs` has the cases with it.

use super::*;

const CHANGED: &str = "has changed since you last saw it";
const UNREAD: &str = "undo could not bring it back";

#[test]
fn a_change_since_the_read_is_shown_and_the_next_write_goes_through() {
    for (now, shown) in [
        (numbered(20) + "mine\n", "\n19:line 19\n20:line 20\n21:mine"),
        (numbered(20).replace("line 9\n", ""), "\n8:line 8\n9:line 10\n"),
        (numbered(20).replace("line 9\n", "line 9 \n"), "\n9:line 9 \n"),
        (String::new(), "[Empty.]"),
    ] {
        let project = Project::with("a", numbered(20));
        project.read("a").unwrap();
        project.put("a", &now);
        let refusal = project.write("a", "new\n").unwrap_err();
        assert!(refusal.contains(CHANGED) && refusal.contains(shown) && !refusal.contains("\n1:"), "{refusal}");
        assert_eq!(project.text("a"), now);
        project.write("a", "new\n").unwrap();
        project.write("a", "newer\n").unwrap();
    }
}

#[test]
fn meeting_other_lines_does_not_count_as_seeing_the_change() {
    let project = Project::with("a", numbered(50));
    project.read("a").unwrap();
    project.put("a", numbered(50) + "mine\n");
    project.read("a:1-5").unwrap();
    project.grep("line 7", "a").unwrap();
    project.replace("a", "line 2\n", "two\nlines\n").unwrap();
    refuses(project.write("a", "new\n"), "\n52:mine");

    project.put("a", project.text("a") + "more\n");
    project.read("a:53").unwrap();
    project.write("a", "new\n").unwrap();
}

#[test]
fn the_models_own_changes_and_a_mere_touch_are_no_obstacle() {
    let project = Project::with("a", "one\ntwo\n");
    project.edit("a", "PUT 1.=1:\n+1\nMV b").unwrap();
    project.put("b", "1\r\ntwo\r\n");
    project.write("b", "three\n").unwrap();
    project.put("b", "same\n");
    says(project.write("b", "same\n"), "already had this content");
    fs::remove_file(project.path("b")).unwrap();
    project.write("b", "%PDF-1\n").unwrap();
    project.write("b", "%PDF-2\n").unwrap();
    project.put("empty", "");
    project.write("empty", "x").unwrap();
}

#[test]
fn rows_count_only_once_they_have_reached_the_model() {
    let project = Project::with("a", "precious\n");
    let write = || project.call_in_same_reply("write", json!({"path": "a", "content": "x"})).map(|_| String::new());
    project.read("a").unwrap();
    refuses(write(), UNREAD);
    refuses(write(), "\n1:precious");
    project.write("a", "x").unwrap();
}

#[test]
fn without_undo_the_unread_part_is_shown_first() {
    let project = Project::with("a", numbered(400));
    project.read("a").unwrap();
    let refusal = project.write("a", "new\n").unwrap_err();
    assert!(refusal.contains(UNREAD) && refusal.ends_with("400:line 400") && !refusal.contains("\n200:"), "{refusal}");
    project.write("a", "new\n").unwrap();
}

#[test]
fn of_too_many_lines_those_in_danger_are_shown_and_it_never_loops() {
    let project = Project::with("a", numbered(9000) + "mine\n");
    refuses(project.write("a", &numbered(9000)), "\n9001:mine");
    project.put("b", numbered(9000));
    let refusal = project.write("b", "new\n").unwrap_err();
    assert!(refusal.len() < OUTPUT_LIMIT && refusal.contains("that you would replace unseen, read b:"));
    project.write("b", "new\n").unwrap();
}

#[test]
fn a_binary_file_is_replaced_only_after_it_was_read_as_it_is() {
    let project = Project::with("a", b"old\0");
    let database = rusqlite::Connection::open(project.path("db")).unwrap();
    database.execute_batch("CREATE TABLE t (x)").unwrap();
    for name in ["a", "a", "db"] {
        refuses(project.write(name, "text"), "is a binary file");
    }
    project.read("a:raw").unwrap();
    project.put("a", b"newer\0");
    refuses(project.write("a", "text"), "is a binary file");
    project.read("a:raw").unwrap();
    project.write("a", "text").unwrap();
}

#[test]
fn a_file_too_large_to_hold_must_be_read_first() {
    let project = Project::with("a", "\n".repeat(1_000_001));
    refuses(project.write("a", "x"), UNREAD);
    project.read("a").unwrap();
    project.write("a", "x").unwrap();
}
