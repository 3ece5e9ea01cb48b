use super::*;
use crate::tools::files::seen::snapshots::{Snapshot, Snapshots};

const LAMP: &str = "# MK_PLAIN_READ minutes after dusk\nOFFSET = 10\n\n\ndef lamp_on(dusk):\n    return dusk + OFFSET\n\n\n\
                    print(\"MK_PLAIN_\" + \"BASHOUT\", lamp_on(1080))\n";

#[test]
fn tags_are_those_of_omp_and_need_no_read_in_a_resumed_session() {
    let project = Project::with("src/lamp.py", LAMP);
    let input = "[src/lamp.py#8204]\nPUT 2.=2:\n+OFFSET = 20  # MK_PLAIN_EDIT\n";
    let output = project.call("edit", json!({"input": input})).unwrap();
    assert_eq!(
        text_of(&output.content),
        "[src/lamp.py#E9A9]\n 1:# MK_PLAIN_READ minutes after dusk\n-OFFSET = 10\n+2:OFFSET = 20  # MK_PLAIN_EDIT\n 3:"
    );
    let diff = "--- src/lamp.py\n+++ src/lamp.py\n@@ -1,5 +1,5 @@\n # MK_PLAIN_READ minutes after dusk\n-OFFSET = 10\n\
                +OFFSET = 20  # MK_PLAIN_EDIT\n \n \n def lamp_on(dusk):\n";
    assert_eq!(output.details, json!({"summary": "+1 -1", "path": project.path("src/lamp.py"), "diff": diff}));
    project.put("t", "\u{feff}a  \r\nb\t\r\nc ");
    assert_eq!(project.header("t"), "[t#8653]");
}

#[test]
fn operations_give_the_text_that_they_name() {
    let project = Project::new();
    for (before, operations, after) in [
        ("a\nb\nc\n", "PUT >1:\n+x\nPUT <2:\n+y\nPUT 2.=2:\n++z\n+-w", "a\nx\ny\n+z\n-w\nc\n"),
        ("a\nb\nc\n", "CUT 3.=3\nPUT <1", "c\na\nb\n"),
        ("a\nb\nc\n", "CUT 1 @x\nCUT 3 @y\nPUT 2.=2 @y\nPUT >$ @x", "c\na\n"),
        ("a\nb\nc\n", "\r\nput 1-2:\r\n+x\r\n\r\n+y\r\n\r\n*** End Patch\r\n", "x\n\ny\nc\n"),
        ("a\nb", "CUT 2.=2", "a"),
        ("a\nb", "CUT 1.=2", ""),
        ("a", "PUT >1:\n+b", "a\nb"),
        ("", "PUT >$:\n+a", "a\n"),
        ("if a {\n}\n", "PUT >1:\n+if b {\n+}", "if a {\nif b {\n}\n}\n"),
        ("{\nx\n}\n", "PUT 2.=2:\n+y {\n+}", "{\ny {\n}\n}\n"),
    ] {
        project.put("a", before);
        project.edit("a", operations).unwrap();
        assert_eq!(project.text("a"), after, "{operations}");
    }
}

