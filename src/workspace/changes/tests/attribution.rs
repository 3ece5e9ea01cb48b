//! Whose change is whose.

use super::*;

fn origins(place: &Place, id: &str) -> Vec<String> {
    let plan = place.plan(&[id.into()], &[]).unwrap();
    let describe = |(path, origin): (&PathBuf, &Origin)| {
        let who = match origin {
            Origin::Call { title, .. } => title.clone(),
            Origin::Job { title } => format!("job {title}"),
            other => format!("{other:?}"),
        };
        format!("{}: {who}", place.repository().name(path))
    };
    plan.origins.iter().map(describe).collect()
}

#[test]
fn what_the_user_saves_between_calls_stays_even_in_the_same_file() {
    for watches in [true, false] {
        let place = Place::with(Settings::default(), watches, "seq 9 > both; echo old > mine");
        let id = place.turn_of(|| {
            place.command("sed -i s/1/one/ both");
            place.sh("sed -i s/5/five/ both; echo new > mine");
            place.file_tool(&["both", "d/e/made"], "sed -i s/9/nine/ both; mkdir -p d/e; touch d/e/made");
            place.sh("echo more > later");
            place.command("touch third");
            place.sh("echo last > last");
        });
        let expected =
            ["both: sed -i s/1/one/ both", "d: FileTool", "d/e: FileTool", "d/e/made: FileTool", "third: touch third"];
        assert_eq!(origins(&place, &id), expected);
        assert_eq!(place.take_back(&[id]).left, NOTHING);
        assert_eq!(place.sh("echo * $(cat both mine)"), "both last later mine 1 2 3 4 five 6 7 8 9 new\n");
    }
}

#[test]
fn a_turn_of_file_tools_copies_only_their_files() {
    let place = Place::new("echo private > other; echo old > a");
    place.turn_of(|| place.file_tool(&["a"], "echo new > a"));
    let objects = &place.repository().objects;
    assert!(objects.all().all(|id| objects.get(id).unwrap() != b"private\n"));
}

#[test]
fn another_sessions_writes_during_our_command_are_its_own() {
    for watches in [true, false] {
        let place = Place::with(Settings::default(), watches, "mkdir sub; seq 9 > both");
        let [same, below] = [".", "sub"].map(|folder| place.session_in(folder));
        let mut theirs = String::new();
        let ours = place.turn_of(|| {
            let running = place.begin_command("work");
            place.sh("touch ours; sed -i s/1/ours/ both");
            theirs = same
                .turn_of(|| same.file_tool(&["both", "new/b"], "sed -i s/9/theirs/ both; mkdir new; echo b > new/b"));
            below.turn_of(|| below.file_tool(&["c"], "echo c > c"));
            running.end();
        });
        assert_eq!(place.take_back(&[ours]).left, NOTHING);
        assert_eq!(place.sh("echo * */* $(sed -n '1p;9p' both)"), "both new sub new/b sub/c 1 theirs\n");
        assert_eq!(same.take_back(&[theirs]).left, NOTHING);
        assert_eq!(place.sh("echo * $(tail -1 both)"), "both sub 9\n");
    }
}

#[test]
fn a_job_gets_what_changes_while_it_runs_within_a_turn() {
    let place = Place::new("");
    let mut job = None;
    let first = place.turn_of(|| {
        let running = place.begin_command("start");
        job = place.tracker.begin_job("serve");
        running.end();
        place.sh("touch within");
    });
    place.sh("touch between");
    let second = place.turn_of(|| {
        place.sh("touch again");
        place.command("touch called");
        job.take().unwrap().end();
        place.sh("touch after");
    });
    assert_eq!(origins(&place, &first), ["within: job serve"]);
    assert_eq!(origins(&place, &second), ["again: job serve", "called: touch called"]);
}

#[test]
fn a_killed_command_gets_what_changed_until_then() {
    for watches in [true, false] {
        let place =
            Place::with(Settings::default(), watches, "mkdir d; echo 1 | tee a b c early d/gone d/theirs > mine");
        let id = place.begin_turn();
        place.command("echo 2 > early");
        place.sh("echo saved > c");
        let running = place.begin_command("long");
        place.sh("echo 2 > a; echo 2 > c; touch made; rm d/gone");
        let later = place.kill(running, &id);
        // Only a watcher can tell two deletions in one folder apart.
        let deletion = if watches && cfg!(target_os = "linux") { "rm d/theirs" } else { "rm b" };
        later.sh(&format!("echo user > mine; touch new; {deletion}"));
        assert_eq!(later.take_back(&[id]).left, NOTHING);
        let expected =
            if deletion == "rm b" { "a c d early mine new d/gone d/theirs" } else { "a b c d early mine new d/gone" };
        assert_eq!(later.sh("echo * d/*; cat a early c mine"), format!("{expected}\n1\n1\nsaved\nuser\n"));
    }
}

#[test]
fn the_files_of_any_session_are_left_out() {
    let place = Place::new("mkdir kept");
    let name = "kept/2026-01-02T03-04-05-678Z_0190aaaa-bbbb";
    assert_eq!(place.try_out(&format!("mkdir {name}; touch {name}.jsonl {name}/0.log kept/made")), NOTHING);
    assert_eq!(place.sh("find kept -type f | wc -l").trim(), "2");
}

#[test]
fn a_folder_that_the_user_swapped_in_after_a_kill_is_theirs() {
    let place = Place::new("mkdir conf ~/new; echo old > conf/a; echo new > ~/new/a; sleep 0.02");
    let (place, id) = place.killed_in("touch made");
    place.sh("mv conf ~/old; mv ~/new conf");
    assert_eq!(
        (place.take_back(&[id]).left, place.sh("echo * */*; cat conf/a")),
        (vec![], "conf conf/a\nnew\n".into())
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_changed_before_a_kill_and_after_is_named() {
    let (place, id) = Place::new("echo old > a").killed_in("echo ours >> a");
    place.sh("echo user >> a");
    assert_eq!(place.take_back(&[id]).left, ["!a: it has changed since"]);
}

#[test]
fn another_sessions_undo_during_our_command_is_its_own() {
    let place = Place::new("echo old > a");
    let other = place.session_in(".");
    let theirs = other.turn("echo new > a");
    let ours = place.turn_of(|| {
        let running = place.begin_command("wait");
        other.take_back(&[theirs]);
        running.end();
    });
    assert_eq!((place.take_back(&[ours]).left, place.sh("cat a")), (vec![], "old\n".into()));
}
