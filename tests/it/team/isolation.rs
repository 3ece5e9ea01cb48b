//! Children that change the same files, with real git.

use super::*;
use crate::support::home::Run;
use crate::support::system;

fn shell(home: &Home, script: &str) -> String {
    let mut command = system::shell("sh");
    command.args(["-ec", script]).current_dir(&home.project).env_clear().envs(home.environment());
    Run::from(command.output().unwrap()).succeeds().stdout
}

fn repository(home: &Home) {
    home.write("a.txt", "one\r\n");
    shell(
        home,
        "git init -q; git config diff.noprefix true; git add .; git -c user.name=a -c user.email=a@b commit -qm a",
    );
    home.write("a.txt", "one\r\ntwo\r\n");
    home.write("new.txt", "untracked");
}

fn isolated(names: &[&str]) -> Reply {
    task(names.iter().map(|name| json!({"name": name, "task": "Go.", "isolated": true})).collect())
}

#[test]
fn a_clean_patch_is_applied_and_a_conflicting_one_is_kept() {
    let gate = Gate::new();
    let (home, server) = scripted([
        ("Main", vec![isolated(&["A", "B"])]),
        ("A", vec![bash("cat new.txt; printf 'A \\r\\n' >> a.txt; printf '\\0\\377' > blob; rm new.txt")]),
        ("B", vec![bash("echo B >> a.txt; touch b"), Reply::text("Done.").held(&gate)]),
    ]);
    repository(&home);
    home.configure("contracts: {checks: false}");
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("A's patch has landed", || home.project.join("blob").exists());
    gate.open();
    Run::from(omp.wait_with_output().unwrap()).succeeds();
    says(&results(&server, "A")[0], &["untracked"]);
    let report = &results(&server, "Main")[0];
    says(report, &["applied: a.txt, blob, new.txt", "NOT applied: they conflict"]);
    let patch = report.split("kept as ").nth(1).unwrap().lines().next().unwrap().trim_end_matches('.');
    says(&home.read(patch), &["+B"]);
    assert_eq!(
        (home.read("a.txt"), std::fs::read(home.project.join("blob")).unwrap()),
        ("one\r\ntwo\r\nA \r\n".into(), vec![0, 255])
    );
    assert_eq!(
        shell(&home, "git status --short; git worktree list | wc -l | tr -d ' '; git stash list"),
        " M a.txt\n?? blob\n1\n"
    );
}

#[test]
fn without_a_repository_isolation_fails_and_nothing_runs() {
    let (home, server) = scripted([("Main", vec![isolated(&["A"])])]);
    home.run(&["-p", "go"]).succeeds();
    says(&results(&server, "Main")[0], &["could not be isolated", "git repository"]);
    assert!(requests_of(&server, "A").is_empty());
}

#[test]
fn a_child_cannot_overwrite_an_edit_that_it_has_not_seen() {
    let (gate, read) = (Gate::new(), || Reply::call("read", json!({"path": "a.txt"})));
    let late = Reply::text("Now.").held(&gate).and_call("write", json!({"path": "a.txt", "content": "B"}));
    let (home, server) = scripted([
        ("Main", vec![named(&["A", "B"])]),
        ("A", vec![write("a.txt", "A")]),
        ("B", vec![late, read(), write("a.txt", "AB")]),
    ]);
    home.write("a.txt", "old");
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("A has written", || home.read("a.txt") == "A");
    gate.open();
    Run::from(omp.wait_with_output().unwrap()).succeeds();
    says(&results(&server, "B")[0], &["another agent has changed a.txt"]);
    assert_eq!(home.read("a.txt"), "AB");
}

#[test]
fn reviewers_share_a_diff_and_their_findings_are_merged() {
    let finding =
        |priority, title| json!({"priority": priority, "file": "a.txt", "line": 2, "title": title, "body": "Why."});
    let found = |findings: Value| vec![Reply::call("yield", json!({"data": {"findings": findings}}))];
    let (home, server) = scripted([
        ("reviewer", found(json!([finding(2, "Dim")]))),
        ("reviewer-2", found(json!([finding(0, "Fire"), finding(3, "dim")]))),
    ]);
    repository(&home);
    home.write("big.txt", "wick\n".repeat(8000));
    let run = home.run(&["-p", "/review"]).succeeds();
    let findings = "**P0 Fire** `a.txt:2`\nWhy.\n\n**P2 Dim** `a.txt:2`\nWhy.\n";
    assert_eq!(run.stdout, format!("## Review: 2 found in the uncommitted changes\n\n{findings}"));
    says(&requests_of(&server, "reviewer-2")[0].text(), &["+untracked"]);

    home.write(".omp/commands/review.md", "My own review.");
    home.run(&["-p", "/review"]).succeeds();
    says(&requests_of(&server, "Main")[0].text(), &["My own review."]);
}

