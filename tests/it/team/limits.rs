//! Limits that hold for the whole tree.

use super::*;
use crate::support::system::is_running;

#[test]
fn children_overlap_up_to_the_cap_and_never_above_it_at_any_depth() {
    let gates = [(); 5].map(|()| Gate::new());
    let held = |index: usize| vec![Reply::text("Lit.").held(&gates[index])];
    let (home, server) = scripted([
        ("Main", vec![named(&["P", "A", "B"])]),
        ("P", vec![named(&["C", "D", "E"])]),
        ("A", held(0)),
        ("B", held(1)),
        ("C", held(2)),
        ("D", held(3)),
        ("E", held(4)),
    ]);
    home.configure("task: {maxConcurrency: 2}");
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    let at_work = || Vec::from_iter(server.requests().iter().filter_map(|request| "ABCDE".find(&name_of(request))));
    for released in 0..5 {
        wait_until("the seats are full", || at_work().len() >= (released + 2).min(5));
        // Time for one too many to show itself.
        std::thread::sleep(std::time::Duration::from_millis(150));
        assert_eq!(at_work().len(), (released + 2).min(5));
        gates[at_work()[released]].open();
    }
    assert!(omp.wait_with_output().unwrap().status.success());
    assert_eq!(results(&server, "P")[0].matches("Lit.").count(), 3);
}

#[test]
fn a_tree_in_which_each_starts_three_more_ends_at_the_depth_and_the_count() {
    let grow = |config: &str| {
        let server =
            Server::new(
                |request| if request.tool_results().is_empty() { named(&["N"; 3]) } else { Reply::text("Done.") },
            );
        let home = Home::new();
        server.install(&home);
        home.configure(config);
        home.run(&["-p", "go"]).succeeds();
        let names: std::collections::HashSet<_> = server.requests().iter().map(name_of).collect();
        (names.len() - 1, server.requests().iter().any(|request| request.text().contains("task.maxAgents allows")))
    };
    assert_eq!(grow(""), (3 + 9, false));
    assert_eq!(grow("task: {maxRecursionDepth: 0}"), (0, false));
    assert_eq!(grow("task: {maxRecursionDepth: -1, maxAgents: 20, maxConcurrency: 1}"), (18, true));
}

#[test]
fn a_child_that_stalls_overruns_or_fails_returns_what_it_had() {
    let hangs = || vec![Reply::text("So far").held(Gate::new())];
    for (config, script, words) in [
        ("task: {stallTimeoutMs: 5000}", hangs(), ["it stalled", "So far"]),
        (
            "task: {maxRuntimeMs: 5000}",
            vec![Reply::text("So far").and_call("bash", json!({"command": "sleep 600"}))],
            ["maxRuntimeMs", "So far"],
        ),
        ("", vec![write("a.md", "x"), Reply::error(403, "Forbidden")], ["Forbidden", "a.md"]),
        ("", vec![Reply::text(" "); 12], ["did not finish", "agent://A/transcript"]),
    ] {
        let (home, server) = scripted([("Main", vec![named(&["A"])]), ("A", script)]);
        home.configure(&format!("{config}\nretry: {{baseDelayMs: 0}}"));
        home.run(&["-p", "go"]).succeeds();
        says(&results(&server, "Main")[0], &words);
    }
}

#[test]
fn an_interruption_reaches_every_descendant() {
    let (home, _server) = scripted([
        ("Main", vec![named(&["A"])]),
        ("A", vec![named(&["B"])]),
        ("B", vec![bash("echo $$ > pid; exec sleep 600")]),
    ]);
    let mut terminal = Terminal::open(&home, &["go"]);
    wait_until("the grandchild's command runs", || {
        std::fs::read_to_string(home.project.join("pid")).is_ok_and(|pid| pid.ends_with('\n'))
    });
    terminal.press("\x1b");
    terminal.wait_for("did not finish: it was stopped");
    wait_until("it has ended", || !is_running(&home.read("pid")));
}

