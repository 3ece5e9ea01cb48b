//! All of the user's sessions, running or ended: listing them, and finding one by its id.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::base::dirs::Dirs;
use crate::hub::Client;
use crate::protocol::capabilities::Capabilities;
use crate::protocol::greeting::{State, Summary};
use crate::session::{Catalogue, Listed, Store, began_in, id_of};
use crate::transport::{self, Record, ResumeRecord};

const REFRESH: Duration = Duration::from_millis(500);

/// The session that the user has named. Only its socket can tell whether it still runs.
pub struct Found {
    id: String,
    /// If it was running when it was found.
    pub record: Option<Record>,
    journal: Option<PathBuf>,
}

pub enum Reached {
    Running(Client, Record),
    /// Its summary has at least its id and its folder.
    Ended(Box<ResumeRecord>),
}

/// Takes a path, or the start of an id.
pub fn find(wanted: &str, dirs: &Dirs) -> Result<Found> {
    let prefix = wanted.trim().to_lowercase();
    ensure!(!prefix.is_empty(), "The session's id is empty. `omp sessions --json` lists them");
    let running = transport::running(dirs);
    let resumable = ResumeRecord::all(dirs);
    let known = running
        .iter()
        .flat_map(|it| it.former_ids.iter().chain([&it.id]))
        .chain(resumable.iter().map(|it| &it.summary.id));
    let mut ids: Vec<_> = known.filter(|id| id.starts_with(&prefix)).cloned().collect();
    ids.sort();
    ids.dedup();
    let store = Store::new(dirs, None, true);
    let (id, stored) = match &ids[..] {
        [] => {
            let journal = store.find(wanted, dirs)?;
            (id_of(&journal).unwrap_or_default(), Some(journal))
        }
        [id] => (id.clone(), None),
        many => bail!(
            "{} sessions match `{wanted}`. Give more of the id:\n{}",
            many.len(),
            many[..many.len().min(10)].join("\n")
        ),
    };
    let moved = || running.iter().find(|record| record.former_ids.contains(&id));
    let record = running.iter().find(|record| record.id == id).or_else(moved).cloned();
    if let (None, Some(journal)) = (&record, &stored) {
        ensure!(began_in(journal).is_some(), "{} is not a session", journal.display());
    }
    let journal = stored.or_else(|| record.as_ref()?.journal.as_ref().map(PathBuf::from));
    Ok(Found { id, record, journal })
}

impl Found {
    /// Joins the session if it runs. One that is closing is waited for, and counts as ended.
    pub async fn reach(self, capabilities: Capabilities, dirs: &Dirs) -> Result<Reached> {
        let Self { id, record, journal } = self;
        if let Some(record) = record
            && let Some(client) = transport::join(&record, capabilities, dirs).await?
        {
            return Ok(Reached::Running(client, record));
        }
        // Read only now, since a session writes it as it closes.
        if let Some(ended) = ResumeRecord::of(&id, dirs).filter(|it| it.journal.is_file()) {
            return Ok(Reached::Ended(ended.into()));
        }
        let cwd = journal.as_deref().and_then(began_in);
        let (journal, cwd) = journal.zip(cwd).context("That session has ended, and was not saved")?;
        let summary = Summary { id, cwd: cwd.to_string_lossy().into(), ..Summary::default() };
        Ok(Reached::Ended(ResumeRecord { journal, summary, ..ResumeRecord::default() }.into()))
    }
}

/// Fails if a session that has ended cannot go on where it worked. Anywhere else, it would change other files unawares.
pub fn check_folder(ended: &ResumeRecord) -> Result<()> {
    let Summary { id, cwd, .. } = &ended.summary;
    ensure!(
        Path::new(cwd).is_dir(),
        "That session worked in {cwd}, which is gone. To go on in this folder: omp --resume {id}"
    );
    Ok(())
}

/// Those that need an answer first, and those that have ended last.
pub async fn list(dirs: &Dirs) -> Result<Vec<Summary>> {
    let running = running(dirs).await;
    let own = dirs.clone();
    Ok(together(running, &spawn_blocking(move || stored(&own)).await??))
}

/// Keeps the list current. The journals are listed again only when a session starts or ends.
pub async fn follow(dirs: &Dirs, list: watch::Sender<Option<Vec<Summary>>>) -> Result<()> {
    let mut known_ids = None;
    let mut ended = Vec::new();
    let mut listing = None;
    loop {
        let running = running(dirs).await;
        let ids: Vec<_> = running.iter().map(|it| it.id.clone()).collect();
        if listing.is_none() && known_ids.as_ref() != Some(&ids) {
            known_ids = Some(ids);
            let dirs = dirs.clone();
            listing = Some(spawn_blocking(move || stored(&dirs)));
        }
        if !running.is_empty() || listing.is_none() {
            list.send_replace(Some(together(running, &ended)));
        }
        match &mut listing {
            Some(task) => {
                if let Ok(listed) = tokio::time::timeout(REFRESH, task).await {
                    ended = listed??;
                    listing = None;
                }
            }
            None => tokio::time::sleep(REFRESH).await,
        }
    }
}

async fn running(dirs: &Dirs) -> Vec<Summary> {
    let look = async |record: Record| match transport::look(&record, dirs).await {
        Ok(summary) => summary,
        Err(error) => Some(Summary {
            id: record.id,
            cwd: record.cwd,
            pid: Some(record.pid),
            activity: format!("{error:#}"),
            ..Summary::default()
        }),
    };
    let mut summaries: Vec<_> =
        join_all(transport::running(dirs).into_iter().map(look)).await.into_iter().flatten().collect();
    summaries.sort_by(|one, other| other.id.cmp(&one.id));
    summaries
}

/// Every journal, as a session that has ended, newest first. This blocks.
fn stored(dirs: &Dirs) -> Result<Vec<Summary>> {
    let mut by_id = HashMap::new();
    for Listed { path, title, cwd, modified, .. } in Catalogue::new(&Store::new(dirs, None, true))?.all()? {
        let Some(id) = id_of(&path) else { continue };
        by_id.insert(
            id.clone(),
            (modified, Summary { id, title, cwd: cwd.to_string_lossy().into(), ..Summary::default() }),
        );
    }
    for ResumeRecord { journal, summary, .. } in ResumeRecord::all(dirs) {
        let Ok(modified) = journal.metadata().and_then(|file| file.modified()) else { continue };
        let title = by_id.remove(&summary.id).map_or_else(|| summary.title.clone(), |(_, listed)| listed.title);
        by_id.insert(summary.id.clone(), (modified.try_into()?, Summary { title, ..summary }));
    }
    let mut all: Vec<_> = by_id.into_values().collect();
    all.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
    let ended = |(modified, summary): (jiff::Timestamp, _)| Summary {
        state: State::Ended,
        modified: Some(modified.to_string()),
        ..summary
    };
    Ok(all.into_iter().map(ended).collect())
}

fn together(mut running: Vec<Summary>, stored: &[Summary]) -> Vec<Summary> {
    let ended: Vec<_> = stored.iter().filter(|it| running.iter().all(|live| live.id != it.id)).cloned().collect();
    running.sort_by_key(|summary| summary.state);
    running.extend(ended);
    running
}
