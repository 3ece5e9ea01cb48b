//! Each command's panel at 80x24, and redrawn at 20x6.

use regex::Regex;

use crate::support::home::wait_until;
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

const END_OF_FRAME: &str = "\x1b[?2026l";

/// A command, something that its panel shows once complete, and a row that it keeps in a tiny window.
const PANELS: [(&str, &str, &str); 12] = [
    ("settings", "Spending limit", "› Common"),
    ("model", "gemini/plain", "› chat/m ✓"),
    ("thinking", "the provider decides", "› high ✓"),
    ("approval", "everything runs unasked", "› yolo ✓"),
    ("tools", "Find files by name", "read"),
    ("usage", "Requests", "chat/m"),
    ("resume", "  The lamp is lit.", "› Light the lamp"),
    ("tree", "2 of 2", "› omp: The lamp is …"),
    ("branch", "1 of 1", "› you: Light the la…"),
    ("login", "lm-studio", "› chat"),
    ("instructions", "Create a file", "› AGENTS.md"),
    ("extensions", "context-file", "› [x] agents-md"),
];

/// The first whole frame of a panel for which `is_ready` holds.
#[track_caller]
fn frame(terminal: &Terminal, what: &str, is_ready: impl Fn(&str) -> bool) -> String {
    let mut shown = String::new();
    wait_until(what, || {
        let (before, screen) = (terminal.written(), terminal.screen());
        shown = screen.rows(0, u16::MAX).map(|row| format!("{}\n", row.trim_end())).collect();
        let is_whole = before.ends_with(END_OF_FRAME) && before == terminal.written();
        is_whole && screen.alternate_screen() && is_ready(&shown)
    });
    shown
}

#[test]
fn every_panel_is_drawn_and_fits_a_tiny_window() {
    let ports_and_costs = Regex::new(r"127\.0\.0\.1:\d+|\$0\.\d+").unwrap();
    // Merely cut to the new width, a title would end in neither way.
    let fitted_title = Regex::new(r"(…|\d-\d+ of \d+)$").unwrap();
    for (command, content, kept_row) in PANELS {
        let (home, _server) = scripted([Reply::text("The lamp is lit.")]);
        home.write("AGENTS.md", "Keep the lamp lit.\n");
        home.run(&["-p", "--model", "chat/m", "Light the lamp"]).succeeds();
        let mut terminal = Terminal::open(&home, &["-c", "--no-title"]);
        terminal.wait_for("chat/m");
        terminal.resize(24, 80);
        terminal.press(&format!("/{command}\r"));
        let shown = frame(&terminal, command, |shown| shown.contains(content));
        insta::assert_snapshot!(command, ports_and_costs.replace_all(shown.trim_end(), "<varies>"));

        terminal.resize(6, 20);
        let is_redrawn = |shown: &str| shown.lines().next().is_some_and(|title| fitted_title.is_match(title));
        let tiny = frame(&terminal, command, is_redrawn);
        assert!(tiny.lines().any(|row| row.starts_with(kept_row)), "/{command}:\n{tiny}");
        terminal.press("\x1b");
        wait_until("the panel closes", || !terminal.screen().alternate_screen());
    }
}

#[test]
fn the_screens_within_settings_are_drawn_and_fit_a_tiny_window() {
    // A snapshot's name, the keys that lead there from the first screen, what it shows, and a row that it keeps.
    for (name, keys, content, kept_row) in [
        ("settings_group", "\r", "theme.dark · at its default", "› Theme on a dark"),
        ("settings_search", "approvals", "tools.approvalMode · at its default", "› Approvals: runs"),
        ("settings_choice", "tools.approvalMode\r", "everything ✓", "› everything ✓"),
        ("settings_theme", "theme.dark\r", "FAILED", "› dark ✓"),
    ] {
        let (home, _server) = scripted([]);
        let mut terminal = Terminal::open(&home, &["--no-title"]);
        terminal.wait_for("chat/m");
        terminal.resize(24, 80);
        terminal.enter("/settings", "12 groups");
        terminal.press(keys);
        let shown = frame(&terminal, name, |shown| shown.contains(content));
        insta::assert_snapshot!(name, shown.trim_end());

        terminal.resize(6, 20);
        let is_redrawn = |shown: &str| shown.lines().any(|row| row.ends_with('…'));
        let tiny = frame(&terminal, name, is_redrawn);
        assert!(tiny.lines().any(|row| row.starts_with(kept_row)), "{name}:\n{tiny}");
    }
}
