use super::*;
use crate::tools::files::seen::snapshots::Snapshot;

#[test]
fn hits_are_grouped_by_folder_and_their_tags_can_be_edited_with() {
    let project = Project::with("src/b.rs", numbered(9).replace("line 3", "needle"));
    for name in ["top.rs", "src/a.rs", "src/in/c.rs"] {
        project.put(name, "needle\r\n");
    }
    let output = project.call("grep", json!({"pattern": "^needle$"})).unwrap();
    let [short, long] =
        ["needle\n".into(), project.text("src/b.rs")].map(|text| format!("{:04X}", Snapshot::of(&text).hash));
    assert_eq!(
        text_of(&output.content),
        format!(
            "# top.rs#{short}\n*1:needle\n\n# src/\n## a.rs#{short}\n*1:needle\n\n## b.rs#{long}\n 2:line 2\n*3:needle\n \
             4:line 4\n 5:line 5\n 6:line 6\n\n# src/in/\n## c.rs#{short}\n*1:needle"
        )
    );
    assert_eq!(output.details, json!({"summary": "4 matches in 4 files"}));
    project.put("src/b.rs", "new\n".to_owned() + &project.text("src/b.rs"));
    says(project.patch(&format!("[src/b.rs#{long}]\nCUT 3")), "-needle");
}

#[test]
fn ignore_files_count_and_git_is_never_entered() {
    for marker in [".git/config", "plain/.git/config"] {
        let project = Project::with(".gitignore", "*.log\n");
        for name in [marker, "src/a.log", ".env"] {
            project.put(name, "needle");
        }
        project.put("a.bin", "needle\0");
        let all = json!({"pattern": "NEEDLE", "case": false, "gitignore": false});
        assert_eq!(project.call("grep", all).unwrap().details["summary"], "2 matches in 2 files");
        says(project.grep("needle", "src"), "No matches found\n\n[Ignore rules hid matches in src/a.log.");
        assert_eq!(project.grep("needle", "").unwrap().lines().count(), 2);
        assert_eq!(project.call("grep", json!({"pattern": "needle", "path": "src"})).unwrap().details["useless"], true);
        says(project.grep("needle", "src/a.log"), "*1:needle");
        refuses(project.grep("needle", "a.bin"), "is binary");
        refuses(project.glob(&marker.replace("config", "*")), "never enter .git");
        assert_eq!(project.glob(".").unwrap(), ".env\n.gitignore\na.bin");
    }
}

#[test]
fn footers_lead_to_the_rest() {
    let project = Project::with("many", "hit\n".repeat(250));
    for number in 10..40 {
        project.put(&format!("z/{number}"), "hit");
    }
    let first = project.grep("hit", ".");
    says(first.clone(), "*20:hit\n[More matches: search many:21-]");
    says(first, "[Showing files 1-20 of 31. Use skip=20 for the next page.]");
    let second = project.ask("grep", json!({"pattern": "hit", "skip": 20})).unwrap();
    assert!(second.starts_with("# z/\n## 29#") && second.matches("##").count() == 11);
    says(project.grep("hit", "many:21-"), "*220:hit\n[More matches: search many:221-]");
    says(project.ask("grep", json!({"pattern": "hit", "skip": 99})), "No more results");
}

#[test]
fn a_filter_picks_files_as_ripgrep_does() {
    let project = Project::new();
    for name in ["a.c", "a.h", "b.md", "src/c.c", "src/gen/d.c", "test/e.c"] {
        project.put(name, "hit\n");
    }
    let find = |path, glob: &str| {
        project.ask("grep", json!({"pattern": "hit", "path": path, "glob": glob, "output": "files"}))
    };
    for (path, glob, found) in [
        ("", "*.{h,md}", "a.h b.md"),
        ("", "!*.c", "a.h b.md"),
        ("", "*.c; !test/; !gen", "a.c src/c.c"),
        ("", "!*.c;e.c", "test/e.c"),
        ("", "src/*.c", "src/c.c"),
        ("", "./*.c", "a.c"),
        ("", "**/gen/**", "src/gen/d.c"),
        ("src", "src/gen/*", "src/gen/d.c"),
        ("src", "gen/*", "src/gen/d.c"),
        ("src/**/*.c", "!d.c", "src/c.c"),
        ("b.md", "*.c", "b.md"),
    ] {
        assert_eq!(find(path, glob).unwrap().replace('\n', " "), found, "{glob}");
    }
    assert_eq!(find("", &project.path("src/*.c").to_string_lossy()).unwrap(), "src/c.c");
    says(find("", "*.go"), "`glob` left no text file");
    refuses(find("", "*.{c"), "Cannot use `glob`");
}

#[test]
fn the_context_has_any_size_and_never_crowds_out_its_match() {
    let project = Project::with("a", numbered(30));
    let rows = |pattern, context| {
        let found = project.ask("grep", json!({"pattern": pattern, "path": "a", "context": context})).unwrap();
        found.split_once('\n').unwrap().1.to_owned()
    };
    assert_eq!(rows("line (5|9)", 0), "*5:line 5\n*9:line 9");
    assert_eq!(rows("line (5|9)", 1), " 4:line 4\n*5:line 5\n 6:line 6\n…\n 8:line 8\n*9:line 9\n 10:line 10");
    project.put("a", (format!("{}\n", "x".repeat(600)).repeat(300) + "hit\n").repeat(5));
    let wide = rows("hit", 1_000_000);
    assert!(wide.starts_with(" 201:") && wide.contains("*301:hit") && wide.len() < OUTPUT_LIMIT, "{}", wide.len());
    assert!(wide.contains("[More matches: search a:602-]") && wide.contains("The context is 100 lines"));
}

