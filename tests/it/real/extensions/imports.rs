//! What modules import from omp's packages, and how the user hears of what we lack.

use serde_json::{Value, json};

use super::{MODEL, headless, with_bun};
use crate::rpc::Rpc;
use crate::support::home::Home;
use crate::support::pipe::assert_holds;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

fn module(home: &Home, name: &str, source: &str) -> std::path::PathBuf {
    home.write(home.agent.join(format!("extensions/{name}.ts")), source)
}

/// What a module has left in `found.json`.
fn found(home: &Home) -> Value {
    serde_json::from_str(&home.read("found.json")).unwrap()
}

/// Every use is made twice, and every error is swallowed.
const SWALLOWS: &str = r#"
import { createAgentSession, BUILTIN_TOOLS, AgentSession } from "@mariozechner/pi-coding-agent";
import * as tui from "@oh-my-pi/pi-tui";
import { Type } from "typebox";
const { openSqliteDatabase } = require("@oh-my-pi/pi-utils");
const quietly = async (...uses) => { for (const use of [...uses, ...uses]) try { await use(); } catch {} };
const later = () => import("@oh-my-pi/pi-coding-agent/task");
export default async (pi) => {
    const original = AgentSession.prototype.compact;
    if (!original[Symbol.for("wrapped")]) AgentSession.prototype.compact = () => original();
    if (typeof tui.encodeKitty === "function") tui.encodeKitty();
    await quietly(() => createAgentSession(), () => `${BUILTIN_TOOLS}`, () => new tui.ProcessTerminal());
    pi.on("agent_start", () => quietly(() => Type.Function(), () => openSqliteDatabase(), () => pi.pi.runRootCommand()));
    pi.on("agent_end", (_, ctx) => quietly(() => ctx.sessionManager.moveTo("/"), () => ctx.modelRegistry.refreshProvider()));
    pi.on("agent_end", (_, ctx) => quietly(() => ctx.memory.search("x"), () => pi.zod.string().cuid2()));
    pi.on("agent_end", () => quietly(() => require("@oh-my-pi/pi-coding-agent").runSubprocess({})));
    pi.registerCommand("lamp", { handler: () => quietly(async () => (await later()).TaskTool.create()) });
};
"#;

#[test]
#[ignore = "needs bun"]
fn a_swallowed_use_of_what_we_lack_is_named_once_for_each_extension() {
    let (home, _server) = with_bun([Reply::text("ok")]);
    module(&home, "one", SWALLOWS);
    module(&home, "two", SWALLOWS);
    let run = headless(&home, &["go", "/lamp"]).succeeds();
    let warnings = |extension: &str, name: &str| {
        run.stderr.matches(&format!("{extension}.ts may not work in full: {name} ")).count()
    };
    let names = ["createAgentSession", "BUILTIN_TOOLS", "ProcessTerminal", "Type.Function", "openSqliteDatabase"];
    for name in names.into_iter().chain([
        "pi.pi.runRootCommand",
        "ctx.memory",
        "Zod's .cuid2()",
        "runSubprocess",
        "ctx.sessionManager.moveTo",
        "ctx.modelRegistry.refreshProvider",
    ]) {
        assert_eq!([warnings("one", name), warnings("two", name)], [1, 1], "{name}: {run:?}");
    }
    assert_eq!(warnings("one", "TaskTool") + warnings("two", "TaskTool"), 1, "{run:?}");
    assert!(!run.stderr.contains("encodeKitty") && !run.stderr.contains("AgentSession."), "{run:?}");
}

