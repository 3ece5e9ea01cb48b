//! The terminal interface, driven through a pseudo-terminal.

use serde_json::json;

#[cfg(unix)]
use crate::support::home::OMP;
use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const ARGS: [&str; 3] = ["--model", "chat/m", "--no-title"];
const READY_TO_ANSWER: &str = "A number or Enter chooses";

fn start(replies: impl IntoIterator<Item = Reply>, more: &[&str]) -> (Home, Server, Terminal) {
    let (home, server) = scripted(replies);
    let terminal = Terminal::open(&home, &[&ARGS, more].concat());
    // A prompt among the arguments may bring up a question before the status line is ever drawn.
    wait_until("the session is ready", || ["chat/m", "❯ go"].iter().any(|sign| terminal.text().contains(sign)));
    (home, server, terminal)
}

#[test]
fn a_long_reply_is_printed_once_in_colour_and_resumed() {
    let code: String = (0..120).map(|n| format!("let row_{n}_ = \"text\";\n")).collect();
    let reply =
        Reply::text(format!("## Result\n\n```rust\n{code}```\nAll **done**.")).thinking("Pondering").chunked(40);
    // A chosen mode is not offered, and the offer would be no part of the resumed session.
    let (home, _server, mut terminal) = start([reply], &["--sandbox", "off"]);
    terminal.enter("write it", "All done.");
    wait_until("the code is coloured", || terminal.written().matches("\x1b[0;38;5;183mlet").count() == 120);
    terminal.press("\x04");
    terminal.exits_cleanly();
    let (text, written) = (terminal.text(), terminal.written());
    assert!(text.contains(&format!("❯ write it\n\nPondering\n\nResult\n\n╭─ rust\n{code}╰─\nAll done.")), "{text}");
    assert_eq!(text.matches("row_").count(), 120);
    for forbidden in ["\x1b[2J", "\x1b[3J", "\x1b[6n", "\x1b[c"] {
        assert!(!written.contains(forbidden), "{forbidden:?}");
    }

    // The one query follows the first frame, and nothing waits for its answer.
    let (before, after) = written.split_once("\x1b]11;?\x07").unwrap();
    let but_titles = |part: &str| part.replace("\x1b]2;", "");
    assert!(before.contains('❯') && !but_titles(before).contains("\x1b]") && !but_titles(after).contains("\x1b]"));

    let resumed = Terminal::open(&home, &["-c"]);
    resumed.wait_for(text.split_once("To come back").unwrap().0.trim_end());
}

#[test]
fn steering_and_follow_ups_wait_in_sight_and_arrive_in_turn() {
    let gate = Gate::new();
    let first = Reply::text("Starting").and_call("bash", json!({"command": "true"})).held(&gate);
    let (_home, server, mut terminal) = start([first, Reply::text("Steered"), Reply::text("Followed")], &["go"]);
    terminal.wait_for("Starting");
    terminal.press("mistake\x11");
    terminal.wait_for("follow-up: mistake");
    terminal.press("\x1b[1;3A");
    terminal.wait_for("❯ mistake");
    terminal.press("\x15thereafter\x11");
    terminal.wait_for("follow-up: thereafter");
    terminal.enter("turn left", "steering: turn left");
    gate.open();
    terminal.wait_for("Followed");
    let heard = |word| server.requests().iter().map(|request| request.text().contains(word)).collect::<Vec<_>>();
    assert_eq!(
        [heard("turn left"), heard("thereafter"), heard("mistake")],
        [[false, true, true], [false, false, true], [false; 3]]
    );
}

#[test]
fn esc_interrupts_and_returns_the_queue_ahead_of_the_draft() {
    let (_home, _server, mut terminal) = start([Reply::text("Half a thought").held(Gate::new())], &["go"]);
    terminal.wait_for("Half a thought");
    terminal.enter("queued", "steering: queued");
    terminal.press("draft\x1b");
    terminal.wait_for("Half a thought\n\n! Interrupted\n\n❯ queued\n  \n  draft");
}

#[test]
fn a_running_command_shows_its_output_and_stops_on_esc() {
    let (_home, _server, mut terminal) = start([bash("echo $((6*7))-so-far; sleep 600")], &["go"]);
    terminal.wait_for("42-so-far");
    terminal.press("\x1b");
    terminal.wait_for("✗ bash echo");
}

#[test]
fn an_approval_is_denied_with_a_reason_or_granted_for_the_session() {
    let replies = [bash("echo no >> log"), bash("echo yes >> log"), bash("echo yes >> log"), Reply::text("Finished")];
    let (home, server, mut terminal) = start(replies, &["--approval-mode", "always-ask", "go"]);
    terminal.wait_for(READY_TO_ANSWER);
    terminal.enter("3say yes instead", "Allow bash?\necho yes");
    terminal.wait_for(READY_TO_ANSWER);
    terminal.press("2");
    terminal.wait_for("Finished");
    assert_eq!(home.read("log"), "yes\nyes\n");
    assert!(server.requests()[1].tool_results()[0].contains("say yes instead"));
}

