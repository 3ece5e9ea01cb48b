//! `grep` beside ripgrep, and `ast_grep` beside ast-grep, on 10,000 files. Both must be on `PATH`:
//! `cargo bench --bench search`.

mod timing;

use std::fs;
use std::process::Command;

use serde_json::json;

use self::timing::{RUNS, medians_ms_in_turn};

const FILES: usize = 10_000;

fn main() {
    let project = tempfile::tempdir().unwrap();
    for n in 0..FILES {
        let function =
            |k| format!("export function lamp{n}_{k}(oil: number) {{\n  return trim(oil, {k}) + fill(\"wick\");\n}}\n");
        let rare = if n % 50 == 0 { "kindle(1, 2);\n" } else { "" };
        let path = project.path().join(format!("src/{}/{n}.ts", n / 100));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, (0..if n % 10 == 0 { 200 } else { 20 }).map(function).collect::<String>() + rare).unwrap();
    }
    let cases = [
        ("grep", json!({"pattern": r"kindle\(\d"}), vec!["rg", "-n", r"kindle\(\d", "."]),
        ("grep", json!({"pattern": r"lamp\d+_19\("}), vec!["rg", "-n", r"lamp\d+_19\(", "."]),
        ("ast_grep", json!({"pat": "kindle($A, $B)"}), vec!["ast-grep", "run", "-p", "kindle($A, $B)", "."]),
        // Every file has this word, so none can be passed over unparsed.
        ("ast_grep", json!({"pat": "trim($A, 7)"}), vec!["ast-grep", "run", "-p", "trim($A, 7)", "."]),
    ];
    for (tool, args, theirs) in cases {
        let call = omp::bench::file_tool(project.path(), tool).unwrap();
        let runs = if tool == "grep" { RUNS } else { 3 };
        let own = || assert!(call(&args).unwrap().contains("Showing files 1-20 of"));
        let run = || {
            assert!(Command::new(theirs[0]).args(&theirs[1..]).current_dir(&project).output().unwrap().status.success())
        };
        let [ours, beside] = medians_ms_in_turn(runs, [&own, &run]);
        println!("median of {runs}: {tool} {args} {ours:.1} ms, {} {beside:.1} ms, {:.2}x", theirs[0], ours / beside);
    }
}
