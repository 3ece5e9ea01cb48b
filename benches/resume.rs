//! Opening `/resume` on 5,000 indexed sessions, and searching them: `cargo bench --bench resume`.

mod timing;

use std::fs;
use std::time::Instant;

use omp::bench::list_sessions;
use serde_json::json;

use self::timing::{RUNS, median_ms};

const SESSIONS: usize = 5000;
const PROJECTS: usize = 50;
const TURNS: usize = 10;

fn main() {
    let home = tempfile::tempdir().unwrap();
    for n in 0..SESSIONS {
        let project = format!("project-{}", n % PROJECTS);
        let mut journal =
            format!("{}\n", json!({"type": "session", "version": 3, "id": n.to_string(), "cwd": project}));
        for turn in 0..TURNS {
            let answer =
                format!("The wick{n}x is trimmed. {}", "Write the level of the oil in the ledger. ".repeat(10));
            for (role, text) in [("user", format!("Tend lamp {n}, round {turn}")), ("assistant", answer)] {
                let message = json!({"role": role, "content": [{"type": "text", "text": text}]});
                journal += &format!("{}\n", json!({"type": "message", "message": message}));
            }
        }
        let folder = home.path().join(format!(".omp/agent/sessions/-{project}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{n}.jsonl")), journal).unwrap();
    }
    let started = Instant::now();
    assert_eq!(list_sessions(home.path(), "").unwrap(), SESSIONS);
    println!("indexing {SESSIONS} sessions, once: {:.0} ms", started.elapsed().as_secs_f64() * 1000.0);
    let time = |typed, found| median_ms(|| (), |()| assert_eq!(list_sessions(home.path(), typed).unwrap(), found));
    let (list, search) = (time("", SESSIONS), time("ledger wick4242x", 1));
    println!("median of {RUNS}: open and list {list:.1} ms (target: under 100), open and search {search:.1} ms");
}