#[test]
fn the_limit_on_cost_counts_the_whole_tree() {
    let (home, server) = scripted([("Main", vec![named(&["A", "B", "C"])])]);
    home.run(&["-p", "go"]).succeeds();
    let cost = |entry: &Value| entry["message"]["usage"]["cost"]["total"].as_f64().or(entry["data"]["cost"].as_f64());
    let costs: Vec<_> = home.entries().iter().filter_map(cost).collect();
    assert!(costs.len() == 5 && costs.iter().all(|cost| *cost > 0.0), "{costs:?}");
    drop(server);

    // More than the main agent's first request, and less than that with its children's.
    let limit = (costs[0] + costs[1]).to_string();
    let (home, server) = scripted([("Main", vec![named(&["A", "B", "C"])])]);
    home.run(&["-p", "--max-cost", &limit, "go"]).fails_with("has been spent");
    assert_eq!(requests_of(&server, "Main").len(), 1);

    let (home, _server) = scripted([("Main", vec![bash("true")])]);
    home.configure("maxCost: 0.000001");
    let mut terminal = Terminal::open(&home, &["go"]);
    terminal.wait_for("Go on for another");
    terminal.wait_for("Enter chooses");
    terminal.press("1");
    terminal.wait_for("Main is done.");
}

#[test]
fn a_model_that_is_out_of_quota_gives_way_to_the_next_in_its_chain() {
    let broke = || Reply::error(429, "insufficient_quota");
    let (home, server) =
        scripted([("Main", vec![bash("echo kept"), broke(), broke(), Reply::text("Third."), broke(), broke()])]);
    home.configure("retry: {fallbackChains: {messages/m: [nowhere/m, 'chat/*', 'gemini/m:low'], default: [chat/m]}}");
    let run = home.run(&["-p", "--model", "messages/m", "go"]).succeeds();
    says(
        &run.stderr,
        &["messages/m is out of quota. Going on with chat/m", "Going on with gemini/m", "nowhere/m is passed over"],
    );
    assert!(run.stdout == "Third.\n" && server.requests()[3].text().contains("kept"));
    home.run(&["-c", "-p", "again"]).fails_with("Add credit");
}

#[test]
fn an_agents_file_restricts_it_and_the_agents_that_it_starts() {
    for (matter, expected) in [
        ("disallowedTools: Write, Edit", [false, true, false]),
        ("disallowedTools:\n  - Bash(touch *)", [true, false, true]),
        ("permissionMode: plan", [false, false, false]),
        ("permissionMode: default", [false, false, false]),
        ("permissionMode: acceptEdits", [true, false, true]),
        ("permissionMode: bypassPermissions", [true, true, true]),
    ] {
        let own = write("a", "x").and_call("bash", json!({"command": "touch b"}));
        let (home, _server) = scripted([
            ("Main", vec![task(json!([{"name": "Critic", "agent": "critic", "task": "Look."}]))]),
            ("Critic", vec![own, named(&["Helper"])]),
            ("Helper", vec![write("c", "x")]),
        ]);
        home.write(".claude/agents/critic.md", format!("---\nname: critic\nspawns: '*'\n{matter}\n---\nReview."));
        home.run(&["-p", "go"]);
        assert_eq!(["a", "b", "c"].map(|name| home.project.join(name).exists()), expected, "{matter}");
    }
}

#[cfg(unix)]
#[test]
fn an_agents_own_hooks_and_its_limit_of_turns_hold() {
    let (home, server) = scripted([
        ("Main", vec![task(json!([{"name": "Critic", "agent": "critic", "task": "Look."}])), bash("touch b")]),
        ("Critic", vec![bash("touch a"), bash("touch a"), bash("touch a")]),
    ]);
    let hooks = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - {type: command, command: exit 2}";
    home.write(
        home.root.join(".claude/agents/critic.md"),
        format!("---\nname: critic\nmaxTurns: 2\n{hooks}\n---\nReview."),
    );
    home.run(&["-p", "go"]);
    assert_eq!(["a", "b"].map(|name| home.project.join(name).exists()), [false, true]);
    assert_eq!(requests_of(&server, "Critic").len(), 2);
}

#[test]
fn an_agent_that_loops_is_stopped_and_its_parent_is_told_why() {
    let looping = (0..30).map(|_| bash("true")).collect();
    let (home, server) = scripted([("Main", vec![named(&["Wick"])]), ("Wick", looping)]);
    home.run(&["-p", "go"]).succeeds();
    assert_eq!(requests_of(&server, "Wick").len(), 10);
    says(&requests_of(&server, "Main").last().unwrap().text(), &["called `bash` 10 times"]);
}
