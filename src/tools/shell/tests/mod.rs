#[cfg(target_os = "linux")]
mod detached;
#[cfg(unix)]
mod statuses;
#[cfg(unix)]
mod terminal;
mod waiting;

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::config::Settings;
use crate::config::keys::{ARTIFACT_MAX_MB, SHELL_PATH};
use crate::conversation::message::{ToolSpec, text_of};
use crate::hub::Events;
use crate::interfaces::tool::ToolOutput;
use crate::protocol::dialog::Preview;
use crate::protocol::event::Event;
use crate::tools::{ask::Ask, todo::Todo};

struct Fixture {
    shell: Shell,
    context: ToolContext,
    events: mpsc::UnboundedReceiver<Event>,
    notes: mpsc::UnboundedReceiver<Message>,
    folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        Self::with(|_| ())
    }

    fn with(configure: impl FnOnce(&mut Settings)) -> Self {
        let folder = crate::base::scratch::folder();
        let mut settings = Settings::default();
        configure(&mut settings);
        let (sender, notes) = mpsc::unbounded_channel();
        let (events, received) = Events::channel();
        let context = ToolContext::new("1", Default::default(), events);
        let shell = Shell::new(Workspace::scratch(folder.path(), settings), sender);
        Self { shell, context, events: received, notes, folder }
    }

    async fn call(&self, args: Value) -> Result<ToolOutput> {
        let tool = if args["op"].is_null() { self.shell.bash() } else { self.shell.jobs() };
        tool.run(args.as_object().unwrap(), &self.context).await
    }

    async fn text(&self, args: Value) -> String {
        text_of(&self.call(args).await.unwrap().content)
    }

    async fn bash(&self, command: &str) -> String {
        self.text(json!({"command": command})).await
    }

    /// The line that a command writes to `name`, once it has.
    async fn written(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.folder.path().join(name)).unwrap_or_default();
        until(|| read().ends_with('\n')).await;
        read().trim().into()
    }

    fn release(&self) {
        fs::write(self.folder.path().join("go"), "").unwrap();
    }

    async fn note(&mut self) -> String {
        let Some(Message::Note(note)) = self.notes.recv().await else { panic!("no note") };
        assert!(note.display && note.kind == "omp.job");
        text_of(&note.content)
    }

    fn artifact(&self) -> Vec<u8> {
        fs::read(self.artifact_path()).unwrap()
    }

    fn artifact_path(&self) -> std::path::PathBuf {
        use crate::interfaces::url::{Resource, UrlResolver};
        let Ok(Resource::File(path)) = self.shell.workspace.artifacts.resolve("0") else { panic!("no artifact") };
        path
    }
}

const HOLD: &str = "until [ -e go ]; do sleep 0.01; done";

/// The limit only ends a test that would otherwise hang.
async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

fn bash_itself(command: &str) -> std::process::Output {
    Command::new(crate::base::process::shell::bash().unwrap()).args(["-c", command]).output().unwrap()
}

