//! Azure OpenAI, by a resource's key or by Microsoft Entra.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use azure_core::credentials::{AccessToken, TokenCredential};
use azure_core::http::{ClientOptions, Transport};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions, DeveloperToolsCredential,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use jiff::Timestamp;
use reqwest::Url;
use reqwest::header::HeaderName;
use serde_json::json;

use super::{Machine, Service, SignIn, Standing, add_compat, check_label};
use crate::base::http::{client_for, web_url};
use crate::provider::account::{Credential, Issuer, Place, Refusal};
use crate::provider::registry::Hosted;
use crate::provider::{Api, Model};

pub const PROVIDER: Hosted = Hosted {
    id: "azure",
    api: Api::Responses,
    base_url: "https://RESOURCE.openai.azure.com/openai/v1",
    key_variables: &["AZURE_OPENAI_API_KEY"],
    url_variable: "AZURE_OPENAI_BASE_URL",
    default: "gpt-6.2-sol",
    service: Some(&Azure),
};

const SCOPE: &str = "https://ai.azure.com/.default";
/// The asset tag of every virtual machine in Azure.
const ASSET_TAG: &str = "7783-7084-3265-9085-8269-3286-77";
const ADDRESS_VARIABLES: [&str; 3] = [PROVIDER.url_variable, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_RESOURCE_NAME"];

struct Azure;

#[async_trait]
impl Service for Azure {
    fn api_name(&self) -> Option<&'static str> {
        Some("azure-openai-responses")
    }

    /// Only asking tells whether Entra gives a token, so a resource's address is taken as the sign.
    fn standing(&self, base_url: &str, machine: &Machine) -> Standing {
        let has_address = base_url != PROVIDER.base_url || machine.first_of(&ADDRESS_VARIABLES).is_some();
        if has_address { Standing::Ambient } else { Standing::Absent }
    }

    fn issuer(&self, machine: &Machine) -> Option<Box<dyn Issuer>> {
        Some(Box::new(Entra(machine.clone())))
    }

    fn sign_in(&self) -> SignIn {
        SignIn {
            name: Some("Microsoft Entra sign-in"),
            address: Some("The endpoint of your resource, as in https://NAME.openai.azure.com"),
            advice: "Use /login, or set AZURE_OPENAI_RESOURCE_NAME and then AZURE_OPENAI_API_KEY or run `az login`",
        }
    }

    fn refusal(&self) -> Refusal {
        let advice = "Check that the key is this resource's, or that you have its Cognitive Services OpenAI User role";
        Refusal { advice: Some(advice), ..Refusal::default() }
    }

    fn key_place(&self) -> Option<Place> {
        Some(Place::Header(HeaderName::from_static("api-key")))
    }

    /// An id is the name of one of the user's deployments, which the catalogue cannot know.
    fn may_guess(&self, _id: &str, _default: &str) -> bool {
        false
    }

    async fn route(&self, model: &mut Model, _has_key: bool, machine: &Machine) -> Result<()> {
        let address = match model.base_url == PROVIDER.base_url {
            true => machine.first_of(&ADDRESS_VARIABLES).context(
                "azure has no address. Use /login, or set AZURE_OPENAI_RESOURCE_NAME or AZURE_OPENAI_BASE_URL",
            )?,
            false => model.base_url.clone(),
        };
        model.base_url = base_url(&address, machine.first_of(&["AZURE_OPENAI_API_VERSION"]))?.into();
        let deployments = machine.first_of(&["AZURE_OPENAI_DEPLOYMENT_NAME_MAP"]).unwrap_or_default();
        let mut pairs = deployments.split(',').filter_map(|pair| pair.split_once('='));
        if let Some((_, deployment)) = pairs.find(|(id, _)| id.trim() == model.id && model.provider == PROVIDER.id) {
            add_compat(model, json!({"extraBody": {"model": deployment.trim()}}));
        }
        Ok(())
    }
}

/// From a resource's name, its endpoint, or the address of one call, which is what the portal offers for copying.
fn base_url(address: &str, version: Option<String>) -> Result<Url> {
    let mut url = match web_url(address) {
        Some(url) => url,
        None => {
            check_label("the name of an Azure resource", address)?;
            Url::parse(&format!("https://{address}.openai.azure.com"))?
        }
    };
    let path = url.path().trim_end_matches('/').to_owned();
    let call = ["/openai/deployments/", "/openai/responses", "/openai/v1/"].iter().find_map(|call| path.find(call));
    if call.is_some() || path.is_empty() {
        url.set_path(&format!("{}/openai/v1", &path[..call.unwrap_or(0)]));
        url.set_query(None);
    }
    // A dated version belongs to the API under `/openai`, and other tools leave one in the variable.
    let is_v1 = url.path().trim_end_matches('/').ends_with("/v1");
    match version.filter(|version| !is_v1 || !version.starts_with(|first: char| first.is_ascii_digit())) {
        _ if url.query().is_some() => {}
        Some(version) => _ = url.query_pairs_mut().append_pair("api-version", &version),
        None if url.path().trim_end_matches('/').ends_with("/openai") => url.set_path(&format!("{path}/v1")),
        None => {}
    }
    Ok(url)
}

