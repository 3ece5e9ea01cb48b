//! A copy of the repository for one subagent, and the way back for its changes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use gix_object::bstr::ByteSlice;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::Team;
use super::member::Member;
use crate::base::files;
use crate::base::paths::real_place;
use crate::base::text::head;
use crate::config::keys;
use crate::protocol::event::Level;
use crate::runtime::Services;
use crate::tools::{Authors, Isolation};
use crate::workspace::changes::Call;
use crate::workspace::git::Git;
use crate::workspace::worktree::unpatched::{Kind, Unpatched};

/// How far down the list an agent's stashes are looked for.
const RECENT_STASHES: &str = "--max-count=20";

enum Fate {
    Removed,
    Kept,
}

pub struct Worktree {
    parent: Git,
    own: Git,
    /// What it started from, the parent's uncommitted changes included.
    base: String,
    /// When its files had been checked out, by the clock that stamps them.
    began: SystemTime,
    /// Whether the parent works in a copy too.
    is_nested: bool,
    /// The parent's working directory, as it is in the copy.
    pub cwd: PathBuf,
}

impl Worktree {
    /// `turn` keeps a patch from landing while the files are copied.
    pub async fn create(services: &Services, name: &str, turn: &Mutex<()>) -> Result<Self> {
        let make = async {
            tokio::fs::create_dir_all(services.worktrees()).await?;
            let here = services.git(&services.options.dirs.cwd);
            let _turn = turn.lock().await;
            let parent = here.top().await?;
            let base = parent.snapshot().await?;
            let inside = here.line(["rev-parse", "--show-prefix"]).await?;
            let folder = services.worktrees().join(format!("{name}-{:08x}", fastrand::u32(..)));
            parent
                .run([OsStr::new("worktree"), "add".as_ref(), "--detach".as_ref(), folder.as_ref(), base.as_ref()])
                .await?;
            let cwd: PathBuf = folder.join(inside).components().collect();
            tokio::fs::create_dir_all(&cwd).await?;
            let began = tempfile::tempfile_in(services.worktrees())?.metadata()?.modified()?;
            anyhow::Ok(Self {
                parent,
                own: services.git(&folder),
                base,
                began,
                is_nested: services.isolation.is_some(),
                cwd,
            })
        };
        make.await.context("it could not be isolated")
    }

    pub fn isolation(&self) -> Isolation {
        Isolation { original: self.parent.folder.clone(), copy: self.own.folder.clone() }
    }

    /// Says what became of the agent's work. The worktree is removed only once all of that is somewhere else.
    pub async fn conclude(self, has_finished: bool, written: &[String], parent: &Member) -> String {
        let team = &parent.team;
        let patch = self.own.folder.with_added_extension("patch");
        let (end, changes) = match self.save_patch(&patch).await {
            Ok(saved) => saved,
            Err(error) => return format!("Its changes were NOT applied ({error:#}).\n{}", self.keep(team)),
        };
        let _turn = team.git.lock().await;
        let mut report = vec![if changes.is_empty() {
            "It has no changes to apply.".into()
        } else {
            self.hand_over(&patch, &end, has_finished, parent).await
        }];
        match self.clear_away(&end, written, &mut report).await {
            Ok(Fate::Removed) => {}
            Ok(Fate::Kept) => report.push(self.keep(team)),
            Err(error) => report.extend([format!("It could not be cleared away: {error:#}."), self.keep(team)]),
        }
        report.join("\n")
    }

    /// Returns a commit of the files as they are now, and the patch to it. An empty patch gets no file.
    async fn save_patch(&self, patch: &Path) -> Result<(String, Vec<u8>)> {
        let end = self.own.snapshot().await?;
        // `git apply` passes over a submodule's new commit and reports success.
        let changes =
            self.own.run(["diff-tree", "-r", "--binary", "--ignore-submodules=all", &self.base, &end]).await?;
        let patch = patch.to_owned();
        spawn_blocking(move || {
            if !changes.is_empty() {
                files::replace(&patch, &changes)?;
            }
            Ok((end, changes))
        })
        .await?
    }

    /// Applies the patch if it may, and says what became of it.
    async fn hand_over(&self, patch: &Path, end: &str, has_finished: bool, parent: &Member) -> String {
        let team = &parent.team;
        let applied = if !has_finished {
            Err(anyhow!("it did not finish"))
        } else if parent.factory.is_planning() {
            Err(anyhow!("plan mode is on"))
        } else if !team.services.options.settings.get(keys::ISOLATION_APPLY) {
            Err(anyhow!("the user has set task.isolation.apply to false, and will look at them first"))
        } else {
            self.apply_recorded(patch, end, parent).await
        };
        match applied {
            Ok(files) => {
                tokio::fs::remove_file(patch).await.ok();
                format!("Its changes were applied: {}.", listed(&files))
            }
            Err(why) => format!("Its changes were NOT applied: {why}. They are kept as {}.", patch.display()),
        }
    }

