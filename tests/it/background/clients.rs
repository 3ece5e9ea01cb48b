//! Several terminals on one session.

use serde_json::json;

use super::{ASKING, WAITING_COMMAND, attach};
use crate::support::home::{OMP, wait_until};
use crate::support::server::{Gate, Reply};
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};
use crate::words::holders;

const COUNTED: &str = "echo once >> count";

#[test]
fn a_job_wakes_the_agent_under_an_open_panel_and_its_approval_shows_over_it() {
    for panel in ["/jobs", "/model", "/settings"] {
        let job = Reply::call("bash", json!({"command": WAITING_COMMAND, "async": true}));
        let (home, server) = scripted([job, Reply::text("Started."), bash(COUNTED), Reply::text("Counted.")]);
        home.configure("contracts: {checks: false}\nbash: {patterns: [{match: 'echo once*', approval: prompt}]}");
        let mut terminal = Terminal::open(&home, &[]);
        terminal.runs("go", "Started.");
        terminal.enter(panel, "Esc closes");

        home.write("go", "");
        terminal.wait_for("Allow bash?");
        assert!(server.requests()[2].text().contains("lamp-42"));
        terminal.choose("1");
        wait_until("the run goes on", || server.requests().len() == 4);
        terminal.wait_for("Esc closes");
        terminal.press("\x1b");
        terminal.wait_for("Counted.");
        assert_eq!(home.read("count"), "once\n");
    }
}

#[test]
fn a_second_client_joins_mid_stream_and_answers_an_approval() {
    let gate = Gate::new();
    let second_turn = Reply::text("First the wick,").and_call("bash", json!({"command": COUNTED})).held(&gate);
    let (home, _server) = scripted([Reply::text("Which lamp?"), second_turn, Reply::text("All done.")]);
    let sessions = Sessions(&home);
    let mut first = Terminal::open(&home, &[ASKING]);
    first.runs("Trim it", "Which lamp?");
    first.enter("The brass one", "First the wick,");

    let mut second = Terminal::open(&home, &["attach"]);
    second.wait_for("First the wick,");
    gate.open();
    first.wait_for("Allow bash?");
    second.choose("1");
    for terminal in [&first, &second] {
        terminal.wait_for("All done.");
        terminal.wait_until_idle();
        let text = terminal.text();
        for part in ["Which lamp?", "❯ The brass one", "First the wick,", "All done."] {
            assert_eq!(text.matches(part).count(), 1, "{part} in {text}");
        }
        assert!(!text.contains("Yes, once"), "{text}");
    }
    assert_eq!(home.read("count"), "once\n");

    // It is still the first terminal's session.
    let id = sessions.only();
    second.press("\x04");
    second.exits_cleanly();
    assert_eq!(sessions.row(&id)["state"], "idle");
    let mut third = attach(&home, &id);
    third.wait_for("All done.");
    first.press("\x04");
    first.exits_cleanly();
    third.exits_cleanly();
    assert_eq!(sessions.row(&id)["state"], "ended");
}

#[test]
fn an_open_question_outlasts_a_client_that_is_killed_and_one_that_is_stopped() {
    let (home, _server) = scripted([bash(COUNTED), Reply::text("All done.")]);
    let sessions = Sessions(&home);
    let id = sessions.start(&[ASKING, "go"]);
    sessions.reaches(&id, "waiting");
    let [killed, stopped, mut last] = [(); 3].map(|()| Terminal::run(&home, OMP, &["attach", &id]));
    for (terminal, signal) in [(&killed, libc::SIGKILL), (&stopped, libc::SIGSTOP)] {
        terminal.wait_for("Allow bash?");
        terminal.signal(signal);
    }
    last.choose("1");
    assert_eq!(sessions.answer(&id), "All done.");
    stopped.signal(libc::SIGCONT);
    stopped.wait_for("All done.");
    assert_eq!(home.read("count"), "once\n");
}

#[test]
fn the_overview_is_live_puts_questions_first_and_attaches() {
    let gate = Gate::new();
    let (home, server) = scripted([bash(COUNTED).held(&gate), Reply::text("Polished."), Reply::text("All done.")]);
    let sessions = Sessions(&home);
    sessions.start(&[ASKING, "Trim the wick"]);
    wait_until("it has asked", || server.requests().len() == 1);
    let idle = sessions.start(&["Polish the glass"]);
    sessions.reaches(&idle, "idle");
    let mut overview = Terminal::run(&home, OMP, &["sessions"]);
    overview.wait_for("1 working · 1 idle");

    gate.open();
    overview.wait_for("1 waiting · 1 idle");
    let screen = overview.screen().contents();
    let places =
        ["› waiting  Trim the wick", "~/project (main) · Allow bash", "idle     Polish the glass", "Polished."]
            .map(|part| screen.find(part).unwrap_or_else(|| panic!("{part} in {screen}")));
    assert!(places.is_sorted(), "{screen}");
    overview.press("\r");
    overview.choose("1");
    overview.wait_for("All done.");
}

#[test]
fn attaching_resumes_a_session_that_has_ended_and_continuing_offers_to_attach() {
    let (home, _server) = scripted([Reply::text("Trimmed."), Reply::text("Lit.")]);
    let sessions = Sessions(&home);
    home.run(&["-p", "Trim the wick"]).succeeds();
    let id = sessions.only();
    let first = attach(&home, &id);
    first.wait_for("Trimmed.");

    let mut second = Terminal::open(&home, &["-c", "Light it"]);
    second.wait_for("1. Attach to it");
    second.choose("1");
    second.wait_for("Trimmed.");
    second.wait_for("❯ Light it");
    second.runs("", "Lit.");
    first.wait_for("Lit.");

    let mut third = Terminal::open(&home, &[]);
    third.enter(&format!("/resume {id}"), "1. Attach to it");
    third.choose("1");
    third.wait_for("Lit.");
    wait_until("the session that it has left is gone", || sessions.list().len() == 1);
    sessions.stop(&id);
    third.exits_cleanly();
    assert!(holders(&home.agent, "/resume").iter().all(|path| !path.ends_with("draft.json")));
    assert_eq!(home.journals().len(), 1);
}
