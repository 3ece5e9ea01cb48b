//! The draft's dealings with the user's editor and clipboard, which shell scripts stand for.

use crate::editor::{leave, start};
use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::system::make_executable;

fn script(home: &Home, name: &str, body: &str) {
    make_executable(home.write(name, format!("#!/bin/sh\n{body}\n")));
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
    for (keys, effect, kept) in
        [("half a word", "❯ half a word", "❯ half a word"), ("\x07", "SAVED", "❯ half a letter")]
    {
        // In a shared home, the first round's draft would come back at some moment of the second.
        let (home, _server) = scripted([]);
        script(&home, "edit", r#"echo "half a letter" > "$1"; echo SAVED; read line"#);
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
