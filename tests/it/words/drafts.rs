//! What was typed and never sent comes back at the next start in the same folder.

use super::{assert_private, files_under, holders, open, paste};
use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply};
use crate::support::terminal::Terminal;
use crate::support::{png, scripted};

/// Dropping a terminal waits for its program to end, but by itself only hangs up on it.
fn kill(terminal: Terminal) {
    terminal.signal(libc::SIGKILL);
}

#[track_caller]
fn wait_until_kept(home: &Home, words: &str) {
    // A file whose name starts with a dot is still being written.
    let is_whole = |path: &std::path::PathBuf| !path.file_name().unwrap().to_string_lossy().starts_with('.');
    wait_until("the draft is on disk", || holders(&home.agent.join("drafts"), words).iter().any(is_whole));
}

#[track_caller]
fn wait_until_none_is_kept(home: &Home) {
    wait_until("the draft has left the disk", || files_under(&home.agent.join("drafts")).is_empty());
}

/// Any draft to give back has been looked for before a new one is written.
#[track_caller]
fn assert_starts_empty(home: &Home, flags: &[&str]) {
    let mut terminal = open(home, flags);
    terminal.press("FRESH");
    wait_until_kept(home, "FRESH");
    terminal.press("!");
    terminal.wait_for("❯ FRESH!");
    assert!(!terminal.text().contains("is back"), "{}", terminal.text());
    terminal.press("\x03\x03");
    terminal.exits_cleanly();
}

#[test]
fn a_draft_comes_back_with_its_paste_and_its_image_however_often_omp_is_killed() {
    let (home, server) = scripted([Reply::text("Received")]);
    let log: String = (0..20_000).map(|line| format!("line {line}\n")).collect();
    let image = home.write("shot.png", png(8, 8));
    let mut terminal = open(&home, &[]);
    terminal.press("See ");
    paste(&mut terminal, &log);
    paste(&mut terminal, image.to_str().unwrap());
    wait_until_kept(&home, "image/png");
    terminal.press(" ONCE");
    wait_until_kept(&home, "ONCE");
    for file in files_under(&home.agent.join("drafts")) {
        assert_private(&file);
    }
    kill(terminal);
    std::fs::remove_file(image).unwrap();

    let mut terminal = open(&home, &[]);
    terminal.wait_for("❯ See [Paste #1, 20000 lines][Image #1, shot.png] ONCE");
    terminal.press(" TWICE");
    wait_until_kept(&home, "TWICE");
    wait_until("the earlier copy has gone", || holders(&home.agent.join("drafts"), "ONCE").len() == 1);
    kill(terminal);

    let mut terminal = open(&home, &[]);
    terminal.wait_for("ONCE TWICE");
    terminal.enter("", "Received");
    let request = &server.requests()[0];
    assert!(request.text().contains(&format!("See {log}[Image #1, shot.png] ONCE TWICE")) && request.images() == 1);
    wait_until_none_is_kept(&home);
    kill(terminal);
    assert_starts_empty(&home, &[]);
}

#[test]
fn two_omps_keep_their_own_drafts_and_another_folder_gets_neither() {
    let (home, _server) = scripted([]);
    home.write("sub/file", "");
    let terminals = ["OLDER", "NEWER"].map(|draft| {
        let mut terminal = open(&home, &[]);
        terminal.press(draft);
        wait_until_kept(&home, draft);
        terminal
    });
    assert_starts_empty(&home, &[]);
    for terminal in terminals {
        kill(terminal);
    }
    assert_starts_empty(&home, &["--cwd", "sub"]);

    let first = open(&home, &[]);
    first.wait_for("❯ NEWER");
    first.wait_for("Later starts here");
    let second = open(&home, &[]);
    second.wait_for("❯ OLDER");
    assert!(!first.text().contains("OLDER") && !second.text().contains("NEWER"));
}

#[test]
fn a_closed_terminal_keeps_the_last_keys_and_a_cleared_draft_stays_away() {
    let (home, _server) = scripted([]);
    let mut terminal = open(&home, &[]);
    terminal.press("half a word");
    terminal.wait_for("❯ half a word");
    terminal.signal(libc::SIGHUP);
    terminal.exits_cleanly();

    let mut terminal = open(&home, &[]);
    terminal.wait_for("❯ half a word");
    terminal.press("\x03");
    wait_until_none_is_kept(&home);
    kill(terminal);
    assert_starts_empty(&home, &[]);
}

#[test]
fn queued_input_comes_back_and_so_does_a_draft_behind_the_history() {
    for signal in [libc::SIGKILL, libc::SIGHUP] {
        let (home, _server) = scripted([Reply::text("Working").held(Gate::new())]);
        let mut terminal = open(&home, &[]);
        terminal.enter("go", "Working");
        terminal.enter("QUEUED", "steering: QUEUED");
        terminal.press("DRAFT\x1b[A");
        terminal.wait_for("❯ QUEUED");
        wait_until_kept(&home, "DRAFT");
        terminal.signal(signal);
        if signal == libc::SIGHUP {
            terminal.exits_cleanly();
        }
        drop(terminal);
        open(&home, &[]).wait_for("❯ QUEUED\n  \n  DRAFT");
    }
}

#[test]
fn nothing_private_is_kept() {
    let (home, _server) = scripted([Reply::text("Half a reply").held(Gate::new())]);
    for (flags, keys, shown) in [(&["--no-session", "go"][..], "UNSAVED", "Half a reply"), (&[], "!!echo UNSAVED", "❯")]
    {
        let mut terminal = open(&home, flags);
        terminal.wait_for(shown);
        terminal.press(keys);
        terminal.wait_for("UNSAVED");
        terminal.signal(libc::SIGTERM);
        terminal.exits_cleanly();
    }
    assert!(holders(&home.agent, "UNSAVED").is_empty() && holders(&home.agent, "Half a reply").is_empty());
}

#[test]
fn a_draft_that_cannot_be_kept_or_read_costs_a_warning() {
    let (home, _server) = scripted([]);
    let in_the_way = home.write(home.agent.join("drafts"), "a file where the folder belongs");
    let mut terminal = open(&home, &[]);
    terminal.press("PRECIOUS");
    terminal.wait_for("Cannot keep your draft");
    std::fs::remove_file(in_the_way).unwrap();
    wait_until_kept(&home, "PRECIOUS");
    kill(terminal);

    let damaged = home.write(holders(&home.agent, "PRECIOUS").remove(0), "{PRECIOUS");
    open(&home, &[]).wait_for("A draft that was left here cannot be brought back");
    assert!(damaged.exists());
}
