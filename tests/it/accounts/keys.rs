//! Keys that a command gives, gateways, and the providers that are not supported.

use serde_json::json;

use super::{Answer, Seen, StandIn, answers, ask, describe_provider, now, refuse, run, token_with};
use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::Reply;
use crate::support::terminal::Terminal;

/// Prints `token-number-1`, then `token-number-2`, and so on.
const COUNTING: &str = "!echo >> runs; echo token-number-$(grep -c '' runs)";

fn pass(seen: &Seen) -> Answer {
    Answer::Model(seen.path.clone(), seen.json())
}

fn runs(home: &Home) -> usize {
    home.read(home.root.join("runs")).len()
}

#[test]
fn a_command_runs_again_when_its_key_or_header_is_refused() {
    for (field, value, header) in
        [("apiKey", json!(COUNTING), "authorization"), ("headers", json!({"X-Token": COUNTING}), "x-token")]
    {
        let mut requests = 0;
        let gateway = StandIn::new(move |seen| {
            requests += 1;
            let is_expired = requests > 1 && seen.header(header).ends_with("token-number-1");
            if is_expired { refuse(401, "The token has expired") } else { pass(seen) }
        });
        let home = Home::new();
        describe_provider(&home, "corp", json!({"baseUrl": gateway.url, field: value, "models": [{"id": "m"}]}));
        answers(&home, &[], "corp/m");
        let sent: Vec<_> = gateway.seen("/").iter().map(|seen| seen.header(header).chars().last()).collect();
        assert_eq!(sent, ['1', '1', '2'].map(Some), "{field}");
        assert_eq!(runs(&home), 2);
    }
}

#[test]
fn a_key_that_is_always_refused_is_renewed_once_and_never_shown() {
    let gateway = StandIn::new(|seen| refuse(401, &format!("{} is not valid", seen.header("authorization"))));
    let home = Home::new();
    for (key, requests) in [(COUNTING, 2), ("token-number-0", 3)] {
        describe_provider(&home, "corp", json!({"baseUrl": gateway.url, "apiKey": key, "models": [{"id": "m"}]}));
        let failure = ask(&home, &[], "corp/m").fails_with("is not valid");
        assert!(!failure.stderr.contains("token-number"), "{failure:?}");
        assert_eq!(gateway.seen("/").len(), requests);
    }
}

#[test]
fn a_token_that_states_its_expiry_is_replaced_before_it_is_refused() {
    let gateway = StandIn::new(pass);
    let home = Home::new();
    let (short, long) = (token_with(&json!({"exp": now() + 30})), token_with(&json!({"exp": now() + 3600})));
    let command = format!("!if [ -e runs ]; then echo {long}; else echo {short}; fi; echo >> runs");
    describe_provider(&home, "corp", json!({"baseUrl": gateway.url, "apiKey": command, "models": [{"id": "m"}]}));
    answers(&home, &[], "corp/m");
    assert!(gateway.seen("/").iter().all(|seen| seen.header("authorization") == format!("Bearer {long}")));
    assert_eq!(runs(&home), 2);
}

