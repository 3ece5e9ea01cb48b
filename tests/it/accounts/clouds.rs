//! Bedrock, Vertex and Azure. `tests/real` has botocore check the signatures, at the services' real host names.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Answer, Seen, StandIn, answers, ask, describe_provider, now, refuse, run};
use crate::support::home::{Home, OMP};
use crate::support::terminal::Terminal;

const CLAUDE: &str = "amazon-bedrock/us.anthropic.claude-opus-5-5";

fn bedrock_model(seen: &Seen) -> Answer {
    match ["/anthropic", "/openai"].iter().find_map(|prefix| seen.path.strip_prefix(prefix)) {
        Some(path) => Answer::Model(path.into(), seen.json()),
        None => refuse(404, "UnknownOperationException"),
    }
}

#[test]
fn bedrock_takes_its_key_where_each_api_has_it() {
    let bedrock = StandIn::new(bedrock_model);
    let home = Home::new();
    let variables = [("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key"), ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &bedrock.url)];
    for (model, path, header, value) in [
        ("us.anthropic.claude-opus-5-5", "/anthropic/v1/messages", "x-api-key", "bedrock-key"),
        ("us.openai.gpt-6-astra", "/openai/v1/responses", "authorization", "Bearer bedrock-key"),
        ("zai.glm-5", "/openai/v1/chat/completions", "authorization", "Bearer bedrock-key"),
    ] {
        answers(&home, &variables, &format!("amazon-bedrock/{model}"));
        let last = bedrock.seen("/").pop().unwrap();
        assert_eq!((&*last.path, last.header(header), &last.json()["model"]), (path, value, &json!(model)));
    }
}

#[test]
fn a_short_name_stays_in_the_geography_of_the_default_model() {
    let (bedrock, home) = (StandIn::new(bedrock_model), Home::new());
    let variables = [("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key"), ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &bedrock.url)];
    for (default, prefix) in [("opus", "global."), ("amazon-bedrock/eu.anthropic.claude-opus-5", "eu.")] {
        home.configure(&format!("modelRoles: {{default: {default}}}"));
        answers(&home, &variables, "haiku");
        let sent = bedrock.seen("/").pop().unwrap().json()["model"].to_string();
        assert!(sent.contains(&format!("\"{prefix}anthropic.claude-haiku")), "{sent}");
    }
}

#[test]
fn bedrock_signs_with_a_profile_and_asks_the_chain_again_when_aws_says_expired() {
    let mut requests = 0;
    let bedrock = StandIn::new(move |seen| {
        requests += 1;
        match seen.header("x-amz-security-token") {
            "session-token-1" if requests > 1 => Answer::Json(403, json!({"message": "The security token is expired"})),
            _ => bedrock_model(seen),
        }
    });
    let home = Home::new();
    let keys = r#"{"Version": 1, "AccessKeyId": "ASIA%s", "SecretAccessKey": "secret-%s", "SessionToken": "session-token-%s"}"#;
    let script = format!("echo >> ~/runs; n=$(grep -c '' ~/runs); printf '{keys}' $n $n $n");
    let script = home.write(home.root.join("keys.sh"), script);
    let profile = format!("[profile work]\nregion = eu-west-3\ncredential_process = sh {}\n", script.display());
    home.write(home.root.join(".aws/config"), profile);
    // omp 18's users keep such variables here.
    home.write(home.agent.join(".env"), "AWS_PROFILE=work\n");
    let models = json!([{"id": "eu.anthropic.claude-opus-5-5"}]);
    describe_provider(
        &home,
        "corp",
        json!({"api": "bedrock-converse-stream", "baseUrl": bedrock.url, "models": models}),
    );
    answers(&home, &[], "corp");
    for (seen, id) in bedrock.seen("/").iter().zip(["ASIA1", "ASIA1", "ASIA2"]) {
        let proof = seen.header("authorization");
        assert!(proof.starts_with(&format!("AWS4-HMAC-SHA256 Credential={id}/")), "{proof}");
        assert!(proof.contains("/eu-west-3/bedrock/aws4_request") && seen.header("x-api-key").is_empty(), "{proof}");
    }
    assert_eq!(bedrock.seen("/").len(), 3);
}

