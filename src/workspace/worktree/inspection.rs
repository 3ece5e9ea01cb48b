//! Looking at uncommitted work before omp commits it, since nobody else has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gix_object::bstr::ByteSlice;

use super::work::Survey;
use super::{Worktree, listed};
use crate::base::text::tail;
use crate::checks::is_test_support;
use crate::secrets;
use crate::workspace::git::Git;

const HOOK_TIME_LIMIT: Duration = Duration::from_mins(10);
const HOOK_OUTPUT_BYTES: usize = 2000;
/// How the name begins that `/export` gives a session.
const EXPORT_PREFIX: &str = "omp-session-";

impl Worktree {
    /// Runs the pre-commit hook on the uncommitted work, and returns whether there is one. The hook is that of the
    /// checkout `target`, since the worktree's may have been changed, or never installed.
    pub(super) async fn run_hook(&self, target: &Git, survey: &Survey) -> Result<bool> {
        let values = target.line(["config", "--type=path", "--get-all", "core.hooksPath"]).await?;
        // The last value is the one that `Git` adds.
        let chosen = values.lines().rev().nth(1).map(|folder| target.folder.join(folder));
        let hook = chosen.unwrap_or_else(|| self.record.git_folder.join("hooks")).join("pre-commit");
        if which::which(&hook).is_err() {
            return Ok(false);
        }
        self.learn_secrets();
        let own = target.in_folder(&self.folder);
        let by_hand = format!("Mend that in {} and merge again, or commit there yourself", self.folder.display());
        // A hook's own tools are often installed only in that checkout.
        let tools = target.folder.join("node_modules/.bin");
        let run = async {
            let before = own.snapshot_tree(&survey.left_out).await?;
            let first = own.run_hook(&hook, &tools, &survey.left_out).await?;
            // Many fail once they have formatted a file, and pass the next time.
            let has_formatted = !first.succeeded && own.snapshot_tree(&survey.left_out).await? != before;
            if has_formatted { own.run_hook(&hook, &tools, &survey.left_out).await } else { Ok(first) }
        };
        let run = tokio::time::timeout(HOOK_TIME_LIMIT, run).await;
        let minutes = HOOK_TIME_LIMIT.as_secs() / 60;
        let outcome = run
            .ok()
            .with_context(|| {
                format!("Nothing was merged: the pre-commit hook ran for over {minutes} minutes. {by_hand}")
            })?
            .context("Nothing was merged, since the pre-commit hook cannot be run")?;
        let said = format!("{}{}", outcome.output.to_str_lossy(), outcome.complaint);
        ensure!(
            outcome.succeeded,
            "Nothing was merged: the pre-commit hook refused the uncommitted work. {by_hand}. It said:\n{}",
            tail(secrets::masked(&said).trim(), HOOK_OUTPUT_BYTES)
        );
        Ok(true)
    }

    /// Refuses uncommitted work that adds a secret or an exported session. Returns its new files.
    pub(super) async fn check_private(&self, own: &Git, survey: &Survey) -> Result<Vec<PathBuf>> {
        let compare = ["diff-tree", "-r", "-M", &survey.head, &survey.snapshot];
        let listing = own.run([&compare[..], &["--name-only", "-z", "--diff-filter=A"]].concat()).await?;
        let names = listing.split_str("\0").filter(|name| !name.is_empty());
        let new: Vec<_> = names.map(|name| name.to_path_lossy().into_owned()).collect();
        let is_export =
            |path: &&PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(EXPORT_PREFIX));
        let mut private: BTreeSet<_> = new.iter().filter(is_export).cloned().collect();

        self.learn_secrets();
        let patch = own.run([&compare[..], &["--patch", "--unified=0", "--no-prefix"]].concat()).await?;
        for section in patch.to_str_lossy().split("\ndiff --git ") {
            let Some((name, hunks)) = section.split_once("\n+++ ").and_then(|(_, rest)| rest.split_once('\n')) else {
                continue;
            };
            let added: String = hunks.split_inclusive('\n').filter_map(|line| line.strip_prefix('+')).collect();
            let path = Path::new(name.trim_end());
            // A guess is good enough to mask by, but not to hold work up. Tests and samples have made-up values.
            let has_key = secrets::has_key(&added) && !is_test_support(path);
            let has_known = secrets::has_known(&added) && !secrets::is_sample(name.trim_end());
            if secrets::is_on() && (has_key || has_known) {
                private.insert(path.into());
            }
        }
        ensure!(
            private.is_empty(),
            "Nothing was merged: uncommitted work in {} seems to hold a secret or a session. In {}, remove or ignore \
             that, or commit it yourself if it is harmless. Then merge again",
            listed(private.iter().map(|path| path.display())),
            self.folder.display()
        );
        Ok(new)
    }

    /// The process that merges may have run no session, and so read no `.env`.
    fn learn_secrets(&self) {
        for path in self.record.copied.keys() {
            secrets::learn_file(&self.folder.join(path));
        }
    }
}
