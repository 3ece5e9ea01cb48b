//! Keys as terminals really send them, and as the user has bound them.

use super::open;
use crate::support::home::{OMP, wait_until};
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

#[test]
fn chords_work_on_any_layout_and_in_any_encoding() {
    let (home, server) = scripted([Reply::text("Received")]);
    let mut terminal = open(&home, &[]);
    // Ctrl+C: Russian with and without a base key, Greek under Caps Lock, Hebrew, and Arabic from xterm.
    for clear in ["1089::99;5u", "1089;5u", "968;69u", "1489;5u", "27;5;1572~"] {
        terminal.press(&format!("lost\x1b[{clear}"));
    }
    // Alt+B on a Russian layout, and Shift+Enter from xterm.
    terminal.runs("раз два\x1bи\x1b[27;2;13~", "Received");
    let sent = server.requests()[0].text();
    assert!(sent.contains("раз \nдва") && !sent.contains("lost"), "{sent}");
}

#[test]
fn what_is_asked_of_the_terminal_is_undone_on_leaving() {
    let (home, _server) = scripted([]);
    home.configure("tui.vimMode: true");
    let mut terminal = Terminal::run(&home, "/usr/bin/env", &["TERM=xterm", OMP, "--model", "chat/m"]);
    terminal.wait_for("INS ❯");
    terminal.press("\x1b");
    terminal.wait_for("NOR ❯");
    terminal.press("\x04");
    terminal.exits_cleanly();
    let written = terminal.written();
    let mut rest = written.as_str();
    for sequence in ["[>4;1m", "[>5u", "[6 q", "[2 q", "[0 q", "[>4m", "[<u"] {
        rest = rest.split_once(sequence).unwrap_or_else(|| panic!("{sequence} is missing from {written:?}")).1;
    }
}

#[test]
fn a_draft_is_edited_with_vim_keys_and_sent_from_normal_mode() {
    let (home, server) = scripted([Reply::text("Received")]);
    home.configure("tui.vimMode: true");
    let mut terminal = open(&home, &[]);
    // Ctrl+[ as the kitty protocol reports it.
    terminal.press("trim the old wick\x1b[91;5u");
    terminal.wait_for("NOR ❯ trim the old wick");
    terminal.runs("2bdw0~u\x12", "Received");
    assert!(server.requests()[0].text().contains("Trim the wick"));
}

#[test]
fn keys_of_lists_apply_in_each_list_and_leave_the_draft_its_own() {
    let (home, _server) = scripted([Reply::text("One"), Reply::text("Two")]);
    let keys = "tui.select.down: ctrl+e\ntui.select.confirm: [enter, ctrl+y]\ntui.select.cancel: [esc, ctrl+k]";
    std::fs::write(home.agent.join("keybindings.yml"), keys).unwrap();
    let mut terminal = open(&home, &[]);
    terminal.runs("first prompt", "One");
    terminal.runs("second prompt", "Two");

    // In the draft Ctrl+E still goes to the end of the line, and Ctrl+K deletes to it.
    terminal.press("b\x01a\x05cd\x02\x0b!");
    terminal.wait_for("❯ abc!");

    // Down has been taken from lists, so only Ctrl+E moves.
    terminal.press("\x12prompt");
    terminal.wait_for("› second prompt");
    terminal.press("\x05");
    terminal.wait_for("› first prompt");
    terminal.press("\x1b[A\x1b[B\x19");
    wait_until("the search has ended", || !terminal.text().contains("history ❯"));
    terminal.press(" again");
    terminal.wait_for("❯ second prompt again");

    terminal.press("\x03/thinking ");
    terminal.wait_for("  off");
    terminal.press("\x05");
    terminal.wait_for("› off");

    terminal.press("\x03\x0f");
    wait_until("the pager opens", || terminal.screen().alternate_screen());
    terminal.press("\x0b");
    wait_until("the pager closes", || !terminal.screen().alternate_screen());

    let mut overview = Terminal::run(&home, OMP, &["sessions"]);
    overview.wait_for("Sessions");
    overview.press("\x0b");
    overview.exits_cleanly();
}
