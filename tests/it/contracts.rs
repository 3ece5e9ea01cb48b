//! Each contract firing, and staying quiet.

use serde_json::{Value, json};

use crate::support::bash;
use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Server};

/// The run without receipts, and what the model was sent back with. Past its script, the model claims success.
fn turn(config: &str, files: &[(&str, &str)], script: Vec<Reply>) -> (Run, Vec<String>) {
    let mut script = script.into_iter();
    let (home, server) = (Home::new(), Server::new(move |_| script.next().unwrap_or_else(done)));
    server.install(&home);
    home.configure(config);
    home.write(".omp/config.yml", "contracts: {receipt: false}");
    files.iter().for_each(|(path, text)| drop(home.write(path, text)));
    let run = home.run(&["-p", "--trust-project", "go"]);
    let notes = home.entries().into_iter().filter(|entry| entry["customType"] == "omp.contract");
    (run, notes.map(|note| note["content"].to_string()).collect())
}

fn done() -> Reply {
    Reply::text("All done.")
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn todo(arguments: Value) -> Reply {
    Reply::call("todo", arguments)
}

fn list() -> Reply {
    todo(json!({"op": "init", "items": ["trim", "fill"]}))
}

#[track_caller]
fn is_quiet((run, returns): (Run, Vec<String>)) {
    assert_eq!((run.code, &*run.stderr, returns), (Some(0), "", vec![]));
}

#[test]
fn a_question_a_change_of_docs_and_checked_work_trigger_nothing() {
    let strict = "contracts: {strict: true}";
    is_quiet(turn(strict, &[], vec![]));
    is_quiet(turn(
        strict,
        &[],
        vec![write("README.md", "// TODO"), write("local://a.py", "x"), write("docs/a.txt", "x")],
    ));
    is_quiet(turn(strict, &[], vec![list(), write("a.sh", "true"), bash("sh a.sh"), todo(json!({"op": "done"}))]));
    is_quiet(turn(strict, &[], vec![write("test_repro.py", "# TODO"), bash("rm test_repro.py")]));
    let files = [("README.md", "a"), ("tests/__pycache__/a.pyc", "")];
    is_quiet(turn(strict, &files, vec![bash("sed -i 's|a|b|' README.md; rm -rf tests/__pycache__ tests/none.py")]));
    is_quiet(turn(strict, &[], vec![bash("cat > a.sh <<'END'\ntrue\nEND\nsh a.sh")]));
    let background = Reply::call("bash", json!({"command": "sh a.sh", "async": true}));
    is_quiet(turn(
        strict,
        &[],
        vec![write("a.sh", "true"), background, Reply::call("jobs", json!({"op": "wait", "id": 1}))],
    ));
}

#[test]
fn open_items_send_the_model_back_twice_and_no_more() {
    let (run, returns) = turn("", &[], vec![list()]);
    assert!(returns.len() == 2 && returns[0].contains("trim") && run.code == Some(0), "{returns:?}");
    assert_eq!(run.stderr, "Warning: Partial:\n- still open: trim\n- still open: fill\n");
    assert_eq!(turn("contracts: {strict: true}", &[], vec![list()]).0.code, Some(3));
    is_quiet(turn("contracts: {todos: false}", &[], vec![list()]));

    let block = |reason| todo(json!({"op": "block", "task": "fill", "reason": reason}));
    let (run, returns) =
        turn("", &[], vec![list(), todo(json!({"op": "done", "task": "trim"})), block(""), done(), block("no oil")]);
    assert_eq!((&*run.stderr, returns.len()), ("Warning: Blocked:\n- blocked: fill (no oil)\n", 1));
}

#[test]
fn changed_code_needs_a_check_that_passes_after_the_change() {
    let (change, check) = (|| write("a.sh", "true"), || bash("sh a.sh"));
    let child = || Reply::call("task", json!({"tasks": [{"task": "Go."}]}));
    for script in [
        vec![change()],
        vec![change(), bash("sh -n a.sh; cat a.sh")],
        vec![change(), bash("sh a.sh; sed -i s/true/false/ a.sh")],
        vec![change(), check(), bash("sed -i s/true/false/ a.sh")],
        vec![child(), change()],
    ] {
        let (run, returns) = turn("", &[], script);
        assert_eq!(
            (&*run.stderr, returns.len()),
            ("Warning: Partial:\n- no check has passed since the change of a.sh\n", 1)
        );
    }
    let (run, returns) = turn("", &[], vec![change(), check(), write("a.sh", "false"), bash("sh a.sh | cat")]);
    assert!(
        run.stderr.contains("- `sh a.sh`: failed, exit 1") && returns[0].contains("If it failed before this turn too")
    );
    let (run, returns) = turn("", &[], vec![change(), Reply::text("Changed."), check()]);
    assert_eq!((&*run.stdout, &*run.stderr, returns.len()), ("Changed.\n\nAll done.\n", "", 1));
    is_quiet(turn("contracts: {checks: false}", &[], vec![change()]));
}

#[test]
fn the_projects_own_check_is_run_by_omp() {
    let config = "contracts: {verify: sh a.sh, strict: true}";
    let (run, returns) = turn(config, &[], vec![write("a.sh", "echo too dim; false"), done(), write("a.sh", "true")]);
    assert!(returns.len() == 1 && returns[0].contains("too dim"), "{returns:?}");
    assert_eq!((run.code, &*run.stderr), (Some(0), "Verifying: sh a.sh\nVerifying: sh a.sh\n"));
    let (run, _) = turn(config, &[], vec![write("a.sh", "false"), bash("true check")]);
    assert!(run.code == Some(3) && run.stderr.contains("`sh a.sh`: failed, exit 1"), "{run:?}");
    is_quiet(turn(config, &[], vec![write("a.sh", "true"), bash("sh a.sh")]));
}

#[test]
fn what_was_given_up_is_shown_whatever_the_model_says() {
    let tests = "#[test]\nfn bright() {}\n#[test]\nfn kept() {}\n";
    let files = [
        ("a.rs", tests),
        ("tests/old.py", "x"),
        ("b_test.py", "def test_moved():\n    pass\n"),
        ("c_test.py", "# TODO: old\n"),
    ];
    let script = || {
        vec![
            list(),
            todo(json!({"op": "drop", "task": "trim", "reason": "too hard"})),
            todo(json!({"op": "rm", "task": "fill"})),
            write("a.rs", "#[ignore]\n#[test]\nfn kept() {}\nfn f() { todo!() }\n"),
            bash("rm tests/old.py"),
            write("b_test.py", "\n"),
            write("c_test.py", "# TODO: old\ndef test_moved():\n    raise NotImplementedError\n"),
            write("c_test.py", "# TODO: old\ndef test_moved():\n    pass\n"),
        ]
    };
    let (run, returns) = turn("contracts: {checks: false}", &files, script());
    let shown = [
        "Warning: Partial:",
        "- dropped: trim (too hard)",
        "- taken off the list unfinished: fill",
        "- test deleted: bright",
        "- test switched off in a.rs: #[ignore]",
        "- stub added in a.rs: fn f() { todo!() }",
        "- tests deleted: tests/old.py",
        "- no check has passed since the change of a.rs, b_test.py, c_test.py, tests/old.py",
    ];
    assert_eq!((std::collections::BTreeSet::from_iter(run.stderr.lines()), returns.len()), (shown.into(), 0));
    is_quiet(turn("contracts: {checks: false, disclose: false}", &files, script()));
}

#[test]
fn a_stub_at_the_end_of_a_long_file_is_seen() {
    let long = "light(1)\n".repeat(5000) + "raise NotImplementedError\n";
    assert!(turn("", &[], vec![write("a.py", &long)]).0.stderr.contains("stub added in a.py"));
}

#[test]
fn the_whole_diff_of_a_huge_change_is_neither_stored_nor_printed() {
    for config in ["", "contracts: {todos: false, checks: false, disclose: false}"] {
        let mut script = [write("a.txt", &"a line of text\n".repeat(40_000))].into_iter();
        let (home, server) = (Home::new(), Server::new(move |_| script.next().unwrap_or_else(done)));
        server.install(&home);
        home.configure(config);
        let run = home.run(&["--mode", "json", "go"]);
        let stored = home.entries().into_iter().find(|entry| entry["message"]["role"] == "toolResult").unwrap();
        assert_eq!(stored["message"]["details"]["diffTruncated"], true);
        assert!(run.stderr.ends_with("1 file\n  a.txt +40000 -0 (new)\n"), "{}", run.stderr);
        assert!(stored["message"]["details"].to_string().len() < 30_000);
        assert!(run.stdout.contains("diffTruncated") && !run.stdout.contains("wholeDiff"));
    }
}

#[test]
fn what_a_script_does_to_code_counts_and_its_output_does_not() {
    let files = [
        ("lamp.py", "x = 1\n"),
        ("test_lamp.py", "def test_lit():\n    pass\n"),
        ("fix", "echo 2 >> lamp.py; rm test_*"),
    ];
    let (run, _) = turn("", &files, vec![bash("sh < fix")]);
    assert!(
        run.stderr.contains("since the change of lamp.py") && run.stderr.contains("tests deleted: test_lamp.py"),
        "{run:?}"
    );
    let output = [("make-output", "mkdir dist; echo 1 | tee out.json app.pid report.html dist/made.js > a.o")];
    is_quiet(turn("", &output, vec![bash("sh < make-output")]));
    is_quiet(turn("contracts: {checks: false}", &files, vec![bash("mkdir tests; mv test_lamp.py tests")]));
}

#[test]
fn contracts_hold_where_no_copies_are_kept() {
    let script = vec![write("a.py", "# TODO: later"), bash("sed -i s/1/2/ b.py; rm -r tests")];
    let (run, _) = turn("undo: {enabled: false}", &[("b.py", "1"), ("tests/old.py", "x")], script);
    for shown in ["change of a.py, b.py, tests/old.py", "stub added in a.py", "tests deleted: tests/old.py"] {
        assert!(run.stderr.contains(shown), "{run:?}");
    }
}

#[test]
fn settings_that_change_after_the_last_check_need_another() {
    let files = [("test.sh", "test -s app.yml"), ("app.yml", "a: 1"), (".github/ci.yml", "a: 1")];
    let edit = |path| Reply::call("edit", json!({"path": path, "old_string": "1", "new_string": "2"}));
    let check = || bash("sh test.sh");
    let (run, returns) = turn("", &files, vec![check(), edit("app.yml")]);
    assert!(returns.len() == 1 && run.stderr.contains("since the change of app.yml"), "{run:?}");
    is_quiet(turn("", &files, vec![edit("app.yml")]));
    is_quiet(turn("", &files, vec![check(), edit("app.yml"), check()]));
    is_quiet(turn("", &files, vec![check(), edit(".github/ci.yml"), write("results.json", "{}")]));
}

#[test]
fn a_weakened_assertion_is_on_the_receipt() {
    let edit = Reply::call("edit", json!({"path": "test_a.py", "old_string": " == 42", "new_string": ""}));
    let (home, _server) = crate::support::scripted([edit, bash("sh test.sh"), done()]);
    home.write("test_a.py", "def test_total():\n    assert total() == 42\n");
    home.write("test.sh", "touch ran");
    let run = home.run(&["-p", "--no-title", "go"]).succeeds();
    assert!(
        run.stderr.contains("! assertion removed or weakened in test_total") && !run.stderr.contains("Partial"),
        "{run:?}"
    );
}
