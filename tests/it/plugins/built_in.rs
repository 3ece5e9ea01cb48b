//! The plugin that is in the binary, as far as it needs no bun.

use std::fs;

use crate::support::scripted;
use crate::support::terminal::Terminal;

const HOW: &str = "`omp plugin install omp:pom` installs it";

#[test]
fn pom_costs_nothing_until_it_is_installed_and_leaves_nothing_once_removed() {
    let (home, server) = scripted([]);
    let plugin = |args: &[&str]| home.run(&[&["plugin"], args].concat());
    let copy = home.root.join(".omp/plugins/built-in/pom");
    home.run(&["-p", "/pom new \"Title\""]).fails_with(HOW);
    assert!(!home.run(&["context"]).succeeds().stdout.contains("pom") && !copy.exists());
    plugin(&["install", "pom"]).fails_with("Say which you mean: omp:pom, or npm:pom");
    plugin(&["install", "omp:pam"]).fails_with("Built in are: omp:pom");

    assert!(plugin(&["install", "omp:pom"]).succeeds().stdout.starts_with("Added pom 1.0.0 (built in)\n"));
    assert!(home.run(&["context"]).succeeds().stdout.contains("pom-drafter"));
    home.run(&["-p", "/pom status"]).fails_with("it needs bun");
    assert!(server.requests().is_empty());

    let law = copy.join("prompts/core-law.md");
    fs::write(&law, "As an older omp had it").unwrap();
    assert!(plugin(&["doctor"]).stdout.contains("`omp plugin upgrade pom` replaces them"));
    plugin(&["disable", "omp:pom"]).succeeds();
    assert!(plugin(&["upgrade"]).succeeds().stdout.contains("(disabled)"));
    assert!(home.read(&law).contains("nine stages"));
    fs::remove_dir_all(&copy).unwrap();
    plugin(&["doctor", "--fix"]);
    assert!(law.exists());
    assert!(plugin(&["doctor"]).stdout.contains("can load (disabled)"));

    // As after the home folder has moved.
    let link = home.root.join(".omp/plugins/node_modules/pom");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(home.root.join("earlier/.omp/plugins/built-in/pom"), &link).unwrap();
    plugin(&["install", "omp:pom"]).succeeds();
    assert!(link.join("package.json").exists());

    plugin(&["remove", "pom"]).succeeds();
    assert!(!copy.exists() && plugin(&["list"]).stdout.starts_with("No plugins."));
}

#[test]
fn the_panel_offers_pom_and_another_plugin_of_its_name_is_not_replaced() {
    let (home, _server) = scripted([]);
    let mut terminal = Terminal::open(&home, &["--model", "chat/m"]);
    terminal.enter("/plugins", "+  omp:pom");
    terminal.enter("omp:pom", "Install it");
    terminal.enter("", "Added pom 1.0.0 (built in)");

    home.write("mine/package.json", r#"{"name": "pom", "version": "2.0.0", "omp": {}}"#);
    home.write("mine/commands/mine.md", "x");
    home.run(&["plugin", "link", "mine"]).succeeds();
    home.run(&["install", "omp:pom"]).fails_with("Run `omp plugin remove pom` first");
}
