//! `/settings`, `/model`, `/thinking`, `/approval`, the reports, completions and the man page.

use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply, Server};
use crate::support::system;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

fn open(home: &Home) -> Terminal {
    let terminal = Terminal::open(home, &["--no-title"]);
    terminal.wait_for("chat/m");
    terminal
}

fn answering() -> (Home, Server) {
    let mut count = 0;
    let server = Server::new(move |_| {
        count += 1;
        Reply::text(format!("Answer {count}")).thinking(format!("Thought {count}"))
    });
    let home = Home::new();
    server.install(&home);
    (home, server)
}

#[test]
fn settings_are_toggled_picked_and_typed_and_saved() {
    let (home, _server) = answering();
    home.configure("# mine\nretry: {maxRetries: 3}\n");
    home.write(".omp/config.yml", "steeringMode: one-at-a-time\n");
    let mut terminal = open(&home);
    terminal.enter("/settings", "12 groups");
    terminal.enter("hideThinkingBlock", "Now on");
    terminal.wait_for("Saved hideThinkingBlock = true.");
    terminal.enter("\x15deliver steering", "one at a time ✓");
    terminal.enter("together", "Now one at a time");
    terminal.wait_for("but here it is one-at-a-time (project)");
    terminal.enter("\x15", "Common  11 settings");
    terminal.press("\x1b");
    terminal.wait_for("12 groups");
    terminal.press("\x1b[B\x1b[B\x1b[B");
    terminal.enter("", "Models  31 settings");
    terminal.press("most retries");
    terminal.wait_for("retry.maxRetries · changed (global); the default is 10");
    terminal.enter("", "A whole number from 0 to 1000");
    terminal.enter("x", "Invalid number: 3x");
    terminal.enter("\x7f0", "Now 30");
    terminal.press("\x1b");
    terminal.wait_for("› Models");
    terminal.press("\x1b");
    wait_until("the panel closes", || !terminal.screen().alternate_screen());
    terminal.enter("hello", "Answer 1");
    assert!(!terminal.text().contains("Thought 1"));
    let saved = home.read(home.agent.join("config.yml"));
    assert!(["# mine", "maxRetries: 30", "steeringMode: all"].iter().all(|part| saved.contains(part)), "{saved}");
}

#[test]
fn the_look_follows_a_setting_at_once() {
    let (home, _server) = answering();
    let mut terminal = open(&home);
    terminal.enter("/settings symbolPreset ascii", "Saved symbolPreset = ascii.");
    terminal.enter("hello", "> hello\n\nThought 1");
}

#[test]
fn a_setting_that_shapes_the_prefix_waits_for_a_new_session() {
    let (home, server) = answering();
    let mut terminal = open(&home);
    terminal.enter("one", "Answer 1");
    terminal.enter("/settings edit.mode replace", "edit.mode = replace. It applies from /new.");
    terminal.enter("/settings memory.backend local", "memory.backend = local. It applies from /new.");
    terminal.enter("/model chat/m", "Model: chat/m");
    terminal.enter("two", "Answer 2");
    terminal.enter("/new", "── new session");
    terminal.enter("three", "Answer 3");
    let requests = server.requests();
    assert!(requests[1].extends(&requests[0]));
    let shape =
        |at: usize| (requests[at].raw.contains("old_string"), requests[at].tool_names().contains(&"learn".into()));
    assert_eq!([shape(1), shape(2)], [(false, false), (true, true)]);
}

#[test]
fn the_approval_mode_changes_during_a_run_and_outlasts_the_session() {
    let gate = Gate::new();
    let (home, _server) = scripted([bash("touch ran").held(&gate), Reply::text("Finished")]);
    let mut terminal = open(&home);
    terminal.enter("go", "interrupts");
    terminal.enter("/approval write", "high · write");
    gate.open();
    terminal.wait_for("A number or Enter chooses");
    assert!(!home.project.join("ran").exists());
    terminal.enter("", "Finished");
    terminal.enter("/new", "── new session");
    terminal.enter("/approval", "write ✓");
}

