//! What ignore rules hide, and what the model is told about that.

use super::*;

fn found(project: &Project, path: &str) -> String {
    project.ask("grep", json!({"pattern": "needle", "path": path, "output": "files"})).unwrap()
}

#[test]
fn hidden_matches_are_named_once_beside_results_and_always_without() {
    let project = Project::with(".gitignore", "dist/\ncache/\n");
    project.put("a.js", "needle");
    project.put("dist/deep/a.js", "needle bundle");
    project.put("cache/b", "hay");
    let note = "[Ignore rules hid matches in dist/. Set gitignore: false to include ignored files.]";
    assert_eq!(found(&project, ""), format!("a.js\n\n{note}"));
    assert_eq!(found(&project, ""), "a.js");
    says(project.grep("bundle", ""), note);
    says(project.glob("**/deep/*.js"), note);
    assert_eq!(project.grep("nowhere", "").unwrap(), "No matches found");
    assert_eq!(project.glob("*.go").unwrap(), "No files found matching pattern");
    assert!(!project.ask("grep", json!({"pattern": "bundle", "glob": "*.ts"})).unwrap().contains("Ignore"));
}

#[test]
fn what_is_too_large_to_check_is_named_only_when_nothing_was_found() {
    let project = Project::with(".gitignore", "target/\n");
    project.put("a", "needle");
    project.put("target/huge", "");
    fs::File::options().write(true).open(project.path("target/huge")).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(found(&project, ""), "a");
    says(project.grep("nowhere", ""), "[Ignore rules left out target/. Set gitignore: false");
}

#[test]
fn a_deeper_rule_wins_and_a_named_folder_is_searched_whole() {
    let project = Project::with(".gitignore", "*.log\nvendor/\ndist/\n");
    project.put("keep/.gitignore", "!*.log\n");
    for name in ["keep/a.log", "src/b.log", "vendor/lib/dist/c.js"] {
        project.put(name, "needle");
    }
    assert!(found(&project, "").starts_with("keep/a.log\n\n["));
    assert!(found(&project, "keep/../src").starts_with("No matches"));
    assert_eq!(found(&project, "vendor/lib"), "vendor/lib/dist/c.js");
}
