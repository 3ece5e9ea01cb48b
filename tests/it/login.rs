//! The first run, `/login`, `/logout`, and the keys that omp 18 stored.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::json;

use crate::support::home::Home;
use crate::support::server::{Reply, Server};
use crate::support::terminal::Terminal;

const KEY: &str = "sk-right-zq9x";
const PROVIDERS: [&str; 8] =
    ["ANTHROPIC", "OPENAI", "GOOGLE_GEMINI", "XAI", "DEEPSEEK", "MISTRAL", "OPENROUTER", "GROQ"];

/// A home in which every hosted provider is at `url`.
fn home_with_providers_at(url: &str) -> Home {
    let home = Home::new();
    home.write(home.agent.join(".env"), PROVIDERS.map(|name| format!("{name}_BASE_URL={url}\n")).concat());
    home
}

fn hosted() -> (Home, Server) {
    let server = Server::new(|_| Reply::text("Answered"));
    server.guard_routes(KEY);
    for route in ["GET /v1/models", "GET /v1beta/models", "GET /v1/key"] {
        server.route(route, json!({"data": [{"id": "tiny"}]}));
    }
    (home_with_providers_at(&server.url()), server)
}

fn welcome(home: &Home, variables: &[&str]) -> Terminal {
    let terminal = Terminal::with_variables(home, variables, &["--no-title"]);
    terminal.wait_for("Choose a provider");
    terminal
}

fn files_in(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let read = |path: PathBuf| match fs::read(&path) {
        _ if path.is_dir() => files_in(&path),
        // A running omp has a socket and temporary files.
        _ if !path.is_file() => Vec::new(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        bytes => vec![(path, bytes.unwrap())],
    };
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect();
    files.sort();
    files
}

fn key_sent(home: &Home, server: &Server, variables: &[(&str, &str)]) -> String {
    let mut command = home.command(&["-p", "hi", "--no-session", "--model", "anthropic"]);
    assert!(command.envs(variables.iter().copied()).output().unwrap().status.success());
    server.requests().pop().unwrap().header("x-api-key").into()
}

#[test]
fn a_first_run_takes_a_key_and_a_model_and_then_works() {
    let (home, server) = hosted();
    let mut terminal = welcome(&home, &[]);
    terminal.enter("anthropic", "API key for anthropic");
    terminal.enter("export KEY=x", "Paste it alone");
    terminal.enter("sk-wrong-zq9x", "anthropic refused that key (401");
    assert!(!home.agent.join("keys.json").exists());
    terminal.enter(&format!("\x1b[200~ {KEY}\n\x1b[201~"), "Default model");
    terminal.enter("claude-haiku-4-5", "Model: anthropic/claude-haiku-4-5");
    terminal.runs("hello", "Answered");
    let request = server.requests().remove(0);
    assert_eq!((request.model(), request.header("x-api-key")), ("claude-haiku-4-5", KEY));
    assert!(home.read(home.agent.join("config.yml")).contains("default: anthropic/claude-haiku-4-5"));

    assert!(!terminal.written().contains("zq9x"));
    let holders = files_in(&home.root).into_iter().filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains("zq9x"));
    assert_eq!(holders.map(|(path, _)| path).collect::<Vec<_>>(), [home.agent.join("keys.json")]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.agent.join("keys.json").metadata().unwrap()) & 0o777, 0o600);
    assert_eq!(key_sent(&home, &server, &[("ANTHROPIC_API_KEY", "stale")]), KEY);

    terminal.enter("/logout anthropic", "Deleted the stored key for anthropic.");
    terminal.enter("again", "There is no key for anthropic");
    assert!(!home.read(home.agent.join("keys.json")).contains(KEY));
}

#[test]
fn each_api_is_asked_in_its_own_way() {
    for (provider, visit) in
        [("openai", "GET /v1/models"), ("google", "GET /v1beta/models"), ("openrouter", "GET /v1/key")]
    {
        let (home, server) = hosted();
        let mut terminal = welcome(&home, &[]);
        terminal.enter(provider, &format!("API key for {provider}"));
        terminal.enter(KEY, "Default model");
        assert_eq!(server.visits(), [visit]);
    }
}

#[test]
fn a_key_that_cannot_be_checked_may_be_kept() {
    let home = home_with_providers_at("http://127.0.0.1:0");
    let mut terminal = welcome(&home, &[]);
    terminal.enter("groq", "API key for groq");
    terminal.enter(KEY, "could not be checked");
    terminal.enter("", "Default model");
    terminal.press("\x1b");
    terminal.wait_for("Model: groq/openai/gpt-oss-120b");
    assert!(home.read(home.agent.join("keys.json")).contains(KEY));
}

#[test]
fn a_local_server_may_want_a_key_and_esc_leaves_the_instructions() {
    let (home, server) = hosted();
    let mut terminal = welcome(&home, &[&format!("LLAMA_CPP_BASE_URL={}", server.url())]);
    terminal.enter("ollama", "Start the server");
    terminal.press("q");
    terminal.wait_for("Choose a provider");
    terminal.press("\x1b");
    terminal.wait_for("No model is set up. Do one of these");
    terminal.enter("/login llama.cpp", "API key for llama.cpp");
    terminal.enter(KEY, "Default model");
    terminal.enter("", "Model: llama.cpp/tiny");
    terminal.enter("hello", "Answered");
}

#[test]
fn a_damaged_key_file_is_named_and_not_quoted() {
    let (home, _server) = hosted();
    home.write(home.agent.join("keys.json"), format!("\"{KEY}\""));
    let run = home.run(&["models"]).succeeds();
    assert!(run.stderr.contains("keys.json, line 1") && !run.stderr.contains(KEY), "{run:?}");
}

#[test]
fn omp_18s_api_keys_are_the_last_resort_and_its_database_is_left_alone() {
    let (home, server) = hosted();
    let open = || Connection::open(home.agent.join("agent.db")).unwrap();
    open()
        .execute_batch(
            r#"PRAGMA journal_mode = WAL;
            CREATE TABLE auth_credentials (id INTEGER PRIMARY KEY AUTOINCREMENT, provider TEXT NOT NULL,
                credential_type TEXT NOT NULL, data TEXT NOT NULL, disabled_cause TEXT DEFAULT NULL);
            INSERT INTO auth_credentials VALUES (1, 'anthropic', 'api_key', '{"key":"settled","source":"login"}', NULL),
                (2, 'anthropic', 'api_key', '{"key":"disabled"}', 'deleted by user'), (3, 'xai', 'api_key', '{', NULL),
                (4, 'openai', 'oauth', '{"key":"token","access":"token"}', NULL);"#,
        )
        .unwrap();
    let database = || {
        let is_database = |(path, _): &(PathBuf, _)| path.to_string_lossy().contains("agent.db");
        files_in(&home.agent).into_iter().filter(is_database).collect::<Vec<_>>()
    };
    let before = database();
    assert_eq!(key_sent(&home, &server, &[]), "settled");
    assert_eq!(key_sent(&home, &server, &[("ANTHROPIC_API_KEY", "exported")]), "exported");
    home.run(&["-p", "hi", "--model", "openai"]).fails_with("There is no key for openai");
    assert!(before.len() == 1 && database() == before);

    let running = open();
    running
        .execute(r#"INSERT INTO auth_credentials VALUES (5, 'anthropic', 'api_key', '{"key":"logged"}', NULL)"#, [])
        .unwrap();
    let before = database();
    assert_eq!(key_sent(&home, &server, &[]), "logged");
    assert!(before.len() == 3 && database() == before);
}
