//! `/extensions`: everything that was found, by source, with a switch for each thing and each source.

use anyhow::Result;

use super::caller::Caller;
use super::panel;
use crate::config::{self, keys};
use crate::discovery::{Kind, Listing, Status};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Picker;
use crate::protocol::event::Level;
use crate::runtime::project;

enum Row<'a> {
    Source(&'static str),
    Thing(&'a Listing),
}

pub async fn inspect(caller: &Caller) -> Result<()> {
    let options = &caller.services.options;
    let events = &caller.events;
    let dirs = &options.dirs;
    if !caller.client.answers {
        panel::show(caller, caller.agent().knowledge.listings_as_text(dirs, true));
        return Ok(());
    }
    let mut cursor = None;
    loop {
        let (knowledge, _) = project::gather(options).await?;
        let mut listings = knowledge.listings();
        if listings.is_empty() {
            events.notice(
                Level::Info,
                "No instructions, rules, skills or commands were found. /init drafts an AGENTS.md.",
            );
            break;
        }
        listings.sort_by_key(|listing| (listing.provider != "native", listing.provider));
        let by_source = listings.chunk_by(|a, b| a.provider == b.provider);
        let rows: Vec<_> = by_source
            .flat_map(|things| [Row::Source(things[0].provider)].into_iter().chain(things.iter().map(Row::Thing)))
            .collect();

        let switch = |row: &Row| match row {
            Row::Source(provider) => (keys::DISABLED_PROVIDERS, (*provider).to_owned()),
            Row::Thing(listing) => (keys::DISABLED_EXTENSIONS, listing.id()),
        };
        let sources_off = knowledge.settings.get(keys::DISABLED_PROVIDERS);
        let things_off = knowledge.settings.get(keys::DISABLED_EXTENSIONS);
        let is_on = |row: &Row| {
            !if matches!(row, Row::Source(_)) { &sources_off } else { &things_off }.contains(&switch(row).1)
        };
        let choice = |row: &Row| {
            let mark = if is_on(row) { "[x]" } else { "[ ]" };
            match row {
                Row::Source(provider) => Choice::new(format!("{mark} {provider}"), "source"),
                Row::Thing(it) => {
                    let status = if it.status == Status::Loaded {
                        String::new()
                    } else {
                        format!("{} · ", it.status.describe(dirs))
                    };
                    let name = if it.kind == Kind::ContextFile { dirs.shorten(&it.path) } else { it.name.clone() };
                    Choice::new(
                        format!("  {mark} {} {name}", it.kind.name()),
                        format!("{status}{}", dirs.shorten(&it.path)),
                    )
                }
            }
        };
        let picker =
            Picker { title: "Extensions".into(), choices: rows.iter().map(choice).collect(), current: None, cursor };
        let Some(picked) = events.ask(picker).await else { break };
        let (key, name) = switch(&rows[picked]);
        config::set_member(dirs, key, &name, is_on(&rows[picked]))?;
        cursor = Some(picked);
    }
    if cursor.is_some() {
        events.notice(Level::Info, "Saved in your settings. /reload-plugins applies it.");
    }
    Ok(())
}