#[test]
fn a_bad_patch_says_what_to_write_and_changes_no_file() {
    let project = Project::with("a", "1\n2\n3\n");
    project.put("first", "x\n");
    for (operations, advice) in [
        ("PUT 1*:\n+x", "There is no grammar for this file"),
        ("PUT 3.=1:\n+x", "runs backwards"),
        ("PUT 0.=1:\n+x", "numbered from 1"),
        ("PUT 3.=4:\n+x", "past the end"),
        ("PUT 1.=4000000000:\n+x", "past the end"),
        ("PUT 1.=2:\n+x\nCUT 2.=3", "overlap"),
        ("CUT 1.=3\nPUT >1:\n+x", "overlap"),
        ("PUT 1.=1:", "no `+` rows"),
        ("PUT 1.=1\n+x", "end it with a colon"),
        ("PUT >1\n+x", "ends with a colon"),
        ("PUT 1.=1:\n-1\n+x", "not a unified diff"),
        ("PUT 1.=1:\nx", "starts with `+`"),
        ("PUT >1 @none", "no register @none"),
        ("CUT 1\nCUT 2\nPUT >$", "several CUTs"),
        ("REM 2", "deletes the whole file"),
        ("PUT >1:\n+x\nREM", "cannot go with"),
        ("MV first", "never overwrites"),
        ("", "no operation"),
    ] {
        refuses(project.edit("first", &format!("PUT 1:\n+y\n{}\n{operations}", project.header("a"))), advice);
        assert_eq!(project.text("first") + &project.text("a"), "x\n1\n2\n3\n");
    }
    refuses(project.edit("a", "PUT 1:\n+1"), "already reads that way");
    refuses(project.patch("PUT 1:\n+x"), "starts with `[path#TAG]`");
    refuses(project.patch("[a]\nCUT 1"), &format!("{}\n1:1", project.header("a")));
    refuses(project.patch("[a#0000]\nCUT 1"), &format!("{}\n1:1", project.header("a")));
}

#[test]
fn one_call_moves_lines_renames_and_deletes() {
    let project = Project::with("a", "keep\nmove\n");
    project.put("b", "top\n");
    project.put("c", "gone");
    let [a, b, c] = ["a", "b", "c"].map(|name| project.header(name));
    let input = format!("{a}\nCUT 2 @f\n{b}\nPUT >1 @f\nMV \"lib/b 2\"\n{c}\nREM\n{a}\nPUT <1:\n+new");
    let diff = "--- a\n+++ a\n@@ -1,2 +1,2 @@\n+new\n keep\n-move\n--- b\n+++ lib/b 2\n@@ -1,1 +1,2 @@\n top\n+move\n\
                --- c\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-gone\n\\ No newline at end of file\n";
    assert_eq!(project.preview("edit", json!({"input": input})), Ok(Preview::Diff(diff.into())));
    refuses(project.edit("b", "PUT >1 @f"), "no register");
    says(project.patch(&input), "Deleted c.");
    project.edit("a", "PUT >$ @f").unwrap();
    assert_eq!([project.text("a"), project.text("lib/b 2")], ["new\nkeep\nmove\n", "top\nmove\n"]);
    assert!(!project.path("b").exists() && !project.path("c").exists());
}

#[test]
fn a_failure_after_the_first_file_says_what_was_changed() {
    let project = Project::with("a", "1\n");
    project.put("b", "2\n");
    let input = format!("{}\nCUT 1\n{}\nCUT 1\nMV a/b", project.header("a"), project.header("b"));
    let output = project.call("edit", json!({"input": input})).unwrap();
    assert!(output.is_error && text_of(&output.content).ends_with("Only the files above were changed."));
    assert_eq!([project.text("a"), project.text("b")], ["", "2\n"]);
}

#[test]
fn a_stale_anchor_follows_its_lines_and_says_so() {
    let project = Project::with("a", "fn a() {\n}\nfn b() {\n}\n");
    let header = project.header("a");
    project.put("a", "// one\n// two\nfn a() {\n}\nfn b() {\n}\n");
    says(project.patch(&format!("{header}\nPUT 4.=4:\n+}} // b")), "`PUT 4.=4:` was applied at line 6");
    assert_eq!(project.text("a"), "// one\n// two\nfn a() {\n}\nfn b() {\n} // b\n");
}

