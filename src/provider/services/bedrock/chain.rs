//! The AWS credential chain, and signing a request with what it gives.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::default_provider::region::DefaultRegionChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use jiff::Timestamp;
use reqwest::Url;
use reqwest::header::HeaderName;

use super::{Endpoint, USUAL_REGION};
use crate::base::http::{body_within, client_for};
use crate::provider::account::{Credential, Issuer, Signer, header_value};
use crate::provider::services::Machine;
use crate::secrets;

/// Long enough for a `credential_process` that opens a browser.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const REQUEST_LIMIT: Duration = Duration::from_secs(20);
const ANSWER_LIMIT: usize = 1 << 20;

/// Whether the chain has anything to go on. Without a sign it would only wait for a metadata service that is not there.
pub(super) fn has_signs(machine: &Machine) -> bool {
    let variables = [
        "AWS_ACCESS_KEY_ID",
        "AWS_PROFILE",
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    ];
    machine.first_of(&variables).is_some()
        || machine.is_on("AWS_BEDROCK_SKIP_AUTH")
        || [".aws/credentials", ".aws/config"].iter().any(|file| machine.dirs.home.join(file).exists())
        || is_in_ec2(machine)
}

fn is_in_ec2(machine: &Machine) -> bool {
    !machine.is_on("AWS_EC2_METADATA_DISABLED")
        && (machine.has_firmware("sys_vendor", "Amazon EC2") || machine.has_firmware("bios_version", "amazon"))
}

/// From variables, else the profile, else the machine's own place in EC2.
pub(super) async fn configured_region(machine: &Machine) -> Option<String> {
    if let Some(region) = machine.first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]) {
        return Some(region);
    }
    let profile = machine.first_of(&["AWS_PROFILE"]).unwrap_or("default".into());
    let region = match is_in_ec2(machine) {
        true => DefaultRegionChain::builder().profile_name(&profile).build().region().await,
        false => {
            let files = ProfileFileRegionProvider::builder().configure(&configuration()).profile_name(profile).build();
            ProvideRegion::region(&files).await
        }
    };
    region.map(|region| region.to_string())
}

fn configuration() -> ProviderConfig {
    let client = http_client_fn(|_, _| SharedHttpConnector::new(OurClient));
    ProviderConfig::without_region().with_behavior_version(Some(BehaviorVersion::latest())).with_http_client(client)
}

pub(super) struct Chain {
    pub machine: Machine,
    pub endpoint: Endpoint,
}

#[async_trait]
impl Issuer for Chain {
    async fn issue(&self, _refused: Option<&Credential>) -> Result<Credential> {
        let region = configured_region(&self.machine).await.unwrap_or(USUAL_REGION.into());
        let keys = self.keys(&region).await?;
        secrets::learn_variable("AWS_SECRET_ACCESS_KEY", keys.secret_access_key());
        secrets::learn_variable("AWS_SESSION_TOKEN", keys.session_token().unwrap_or_default());
        Ok(Credential {
            secret: format!("{} {}", keys.secret_access_key(), keys.session_token().unwrap_or_default()),
            expires: keys.expiry().and_then(|expiry| Timestamp::try_from(expiry).ok()),
            signer: Some(Box::new(SigV4 { keys, region, endpoint: self.endpoint })),
        })
    }

    fn noun(&self) -> &'static str {
        "AWS credentials"
    }
}

impl Chain {
    /// The chain is built anew each time, so it reads what `aws sso login` has written since.
    async fn keys(&self, region: &str) -> Result<Credentials> {
        let variable = |name| self.machine.first_of(&[name]);
        // omp 18's switch for a gateway that signs requests itself.
        if self.machine.is_on("AWS_BEDROCK_SKIP_AUTH") {
            return Ok(Credentials::new("none", "none", None, None, "gateway"));
        }
        // The library reads the process's own variables, and not the user's `.env` files.
        if let (Some(id), Some(secret)) = (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")) {
            return Ok(Credentials::new(id, secret, variable("AWS_SESSION_TOKEN"), None, "variables"));
        }
        let profile = variable("AWS_PROFILE");
        let mut chain =
            DefaultCredentialsChain::builder().configure(configuration()).region(Region::new(region.to_owned()));
        if let Some(profile) = &profile {
            chain = chain.profile_name(profile);
        }
        let chain = chain.build().await;
        let keys = tokio::time::timeout(TIME_LIMIT, chain.provide_credentials()).await;
        let keys = keys.ok().with_context(|| format!("none came within {} seconds", TIME_LIMIT.as_secs()))?;
        keys.map_err(|error| {
            let error = anyhow!(error);
            let reason = error.root_cause().to_string();
            let option = profile.map(|profile| format!(" --profile {profile}")).unwrap_or_default();
            let reason = reason.trim().trim_end_matches('.');
            anyhow!("{reason}. Run `aws sso login{option}` or `aws configure{option}`, or set AWS_BEARER_TOKEN_BEDROCK")
        })
    }
}

struct SigV4 {
    keys: Credentials,
    /// These two serve for a gateway, whose host names neither.
    region: String,
    endpoint: Endpoint,
}

impl Signer for SigV4 {
    fn sign(&self, request: &mut reqwest::Request) -> Result<()> {
        let named = request.url().host_str().and_then(Endpoint::of_host);
        let (endpoint, region) = named.unwrap_or((self.endpoint, &self.region));
        let identity = self.keys.clone().into();
        let parameters = v4::SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(if endpoint == Endpoint::Mantle { "bedrock-mantle" } else { "bedrock" })
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signable = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)?;
        let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
        for (name, value) in instructions.headers() {
            request.headers_mut().insert(HeaderName::try_from(name)?, header_value(value, "AWS credential")?);
        }
        Ok(())
    }
}

/// Sends the chain's own requests, to SSO, STS and the machine's metadata, through our proxies and certificates.
#[derive(Debug)]
struct OurClient;

impl HttpConnector for OurClient {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(async { exchange(request).await.map_err(|error| ConnectorError::io(error.into())) })
    }
}

async fn exchange(request: HttpRequest) -> Result<HttpResponse> {
    let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
    let mut request = reqwest::Request::try_from(request)?;
    *request.timeout_mut() = Some(REQUEST_LIMIT);
    // Only the machine's own services are spoken to without TLS, and a proxy could not reach those.
    let like = if request.url().scheme() == "http" { Url::parse("http://localhost")? } else { request.url().clone() };
    let response = client_for(&like).await?.execute(request).await?;
    let mut answer = http::Response::new(SdkBody::empty());
    *answer.status_mut() = response.status();
    *answer.headers_mut() = response.headers().clone();
    *answer.body_mut() = body_within(ANSWER_LIMIT, response).await?.context("the answer is too large")?.into();
    Ok(answer.try_into()?)
}
