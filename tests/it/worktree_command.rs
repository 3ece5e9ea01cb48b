//! `omp worktree`, with the real git: what it makes, what it refuses, and that it loses nothing.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::home::{Home, Run};

pub struct Project {
    pub home: Home,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { home: Home::new() };
        project.home.write("../.gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n");
        project.home.write(".gitignore", ".env*\n*.log\nnode_modules/\ntarget/\nlocal/\n");
        project.home.write(".env", "KEY=1\n");
        project.sh("git init -q; mkdir src; echo a > a; echo b > src/b; git add .; git commit -qm first");
        project
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.home.project, script)
    }

    #[track_caller]
    pub fn sh_in(&self, folder: &Path, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(folder).env_clear().envs(self.home.environment());
        Run::from(command.output().unwrap()).succeeds().stdout.trim().into()
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.home.run(&[&["worktree"], args].concat())
    }

    #[track_caller]
    fn says(&self, args: &[&str], parts: &[&str]) -> String {
        let said = self.run(args).succeeds().stdout;
        for part in parts {
            assert!(said.contains(part), "expected {part:?} in {said}");
        }
        said
    }

    pub fn list(&self) -> Vec<Value> {
        serde_json::from_str(&self.says(&["list", "--json"], &[])).unwrap()
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.list().iter().find(|row| row["name"] == name).unwrap()["folder"].as_str().unwrap().into()
    }

    /// Makes the worktree `fix`, and runs the script in it.
    #[track_caller]
    fn work(&self, script: &str) -> PathBuf {
        self.says(&["add", "fix"], &[]);
        let folder = self.folder("fix");
        self.sh_in(&folder, script);
        folder
    }

    #[track_caller]
    fn refuses(&self, action: &str, why: &str) {
        let state = "git for-each-ref; git status --short --branch --ignored; git diff; git diff --cached";
        let folder = self.folder("fix");
        let before = [self.sh(state), self.sh_in(&folder, state)];
        self.run(&[action, "fix"]).fails_with(why);
        assert_eq!([self.sh(state), self.sh_in(&folder, state)], before);
    }

    #[track_caller]
    fn has_no_worktree(&self) {
        assert!(self.list().is_empty());
        assert_eq!(self.sh("git branch --list 'omp/*'; git worktree list | tail -n +2"), "");
    }
}

const COMMIT: &str = "echo new > new; git add new; git commit -qm new";

