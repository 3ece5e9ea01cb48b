//! `/export [file]`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::export;
use crate::protocol::event::Level;
use crate::runtime::{Flow, Runtime};
use crate::secrets;

pub async fn run(runtime: &mut Runtime, file: &str) -> Result<Flow> {
    let path = export_page(runtime, (!file.is_empty()).then(|| file.to_owned())).await?;
    runtime.host.events.notice(Level::Info, format!("Exported to: {}", path.display()));
    Ok(Flow::Continue)
}

pub(in crate::runtime) async fn export_page(runtime: &mut Runtime, file: Option<String>) -> Result<PathBuf> {
    let (recorder, dirs) = (runtime.live.recorder.clone(), runtime.host.options.dirs.clone());
    ensure!(recorder.session().has_begun(), "There is nothing to export yet.");
    let write = move || {
        let header = recorder.session().header().clone();
        let positions = recorder.session().positions();
        let messages =
            positions.into_iter().filter_map(|position| Some(recorder.session().message_at(position)?.message));
        secrets::learn_project(&dirs);
        export::save(file.as_deref(), &dirs, &header, messages)
    };
    tokio::task::spawn_blocking(write).await?
}
