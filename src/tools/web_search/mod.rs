//! `web_search`: asks the providers that are set up, in order, until one finds something.

mod brave;
mod exa;
mod exchange;
mod findings;
mod query;
mod searxng;
mod tavily;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::{Value, json};

use self::findings::Findings;
use self::query::Query;
use super::Workspace;
use crate::base::http::web_url;
use crate::config::{Settings, keys};
use crate::conversation::details::SearchDetails;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Access, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::provider::registry::Inherited;
use crate::secrets::Variables;

/// In the order that holds where the settings give none.
const PROVIDERS: [&dyn Provider; 4] = [&exa::Exa, &tavily::Tavily, &brave::Brave, &searxng::Searxng];
const LONGEST_WAIT_SECONDS: u64 = 300;

trait Provider: Sync {
    /// In lower case, this is its id in the settings.
    fn name(&self) -> &'static str;

    /// `None` when the user has not set it up.
    fn account(&self, setup: &Setup) -> Result<Option<Account>>;

    fn request(&self, client: &Client, account: &Account, query: &Query, settings: &Settings) -> RequestBuilder;

    fn findings(&self, reply: &Value) -> Result<Findings>;

    /// What to do about a refusal.
    fn advice(&self, status: StatusCode) -> Option<&'static str>;
}

/// Where to ask, and as whom.
struct Account {
    url: Url,
    user: Option<String>,
    /// A key, a token or the user's password; empty for none.
    secret: String,
}

impl Account {
    fn new(base: &str, path: &str, secret: String) -> Result<Self> {
        // The address is not quoted, since it may hold a password.
        let mut url = web_url(base).context("its address is not an http:// or https:// URL")?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/').trim_end_matches(path)));
        ensure!(!secret.contains(char::is_control), "its key holds a line break or another control character");
        Ok(Self { url, user: None, secret })
    }
}

/// The places where a user keeps keys and addresses. None is a file of an untrusted project.
struct Setup<'a> {
    settings: &'a Settings,
    variables: Variables,
    inherited: Inherited,
}

impl Setup<'_> {
    /// The account of a service whose variables are `<PREFIX>_API_KEY` and `<PREFIX>_BASE_URL`.
    fn hosted(&self, prefix: &str, base: &str, path: &str) -> Result<Option<Account>> {
        let key = self.variables.get(&format!("{prefix}_API_KEY"));
        let key = key.or_else(|| self.inherited.key(&prefix.to_lowercase()).map(str::to_owned));
        let base = self.variables.get(&format!("{prefix}_BASE_URL")).unwrap_or_else(|| base.into());
        key.map(|key| Account::new(&base, path, key.trim().into())).transpose()
    }
}

pub struct WebSearch(pub Arc<Workspace>);

#[async_trait]
impl Tool for WebSearch {
    fn name(&self) -> &str {
        "web_search"
    }

    fn description(&self) -> &str {
        include_str!("description.md")
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "required": ["query"], "properties": {
            "query": {"type": "string"},
            "recency": {"type": "string", "enum": ["day", "week", "month", "year"]},
            "limit": {"type": "integer", "description": "Sources to return: 10 by default, 20 at most"},
        }})
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn accesses(&self, _: &Arguments) -> Vec<Access> {
        vec![Access::Service]
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let query = Query::new(parse_arguments(args)?)?;
        context.cancel.run_until_cancelled(self.search(&query)).await.context("Cancelled.")?
    }
}

impl WebSearch {
    async fn search(&self, query: &Query) -> Result<ToolOutput> {
        let workspace = self.0.clone();
        let accounts = tokio::task::spawn_blocking(move || accounts(&workspace)).await??;
        let mut notes = Vec::new();
        let mut any_answered = false;
        for (provider, account) in accounts {
            let name = provider.name();
            match self.ask(provider, account, query).await {
                Ok(findings) if findings.is_empty() => {
                    any_answered = true;
                    notes.push(format!("{name} found nothing."));
                }
                Ok(findings) => return Ok(findings.present(name, query, notes)),
                Err(error) => notes.push(format!("{name} failed: {error:#}")),
            }
        }
        ensure!(any_answered, notes.join("\n"));
        let output = ToolOutput::text(format!("{}\nTry fewer or other words.", notes.join("\n")));
        Ok(output.with_details(json!(SearchDetails { summary: "nothing found".into(), useless: true })))
    }

    async fn ask(&self, provider: &dyn Provider, account: Result<Account>, query: &Query) -> Result<Findings> {
        let account = account?;
        let settings = &self.0.settings;
        let seconds = settings.get(keys::WEB_SEARCH_TIMEOUT_SECONDS).min(LONGEST_WAIT_SECONDS);
        let asking = exchange::ask(provider, &account, query, settings);
        let answer = tokio::time::timeout(Duration::from_secs(seconds), asking).await;
        answer.map_err(|_| anyhow!("no answer in {seconds} s (providers.webSearchTimeoutSeconds)"))?
    }
}

/// The providers to try, in order. This may block.
fn accounts(workspace: &Workspace) -> Result<Vec<(&'static dyn Provider, Result<Account>)>> {
    let settings = &*workspace.settings;
    let mut warnings = Vec::new();
    let variables = Variables::load(&workspace.dirs, &mut warnings);
    let setup = Setup { settings, variables, inherited: Inherited::of(&workspace.dirs) };
    let order = settings.get(keys::WEB_SEARCH_ORDER);
    let excluded = settings.get(keys::WEB_SEARCH_EXCLUDE);
    let place = |ids: &[String], name: &str| ids.iter().position(|id| id.trim().eq_ignore_ascii_case(name));
    let allowed = PROVIDERS.into_iter().filter(|provider| place(&excluded, provider.name()).is_none());
    let mut accounts: Vec<_> =
        allowed.filter_map(|provider| Some((provider, provider.account(&setup).transpose()?))).collect();
    accounts.sort_by_key(|(provider, _)| place(&order, provider.name()).unwrap_or(usize::MAX));
    if accounts.is_empty() {
        if !excluded.is_empty() {
            warnings.push(format!("providers.webSearchExclude rules out {}.", excluded.join(", ")));
        }
        let advice = "No search provider is set up. The user can put BRAVE_API_KEY, TAVILY_API_KEY or EXA_API_KEY in \
            ~/.omp/agent/.env, or SEARXNG_ENDPOINT for a SearXNG server; no restart is needed. \
            Until then, `read` still fetches a URL that you know.";
        bail!("{}", format!("{advice}\n{}", warnings.join("\n")).trim_end());
    }
    Ok(accounts)
}