#[test]
fn a_worktree_starts_from_head_and_is_reopened_by_name() {
    let project = Project::new();
    project.says(&[], &["has no worktrees"]);
    project.sh("echo dirty > a; chmod 640 .env");
    project.says(&["add", "fix"], &["on the branch omp/fix, from main", "Copied: .env.", "changes to 1 file stay"]);
    let folder = project.folder("fix");
    assert!(folder.starts_with(project.home.agent.join("worktrees/sessions")));
    assert_eq!(project.sh_in(&folder, "cat a .env; git branch --show-current"), "a\nKEY=1\nomp/fix");
    assert_eq!(folder.join(".env").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    project.says(&[], &["fix  no work"]);

    project.sh_in(&folder, &format!("{COMMIT}; echo x > a; echo y > c; echo KEY=2 > .env"));
    project.says(&["add", "fix"], &["Reopened"]);
    assert_eq!(project.home.read(folder.join(".env")), "KEY=2\n");
    project.says(&["list"], &["1 commit, 2 changed files and 1 untracked path that main lacks"]);
    let inside = project.home.run(&["wt", "--json", "--cwd", folder.join("src").to_str().unwrap()]).succeeds();
    let row = &serde_json::from_str::<Value>(&inside.stdout).unwrap()[0];
    assert_eq!(row["work"], json!({"commits": 1, "changedFiles": 2, "otherPaths": 1}));
    assert_eq!([&row["current"], &row["base"]], [&json!(true), &json!("main")]);

    project.says(&["add"], &["Made the worktree"]);
    assert_eq!(project.list().len(), 2);
}

#[test]
fn it_needs_a_repository_with_a_commit() {
    let project = Project { home: Home::new() };
    project.sh("rm -r .git");
    project.run(&["add"]).fails_with("needs a git repository");
    project.sh("git init -q");
    project.run(&["add"]).fails_with("Commit something first");
}

#[test]
fn a_name_must_suit_a_folder_and_a_branch_and_be_free() {
    let project = Project::new();
    for name in ["", "-f", "..", "../x", "a/b", "a..b", "a.", "a.lock", "a b", "é", "merge", "NUL.txt", &"x".repeat(65)]
    {
        project.run(&["add", "--", name]).fails_with("cannot name a worktree");
    }
    project.sh("git branch omp");
    project.run(&["add"]).fails_with("git branch -m omp");
    project.sh("git branch -m omp omp/mine; git branch omp/deep/er");
    project.run(&["add", "Mine"]).fails_with("already a branch omp/mine");
    project.run(&["add", "deep"]).fails_with("already a branch omp/deep/er");
    let folder = project.work(":");
    project.run(&["add", "FIX"]).fails_with("only in case");
    fs::create_dir(folder.with_file_name("other")).unwrap();
    project.run(&["add", "other"]).fails_with("is in the way");
    project.run(&["discard", "other"]).fails_with("There is no worktree other. Choose from: fix");
}

#[test]
fn a_failed_checkout_leaves_nothing_behind() {
    let project = Project::new();
    project.sh("echo 'a filter=broken' > .git/info/attributes; git config filter.broken.required true
        git config filter.broken.clean cat; git config filter.broken.smudge false");
    project.run(&["add", "fix"]).fails_with("Cannot make the worktree fix");
    project.has_no_worktree();
}

#[test]
fn only_listed_ignored_files_of_the_repository_are_copied() {
    let project = Project::new();
    project.home.write(".worktreeinclude", "\u{feff}local/deep/*.yml\r\n# note\r\n!.env.big\r\nplain\r\n*.log\r\n");
    for file in ["src/.env.test", "new/.env", ".env.big", "plain", "node_modules/x/.env", "../outside"] {
        project.home.write(file, "x");
    }
    for file in ["local/deep/a.yml", "local/deep/a.txt", "local/a.yml", "py/.env/pyvenv.cfg"] {
        project.home.write(file, "x");
    }
    symlink("../outside", project.home.project.join(".env.out")).unwrap();
    symlink(".env", project.home.project.join(".env.in")).unwrap();
    File::create(project.home.project.join("huge.log")).unwrap().set_len(101 << 20).unwrap();
    let copied = "Copied: .env, .env.in, local/deep/a.yml, new/.env, src/.env.test.";
    let skipped = [".env.out (it is a link out of", "huge.log (it is over the limit of 100 MiB", "py/.env (it is a Py"];
    project.says(&["add", "fix"], &[&[copied], &skipped[..]].concat());
    project.says(&["discard", "fix"], &["Removed"]);
    assert!(!project.sh("find ../.omp").contains(".discarded"));
}

#[test]
fn copying_stops_at_its_limit() {
    let project = Project::new();
    project.home.configure("worktree: {include: [local/]}");
    for number in 0..1001 {
        project.home.write(format!("local/{number}"), "");
    }
    project.says(&["add", "fix"], &["and 988 more", "limit of 1000 files"]);
    project.says(&[], &["no work"]);
}

#[test]
fn a_copied_file_is_not_committed_even_if_its_rule_is_missing() {
    let project = Project::new();
    project.sh("git rm -q --cached .gitignore; git commit -qm untrack");
    project.work("echo x > a");
    project.says(&["merge", "fix"], &["Committed 1 changed file", "Removed"]);
    assert_eq!(project.sh("git ls-files"), "a\nsrc/b");
}

#[test]
fn a_merge_commits_as_the_user_and_runs_no_other_hook_than_pre_commit() {
    let project = Project::new();
    project.sh("for hook in post-checkout post-merge reference-transaction; do
        printf '#!/bin/sh\\ntouch ~/hooked' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done");
    let folder = project.work("echo x > a; echo y > c; rm src/b");
    project.sh("echo mine > unrelated");
    project.says(&["merge", "fix", "-m", "Fix it"], &["Committed 3 changed files", "by fast-forward", "Removed"]);
    assert_eq!(project.sh("git log -1 --format='%s %an %ce'"), "Fix it Ada ada@example.org");
    assert_eq!(project.sh("cat a c; git status --short"), "x\ny\n?? unrelated");
    assert!(!folder.exists() && !project.home.root.join("hooked").exists());
    assert_eq!(project.sh("git for-each-ref refs/omp"), "");
    project.has_no_worktree();
}

#[test]
fn branches_that_have_parted_get_a_merge_commit_even_without_an_identity() {
    let project = Project::new();
    project.work(COMMIT);
    project.sh("echo x > a; git commit -qam second; rm ~/.gitconfig");
    project.says(&["merge", "fix"], &["with a merge commit", "Removed"]);
    assert_eq!(
        project.sh("git log --first-parent --format='%s %an'"),
        "Merge branch 'omp/fix' omp\nsecond Ada\nfirst Ada"
    );
    assert_eq!(project.sh("cat a new; git status --short"), "x\nnew");
}

#[test]
fn a_merge_that_cannot_go_through_changes_nothing() {
    let parted = "git switch -qc side; echo 1 > src/b; git commit -qam 1; git switch -q main; echo 2 > src/b
        git commit -qam 2";
    for (script, why) in [
        ("echo theirs > a; git commit -qam theirs", "conflicts with main in a."),
        ("echo theirs > a", "uncommitted changes to a,"),
        ("echo theirs > a; git config merge.autoStash true; git add a", "uncommitted changes to a,"),
        ("echo theirs > new", "uncommitted changes to new,"),
        ("echo theirs > new; echo new > .git/info/exclude", "would be overwritten"),
        ("git switch -qc side", "is no longer on main"),
        ("git branch -m trunk", "is gone"),
        (&format!("{parted}; git merge side || :"), "in the middle of a merge"),
        (&format!("{parted}; git rebase side || :"), "in the middle of a rebase"),
    ] {
        let project = Project::new();
        project.work(&format!("{COMMIT}; echo ours > a"));
        project.sh(script);
        project.refuses("merge", why);
    }
}

#[test]
fn a_worktree_that_is_not_ready_is_not_merged() {
    let parted = "echo 1 > a; git commit -qam 1; git switch -qc side HEAD~; echo 2 > a; git commit -qam 2
        git switch -q omp/fix";
    for (script, why) in [
        ("git switch -qc side", "has left its branch"),
        (&format!("{parted}; git merge side || :"), "in the middle of a merge"),
        ("echo 1 > a; git stash -q; echo 2 > a; git commit -qam 2; git stash pop || :", "unresolved conflicts in a"),
    ] {
        let project = Project::new();
        project.work(script);
        project.refuses("merge", why);
    }
    let project = Project::new();
    project.sh("git switch -q --detach");
    project.work(COMMIT);
    project.refuses("merge", "came from no branch");
    project.says(&[], &["1 commit that the original lacks"]);
}

#[test]
fn a_merge_goes_to_the_checkout_that_has_the_branch() {
    let project = Project::new();
    project.work(COMMIT);
    project.sh("git switch -qc side; git worktree add -q ../elsewhere main");
    project.says(&["merge", "fix"], &["elsewhere, by fast-forward"]);
    assert!(project.home.root.join("elsewhere/new").exists() && !project.home.project.join("new").exists());
}

#[test]
fn after_a_merge_the_worktree_stays_for_what_git_did_not_carry() {
    for (script, named, rescued) in [
        ("echo KEY=2 > .env", ".env (ignored)", "cat ../.omp/agent/worktrees/*/*/.discarded/fix-1/.env"),
        ("mkdir local; echo KEY=2 > local/x", "local/x (ignored)", "cat ../.omp/agent/*/*/*/.discarded/*/local/x"),
        ("git init -q lib; echo KEY=2 > lib/x", "lib (a repository", "cat ../.omp/agent/*/*/*/.discarded/*/lib/x"),
        ("echo KEY=2 > c; git add c; echo 3 > c", "c (has a version", "git show refs/omp/discarded/fix-1:c"),
    ] {
        let project = Project::new();
        let folder = project.work(&format!("echo x > a; {script}"));
        project.says(&["merge", "fix"], &["by fast-forward", "is kept", named]);
        assert_eq!(project.sh("cat a; git ls-files lib"), "x");
        assert_eq!(project.sh_in(&folder, "git status --short a; git diff main omp/fix"), "");
        project.says(&["discard", "fix"], &["Removed"]);
        assert_eq!(project.sh(rescued), "KEY=2");
    }
}

#[test]
fn caches_and_stashes_do_not_keep_a_worktree() {
    let project = Project::new();
    project.work(
        "echo s > a; git stash -q; echo {} > package.json; mkdir -p target node_modules/x; touch node_modules/x/1
        touch node_modules/x/2 node_modules/x/3 node_modules/x/4
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG",
    );
    project.says(&["merge", "fix"], &["Removed", "went with it: node_modules, target.", "stash@{0}"]);
    assert_eq!(project.sh("git show stash:a"), "s");
}

#[test]
fn discarded_work_can_be_had_back() {
    let project = Project::new();
    project.work(":");
    assert_eq!(project.says(&["discard", "fix"], &[]), "Removed the worktree fix and its branch.\n");

    project.work(&format!("{COMMIT}; echo x > a; echo y > c; echo z > notes.log"));
    project.says(&["discard", "fix"], &["`git branch fix refs/omp/discarded/fix-1`", ".discarded/fix-1: notes.log"]);
    project.has_no_worktree();
    assert_eq!(project.sh("git branch fix refs/omp/discarded/fix-1; git show fix:a fix:c fix~:new"), "x\ny\nnew");
    assert_eq!(project.sh("git status --short; git log --format=%s"), "first");

    project.work(&format!(
        "git switch -q --detach; {COMMIT}; git switch -q omp/fix; echo 2 > a; git commit -qam 2
        git switch -q --detach main; echo 3 > a"
    ));
    project.says(&["discard", "fix"], &["kept as refs/omp/discarded/fix-2", "Earlier commits"]);
    let kept = project.sh("git log --format=%s --glob=refs/omp/discarded/fix-[34] --not main | sort");
    assert!(kept.starts_with('2'), "{kept}");
    assert_eq!(project.sh("git show refs/omp/discarded/fix-2:a"), "3");
}

#[test]
fn commits_in_a_submodule_keep_a_worktree() {
    let project = Project::new();
    project.sh("git config --global protocol.file.allow always; git init -q ../lib
        git -C ../lib commit -q --allow-empty -m lib; git submodule -q add ../lib; git commit -qm lib");
    project.work("git submodule -q update --init; git -C lib commit -q --allow-empty -m only-here");
    project.refuses("discard", "cannot be kept elsewhere");
}

#[test]
fn a_worktree_that_is_in_use_or_locked_stays() {
    let project = Project::new();
    let folder = project.work(COMMIT);
    let mark = File::open(folder.with_file_name(".fix.lock")).unwrap();
    mark.lock_shared().unwrap();
    project.says(&[], &["(in use)"]);
    project.says(&["add", "fix"], &["Reopened"]);
    project.refuses("merge", "is in use");
    project.refuses("discard", "is in use");
    mark.unlock().unwrap();
    project.sh_in(&folder, "git worktree lock .");
    project.refuses("discard", "it is locked");
    project.says(&["merge", "fix"], &["by fast-forward", "is kept: it is locked"]);
}

#[test]
fn a_folder_that_was_deleted_by_hand_loses_no_commit() {
    for cleanup in [":", "git worktree prune"] {
        let project = Project::new();
        let folder = project.work(COMMIT);
        let delete = format!("rm -r '{}'; {cleanup}", folder.display());
        project.sh(&delete);
        project.says(&[], &["1 commit that main lacks (its folder was deleted)"]);
        project.says(&["add", "fix"], &["made again", "Copied: .env"]);
        assert_eq!(project.sh_in(&folder, "cat new; git status --short"), "new");
        project.sh(&delete);
        project.says(&["discard", "fix"], &["refs/omp/discarded/fix-1"]);
        project.has_no_worktree();
    }
    let project = Project::new();
    let folder = project.work("rm .git");
    project.run(&["discard", "fix"]).fails_with("no longer knows");
    project.sh(&format!("rm -r '{}'; git worktree prune; git branch -D omp/fix", folder.display()));
    project.says(&["add", "fix"], &["Made"]);
}

#[test]
fn a_worktree_made_from_another_outlasts_it_even_inside_the_repository() {
    let project = Project::new();
    project.home.configure("worktree: {base: .trees}");
    let first = project.work(COMMIT);
    assert!(first.starts_with(project.home.project.join(".trees")));
    assert_eq!(project.sh("git status --short"), "");
    project.says(&["add", "next", "--cwd", first.to_str().unwrap()], &["from omp/fix"]);
    project.sh_in(&project.folder("next"), "echo x > a");
    project.says(&["merge", "fix", "--cwd", first.to_str().unwrap()], &["Removed"]);
    project.says(&["merge", "next"], &["into main", "Removed"]);
    assert_eq!(project.sh("cat a new"), "x\nnew");
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn the_sandbox_binds_and_hidden_files_are_neither_copied_nor_lost() {
    for mode in ["off", "workspace", "read-only"] {
        let project = Project::new();
        project.home.configure(&format!("sandbox: {{mode: '{mode}', denyRead: [.env, src, token]}}"));
        project.sh("echo 'a filter=peek' > .git/info/attributes; echo x > src/.env
            git config filter.peek.smudge 'cat; cat ~/project/.env 2>/dev/null || :'");
        symlink(".env", project.home.project.join(".env.link")).unwrap();
        let said =
            project.says(&["add", "fix"], &[".env (sandbox.denyRead", ".env.link (sandbox", "src/.env (sandbox"]);
        assert!(!said.contains("Copied"), "{said}");
        assert_eq!(project.sh_in(&project.folder("fix"), "cat a; echo x > c; echo secret > token"), "a");
        project.says(&["merge", "fix"], &["Committed 1 changed file", "by fast-forward", "token (ignored)"]);
        assert_eq!(project.sh("cat c src/b; git status --short"), "x\nb");
        project.says(&["discard", "fix"], &["Removed"]);
        if mode == "workspace" {
            project.work("mkdir .omp; echo {} > .omp/config.yml");
            project.refuses("merge", "the sandbox keeps omp from changing .omp/config.yml");
        }
    }
}

#[test]
fn the_original_checkouts_pre_commit_hook_judges_and_formats_the_work() {
    let hook = "#!/bin/sh\nif git diff --cached --name-only | grep dump; then exit 1; fi\necho tidy > a\n";
    for (folder, set_up) in [(".git/hooks", ":"), ("local/hooks", "git config core.hooksPath local/hooks")] {
        let project = Project::new();
        project.home.write(format!("{folder}/pre-commit"), hook);
        project.sh(&format!("{set_up}; chmod +x {folder}/pre-commit"));
        let folder = project.work("echo untidy > a; touch c dump.sql");
        project.refuses("merge", "It said:\ndump.sql");
        project.sh_in(&folder, "rm dump.sql");
        project.says(&["merge", "fix"], &["Committed 2 changed files.\nNew: c.", "Removed"]);
        assert_eq!(project.sh("git show HEAD:a"), "tidy");
    }
}

#[test]
fn made_up_passwords_and_a_hook_that_fails_once_it_has_formatted_hold_no_merge_up() {
    let project = Project::new();
    project.home.write(".git/hooks/pre-commit", "#!/bin/sh\nexec tidy-up\n");
    project.home.write("node_modules/.bin/tidy-up", "#!/bin/sh\ngrep -qx tidy a || { echo tidy > a; exit 1; }\n");
    project.sh("echo node_modules >> .git/info/exclude; chmod +x .git/hooks/pre-commit node_modules/.bin/tidy-up");
    let key = "sk-ant-api03-".to_owned() + &"a1B2c3D4e5".repeat(9) + "xyzAA";
    project.work(&format!("echo untidy > a; echo 'password = \"xK9#mQ2vL7!p\"' > login.py; echo {key} > test_keys.py"));
    project.says(&["merge", "fix"], &["Removed"]);
    assert_eq!(project.sh("git show HEAD:a"), "tidy");
}

#[test]
fn a_secret_or_a_session_is_merged_only_if_the_user_has_committed_it() {
    let key = "sk-ant-api03-".to_owned() + &"a1B2c3D4e5".repeat(9) + "xyzAA";
    for (script, name) in [
        (format!("echo {key} > creds.json"), "creds.json"),
        (format!("echo {key} >> src/b"), "src/b"),
        ("cut -d= -f2 .env > copy".into(), "copy"),
        ("touch omp-session-1.html".into(), "omp-session-1.html"),
    ] {
        let project = Project::new();
        project.home.write(".env", "API_TOKEN=q7Zr2Lk9Xw4Tn8Vb3Mp6\n");
        let folder = project.work(&script);
        project.refuses("merge", &format!("uncommitted work in {name} seems to hold a secret"));
        project.sh_in(&folder, &format!("git add .; git commit -qm harmless; echo more >> {name}"));
        project.says(&["merge", "fix"], &["Removed"]);
    }
}
