//! `omp doctor` and `omp licences`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::home::{Home, Run};
use crate::support::scripted;

#[track_caller]
fn shows(run: &Run, rows: &[&str]) {
    rows.iter().for_each(|row| assert!(run.stdout.contains(row), "no {row:?} in:\n{}", run.stdout));
}

#[test]
fn a_working_home_passes_and_a_refused_key_does_not() {
    let (home, server) = scripted([]);
    server.route("GET /v1/models", json!({"data": []}));
    home.configure("modelRoles: {default: chat/m, slow: nothing-like-it}");
    let run = home.run(&["doctor"]).succeeds();
    shows(&run, &["ok       default: chat/m", "/v1 answers", "warning  slow: modelRoles.slow", "ok       shell: "]);
    assert!(!run.stdout.contains("test-key") && !home.project.join(".omp").exists());

    server.guard_routes("another key");
    let run = home.run(&["doctor", "--json"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!((run.code, &report["models"][1]["status"]), (Some(1), &json!("error")), "{report:#}");
    assert!(report["models"][1]["message"].as_str().unwrap().contains("/login") && server.requests().is_empty());
}

#[test]
fn broken_settings_do_not_hide_the_rest() {
    let home = Home::new();
    home.configure("theme: 'unclosed");
    home.write(home.agent.join("keybindings.yml"), "app.exit: [");
    let run: Run = home.command(&["doctor"]).env("PATH", "/nowhere").env("LANG", "C").output().unwrap().into();
    assert_eq!(run.code, Some(1));
    shows(&run, &["error    settings: ", "config.yml", "error    default: No model is set up", "warning  keys: "]);
    shows(&run, &["absent   bun: Extensions need it. Install it", "absent   lldb: ", "warning  locale: "]);
}

#[test]
fn a_project_is_examined_without_running_any_of_it() {
    let (home, _server) = scripted([]);
    home.configure("theme: {dark: mine}\ncompaction: {enabled: perhaps}");
    home.write(home.agent.join("themes/mine.json"), "{");
    for program in [".venv/bin/python", ".omp/hooks/pre/all.sh"] {
        let path = home.write(program, "#!/bin/sh\ntouch \"$HOME/ran\"");
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let run = home.run(&["doctor"]).succeeds();
    shows(&run, &["compaction.enabled is ignored", "warning  theme: ", "run .omp/hooks/pre/all.sh. `omp trust`"]);
    assert!(!home.root.join("ran").exists());
}

#[test]
fn the_bundled_data_is_credited() {
    shows(&Home::new().run(&["licences"]).succeeds(), &["models.dev", "Public domain font", "syntaxes/"]);
}
