//! `omp trust`: allow what the project in this folder asks for.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::base::dirs::Dirs;
use crate::frontends::stdio::say;

#[derive(clap::Args)]
pub struct Args {
    /// Take trust away instead
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: Args, dirs: &Dirs, overlays: &[PathBuf]) -> Result<ExitCode> {
    let knowledge = super::context::gather(dirs, overlays, false)?;
    let wishes = knowledge.trust.withheld(&knowledge.refused, dirs);
    let news = if args.revoke {
        knowledge.trust.revoke(dirs, &knowledge.refused)?;
        "This project is not trusted.".into()
    } else if wishes.is_empty() {
        knowledge.trust.grant(dirs, &knowledge.refused)?;
        "Nothing here is waiting for trust. Language servers that are the project's own, or run its code, may now start.".into()
    } else {
        knowledge.trust.grant(dirs, &knowledge.refused)?;
        format!("Until any of this changes, the project may:\n  {}", wishes.join("\n  "))
    };
    say(&news)?;
    Ok(ExitCode::SUCCESS)
}
