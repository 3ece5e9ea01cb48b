//! A new session's first look at 50,000 files beside `git status`: `cargo bench --bench checkpoint`.

mod timing;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use self::timing::{RUNS, median_ms};

const FOLDERS: usize = 5000;
const FILES_EACH: usize = 10;

fn main() {
    let home = tempfile::tempdir().unwrap();
    let project = home.path().join("project");
    for folder in 0..FOLDERS {
        let folder = project.join(format!("src/area-{}/part-{folder}", folder % 50));
        fs::create_dir_all(&folder).unwrap();
        for file in 0..FILES_EACH {
            let path = folder.join(format!("lamp-{file}.rs"));
            fs::write(&path, format!("// {}\n{}", path.display(), "let wick = trim(wick);\n".repeat(100))).unwrap();
        }
    }
    fs::write(project.join(".gitignore"), "/target\n*.log\nnode_modules/\n.env\n").unwrap();
    let git = |args: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.invalid", "-c", "gc.auto=0"]).args(args.split(' '));
        let git = git.env("HOME", home.path()).current_dir(&project).output().unwrap();
        assert!(git.status.success(), "{git:?}");
    };
    // Both git and we read a file again for as long as it is very new.
    std::thread::sleep(Duration::from_secs(3));
    git("init -q");
    let began = Instant::now();
    git("add .");
    let added = began.elapsed().as_secs_f64();
    git("commit -qm all");
    let checkpoint = || omp::bench::recorded_turn(home.path(), &project).unwrap();
    let began = Instant::now();
    checkpoint();
    println!("cold, timed once: checkpoint {:.1} s, git add {added:.1} s", began.elapsed().as_secs_f64());
    for (case, edits) in [("nothing changed", 0), ("ten files changed", 10)] {
        let edit = || {
            for n in 0..edits {
                fs::write(project.join(format!("src/area-{n}/part-{n}/lamp-0.rs")), format!("{:?}", Instant::now()))
                    .unwrap();
            }
        };
        let (theirs, ours) = (median_ms(edit, |()| git("status --porcelain")), median_ms(edit, |()| checkpoint()));
        println!("{case}, median of {RUNS}: checkpoint {ours:.1} ms, git status {theirs:.1} ms, {:.2}x", ours / theirs);
    }
}
