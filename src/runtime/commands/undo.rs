//! `/undo`, `/redo` and `/diff`, and the files' part in `/tree`.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::BUSY;
use super::tree::{self, Aim};
use crate::backends::checkpoints::{Direction, Plan, Turns};
use crate::base::dialog::{Answer, Choice, Document, ENTER, Question};
use crate::base::event::{Event, Level};
use crate::base::message::Message;
use crate::runtime::undo::{self, Way, diff, preview};
use crate::runtime::{Flow, Runtime};
use crate::session::{Entry, Kind, Position};

pub(super) async fn undo(runtime: &mut Runtime) -> Result<Flow> {
    let Some(turns) = prepare(runtime).await? else { return Ok(Flow::Continue) };
    let way = Way::of_undo(&runtime.live.recorder.session())?;
    let (point, lead) = (way.point, way.lead_of_undo(&runtime.live.recorder.session()));
    let plan = plan(&turns, way).await.map_err(undo::refusal)?;
    if confirm(runtime, "Undo", "undoes", preview::text(&turns.repository, &plan, &lead)).await {
        let from = runtime.live.recorder.session().leaf_id();
        tree::navigate(runtime, point, false, Aim::Message).await?;
        restore(runtime, turns, plan, from, "Undone; /redo reverses it.").await?;
    }
    Ok(Flow::Continue)
}

pub(super) async fn redo(runtime: &mut Runtime) -> Result<Flow> {
    let Some(turns) = prepare(runtime).await? else { return Ok(Flow::Continue) };
    let way = Way::of_redo(&runtime.live.recorder.session())?;
    let (point, plan) = (way.point, plan(&turns, way).await.map_err(undo::refusal)?);
    if confirm(runtime, "Redo", "redoes", preview::text(&turns.repository, &plan, undo::LEAD_OF_REDO)).await {
        tree::navigate(runtime, point, false, Aim::Entry).await?;
        restore(runtime, turns, plan, None, "Redone.").await?;
    }
    Ok(Flow::Continue)
}

/// Goes to a point that the user chose in the tree, and asks about the files if they were different there.
pub(super) async fn travel(runtime: &mut Runtime, chosen: Position, summarises: bool) -> Result<Flow> {
    let files = async {
        let Some(keeper) = runtime.live.member.team.keeper.clone() else { return Ok(None) };
        ensure!(!runtime.live.member.team.owes_reports(), "agents are still at work");
        ensure!(keeper.turns.repository.pending().is_none(), "a restore was cut off. See /undo");
        keeper.end_turn().await;
        let way = Way::to(&runtime.live.recorder.session(), chosen);
        let plan = plan(&keeper.turns, way).await?;
        anyhow::Ok((!plan.steps.is_empty()).then(|| (keeper.turns.clone(), plan)))
    };
    let files = files.await.unwrap_or_else(|error| {
        runtime.host.events.notice(Level::Warning, format!("The files stay as they are: {error:#}."));
        None
    });
    let Some((turns, plan)) = files else { return tree::navigate(runtime, chosen, summarises, Aim::Message).await };
    let list = preview::abridged(preview::lines(&turns.repository, &plan)).join("\n");
    let question = Question {
        text: format!("The files were different there:\n{list}\n{}", preview::limits(&turns.repository, &plan)),
        options: ["Conversation only", "Conversation and files", "Files only"].map(|it| Choice::new(it, "")).into(),
        multi: false,
        open: false,
        recommended: Some(0),
    };
    let Some(Answer::Chosen(picked)) = runtime.host.events.ask(|answer| Event::Ask(question, answer)).await else {
        return Ok(Flow::Continue);
    };
    let from = runtime.live.recorder.session().leaf_id();
    if picked == [2] {
        runtime
            .tell_model(Message::note("omp.restored", format!("The user has put files back as they were:\n{list}")))?;
    } else {
        tree::navigate(runtime, chosen, summarises, Aim::Message).await?;
    }
    if picked != [0] {
        restore(runtime, turns, plan, from, "Restored; /redo reverses it.").await?;
    }
    Ok(Flow::Continue)
}

