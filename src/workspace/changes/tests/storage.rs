//! The copies stay within their room.

use super::*;

const CAP: u64 = 1 << 20;

fn capped(script: &str) -> Place {
    Place::with(limited(keys::UNDO_MAX_MB, 1), true, script)
}

/// Without what undo has set aside.
fn stored(place: &Place) -> u64 {
    let folder = &place.repository().folder;
    let files = ["objects", "records"].into_iter().flat_map(|part| ignore::Walk::new(folder.join(part))).flatten();
    files.filter(|file| file.path().is_file()).map(|file| file.metadata().unwrap().len().next_multiple_of(4096)).sum()
}

fn is_pruned(place: &Place, id: &str) -> bool {
    place.repository().record(id).is_err_and(|error| error.to_string().contains("pruned"))
}

#[test]
fn the_oldest_turns_make_room_and_git_can_read_the_rest() {
    let place = capped("echo x/ > .gitignore; mkdir x");
    let ids: Vec<_> = (0..12).map(|_| place.turn("head -c 150000 /dev/urandom > data")).collect();
    assert!(stored(&place) <= CAP && is_pruned(&place, &ids[0]));
    assert_eq!(place.take_back(&ids[10..]).left, NOTHING);
    let folder = place.repository().folder.display();
    assert_eq!(
        place.sh(&format!("git --git-dir {folder} fsck --strict --no-dangling >/dev/null && echo sound")),
        "sound\n"
    );
}

#[test]
fn the_cap_holds_whatever_a_turn_does_and_the_turn_can_be_undone() {
    let many = "mkdir many; for n in $(seq 600); do echo $n > many/$n; done";
    let noise = "head -c 300000 /dev/urandom";
    let rewrite = format!("{noise} > data");
    let grow = format!("rm data; for n in 1 2 3 4 5 6; do {noise} > $n; done");
    for commands in [vec![many], vec![&*rewrite; 12], vec![&*grow]] {
        let place = capped(&rewrite);
        let before = place.picture();
        let id = place.turn_of(|| commands.iter().for_each(|command| place.command(command)));
        assert!(stored(&place) <= CAP, "{}", commands[0]);
        assert!(place.take_back(&[id]).left.is_empty() && place.picture() == before, "{}", commands[0]);
        assert!(stored(&place) <= CAP, "{}", commands[0]);
    }
}

#[test]
fn the_cap_holds_for_large_writes_and_for_copies_made_ahead() {
    let place = capped("");
    for _ in 0..4 {
        place.sh("head -c 600000 /dev/urandom > data");
        place.tracker.look_ahead();
        assert!(stored(&place) <= CAP);
        place.sh("head -c 2000000 /dev/urandom > ../big");
        place.begin_turn();
        assert!(!place.tracker.can_restore(&place.dirs.home.join("big")));
        place.file_tool(&["../big"], "echo small > ../big");
        assert!(place.tracker.end_turn().unwrap_err().to_string().contains("more room than undo.maxMegabytes"));
        assert!(stored(&place) <= CAP);
    }
}

#[test]
fn what_undo_set_aside_outlasts_the_cap_and_goes_after_thirty_days() {
    let place = capped("");
    let folder = place.take_back(&[place.turn("echo precious > made")]).set_aside;
    for _ in 0..8 {
        place.turn("head -c 300000 /dev/urandom > data");
    }
    let age = |days: u64| {
        let then = std::time::SystemTime::now() - std::time::Duration::from_hours(days * 24);
        fs::File::open(&folder).unwrap().set_modified(then).unwrap();
        collect_garbage(&place.dirs, &place.settings, true).unwrap();
    };
    age(29);
    assert_eq!(fs::read_to_string(folder.join("made")).unwrap(), "precious\n");
    age(31);
    assert!(!folder.exists());
}

#[test]
fn in_a_workspace_that_is_too_large_file_tools_and_named_files_are_still_undone() {
    let place = capped("for name in a b c; do head -c 500000 /dev/urandom > $name; done; echo 1 | tee named > unseen");
    place.tracker.look_ahead();
    assert_eq!(stored(&place), 0);
    let id = place.turn_of(|| {
        place.file_tool(&["made"], "touch made");
        place.command("rm named; find . -name unseen -delete");
    });
    let plan = place.plan(&[id], &[]).unwrap();
    let why = "its files take over 1 MB. Put some in .gitignore, or raise undo.maxMegabytes";
    assert_eq!(Vec::from_iter(&plan.gaps), [why]);
    place.carry_out(&plan);
    assert_eq!(place.sh("echo *; rm a b"), "a b c named\n");
    assert_eq!(place.try_out("find . -name c -delete"), NOTHING);
    assert_eq!(place.sh("echo *"), "c named\n");
}

#[test]
fn small_ignored_files_do_not_make_a_workspace_too_large() {
    let place =
        capped("echo '*.o' > .gitignore; for n in 1 2 3; do head -c 500000 /dev/urandom > $n.o; done; echo 1 > a");
    let before = place.picture();
    assert!(place.try_out("find . -name a -delete").is_empty() && place.picture() == before);
}

#[test]
fn another_sessions_pruning_spares_a_turn_that_is_under_way() {
    let place = capped("echo 1 > a");
    let other = place.session_in(".");
    let id = place.turn_of(|| {
        place.command("true");
        place.sh("mkdir -p d/e; echo mine > d/e/f");
        place.command("true");
        other.repository().prune(true).unwrap();
        place.command("find d -delete");
    });
    assert_eq!((place.take_back(&[id]).left, place.sh("cat d/e/f")), (vec![], "mine\n".into()));
}

#[test]
fn an_idle_session_notices_that_its_copy_was_pruned() {
    let place = capped("echo mine > a; sleep 2.1");
    let other = place.session_in(".");
    let first = place.turn("true");
    place.sh("mv a ~/a");
    for _ in 0..8 {
        other.turn("head -c 300000 /dev/urandom > data");
    }
    assert!(is_pruned(&place, &first));
    place.sh("mv ~/a a");
    assert_eq!((place.try_out("find . -name a -delete"), place.sh("cat a")), (vec![], "mine\n".into()));
}

#[test]
fn a_program_that_inherited_the_lock_does_not_put_off_pruning() {
    let place = capped("");
    let _inherited = place.repository().hold().unwrap().unwrap().0.try_clone().unwrap();
    let ids: Vec<_> = (0..5).map(|_| place.turn("head -c 400000 /dev/urandom > data")).collect();
    assert!(is_pruned(&place, &ids[0]));
}