struct Entra(Machine);

#[async_trait]
impl Issuer for Entra {
    async fn issue(&self, _refused: Option<&Credential>) -> Result<Credential> {
        let mut failures = Vec::new();
        for source in self.sources().await? {
            match source.get_token(&[SCOPE], None).await {
                Ok(AccessToken { token, expires_on }) => {
                    let expires = Timestamp::from_second(expires_on.unix_timestamp()).ok();
                    return Ok(Credential::new(token.secret(), expires));
                }
                Err(error) => failures.push(format!("{:#}", anyhow!(error))),
            }
        }
        // The library adds a line with a link to each failure.
        let lines = failures.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with("To troubleshoot"));
        let reasons = lines.map(|line| line.trim().trim_end_matches('.')).collect::<Vec<_>>().join(" ");
        Err(anyhow!("{reasons}. Run `az login`, or set AZURE_OPENAI_API_KEY"))
    }
}

impl Entra {
    /// An identity that variables name is the only one tried, so that its failure is not hidden by another's success.
    async fn sources(&self) -> Result<Vec<Arc<dyn TokenCredential>>> {
        let variable = |name| self.0.first_of(&[name]);
        let authority = variable("AZURE_AUTHORITY_HOST").and_then(|host| web_url(&host));
        let authority = authority.map_or_else(|| Url::parse("https://login.microsoftonline.com"), Ok)?;
        let client = Arc::new(client_for(&authority).await?.clone());
        let client_options = ClientOptions { transport: Some(Transport::new(client)), ..ClientOptions::default() };
        let client_id = variable("AZURE_CLIENT_ID");

        if let (Some(tenant), Some(id)) = (variable("AZURE_TENANT_ID"), client_id.clone()) {
            if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
                let options = ClientSecretCredentialOptions { client_options };
                return Ok(vec![ClientSecretCredential::new(&tenant, id, secret.into(), Some(options))?]);
            }
            if let Some(file) = variable("AZURE_FEDERATED_TOKEN_FILE") {
                let options = WorkloadIdentityCredentialOptions {
                    credential_options: ClientAssertionCredentialOptions { client_options },
                    client_id: Some(id),
                    tenant_id: Some(tenant),
                    token_file_path: Some(file.into()),
                };
                return Ok(vec![WorkloadIdentityCredential::new(Some(options))?]);
            }
        }
        let mut sources: Vec<Arc<dyn TokenCredential>> = vec![DeveloperToolsCredential::new(None)?];
        let is_in_azure = self.0.first_of(&["IDENTITY_ENDPOINT", "MSI_ENDPOINT"]).is_some()
            || self.0.has_firmware("chassis_asset_tag", ASSET_TAG);
        if is_in_azure {
            // The machine's own endpoint is never behind a proxy.
            let client = Arc::new(client_for(&Url::parse("http://localhost")?).await?.clone());
            let options = ManagedIdentityCredentialOptions {
                user_assigned_id: client_id.map(UserAssignedId::ClientId),
                client_options: ClientOptions { transport: Some(Transport::new(client)), ..ClientOptions::default() },
            };
            // The library refuses some kinds of host, such as Cloud Shell, where the CLI is signed in anyway.
            if let Ok(identity) = ManagedIdentityCredential::new(Some(options)) {
                sources.push(identity);
            }
        }
        Ok(sources)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_leads_to_the_responses_api() {
        let v1 = "https://acme.openai.azure.com/openai/v1";
        let dated = Some("2025-04-01-preview");
        for (address, version, expected) in [
            ("acme", None, v1),
            ("https://acme.openai.azure.com/", dated, v1),
            ("https://acme.openai.azure.com/openai", None, v1),
            ("https://acme.openai.azure.com/openai/v1/responses", None, v1),
            ("https://acme.openai.azure.com/openai/responses?api-version=2025-04-01-preview", None, v1),
            ("https://acme.openai.azure.com/openai/deployments/x/chat/completions?api-version=2024-10-21", None, v1),
            (v1, Some("preview"), "https://acme.openai.azure.com/openai/v1?api-version=preview"),
            ("https://gate.example/openai", dated, "https://gate.example/openai?api-version=2025-04-01-preview"),
            ("https://gate.example/team/llm", None, "https://gate.example/team/llm"),
        ] {
            assert_eq!(base_url(address, version.map(String::from)).unwrap().as_str(), expected, "{address}");
        }
        assert!(base_url("evil.example/#", None).is_err());
    }
}
