//! `omp plugin`, as far as it needs no package manager.

mod built_in;
pub mod market;
mod marketplaces;
mod parts;

use std::fs;

use serde_json::{Value, json};

use crate::support::home::{Home, Run};
use crate::support::scripted;
use crate::support::server::Reply;

fn package(home: &Home, folder: &str, manifest: Value) {
    home.write(format!("{folder}/package.json"), manifest.to_string());
    home.write(format!("{folder}/commands/{folder}.md"), "x");
}

fn has_command(home: &Home, name: &str) -> bool {
    home.run(&["context"]).succeeds().stdout.contains(&format!("slash-command:{name} "))
}

#[test]
fn a_folder_is_linked_switched_and_removed_and_stays_where_it_is() {
    let home = Home::new();
    let plugin = |args: &[&str]| home.run(&[&["plugin"], args].concat());
    package(&home, "wick", json!({"name": "@lamp/wick", "version": "1.0.0", "omp": {"features": {"a": {}, "b": {}}}}));
    assert!(plugin(&[]).succeeds().stdout.starts_with("No plugins."));
    assert_eq!(plugin(&["link", "wick"]).succeeds().stdout, "Added @lamp/wick 1.0.0 -> wick\n  Commands: /wick\n");
    assert_eq!(
        plugin(&["install", "./wick[*]"]).succeeds().stdout,
        "Added @lamp/wick 1.0.0 [a,b] -> wick\n  Commands: /wick\n"
    );
    assert!(has_command(&home, "wick") && !home.run(&["--profile", "other", "plugin"]).stdout.contains("wick"));

    plugin(&["disable", "@lamp/wick"]).succeeds();
    let listed: Value = serde_json::from_str(&plugin(&["list", "--json"]).succeeds().stdout).unwrap();
    assert!(listed["npm"][0]["enabled"] == false && !has_command(&home, "wick"), "{listed}");
    plugin(&["enable", "@lamp/wick"]).succeeds();
    assert!(has_command(&home, "wick"));

    plugin(&["remove", "@lamp/wikc"]).fails_with("Did you mean @lamp/wick?");
    plugin(&["uninstall", "@lamp/wick"]).succeeds();
    assert!(!has_command(&home, "wick") && home.read("wick/commands/wick.md") == "x");
}

#[test]
fn what_is_unfit_is_refused_and_changes_nothing() {
    let home = Home::new();
    let plugin = |args: &[&str]| home.run(&[&["plugin"], args].concat());
    package(&home, "good", json!({"name": "p", "omp": {}}));
    package(&home, "hollow", json!({"name": "p", "omp": {"extensions": ["gone.ts"]}}));
    package(&home, "escape", json!({"name": "../../agent", "omp": {}}));
    home.write("broken/package.json", "{");
    home.write("lone.ts", "x");
    plugin(&["link", "good"]).succeeds();
    for (args, message) in [
        (["link", "hollow"], "p is not installed: its package.json names gone.ts, but there is no such file"),
        (["link", "escape"], "needs a `name`"),
        (["link", "broken"], "Cannot use broken/package.json: EOF"),
        (["link", "."], "There is no package.json"),
        (["link", "nowhere"], "There is no folder nowhere"),
        (["install", "./good[x]"], "it has no feature `x`"),
        (["install", "./lone.ts"], "omp -e ./lone.ts"),
        (["remove", "../../agent"], "There is no plugin"),
    ] {
        plugin(&args).fails_with(message);
    }
    let without_managers = home.command(&["plugin", "install", "p"]).env("PATH", "").output().unwrap();
    crate::support::home::Run::from(without_managers).fails_with("Neither bun nor npm is on PATH");
    assert!(has_command(&home, "good"));

    let record = home.write(home.root.join(".omp/plugins/omp-plugins.lock.json"), "{\"plugins\": ");
    plugin(&["link", "good"]).fails_with("Correct or delete");
    assert_eq!(home.read(record), "{\"plugins\": ");
}

#[test]
fn the_doctor_names_each_fault_and_forgets_a_dead_link() {
    let home = Home::new();
    let peers = json!({"@oh-my-pi/pi-tui": "*"});
    package(
        &home,
        "needy",
        json!({"name": "needy", "omp": {}, "dependencies": {"oil": "1"}, "peerDependencies": peers}),
    );
    package(&home, "plain", json!({"name": "plain"}));
    package(&home, "moved", json!({"name": "moved", "omp": {}}));
    home.run(&["plugin", "install", "./needy", "./plain", "./moved"]).succeeds();
    fs::remove_dir_all(home.project.join("moved")).unwrap();
    let run = home.run(&["plugin", "doctor"]);
    for line in [
        "warning  plugin:needy: it needs oil. Run `bun install` in ",
        "warning  plugin:plain: its package.json has no `omp` or `pi` section",
        "error    plugin:moved: its folder is gone",
    ] {
        assert!(run.code == Some(1) && run.stdout.contains(line), "no {line:?} in {run:?}");
    }
    assert!(!home.run(&["plugin", "doctor", "--fix"]).succeeds().stdout.contains("moved"));
}

#[test]
fn without_bun_modules_are_named_and_a_guard_still_blocks() {
    let (home, server) = scripted([Reply::call("write", json!({"path": "a", "content": ""})), Reply::text("ok")]);
    home.write(home.agent.join("hooks/pre/guard.ts"), "export default () => {}");
    let run = Run::from(home.command(&["-p", "go"]).env("PATH", "").output().unwrap()).succeeds();
    assert!(run.stderr.contains("guard.ts") && run.stderr.contains("bun is not on PATH"), "{run:?}");
    assert!(server.requests()[1].tool_results()[0].starts_with("Blocked") && !home.project.join("a").exists());
}
