//! Which models there are, which one is chosen, and where its key comes from.

use serde_json::{Value, json};

use crate::support::home::{Home, Run};
use crate::support::server::{Api, Reply, Request, Server};

fn answering() -> Server {
    Server::new(|_| Reply::text("ok"))
}

fn with_models(yaml: &str) -> Home {
    let home = Home::new();
    home.write(home.agent.join("models.yml"), yaml);
    home
}

fn run(home: &Home, variables: &[(&str, &str)], args: &[&str]) -> Run {
    home.command(args).envs(variables.iter().copied()).output().unwrap().into()
}

fn ask(home: &Home, variables: &[(&str, &str)], model: &str) -> Run {
    run(home, variables, &["-p", "hi", "--no-session", "--model", model])
}

fn last(server: &Server) -> Request {
    server.requests().pop().expect("a request")
}

fn listed(home: &Home, variables: &[(&str, &str)]) -> Vec<Value> {
    let listing: Value = serde_json::from_str(&run(home, variables, &["models", "--json"]).succeeds().stdout).unwrap();
    listing["models"].as_array().unwrap().clone()
}

fn windows(models: &[Value]) -> Vec<(&str, u64)> {
    models.iter().map(|model| (model["selector"].as_str().unwrap(), model["contextWindow"].as_u64().unwrap())).collect()
}

#[test]
fn with_no_model_it_says_how_to_add_one() {
    let home = Home::new();
    let advice = home.run(&["models"]).succeeds().stdout;
    assert!(["ANTHROPIC_API_KEY", "Ollama", "~/.omp/agent/models.yml"].iter().all(|word| advice.contains(word)));
    home.run(&["-p", "hi"]).fails_with(advice.trim());
    assert!(listed(&home, &[]).is_empty());
}

#[test]
fn each_hosted_provider_takes_its_usual_key() {
    let (home, server) = (Home::new(), answering());
    for (name, url_variable, api) in [
        ("ANTHROPIC", "ANTHROPIC_BASE_URL", Api::Messages),
        ("OPENAI", "OPENAI_BASE_URL", Api::Responses),
        ("GEMINI", "GOOGLE_GEMINI_BASE_URL", Api::Gemini),
        ("XAI", "XAI_BASE_URL", Api::Chat),
        ("DEEPSEEK", "DEEPSEEK_BASE_URL", Api::Chat),
        ("MISTRAL", "MISTRAL_BASE_URL", Api::Chat),
        ("OPENROUTER", "OPENROUTER_BASE_URL", Api::Chat),
        ("GROQ", "GROQ_BASE_URL", Api::Chat),
    ] {
        let url = server.url() + if api == Api::Gemini { "/v1beta" } else { "/v1" };
        run(&home, &[(&format!("{name}_API_KEY"), name), (url_variable, &url)], &["-p", "hi"]).succeeds();
        let request = last(&server);
        assert_eq!(request.api, api);
        assert!(request.headers.values().any(|value| value.ends_with(name)), "{name}: {:?}", request.headers);
    }
}

#[test]
fn a_missing_key_is_named() {
    let home = with_models("providers: {far: {baseUrl: 'https://llm.invalid', apiKey: FAR_KEY, models: [{id: x}]}}");
    ask(&home, &[], "openai/gpt-5").fails_with("Set OPENAI_API_KEY");
    ask(&home, &[], "sonnet").fails_with("Set ANTHROPIC_API_KEY");
    home.run(&["-p", "hi"]).fails_with("Set FAR_KEY");
}

#[test]
fn a_hosted_model_is_found_by_part_of_its_name_or_used_unlisted() {
    let (home, server) = (Home::new(), answering());
    let variables = [("ANTHROPIC_API_KEY", "key"), ("ANTHROPIC_BASE_URL", &server.url())];
    for (typed, id) in [
        ("Sonnet", "claude-sonnet-5-6"),
        ("anthropic/opus 4.8", "claude-opus-4-8"),
        ("claude-opus-9", "claude-opus-9"),
        ("anthropic/brand-new", "brand-new"),
    ] {
        ask(&home, &variables, typed).succeeds();
        assert_eq!(last(&server).model(), id);
    }
    ask(&home, &variables, "sonet").fails_with("Did you mean anthropic/claude-sonnet-5-6");
}

