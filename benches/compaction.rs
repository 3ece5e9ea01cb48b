//! The local methods of compaction, each beside a plain parse of the same history: `cargo bench --bench compaction`.

mod timing;

use std::hint::black_box;
use std::path::{Path, PathBuf};

use omp::bench::History;
use serde_json::{Value, json};

use self::timing::{RUNS, median_ms};

/// Steps of a little prose, a call, and `lines` lines of result. Every third reads a file that is read again later.
fn journal(folder: &Path, steps: usize, lines: usize) -> PathBuf {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<_> =
        include_str!("../docs/compaction.md").split_whitespace().filter(|word| word.is_ascii()).collect();
    let mut line = || (0..10).map(|_| words[rng.usize(..words.len())]).collect::<Vec<_>>().join(" ") + "\n";
    let mut messages = vec![json!({"role": "user", "content": "Count the stock."})];
    for step in 0..steps {
        let (id, tool, path) =
            (format!("call_{step}"), if step % 3 == 0 { "read" } else { "bash" }, format!("file{}", step % 50));
        let call = json!({"type": "toolCall", "id": id, "name": tool, "arguments": {"path": path}});
        messages.push(json!({"role": "assistant", "content": [{"type": "text", "text": line() + &line()}, call]}));
        let (output, details) =
            ((0..lines).map(|_| line()).collect::<String>(), json!({"path": path, "lines": [1, lines]}));
        messages.push(
            json!({"role": "toolResult", "toolCallId": id, "toolName": tool, "content": output, "details": details}),
        );
    }
    let entries = messages.into_iter().map(|message| format!("{}\n", json!({"type": "message", "message": message})));
    let path = folder.join(format!("{steps}.jsonl"));
    std::fs::write(&path, format!("{}\n{}", json!({"type": "session", "id": "s"}), entries.collect::<String>()))
        .unwrap();
    path
}

fn report(name: &str, path: &Path, work: impl FnMut(&mut History)) {
    let parse = |text: &mut String| text.lines().for_each(|line| drop(black_box(serde_json::from_str::<Value>(line))));
    let plain = median_ms(|| std::fs::read_to_string(path).unwrap(), parse);
    let ours = median_ms(|| History::open(path).unwrap(), work);
    println!("| {name} | {} | {ours:.1} | {plain:.1} | {:.1}x |", History::open(path).unwrap().tokens(), ours / plain);
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    println!("| median of {RUNS} | tokens | ms | plain parse, ms | ratio |\n|---|---|---|---|---|");
    report("elide and shake", &journal(folder.path(), 1200, 60), |history| history.elide_and_shake().unwrap());
    report("snapcompact", &journal(folder.path(), 600, 22), |history| assert!(history.snapcompact().unwrap() > 30));
}
