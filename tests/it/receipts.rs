//! Where a turn's receipt goes.

use serde_json::{Value, json};

use crate::rpc::Rpc;
use crate::support::home::json_lines;
use crate::support::pipe::assert_holds;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const ROWS: &str = " · 1 file\n  lamp.sh +2 -0 (new)\n  ✓ sh lamp.sh: exit 0";

fn turn() -> [Reply; 3] {
    [bash("printf 'true\\ntrue\\n' > lamp.sh"), bash("sh lamp.sh | cat"), Reply::text("Lit.")]
}

fn is_the_receipt(receipt: &Value) {
    let file = json!({"path": "lamp.sh", "change": "created", "added": 2, "removed": 0});
    let check =
        json!({"command": "sh lamp.sh", "kind": "program", "result": "passed", "exitCode": 0, "script": "sh lamp.sh"});
    assert_holds(receipt, json!({"state": "done", "files": [file], "checks": [check], "unchecked": [], "remarks": []}));
    assert!(receipt["cost"].as_f64().unwrap() > 0.0 && receipt["wallTimeMs"].is_u64());
}

#[test]
fn it_is_on_stderr_in_the_journal_and_in_exports_and_never_in_a_request() {
    let (home, server) = scripted(turn().into_iter().chain([Reply::text("Brass.")]));
    let run = home.run(&["-p", "--no-title", "Light it.", "What is it made of?"]).succeeds();
    assert!(
        run.stdout == "Brass.\n" && run.stderr.starts_with("Receipt: ") && run.stderr.ends_with(&format!("{ROWS}\n"))
    );
    let stored: Vec<_> = home.entries().into_iter().filter(|entry| entry["customType"] == "omp.receipt").collect();
    assert_eq!((stored.len(), &stored[0]["type"]), (1, &json!("custom")));
    is_the_receipt(&stored[0]["data"]);
    assert!(!server.requests()[3].text().contains("Receipt"));
    home.run(&["--export", home.journals()[0].to_str().unwrap(), "../page.html"]).succeeds();
    home.run(&["-c", "-p", "/export ../live.html"]).succeeds();
    assert!(home.read("../page.html").contains(ROWS) && home.read("../live.html").contains(ROWS));
}

#[test]
fn it_is_an_event_before_the_end_of_the_run() {
    let (home, _server) = scripted(turn());
    let events = json_lines(&home.run(&["--mode", "json", "--no-title", "Light it."]).succeeds().stdout);
    let [.., receipt, end] = &events[..] else { panic!() };
    assert_eq!((&receipt["type"], &end["type"]), (&json!("receipt"), &json!("agent_end")));
    is_the_receipt(receipt);

    let (home, _server) = scripted(turn());
    let mut rpc = Rpc::open(&home, &["--no-title"]);
    rpc.does("prompt", json!({"message": "Light it."}));
    is_the_receipt(&rpc.0.until(json!({"type": "receipt"})));
}

#[test]
fn the_terminal_shows_it_again_after_a_resume() {
    let (home, _server) = scripted(turn());
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.runs("Light it.", "✓ sh lamp.sh: exit 0");
    terminal.press("/exit\r");
    terminal.exits_cleanly();
    let terminal = Terminal::open(&home, &["-c"]);
    terminal.wait_for("✓ sh lamp.sh: exit 0");
    assert!(terminal.text().find("Lit.") < terminal.text().find("Receipt: "));
}

#[test]
fn a_turn_that_fails_still_says_what_it_left_unchecked() {
    let (home, _server) = scripted([bash("echo true > lamp.sh"), Reply::error(400, "No.")]);
    let run = home.run(&["-p", "--no-title", "Light it."]).fails_with("Receipt: Interrupted");
    assert!(run.stderr.contains("no check has passed since the change of lamp.sh"));
}

#[test]
fn a_secret_in_a_check_is_not_stored() {
    let key = "sk-ant-api03-".to_owned() + &"a1B2c3D4e5".repeat(9) + "xyzAA";
    let (home, _server) = scripted([bash(&format!("echo true > lamp.sh; KEY={key} sh lamp.sh")), Reply::text("Lit.")]);
    let run = home.run(&["-p", "--no-title", "Light it."]).succeeds();
    assert!(run.stderr.contains("✓ KEY=[secret") && !run.stderr.contains(&key), "{run:?}");
    let mut ours = home.entries().into_iter().filter(|entry| entry["message"]["role"] != "assistant");
    assert!(ours.all(|entry| !entry.to_string().contains(&key)));
}
