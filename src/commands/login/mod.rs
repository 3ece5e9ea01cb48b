//! The first run, `/login` and `/logout`.

mod browser;
mod gateway;
mod key;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio::task::spawn_blocking;

pub(super) use self::browser::offer_page;
use self::key::place;
use super::{model_choice, panel, sandbox};
use crate::commands::caller::Caller;
use crate::config::keys;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Field;
use crate::protocol::event::Level;
use crate::provider::registry::{Access, Provider, StoredKeys, why_unsupported};
use crate::provider::services::{SignIn, chatgpt};

const GATEWAY: &str = "company gateway";

/// Chooses a model. If none has been named or can be found, offers to set one up; declining leaves the instructions.
pub async fn get_ready(caller: &Caller) -> Result<()> {
    let readiness = caller.agent().with_model().await;
    let options = &caller.services.options;
    let is_named = options.model.is_some()
        || options.api_key.is_some()
        || options.settings.get(keys::MODEL_ROLES).contains_key("default");
    if readiness.is_err() && caller.client.has_terminal && !is_named {
        set_up(caller, "Welcome. Choose a provider").await?;
    }
    caller.agent().setup().map_or(readiness, Ok)?;
    sandbox::offer(caller);
    Ok(())
}

pub(super) async fn login(caller: &Caller, name: &str) -> Result<()> {
    if name.is_empty() && !caller.client.is_relay() {
        caller.services.reload_registry()?;
        set_up(caller, "Log in to").await?;
        return Ok(());
    }
    ensure!(caller.client.has_terminal, "/login needs a terminal. Without one, export the provider's key.");
    caller.services.reload_registry()?;
    let providers = caller.services.registry().providers().await;
    let name = if chatgpt::is_named(name) { chatgpt::PROVIDER.id } else { name };
    // What was typed is not repeated, in case it is a key.
    let is_part = |provider: &&Provider| provider.id.split('-').any(|word| word.eq_ignore_ascii_case(name));
    let exact = providers.iter().find(|provider| provider.id.eq_ignore_ascii_case(name));
    let Some(provider) = exact.or_else(|| providers.iter().find(is_part)) else {
        let advice = "That is no provider. /login alone lists them, and then asks for the key";
        bail!(why_unsupported(name).unwrap_or(advice.into()));
    };
    connect(caller, provider).await?;
    Ok(())
}

async fn set_up(caller: &Caller, title: &str) -> Result<()> {
    loop {
        let providers = caller.services.registry().providers().await;
        // `None` is the row for a gateway, which follows the clouds.
        let mut rows: Vec<_> = providers.iter().map(Some).collect();
        let last_cloud = providers.iter().rposition(|it| it.sign_in.is_some_and(|sign_in| sign_in.name.is_some()));
        rows.insert(last_cloud.map_or(rows.len(), |last| last + 1), None);
        let choices = rows.iter().map(|row| row.map_or_else(|| Choice::new(GATEWAY, "an address and a key"), describe));
        let Some(picked) = panel::pick(caller, title, choices.collect(), None).await else { return Ok(()) };
        let outcome = match rows[picked] {
            Some(provider) => connect(caller, provider).await,
            None => add_gateway(caller, &providers).await,
        };
        match outcome {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(error) => panel::read(caller, "That did not work", format!("{error:#}")).await,
        }
    }
}

fn describe(Provider { id, base_url, access, sign_in }: &Provider) -> Choice {
    if id == chatgpt::PROVIDER.id && !matches!(access, Access::Open(_)) {
        let state = if *access == Access::NeedsKey { "Continue with ChatGPT" } else { "signed in" };
        return Choice::new("ChatGPT plan", state);
    }
    let state = match (access, sign_in.and_then(|sign_in| sign_in.name)) {
        (Access::Open(0), _) => format!("nothing found at {base_url}"),
        (Access::Open(1), _) => format!("1 model at {base_url}"),
        (Access::Open(count), _) => format!("{count} models at {base_url}"),
        (Access::HasSignIn, Some(name)) => format!("can use your {name}"),
        (Access::HasKey | Access::HasSignIn, _) => "has a key".into(),
        (Access::NeedsKey, Some(name)) => format!("needs your {name} or an API key"),
        (Access::NeedsKey, None) => "needs an API key".into(),
    };
    Choice::new(id, state)
}

