//! Subagents, against a model that has a script for each of them.

mod isolation;
mod limits;
mod messaging;

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::rpc::Rpc;
use crate::support::bash;
use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply, Request, Server};
use crate::support::terminal::Terminal;

/// The agent that a request is for.
fn name_of(request: &Request) -> String {
    let name = regex::Regex::new(r"You are ([\w-]+), working for").unwrap();
    name.captures(&request.raw)
        .filter(|_| request.system().contains("You are a subagent"))
        .map_or("Main", |found| found.get(1).unwrap().as_str())
        .into()
}

/// An agent with no script, or past its end, says that it is done.
fn scripted<const N: usize>(scripts: [(&str, Vec<Reply>); N]) -> (Home, Server) {
    let mut scripts: HashMap<_, _> = scripts.map(|(name, replies)| (name.to_owned(), replies.into_iter())).into();
    let server = Server::new(move |request| {
        let name = name_of(request);
        scripts.get_mut(&name).and_then(Iterator::next).unwrap_or_else(|| Reply::text(format!("{name} is done.")))
    });
    let home = Home::new();
    server.install(&home);
    (home, server)
}

fn task(tasks: Value) -> Reply {
    Reply::call("task", json!({"context": "The lamp is dim.", "tasks": tasks}))
}

fn named(names: &[&str]) -> Reply {
    task(names.iter().map(|name| json!({"name": name, "task": "Trim it."})).collect())
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn requests_of(server: &Server, name: &str) -> Vec<Request> {
    server.requests().into_iter().filter(|request| name_of(request) == name).collect()
}

/// The results of all that agent's calls.
fn results(server: &Server, name: &str) -> Vec<String> {
    requests_of(server, name).last().unwrap_or_else(|| panic!("{name} made no request")).tool_results()
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
fn a_child_has_a_fresh_context_its_own_journal_and_a_bounded_report() {
    let long = format!("{}THE END", "wick\n".repeat(4000));
    let main = vec![named(&["A", "a", "../B"]), Reply::call("read", json!({"path": "agent://a:4001"}))];
    let (home, server) = scripted([("Main", main), ("A", vec![Reply::call("yield", json!({"data": long}))])]);
    home.write("AGENTS.md", "Mind the oil.");
    assert_eq!(home.run(&["-p", "a secret"]).succeeds().stdout, "Main is done.\n");
    let [child] = &requests_of(&server, "A")[..] else { panic!("`yield` did not end it") };
    says(&child.raw, &["The lamp is dim.", "Trim it.", "Mind the oil."]);
    assert!(!child.raw.contains("a secret") && !child.tool_names().contains(&"todo".into()));
    let results = results(&server, "Main");
    says(&results[0], &["## A (task): done", "The whole is at agent://A", "a-2 is done.", "---B is done."]);
    assert!(results[0].len() < 11_000 && results[1].contains("THE END"));
    assert!(home.read(home.journals()[0].with_extension("").join("A.jsonl")).contains("Trim it."));
}

#[test]
fn a_result_must_fit_its_schema() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let item = |name| json!({"name": name, "task": "Count.", "outputSchema": schema});
    let give = |data| Reply::call("yield", json!({"data": data}));
    let (home, server) = scripted([
        (
            "Main",
            vec![
                task(json!([{"task": "x", "outputSchema": {"type": 7}}])),
                task(["A", "B", "C", "D"].map(item).into()),
            ],
        ),
        ("A", vec![give(json!({"n": "two"})), give(json!({"n": 2}))]),
        ("B", vec![Reply::text("```json\n{\"n\": 3}\n```")]),
        ("D", vec![Reply::call("yield", json!({"error": "No lamps."}))]),
    ]);
    home.run(&["-p", "go"]).succeeds();
    says(&results(&server, "A")[0], &["data/n", "integer"]);
    let results = results(&server, "Main");
    says(&results[0], &["No agent was started", "no JSON Schema"]);
    says(
        &results[1],
        &[
            "done\n{\"n\":2}",
            "done\n{\"n\":3}",
            "C (task): did not finish: the result does not fit",
            "finish: No lamps",
        ],
    );
    assert_eq!(requests_of(&server, "C").len(), 3);
}

#[test]
fn an_agents_tools_and_model_are_those_of_its_file_also_through_use() {
    let through = |tool, args| Reply::call("use", json!({"tool": tool, "args": args}));
    let attempts = || {
        vec![
            through("bash", json!({"command": "touch ran"})),
            through("write", json!({"path": "ran", "content": ""})),
            named(&["X"]),
        ]
    };
    let items = [("S", "scout"), ("K", "keeper"), ("R", "reviewer")]
        .map(|(name, agent)| json!({"name": name, "agent": agent, "task": "Go."}));
    let (home, server) =
        scripted([("Main", vec![task(items.into())]), ("S", attempts()), ("K", attempts()), ("R", attempts())]);
    home.configure("modelRoles: {smol: chat/plain}");
    let file = "\u{feff}---\r\nname: Keeper\r\ndescription: Keeps lamps\r\ntools: Read, Grep\r\nmodel: gemini/m\r\n---\r\nBe a keeper.";
    home.write(".claude/agents/k.md", file);
    home.run(&["-p", "go"]).succeeds();
    assert!(!home.project.join("ran").exists() && requests_of(&server, "X").is_empty());
    let (keeper, scout) = (&requests_of(&server, "K")[0], &requests_of(&server, "S")[0]);
    assert_eq!(
        (keeper.tool_names(), scout.model()),
        (["read", "grep", "irc", "yield"].map(String::from).into(), "plain")
    );
    assert!(keeper.system().contains("Be a keeper.") && keeper.api == crate::support::server::Api::Gemini);
    says(&server.requests()[0].raw, &["keeper: Keeps lamps"]);
    says(&results(&server, "R")[0], &["only reads"]);
}

#[test]
fn results_of_an_async_batch_arrive_as_messages_and_a_headless_run_waits_for_them() {
    let gate = Gate::new();
    let start = Reply::call("task", json!({"tasks": [{"name": "A", "task": "Go."}], "async": true}));
    let main = vec![start, Reply::text("Waiting."), Reply::text("Got it.")];
    let (home, server) = scripted([("Main", main), ("A", vec![Reply::text("Lit.").held(&gate)])]);
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("the model has stopped", || {
        home.journals().first().is_some_and(|path| home.read(path).contains("Waiting."))
    });
    gate.open();
    assert_eq!(omp.wait_with_output().unwrap().stdout, b"Got it.\n");
    says(&requests_of(&server, "Main")[2].text(), &["A (task): done", "Lit."]);
}

#[test]
fn a_host_is_told_of_the_last_end_only_once_no_report_is_awaited() {
    for is_aborted in [false, true] {
        let gate = Gate::new();
        let start = Reply::call("task", json!({"tasks": [{"name": "A", "task": "Go."}], "async": true}));
        let (home, _server) = scripted([("Main", vec![start]), ("A", vec![Reply::text("Lit.").held(&gate)])]);
        let mut rpc = Rpc::open(&home, &[]);
        assert_eq!(rpc.runs("go")["isTerminal"], false);
        if is_aborted {
            rpc.0.send(json!({"type": "abort"}))
        } else {
            gate.open()
        }
        let end = rpc.next("agent_end");
        assert_eq!(end["isTerminal"], true);
        says(&end.to_string(), &[if is_aborted { "A (task): did not finish" } else { "A (task): done\\nLit." }]);
    }
}

#[test]
fn after_a_kill_in_mid_batch_the_model_is_told_what_each_had_done() {
    let read = |path| Reply::call("read", json!({"path": path}));
    let main = vec![named(&["A", "B"]), read("agent://A"), read("agent://B/transcript"), named(&["B"])];
    let (home, server) =
        scripted([("Main", main), ("B", vec![bash("echo half way"), Reply::text("…").held(Gate::new())])]);
    let mut omp = home.command(&["-p", "go"]).spawn().unwrap();
    let has_result = || home.journals().first().is_some_and(|path| path.with_extension("").join("A.md").exists());
    wait_until("A has ended and B is at work", || has_result() && requests_of(&server, "B").len() == 2);
    omp.kill().and_then(|()| omp.wait()).unwrap();
    home.run(&["-c", "-p", "again"]).succeeds();
    says(
        &requests_of(&server, "Main")[1].text(),
        &["What they had done: agent://B/transcript", "had ended: agent://A"],
    );
    says(&results(&server, "Main").join("\n"), &["Interrupted", "A is done.", "half way", "B-2 is done."]);
}

#[test]
fn the_terminal_shows_each_child_asks_in_its_name_and_can_steer_and_stop_it() {
    let gate = Gate::new();
    let (home, server) = scripted([
        ("Main", vec![named(&["Ada", "Bo"])]),
        ("Ada", vec![bash("touch wick"), Reply::text("Trimming.").held(&gate)]),
        ("Bo", vec![Reply::text("Half a thought").held(Gate::new())]),
    ]);
    let mut terminal = Terminal::open(&home, &["--approval-mode", "write", "go"]);
    terminal.wait_for("Allow bash for Ada?");
    terminal.wait_for("Enter chooses");
    terminal.press("1");
    terminal.wait_for("○ Bo · thinking");
    terminal.wait_for(" tokens · $");
    wait_until("both are answering", || {
        requests_of(&server, "Ada").len() == 2 && requests_of(&server, "Bo").len() == 1
    });
    terminal.press("\x1ba");
    terminal.wait_for("2 running");
    terminal.press("\r");
    terminal.wait_for("Esc goes back");
    terminal.wait_for("touch wick");
    terminal.press("s");
    terminal.enter("Use scissors.", "reads that");
    terminal.press("\x1b");
    terminal.wait_for("2 running");
    gate.open();
    terminal.wait_for("1 running, 1 ended");
    terminal.press("\x1b[Bx");
    terminal.wait_for("0 running, 2 ended");
    terminal.press("q");
    terminal.wait_for("Main is done.");
    says(&requests_of(&server, "Ada")[2].text(), &["Use scissors."]);
    says(&results(&server, "Main")[0], &["Bo (task): did not finish: it was stopped", "Half a thought"]);
    terminal.enter("/jobs", "✗ Bo");
}