#[test]
fn a_stale_anchor_in_doubt_is_refused_with_fresh_lines() {
    for (before, now) in [
        ("a\nb\nc\n", "a\nB\nc\n"),
        ("a\nb\nc\n", "x\na\nb\nc\nx\na\nb\nc\nx\n"),
        ("a\nb\nc\n", "a\nc\nx\nb\ny\n"),
        ("a\nb\nc\nb\n", "c\nb\n"),
        ("b\nb\nb\ny\n", "b\nb\nb\nb\ny\n"),
    ] {
        let project = Project::with("f", before);
        let header = project.header("f");
        project.put("f", now);
        refuses(project.patch(&format!("{header}\nREM")), "has changed");
        refuses(project.patch(&format!("{header}\nCUT 2.=2")), &format!("{}\n1:{}", project.header("f"), &now[..1]));
        assert_eq!(project.text("f"), now);
    }
}

#[test]
fn versions_with_the_same_hash_are_told_apart() {
    let first = "target\nother\n";
    let hash = Snapshot::of(first).hash;
    let twin = (0..).map(|n| format!("{n}\n{first}")).find(|text| Snapshot::of(text).hash == hash).unwrap();
    for is_read_again in [false, true] {
        let project = Project::with("a", first);
        let header = project.header("a");
        project.put("a", &twin);
        if is_read_again {
            assert_ne!(project.header("a"), header);
        }
        project.patch(&format!("{header}\nCUT 1")).unwrap();
        assert_eq!(project.text("a"), twin.replace("target\n", ""));
    }
}

#[test]
fn old_versions_are_forgotten() {
    let mut snapshots = Snapshots::default();
    let path = Path::new("a");
    let tags = ["a\n", "b\n"].map(|line| snapshots.record(path, Snapshot::of(&line.repeat(600_000))));
    assert_eq!(tags.map(|tag| snapshots.find(path, tag).is_some()), [false, true]);
}

#[test]
fn replacing_needs_one_match_or_replace_all() {
    let project = Project::with("a", "x = 1\ny = 1\n}\n}\n}\n");
    refuses(project.replace("a", "= 1", "= 2"), "2 times in a, first at lines 1 and 2");
    refuses(project.replace("a", "}\n}", "}"), "lines 3 and 4");
    refuses(project.replace("a", "x = 1\ny = 7", ""), "closest passage is:\n1:x = 1");
    refuses(project.replace("a", "", "z"), "is empty");
    let all = json!({"path": "a", "old_string": "= 1", "new_string": "= 2", "replace_all": true});
    says(project.ask("edit", all), "New lines: 1-2\n\nReplaced 2 occurrences.");
    assert!(project.text("a").starts_with("x = 2\ny = 2"));
}

#[test]
fn writing_creates_folders_and_gives_a_tag_to_edit_with() {
    let project = Project::new();
    let written = project.write("deep/er/a.bat", "one\r\ntwo\r\n").unwrap();
    project.patch(&format!("{}\nCUT 1", written.lines().next().unwrap())).unwrap();
    assert_eq!(project.text("deep/er/a.bat"), "two\r\n");
    says(project.write("deep/er/a.bat", "two\n"), "already had this content");
    refuses(project.write("deep/er/a.bat", &project.read("deep/er/a.bat").unwrap()), "output of read");
    refuses(project.write("deep", ""), "a directory");
    refuses(project.write("artifact://0", ""), "cannot be changed");
}

#[test]
fn a_huge_change_has_a_small_report_and_a_whole_preview() {
    let project = Project::new();
    project.write("a", &numbered(40_000)).unwrap();
    let content: String = (1..=40_000).map(|n| format!("line {}\n", n * 7919 % 40_009)).collect();
    let args = json!({"path": "a", "content": content});
    let Ok(Preview::Diff(diff)) = project.preview("write", args.clone()) else { panic!("no diff") };
    let output = project.call("write", args).unwrap();
    let side = |sign| diff.lines().skip(2).filter_map(move |row| row.strip_prefix([sign, ' ']));
    assert!(side('+').eq(content.lines()) && side('-').eq(numbered(40_000).lines()));
    assert!(text_of(&output.content).len() < 13_000 && output.details.to_string().len() < 30_000);
    assert_eq!(output.details["diffTruncated"], true);
}
