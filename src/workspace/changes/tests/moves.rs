//! Undo never destroys the only copy.

use super::*;

/// A script that the analysis of commands cannot see into.
fn hidden(place: &Place, script: &str) -> &'static str {
    fs::write(place.dirs.home.join("script"), script).unwrap();
    "sh ~/script"
}

const START: &str = "printf '.env\\nout*/\\n' > .gitignore; echo key > .env; mkdir -p out ~/in/deep
    echo built > out/x; echo data > ~/data; echo one > ~/in/one; touch ~/in/deep/empty; echo old > a
    head -c 11000000 /dev/urandom > ~/large; sleep 0.02";

#[test]
fn what_a_command_plainly_moves_goes_back() {
    for script in [
        "mkdir config; mv .env config/local.settings",
        "mv ~/data .",
        "mv ~/data a",
        "mv ~/data . && sed -i s/data/changed/ data",
        "cp ~/data . && rm ~/data",
        "mv ~/in vendor",
        "mv ~/large .",
        "mv out/x .",
        "mv out shown",
        "mv out out2",
        "mv a out/",
        "mv a z; sed -i s/o/O/ z",
        "mv a out ~/in",
        "gzip -c ~/data > data.gz; rm ~/data",
    ] {
        let place = Place::new(START);
        let before = place.picture();
        let id = place.turn(script);
        let after = place.picture();
        let undone = place.take_back(&[id]);
        assert!(undone.left.is_empty() && place.picture() == before, "{script}: {:?}", undone.left);
        assert!(place.take_back(&[undone.restore]).left.is_empty() && place.picture() == after, "{script}");
    }
}

#[test]
fn what_comes_from_an_unknown_place_stays() {
    for (script, name, check) in [
        ("mv ~/data .", "data", "cat data"),
        ("mv ~/in vendor", "vendor", "cat vendor/one vendor/deep/empty && echo"),
        ("mv out/x x", "x", "cat x"),
        ("mv ~/large .", "large", "ls large"),
        ("mv ~/data a", "a.moved-in", "grep -q old a && grep data a.moved-in"),
        #[cfg(target_os = "linux")]
        ("mv ~/data .; sed -i s/a/A/ data", "data", "cat data"),
        // As between two disks.
        ("cp -p ~/data .; rm ~/data", "data", "cat data"),
    ] {
        let place = Place::new(START);
        let left = place.try_out(hidden(&place, script));
        assert_eq!(left, [format!("{name}: it came from elsewhere, and may be the only copy")], "{script}");
        assert_ne!(place.sh(check), "", "{script}");
    }
}

/// The names that are in the project after the script's undo, and were not before it ran.
fn left_by(start: &str, script: &str) -> Vec<String> {
    let place = Place::new(&format!("{START}; {start}"));
    let command = hidden(&place, script);
    let before = place.picture();
    place.try_out(command);
    assert_eq!(place.sh("cat a"), "old\n", "{script}");
    let new = place.picture().into_keys().filter(|path| !before.contains_key(path));
    new.filter_map(|path| Some(path.strip_prefix("project").ok()?.display().to_string())).collect()
}

#[test]
fn what_a_script_copies_in_and_deletes_stays() {
    let start = "mkdir ~/'My Docs'; echo mine > ~/'My Docs'/x.csv; echo deep > ~/in/deep/two.csv";
    for (script, stays) in [
        ("cp ~/data .; rm ~/data; echo more >> data", &["data"][..]),
        ("rev < \"$HOME/data\" | gzip > packed; rm ../data; touch made", &["made", "packed"]),
        ("cat ~/My\\ Docs/*.csv > all.json; rm ~/My\\ Docs/*.csv", &["all.json"]),
        ("find ~/in -name '*.csv' -exec cat {} \\; -delete > all.json", &["all.json"]),
        ("cp -r ~/in/deep vendor; rm -r ~/in", &["vendor", "vendor/empty", "vendor/two.csv"]),
        ("cat ~/data >> a; rm ~/data", &["a.moved-in"]),
        ("cp out/x x.txt; rm out/x; echo more >> x.txt; touch made", &["x.txt"]),
        ("cp out/x renamed; rm out/x; touch made", &["renamed"]),
        ("cp -r out/ shown; rm -r out; touch made", &["shown", "shown/x"]),
        ("mv ~/data ~/in/one .; touch made", &["data", "one"]),
    ] {
        assert_eq!(left_by(start, script), stays, "{script}");
    }
}

#[test]
fn a_script_that_cleans_up_or_only_reads_leaves_nothing() {
    let start = "mkdir out/src ~/.cache; echo 1 | tee out/a ~/.cache/old.txt; git init -q; echo 1 > .git/MERGE_MSG";
    for script in [
        "cp ~/data .; wc ~/in/* > made",
        "rm -r out/; mkdir src; echo new > src/x; sed -i s/o/O/ a",
        "rm out/x ~/.cache/old.txt; echo new > new.txt",
        "rm .git/MERGE_MSG; echo 2 > new.txt",
        "ls ~ /tmp /proc/self/ /usr/bin/env > new.txt",
    ] {
        assert_eq!(left_by(start, script), NOTHING, "{script}");
    }
}

#[test]
fn the_ignored_files_of_a_folder_that_has_a_copy_are_not_forgotten() {
    let start = "git init -q; echo 'data/*' > .gitignore; mkdir data; echo mine > data/b; sleep 0.02";
    for script in ["rm -r data", "mv data shown"] {
        let place = Place::new(start);
        let before = place.picture();
        assert_eq!((place.try_out(script), place.picture()), (vec![], before), "{script}");
    }
    let place = Place::new(start);
    let id = place.turn_of(|| ["cp -r data backup", "git clean -qfdX"].iter().for_each(|it| place.command(it)));
    place.take_back(&[id]);
    assert_eq!(place.sh("cat backup/b"), "mine\n");
}

