//! Running in the past, where caches, absolute paths and ignored folders could each make a verdict false.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::SystemTime;

use super::*;
use crate::support::home::OMP;

const PROVEN: &str = "fails before, passes after";
const NOTHING: &str = "passes either way, so it proves nothing";

/// Runs a turn for each `stop` among the steps, with no contract to send the model back.
fn work(home: &Home, steps: &[&str]) -> Server {
    let server = model(home, steps);
    let prompts: Vec<_> =
        (1..=steps.iter().filter(|step| **step == "stop").count()).map(|it| format!("Wish {it}")).collect();
    home.write("../quiet.yml", "contracts: {checks: false}");
    let flags = ["-c", "-p", "--config", "../quiet.yml"].into_iter().chain(prompts.iter().map(|it| &**it));
    omp(home, &flags.collect::<Vec<_>>()).succeeds();
    server.forget_requests();
    server
}

fn files_of(folder: &Path) -> BTreeMap<PathBuf, (u64, SystemTime)> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().map(Result::unwrap);
    let facts = |file: std::fs::Metadata| (file.len(), file.modified().unwrap());
    entries.map(|entry| (entry.path().into(), facts(entry.metadata().unwrap()))).collect()
}

/// The command must leave the workspace as it was, and nothing of its own behind.
#[track_caller]
fn says(home: &Home, command: &str, code: i32, words: &[&str]) {
    let before = files_of(&home.project);
    let run = omp(home, &["-c", "-p", command]);
    assert!(run.code == Some(code) && words.iter().all(|word| run.stdout.contains(word)), "{command}: {run:?}");
    assert!(before == files_of(&home.project), "{command} touched the workspace");
    assert_eq!(home.agent.join("past").read_dir().map_or(0, Iterator::count), 0);
}

/// Its tests find the code only through the install, by an absolute path.
fn editable() -> Home {
    let manifest = "[build-system]\nbuild-backend = 'setuptools.build_meta'\nrequires = []\n[project]\nname = 'lamp'\nversion = '1'\n";
    let home = project(&[
        ("pyproject.toml", manifest),
        ("src/lamp/__init__.py", "def add(a, b):\n    return a - b\n"),
        ("tests/test_zero.py", "import lamp\n\ndef test_zero():\n    assert lamp.add(0, 0) == 0\n"),
    ]);
    let install = "python -m venv --without-pip .venv && \
        python -c 'import site; print(site.getsitepackages()[0])' > $(echo .venv/lib/*/site-packages)/tools.pth && \
        .venv/bin/python -m pip install -q --no-index --no-build-isolation -e .";
    assert!(shell(&home, install));
    home
}

const PYTEST: &str = ".venv/bin/python -m pytest -q";
const FIX: &str = "sed -i 's/a - b/a + b/' src/lamp/__init__.py";
const REAL_TEST: &str = "write tests/test_add.py\nimport lamp\n\ndef test_add():\n    assert lamp.add(2, 3) == 5\n";
const IDLE_TEST: &str = "write tests/test_add.py\nimport lamp\n\ndef test_add():\n    assert lamp.add(2, 0) == 2\n";

#[test]
#[ignore = "needs pytest, setuptools and overlays; run tests/real"]
fn pytest_is_proven_under_an_editable_install() {
    let home = editable();
    let server = work(&home, &[FIX, REAL_TEST, &format!("{PYTEST} 2>&1 | tail -1"), "stop"]);
    says(&home, "/prove", 0, &[PROVEN, "before: 1 failed, 1 passed: tests/test_add.py::test_add", "now: 2 passed"]);
    says(&home, &format!("/prove {PYTEST} -k zero"), 3, &[NOTHING]);
    says(&home, &format!("/prove {PYTEST} -k nothing"), 3, &["No verdict", "runs no test"]);
    assert!(server.requests().is_empty());
    work(&home, &[IDLE_TEST, "stop"]);
    says(&home, &format!("/prove {PYTEST}"), 3, &[NOTHING]);
    work(&home, &["echo 1 > sample.csv; echo \"    open('sample.csv')\" >> tests/test_add.py", "stop"]);
    says(&home, &format!("/prove {PYTEST}"), 3, &[NOTHING]);
    work(&home, &["sed -i 's/a + b/a * b/' src/lamp/__init__.py", "stop"]);
    says(&home, &format!("/prove {PYTEST} | tail -1"), 3, &["fails now", "test_add"]);
}