#[test]
fn a_containers_credentials_are_kept_until_they_expire() {
    let mut lifetimes = [10, 3600].into_iter();
    let aws = StandIn::new(move |seen| match (&*seen.path, seen.header("authorization")) {
        ("/role", "container-token") => {
            let expiry = jiff::Timestamp::from_second(now() + lifetimes.next().unwrap()).unwrap().to_string();
            Answer::Json(200, json!({"AccessKeyId": "A", "SecretAccessKey": "S", "Token": "T", "Expiration": expiry}))
        }
        _ => bedrock_model(seen),
    });
    let home = Home::new();
    let role = format!("{}/role", aws.url);
    let variables = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*role),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "container-token"),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &aws.url),
    ];
    run(&home, &variables, &["--no-title", "--model", CLAUDE, "-p", "one", "two"]).succeeds();
    assert_eq!((aws.seen("/role").len(), aws.seen("/messages").len()), (2, 3));
}

#[test]
fn a_cloud_that_is_not_set_up_says_what_to_do() {
    let home = Home::new();
    ask(&home, &[], CLAUDE).fails_with("no credentials for amazon-bedrock. Run `aws configure` or `aws sso login`");
    ask(&home, &[("AWS_PROFILE", "gone")], CLAUDE).fails_with("`aws sso login --profile gone`");
    ask(&home, &[], "azure/gpt-5.5").fails_with("AZURE_OPENAI_RESOURCE_NAME");
    ask(&home, &[("AZURE_OPENAI_API_KEY", "k")], "azure/gpt-5.5").fails_with("azure has no address");
    ask(&home, &[("GOOGLE_CLOUD_ACCESS_TOKEN", "t")], "google-vertex").fails_with("Set GOOGLE_CLOUD_PROJECT");
    ask(&home, &[("GOOGLE_APPLICATION_CREDENTIALS", "gone.json")], "google-vertex")
        .fails_with("gone.json, which is not");
    ask(&home, &[("GOOGLE_CLOUD_API_KEY", "k")], "google-vertex/claude-opus-5").fails_with("only for Gemini");

    // The machine's own credentials do not stand in for a key that the user has asked for.
    describe_provider(&home, "amazon-bedrock", json!({"apiKey": "TEAM_KEY"}));
    ask(&home, &[("AWS_ACCESS_KEY_ID", "A"), ("AWS_SECRET_ACCESS_KEY", "S")], CLAUDE).fails_with("Set TEAM_KEY");
}

/// Vertex for the project `acme`, with Google's token endpoints and the metadata server.
fn google() -> StandIn {
    let mut issued = 0;
    let mut requests = 0;
    StandIn::new(move |seen| {
        let is_granted = match seen.path.split('?').next().unwrap() {
            "/token" if seen.form("refresh_token") == "revoked" => {
                return Answer::Json(400, json!({"error": "invalid_grant"}));
            }
            "/token" => seen.form("refresh_token") == "user-refresh" && seen.form("client_secret") == "gcloud-secret",
            "/sts" => seen.form("subject_token") == "runner-identity",
            "/computeMetadata/v1/instance/service-accounts/default/token" => seen.header("metadata-flavor") == "Google",
            _ => false,
        };
        if is_granted {
            issued += 1;
            let kind = "urn:ietf:params:oauth:token-type:access_token";
            let token = format!("ya29.token-{issued}");
            let grant =
                json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer", "issued_token_type": kind});
            return Answer::Json(200, grant);
        }
        requests += 1;
        // The first token is revoked after one use.
        if seen.header("authorization") != format!("Bearer ya29.token-{issued}") || (issued, requests) == (1, 2) {
            return refuse(401, "Request had invalid authentication credentials.");
        }
        vertex_model(seen, "/v1/projects/acme/locations/europe-west1/publishers/")
    })
}

fn vertex_model(seen: &Seen, prefix: &str) -> Answer {
    let mut body = seen.json();
    let call = seen.path.strip_prefix(prefix).unwrap_or_default();
    if let Some(call) = call.strip_prefix("google/").filter(|_| body.get("store").is_none()) {
        return Answer::Model(format!("/v1beta/{call}"), body);
    }
    let model = call.strip_prefix("anthropic/models/").and_then(|call| call.strip_suffix(":streamRawPredict"));
    let version = body.as_object_mut().and_then(|fields| fields.remove("anthropic_version"));
    match model.filter(|_| version == Some("vertex-2023-10-16".into()) && body.get("model").is_none()) {
        Some(model) => {
            body["model"] = model.into();
            Answer::Model("/v1/messages".into(), body)
        }
        None => refuse(404, &format!("Not found, or a field is wrong: {}", seen.path)),
    }
}

