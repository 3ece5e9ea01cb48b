//! `/undo`, `/redo` and `/diff`, and the files' part in `/tree`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::caller::Caller;
use super::navigation::{Aim, navigate};
use crate::assembly::Agent;
use crate::conversation::message::Message;
use crate::features::undo::preview::Report;
use crate::features::undo::{self, Way, diff, preview};
use crate::hub::Events;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Answer, Document, ENTER, Form, Picker, Question};
use crate::protocol::event::Level;
use crate::runtime::{BUSY, Hold, Revision};
use crate::session::{Entry, Kind, Position};
use crate::workspace::changes::{Direction, GitRefusal, Plan, Repository, Step};

const KEEP: char = 'k';

const NO_CHECKPOINTS: &str = "No checkpoints are kept under --no-session, or with undo.enabled off.";

pub(super) async fn undo(caller: &Caller) -> Result<()> {
    let Some(repository) = prepare(caller).await? else { return Ok(()) };
    let since = caller.handle.revision();
    let way = Way::of_undo(&caller.agent().recorder.session(), &caller.services.options.dirs)?;
    let lead = way.lead_of_undo(&caller.agent().recorder.session());
    let wording = Wording { title: "Undo", action: "undoes", lead: &lead };
    if let Some(plan) = agree_on_plan(&caller.events, &repository, &way, &wording).await? {
        let from = caller.agent().recorder.session().leaf_id();
        let restore = Restore { repository, plan, from, lead: "Undone; /redo reverses it." };
        restore.after_moving(caller, since, way.point, Aim::Message).await?;
    }
    Ok(())
}

pub(super) async fn redo(caller: &Caller) -> Result<()> {
    let Some(repository) = prepare(caller).await? else { return Ok(()) };
    let since = caller.handle.revision();
    let way = Way::of_redo(&caller.agent().recorder.session())?;
    let wording = Wording { title: "Redo", action: "redoes", lead: undo::LEAD_OF_REDO };
    if let Some(plan) = agree_on_plan(&caller.events, &repository, &way, &wording).await? {
        Restore { repository, plan, from: None, lead: "Redone." }
            .after_moving(caller, since, way.point, Aim::Entry)
            .await?;
    }
    Ok(())
}

/// Goes to a point that the user chose in the tree, and asks about the files if they were different there.
pub(super) async fn travel(caller: &Caller, chosen: Position, summarises: bool) -> Result<()> {
    ensure!(!caller.handle.has_work(), BUSY);
    let since = caller.handle.revision();
    let files = async {
        let checkpoints = caller.agent().features.checkpoints.clone();
        let repository = checkpoints.tracker.repository.clone();
        if !repository.is_on_disk() {
            return Ok(None);
        }
        ensure!(!caller.agent().features.team.owes_reports(), "agents are still at work");
        ensure!(repository.pending().is_none(), "a restore was cut off. See /undo");
        checkpoints.end_turn().await;
        let way = Way::to(&caller.agent().recorder.session(), chosen);
        let plan = plan(&repository, &way, &[]).await?;
        anyhow::Ok(plan.changes_anything().then_some((repository, plan)))
    };
    let files = files.await.unwrap_or_else(|error| {
        caller.events.notice(Level::Warning, format!("The files stay as they are: {error:#}."));
        None
    });
    let Some((repository, plan)) = files else {
        return navigate(caller, since, chosen, summarises, Aim::Message).await.map(drop);
    };
    let list = preview::abridged(preview::lines(&repository, &plan)).join("\n");
    let question = Question {
        text: format!("The files were different there:\n{list}\n{}", preview::cautions(&plan)),
        options: ["Conversation only", "Conversation and files", "Files only"].map(|it| Choice::new(it, "")).into(),
        multi: false,
        open: false,
        recommended: Some(0),
    };
    let Some(Answer::Chosen(picked)) = caller.events.ask(question).await else {
        return Ok(());
    };
    let from = caller.agent().recorder.session().leaf_id();
    let hold = if picked == [2] {
        let hold = caller.handle.hold_unchanged(since)?;
        caller
            .handle
            .tell_model(Message::note("omp.restored", format!("The user has put files back as they were:\n{list}")))?;
        hold
    } else {
        navigate(caller, since, chosen, summarises, Aim::Message).await?
    };
    if picked != [0] {
        Restore { repository, plan, from, lead: "Restored; /redo reverses it." }.carry_out(caller, hold).await?;
    }
    Ok(())
}