#[test]
#[ignore = "needs pytest and overlays; run tests/real"]
fn an_old_failure_neither_proves_nor_spoils_a_new_test() {
    let home = editable();
    home.write(
        "tests/test_old.py",
        "import lamp\n\ndef test_mended():\n    assert lamp.add(1, 1) == 2\n\ndef test_old():\n    assert 0\n",
    );
    work(&home, &[FIX, IDLE_TEST, "stop"]);
    says(&home, &format!("/prove {PYTEST}"), 3, &[NOTHING, "none of the session's new or changed tests"]);
    let home = editable();
    home.write("tests/test_old.py", "def test_old():\n    assert 0\n");
    work(&home, &[FIX, REAL_TEST, "write repro.py\nimport lamp\n", "stop"]);
    says(&home, &format!("/prove {PYTEST}"), 0, &[PROVEN, "failed before too"]);
    says(&home, "/prove .venv/bin/python repro.py", 3, &[NOTHING]);
}

#[test]
#[ignore = "needs pytest and overlays; run tests/real"]
fn a_test_that_proves_nothing_sends_the_model_back() {
    let home = editable();
    home.configure("contracts: {prove: true, strict: true}");
    let server = model(&home, &[FIX, IDLE_TEST, PYTEST, "stop", REAL_TEST, PYTEST, "stop"]);
    let run = omp(&home, &["-p", "Mend add."]).succeeds();
    assert!(server.requests()[4].body.to_string().contains("so they prove nothing: test_add"));
    assert!(run.stderr.contains("✓ Proven"), "{run:?}");
}

#[test]
#[ignore = "needs pytest and overlays; run tests/real"]
fn the_projects_check_is_tried_in_the_past_before_the_model_is_blamed() {
    for (change, code, words) in
        [(FIX, 0, "test_old (failed before)"), ("echo 'add = max.x' >> src/lamp/__init__.py", 3, "(new)")]
    {
        let home = editable();
        home.write("tests/test_old.py", "def test_old():\n    assert 0\n");
        home.configure(&format!("contracts: {{verify: {PYTEST}, strict: true}}"));
        let server = model(&home, &[change]);
        let run = omp(&home, &["-p", "Mend add."]);
        assert!(run.code == Some(code) && run.stderr.contains(words), "{run:?}");
        assert_eq!(server.requests().len(), if code == 0 { 2 } else { 3 });
    }
}

/// Sixteen turns, of which the eleventh breaks `add` with the third of its four calls.
fn history(source: &str, comment: &str, last: &str) -> Vec<String> {
    let mut steps = Vec::new();
    for turn in 1..=16 {
        let note = |call: u8| format!("echo '{comment} note {turn}.{call}' >> {source}");
        steps.push(note(1));
        if turn == 11 {
            steps.extend([note(2), format!("sed -i 's/a + b/a * b/' {source}"), note(4)]);
        }
        steps.extend((turn == 16).then(|| last.to_owned()));
        steps.push("stop".into());
    }
    steps
}

