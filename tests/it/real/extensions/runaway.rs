//! Extensions that would never let go of the session.

use serde_json::json;

use super::{LOG, MODEL, answer, extension, headless, install_bun, last, logged, with_bun};
use crate::acp::Editor;
use crate::rpc::Rpc;
use crate::support::home::{Home, wait_until};
use crate::support::server::{Gate, Reply, Server};
use crate::support::terminal::Terminal;

/// It lets a test wait for the sidecar to have had its chance.
const CLOCK: &str = r#"setInterval(() => require("fs").appendFileSync("ticks", "x"), 10);"#;
const ON_EVERY_END: &str = r#"pi.on("agent_end", () => pi.sendUserMessage("again"));"#;

/// The model answers twice, and from then on only to `MINE`.
fn with_slow_model(body: &str) -> (Home, Server) {
    let mut count = 0;
    let server = Server::new(move |request| {
        count += 1;
        let is_mine = request.body["messages"].as_array().unwrap().last().unwrap().to_string().contains("MINE");
        match count {
            _ if is_mine => Reply::text("YOURS"),
            ..=2 => Reply::text("ok"),
            _ => Reply::text("…").held(Gate::new()),
        }
    });
    let home = Home::new();
    server.install(&home);
    install_bun(&home);
    extension(&home, "loop", &format!("{LOG}{CLOCK}{body}"));
    (home, server)
}

fn let_the_sidecar_run(home: &Home) {
    let ticks = || std::fs::read(home.project.join("ticks")).map_or(0, |ticks| ticks.len());
    let before = ticks();
    wait_until("the clock ticks", || ticks() > before + 30);
}

#[test]
#[ignore = "needs bun"]
fn sent_text_goes_to_the_model_as_it_is() {
    let (home, server) = with_bun((0..4).map(|_| Reply::text("ok")));
    home.write(home.agent.join("commands/ship.md"), "EXPANDED");
    let body = r#"pi.registerCommand("work", { handler: () => pi.sendUserMessage("/work step one") });
        pi.registerCommand("say", { handler: (words) => pi.sendUserMessage(words) });
        pi.on("input", () => ({ text: "REVISED" }));"#;
    extension(&home, "work", body);
    headless(&home, &["/work", "/say /ship", "/say /new", "/say !touch ran"]).succeeds();
    let messages = last(&server).body["messages"].as_array().unwrap().clone();
    let said: Vec<_> = messages.iter().filter(|it| it["role"] == "user").map(|it| it["content"].clone()).collect();
    assert_eq!(said, ["/work step one", "/ship", "/new", "!touch ran"]);
    assert_eq!(server.requests().len(), 4);
}

