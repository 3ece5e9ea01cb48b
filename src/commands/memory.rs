//! `/memory`.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::caller::Caller;
use crate::memory::{LESSONS, Memory, Page, SUMMARY};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Document, Draft};
use crate::protocol::event::Level;

const EDIT_LIMIT: usize = 1 << 20;

pub(super) async fn run(caller: &Caller, arguments: &str) -> Result<()> {
    let memory =
        caller.services.memory().context("Memory is off. To turn it on: omp config set memory.backend local")?;
    match arguments.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["view"] => view(caller, memory).await?,
        ["edit"] | ["edit", "summary"] => edit(caller, memory, SUMMARY).await?,
        ["edit", "lessons"] => edit(caller, memory, LESSONS).await?,
        ["clear" | "reset"] => clear(caller, memory).await?,
        _ => bail!("There is no /memory {arguments}. Use view, edit, edit lessons or clear."),
    }
    Ok(())
}

async fn view(caller: &Caller, memory: Arc<Memory>) -> Result<()> {
    let text = Some(memory.text()?).filter(|text| !text.is_empty());
    let document = Document {
        title: "Memory".into(),
        text: text.unwrap_or_else(|| "Nothing is remembered about this project yet.".into()),
        ..Document::default()
    }
    .with_actions(&[('e', "edit summary"), ('l', "edit lessons")]);
    match caller.events.ask(document).await {
        Some('e') => edit(caller, memory, SUMMARY).await,
        Some('l') => edit(caller, memory, LESSONS).await,
        _ => Ok(()),
    }
}

async fn edit(caller: &Caller, memory: Arc<Memory>, page: Page) -> Result<()> {
    let options = &caller.services.options;
    let events = &caller.events;
    let original = memory.read(page)?;
    let path = options.dirs.shorten(&memory.path(page));
    ensure!(caller.client.answers, "/memory edit needs a terminal. The file is {path}.");
    let draft = Draft { title: path, text: original.clone(), limit: EDIT_LIMIT, budget: Some(page.budget) };
    let Some(edited) = events.ask(draft).await.filter(|edited| *edited != original) else {
        return Ok(());
    };
    if let Some(backup) = spawn_blocking(move || memory.save(page, &original, &edited)).await?? {
        let backup = options.dirs.shorten(&backup);
        events.notice(Level::Warning, format!("The file changed while you edited it. That version is in {backup}."));
    }
    events.notice(Level::Info, "Memory saved. New sessions begin with it.");
    Ok(())
}

async fn clear(caller: &Caller, memory: Arc<Memory>) -> Result<()> {
    let question = "Delete this project's summary and lessons?".into();
    let options = [Choice::new("Delete them", ""), Choice::new("Keep them", "")];
    if !caller.client.answers || caller.events.confirm(question, options, 1).await == Some(true) {
        let store = caller.services.options.store.clone();
        spawn_blocking(move || memory.clear(&store)).await??;
        caller.events.notice(Level::Info, "Memory cleared. New sessions begin without it.");
    }
    Ok(())
}
