//! The permission rules of Claude Code's settings.

use super::*;

fn permit(home: &Home, file: impl AsRef<std::path::Path>, permissions: Value) {
    home.write(file, json!({"permissions": permissions}).to_string());
}

#[test]
fn denials_of_every_file_bind_without_trust_in_every_mode() {
    let (home, site) = (Home::new(), site());
    permit(&home, home.root.join(".claude/settings.json"), json!({"deny": ["Bash(touch wiped:*)"]}));
    permit(&home, ".claude/settings.json", json!({"deny": ["Edit(/docs/**)", "WebFetch(domain:127.0.0.1)"]}));
    home.write(
        ".claude/settings.local.json",
        "\u{feff}{ // mine\r\n\"permissions\": {\"ask\": [\"Bash(mkdir *)\",],},}",
    );
    let calls = [
        shell("timeout 5 touch wiped now"),
        write("docs/a.md"),
        shell("mkdir made"),
        read(&format!("{}/page", site.url())),
        write("a.md"),
    ];
    let tried = attempt(&home, &["--yolo"], &calls);
    assert_eq!(["wiped", "docs/a.md", "made", "a.md"].map(|path| exists(&home, path)), [false, false, false, true]);
    assert!(site.visits().is_empty());
    says(&tried.results[0], &["Bash(touch wiped:*) in ~/.claude/settings.json"]);
}

#[test]
fn a_read_rule_binds_searches_imports_links_and_the_commands_that_name_the_path() {
    let home = Home::new();
    permit(&home, ".claude/settings.json", json!({"deny": ["Read(./private/**)"]}));
    home.write("private/plans.txt", "the lamp is HIDDEN");
    home.write("open.txt", "the lamp is open");
    home.write("AGENTS.md", "@private/plans.txt");
    std::os::unix::fs::symlink("private/plans.txt", home.project.join("link")).unwrap();
    let mut calls = vec![read("private/plans.txt:1"), read("link"), ("grep", json!({"pattern": "lamp"}))];
    calls.extend(
        [
            "cat private/plans.txt",
            "cd private && head *.txt",
            "grep lamp < link",
            "cat \"$(git rev-parse --show-toplevel)/private/plans.txt\"",
        ]
        .map(shell),
    );
    let tried = attempt(&home, &[], &calls);
    let sent = &tried.requests.last().unwrap().raw;
    assert!(!sent.contains("HIDDEN") && sent.contains("the lamp is open"), "{:?}", tried.results);
}

#[test]
fn a_projects_permission_waits_for_trust_and_a_new_one_waits_alone() {
    let home = Home::new();
    stub(&home, "lamp");
    let try_both = || {
        let tried = attempt(&home, &["--approval-mode", "write"], &["lamp test", "lamp ship"].map(shell));
        (ran(&home), tried.run.stderr.contains("will not allow Bash(lamp"))
    };
    permit(&home, ".claude/settings.json", json!({"allow": ["Bash(lamp test:*)"]}));
    assert_eq!(try_both(), (vec![], true));
    home.run(&["trust"]).succeeds();
    assert_eq!(try_both(), (vec!["lamp test".into()], false));
    permit(&home, ".claude/settings.local.json", json!({"allow": ["Bash(lamp ship)"]}));
    assert_eq!(try_both(), (vec!["lamp test".into()], true));
}

#[test]
fn a_rule_that_cannot_bind_is_named_and_a_broken_file_of_them_stops_the_start() {
    let home = Home::new();
    home.write(
        ".claude/settings.json",
        json!({"deny": ["Bash"], "permissions": {"deny": ["Raed(./.env)"]}}).to_string(),
    );
    says(&attempt(&home, &[], &[shell("true")]).run.stderr, &["`deny` binds nothing there", "Did you mean `Read`?"]);
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash" "Edit"]}}"#);
    let tried = attempt(&home, &[], &[shell("touch ran")]);
    assert!(tried.requests.is_empty());
    tried.run.fails_with("Cannot use the rules and hooks in .claude/settings.json");
}

#[test]
fn a_worktree_has_the_local_rules_of_its_main_checkout() {
    let home = Home::new();
    permit(&home, ".claude/settings.local.json", json!({"deny": ["Bash(touch *)"]}));
    home.write(home.root.join("tree/.git"), format!("gitdir: {}/.git/worktrees/tree\n", home.project.display()));
    says(&attempt(&home, &["--cwd", "../tree"], &[shell("touch ran")]).results[0], &["Denied"]);
}

#[test]
fn a_denied_file_is_not_attached() {
    let home = Home::new();
    permit(&home, ".claude/settings.json", json!({"deny": ["Read(./plans.txt)"]}));
    home.write("plans.txt", "HIDDEN");
    attempt(&home, &["@plans.txt"], &[]).run.fails_with("Read(./plans.txt)");
}
