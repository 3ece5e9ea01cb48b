//! MCP servers that are slow, large, flawed or crashing. `real::mcp` has well-behaved ones, on every transport.

mod files;
pub mod peer;
mod vscode;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use self::peer::{Peer, tool};
use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
pub use crate::support::says;
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;
use crate::support::{png, scripted};

/// Gives the user these servers, and lets a headless run wait for them however slow the machine is.
pub fn install(home: &Home, servers: Value) {
    home.write(home.agent.join("mcp.json"), json!({"mcpServers": servers}).to_string());
    set(home, "mcp.headlessWaitMs", "60000");
}

fn set(home: &Home, key: &str, value: &str) {
    home.run(&["config", "set", key, value]).succeeds();
}

fn home_with(peer: &Peer) -> Home {
    let home = Home::new();
    install(&home, json!({"lamp": peer.entry()}));
    home
}

#[test]
fn a_tool_is_announced_and_reached_by_use_by_name_and_in_the_manual() {
    let peer = Peer::with([tool("Trim-Wick")]);
    let home = home_with(&peer);
    let mut agent = Driver::start(&home, &[]);
    let first = agent.last.clone();
    says(&first.text(), &["prefix mcp__lamp, 1 tool", "- trim_wick(text?) Does Trim-Wick."]);
    assert!(first.tool_names().iter().all(|name| !name.starts_with("mcp__")));
    agent.does("use", json!({"tool": "mcp__lamp_trim_wick", "args": {"text": "a"}}), r#"Trim-Wick got {"text":"a"}"#);
    agent.does("mcp__lamp__Trim-Wick", json!({"text": null}), "Trim-Wick got {}");
    agent.does("read", json!({"path": "omp://tools/mcp__lamp_trim_wick"}), r#"Arguments: {"type":"object""#);
    agent.does("read", json!({"path": "omp://tools/mcp__lamp"}), "- mcp__lamp_trim_wick(text?)");
    agent.does("read", json!({"path": "omp://tools"}), "- mcp__lamp: ");
    agent.does("mcp__lamp_trim_wik", json!({}), "Did you mean `mcp__lamp_trim_wick`?");
    for (wrong, problem) in [(json!({"text": [1]}), "/text [1] is not of type"), (json!({"txt": "a"}), "has no `txt`")]
    {
        says(&agent.does("mcp__lamp_trim_wick", wrong, problem), &["takes: {"]);
    }
    assert_eq!(peer.heard("tools/call").len(), 2);
    assert!(agent.last.extends(&first));
    assert_eq!(agent.last.text().matches("prefix mcp__lamp").count(), 1);
}

#[test]
fn arguments_are_fitted_to_a_servers_schema() {
    let fields = json!({"ids": {"type": "array", "items": {"type": "integer"}}, "dim": {"type": "boolean"}});
    let light = json!({"name": "light", "inputSchema": {"type": "object", "properties": fields}});
    let mut look = tool("look");
    look["annotations"] = json!({"readOnlyHint": true});
    let peer = Peer::with([light, look]);
    let home = home_with(&peer);
    let mut agent = Driver::start(&home, &[]);
    let flattened = json!({"tool": "mcp__lamp_light", "ids": "[\"1\", 2]", "dim": "true", "i": "Lighting"});
    assert_eq!(agent.does("use", flattened, "light got"), r#"light got {"ids":[1,2],"dim":true}"#);
    agent.does("mcp__lamp_light", json!({"description": "Brightly"}), "This ran without `description`");
    agent.does("mcp__lamp_look", json!({"text": "a", "depth": 2}), "This ran without `depth`");
    assert_eq!(peer.heard("tools/call").len(), 3);
}

#[test]
fn a_hung_server_is_named_and_its_tools_join_later_without_breaking_the_prefix() {
    let (slow, home) = (Peer::asleep([tool("late")]), Home::new());
    home.write(home.agent.join("mcp.json"), json!({"mcpServers": {"slow": slow.entry()}}).to_string());
    let mut agent = Driver::start(&home, &[]);
    let first = agent.last.clone();
    says(&first.text(), &["Still starting: slow."]);
    slow.wake();
    agent.does("mcp__slow_late", json!({}), "late got {}");
    says(&agent.last.text(), &["- late(text?) Does late."]);
    assert!(agent.last.extends(&first));
}

#[test]
fn the_terminal_waits_for_no_server_and_offers_prompts_once_they_come() {
    let (slow, (home, server)) = (Peer::asleep([]), scripted([Reply::text("At once."), Reply::text("Hello.")]));
    install(&home, json!({"slow": slow.entry()}));
    set(&home, "mcp.headlessWaitMs", "600000");
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.enter("go", "At once.");
    terminal.wait_for("MCP server slow is still starting");
    slow.wake();
    terminal.enter("/slow:greet", "`who` is missing. Use /slow:greet <who> [how]");
    terminal.press("\x15/slow:");
    terminal.wait_for("Say hello");
    terminal.enter(r#"greet who="the keeper" don't shout"#, "Hello.");
    says(&server.requests()[1].text(), &[r#"Greet {"who":"the keeper","how":"don't shout"}"#]);
}

#[test]
fn a_bad_schema_costs_one_tool() {
    let with = |name: &str, schema: Value| json!({"name": name, "inputSchema": schema});
    let long = "n".repeat(70);
    let peer = Peer::with([
        with("bad", json!("string")),
        with("union", json!({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]})),
        with("tree", json!({"type": "object", "properties": {"a": {"$ref": "#"}}})),
        with("knot", json!({"$ref": "#"})),
        with("flag", json!({"type": "object", "properties": {"a": {"enum": [true, {}]}}})),
        with("odd", json!({"type": "object", "properties": {"a": {"type": "dict", "$ref": "#/missing"}}})),
        json!({"name": "bare", "description": 5}),
        tool(&long),
    ]);
    let home = home_with(&peer);
    says(&home.run(&["mcp", "test"]).succeeds().stdout, &["with 7 tools", "`bad` is left out: its inputSchema"]);
    let mut agent = Driver::start(&home, &[]);
    for name in ["union", "tree", "knot", "flag", "odd", "bare"] {
        agent.does(&format!("mcp__lamp_{name}"), json!({"a": {}}), &format!("{name} got"));
    }
    let page = agent.does("read", json!({"path": "omp://tools/mcp__lamp"}), "nnn");
    let capped = regex::Regex::new(r"mcp__lamp_n+_\w+").unwrap().find(&page).unwrap().as_str();
    assert_eq!(capped.len(), 64);
    agent.does(capped, json!({}), &format!("{long} got"));
}

#[test]
fn two_hundred_tools_add_under_four_kilobytes() {
    let bare = Home::new();
    let without = Driver::start(&bare, &[]).last.raw.len();
    for servers in [1, 4, 20] {
        let peer = Peer::with((0..200 / servers).map(|number| tool(&format!("list_repository_issues_{number}"))));
        let home = Home::new();
        install(&home, (0..servers).map(|number| (format!("forge{number}"), peer.entry())).collect());
        let mut agent = Driver::start(&home, &[]);
        let added = agent.last.raw.len() - without;
        println!("{servers} servers add {added} bytes");
        assert!(added < 4000, "{servers} servers add {added} bytes");
        let last = format!("mcp__forge0_list_repository_issues_{}", 200 / servers - 1);
        agent.does("read", json!({"path": "omp://tools/mcp__forge0"}), &last);
        agent.does(&last, json!({}), "got {}");
    }
}

#[test]
fn a_changed_list_is_news_for_the_next_request() {
    let home = home_with(&Peer::with([tool("grow")]));
    let mut agent = Driver::start(&home, &[]);
    let first = agent.last.clone();
    agent.does("mcp__lamp_grow", json!({}), "(no output)");
    says(&agent.last.text(), &["MCP servers have changed.", "- grown(text?)"]);
    agent.does("mcp__lamp_grown", json!({}), "grown got");
    agent.does("mcp__lamp_grow", json!({}), "There is no tool");
    assert!(agent.last.extends(&first));
}

#[test]
fn a_resumed_session_is_told_only_of_what_has_changed() {
    let (home, server) = scripted(["One.", "Two.", "Three."].map(Reply::text));
    install(&home, json!({"lamp": Peer::with([tool("trim")]).entry()}));
    home.run(&["-p", "go"]).succeeds();
    home.run(&["-c", "-p", "again"]).succeeds();
    home.run(&["mcp", "disable", "lamp"]).succeeds();
    home.run(&["-c", "-p", "once more"]).succeeds();
    let requests = server.requests();
    assert!(requests[1].extends(&requests[0]) && requests[2].extends(&requests[1]));
    assert_eq!(requests[2].text().matches("prefix mcp__lamp").count(), 1);
    says(&requests[2].text(), &["lamp has no tools now."]);
}

#[test]
fn a_crash_fails_one_call_and_the_next_starts_the_server_again() {
    let (peer, home) = (Peer::with([tool("crash"), tool("trim")]), Home::new());
    let noisy = format!("echo not json; echo out of oil >&2; {}", peer.pipe());
    install(&home, json!({"lamp": {"command": "bash", "args": ["-c", noisy]}}));
    let mut agent = Driver::start(&home, &[]);
    says(&agent.does("mcp__lamp_crash", json!({}), "lamp is not connected"), &["out of oil", "connects again"]);
    agent.does("mcp__lamp_trim", json!({}), "trim got");
    assert_eq!((peer.heard("initialize").len(), peer.heard("tools/call").len()), (2, 2));
}

#[test]
fn an_older_server_hears_nothing_of_the_stateless_revision() {
    let peer = Peer::with([tool("trim")]);
    let home = Home::new();
    install(&home, json!({"near": peer.entry(), "far": peer.remote_entry()}));
    home.run(&["mcp", "test"]).succeeds();
    assert!(peer.heard("server/discover").is_empty() && peer.heard("subscriptions/listen").is_empty());
}

#[test]
fn a_refused_greeting_is_followed_by_the_stateless_one_and_the_better_reason_is_given() {
    let home = Home::new();
    let answer = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        message["id"] = 0.into();
        format!("echo '{message}'")
    };
    let refuse = |code: i32, message: &str| {
        answer(json!({"error": {"code": code, "message": message, "data": {"supported": ["2099-01-01"]}}}))
    };
    let discovered = answer(json!({"result": {
        "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {}, "ttlMs": 0, "cacheScope": "public",
    }}));
    let program = |first: String, second: String| {
        let script = format!("while read -r line; do case $line in *discover*) {second};; *) {first};; esac; done");
        json!({"command": "sh", "args": ["-c", script]})
    };
    let servers = json!({
        "vague": program(refuse(-32601, "Unknown"), discovered.clone()),
        "exiting": program(refuse(-32022, "Too old") + "; exit", discovered),
        "keyless": program(refuse(-32603, "No oil"), refuse(-32601, "Unknown")),
        "later": program(refuse(-32022, "Too old"), refuse(-32022, "Too old")),
    });
    install(&home, servers);
    says(
        &home.run(&["mcp", "test"]).stdout,
        &[
            "vague: connected",
            "exiting: connected",
            "keyless: not connected: it refused the request: No oil",
            "later: not connected: it speaks only these revisions of MCP, which omp does not: 2099-01-01",
        ],
    );
}

#[test]
fn a_silent_call_times_out_and_is_withdrawn() {
    let (peer, home) = (Peer::with([tool("hang")]), Home::new());
    let mut entry = peer.entry();
    (entry["tool_timeout_sec"], entry["startup_timeout_sec"]) = (2.into(), 60.into());
    install(&home, json!({"lamp": entry}));
    let mut agent = Driver::start(&home, &[]);
    agent.does("mcp__lamp_hang", json!({}), "it said nothing for 2s");
    assert_eq!(peer.hears("notifications/cancelled")["params"]["requestId"], peer.hears("tools/call")["id"]);
}

#[test]
fn progress_is_shown_and_escape_tells_the_server_to_stop() {
    let (peer, (home, _server)) = (Peer::with([tool("hang")]), scripted([Reply::call("mcp__lamp_hang", json!({}))]));
    install(&home, json!({"lamp": peer.entry()}));
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.enter("go", "1/9 warming");
    terminal.press("\x1b");
    assert_eq!(peer.hears("notifications/cancelled")["params"]["requestId"], peer.hears("tools/call")["id"]);
    terminal.wait_for("The server was told to stop");
}

#[test]
fn results_of_every_kind_reach_the_model_in_a_form_that_it_takes() {
    let (peer, home) = (Peer::with([json!({"name": "answer"}), tool("cut")]), Home::new());
    install(&home, json!({"lamp": peer.entry(), "other": Peer::with([]).entry()}));
    let mut agent = Driver::start(&home, &[]);
    let image = |data: &str| json!({"type": "image", "mimeType": "image/jpeg", "data": data});
    let content = json!([image(&BASE64_STANDARD.encode(png(4, 4))), image("AAAA"), {"type": "hologram"}]);
    says(&agent.does("mcp__lamp_answer", json!({"content": content}), "An image is left out"), &["hologram"]);
    assert_eq!(agent.last.images(), 1);
    agent.does("mcp__lamp_answer", json!({"structuredContent": {"oil": 3}}), r#"{"oil":3}"#);
    let both =
        |text: &str| json!({"content": [{"type": "text", "text": text}], "structuredContent": {"oil": "from a whale"}});
    agent.does("mcp__lamp_answer", both("The oil has been found"), "from a whale");
    assert_eq!(agent.does("mcp__lamp_answer", both("from a whale"), ""), "from a whale");
    agent.does("mcp__lamp_cut", json!({}), "caf\u{fffd} \u{fffd}");
    let flood = json!({"content": [{"type": "text", "text": "a line\n".repeat(9000)}]});
    agent.does("mcp__lamp_answer", flood, "the whole in artifact://");

    let index = agent.does("read", json!({"path": "mcp://"}), "mcp://other/pic://");
    let uri = regex::Regex::new(r"mcp://lamp/(\S+)").unwrap().captures(&index).unwrap()[1].to_owned();
    agent.does("read", json!({"path": format!("mcp://{uri}")}), "");
    assert_eq!((agent.last.images(), peer.heard("resources/read").len()), (2, 1));
    agent.does("read", json!({"path": "mcp://pic://none"}), "No MCP server has pic://none");
}

#[test]
fn base64_is_never_repeated_as_text() {
    let home = home_with(&Peer::with([json!({"name": "answer"})]));
    let mut agent = Driver::start(&home, &[]);
    let data = BASE64_STANDARD.encode([png(16, 16), vec![0xfb, 0xff, 0xbf, 0xfb, 0xef, 0xbe, 0xff]].concat());
    let image = json!({"type": "image", "mimeType": "image/png", "data": data});
    let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": data});
    let blob = |kind: &str| json!({"type": "resource", "resource": {"uri": "a://b", "mimeType": kind, "blob": data}});
    let text = |text: String| json!({"type": "text", "text": text});
    let escaped = image.to_string().replace('/', "\\/").replace('+', "\\u002B").replace('=', "\\u003d");
    let wrapped = format!("{}\n{}\n", &data[..76], &data[76..]);
    for (content, structured, images, kept) in [
        (json!([image]), json!({"content": [image]}), 1, ""),
        (json!([image]), json!({"page": 4711, "shot": format!("data:image/png;base64,{data}")}), 1, "4711"),
        (json!([image]), json!({"shot": wrapped}), 1, ""),
        (json!([]), json!({"result": [image]}), 1, ""),
        (json!([text(image.to_string())]), image.clone(), 1, ""),
        (
            json!([image, text(escaped), text(format!("See ![it](data:image/png;base64,{data})"))]),
            Value::Null,
            1,
            "See",
        ),
        (json!([image, blob("image/png")]), Value::Null, 1, ""),
        (json!([audio]), json!({"content": [audio]}), 0, "audio/wav is left out"),
        (json!([blob("application/pdf")]), json!({"file": data}), 0, "mcp://lamp/a://b"),
    ] {
        let before = agent.last.images();
        let result = agent.does("mcp__lamp_answer", json!({"content": content, "structuredContent": structured}), kept);
        assert!(!result.contains(&data[..10]), "{result}");
        assert_eq!(agent.last.images() - before, images, "{result}");
    }
    let other = BASE64_STANDARD.encode("a key that is in no block, and that the model may need");
    agent.does("mcp__lamp_answer", json!({"content": [image], "structuredContent": {"data": other}}), &other);
}

#[test]
fn an_answer_with_half_a_character_or_two_outcomes_arrives() {
    let (peer, home) = (Peer::with([tool("halve"), json!({"name": "shrug"})]), Home::new());
    install(&home, json!({"near": peer.entry(), "far": peer.remote_entry()}));
    let mut agent = Driver::start(&home, &[]);
    for server in ["near", "far"] {
        agent.does(&format!("mcp__{server}_halve"), json!({}), "cafe \u{fffd}");
        let shrug = format!("mcp__{server}_shrug");
        agent.does(&shrug, json!({"result": {"content": [{"type": "text", "text": "Lit."}]}}), "Lit.");
        agent.does(&shrug, json!({"error": {"code": 1, "message": "No oil."}}), "No oil.");
    }
}

#[test]
fn approvals_and_lists_of_tools_bind_them() {
    let mut look = tool("look");
    look["annotations"] = json!({"readOnlyHint": true});
    let peer = Peer::with([look, tool("snuff"), tool("hidden")]);
    let (home, mut entry) = (Home::new(), peer.entry());
    entry["excludeTools"] = json!(["hidden"]);
    install(&home, json!({"lamp": entry}));
    Driver::start(&home, &["--approval-mode", "always-ask"]).does("mcp__lamp_look", json!({}), "needs approval");
    let mut agent = Driver::start(&home, &["--tools", "mcp__lamp_look"]);
    assert!(agent.last.tool_names() == ["use"] && !agent.last.text().contains("snuff"));
    agent.does("mcp__lamp_snuff", json!({}), "There is no tool");
    agent.does("mcp__lamp_look", json!({}), "look got");

    set(&home, "tools.approval", r#"{"mcp__lamp__snuff": "deny"}"#);
    set(&home, "tools.eager", r#"["mcp__lamp_*"]"#);
    let mut agent = Driver::start(&home, &[]);
    says(&agent.last.text(), &["# mcp__lamp_look\n\nDoes look.\n\nArguments: {"]);
    agent.does("use", json!({"tool": "mcp__lamp_snuff"}), "Denied by the user's setting");
    agent.does("mcp__lamp_hidden", json!({}), "There is no tool");
    assert!(!Driver::start(&home, &["--no-tools"]).last.text().contains("MCP"));
    assert_eq!((peer.heard("initialize").len(), peer.heard("tools/call").len()), (3, 1));
}

#[test]
fn subagents_share_the_connection() {
    let peer = Peer::with([tool("trim")]);
    let server =
        Server::new(|request| match (request.system().contains("You are a subagent"), request.tool_results().pop()) {
            (false, None) => Reply::call("task", json!({"tasks": [{"task": "Trim it."}, {"task": "Trim it too."}]})),
            (true, None) if request.text().contains("- trim(text?)") => Reply::call("mcp__lamp_trim", json!({})),
            _ => Reply::text("Done."),
        });
    let home = home_with(&peer);
    server.install(&home);
    home.run(&["-p", "go"]).succeeds();
    assert_eq!((peer.heard("initialize").len(), peer.heard("tools/call").len()), (1, 2));
}

#[test]
fn what_a_launcher_forks_ends_with_its_server_and_others_keep_their_connections() {
    let (kept, forking, (home, _server)) = (Peer::with([]), Peer::with([]), scripted([]));
    let launcher = format!("sleep 600 >&- 2>&- & echo $! >forked; {}", forking.pipe());
    install(&home, json!({"kept": kept.entry()}));
    let mut terminal = Terminal::open(&home, &[]);
    let is_gone = || {
        let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", home.read("forked").trim()]).output();
        matches!(state.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
    };
    terminal.enter(&format!("/mcp add lamp -- bash -c '{launcher}'"), "MCP server lamp is connected");
    assert!(!is_gone());
    terminal.enter("/mcp disable lamp", "lamp is disabled");
    wait_until("the fork ends", is_gone);
    terminal.enter("/mcp enable lamp", "lamp is enabled");
    wait_until("it starts again", || forking.heard("initialize").len() == 2);
    assert!(!is_gone());
    terminal.signal(libc::SIGKILL);
    wait_until("the second fork ends", is_gone);
    assert_eq!(kept.heard("initialize").len(), 1);
}

#[test]
fn the_index_of_resources_waits_for_no_hung_server() {
    let (home, lamp, hung) = (Home::new(), Peer::with([tool("trim")]), json!({"command": "sleep", "args": [600]}));
    install(&home, json!({"lamp": lamp.entry(), "hung": hung}));
    set(&home, "mcp.headlessWaitMs", "0");
    let mut agent = Driver::start(&home, &[]);
    agent.does("mcp__lamp_trim", json!({}), "trim got");
    says(&agent.does("read", json!({"path": "mcp://"}), "hung is still starting"), &["mcp://lamp/pic://"]);
}

#[test]
fn a_reload_closes_a_programs_input_and_starts_its_successor_once_it_has_ended() {
    let (peer, (home, _server)) = (Peer::with([]), scripted([]));
    let define = |name: &str| {
        let pipe = peer.pipe().replace("cat <&0 >&3 2>&- & exec cat <&3", "cat <&3 & cat >&3");
        let script = format!("trap '' TERM; echo start {name} >>log; {pipe}; sleep 0.1; echo end {name} >>log");
        install(&home, json!({"lamp": {"command": "bash", "args": ["-c", script]}}));
    };
    define("a");
    let mut terminal = Terminal::open(&home, &[]);
    wait_until("it starts", || peer.heard("tools/list").len() == 1);
    for (name, command, answer, count) in
        [("b", "/mcp reload", "read again", 2), ("c", "/reload-plugins", "Reloaded", 3)]
    {
        define(name);
        terminal.enter(command, answer);
        wait_until("it starts again", || peer.heard("tools/list").len() == count);
    }
    assert_eq!(home.read("log"), "start a\nend a\nstart b\nend b\nstart c\n");
}

#[test]
fn a_server_that_cannot_start_says_why_and_the_run_goes_on() {
    let (home, _server) = scripted([Reply::text("Done.")]);
    let dying = json!({"command": "sh", "args": ["-c", "echo no key >&2; exit 3"], "env": {"KEY": "${LAMP_KEY}"}});
    let silent = json!({"command": "sleep", "args": [600], "timeout": 50});
    let closed = json!({"url": "http://127.0.0.1:0/mcp?key=hush"});
    install(&home, json!({"a": {"command": "npx -y lamp"}, "b": dying, "c": silent, "d": closed, "e": []}));
    let run = home.run(&["-p", "go"]).succeeds();
    says(
        &run.stderr,
        &[
            "a is not connected: there is no program `npx -y lamp`. Put its arguments in `args`.",
            "b is not connected: it exited with 3. Not set: LAMP_KEY. It wrote:\nno key",
            "c is not connected: it did not answer within 50ms",
            "d is not connected: it cannot be reached",
            "e is not connected: it needs a `command` or a `url`",
        ],
    );
    assert!(run.stdout == "Done.\n" && !run.stderr.contains("hush"), "{run:?}");
    assert_eq!(home.run(&["mcp", "test", "b"]).code, Some(1));
}

#[test]
fn what_a_launcher_forks_ends_on_a_reload_and_on_a_hang_up() {
    let (peer, (home, _server)) = (Peer::with([]), scripted([]));
    let define = |file: &str| {
        let launcher = format!("sleep 600 >&- 2>&- & echo $! >{file}; {}", peer.pipe());
        install(&home, json!({"lamp": {"command": "bash", "args": ["-c", launcher]}}));
    };
    let is_gone = |file: &str| {
        let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", home.read(file).trim()]).output();
        matches!(state.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
    };
    define("first");
    let mut terminal = Terminal::open(&home, &[]);
    wait_until("it starts", || peer.heard("tools/list").len() == 1);
    define("second");
    terminal.enter("/mcp reload", "read again");
    wait_until("only the successor runs", || peer.heard("tools/list").len() == 2 && is_gone("first"));
    assert!(!is_gone("second"));
    terminal.signal(libc::SIGHUP);
    wait_until("the second fork ends", || is_gone("second"));
}
