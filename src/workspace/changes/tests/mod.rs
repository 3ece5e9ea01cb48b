mod actors;
mod attribution;
mod files;
mod git;
mod moves;
mod storage;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::*;
use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::shell::Line;

/// A home with a project in it, and one session there.
struct Place {
    _folder: Arc<tempfile::TempDir>,
    dirs: Dirs,
    settings: Arc<Settings>,
    tracker: Arc<Tracker>,
}

type Picture = BTreeMap<PathBuf, (u32, Vec<u8>)>;

struct Deaf;

impl Listener for Deaf {
    fn step(&self, _: &Repository, _: &Step) {}

    fn gap(&self, _: &str) {}
}

struct Undone {
    restore: String,
    /// Each as `name: reason`, with `!` before a failure.
    left: Vec<String>,
    set_aside: PathBuf,
}

fn limited(key: crate::config::Key<u64>, megabytes: u64) -> Settings {
    let mut settings = Settings::default();
    settings.set(key, megabytes);
    settings
}

impl Place {
    fn new(script: &str) -> Self {
        Self::with(Settings::default(), true, script)
    }

    fn with(settings: Settings, watches: bool, script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let dirs = Dirs { cwd: home.join("project"), agent: home.join("agent"), home };
        fs::create_dir(&dirs.cwd).unwrap();
        let tracker = Tracker::new(Repository::of(&dirs, &settings), Arc::new(Deaf), watches);
        let place = Self { tracker, dirs, settings: settings.into(), _folder: folder.into() };
        place.sh(script);
        place
    }

    /// Another session, which works in this folder of the project.
    fn session_in(&self, folder: &str) -> Self {
        let dirs = Dirs { cwd: self.dirs.cwd.join(folder), ..self.dirs.clone() };
        let tracker = Tracker::new(Repository::of(&dirs, &self.settings), Arc::new(Deaf), true);
        Self { _folder: self._folder.clone(), dirs, settings: self.settings.clone(), tracker }
    }

    fn repository(&self) -> &Arc<Repository> {
        &self.tracker.repository
    }

    /// As the user would run it.
    fn sh(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.dirs.cwd).env_clear();
        command.env("PATH", crate::base::scratch::search_path()).env("HOME", &self.dirs.home);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "a").env(format!("GIT_{role}_EMAIL"), "a@example.invalid");
        }
        String::from_utf8_lossy(&command.output().unwrap().stdout).into()
    }

    fn begin_turn(&self) -> String {
        let mut id = String::new();
        self.tracker.begin_turn(|own, failure| {
            assert_eq!(failure, None);
            id = own.into();
        });
        id
    }

    fn begin_command(&self, script: &str) -> Running {
        let origin = Origin::Call { id: "call".into(), title: script.into() };
        self.tracker.begin(Call::of_command(origin, &Line::parse(script, &self.dirs), &self.repository().root))
    }

    fn command(&self, script: &str) {
        let running = self.begin_command(script);
        self.sh(script);
        running.end();
    }

    /// A file tool's call, which `script` stands for.
    fn file_tool(&self, names: &[&str], script: &str) {
        let paths = names.iter().map(|name| crate::base::paths::real_place(&self.dirs.cwd.join(name)));
        let running = self.tracker.begin(Call::of_file_tool(paths.collect()));
        self.sh(script);
        running.end();
    }

    fn turn_of(&self, work: impl FnOnce()) -> String {
        let id = self.begin_turn();
        work();
        self.tracker.end_turn().unwrap();
        id
    }

    fn turn(&self, script: &str) -> String {
        self.turn_of(|| self.command(script))
    }

    /// omp dies once the command has done this much. Returns a later session, and the turn.
    fn killed_in(self, script: &str) -> (Self, String) {
        let id = self.begin_turn();
        let running = self.begin_command("long");
        self.sh(script);
        (self.kill(running, &id), id)
    }

    /// Returns a later session.
    fn kill(self, running: Running, id: &str) -> Self {
        let pause = Duration::from_millis(20);
        let log = self.repository().folder.join("records").join(id);
        let done = SystemTime::now();
        while log.metadata().unwrap().modified().unwrap() < done + pause {
            std::thread::sleep(pause);
        }
        assert!(self.repository().record(id).err().unwrap().to_string().contains("still under way"));
        let later = self.session_in(".");
        drop((running, self));
        while later.repository().is_live(id) {
            std::thread::sleep(pause);
        }
        // What follows must be plainly later than the last sign of life.
        later.sh("sleep 0.3");
        later
    }

    fn plan(&self, ids: &[String], kept: &[&str]) -> anyhow::Result<Plan> {
        let records = ids.iter().rev().map(|id| (self.repository().record(id).unwrap(), Direction::Back));
        let kept: Vec<_> = kept.iter().map(|name| self.dirs.cwd.join(name)).collect();
        self.repository().plan(&records.collect::<Vec<_>>(), &kept)
    }

    fn carry_out(&self, plan: &Plan) -> Undone {
        let repository = self.repository();
        let restoring = repository.begin_restore(plan).unwrap();
        let restore = restoring.id.clone();
        let outcome = repository.carry_out(plan, restoring).unwrap();
        let failures: Vec<_> = outcome.failures.iter().map(|(path, left)| (path, &left.reason)).collect();
        assert_eq!((failures, &outcome.without_attributes), (vec![], &BTreeMap::new()));
        let left = plan.left.iter().map(|(path, left)| {
            format!("{}{}: {}", if left.is_failure { "!" } else { "" }, repository.name(path), left.reason)
        });
        Undone { restore, left: left.collect(), set_aside: plan.set_aside.clone() }
    }

    fn take_back(&self, ids: &[String]) -> Undone {
        self.carry_out(&self.plan(ids, &[]).unwrap())
    }

    /// Runs one command as a turn, and takes it back. Returns what was left.
    fn try_out(&self, script: &str) -> Vec<String> {
        self.take_back(&[self.turn(script)]).left
    }

    /// The whole home, but for omp's own folder and what is inside any `.git`.
    fn picture(&self) -> Picture {
        let entries = ignore::WalkBuilder::new(&self.dirs.home).standard_filters(false).build().flatten();
        let is_users = |path: &PathBuf| {
            !path.starts_with(&self.dirs.agent) && !path.ancestors().skip(1).any(|folder| folder.ends_with(".git"))
        };
        let describe = |path: PathBuf| {
            let target = fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
            let content = target.or_else(|_| fs::read(&path)).unwrap_or_default();
            (path.strip_prefix(&self.dirs.home).unwrap().into(), (path.symlink_metadata().unwrap().mode(), content))
        };
        entries.map(|entry| entry.into_path()).filter(is_users).map(describe).collect()
    }

    /// All of git's state that undo brings back.
    fn git_state(&self) -> String {
        self.sh("git status -sb; git rev-parse HEAD; git for-each-ref refs/heads; git ls-files -sv")
    }
}

const NOTHING: [&str; 0] = [];
