//! Amazon Bedrock, by an API key or the AWS credential chain. Claude speaks Messages there, and the others OpenAI's APIs.

mod chain;

use anyhow::Result;
use async_trait::async_trait;
use reqwest::StatusCode;

use self::chain::{Chain, configured_region};
use super::{Machine, Service, SignIn, Standing, check_label};
use crate::base::http::web_url;
use crate::provider::account::{Issuer, Refusal};
use crate::provider::registry::Hosted;
use crate::provider::{Api, Model, version};

pub const RUNTIME: Hosted = Hosted {
    id: "amazon-bedrock",
    api: Api::Messages,
    base_url: "https://bedrock-runtime.us-east-1.amazonaws.com",
    key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
    url_variable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    default: "global.anthropic.claude-opus-5-6",
    service: Some(&Endpoint::Runtime),
};

pub const MANTLE: Hosted = Hosted {
    id: "bedrock-mantle",
    api: Api::Responses,
    base_url: "https://bedrock-mantle.us-east-1.api.aws",
    url_variable: "AWS_BEDROCK_BASE_URL",
    default: "openai.gpt-6.2-sol",
    service: Some(&Endpoint::Mantle),
    ..RUNTIME
};

const USUAL_REGION: &str = "us-east-1";
/// For each prefix of an inference profile: how the regions that serve it begin, and the one used otherwise.
const GEOGRAPHIES: [(&str, &[&str], &str); 8] = [
    ("us", &["us-east", "us-west", "ca-"], "us-east-1"),
    ("us-gov", &["us-gov-"], "us-gov-west-1"),
    ("ca", &["ca-"], "ca-central-1"),
    ("eu", &["eu-"], "eu-west-1"),
    ("apac", &["ap-"], "ap-southeast-1"),
    ("au", &["ap-southeast-2", "ap-southeast-4", "ap-southeast-6"], "ap-southeast-2"),
    ("jp", &["ap-northeast-1", "ap-northeast-3"], "ap-northeast-1"),
    ("in", &["ap-south-"], "ap-south-1"),
];

/// Bedrock has two, with their own hosts and their own names in a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Endpoint {
    Runtime,
    Mantle,
}

impl Endpoint {
    fn origin(self, region: &str) -> String {
        match self {
            Self::Runtime if region.starts_with("cn-") => format!("https://bedrock-runtime.{region}.amazonaws.com.cn"),
            Self::Runtime if region.starts_with("eusc-") => format!("https://bedrock-runtime.{region}.amazonaws.eu"),
            Self::Runtime => format!("https://bedrock-runtime.{region}.amazonaws.com"),
            Self::Mantle => format!("https://bedrock-mantle.{region}.api.aws"),
        }
    }

    /// The endpoint and the region that a host of AWS names, also one for FIPS or inside a private network.
    fn of_host(host: &str) -> Option<(Self, &str)> {
        let mut labels = host.split('.').skip_while(|label| !label.starts_with("bedrock-"));
        let endpoint = if labels.next()?.starts_with("bedrock-mantle") { Self::Mantle } else { Self::Runtime };
        let is_region = |label: &&str| label.contains('-') && label.ends_with(|last: char| last.is_ascii_digit());
        Some((endpoint, labels.next().filter(is_region)?))
    }
}

#[async_trait]
impl Service for Endpoint {
    fn api_name(&self) -> Option<&'static str> {
        (*self == Self::Runtime).then_some("bedrock-converse-stream")
    }

    fn standing(&self, _base_url: &str, machine: &Machine) -> Standing {
        if chain::has_signs(machine) { Standing::Ambient } else { Standing::Absent }
    }

    fn issuer(&self, machine: &Machine) -> Option<Box<dyn Issuer>> {
        Some(Box::new(Chain { machine: machine.clone(), endpoint: *self }))
    }

    fn sign_in(&self) -> SignIn {
        SignIn {
            name: Some("AWS credentials"),
            address: None,
            advice: "Run `aws configure` or `aws sso login`, set AWS_BEARER_TOKEN_BEDROCK, or use /login",
        }
    }

    /// AWS answers an expired credential with 403.
    fn refusal(&self) -> Refusal {
        Refusal {
            statuses: &[StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN],
            advice: Some("Check that your AWS credentials or key are current, and may call this model in this region"),
        }
    }

    fn lists_models(&self) -> bool {
        false
    }

    /// Claude is listed once for each geography. A short name stays in that of the default model.
    fn may_guess(&self, id: &str, default: &str) -> bool {
        let geography = GEOGRAPHIES.iter().map(|(name, ..)| *name).find(|name| default.contains(&format!("/{name}.")));
        !id.contains("anthropic.") || id.split('.').next() == geography.or(Some("global"))
    }

    fn describe(&self, model: &mut Model) {
        model.api = api_of(&model.id);
    }

    async fn route(&self, model: &mut Model, _has_key: bool, machine: &Machine) -> Result<()> {
        let is_built_in = [RUNTIME.base_url, MANTLE.base_url].contains(&&*model.base_url);
        let region = if is_built_in { configured_region(machine).await } else { None };
        model.base_url = base_url(*self, model, region.as_deref())?;
        Ok(())
    }
}

