//! Programs that omp starts, and that say too much.

use serde_json::json;

use super::{agent, run, script};
use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::Reply;

#[test]
fn programs_that_flood_us_are_cut_off() {
    let home = Home::new();
    let server = |script: &str, kind: &str| json!({"command": "sh", "args": ["-c", script], "fileTypes": [kind], "rootMarkers": ["a.endless"]});
    let (endless, boastful) = ("cat /dev/zero", r"printf 'Content-Length: 99999999999999\r\n\r\n'; sleep 600");
    let servers = json!({"endless": server(endless, ".endless"), "boastful": server(boastful, ".boastful")});
    home.write(home.agent.join("lsp.json"), json!({"servers": servers}).to_string());
    home.write(home.agent.join("dap.json"), json!({"adapters": servers}).to_string());
    home.write("../.omp/agent/hooks/pre/glob.sh", endless);
    for name in ["a.endless", "a.boastful"] {
        home.write(name, "text\n");
    }
    let mut agent = agent(&home);
    for (file, reason) in [("a.endless", "no message in it"), ("a.boastful", "64 MiB")] {
        agent.does("lsp", json!({"action": "symbols", "file": file}), reason);
        agent.does("debug", json!({"action": "launch", "program": file}), reason);
    }
    agent.does("glob", json!({"path": "*"}), "32 MiB");

    let (home, _server) = scripted([Reply::text("Done.")]);
    crate::mcp::install(&home, json!({"endless": {"command": "cat", "args": ["/dev/zero"]}}));
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    assert!(run.stderr.contains("endless") && run.stderr.contains("16 MiB"), "{run:?}");

    let (home, _server) = scripted([]);
    let models = home.agent.join("models.yml");
    home.write(&models, home.read(&models).replace("test-key", "\"!yes\""));
    self::run(&home, &["-p", "--model", "chat/m", "go"]).fails_with("16000 bytes");
}

#[test]
fn an_mcp_list_that_never_ends_is_given_up() {
    let body = r#"while read -r line; do
        [[ $line =~ \"id\":([0-9]+) ]] || continue
        id=${BASH_REMATCH[1]} result='"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"a","version":"1"}'
        [[ $line == *tools/list* ]] && result="\"tools\":$1,\"nextCursor\":\"$id\""
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":{$result}}"
    done"#;
    let (home, _server) = scripted([Reply::text("Done.")]);
    let lister = script(&home, "lister", body);
    let page = json!(vec![json!({"name": "a", "inputSchema": {}}); 1000]).to_string();
    let servers = json!({"full": {"command": lister, "args": [page]}, "empty": {"command": lister, "args": ["[]"]}});
    crate::mcp::install(&home, servers);
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    crate::mcp::says(&run.stderr, &["more than 10000 tools", "more than 500 pages"]);
}

#[test]
fn a_browser_whose_message_never_ends_is_cut_off() {
    let home = Home::new();
    let browser = script(&home, "browser", r"tr '\0' x </dev/zero >&4");
    home.configure(&format!("browser: {{executablePath: {}}}", browser.display()));
    agent(&home).does("browser", json!({"action": "navigate", "url": "about:blank"}), "256 MiB");
}
