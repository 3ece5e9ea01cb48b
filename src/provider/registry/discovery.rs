//! Asking a server which models it has, and what their real windows are.

use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::join_all;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Url};
use serde_json::{Map, Value, json};

use super::file::{DiscoverySpec, ModelSpec};
use crate::base::http::body_within;
use crate::provider::Model;
use crate::provider::api::ollama::NATIVE_KEY;
use crate::provider::api::plain_request;
use crate::provider::exchange::send;
use crate::provider::fault::Fault;
use crate::provider::quirks::Vendor;
use crate::secrets::Variables;

/// A closed port fails at once, so these only bound a server that hangs.
const LOCAL_LIMIT: Duration = Duration::from_secs(2);
const REMOTE_LIMIT: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: usize = 16 << 20;
const LOAD_LIMIT: Duration = Duration::from_mins(10);
/// What Ollama loads on a machine with less than 24 GB of video memory. It hardly holds an agent's first request.
const OLLAMA_SMALL_WINDOW: u64 = 4096;
/// What we ask for instead: Ollama's own default on the next larger machines.
const OLLAMA_USUAL_WINDOW: NonZeroU64 = NonZeroU64::new(32_768).expect("not zero");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Ollama,
    LlamaCpp,
    LmStudio,
    /// OpenAI's list of models.
    List,
    /// The same list, where each model names the APIs that serve it.
    Proxy,
}

pub struct Discovery {
    pub kind: Kind,
    limit: Option<Duration>,
    inject_v1: bool,
    ollama_window: Option<NonZeroU64>,
}

impl Discovery {
    pub fn new(kind: Kind, variables: &Variables) -> Self {
        let ollama_window = variables.get("OLLAMA_CONTEXT_LENGTH").and_then(|tokens| tokens.parse().ok());
        Self { kind, limit: None, inject_v1: true, ollama_window }
    }

    pub fn configured(spec: &DiscoverySpec, variables: &Variables) -> Result<Self> {
        let kind = match &*spec.r#type.to_lowercase() {
            "ollama" => Kind::Ollama,
            "llama.cpp" => Kind::LlamaCpp,
            "lm-studio" => Kind::LmStudio,
            "openai-models-list" | "litellm" => Kind::List,
            "proxy" => Kind::Proxy,
            other => bail!(
                "`{other}` is no kind of discovery. Use ollama, llama.cpp, lm-studio, openai-models-list or proxy"
            ),
        };
        let limit = spec.timeout_ms.map(|millis| Duration::from_millis(millis.get()));
        Ok(Self { limit, inject_v1: spec.inject_v1.unwrap_or(true), ..Self::new(kind, variables) })
    }

    fn server<'a>(&self, access: &'a Model) -> Server<'a> {
        let base = access.base_url.split('?').next().unwrap_or_default().trim_end_matches('/');
        Server {
            // These lists are OpenAI's, whichever API the models speak.
            access: Model { account: access.account.clone().with_bearer(), ..access.clone() },
            root: if self.inject_v1 { base.trim_end_matches("/v1") } else { base },
            limit: self.limit.unwrap_or(if access.local { LOCAL_LIMIT } else { REMOTE_LIMIT }),
        }
    }

    /// Has Ollama load the model, since only then does it tell which window it is set up to give. If that fails, the
    /// request that follows will say why.
    pub async fn load(&self, model: &Model) {
        if model.compat[NATIVE_KEY] != true || self.ollama_window.is_some() {
            return;
        }
        let server = self.server(model);
        let Ok(running) = server.ask("/api/ps", None).await else { return };
        if !items(&running["models"]).any(|loaded| loaded["name"] == *model.id) {
            let nothing = json!({"model": model.id, "messages": [], "shift": false});
            let _ = Server { limit: LOAD_LIMIT, ..server }.ask("/api/chat", Some(nothing)).await;
        }
    }

    /// The server's models, best first. `access` holds its address, key and headers.
    pub async fn run(&self, access: &Model) -> Result<Vec<ModelSpec>> {
        let server = self.server(access);
        if self.kind == Kind::List
            && Vendor::of(access) == Vendor::Ollama
            && let Ok(models) = ollama(&server, self.ollama_window).await
        {
            return Ok(models);
        }
        match self.kind {
            Kind::Ollama => ollama(&server, self.ollama_window).await,
            Kind::LlamaCpp => llama_cpp(&server).await,
            Kind::LmStudio => lm_studio(&server).await,
            Kind::List | Kind::Proxy => {
                let list = server.ask(if self.inject_v1 { "/v1/models" } else { "/models" }, None).await?;
                let with_api = |item: &Value| {
                    let anthropic = self.kind == Kind::Proxy && has(&item["supported_endpoint_types"], "anthropic");
                    Some(ModelSpec { api: anthropic.then(|| "anthropic-messages".into()), ..listed(item)? })
                };
                Ok(items(&list["data"]).filter_map(with_api).collect())
            }
        }
    }
}

struct Server<'a> {
    access: Model,
    root: &'a str,
    limit: Duration,
}

