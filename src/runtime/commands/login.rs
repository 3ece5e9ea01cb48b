//! The first run, `/login` and `/logout`.

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::{model, panel, sandbox};
use crate::base::dialog::{Choice, Field};
use crate::base::event::{Event, Level, Mode};
use crate::config::keys;
use crate::provider::registry::{Access, Provider, StoredKeys, Verdict};
use crate::runtime::{Flow, Host, Runtime};

/// Chooses a model. If none has been named or can be found, offers to set one up; declining leaves the instructions.
pub(in crate::runtime) async fn get_ready(runtime: &mut Runtime) -> Result<()> {
    let (readiness, options) = (runtime.live.with_model().await, &runtime.host.options);
    let is_named = options.model.is_some()
        || options.api_key.is_some()
        || options.settings.get(keys::MODEL_ROLES).contains_key("default");
    if readiness.is_err() && options.mode == Mode::Terminal && !is_named {
        set_up(runtime, "Welcome. Choose a provider").await?;
    }
    runtime.live.setup().map_or(readiness, Ok)?;
    sandbox::offer(&runtime.host);
    Ok(())
}

pub(super) async fn login(runtime: &mut Runtime, name: &str) -> Result<Flow> {
    if name.is_empty() && !matches!(runtime.host.options.mode, Mode::Rpc | Mode::Acp) {
        set_up(runtime, "Log in to").await?;
        return Ok(Flow::Continue);
    }
    ensure!(
        runtime.host.options.mode == Mode::Terminal,
        "/login needs a terminal. Without one, export the provider's key."
    );
    let providers = runtime.host.registry().providers().await;
    // What was typed is not repeated, in case it is a key.
    let provider = providers.iter().find(|provider| provider.id.eq_ignore_ascii_case(name));
    connect(runtime, provider.context("That is no provider. /login alone lists them, and then asks for the key")?)
        .await?;
    Ok(Flow::Continue)
}

async fn set_up(runtime: &mut Runtime, title: &str) -> Result<()> {
    let host = runtime.host.clone();
    loop {
        let providers = host.registry().providers().await;
        let Some(picked) = panel::pick(&host, title, providers.iter().map(describe).collect(), None).await else {
            return Ok(());
        };
        if connect(runtime, &providers[picked]).await? {
            return Ok(());
        }
    }
}

fn describe(Provider { id, base_url, access }: &Provider) -> Choice {
    let state = match access {
        Access::Open(0) => format!("nothing found at {base_url}"),
        Access::Open(1) => format!("1 model at {base_url}"),
        Access::Open(count) => format!("{count} models at {base_url}"),
        Access::HasKey => "has a key".into(),
        Access::NeedsKey => "needs an API key".into(),
    };
    Choice::new(id, state)
}

/// False if the user went back before anything changed.
async fn connect(runtime: &mut Runtime, provider: &Provider) -> Result<bool> {
    let (host, Provider { id, base_url, access }) = (runtime.host.clone(), provider);
    let takes_key = match access {
        Access::Open(0) => host.registry().wants_key(id).await,
        Access::Open(_) => false,
        Access::HasKey | Access::NeedsKey => true,
    };
    if takes_key {
        let Some(key) = ask_for_key(&host, provider).await else { return Ok(false) };
        store(runtime, id, Some(key)).await?;
        host.events.notice(Level::Info, format!("The key for {id} is stored in {}.", place(&host)));
    }
    let mut models = host.registry().available().await;
    models.retain(|model| model.provider == *id);
    if models.is_empty() {
        let advice =
            format!("No models were found at {base_url}.\nStart the server, load a model, and choose it again.");
        panel::read(&host, id, advice).await;
        return Ok(false);
    }
    let usual = host.registry().select(Some(&format!("{id}/"))).await.ok().map(|usual| usual.model.selector());
    let current = runtime.live.setup().filter(|setup| setup.model.provider == *id);
    let suggested = current.map(|setup| setup.model.selector()).or(usual.clone());
    match (model::pick(&host, "Default model", &models, suggested).await, usual) {
        (Some(selector), _) => model::assign(runtime, "default", &selector).await?,
        (None, Some(usual)) if takes_key && runtime.live.setup().is_none() => model::switch(runtime, &usual).await?,
        (None, _) => return Ok(takes_key),
    }
    Ok(true)
}

