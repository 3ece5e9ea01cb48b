//! Sessions in worktrees of their own, with the real git.

use serde_json::json;

use crate::support::bash;
use crate::support::home::{OMP, wait_until};
use crate::support::server::{Gate, Reply, Server};
use crate::support::sessions::Sessions;
use crate::support::system::make_executable;
use crate::support::terminal::Terminal;
use crate::worktree_command::Project;

fn project(replies: impl IntoIterator<Item = Reply>) -> (Project, Server) {
    let project = Project::new();
    let server = Server::replying(replies);
    server.install(&project.home);
    project.home.configure("contracts: {checks: false}");
    (project, server)
}

#[test]
fn at_the_end_the_work_is_merged_kept_or_discarded() {
    for (answer, is_merged, is_kept) in [("m", true, false), ("", false, true), ("d", false, false)] {
        let (project, _server) = project([bash("cat .env > new"), Reply::text("Copied.")]);
        let mut terminal = Terminal::open(&project.home, &["--worktree=fix"]);
        terminal.wait_for("(omp/fix)");
        terminal.runs("go", "Copied.");
        assert!(!project.home.project.join("new").exists());
        terminal.press("\x04");
        terminal.wait_for("Merge it, keep it or discard it?");
        terminal.press(&format!("{answer}\r"));
        terminal.exits_cleanly();

        assert_eq!(project.home.project.join("new").exists(), is_merged);
        assert_eq!(project.list().len(), usize::from(is_kept));
        let work = match (is_merged, is_kept) {
            (true, _) => project.sh("git show HEAD:new"),
            (_, true) => project.sh_in(&project.folder("fix"), "cat new"),
            _ => project.sh("git show refs/omp/discarded/fix-1:new"),
        };
        assert_eq!(work, "KEY=1");
    }
}

#[test]
fn an_answer_that_is_typed_before_the_question_is_not_lost() {
    let (project, _server) = project([bash("echo work > new"), Reply::text("Written.")]);
    let home = &project.home;
    // The terminal's process asks git what the worktree holds, and this one lets it wait.
    let real = which::which("git").unwrap();
    let hold = r#"while [ "$PPID" = "$TUI" ] && [ -e ~/hold ]; do touch ~/held; sleep 0.01; done"#;
    make_executable(home.write("../bin/git", format!("#!/bin/sh\n{hold}\nexec '{}' \"$@\"\n", real.display())));
    let mut terminal = Terminal::run(home, "sh", &["-c", r#"TUI=$$ PATH=~/bin:$PATH exec "$0" --worktree=fix"#, OMP]);
    terminal.wait_for("(omp/fix)");
    terminal.runs("go", "Written.");
    let hold = home.write("../hold", "");
    terminal.press("\x04");
    wait_until("git is asked", || home.root.join("held").exists());
    terminal.enter("merge", "\nmerge");
    std::fs::remove_file(hold).unwrap();
    terminal.exits_cleanly();
    assert_eq!(home.read("new"), "work\n");
}

#[test]
fn a_session_moves_into_a_worktree_and_back_with_its_conversation() {
    let replies = [Reply::text("Which lamp?"), bash("pwd > new"), Reply::text("Written."), Reply::text("Back.")];
    let (project, server) = project(replies);
    let mut terminal = Terminal::open(&project.home, &[]);
    terminal.runs("Trim the wick", "Which lamp?");
    terminal.enter("/wt fix", "(omp/fix)");
    terminal.runs("The brass one", "Written.");
    let folder = project.folder("fix");
    terminal.enter("/wt merge", "Merged");
    terminal.runs("And now?", "Back.");
    assert_eq!(project.home.read("new").trim(), folder.to_str().unwrap());
    assert!(project.list().is_empty());
    let last = server.requests()[3].text();
    assert!(last.contains("Trim the wick") && last.contains("The brass one"), "{last}");
}

#[test]
fn a_worktree_in_use_is_not_removed_and_outlasts_its_background_session() {
    let gate = Gate::new();
    let (project, _server) = project([bash("echo work > new"), Reply::text("Written.").held(&gate)]);
    let sessions = Sessions(&project.home);
    let id = sessions.start(&["--worktree=fix", "go"]);
    assert_eq!(sessions.row(&id)["branch"], "omp/fix");
    for action in ["merge", "discard"] {
        project.run(&[action, "fix"]).fails_with("in use by another omp");
    }
    gate.open();
    assert_eq!(sessions.answer(&id), "Written.");
    sessions.stop(&id);
    project.run(&["merge", "fix"]).succeeds();
    assert_eq!(project.home.read("new"), "work\n");
    project.home.run(&["sessions", "send", &id, "more"]).fails_with("which is gone");
}

#[test]
fn what_the_checkout_forbids_in_a_file_that_git_does_not_bring_stays_forbidden() {
    let secret = "the-oil-is-under-the-stairs";
    let (project, _) = project([]);
    let original = project.home.write("a", secret);
    project.sh("git commit -qam second");
    let calls = bash("touch made")
        .and_call("read", json!({"path": "a"}))
        .and_call("read", json!({"path": original}))
        .and_call("read", json!({"path": "src/b"}));
    let server = Server::replying([calls, Reply::text("Tried.")]);
    server.install(&project.home);
    project.home.write(".omp/config.yml", "tools: {approval: {bash: deny}}\nsandbox: {denyRead: [a]}");
    project.home.run(&["-p", "--worktree=fix", "go"]).succeeds();

    assert!(!project.folder("fix").join("made").exists());
    let results = server.requests()[1].tool_results();
    assert!(results[3].contains("1:b") && !results.concat().contains(secret), "{results:?}");
}

#[test]
fn a_merge_that_is_refused_leaves_the_session_where_it_was_and_its_earlier_id_still_leads_to_it() {
    let (project, _server) =
        project([Reply::text("Ready."), bash("echo ours > a"), Reply::text("Written."), Reply::text("Still here.")]);
    let sessions = Sessions(&project.home);
    let mut terminal = Terminal::open(&project.home, &[]);
    terminal.runs("go", "Ready.");
    let id = sessions.only();
    terminal.enter("/wt fix", "(omp/fix)");
    terminal.runs("write", "Written.");
    project.sh("echo theirs > a; git commit -qam second");
    terminal.enter("/wt merge", "conflict");
    sessions.send(&id, "Are you there?");
    terminal.wait_for("Still here.");
    assert_eq!(project.sh_in(&project.folder("fix"), "cat a"), "ours");
}

#[test]
fn an_edit_of_an_installed_package_is_work() {
    let edit = Reply::call("edit", json!({"path": "node_modules/x/1.js", "old_string": "old", "new_string": "new"}));
    let install = "mkdir -p node_modules/x; for n in 1 2 3 4 5; do echo old > node_modules/x/$n.js; done";
    let (project, _server) =
        project([bash(install), edit, bash("perl -pi -e s/old/new/ node_modules/x/2.js"), Reply::text("Patched.")]);
    project.sh("echo {} > package.json; git add .; git commit -qm package");
    project.home.run(&["--worktree=fix", "-p", "--no-title", "go"]).succeeds();
    assert_eq!(project.list()[0]["work"]["otherPaths"], 2);
    project.run(&["discard", "fix"]).succeeds();
    assert_eq!(project.sh("cat ~/.omp/agent/worktrees/sessions/*/.discarded/fix-1/node_modules/x/*"), "new\nnew");
}
