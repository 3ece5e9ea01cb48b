//! Whether the session's tests show anything: they must fail on the code from before it, and pass on today's.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::setting::Setting;
use super::{Lab, Trial, UserCommand};
use crate::base::paths::real_path;
use crate::base::text::first_line;
use crate::checks::{Language, makes_files, names_test};
use crate::conversation::checks::{CheckKind, Outcome};
use crate::protocol::receipt::{CheckResult, Inquiry, Verdict, listed};
use crate::workspace::past::{Wanted, top_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Proven,
    ProvesNothing,
    FailsNow,
    NoVerdict,
}

#[derive(Clone)]
pub struct Proof {
    pub finding: Finding,
    /// The first says what was found.
    pub lines: Vec<String>,
    /// Whether the session has changed anything but tests.
    pub has_changed_code: bool,
}

impl Proof {
    pub fn none(why: &anyhow::Error) -> Self {
        Self { finding: Finding::NoVerdict, lines: vec![format!("No verdict: {why:#}.")], has_changed_code: false }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict { of: Inquiry::Prove, success: self.finding == Finding::Proven, text: self.lines.join("\n") }
    }
}

/// The last run of tests among `checks`, which are newest first, or else the last run of a program.
pub fn last_run(lab: &Lab, checks: Vec<CheckResult>) -> Option<UserCommand> {
    let has_run =
        |check: &&CheckResult| !matches!(check.result, Outcome::NoTests | Outcome::NotRun) && check.script.is_some();
    let checks: Vec<_> = checks.iter().filter(has_run).collect();
    let (index, last) = checks.iter().enumerate().rev().max_by_key(|(_, check)| check.kind)?;
    let script = last.script.as_ref().filter(|_| last.kind >= CheckKind::Program)?;
    // The tests may run what a build just before them has made.
    let is_build = |check: &&&CheckResult| check.kind == CheckKind::Build && makes_files(&check.command);
    let builds_itself = |build: &&&CheckResult| {
        script.contains(&build.command)
            || build.command.split(' ').next()
                == last.command.split(' ').next().filter(|it| ["cargo", "go"].contains(it))
    };
    let build =
        checks.get(index + 1).filter(is_build).filter(|build| !builds_itself(build)).and_then(|it| it.script.as_ref());
    Some(lab.typed(&build.map_or(script.clone(), |build| format!("({build}) && {script}"))))
}

/// `only` narrows it to the tests of these names.
pub async fn prove(lab: &Lab, command: &UserCommand, only: Option<&BTreeSet<String>>) -> Proof {
    attempt(lab, command, only).await.unwrap_or_else(|why| Proof::none(&why))
}

async fn attempt(lab: &Lab, command: &UserCommand, only: Option<&BTreeSet<String>>) -> Result<Proof> {
    let timeline = lab.timeline().await?;
    let scripts: Vec<_> =
        lab.checks_of(command).iter().flat_map(|it| it.entry_files()).map(|it| real_path(it)).collect();
    if let Some(script) = scripts.iter().find(|script| Language::of(script).is_some() && !script.exists()) {
        bail!("{} is gone. Keep it, or name a command", timeline.repository.name(script));
    }
    let shared = timeline.clone();
    let mut setting = spawn_blocking(move || Setting::of(&shared, &scripts)).await?;
    setting.tests.retain(|name| only.is_none_or(|only| only.contains(name)));
    let name = first_line(&command.text, 80);

    let progress = lab.show_progress(format!("Running `{name}` on the earlier code"));
    let mut before = lab.run_on(setting.scene.clone(), command).await?;
    let mut remarks = timeline.remarks.clone();
    // It may have failed only for want of a script, a target or a dependency that came with the tests.
    if !before.passed() && !setting.manifests.is_empty() && !setting.is_about_its_tests(&before) {
        let mut scene = setting.scene.clone();
        scene.0.extend(setting.manifests.iter().map(|path| (path.clone(), Wanted::Present)));
        before = lab.run_on(scene, command).await?;
        let names: Vec<_> = setting.manifests.iter().map(|path| timeline.repository.name(path)).collect();
        remarks.push(format!("The earlier code ran with today's {}, since it fails with its own.", listed(&names)));
    }
    // A test may be new in a form that we do not know, as a row of a table is.
    if setting.is_about_other_tests(&before) {
        setting.old_failures = Some(failures(&lab.run_on(timeline.scene_before(0), command).await?).to_vec());
    }
    let is_all_seen = setting.scene.differs() || top_of(lab.dirs()) == timeline.repository.root;
    ensure!(is_all_seen, "only tests have changed here, and changes outside the working directory are not recorded");
    drop(progress);
    let _progress = lab.show_progress(format!("Running `{name}` on today's code"));
    let now = lab.run_on(timeline.today(), command).await?;
    if let Some(why) = now.why_a_copy.as_ref().filter(|_| now.outcome == Outcome::Failed) {
        let fails_in_place = lab.run_now(command).await.outcome == Outcome::Failed;
        ensure!(
            fails_in_place,
            "`{name}` does not work in a copy of the workspace, and no overlay can be mounted ({why})"
        );
    }

    let finding = setting.judge(&before, &now, &mut remarks)?;
    let headline = match finding {
        Finding::Proven => format!("Proven: `{name}` fails before, passes after."),
        Finding::ProvesNothing if !before.passed() => {
            "Not proven: each new or changed test passes either way, so it proves nothing.".into()
        }
        Finding::ProvesNothing => format!("Not proven: `{name}` passes either way, so it proves nothing."),
        Finding::FailsNow | Finding::NoVerdict => format!("Not proven: `{name}` fails now."),
    };
    let mut lines = vec![headline];
    for (label, trial) in [("before", &before), ("now", &now)] {
        let names = if failures(trial).is_empty() { String::new() } else { format!(": {}", listed(failures(trial))) };
        lines.push(format!("  {label}: {}{names}", trial.describe()));
        if trial.outcome == Outcome::Failed && !setting.is_about_its_tests(trial) {
            lines.extend(trial.last_lines());
        }
    }
    remarks.extend(before.why_a_copy.map(|why| format!("It ran in a copy, since no overlay can be mounted ({why}).")));
    lines.extend(remarks.into_iter().map(|remark| format!("  {remark}")));
    Ok(Proof { finding, lines, has_changed_code: setting.has_changed_code })
}

