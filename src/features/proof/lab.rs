//! Running a check of the user's on the files of today, or on those of an earlier point.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::Timeline;
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::base::text::{first_line, tail};
use crate::checks::{self, Check, ServiceUse, checks_in, service_use_in};
use crate::config::keys;
use crate::conversation::checks::{Outcome, TestCounts};
use crate::hub::Events;
use crate::protocol::event::Event;
use crate::runtime::{Recorder, Services};
use crate::shell::Line;
use crate::tools::Builtins;
use crate::workspace::changes::Tracker;
use crate::workspace::past::{CACHE_VARIABLES, Extent, Past, Scene, caches_outside, top_of};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const OUTPUT_BYTES: usize = 4000;

/// What contracts, goals, `/prove` and `/bisect` need in order to run a command. It is always in the sandbox.
pub struct Lab {
    pub services: Arc<Services>,
    pub recorder: Arc<Recorder>,
    pub tracker: Arc<Tracker>,
    pub builtins: Arc<Builtins>,
}

/// A command line that is a check as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct UserCommand {
    pub text: String,
    pub folder: PathBuf,
}

/// How one run of it came out.
#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub tests: Option<TestCounts>,
    /// The end of it.
    pub output: String,
    /// Why it ran in a copy at another path, if it did.
    pub why_a_copy: Option<String>,
    /// Whether it read any file that differs from today's, if that is known.
    pub has_read_old_files: Option<bool>,
}

impl Trial {
    pub fn failure(output: String) -> Self {
        Self {
            outcome: Outcome::Failed,
            exit_code: None,
            tests: None,
            output,
            why_a_copy: None,
            has_read_old_files: None,
        }
    }

    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }

    pub fn describe(&self) -> String {
        match (self.tests.as_ref().filter(|tests| tests.ran() > 0), self.exit_code) {
            _ if self.outcome == Outcome::NoTests => "no test ran".into(),
            (Some(tests), _) if self.passed() || tests.failed > 0 => tests.describe(),
            (_, Some(0)) if !self.passed() => "a check within it failed".into(),
            (_, Some(code)) => format!("exit {code}"),
            (_, None) => "it did not end".into(),
        }
    }

    /// The last lines of the output, set in.
    pub fn last_lines(&self) -> Vec<String> {
        let lines: Vec<_> = self.output.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(6)..].iter().map(|line| format!("  | {}", first_line(line, 200))).collect()
    }
}

impl Lab {
    pub fn dirs(&self) -> &Dirs {
        &self.services.options.dirs
    }

    pub fn typed(&self, text: &str) -> UserCommand {
        UserCommand { text: text.trim().into(), folder: self.dirs().cwd.clone() }
    }

    /// `contracts.verify`. A project's is meant from the folder whose settings name it.
    pub fn verify_command(&self) -> Option<UserCommand> {
        let settings = &self.services.options.settings;
        let mut command = self.typed(&settings.get(keys::CONTRACTS_VERIFY).filter(|text| !text.trim().is_empty())?);
        let file = settings.origin(keys::CONTRACTS_VERIFY.into());
        let holds_it =
            |folder: &&std::path::Path| file.as_ref().is_some_and(|it| it.parent() == Some(&folder.join(".omp")));
        command.folder = self.dirs().project_folders().into_iter().find(holds_it).map_or(command.folder, PathBuf::from);
        Some(command)
    }

    pub fn checks_of(&self, command: &UserCommand) -> Vec<Check> {
        checks_in(&command.text, &command.folder, self.dirs())
    }

    pub async fn timeline(&self) -> Result<Arc<Timeline>> {
        let recorder = self.recorder.clone();
        let tracker = self.tracker.clone();
        let top = top_of(self.dirs());
        Ok(Arc::new(spawn_blocking(move || Timeline::read(&recorder, &tracker, &top)).await??))
    }

    /// Shows what is going on until the result is dropped.
    pub fn show_progress(&self, text: String) -> Progress {
        self.services.events.send(Event::Progress(Some(text)));
        Progress(self.services.events.clone())
    }

    /// In the real workspace. A command that cannot start or does not end has failed, and its output says why.
    pub async fn run_now(&self, command: &UserCommand) -> Trial {
        self.run(command, None).await.unwrap_or_else(|error| Trial::failure(format!("{error:#}")))
    }

    /// Fails if that would not show how the command does on those files.
    pub async fn run_on(&self, scene: Scene, command: &UserCommand) -> Result<Trial> {
        let line = Line::parse(&command.text, &Dirs { cwd: command.folder.clone(), ..self.dirs().clone() });
        match service_use_in(&command.text, &command.folder, self.dirs()) {
            Some(ServiceUse::Client(name)) => bail!("{name} hands its work to a server, which would see today's files"),
            Some(ServiceUse::Database(name)) => {
                bail!("`{name}` would run earlier code on a real database. Name a command that only runs the tests")
            }
            None => {}
        }
        let variables = self.builtins.shell.variables(&CACHE_VARIABLES, &command.folder).await?;
        let repository = self.tracker.repository.clone();
        let sandbox = self.services.sandbox();
        let dirs = self.dirs().clone();
        let cancel = CancellationToken::new();
        let _cancels = cancel.clone().drop_guard();
        let set_up = move || {
            let top = top_of(&dirs);
            let extent = Extent { caches: caches_outside(&top, &line, &variables, &dirs), top };
            Past::new(&scene, &repository, &extent, &sandbox, &dirs, &cancel)
        };
        let mut past = Removed(Some(spawn_blocking(set_up).await?.context("the earlier files cannot be set up")?));
        let trial = self.run(command, past.0.as_ref()).await;
        let past = past.0.take();
        spawn_blocking(move || drop(past)).await?;
        trial
    }

    async fn run(&self, command: &UserCommand, past: Option<&Past>) -> Result<Trial> {
        let why_a_copy = past.and_then(Past::why_a_copy).map(String::from);
        let names_the_present = command.text.contains(&*top_of(self.dirs()).to_string_lossy());
        ensure!(
            why_a_copy.is_none() || !names_the_present,
            "it can only run in a copy, and it names the real workspace"
        );
        let folder = if past.is_some() { real_path(&command.folder) } else { command.folder.clone() };
        let run = self.builtins.shell.run_check(&command.text, folder, past);
        let run = tokio::time::timeout(TIME_LIMIT, run).await;
        let run =
            run.ok().with_context(|| format!("it did not end within {} minutes", TIME_LIMIT.as_secs() / 60))??;
        let (outcome, tests) =
            checks::outcome_of_line(&command.text, &self.checks_of(command), &run.stages, run.exit_code);
        Ok(Trial {
            outcome,
            exit_code: run.exit_code,
            tests: tests.or_else(|| checks::summary::sum(checks::summary::all_in(&run.output))),
            output: tail(run.output.trim(), OUTPUT_BYTES).into(),
            why_a_copy,
            has_read_old_files: past.and_then(Past::has_read_old_files),
        })
    }
}

pub struct Progress(Events);

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.send(Event::Progress(None));
    }
}

/// After Esc, a build's worth of files is removed off the session's thread.
struct Removed(Option<Past>);

impl Drop for Removed {
    fn drop(&mut self) {
        if let Some((past, runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn_blocking(move || drop(past));
        }
    }
}