async fn ask_for_key(host: &Host, Provider { id, base_url, .. }: &Provider) -> Option<String> {
    let help = format!("It is checked with {base_url} and stored in {}, for you alone to read.", place(host));
    let mut field = Field { title: format!("API key for {id}"), help, secret: true, ..Field::default() };
    let mut unchecked = None;
    loop {
        let typed = host.events.ask(|answer| Event::Input(field.clone(), answer)).await?;
        let key = typed.trim().trim_matches(['"', '\'']);
        if let Some(kept) = unchecked.take().filter(|_| key.is_empty()) {
            return Some(kept);
        }
        if key.is_empty() || !key.chars().all(|character| character.is_ascii_graphic()) {
            field.problem = "A key is one word of ASCII characters. Paste it alone.".into();
            continue;
        }
        // The field stays up meanwhile, so that a second paste cannot land in the draft, and Esc gives up.
        let waiting = Field { help: "Checking the key…".into(), problem: String::new(), ..field.clone() };
        let closed = async { while host.events.ask(|answer| Event::Input(waiting.clone(), answer)).await.is_some() {} };
        let registry = host.registry();
        let verdict = tokio::select! {
            verdict = registry.check(id, key) => verdict,
            () = closed => return None,
        };
        field.problem = match verdict {
            Verdict::Accepted => return Some(key.into()),
            Verdict::Refused(status) => format!("{id} refused that key ({status}). Paste another."),
            Verdict::Unknown(reason) => {
                unchecked = Some(key.to_owned());
                format!("The key could not be checked: {reason}.\nEnter keeps it unchecked. Or paste another.")
            }
        };
    }
}

pub(super) async fn logout(runtime: &mut Runtime, name: &str) -> Result<Flow> {
    let host = runtime.host.clone();
    let stored: Vec<_> = StoredKeys::of(&host.options.dirs).read()?.into_keys().collect();
    let elsewhere = "Keys in variables, models.yml or omp 18's agent.db are removed there.";
    let id = match stored.iter().find(|id| id.eq_ignore_ascii_case(name)) {
        Some(id) => id,
        None if !name.is_empty() => bail!("/login has stored no key for {name}. {elsewhere}"),
        None if stored.is_empty() => {
            host.events.notice(Level::Info, format!("/login has stored no key. {elsewhere}"));
            return Ok(Flow::Continue);
        }
        None => {
            let choices = stored.iter().map(|id| Choice::new(id, place(&host))).collect();
            let Some(picked) = panel::pick(&host, "Delete the key of", choices, None).await else {
                return Ok(Flow::Continue);
            };
            &stored[picked]
        }
    };
    ensure!(host.options.interactive, "/logout needs a terminal. The keys are in {}.", place(&host));
    store(runtime, id, None).await?;
    let providers = host.registry().providers().await;
    let has_other = providers.iter().any(|provider| provider.id == *id && provider.access == Access::HasKey);
    let rest = if has_other { " It still has one from a variable or from omp 18's agent.db." } else { "" };
    host.events.notice(Level::Info, format!("Deleted the stored key for {id}.{rest}"));
    Ok(Flow::Continue)
}

/// Changes a provider's stored key, and with it that of the session's model.
async fn store(runtime: &mut Runtime, id: &str, key: Option<String>) -> Result<()> {
    let (host, provider) = (runtime.host.clone(), id.to_owned());
    let keys = StoredKeys::of(&host.options.dirs);
    spawn_blocking(move || keys.write(&provider, key.as_deref())).await??;
    host.reload_registry()?;
    let Some(setup) = runtime.live.setup().filter(|setup| setup.model.provider == id) else { return Ok(()) };
    match host.registry().select(Some(&setup.model.selector())).await {
        Ok(selection) => _ = runtime.live.choose(selection.model, setup.thinking),
        Err(_) => {
            runtime.stop_work().await;
            runtime.live.forget_model();
        }
    }
    Ok(())
}

fn place(host: &Host) -> String {
    host.options.dirs.shorten(&StoredKeys::of(&host.options.dirs).path)
}
