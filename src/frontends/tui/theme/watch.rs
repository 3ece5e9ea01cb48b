//! Noticing that the user has saved their theme.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

/// An editor saves in several steps.
const SAVE_SETTLE: Duration = Duration::from_millis(80);

pub struct Watch {
    _watcher: RecommendedWatcher,
    touched: Arc<Notify>,
    settled: Option<Instant>,
}

impl Watch {
    /// Watches folders, since an editor replaces the file: its own and, for a link, its target's.
    pub fn start(path: &Path) -> Option<Self> {
        let files = [path.to_owned(), path.canonicalize().ok()?];
        let names = files.each_ref().map(|file| file.file_name().map(PathBuf::from));
        let touched = Arc::new(Notify::new());
        let signal = touched.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let is_ours = |path: &PathBuf| names.contains(&path.file_name().map(PathBuf::from));
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(is_ours)) {
                signal.notify_one();
            }
        })
        .ok()?;
        for file in &files {
            watcher.watch(file.parent()?, RecursiveMode::NonRecursive).ok()?;
        }
        Some(Self { _watcher: watcher, touched, settled: None })
    }

    /// Returns once the file has been saved. Cancelling this loses nothing.
    pub async fn saved(&mut self) {
        if self.settled.is_none() {
            self.touched.notified().await;
        }
        sleep_until(*self.settled.get_or_insert_with(|| Instant::now() + SAVE_SETTLE)).await;
        self.settled = None;
    }
}
