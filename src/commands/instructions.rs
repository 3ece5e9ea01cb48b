//! `/instructions`: the chain of context files, to read, create, edit and delete. Only a file of the chain can be reached.

use std::fs;

use anyhow::{Context, Result};

use super::caller::Caller;
use super::panel;
use crate::base::files::{self, Editable};
use crate::config::keys;
use crate::discovery::{Knowledge, Link, Status};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Document, Draft, Picker};
use crate::protocol::event::Level;
use crate::runtime::project;

pub async fn inspect(caller: &Caller) -> Result<()> {
    let dirs = &caller.services.options.dirs;
    let events = &caller.events;
    if !caller.client.answers {
        panel::show(caller, caller.agent().knowledge.chain_as_text(dirs));
        return Ok(());
    }
    loop {
        let (knowledge, _) = project::gather(&caller.services.options).await?;
        let given = |knowledge: &Knowledge| knowledge.chain.iter().map(|link| &*link.text).collect::<String>();
        let stale =
            if given(&knowledge) == given(&caller.agent().knowledge) { "" } else { " (changed; /new applies it)" };
        let links: Vec<_> = knowledge.existing().collect();
        let rows = links.iter().map(|link| Choice::new(dirs.shorten(&link.listing.path), knowledge.facts(link, dirs)));
        let choices = rows.chain([Choice::new("Create a file…", "")]).collect();
        let picker = Picker { title: knowledge.headline() + stale, choices, ..Picker::default() };
        let Some(picked) = events.ask(picker).await else { return Ok(()) };
        let outcome = match links.get(picked) {
            Some(link) => read(caller, &knowledge, link).await,
            None => create(caller, &knowledge).await,
        };
        if let Err(error) = outcome {
            events.notice(Level::Error, format!("{error:#}"));
            return Ok(());
        }
    }
}

async fn read(caller: &Caller, knowledge: &Knowledge, link: &Link) -> Result<()> {
    let dirs = &caller.services.options.dirs;
    let path = &link.listing.path;
    // An untrusted link could be to any file of the user's, which an edit here would then change.
    let is_held_back = link.listing.status == Status::Untrusted;
    let text = if is_held_back {
        String::new()
    } else {
        files::read_text(path).unwrap_or_else(|error| Some(format!("{error:#}"))).unwrap_or_default()
    };
    let facts = knowledge.facts(link, dirs).split_whitespace().collect::<Vec<_>>().join(" ");
    let text = format!("{}\n{facts}; {} bytes reach the model\n\n{text}", path.display(), link.text.len());
    let actions = [('e', "edits"), ('d', "deletes")][usize::from(is_held_back)..].to_vec();
    match caller
        .events
        .ask(Document { title: dirs.shorten(path), text, ..Document::default() }.with_actions(&actions))
        .await
    {
        Some('e') => edit(caller, knowledge, link).await,
        Some(_) => delete(caller, knowledge, link).await,
        None => Ok(()),
    }
}

async fn create(caller: &Caller, knowledge: &Knowledge) -> Result<()> {
    let absent: Vec<_> = knowledge.chain.iter().filter(|link| link.listing.status == Status::NotCreated).collect();
    let row = |link: &&Link| {
        Choice::new(
            caller.services.options.dirs.shorten(&link.listing.path),
            format!("{:7}  Not created", link.listing.scope.name()),
        )
    };
    let picker = Picker { title: "Create".into(), choices: absent.iter().map(row).collect(), ..Picker::default() };
    match caller.events.ask(picker).await {
        Some(picked) => edit(caller, knowledge, absent[picked]).await,
        None => Ok(()),
    }
}

async fn edit(caller: &Caller, knowledge: &Knowledge, link: &Link) -> Result<()> {
    let path = &link.listing.path;
    let name = caller.services.options.dirs.shorten(&link.listing.path);
    let limit = knowledge.settings.get(keys::INSTRUCTIONS_FILE_LIMIT) as usize;
    let budget = Some(knowledge.budget());
    let mut file = Editable::open(path)?;
    let mut draft = Draft { title: name.clone(), text: file.text.clone(), limit, budget };
    while let Some(text) = caller.events.ask(draft.clone()).await {
        let Err(error) = file.save(path, &text) else {
            caller
                .events
                .notice(Level::Info, format!("Saved {name} ({} bytes). It applies from the next /new.", text.len()));
            break;
        };
        // What was typed goes back to the editor.
        draft.title = format!("Not saved: {error:#}. Save again to insist.");
        draft.text = text;
        file = Editable::open(path).unwrap_or(file);
    }
    Ok(())
}

async fn delete(caller: &Caller, knowledge: &Knowledge, link: &Link) -> Result<()> {
    let dirs = &caller.services.options.dirs;
    let path = &link.listing.path;
    let name = dirs.shorten(path);
    let real = fs::canonicalize(path).ok();
    let others = knowledge.existing().map(|other| &other.listing.path).filter(|other| *other != path);
    let twins: Vec<_> = others
        .filter(|other| real.is_some() && fs::canonicalize(other).ok() == real)
        .map(|twin| dirs.shorten(twin))
        .collect();
    let warning = match (&real, path.is_symlink()) {
        (Some(real), true) => format!(" Only the link goes: {} stays.", dirs.shorten(real)),
        _ if !twins.is_empty() => format!(" {} is a link to it, and then leads nowhere.", twins.join(" and ")),
        _ => String::new(),
    };
    let answers = [Choice::new("Delete it", ""), Choice::new("Keep it", "")];
    if caller.events.confirm(format!("Delete {name}?{warning}"), answers, 1).await == Some(true) {
        fs::remove_file(path).with_context(|| format!("Cannot delete {name}"))?;
        caller.events.notice(Level::Info, format!("Deleted {name}.{warning}"));
    }
    Ok(())
}