#[test]
fn anthropics_token_and_headers_go_to_the_gateway_that_they_are_for() {
    let gateway = StandIn::new(pass);
    let home = Home::new();
    let mut variables = vec![
        ("ANTHROPIC_BASE_URL", &*gateway.url),
        ("ANTHROPIC_AUTH_TOKEN", "gateway-token"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: tools\nX-Site: north"),
    ];
    let sent = |gateway: &StandIn| {
        let last = gateway.seen("/").pop().unwrap();
        ["authorization", "x-api-key", "x-site"].map(|name| last.header(name).to_owned())
    };
    run(&home, &variables, &["--no-title", "-p", "hi"]).succeeds();
    assert_eq!(sent(&gateway), ["Bearer gateway-token", "", "north"]);
    variables.push(("ANTHROPIC_API_KEY", "plain-key"));
    answers(&home, &variables, "anthropic");
    assert_eq!(sent(&gateway), ["Bearer gateway-token", "plain-key", "north"]);

    let other = StandIn::new(pass);
    describe_provider(&home, "anthropic", json!({"baseUrl": other.url}));
    answers(&home, &variables, "anthropic");
    assert_eq!(sent(&other), ["", "plain-key", ""]);
    ask(&home, &variables[..3], "anthropic").fails_with("There is no key for anthropic");

    let foundry = StandIn::new(pass);
    std::fs::remove_file(home.agent.join("models.yml")).unwrap();
    variables.extend([("CLAUDE_CODE_USE_FOUNDRY", "1"), ("FOUNDRY_BASE_URL", &foundry.url)]);
    variables.push(("ANTHROPIC_FOUNDRY_API_KEY", "foundry-key"));
    answers(&home, &variables, "anthropic");
    assert_eq!(sent(&foundry), ["Bearer foundry-key", "", "north"]);
}

#[test]
fn credentials_that_are_there_for_other_work_never_choose_a_provider() {
    let home = Home::new();
    home.write(home.root.join(".aws/credentials"), "[default]\naws_access_key_id=A\naws_secret_access_key=B\n");
    let variables = [("ANTHROPIC_AUTH_TOKEN", "for-another-program"), ("GOOGLE_CLOUD_ACCESS_TOKEN", "for-gcloud")];
    run(&home, &variables, &["-p", "hi"]).fails_with("No model is set up");
    ask(&home, &variables[1..], "sonnet").fails_with("There is no key for anthropic");
    let listed = run(&home, &variables, &["models"]).succeeds().stdout;
    assert!(listed.contains("amazon-bedrock (") && listed.contains("google-vertex ("), "{listed}");

    // A key that a gateway of the user's own takes does not make its namesake the default.
    let (home, server) = scripted([Reply::text("Answered")]);
    let file = home.agent.join("models.yml");
    home.write(
        &file,
        home.read(&file).replace("providers:\n", "providers:\n  google-vertex: {headers: {X-Team: a}}\n"),
    );
    run(
        &home,
        &[("AZURE_OPENAI_API_KEY", "k"), ("AWS_BEARER_TOKEN_BEDROCK", "k"), variables[1]],
        &["--no-title", "-p", "hi"],
    )
    .succeeds();
    assert_eq!(server.requests()[0].model(), "m");
}

#[test]
fn a_server_of_the_users_own_keeps_a_name_or_an_id_that_a_built_in_provider_has() {
    let gateway = StandIn::new(pass);
    let home = Home::new();
    let models = json!([{"id": "m"}, {"id": "amazon-bedrock/m"}, {"id": "github-copilot/m"}]);
    describe_provider(&home, "azure", json!({"baseUrl": gateway.url, "apiKey": "own-key", "models": models}));
    for model in ["azure/m", "amazon-bedrock/m", "github-copilot/m"] {
        answers(&home, &[], model);
    }
    let is_as_written =
        |seen: &Seen| seen.path == "/v1/chat/completions" && seen.header("authorization") == "Bearer own-key";
    assert!(gateway.seen("/").iter().all(is_as_written));
}

#[test]
fn a_provider_that_needs_another_clients_name_is_called_unsupported() {
    let (home, _server) = scripted([]);
    for provider in ["github-copilot", "Google-Antigravity", "cursor", "xai-oauth"] {
        for model in [provider.to_owned(), format!("{provider}/gpt-5.5:high")] {
            let failure = ask(&home, &[], &model).fails_with(&format!("The provider {provider} is not supported"));
            assert!(failure.stderr.contains(". Use ") && !failure.stderr.contains("Did you mean"), "{failure:?}");
        }
    }
    ask(&home, &[("ANTHROPIC_OAUTH_TOKEN", "t")], "anthropic")
        .fails_with("does not pose as one. Set ANTHROPIC_API_KEY");
    ask(&home, &[("ANTHROPIC_AUTH_TOKEN", "sk-ant-oat01-x")], "anthropic").fails_with("belongs to a Claude plan");
    ask(&home, &[("OPENAI_CODEX_OAUTH_TOKEN", "t")], "openai-codex/gpt-5.5").fails_with("under its own name. Sign in");
}

#[test]
fn model_sees_a_file_that_was_written_since_the_start_and_runs_no_command_again() {
    let gateway = StandIn::new(pass);
    let home = Home::new();
    let provider = |ids: &[&str]| {
        let models: Vec<_> = ids.iter().map(|id| json!({"id": id})).collect();
        json!({"baseUrl": gateway.url, "apiKey": COUNTING, "models": models})
    };
    describe_provider(&home, "corp", provider(&["first"]));
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.wait_for("first");
    home.write(home.agent.join("models.yml"), "providers: [");
    terminal.enter("/model second", "models.yml");
    describe_provider(&home, "corp", provider(&["first", "second"]));
    // The command that failed is still in the draft.
    terminal.enter("", "Model: corp/second");
    terminal.runs("hello", "Answered");
    assert_eq!(gateway.seen("/")[0].json()["model"], "second");
    assert_eq!(runs(&home), 1);
}

#[test]
fn a_limit_on_cost_binds_where_a_gateway_reports_no_usage() {
    let call = json!({"id": "1", "function": {"name": "glob", "arguments": "{\"pattern\": \"*\"}"}});
    let reply = json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]});
    let gateway = StandIn::new(move |_| Answer::Json(200, reply.clone()));
    let home = Home::new();
    describe_provider(&home, "corp", json!({"baseUrl": gateway.url, "apiKey": "team-key", "models": [{"id": "opus"}]}));
    run(&home, &[], &["--no-title", "--max-cost", "0.001", "-p", "hi"]).fails_with("the limit is $0.001");
    assert_eq!(gateway.seen("/").len(), 1);
}