#[test]
fn counts_are_whole_and_a_limit_leads_to_the_rest() {
    let project = Project::with("a", "hit\n".repeat(250));
    project.put("b", "hit hit\nmiss\nmiss\nhit\n");
    project.put("c/d", "hit\n");
    let find = |output, limit, skip| {
        project.ask("grep", json!({"pattern": "hit", "output": output, "limit": limit, "skip": skip})).unwrap()
    };
    assert_eq!(find("count", 0, 0), "a: 250\nb: 2\nc/d: 1\n\n[253 matches in 3 files.]");
    assert!(find("count", 1, 0).starts_with("a: 250\n\n[253 matches in 3 files.]\n[Showing files 1-1 of 3."));
    assert_eq!(find("files", 2, 0), "a\nb\n\n[Showing files 1-2 of 3. Use skip=2 for the next page.]");
    assert_eq!(find("files", 2, 2), "c/d");
    let many = find("content", 251, 0);
    assert_eq!(many.matches("\n*").count(), 251);
    let end = "*1:hit hit\n 2:miss\n 3:miss\n[More matches: search b:4-]\n\n[Showing files 1-2 of 3. Use skip=2";
    assert!(many.contains(end), "{many}");
    assert!(find("content", 2, 1).ends_with("*4:hit\n\n[Showing files 2-2 of 3. Use skip=2 for the next page.]"));
}

#[test]
fn patterns_may_span_lines_or_be_plain_text() {
    let project = Project::with("a", "call(1,\r\n  2)\r\n");
    says(project.grep(r"1,\n\s+2", "a"), "*1:call(1,\n*2:  2)");
    says(project.grep("call(", "a; gone"), "*1:call(1,");
    says(project.grep("call(", "a; gone"), "taken as text.]\n[Skipped: gone does not exist.]");
    says(project.grep(r"1,\n\s+2", &project.artifact(project.bytes("a"))), "*1:call(1,\n*2:  2)");
    refuses(project.grep("call(?=1)", "a"), "look-around");
    refuses(project.grep("x", "gone"), "does not exist");
}

#[test]
fn a_match_anywhere_in_a_giant_line_is_found_with_its_place() {
    const MIB: usize = 1 << 20;
    let project = Project::new();
    for at in [100_000, MIB - 3, MIB - (16 << 10), 2 * MIB, 3 * MIB - 6] {
        let mut line = "x".repeat(3 * MIB);
        line.replace_range(at..at + 6, "needle");
        let url = project.artifact(format!("\0\n{line}\nafter\n"));
        let found = project.grep("needle|after", &url).unwrap();
        assert!(found.len() < 1000 && found.contains("\n*2:…x") && found.contains("\n*3:after"), "{found}");
        let place = found.rsplit(' ').next().unwrap().trim_end_matches(']');
        let byte: usize = place.rsplit('@').next().unwrap().parse().unwrap();
        assert_eq!(project.rows(place).find("needle"), Some("2:".len() + at + 1 - byte));
    }
    let url = project.artifact(format!("\0{}end\n", "x".repeat(3 * MIB)));
    says(project.grep("^x|x$", &url), "No matches");
    assert_eq!(project.grep("x+", &url).unwrap().matches('*').count(), 1);
}

#[test]
fn globs_recurse_only_where_they_say_or_stand_alone() {
    let project = Project::new();
    for name in ["a.rs", "src/b.rs", "src/c.md", "src/in/d.rs", "app/[id]/page.tsx", ".hidden/e.rs"] {
        project.put(name, "");
    }
    for (path, listing) in [
        ("*.rs", "a.rs\n# .hidden/\ne.rs\n# src/\nb.rs\n# src/in/\nd.rs"),
        ("./*.rs", "a.rs"),
        ("src/*", "# src/\nb.rs\nc.md\nin/"),
        ("src/**/*.rs; src/b.rs", "# src/\nb.rs\n# src/in/\nd.rs"),
        ("*.{md,tsx}", "# app/[id]/\npage.tsx\n# src/\nc.md"),
        ("app/[id]/*.tsx", "# app/[id]/\npage.tsx"),
        ("*.go", "No files found matching pattern"),
    ] {
        assert_eq!(project.glob(path).unwrap(), listing, "{path}");
    }
    assert!(!project.ask("glob", json!({"path": "*.rs", "hidden": false})).unwrap().contains("e.rs"));
}

#[test]
fn past_the_limit_glob_keeps_the_newest() {
    let project = Project::new();
    for (name, seconds) in [("a", 20), ("b", 10), ("c", 30)] {
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
        fs::File::create(project.path(name)).unwrap().set_modified(time).unwrap();
    }
    says(project.ask("glob", json!({"limit": 2})), "a\nc\n\n[The newest 2 of 3.");
}
