//! `/resume`: finding another session, and changing to it or deleting it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio::task::spawn_blocking;

use super::browse::{Rows, Searcher, browse};
use super::caller::Caller;
use super::lifecycle;
use crate::base::text::{age, counted};
use crate::protocol::choice::Choice;
use crate::protocol::event::Level;
use crate::protocol::listing::{Heading, Key, Listing, Search};
use crate::protocol::op::Op;
use crate::runtime::open;
use crate::runtime::open::AttachInstead;
use crate::session::{self, Catalogue, Found, Listed, Previews};
use crate::transport::ResumeRecord;

/// Fewer characters are taken for words to search for, though an id may begin with them.
const SHORTEST_ID: usize = 6;

pub async fn resume(caller: &Caller, wanted: &str) -> Result<()> {
    let options = &caller.services.options;
    let events = &caller.events;
    let current = caller.agent().recorder.session().path().map(PathBuf::from);
    let named = (wanted.len() >= SHORTEST_ID).then(|| options.store.find(wanted, &options.dirs).ok()).flatten();
    let path = match named.filter(|path| path.is_file() && path.extension().is_some_and(|it| it == "jsonl")) {
        Some(path) => path,
        None => {
            ensure!(caller.client.answers, "/resume needs the id or the path of one session here.");
            let Some(path) = choose(caller, wanted, current.as_deref()).await? else { return Ok(()) };
            path
        }
    };
    if current.is_some_and(|current| current.canonicalize().ok() == path.canonicalize().ok()) {
        events.notice(Level::Info, "That is this session.");
        return Ok(());
    }
    // Opened first, so that a failure leaves this session at work.
    let opened = open::resume(options, events, &path).await;
    if let Err(error) = &opened
        && let Some(AttachInstead(id)) = error.downcast_ref()
    {
        caller.send_as_client(Op::GoTo(id.clone()));
        return Ok(());
    }
    let session = opened?;
    lifecycle::switch_to(caller, session).await?;
    open::warn_if_moved(&caller.agent().recorder.session(), options, events);
    if let Err(error) = caller.agent().ready().await {
        events.notice(Level::Error, format!("{error:#}"));
    }
    Ok(())
}

/// Sessions may be deleted on the way.
async fn choose(caller: &Caller, wanted: &str, current: Option<&Path>) -> Result<Option<PathBuf>> {
    let options = &caller.services.options;
    let keys = [(Key::Choose, "resumes"), (Key::Cycle, "this project or all"), (Key::Delete, "deletes")];
    let mut heading = Heading::new("Resume", "type to search titles and conversations", &keys);
    heading.search.text = wanted.into();
    loop {
        let sessions = Sessions {
            catalogue: Catalogue::new(&options.store)?,
            cwd: options.dirs.cwd.clone(),
            current: current.map(PathBuf::from),
            listed: HashMap::new(),
        };
        let Some(picked) = browse(&caller.events, heading.clone(), sessions).await? else { return Ok(None) };
        let session = &picked.searcher.listed[&picked.id];
        if picked.key != Key::Delete {
            return Ok(Some(session.path.clone()));
        }
        ensure!(Some(&*session.path) != current, "This session is open here. Use /new first, and then delete it.");
        offer_to_delete(caller, session).await?;
        heading.search = picked.search;
    }
}

async fn offer_to_delete(caller: &Caller, session: &Listed) -> Result<()> {
    let name = format!("“{}”", title_of(session));
    let size = counted(session.prompts as usize, "prompt");
    let question = format!("Delete {name}, with its {size}, plans and saved output? This cannot be undone.");
    let answers = [Choice::new("Delete it", ""), Choice::new("Keep it", "")];
    if caller.events.confirm(question, answers, 1).await == Some(true) {
        let journal = session.path.clone();
        let dirs = caller.services.options.dirs.clone();
        let store = caller.services.options.store.clone();
        let delete = move || {
            let id = session::delete(&journal)?;
            let erased = session::erase_words(&store, &journal, id.as_deref());
            id.map_or(Ok(()), |id| ResumeRecord::remove(&id, &dirs)).and(erased)
        };
        spawn_blocking(delete).await??;
        caller.events.notice(Level::Info, format!("Deleted {name}. Your files are as they were."));
    }
    Ok(())
}

fn title_of(session: &Listed) -> &str {
    if session.title.is_empty() { "(untitled)" } else { &session.title }
}

struct Sessions {
    catalogue: Catalogue,
    cwd: PathBuf,
    current: Option<PathBuf>,
    /// Every row that has been listed.
    listed: HashMap<usize, Listed>,
}

impl Searcher for Sessions {
    fn search(&mut self, search: &Search) -> Result<(Listing, Box<dyn Rows>)> {
        let Found { mut sessions, total, unread, previews } = self.catalogue.search(&search.text)?;
        let is_narrow = search.view % 2 == 1;
        sessions.retain(|session| session.is_here || !is_narrow);
        for session in &sessions {
            self.listed.entry(session.id).or_insert_with(|| session.clone());
        }
        let scope = if is_narrow { "this project" } else { "all projects" };
        let progress = if unread > 0 { format!(" · indexing, {unread} to go") } else { String::new() };
        let listing = Listing {
            status: format!("{} of {total} · {scope}{progress}", sessions.len()),
            ids: sessions.iter().map(|session| session.id).collect(),
            cursor: sessions.iter().find(|session| Some(&session.path) != self.current.as_ref()).map(|it| it.id),
            is_partial: unread > 0,
        };
        let rows = Shown {
            sessions: sessions.into_iter().map(|session| (session.id, session)).collect(),
            cwd: self.cwd.clone(),
            current: self.current.clone(),
            previews,
        };
        Ok((listing, Box::new(rows)))
    }
}

struct Shown {
    sessions: HashMap<usize, Listed>,
    cwd: PathBuf,
    current: Option<PathBuf>,
    previews: Previews,
}

impl Rows for Shown {
    fn row(&self, id: usize) -> Choice {
        let session @ Listed { path, cwd, modified, is_here, .. } = &self.sessions[&id];
        let tick = if self.current.as_ref() == Some(path) { " ✓" } else { "" };
        let project = cwd.file_name().filter(|_| !is_here).map(|name| format!("{} · ", name.display()));
        let title = title_of(session);
        Choice::new(format!("{title}{tick}"), project.unwrap_or_default() + &age(*modified))
    }

    fn preview(&self, id: usize) -> String {
        let Listed { cwd, prompts, .. } = &self.sessions[&id];
        let place = if *cwd == self.cwd { "this project".into() } else { cwd.display().to_string() };
        format!("{} in {place}\n{}", counted(*prompts as usize, "prompt"), self.previews.of(id))
    }
}