#[test]
fn roles_are_assigned_and_cycled() {
    let (home, server) = answering();
    home.configure("modelRoles: {slow: 'gemini/m:low'}\n");
    let mut terminal = open(&home);
    terminal.press("\x1bm");
    terminal.wait_for("not set: as default");
    terminal.enter("smol", "Model for the smol role");
    terminal.wait_for("@slow · $3 in, $15 out");
    terminal.enter("messages plain", "not set: as default");
    terminal.press("\x1b");
    terminal.wait_for("Saved modelRoles.smol = messages/plain.");
    for status in ["messages/plain (@smol)", "gemini/m · low", "chat/m (@default)"] {
        terminal.press("\x10");
        terminal.wait_for(status);
    }
    terminal.enter("/model smol", "Model: messages/plain\n");
    terminal.enter("hello", "Answer 1");
    assert_eq!(server.requests()[0].model(), "plain");
}

#[test]
fn every_panel_prints_when_headless_and_saves_nothing() {
    let (home, _server) = answering();
    let printed = |prompts: &[&str]| home.run(&[&["-p"], prompts].concat()).succeeds().stdout;
    assert_eq!(printed(&["/thinking"]), "  off\n  low\n  medium\n* high\n  auto    the provider decides\n");
    assert!(printed(&["/thinking next", "/thinking next", "/thinking"]).starts_with("* off"));
    for (command, part) in [
        ("/settings retries", "retry.maxRetries  10 (default) · The most retries"),
        ("/model", "* chat/m"),
        ("/model roles", "smol"),
        ("/approval", "* yolo"),
        ("/tools", "bash\n  Run a command"),
        ("/hotkeys", "Ctrl+P"),
        ("/usage", "no tokens yet"),
        ("/login", "needs an API key"),
    ] {
        assert!(printed(&[command]).contains(part), "{command}: {}", printed(&[command]));
    }
    assert!(!printed(&["/hotkeys"]).contains("/exit"));
    home.run(&["-p", "/settings shellPath /bin/false"]).fails_with("omp config set shellPath");
    home.run(&["-p", "/settings retry.maxRetris"]).fails_with("Did you mean retry.maxRetries?");
    home.run(&["-p", "--approval-mode", "write", "/approval yolo"]).fails_with("Only --approval-mode");
    assert!(!home.agent.join("config.yml").exists());
}

#[test]
fn usage_counts_what_is_behind_a_compaction_and_the_summary_itself() {
    let (home, _server) = answering();
    home.configure("compaction: {keepRecentTokens: 0}\n");
    let bulk = "bulk words here ".repeat(6000);
    home.run(&["-p", "--no-title", &bulk, &bulk, "/model gemini/m", "three", "/compact soft"]).succeeds();
    let entries = home.entries();
    assert!(entries.iter().any(|entry| entry["type"] == "compaction"));
    let costs = entries
        .iter()
        .filter_map(|entry| entry["message"]["usage"]["cost"]["total"].as_f64().or(entry["data"]["cost"].as_f64()));
    let table = home.run(&["-p", "-c", "/usage"]).succeeds().stdout;
    let rows: Vec<Vec<_>> =
        table.lines().map(|row| row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()).collect();
    let requests: Vec<_> = rows[1..].iter().map(|row| (row[0], row[1])).collect();
    assert_eq!(requests, [("chat/m", "2"), ("gemini/m", "1"), ("gemini/m (side)", "1"), ("Total", "4")], "{table}");
    assert_ne!(rows[1][4], "0%");
    assert_eq!(rows[4][6], format!("${:.4}", costs.sum::<f64>()));
}

#[test]
fn completions_and_the_man_page_follow_the_arguments() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(home.run(&["completions", shell]).succeeds().stdout.contains("approval-mode"));
    }
    let ask = "\nCOMP_WORDS=(omp --approval-mode al); COMP_CWORD=2; _omp omp al --approval-mode; echo ${COMPREPLY[@]}";
    let script = home.write("complete.bash", home.run(&["completions", "bash"]).stdout + ask);
    assert_eq!(system::shell("bash").arg(script).env_clear().output().unwrap().stdout, b"always-ask\n");
    let page = home.run(&["man"]).succeeds().stdout;
    assert!([".TH omp 1", r"\-\-approval\-mode", ".SS config"].iter().all(|part| page.contains(part)), "{page}");
}
