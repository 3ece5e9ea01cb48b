//! `/export [file]`.

use anyhow::{Result, ensure};

use crate::base::event::Level;
use crate::export;
use crate::runtime::{Flow, Runtime};

pub async fn run(runtime: &mut Runtime, file: &str) -> Result<Flow> {
    let (recorder, dirs) = (runtime.live.recorder.clone(), runtime.host.options.dirs.clone());
    ensure!(recorder.session().has_begun(), "There is nothing to export yet.");
    let file = (!file.is_empty()).then(|| file.to_owned());
    let write = move || {
        let header = recorder.session().header().clone();
        let positions = recorder.session().positions();
        let messages =
            positions.into_iter().filter_map(|position| Some(recorder.session().message_at(position)?.message));
        export::save(file.as_deref(), &dirs, &header, messages)
    };
    let path = tokio::task::spawn_blocking(write).await??;
    runtime.host.events.notice(Level::Info, format!("Exported to: {}", path.display()));
    Ok(Flow::Continue)
}
