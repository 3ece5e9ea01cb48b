//! `/wt`: moving the session into a git worktree of its own, and out again.

use anyhow::{Context, Result, ensure};

use super::caller::{Caller, Conclusion, Relocation};
use crate::protocol::event::Level;
use crate::runtime::{BUSY, Options};
use crate::workspace::worktree::{Worktree, Worktrees};

pub(super) async fn run(caller: &Caller, words: &str) -> Result<()> {
    let Options { dirs, settings, has_own_process, .. } = &caller.services.options;
    ensure!(*has_own_process, "/wt needs the terminal interface. Start with --worktree instead.");
    let current = Worktree::around(dirs, settings);
    if let Some(worktree) = current.as_ref().filter(|_| words.is_empty()) {
        let news = format!(
            "This is the worktree {}, on the branch {}: {}. Use /wt merge, discard or leave.",
            worktree.name,
            worktree.branch,
            worktree.work().await?
        );
        caller.events.notice(Level::Info, news);
        return Ok(());
    }
    // The sandbox, the shells and the servers all belong to a folder, so the session closes and opens again.
    let agent = caller.agent();
    ensure!(!agent.features.team.owes_reports(), BUSY);
    ensure!(
        !agent.builtins.shell.has_running_jobs(),
        "Moving would end the jobs that are running. See /jobs, and end them first."
    );
    let _hold = caller.handle.hold()?;
    let conclusion = match words {
        "merge" => Some(Conclusion::Merge),
        "discard" => Some(Conclusion::Discard),
        "leave" => None,
        name => {
            let entered =
                Worktrees::of(dirs, settings).await?.enter(Some(name).filter(|name| !name.is_empty())).await?;
            caller.control.relocate(Relocation { cwd: entered.cwd, report: entered.report, conclusion: None });
            return Ok(());
        }
    };
    let worktree = current.context("This session is in no worktree. /wt makes one")?;
    let cwd = worktree.cwd_in_origin(&dirs.cwd);
    let report = format!("The worktree {0} is kept. /wt {0} leads back to it.", worktree.name);
    let conclusion = conclusion.map(|conclusion| (worktree, conclusion));
    caller.control.relocate(Relocation { cwd, report, conclusion });
    Ok(())
}