impl Server<'_> {
    async fn ask(&self, path: &str, body: Option<Value>) -> Result<Value> {
        let url = Url::parse(&format!("{}{path}", self.root))?;
        let said = |fault: Fault| anyhow!(fault.message);
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = plain_request(method, url, &self.access).map_err(said)?;
        if let Some(body) = body {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            *request.body_mut() = Some(body.to_string().into());
        }
        *request.timeout_mut() = Some(self.limit);
        let response = send(request, &self.access).await.map_err(said)?.error_for_status()?;
        let bytes = body_within(ANSWER_LIMIT, response).await?;
        let bytes = bytes.with_context(|| format!("the answer is over {} MiB", ANSWER_LIMIT >> 20))?;
        serde_json::from_slice(&bytes).ok().context("the answer is not a list of models")
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn has(list: &Value, word: &str) -> bool {
    items(list).any(|item| item == word)
}

fn count(value: &Value) -> Option<NonZeroU64> {
    NonZeroU64::new(value.as_u64()?)
}

fn input(vision: bool) -> Option<Vec<String>> {
    Some(vec![if vision { "image" } else { "text" }.into()])
}

/// An item of an OpenAI-style list, with its window under any of the names that servers give it.
fn listed(item: &Value) -> Option<ModelSpec> {
    let id = item["id"].as_str().filter(|id| !id.is_empty() && !id.contains("embed"))?;
    let names = ["/meta/n_ctx", "/loaded_context_length", "/max_model_len", "/context_length", "/max_context_length"];
    let context_window = names.iter().find_map(|name| count(item.pointer(name)?));
    Some(ModelSpec { id: id.into(), context_window, ..ModelSpec::default() })
}

async fn llama_cpp(server: &Server<'_>) -> Result<Vec<ModelSpec>> {
    let list = server.ask("/v1/models", None).await?;
    let props = server.ask("/props", None).await.unwrap_or_default();
    let thinks = props["chat_template"]
        .as_str()
        .is_some_and(|text| text.contains("<think>") || text.contains("reasoning_effort"));
    let describe = |spec: ModelSpec| ModelSpec {
        context_window: spec.context_window.or(count(&props["default_generation_settings"]["n_ctx"])),
        input: input(props["modalities"]["vision"] == true),
        reasoning: Some(thinks),
        ..spec
    };
    Ok(items(&list["data"]).filter_map(listed).map(describe).collect())
}

async fn lm_studio(server: &Server<'_>) -> Result<Vec<ModelSpec>> {
    // Only its own API tells windows, but other servers are often put in its place.
    let (own, common) = tokio::join!(server.ask("/api/v0/models", None), server.ask("/v1/models", None));
    let list = own.ok().filter(|list| list["data"].is_array()).map_or(common, Ok)?;
    let mut models: Vec<_> = items(&list["data"]).filter(|item| item["type"] != "embeddings").collect();
    models.sort_by_key(|item| item["state"] != "loaded");
    let describe = |item: &Value| Some(ModelSpec { input: input(item["type"] == "vlm"), ..listed(item)? });
    Ok(models.into_iter().filter_map(describe).collect())
}

async fn ollama(server: &Server<'_>, default_window: Option<NonZeroU64>) -> Result<Vec<ModelSpec>> {
    let tags = server.ask("/api/tags", None).await?;
    let names: Vec<_> = items(&tags["models"]).filter_map(|model| model["name"].as_str()).collect();
    let details = join_all(names.iter().map(|name| server.ask("/api/show", Some(json!({"model": name})))));
    let (running, details) = tokio::join!(server.ask("/api/ps", None), details);
    let running = running.unwrap_or_default();
    let mut models = Vec::new();
    for (name, details) in names.into_iter().zip(details) {
        let details = details.unwrap_or_default();
        let can = |ability| has(&details["capabilities"], ability);
        if details["capabilities"].is_array() && !can("completion") {
            continue;
        }
        let loaded = items(&running["models"]).find(|model| model["name"] == name);
        let parameters = details["parameters"].as_str().unwrap_or_default();
        let configured = parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let info = &details["model_info"];
        let trained =
            info["general.architecture"].as_str().and_then(|kind| count(&info[format!("{kind}.context_length")]));
        let is_in_cloud = details["remote_host"].is_string() || server.root.ends_with("//ollama.com");
        // A larger window than the smallest default was somebody's choice, or suits the machine.
        let chosen = loaded.and_then(|model| count(&model["context_length"]));
        let chosen = chosen.filter(|window| window.get() > OLLAMA_SMALL_WINDOW);
        let wanted = configured.or(default_window).or(chosen).unwrap_or(OLLAMA_USUAL_WINDOW);
        let spec = ModelSpec {
            id: name.into(),
            context_window: if is_in_cloud { trained } else { Some(trained.map_or(wanted, |most| most.min(wanted))) },
            compat: (!is_in_cloud).then(|| Map::from_iter([(NATIVE_KEY.into(), true.into())])),
            reasoning: Some(can("thinking")),
            input: input(can("vision")),
            ..ModelSpec::default()
        };
        models.push(((!can("tools"), loaded.is_none()), spec));
    }
    models.sort_by_key(|(rank, _)| *rank);
    Ok(models.into_iter().map(|(_, spec)| spec).collect())
}
