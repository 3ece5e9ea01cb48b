//! Flags that choose models and what is shown, and flags ahead of a subcommand.

use serde_json::json;

use crate::acp::Editor;
use crate::support::home::{Home, Run};
use crate::support::pipe::Pipe;
use crate::support::server::{Api, Reply, Server};
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const NO_TITLES: &str = "providers: {tinyModel: local}";

fn agreeable() -> (Home, Server) {
    scripted(std::iter::repeat_with(|| Reply::text("Done.")).take(20))
}

/// The model of each request since this was last called.
fn models(server: &Server) -> Vec<String> {
    let requests = server.requests();
    server.forget_requests();
    let provider = |api: Api| api.model().trim_end_matches("/m");
    requests.iter().map(|request| format!("{}/{}", provider(request.api), request.model())).collect()
}

fn delegate(agent: &str) -> Reply {
    Reply::call("task", json!({"tasks": [{"task": "Look.", "agent": agent}]}))
}

#[test]
fn roles_come_from_flags_then_variables_then_files_and_reach_subagents() {
    let turn = |agent| [delegate(agent), Reply::text("Seen."), Reply::text("Done.")];
    let (home, server) = scripted(["explore", "oracle", "plan"].into_iter().flat_map(turn));
    home.configure("modelRoles: {default: chat/m, smol: gemini/m, slow: gemini/m, plan: gemini/m}");
    home.write(home.agent.join(".env"), "OMP_PLAN_MODEL=responses/plain\r\n");
    let mut command = home.command(&["-p", "--smol=chat/plain", "one", "two", "three"]);
    command.env("PI_SMOL_MODEL", "responses/m").env("PI_SLOW_MODEL", "messages/plain");
    assert!(command.status().unwrap().success());
    let of_subagents: Vec<_> = models(&server).into_iter().filter(|model| model != "chat/m").collect();
    assert_eq!(of_subagents, ["chat/plain", "messages/plain", "responses/plain"]);
}

#[test]
fn a_role_that_a_flag_sets_leaves_the_others_to_be_saved() {
    let (home, _server) = agreeable();
    let mut terminal = Terminal::open(&home, &["--smol", "chat/plain"]);
    terminal.enter("/settings modelRoles.smol gemini/m", "but here it is chat/plain");
    terminal.enter("/settings modelRoles.slow messages/m", "Saved modelRoles.slow = messages/m.");
    terminal.enter("/model slow", "Model: messages/m");
    terminal.enter("/model smol", "Model: chat/plain");
}

#[test]
fn a_flag_that_names_no_usable_model_is_named() {
    let (home, _server) = agreeable();
    home.configure("enabledModels: [chat/*]");
    let run =
        home.run(&["-p", "--smol", "nonesuch", "--slow", "gemini/m", "--models", "chat/m,nobody", "go"]).succeeds();
    for warning in ["smol role's `nonesuch` matches no", "`gemini/m` is not among enabledModels", "`nobody` matches no"]
    {
        assert!(run.stderr.contains(warning), "{warning}: {run:?}");
    }
    assert_eq!(home.run(&["-p", "--smol", "@default", "go"]).succeeds().stderr, "");
    home.run(&["-p", "--models", "nobody", "go"]).fails_with("No model matches --models nobody");
}

#[test]
fn models_decides_the_start_and_the_cycle_but_forbids_nothing() {
    let (home, server) = agreeable();
    home.configure("modelRoles: {default: chat/m, smol: gemini/plain}");
    home.run(&["-p", "--models", "messages/m, chat/m", "go"]).succeeds();
    assert_eq!(models(&server), ["chat/m"]);

    let list = ["-p", "--models", "chat/*", "--models", "responses/m:low,messages/*"];
    let next = "/model next";
    home.run(&[&list[..], &["a", next, "b", next, "c", next, "d", "/model smol", "e"]].concat()).succeeds();
    assert_eq!(server.requests()[0].body["reasoning"]["effort"], "low");
    assert_eq!(models(&server), ["responses/m", "messages/m", "messages/plain", "responses/m", "gemini/plain"]);
    home.run(&[&list[..], &["-c", "go on"]].concat()).succeeds();
    assert_eq!(models(&server), ["gemini/plain"]);
    let listing = home.run(&[&list[..], &["/model"]].concat()).succeeds().stdout;
    assert!(listing.contains("messages/plain") && !listing.contains("chat/"), "{listing}");

    home.configure("enabledModels: [chat/m]");
    home.run(&["-p", "--models", "gemini/m", "go"]).succeeds();
    assert_eq!(models(&server), ["gemini/m"]);
}