fn user_credentials(google: &StandIn, refresh_token: &str) -> Value {
    json!({"type": "authorized_user", "client_id": "gcloud", "client_secret": "gcloud-secret",
        "refresh_token": refresh_token, "quota_project_id": "acme", "token_uri": format!("{}/token", google.url)})
}

#[test]
fn vertex_serves_gemini_and_claude_with_each_kind_of_default_credentials() {
    for (kind, model) in [
        ("user", "gemini-3.8-flash"),
        ("user", "claude-opus-5@default"),
        ("federated", "claude-opus-5"),
        ("machine", ""),
    ] {
        let (google, home) = (google(), Home::new());
        let file = home.root.join(".config/gcloud/application_default_credentials.json");
        let host = google.url.replace("http://", "");
        let mut variables = vec![("GOOGLE_VERTEX_BASE_URL", &*google.url), ("GOOGLE_CLOUD_LOCATION", "europe-west1")];
        match kind {
            "user" => _ = home.write(file, user_credentials(&google, "user-refresh").to_string()),
            "federated" => {
                let identity = home.write(home.root.join("identity"), "runner-identity");
                let account = json!({"type": "external_account", "audience": "//iam.googleapis.com/pool",
                    "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
                    "token_url": format!("{}/sts", google.url), "credential_source": {"file": identity}});
                home.write(file, account.to_string());
                variables.push(("GCLOUD_PROJECT", "acme"));
            }
            _ => variables.extend([("GCE_METADATA_HOST", &*host), ("GOOGLE_CLOUD_PROJECT", "acme")]),
        }
        answers(&home, &variables, &format!("google-vertex/{model}"));
        let tokens: Vec<_> =
            google.seen("/publishers/").iter().map(|it| it.header("authorization").to_owned()).collect();
        assert_eq!(tokens, [1, 1, 2].map(|number| format!("Bearer ya29.token-{number}")), "{kind} {model}");
    }
}

