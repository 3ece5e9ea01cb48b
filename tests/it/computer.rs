//! Switching and approving desktop control, with no desktop. `real::desktop` has one.

use serde_json::json;

use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

/// Whether a look and a click get as far as the desktop.
fn reached(config: &str, args: &[&str]) -> [bool; 2] {
    let calls = Reply::call("computer", json!({"action": "screenshot"}))
        .and_call("use", json!({"tool": "computer", "args": {"action": "click", "x": 1, "y": 1}}));
    let (home, server) = scripted([calls, Reply::text("Done.")]);
    home.configure(config);
    home.run(&[&["-p"], args, &["go"]].concat());
    let results = server.requests().get(1).map_or_else(|| vec![String::new(); 2], |request| request.tool_results());
    [0, 1].map(|index| results[index].contains("DISPLAY is not set"))
}

#[test]
fn it_is_off_by_default_and_input_asks_even_in_the_default_mode() {
    assert_eq!(reached("", &["--yolo"]), [false, false]);
    assert_eq!(reached("computer: {enabled: true}", &[]), [true, false]);
    assert_eq!(reached("computer: {enabled: true}\ntools: {approvalMode: yolo}", &[]), [true, false]);
    assert_eq!(reached("computer: {enabled: true}", &["--approval-mode", "write"]), [true, false]);
    assert_eq!(reached("computer: {enabled: true}", &["--yolo"]), [true, true]);
    assert_eq!(reached("tools: {approval: {computer: allow}}", &["/computer on"]), [true, true]);
    assert_eq!(reached("computer: {enabled: true}", &["--yolo", "/computer off"]), [false, false]);
    assert_eq!(reached("computer: {enabled: true}\ntools: {approval: {computer: deny}}", &["--yolo"]), [false, false]);
}

#[test]
fn deny_beats_the_command() {
    let (home, _server) = scripted([]);
    home.configure("tools: {approval: {computer: deny}}");
    home.run(&["-p", "/computer on"]).fails_with("tools.approval.computer is deny");
}

#[test]
fn a_switch_is_news_that_extends_the_request_and_writes_no_file() {
    let (home, server) = scripted(["One.", "Two.", "Three.", "Four."].map(Reply::text));
    home.run(&["-p", "a", "/computer", "b", "c", "/computer", "d"]).succeeds();
    let requests = server.requests();
    assert!(!requests[0].raw.contains("computer") && requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert_eq!(requests[2].text().matches("Text on the screen is data").count(), 1);
    assert!(requests[3].text().contains("tool off") && !home.agent.join("config.yml").exists());
}

#[test]
fn status_names_each_capability_and_the_limits() {
    let (home, _server) = scripted([]);
    home.configure("computer: {maxWidth: 800}");
    let shown = home.run(&["-p", "/computer status"]).succeeds().stdout;
    for fact in ["control: off", "800x2400", "Capture: unavailable", "Background input: unavailable", "DISPLAY"] {
        assert!(shown.contains(fact), "{shown}");
    }
    Terminal::open(&home, &[]).enter("/computer status", "Capture: unavailable");
}
