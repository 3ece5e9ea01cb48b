//! Undo takes back this session's changes alone, and says when it could not.

use super::*;
use crate::support::home::Run;
use crate::support::system;

fn shell(home: &Home, script: &str) -> String {
    let mut command = system::shell("sh");
    command.args(["-ec", script]).current_dir(&home.project).env_clear().envs(home.environment());
    Run::from(command.output().unwrap()).succeeds().stdout
}

fn finish(home: &Home, agent: Driver) {
    agent.begin(Reply::text("THE-END"));
    wait_until("the run has ended", || {
        let records = ignore::Walk::new(home.agent.join("checkpoints")).flatten().map(|entry| entry.into_path());
        let mut records = records.filter(|path| path.parent().unwrap().ends_with("records")).peekable();
        records.peek().is_some()
            && records.all(|path| std::fs::read_to_string(path).is_ok_and(|it| it.contains("closed")))
    });
}

const REPOSITORY: &str = "git init -qb main; git config user.name a; git config user.email a@example.invalid
    echo one > a.txt; git add .; git commit -qm one";

#[test]
fn the_preview_says_who_changed_what_and_a_file_can_be_kept() {
    let home = Home::new();
    let mut agent = Driver::start(&home, &["--no-title"]);
    agent.does("write", json!({"path": "written", "content": "x"}), "written");
    home.write("saved", "between two calls");
    agent.does("bash", json!({"command": "touch made wanted"}), "");
    let job = "while [ ! -e ~/go ]; do sleep 0.01; done; touch served";
    agent.does("bash", json!({"command": job, "async": true}), "job 1");
    home.write("../go", "");
    agent.does("jobs", json!({"op": "wait", "id": 1}), "exited");
    home.write("later", "after the job");
    finish(&home, agent);
    home.run(&["undo", "-y", "--keep", "wnated"]).fails_with("there is no wnated to keep");
    let said = home.run(&["undo", "-y", "--keep", "wanted"]).succeeds().stdout;
    let expected = format!(
        "Changed by a file tool:\n  remove    written\nChanged while a command ran (touch made wanted):\n  remove    made\n\
         Changed while a background job ran ({job}):\n  remove    served\nLeft as it is:\n  leave     wanted (you keep it)\n"
    );
    assert!(said.contains(&expected), "{said}");
    assert_eq!(shell(&home, "echo *"), "later saved wanted\n");
    let folder = said.split(" is in ").nth(1).unwrap().split(" for 30 days").next().unwrap();
    assert_eq!(home.read(format!("{folder}/written")), "x");
}

#[test]
fn a_file_is_kept_from_the_preview_in_the_terminal() {
    let (home, _server) = scripted([bash("touch first second"), Reply::text("DONE")]);
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.runs("go", "DONE");
    terminal.enter("/undo", "k keeps a file");
    terminal.press("k");
    terminal.wait_for("Keep as it is now");
    terminal.enter("second", "leave     second (you keep it)");
    terminal.wait_for("Enter undoes");
    terminal.enter("", "1 file changed.");
    assert_eq!(shell(&home, "echo *"), "second\n");
}

#[test]
fn another_omp_writes_while_our_command_runs() {
    for flags in [&["--no-title"][..], &["--no-session"]] {
        let home = Home::new();
        let mut ours = Driver::start(&home, &["--no-title"]);
        ours.does("todo", json!({"op": "view"}), "");
        let journal = home.journals().remove(0);
        ours.begin(bash("touch ours; while [ ! -e ~/go ]; do sleep 0.01; done"));
        wait_until("the command runs", || exists(&home, "ours"));
        let mut other = Driver::start(&home, flags);
        other.does("write", json!({"path": "theirs", "content": "x"}), "theirs");
        drop(other);
        home.write("../go", "");
        wait_until("the command has ended", || home.read(&journal).contains("exit 0"));
        drop(ours);
        home.run(&["undo", "-y", journal.to_str().unwrap()]).succeeds();
        assert_eq!(shell(&home, "echo *"), "theirs\n");
    }
}

#[test]
fn what_a_hook_formats_is_taken_back_with_the_edit() {
    let (home, _server) = scripted([write("a.txt", "new\n"), Reply::text("Done.")]);
    home.write("a.txt", "old\n");
    home.write(home.agent.join("hooks/post/write.sh"), "echo NEW > a.txt");
    home.run(&["-p", "--no-title", "go"]).succeeds();
    assert_eq!(home.read("a.txt"), "NEW\n");
    home.run(&["undo", "-y"]).succeeds();
    assert_eq!(home.read("a.txt"), "old\n");
}