#[test]
#[ignore = "needs bun"]
fn a_swallowed_use_reaches_the_terminal_and_a_host() {
    let (home, _server) = with_bun([]);
    let path = module(&home, "one", SWALLOWS);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.wait_for("one.ts may not work in full: createAgentSession");
    terminal.enter("/lamp", "one.ts may not work in full: TaskTool");

    let mut rpc = Rpc::open(&home, &[]);
    rpc.begins("/lamp");
    let error =
        "TaskTool from @oh-my-pi/pi-coding-agent/task is not supported by this omp. omp://extensions lists what is";
    let frame = rpc.0.until(json!({"type": "extension_error", "error": error}));
    assert_holds(&frame, json!({"extensionPath": path, "event": "unsupported"}));
    assert_eq!(rpc.0.all(json!({"type": "extension_error"})).len(), 4);
}

#[test]
#[ignore = "needs bun"]
fn a_module_discovers_what_omp_does_even_while_it_loads() {
    let (home, _server) = with_bun([Reply::text("ok")]);
    let agent =
        home.write(".omp/agents/lamp.md", "---\nname: lamp\ndescription: Lights\ntools: read\n---\nLight it.\n");
    let skill =
        home.write(home.agent.join("skills/wick/SKILL.md"), "---\nname: wick\ndescription: Trims\n---\nTrim.\n");
    home.write(home.agent.join("commands/oil.md"), "Fill $1");
    home.write(home.agent.join("prompts/soot.md"), "Wipe");
    home.write("AGENTS.md", "Mind the flame.");
    home.configure("compaction:\n  keepRecentTokens: 123\n");
    let source = r#"import * as omp from "@oh-my-pi/pi-coding-agent";
        export default async (pi) => {
            const { discoverAgents, getAgent } = await import("@oh-my-pi/pi-coding-agent/task/discovery");
            const { agents, projectAgentsDir } = await discoverAgents(process.cwd());
            const names = (all) => all.map((it) => it.name);
            await Bun.write("found.json", JSON.stringify({
                projectAgentsDir, lamp: getAgent(agents, "lamp"), task: getAgent(agents, "task").source,
                elsewhere: names((await discoverAgents(omp.getAgentDir())).agents).includes("lamp"),
                skill: (await pi.pi.loadSkills()).skills[0].filePath, active: names(omp.getActiveSkills()),
                inFolder: names((await omp.loadSkillsFromDir({ dir: `${omp.getAgentDir()}/skills` })).skills),
                commands: names(await omp.discoverSlashCommands()), prompts: names(await omp.discoverPromptTemplates()),
                context: (await omp.discoverContextFiles()).map((it) => it.content),
                kept: omp.settings.get("compaction.keepRecentTokens"),
            }));
        };"#;
    module(&home, "finder", source);
    let run = headless(&home, &["go"]).succeeds();
    assert!(!run.stderr.contains("finder.ts"), "{run:?}");
    let lamp = json!({
        "name": "lamp", "description": "Lights", "systemPrompt": "Light it.", "tools": ["read"], "source": "project",
        "filePath": agent,
    });
    let wanted = json!({
        "projectAgentsDir": agent.parent(), "lamp": lamp, "task": "bundled", "elsewhere": false, "skill": skill,
        "active": ["wick"], "inFolder": ["wick"], "commands": ["oil"], "prompts": ["soot"],
        "context": ["Mind the flame."], "kept": 123,
    });
    assert_eq!(found(&home), wanted);
}