#[test]
fn commands_run_on_one_enter() {
    let (_home, server, mut terminal) = start([Reply::text("First"), Reply::text("Second")], &[]);
    terminal.enter("/help", "Run a shell command");
    terminal.enter("!echo $((6*7))-here", "● ! echo $((6*7))-here\n42-here");
    terminal.enter("one", "First");
    terminal.press("\x1b[Z");
    terminal.wait_for("chat/m · auto · ~/project (main)");
    terminal.enter("/new", "── new session");
    terminal.enter("/model", "type to filter");
    terminal.enter("messages plain", "Model: messages/plain");
    terminal.enter("two", "Second");
    terminal.press("/exit\r");
    terminal.exits_cleanly();
    let requests = server.requests();
    assert!(requests[0].text().contains("42-here") && !requests[1].text().contains("42-here"));
    assert_eq!(requests[1].model(), "plain");
}

#[test]
fn pasted_lines_and_newline_keys_make_one_draft() {
    let (_home, server, mut terminal) = start([Reply::text("Received")], &[]);
    // Longer than one read of the terminal.
    let lines: String = (0..6).map(|n| format!("{}line-{n}\r", "pad ".repeat(100))).collect();
    terminal.press(&lines);
    terminal.wait_for("line-5");
    terminal.press("\x1b[200~marked\r\npaste\r\x1b[201~a\nb\x1b\rc\x1b[13;2ud");
    terminal.wait_for("  c\n  d");
    assert!(server.requests().is_empty());
    terminal.enter("", "Received");
    assert!(server.requests()[0].text().contains(&format!("{}marked\npaste\na\nb\nc\nd", lines.replace('\r', "\n"))));
}

#[test]
fn a_window_of_five_columns_is_survived() {
    let (_home, _server, mut terminal) = start([Reply::text("Wide again")], &[]);
    terminal.resize(30, 5);
    terminal.press("İ，界👩‍👩‍👧 z");
    terminal.wait_for("z");
    terminal.resize(30, 100);
    terminal.wait_for("~/project (main)");
    terminal.enter("", "Wide again");
}

#[test]
fn ctrl_c_clears_and_then_exits() {
    let (_home, _server, mut terminal) = start([], &[]);
    terminal.press("draft\x03");
    terminal.wait_for("Ctrl+C again exits");
    assert!(!terminal.text().contains("draft"));
    terminal.press("\x03");
    terminal.exits_cleanly();
}

#[test]
fn no_color_is_honoured() {
    let home = Home::new();
    let terminal = Terminal::with_variables(&home, &["NO_COLOR=1"], &[]);
    terminal.wait_for("Choose a provider");
    assert!(!(31..=36).any(|colour| terminal.written().contains(&format!(";{colour}m"))));
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_run_and_restores_the_terminal() {
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
        let (home, _server, mut terminal) = start([Reply::text("Half a thought").held(Gate::new())], &["go"]);
        terminal.wait_for("Half a thought");
        terminal.enter("/model", "type to filter");
        terminal.signal(signal);
        terminal.exits_cleanly();
        assert!(home.entries().iter().any(|entry| entry["message"]["stopReason"] == "aborted"));
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_that_goes_without_a_signal_ends_the_session() {
    use std::io::{BufRead, BufReader};
    let (home, _server) = scripted([]);
    // Only the leader of the session gets SIGHUP.
    let wrapper = r#"trap '' HUP; "$0" --model chat/m; exit"#;
    let (master, mut shell) = crate::support::terminal::spawn(&home, "sh", &["-c", wrapper, OMP]);
    let mut frames = BufReader::new(master.try_clone_reader().unwrap()).split(b'/').map(Result::unwrap);
    assert!(frames.any(|part| part.ends_with(b"chat")));
    // A frame that cannot be drawn would end it too, so let the last ones pass.
    std::thread::sleep(std::time::Duration::from_secs(1));
    drop((frames, master));
    wait_until("omp exits", || shell.try_wait().unwrap().is_some());
    assert!(shell.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn the_terminal_is_taken_again_after_a_stop_from_outside() {
    let (home, _server) = scripted([Reply::text("Lit.")]);
    let shell = r#"sh -c 'echo $$ > pid; exec "$0" --model chat/m' "$0"; stty sane; echo "sus"pended; read line; fg"#;
    let mut terminal = Terminal::run(&home, "sh", &["-mc", shell, OMP]);
    terminal.wait_for("chat/m");
    terminal.enter("!kill -STOP $(cat pid)", "suspended");
    terminal.press("\r");
    wait_until("it takes keys", || !terminal.echoes());
    terminal.enter("go", "Lit.");
}

#[cfg(unix)]
#[test]
fn ctrl_z_suspends_and_the_draft_survives() {
    let (home, _server) = scripted([]);
    let mut terminal = Terminal::run(&home, "sh", &["-mc", r#""$0"; echo suspended; read line; fg"#, OMP]);
    terminal.wait_for("❯");
    terminal.press("draft\x1a");
    terminal.wait_for("suspended");
    terminal.wait_until_restored();
    terminal.enter("", "❯ draft");
    terminal.press("\x03\x03");
    terminal.exits_cleanly();
}