#[test]
fn a_first_run_sets_up_a_company_gateway() {
    let gateway = StandIn::new(|seen| match (&*seen.path, seen.header("authorization")) {
        (_, key) if key != "Bearer team-key-zq9x" => refuse(401, "Who are you?"),
        ("/v1/models", _) => Answer::Json(200, json!({"data": [{"id": "house-coder"}]})),
        _ => pass(seen),
    });
    let home = Home::new();
    home.write(home.agent.join("models.yml"), "# Mine\nproviders:\n  # None yet\n");
    let mut terminal = Terminal::run(&home, crate::support::home::OMP, &["--no-title"]);
    terminal.wait_for("Choose a provider");
    terminal.enter("company", "Its address");
    terminal.enter("our gateway", "not an http or https address");
    terminal.enter(&format!("{}/v1/", gateway.url), "Which API");
    terminal.enter("", "API key for gateway");
    terminal.enter("wrong-key", "gateway refused that key");
    terminal.enter("team-key-zq9x", "Default model");
    terminal.enter("house", "Model: gateway/house-coder");
    terminal.runs("hello", "Answered");
    let file = home.read(home.agent.join("models.yml"));
    assert!(file.contains("# Mine") && file.contains("# None yet") && !file.contains("zq9x"), "{file}");
    run(&home, &[], &["--no-title", "-p", "hi"]).succeeds();
}

#[test]
fn a_gateway_that_lists_no_models_is_given_one_by_hand() {
    let gateway = StandIn::new(|seen| if seen.path.ends_with("/models") { refuse(404, "No") } else { pass(seen) });
    let home = Home::new();
    let mut terminal = Terminal::run(&home, crate::support::home::OMP, &["--no-title"]);
    terminal.wait_for("Choose a provider");
    terminal.enter("company", "Its address");
    terminal.enter(&format!("{}/claude/v1/messages", gateway.url), "API key for gateway");
    terminal.enter("", "lists no models");
    terminal.enter("claude-opus-5-5", "Default model");
    terminal.enter("", "Model: gateway/claude-opus-5-5");
    terminal.runs("hello", "Answered");
    assert_eq!(gateway.seen("/messages")[0].path, "/claude/v1/messages");
}
