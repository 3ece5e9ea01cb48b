//! All of discovery beside just reading the same files from known paths: `cargo bench --bench discovery`.

mod timing;

use std::fs;
use std::hint::black_box;

use self::timing::{RUNS, median_ms};

const EACH: usize = 200;

fn main() {
    let home = tempfile::tempdir().unwrap();
    let project = home.path().join("project");
    fs::create_dir_all(project.join(".git")).unwrap();
    let body = "Keep the lamp trimmed, and write the level of the oil in the ledger.\n".repeat(40);
    let mut paths = Vec::new();
    for n in 0..EACH {
        let skill = (
            format!(".omp/skills/skill-{n}/SKILL.md"),
            format!("name: skill-{n}\ndescription: Use when: lamp {n} is dim"),
        );
        let rule =
            (format!(".omp/rules/rule-{n}.md"), format!("description: How to tend lamp {n}\nglobs: lamps/{n}/**"));
        for (path, matter) in [skill, rule] {
            let path = project.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, format!("---\n{matter}\n---\n\n{body}")).unwrap();
            paths.push(path);
        }
    }
    let read =
        |(): &mut ()| drop(black_box(paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect::<Vec<_>>()));
    let plain = median_ms(|| (), read);
    let ours = median_ms(|| (), |()| assert_eq!(omp::bench::discover(home.path(), &project).unwrap(), (EACH, EACH)));
    println!("median of {RUNS}: discovery {ours:.2} ms, reading the files {plain:.2} ms, {:.2}x", ours / plain);
}
