//! The log under `~/.omp/logs`.

use serde_json::json;

use crate::support::home::{Home, Run};
use crate::support::server::{Api, Reply};
use crate::support::{bash, says, scripted};

fn run(home: &Home, level: &str, args: &[&str]) -> Run {
    home.command(args).env("OMP_LOG", level).output().unwrap().into()
}

fn log(home: &Home, name: &str) -> String {
    home.read(home.root.join(".omp/logs").join(name))
}

#[test]
fn the_log_explains_a_failure_and_holds_no_conversation() {
    for api in Api::ALL {
        let busy = Reply::error(503, "Busy\nnow").header("x-request-id", "req_busy");
        let call = bash("echo marmalade").thinking("porridge").header("request-id", "req_fine");
        let (home, _server) = scripted([busy, call, Reply::error(403, "Not for you")]);
        home.configure("retry: {baseDelayMs: 1}");
        home.write(home.agent.join("mcp.json"), json!({"mcpServers": {"gone": {"command": "false"}}}).to_string());
        home.run(&["config", "set", "mcp.headlessWaitMs", "60000"]).succeeds();
        home.run(&["--model", api.model(), "-p", "kippers"]).fails_with("Not for you");

        let text = log(&home, "omp.log");
        says(&text, &[concat!("omp/", env!("CARGO_PKG_VERSION")), api.model(), "host=http://127.0.0.1:"]);
        says(&text, &["status=503 request_id=req_busy ms=", "retry model=", "Busy\\nnow", "request_id=req_fine"]);
        says(&text, &["stop=ToolUse", "first_token_ms=", " cache_read=", "ERROR request failed", "Not for you"]);
        says(&text, &["MCP server starting name=gone", "WARN  MCP server gone is not connected"]);
        for private in ["kippers", "marmalade", "porridge", "test-key"] {
            assert!(!text.contains(private), "{private} in:\n{text}");
        }
        let folder = home.root.join(".omp/logs");
        assert_eq!(folder.read_dir().unwrap().count(), 1);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.join("omp.log").metadata().unwrap()) & 0o777, 0o600);
    }
}

#[test]
fn the_debug_log_has_each_message_and_no_secret() {
    let token = "ghp_x7Kq92LmZp41Vb8RtY63NcWd05HsJf7AeUg2";
    let secrets = [token, "wordlike-key", "oddheadervalue", "queryvalue", "cookievalue"];
    for masking in [true, false] {
        let echo = Reply::error(401, secrets[..4].join(" ")).header("set-cookie", "id=cookievalue");
        let answer = Reply::text(format!("marmalade {token}")).and_call("bash", json!({"command": "true"})).chunked(3);
        let (home, server) = scripted([answer, echo]);
        let provider = json!({
            "baseUrl": format!("{}/v1?sig=queryvalue", server.url()),
            "api": "openai-completions",
            "apiKey": "wordlike-key",
            "headers": {"x-odd": "oddheadervalue"},
            "models": [{"id": "m"}],
        });
        home.write(home.agent.join("models.yml"), json!({"providers": {"own": provider}}).to_string());
        home.configure(&format!("secrets: {{enabled: {masking}}}"));
        run(&home, "debug", &["--model", "own/m", "-p", &format!("kippers\n{token}")]).fails_with("401");

        let detail = log(&home, "omp-debug.log");
        let usual = log(&home, "omp.log");
        says(&detail, &["kippers", "marmalade", "\"x-odd\":\"[masked]\"", "unusable body=", "status=401"]);
        assert!(!usual.contains("kippers") && usual.contains("status=401"), "{usual}");
        assert!(detail.lines().all(|line| line.starts_with("20")), "{detail}");
        for secret in secrets {
            assert!(!detail.contains(secret) && !usual.contains(secret), "{secret} in:\n{detail}");
        }
    }
}

#[test]
fn the_debug_log_does_not_repeat_the_conversation_at_each_step() {
    for api in Api::ALL {
        let steps = (0..8).map(|step| bash(&format!("echo step{step}")));
        let (home, _server) = scripted(steps.chain([Reply::text("Done.")]));
        run(&home, "DEBUG", &["--model", api.model(), "-p", "kippers"]).succeeds();
        let text = log(&home, "omp-debug.log");
        says(&text, &["step7", "as before]"]);
        // A message is new again when the cache's marker leaves it.
        assert!((1..=2).contains(&text.matches("kippers").count()), "{api:?}: {text}");
    }
}

#[test]
fn a_full_log_gives_way_and_other_files_are_left_alone() {
    let (home, _server) = scripted([Reply::text("Hi.")]);
    let folder = home.root.join(".omp/logs");
    let others = ["omp.2020-01-01.7.log", ".omp.7-audit.json", "extensions.log"].map(|name| folder.join(name));
    for other in &others {
        home.write(other, "theirs");
    }
    home.write(folder.join("omp.old.log"), "oldest");
    home.write(folder.join("omp.log"), "old\n".repeat(1 << 20));
    home.run(&["--model", "chat/m", "-p", "hi"]).succeeds();
    home.run(&["gc", "--apply"]).succeeds();

    assert_eq!(log(&home, "omp.old.log").len(), 4 << 20);
    assert!(log(&home, "omp.log").contains("status=200") && !log(&home, "omp.log").contains("old\n"));
    assert!(others.iter().all(|other| home.read(other) == "theirs"));
}

#[test]
fn the_log_can_be_off_or_unwritable_and_a_bad_level_is_named() {
    let (home, _server) = scripted([Reply::text("Hi."), Reply::text("Hi."), Reply::text("Hi.")]);
    let ask = ["--model", "chat/m", "-p", "hi"];
    let folder = home.root.join(".omp/logs");
    run(&home, "off", &ask).succeeds();
    says(&run(&home, "off", &["doctor"]).stdout, &["OMP_LOG is off"]);
    home.run(&["config", "list"]).succeeds();
    assert!(!folder.exists());

    home.write(&folder, "a file in the way");
    assert_eq!(home.run(&ask).succeeds().stderr, "");
    says(&home.run(&["doctor"]).stdout, &["warning  file: ~/.omp/logs/omp.log cannot be written"]);

    std::fs::remove_file(&folder).unwrap();
    says(&run(&home, "loud", &ask).succeeds().stderr, &["OMP_LOG=loud is ignored. Use off, info or debug"]);
    says(&log(&home, "omp.log"), &["status=200"]);
    says(&home.run(&["doctor"]).stdout, &["ok       file: ~/.omp/logs/omp.log"]);
}