/// False if the user went back before anything changed.
async fn connect(caller: &Caller, provider: &Provider) -> Result<bool> {
    let Provider { id, base_url, access, sign_in } = provider;
    let is_done = match (access, sign_in) {
        (Access::Open(0), _) if caller.services.registry().wants_key(id).await => {
            take_key(caller, id, base_url).await?
        }
        (Access::Open(_), _) => return choose_model(caller, id, false).await,
        _ if id == chatgpt::PROVIDER.id => {
            let is_signed_in = browser::sign_in_to_chatgpt(caller).await?;
            if is_signed_in {
                // Plans differ in their models.
                caller.services.registry().refresh_provider(id).await;
            }
            reconnect(caller, id).await?;
            is_signed_in
        }
        (_, Some(sign_in @ SignIn { name: Some(name), .. })) => connect_cloud(caller, provider, name, sign_in).await?,
        _ => take_key(caller, id, base_url).await?,
    };
    match sign_in.and_then(|sign_in| sign_in.address) {
        _ if !is_done => Ok(false),
        Some(_) => choose_deployment(caller, id).await,
        None => choose_model(caller, id, true).await,
    }
}

async fn take_key(caller: &Caller, id: &str, base_url: &str) -> Result<bool> {
    let key::Answer::Key(key) = key::ask(caller, &caller.services.registry(), id, base_url, key::Need::Required).await
    else {
        return Ok(false);
    };
    store(caller, id, Some(key)).await?;
    Ok(true)
}

/// `name` is that of the cloud's own credentials. Nothing is saved until they work.
async fn connect_cloud(caller: &Caller, provider: &Provider, name: &str, sign_in: &SignIn) -> Result<bool> {
    let id = &provider.id;
    let mut address = None;
    if let Some(help) = sign_in.address
        && !caller.services.registry().has_address(id).await
    {
        let Some(url) = gateway::ask_for_address(caller, id, help).await else { return Ok(false) };
        address = Some(url.to_string());
    }
    let fields = json!({"baseUrl": address});
    let registry = gateway::with_provider(caller, id, &fields)?;
    let own = match provider.access {
        Access::HasKey => Choice::new("Keep the key that it has", "/logout deletes a stored one"),
        _ => Choice::new(format!("Use your {name}"), ""),
    };
    let key = match panel::pick(caller, id, vec![own, Choice::new("Paste an API key", "")], None).await {
        None => return Ok(false),
        Some(0) => registry.check_credentials(id).await.map(|()| None)?,
        Some(_) => {
            let base_url = address.as_ref().unwrap_or(&provider.base_url);
            let key::Answer::Key(key) = key::ask(caller, &registry, id, base_url, key::Need::Required).await else {
                return Ok(false);
            };
            Some(key)
        }
    };
    if address.is_some() {
        gateway::save(caller, id, fields).await?;
    }
    if key.is_some() {
        store(caller, id, key).await?;
    }
    Ok(true)
}

/// For a provider whose models have the names that the user gave them.
async fn choose_deployment(caller: &Caller, id: &str) -> Result<bool> {
    let help = "The name of the deployment to use by default, such as gpt-6.2-sol.".into();
    let field = Field { title: format!("Deployment in {id}"), help, ..Field::default() };
    let typed = caller.events.ask(field).await;
    if let Some(name) = typed.filter(|name| !name.trim().is_empty()) {
        model_choice::assign(caller, "default", &format!("{id}/{}", name.trim())).await?;
    }
    Ok(true)
}

async fn add_gateway(caller: &Caller, providers: &[Provider]) -> Result<bool> {
    let taken: Vec<_> = providers.iter().map(|provider| &*provider.id).collect();
    let Some(gateway::Gateway { id, key, fields }) = gateway::describe(caller, &taken).await? else { return Ok(false) };
    gateway::save(caller, &id, fields).await?;
    if key.is_some() {
        store(caller, &id, key).await?;
    }
    choose_model(caller, &id, true).await
}