#[test]
fn a_review_takes_plain_words_with_or_without_a_commit_among_them() {
    for (words, subject) in [
        ("mind the wick", "uncommitted changes"),
        ("mind the wick since HEAD, please", "changes since HEAD"),
        ("--output=x", "uncommitted changes"),
    ] {
        let (home, server) = scripted([("reviewer", vec![Reply::call("yield", json!({"data": {"findings": []}}))])]);
        repository(&home);
        let run = home.run(&["-p", &format!("/review {words}")]).succeeds();
        assert_eq!(run.stdout, format!("## Review: nothing found in the {subject}\n"));
        says(&requests_of(&server, "reviewer")[0].text(), &[&format!("The user asks: {words}"), "+untracked"]);
        assert!(!home.project.join("x").exists());
    }
}

#[test]
fn an_isolated_child_stays_out_of_the_real_tree_and_nothing_of_its_work_is_lost() {
    let (home, search) = (Home::new(), || Reply::call("grep", json!({"pattern": "one"})));
    repository(&home);
    home.write(".gitignore", "out");
    let own = vec![
        write(home.project.join("a.txt").to_str().unwrap(), "real"),
        write("out/r.txt", "kept"),
        bash("echo A >> a.txt"),
    ];
    let (_other, server) = scripted([("Main", vec![isolated(&["A"]), search(), write("a.txt", "blind")]), ("A", own)]);
    server.install(&home);
    home.run(&["-p", "go"]).succeeds();
    says(&results(&server, "A")[0], &["you work in a copy"]);
    let results = results(&server, "Main");
    assert_eq!(
        home.read(results[0].split("where they are: ").nth(1).unwrap().lines().next().unwrap().trim_end_matches('.')),
        "kept"
    );
    says(&results[2], &["another agent has changed a.txt"]);
    assert_eq!(home.read("a.txt"), "one\r\ntwo\r\nA\n");
}

#[test]
fn a_patch_is_only_kept_when_the_user_does_not_want_it_applied() {
    let (home, server) = scripted([("Main", vec![isolated(&["A"])]), ("A", vec![write("more.txt", "x\n")])]);
    repository(&home);
    home.configure("task: {isolation: {apply: false}}");
    home.run(&["-p", "go"]).succeeds();
    assert!(!home.project.join("more.txt").exists());
    says(&results(&server, "Main")[0], &[".patch"]);
}

const GIT: &str = "git -c protocol.file.allow=always -c user.name=a -c user.email=a@b";

/// A repository with a submodule `lib`, in which an isolated child runs `script`. Returns the report on it.
fn after_script(script: &str) -> (Home, Run, String) {
    let (home, server) = scripted([("Main", vec![isolated(&["A"])]), ("A", vec![bash(&script.replace("GIT", GIT))])]);
    home.configure("contracts: {checks: false}");
    home.write(".gitignore", ".env\ntarget\n__pycache__\nnode_modules\n");
    home.write("src/main.py", "");
    repository(&home);
    let submodule = "git init -q ~/lib; (cd ~/lib; echo v1 > f; echo '*.log' > .gitignore; git add .; GIT commit -qm f)
                     GIT submodule add -q ~/lib lib; GIT commit -qm lib";
    shell(&home, &submodule.replace("GIT", GIT));
    let run = home.run(&["-p", "go"]).succeeds();
    let report = results(&server, "Main").remove(0);
    (home, run, report)
}