#[test]
fn a_cache_in_a_removed_folder_leaves_room_for_a_file_that_is_named() {
    let place = Place::new(&format!("{START}; mkdir -p src/out; cd src/out; touch $(seq 199); sleep 0.02"));
    place.try_out("rm -r src ~/data");
    assert_eq!(place.sh("cat ~/data"), "data\n");
}

#[test]
fn the_folder_that_an_archive_is_unpacked_into_is_no_original() {
    let place = Place::new(&format!("{START}; touch ~/in.tar"));
    let copied = |script| Line::parse(script, &place.dirs).operands().copied;
    for script in ["tar xf ~/in.tar -C .", "tar -C out -xzf ~/in.tar", "unzip ~/in.tar -d out"] {
        assert!(copied(script).contains(&place.dirs.home.join("in.tar")), "{script}");
        assert!(!copied(script).iter().any(|path| path.is_dir()), "{script}");
    }
    assert!(copied("tar cf ~/in.tar out").contains(&place.dirs.cwd.join("out")));
}

#[test]
fn a_tools_copy_stays_once_a_later_call_has_deleted_the_original() {
    let place = Place::new(START);
    let code = serde_json::json!({"cells": [{"code": "copy(Path.home() / 'in' / 'one', '.')"}]});
    let id = place.turn_of(|| {
        let origin = Origin::Call { id: "call".into(), title: "eval".into() };
        let running = place.tracker.begin(Call::of_tool(origin, code.as_object().unwrap()));
        place.sh("cp ~/in/one .; touch made");
        running.end();
        place.command(hidden(&place, "rm ~/in/one"));
    });
    place.take_back(&[id]);
    assert_eq!(place.sh("ls"), "a\none\nout\n");
}

#[test]
fn it_stays_through_later_moves_and_edits() {
    let place = Place::new(START);
    let id = place.turn_of(|| {
        place.command(hidden(&place, "mv ~/data ."));
        place.file_tool(&["data"], "echo more >> data");
        place.command("mv data renamed");
        place.command("rm renamed");
    });
    place.take_back(&[id]);
    assert_eq!(place.sh("ls; cat data"), "a\ndata\nout\ndata\n");
}

#[test]
fn copies_with_old_times_are_not_taken_for_moves() {
    let place = Place::new(&format!("{START}; tar -C ~ -cf ~/in.tar in"));
    let before = place.picture();
    for script in ["tar xf ~/in.tar && mv in vendor", "cp -p ~/data .", "ln ~/data .", hidden(&place, "cp -p a a.bak")]
    {
        assert_eq!(place.try_out(script), NOTHING, "{script}");
        assert!(place.picture().keys().filter(|path| !path.ends_with("script")).eq(before.keys()), "{script}");
    }
}

#[test]
fn what_cannot_go_back_because_its_place_is_taken_stays() {
    for commands in [&["mv a b"][..], &["mv a b; echo more >> b"], &["cp a b", "rm a"], &["mv a c", "mv c b"]] {
        let place = Place::new("echo precious > a");
        let id = place.turn_of(|| commands.iter().for_each(|command| place.command(command)));
        place.sh("echo user > a");
        place.take_back(&[id]);
        assert_eq!(place.sh("cat a; rm a; cat * | grep -c precious"), "user\n1\n", "{commands:?}");
    }
}

#[test]
fn what_undo_removes_or_overwrites_is_set_aside() {
    let place = Place::new("echo old > a");
    let id = place.turn_of(|| {
        place.command("echo new > a; mkdir d; echo made > d/made; ln -s nowhere link");
        place.file_tool(&["../outside"], "echo out > ../outside");
    });
    let folder = place.take_back(&[id]).set_aside;
    let outside = folder.join("_outside").join(place.dirs.home.strip_prefix("/").unwrap()).join("outside");
    assert_eq!(
        [folder.join("a"), folder.join("d/made"), outside].map(|it| fs::read_to_string(it).unwrap()),
        ["new\n", "made\n", "out\n"]
    );
    assert_eq!(fs::read_link(folder.join("link")).unwrap(), PathBuf::from("nowhere"));
}

#[test]
fn a_copy_stays_once_its_original_is_gone_for_good() {
    for (copy, removal, by_user, name) in
        [("cp ~/large copy", "rm ~/large", false, "copy"), ("cp -r ~/in .", "rm -r ~/in", true, "in/one")]
    {
        let place = Place::new(START);
        let id = place.turn_of(|| {
            place.command(copy);
            place.command("touch made");
            if by_user { drop(place.sh(removal)) } else { place.command(removal) }
        });
        place.take_back(&[id]);
        assert_eq!(place.sh(&format!("ls {name} made")), format!("{name}\n"), "{copy}");
    }
    let place = Place::new(START);
    let before = place.picture();
    let id = place.turn_of(|| ["cp ~/data .", "rm ~/data"].iter().for_each(|command| place.command(command)));
    assert_eq!((place.take_back(&[id]).left, place.picture()), (vec![], before));
}

#[test]
fn what_was_moved_and_rewritten_stays_if_its_old_path_is_kept() {
    let place = Place::new(START);
    let id = place.turn("mv a b; sed -i s/o/O/ b");
    place.carry_out(&place.plan(&[id], &["a"]).unwrap());
    assert_eq!(place.sh("cat b"), "Old\n");
}
