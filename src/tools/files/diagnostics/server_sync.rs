//! Bringing a server up to date with the files, whatever has changed them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::walk::walker;
use crate::clients::lsp::Client;
use crate::tools::files::text::document::Document;

/// Servers such as pyright look at new files a moment after they are told, and do not say when.
const TIME_TO_RESCAN: Duration = Duration::from_millis(500);
const TIME_TO_LIST: Duration = Duration::from_secs(30);

/// Shows the server these files, and those that it has open, as they are on disk. Returns whether any was news.
pub async fn catch_up(client: &Client, paths: &[PathBuf]) -> bool {
    if paths.len() <= 1 {
        client.close_oldest();
    }
    let mut all = client.open_files();
    all.retain(|open| !paths.contains(open));
    all.extend_from_slice(paths);
    let read = move || all.into_iter().map(|path| (Document::open(&path).ok(), path)).collect::<Vec<_>>();
    let mut is_news = false;
    for (document, path) in tokio::task::spawn_blocking(read).await.unwrap_or_default() {
        match document {
            Some(document) => is_news |= client.show(&path, &document.text),
            None => client.close(&path),
        }
    }
    is_news
}

/// Tells it of the files that it does not have open.
pub async fn survey(client: &Arc<Client>) {
    let taker = client.clone();
    let end = Instant::now() + TIME_TO_LIST;
    let list = move || {
        let entries = walker(taker.root(), true).hidden(true).build().flatten().take_while(|_| Instant::now() < end);
        let dated = |entry: ignore::DirEntry| Some((entry.path().to_owned(), entry.metadata().ok()?.modified().ok()?));
        let files = entries.filter(|entry| taker.takes(entry.path())).filter_map(dated).collect();
        // A part of the list would pass for deletions.
        (Instant::now() < end).then_some(files)
    };
    if let Ok(Some(files)) = tokio::task::spawn_blocking(list).await
        && client.survey(files)
    {
        tokio::time::sleep(TIME_TO_RESCAN).await;
    }
}
