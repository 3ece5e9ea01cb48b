//! `kill -9` at seeded moments.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::rounds;
use crate::compaction::{NOTES, asks_for_summary, setup, words};
use crate::support::home::{Home, OMP, wait_until};
use crate::support::server::{Api, Reply, Request};
use crate::support::sessions::Sessions;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const KILLS_A_SESSION: u64 = 10;
const LAST_PROMPT: &str = "Are you still there?";

fn kills() -> u64 {
    rounds("OMP_KILLS", 40)
}

/// Kills it a moment after it has printed this many lines, and returns all that it printed.
fn kill_after(mut omp: Child, lines: usize, moment: Duration, home: &Home) -> String {
    let (mut stdout, mut printed) = (BufReader::new(omp.stdout.take().unwrap()), Vec::new());
    (0..lines).for_each(|_| _ = stdout.read_until(b'\n', &mut printed).unwrap());
    std::thread::sleep(moment);
    let children = children_of(omp.id());
    omp.kill().and_then(|()| omp.wait()).unwrap();
    stdout.read_to_end(&mut printed).unwrap();
    wait_until_all_have_ended(&children, home);
    String::from_utf8_lossy(&printed).into()
}

fn wait_until_all_have_ended(children: &[PathBuf], home: &Home) {
    // A process that has ended has no working directory, even if nobody reaps it.
    let is_left = |process: PathBuf| {
        fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&home.root) || children.contains(&process))
    };
    wait_until("no process is left", || !fs::read_dir("/proc").unwrap().flatten().any(|it| is_left(it.path())));
}

fn children_of(pid: u32) -> Vec<PathBuf> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let lists: String = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|child| format!("/proc/{child}").into()).collect()
}

fn busy_model(mut rng: Rng) -> impl FnMut(&Request) -> Reply + Send {
    move |request| {
        let (is_child, mark) = (request.tool_names().contains(&"yield".into()), rng.u32(100_000..1_000_000));
        match rng.u8(..10) {
            _ if asks_for_summary(request) => Reply::text(NOTES),
            _ if request.raw.contains(LAST_PROMPT) => Reply::text("Yes."),
            0..4 if is_child => Reply::text("Reported."),
            0 => bash("sleep 300 & (trap '' TERM; timeout 300 sleep 300) & echo started"),
            1 | 2 => {
                let tasks = [1, 2].map(|child| json!({"name": format!("Child{mark}x{child}"), "task": "Work."}));
                Reply::call("task", json!({"context": "c", "tasks": tasks}))
            }
            3 | 4 => Reply::call("write", json!({"path": "file", "content": format!("{mark}\n").repeat(200)})),
            5 => Reply::call("read", json!({"path": "file"})).and_call("grep", json!({"pattern": "\\d"})),
            _ => Reply::text(words(600)).and_call("bash", json!({"command": format!("seq {mark} {}", mark + 300)})),
        }
    }
}

#[test]
fn a_killed_run_loses_nothing_that_it_announced_and_leaves_no_process() {
    let (mut announced, mut compactions, mut children) = (0, 0, 0);
    for seed in 0..(kills() * 3 / 4).div_ceil(KILLS_A_SESSION) {
        let mut rng = Rng::with_seed(seed);
        let config = "compaction: {methodOrder: [soft], keepRecentTokens: 1000}\ncontracts: {checks: false}";
        let (home, _server) = setup(config, 16_000, busy_model(rng.fork()));
        home.write("file", "100000\n".repeat(200));
        let flags = ["-c", "--no-title", "--model", Api::ALL[seed as usize % 4].model()];
        let mut journal = Vec::new();
        for round in 0..KILLS_A_SESSION {
            let omp = home.command(&[&flags[..], &["--mode", "json", &format!("Round {round}")]].concat()).spawn();
            let lines = if rng.u8(..8) == 0 { 0 } else { rng.usize(..150) };
            let printed = kill_after(omp.unwrap(), lines, Duration::from_micros(rng.u64(..30_000)), &home);

            let path = home.journals().into_iter().next();
            let grown = path.map(|path| fs::read(path).unwrap()).unwrap_or_default();
            assert!(grown.starts_with(&journal), "seed {seed}, round {round}: the journal was rewritten");
            let added = String::from_utf8_lossy(&grown[journal.len()..]).into_owned();
            let stored: Vec<Value> = added.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            for event in printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
                let message = &event["message"];
                if event["type"] == "message_end" && message["role"] != "custom" {
                    assert!(stored.iter().any(|entry| entry["message"] == *message), "seed {seed}: lost {message}");
                    announced += 1;
                }
            }
            compactions += stored.iter().filter(|entry| entry["type"] == "compaction").count();
            children += stored.iter().filter(|entry| entry["message"]["toolName"] == "task").count();
            let file = home.read("file");
            assert_eq!(file, file[..7].repeat(200), "seed {seed}, round {round}");
            journal = grown;
        }
        let printed = home.run(&[&flags[..], &["-p", LAST_PROMPT]].concat()).succeeds().stdout;
        // A model that is sent back, as after a compaction, has each of its answers printed.
        assert!(printed.trim_end().split("\n\n").all(|answer| answer == "Yes."), "seed {seed}: {printed}");
    }
    println!("{announced} messages, {compactions} compactions and {children} batches of subagents were kept");
    assert!(announced > 0 && compactions > 0 && children > 0);
}

