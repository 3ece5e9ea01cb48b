use super::*;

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
    assert_eq!(project.ask("glob", json!({"path": "src", "pattern": "*.md"})).unwrap(), "# src/\nc.md");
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