#[test]
fn plan_mode_has_the_plan_roles_model_until_it_ends() {
    let plan = || [Reply::call("write", json!({"path": "local://plan.md", "content": "Trim it."})), Reply::text("So.")];
    let done = || [Reply::text("Done.")];
    let (home, server) = scripted([&plan()[..], &done(), &plan(), &done(), &done(), &done(), &done()].concat());
    let run = |words: &[&str]| {
        home.run(&[&["-p", "--plan", "messages/m"], words].concat()).succeeds();
        models(&server)
    };
    assert_eq!(
        run(&["--model", "chat/plain", "/plan a lamp", "/plan approve"]),
        ["messages/m", "messages/m", "chat/plain"]
    );
    assert_eq!(run(&["/plan a lamp"]), ["messages/m", "messages/m"]);
    assert_eq!(run(&["-c", "/plan fresh"]), ["chat/m"]);
    assert_eq!(run(&["/plan", "/model gemini/m", "/plan off", "go"]), ["gemini/m"]);
    assert_eq!(run(&["/model responses/m", "/plan", "/new", "go"]), ["responses/m"]);

    home.configure("plan: {defaultOnStartup: true}");
    Terminal::open(&home, &["--plan", "messages/m"]).runs("go", "Done.");
    assert_eq!(models(&server), ["messages/m"]);
}

#[test]
fn reasoning_is_printed_or_hidden_as_asked() {
    let (home, _server) = scripted((0..4).map(|_| Reply::text("Done.").thinking("PONDERING")));
    assert_eq!(home.run(&["-p", "--print-thoughts", "go"]).succeeds().stdout, "PONDERING\nDone.\n");
    let shows_it = |flags: &[&str]| {
        let mut terminal = Terminal::open(&home, flags);
        terminal.runs("go", "Done.");
        terminal.written().contains("PONDERING")
    };
    assert!(shows_it(&[]) && !shows_it(&["--hide-thinking"]));
}

