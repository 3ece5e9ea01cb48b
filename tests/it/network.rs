//! Proxies for plain HTTP, where the scripted server can be the proxy. `real/network.rs` has TLS and SOCKS.

use serde_json::json;

use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Server};

/// Asks a model at `url`, with these variables.
pub fn ask(home: &Home, url: &str, variables: &[(&str, &str)]) -> Run {
    let provider = json!({"baseUrl": url, "api": "openai-completions", "apiKey": "test-key", "models": [{"id": "m"}]});
    home.write(home.agent.join("models.yml"), json!({"providers": {"my-corp": provider}}).to_string());
    home.configure("retry: {baseDelayMs: 1}");
    home.command(&["--model", "my-corp/m", "-p", "hi"]).envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn a_proxy_comes_from_any_variable_or_the_users_files_but_not_the_projects() {
    let home = Home::new();
    let proxy = Server::new(|_| Reply::text("Hi."));
    let nowhere = "http://127.0.0.1:0";
    home.write(".env", format!("PI_PROXY={nowhere}"));
    for name in ["PI_PROXY_MY_CORP", "PI_PROXY", "http_proxy", "ALL_PROXY"] {
        ask(&home, "http://gateway.test", &[(name, &proxy.url()), ("all_proxy", nowhere)]).succeeds();
    }
    home.write(home.agent.join(".env"), format!("HTTP_PROXY={}\n# PI_PROXY={nowhere}", proxy.url()));
    ask(&home, "http://gateway.test", &[]).succeeds();
    assert_eq!(proxy.requests().len(), 5);
    assert!(proxy.requests().iter().all(|request| request.path.starts_with("http://gateway.test/")));

    ask(&home, &proxy.url(), &[("PI_PROXY", nowhere)]).succeeds();
}

#[test]
fn a_proxy_that_fails_is_named_without_its_password() {
    let home = Home::new();
    let proxy = Server::replying([Reply::raw(407, "text/html", "<title>Sign in</title>")]);
    let refusing = proxy.url().replace("://", "://me:hush@");
    for (value, said) in [
        (&*refusing, "(ALL_PROXY) refused the user and password"),
        ("http://me:hush@127.0.0.1:0", "the proxy http://127.0.0.1:0 (ALL_PROXY) cannot be reached"),
        ("socks5h://me:hush@127.0.0.1:0", "the proxy socks5h://127.0.0.1:0 (ALL_PROXY) cannot be reached"),
        ("gopher://me:hush@127.0.0.1:0", "ALL_PROXY is not the address of a proxy"),
    ] {
        let run = ask(&home, "http://gateway.test", &[("ALL_PROXY", value)]).fails_with(said);
        let doctor = Run::from(home.command(&["doctor"]).env("ALL_PROXY", value).output().unwrap()).stdout;
        assert!(doctor.contains("ALL_PROXY"), "{doctor}");
        let all = [run.stderr, doctor, home.read(home.root.join(".omp/logs/omp.log"))].concat();
        assert!(!all.contains("hush"), "{all}");
    }
    assert_eq!(proxy.requests().len(), 1);
}

#[test]
fn a_bad_bundle_of_authorities_is_named_at_once() {
    let home = Home::new();
    home.write("empty.pem", "nothing");
    for (value, said) in [
        ("gone.pem", "NODE_EXTRA_CA_CERTS names gone.pem, which does not exist"),
        ("empty.pem", "empty.pem, which holds no certificate"),
        (".git", ".git, which cannot be read"),
        ("-----BEGIN CERTIFICATE-----\\nAAAA", "NODE_EXTRA_CA_CERTS holds a certificate that is damaged"),
        ("-----BEGIN CERTIFICATE-----\\nAAAA\\n-----END CERTIFICATE-----", "in NODE_EXTRA_CA_CERTS is whole"),
    ] {
        let run = ask(&home, "https://127.0.0.1:0", &[("NODE_EXTRA_CA_CERTS", value)]).fails_with(said);
        assert!(!run.stderr.contains("Retrying"), "{run:#?}");
    }
}