fn bisects(home: &Home, source: &str, comment: &str, command: &str) {
    let steps = history(source, comment, command);
    let server = work(home, &steps.iter().map(|step| &**step).collect::<Vec<_>>());
    let words = ["Turn 11 broke", "prompt: Wish 11", "change 3 of 4 in that turn, found in 8 runs", "\n-", "a * b"];
    says(home, &format!("/bisect {command}"), 0, &words);
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs pytest and overlays; run tests/real"]
fn pytest_is_bisected_under_an_editable_install() {
    let home = editable();
    assert!(shell(&home, FIX));
    home.write("tests/test_add.py", REAL_TEST.split_once('\n').unwrap().1);
    bisects(&home, "src/lamp/__init__.py", "#", PYTEST);
}

const NEW_RUST: &str = "sed -i 's/return a + b;/return a.saturating_add(b);/; \
    s/^mod tests {/&\\n    #[test]\\n    fn saturates() {\\n        assert_eq!(super::add(i32::MAX, 1), i32::MAX);\\n    }/' src/lib.rs";

#[test]
#[ignore = "needs cargo and overlays; run tests/real"]
fn cargo_is_proven_with_inline_tests_and_leaves_no_old_build_behind() {
    for target in ["", "[build]\ntarget-dir = '../shared'"] {
        let home = project(RUST);
        home.write(".cargo/config.toml", target);
        work(&home, &[NEW_RUST, "cargo test --lib", "stop"]);
        says(&home, "/prove", 0, &[PROVEN, "before: 1 failed, 1 passed: tests::saturates"]);
        says(&home, "/bisect cargo test --lib | grep -q '1 passed'", 0, &["Turn 1 broke"]);
        assert!(shell(&home, "cargo test --lib 2>&1 | tee ../log | grep -q '2 passed' && ! grep Compiling ../log"));
    }
    let home = project(RUST);
    work(&home, &[&NEW_RUST.replace("i32::MAX, 1", "i32::MAX, 0"), "cargo test --lib", "stop"]);
    says(&home, "/prove", 3, &[NOTHING]);
}

#[test]
#[ignore = "needs cargo and overlays; run tests/real"]
fn cargo_is_bisected() {
    bisects(&project(RUST), "src/lib.rs", "//", "cargo test -q --lib");
}

/// Its code needs a package that lies in an ignored folder.
fn with_packages() -> Home {
    let home = project(JAVASCRIPT);
    home.write(".gitignore", "node_modules\n");
    home.write("node_modules/oil/index.js", "module.exports = 0;");
    home.write("lamp.js", "const oil = require('oil');\nexports.add = (a, b) => { return a + b + oil; };\n");
    home
}

#[test]
#[ignore = "needs npm and overlays; run tests/real"]
fn npm_is_proven_and_bisected() {
    let add_test =
        |sum: &str| format!("echo \"test('text', () => assert.strictEqual(lamp.add({sum}));\" >> lamp.test.js");
    let fix = "sed -i 's/a + b/Number(a) + b/' lamp.js";
    let home = with_packages();
    work(&home, &[fix, &add_test("'2', 3), 5"), "npm test | tail", "stop"]);
    says(&home, "/prove", 0, &[PROVEN, "1 failed, 2 passed: text"]);
    // That the script is new must not pass for a failing test.
    let home = with_packages();
    work(&home, &[fix, &add_test("2, 3), 5"), "sed -i 's/\"test\"/\"test:unit\"/' package.json", "stop"]);
    says(&home, "/prove npm run test:unit", 3, &[NOTHING, "today's package.json"]);
    bisects(&with_packages(), "lamp.js", "//", "npm test");
}

#[test]
#[ignore = "needs make and overlays; run tests/real"]
fn make_rebuilds_what_an_older_source_has_made_stale() {
    let home = project(C);
    assert!(shell(&home, "make test"));
    work(
        &home,
        &["sed -i 's/a + b/a * b/' lamp.c", "stop", "echo >> other.c; make", "stop", "echo >> lamp.c; make", "stop"],
    );
    says(&home, "/bisect make test", 0, &["Turn 1 broke"]);
}

#[test]
#[ignore = "needs Landlock and overlays; run tests/real"]
fn the_sandbox_binds_in_the_past_for_root_and_for_others() {
    for wrapper in [&["env"][..], &["unshare", "--user", "--map-user=1000", "--map-group=1000"]] {
        for mode in ["workspace", "off"] {
            let home = project(&[("lamp.sh", "false\n"), ("key", "secret")]);
            home.write("../outside/.keep", "");
            home.write("../tmp/.keep", "");
            symlink("../outside", home.project.join("door")).unwrap();
            work(&home, &["echo true > lamp.sh; mkdir new; touch new/file", "stop"]);
            let mut command = "/prove touch made && sh lamp.sh".to_owned();
            if mode == "workspace" {
                home.configure("sandbox: {mode: workspace, denyRead: [key]}");
                command += " && ! touch door/file && ! cat key";
            }
            let mut omp = Command::new(wrapper[0]);
            omp.args(&wrapper[1..])
                .args([OMP, "-c", "-p", &command])
                .current_dir(&home.project)
                .stdin(std::process::Stdio::null());
            let run = Run::from(
                omp.env_clear().envs(home.environment()).env("TMPDIR", home.root.join("tmp")).output().unwrap(),
            );
            assert!(run.code == Some(0) && !run.stdout.contains("copy"), "{wrapper:?} {mode}: {run:?}");
            assert!(!home.project.join("made").exists() && !home.root.join("outside/file").exists());
            assert_eq!(home.agent.join("past").read_dir().unwrap().count(), 0);
        }
    }
}

#[test]
#[ignore = "needs pytest and mount namespaces; run tests/real"]
fn a_copy_gives_only_the_verdicts_that_it_can_stand_behind() {
    // An overlay would hide a mount within the workspace, so a copy is used.
    let in_copy = |home: &Home, command: &str| {
        let mut omp = Command::new("unshare");
        let script = "mkdir -p disk && mount -t tmpfs none disk && exec \"$@\"";
        omp.args(["-rm", "sh", "-c", script, "sh", OMP, "-c", "-p", command]).current_dir(&home.project);
        Run::from(
            with_tools(omp.env_clear().envs(home.environment()), home)
                .stdin(std::process::Stdio::null())
                .output()
                .unwrap(),
        )
    };
    let home = editable();
    work(&home, &[FIX, REAL_TEST, "stop"]);
    let run = in_copy(&home, &format!("/prove {PYTEST}"));
    assert!(run.code == Some(3) && run.stdout.contains("No verdict") && run.stdout.contains("editable"), "{run:?}");
    let run = in_copy(&home, &format!("/prove PYTHONPATH=src {PYTEST}"));
    assert!(run.code == Some(0) && run.stdout.contains("It ran in a copy"), "{run:?}");
    assert!(in_copy(&home, &format!("/prove PYTHONPATH=src {PYTEST} -k zero")).stdout.contains(NOTHING));
    let absolute = format!("/prove pytest {}/tests", home.project.display());
    assert!(in_copy(&home, &absolute).stdout.contains("names the real workspace"));
}

#[test]
#[ignore = "needs cc and overlays; run tests/real"]
fn a_binary_is_built_again_or_gives_no_verdict() {
    let home = project(C);
    home.write("lamp.c", "int add(int a, int b) { return a - b; }\n");
    work(&home, &["sed -i 's/a - b/a + b/' lamp.c", "cc -o test_lamp lamp.c test_lamp.c", "./test_lamp", "stop"]);
    says(&home, "/prove", 0, &[PROVEN]);
    says(&home, "/prove ./test_lamp", 3, &["No verdict", "builds first"]);
}

#[test]
#[ignore = "needs npm and overlays; run tests/real"]
fn a_new_test_in_an_unknown_form_still_proves() {
    let home = with_packages();
    let rows = "echo \"for (const n of ['2']) test('keeps ' + n, () => assert.strictEqual(lamp.add(n, 0), 2));\" >> lamp.test.js";
    let idle = "echo \"test('idle', () => {});\" >> lamp.test.js";
    work(&home, &["sed -i 's/a + b/Number(a) + b/' lamp.js", rows, idle, "stop"]);
    says(&home, "/prove npm test", 0, &[PROVEN, "Not seen to fail before: idle"]);
}
