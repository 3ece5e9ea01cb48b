//! What comes back, and what later work does to that.

use super::*;

fn random_script(random: &mut fastrand::Rng) -> String {
    const NAMES: [&str; 8] = ["a", "b", "d", "d/a", "d/e", "d/e/f", "'x y\n界'", r#""$(printf 'raw\377')""#];
    const TEXTS: [&str; 6] = ["", r"one\n", r"one\r\ntwo\r\n", r"\357\273\277bom", r"\0\377\376", r"\$Id\$\n"];
    let step = |_| {
        let [one, other] = [(); 2].map(|()| random.choice(NAMES).unwrap());
        let text = random.choice(TEXTS).unwrap();
        // Links lead only to names within the project, wherever they are moved.
        match random.usize(..10) {
            0 | 1 => format!("printf '{text}' > {one}"),
            2 => format!("printf '{text}' >> {one}"),
            3 => format!("mkdir -p {one}"),
            4 => format!("mv {one} {other}"),
            5 => format!("rm -rf {one}"),
            6 => format!("chmod {} {one}", random.choice(["700", "755", "555", "775", "1777"]).unwrap()),
            7 => format!("[ -f {one} ] && chmod {} {one}", random.choice(["600", "444", "664"]).unwrap()),
            8 => format!("ln -sfn {one} {other}"),
            _ => format!("ln -f {one} {other}"),
        }
    };
    (0..12).map(step).collect::<Vec<_>>().join(";")
}

#[test]
fn whatever_the_shell_does_is_undone_byte_for_byte_and_redone() {
    let mut changed = 0;
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = format!("echo '* text=auto eol=crlf ident' > .gitattributes\n{}", random_script(&mut random));
        let place = Place::with(Settings::default(), seed % 3 > 0, &start);
        let mut pictures = vec![place.picture()];
        let mut ids = Vec::new();
        let mut story = start.clone();
        for _ in 0..3 {
            let script = random_script(&mut random);
            story += &format!("\n{script}");
            let commands = if seed % 2 == 0 { script.split(';').collect() } else { vec![&*script] };
            ids.push(place.turn_of(|| commands.iter().for_each(|command| place.command(command))));
            pictures.push(place.picture());
        }
        let first = random.usize(..3);
        let undone = place.take_back(&ids[first..]);
        assert_eq!((place.picture(), undone.left), (pictures[first].clone(), vec![]), "seed {seed}: {story}");
        let redone = place.take_back(&[undone.restore]);
        assert_eq!((place.picture(), redone.left), (pictures[3].clone(), vec![]), "seed {seed}: {story}");
        changed += usize::from(pictures[first] != pictures[3]);
        place.sh("chmod -R u+rwx .");
    }
    assert!(changed > 50, "{changed}");
}

#[test]
fn a_restore_that_is_cut_off_anywhere_is_finished_or_reversed() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = "echo 'out*/' > .gitignore; mkdir out; touch out/x;";
        let place = Place::new(&(start.to_owned() + &random_script(&mut random).replace("555", "755")));
        let before = place.picture();
        let id = place.turn(&("mv out out2;".to_owned() + &random_script(&mut random).replace("555", "755")));
        let after = place.picture();
        let mut plan = place.plan(&[id], &[]).unwrap();
        let repository = place.repository();
        let restoring = repository.begin_restore(&plan).unwrap();
        let pending = restoring.id.clone();
        assert!(repository.pending().is_none(), "one that is under way has not been cut off");
        // Removals come first, and then the rest in order.
        let cut = random.usize(..=plan.changes.len());
        for step in plan.changes.iter_mut().filter(|step| step.to.is_some()).skip(cut) {
            let stays = store::is_folder(step.from) == store::is_folder(step.to);
            step.to = step.from.filter(|_| stays);
        }
        repository.carry_out(&plan, restoring).unwrap();
        let _ = fs::write(plan.changes[0].path.with_file_name(".omp-restore"), "half");
        fs::write(repository.folder.join("pending"), pending).unwrap();
        let (direction, expected) = if seed % 2 == 0 { (Direction::Forward, before) } else { (Direction::Back, after) };
        let (plan, restoring) = repository.resume_restore(repository.pending().unwrap(), direction).unwrap();
        repository.carry_out(&plan, restoring).unwrap();
        assert_eq!(place.picture(), expected, "seed {seed}");
        assert!(repository.pending().is_none());
    }
}

