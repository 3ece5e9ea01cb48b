//! Setting up a company's gateway, and asking for an address.

use anyhow::Result;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::key;
use crate::base::http::web_url;
use crate::commands::caller::Caller;
use crate::commands::panel;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Field;
use crate::protocol::event::Level;
use crate::provider::Api;
use crate::provider::registry::{Registry, add_provider};

/// With the path of a call, which people copy along with the address.
const APIS: [(Api, &str, &str); 3] = [
    (Api::Chat, "/chat/completions", "OpenAI's Chat Completions, as most gateways do"),
    (Api::Messages, "/messages", "Anthropic's Messages, as a gateway for Claude Code does"),
    (Api::Responses, "/responses", "OpenAI's Responses, as a gateway for Codex does"),
];

/// A gateway that the user has described, and that is not stored yet.
pub(super) struct Gateway {
    pub id: String,
    pub key: Option<String>,
    pub fields: Value,
}

/// `None` if the user went back.
pub(super) async fn describe(caller: &Caller, taken: &[&str]) -> Result<Option<Gateway>> {
    let help = "Its address, as in https://llm.example.com/v1";
    let Some(mut url) = ask_for_address(caller, "Company gateway", help).await else { return Ok(None) };
    let path = url.path().trim_end_matches('/').to_owned();
    let api = match APIS.iter().find_map(|(api, call, _)| Some((api, path.strip_suffix(call)?))) {
        Some((&api, base)) => {
            url.set_path(base);
            api
        }
        None => {
            let choices = APIS.map(|(api, _, meaning)| Choice::new(api.name(), meaning));
            let Some(picked) = panel::pick(caller, "Which API does it speak?", choices.into(), None).await else {
                return Ok(None);
            };
            APIS[picked].0
        }
    };
    let names = std::iter::once("gateway".to_owned()).chain((2..).map(|number| format!("gateway-{number}")));
    let id = names.into_iter().find(|name| !taken.contains(&&**name)).unwrap_or_default();
    let base_url = url.as_str().trim_end_matches('/');
    let mut fields = json!({"baseUrl": base_url, "api": api.name()});
    if api == Api::Messages {
        // Some want the key as Anthropic does, and some as a bearer token.
        fields["authHeader"] = true.into();
    }

    let registry = with_provider(caller, &id, &fields)?;
    let key = match key::ask(caller, &registry, &id, base_url, key::Need::Optional).await {
        key::Answer::Key(key) => Some(key),
        key::Answer::NoKey => None,
        key::Answer::Back => return Ok(None),
    };
    if key.is_none() {
        fields["auth"] = "none".into();
    }
    if !with_provider(caller, &id, &fields)?.lists_models(&id, key.as_deref()).await {
        let help = format!("{base_url} lists no models. Give the id of one, as your company names it.");
        let field = Field { title: "Model".into(), help, ..Field::default() };
        let typed = caller.events.ask(field).await;
        let Some(model) = typed.filter(|model| !model.trim().is_empty()) else { return Ok(None) };
        fields["models"] = json!([{"id": model.trim()}]);
    }
    Ok(Some(Gateway { id, key, fields }))
}

/// The registry as it would be with these fields of a provider.
pub(super) fn with_provider(caller: &Caller, id: &str, fields: &Value) -> Result<Registry> {
    let registry = caller.services.registry();
    let mut added = registry.added().clone();
    added.insert(id.into(), fields.clone());
    Ok(registry.adding(&caller.services.options.settings, added)?.0)
}

/// Writes a provider's fields into `models.yml`.
pub(super) async fn save(caller: &Caller, id: &str, fields: Value) -> Result<()> {
    let dirs = caller.services.options.dirs.clone();
    let provider = id.to_owned();
    let path = spawn_blocking(move || add_provider(&dirs, &provider, fields)).await??;
    caller
        .events
        .notice(Level::Info, format!("The provider {id} is saved in {}.", caller.services.options.dirs.shorten(&path)));
    caller.services.reload_registry()
}

pub(super) async fn ask_for_address(caller: &Caller, title: &str, help: &str) -> Option<Url> {
    let mut field = Field { title: title.into(), help: help.into(), ..Field::default() };
    loop {
        let typed = caller.events.ask(field.clone()).await?;
        let address = typed.trim().trim_matches(['"', '\'']);
        let has_host = address.contains(['.', ':']) && !address.contains("://");
        match web_url(address).or_else(|| web_url(&format!("https://{address}")).filter(|_| has_host)) {
            Some(url) => return Some(url),
            None => field.problem = "That is not an http or https address.".into(),
        }
    }
}
