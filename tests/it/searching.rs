//! Searches in real repositories, and names that the guards must see through.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;

fn git(home: &Home, folder: &Path, line: &str) {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &home.root).current_dir(folder);
    let output = command.args(["-c", "user.name=a", "-c", "user.email=a@b"]).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The files that hold `brass`, without the notes.
fn found(agent: &mut Driver, path: &str) -> String {
    let text = agent.does("grep", json!({"pattern": "brass", "path": path, "output": "files"}), "");
    text.split("\n\n").next().unwrap().replace('\n', " ")
}

#[test]
fn what_git_tracks_is_found_in_every_form_of_index() {
    for (init, then) in [
        ("init", "status"),
        ("init", "update-index --index-version 4"),
        ("init", "update-index --split-index"),
        ("init --object-format=sha256", "status"),
    ] {
        let home = Home::new();
        std::fs::remove_dir_all(home.project.join(".git")).unwrap();
        home.write(".gitignore", "build/\n*.gen.py\n");
        home.write(".ignore", "vendored.py\n");
        for name in ["src/build/in/plan.py", "a.gen.py", "vendored.py"] {
            home.write(name, "brass()\n");
        }
        for line in [init, "add -f .", "commit -m a", then, "worktree add ../linked"] {
            git(&home, &home.project, line);
        }
        home.write(".git/info/exclude", "private.py\n");
        for name in ["src/build/in/junk.py", "b.gen.py", "private.py", "../linked/private.py"] {
            home.write(name, "brass()\n");
        }
        let mut agent = Driver::start(&home, &[]);
        assert_eq!(found(&mut agent, ""), "a.gen.py src/build/in/plan.py", "{init}, {then}");
        assert_eq!(found(&mut agent, "src"), "src/build/in/plan.py");
        assert_eq!(found(&mut agent, "../linked").replace("../linked/", ""), "a.gen.py src/build/in/plan.py");
        agent.does("glob", json!({"path": "plan.*"}), "# src/build/in/\nplan.py");
        agent.does("ast_grep", json!({"pat": "brass()"}), "## plan.py#");
    }
}

#[test]
fn a_nested_repository_has_its_own_rules_and_a_damaged_index_stops_nothing() {
    let home = Home::new();
    home.write(".gitignore", "*.log\n");
    home.write("inner/.gitignore", "*.tmp\n");
    for name in ["a.log", "a.txt", "inner/b.log", "inner/c.tmp", "inner/d.tmp"] {
        home.write(name, "brass\n");
    }
    git(&home, &home.project, "init");
    git(&home, &home.project.join("inner"), "init");
    git(&home, &home.project.join("inner"), "add -f c.tmp");
    home.write(".git/index", "DIRC and nothing more");
    assert_eq!(found(&mut Driver::start(&home, &[]), ""), "a.txt inner/b.log inner/c.tmp");
}

#[test]
fn an_ignore_file_outside_the_project_hides_nothing() {
    let home = Home::new();
    let above = &home.root;
    std::fs::remove_dir_all(home.project.join(".git")).unwrap();
    home.write("src/a.txt", "brass\n");
    home.write("src/a.log", "brass\n");
    home.write(".gitignore", "*.log\n");
    home.write(above.join(".ignore"), "*.txt\n");
    home.write(above.join(".gitignore"), "*\n!*/\n");
    home.write(above.join(".config/git/ignore"), "*\n");
    let mut agent = Driver::start(&home, &[]);
    assert_eq!(found(&mut agent, ""), "src/a.txt");
    git(&home, above, "init");
    assert_eq!(found(&mut agent, "src"), "src/a.txt");
    git(&home, &home.project, "init");
    assert_eq!(found(&mut agent, ""), "src/a.txt");
    home.write(above.join(".config/git/ignore"), "*.txt\n");
    assert_eq!(found(&mut agent, ""), "No matches found");
}

#[test]
fn a_denied_file_is_reached_neither_by_a_lookalike_name_nor_by_the_look_at_ignored_files() {
    let home = Home::new();
    home.write("Bob’s diary.txt", "brass\n");
    home.write(".gitignore", "*.txt\n");
    home.write(".claude/settings.json", json!({"permissions": {"deny": ["Read(./Bob’s diary.txt)"]}}).to_string());
    let mut agent = Driver::start(&home, &[]);
    assert!(!agent.does("read", json!({"path": "Bob's diary.txt"}), "Read(./Bob’s").contains("brass"));
    assert_eq!(agent.does("grep", json!({"pattern": "brass"}), ""), "No matches found");
}