#[test]
fn later_work_is_kept_merged_or_named() {
    let place = Place::new("seq 9 > both; seq 9 > clash; echo 1 > gone; mkdir dir ../other; echo 1 > dir/f");
    let id = place.turn("sed -i s/1/agent/ both clash gone; rm dir/f; mkdir new; echo made > new/made; echo 7 > kept");
    place.sh("sed -i s/9/user/ both; sed -i s/agent/user/ clash; rm gone; echo 2 > kept; echo 1 > new/mine");
    place.sh("rmdir dir; ln -s ../other dir");
    let undone = place.take_back(&[id]);
    let expected = [
        "!clash: the same lines have changed since",
        "!dir/f: its folder has been replaced since",
        "!gone: it has been deleted since",
        "!kept: it has changed since",
        "new: it holds other files",
    ];
    assert_eq!(undone.left, expected);
    assert_eq!(place.sh("echo $(sed -n '1p;9p' both) $(head -1 clash) new/* $(ls ../other)"), "1 user user new/mine\n");
    assert_eq!(fs::read_to_string(undone.set_aside.join("_earlier-1/clash")).unwrap(), place.sh("seq 9"));
    place.take_back(&[undone.restore]);
    assert_eq!(place.sh("echo $(sed -n '1p;9p' both) new/*"), "agent user new/made new/mine\n");
}

#[test]
fn a_file_that_cannot_go_all_the_way_back_is_still_moved_back() {
    let place = Place::new("echo old > a");
    let edited = place.turn("echo agent > a");
    place.sh("echo user > a");
    let left = place.take_back(&[edited, place.turn("mv a b")]).left;
    assert_eq!(left, ["!a: the same lines have changed since, so it is restored only in part"]);
    assert_eq!(place.sh("grep -r . a"), "user\n");
}

#[test]
fn any_file_or_folder_can_be_kept() {
    let place = Place::new("echo old > a; echo moved > m");
    let id = place.turn("echo new > a; mkdir d e; touch b d/x d/y e/z; mv m n");
    let undone = place.carry_out(&place.plan(&[id], &["a", "d", "e/z", "m"]).unwrap());
    assert!(undone.left.iter().all(|left| !left.starts_with('!')), "{:?}", undone.left);
    assert_eq!(place.sh("echo * */* $(cat a n)"), "a d e n d/x d/y e/z new moved\n");
}

#[test]
fn small_ignored_files_and_those_that_git_tracks_are_covered() {
    let start = "git init -q; printf '\\357\\273\\277.env\\r\\n*.db\\r\\nbuild/\\r\\ncache/*\\r\\n' > .gitignore
        mkdir -p build/deep cache app lib; echo key | tee .env app/.env build/deep/make.sh build/out cache/x
        head -c 2000000 /dev/zero > big.db; git add -f .gitignore build/deep; git commit -qm one
        cd lib; git init -q; echo '*.lock' > .gitignore; head -c 2000000 /dev/zero > a.lock; git add -f .";
    for watches in [true, false] {
        let place = Place::with(Settings::default(), watches, start);
        let left = place.try_out("echo 1 | sh -c 'xargs -I_ tee build/deep/make.sh lib/a.lock'; git clean -qfdx");
        let lost = ["big.db", "build/out", "cache/x"].map(|name| format!("!{name}: there is no copy: it is ignored"));
        assert_eq!(left, lost);
        assert_eq!(
            place.sh("cat .env app/.env build/deep/make.sh; wc -c < lib/a.lock | tr -d ' '"),
            "key\nkey\nkey\n2000000\n"
        );
    }
}

