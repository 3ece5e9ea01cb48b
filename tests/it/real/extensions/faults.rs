use serde_json::json;

use super::{MODEL, answer, extension, headless, last, with_bun, write};
use crate::support::home::wait_until;
use crate::support::server::Reply;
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
            console.log("NOISE"); setTimeout(() => { throw new Error("STRAY"); });
            pi.on("input", async ({ text }) => { await Bun.sleep(20); return { text: text + getAgentDir() + "\ud83d" }; });
            pi.registerCommand("deep", { handler: () => create(Deep) });
        }"#;
    home.write(home.agent.join("extensions/old.ts"), source);
    let run = headless(&home, &["--mode", "json", "go", "/deep"]);
    assert!(run.stdout.contains("createAgentSession from @mariozechner/pi-coding-agent is not supported"), "{run:?}");
    assert!(run.stdout.contains("STRAY") && !run.stdout.contains("NOISE"));
    assert!(last(&server).raw.contains(".omp/agent\u{fffd}"));
    assert!(home.read(home.root.join(".omp/logs/extensions.log")).contains("NOISE"));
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
