//! Cloudflare's AI Gateway, whose address holds an account and a gateway, and then the model's maker.

use anyhow::{Context, Result};
use async_trait::async_trait;
use reqwest::header::HeaderName;
use serde_json::json;

use super::{Machine, Service, SignIn, add_compat, check_label};
use crate::provider::account::Place;
use crate::provider::registry::Hosted;
use crate::provider::{Api, Model};

pub const PROVIDER: Hosted = Hosted {
    id: "cloudflare-ai-gateway",
    api: Api::Chat,
    base_url: "https://gateway.ai.cloudflare.com/v1",
    key_variables: &["CLOUDFLARE_AI_GATEWAY_API_KEY"],
    url_variable: "CLOUDFLARE_AI_GATEWAY_BASE_URL",
    default: "anthropic/claude-opus-5.6",
    service: Some(&Cloudflare),
};

struct Cloudflare;

#[async_trait]
impl Service for Cloudflare {
    fn sign_in(&self) -> SignIn {
        SignIn { name: None, address: None, advice: "Set CLOUDFLARE_AI_GATEWAY_API_KEY, or use /login" }
    }

    /// In the API's own header it would be taken for the maker's key, and passed on.
    fn key_place(&self) -> Option<Place> {
        Some(Place::BearerIn(HeaderName::from_static("cf-aig-authorization")))
    }

    fn lists_models(&self) -> bool {
        false
    }

    fn describe(&self, model: &mut Model) {
        model.api = match model.id.split_once('/') {
            Some(("anthropic", _)) => Api::Messages,
            Some(("openai", _)) => Api::Responses,
            _ => Api::Chat,
        };
    }

    async fn route(&self, model: &mut Model, _has_key: bool, machine: &Machine) -> Result<()> {
        let mut root = model.base_url.trim().trim_end_matches('/').to_owned();
        if root.ends_with("/v1") {
            for name in ["CLOUDFLARE_ACCOUNT_ID", "CLOUDFLARE_GATEWAY_ID"] {
                let id =
                    machine.first_of(&[name]).with_context(|| format!("{} has no address. Set {name}", PROVIDER.id))?;
                check_label("an id at Cloudflare", &id.replace('_', "-"))?;
                root = format!("{root}/{id}");
            }
        }
        let (path, id) = match (model.api, model.id.split_once('/')) {
            (Api::Messages, Some((_, id))) => ("anthropic", id.replace('.', "-")),
            (Api::Responses, Some((_, id))) => ("openai", id.into()),
            _ => ("compat", model.id.clone()),
        };
        model.base_url = format!("{root}/{path}");
        add_compat(model, json!({"extraBody": {"model": id}}));
        Ok(())
    }
}