#[test]
fn what_was_copied_stays_covered_when_a_new_rule_ignores_it() {
    for watches in [true, false] {
        let place = Place::with(Settings::default(), watches, "git init -q; mkdir -p data/in; echo mine > data/in/a");
        let before = place.picture();
        let id = place.turn_of(|| {
            place.command("echo data/ > .gitignore");
            place.command("git clean -qfdX");
        });
        assert_eq!((place.take_back(&[id]).left, place.picture()), (vec![], before));

        place.turn("echo data/ > .gitignore");
        place.sh("echo later >> data/in/a");
        let before = place.picture();
        for session in [&place, &place.session_in(".")] {
            assert_eq!((session.try_out("git clean -qfdX"), place.picture()), (vec![], before.clone()));
        }
    }
}

#[test]
fn a_rule_of_the_users_leaves_a_small_folder_covered_and_lets_a_large_one_go() {
    let place = Place::new("git init -q; mkdir data modules; echo mine > data/a; cd modules; touch $(seq 1001)");
    place.turn("touch first");
    place.sh("printf 'data/\\nmodules/\\n' > .gitignore; echo new > data/b");
    let left = place.session_in(".").try_out("git clean -qfdX");
    assert_eq!(left, ["!modules: there is no copy: it is ignored"]);
    assert_eq!(place.sh("cat data/*"), "mine\nnew\n");
}

#[test]
fn what_is_hidden_is_let_go_once_it_has_grown() {
    let place = Place::new("git init -q; mkdir out; echo 1 | tee out/a > run.log");
    place.turn("printf 'out/\\n*.log\\n' > .gitignore; head -c 2000000 /dev/zero >> run.log");
    place.turn("echo more >> run.log; cd out; touch $(seq 1001)");
    let left = place.try_out("git clean -qfdX");
    assert_eq!(left, ["out", "run.log"].map(|name| format!("!{name}: there is no copy: it is ignored")));
}

#[test]
fn a_file_that_was_made_large_comes_back_whatever_later_turns_did_to_it() {
    let grow = "head -c 2000000 /dev/zero >> notes";
    for later in [&["rm notes"][..], &[grow], &[grow, "rm notes"], &["echo x > notes", "echo y > notes"]] {
        let place = Place::with(limited(keys::UNDO_MAX_FILE_MB, 1), true, "echo mine > notes");
        let first = place.turn(grow);
        let ids: Vec<_> = later.iter().map(|script| place.turn(script)).collect();
        for id in ids.into_iter().rev() {
            place.take_back(&[id]);
        }
        assert_eq!((place.take_back(&[first]).left, place.sh("cat notes")), (vec![], "mine\n".into()), "{later:?}");
    }
    let place = Place::with(limited(keys::UNDO_MAX_FILE_MB, 1), true, "echo mine > notes");
    let first = place.turn(grow);
    place.try_out(grow);
    place.sh("echo by the user >> notes");
    assert_eq!(place.take_back(&[first]).left, ["!notes: it has changed since"]);

    let place = Place::with(limited(keys::UNDO_MAX_FILE_MB, 1), true, "echo mine > notes");
    let first = place.turn(grow);
    let second = place.turn("echo kept > notes");
    place.carry_out(&place.plan(&[second], &["notes"]).unwrap());
    assert_eq!(place.take_back(&[first]).left, ["!notes: it has changed since"]);
}

#[test]
fn what_a_lost_rule_brings_to_light_is_not_taken_for_new() {
    let place = Place::new("echo 'out*' > .gitignore; mkdir out; echo 1 > out/x; head -c 2000000 /dev/zero > out.bin");
    let before = place.picture();
    assert_eq!((place.try_out("rm .gitignore"), place.picture()), (vec![], before));
}

#[test]
fn a_large_file_is_restored_if_it_was_small_and_named_if_it_was_not() {
    let start = "echo mine > grown; head -c 2000000 /dev/zero | tee big > shrunk";
    let place = Place::with(limited(keys::UNDO_MAX_FILE_MB, 1), true, start);
    let id = place.turn("head -c 3000000 /dev/zero | tee made > grown; rm big; echo 1 > shrunk");
    let after = place.picture();
    let undone = place.take_back(&[id]);
    assert_eq!(undone.left, ["big", "shrunk"].map(|name| format!("!{name}: there is no copy: it is too large")));
    assert_eq!(place.sh("ls; cat grown shrunk"), "grown\nshrunk\nmine\n1\n");
    assert_eq!(["grown", "made"].map(|name| undone.set_aside.join(name).metadata().unwrap().len()), [3_000_000; 2]);
    assert_eq!((place.take_back(&[undone.restore]).left, place.picture()), (vec![], after));
}

