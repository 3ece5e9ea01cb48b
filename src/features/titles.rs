//! Giving a session its title.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use crate::base::text;
use crate::config::keys;
use crate::runtime::aside::ask;
use crate::runtime::{Recorder, Services};
use crate::session::{Entry, Title};

const TITLER: &str = include_str!("title.md");
/// Of the first prompt, to write a title from.
const OPENING_BYTES: usize = 4000;

/// Has the smol role improve on a title made from the first line. If it fails, that title stays.
pub fn retitle(
    services: &Arc<Services>,
    recorder: &Arc<Recorder>,
    opening: &str,
) -> Option<AbortOnDropHandle<Result<()>>> {
    let has_role = services.options.settings.get(keys::MODEL_ROLES).get("smol").is_some_and(|it| !it.trim().is_empty());
    let services = services.clone();
    let recorder = recorder.clone();
    let opening = text::head(opening, OPENING_BYTES).to_owned();
    // Whoever chose a model on this machine for titles meant the prompt not to travel for one.
    let may_travel = services.options.settings.get(keys::TITLE_MODEL) == "online";
    (has_role && may_travel && services.options.interactive).then(|| {
        AbortOnDropHandle::new(tokio::spawn(async move {
            let model = services.registry().select(Some("@smol")).await?.model;
            let answer = ask(&services, &recorder, &model, TITLER, &opening).await?;
            let line = answer.lines().next().unwrap_or_default();
            let title = Title::new(line.trim_matches(['"', '*', '#', '.', ' ']), false);
            if title.text.is_empty() || recorder.session().title().is_users {
                return Ok(());
            }
            recorder.append(Entry::Title(title))
        }))
    })
}