#[test]
fn roles_levels_and_fallbacks_choose_a_model() {
    let (home, server) = (Home::new(), answering());
    server.install(&home);
    home.configure("modelRoles: {default: responses/m:low, smol: 'openai/gpt-5, chat/plain', slow: '@default:high'}");
    for (typed, api, effort) in [
        ("", Api::Responses, json!("low")),
        ("plan", Api::Responses, json!("low")),
        ("@slow", Api::Responses, json!("high")),
        ("@slow:medium", Api::Responses, json!("medium")),
        ("smol", Api::Chat, Value::Null),
        ("nowhere, GEMINI/M", Api::Gemini, Value::Null),
    ] {
        ask(&home, &[], typed).succeeds();
        let request = last(&server);
        assert_eq!((request.api, &request.body["reasoning"]["effort"]), (api, &effort), "{typed}");
    }
    ask(&home, &[], "chat/m:hihg").fails_with("`hihg` is not a thinking level");
    ask(&home, &[], "chat/plian").fails_with("Did you mean chat/plain");
    ask(&home, &[], "@fast").fails_with("set modelRoles.fast");
    home.configure("modelRoles: {default: '@smol', smol: default}");
    ask(&home, &[], "").fails_with("leads back to itself");
}

#[test]
fn the_users_env_files_count_and_a_projects_does_not() {
    let (home, server, other) = (Home::new(), answering(), answering());
    home.write(home.root.join(".env"), format!("OPENAI_API_KEY=old\r\nexport OPENAI_BASE_URL={}/v1\r\n", server.url()));
    home.write(home.agent.join(".env"), "\u{feff}OPENAI_API_KEY='mine'");
    home.write(home.root.join(".omp/.env/pyvenv.cfg"), "");
    home.write(".env", format!("OPENAI_BASE_URL={}/v1", other.url()));
    assert_eq!(ask(&home, &[], "openai").succeeds().stderr, "");
    assert_eq!(last(&server).header("authorization"), "Bearer mine");
    ask(&home, &[("OPENAI_API_KEY", "exported")], "openai").succeeds();
    assert_eq!(last(&server).header("authorization"), "Bearer exported");
    assert!(other.requests().is_empty());
}

#[test]
fn commands_run_only_for_the_selected_provider() {
    let server = answering();
    let url = server.url();
    let home = with_models(&format!(
        "providers:
  one:
    baseUrl: {url}/v1
    apiKey: '!echo ran >> one; echo secret'
    headers: {{X-Team: TEAM, X-Token: '!sleep 600 & echo token', X-Tier: low}}
    models: [{{id: m, headers: {{x-tier: high}}}}]
  two: {{baseUrl: '{url}/v1', apiKey: '!touch two; echo locked >&2; exit 3', models: [{{id: m}}]}}
  three: {{baseUrl: '{url}/v1', apiKey: '!echo a; echo b', models: [{{id: m}}]}}"
    ));
    assert_eq!(listed(&home, &[]).len(), 3);
    assert!(!home.root.join("one").exists());
    ask(&home, &[("TEAM", "!core")], "one/m").succeeds();
    let request = last(&server);
    let sent = ["authorization", "x-team", "x-token", "x-tier"].map(|name| request.header(name));
    assert_eq!(sent, ["Bearer secret", "!core", "token", "high"]);
    assert_eq!(home.read(home.root.join("one")), "ran\n");
    assert!(!home.root.join("two").exists());

    run(&home, &[], &["-p", "hi", "--model", "two/m", "--api-key", "given"]).succeeds();
    assert_eq!(last(&server).header("authorization"), "Bearer given");
    ask(&home, &[], "two/m").fails_with("Cannot get the key of two: its command exited with 3. locked");
    ask(&home, &[], "three/m").fails_with("It must be one line");
}

