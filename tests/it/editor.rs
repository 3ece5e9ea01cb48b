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

/// Whether any file in the agent's folder whose name starts so has these bytes, in a row or outside one.
fn is_on_disk(home: &Home, name: &str, text: &str) -> bool {
    let files = home.agent.read_dir().unwrap().map(Result::unwrap);
    let mut files = files.filter(|file| file.file_name().to_string_lossy().starts_with(name));
    files.any(|file| String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains(text))
}

#[test]
fn the_history_keeps_no_secret() {
    let (home, _server) = scripted([Reply::text("First")]);
    let token = ["ghp_", "a8Kq3ZtR7mW2xP9vL4nB6cY1dF5gH0jSa8Kq"].concat();
    home.write(".env", "DB_PASSWORD=lamp-oil-0451");
    let mut terminal = start(&home, &[], &[]);
    terminal.enter(&format!("try {token} or lamp-oil-0451"), "First");
    terminal.enter(&format!("!TOKEN={token}; echo $((6*7))-ran"), "42-ran");
    leave(terminal);
    let database = rusqlite::Connection::open(home.agent.join("history.db")).unwrap();
    let prompt: String = database.query_one("SELECT prompt FROM history", [], |row| row.get(0)).unwrap();
    assert!(prompt.starts_with("try [secret:") && prompt.contains(" or [secret:DB_PASSWORD:"), "{prompt}");
    assert!(!is_on_disk(&home, "history.db", &token) && !is_on_disk(&home, "history.db", "lamp-oil-0451"));
}

#[test]
fn a_deleted_session_leaves_none_of_its_words() {
    let (home, _server) = scripted([Reply::text("First"), Reply::text("Second")]);
    for (prompt, answer) in [("count quokkas", "First"), ("trim the wick", "Second")] {
        let mut terminal = start(&home, &[], &[]);
        terminal.enter(prompt, answer);
        leave(terminal);
    }
    let mut terminal = start(&home, &[], &[]);
    terminal.enter("/resume count", "› count quokkas");
    let holds = |word| ["history.db", "session-index.db"].map(|name| is_on_disk(&home, name, word));
    assert_eq!(holds("quokkas"), [true, true]);
    terminal.press("\x04");
    terminal.wait_for("Delete “count quokkas”");
    terminal.choose("1");
    terminal.wait_for("0 of 1");
    assert_eq!((holds("quokkas"), holds("wick")), ([false, false], [true, true]));
    let database = rusqlite::Connection::open(home.agent.join("history.db")).unwrap();
    database.execute("INSERT INTO history_fts(history_fts, rank) VALUES ('integrity-check', 1)", []).unwrap();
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
