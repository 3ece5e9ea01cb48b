//! One long session with a provider that fails one request in five.

use std::fs;

use fastrand::Rng;
use serde_json::json;

use super::rounds;
use crate::compaction::{NOTES, asks_for_summary, setup, words};
use crate::support::bash;
use crate::support::pipe::Pipe;
use crate::support::server::Reply;

/// The allocator keeps a little for each thread.
const ALLOWED_KB: u64 = 4000;
/// Enough that the first tenth, which is not compared, takes in the first compactions and the start of each thread.
const TURNS: u64 = 1000;

fn failure(rng: &mut Rng) -> Reply {
    match rng.u8(..7) {
        0 => Reply::error(500, "Internal error"),
        1 => Reply::error(429, "Slow down").header("retry-after-ms", "1"),
        2 => Reply::error(529, "Overloaded"),
        3 => Reply::raw(502, "text/html", "<html>Bad gateway</html>"),
        4 => Reply::raw(200, "text/event-stream", "data: {\"cho\n\n"),
        5 => bash("touch never").cut(),
        _ => Reply::text("Half a").cut(),
    }
}

/// Kilobytes of memory that no file backs, and open descriptors.
fn held(pid: u32) -> (u64, usize) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    (memory.unwrap(), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
}

#[test]
fn memory_and_descriptors_stay_flat() {
    let (turns, mut rng, mut has_called) = (rounds("OMP_SOAK_TURNS", TURNS), Rng::with_seed(1), false);
    let config = "compaction: {keepRecentTokens: 1000}\ncontracts: {checks: false}";
    let (home, server) = setup(config, 12_000, move |request| {
        if rng.u8(..5) == 0 {
            return failure(&mut rng);
        }
        if asks_for_summary(request) {
            return Reply::text(NOTES);
        }
        has_called = !has_called;
        match rng.u8(..4) {
            _ if !has_called => Reply::text(format!("ANSWERED {}", words(150))),
            0 => bash(&format!("seq {}", rng.u32(..200))),
            1 => Reply::call("write", json!({"path": "file", "content": rng.u64(..).to_string()})),
            2 => Reply::call("read", json!({"path": "file"})),
            _ => Reply::call("grep", json!({"pattern": "\\d"})),
        }
    });
    home.write("file", "0");
    let mut rpc = Pipe::open(&home, &["--mode", "rpc", "--model", "chat/m"]);
    let (mut samples, mut retries, mut compactions) = (Vec::new(), 0, 0);
    for turn in 1..=turns {
        rpc.send(json!({"type": "prompt", "message": format!("Turn {turn}"), "streamingBehavior": "followUp"}));
        let end = rpc.until(json!({"type": "agent_end"}));
        assert!(end.to_string().contains("ANSWERED"), "turn {turn}: {end}");
        retries += rpc.all(json!({"type": "auto_retry_start"})).len();
        compactions += rpc.all(json!({"type": "auto_compaction_end"})).len();
        rpc.seen.clear();
        server.forget_requests();
        samples.push(held(rpc.pid()));
    }
    // The least of a stretch, since work in the background comes and goes.
    let least = |stretch: &[(u64, usize)]| stretch.iter().copied().reduce(|a, b| (a.0.min(b.0), a.1.min(b.1))).unwrap();
    let tenths: Vec<_> = samples.chunks(samples.len() / 10).map(least).collect();
    println!("{retries} retries, {compactions} compactions; KB and descriptors by tenths: {tenths:?}");
    let (early, late) = (tenths[1], tenths[9]);
    assert!(late.0 <= early.0 + ALLOWED_KB && late.1 <= early.1);
    assert!(retries > 0 && compactions > 0 && !home.project.join("never").exists());
    assert_eq!(rpc.close(), Some(0));
}