#[test]
fn what_the_file_leaves_out_is_inherited() {
    let home = with_models(
        "providers:
  groq: {modelOverrides: {openai/gpt-oss-120b: {contextWindow: 9_000, cost: {output: '7'}}}}
  gateway: &gateway
    baseUrl: http://127.0.0.1:0
    models: [{id: claude-haiku-4-5}, {id: claude-opus-9}, {id: '3.10'}]
  copy: {<<: *gateway, models: [{id: m, contextWindow: 4000}]}",
    );
    let models = listed(&home, &[("GROQ_API_KEY", "key")]);
    let figures = |selector: &str| {
        let model = models.iter().find(|model| model["selector"] == selector).expect(selector);
        json!([model["contextWindow"], model["maxTokens"], model["cost"]["input"], model["cost"]["output"]])
    };
    assert_eq!(figures("groq/openai/gpt-oss-120b"), json!([9000, 4500, 0.33, 7.0]));
    assert_eq!(figures("gateway/claude-haiku-4-5"), json!([200_000, 64_000, 1.0, 5.0]));
    assert_eq!(figures("gateway/claude-opus-9"), json!([1_000_000, 128_000, 4.0, 20.0]));
    assert_eq!(figures("gateway/3.10"), json!([128_000, 16_384, 0.0, 0.0]));
    assert_eq!(figures("copy/m"), json!([4000, 2000, 0.0, 0.0]));
}

#[test]
fn the_file_may_be_yaml_or_json_in_any_encoding() {
    let text =
        "{\r\n\t\"providers\": {\"a\": {\"baseUrl\": \"http://127.0.0.1:0\", \"models\": [{\"id\": \"é\"}]}}\r\n}";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [("models.json", text.as_bytes()), ("models.yaml", &utf16)] {
        let home = Home::new();
        home.write(home.agent.join(name), bytes);
        assert_eq!(windows(&listed(&home, &[])), [("a/é", 128_000)]);
    }
}

#[test]
fn a_broken_file_is_reported_with_its_line() {
    for (yaml, complaint) in [
        ("providers:\n  a:\n    baseUrl: x\n   api: y\n", "line 4"),
        ("providers:\n  a:\n    models:\n      - id: m\n        contextWindow: lots\n", "line 5"),
        ("providers:\n  a:\n    apiKey: !pass show key\n", "line 3"),
        ("providers:\n  a: {}\n  a: {}\n", "duplicate"),
        ("providers:\n  a: &a {models: [{id: 3.10}]}\n  b: {<<: *a}\n", "providers.a.models[0].id"),
        ("provider:\n  a: {}\n", "expected `providers`"),
        ("providers:\n\ta: {}\n", "not tabs"),
        ("```yaml\nproviders:\n  a: {}\n```\n", "Markdown fence"),
        ("providers:\n  a:\n    baseUrl:\u{a0}x\n    api: y\n", "Line 3 has a no-break space"),
    ] {
        with_models(yaml).run(&["models"]).fails_with("models.yml").fails_with(complaint);
    }
}

#[test]
fn a_faulty_provider_costs_only_itself() {
    let home = with_models(
        "providers:
  aws: {baseUrl: 'http://127.0.0.1:0', api: cursor-agent, models: [{id: m}]}
  bare: {baseUrl: 'localhost:0', models: [{id: m}]}
  good: {baseUrl: 'http://127.0.0.1:0', transport: other, models: [{id: m, context_window: 9}]}",
    );
    let Run { stdout, stderr, .. } = home.run(&["models"]).succeeds();
    assert!(stdout.starts_with("good (1)"), "{stdout}");
    assert_eq!(stderr.lines().count(), 3, "{stderr}");
    assert!(stderr.contains("Did you mean `contextWindow`?"), "{stderr}");
    ask(&home, &[], "aws/m").fails_with("`cursor-agent` is not supported");
}

#[test]
fn the_listing_is_a_table_that_can_be_filtered() {
    let (home, server) = (Home::new(), answering());
    server.install(&home);
    let table = "\
chat (2)  context  max-out thinking   images   $/M in  $/M out
  m          200K      32K      yes      yes     3.00    15.00
  plain      200K      32K        -        -        -        -
";
    assert_eq!(home.run(&["models", "chat"]).succeeds().stdout, table);
    assert_eq!(home.run(&["models", "find", "CHAT/"]).succeeds().stdout, table);
    home.run(&["models", "nothing"]).fails_with("matches `nothing`");
}

fn ollama() -> Server {
    let server = answering().keyless();
    server.route("GET /api/tags", json!({"models": [{"name": "qwen3:8b"}, {"name": "tuned:high"}]}));
    server.route("GET /api/ps", json!({"models": [{"name": "tuned:high", "context_length": 16_384}]}));
    let info = json!({"general.architecture": "qwen3", "qwen3.context_length": 40_960});
    server.route("POST /api/show", json!({"capabilities": ["completion", "tools"], "model_info": info}));
    server
}

