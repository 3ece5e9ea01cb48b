//! Finding the turn, and the call within it, after which a command began to fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::{Lab, Timeline, Trial, UserCommand};
use crate::base::paths::real_path;
use crate::base::text::{counted, first_line};
use crate::checks::is_test_support;
use crate::conversation::checks::Outcome;
use crate::protocol::receipt::listed;
use crate::workspace::changes::{Origin, Step};
use crate::workspace::past::{Scene, Wanted};

/// The call with which the command began to fail.
pub struct Culprit {
    /// The first says which it is.
    pub lines: Vec<String>,
    pub step: Step,
}

/// Fails, with the reason, unless a call of this session is to blame.
pub async fn bisect(lab: &Lab, command: &UserCommand) -> Result<Culprit> {
    let timeline = lab.timeline().await?;
    let calls = &timeline.calls;
    // A point is the index of the call that follows it.
    let begins_turn = |&point: &usize| point == 0 || point == calls.len() || calls[point - 1].turn != calls[point].turn;
    let boundaries: Vec<_> = (0..=calls.len()).filter(begins_turn).collect();
    let name = first_line(&command.text, 80);
    let mut search = Search { lab, command, name: &name, timeline: timeline.clone(), runs: 0, failure: None };

    let now = search.run(timeline.today(), "today's files").await?;
    ensure!(now.outcome != Outcome::NoTests, "`{name}` runs no test");
    ensure!(!now.passed(), "`{name}` passes now, so there is nothing to find");
    let cannot_run = matches!(now.exit_code, Some(126 | 127));
    ensure!(!cannot_run, "`{name}` cannot run:\n{}", now.last_lines().join("\n"));
    let (good, bad) = search.find_a_pass(&boundaries).await?;
    let between = boundaries.iter().copied().filter(|point| (good + 1..bad).contains(point));
    let (good, bad) = search.narrow(&Vec::from_iter([good].into_iter().chain(between).chain([bad]))).await?;
    let (index, _) = search.narrow(&Vec::from_iter(good..=bad)).await?;

    let call = &calls[index];
    let files = call.step.changes.iter().filter(|change| !change.is_of_folder());
    let files: Vec<_> = files.map(|change| timeline.repository.name(&change.path)).collect();
    if let Some(scene) = timeline.scene_right_after(index) {
        let is_its_doing = !search.run(scene, "the files as that call left them").await?.passed();
        ensure!(
            is_its_doing,
            "`{name}` broke when someone else changed {} after turn {} had",
            listed(&files),
            call.turn
        );
    }
    let title = match &call.step.origin {
        Origin::Call { title, .. } | Origin::Job { title } => format!("`{title}`"),
        Origin::FileTool => format!("an edit of {}", listed(&files)),
        Origin::WholeTurn | Origin::Restore => "its changes, which are recorded as one".into(),
    };
    let mut lines = vec![
        format!("Turn {} broke `{name}`, with {title}.", call.turn),
        format!("  prompt: {}", first_line(&call.prompt(&lab.recorder), 300)),
        format!(
            "  change {} of {} in that turn, found in {}",
            calls[..=index].iter().filter(|other| other.turn == call.turn).count(),
            calls.iter().filter(|other| other.turn == call.turn).count(),
            counted(search.runs, "run")
        ),
    ];
    if let Some(failure) = &search.failure {
        lines.push(format!("  after it: {}", failure.describe()));
        lines.extend(failure.last_lines());
    }
    lines.extend(timeline.remarks.iter().map(|remark| format!("  {remark}")));
    Ok(Culprit { lines, step: call.step.clone() })
}

struct Search<'a> {
    lab: &'a Lab,
    command: &'a UserCommand,
    name: &'a str,
    timeline: Arc<Timeline>,
    runs: usize,
    /// The last run that failed, which is the earliest.
    failure: Option<Trial>,
}

impl Search<'_> {
    async fn run(&mut self, mut scene: Scene, what: &str) -> Result<Trial> {
        // A script that was written to show the fault is needed at the points before it too.
        for check in self.lab.checks_of(self.command) {
            let tests =
                check.operands.iter().filter(|path| path.file_name().is_some_and(|it| is_test_support(it.as_ref())));
            for script in check.entry_files().iter().chain(tests).map(|path| real_path(path)) {
                // One test of a file may be newer than the file.
                let is_needed = |wanted: &&mut Wanted| **wanted == Wanted::Absent || check.command.contains(".py::");
                if let Some(wanted) = scene.0.get_mut(&script).filter(|_| script.is_file()).filter(is_needed) {
                    *wanted = Wanted::Present;
                }
            }
        }
        self.runs += 1;
        let _progress = self.lab.show_progress(format!("Bisecting `{}`, run {}: {what}", self.name, self.runs));
        let trial = self.lab.run_on(scene, self.command).await?;
        if !trial.passed() {
            self.failure = Some(trial.clone());
        }
        Ok(trial)
    }

    async fn run_at(&mut self, point: usize) -> Result<Trial> {
        let calls = &self.timeline.calls;
        let turn = calls[point].turn;
        let earlier = calls[..point].iter().filter(|call| call.turn == turn).count();
        let what =
            if earlier == 0 { format!("before turn {turn}") } else { format!("turn {turn}, after change {earlier}") };
        self.run(self.timeline.scene_before(point), &what).await
    }

    /// A point at which it passes, and a later one at which it fails. What it tests may have come with the session, so a
    /// failure at the start is not the end of the search.
    async fn find_a_pass(&mut self, boundaries: &[usize]) -> Result<(usize, usize)> {
        let end = self.timeline.calls.len();
        let mut failures = BTreeMap::from_iter(self.failure.clone().map(|now| (end, now)));
        let back = (1..boundaries.len() - 1).filter(|back| *back <= 4 || back.is_power_of_two());
        let turns = back.map(|back| boundaries[boundaries.len() - 1 - back]);
        let within_turns = (1..end).rev().filter(|point| !boundaries.contains(point)).take(end.ilog2() as usize + 1);
        for point in [0].into_iter().chain(turns).chain(within_turns) {
            let trial = self.run_at(point).await?;
            if let Some((bad, failure)) = failures.range(point..).next().filter(|_| trial.passed()) {
                self.failure = Some(failure.clone());
                return Ok((point, *bad));
            }
            failures.insert(point, trial);
        }
        let first = &failures[&0];
        if let Some(why) = first.why_a_copy.as_ref().filter(|_| first.has_read_old_files != Some(true)) {
            bail!(
                "no overlay can be mounted ({why}), and nothing shows that the command used the earlier code in a copy"
            );
        }
        let between = if self.runs > 2 { ", and at each later point that was tried" } else { "" };
        let doubt = match first.has_read_old_files {
            Some(false) => ". It never read the earlier code, so if it runs a build of that, have it build first",
            _ => "",
        };
        bail!("`{}` already fails with all of this session's changes taken back{between}{doubt}", self.name)
    }

    /// It passes at the first of `points` and fails at the last. Returns two neighbours of which the same is true.
    async fn narrow(&mut self, mut points: &[usize]) -> Result<(usize, usize)> {
        while points.len() > 2 {
            let middle = points.len() / 2;
            points = if self.run_at(points[middle]).await?.passed() { &points[middle..] } else { &points[..=middle] };
        }
        Ok((points[0], points[1]))
    }
}
