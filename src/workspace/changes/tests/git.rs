//! HEAD, branches and the index come back with the files, or nothing does.

use super::*;

const START: &str =
    "git init -qb main; echo one > a; echo b > b; mkdir sub; echo s > sub/s; git add .; git commit -qm one
    git checkout -qb other; echo o > o; echo other > a; git add .; git commit -qm o; git checkout -q main
    echo two > a; git commit -qam two; echo stashed > b; git stash -q
    echo staged > new; git add new; echo unstaged >> new";

fn refusal(place: &Place, id: String) -> String {
    let error = place.plan(&[id], &[]).err().expect("it is refused");
    assert!(error.is::<GitRefusal>(), "{error:#}");
    error.to_string()
}

#[test]
fn git_commands_are_undone_and_redone_whole() {
    for (index, script) in [
        "git checkout -q other",
        "git checkout -q --detach HEAD~1",
        "echo bad > a; git commit -qam bad",
        "git commit -q --amend -m again",
        "git reset -q --hard HEAD~1",
        "git reset -q --soft HEAD~1",
        "git mv sub moved",
        "git add -A; git rm -q b",
        "git checkout -qb feature/x; git commit -qam x; git checkout -q main; git merge -q feature/x; git branch -qd feature/x",
        "git branch -qD other",
        "git branch -m main/renamed",
        "git stash -q",
        "git commit -qam all; git merge -q -X ours --no-edit other",
        "git checkout -q --orphan fresh",
    ]
    .into_iter()
    .enumerate()
    {
        let place = Place::with(Settings::default(), index % 2 == 0, START);
        let state = || (place.picture(), place.git_state());
        let before = state();
        let id = place.turn(script);
        let after = state();
        assert_ne!(before, after, "{script}");
        let made = place.sh("git rev-parse HEAD");
        let undone = place.take_back(&[id]);
        assert_eq!((undone.left, state()), (vec![], before), "{script}");
        assert!(made.starts_with("HEAD") || place.sh("git log -g --all --format=%H HEAD").contains(&made), "{script}");
        assert_eq!((place.take_back(&[undone.restore]).left, state()), (vec![], after), "{script}");
    }
}

#[test]
fn marks_in_the_index_come_back() {
    let marks = "touch empty; git add empty; mkdir d; echo n | tee 'd/n*' program gone; chmod +x program; ln -s a link
        git add -N d program link gone; rm gone; git update-index --assume-unchanged a sub/s program
        git update-index --skip-worktree b sub/s";
    for (start, script) in [
        (format!("{START}; {marks}"), "git commit -qam all"),
        (format!("{START}; {marks}"), "git rm -qf --cached d/n* empty; rm -r d"),
        (format!("{START}; {marks}"), "git read-tree other"),
        (START.into(), marks),
        (format!("{START}; git config core.ignoreStat true"), "git rm -q b"),
        (format!("git init -q --object-format=sha256; {START}; {marks}"), "git add -A"),
    ] {
        let place = Place::new(&start);
        let before = place.git_state();
        let id = place.turn(script);
        let after = place.git_state();
        assert_ne!(before, after, "{script}");
        let undone = place.take_back(&[id]);
        assert_eq!((undone.left, place.git_state()), (vec![], before), "{script}");
        assert_eq!((place.take_back(&[undone.restore]).left, place.git_state()), (vec![], after), "{script}");
    }
}

#[test]
fn a_change_of_the_sparse_checkout_is_refused_and_work_within_one_is_not() {
    let place = Place::new(START);
    let id = place.turn("git sparse-checkout set elsewhere");
    assert!(refusal(&place, id).ends_with("the sparse checkout was changed"));
    let before = place.git_state();
    assert_eq!((place.try_out("git commit -qam all; git checkout -q other"), place.git_state()), (vec![], before));
    let id = place.turn("git sparse-checkout disable");
    assert!(refusal(&place, id).ends_with("the sparse checkout was changed"));
}

#[test]
fn a_stash_that_was_popped_comes_back_and_a_deleted_branch_stays_in_a_reflog() {
    let place = Place::new(START);
    let stashes = place.sh("git stash list");
    let id = place.turn("git stash pop -q; git branch lone $(git commit-tree -m lone HEAD^{tree})");
    let lone = place.sh("git rev-parse lone");
    assert_eq!(place.take_back(&[id]).left, NOTHING);
    assert_eq!(place.sh("git stash list; cat b; git branch --list lone"), stashes + "b\n");
    assert!(place.sh("git log -g --all --format=%H").contains(&lone));
}

#[test]
fn the_first_commit_and_a_new_repository_are_undone() {
    let place = Place::new("git init -qb main; echo a > a");
    let before = place.git_state();
    assert_eq!((place.try_out("git add .; git commit -qm first"), place.git_state()), (vec![], before));
    for script in ["git init -q; git add .; git commit -qm first", "git init -q lib; cd lib; touch x; git add x"] {
        let place = Place::new("echo a > a");
        let before = place.picture();
        let id = place.turn(script);
        let after = (place.picture(), place.git_state());
        let undone = place.take_back(&[id]);
        assert_eq!((undone.left, place.picture()), (vec![], before), "{script}");
        place.take_back(&[undone.restore]);
        assert_eq!((place.picture(), place.git_state()), after, "{script}");
    }
}

