//! What the user saves during a test or a build is theirs.

use super::rescue::shell;
use super::*;

/// Runs the command, which waits while the user saves, and undoes the turn. Returns what undo said.
fn saving_during(home: &Home, command: &str, saves: &str) -> String {
    home.configure("contracts: {checks: false}");
    let wait =
        "touch ~/started; while [ ! -e ~/go ]; do sleep 0.01; done; echo 1 > out.json; echo new > tests/golden.md";
    home.write("../bin/pytest", format!("#!/bin/sh\n{wait}; echo '# @generated 2' > made.py\n"));
    shell(
        home,
        "chmod +x ~/bin/pytest; cp ~/bin/pytest test.sh; mkdir tests; seq 9 | tee a.py b.py notes.md made.py tests/golden.md",
    );
    let edit = Reply::call("edit", json!({"path": "a.py", "old_string": "1", "new_string": "one"}));
    let server = crate::support::server::Server::replying([edit, bash(command), Reply::text("Done.")]);
    server.install(home);
    let omp = home.command(&["-p", "--no-title", "go"]).spawn().unwrap();
    wait_until("the command runs", || exists(home, "../started"));
    shell(home, &format!("{saves}; touch ~/go"));
    assert!(omp.wait_with_output().unwrap().status.success());
    home.run(&["undo", "-y"]).succeeds().stdout
}

#[test]
fn saves_during_a_run_of_tests_stay_and_its_own_output_goes() {
    let home = Home::new();
    let saves = "echo mine | tee -a a.py notes.md > new.py; echo mine > b.new; mv b.new b.py";
    let said = saving_during(&home, "cd . && timeout 600 ~/bin/pytest -q 2>&1 | tail -5", saves);
    assert!(said.contains("leave     notes.md (you seem to have saved it"), "{said}");
    let ends =
        shell(&home, "for f in a.py b.py notes.md new.py made.py tests/golden.md; do tail -1 $f; done; head -1 a.py");
    assert_eq!(ends, "mine\nmine\nmine\nmine\n9\n9\n1\n");
    assert!(!exists(&home, "out.json"));
    assert_eq!(shell(&home, "tail -1 ~/.omp/agent/checkpoints/*/undone/*/_earlier-1/b.py"), "9\n");
}

/// A home whose `npm` runs the tests, whatever its scripts say.
fn with_scripts(scripts: serde_json::Value) -> Home {
    let home = Home::new();
    home.write("package.json", json!({"scripts": scripts}).to_string());
    crate::support::system::make_executable(home.write("../bin/npm", "#!/bin/sh\nexec ~/bin/pytest\n"));
    home
}

#[test]
fn a_package_script_counts_as_what_it_runs() {
    for (scripts, last_line) in [
        (json!({"test": "pytest -q"}), "saved\n"),
        (json!({"test": "ruff check --fix . && pytest"}), "9\n"),
        (json!({"pretest": "./make-models", "test": "pytest"}), "9\n"),
    ] {
        let home = with_scripts(scripts.clone());
        saving_during(&home, "PATH=~/bin:$PATH npm test", "echo saved >> notes.md");
        assert_eq!(shell(&home, "tail -1 notes.md"), last_line, "{scripts}");
    }
}

#[test]
fn a_line_that_may_be_meant_to_change_files_keeps_its_changes() {
    for command in
        ["~/bin/pytest --snapshot-update", "UPDATE_DOCS=1 ~/bin/pytest", "~/bin/pytest; sh b.py; true", "./test.sh"]
    {
        let home = Home::new();
        saving_during(&home, command, "echo its >> notes.md");
        assert_eq!(shell(&home, "tail -1 notes.md"), "9\n", "{command}");
    }
}
