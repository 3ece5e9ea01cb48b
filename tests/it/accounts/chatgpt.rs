//! A ChatGPT plan. The stand-in follows developers.openai.com/siwc/token-sharing-open-source.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Answer, Seen, StandIn, answers, ask, now, parameter, refuse, run, token_with};
use crate::support::home::{Home, Run};

const RESOURCE: &str = "https://api.openai.com/v1";
const SCOPES: &str = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
const UNSUPPORTED: &str = "background conversation max_output_tokens max_tool_calls metadata moderation multi_agent \
    prompt prompt_cache_retention prompt_cache_options safety_identifier temperature top_logprobs top_p truncation user \
    previous_response_id";

#[derive(Default)]
struct State {
    issuer: String,
    /// By code: the page that the user agreed on, and the client.
    agreed: HashMap<String, (Url, String)>,
    clients: usize,
    /// Only the newest pair of tokens works.
    generation: usize,
    lifetime: i64,
    user: &'static str,
    withholds_plan: bool,
    refuses_access: bool,
    is_revoked: bool,
    is_down: bool,
}

struct OpenAi {
    stand_in: StandIn,
    state: Arc<Mutex<State>>,
    home: Home,
}

impl State {
    fn answer(&mut self, seen: &Seen) -> Answer {
        let denied = |code| Answer::Json(400, json!({"error": code}));
        match (&*seen.path, &*seen.form("grant_type")) {
            ("/api/accounts/oauth/token", _) if self.is_down => refuse(503, "Try later"),
            ("/api/accounts/oauth/token", _) if seen.form("resource") != RESOURCE => denied("invalid_target"),
            ("/api/accounts/oauth/token", "authorization_code") => {
                let Some((page, client)) = self.agreed.remove(&seen.form("code")) else {
                    return denied("invalid_grant");
                };
                let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(seen.form("code_verifier")));
                let is_the_same = challenge == parameter(&page, "code_challenge")
                    && seen.form("redirect_uri") == parameter(&page, "redirect_uri")
                    && seen.form("client_id") == client;
                if !is_the_same {
                    return denied("invalid_grant");
                }
                self.is_revoked = false;
                let claims = json!({"iss": self.issuer, "aud": [client], "sub": self.user, "exp": now() + 3600,
                    "email": format!("{}@example.com", self.user), "nonce": parameter(&page, "nonce")});
                let mut grant = self.grant();
                grant["id_token"] = token_with(&claims).into();
                Answer::Json(200, grant)
            }
            ("/api/accounts/oauth/token", "refresh_token") => {
                // A token that is used twice ends the sign-in.
                self.is_revoked |= seen.form("refresh_token") != format!("refresh-zq9x-{}", self.generation);
                match self.is_revoked || !seen.form("client_id").starts_with("oaiapp_") {
                    true => Answer::Json(401, json!({"error": {"code": "refresh_token_reused"}})),
                    false => Answer::Json(200, self.grant()),
                }
            }
            ("/api/accounts/oauth/revoke", _) => {
                self.is_revoked |= seen.form("token") == format!("refresh-zq9x-{}", self.generation);
                Answer::Json(200, Value::Null)
            }
            _ if self.refuses_access
                || seen.header("authorization") != format!("Bearer access-zq9x-{}", self.generation) =>
            {
                Answer::Json(401, json!({"detail": "Unauthorized"}))
            }
            ("/v1/models", _) => Answer::Json(
                200,
                json!({"models": [
                    {"slug": "gpt-6.1-sol", "visibility": "list"},
                    {"slug": "gpt-6.2-sol", "visibility": "hide"},
                ]}),
            ),
            ("/v1/responses", _) => respond(seen.json()),
            _ => refuse(403, "subscription_sharing_route_not_supported"),
        }
    }

    fn grant(&mut self) -> Value {
        self.generation += 1;
        self.refuses_access = false;
        json!({
            "access_token": format!("access-zq9x-{}", self.generation),
            "refresh_token": format!("refresh-zq9x-{}", self.generation),
            "token_type": "Bearer",
            "expires_in": self.lifetime,
            "scope": if self.withholds_plan { "openid profile email offline_access" } else { SCOPES },
        })
    }
}

fn respond(mut body: Value) -> Answer {
    if let Some(field) = UNSUPPORTED.split(' ').find(|field| body.get(field).is_some()) {
        return refuse(400, &format!("Unsupported capability: {field}"));
    }
    let namespace = body["tools"][0].take();
    if body["store"] != false || body["stream"] != true || namespace["type"] != "namespace" {
        return refuse(400, "Send a stream that is not stored, with its tools in a namespace");
    }
    body["tools"] = namespace["tools"].clone();
    for item in body["input"].as_array_mut().unwrap() {
        let named = item.as_object_mut().unwrap().remove("namespace");
        if item["role"] == "system" || (item["type"] == "function_call" && named.as_ref() != Some(&namespace["name"])) {
            return refuse(400, "A system message, or a call without its namespace");
        }
    }
    Answer::Model("/v1/responses".into(), body)
}