#[test]
fn what_the_user_has_done_in_git_since_stays_or_stops_the_undo() {
    let place = Place::new(START);
    let id = place.turn("echo bad > a; git commit -qm bad a");
    place.sh("echo mine > mine; git add mine; git branch theirs other");
    assert_eq!(place.take_back(&[id]).left, NOTHING);
    assert_eq!(
        place.sh("git status -s; git log -1 --format=%s; git branch --list theirs"),
        "A  mine\nAM new\ntwo\n  theirs\n"
    );
    for (script, since, why) in [
        ("git commit -qm bad", "git commit -qam mine", "HEAD has moved since"),
        ("git checkout -q other", "git commit -qam mine", "HEAD has moved since"),
        ("git branch made", "git checkout -q made", "branch made has been checked out since"),
        ("git checkout -q other", "echo mine > a", "a cannot be restored"),
        ("git commit -qam all; git merge other", "", "a merge is under way"),
    ] {
        let place = Place::new(START);
        let id = place.turn(script);
        place.sh(since);
        let said = refusal(&place, id);
        assert!(said.contains(why), "{script}: {said}");
    }
}

#[test]
fn a_pushed_commit_stops_the_undo_and_a_pulled_one_does_not() {
    let remote = "git commit -qam all; git clone -q --bare . ~/remote; git remote add origin ~/remote; git push -qu origin main
        git clone -q ~/remote ~/theirs; cd ~/theirs; touch t; git add t; git commit -qm t; git push -q origin HEAD:news";
    let place = Place::new(&format!("{START}; {remote}"));
    let before = (place.sh("git rev-parse HEAD; ls"), vec![]);
    let left = place.try_out("git pull -q origin news");
    assert_eq!((place.sh("git rev-parse HEAD; ls"), left), before);
    let id = place.turn("echo bad > a; git commit -qam bad; git push -q");
    assert!(refusal(&place, id.clone()).contains("of main has been pushed"));
    place.carry_out(&place.plan(&[id], &[".git"]).unwrap());
    assert_eq!(place.sh("git log -1 --format=%s; cat a"), "bad\ntwo\n");
}

#[test]
fn a_commit_in_another_worktree_is_not_ours() {
    let place = Place::new(&format!("{START}; git worktree add -q ~/second other"));
    assert_eq!(place.try_out("touch x; git -C ~/second commit -q --allow-empty -m theirs"), NOTHING);
    assert_eq!(place.sh("git log -1 --format=%s other"), "theirs\n");
}

#[test]
fn below_the_top_a_commit_comes_back_and_a_checkout_of_files_outside_is_refused() {
    let whole = Place::new(&format!("{START}; sleep 0.02"));
    let place = whole.session_in("sub");
    let before = whole.git_state();
    assert_eq!((place.try_out("echo 2 > s; git commit -qam all"), whole.git_state()), (vec![], before));
    let left = place.try_out("git reset -q --hard");
    assert!(left.len() == 1 && left[0].ends_with("new: there is no copy: it is outside the workspace"), "{left:?}");
    assert!(refusal(&place, place.turn("git checkout -q other")).contains("it is outside the workspace"));
}

const NESTED: &str =
    "git init -q; echo build > .gitignore; mkdir build; git init -qb main lib; cd lib; echo x > x; echo out/ > .gitignore; mkdir out; touch out/y
    git add .; git commit -qm x; sleep 0.02";

#[test]
fn a_nested_repository_moves_in_one_piece() {
    for commands in [
        &["mv lib vendor"][..],
        &["mv lib ~/away"],
        &["mv lib build/"],
        &["mkdir third; mv lib third/lib", "cd third/lib; echo y > x; git commit -qam y"],
        &["cd lib; echo y > x; git commit -qam y", "mv lib a", "mv a b"],
    ] {
        let place = Place::new(NESTED);
        let state = || (place.picture(), place.sh("cd lib && git status -sb && git log --format=%s"));
        let before = state();
        let id = place.turn_of(|| commands.iter().for_each(|command| place.command(command)));
        let after = place.picture();
        let undone = place.take_back(&[id]);
        assert_eq!((undone.left, state()), (vec![], before), "{commands:?}");
        assert_eq!((place.take_back(&[undone.restore]).left, place.picture()), (vec![], after), "{commands:?}");
    }
}

#[test]
fn a_nested_repository_that_cannot_all_go_back_stays_whole() {
    for (script, since) in [
        ("mv lib vendor", "echo mine > vendor/x"),
        ("mv lib vendor", "touch vendor/mine"),
        ("git clone -q lib vendor", "cd vendor; git commit -q --allow-empty -m mine"),
    ] {
        let place = Place::new(NESTED);
        let id = place.turn(script);
        place.sh(since);
        let before = place.picture();
        let left = place.take_back(&[id]).left;
        assert!(left.contains(&"!vendor: it is a git repository, and not all of it can go back".into()), "{left:?}");
        assert_eq!(place.picture(), before, "{script}; {since}");
    }
}