pub(super) async fn diff(runtime: &mut Runtime, scope: &str) -> Result<Flow> {
    let turns = settled(runtime).await?;
    let (title, checkpoints): (_, Vec<_>) = {
        let session = runtime.live.recorder.session();
        let branch = session.branch();
        let (title, start) = match &*scope.to_lowercase() {
            "session" => ("Changes in this session", None),
            "" | "turn" => {
                let prompt = branch.iter().rfind(|&it| session.kind_at(it) == Kind::User);
                ("Changes in the last turn", prompt.or(branch.iter().next_back()))
            }
            _ => bail!("/diff takes `turn` or `session`."),
        };
        (title, branch.after(start).into_iter().filter_map(|it| session.checkpoint_at(it)).collect())
    };
    let text = spawn_blocking(move || diff::of(&turns.repository, &checkpoints)).await?;
    if text.is_empty() {
        runtime.host.events.notice(Level::Info, format!("{title}: none are recorded."));
    } else {
        let document = Document { title: title.into(), text, is_diff: true, ..Document::default() };
        runtime.host.events.ask(|answer| Event::Read(document, answer)).await;
    }
    Ok(Flow::Continue)
}

async fn settled(runtime: &Runtime) -> Result<Arc<Turns>> {
    let team = &runtime.live.member.team;
    let keeper =
        team.keeper.as_ref().context("No checkpoints are kept under --no-session, or with undo.enabled off.")?;
    ensure!(runtime.work.is_none() && !team.owes_reports(), BUSY);
    keeper.end_turn().await;
    Ok(keeper.turns.clone())
}

/// `None` if there was a restore that had been cut off, which comes first.
async fn prepare(runtime: &mut Runtime) -> Result<Option<Arc<Turns>>> {
    // Headless input may be anybody's text.
    ensure!(runtime.host.options.interactive, "A headless run cannot ask. Use `omp undo`.");
    let (turns, events) = (settled(runtime).await?, runtime.host.events.clone());
    let Some(pending) = turns.repository.pending() else { return Ok(Some(turns)) };
    let answers = [Choice::new("Finish it", ""), Choice::new("Reverse it", "")];
    let Some(finishes) = events.confirm("A restore of files was cut off.".into(), answers, 0).await else {
        return Ok(None);
    };
    let before = undo::point_before(&runtime.live.recorder.session(), &pending);
    if let Some(point) = before.filter(|_| !finishes) {
        tree::navigate(runtime, point, false, Aim::Entry).await?;
    }
    let direction = if finishes { Direction::Forward } else { Direction::Back };
    events.notice(Level::Info, spawn_blocking(move || undo::recover(&turns.repository, &pending, direction)).await??);
    Ok(None)
}

async fn plan(turns: &Arc<Turns>, way: Way) -> Result<Plan> {
    let turns = turns.clone();
    spawn_blocking(move || way.plan(&turns.repository)).await?
}

async fn confirm(runtime: &Runtime, title: &str, action: &'static str, text: String) -> bool {
    let document = Document { title: title.into(), text, actions: vec![(ENTER, action)], ..Document::default() };
    runtime.host.events.ask(|answer| Event::Read(document, answer)).await.is_some()
}

/// Once begun it is seen through and reported, even after Esc.
async fn restore(
    runtime: &Runtime,
    turns: Arc<Turns>,
    plan: Plan,
    from: Option<String>,
    lead: &'static str,
) -> Result<()> {
    let (recorder, events) = (runtime.live.recorder.clone(), runtime.host.events.clone());
    let record = move |entry: Option<Entry>| entry.map_or(Ok(()), |entry| recorder.append(entry));
    let work = move || match undo::restore(&turns.repository, &plan, from, record) {
        Ok(outcome) => events.notice(Level::Info, format!("{lead} {outcome}")),
        Err(error) => events.notice(Level::Error, format!("{error:#}")),
    };
    Ok(spawn_blocking(work).await?)
}
