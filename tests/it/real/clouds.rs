//! The clouds at their real host names, behind a company's proxy and certificate authority. botocore and PyJWT check
//! what omp signs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::component;
use crate::support::home::{Home, Run};

struct Clouds {
    proxy: Child,
    port: String,
    home: Home,
}

impl Clouds {
    fn start() -> Self {
        let home = Home::new();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/real/clouds.py");
        let mut command = Command::new(component("clouds/bin/python"));
        let mut proxy = command.arg(script).arg(&home.root).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { proxy, port, home }
    }

    /// Who was let through to what, a line for each request.
    #[track_caller]
    fn accepted(&self, variables: &[(&str, &str)], model: &str) -> Vec<String> {
        let log = self.home.write(self.home.root.join("accepted"), "");
        let mut command = self.home.command(&["--no-title", "--model", model, "-p", "Grüße, 世界"]);
        command.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", self.port)).env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("NODE_EXTRA_CA_CERTS", self.home.root.join("ca.pem")).envs(variables.iter().copied());
        assert_eq!(Run::from(command.output().unwrap()).succeeds().stdout, "Answered\n");
        self.home.read(log).lines().map(String::from).collect()
    }
}

impl Drop for Clouds {
    fn drop(&mut self) {
        let _ = self.proxy.kill();
        let _ = self.proxy.wait();
    }
}

const PROFILES: &str = "[default]
region = eu-west-2

[profile admin]
region = eu-west-2
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = default

[profile work]
region = eu-west-2
sso_session = company
sso_account_id = 123456789012
sso_role_name = developer

[sso-session company]
sso_start_url = https://example.awsapps.com/start
sso_region = eu-north-1
";

#[test]
#[ignore = "needs botocore"]
fn botocore_accepts_what_is_signed_with_keys_a_role_and_single_sign_on() {
    let clouds = Clouds::start();
    let home = &clouds.home;
    home.write(home.root.join(".aws/config"), PROFILES);
    let keys = "[default]\naws_access_key_id = AKIASTATIC\naws_secret_access_key = static/secret+key\n";
    home.write(home.root.join(".aws/credentials"), keys);
    home.write(home.agent.join("models.yml"), "providers: {amazon-bedrock: {headers: {X-Team: 'two  spaces'}}}");
    let london = "bedrock-runtime.eu-west-2.amazonaws.com/anthropic/v1/messages";

    assert_eq!(clouds.accepted(&[], "amazon-bedrock"), [format!("AKIASTATIC {london}")]);
    let elsewhere = clouds.accepted(&[], "amazon-bedrock/us.anthropic.claude-opus-5-5");
    assert_eq!(elsewhere, ["AKIASTATIC bedrock-runtime.us-east-1.amazonaws.com/anthropic/v1/messages"]);
    let mantle = clouds.accepted(&[], "bedrock-mantle/openai.gpt-5.5");
    assert_eq!(mantle, ["AKIASTATIC bedrock-mantle.eu-west-2.api.aws/openai/v1/responses"]);
    let as_role = clouds.accepted(&[("AWS_PROFILE", "admin")], "amazon-bedrock");
    assert_eq!(as_role, ["AKIASTATIC sts.eu-west-2.amazonaws.com/".to_owned(), format!("ASIAROLE {london}")]);

    // What `aws sso login` left some hours ago, under the SHA-1 of the session's name.
    let token = json!({"accessToken": "old", "expiresAt": "2020-01-01T00:00:00Z", "refreshToken": "sso-refresh",
        "clientId": "c", "clientSecret": "s", "registrationExpiresAt": "2099-01-01T00:00:00Z",
        "region": "eu-north-1", "startUrl": "https://example.awsapps.com/start"});
    home.write(home.root.join(".aws/sso/cache/71b21161ffa1e6516bcc072aaf5ef38cbe85b511.json"), token.to_string());
    let portal = "sso portal.sso.eu-north-1.amazonaws.com/federation/credentials";
    let expected = ["sso oidc.eu-north-1.amazonaws.com/token", portal, &format!("ASIASSO {london}")];
    assert_eq!(clouds.accepted(&[("AWS_PROFILE", "work")], "amazon-bedrock"), expected);
}

#[test]
#[ignore = "needs PyJWT"]
fn vertex_takes_a_service_account_and_a_users_sign_in() {
    let clouds = Clouds::start();
    let models = "aiplatform.googleapis.com/v1/projects/acme/locations/global/publishers";
    let file = clouds.home.root.join("account.json");
    let variables = [("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())];
    let expected = [format!("robot@example.com {models}/anthropic/models/claude-opus-5@default:streamRawPredict")];
    assert_eq!(clouds.accepted(&variables, "google-vertex/claude-opus-5@default"), expected);

    let user = json!({"type": "authorized_user", "client_id": "gcloud", "client_secret": "client-secret",
        "refresh_token": "r", "quota_project_id": "acme"});
    clouds.home.write(&file, user.to_string());
    let call = format!("granted {models}/google/models/gemini-3.8-flash:streamGenerateContent");
    let expected = ["gcloud oauth2.googleapis.com/token", &call];
    assert_eq!(clouds.accepted(&variables, "google-vertex/gemini-3.8-flash"), expected);
}

#[test]
#[ignore = "needs the proxy's Python"]
fn azure_takes_a_service_principal() {
    let variables = [
        ("AZURE_OPENAI_RESOURCE_NAME", "acme"),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "app"),
        ("AZURE_CLIENT_SECRET", "client-secret"),
    ];
    let expected =
        ["app login.microsoftonline.com/tenant/oauth2/v2.0/token", "granted acme.openai.azure.com/openai/v1/responses"];
    assert_eq!(Clouds::start().accepted(&variables, "azure/gpt-5.5"), expected);
}
