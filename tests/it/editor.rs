//! The draft's dealings with other programs and with files, driven through a pseudo-terminal.

use std::os::unix::fs::PermissionsExt;

use crate::support::home::{Home, OMP, wait_until};
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

fn start(home: &Home, variables: &[&str], flags: &[&str]) -> Terminal {
    let terminal = Terminal::run(home, "env", &[variables, &[OMP, "--model", "chat/m", "--no-title"], flags].concat());
    terminal.wait_for("chat/m");
    terminal
}

fn script(home: &Home, name: &str, body: &str) {
    std::fs::set_permissions(home.write(name, format!("#!/bin/sh\n{body}\n")), PermissionsExt::from_mode(0o755))
        .unwrap();
}

fn leave(mut terminal: Terminal) {
    terminal.press("\x03\x03");
    terminal.exits_cleanly();
}

#[test]
fn the_external_editor_gets_every_key_and_its_failure_costs_nothing() {
    let (home, server) = scripted([Reply::text("Received")]);
    script(&home, "edit", r#"echo "$1 has $(cat "$2")"; echo spoilt > "$2"; read line; echo "$line" > "$2""#);
    let mut terminal = start(&home, &["EDITOR=false", "VISUAL=./edit --wait"], &[]);
    terminal.press("draft\x07");
    terminal.wait_for("--wait has draft");
    terminal.enter("typed in the editor", "❯ typed in the editor");
    terminal.press("\x07");
    terminal.wait_for("--wait has typed");
    terminal.press("\x03");
    terminal.wait_for("The draft is unchanged");
    terminal.enter("!", "Received");
    assert!(server.requests()[0].text().contains("typed in the editor!"));
}

/// The interrupt and the editor's end race, so it takes many rounds.
#[test]
fn interrupting_the_external_editor_does_not_end_omp_but_a_later_interrupt_does() {
    let (home, _server) = scripted([]);
    script(&home, "edit", r#"echo "editing $(cat "$1")"; exec cat"#);
    let mut terminal = start(&home, &["EDITOR=./edit"], &[]);
    for round in 100..200 {
        terminal.press(&format!("\x15round{round}"));
        terminal.wait_for(&format!("❯ round{round}"));
        terminal.press("\x07");
        terminal.wait_for(&format!("editing round{round}"));
        terminal.press("\x03");
        terminal.wait_for(&format!("❯ round{round}"));
    }
    terminal.signal(libc::SIGINT);
    terminal.exits_cleanly();
}

#[test]
fn a_signal_leaves_the_draft_and_what_the_external_editor_has_saved_in_the_history() {
    let (home, _server) = scripted([]);
    script(&home, "edit", r#"echo "half a letter" > "$1"; echo SAVED; read line"#);
    for (keys, effect, kept) in
        [("half a word", "❯ half a word", "❯ half a word"), ("\x07", "SAVED", "❯ half a letter")]
    {
        let mut terminal = start(&home, &["EDITOR=./edit"], &[]);
        terminal.press(keys);
        terminal.wait_for(effect);
        terminal.signal(libc::SIGTERM);
        terminal.exits_cleanly();
        let mut terminal = start(&home, &[], &[]);
        terminal.press("\x1b[A");
        terminal.wait_for(kept);
    }
}

#[test]
fn a_signal_reaches_the_external_editor() {
    let (home, _server) = scripted([]);
    script(&home, "edit", "trap '' HUP; trap ': > told; exit' TERM; echo OPEN; while sleep 0.1; do :; done");
    let mut terminal = start(&home, &["EDITOR=./edit --theme=dark"], &[]);
    terminal.press("\x07");
    terminal.wait_for("OPEN");
    terminal.signal(libc::SIGTERM);
    wait_until("the editor is told", || home.project.join("told").exists());
    terminal.exits_cleanly();
}

#[test]
fn an_editor_that_crashes_does_not_leave_the_terminal_raw() {
    let (home, _server) = scripted([]);
    script(&home, "edit", "stty raw -echo; kill -9 $$");
    let mut terminal = start(&home, &["EDITOR=./edit"], &[]);
    terminal.press("\x07");
    terminal.wait_for("The draft is unchanged");
    leave(terminal);
}

#[test]
fn the_external_editor_may_be_a_line_of_shell() {
    let (home, _server) = scripted([]);
    script(&home, "edit", r#"echo "written by ${WHO:-nobody}" > "$1""#);
    for (editor, who) in [("WHO=me ./edit", "me"), ("true && ./edit", "nobody"), ("command ./edit", "nobody")] {
        let mut terminal = start(&home, &[&format!("EDITOR={editor}")], &[]);
        terminal.press("\x07");
        terminal.wait_for(&format!("❯ written by {who}"));
    }
}

#[test]
fn a_mention_attaches_its_file_without_printing_it() {
    let (home, server) = scripted([Reply::text("Received")]);
    home.write("notes.md", "the wick is short");
    let mut terminal = start(&home, &[], &[]);
    terminal.enter("read @notes.md, please", "Received");
    assert!(server.requests()[0].text().contains("the wick is short\n</file>\nread @notes.md, please"));
    assert!(terminal.text().contains("[attached: notes.md]") && !terminal.text().contains("wick"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_clipboard_gives_an_image_or_text_or_names_the_missing_program() {
    let (home, server) = scripted([Reply::text("Received")]);
    image::RgbImage::new(4, 4).save(home.project.join("shot.png")).unwrap();
    script(&home, "bin/wl-paste", "/bin/cat shot.png");
    let path = format!("PATH={}/bin", home.project.display());
    let mut terminal = start(&home, &[&path, "WAYLAND_DISPLAY=none"], &[]);
    terminal.enter("what is \x16", "Received");
    assert_eq!(server.requests()[0].images(), 1);

    let mut terminal = start(&home, &[&path, "DISPLAY=none"], &[]);
    terminal.press("\x16");
    terminal.wait_for("xclip is missing");
    script(&home, "bin/xclip", "printf 'only words'");
    terminal.press("\x16");
    terminal.wait_for("❯ only words");
}

#[test]
fn prompts_outlive_the_session_unless_they_are_private() {
    let (home, _server) = scripted([Reply::text("First"), Reply::text("Second")]);
    let mut terminal = start(&home, &[], &["--no-session"]);
    terminal.enter("unsaved", "First");
    leave(terminal);
    assert!(!home.agent.join("history.db").exists());

    let mut terminal = start(&home, &[], &[]);
    terminal.enter("trim the wick", "Second");
    terminal.enter("!!echo $((6*7))-private", "42-private");
    leave(terminal);
    let database = rusqlite::Connection::open(home.agent.join("history.db")).unwrap();
    let stored = database.query_one("SELECT prompt, session_id FROM history", [], |row| row.try_into());
    let (prompt, session): (String, String) = stored.unwrap();
    assert!(prompt == "trim the wick" && home.journals()[0].to_string_lossy().contains(&session));

    let mut terminal = start(&home, &[], &[]);
    terminal.press("\x1b[A");
    terminal.wait_for("❯ trim the wick");
}

#[test]
fn a_damaged_history_costs_a_warning() {
    let (home, _server) = scripted([Reply::text("Received")]);
    let path = home.write(home.agent.join("history.db"), "not a database ".repeat(100));
    let mut terminal = start(&home, &[], &[]);
    terminal.enter("hello", "Received");
    terminal.press("\x12");
    terminal.wait_for("No stored prompt matches");
    assert_eq!(terminal.text().matches("Cannot use the history").count(), 1);
    assert_eq!(home.read(path), "not a database ".repeat(100));
}

#[test]
fn the_keybindings_file_changes_keys_hints_and_help() {
    let (home, _server) = scripted([]);
    let keys = "tui.input.newLine: alt+shift+n\ntui.editor.undo: [f2, ctrl+-]\napp.live.toggle: f3\napp.clear: banana";
    home.write(home.agent.join("keybindings.yml"), keys);
    let mut terminal = start(&home, &[], &[]);
    terminal.wait_for("Alt+Shift+N for a new line");
    terminal.enter("/help", "F2, Ctrl+_");
    terminal.press("a\x1bNb c d\x1bOQ\x1f!");
    terminal.wait_for("❯ a\n  b!");
    assert!(terminal.text().contains("banana") && !terminal.text().contains("app.live"));
}