fn worktrees(home: &Home) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(home.agent.join("worktrees")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_worktree_stays_for_work_that_no_patch_carries() {
    let checkout = "GIT submodule update --init -q; cd lib";
    for (script, named) in [
        ("echo work > .env".into(), "/.env."),
        ("mkdir node_modules; touch node_modules/{a,b,c,d}".into(), "/node_modules."),
        ("echo work > lib/f".into(), "/lib/f."),
        ("git update-index --assume-unchanged a.txt; echo work > a.txt".into(), "/a.txt."),
        ("git init -q src".into(), "/src."),
        ("git init -q own; cd own; touch f; git add f; GIT commit -qm f".into(), "/own."),
        (format!("{checkout}; echo work > f"), "/lib."),
        (format!("{checkout}; echo work > new"), "/lib/new."),
        (format!("{checkout}; echo work > out.log"), "/lib/out.log."),
        (format!("{checkout}; echo work > f; GIT commit -qam work"), "/lib."),
        (format!("{checkout}; echo work > f; GIT stash -q"), "/modules/lib."),
        (
            format!("{checkout}; echo work > f; GIT commit -qam work; cd ..; git submodule deinit -qf lib"),
            "/modules/lib.",
        ),
    ] {
        let (home, run, report) = after_script(&format!("touch applied; {script}"));
        let [worktree] = &worktrees(&home)[..] else { panic!("{script} left no worktree: {report}") };
        let kept = format!("{} is kept", worktree.display());
        says(&report, &["were applied: applied.", named, &kept]);
        says(&run.stderr, &[&kept]);
    }
}

#[test]
fn caches_and_an_untouched_submodule_do_not_keep_a_worktree() {
    let (home, _, report) = after_script(
        "GIT submodule update --init -q; mkdir target src/__pycache__ empty; touch target/app src/__pycache__/a.pyc
         echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG",
    );
    says(&report, &["no changes to apply", "caches were removed", "target", "src/__pycache__"]);
    assert!(worktrees(&home).is_empty(), "{report}");
}

#[test]
fn commits_and_stashes_outlast_the_worktree() {
    let (home, _, report) = after_script(
        "echo left > a.txt; GIT commit -qam abandoned; git checkout -q HEAD~; echo aside > a.txt; GIT stash -q
         echo final > a.txt; GIT commit -qam final",
    );
    says(&report, &["were applied: a.txt", "kept as refs/omp/A-", "What it stashed was NOT applied"]);
    assert!(worktrees(&home).is_empty(), "{report}");
    let kept = "git gc -q --prune=now; git for-each-ref --format='%(subject)' refs/omp | sort; git show stash:a.txt";
    assert_eq!(shell(&home, kept), "abandoned\nfinal\naside\n");
    assert_eq!(home.read("a.txt"), "final\n");
}

#[test]
fn a_worktree_stays_when_its_patch_cannot_be_written() {
    let (home, _, report) = after_script("echo work > a.txt; mkdir \"$PWD.patch\"");
    says(&report, &["NOT applied", "is kept"]);
    let worktree = worktrees(&home).into_iter().min().unwrap();
    assert_eq!(home.read(worktree.join("a.txt")), "work\n");
}

#[test]
fn work_that_is_only_staged_or_that_a_filter_strips_keeps_the_worktree() {
    for work in ["echo WORK > new.txt; git add new.txt; echo other > new.txt", "echo WORK >> kept.nb"] {
        let (home, server) = scripted([("Main", vec![isolated(&["A"])]), ("A", vec![bash(work)])]);
        home.write("kept.nb", "cell\n");
        home.write(".gitattributes", "*.nb filter=strip\n");
        repository(&home);
        shell(&home, "git config filter.strip.clean 'grep -v WORK'");
        home.run(&["-p", "go"]).succeeds();
        says(&results(&server, "Main")[0], &["was NOT applied, and stays in", "is kept"]);
    }
}

#[test]
fn what_the_user_saves_while_a_childs_command_runs_in_its_copy_is_not_undone() {
    let work = bash("touch ~/began; while [ ! -e ~/go ]; do sleep 0.01; done; touch made");
    let (home, _server) = scripted([("Main", vec![isolated(&["A"])]), ("A", vec![work])]);
    repository(&home);
    let omp = home.command(&["-p", "go"]).spawn().unwrap();
    wait_until("the command runs", || home.root.join("began").exists());
    home.write("mine", "saved");
    home.write("../go", "");
    Run::from(omp.wait_with_output().unwrap()).succeeds();
    home.run(&["undo", "-y"]).succeeds();
    assert_eq!(shell(&home, "echo m*"), "mine\n");
}