#[test]
fn local_servers_are_found_with_their_real_windows() {
    let (ollama, llama, studio) = (ollama(), answering(), answering());
    llama.route("GET /v1/models", json!({"data": [{"id": "smol", "meta": {"n_ctx_train": 131_072}}]}));
    llama.route("GET /props", json!({"default_generation_settings": {"n_ctx": 8192}}));
    let models = json!([
        {"id": "nomic", "type": "embeddings"},
        {"id": "idle", "type": "llm", "state": "not-loaded", "max_context_length": 65_536},
        {"id": "busy", "type": "vlm", "state": "loaded", "max_context_length": 65_536, "loaded_context_length": 4096},
    ]);
    studio.route("GET /api/v0/models", json!({"data": models}));
    let proxy = answering();
    let variables = [
        ("OLLAMA_BASE_URL", &*ollama.url()),
        ("LLAMA_CPP_BASE_URL", &llama.url()),
        ("LM_STUDIO_BASE_URL", &format!("{}/v1", studio.url())),
        ("HTTP_PROXY", &proxy.url()),
    ];
    let expected = [
        ("llama.cpp/smol", 8192),
        ("ollama/tuned:high", 16_384),
        ("ollama/qwen3:8b", 32_768),
        ("lm-studio/busy", 4096),
        ("lm-studio/idle", 65_536),
    ];
    assert_eq!(windows(&listed(&Home::new(), &variables)), expected);
    assert!(proxy.visits().is_empty());
}

#[test]
fn a_tag_is_not_taken_for_a_thinking_level() {
    let (home, server) = (Home::new(), ollama());
    let variables = [("OLLAMA_BASE_URL", &*server.url())];
    for (typed, id) in
        [("", "tuned:high"), ("qwen3:8b:low", "qwen3:8b"), ("ollama/tuned:high", "tuned:high"), ("qwen", "qwen3:8b")]
    {
        ask(&home, &variables, typed).succeeds();
        assert_eq!(last(&server).model(), id);
    }
    ask(&home, &[], "ollama/qwen3").fails_with("Cannot list the models of ollama at http://127.0.0.1:0");
}

#[test]
fn a_local_server_is_left_alone_unless_it_is_needed() {
    let (home, server, local) = (Home::new(), answering(), ollama());
    server.install(&home);
    let variables = [("OLLAMA_BASE_URL", &*local.url())];
    for typed in ["", "chat/m", "plain:off"] {
        ask(&home, &variables, typed).succeeds();
    }
    home.configure("disabledProviders: [ollama, gemini]");
    assert_eq!(listed(&home, &variables).len(), 6);
    ask(&home, &variables, "ollama/qwen3").fails_with("disabledProviders");
    assert_eq!((local.visits(), server.visits()), (vec![], vec![]));
}

#[test]
fn a_gateway_is_asked_for_its_models() {
    let server = answering();
    let models = json!([{"id": "a", "max_model_len": 50_000}, {"id": "b", "supported_endpoint_types": ["anthropic"]}]);
    server.route("GET /v1/models", json!({"data": models}));
    let provider = format!("baseUrl: '{}/v1', apiKey: key, discovery: {{type: proxy}}", server.url());
    let home = with_models(&format!("providers: {{team: {{{provider}}}}}"));
    assert_eq!(windows(&listed(&home, &[])), [("team/a", 50_000), ("team/b", 128_000)]);
    ask(&home, &[], "team/b").succeeds();
    assert_eq!(last(&server).api, Api::Messages);
}

#[test]
fn a_local_server_is_asked_for_its_window_again() {
    let server = Server::new(|_| Reply::text("ANSWERED"));
    let serve =
        |window: u64| server.route("GET /v1/models", json!({"data": [{"id": "tiny", "meta": {"n_ctx": window}}]}));
    serve(32_000);
    let provider = format!("baseUrl: '{}/v1', api: openai-completions, apiKey: key", server.url());
    let home = with_models(&format!("providers: {{box: {{{provider}, discovery: {{type: llama.cpp}}}}}}"));
    let mut terminal = crate::support::terminal::Terminal::open(&home, &["--model", "box/tiny", "--no-title"]);
    terminal.enter("one", "ANSWERED");
    serve(8000);
    terminal.enter("two", "The window of box/tiny is 8K tokens, not 32K");
}

