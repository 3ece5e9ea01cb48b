//! What becomes of a session when its terminal goes.

use super::{ASKING, WAITING_COMMAND, attach};
use crate::support::home::wait_until;
use crate::support::server::{Gate, Reply};
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

#[test]
fn detaching_interrupts_neither_a_reply_nor_a_command() {
    let gate = Gate::new();
    let first = Reply::text("First the wick,").and_call("bash", serde_json::json!({"command": WAITING_COMMAND}));
    let (home, server) = scripted([first.held(&gate), Reply::text("All done.")]);
    let sessions = Sessions(&home);
    let mut terminal = Terminal::open(&home, &[]);
    terminal.enter("go", "First the wick,");
    let id = sessions.only();
    terminal.enter("/detach", &format!("omp attach {id}"));
    terminal.exits_cleanly();
    drop(terminal);

    gate.open();
    let mut terminal = attach(&home, &id);
    terminal.wait_for("\nbegan");
    terminal.enter("/detach", "The session goes on");
    terminal.exits_cleanly();
    home.write("go", "");
    assert_eq!(sessions.answer(&id), "All done.");
    assert!(server.requests()[1].tool_results()[0].contains("lamp-42"));

    let mut terminal = attach(&home, &id);
    terminal.wait_for("All done.");
    terminal.wait_until_idle();
    terminal.press("/exit\r");
    terminal.exits_cleanly();
    assert_eq!(sessions.row(&id)["state"], "ended");
}

#[test]
fn a_key_detaches_from_a_question_which_stays_open() {
    let (home, _server) = scripted([bash("touch made"), Reply::text("All done.")]);
    let sessions = Sessions(&home);
    let mut terminal = Terminal::open(&home, &[ASKING]);
    terminal.enter("go", "Allow bash?");
    terminal.press("\x1bz");
    terminal.exits_cleanly();
    assert_eq!(sessions.row(&sessions.only())["state"], "waiting");
}

#[test]
fn a_session_that_was_never_detached_stops_with_its_terminal_and_can_be_continued_at_once() {
    for signal in [libc::SIGHUP, libc::SIGKILL] {
        let (home, _server) = scripted([bash(&format!("echo $$ > pid; {WAITING_COMMAND}")), Reply::text("Again.")]);
        // This keeps the session closing for a while.
        let hooks = r#"{"hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "sleep 1"}]}]}}"#;
        home.write("../.claude/settings.json", hooks);
        home.configure("enabledProviders: [claude]\ncontracts: {checks: false}");
        let sessions = Sessions(&home);
        let mut terminal = Terminal::open(&home, &[]);
        terminal.enter("go", "\nbegan");
        terminal.signal(signal);
        sessions.reaches(&sessions.only(), "ended");

        assert_eq!(home.run(&["-c", "-p", "more"]).succeeds().stdout, "Again.\n");
        assert_eq!(home.journals().len(), 1);
        let shell = home.read("pid").trim().parse().unwrap();
        // SAFETY: signal 0 only asks whether the process exists.
        wait_until("the command has ended", || unsafe { libc::kill(shell, 0) } != 0);
    }
}

#[test]
fn a_setting_lets_it_go_on_when_the_terminal_closes_or_dies() {
    for signal in [libc::SIGHUP, libc::SIGKILL] {
        let (home, _server) = scripted([bash(WAITING_COMMAND), Reply::text("All done.")]);
        home.configure("session: {onHangup: continue}");
        let sessions = Sessions(&home);
        let mut terminal = Terminal::open(&home, &[]);
        terminal.enter("go", "\nbegan");
        let id = sessions.only();
        terminal.signal(signal);
        wait_until("nobody is attached", || sessions.row(&id)["attached"] == 0);
        home.write("go", "");
        assert_eq!(sessions.answer(&id), "All done.");
    }
}

#[test]
fn a_session_without_a_journal_refuses_to_be_detached() {
    let (home, _server) = scripted([Reply::text("Trimmed."), Reply::text("Still here.")]);
    let mut terminal = Terminal::open(&home, &["--no-session"]);
    terminal.runs("go", "Trimmed.");
    terminal.enter("/detach", "cannot be detached");
    terminal.runs("more", "Still here.");
    assert!(Sessions(&home).list().is_empty());
}

#[test]
fn a_terminal_says_so_when_its_session_is_stopped_or_killed() {
    let (home, _server) = scripted([Reply::text("Trimmed.")]);
    let sessions = Sessions(&home);
    let mut terminal = Terminal::open(&home, &[]);
    terminal.runs("go", "Trimmed.");
    let id = sessions.only();
    sessions.stop(&id);
    terminal.wait_for("stopped from outside");
    terminal.exits_cleanly();

    let mut terminal = attach(&home, &id);
    terminal.wait_for("Trimmed.");
    terminal.press("half a word");
    terminal.wait_for("half a word");
    sessions.signal(&id, libc::SIGKILL);
    terminal.wait_for("ended unexpectedly");
    terminal.wait_until_restored();
    attach(&home, &id).wait_for("half a word");
}

#[test]
fn a_draft_stays_with_the_session_that_it_was_meant_for() {
    let (home, _server) = scripted([Reply::text("Trimmed."), Reply::text("Polished.")]);
    let sessions = Sessions(&home);
    let mut terminal = Terminal::open(&home, &[]);
    terminal.runs("go", "Trimmed.");
    let id = sessions.only();
    terminal.press("half a word");
    terminal.wait_for("half a word");
    terminal.press("\x1bz");
    terminal.exits_cleanly();

    let mut other = Terminal::open(&home, &[]);
    other.runs("another task", "Polished.");
    attach(&home, &id).wait_for("❯ half a word");
    assert!(!other.text().contains("half a word"));
}

#[test]
fn a_terminal_that_hangs_up_does_not_wait_for_ever_on_a_stopped_session() {
    let (home, _server) = scripted([Reply::text("Trimmed.")]);
    let sessions = Sessions(&home);
    let mut terminal = Terminal::open(&home, &[]);
    terminal.runs("go", "Trimmed.");
    let id = sessions.only();
    sessions.signal(&id, libc::SIGSTOP);
    terminal.signal(libc::SIGHUP);
    terminal.exits_cleanly();
    sessions.signal(&id, libc::SIGCONT);
    sessions.reaches(&id, "ended");
}
