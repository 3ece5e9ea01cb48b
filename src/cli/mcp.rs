//! `omp mcp`: the MCP servers of this folder.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::dirs::Dirs;
use crate::clients::mcp::{Pool, SignIn, Spec, State, sign_out};
use crate::discovery::Knowledge;
use crate::features::mcp::manage::{self, Action};
use crate::frontends::stdio::say;
use crate::hub::Events;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

pub async fn run(args: Args, dirs: &Dirs, knowledge: Knowledge) -> Result<ExitCode> {
    let spec = |name: &str| manage::spec(&knowledge, dirs, name);
    say(&match args.action.unwrap_or(Action::List { json: false }) {
        Action::List { json: true } => serde_json::to_string_pretty(&manage::report(&knowledge, dirs, None))?,
        Action::List { json: false } => manage::as_text(&manage::report(&knowledge, dirs, None)),
        Action::Add(addition) if addition.is_for_project() => addition.save(dirs)? + " It runs after `omp trust`.",
        Action::Add(addition) => addition.save(dirs)?,
        Action::Remove { name } => manage::remove(&knowledge, dirs, &name)?,
        Action::Enable { name } => manage::switch(&knowledge, dirs, &name, true)?,
        Action::Disable { name } => manage::switch(&knowledge, dirs, &name, false)?,
        Action::Test { name: Some(name) } => return test(&knowledge, dirs, vec![spec(&name)?]).await,
        Action::Test { name: None } => return test(&knowledge, dirs, manage::specs(&knowledge)).await,
        Action::Login { name } => {
            sign_in(&spec(&name)?, dirs).await.with_context(|| format!("Cannot sign in to {name}"))?;
            format!("Signed in to {name}.")
        }
        Action::Logout { name } => {
            let had_tokens =
                sign_out(&spec(&name)?, dirs).await.with_context(|| format!("Cannot sign out of {name}"))?;
            ensure!(had_tokens, "You are not signed in to {name}");
            format!("Signed out of {name}.")
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn test(knowledge: &Knowledge, dirs: &Dirs, specs: Vec<Spec>) -> Result<ExitCode> {
    let pool = Pool::new(dirs.clone(), Events::unheard());
    pool.configure(specs);
    pool.settle(Duration::MAX).await;
    let mut rows = manage::report(knowledge, dirs, Some(&pool));
    rows.retain(|row| pool.servers().is_empty() || pool.server(&row.name).is_some());
    let said = say(&manage::as_text(&rows));
    let all_work = pool.servers().iter().all(|server| matches!(server.state(), State::Ready(_)));
    pool.close().await;
    said.map(|()| if all_work { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn sign_in(spec: &Spec, dirs: &Dirs) -> Result<()> {
    let sign_in = SignIn::begin(spec, dirs).await?;
    let pasted = super::login::offer_page(&sign_in.page)?;
    sign_in.finish(pasted).await
}
