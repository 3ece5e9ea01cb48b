//! Sessions for an editor, each in the folder that the editor names.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::frontends::acp::{self, Sessions, Started, Stored};
use crate::runtime::{Options, Start};
use crate::server;
use crate::session::{Catalogue, Listed, Store, id_of};

/// What the command line has decided for every session.
struct Template {
    options: Options,
}

pub async fn serve(options: Options) -> Result<ExitCode> {
    ensure!(matches!(options.start, Start::New), "The editor chooses the session. Leave out -c, --resume and --fork");
    ensure!(options.worktree.is_none(), "The editor chooses the folder. Leave out --worktree");
    acp::run(Box::new(Template { options })).await
}

impl Template {
    fn place(&self, cwd: &Path) -> (Dirs, Store) {
        let dirs = Dirs { cwd: cwd.components().collect(), ..self.options.dirs.clone() };
        let store = self.options.store.moved_to(&dirs);
        (dirs, store)
    }
}

impl Sessions for Template {
    fn has(&self, cwd: &Path, id: &str) -> bool {
        let (dirs, store) = self.place(cwd);
        // `find` would take a path too.
        !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && store.find(id, &dirs).is_ok()
    }

    fn start(&self, cwd: &Path, id: Option<String>, mcp_servers: Map<String, Value>) -> Result<Started> {
        let (dirs, store) = self.place(cwd);
        let settings = Arc::new(Settings::load(&dirs, &self.options.overlays)?.0);
        // The editor shows what was said, compacted or not.
        settings.pin(keys::COLLAPSE_COMPACTED, false);
        let (client, task) = server::start(Options {
            dirs: dirs.clone(),
            settings,
            store,
            start: id.map_or(Start::New, Start::Resume),
            mcp_servers,
            ..self.options.clone()
        });
        Ok(Started { client, task, dirs })
    }

    fn list(&self, cwd: Option<&Path>) -> Result<Vec<Stored>> {
        let mut listed = Catalogue::new(&self.place(cwd.unwrap_or(&self.options.dirs.cwd)).1)?.all()?;
        let real = cwd.map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.into()));
        listed.retain(|it| it.cwd.is_absolute() && (real.is_none() || it.cwd.canonicalize().ok() == real));
        listed.sort_by_key(|session| std::cmp::Reverse(session.modified));
        let stored =
            |Listed { path, cwd, title, modified, .. }| Some(Stored { id: id_of(&path)?, cwd, title, modified });
        Ok(listed.into_iter().filter_map(stored).collect())
    }
}
