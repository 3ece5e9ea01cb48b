//! A home that is full, or read-only, on a real file system of its own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::home::{Home, OMP, Run, json_lines};
use crate::support::pipe::Pipe;
use crate::support::scripted;
use crate::support::server::Reply;

/// A small file system over the home, seen only in the namespace of a process that waits for its stdin to close.
struct Disk<'a> {
    home: &'a Home,
    holder: Child,
}

impl<'a> Disk<'a> {
    fn over(home: &'a Home) -> Self {
        let script = r#"cd "$0" && mount -t tmpfs -o size=2m disk "$0" && cp -a . "$0" && echo ready && exec cat"#;
        let mut unshare = Command::new("unshare");
        unshare.args(["-rm", "sh", "-c", script]).arg(&home.root).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = unshare.spawn().unwrap();
        assert_eq!(BufReader::new(holder.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
        Self { home, holder }
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &self.holder.id().to_string(), "env", "-C"]);
        command.arg(&self.home.project).args(words).env_clear().envs(self.home.environment());
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        command
    }

    fn run(&self, words: &[&str]) -> Run {
        self.command(words).output().unwrap().into()
    }

    fn shell(&self, script: &str) -> String {
        self.run(&["sh", "-c", script]).succeeds().stdout
    }

    fn fill(&self) {
        self.shell("! cat /dev/zero >>~/filler");
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.holder.wait().unwrap();
    }
}

/// All that was shown during the turn.
fn turn(rpc: &mut Pipe, prompt: &str) -> String {
    rpc.seen.clear();
    rpc.send(json!({"type": "prompt", "message": prompt}));
    rpc.until(json!({"type": "agent_end"}));
    rpc.send(json!({"type": "get_state"}));
    rpc.until(json!({"command": "get_state"}));
    Value::from(&rpc.seen[..]).to_string()
}

#[test]
#[ignore = "needs user namespaces; run tests/real"]
fn a_full_disk_is_named_damages_nothing_and_work_goes_on_when_space_returns() {
    let long = "word ".repeat(3000);
    let (home, server) = scripted(["FIRST", "SECOND", "THIRD"].map(Reply::text));
    home.configure("# Mine\n");
    let disk = Disk::over(&home);
    let mut rpc = Pipe::of(&mut disk.command(&[OMP, "--mode", "rpc"]));
    assert!(turn(&mut rpc, "one").contains("FIRST"));

    disk.fill();
    let shown = turn(&mut rpc, &format!("UNSAVED {long}"));
    assert!(shown.contains("Cannot save the session") && shown.contains("No space left"), "{shown:.3000}");
    let (files, settings) = (disk.shell("cat ~/.omp/agent/*.yml"), ["config", "set", "theme.dark", "ink"]);
    disk.run(&[&[OMP], &settings[..]].concat()).fails_with("No space left");
    disk.run(&[OMP, "-p", "another session"]).fails_with("Free some space");
    assert!(disk.run(&[OMP, "doctor"]).stdout.contains("error    storage"));
    assert_eq!(disk.shell("cat ~/.omp/agent/*.yml"), files);

    disk.shell("rm ~/filler");
    assert!(turn(&mut rpc, "two").contains("SECOND"));
    assert_eq!(rpc.close(), Some(0));
    let journal = disk.shell("cat ~/.omp/agent/sessions/*/*.jsonl");
    assert!(Value::from(json_lines(&journal)).to_string().contains(&format!("UNSAVED {}", long.trim())));
    assert_eq!(disk.run(&[OMP, "-c", "-p", "three"]).succeeds().stdout, "THIRD\n");
    assert!(server.requests().pop().unwrap().text().contains("UNSAVED"));
}

#[test]
#[ignore = "needs user namespaces; run tests/real"]
fn a_write_to_a_full_disk_leaves_the_file_as_it_was() {
    let write = |path| Reply::call("write", json!({"path": path, "content": "word ".repeat(3000)}));
    let reads = Reply::call("read", json!({"path": "kept"})).and_call("read", json!({"path": "linked"}));
    let (home, server) = scripted([reads, write("kept"), write("linked"), write("new"), Reply::text("Done.")]);
    home.write("kept", "as it was");
    fs::hard_link(home.write("linked", "as it was"), home.project.join("link")).unwrap();
    let disk = Disk::over(&home);
    disk.fill();
    disk.run(&[OMP, "-p", "--no-session", "go"]).succeeds();
    let results = server.requests().pop().unwrap().tool_results().split_off(2);
    assert!(results.len() == 3 && results.iter().all(|result| result.contains("No space left")), "{results:?}");
    assert_eq!(disk.shell("cat kept linked; ls -A"), "as it wasas it was.git\nkept\nlink\nlinked\n");
}

#[test]
#[ignore = "needs user namespaces; run tests/real"]
fn a_read_only_home_is_named_and_work_goes_on_without_it_or_once_it_is_mended() {
    let (home, server) = scripted(["FIRST", "SECOND", "THIRD"].map(Reply::text));
    let disk = Disk::over(&home);
    disk.run(&[OMP, "-p", "--no-title", "one"]).succeeds();
    disk.shell("mount -o remount,bind,ro ~");
    disk.run(&[OMP, "-p", "new"]).fails_with("Read-only file system").fails_with("--no-session");
    disk.run(&[OMP, "-c", "-p", "continued"]).fails_with("Read-only file system").fails_with("--no-session");
    assert_eq!(disk.run(&[OMP, "-c", "-p", "--no-session", "two"]).succeeds().stdout, "SECOND\n");
    assert!(server.requests().pop().unwrap().text().contains("FIRST"));

    let mut rpc = Pipe::of(&mut disk.command(&[OMP, "--mode", "rpc"]));
    assert!(turn(&mut rpc, "UNSAVED").contains("Cannot save the session"));
    disk.shell("mount -o remount,bind,rw ~");
    assert!(turn(&mut rpc, "three").contains("THIRD"));
    assert!(disk.shell("cat ~/.omp/agent/sessions/*/*.jsonl").contains("UNSAVED"));
}

#[test]
#[ignore = "needs user namespaces; run tests/real"]
fn a_copy_of_the_workspace_that_fills_the_disk_gives_its_space_back() {
    let (home, _server) = scripted([crate::support::bash("touch made"), Reply::text("Done.")]);
    let disk = Disk::over(&home);
    disk.shell("for n in $(seq 60); do head -c 20000 /dev/urandom > $n; done");
    let free = || disk.shell("stat -f -c %a .").trim().parse::<u64>().unwrap();
    let before = free();
    let run = disk.run(&[OMP, "-p", "--no-title", "go"]).succeeds();
    assert!(run.stderr.contains("cannot be undone") && run.stderr.contains("No space left"), "{run:?}");
    assert!(free() + 30 > before, "{} of {before} blocks are free", free());
    disk.shell("test -e made");
}