/// Asks for the default model. `is_new` says that the provider has just been set up.
async fn choose_model(caller: &Caller, id: &str, is_new: bool) -> Result<bool> {
    let mut models = caller.services.registry().available().await;
    models.retain(|model| model.provider == id);
    let usual = caller.services.registry().select(Some(&format!("{id}/"))).await.ok().map(|usual| usual.model);
    if models.is_empty() {
        models.extend(usual.clone());
    }
    if models.is_empty() {
        let providers = caller.services.registry().providers().await;
        let base_url = providers.iter().find(|provider| provider.id == id).map_or(id, |provider| &provider.base_url);
        let advice =
            format!("No models were found at {base_url}.\nStart the server, load a model, and choose it again.");
        panel::read(caller, id, advice).await;
        return Ok(false);
    }
    let usual = usual.map(|model| model.selector());
    let current = caller.agent().setup().filter(|setup| setup.model.provider == id);
    let suggested = current.map(|setup| setup.model.selector()).or(usual.clone());
    match (model_choice::pick(caller, "Default model", &models, suggested).await, usual) {
        (Some(selector), _) => model_choice::assign(caller, "default", &selector).await?,
        (None, Some(usual)) if is_new && caller.agent().setup().is_none() => {
            model_choice::switch(caller, &usual).await?
        }
        (None, _) => return Ok(is_new),
    }
    Ok(true)
}

pub(super) async fn logout(caller: &Caller, name: &str) -> Result<()> {
    let mut stored: Vec<_> = StoredKeys::of(&caller.services.options.dirs).read()?.into_keys().collect();
    let registry = caller.services.registry();
    let plan = chatgpt::last_account(registry.machine()).filter(|last| last.is_signed_in);
    stored.extend(plan.iter().map(|_| chatgpt::PROVIDER.id.into()));
    let name = if chatgpt::is_named(name) { chatgpt::PROVIDER.id } else { name };
    let elsewhere = "Keys in variables, models.yml or omp 18's agent.db are removed there.";
    let id = match stored.iter().find(|id| id.eq_ignore_ascii_case(name)) {
        Some(id) => id,
        None if !name.is_empty() => bail!("/login has stored no key for {name}. {elsewhere}"),
        None if stored.is_empty() => {
            caller.events.notice(Level::Info, format!("/login has stored no key. {elsewhere}"));
            return Ok(());
        }
        None => {
            let choice = |id: &String| match plan.as_ref().filter(|_| id == chatgpt::PROVIDER.id) {
                Some(plan) => Choice::new(id, format!("the ChatGPT sign-in of {}", plan.email)),
                None => Choice::new(id, place(caller)),
            };
            let choices = stored.iter().map(choice).collect();
            let Some(picked) = panel::pick(caller, "Delete the key of", choices, None).await else {
                return Ok(());
            };
            &stored[picked]
        }
    };
    ensure!(caller.client.answers, "/logout needs a terminal. The keys are in {}.", place(caller));
    if id == chatgpt::PROVIDER.id
        && let Some(outcome) = chatgpt::sign_out(registry.machine()).await?
    {
        reconnect(caller, id).await?;
        caller.events.notice(Level::Info, outcome);
        return Ok(());
    }
    store(caller, id, None).await?;
    let providers = caller.services.registry().providers().await;
    let has_other = providers.iter().any(|provider| provider.id == *id && provider.access == Access::HasKey);
    let rest = if has_other { " It still has one from a variable or from omp 18's agent.db." } else { "" };
    caller.events.notice(Level::Info, format!("Deleted the stored key for {id}.{rest}"));
    Ok(())
}

/// Changes a provider's stored key. `None` deletes it.
async fn store(caller: &Caller, id: &str, key: Option<String>) -> Result<()> {
    let keys = StoredKeys::of(&caller.services.options.dirs);
    let provider = id.to_owned();
    let is_stored = key.is_some();
    spawn_blocking(move || keys.write(&provider, key.as_deref())).await??;
    if is_stored {
        caller.events.notice(Level::Info, format!("The key for {id} is stored in {}.", place(caller)));
    }
    reconnect(caller, id).await
}

/// Gives the session's model, if it is this provider's, the credentials that are stored now.
async fn reconnect(caller: &Caller, id: &str) -> Result<()> {
    caller.services.reload_registry()?;
    let Some(setup) = caller.agent().setup().filter(|setup| setup.model.provider == id) else { return Ok(()) };
    match caller.services.registry().select(Some(&setup.model.selector())).await {
        Ok(selection) => _ = caller.agent().choose(selection.model, setup.thinking),
        Err(_) => {
            let _hold = caller.handle.take_over().await;
            caller.handle.give_back();
            caller.agent().forget_model();
        }
    }
    Ok(())
}