impl OpenAi {
    fn new() -> Self {
        let state = Arc::new(Mutex::new(State { lifetime: 3600, user: "first", ..State::default() }));
        let shared = state.clone();
        let stand_in = StandIn::new(move |seen| shared.lock().unwrap().answer(seen));
        let (home, url) = (Home::new(), &stand_in.url);
        state.lock().unwrap().issuer.clone_from(url);
        home.write(home.agent.join(".env"), format!("OMP_CHATGPT_AUTH_URL={url}\nOMP_CHATGPT_BASE_URL={url}/v1\n"));
        Self { stand_in, state, home }
    }

    fn signed_in() -> Self {
        let openai = Self::new();
        openai.log_in(&[], |address| address).0.succeeds();
        openai
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Does what the user does on the page, and gives the address that their browser is sent to.
    fn agree(&self, page: &Url) -> Url {
        let fixed = ["response_type", "scope", "resource", "code_challenge_method"].map(|name| parameter(page, name));
        assert_eq!(
            (page.path(), fixed),
            ("/api/accounts/authorize", ["code", SCOPES, RESOURCE, "S256"].map(String::from))
        );
        assert!(parameter(page, "ext_agent_host_id").starts_with("urn:uuid:"));
        let mut address = Url::parse(&parameter(page, "redirect_uri")).unwrap();
        assert_eq!((address.host_str(), address.path()), (Some("127.0.0.1"), "/auth/callback"));

        let mut state = self.state();
        let mut client = parameter(page, "client_id");
        let is_new = client == "dynamic_agent_client";
        assert_eq!(parameter(page, "agent_name_hint"), if is_new { "omp" } else { "" });
        if is_new {
            state.clients += 1;
            client = format!("oaiapp_{}", state.clients);
            address.query_pairs_mut().append_pair("client_id", &client);
        }
        let code = format!("code-{}", parameter(page, "nonce"));
        address.query_pairs_mut().append_pair("code", &code).append_pair("state", &parameter(page, "state"));
        state.agreed.insert(code, (page.clone(), client));
        address
    }

    /// As on a machine without a browser, where the user pastes the address. Returns the page too.
    fn log_in(&self, args: &[&str], paste: impl FnOnce(String) -> String) -> (Run, Url) {
        let mut child = self.home.command(&[&["login"], args].concat()).stdin(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let page = output.by_ref().lines().find_map(|line| Url::parse(&line.unwrap()).ok()).unwrap();
        writeln!(child.stdin.take().unwrap(), "{}", paste(self.agree(&page).into())).unwrap();
        let mut stdout = String::new();
        output.read_to_string(&mut stdout).unwrap();
        (Run { stdout, ..child.wait_with_output().unwrap().into() }, page)
    }

    fn renewals(&self) -> usize {
        self.stand_in.seen("/token").iter().filter(|seen| seen.form("grant_type") == "refresh_token").count()
    }
}

#[cfg(unix)]
#[test]
fn a_first_run_signs_in_through_the_browser_and_then_works() {
    use std::net::TcpStream;
    use std::os::unix::fs::PermissionsExt;

    use crate::support::home::{OMP, wait_until};
    use crate::support::terminal::Terminal;

    let openai = OpenAi::new();
    let home = &openai.home;
    let browser = home.write(home.root.join("browser"), "#!/bin/sh\necho \"$1\" > ~/opening; mv ~/opening ~/page\n");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    let mut terminal = Terminal::run(home, "env", &[&format!("BROWSER={}", browser.display()), OMP, "--no-title"]);
    terminal.wait_for("Choose a provider");
    terminal.enter("ChatGPT", "Agree on this page");
    wait_until("the page opens", || home.root.join("page").exists());
    let page = home.read(home.root.join("page"));
    wait_until("the whole address is shown", || terminal.text().replace('\n', "").contains(page.trim()));
    let address = openai.agree(&Url::parse(page.trim()).unwrap());
    let mut socket = TcpStream::connect(address.authority()).unwrap();
    write!(socket, "GET {}?{} HTTP/1.1\r\n\r\n", address.path(), address.query().unwrap()).unwrap();
    terminal.wait_for("Default model");
    terminal.enter("", "Model: openai-codex/gpt-6.1-sol");
    terminal.runs("hello", "Answered");
    assert!(terminal.text().contains("first@example.com") && !terminal.written().contains("zq9x"));
    assert_eq!(home.agent.join("chatgpt.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    terminal.enter("/logout chatgpt", "Signed out of ChatGPT.");
    assert!(openai.state().is_revoked && !home.read(home.agent.join("chatgpt.json")).contains("zq9x"));
    terminal.enter("again", "Sign in to your ChatGPT plan");
}

#[test]
fn omp_18s_names_select_it_and_it_is_sent_only_what_a_plan_takes() {
    let openai = OpenAi::new();
    openai.home.configure(
        "modelRoles: {default: openai-codex/gpt-5.5:high}\ntemperature: 0.2\nproviders: {cacheRetention: long}\n",
    );
    run(&openai.home, &[], &["-p", "hi"]).fails_with("`omp login`");
    // A browser's address bar may leave the scheme out.
    let (login, _) = openai.log_in(&["openai-codex"], |address| address.replace("http://", " "));
    assert!(login.succeeds().stdout.contains("https://chatgpt.com/settings/usage"));
    let elsewhere = [("OPENAI_API_KEY", "another"), ("OPENAI_BASE_URL", "http://127.0.0.1:0")];
    assert_eq!(run(&openai.home, &elsewhere, &["--no-title", "-p", "hi"]).succeeds().stdout, "Answered\n");
    let sent = openai.stand_in.seen("/responses");
    assert_eq!((sent.len(), &sent[0].json()["model"], openai.renewals()), (2, &json!("gpt-5.5"), 0));
    assert!(sent[0].header("user-agent").starts_with("omp/") && sent[0].header("originator").is_empty());
    assert!(run(&openai.home, &[], &["doctor"]).stdout.contains("/v1 answers"));
}

#[test]
fn processes_that_find_the_token_expired_renew_it_once_between_them() {
    let openai = OpenAi::new();
    openai.state().lifetime = 1;
    openai.log_in(&[], |address| address).0.succeeds();
    openai.state().lifetime = 3600;
    let earlier = openai.renewals();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| answers(&openai.home, &[], "openai-codex"));
        }
    });
    assert_eq!(openai.renewals(), earlier + 1);
}