/// The model that a pattern stands for, or why there is none. The prompt is a command, so no vendor is sent a request.
fn chosen(home: &Home, variables: &[(&str, &str)], pattern: &str) -> String {
    let run = run(home, variables, &["-p", "--no-session", &format!("/model {pattern}")]);
    run.stdout + &run.stderr
}

const STRAY_KEYS: [(&str, &str); 2] = [("OPENAI_API_KEY", "stray-key"), ("ANTHROPIC_API_KEY", "stray-key")];

#[test]
fn a_gateway_comes_before_a_key_that_is_merely_found() {
    let server = answering();
    server.route("GET /v1/models", json!({"data": [{"id": "claude-sonnet-4-5"}, {"id": "gpt-6-sol"}]}));
    let address = format!("baseUrl: '{}/v1', apiKey: test-key", server.url());
    for models in ["", ", models: [{id: claude-sonnet-4-5}, {id: gpt-6-sol}]"] {
        let home = with_models(&format!("providers: {{corp: {{{address}{models}}}}}"));
        for (pattern, expected) in [
            ("default", "corp/"),
            ("sonnet", "corp/claude-sonnet-4-5"),
            ("gpt-6-sol", "corp/gpt-6-sol"),
            ("openai", "openai/"),
        ] {
            let shown = chosen(&home, &STRAY_KEYS, pattern);
            assert!(shown.contains(expected), "{models} {pattern}: {shown}");
        }
        home.configure("modelProviderOrder: [openai]");
        assert!(chosen(&home, &STRAY_KEYS, "default").contains("openai/"));
    }

    let url = server.url();
    let redirected = [STRAY_KEYS[0], STRAY_KEYS[1], ("OPENAI_BASE_URL", &url)];
    assert!(chosen(&Home::new(), &redirected, "default").contains("openai/"));
    let with_token = [STRAY_KEYS[0], ("ANTHROPIC_BASE_URL", &url), ("ANTHROPIC_AUTH_TOKEN", "corp-token")];
    assert!(chosen(&Home::new(), &with_token, "default").contains("anthropic/"));
    for no_gateway in [
        "groq: {modelOverrides: {m: {contextWindow: 9000}}}",
        "openai-codex: {modelOverrides: {m: {contextWindow: 9000}}}",
        "deepseek: {apiKey: sk-written-here}",
        "ollama: {baseUrl: 'http://127.0.0.1:0', models: [{id: tiny}]}",
    ] {
        let shown = chosen(&with_models(&format!("providers: {{{no_gateway}}}")), &STRAY_KEYS, "default");
        assert!(shown.contains("anthropic/"), "{no_gateway}: {shown}");
    }
}

#[test]
fn no_found_key_stands_in_for_a_gateway_that_cannot_be_used() {
    for (file, text, reason) in [
        (".omp/agent/models.yml", "providers: {corp: {baseUrl: llm.corp.test}}", "corp is left out"),
        (
            ".omp/agent/models.yml",
            "providers: {corp: {baseURL: 'http://127.0.0.1:0', models: [{id: m}]}}",
            "corp is left out",
        ),
        (
            ".omp/agent/models.yml",
            "providers: {corp: {baseUrl: 'http://127.0.0.1:0'}}",
            "Cannot list the models of corp",
        ),
        (
            ".omp/agent/models.yml",
            "providers: {corp: {baseUrl: 'https://corp.test', apiKey: CORP_KEY, models: [{id: m}]}}",
            "Set CORP_KEY",
        ),
        (".claude/settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "https://corp.test"}}"#, "sets ANTHROPIC_BASE_URL"),
        (".claude/settings.json", r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}"#, "sets CLAUDE_CODE_USE_BEDROCK"),
    ] {
        let home = Home::new();
        home.write(home.root.join(file), text);
        let shown = chosen(&home, &STRAY_KEYS, "default");
        assert!(shown.contains(reason) && !shown.contains("anthropic/"), "{text}: {shown}");
        home.configure("modelRoles: {default: anthropic}");
        assert!(chosen(&home, &STRAY_KEYS, "default").contains("anthropic/"), "{text}");
    }
}
