//! `/undo`, `/redo` and `/diff`, and the files' part in `/tree`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::BUSY;
use super::tree::{self, Aim};
use crate::conversation::message::Message;
use crate::hub::Events;
use crate::protocol::dialog::{Answer, Choice, Document, ENTER, Picker, Question};
use crate::protocol::event::{Event, Level};
use crate::runtime::undo::preview::Report;
use crate::runtime::undo::{self, Way, diff, preview};
use crate::runtime::{Flow, Runtime};
use crate::session::{Entry, Kind, Position};
use crate::workspace::changes::{Direction, GitRefusal, Plan, Repository};

const KEEP: char = 'k';

pub(super) async fn undo(runtime: &mut Runtime) -> Result<Flow> {
    let Some(repository) = prepare(runtime).await? else { return Ok(Flow::Continue) };
    let way = Way::of_undo(&runtime.live.recorder.session(), &runtime.host.options.dirs)?;
    let lead = way.lead_of_undo(&runtime.live.recorder.session());
    let wording = Wording { title: "Undo", action: "undoes", lead: &lead };
    if let Some(plan) = agree_on_plan(&runtime.host.events, &repository, &way, &wording).await? {
        let from = runtime.live.recorder.session().leaf_id();
        let restore = Restore { repository, plan, from, lead: "Undone; /redo reverses it." };
        restore.after_moving(runtime, way.point, Aim::Message).await?;
    }
    Ok(Flow::Continue)
}

pub(super) async fn redo(runtime: &mut Runtime) -> Result<Flow> {
    let Some(repository) = prepare(runtime).await? else { return Ok(Flow::Continue) };
    let way = Way::of_redo(&runtime.live.recorder.session())?;
    let wording = Wording { title: "Redo", action: "redoes", lead: undo::LEAD_OF_REDO };
    if let Some(plan) = agree_on_plan(&runtime.host.events, &repository, &way, &wording).await? {
        Restore { repository, plan, from: None, lead: "Redone." }.after_moving(runtime, way.point, Aim::Entry).await?;
    }
    Ok(Flow::Continue)
}

/// Goes to a point that the user chose in the tree, and asks about the files if they were different there.
pub(super) async fn travel(runtime: &mut Runtime, chosen: Position, summarises: bool) -> Result<Flow> {
    let files = async {
        let keeper = runtime.live.member.team.keeper.clone();
        let repository = keeper.tracker.repository.clone();
        if !repository.is_on_disk() {
            return Ok(None);
        }
        ensure!(!runtime.live.member.team.owes_reports(), "agents are still at work");
        ensure!(repository.pending().is_none(), "a restore was cut off. See /undo");
        keeper.end_turn().await;
        let way = Way::to(&runtime.live.recorder.session(), chosen);
        let plan = plan(&repository, &way, &[]).await?;
        anyhow::Ok(plan.changes_anything().then_some((repository, plan)))
    };
    let files = files.await.unwrap_or_else(|error| {
        runtime.host.events.notice(Level::Warning, format!("The files stay as they are: {error:#}."));
        None
    });
    let Some((repository, plan)) = files else {
        return tree::navigate(runtime, chosen, summarises, Aim::Message).await;
    };
    let list = preview::abridged(preview::lines(&repository, &plan)).join("\n");
    let question = Question {
        text: format!("The files were different there:\n{list}\n{}", preview::cautions(&plan)),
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
        Restore { repository, plan, from, lead: "Restored; /redo reverses it." }.carry_out(runtime).await?;
    }
    Ok(Flow::Continue)
}

pub(super) async fn diff(runtime: &mut Runtime, scope: &str) -> Result<Flow> {
    let repository = settled(runtime).await?;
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
    let text = spawn_blocking(move || diff::of(&repository, &checkpoints)).await?;
    if text.is_empty() {
        runtime.host.events.notice(Level::Info, format!("{title}: none are recorded."));
    } else {
        let document = Document { title: title.into(), text, is_diff: true, ..Document::default() };
        runtime.host.events.ask(|answer| Event::Read(document, answer)).await;
    }
    Ok(Flow::Continue)
}

async fn settled(runtime: &Runtime) -> Result<Arc<Repository>> {
    let team = &runtime.live.member.team;
    let repository = team.keeper.tracker.repository.clone();
    ensure!(repository.is_on_disk(), "No checkpoints are kept under --no-session, or with undo.enabled off.");
    ensure!(runtime.work.is_none() && !team.owes_reports(), BUSY);
    team.keeper.end_turn().await;
    Ok(repository)
}

/// `None` if there was a restore that had been cut off, which comes first.
async fn prepare(runtime: &mut Runtime) -> Result<Option<Arc<Repository>>> {
    // Headless input may be anybody's text.
    ensure!(runtime.host.options.interactive, "A headless run cannot ask. Use `omp undo`.");
    let repository = settled(runtime).await?;
    let events = runtime.host.events.clone();
    let Some(pending) = repository.pending() else { return Ok(Some(repository)) };
    let answers = [Choice::new("Finish it", ""), Choice::new("Reverse it", "")];
    let Some(finishes) = events.confirm("A restore of files was cut off.".into(), answers, 0).await else {
        return Ok(None);
    };
    let before = undo::point_before(&runtime.live.recorder.session(), &pending);
    if let Some(point) = before.filter(|_| !finishes) {
        tree::navigate(runtime, point, false, Aim::Entry).await?;
    }
    let direction = if finishes { Direction::Forward } else { Direction::Back };
    let report = spawn_blocking(move || undo::recover(&repository, pending, direction)).await??;
    events.notice(level_of(&report), report.text);
    Ok(None)
}