#[test]
fn a_refused_token_is_renewed_and_only_a_dead_grant_ends_the_sign_in() {
    let openai = OpenAi::signed_in();
    openai.home.configure("retry: {baseDelayMs: 1}");
    openai.state().refuses_access = true;
    openai.state().is_down = true;
    ask(&openai.home, &[], "openai-codex").fails_with("503");
    openai.state().is_down = false;
    answers(&openai.home, &[], "openai-codex");

    openai.state().refuses_access = true;
    openai.state().is_revoked = true;
    ask(&openai.home, &[], "openai-codex").fails_with("(refresh_token_reused). Sign in again");
    let renewals = openai.renewals();
    ask(&openai.home, &[], "openai-codex").fails_with("Sign in to your ChatGPT plan");
    assert_eq!(openai.renewals(), renewals);
}

#[test]
fn a_later_sign_in_keeps_the_host_and_the_client_unless_the_account_is_new() {
    let openai = OpenAi::new();
    openai.state().withholds_plan = true;
    let (declined, first) = openai.log_in(&[], |address| address);
    declined.fails_with("the use of your plan was not allowed");
    openai.state().withholds_plan = false;
    let (allowed, second) = openai.log_in(&[], |address| address);
    allowed.succeeds();
    assert_eq!(["client_id", "prompt"].map(|name| parameter(&second, name)), ["oaiapp_1", "consent"]);

    assert_eq!(run(&openai.home, &[], &["logout"]).succeeds().stdout, "Signed out of ChatGPT.\n");
    openai.state().user = "second";
    let (refused, third) = openai.log_in(&[], |address| address);
    refused.fails_with("not the account of last time");
    assert_eq!(["client_id", "prompt"].map(|name| parameter(&third, name)), ["oaiapp_1", ""]);
    let (changed, fourth) = openai.log_in(&["--new-account"], |address| address);
    assert!(changed.succeeds().stdout.contains("second@example.com"));
    assert_eq!(parameter(&first, "ext_agent_host_id"), parameter(&fourth, "ext_agent_host_id"));
    answers(&openai.home, &[], "openai-codex");
}

#[test]
fn an_answer_that_is_not_ours_is_refused_and_the_sign_in_that_works_stays() {
    let openai = OpenAi::signed_in();
    type Paste = fn(String) -> String;
    let pastes: [(Paste, &str); 5] = [
        (|address| address.replace("state=", "state=x"), "does not answer this sign-in"),
        (|address| address + "&client_id=oaiapp_9", "another client"),
        (|address| address + "&error=access_denied", "it was refused: access_denied"),
        (|address| address.replace("code=", "code=x"), "invalid_grant"),
        (|_| "yes".into(), "not an address"),
    ];
    for (paste, complaint) in pastes {
        openai.log_in(&[], paste).0.fails_with(complaint);
    }
    answers(&openai.home, &[], "openai-codex");
    openai.state().issuer = "https://elsewhere.example".into();
    openai.log_in(&[], |address| address).0.fails_with("does not belong to this sign-in");
}
