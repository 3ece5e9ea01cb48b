//! `omp undo`: take back the last turn of a session that is not open.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::backends::checkpoints::{Direction, Repository};
use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::frontends::stdio::say;
use crate::runtime::undo::{self, Way, preview};
use crate::session::{Session, Store};

#[derive(clap::Args)]
pub struct Args {
    /// A path, or the start of an id; without it, the session that -c would continue
    #[arg(value_name = "SESSION")]
    session: Option<String>,
    /// Reverse the last undo, or one that was cut off
    #[arg(long)]
    redo: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Look for the session in this folder
    #[arg(long, value_name = "DIR")]
    session_dir: Option<PathBuf>,
}

pub fn run(args: Args, dirs: &Dirs, settings: &Settings) -> Result<ExitCode> {
    let store = Store::new(dirs, args.session_dir.as_ref().map(|folder| dirs.resolve(folder)), true);
    let path = match &args.session {
        Some(wanted) => store.find(wanted, dirs)?,
        None => store.to_continue().context("There is no session in this folder, so there is nothing to undo")?,
    };
    let (mut session, repository) = (Session::resume(&store, &path)?, Repository::of(dirs, settings));
    let outcome = if let Some(pending) = repository.pending() {
        let verb = if args.redo { "reverses it" } else { "finishes it; `omp undo --redo` would reverse it" };
        if !args.confirms(&format!("A restore of files was cut off. This {verb}."))? {
            return Ok(ExitCode::FAILURE);
        }
        if let Some(point) = undo::point_before(&session, &pending).filter(|_| args.redo) {
            session.move_to(Some(point), None)?;
        }
        undo::recover(&repository, &pending, if args.redo { Direction::Back } else { Direction::Forward })?
    } else {
        let way = if args.redo { Way::of_redo(&session)? } else { Way::of_undo(&session)? };
        let lead = if args.redo { undo::LEAD_OF_REDO.into() } else { way.lead_of_undo(&session) };
        let plan = way.plan(&repository).map_err(undo::refusal)?;
        if !args.confirms(&preview::text(&repository, &plan, &lead))? {
            return Ok(ExitCode::FAILURE);
        }
        let from = session.leaf_id().filter(|_| !args.redo);
        undo::restore(&repository, &plan, from, |entry| {
            session.move_to(if args.redo { Some(way.point) } else { session.parent_of(way.point) }, None)?;
            entry.map_or(Ok(()), |entry| session.append(entry))
        })?
    };
    say(&outcome)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn confirms(&self, preview: &str) -> Result<bool> {
        say(&format!("{preview}\n"))?;
        if self.yes {
            return Ok(true);
        }
        ensure!(io::stdin().is_terminal(), "Nothing was changed, since there is nobody to ask. Add --yes");
        write!(io::stderr(), "Go on? [Y/n] ")?;
        let answer = io::stdin().lines().next().transpose()?;
        Ok(answer.is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "" | "y" | "yes")))
    }
}
