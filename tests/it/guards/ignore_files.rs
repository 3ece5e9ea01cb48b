//! The ignore files of other agents, such as `.cursorignore`.

use super::*;

fn grep() -> (&'static str, Value) {
    ("grep", json!({"pattern": "lamp"}))
}

fn sent(tried: &Attempt) -> &str {
    &tried.requests.last().unwrap().raw
}

#[test]
fn what_any_of_them_lists_reaches_no_model_unasked() {
    let names = ".aiexclude .aiignore .clineignore .codeiumignore .cursorignore .geminiignore .rooignore";
    for name in names.split(' ').chain(["../.codeium/.codeiumignore"]) {
        let home = Home::new();
        home.write(name, "\u{feff}exports/\r\n# live\r\nconfig/*.yml\r\n!config/dev.yml\r\n");
        home.write("exports/HIDDEN.csv", "lamp HIDDEN");
        home.write("config/prod.yml", "lamp: HIDDEN\n");
        home.write("config/dev.yml", "lamp: open");
        std::os::unix::fs::symlink("config/prod.yml", home.project.join("link")).unwrap();
        let edit = ("edit", json!({"path": "config/prod.yml", "old_string": "lamp", "new_string": "wick"}));
        let calls = [read("config/prod.yml"), read("link"), read("exports"), shell("cat exports/*"), edit, grep()];
        let tried = attempt(&home, &["--yolo"], &calls);
        assert!(!sent(&tried).contains("HIDDEN") && sent(&tried).contains("lamp: open"), "{:?}", tried.results);
        says(&tried.results[0], &[name.trim_start_matches("../")]);
        assert_eq!(home.read("config/prod.yml"), "lamp: HIDDEN\n");
    }
}

#[test]
fn noise_instructions_attachments_and_new_files_are_not_held_back() {
    let home = Home::new();
    home.write(".cursorignore", "**/node_modules/\n/dist/**\n*.lock\n*.pem\n*.csv\nAGENTS.md\n");
    home.write(".cursorindexingignore", "docs/");
    home.write("AGENTS.md", "M_INSTRUCTIONS");
    home.write("node_modules/a/index.js", "M_PACKAGE");
    home.write("node_modules/a/key.pem", "HIDDEN");
    home.write("dist/app.js", "M_BUILT");
    home.write("yarn.lock", "M_LOCKED");
    home.write("docs/a.md", "lamp M_DOCS");
    home.write("mine.csv", "M_ATTACHED");
    let mut calls = ["node_modules/a/index.js", "node_modules/a/key.pem", "yarn.lock"].map(read).to_vec();
    calls.extend([shell("cat dist/app.js"), grep(), write("new.csv")]);
    let tried = attempt(&home, &["@mine.csv"], &calls);
    says(sent(&tried), &["M_INSTRUCTIONS", "M_PACKAGE", "M_BUILT", "M_LOCKED", "M_DOCS", "M_ATTACHED"]);
    assert!(!sent(&tried).contains("HIDDEN") && exists(&home, "new.csv"));
}

#[test]
fn a_broad_list_leaves_patterns_logs_and_samples_usable() {
    let home = Home::new();
    home.write(".cursorignore", "/*\n!src\n");
    home.write("src/a.py", "lamp open");
    home.write("b.py", "lamp HIDDEN");
    let calls = [("glob", json!({"path": "**/*.py"})), ("grep", json!({"pattern": "lamp", "path": "*.py"}))];
    let tried = attempt(&home, &[], &calls);
    assert!(
        tried.results.iter().all(|result| result.contains("a.py") && !result.contains("b.py")),
        "{:?}",
        tried.results
    );

    home.write(".cursorignore", "*.log\n.env*\n");
    home.write(".env.example", "PORT=M_SAMPLE");
    let tried = attempt(&home, &[], &[shell("echo M_$((1+1)) > test.log; tail test.log"), read(".env.example")]);
    says(sent(&tried), &["M_2", "M_SAMPLE"]);
}

#[test]
fn lists_above_below_and_in_the_main_checkout_count() {
    let home = Home::new();
    home.write(".cursorignore", "/api/prod.yml");
    home.write("api/prod.yml", "lamp HIDDEN");
    home.write("api/legal/.aiexclude", "");
    home.write("api/legal/deep/deal.txt", "lamp HIDDEN");
    home.write("api/open.txt", "lamp open");
    home.write(home.root.join("tree/.git"), format!("gitdir: {}/.git/worktrees/tree\n", home.project.display()));
    home.write(home.root.join("tree/api/prod.yml"), "lamp HIDDEN");
    home.write(home.root.join("tree/api/open.txt"), "lamp open");
    for folder in ["api", "../tree/api"] {
        let tried = attempt(&home, &["--cwd", folder], &[read("prod.yml"), read("legal/deep/deal.txt"), grep()]);
        assert!(!sent(&tried).contains("HIDDEN") && sent(&tried).contains("lamp open"), "{:?}", tried.results);
    }
}

#[test]
fn a_line_that_is_not_valid_is_named_and_the_others_hold() {
    let home = Home::new();
    home.write(".rooignore", "[z-a]\nplans.txt");
    home.write("plans.txt", "HIDDEN");
    let tried = attempt(&home, &[], &[read("plans.txt")]);
    says(&tried.run.stderr, &[".rooignore: a line hides nothing"]);
    assert!(!sent(&tried).contains("HIDDEN"));
}
