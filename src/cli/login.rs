//! `omp login` and `omp logout`: a ChatGPT plan, without a session.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use crate::base::dirs::Dirs;
use crate::base::redirect::open_page;
use crate::base::text::inert;
use crate::config::{self, Settings, keys};
use crate::frontends::stdio::say;
use crate::provider::registry::Registry;
use crate::provider::services::{Machine, chatgpt};
use crate::secrets::Variables;

#[derive(clap::Args)]
pub struct Provider {
    /// openai-codex, the default. Keys and clouds are set up with /login in a session
    provider: Option<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    provider: Provider,
    /// Use another account or workspace than last time
    #[arg(long)]
    new_account: bool,
}

impl Provider {
    fn machine(&self, dirs: &Dirs) -> Result<Machine> {
        // What was typed is not repeated, in case it is a key.
        ensure!(
            self.provider.as_deref().is_none_or(chatgpt::is_named),
            "This command is for a ChatGPT plan. For other providers use /login or /logout in a session. To send the \
             words as a prompt, put `--` before them"
        );
        Ok(Machine { variables: Arc::new(Variables::load(dirs, &mut Vec::new())), dirs: dirs.clone() })
    }
}

pub async fn log_in(args: Args, dirs: &Dirs, settings: &Settings) -> Result<()> {
    let machine = args.provider.machine(dirs)?;
    let sign_in = async {
        let attempt = chatgpt::Attempt::begin(&machine, args.new_account).await?;
        let pasted = offer_page(&attempt.page)?;
        attempt.finish(pasted).await
    };
    say(&inert(&sign_in.await.context("Cannot sign in to ChatGPT")?))?;
    let provider = chatgpt::PROVIDER.id;
    // Plans differ in their models.
    Registry::load(dirs, settings, None)?.0.refresh_provider(provider).await;
    if settings.get(keys::MODEL_ROLES).contains_key("default") {
        return say(&format!("Use it with `omp --model {provider}`, or choose a default with /model roles."));
    }
    config::save(dirs, &format!("{}.default", keys::MODEL_ROLES.name), provider.into())?;
    say("It is now your default. /model roles changes that.")
}

pub async fn log_out(provider: Provider, dirs: &Dirs) -> Result<()> {
    let outcome = chatgpt::sign_out(&provider.machine(dirs)?).await?;
    say(&inert(outcome.as_deref().unwrap_or("You are not signed in to ChatGPT.")))
}

/// Shows and opens the page of a sign-in. Gives the address that the user pastes, if they ever do.
pub(super) fn offer_page(page: &Url) -> Result<impl Future<Output = Option<String>> + use<>> {
    say(&format!("Agree on this page:\n{page}"))?;
    say("If your browser is on another machine, paste the address that it ends at.")?;
    open_page(page);
    Ok(async {
        let read = || std::io::stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty());
        match tokio::task::spawn_blocking(read).await {
            Ok(Some(line)) => Some(line),
            _ => std::future::pending().await,
        }
    })
}