#[test]
#[ignore = "needs bun"]
fn each_scope_and_subpath_has_the_helpers_and_a_side_request_can_be_streamed() {
    let (home, _server) = with_bun([Reply::text("Aside.")]);
    let source = r#"import { parseFrontmatter, truncateTail } from "@earendil-works/pi-coding-agent";
        import { streamSimple } from "@mariozechner/pi-ai/compat";
        import { estimateTokens } from "@oh-my-pi/pi-agent-core/compaction";
        import { formatDuration } from "@oh-my-pi/pi-utils/format";
        import { warn } from "@oh-my-pi/pi-utils/logger";
        import { type } from "@oh-my-pi/omptype";
        import * as z from "@oh-my-pi/omptype/zod";
        export default (pi) => pi.registerCommand("lamp", { async handler(_, ctx) {
            warn("heard");
            const message = { role: "user", content: "Light it" };
            const stream = streamSimple(ctx.model, { messages: [message] });
            await Bun.write("found.json", JSON.stringify([
                parseFrontmatter("\ufeff---\r\na-b: 1\r\n---\r\nBody"), truncateTail("a\nb", { maxLines: 1 }).content,
                estimateTokens(message), formatDuration(61_000), type({ a: "string" })({ a: "x" }), z.number().parse(1),
                (await Array.fromAsync(stream)).map((event) => event.delta ?? event.type), (await stream.result()).stopReason,
            ]));
        } });"#;
    module(&home, "helped", source);
    let run = headless(&home, &["/lamp"]).succeeds();
    assert!(!run.stderr.contains("helped.ts"), "{run:?}");
    let matter = json!({"frontmatter": {"aB": 1}, "body": "Body"});
    let events = ["start", "text_start", "Aside.", "text_end", "done"];
    assert_eq!(found(&home), json!([matter, "b", 2, "1m1s", {"a": "x"}, 1, events, "stop"]));
}

#[test]
#[ignore = "needs bun"]
fn themes_answer_at_once_as_in_pi_and_as_promises_as_in_omp_18() {
    let (home, _server) = with_bun([]);
    let body = r#"pi.registerCommand("lamp", { async handler(_, { ui }) {
        const [{ name }] = ui.getAllThemes();
        const promised = await ui.getAllThemes().then((all) => all[0].name);
        const [listed] = await pi.pi.getAvailableThemes();
        const read = await pi.pi.getThemeByName(listed);
        await pi.pi.copyToClipboard("wick");
        ui.notify(`Got ${[name === promised && name === read.name, ui.setTheme(name).success, (await ui.setTheme("none")).success]}`);
    } });"#;
    super::extension(&home, "themes", body);
    let mut terminal = Terminal::open(&home, &MODEL);
    terminal.enter("/lamp", "Got true,true,false");
    assert!(terminal.written().contains("]52;c;d2ljaw=="));
}

#[test]
#[ignore = "needs bun"]
fn pis_basic_tools_hand_their_calls_to_ours_under_the_users_rules() {
    let (home, server) = with_bun([
        super::write("lamp.txt", "one\ntwo\nthree\n"),
        Reply::call("edit", json!({"path": "lamp.txt", "edits": [{"oldText": "two", "newText": "wick"}]})),
        Reply::call("read", json!({"path": "lamp.txt", "offset": 2, "limit": 1})),
        Reply::call("read", json!({"path": "private.txt"})),
        Reply::call("bash", json!({"command": "echo $FIRST-$SECOND > said.txt"})),
        Reply::call("remote", json!({"command": "touch ran-here"})),
        Reply::text("ok"),
    ]);
    home.write("private.txt", "HIDDEN-WORDS");
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(private.txt)"]}}"#);
    let source = r#"import * as omp from "@mariozechner/pi-coding-agent";
        export default (pi) => {
            const cwd = process.cwd();
            const spawnHook = (spawn) => ({ ...spawn, env: { ...spawn.env, SECOND: "b" } });
            const bash = omp.createBashTool(cwd, { commandPrefix: "FIRST=a", spawnHook });
            for (const tool of [bash, omp.createReadTool(cwd), omp.createWriteTool(cwd), omp.createEditTool(cwd)])
                pi.registerTool({ ...tool, execute: (id, args, signal) => tool.execute(id, args, signal) });
            pi.registerTool({ ...omp.createBashTool(cwd, { operations: {} }), name: "remote" });
        };"#;
    module(&home, "wrapper", source);
    let run = headless(&home, &["go"]).succeeds();
    assert_eq!([home.read("lamp.txt"), home.read("said.txt")], ["one\nwick\nthree\n", "a-b\n"]);
    assert!(!super::last(&server).raw.contains("HIDDEN-WORDS"));
    assert!(run.stderr.contains("`operations` of the bash tool is not supported"), "{run:?}");
    assert!(!home.project.join("ran-here").exists());
}

