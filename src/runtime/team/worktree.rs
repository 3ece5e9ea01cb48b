//! A copy of the repository for one subagent, and the way back for its changes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tokio::sync::Mutex;

use super::Team;
use crate::agent::Evidence;
use crate::backends::git::Git;
use crate::base::text::head;
use crate::config::keys;
use crate::runtime::Host;
use crate::tools::Isolation;

pub struct Worktree {
    parent: Git,
    own: Git,
    /// What it started from, the parent's uncommitted changes included.
    base: String,
    /// The parent's working directory, as it is in the copy.
    pub cwd: PathBuf,
}

impl Worktree {
    /// `turn` keeps a patch from landing while the files are copied.
    pub async fn create(host: &Host, name: &str, turn: &Mutex<()>) -> Result<Self> {
        let make = async {
            tokio::fs::create_dir_all(host.worktrees()).await?;
            let here = host.git(&host.options.dirs.cwd);
            let (_turn, parent) = (turn.lock().await, here.top().await?);
            let (base, inside) = (parent.snapshot().await?, here.line(["rev-parse", "--show-prefix"]).await?);
            let folder = host.worktrees().join(format!("{name}-{:08x}", fastrand::u32(..)));
            parent
                .run([OsStr::new("worktree"), "add".as_ref(), "--detach".as_ref(), folder.as_ref(), base.as_ref()])
                .await?;
            let cwd: PathBuf = folder.join(inside).components().collect();
            tokio::fs::create_dir_all(&cwd).await?;
            anyhow::Ok(Self { parent, own: host.git(&folder), base, cwd })
        };
        make.await.context("it could not be isolated")
    }

    pub fn isolation(&self) -> Isolation {
        Isolation { original: self.parent.folder.clone(), copy: self.own.folder.clone() }
    }

    /// Says what became of the changes. Nothing is removed until they are in the parent's files or in a patch.
    pub async fn conclude(self, has_finished: bool, written: &[String], team: &Team, evidence: &Evidence) -> String {
        let (folder, patch) = (&self.own.folder, self.own.folder.with_added_extension("patch"));
        let save = async {
            let changes = self.own.diff(&self.base, &self.own.snapshot().await?, true).await?;
            if !changes.is_empty() {
                tokio::fs::write(&patch, &changes).await?;
            }
            anyhow::Ok(changes)
        };
        let changes = match save.await {
            Ok(changes) => changes,
            Err(error) => {
                return format!("Its changes were NOT applied ({error:#}). They are in {}.", folder.display());
            }
        };
        let _turn = team.git.lock().await;
        let own_files = written.iter().map(String::as_str).filter(|path| Path::new(path).starts_with(folder));
        let ignored = self.own.line(["check-ignore", "--"].into_iter().chain(own_files).collect::<Vec<_>>()).await;
        let left = match ignored {
            Ok(paths) => format!(
                " It also wrote files that git ignores, which stay where they are: {}.",
                head(&paths.replace('\n', ", "), 1000)
            ),
            Err(_) => {
                self.parent
                    .run([OsStr::new("worktree"), "remove".as_ref(), "--force".as_ref(), folder.as_ref()])
                    .await
                    .ok();
                String::new()
            }
        };
        let applied = match (changes.is_empty(), has_finished, team.plan.is_on()) {
            (true, ..) => return format!("It has no changes to apply.{left}"),
            (_, false, _) => Err(anyhow!("it did not finish")),
            (.., true) => Err(anyhow!("plan mode is on")),
            _ if !team.host.options.settings.get(keys::ISOLATION_APPLY) => {
                Err(anyhow!("the user has set task.isolation.apply to false, and will look at them first"))
            }
            _ => self.apply(&patch, team).await,
        };
        match applied {
            Ok(files) => {
                tokio::fs::remove_file(&patch).await.ok();
                evidence.saw_patch(&String::from_utf8_lossy(&changes));
                format!("Its changes were applied: {}.{left}", head(&files.join(", "), 1000))
            }
            Err(why) => format!("Its changes were NOT applied: {why}. They are kept as {}.{left}", patch.display()),
        }
    }

    /// All of it or none. Returns the files.
    async fn apply(&self, patch: &Path, team: &Team) -> Result<Vec<String>> {
        let apply = ["apply", "--whitespace=nowarn", "--numstat", "--apply"].map(OsStr::new);
        let counts = self.parent.line(apply.into_iter().chain([patch.as_ref()]).collect::<Vec<_>>()).await;
        let counts =
            counts.map_err(|error| anyhow!("they conflict ({})", head(&error.to_string().replace('\n', "; "), 400)))?;
        let files: Vec<String> = counts.lines().filter_map(|line| Some(line.rsplit('\t').next()?.into())).collect();
        files.iter().for_each(|file| team.authors.changed_unseen(&self.parent.folder.join(file)));
        Ok(files)
    }
}