#[test]
fn a_locked_index_stops_the_restore_before_any_file_changes() {
    let place = Place::new(START);
    let id = place.turn("git checkout -q other");
    let before = (place.picture(), place.git_state());
    let plan = place.plan(&[id], &[]).unwrap();
    place.sh("touch .git/index.lock");
    assert!(place.repository().begin_restore(&plan).err().unwrap().to_string().contains("index.lock"));
    assert!(!plan.set_aside.exists());
    assert_eq!((place.picture(), place.git_state()), before);
    assert!(place.repository().pending().is_none());
}

#[test]
fn reading_a_repository_runs_nothing_that_it_names() {
    let traps = "printf '#!/bin/sh\\ntouch ~/ran\\n' > ~/trap; chmod +x ~/trap; git config core.fsmonitor ~/trap
        git config gpg.program ~/trap; git config log.showSignature true; git config core.pager ~/trap
        git config filter.x.clean ~/trap; echo '* filter=x' > .gitattributes";
    let place = Place::new(&format!("{START}; {}", traps.replace("~/ran", "'$HOME'/ran")));
    place.try_out("echo 1 > a; git -c core.fsmonitor= -c filter.x.clean= add a");
    assert!(!place.dirs.home.join("ran").exists());
    place.sh("git status");
    assert!(place.dirs.home.join("ran").exists());
}

#[test]
fn what_the_turn_staged_and_the_user_committed_is_not_unstaged() {
    let place = Place::new(START);
    let id = place.turn("git add -A");
    place.sh("git commit -qm mine");
    place.take_back(&[id]);
    assert_eq!(place.sh("git status -s"), "");
}

#[test]
fn a_renamed_branch_gets_its_reflog_and_settings_back() {
    let place = Place::new(&format!("{START}; git config branch.main.remote origin"));
    assert_eq!(place.try_out("git branch -m trunk; git commit -qam more"), NOTHING);
    assert_eq!(
        place.sh("git config branch.main.remote; git log -1 --format=%s; git reflog main | grep -c initial"),
        "origin\ntwo\n1\n"
    );
}

#[test]
fn a_moved_submodule_and_an_overwritten_ignored_file_stop_the_undo() {
    let start = format!(
        "{START}; git clone -q . ~/lib; git -c protocol.file.allow=always submodule add -q ~/lib lib; git commit -qm lib"
    );
    for script in ["git mv lib vendor", "git rm -q lib"] {
        let place = Place::new(&start);
        assert!(refusal(&place, place.turn(script)).contains("cannot be restored"), "{script}");
    }
    let place = Place::new(
        "git init -qb main; echo dist/ > .gitignore; git add .; git commit -qm one; git checkout -qb pages
        mkdir dist; echo page > dist/x; git add -f dist; git commit -qm page; git checkout -q main
        mkdir dist; echo mine > dist/x; sleep 0.02",
    );
    assert!(refusal(&place, place.turn("git checkout -q pages")).contains("dist/x cannot be restored"));
}

#[test]
fn a_restore_that_was_cut_off_can_be_ended_though_git_has_moved_on() {
    let place = Place::new(START);
    let plan = place.plan(&[place.turn("echo bad > a; git commit -qm bad a")], &[]).unwrap();
    let repository = place.repository();
    drop(repository.begin_restore(&plan).unwrap());
    place.sh("git commit -qm mine");
    let (plan, restoring) = repository.resume_restore(repository.pending().unwrap(), Direction::Forward).unwrap();
    assert_eq!(plan.left[&place.dirs.cwd.join(".git")].reason, "HEAD has moved since");
    repository.carry_out(&plan, restoring).unwrap();
    assert!(repository.pending().is_none() && place.sh("cat a") == "two\n");
}

#[test]
fn a_killed_checkout_is_undone_whole_or_refused() {
    let (place, id) = Place::new(START).killed_in("git checkout -q other");
    place.sh("touch b; git status");
    assert_eq!((place.take_back(&[id]).left, place.sh("git status -sb")), (vec![], "## main\nAM new\n".into()));
    let (place, id) = Place::new(START).killed_in("git checkout -q other");
    place.sh("git commit -qam mine");
    assert!(refusal(&place, id).contains("before omp was stopped"));
}

#[test]
fn linked_worktrees_stay_usable() {
    let place = Place::new(&format!("{START}; git worktree add -q tree other; sleep 0.02"));
    let before = place.sh("git worktree list");
    assert_eq!((place.try_out("git worktree move tree moved"), place.sh("git worktree list")), (vec![], before));
    place.try_out("git worktree add -q --detach second");
    assert_eq!(place.sh("git -C second status -s; git worktree list | grep -c prunable"), "0\n");
    let id = place.turn("git checkout -qb feature");
    place.sh("git worktree add -q ~/elsewhere main");
    assert!(refusal(&place, id).contains("main is checked out in another worktree"));
}
