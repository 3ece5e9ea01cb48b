//! The draft's dealings with files, driven through a pseudo-terminal.

use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

pub fn start(home: &Home, variables: &[&str], flags: &[&str]) -> Terminal {
    let terminal = Terminal::with_variables(home, variables, &[&["--model", "chat/m", "--no-title"], flags].concat());
    terminal.wait_for("chat/m");
    terminal
}

pub fn leave(mut terminal: Terminal) {
    terminal.press("\x03\x03");
    terminal.exits_cleanly();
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