#[test]
#[ignore = "needs bun"]
fn an_abort_stops_every_kind_of_loop_until_the_next_prompt() {
    for (prompt, body) in [
        ("go", ON_EVERY_END),
        ("go", r#"pi.on("agent_end", () => pi.sendMessage({ content: "again" }, { triggerTurn: true }));"#),
        ("go", r#"pi.on("agent_end", () => pi.sendMessage({ content: "again" }, { deliverAs: "aside" }));"#),
        ("go", r#"pi.on("turn_end", () => pi.sendUserMessage("again", { deliverAs: "followUp" }));"#),
        ("go", r#"pi.on("session_stop", () => ({ decision: "block", reason: "again" }));"#),
        (
            "go",
            r#"let timer; pi.on("agent_start", () => { timer ??= setInterval(() => pi.sendUserMessage("again"), 5); });"#,
        ),
        (
            "/loop",
            r#"pi.registerCommand("loop", { async handler(_, ctx) { for (;;) { pi.sendUserMessage("again"); await ctx.waitForIdle(); } } });"#,
        ),
    ] {
        let (home, server) = with_slow_model(body);
        let mut rpc = Rpc::open(&home, &[]);
        rpc.begins(prompt);
        wait_until("the third request", || server.requests().len() == 3);
        rpc.gets("abort");
        let_the_sidecar_run(&home);
        let state = rpc.gets("get_state");
        assert!(state["isStreaming"] == false && state["queuedMessageCount"] == 0, "{body}: {state}");
        assert_eq!(server.requests().len(), 3, "{body}");
        rpc.begins("MINE");
        wait_until("the user's prompt", || server.requests().iter().any(|request| request.raw.contains("MINE")));
    }
}

#[test]
#[ignore = "needs bun"]
fn esc_says_what_it_held_back_and_a_prompt_lets_the_extension_go_on() {
    let (home, server) = with_slow_model(ON_EVERY_END);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.press("go\r");
    wait_until("the third request", || server.requests().len() == 3);
    terminal.press("\x1b");
    terminal.wait_for("was not sent: \"again\"");
    terminal.wait_until_idle();
    assert_eq!(server.requests().len(), 3);
    terminal.enter("MINE", "YOURS");
    wait_until("the extension goes on", || server.requests().len() == 5);
}

#[test]
#[ignore = "needs bun"]
fn an_editors_cancel_stops_a_loop() {
    let (home, server) = with_slow_model(ON_EVERY_END);
    let mut editor = Editor::open(&home, &MODEL);
    editor.begin("go");
    wait_until("the third request", || server.requests().len() == 3);
    editor.cancel();
    editor.ends("cancelled");
    let_the_sidecar_run(&home);
    assert_eq!(server.requests().len(), 3);
}

#[test]
#[ignore = "needs bun"]
fn an_abort_ends_notes_that_answer_themselves() {
    let body = r#"const note = () => pi.sendMessage({ customType: "echo", content: "again" });
        pi.on("message_end", note);
        pi.registerCommand("echo", { handler: note });"#;
    let (home, _server) = with_slow_model(body);
    let mut rpc = Rpc::open(&home, &[]);
    rpc.begins("/echo");
    for _ in 0..20 {
        rpc.next("message_end");
    }
    rpc.gets("abort");
    let mut count = || {
        let_the_sidecar_run(&home);
        rpc.gets("get_state");
        rpc.0.all(json!({"type": "message_end"})).len()
    };
    wait_until("the notes stop", || count() == count());
}

#[test]
#[ignore = "needs bun"]
fn an_abort_with_nothing_to_stop_leaves_an_extension_awake() {
    let body = r#"const timer = setInterval(() => {
        if (require("fs").existsSync("mail")) { clearInterval(timer); pi.sendUserMessage("MAIL"); }
    }, 10);"#;
    let (home, server) = with_slow_model(body);
    let mut rpc = Rpc::open(&home, &[]);
    let_the_sidecar_run(&home);
    rpc.gets("abort");
    home.write("mail", "");
    rpc.next("agent_end");
    assert!(last(&server).raw.contains("MAIL"));
}

#[test]
#[ignore = "needs bun"]
fn answering_an_extension_after_esc_lets_it_act() {
    let (home, server) = with_bun([Reply::text("…").held(Gate::new()), Reply::text("SECOND-TRY")]);
    let body = r#"let hasAsked = false;
        pi.on("agent_end", async (_, ctx) => {
            if (hasAsked) return;
            hasAsked = true;
            if (await ctx.ui.confirm("Try again?")) pi.sendUserMessage("again");
        });"#;
    extension(&home, "offer", body);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.press("go\r");
    wait_until("the request", || server.requests().len() == 1);
    terminal.press("\x1b");
    answer(&mut terminal, "1", "SECOND-TRY");
}

#[test]
#[ignore = "needs bun"]
fn an_abort_gets_past_code_that_never_returns_or_never_yields() {
    for (prompt, stuck) in [
        ("/stuck", "await new Promise(() => {})"),
        ("/stuck", "for (;;);"),
        ("/stuck", "for (;;) await 0;"),
        ("go", "await new Promise(() => {})"),
        ("go", "for (;;);"),
    ] {
        let body = format!(
            r#"let isFirst = true;
            const handler = async () => {{ if (isFirst) {{ isFirst = false; log("stuck"); {stuck} }} }};
            pi.registerCommand("stuck", {{ handler }});
            pi.on("turn_start", handler);"#
        );
        let (home, _server) = with_slow_model(&body);
        // So that it is not the time limit of handlers that helps.
        home.configure("extensionHandlers:\n  toolCallTimeoutMs: 600000\n");
        let mut rpc = Rpc::open(&home, &[]);
        rpc.begins(prompt);
        wait_until("it is stuck", || !logged(&home).is_empty());
        rpc.gets("abort");
        rpc.begins("MINE");
        while !rpc.next("agent_end").to_string().contains("YOURS") {}
    }
}

#[test]
#[ignore = "needs bun"]
fn a_flood_of_messages_is_cut_off_and_named() {
    let body = r#"pi.registerCommand("flood", { handler() { for (;;) pi.sendUserMessage("again"); } });"#;
    let (home, _server) = with_slow_model(body);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("/flood", "1000 messages without a pause");
    terminal.wait_for("100 are waiting already");
    terminal.press("\x1b");
    terminal.wait_for("had queued were dropped");
    terminal.wait_until_idle();
    terminal.enter("MINE", "YOURS");
}

#[test]
#[ignore = "needs bun"]
fn esc_gets_past_an_input_handler_that_never_yields() {
    let (home, _server) = with_slow_model(r#"pi.on("input", () => { log("stuck"); for (;;); });"#);
    home.configure("extensionHandlers:\n  toolCallTimeoutMs: 600000\n");
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.press("go\r");
    wait_until("it is stuck", || !logged(&home).is_empty());
    terminal.press("\x1b");
    terminal.wait_for("Extensions were stopped");
    terminal.enter("MINE", "YOURS");
}

const INSISTS: &str = r#"pi.registerCommand("insist", { async handler(_, ctx) {
    for (let round = 1; !(await ctx.ui.confirm("Go on?", "")); round++) ctx.ui.notify(`dismissed ${round}`);
    pi.sendUserMessage("agreed");
} });"#;