#[test]
fn what_a_command_names_in_an_ignored_folder_is_covered_unless_the_turn_made_it() {
    let place = Place::new("echo '*/' > .gitignore; mkdir keys out; echo 1 | tee keys/a > out/b");
    let before = place.picture();
    let id = place.turn_of(|| {
        place.command("sleep 0.02; mkdir cache; touch cache/x");
        place.command("rm -rf keys cache; echo 2 > out/b");
    });
    assert_eq!((place.take_back(&[id]).left, place.picture()), (vec![], before));
}

#[cfg(target_os = "linux")]
#[test]
fn access_lists_and_attributes_come_back() {
    const LIST: &str = "system.posix_acl_access";
    // The owner and one other user may write, and nobody else may read.
    let entries: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 6, 4242), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let entries = entries
        .iter()
        .flat_map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    let list: Vec<u8> = 2_u32.to_le_bytes().into_iter().chain(entries).collect();
    let place = Place::new("mkdir d; echo 1 | tee d/listed > d/plain");
    let path = |name| place.dirs.cwd.join(name);
    xattr::set(path("d/listed"), LIST, &list).unwrap();
    xattr::set(path("d"), "system.posix_acl_default", &list).unwrap();
    let attributes = || {
        ["d", "d/listed", "d/plain"].map(|name| {
            let names: Vec<_> = xattr::list(path(name)).unwrap().collect();
            (path(name).metadata().unwrap().mode(), names, xattr::get(path(name), LIST).unwrap())
        })
    };
    let before = attributes();
    assert_eq!((place.try_out("rm -r d"), attributes()), (vec![], before));
}

#[test]
fn a_settled_file_is_seen_to_change_under_its_old_size_and_time() {
    let start = format!(
        "mkdir -p a/large/b same; for n in $(seq {}); do touch a/large/$n same/$n; done; echo 'out/' > a/.gitignore
        mkdir a/large/b/out; echo 1 > a/large/b/f; touch -r a/large/b/f ../time; sleep 2.1",
        tracking::LARGE
    );
    let place = Place::with(Settings::default(), false, &start);
    let script = "cd a/large; echo 2 > b/f; touch -r ~/time b/f; rm 8; sh -c 'cd b; touch $0' out/x; sleep 2.1";
    assert_eq!(place.try_out(script), NOTHING);
    assert_eq!(place.sh("cd a/large; cat 8 b/f"), "1\n");
}

#[test]
fn a_flood_of_events_loses_no_change() {
    let place = Place::new("echo mine > a; echo 1 > b");
    let before = place.picture();
    let id = place.turn_of(|| {
        let running = place.begin_command("flood");
        for number in 0..21_000 {
            let path = place.dirs.cwd.join(number.to_string());
            fs::File::create(&path).and_then(|_| fs::remove_file(path)).unwrap();
        }
        place.sh("rm a; echo 2 > b");
        running.end();
    });
    assert_eq!((place.take_back(&[id]).left, place.picture()), (vec![], before));
}

#[test]
fn a_file_tools_change_in_omps_own_folder_is_undone() {
    let place = Place::new("mkdir ~/agent; echo old > ~/agent/AGENTS.md");
    place.take_back(&[place.turn_of(|| place.file_tool(&["../agent/AGENTS.md"], "echo new > ~/agent/AGENTS.md"))]);
    assert_eq!(place.sh("cat ~/agent/AGENTS.md"), "old\n");
}

#[test]
fn what_the_user_wrote_through_a_new_hard_link_stays() {
    let place = Place::new("echo old > a");
    let id = place.turn_of(|| {
        place.command("true");
        place.sh("ln a ~/link; echo user >> ~/link");
        place.command("echo ours >> a");
    });
    place.take_back(&[id]);
    assert_eq!(place.sh("cat a"), "old\nuser\n");
}