#[cfg(unix)]
#[test]
fn without_pty_a_command_has_no_terminal() {
    let probe = || Reply::call("bash", json!({"command": "test -t 0 && echo ON || echo OFF", "pty": true}));
    let (home, server) = scripted((0..3).flat_map(|_| [probe(), Reply::text("Done.")]));
    home.run(&["-p", "go"]).succeeds();
    home.run(&["-p", "--no-pty", "go"]).succeeds();
    assert!(home.command(&["-p", "go"]).env("PI_NO_PTY", "1").status().unwrap().success());
    let requests = server.requests();
    assert!(requests[1].tool_results()[0].starts_with("ON") && requests[0].raw.contains(r#""pty""#));
    for start in [2, 4] {
        let result = &requests[start + 1].tool_results()[0];
        assert!(result.starts_with("OFF") && result.contains("without a terminal"), "{result}");
        assert!(!requests[start].raw.contains(r#""pty""#));
    }
}

#[test]
fn a_session_in_the_background_is_resumed_with_these_flags() {
    let answer = || Reply::text("ANSWER").thinking("PONDERING");
    let (home, server) = scripted([answer(), delegate("explore"), Reply::text("Seen."), answer(), answer()]);
    home.configure(NO_TITLES);
    let sessions = Sessions(&home);
    let flags = ["--smol", "chat/plain", "--plan", "gemini/m", "--models", "chat/m,messages/m", "--no-pty"];
    let id = sessions.start(&[&flags[..], &["--hide-thinking", "one"]].concat());
    sessions.answer(&id);
    sessions.stop(&id);
    let run = home.run(&["--allow-home", "--slow", "gemini/m", "sessions", "send", &id, "two"]).succeeds();
    assert!(run.stderr.contains("Not applied: --slow\n"), "{run:?}");
    sessions.answer(&id);
    assert!(server.requests().iter().all(|request| !request.raw.contains(r#""pty""#)));
    assert_eq!(models(&server), ["chat/m", "chat/m", "chat/plain", "chat/m"]);

    let mut terminal = Terminal::open(&home, &["attach", &id]);
    terminal.wait_for("ANSWER");
    terminal.enter("/model next", "Model: messages/m");
    terminal.enter("/plan", "gemini/m");
    assert!(!terminal.written().contains("PONDERING"));
}

#[test]
fn an_alias_with_flags_serves_for_subcommands_too() {
    let (home, server) = scripted([bash("pwd"), Reply::text("Done."), Reply::text("Done.")]);
    let alias =
        |words: &[&str]| home.command(&[&["--smol", "chat/plain", "--allow-home", "--no-prewalk"], words].concat());
    let run = |words: &[&str]| Run::from(alias(words).output().unwrap());
    let got = run(&["config", "get", "lsp.enabled"]).succeeds();
    assert_eq!((&*got.stdout, &*got.stderr), ("true\n", ""));
    assert!(run(&["doctor"]).stdout.contains("smol: chat/plain"));
    run(&["update", "--check"]).fails_with("Install the newer omp");

    assert!(alias(&["-p", "go"]).current_dir(&home.root).status().unwrap().success());
    assert_eq!(server.requests()[1].tool_results()[0].trim(), home.root.to_str().unwrap());
    server.forget_requests();

    let pipe = Pipe::open(&home, &["--model", "gemini/m", "--allow-home", "acp"]);
    let mut editor = Editor { pipe, session: json!(null) };
    editor.request("initialize", json!({"protocolVersion": 1}));
    editor.new_session(&home.project);
    editor.runs("go");
    assert_eq!(models(&server), ["gemini/m"]);
}

#[test]
fn the_folder_for_sessions_may_come_from_a_variable() {
    let (home, _server) = agreeable();
    assert!(home.command(&["-p", "go"]).env("PI_CODING_AGENT_SESSION_DIR", "~/kept").status().unwrap().success());
    assert!(home.journals().is_empty());
    let run = home.run(&["--session-dir", "~/kept", "undo", "--yes"]);
    assert!(!run.stderr.contains("There is no session"), "{run:?}");
    home.run(&["undo", "--yes"]).fails_with("There is no session");
}

#[test]
fn variables_that_restrict_the_agent_bind_or_are_named() {
    let cell = Reply::call("eval", json!({"language": "py", "code": "open('made', 'w')"}));
    let (home, server) = scripted([cell, Reply::text("Done.")]);
    let run = Run::from(home.command(&["-p", "go"]).env("PI_PY", "0").env("PI_SHELL_PREFIX", "nice").output().unwrap());
    assert!(run.succeeds().stderr.contains("PI_SHELL_PREFIX has no effect"));
    assert!(!home.project.join("made").exists() && !server.requests()[1].tool_results().is_empty());
}

#[test]
fn each_flag_that_only_oh_my_pi_has_is_answered_with_advice() {
    let (home, server) = agreeable();
    let run = home.run(&["--advisor", "--service-tier=flex", "-p", "go", "--", "--alias"]);
    assert_eq!((run.code, run.stderr.lines().count()), (Some(2), 2), "{run:?}");
    assert!(run.stderr.contains("/review") && run.stderr.contains("extraBody") && server.requests().is_empty());
    home.run(&["-p", "--append-system-prompt", "--advisor", "go"]).succeeds();
}
