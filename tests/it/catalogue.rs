//! The catalogue: retirement, prices, thinking levels, the presets and `omp models refresh`.
//!
//! The models that are named here have retired already, or have no date, so that no test ends with one.

use serde_json::{Value, json};

use crate::support::home::{Home, Run, json_lines};
use crate::support::server::{Api, Reply, Request, Server};
use crate::support::terminal::Terminal;

/// A scratch home with variables of its own, and a server for whichever providers the test points at it.
struct Rig {
    home: Home,
    server: Server,
    variables: Vec<(String, String)>,
}

impl Rig {
    fn new() -> Self {
        let server = Server::new(|_| Reply::text("ok"));
        let variables = vec![("OMP_MODELS_DEV_URL".into(), format!("{}/api.json", server.url()))];
        Self { home: Home::new(), server, variables }
    }

    /// `prefix` is that of the provider's variables.
    fn serving(mut self, prefix: &str) -> Self {
        let (url_prefix, version) = if prefix == "GEMINI" { ("GOOGLE_GEMINI", "v1beta") } else { (prefix, "v1") };
        self.variables.push((format!("{url_prefix}_BASE_URL"), format!("{}/{version}", self.server.url())));
        self.with(&format!("{prefix}_API_KEY"), "key")
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// `URL` stands for the server's address.
    fn models_file(&self, yaml: &str) {
        self.home.write(self.home.agent.join("models.yml"), yaml.replace("URL", &self.server.url()));
    }

    fn run(&self, args: &[&str]) -> Run {
        self.home.command(args).envs(self.variables.clone()).output().unwrap().into()
    }

    fn ask(&self, model: &str) -> Run {
        self.run(&["-p", "hi", "--no-session", "--model", model])
    }

    fn sent(&self, model: &str) -> Request {
        self.ask(model).succeeds();
        self.server.requests().pop().expect("a request")
    }

    fn listed(&self) -> Vec<Value> {
        let listing: Value = serde_json::from_str(&self.run(&["models", "--json"]).succeeds().stdout).unwrap();
        listing["models"].as_array().unwrap().clone()
    }

    /// Null if it is not listed.
    fn model(&self, selector: &str) -> Value {
        self.listed().into_iter().find(|model| model["selector"] == selector).unwrap_or_default()
    }

    fn cost(&self, model: &str) -> Value {
        let events =
            json_lines(&self.run(&["-p", "hi", "--no-session", "--mode", "json", "--model", model]).succeeds().stdout);
        events.iter().rfind(|event| event["type"] == "turn_end").unwrap()["message"]["usage"]["cost"].clone()
    }
}

#[test]
fn a_retired_model_is_neither_listed_nor_matched() {
    let rig = Rig::new().serving("OPENAI").serving("GEMINI");
    for selector in ["openai/gpt-5", "openai/o3", "google/gemini-2.5-pro", "google/gemini-4-argon"] {
        assert_eq!(rig.model(selector), Value::Null);
    }
    assert_eq!(rig.sent("google").path, "/v1beta/models/gemini-4-carbon:streamGenerateContent?alt=sse");
    rig.home.configure("disabledProviders: [openrouter, google-vertex]");
    rig.ask("argon").fails_with("No model matches `argon`");
}

#[test]
fn a_retired_model_that_is_named_is_tried_with_a_warning() {
    let rig = Rig::new().serving("OPENAI");
    for name in ["openai/gpt-5", "gpt-5", "OpenAI/GPT-5:low"] {
        let said = rig.ask(name).succeeds().stderr;
        assert_eq!(rig.server.requests().pop().unwrap().model(), "gpt-5");
        assert!(
            said.contains("openai/gpt-5 was retired on 2026-12-11") && said.contains("openai/gpt-6.2-sol"),
            "{said}"
        );
    }
    assert_eq!(rig.ask("openai/gpt-6.2-sol").succeeds().stderr, "");
}

#[test]
fn a_retired_model_among_the_enabled_allows_no_other() {
    let rig = Rig::new().serving("OPENAI");
    rig.home.configure("enabledModels: [openai/gpt-5, o3, gpt-6-luna]");
    let ids: Vec<_> = rig.listed().iter().map(|model| model["id"].clone()).collect();
    assert_eq!(ids, ["gpt-6-luna", "gpt-5", "o3"]);
}

#[test]
fn a_model_without_a_price_gets_an_estimate_unless_it_is_free() {
    let rig = Rig::new();
    rig.models_file(
        "providers:
  gateway:
    baseUrl: URL
    apiKey: key
    models:
      - {id: 'us.anthropic.claude-opus-5-5'}
      - {id: 'claude-sonnet-9@20280101'}
      - {id: claude-unheard-of}
      - {id: qwen3-32b}
      - {id: claude-opus-5, cost: 0}
      - {id: gpt-6.2-sol, cost: {input: 1, output: 5}}
  far: {baseUrl: 'https://llm.invalid', apiKey: key, models: [{id: house-model}, {id: kimi-k3}]}
  ollama: {models: [{id: claude-opus-5-5}]}",
    );
    for (selector, cost, is_estimate) in [
        ("gateway/us.anthropic.claude-opus-5-5", [4.0, 20.0, 0.2, 5.0], true),
        ("gateway/claude-sonnet-9@20280101", [2.0, 10.0, 0.1, 2.5], true),
        ("gateway/claude-unheard-of", [4.0, 20.0, 0.2, 5.0], true),
        ("gateway/qwen3-32b", [0.0; 4], false),
        ("gateway/claude-opus-5", [0.0; 4], false),
        ("gateway/gpt-6.2-sol", [1.0, 5.0, 0.05, 1.25], false),
        ("far/house-model", [3.0, 15.0, 0.3, 3.75], true),
        ("ollama/claude-opus-5-5", [0.0; 4], false),
    ] {
        let model = rig.model(selector);
        let [input, output, read, write] = cost;
        let expected = json!({"input": input, "output": output, "cacheRead": read, "cacheWrite": write});
        assert_eq!((&model["cost"], &model["costEstimated"]), (&expected, &json!(is_estimate)), "{selector}");
    }
    assert_eq!(rig.model("gateway/us.anthropic.claude-opus-5-5")["maxTokens"], 128_000);
    assert_eq!(rig.model("far/kimi-k3")["cost"]["input"], 3.0);
    let table = rig.run(&["models", "house"]).succeeds().stdout;
    assert!(table.contains("~3.00   ~15.00") && table.contains("~ marks an estimate"), "{table}");
}

#[test]
fn an_estimate_binds_the_limit_on_cost() {
    let mut rig = Rig::new();
    rig.server = Server::new(|_| Reply::call("glob", json!({"pattern": "*"})));
    let rig = rig.serving("XAI");
    rig.run(&["-p", "go", "--model", "xai/unheard-of", "--max-cost", "0.000001"]).fails_with("has been spent");
    assert_eq!(rig.server.requests().len(), 1);
}

#[test]
fn an_estimate_is_marked_wherever_it_is_shown() {
    let rig = Rig::new().serving("ANTHROPIC");
    assert_eq!(rig.cost("anthropic/claude-opus-9")["estimated"], true);
    let listed = rig.cost("anthropic/claude-opus-5-6");
    assert!(listed["total"].as_f64() > Some(0.0) && listed.get("estimated").is_none(), "{listed}");

    rig.models_file(
        "providers: {a: {baseUrl: URL, api: anthropic-messages, apiKey: k, models: [{id: claude-opus-9}]}}",
    );
    let mut terminal = Terminal::open(&rig.home, &["--no-title"]);
    terminal.enter("hi", " · ~$0.0");
    terminal.enter("/model", "~$4 in, ~$20 out");
    let journal = rig.home.journals().pop().unwrap();
    let usage = rig.run(&["--fork", journal.to_str().unwrap(), "-p", "/usage"]).succeeds().stdout;
    assert!(usage.contains("~$0.0"), "{usage}");
}

#[test]
fn a_long_prompt_costs_its_tier() {
    let rig = Rig::new().serving("OPENAI");
    let tier = json!({"inputThreshold": 272_000, "input": 4.0, "output": 15.0, "cacheRead": 0.2, "cacheWrite": 5.0});
    assert_eq!(rig.model("openai/gpt-6.2-sol")["costTiers"], json!([tier]));
    rig.models_file("providers: {openai: {modelOverrides: {gpt-6.2-sol: {cost: {input: 1, output: 5}}}}}");
    assert_eq!(rig.model("openai/gpt-6.2-sol")["costTiers"], json!([]));
    rig.models_file(
        "providers:
  a:
    baseUrl: URL/v1
    apiKey: key
    models:
      - {id: short, cost: {input: 0, output: 1, longContext: {inputThreshold: 900000, output: 7}}}
      - {id: long, cost: {input: 0, output: 1, longContext: {inputThreshold: 10, output: 7}}}",
    );
    assert_eq!([rig.cost("a/short"), rig.cost("a/long")].map(|cost| cost["total"].clone()), [1e-6, 7e-6]);
    rig.models_file("providers: {openai: {modelOverrides: {m: {cost: {longContext: {input: 1}}}}}}");
    rig.run(&["models"]).fails_with("`longContext` needs an `inputThreshold`");
}

#[test]
fn each_level_that_a_model_has_is_sent() {
    for (prefix, model, field, sent) in [
        ("OPENAI", "openai/gpt-6.2-sol:max", "/reasoning/effort", json!("max")),
        ("OPENAI", "openai/gpt-6.2-sol:off", "/reasoning/effort", json!("low")),
        ("OPENAI", "openai/gpt-6-luna:off", "/reasoning/effort", json!("none")),
        ("ANTHROPIC", "anthropic/claude-haiku-5-5:off", "/thinking/type", json!("disabled")),
        ("GEMINI", "google/gemini-4-neon:xhigh", "/generationConfig/thinkingConfig/thinkingLevel", json!("XHIGH")),
        ("DEEPSEEK", "deepseek/deepseek-flash:low", "/reasoning_effort", json!("low")),
        ("MISTRAL", "mistral/mistral-small-latest:low", "/reasoning_effort", json!("high")),
        ("MISTRAL", "mistral/mistral-small-latest:off", "/reasoning_effort", json!("none")),
        ("MISTRAL", "mistral/ministral-8b-latest:high", "/reasoning_effort", Value::Null),
        ("XAI", "xai/grok-4.7:xhigh", "/reasoning_effort", json!("xhigh")),
        ("XAI", "xai/grok-4.20:high", "/reasoning_effort", Value::Null),
        ("GROQ", "groq/qwen/qwen3.8-27b:off", "/reasoning_effort", json!("none")),
        ("ZAI", "zai/glm-5.4:max", "/reasoning_effort", json!("max")),
        ("XIAOMI", "xiaomi/mimo-v2.6-pro:off", "/thinking/type", json!("disabled")),
        ("ALIBABA_TOKEN_PLAN", "alibaba-token-plan/qwen4-max:xhigh", "/reasoning_effort", json!("xhigh")),
        ("MINIMAX", "minimax/MiniMax-M4:max", "/output_config/effort", json!("max")),
    ] {
        let rig = Rig::new().serving(prefix);
        rig.ask(model);
        // The server knows only the fields of the four makers of the APIs.
        rig.server.rejections();
        let body = rig.server.requests().remove(0).body;
        assert_eq!(body.pointer(field).unwrap_or(&Value::Null), &sent, "{model}");
    }
}

#[test]
fn a_preset_needs_only_its_key() {
    let rig = Rig::new().serving("CEREBRAS");
    let request = rig.sent("");
    assert_eq!((request.model(), request.header("authorization")), ("gpt-oss-120b", "Bearer key"));
    assert_eq!(rig.sent("qwen").model(), "qwen-3.8-27b");
    rig.ask("together/some-model").fails_with("Set TOGETHER_API_KEY");
    rig.home.configure("disabledProviders: [cerebras]");
    assert!(rig.listed().is_empty());
    rig.ask("cerebras").fails_with("disabledProviders");
}

#[test]
fn a_preset_that_mixes_apis_speaks_each_models_own() {
    let rig = Rig::new().serving("OPENCODE_ZEN").with("OPENCODE_API_KEY", "key");
    for (id, api) in [
        ("claude-opus-5-6", Api::Messages),
        ("claude-opus-9", Api::Messages),
        ("gpt-6.2-sol", Api::Responses),
        ("kimi-k3", Api::Chat),
    ] {
        let request = rig.sent(&format!("opencode-zen/{id}"));
        assert_eq!(request.api, api, "{id}");
        assert!(!request.header("x-opencode-session").is_empty());
    }
}

#[test]
fn a_preset_without_rows_is_asked_for_its_models() {
    let rig = Rig::new().serving("KILO");
    let models = json!([{"id": "other"}, {"id": "anthropic/claude-opus-7", "context_length": 500_000}]);
    rig.server.route("GET /v1/models", json!({"data": models}));
    assert_eq!(rig.model("kilo/anthropic/claude-opus-7")["contextWindow"], 500_000);
    assert_eq!(rig.sent("kilo").model(), "anthropic/claude-opus-7");
}

#[test]
fn vllm_runs_the_model_that_it_has_loaded() {
    let rig = Rig::new().serving("VLLM");
    rig.server.route("GET /v1/models", json!({"data": [{"id": "mine", "max_model_len": 40_000}]}));
    assert_eq!(rig.model("vllm/mine")["contextWindow"], 40_000);
    assert_eq!(rig.sent("vllm").model(), "mine");
}

#[test]
fn a_preset_never_takes_the_place_of_another_provider() {
    let rig = Rig::new().serving("CEREBRAS");
    let local = Server::new(|_| Reply::text("local")).keyless();
    local.route("GET /v1/models", json!({"data": [{"id": "gpt-oss-120b-q4"}, {"id": "minimax/minimax-m3"}]}));
    let rig = rig.with("LLAMA_CPP_BASE_URL", &local.url());
    for name in ["", "gpt-oss-120b", "minimax/minimax-m3"] {
        assert_eq!(rig.ask(name).succeeds().stdout.trim(), "local", "{name}");
    }
    rig.home.configure("enabledModels: [gpt-oss-120b]");
    assert_eq!(rig.ask("").succeeds().stdout.trim(), "local");
    rig.home.configure("modelProviderOrder: [cerebras]");
    assert_eq!(rig.ask("").succeeds().stdout.trim(), "ok");
}

#[test]
fn a_variable_with_other_uses_serves_only_a_provider_that_is_named() {
    let rig = Rig::new().serving("HUGGINGFACE").with("HF_TOKEN", "hf_Zx81kQw93LmNo27PvBt65RcYd40");
    rig.ask("").fails_with("No model is set up");
    rig.ask("kimi").fails_with("OPENROUTER_API_KEY");
    assert_eq!(rig.sent("huggingface").model(), "moonshotai/Kimi-K3.1-Pro");

    let rig = rig.with("ZAI_API_KEY", "Qw93LmNo27PvBt65RcYd40Zx81k");
    let command = json!({"command": "echo ${#HF_TOKEN} ${#ZAI_API_KEY}"});
    let server = Server::replying([Reply::call("bash", command), Reply::text("ok")]);
    server.install(&rig.home);
    rig.ask("chat/m").succeeds();
    assert_eq!(server.requests()[1].tool_results()[0].trim(), "30 0");
}

#[test]
fn a_provider_of_a_presets_name_with_an_address_is_the_users_own() {
    let rig = Rig::new().with("ZAI_API_KEY", "other");
    rig.models_file("providers: {zai: {baseUrl: URL/v1, apiKey: mine, models: [{id: m, reasoning: true}]}}");
    assert_eq!(rig.listed().len(), 1);
    let request = rig.sent("zai:high");
    assert_eq!(request.header("authorization"), "Bearer mine");
    assert_eq!((&request.body["thinking"], &request.body["reasoning_effort"]), (&Value::Null, &json!("high")));

    rig.models_file("providers: {zai: {modelOverrides: {glm-5.4: {contextWindow: 9000}}}}");
    assert_eq!(rig.model("zai/glm-5.4")["contextWindow"], 9000);
}

fn published(input: f64) -> Value {
    let tier = json!({"tier": {"type": "context", "size": 300_000}, "input": 9, "output": 30});
    let model = json!({
        "name": "Claude\tOpus 7", "tool_call": true, "reasoning": true, "limit": {"context": 2_000_000, "output": 200_000},
        "reasoning_options": [{"type": "effort", "values": ["low", "max"]}],
        "cost": {"input": input, "output": 25, "cache_read": 0.5, "tiers": [tier], "context_over_200k": {"input": 99}},
    });
    let unpriced = json!({"tool_call": true, "limit": {"context": 900_000}, "cost": {"input": 0, "output": 0}});
    let models = json!({"claude-opus-7": model, "claude-opus-5-5": unpriced, "bad\nid": model, "odd": 3});
    json!({"anthropic": {"models": models}, "elsewhere": 1})
}

#[test]
fn a_refresh_adds_what_models_dev_publishes() {
    let rig = Rig::new().serving("ANTHROPIC");
    rig.server.route("GET /api.json", published(5.0));
    let Run { stdout, stderr, .. } = rig.run(&["models", "refresh"]).succeeds();
    assert!(stdout.contains("claude-opus-7") && !stdout.contains("bad"), "{stdout}");
    assert!(stderr.contains("Refreshed 2 models from models.dev"), "{stderr}");
    assert!(stderr.contains("Cannot refresh from anthropic: it answered 404"), "{stderr}");
    let model = rig.model("anthropic/claude-opus-7");
    let facts = ["contextWindow", "thinkingLevels", "costEstimated"].map(|field| model[field].clone());
    assert_eq!(facts, [json!(2_000_000), json!(["low", "max", "auto"]), json!(false)]);
    assert_eq!(model["costTiers"][0]["inputThreshold"], 300_000);
    let old = rig.model("anthropic/claude-opus-5-5");
    assert_eq!((&old["contextWindow"], &old["cost"]["input"]), (&json!(900_000), &json!(4.0)));
    assert_eq!(rig.sent("opus").model(), "claude-opus-7");
}

#[test]
fn a_bad_answer_loses_nothing() {
    let rig = Rig::new().serving("ANTHROPIC");
    rig.server.route("GET /api.json", published(5.0));
    rig.run(&["models", "refresh"]).succeeds();
    let before = rig.listed();
    rig.server.route("GET /v1/models?limit=1000", json!({"data": []}));
    for answer in [json!("<html>"), json!({}), json!({"anthropic": {"models": []}}), json!("x".repeat(33 << 20))] {
        rig.server.route("GET /api.json", answer);
        rig.run(&["models", "refresh"]).fails_with("Cannot refresh from models.dev").fails_with("it lists no model");
        assert_eq!(rig.listed(), before);
    }
    // The rows of a source that fails outlast the success of another.
    rig.server.route("GET /v1/models?limit=1000", json!({"data": [{"id": "claude-opus-7"}]}));
    rig.run(&["models", "refresh"]).succeeds();
    assert_eq!(rig.model("anthropic/claude-opus-7")["cost"]["input"], 5.0);

    rig.home.write(rig.home.agent.join("catalogue.tsv"), b"\xff\xfe");
    assert!(rig.run(&["models"]).succeeds().stderr.contains("catalogue.tsv is damaged"));
    rig.run(&["models", "refresh"]).succeeds();
    assert_eq!(rig.run(&["models"]).succeeds().stderr, "");
}

#[test]
fn a_provider_says_which_models_it_has_and_their_limits() {
    let rig = Rig::new().serving("ANTHROPIC").serving("GEMINI");
    rig.server.guard_routes("key");
    let claude = json!([
        {"id": "claude-opus-5-5", "max_input_tokens": 777_000, "max_tokens": 99_000},
        {"id": "claude-haiku-4-5-20251001", "max_input_tokens": null},
    ]);
    rig.server.route("GET /v1/models?limit=1000", json!({"data": claude, "has_more": true, "last_id": "next"}));
    let rest = json!({"data": [{"id": "claude-sonnet-8"}], "has_more": false, "last_id": "claude-sonnet-8"});
    rig.server.route("GET /v1/models?limit=1000&after_id=next", rest);
    let gemini = json!([
        {"name": "models/gemini-5-neon", "inputTokenLimit": 3_000_000, "supportedGenerationMethods": ["generateContent"]},
        {"name": "models/veo-9", "inputTokenLimit": 480, "supportedGenerationMethods": ["predictLongRunning"]},
    ]);
    rig.server.route("GET /v1beta/models?pageSize=1000", json!({"models": gemini}));
    rig.run(&["models", "refresh"]).succeeds();

    let listed = rig.listed();
    let of_anthropic: Vec<_> = listed.iter().filter(|it| it["provider"] == "anthropic").map(|it| &it["id"]).collect();
    assert_eq!(of_anthropic, ["claude-haiku-4-5", "claude-haiku-4-5-20251001", "claude-opus-5-5", "claude-sonnet-8"]);
    assert_eq!(rig.model("anthropic/claude-opus-5-5")["maxTokens"], 99_000);
    let new = rig.model("anthropic/claude-sonnet-8");
    assert_eq!((&new["contextWindow"], &new["costEstimated"]), (&json!(1_000_000), &json!(true)));
    assert_eq!(rig.model("google/gemini-5-neon")["contextWindow"], 3_000_000);
    assert_eq!(rig.model("google/veo-9"), Value::Null);
    // The default is no longer listed, but can still be named.
    assert_eq!(rig.sent("anthropic").model(), "claude-opus-5-5");
    assert_eq!(rig.sent("claude-opus-5").model(), "claude-opus-5");
}

#[test]
fn openrouter_gives_prices_and_dates() {
    let rig = Rig::new().serving("OPENROUTER");
    let pricing = json!({"prompt": "0.0000003", "completion": "0.000002", "overrides": [{"min_prompt_tokens": 64_000, "prompt": "0.000001"}]});
    let model = |id, ends| json!({"id": id, "context_length": 99_000, "pricing": pricing, "expiration_date": ends});
    rig.server
        .route("GET /v1/models", json!({"data": [model("acme/new", "2999-01-01"), model("acme/old", "2020-01-01")]}));
    rig.run(&["models", "refresh"]).succeeds();
    let new = rig.model("openrouter/acme/new");
    let facts =
        json!([new["cost"]["input"], new["costTiers"][0]["input"], new["costTiers"][0]["output"], new["retires"]]);
    assert_eq!(facts, json!([0.3, 1.0, 2.0, "2999-01-01"]));
    assert_eq!(rig.model("openrouter/acme/old"), Value::Null);
}
