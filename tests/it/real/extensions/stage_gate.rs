//! `examples/stage-gate`, driven in the terminal.

use serde_json::json;

use super::{MODEL, commit_a_file, git, install_bun, last, with_bun, write};
use crate::support::bash;
use crate::support::home::Home;
use crate::support::server::{Gate, Reply, Server};
use crate::support::terminal::Terminal;

const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/stage-gate");

fn open(home: &Home, more: &[&str]) -> Terminal {
    Terminal::open(home, &[&MODEL[..], &["-e", PACKAGE], more].concat())
}

#[test]
#[ignore = "needs bun"]
fn a_stage_passes_only_with_evidence_and_its_state_follows_the_branch() {
    let (pass, evidence) = (
        || Reply::call("gate_pass", json!({})),
        || Reply::call("gate_evidence", json!({"criterion": "outline", "path": "plan.md"})),
    );
    let (home, server) = with_bun([
        Reply::text("ALL-DONE").thinking("Nothing to do."),
        pass(),
        write("plan.md", "1. Trim the wick\n"),
        evidence(),
        pass(),
        Reply::text("PLANNED"),
        bash("git reset --hard"),
        Reply::text("SPARED"),
    ]);
    commit_a_file(&home);
    home.configure("modelRoles: {slow: responses/m}");
    let mut terminal = open(&home, &[]);
    terminal.enter("/gate new Lamp", "Lamp  · plan  · build  · review");
    terminal.wait_for("gate 0/3");
    terminal.press("\x1bp");
    terminal.wait_for("outline: no evidence");
    terminal.press("r");
    terminal.wait_for("PLANNED");
    terminal.wait_until_idle();
    let commit = git(&home, "rev-parse --short HEAD");
    let shown = [
        "↳ plan lane",
        "still open: outline has no evidence",
        "GATE PASSED: plan",
        commit.trim(),
        "✓ plan",
        "gate 1/3",
    ];
    shown.into_iter().for_each(|it| terminal.wait_for(it));

    let requests = server.requests();
    let first = &requests[0];
    assert_eq!((&*first.path, &first.body["reasoning"]["effort"]), ("/v1/responses", &json!("high")));
    let mut tools = first.tool_names();
    tools.sort();
    assert_eq!(tools, ["gate_evidence", "gate_pass", "gate_status", "glob", "grep", "read", "write"]);
    assert!(first.system().ends_with("then call gate_pass.") && first.raw.contains("Stage: plan. Criteria: outline."));
    assert!(first.system().contains("Choosing evidence that passes") && first.raw.contains("How evidence for a stage"));
    assert!(!terminal.text().contains("Criteria: outline"));
    assert!(requests[2].tool_results()[0].starts_with("Not passed") && requests[4].extends(first));
    terminal.press("/exit\r");
    terminal.exits_cleanly();

    let mut terminal = open(&home, &["-c"]);
    terminal.wait_for("Lamp  ✓ plan  · build");
    terminal.runs("/gate-retro", "SPARED");
    assert!(last(&server).raw.contains("which stage took the most tries"));
    assert_eq!(last(&server).tool_results().last().unwrap(), "That would lose evidence.");
    terminal.enter("/gate theme", "The gate theme is on");
    terminal.enter("/tree", "› omp: SPARED");
    terminal.enter("ALL-DONE", "A number or Enter chooses");
    terminal.press("1");
    terminal.wait_for("moved in the tree");
    terminal.wait_for("Lamp  ▶ plan  · build");
}

#[test]
#[ignore = "needs bun"]
fn a_panel_of_its_own_agents_is_watched_over_irc() {
    let (home, seen) = (Home::new(), Gate::new());
    let held = seen.clone();
    let server = Server::new(move |request| {
        let is_inspector = request.system().contains("Never pass the stage yourself");
        let name = if request.raw.contains("You are Facts") { "Facts" } else { "Gaps" };
        let inspector = |name| json!({"name": name, "agent": "gate-inspector", "task": "Inspect."});
        match (is_inspector, request.tool_results().is_empty()) {
            (false, true) => {
                Reply::call("task", json!({"context": "c", "tasks": [inspector("Facts"), inspector("Gaps")]}))
            }
            (false, false) => Reply::text("REPORTED"),
            (true, true) => Reply::call("irc", json!({"op": "broadcast", "message": format!("{name} saw soot")})),
            (true, false) => Reply::text("Soot.").held(&held),
        }
    });
    server.install(&home);
    install_bun(&home);
    let mut terminal = open(&home, &[]);
    terminal.enter("/gate panel", "irc: Facts saw soot");
    terminal.wait_for("irc: Gaps saw soot");
    seen.open();
    terminal.wait_for("Messages on irc: 2");
    terminal.wait_for("REPORTED");
    assert!(home.entries().iter().any(|entry| entry["customType"] == "stage-gate.panel"));
}