fn failures(trial: &Trial) -> &[String] {
    trial.tests.as_ref().map_or(&[], |tests| &tests.failures)
}

impl Setting {
    /// Whether a failure is that of a new or changed test, or of a whole file that holds one.
    fn is_own(&self, failure: &str) -> bool {
        let is_its_file = |file: &String| failure.ends_with(&**file);
        let is_new = self.old_failures.as_ref().is_some_and(|old| old.iter().all(|name| name != failure));
        is_new || self.tests.iter().any(|test| names_test(failure, test)) || self.test_files.iter().any(is_its_file)
    }

    /// Whether the run got as far as failing in named tests, of which one is the session's if it has any.
    fn is_about_its_tests(&self, trial: &Trial) -> bool {
        let is_test = |failure: &&String| !self.test_files.iter().any(|file| failure.ends_with(&**file));
        failures(trial).iter().filter(is_test).any(|failure| self.tests.is_empty() || self.is_own(failure))
    }

    /// Whether all that failed are tests that the session has not touched.
    fn is_about_other_tests(&self, trial: &Trial) -> bool {
        let are_named = trial.tests.as_ref().is_some_and(|tests| tests.names_every_failure());
        !self.tests.is_empty() && are_named && !failures(trial).iter().any(|failure| self.is_own(failure))
    }

    fn judge(&self, before: &Trial, now: &Trial, remarks: &mut Vec<String>) -> Result<Finding> {
        ensure!(now.outcome != Outcome::NoTests, "the command runs no test");
        if now.outcome == Outcome::Failed {
            let failed_before = failures(now).iter().all(|failure| failures(before).contains(failure));
            if !(failed_before && self.is_about_other_tests(now)) {
                return Ok(Finding::FailsNow);
            }
            remarks.push("What fails now failed before too, and is none of the session's tests.".into());
        }
        if self.tests.is_empty() {
            remarks.push("No new or changed test was recognised, so the command is judged as a whole.".into());
        }
        if matches!(before.exit_code, None | Some(126 | 127)) {
            bail!("the command cannot run on the earlier code:\n{}", before.last_lines().join("\n"));
        }
        if before.outcome == Outcome::Failed && !self.is_about_other_tests(before) {
            let is_idle = |test: &&String| !failures(before).iter().any(|failure| names_test(failure, test));
            let idle: Vec<_> = self.tests.iter().filter(is_idle).cloned().collect();
            if !self.is_about_its_tests(before) && !self.tests.is_empty() && failures(before).len() < 2 {
                remarks.push(
                    "No test is named as failing: the earlier code may only lack something that they use.".into(),
                );
            } else if !idle.is_empty() && self.is_about_its_tests(before) {
                remarks.push(format!("Not seen to fail before: {}.", listed(&idle)));
            }
            return Ok(Finding::Proven);
        }
        let ran = |trial: &Trial| trial.tests.as_ref().map_or(0, |tests| tests.ran());
        let is_in_packages = [before, now].iter().any(|it| it.tests.as_ref().is_some_and(|it| it.counts_packages));
        ensure!(
            (ran(before) >= ran(now) || is_in_packages) && before.outcome != Outcome::NoTests,
            "only {} of today's {} tests ran on the earlier code. The others lie in code that it lacks, or the runner \
             stopped at a failure",
            ran(before),
            ran(now)
        );
        match (&before.why_a_copy, before.has_read_old_files) {
            _ if !self.scene.differs() => remarks.push("The session has changed nothing but tests.".into()),
            (Some(why), None | Some(false)) => bail!(
                "no overlay can be mounted ({why}), and nothing shows that the command used the earlier code in a copy. \
                 An editable install or an absolute path leads to today's"
            ),
            (None, Some(false)) if self.is_used_by_tests => bail!(
                "the command never read the earlier code, so it may have run a build or an installed copy of today's. \
                 Name a command that builds first"
            ),
            (None, Some(false)) => remarks.push("It never read the code that changed.".into()),
            _ if self.has_new_doctests && self.tests.is_empty() => bail!("a doctest cannot be run on the earlier code"),
            _ => {}
        }
        if before.outcome == Outcome::Failed {
            remarks.push("What failed before is none of the session's new or changed tests.".into());
        }
        Ok(Finding::ProvesNothing)
    }
}