async fn plan(repository: &Arc<Repository>, way: &Way, kept: &[PathBuf]) -> Result<Plan> {
    let repository = repository.clone();
    let way = way.clone();
    let kept = kept.to_vec();
    spawn_blocking(move || way.plan(&repository, &kept)).await?
}

struct Wording<'a> {
    title: &'a str,
    action: &'static str,
    lead: &'a str,
}

/// Shows the plan, again after each path that the user keeps out of it. `None` if they give up.
async fn agree_on_plan(
    events: &Events,
    repository: &Arc<Repository>,
    way: &Way,
    wording: &Wording<'_>,
) -> Result<Option<Plan>> {
    let mut kept = Vec::new();
    loop {
        let plan = match plan(repository, way, &kept).await {
            Ok(plan) => plan,
            Err(why) => {
                let Some(git) = why.downcast_ref::<GitRefusal>() else { bail!(undo::refusal(&why)) };
                let answers = [Choice::new("Change the files, and leave git as it is", ""), Choice::new("Cancel", "")];
                if events.confirm(undo::refusal(&why), answers, 1).await != Some(true) {
                    return Ok(None);
                }
                kept.push(repository.root.join(&git.folder));
                continue;
            }
        };
        let mut actions = vec![(ENTER, wording.action)];
        actions.extend((plan.changes_anything() || !kept.is_empty()).then_some((KEEP, "keeps a file")));
        let text = preview::text(repository, &plan, wording.lead);
        let document = Document { title: wording.title.into(), text, actions, ..Document::default() };
        match events.ask(|answer| Event::Read(document, answer)).await {
            None => return Ok(None),
            Some(KEEP) => choose_kept(events, repository, &plan, &mut kept).await,
            Some(_) => return Ok(Some(plan)),
        }
    }
}

/// Adds a path to `kept`, or takes one out again.
async fn choose_kept(events: &Events, repository: &Repository, plan: &Plan, kept: &mut Vec<PathBuf>) {
    let mut options: Vec<_> =
        kept.iter().map(|path| (path.clone(), Choice::new(repository.name(path), "kept"))).collect();
    options.extend(
        preview::rows(repository, plan).into_iter().map(|row| (row.path.into(), Choice::new(row.name, row.verb))),
    );
    options.extend(plan.git_folders().map(|path| (path.clone(), Choice::new(repository.name(&path), "git's state"))));
    let (paths, choices): (Vec<PathBuf>, _) = options.into_iter().unzip();
    let picker = Picker { title: "Keep as it is now".into(), choices, ..Picker::default() };
    match events.ask(|answer| Event::Pick(picker, answer)).await {
        Some(index) if index < kept.len() => _ = kept.remove(index),
        Some(index) => kept.extend(paths.into_iter().nth(index)),
        None => {}
    }
}

fn level_of(report: &Report) -> Level {
    if report.is_whole { Level::Info } else { Level::Warning }
}

struct Restore {
    repository: Arc<Repository>,
    plan: Plan,
    /// Where the conversation was, if `/redo` is to lead there.
    from: Option<String>,
    lead: &'static str,
}

impl Restore {
    /// The conversation moves first, since an extension may forbid that. It returns if the files then cannot follow.
    async fn after_moving(self, runtime: &mut Runtime, point: Position, aim: Aim) -> Result<()> {
        let earlier = runtime.live.recorder.session().branch().iter().next_back();
        tree::navigate(runtime, point, false, aim).await?;
        let has_begun = self.carry_out(runtime).await?;
        if let Some(earlier) = earlier.filter(|_| !has_begun) {
            tree::navigate(runtime, earlier, false, Aim::Entry).await?;
        }
        Ok(())
    }

    /// Once begun it is seen through and reported, even after Esc. Returns whether it did begin.
    async fn carry_out(self, runtime: &Runtime) -> Result<bool> {
        let Self { repository, plan, from, lead } = self;
        let recorder = runtime.live.recorder.clone();
        let events = runtime.host.events.clone();
        let work = move || {
            let mut has_begun = false;
            let record = |entry: Option<Entry>| {
                has_begun = true;
                entry.map_or(Ok(()), |entry| recorder.append(entry))
            };
            match undo::restore(&repository, &plan, from, record) {
                Ok(report) => events.notice(level_of(&report), format!("{lead} {}", report.text)),
                Err(error) => events.notice(Level::Error, format!("{error:#}")),
            }
            has_begun
        };
        let has_begun = spawn_blocking(work).await?;
        // The git branch may be another now.
        runtime.live.show_status();
        Ok(has_begun)
    }
}
