//! `omp acp`: sessions for an editor, each in the folder that the editor names.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::launch;
use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::frontends::acp::{self, Sessions, Started, Stored};
use crate::runtime::{self, Options, Start};
use crate::session::{Catalogue, Listed, Store};

#[derive(clap::Args)]
pub struct Args {
    /// Open the terminal interface instead, to set up a provider
    #[arg(long)]
    login: bool,
    #[command(flatten)]
    launch: launch::Args,
}

pub async fn run(mut args: Args, dirs: Dirs, overlays: Vec<PathBuf>, trust_project: bool) -> Result<ExitCode> {
    args.launch.mode = if args.login { launch::Output::Text } else { launch::Output::Acp };
    launch::run(args.launch, dirs, overlays, trust_project).await
}

/// What the command line has decided for every session.
struct Template {
    options: Options,
    session_dir: Option<PathBuf>,
}

pub async fn serve(options: Options, session_dir: Option<PathBuf>) -> Result<ExitCode> {
    ensure!(matches!(options.start, Start::New), "The editor chooses the session. Leave out -c, --resume and --fork");
    acp::run(Box::new(Template { options, session_dir })).await
}

impl Template {
    fn place(&self, cwd: &Path) -> (Dirs, Store) {
        let dirs = Dirs { cwd: cwd.components().collect(), ..self.options.dirs.clone() };
        let store = Store::new(&dirs, self.session_dir.clone(), self.options.store.saves);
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
        let (client, task) = runtime::start(Options {
            dirs: dirs.clone(),
            settings: settings.clone(),
            store,
            start: id.map_or(Start::New, Start::Resume),
            mcp_servers,
            ..self.options.clone()
        });
        Ok(Started { client, task, dirs, settings })
    }

    fn list(&self, cwd: Option<&Path>) -> Result<Vec<Stored>> {
        let mut catalogue = Catalogue::new(&self.place(cwd.unwrap_or(&self.options.dirs.cwd)).1)?;
        let mut listed = loop {
            let found = catalogue.search("")?;
            if found.unread == 0 {
                break found.sessions;
            }
        };
        let real = cwd.map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.into()));
        listed.retain(|it| it.cwd.is_absolute() && (real.is_none() || it.cwd.canonicalize().ok() == real));
        listed.sort_by_key(|session| std::cmp::Reverse(session.modified));
        let stored = |Listed { path, cwd, title, modified, .. }| {
            Some(Stored { id: path.file_stem()?.to_str()?.split_once('_')?.1.into(), cwd, title, modified })
        };
        Ok(listed.into_iter().filter_map(stored).collect())
    }
}
