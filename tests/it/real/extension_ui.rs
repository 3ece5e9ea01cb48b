//! What extensions show, under bun and in a pseudo-terminal.

use std::process::Command;

use serde_json::json;

use super::component;
use crate::support::home::{Home, OMP, Run, wait_until};
use crate::support::scripted;
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;

const BAKERY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/real/extension_ui.ts");
const READY_TO_ANSWER: &str = "A number or Enter chooses · Esc cancels";

fn path() -> String {
    format!("PATH={}:{}", component("reference/node_modules/.bin").display(), std::env::var("PATH").unwrap())
}

fn open(home: &Home, extension: &str, more: &[&str]) -> Terminal {
    let args = [&path(), OMP, "--model", "chat/m", "--no-title", "-e", extension];
    let terminal = Terminal::run(home, "env", &[&args, more].concat());
    terminal.wait_for("chat/m");
    terminal
}

fn bakery(replies: impl IntoIterator<Item = Reply>) -> (Home, Server, Terminal) {
    let (home, server) = scripted(replies);
    let terminal = open(&home, BAKERY, &[]);
    terminal.wait_for("width 100");
    (home, server, terminal)
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn dialogs_are_answered_declined_and_timed_out() {
    let (home, _server, mut terminal) = bakery([]);
    terminal.enter("/dialogs", READY_TO_ANSWER);
    terminal.press("2");
    terminal.wait_for("It dries sooner");
    terminal.press("\x1b");
    terminal.wait_for("For whom?");
    terminal.enter("Zoë", "The label");
    terminal.press(" today\x13");
    terminal.wait_for(r#"[dialogs gave ["Spelt",false,"Zoë","Fresh today"]]"#);
    terminal.enter("/late", "[late gave undefined]");
    wait_until("the question has gone", || !terminal.text().contains("Anyone?"));

    let mut headless = Command::new("env");
    headless.args([&path(), OMP, "--model", "chat/m", "--mode", "json", "-e", BAKERY, "/dialogs"]);
    headless.current_dir(&home.project).env_clear().envs(home.environment());
    let printed = Run::from(headless.output().unwrap()).succeeds().stdout;
    assert!(printed.contains("dialogs gave [null,false,null,null]"), "{printed}");
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn decorations_follow_the_window_and_themes_and_keys_are_served() {
    let (_home, _server, mut terminal) = bakery([]);
    terminal.resize(30, 70);
    terminal.wait_for("width 70");
    terminal.resize(30, 100);
    terminal.enter("/themes", r#"[{"success":false,"error":"There is no theme none"},true,true]"#);
    terminal.enter("/hotkeys", "Count arrows");
    terminal.enter("/broken", "[broken gave undefined]");
    terminal.wait_for("An overlay failed");
    terminal.enter("/listen", "[listen gave undefined]");
    // A key that the sidecar is too slow for goes on unchanged.
    wait_until("keys are rewritten", || {
        terminal.press("\x15axc");
        std::thread::sleep(std::time::Duration::from_millis(200));
        terminal.text().contains("❯ bc")
    });
    terminal.press("\x15\x04");
    terminal.exits_cleanly();
    let written = terminal.written();
    assert!(written.contains("loaded") && !written.contains("\x1b[2J"));
    assert!(written.split_once("\x1b]2;Bakery\x07").is_some_and(|(_, after)| after.contains("\x1b[23;2t")));
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn a_shortcut_opens_an_overlay_that_closes_even_when_it_hangs() {
    let (_home, _server, mut terminal) = bakery([]);
    terminal.press("draft\x1bp");
    terminal.wait_for("0 arrows");
    terminal.press("\x1b[A\x1b[A");
    terminal.wait_for("2 arrows");
    terminal.press("\x1b");
    terminal.wait_for("❯ draft and 2");

    terminal.press("\x1bp");
    terminal.wait_for("0 arrows");
    terminal.press("!\x03");
    terminal.wait_for("Ctrl+C again closes this");
    terminal.press("\x03 still");
    terminal.wait_for("❯ draft and 2 still");
    terminal.press("\x15\x04");
    terminal.exits_cleanly();
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn renderers_draw_live_expanded_and_resumed() {
    let (home, _server, mut terminal) =
        bakery([Reply::call("bake", json!({"loaf": "rye"})).thinking("Hungry"), Reply::text("Enjoy")]);
    terminal.enter("go", "○ Baking rye\n{\"state\":\"rising\"}");
    terminal.wait_for("Kneading");
    home.write("oven", "");
    let transcript = "Hungry\nthought of 6\n\n● Baking rye\n{\"state\":\"golden\"}\n\nEnjoy";
    terminal.wait_for(transcript);
    terminal.press("\x0f");
    terminal.wait_for("{\"state\":\"golden\"} in full");
    terminal.press("q\x04");
    terminal.exits_cleanly();
    open(&home, BAKERY, &["-c"]).wait_for(transcript);
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn the_example_pins_a_draft_and_takes_it_back() {
    let (home, _server) = scripted([]);
    let mut terminal = open(&home, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/extensions/pins.ts"), &[]);
    terminal.press("buy flour\x1bk");
    terminal.wait_for("pinned buy flour");
    terminal.enter("/pins", "› buy flour");
    terminal.enter("", "❯ buy flour");
}

#[test]
#[ignore = "needs bun; run tests/real"]
fn the_components_behave() {
    let mut bun = Command::new(component("reference/node_modules/.bin/bun"));
    bun.args(["test", "--no-install", "./tests/host/tui.test.ts"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    Run::from(bun.env_clear().envs(Home::new().environment()).output().unwrap()).succeeds();
}
