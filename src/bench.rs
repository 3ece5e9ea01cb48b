//! What `benches/` needs from inside the crate. It is no API.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::base::dirs::Dirs;
pub use crate::clients::desktop::bench_screenshots as screenshots;
use crate::compaction::snapcompact::{self, Room, Shape};
use crate::compaction::{elide, shake, transcript};
use crate::config::Settings;
use crate::config::keys::EditMode;
use crate::conversation::message::text_of;
use crate::conversation::tokens;
use crate::discovery::{Choices, Knowledge, Trust};
pub use crate::frontends::tui::Typist;
use crate::hub::Events;
use crate::interfaces::tool::ToolContext;
use crate::session::{Catalogue, Entry, Session, Store};
use crate::tools::{FileTools, Workspace};
use crate::workspace::changes::{Call, Listener, Repository, Step, Tracker};

/// The numbers of skills and of rules in a project, with `home` as the home folder.
pub fn discover(home: &Path, project: &Path) -> Result<(usize, usize)> {
    let dirs = Dirs { cwd: project.into(), home: home.into(), agent: home.join(".omp/agent") };
    let (settings, _, trust) = Trust::load(&dirs, &[], false)?;
    let knowledge = Knowledge::gather(&dirs, settings.into(), trust, &Choices::default());
    Ok((knowledge.skills().count(), knowledge.rules().count()))
}

/// Records a new session's first turn in a project, which scans it whole. `home` is the home folder.
pub fn recorded_turn(home: &Path, project: &Path) -> Result<()> {
    struct Deaf;
    impl Listener for Deaf {
        fn step(&self, _: &Repository, _: &Step) {}

        fn gap(&self, why: &str) {
            panic!("{why}");
        }
    }
    let dirs = Dirs { cwd: project.into(), home: home.into(), agent: home.join(".omp/agent") };
    let tracker = Tracker::new(Repository::of(&dirs, &Settings::default()), Arc::new(Deaf), true);
    tracker.begin_turn(|_, _| ());
    tracker.begin(Call::titled("nothing")).end();
    tracker.end_turn()
}

/// How many sessions `/resume` finds for `typed`, from opening its index to the ordered list.
pub fn list_sessions(home: &Path, typed: &str) -> Result<usize> {
    let dirs = Dirs { cwd: home.join("project-0"), home: home.into(), agent: home.join(".omp/agent") };
    let mut catalogue = Catalogue::new(&Store::new(&dirs, None, true))?;
    loop {
        let found = catalogue.search(typed)?;
        if found.unread == 0 {
            return Ok(found.sessions.len());
        }
    }
}

/// Calls a tool for files in `project`, and gives the text that the model would get.
pub fn file_tool(project: &Path, name: &str) -> Result<impl Fn(&Value) -> Result<String> + use<>> {
    let files = FileTools::new(Workspace::scratch(project, Settings::default()));
    let mut tools = [files.tools(EditMode::Hashline), files.code_tools(EditMode::Hashline)].into_iter().flatten();
    let tool = tools.find(|tool| tool.name() == name).context("There is no such tool")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let context = ToolContext::new("", Default::default(), Events::unheard());
    Ok(move |args: &Value| {
        Ok(text_of(&runtime.block_on(tool.run(&serde_json::from_value(args.clone())?, &context))?.content))
    })
}

pub struct History(Session);

impl History {
    /// Opens a copy of a journal, in the journal's folder.
    pub fn open(journal: &Path) -> Result<Self> {
        let folder = journal.parent().unwrap_or(journal).to_owned();
        let dirs = Dirs { cwd: folder.clone(), home: folder.clone(), agent: folder };
        Ok(Self(Session::fork(&Store::new(&dirs, None, true), journal)?))
    }

    pub fn tokens(&self) -> u64 {
        tokens::of_messages(&self.0.context().messages)
    }

    /// Both passes, with their artifacts and entries written.
    pub fn elide_and_shake(&mut self) -> Result<()> {
        let stale = elide::stale_and_old(&self.0.context().messages, &Settings::default());
        self.0.append(Entry::Elision(elide::store(self.0.context(), &stale, &self.0.artifacts())))?;
        let bulk = shake::regions(&self.0.context().messages, 0);
        self.0.append(Entry::Elision(elide::store(self.0.context(), &bulk, &self.0.artifacts())))
    }

    /// The number of pages.
    pub fn snapcompact(&self) -> Result<usize> {
        let history: String = transcript::condensed(&self.0.context().messages).collect();
        let room = Room { tokens: 1_000_000, limits: (80, usize::MAX), may_drop: false };
        Ok(snapcompact::archive(&history, Shape::CLAUDE_LARGE, room)?.0.frames.len())
    }
}