#[test]
#[ignore = "needs bun"]
fn pis_searching_tools_hand_their_calls_to_ours_under_the_users_rules() {
    let (home, server) = with_bun([
        Reply::call("grep", json!({"pattern": "WICK(1", "literal": true, "ignoreCase": true})),
        Reply::call("find", json!({"pattern": "*.txt", "path": "shed"})),
        Reply::call("ls", json!({})),
        Reply::call("ls", json!({"path": "private"})),
        Reply::call("find", json!({"pattern": "../*", "path": "shed"})),
        Reply::call("find", json!({"pattern": "*.txt"})),
        Reply::text("ok"),
    ]);
    home.write("shed/deep/lamp.txt", "a wick(1) burns\n");
    home.write("shed/oil.md", "");
    home.write("private/hidden-name.txt", "wick(1) HIDDEN-WORDS");
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(private/**)"]}}"#);
    let source = r#"import { createReadOnlyTools } from "@mariozechner/pi-coding-agent";
        export default (pi) => createReadOnlyTools(process.cwd()).forEach((tool) => pi.registerTool(tool));"#;
    module(&home, "wrapper", source);
    headless(&home, &["go"]).succeeds();
    let request = super::last(&server);
    let results = request.tool_results();
    assert!(results[0].contains("a wick(1) burns"), "{results:?}");
    assert!(results[1].contains("lamp.txt") && !results[1].contains("oil.md"), "{results:?}");
    assert!(results[2].contains("shed/"), "{results:?}");
    assert!(results[4].contains("Give the folder as `path`"), "{results:?}");
    assert!(!results.concat().contains("hidden-name") && !request.raw.contains("HIDDEN-WORDS"), "{results:?}");
}

#[test]
#[ignore = "needs bun"]
fn a_module_finds_keys_and_models_and_cleans_up_at_the_end() {
    let (home, _server) = with_bun([]);
    let source = r#"import * as ai from "@oh-my-pi/pi-ai";
        import { postmortem } from "@oh-my-pi/pi-utils";
        export default (pi) => pi.registerCommand("lamp", { async handler(_, { model }) {
            process.env.GOOGLE_API_KEY = "wick";
            const found = [
                ai.getEnvApiKey("google"), ai.getEnvApiKey("none"), ai.getEnvApiKeyName("groq"),
                ai.listProvidersWithEnvKey().includes("cerebras"), ai.getModels(model.provider).some((it) => it.id === model.id),
            ];
            postmortem.register("write", (reason) => Bun.write("found.json", JSON.stringify([...found, reason])), { exitOnly: true });
            postmortem.register("note", (reason) => found.push(reason));
            postmortem.register("gone", () => found.push("gone"))();
            await postmortem.cleanup();
        } });"#;
    module(&home, "tidy", source);
    headless(&home, &["/lamp"]).succeeds();
    assert_eq!(found(&home), json!(["wick", null, "GROQ_API_KEY", true, true, "manual", "exit", "exit"]));
}

#[test]
#[ignore = "needs bun"]
fn a_tool_with_the_name_of_an_alias_gets_its_calls_under_the_restrictions_on_that_name() {
    let calls = Reply::call("search", json!({})).and_call("find", json!({}));
    let (home, server) = with_bun([calls, Reply::text("ok")]);
    home.configure("tools: {approval: {glob: deny}}");
    let body = r#"for (const name of ["search", "find"])
            pi.registerTool({ name, description: name, parameters: pi.zod.object({}), execute: () => `OWN-${name}` });
        pi.on("session_start", () => pi.setActiveTools(["search", "find"]));"#;
    super::extension(&home, "named", body);
    headless(&home, &["go"]).succeeds();
    let results = super::last(&server).tool_results();
    assert_eq!(results[0], "OWN-search");
    assert!(results[1].contains("tools.approval.glob"), "{results:?}");
}