#[test]
fn a_detached_session_outlasts_its_killed_clients_and_when_killed_itself_leaves_no_process() {
    for seed in 0..(kills() / 4).div_ceil(KILLS_A_SESSION) {
        let mut rng = Rng::with_seed(seed);
        let config = "compaction: {methodOrder: [soft], keepRecentTokens: 1000}\ncontracts: {checks: false}";
        let (home, server) = setup(config, 16_000, busy_model(rng.fork()));
        home.write("file", "100000\n".repeat(200));
        let sessions = Sessions(&home);
        let id = sessions.start(&["--model", Api::ALL[seed as usize % 4].model(), "Round 0"]);
        let mut journal = Vec::new();
        for round in 1..=KILLS_A_SESSION {
            let pid = sessions.row(&id)["pid"].clone();
            let terminal = Terminal::run(&home, OMP, &["attach", &id]);
            let mut waiter = home.command(&["sessions", "wait", &id]).spawn().unwrap();
            std::thread::sleep(Duration::from_micros(1 << rng.u32(8..19)));
            terminal.signal(libc::SIGKILL);
            waiter.kill().and_then(|()| waiter.wait()).unwrap();
            let requests = server.requests().len();
            wait_until("the work goes on", || server.requests().len() > requests);
            assert_eq!(sessions.row(&id)["pid"], pid, "seed {seed}, round {round}");

            let children = children_of(pid.as_u64().unwrap() as u32);
            sessions.signal(&id, libc::SIGKILL);
            wait_until_all_have_ended(&children, &home);
            assert_eq!(sessions.row(&id)["state"], "ended");
            assert_eq!(fs::read_dir(home.agent.join("running")).unwrap().count(), 0);
            let grown = fs::read(&home.journals()[0]).unwrap();
            assert!(grown.starts_with(&journal), "seed {seed}, round {round}: the journal was rewritten");
            let prompt = format!("Round {}\"", round - 1);
            assert!(String::from_utf8_lossy(&grown).contains(&prompt), "seed {seed}: lost {prompt}");
            journal = grown;
            sessions.send(&id, &if round < KILLS_A_SESSION { format!("Round {round}") } else { LAST_PROMPT.into() });
        }
        assert!(sessions.answer(&id).split("\n\n").all(|answer| answer == "Yes."), "seed {seed}");
    }
}

#[test]
fn a_killed_undo_can_be_finished() {
    const FILES: usize = 30;
    let mut cut_off = 0;
    for seed in 0..kills() / 4 {
        let mut rng = Rng::with_seed(seed);
        let turn = bash("for f in old/*; do echo changed >$f; done; rm old/1*; mv old/2 new");
        let (home, _server) = scripted([turn, Reply::text("Done.")]);
        (0..FILES).for_each(|file| drop(home.write(format!("old/{file}"), file.to_string())));
        home.run(&["-p", "--no-title", "go"]).succeeds();
        let omp = home.command(&["undo", "--yes"]).spawn().unwrap();
        let printed = kill_after(omp, 1, Duration::from_micros(1 << rng.u32(6..16)), &home);

        let is_back = |file: usize| {
            fs::read_to_string(home.project.join(format!("old/{file}"))).is_ok_and(|text| text == file.to_string())
        };
        let is_undone = || (0..FILES).all(is_back) && !home.project.join("new").exists();
        if !is_undone() {
            assert!(!printed.contains("files changed."), "seed {seed}");
            cut_off += usize::from(home.run(&["undo", "--yes"]).succeeds().stdout.contains("was cut off"));
        }
        assert!(is_undone(), "seed {seed}");
    }
    println!("{cut_off} restores were cut off and finished");
}