fn api_of(id: &str) -> Api {
    match id {
        // An application's own profile does not say what it stands for, and most stand for Claude.
        _ if id.contains("anthropic.") || id.contains("application-inference-profile/") => Api::Messages,
        _ if version(id, "gpt").is_some() => Api::Responses,
        _ => Api::Chat,
    }
}

/// The address of the model's API. `region` is the one that the user has configured for AWS.
fn base_url(usual: Endpoint, model: &Model, region: Option<&str>) -> Result<String> {
    // A gateway may take a key in the query.
    let whole = model.base_url.trim();
    let (written, query) = whole.split_at(whole.find('?').unwrap_or(whole.len()));
    let written = written.trim_end_matches('/');
    let root = ["/anthropic/v1", "/anthropic", "/openai/v1", "/v1"].iter().find_map(|path| written.strip_suffix(path));
    let root = root.unwrap_or(written);
    let url = web_url(root);
    let named = url.as_ref().and_then(|url| Endpoint::of_host(url.host_str()?));
    let mut endpoint = named.map_or(usual, |(endpoint, _)| endpoint);
    let mut root = root.to_owned();
    // A private endpoint or a gateway is used as it is written.
    if let Some((_, written_region)) = named.filter(|(endpoint, region)| endpoint.origin(region) == root) {
        // The runtime serves GPT only through inference profiles.
        if model.api == Api::Responses && model.id.starts_with("openai.") {
            endpoint = Endpoint::Mantle;
        }
        let region = region_for(&model.id, region.unwrap_or(written_region));
        check_label("a region of AWS", region)?;
        root = endpoint.origin(region);
    }
    Ok(match model.api {
        Api::Messages => format!("{root}/anthropic{query}"),
        Api::Chat if endpoint == Endpoint::Mantle => format!("{root}/v1{query}"),
        _ => format!("{root}/openai/v1{query}"),
    })
}

/// An ARN names its region, and an inference profile is served only within its geography.
fn region_for<'a>(id: &'a str, preferred: &'a str) -> &'a str {
    if let Some(region) = id.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)).filter(|it| !it.is_empty()) {
        return region;
    }
    let prefix = id.split('.').next().unwrap_or_default();
    match GEOGRAPHIES.iter().find(|(name, ..)| *name == prefix) {
        Some((_, served, usual)) if !served.iter().any(|start| preferred.starts_with(start)) => usual,
        _ => preferred,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(provider: &Hosted, written: Option<&str>, id: &str, region: Option<&str>) -> Result<String> {
        let base_url = written.unwrap_or(provider.base_url).into();
        let model = Model { id: id.into(), api: api_of(id), base_url, ..Model::default() };
        let usual = if provider.id == MANTLE.id { Endpoint::Mantle } else { Endpoint::Runtime };
        super::base_url(usual, &model, region)
    }

    #[test]
    fn a_model_is_sent_to_a_region_and_an_api_that_serve_it() {
        let profile = "arn:aws:bedrock:eu-north-1:123456789012:application-inference-profile/a1b2";
        for (id, region, expected) in [
            ("global.anthropic.claude-opus-5-5", None, "bedrock-runtime.us-east-1.amazonaws.com/anthropic"),
            ("global.anthropic.claude-opus-5", Some("eu-west-2"), "bedrock-runtime.eu-west-2.amazonaws.com/anthropic"),
            ("us.anthropic.claude-opus-5-5", Some("us-west-2"), "bedrock-runtime.us-west-2.amazonaws.com/anthropic"),
            ("eu.anthropic.claude-opus-5-5", Some("us-west-2"), "bedrock-runtime.eu-west-1.amazonaws.com/anthropic"),
            (profile, Some("us-west-2"), "bedrock-runtime.eu-north-1.amazonaws.com/anthropic"),
            ("openai.gpt-5.5", Some("us-east-2"), "bedrock-mantle.us-east-2.api.aws/openai/v1"),
            ("us.openai.gpt-6-astra", None, "bedrock-runtime.us-east-1.amazonaws.com/openai/v1"),
            ("openai.gpt-oss-120b-1:0", None, "bedrock-runtime.us-east-1.amazonaws.com/openai/v1"),
        ] {
            assert_eq!(address(&RUNTIME, None, id, region).unwrap(), format!("https://{expected}"), "{id}");
        }
        let on_mantle = address(&MANTLE, None, "zai.glm-5", Some("eu-west-1")).unwrap();
        assert_eq!(on_mantle, "https://bedrock-mantle.eu-west-1.api.aws/v1");
        assert!(address(&RUNTIME, None, "zai.glm-5", Some("evil.example/")).is_err());
    }

    #[test]
    fn a_private_endpoint_is_used_as_written() {
        let host = "vpce-01.bedrock-runtime.eu-west-3.vpce.amazonaws.com";
        for written in [format!("https://{host}/"), format!("https://{host}/anthropic")] {
            let found = address(&RUNTIME, Some(&written), "us.anthropic.claude-opus-5-5", None).unwrap();
            assert_eq!(found, format!("https://{host}/anthropic"));
        }
        let gateway = address(&RUNTIME, Some("https://gate.example/aws?code=a"), "anthropic.claude-opus-5", None);
        assert_eq!(gateway.unwrap(), "https://gate.example/aws/anthropic?code=a");
        assert_eq!(Endpoint::of_host(host), Some((Endpoint::Runtime, "eu-west-3")));
        assert_eq!(Endpoint::of_host("bedrock-proxy.example.com"), None);
    }
}