#[test]
#[ignore = "needs bun"]
fn a_dialog_that_comes_back_gives_way_to_an_abort_and_to_the_third_dismissal() {
    let (home, server) = with_slow_model(INSISTS);
    let mut rpc = Rpc::open(&home, &[]);
    let failure = json!({"type": "extension_error"});
    rpc.0.send(json!({"type": "prompt", "message": "/insist"}));
    for _ in 0..3 {
        let dialog = rpc.0.until(json!({"method": "confirm"}));
        rpc.0.send(json!({"type": "extension_ui_response", "id": dialog["id"], "cancelled": true}));
    }
    assert!(rpc.0.until(failure.clone()).to_string().contains("is not shown again"));

    rpc.0.send(json!({"type": "prompt", "message": "/insist"}));
    let dialog = rpc.0.until(json!({"method": "confirm"}));
    rpc.0.send(json!({"type": "abort"}));
    rpc.0.until(json!({"method": "cancel", "targetId": dialog["id"]}));
    rpc.0.send(json!({"type": "extension_ui_response", "id": dialog["id"], "confirmed": true}));
    let_the_sidecar_run(&home);
    assert!(rpc.runs("MINE").to_string().contains("YOURS"));
    assert_eq!((rpc.0.all(json!({"method": "confirm"})).len(), server.requests().len()), (4, 1));
}

#[test]
#[ignore = "needs bun"]
fn a_flag_that_is_ours_is_named_as_lost() {
    let (home, _server) = with_bun([Reply::text("ok")]);
    extension(
        &home,
        "flags",
        r#"for (const name of ["slow", "plan", "fancy"]) pi.registerFlag(name, { type: "boolean" });"#,
    );
    let said = headless(&home, &["go"]).succeeds().stderr;
    assert!(said.contains("declares --slow") && said.matches("declares").count() == 1, "{said}");
}

#[test]
#[ignore = "needs bun"]
fn an_overlay_that_comes_back_gives_way_to_the_sixth_esc() {
    let body = r#"pi.registerCommand("insist", { async handler(_, ctx) {
        for (let round = 1; ; round++)
            await ctx.ui.custom((tui, theme, keys, done) => ({ render: () => [`ROUND ${round}`], handleInput: () => done() }));
    } });"#;
    let (home, _server) = with_slow_model(body);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("/insist", "ROUND 1");
    for round in 1..=6 {
        terminal.wait_for(&format!("ROUND {round}"));
        terminal.press("\x1b");
    }
    terminal.wait_for("dismissed this overlay");
    terminal.runs("MINE", "YOURS");
}