#[test]
fn vertex_takes_a_key_for_gemini_and_names_the_cure_for_a_dead_sign_in() {
    let (google, home) = (google(), Home::new());
    let file = home.write(home.root.join("adc.json"), user_credentials(&google, "revoked").to_string());
    let variables =
        [("GOOGLE_VERTEX_BASE_URL", &*google.url), ("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())];
    ask(&home, &variables, "google-vertex").fails_with("(invalid_grant). Run `gcloud auth application-default login`");
    assert_eq!(google.seen("/").len(), 1);

    let express = StandIn::new(|seen| vertex_model(seen, "/v1/publishers/"));
    answers(&home, &[("GOOGLE_VERTEX_BASE_URL", &express.url), ("GOOGLE_CLOUD_API_KEY", "express")], "google-vertex");
    assert_eq!(express.seen("/")[0].header("x-goog-api-key"), "express");
}

fn azure() -> StandIn {
    StandIn::new(|seen| {
        let is_known = seen.header("api-key") == "azure-key" || seen.header("authorization") == "Bearer entra-token";
        match &*seen.path {
            _ if !is_known => refuse(401, "Access denied due to invalid subscription key or wrong API endpoint."),
            "/openai/v1/models" => Answer::Json(200, json!({"data": []})),
            "/openai/v1/responses" => Answer::Model("/v1/responses".into(), seen.json()),
            _ => refuse(404, "Resource not found"),
        }
    })
}

#[test]
fn azure_takes_a_key_and_knows_a_model_by_its_deployment() {
    let (azure, home) = (azure(), Home::new());
    let variables = [
        ("AZURE_OPENAI_ENDPOINT", &*azure.url),
        ("AZURE_OPENAI_API_KEY", "azure-key"),
        ("AZURE_OPENAI_API_VERSION", "2024-10-21"),
        ("AZURE_OPENAI_DEPLOYMENT_NAME_MAP", "o3=other, gpt-5.5=gpt-5.5-team"),
    ];
    answers(&home, &variables, "azure/gpt-5.5");
    let first = azure.seen("/").remove(0);
    assert_eq!((&first.json()["model"], &first.json()["store"]), (&json!("gpt-5.5-team"), &json!(false)));
    assert_eq!(first.header("authorization"), "");
}

/// The Azure CLI, as far as `az account get-access-token` goes. Returns a `PATH` that leads to it.
fn install_cli(home: &Home, is_signed_in: bool) -> String {
    let token = json!({"accessToken": "entra-token", "expires_on": now() + 3600, "tokenType": "Bearer"});
    let script = match is_signed_in {
        true => format!("#!/bin/sh\necho \"$@\" >> ~/az-calls\necho '{token}'\n"),
        false => "#!/bin/sh\necho \"ERROR: Please run 'az login' to setup account.\" >&2; exit 1\n".into(),
    };
    let program = home.write(home.root.join("bin/az"), script);
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    format!("{}:/usr/bin:/bin", home.root.join("bin").display())
}

#[test]
fn a_first_run_sets_azure_up_with_the_clis_sign_in_which_is_asked_for_once() {
    let (azure, home) = (azure(), Home::new());
    let path = format!("PATH={}", install_cli(&home, true));
    let mut terminal = Terminal::run(&home, "env", &[&path, OMP, "--no-title"]);
    terminal.wait_for("Choose a provider");
    terminal.enter("azure", "The endpoint of your resource");
    terminal.enter(&azure.url, "Use your Microsoft Entra sign-in");
    assert!(!home.agent.join("models.yml").exists());
    terminal.enter("", "Deployment in azure");
    terminal.enter("gpt-6", "Model: azure/gpt-6");
    terminal.runs("hello", "Answered");
    assert_eq!(azure.seen("/responses")[0].json()["model"], "gpt-6");

    std::fs::remove_file(home.root.join("az-calls")).unwrap();
    answers(&home, &[("PATH", &path[5..])], "azure/gpt-5.5");
    let calls = home.read(home.root.join("az-calls"));
    assert!(calls.lines().count() == 1 && calls.contains("https://ai.azure.com/.default"), "{calls}");
}

#[test]
fn azure_falls_back_on_the_identity_of_the_service_that_it_runs_in() {
    let (azure, home) = (azure(), Home::new());
    let identity = StandIn::new(|seen| match seen.header("x-identity-header") {
        "service-secret" => {
            let expiry = (now() + 3600).to_string();
            let grant =
                json!({"access_token": "entra-token", "expires_on": expiry, "token_type": "Bearer", "resource": "r"});
            Answer::Json(200, grant)
        }
        _ => refuse(400, "The identity header is wrong"),
    });
    let path = install_cli(&home, false);
    let mut variables = [
        ("PATH", &*path),
        ("AZURE_OPENAI_BASE_URL", &azure.url),
        ("IDENTITY_ENDPOINT", &identity.url),
        ("IDENTITY_HEADER", "service-secret"),
    ];
    answers(&home, &variables, "azure/gpt-5.5");
    variables[3].1 = "another";
    ask(&home, &variables, "azure/gpt-5.5").fails_with("Run `az login`, or set AZURE_OPENAI_API_KEY");
}

#[test]
fn cloudflares_gateway_gets_its_own_key_and_each_makers_api() {
    let gateway =
        StandIn::new(|seen| match seen.path.strip_prefix("/v1/acme/team_llm/").and_then(|it| it.split_once('/')) {
            Some((_, call)) => Answer::Model(format!("/v1/{}", call.trim_start_matches("v1/")), seen.json()),
            None => refuse(404, "No such gateway"),
        });
    let (home, root) = (Home::new(), format!("{}/v1", gateway.url));
    let variables = [
        ("CLOUDFLARE_AI_GATEWAY_BASE_URL", &*root),
        ("CLOUDFLARE_AI_GATEWAY_API_KEY", "gateway-key"),
        ("CLOUDFLARE_ACCOUNT_ID", "acme"),
        ("CLOUDFLARE_GATEWAY_ID", "team_llm"),
    ];
    for (model, path, id) in [
        ("anthropic/claude-opus-4.8", "/anthropic/v1/messages", "claude-opus-4-8"),
        ("openai/gpt-5.5", "/openai/responses", "gpt-5.5"),
        ("workers-ai/@cf/qwen/qwen3", "/compat/chat/completions", "workers-ai/@cf/qwen/qwen3"),
    ] {
        answers(&home, &variables, &format!("cloudflare-ai-gateway/{model}"));
        let last = gateway.seen("/").pop().unwrap();
        assert!(last.path.ends_with(path) && last.json()["model"] == id, "{model}");
        let keys = ["cf-aig-authorization", "authorization", "x-api-key"].map(|name| last.header(name));
        assert_eq!(keys, ["Bearer gateway-key", "", ""]);
    }
    ask(&home, &variables[..3], "cloudflare-ai-gateway").fails_with("Set CLOUDFLARE_GATEWAY_ID");
}
