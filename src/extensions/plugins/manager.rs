//! The user's package manager: bun, or else npm.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use crate::base::process::programs;
use crate::base::{files, text};
use crate::discovery::plugins::PluginFolder;
use crate::extensions::capture::{self, Captured};

const LIMIT: Duration = Duration::from_secs(900);
const LONGEST_COMPLAINT: usize = 2 << 10;
/// A plugin's peers are mostly Oh My Pi's own packages, which are huge and which we stand in for. bun runs no install
/// scripts but those of well-known packages, and npm must be told.
const MANAGERS: [(&str, &[&str]); 2] = [
    ("bun", &["--omit=peer"]),
    ("npm", &["--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]),
];

pub struct Manager {
    name: &'static str,
    program: PathBuf,
    flags: &'static [&'static str],
}

impl Manager {
    pub fn find(folder: &Path) -> Result<Self> {
        let find = |(name, flags)| Some(Self { name, program: programs::find(name, folder, false)?, flags });
        MANAGERS.into_iter().find_map(find).context("Neither bun nor npm is on PATH. Install bun from https://bun.sh")
    }

    pub async fn run(&self, folder: &PluginFolder, args: &[&str]) -> Result<()> {
        // Without one, a manager would look for its project in the folders above.
        if !folder.manifest_path().exists() {
            let manifest = serde_json::json!({"name": "omp-plugins", "private": true, "dependencies": {}});
            files::replace(&folder.manifest_path(), format!("{manifest:#}\n").as_bytes())?;
        }
        let mut command = Command::new(&self.program);
        command.args(args).args(self.flags).current_dir(&folder.0).stdin(Stdio::null());
        command.env("NO_COLOR", "1").env("GIT_TERMINAL_PROMPT", "0");
        let ran = capture::run(command, LIMIT, &CancellationToken::new(), |_| ()).await;
        let Captured { ending, stderr, .. } =
            ran.with_context(|| format!("Cannot start {}", self.program.display()))?;
        let complaint = text::tail(stderr.trim(), LONGEST_COMPLAINT);
        ensure!(ending.is_success(), "`{} {}` {}:\n{complaint}", self.name, args.join(" "), ending.describe());
        Ok(())
    }
}