    /// Removes the worktree unless it holds work that the patch to `end` does not. Adds to `report` where such work is.
    async fn clear_away(&self, end: &str, written: &[String], report: &mut Vec<String>) -> Result<Fate> {
        let refs = self.keep_commits().await?;
        if !refs.is_empty() {
            report.push(format!("Its commits are on no branch, and are kept as {}.", listed(&refs)));
        }
        let stashes = self.stashes().await?;
        if !stashes.is_empty() {
            report.push(format!("What it stashed was NOT applied, and is in `git stash list`: {}.", listed(&stashes)));
        }
        let Unpatched { work, caches } = Unpatched::find(&self.own, &self.base, end, written, self.began).await?;
        for (kind, lead) in [
            (Kind::Ignored, "It also left files that git ignores, which stay where they are"),
            (Kind::Repository, "Its work in submodules or other repositories was NOT applied, and stays in"),
            (Kind::Unrecorded, "What it only staged, or what a git filter strips, was NOT applied, and stays in"),
        ] {
            let paths: Vec<_> = work.iter().filter(|(_, it)| **it == kind).map(|(path, _)| path.display()).collect();
            if !paths.is_empty() {
                report.push(format!("{lead}: {}.", listed(&paths)));
            }
        }
        if !work.is_empty() {
            return Ok(Fate::Kept);
        }
        let folder = &self.own.folder;
        self.parent.run([OsStr::new("worktree"), "remove".as_ref(), "--force".as_ref(), folder.as_ref()]).await?;
        if !caches.is_empty() {
            let names: Vec<_> = caches.iter().map(|path| path.strip_prefix(folder).unwrap_or(path).display()).collect();
            report.push(format!("Its caches were removed with its worktree: {}.", listed(&names)));
        }
        Ok(Fate::Removed)
    }

    /// Gives a ref to each line of commits that only the worktree's HEAD and its reflog lead to. Returns the refs.
    async fn keep_commits(&self) -> Result<Vec<String>> {
        let mut visited = self.own.line(["rev-parse", "HEAD"]).await?;
        // Reflogs can be switched off.
        if self.own.run(["reflog", "exists", "HEAD"]).await.is_ok() {
            visited += &format!("\n{}", self.own.line(["rev-list", "--walk-reflogs", "HEAD", "--"]).await?);
        }
        let mut arguments = vec!["rev-list", "--parents"];
        arguments.extend(visited.lines().collect::<BTreeSet<_>>());
        arguments.extend(["--not", &self.base, "--branches", "--tags", "--remotes"]);
        let commits = self.own.line(arguments).await?;
        let parents: BTreeSet<_> = commits.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let tips = commits.lines().filter_map(|line| line.split(' ').next()).filter(|id| !parents.contains(id));
        let worktree = self.own.folder.file_name().unwrap_or_default().to_string_lossy();
        let mut refs = Vec::new();
        for tip in tips.collect::<Vec<_>>() {
            let name = format!("refs/omp/{worktree}/{}", refs.len() + 1);
            self.parent.run(["update-ref", &name, tip]).await?;
            refs.push(name);
        }
        Ok(refs)
    }

    /// The stashes that were made here. All worktrees share one list, so they outlast this one.
    async fn stashes(&self) -> Result<Vec<String>> {
        let all = self.own.line(["stash", "list", "--format=%h", RECENT_STASHES]).await?;
        let mut own = Vec::new();
        for stash in all.lines() {
            if self.own.run(["merge-base", "--is-ancestor", &self.base, stash]).await.is_ok() {
                own.push(stash.into());
            }
        }
        Ok(own)
    }

    /// Tells the user that the worktree stays, since nothing will remove it later. Returns the same for the report.
    fn keep(&self, team: &Team) -> String {
        let folder = self.own.folder.display();
        let text = format!(
            "The worktree {folder} is kept, for work that may be nowhere else. Once that is saved or not wanted, \
             `git worktree remove --force` with that path deletes it."
        );
        team.services.events.notice(Level::Warning, &text);
        text
    }

    /// The record of changes gets the patch's files exactly, as it does a file tool's.
    async fn apply_recorded(&self, patch: &Path, end: &str, parent: &Member) -> Result<Vec<String>> {
        if self.is_nested {
            return self.apply(patch, parent.factory.authors()).await;
        }
        let listing = ["diff-tree", "-r", "--name-only", "-z", "--ignore-submodules=all", &self.base, end];
        let names = self.own.run(listing).await?;
        let names = names.split_str("\0").filter(|name| !name.is_empty());
        let paths = names.map(|name| real_place(&self.parent.folder.join(name.to_path_lossy())));
        parent
            .factory
            .tracker()
            .during(Call::of_file_tool(paths.collect()), self.apply(patch, parent.factory.authors()))
            .await
    }

    /// All of it or none. Returns the files.
    async fn apply(&self, patch: &Path, authors: &Authors) -> Result<Vec<String>> {
        let apply = ["apply", "--whitespace=nowarn", "--numstat", "--apply"].map(OsStr::new);
        let counts = self.parent.line(apply.into_iter().chain([patch.as_ref()]).collect::<Vec<_>>()).await;
        let counts =
            counts.map_err(|error| anyhow!("they conflict ({})", head(&error.to_string().replace('\n', "; "), 400)))?;
        let files: Vec<String> = counts.lines().filter_map(|line| Some(line.rsplit('\t').next()?.into())).collect();
        for file in &files {
            authors.changed_unseen(&self.parent.folder.join(file));
        }
        Ok(files)
    }
}

/// As many as suit a report.
fn listed(items: &[impl Display]) -> String {
    const MOST_BYTES: usize = 1000;
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        if text.len() > MOST_BYTES {
            return format!("{text} and {} more", items.len() - index);
        }
        text += &format!("{}{item}", if index == 0 { "" } else { ", " });
    }
    text
}
