//! `omp context`, `/instructions` and `/extensions`.

use serde_json::Value;

use super::*;
use crate::support::home::wait_until;
use crate::support::terminal::Terminal;

const SAVE: &str = "\x13";
const ESC: &str = "\x1b";

#[test]
fn every_status_is_reported_from_what_the_model_gets() {
    let project = Project::with(&[
        ("~/.omp/agent/AGENTS.md", "M_BROAD"),
        ("~/.claude/CLAUDE.md", "M_SECOND"),
        ("AGENTS.md", &"x".repeat(300)),
        ("CLAUDE.md", ""),
        ("a/AGENTS.md", &format!("M_LAST {}", "y".repeat(150))),
        ("a/CLAUDE.md", &format!("M_LAST {}", "y".repeat(150))),
    ]);
    project.home.configure("instructions: {maxBytes: 100, maxSourceBytes: 200}");
    let report: Value =
        serde_json::from_str(&project.home.run(&["context", "--json", "--cwd", "a"]).succeeds().stdout).unwrap();
    let files = report["files"].as_array().unwrap();
    let statuses: Vec<_> = files.iter().map(|file| file["status"].as_str().unwrap()).collect();
    let absent = "Not created";
    let expected = [
        "Over budget",
        "Shadowed",
        absent,
        "Over the file limit",
        "Not injected",
        absent,
        absent,
        "Truncated",
        "Repeated content",
        absent,
        absent,
    ];
    assert_eq!(statuses, expected);
    assert_eq!(
        (&files[7]["bytes"], &files[7]["injectedBytes"], &files[7]["share"]),
        (&json!(157), &json!(100), &json!(100.0))
    );
    assert_eq!(project.ask(&["--cwd", "a", "hi"]).0.system().matches("yyy").count(), 31);

    let text = project.home.run(&["context", "--cwd", "a"]).succeeds().stdout;
    assert!(
        text.starts_with("Instructions: 100 of 100 bytes\n") && text.contains("Shadowed by ~/.omp/agent/AGENTS.md"),
        "{text}"
    );
    assert_eq!(project.home.run(&["-p", "--cwd", "a", "/instructions"]).succeeds().stdout, text);
}

#[test]
fn a_file_is_read_edited_in_its_own_form_and_applied_by_new() {
    let project = Project::with(&[("AGENTS.md", "\u{feff}M_OLD\r\n")]);
    project.home.configure("instructions: {maxSourceBytes: 20}");
    let mut terminal = Terminal::open(&project.home, &[]);
    terminal.wait_for("chat/m");
    terminal.enter("/instructions", "Create a file");
    terminal.enter("", "M_OLD");
    terminal.press("e");
    terminal.wait_for("6 bytes of a budget of 65536");
    terminal.press(&format!("M_NEW and too much more{SAVE}"));
    terminal.wait_for("29 bytes: over the file limit of 20");
    terminal.press(ESC);
    terminal.wait_for("Esc again discards");
    terminal.press(&format!("\x17\x17\x17\x17\x7f{SAVE}"));
    terminal.wait_for("changed; /new applies it");
    assert_eq!(project.home.read("AGENTS.md"), "\u{feff}M_OLD\r\nM_NEW");
    terminal.press(ESC);
    terminal.wait_for("Saved AGENTS.md (11 bytes)");
    terminal.enter("/new", "── new session");
    terminal.enter("hi", "Done.");
    assert_eq!(markers(&project.server.requests()[0].system()), "OLD NEW");
}

#[test]
fn a_file_is_created_and_deleting_one_names_its_links() {
    let project = Project::with(&[("AGENTS.md", "M_TEXT")]);
    project.link("CLAUDE.md", "AGENTS.md");
    let mut terminal = Terminal::open(&project.home, &[]);
    terminal.wait_for("chat/m");
    terminal.enter("/instructions", "Repeated content");
    terminal.enter("create", "Not created");
    terminal.enter(".agents/", "0 bytes");
    terminal.press(&format!("Mine{SAVE}"));
    terminal.wait_for("changed; /new applies it");
    assert_eq!(project.home.read(project.path("~/.agents/AGENTS.md")), "Mine");

    terminal.press("\x1b[B");
    terminal.enter("", "M_TEXT");
    terminal.press("d");
    terminal.wait_for("CLAUDE.md is a link to it");
    terminal.wait_for("A number or Enter chooses");
    terminal.press("1");
    terminal.wait_for("a link to nothing");
    assert!(!project.path("AGENTS.md").exists());
}

#[test]
fn a_switch_is_saved_beside_what_the_user_wrote() {
    let project = Project::with(&[
        (".claude/skills/pdf/SKILL.md", "M_PDF"),
        (".cursorrules", "M_CURSOR"),
        ("AGENTS.md", "M_KEPT"),
    ]);
    project.home.configure("# mine\ndisabledProviders:\n  - {path: /elsewhere, providers: [github]}\n");
    let mut terminal = Terminal::open(&project.home, &[]);
    terminal.wait_for("chat/m");
    terminal.enter("/extensions", "[x] skill pdf");
    terminal.enter("skill", "[ ] skill pdf");
    terminal.enter("cursor source", "[ ] cursor");
    terminal.press(ESC);
    wait_until("the panel closes", || terminal.text().contains("Saved in your settings"));
    assert_eq!(project.told(&[]), "KEPT");
    let settings = project.home.read(project.path("~/.omp/agent/config.yml"));
    assert!(settings.starts_with("# mine") && settings.contains("/elsewhere"), "{settings}");
}
