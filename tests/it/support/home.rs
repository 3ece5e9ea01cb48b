//! A scratch home with a project in it, and `omp` run inside.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::system;

pub const OMP: &str = env!("CARGO_BIN_EXE_omp");

/// A zone in which the tests begin at about noon. The date is in the system prompt, so midnight would change requests.
static NOON: LazyLock<String> = LazyLock::new(|| {
    let hour = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).hour();
    format!("NOON{}", hour - 12)
});

pub struct Home {
    _folder: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
    pub agent: PathBuf,
}

impl Home {
    pub fn new() -> Self {
        let folder = TempDir::new_in(system::temporary_folder()).unwrap();
        let root = folder.path().to_owned();
        let home =
            Self { project: root.join("project"), agent: root.join(".omp").join("agent"), root, _folder: folder };
        home.write(".git/HEAD", "ref: refs/heads/main\n");
        home
    }

    /// `path` is taken from the project unless it is absolute.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path: PathBuf = self.project.join(path).components().collect();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn configure(&self, yaml: &str) {
        self.write(self.agent.join("config.yml"), yaml);
    }

    /// The whole environment of a run. Local servers are looked for on a port where none can listen, so that no test
    /// reaches one that it did not start.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let nowhere = || "http://127.0.0.1:0".to_owned();
        let mut variables = system::variables(&self.root);
        variables.extend([
            // Without it, a sign-in on macOS or Windows would open the developer's own browser.
            ("BROWSER", "true".into()),
            ("TZ", NOON.clone()),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
            ("OLLAMA_BASE_URL", nowhere()),
            ("LLAMA_CPP_BASE_URL", nowhere()),
            ("LM_STUDIO_BASE_URL", nowhere()),
        ]);
        variables
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(OMP);
        command.args(args).current_dir(&self.project).env_clear().envs(self.environment());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn run_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// The journals of the project, oldest first.
    pub fn journals(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.agent.join("sessions/-project")).into_iter().flatten();
        let is_journal = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "jsonl");
        let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).filter(is_journal).collect();
        paths.sort();
        paths
    }

    /// The records of the newest journal.
    pub fn entries(&self) -> Vec<Value> {
        json_lines(&self.read(self.journals().last().expect("a journal")))
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn fails_with(self, message: &str) -> Self {
        assert!(self.code == Some(1) && system::mentions(&self.stderr, message), "expected {message:?} in {self:#?}");
        self
    }
}

/// Waits for something that another process does. The limit only ends a test that would otherwise hang.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < limit, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
