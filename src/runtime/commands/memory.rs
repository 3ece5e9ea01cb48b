//! `/memory`.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;

use crate::memory::{LESSONS, Memory, Page, SUMMARY};
use crate::protocol::dialog::{Choice, Document, Draft};
use crate::protocol::event::{Event, Level};
use crate::runtime::{Flow, Host, Runtime};

const EDIT_LIMIT: usize = 1 << 20;

pub(super) async fn run(runtime: &mut Runtime, arguments: &str) -> Result<Flow> {
    let host = &*runtime.host;
    let memory = host.memory().context("Memory is off. To turn it on: omp config set memory.backend local")?;
    match arguments.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["view"] => view(host, memory).await?,
        ["edit"] | ["edit", "summary"] => edit(host, memory, SUMMARY).await?,
        ["edit", "lessons"] => edit(host, memory, LESSONS).await?,
        ["clear" | "reset"] => clear(host, memory).await?,
        _ => bail!("There is no /memory {arguments}. Use view, edit, edit lessons or clear."),
    }
    Ok(Flow::Continue)
}

async fn view(host: &Host, memory: Arc<Memory>) -> Result<()> {
    let text = Some(memory.text()?).filter(|text| !text.is_empty());
    let document = Document {
        title: "Memory".into(),
        text: text.unwrap_or_else(|| "Nothing is remembered about this project yet.".into()),
        actions: vec![('e', "edit summary"), ('l', "edit lessons")],
        ..Document::default()
    };
    match host.events.ask(|answer| Event::Read(document, answer)).await {
        Some('e') => edit(host, memory, SUMMARY).await,
        Some('l') => edit(host, memory, LESSONS).await,
        _ => Ok(()),
    }
}

async fn edit(host: &Host, memory: Arc<Memory>, page: Page) -> Result<()> {
    let Host { options, events, .. } = host;
    let (original, path) = (memory.read(page)?, options.dirs.shorten(&memory.path(page)));
    ensure!(options.interactive, "/memory edit needs a terminal. The file is {path}.");
    let draft = Draft { title: path, text: original.clone(), limit: EDIT_LIMIT, budget: Some(page.budget) };
    let Some(edited) = events.ask(|answer| Event::Edit(draft, answer)).await.filter(|edited| *edited != original)
    else {
        return Ok(());
    };
    if let Some(backup) = spawn_blocking(move || memory.save(page, &original, &edited)).await?? {
        let backup = options.dirs.shorten(&backup);
        events.notice(Level::Warning, format!("The file changed while you edited it. That version is in {backup}."));
    }
    events.notice(Level::Info, "Memory saved. New sessions begin with it.");
    Ok(())
}

async fn clear(host: &Host, memory: Arc<Memory>) -> Result<()> {
    let question = "Delete this project's summary and lessons?".into();
    let options = [Choice::new("Delete them", ""), Choice::new("Keep them", "")];
    if !host.options.interactive || host.events.confirm(question, options, 1).await == Some(true) {
        let store = host.options.store.clone();
        spawn_blocking(move || memory.clear(&store)).await??;
        host.events.notice(Level::Info, "Memory cleared. New sessions begin without it.");
    }
    Ok(())
}
