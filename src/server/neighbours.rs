//! Telling a session of the others that are at work in its folder.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use crate::base::dirs::Dirs;
use crate::commands::Caller;
use crate::protocol::event::Level;
use crate::protocol::greeting::{State, Summary};
use crate::transport::{self, Record};

/// The start is not held up for one that does not answer.
const PATIENCE: Duration = Duration::from_millis(200);

pub async fn warn(caller: &Caller, own_id: &str) {
    let dirs = &caller.services.options.dirs;
    let shares_files = |record: &Record| {
        let theirs = Dirs { cwd: Path::new(&record.cwd).into(), ..dirs.clone() };
        record.id != own_id && theirs.project_root() == dirs.project_root()
    };
    let records: Vec<_> = transport::running(dirs).into_iter().filter(shares_files).collect();
    let summaries = join_all(records.iter().map(|record| timeout(PATIENCE, transport::look(record, dirs)))).await;
    let answered = summaries.into_iter().filter_map(|looked| looked.ok()?.ok()?);
    let mut at_work = answered.filter(|it| matches!(it.state, State::Working | State::Waiting));
    let Some(Summary { id, title, .. }) = at_work.next() else { return };
    let others = match at_work.count() {
        0 => String::new(),
        more => format!(", and so are {more} more"),
    };
    let warning = format!(
        "Another session is at work in this folder: {title} ({id}){others}. You share its files. `omp --worktree` gives \
         a session its own."
    );
    caller.events.notice(Level::Warning, warning);
}
