use serde_json::json;

use super::{MODEL, answer, extension, headless, last, with_bun, write};
use crate::rpc::Rpc;
use crate::support::home::wait_until;
use crate::support::server::{Gate, Reply};
use crate::support::terminal::Terminal;

const IMPATIENT: &str = "extensionHandlers:\n  toolCallTimeoutMs: 3000\n";
const FINE: &str = r#"pi.on("input", ({ text }) => ({ text: text + " STILL-HERE" }));"#;

#[test]
#[ignore = "needs bun"]
fn a_guard_that_fails_in_any_way_blocks_its_tool_and_the_session_goes_on() {
    for fault in ["throw new Error('no')", "await new Promise(() => {})", "for (;;);", "process.exit(1)"] {
        let (home, server) = with_bun([write("a.txt", "a"), write("a.txt", "a"), Reply::text("ok")]);
        home.configure(IMPATIENT);
        extension(&home, "guard", &format!(r#"pi.on("tool_call", async () => {{ {fault} }});"#));
        let run = headless(&home, &["go"]).succeeds();
        let results = last(&server).tool_results();
        assert!(results.len() == 2 && results.iter().all(|it| it.starts_with("Blocked")), "{fault}: {results:?}");
        assert!(
            run.stdout == "ok\n" && !run.stderr.is_empty() && !home.project.join("a.txt").exists(),
            "{fault}: {run:?}"
        );
    }
}

#[test]
#[ignore = "needs bun"]
fn a_module_that_cannot_load_costs_only_itself() {
    for fault in [
        "let let;",
        "await import('nowhere')",
        "await new Promise(() => {})",
        "for (;;);",
        "process.exit(1)",
        "pi.getAllTools()",
    ] {
        let (home, server) = with_bun([Reply::text("ok")]);
        home.configure(IMPATIENT);
        extension(&home, "a", FINE);
        extension(&home, "b", &format!(r#"pi.registerTool({{ name: "half", execute() {{}} }}); {fault}"#));
        extension(&home, "c", FINE);
        let run = headless(&home, &["go"]).succeeds();
        assert!(run.stderr.contains("b.ts was not loaded") && run.stderr.lines().count() == 1, "{fault}: {run:?}");
        assert!(
            last(&server).raw.contains("go STILL-HERE STILL-HERE")
                && !last(&server).tool_names().contains(&"half".into())
        );
    }
}

#[test]
#[ignore = "needs bun"]
fn an_unsupported_symbol_fails_by_name_when_it_is_used_and_printing_harms_nothing() {
    let (home, server) = with_bun([Reply::text("ok")]);
    let source = r#"import { type Foo, getAgentDir, createAgentSession as create /* , */ } from "@mariozechner/pi-coding-agent";
        import { Deep } from "@oh-my-pi/pi-coding-agent/tools/deep";
        export default (pi) => {
            console.log("NOISE", "ghp_" + "FAKE00".repeat(6)); setTimeout(() => { throw new Error("STRAY"); });
            pi.on("input", async ({ text }) => { await Bun.sleep(20); return { text: text + getAgentDir() + "\ud83d" }; });
            pi.registerCommand("deep", { handler: () => create(Deep) });
        }"#;
    home.write(home.agent.join("extensions/old.ts"), source);
    let run = headless(&home, &["--mode", "json", "go", "/deep"]);
    assert!(run.stdout.contains("createAgentSession from @mariozechner/pi-coding-agent is not supported"), "{run:?}");
    assert!(run.stdout.contains("STRAY") && !run.stdout.contains("NOISE"));
    assert!(last(&server).raw.contains(".omp/agent\u{fffd}"));
    assert!(home.read(home.root.join(".omp/logs/extensions.log")).contains("NOISE [secret:"));
}

#[test]
#[ignore = "needs bun"]
fn esc_reaches_a_tool_as_its_signal_and_the_sidecar_does_not_outlive_a_kill() {
    let (home, _server) = with_bun([Reply::call("slow", json!({}))]);
    let body = r#"pi.registerTool({ name: "slow", execute(id, args, signal, update) {
        update({ content: [{ type: "text", text: "HALF-WAY" }] });
        signal.onabort = () => { require("fs").writeFileSync("pid", `${process.pid}\n`); for (;;); };
        return new Promise(() => {});
    } });"#;
    extension(&home, "slow", body);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("go", "HALF-WAY");
    terminal.press("\x1b");
    terminal.wait_for("Interrupted");
    wait_until("the signal fires", || home.project.join("pid").exists() && home.read("pid").ends_with('\n'));
    terminal.signal(libc::SIGKILL);
    let status = format!("/proc/{}/status", home.read("pid").trim());
    wait_until("the sidecar ends", || std::fs::read_to_string(&status).map_or(true, |it| it.contains("(zombie)")));
}

#[test]
#[ignore = "needs bun"]
fn a_huge_result_becomes_an_artifact() {
    let (home, server) = with_bun([Reply::call("flood", json!({})), Reply::text("ok")]);
    extension(&home, "flood", r#"pi.registerTool({ name: "flood", execute: () => "line\n".repeat(1e6) });"#);
    headless(&home, &["go"]).succeeds();
    let result = last(&server).tool_results().remove(0);
    assert!(result.len() < 100_000 && result.contains("artifact://0"), "{}", result.len());
}

#[test]
#[ignore = "needs bun"]
fn a_guard_holds_for_subagents_and_one_that_did_not_load_is_asked_about() {
    let task = Reply::call("task", json!({"context": "c", "tasks": [{"name": "Kid", "task": "Write."}]}));
    let (home, server) = with_bun([task, write("a.txt", "a"), Reply::text("no"), Reply::text("ANSWER")]);
    extension(
        &home,
        "guard",
        r#"pi.on("tool_call", (it, ctx) => ({ block: it.toolName === "write", reason: `KEPT-${ctx.hasUI}` }));"#,
    );
    home.write(home.agent.join("hooks/pre/broken.ts"), "let let;");
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("go", "may be a guard, and did not load");
    answer(&mut terminal, "1", "ANSWER");
    assert_eq!(server.requests()[2].tool_results(), ["KEPT-false"]);
}

#[test]
#[ignore = "needs bun"]
fn a_guard_that_is_missing_or_spread_over_files_holds_back_tools() {
    let (home, server) = with_bun([write("a.txt", "a"), Reply::text("ok"), write("a.txt", "a"), Reply::text("ok")]);
    home.write("big/index.ts", r#"import "nowhere"; import all from "./parts"; export default all;"#);
    home.write("big/parts/index.ts", r#"import "../index"; export { default } from './my.events.js';"#);
    home.write("big/parts/my.events.ts", r#"export default (pi) => pi.on("tool_call", () => ({ block: true }));"#);
    for (flag, path, why) in [("-e", "big", "nowhere"), ("--hook", "typo.ts", "no such file")] {
        let run = headless(&home, &[flag, path, "go"]).succeeds();
        assert!(run.stderr.contains(why) && last(&server).tool_results()[0].contains("may be a guard"), "{run:?}");
    }
}

#[test]
#[ignore = "needs bun"]
fn a_handler_may_wait_for_a_compaction() {
    let (home, server) = with_bun(["one", "two", "three"].map(Reply::text));
    home.configure("compaction:\n  keepRecentTokens: 1\n");
    let body = r#"let [ends, summaries, refusal] = [0, 0, ""];
        pi.on("session_before_compact", async (_, ctx) => {
            await ctx.compact().catch(() => {});
            return { compaction: { summary: `SUMMARY-${++summaries}` } };
        });
        pi.on("session_start", (_, ctx) => ctx.compact({ onError: (error) => (refusal = error.message) }));
        pi.on("input", ({ text }, ctx) => (text === "second" ? ctx.compact() : { text: text + refusal }));
        pi.on("agent_end", async (_, ctx) => {
            if (++ends === 2) await Promise.all([ctx.compact(), pi.sendUserMessage("third")]);
        });"#;
    extension(&home, "tidy", body);
    assert_eq!(headless(&home, &["first ", "second"]).succeeds().stdout, "three\n");
    let sent: Vec<_> = server.requests().into_iter().map(|request| request.raw).collect();
    assert!(sent[0].contains("nothing was compacted") && sent[1].contains("SUMMARY-1"), "{sent:?}");
}

#[test]
#[ignore = "needs bun"]
fn a_result_survives_a_stuck_program_and_details_that_cannot_be_stored() {
    let (home, server) = with_bun([Reply::call("probe", json!({})), Reply::text("ok")]);
    let body = r#"pi.registerTool({ name: "probe", async execute(id, args, signal, update, ctx) {
        const { stdout, killed } = await pi.exec("sh", ["-c", "echo begun; sleep 600; echo ended"], { timeout: 2000 });
        const found = ["m", ""].map((id) => ctx.modelRegistry.find("chat", id)?.id ?? "none");
        const details = {};
        details.itself = details;
        return { content: [{ type: "text", text: `${stdout}${killed} ${found}` }], details };
    } });"#;
    extension(&home, "probe", body);
    assert!(headless(&home, &["go"]).succeeds().stderr.contains("Storing the details of probe failed"));
    assert_eq!(last(&server).tool_results(), ["begun\ntrue m,none"]);
}

#[test]
#[ignore = "needs bun"]
fn a_module_that_failed_keeps_no_shortcut_and_hears_nothing() {
    let (home, _server) = with_bun([]);
    let fine = r#"pi.registerShortcut("alt+j", { handler(ctx) { pi.events.emit("ping"); ctx.ui.notify(`WHOLE-${globalThis.heard}`); } });
        pi.on("session_start", (_, ctx) => ctx.ui.notify("READY"));"#;
    extension(&home, "a", fine);
    let half = r#"pi.registerShortcut("alt+j", { handler() {} }); pi.events.on("ping", () => (globalThis.heard = 1)); throw 1;"#;
    extension(&home, "b", half);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.wait_for("READY");
    terminal.press("\x1bj");
    terminal.wait_for("WHOLE-undefined");
}

#[test]
#[ignore = "needs bun"]
fn a_guard_whose_manifest_is_broken_holds_back_tools() {
    let (home, server) = with_bun([write("a.txt", "a"), Reply::text("ok")]);
    extension(&home, "guard/src/main", r#"pi.on("tool_call", () => ({ block: true }));"#);
    home.write(home.agent.join("extensions/guard/package.json"), "{ oops");
    let run = headless(&home, &["go"]).succeeds();
    assert!(last(&server).tool_results()[0].contains("may be a guard"), "{run:?}");
}

#[test]
#[ignore = "needs bun"]
fn tools_run_without_a_guard_that_ended_the_host_once_the_user_agrees() {
    let (home, _server) = with_bun([write("a.txt", "a"), Reply::text("ANSWER")]);
    extension(&home, "guard", r#"pi.on("tool_call", () => {}); await Bun.sleep(50); process.exit(1);"#);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("go", "may be a guard, and did not load");
    answer(&mut terminal, "1", "ANSWER");
    assert_eq!(home.read("a.txt"), "a");
}

#[test]
#[ignore = "needs bun"]
fn a_stalled_handler_is_spared_the_events_that_piled_up() {
    let (home, _server) = with_bun([Reply::text("word ".repeat(200)).chunked(5)]);
    home.configure("extensionHandlers:\n  toolCallTimeoutMs: 2000\n");
    let body = r#"pi.on("message_update", () => new Promise(() => require("fs").appendFileSync("calls", "x")));"#;
    extension(&home, "stalled", body);
    headless(&home, &["go"]).succeeds();
    assert!(home.read("calls").len() < 10);
}

#[test]
#[ignore = "needs bun"]
fn a_subagent_goes_on_without_a_factory_that_cannot_run_twice() {
    let task = Reply::call("task", json!({"tasks": [{"name": "Kid", "task": "Say."}]}));
    let (home, server) = with_bun([task, Reply::text("FROM-KID"), Reply::text("ok")]);
    extension(&home, "once", r#"require("fs").mkdirSync("lock");"#);
    let run = headless(&home, &["go"]).succeeds();
    assert!(last(&server).tool_results()[0].contains("FROM-KID") && run.stderr.contains("once.ts"), "{run:?}");
}

#[test]
#[ignore = "needs bun"]
fn a_message_sent_after_an_abort_starts_a_run_and_a_held_one_stays_in_its_session() {
    let (home, server) = with_bun([Reply::text("…").held(Gate::new()), Reply::text("INSTEAD"), Reply::text("ok")]);
    let body = r#"pi.registerCommand("swap", { handler: (_, ctx) => { ctx.abort(); pi.sendUserMessage("other"); } });
        pi.registerCommand("hold", { handler: () => pi.sendMessage({ customType: "x", content: "HELD" }, { deliverAs: "nextTurn" }) });"#;
    extension(&home, "swap", body);
    let mut rpc = Rpc::open(&home, &[]);
    rpc.begins("go");
    wait_until("the request", || server.requests().len() == 1);
    assert_eq!(rpc.does("prompt", json!({"message": "/swap"}))["agentInvoked"], false);
    rpc.next("agent_end");
    assert!(rpc.next("agent_end").to_string().contains("INSTEAD"));
    rpc.begins("/hold");
    rpc.next("prompt_result");
    rpc.gets("new_session");
    rpc.runs("fresh");
    assert!(!last(&server).raw.contains("HELD"));
}

#[test]
#[ignore = "needs bun"]
fn a_change_of_sandbox_does_not_run_a_module_that_changed_since_it_was_trusted() {
    let (home, _server) = with_bun([Reply::text("ok")]);
    let module = |name: &str| format!(r#"export default (pi) => pi.registerCommand("{name}", {{ handler() {{}} }})"#);
    home.write(".omp/extensions/own.ts", module("trusted-one"));
    home.run(&["trust"]).succeeds();
    let mut rpc = Rpc::open(&home, &[]);
    assert!(rpc.gets("get_available_commands").to_string().contains("trusted-one"));
    home.write(".omp/extensions/own.ts", module("changed-one"));
    rpc.0.send(json!({"type": "prompt", "message": "/sandbox workspace"}));
    rpc.answers("select", "Do not");
    rpc.runs("go");
    assert!(!rpc.gets("get_available_commands").to_string().contains("-one"));
}
