//! Commands run by the real binary.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
use crate::support::server::{Api, Reply, Server};
use crate::support::system::is_running;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

fn agent(home: &Home, server: &Server) -> Command {
    server.install(home);
    home.command(&["-p", "--model", Api::Chat.model(), "go"])
}

#[test]
fn a_command_ends_though_our_launcher_has_blocked_every_signal() {
    let home = Home::new();
    let mut command = home.command(&["-p", "go"]);
    // SAFETY: it only makes a system call, with a set that it has filled.
    unsafe {
        command.pre_exec(|| {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
            Ok(())
        })
    };
    Driver::of(&home, &mut command).does("bash", json!({"command": "sleep 0.1; exit 3"}), "code 3");
}

#[test]
fn killing_our_whole_group_ends_grandchildren() {
    let home = Home::new();
    // Elsewhere the reaper cannot list a session's further groups.
    let own_group = if cfg!(target_os = "linux") { "set -m" } else { ":" };
    let stubborn = format!("trap '' TERM; (sleep 300 & echo $! >>pids); {own_group}; sleep 300 & echo $! $$ >>pids");
    let server = Server::replying([
        Reply::call("bash", json!({"command": "sleep 300 >/dev/null 2>&1 & echo $! >pids"})),
        Reply::call("bash", json!({"command": format!("{stubborn}; touch ready; wait")})),
    ]);
    let mut omp = agent(&home, &server).process_group(0).spawn().unwrap();
    wait_until("the commands start", || home.project.join("ready").exists());
    let pids = home.read("pids");
    assert_eq!(pids.split_whitespace().filter(|pid| is_running(pid)).count(), 4);
    // SAFETY: the group is that of our own child, which has not been reaped.
    assert_eq!(unsafe { libc::killpg(omp.id() as i32, libc::SIGKILL) }, 0);
    omp.wait().unwrap();
    wait_until("they all end", || !pids.split_whitespace().any(is_running));
}

#[test]
#[cfg(target_os = "linux")]
fn a_group_that_is_started_after_our_death_ends_too() {
    let home = Home::new();
    let command = "trap 'set -m; sleep 300 & echo $! >pid; exit' TERM; touch ready; while :; do sleep 0.01; done";
    let server = Server::replying([Reply::call("bash", json!({"command": format!("exec >&- 2>&-; {command}")}))]);
    let mut omp = agent(&home, &server).spawn().unwrap();
    wait_until("the command starts", || home.project.join("ready").exists());
    omp.kill().and_then(|()| omp.wait()).unwrap();
    wait_until("the group starts", || home.project.join("pid").metadata().is_ok_and(|file| file.len() > 0));
    wait_until("it ends", || !is_running(home.read("pid").trim()));
}

#[test]
fn a_job_does_not_outlive_the_run() {
    let home = Home::new();
    let server =
        Server::replying([Reply::call("bash", json!({"command": "sleep 300 & echo $! >pid"})), Reply::text("ok")]);
    assert!(agent(&home, &server).output().unwrap().status.success());
    wait_until("the job ends", || !is_running(home.read("pid").trim()));
}

#[test]
fn read_and_grep_reach_all_of_a_flood() {
    let home = Home::new();
    let server = Server::replying([
        Reply::call("bash", json!({"command": "seq -f 'row %.0f.' 2000000"})),
        Reply::call("grep", json!({"pattern": r"^row (1|1000000|2000000)\.", "path": "artifact://0"}))
            .and_call("read", json!({"path": "artifact://0:1000000-1000001"}))
            .and_call("read", json!({"path": "artifact://0:1999999-2000000"})),
        Reply::text("ok"),
    ]);
    assert!(agent(&home, &server).output().unwrap().status.success());
    let [flood, found, middle, end] = &server.requests()[2].tool_results()[..] else { panic!("four results") };
    assert!(flood.len() < 52_000 && flood.contains("artifact://0") && flood.ends_with("row 2000000."));
    assert!(["row 1.", "row 1000000.", "row 2000000."].iter().all(|row| found.contains(row)), "{found}");
    assert!(middle.contains("row 1000001.") && end.contains("row 2000000."), "{middle}\n{end}");
}

#[test]
fn a_finished_job_reaches_the_model() {
    let home = Home::new();
    let mut calls = 0;
    let server = Server::new(move |request| {
        calls += 1;
        match calls {
            1 => Reply::call("bash", json!({"command": "echo $((6 * 7)) apples", "async": true})),
            _ if request.text().contains("42 apples") => Reply::text("seen"),
            ..100 => Reply::call("bash", json!({"command": "sleep 0.1"})),
            _ => Reply::text("never seen"),
        }
    });
    assert_eq!(agent(&home, &server).output().unwrap().stdout, b"seen\n");
    assert_eq!(home.entries().iter().filter(|entry| entry.to_string().contains("\"omp.job\"")).count(), 1);
}

/// It lives as long as the project's folder.
const SERVER: &str = "sh -c 'echo $$ >pid; while [ -e pid ]; do echo noise; echo >wrote; sleep 0.05; done'";

#[track_caller]
fn assert_keeps_writing(home: &Home) {
    for _ in 0..3 {
        wait_until("the server writes", || std::fs::remove_file(home.project.join("wrote")).is_ok());
    }
}

#[test]
fn what_is_detached_survives_even_our_death_and_the_rest_does_not() {
    let home = Home::new();
    let mut agent = Driver::start(&home, &[]);
    agent.does("bash", json!({"command": format!("sleep 300 & echo $! >plain; {SERVER} & disown")}), "outlives");
    drop(agent);
    wait_until("the plain job ends", || !is_running(home.read("plain").trim()));
    assert_keeps_writing(&home);
}

#[test]
fn the_terminal_interface_names_at_exit_what_a_subagent_detached_in_an_earlier_session() {
    let task = Reply::call("task", json!({"context": "c", "tasks": [{"name": "A", "task": "t"}]}));
    let (home, _server) = scripted([task, bash(&format!("nohup {SERVER} &")), Reply::text("up"), Reply::text("FIRST")]);
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.runs("go", "FIRST");
    terminal.press("/new\r");
    assert_keeps_writing(&home);
    terminal.enter("/exit", &format!("To end it: kill {}", home.read("pid").trim()));
    assert_keeps_writing(&home);
}