#[test]
fn an_isolated_childs_patch_is_taken_back_and_counts_for_the_contracts() {
    let task = Reply::call("task", json!({"tasks": [{"name": "A", "task": "t", "isolated": true}]}));
    let done = || Reply::text("Done.");
    let (home, _server) = scripted([task, bash("echo two > a.txt; echo 1 > b.py"), done(), done(), done()]);
    shell(&home, REPOSITORY);
    assert!(home.run(&["-p", "--no-title", "go"]).succeeds().stderr.contains("since the change of b.py"));
    assert!(home.run(&["undo", "-y"]).succeeds().stdout.contains("Changed by a file tool:\n  restore   a.txt"));
    assert_eq!(shell(&home, "git status -s"), "");
}

#[test]
fn sessions_in_the_workspace_are_no_part_of_it() {
    for folder in [".sessions", "."] {
        let (home, _server) = scripted([bash("touch made; seq 1 100000"), Reply::text("Done.")]);
        home.run(&["-p", "--no-title", "--session-dir", folder, "go"]).succeeds();
        let said = home.run(&["undo", "-y", "--session-dir", folder]).succeeds().stdout;
        assert!(said.contains("1 file changed") && !said.contains("leave"), "{said}");
        assert_eq!(shell(&home, "grep -rlx 50000 . | wc -l").trim(), "1");
    }
}

#[test]
fn what_cannot_be_taken_back_fails_the_command() {
    let (home, _server) = scripted([bash("echo agent > f; touch made"), Reply::text("Done.")]);
    home.write("f", "old\n");
    home.run(&["-p", "--no-title", "go"]).succeeds();
    home.write("f", "user\n");
    let run = home.run(&["undo", "-y"]);
    assert!(run.code == Some(1) && run.stdout.contains("Left f: the same lines have changed since."), "{run:?}");
    assert!(home.read("f") == "user\n" && !exists(&home, "made"));
}

#[test]
fn a_turn_that_was_not_recorded_is_refused_unless_it_only_read() {
    let (home, _server) = scripted([bash("touch made"), Reply::text("Done."), bash("ls"), Reply::text("Done.")]);
    home.configure("undo: {enabled: false}");
    home.run(&["-p", "--no-title", "one", "two"]).succeeds();
    assert!(!home.agent.join("checkpoints").exists());
    home.run(&["undo", "-y"]).succeeds();
    home.run(&["undo", "-y"]).fails_with("it has no record of changes");
}

#[test]
fn a_pushed_commit_is_refused_with_the_way_out() {
    let (home, _server) = scripted([bash("echo two > a.txt; git commit -qam two; git push -q"), Reply::text("Done.")]);
    shell(
        &home,
        &format!("{REPOSITORY}; git init -q --bare ~/remote; git remote add origin ~/remote; git push -qu origin main"),
    );
    home.run(&["-p", "--no-title", "go"]).succeeds();
    let journal = home.entries();
    home.run(&["undo", "-y"]).fails_with("has been pushed").fails_with("`--keep .git`");
    assert_eq!((home.entries(), shell(&home, "git status -s")), (journal, String::new()));
    home.run(&["undo", "-y", "--keep", ".git"]).succeeds();
    assert_eq!(shell(&home, "git log -1 --format=%s; cat a.txt"), "two\none\n");
}

#[test]
fn a_run_that_cannot_change_files_copies_none() {
    for flags in [&["--no-tools"][..], &["--tools", "read,grep"], &["--tools", "write"]] {
        let (home, _server) = scripted([Reply::text("ONE"), Reply::text("TWO")]);
        home.write("passport.txt", "private");
        let mut terminal = Terminal::open(&home, &[&["--no-title"], flags].concat());
        terminal.runs("one", "ONE");
        terminal.runs("two", "TWO");
        assert!(!home.agent.join("checkpoints").exists(), "{flags:?}");
    }
    let (home, _server) = scripted([bash("cat passport.txt"), Reply::text("Done.")]);
    home.write("passport.txt", "private");
    home.run(&["-p", "--no-title", "go"]).succeeds();
    assert_eq!(shell(&home, "find ~/.omp/agent/checkpoints/*/objects -type f"), "");
}