fn is_running(pid: &str) -> bool {
    if cfg!(windows) {
        // Git's bash has ids of its own.
        return bash_itself(&format!("kill -0 {pid}")).status.success();
    }
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[tokio::test]
async fn both_streams_arrive_in_order_with_the_exit_code() {
    let fixture = Fixture::new();
    let output = fixture.call(json!({"command": "echo 1; echo 2 >&2; echo 3; exit 7"})).await.unwrap();
    assert_eq!(text_of(&output.content), "1\n2\n3\n\nCommand exited with code 7.");
    assert!(output.is_error && output.details["exitCode"] == 7);
    assert_eq!(fixture.bash("true").await, "(no output)");
    #[cfg(unix)]
    assert_eq!(fixture.bash("kill -9 $$").await, "Command was killed by signal 9 (code 137).");
}

#[tokio::test]
async fn the_shell_is_the_real_one() {
    let command = "command -v cd ls; a=(x y); echo ${a[1]} {1..3}; cat <(echo z); yes | head -1; type -t cat";
    let direct = bash_itself(command).stdout;
    assert_eq!(Fixture::new().bash(command).await, String::from_utf8(direct).unwrap().trim_end());

    let with_shell = |path: &str| Fixture::with(|settings| settings.set(SHELL_PATH, Some(path.into())));
    #[cfg(unix)]
    assert_eq!(with_shell("/bin/sh").bash("echo $0").await, "/bin/sh");
    let error = with_shell("/no/shell").call(json!({"command": "true"})).await.unwrap_err();
    assert!(error.to_string().contains("/no/shell (the shellPath setting"), "{error}");
}

#[tokio::test]
async fn a_command_may_be_longer_than_an_argument() {
    let command = format!("cat; wc -c <<'END' | tr -d ' '\n{}\nEND\nexit 3", "'$x".repeat(1_000_000));
    assert_eq!(Fixture::new().bash(&command).await, "3000001\n\nCommand exited with code 3.");
}

#[tokio::test]
async fn folder_and_variables_are_applied_and_shown() {
    let fixture = Fixture::new();
    fixture.bash("mkdir 'a b'").await;
    let args = json!({"command": "echo \"${PWD##*/} $X $N\"", "cwd": "a b", "env": {"X": "$(it's)", "N": 1}});
    assert_eq!(fixture.text(args.clone()).await, "a b $(it's) 1");
    let script = "cd 'a b'\nexport N=1\nexport X='$(it'\\''s)'\necho \"${PWD##*/} $X $N\"";
    assert_eq!(fixture.shell.bash().preview(args.as_object().unwrap()).await.unwrap(), Preview::Command(script.into()));
    for (args, message) in [
        (json!({"command": "true", "cwd": "nowhere"}), "no such folder"),
        (json!({"command": "true", "env": {"A=B": ""}}), "not a variable name"),
        (json!({"command": "true", "timeout": -1}), "number of seconds"),
        (json!({"command": "echo \0"}), "NUL"),
        (json!({"op": "wait", "id": 4}), "There is no job 4"),
    ] {
        assert!(fixture.call(args).await.unwrap_err().to_string().contains(message), "{message}");
    }
    assert_eq!(fixture.text(json!({"command": "echo a", "timeout": 1e18})).await, "a");
}

#[tokio::test]
async fn prompts_fail_at_once_with_a_hint() {
    let fixture = Fixture::new();
    assert_eq!(fixture.bash("cat").await, "(no output)");
    #[cfg(unix)]
    assert!(fixture.bash("read -s password </dev/tty").await.ends_with("or ask the user to run it."));
    let commit = "git init -q && git -c user.name=a -c user.email=a@example.com commit --allow-empty";
    let output =
        fixture.text(json!({"command": commit, "env": {"GIT_CONFIG_GLOBAL": "/dev/null", "LC_ALL": "C"}})).await;
    assert!(output.contains("No editor can open here"), "{output}");
}

#[tokio::test]
async fn a_child_that_holds_the_pipe_becomes_a_job() {
    let mut fixture = Fixture::new();
    let output = fixture.bash(&format!("({HOLD}; seq 100000; echo late) & echo up")).await;
    assert!(output.starts_with("up\n\nWhat it left running is now job 1"), "{output}");
    fixture.release();
    assert!(fixture.note().await.ends_with("100000\nlate"));
}

#[tokio::test]
async fn a_silent_leftover_in_another_group_ends_with_the_shell() {
    let fixture = Fixture::new();
    assert!(fixture.bash("set -m; sleep 300 >/dev/null 2>&1 & echo $! >pid").await.contains("job 1"));
    let pid = fixture.written("pid").await;
    assert!(is_running(&pid));
    drop(fixture.shell);
    until(|| !is_running(&pid)).await;
}

#[tokio::test]
async fn a_time_out_kills_what_ignores_term_and_keeps_the_output() {
    let fixture = Fixture::new();
    let command = "trap '' TERM; sleep 300 & echo $! >pid; echo so far; wait";
    let output = fixture.text(json!({"command": command, "timeout": 1})).await;
    assert!(output.starts_with("so far\n\nCommand timed out after 1 s."), "{output}");
    assert!(!is_running(&fixture.written("pid").await));
}

#[tokio::test]
async fn a_cancel_keeps_the_output_and_lets_the_command_clean_up() {
    let Fixture { shell, context, mut events, folder, .. } = Fixture::new();
    let command = "trap 'echo bye; touch cleaned; exit' TERM; seq 20; sleep 300 & wait";
    let user = async {
        let last_lines = "13\n14\n15\n16\n17\n18\n19\n20";
        while !matches!(events.recv().await, Some(Event::ToolUpdate { output, .. }) if output == last_lines) {}
        context.cancel.cancel();
    };
    let run = tokio::join!(shell.run_for_user(command, &context), user).0.unwrap();
    assert!(run.cancelled && run.exit_code.is_none() && run.output.starts_with("1\n2\n"), "{run:?}");
    // Windows has no TERM.
    until(|| cfg!(windows) || folder.path().join("cleaned").exists()).await;
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_names_the_lines_between() {
    let fixture = Fixture::new();
    let output = fixture.bash("seq 200000").await;
    let (head, rest) = output.split_once("\n[").unwrap();
    let (marker, tail) = rest.split_once("]\n").unwrap();
    let first = head.lines().count() + 1;
    let last = 200_000 - tail.lines().count();
    let numbers = |from: usize, to: usize| (from..=to).map(|n| format!("{n}\n")).collect::<String>();
    assert_eq!((format!("{head}\n"), format!("{tail}\n")), (numbers(1, first - 1), numbers(last + 1, 200_000)));
    let omitted = numbers(first, last).len();
    assert_eq!(marker, format!("{omitted} bytes omitted from lines {first}-{last}. The whole output is artifact://0"));
    assert!(fixture.artifact() == numbers(1, 200_000).as_bytes());
}

#[tokio::test]
async fn a_flood_is_capped_on_disk_and_keeps_its_true_end() {
    let fixture = Fixture::with(|settings| settings.set(ARTIFACT_MAX_MB, 1));
    let output = fixture.bash("printf start; head -c 200000000 /dev/zero | tr '\\0' x; printf end").await;
    assert!(output.len() < 52_000 && output.starts_with("startx") && output.ends_with("xend"));
    assert!(
        output.contains("artifact://0 holds only the start of the output, because tools.artifactMaxMegabytes is 1")
    );
    assert_eq!(fixture.artifact().len(), 1 << 20);
    let endless = fixture.text(json!({"command": "yes", "timeout": 0.3})).await;
    assert!(endless.len() < 52_000 && endless.contains("timed out"));
}

#[tokio::test]
async fn output_that_cannot_be_stored_still_has_its_ends() {
    let fixture = Fixture::new();
    fixture.shell.workspace.artifacts.create("bash").unwrap();
    let first = fixture.artifact_path();
    let folder = first.parent().unwrap();
    fs::remove_dir_all(folder).and_then(|()| fs::write(folder, "")).unwrap();
    let output = fixture.bash("seq 200000").await;
    fs::remove_file(folder).unwrap();
    assert!(output.contains("They could not be kept: Cannot create") && output.ends_with("\n200000"));
}

#[tokio::test]
async fn a_job_reports_once() {
    let mut fixture = Fixture::new();
    let start = json!({"command": format!("echo a; echo >ready\n{HOLD}; echo b; exit 2"), "async": true});
    assert!(fixture.text(start.clone()).await.starts_with("Started job 1."));
    fixture.written("ready").await;
    assert!(fixture.text(json!({"op": "wait", "id": 1, "timeout": 0.1})).await.ends_with(" s.\na"));
    assert!(fixture.text(json!({"op": "output", "id": 1})).await.ends_with("(no new output)"));
    let (waited, ()) = tokio::join!(fixture.text(json!({"op": "wait", "id": 1})), async { fixture.release() });
    assert_eq!(waited, "Job 1 (`echo a; echo >ready…`) exited with code 2.\nb");

    fixture.text(json!({"command": "echo $$ >pid; sleep 300", "async": true})).await;
    let pid = fixture.written("pid").await;
    assert!(fixture.text(json!({"op": "cancel", "id": 2})).await.contains("was cancelled"));
    until(|| !is_running(&pid)).await;

    fixture.text(start).await;
    assert_eq!(fixture.note().await, "Job 3 (`echo a; echo >ready…`) exited with code 2.\na\nb");
    assert_eq!(fixture.text(json!({"op": "list"})).await.lines().count(), 3);
}

#[test]
fn the_declarations_are_small() {
    let bash = Fixture::new().shell.bash();
    let tools: [&dyn Tool; 3] = [&*bash, &Todo::new(Vec::new()), &Ask];
    let declared = tools.map(ToolSpec::of).map(|spec| json!([spec.name, spec.description, spec.parameters]));
    assert!(json!(declared).to_string().len() < 2700);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn gnu_flags_reach_the_systems_programs() {
    let command = "seq 3 | head --lines=-1; date --utc --date=@0 +%Y";
    assert_eq!(Fixture::new().bash(command).await, "1\n2\n1970");
}
