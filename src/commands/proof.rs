//! `/prove` and `/bisect`.

use anyhow::{Context, Result, anyhow, ensure};
use tokio::task::spawn_blocking;

use super::caller::Caller;
use super::undo;
use crate::features::proof::prove::{self, Proof};
use crate::features::proof::{UserCommand, bisect};
use crate::features::undo::diff;
use crate::protocol::dialog::{Document, Form};
use crate::protocol::event::Event;
use crate::protocol::receipt::{Inquiry, Verdict};
use crate::runtime::BUSY;

const TAKE_BACK: char = 'u';

pub(super) async fn prove(caller: &Caller, text: &str) -> Result<()> {
    let lab = caller.agent().lab.clone();
    let command = match (text, lab.verify_command()) {
        ("", Some(verify)) => Some(verify),
        ("", None) => match prove::last_run(&lab, caller.agent().latest_checks()) {
            Some(models) => Some(put_to_guards(caller, &models.text).await?),
            None => None,
        },
        (typed, _) => Some(admitted(caller, typed).await?),
    };
    let proof = match command {
        Some(command) => undisturbed(caller, prove::prove(&lab, &command, None)).await?,
        None => Proof::none(&anyhow!("no test has run in this session. Name a command, as in /prove pytest")),
    };
    caller.services.events.send(Event::Verdict(proof.verdict()));
    Ok(())
}

pub(super) async fn bisect(caller: &Caller, text: &str) -> Result<()> {
    ensure!(!text.is_empty(), "Name the command that has begun to fail, as in /bisect cargo test.");
    let lab = caller.agent().lab.clone();
    let command = admitted(caller, text).await?;
    let announce =
        |success, text| caller.services.events.send(Event::Verdict(Verdict { of: Inquiry::Bisect, success, text }));
    let culprit = match undisturbed(caller, bisect::bisect(&lab, &command)).await? {
        Ok(culprit) => culprit,
        Err(why) => {
            announce(false, format!("No turn is to blame: {why:#}."));
            return Ok(());
        }
    };
    let since = caller.handle.revision();
    let repository = lab.tracker.repository.clone();
    let step = culprit.step.clone();
    let diff = spawn_blocking(move || diff::of_steps(&repository, vec![step])).await?;
    if !caller.client.answers {
        announce(true, format!("{}\n\n{}", culprit.lines.join("\n"), diff.trim_end()));
        return Ok(());
    }
    announce(true, culprit.lines.join("\n"));
    let text = format!("{}\n\n{diff}", culprit.lines[..2].join("\n"));
    let document = Document { title: "The change that broke it".into(), text, form: Form::Diff, ..Document::default() };
    if caller.events.ask(document.with_actions(&[(TAKE_BACK, "takes back just this change")])).await.is_some() {
        undo::take_back_step(caller, since, culprit.step).await?;
    }
    Ok(())
}

/// Nothing else runs meanwhile, since the files beneath an overlay must not change.
async fn undisturbed<T>(caller: &Caller, work: impl Future<Output = T>) -> Result<T> {
    let agent = caller.agent();
    ensure!(!caller.handle.has_work() && !agent.features.team.owes_reports(), BUSY);
    let _hold = caller.handle.hold()?;
    agent.features.checkpoints.end_turn().await;
    caller.control.next_interruption().run_until_cancelled(work).await.context("Interrupted")
}

/// What is not typed in the terminal may be anybody's text, so it may run only what the model could.
pub(super) async fn admitted(caller: &Caller, text: &str) -> Result<UserCommand> {
    if caller.client.has_terminal { Ok(caller.agent().lab.typed(text)) } else { put_to_guards(caller, text).await }
}

async fn put_to_guards(caller: &Caller, text: &str) -> Result<UserCommand> {
    let agent = caller.agent();
    let revised = agent.admit_command(text).await.with_context(|| format!("`{text}` was not run"))?;
    Ok(agent.lab.typed(&revised))
}