/// Takes back what one call changed. The conversation stays, and the model is told.
pub(super) async fn take_back_step(caller: &Caller, since: Revision, step: Step) -> Result<()> {
    let repository = settled(caller).await?;
    ensure!(repository.pending().is_none(), "A restore of files was cut off. /undo finishes or reverses it.");
    let hold = caller.handle.hold_unchanged(since)?;
    let planner = repository.clone();
    let plan = spawn_blocking(move || planner.plan_for_step(step)).await??;
    // Half of a change may be worse than all of it.
    if let Some((path, left)) = plan.left.iter().find(|(_, left)| left.is_failure) {
        bail!("Nothing was changed: {} cannot go back, since {}.", repository.name(path), left.reason);
    }
    ensure!(plan.changes_anything(), "Nothing was changed: the files no longer hold that change.");
    let from = caller.agent().recorder.session().leaf_id();
    let list = preview::abridged(preview::lines(&repository, &plan)).join("\n");
    let note = format!("The user has taken back one of your earlier changes, which had broken a check:\n{list}");
    caller.handle.tell_model(Message::note("omp.restored", note))?;
    Restore { repository, plan, from, lead: "Taken back; /redo reverses it." }.carry_out(caller, hold).await.map(drop)
}

pub(super) async fn diff(caller: &Caller, scope: &str) -> Result<()> {
    let features = caller.agent().features.clone();
    let is_at_work = caller.handle.has_work() || features.team.owes_reports();
    let tracker = features.checkpoints.tracker.clone();
    ensure!(tracker.repository.is_on_disk(), NO_CHECKPOINTS);
    if !is_at_work {
        features.checkpoints.end_turn().await;
    }
    let (title, checkpoints): (_, Vec<_>) = {
        let recorder = caller.agent().recorder.clone();
        let session = recorder.session();
        let branch = session.branch();
        let (title, start) = match &*scope.to_lowercase() {
            "session" => ("Changes in this session", None),
            "" | "turn" => {
                // Steering is a prompt too, yet its turn has begun before it.
                let open = branch.iter().rfind(|&it| session.checkpoint_at(it).is_some()).filter(|_| tracker.is_open());
                let began = open.unwrap_or(Position::MAX);
                let prompt = branch.iter().rfind(|&it| it < began && session.kind_at(it) == Kind::User);
                let title = if is_at_work { "Changes so far in this turn" } else { "Changes in the last turn" };
                (title, prompt.or(branch.iter().next_back()))
            }
            _ => bail!("/diff takes `turn` or `session`."),
        };
        (title, branch.after(start).into_iter().filter_map(|it| session.checkpoint_at(it)).collect())
    };
    let text = spawn_blocking(move || diff::of(&tracker, &checkpoints)).await?;
    if text.is_empty() {
        caller.events.notice(Level::Info, format!("{title}: none are recorded."));
    } else {
        let document = Document { title: title.into(), text, form: Form::Changes, ..Document::default() };
        caller.events.ask(document).await;
    }
    Ok(())
}

async fn settled(caller: &Caller) -> Result<Arc<Repository>> {
    let features = &caller.agent().features;
    let repository = features.checkpoints.tracker.repository.clone();
    ensure!(repository.is_on_disk(), NO_CHECKPOINTS);
    ensure!(!caller.handle.has_work() && !features.team.owes_reports(), BUSY);
    features.checkpoints.end_turn().await;
    Ok(repository)
}

/// `None` if there was a restore that had been cut off, which comes first.
async fn prepare(caller: &Caller) -> Result<Option<Arc<Repository>>> {
    // Headless input may be anybody's text.
    ensure!(caller.client.answers, "A headless run cannot ask. Use `omp undo`.");
    let repository = settled(caller).await?;
    let events = caller.events.clone();
    let Some(pending) = repository.pending() else { return Ok(Some(repository)) };
    let since = caller.handle.revision();
    let answers = [Choice::new("Finish it", ""), Choice::new("Reverse it", "")];
    let Some(finishes) = events.confirm("A restore of files was cut off.".into(), answers, 0).await else {
        return Ok(None);
    };
    let before = undo::point_before(&caller.agent().recorder.session(), &pending);
    let _hold = match before.filter(|_| !finishes) {
        Some(point) => navigate(caller, since, point, false, Aim::Entry).await?,
        None => caller.handle.hold_unchanged(since)?,
    };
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
        let document = Document { title: wording.title.into(), text, ..Document::default() }.with_actions(&actions);
        match events.ask(document).await {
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
    match events.ask(picker).await {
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
    async fn after_moving(self, caller: &Caller, since: Revision, point: Position, aim: Aim) -> Result<()> {
        let earlier = caller.agent().recorder.session().branch().iter().next_back();
        let hold = navigate(caller, since, point, false, aim).await?;
        let has_begun = self.carry_out(caller, hold).await?;
        if let Some(earlier) = earlier.filter(|_| !has_begun) {
            navigate(caller, caller.handle.revision(), earlier, false, Aim::Entry).await?;
        }
        Ok(())
    }

    /// Once begun it is seen through and reported, even after Esc. Returns whether it did begin.
    async fn carry_out(self, caller: &Caller, hold: Hold<Agent>) -> Result<bool> {
        let Self { repository, plan, from, lead } = self;
        let recorder = caller.agent().recorder.clone();
        let events = caller.services.events.clone();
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
        // The task keeps the hold, so that no run starts on files that are half restored.
        let restore = async move {
            let _hold = hold;
            spawn_blocking(work).await
        };
        let has_begun = tokio::spawn(restore).await??;
        // The git branch may be another now.
        caller.agent().show_status();
        Ok(has_begun)
    }
}
