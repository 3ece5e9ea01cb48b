//! Learning about the project: whether it is trusted, its settings, and what it wants the model to know.

use std::sync::Arc;

use anyhow::Result;

use super::Options;
use crate::config::{Settings, keys};
use crate::discovery::{Knowledge, Trust};
use crate::hub::Events;
use crate::protocol::dialog::Choice;
use crate::protocol::event::Level;
use crate::secrets;

/// Reads the settings as they are on disk now, with warnings about them. It blocks.
pub(super) fn settings_loader(options: &Options) -> impl FnOnce() -> Result<(Settings, Vec<String>, Trust)> + use<> {
    let Options { trust_project, approval_mode, no_lsp, max_cost, sandbox, .. } = *options;
    let (dirs, overlays, added) = (options.dirs.clone(), options.overlays.clone(), options.added_folders.clone());
    move || {
        let (mut settings, warnings, trust) = Trust::load(&dirs, &overlays, trust_project)?;
        approval_mode.into_iter().for_each(|mode| settings.set(keys::APPROVAL_MODE, mode));
        max_cost.into_iter().for_each(|dollars| settings.set(keys::MAX_COST, Some(dollars)));
        sandbox.into_iter().for_each(|mode| settings.set(keys::SANDBOX_MODE, mode));
        if !added.is_empty() {
            settings.set(keys::ADDITIONAL_DIRECTORIES, [settings.get(keys::ADDITIONAL_DIRECTORIES), added].concat());
        }
        if no_lsp {
            settings.set(keys::LSP_ENABLED, false);
        }
        Ok((settings, warnings, trust))
    }
}

/// Everything as it is on disk now, and warnings about the settings.
pub(super) async fn gather(options: &Options) -> Result<(Arc<Knowledge>, Vec<String>)> {
    let (load, dirs, choices) = (settings_loader(options), options.dirs.clone(), options.choices.clone());
    tokio::task::spawn_blocking(move || {
        let (settings, warnings, trust) = load()?;
        secrets::gather(&dirs, &settings)?;
        let knowledge = Knowledge::gather(&dirs, settings.into(), trust, &choices);
        knowledge.claude.check()?;
        Ok((Arc::new(knowledge), warnings))
    })
    .await?
}

/// Asks about whatever needs trust, unless the user has answered already or is not there.
pub(super) async fn open(options: &Options, events: &Events) -> Result<Arc<Knowledge>> {
    let (mut knowledge, mut warnings) = gather(options).await?;
    let withheld = |knowledge: &Knowledge| knowledge.trust.withheld(&knowledge.refused, &options.dirs);
    let wishes = withheld(&knowledge);
    if options.interactive && !wishes.is_empty() && !knowledge.trust.was_declined(&knowledge.refused) {
        let text = format!("This project asks to:\n  {}\nDo you trust it?", wishes.join("\n  "));
        let answers =
            [Choice::new("Trust it", "until any of that changes"), Choice::new("Do not", "work without those")];
        if let Some(trusted) = events.confirm(text, answers, 1).await {
            let record = if trusted { Trust::grant } else { Trust::decline };
            match record(&knowledge.trust, &options.dirs, &knowledge.refused) {
                Ok(()) => (knowledge, warnings) = gather(options).await?,
                Err(error) => events.notice(Level::Warning, format!("{error:#}. Use --trust-project instead.")),
            }
        }
    }
    // The settings have a warning of their own.
    let skipped: Vec<_> = withheld(&knowledge).into_iter().filter(|wish| !wish.starts_with("set ")).collect();
    if !skipped.is_empty() {
        warnings.push(format!(
            "This project is not trusted, so omp will not {}. To allow it, run `omp trust`.",
            skipped.join(", ")
        ));
    }
    warnings.into_iter().for_each(|warning| events.notice(Level::Warning, warning));
    Ok(knowledge)
}
