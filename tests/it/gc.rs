//! `omp gc` keeps whatever it cannot show to be unused.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::export::age;
use crate::rpc::Rpc;
use crate::support::home::Home;
use crate::support::png;
use crate::support::server::{Reply, Server};
use crate::support::system::symlink;

fn set_up() -> (Home, Server) {
    let home = Home::new();
    let server = Server::new(|_| Reply::text("Seen."));
    server.install(&home);
    home.configure("undo: {enabled: false}");
    (home, server)
}

/// Begins a session whose only blob is an image of this size.
fn session_with_image(home: &Home, size: u32, flags: &[&str]) {
    home.write("a.png", png(size, size));
    home.run(&[&["-p", "@a.png"], flags].concat()).succeeds();
}

/// Returns what it printed, and how many blobs are left.
fn collect(home: &Home, flags: &[&str]) -> (String, usize) {
    age(&home.agent);
    let printed = home.run(&[&["gc", "--apply"], flags].concat()).succeeds().stdout;
    (printed, fs::read_dir(home.agent.join("blobs")).unwrap().count())
}

fn only_file(folder: PathBuf) -> PathBuf {
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn sessions_of_a_folder_that_has_moved_keep_their_blobs_until_they_are_given_up() {
    let (home, server) = set_up();
    session_with_image(&home, 1, &["--session-dir", "kept"]);
    let disk = tempfile::tempdir().unwrap();
    let moved = disk.path().join("moved");
    fs::rename(home.project.join("kept"), &moved).unwrap();
    // Another folder takes the name, as an empty mount point or a new clone does.
    session_with_image(&home, 2, &["--session-dir", "kept"]);
    session_with_image(&home, 3, &[]);
    fs::remove_file(&home.journals()[0]).unwrap();

    let (printed, blobs) = collect(&home, &[]);
    assert!(printed.contains("no longer at kept") && printed.contains("Removed 1") && blobs == 2, "{printed}");
    home.run(&["-p", "--session-dir", moved.to_str().unwrap(), "-c", "again"]).succeeds();
    assert_eq!(server.requests().pop().unwrap().images(), 1);
    assert_eq!(collect(&home, &[]), ("Nothing to remove.\n".into(), 2));

    fs::remove_dir_all(moved).unwrap();
    assert_eq!(collect(&home, &[]).1, 2);
    assert_eq!(collect(&home, &["--assume-lost"]).1, 1);
}

#[test]
fn a_fork_elsewhere_keeps_the_blobs_of_its_deleted_original() {
    let (home, _server) = set_up();
    session_with_image(&home, 1, &[]);
    let original = home.journals().remove(0);
    home.run(&["-p", "--session-dir", "forks", "--fork", original.to_str().unwrap(), "again"]).succeeds();
    fs::remove_file(original).unwrap();
    let disk = tempfile::tempdir().unwrap();
    fs::rename(home.project.join("forks"), disk.path().join("moved")).unwrap();
    assert_eq!(collect(&home, &[]).1, 1);
}

#[test]
fn a_journal_that_was_moved_by_hand_keeps_its_files() {
    let (home, server) = set_up();
    for size in 1..=3 {
        session_with_image(&home, size, &[]);
    }
    let [moved, renamed, deleted] = &home.journals()[..] else { panic!() };
    let artifacts = [moved, renamed].map(|it| home.write(it.with_extension("").join("0.bash.log"), "output"));
    let places = [home.root.join("old/deep").join(moved.file_name().unwrap()), home.project.join("best.jsonl")];
    home.write(home.root.join("old/deep/data.jsonl"), "not a journal");
    fs::rename(moved, &places[0]).unwrap();
    fs::rename(renamed, &places[1]).unwrap();
    fs::remove_file(deleted).unwrap();

    let (printed, blobs) = collect(&home, &[]);
    assert!(printed.contains("Kept what ~/old/deep/") && printed.contains("Kept what best.jsonl needs"), "{printed}");
    assert!(blobs == 2 && artifacts.iter().all(|artifact| artifact.exists()), "{printed}");
    home.run(&["-p", "--resume", places[0].to_str().unwrap(), "again"]).succeeds();
    assert_eq!(server.requests().pop().unwrap().images(), 1);
    fs::remove_file(&places[1]).unwrap();
    assert_eq!(collect(&home, &[]).1, 1);
}

#[test]
fn a_missing_folder_that_an_earlier_version_noted_may_need_any_blob() {
    let (home, _server) = set_up();
    session_with_image(&home, 1, &[]);
    fs::remove_file(&home.journals()[0]).unwrap();
    let note = home.write(home.agent.join("session-folders/note"), home.project.join("gone").to_str().unwrap());
    let (printed, blobs) = collect(&home, &[]);
    assert!(printed.contains("no longer at gone") && blobs == 1, "{printed}");
    assert!(collect(&home, &["--assume-lost"]).1 == 0 && !note.exists());
}

#[test]
fn a_link_to_a_disk_that_is_not_mounted_may_hide_sessions() {
    for linked in ["sessions", "sessions/-project"] {
        let (home, _server) = set_up();
        session_with_image(&home, 1, &[]);
        fs::remove_dir_all(home.agent.join(linked)).unwrap();
        symlink(home.root.join("disk"), home.agent.join(linked));
        let (printed, blobs) = collect(&home, &[]);
        assert!(printed.contains("may not be mounted") && blobs == 1, "{linked}: {printed}");
    }
}

#[test]
fn a_damaged_journal_may_need_any_blob_but_a_torn_line_hides_nothing() {
    let (home, _server) = set_up();
    session_with_image(&home, 1, &[]);
    let journal = home.journals().remove(0);
    let whole = home.read(&journal);
    let start = &whole[..whole.find("blob:").unwrap()];
    for damaged in [String::new(), "not a journal".into(), format!("{start}\0\0\0"), format!("{start}\n?")] {
        home.write(&journal, damaged);
        let (printed, blobs) = collect(&home, &[]);
        assert!(printed.contains("is damaged") && blobs == 1, "{printed}");
    }
    home.write(&journal, start);
    assert_eq!(collect(&home, &[]).1, 0);
}

#[test]
fn a_session_that_is_open_keeps_its_files_though_its_journal_is_gone() {
    let (home, server) = set_up();
    session_with_image(&home, 1, &[]);
    let journal = home.journals().remove(0);
    let artifact = home.write(journal.with_extension("").join("0.bash.log"), "output");
    let mut rpc = Rpc::open(&home, &["-c"]);
    rpc.gets("get_state");
    fs::remove_file(journal).unwrap();
    let (printed, blobs) = collect(&home, &["--assume-lost"]);
    assert!(printed.contains("still open") && blobs == 1 && artifact.exists(), "{printed}");

    rpc.runs("go on");
    assert_eq!(rpc.0.close(), Some(0));
    assert!(collect(&home, &[]).1 == 1 && !artifact.exists());
    home.run(&["-p", "-c", "again"]).succeeds();
    assert_eq!(server.requests().pop().unwrap().images(), 1);
}

#[test]
fn omp_18_and_profiles_that_share_the_store_keep_their_blobs() {
    let (home, _server) = set_up();
    for size in 1..=3 {
        session_with_image(&home, size, &[]);
    }
    let [in_profile, in_terminal, deleted] = &home.journals()[..] else { panic!() };
    let profile = home.root.join(".omp/profiles/work/agent");
    home.write(profile.join("sessions/-project/a.jsonl"), home.read(in_profile));
    symlink(home.agent.join("blobs"), profile.join("blobs"));
    home.write("theirs/b.jsonl", home.read(in_terminal));
    let breadcrumb = format!("{}\n{}\n", home.project.display(), only_file(home.project.join("theirs")).display());
    home.write(home.agent.join("terminal-sessions/pts-1"), breadcrumb);
    for journal in [in_profile, in_terminal, deleted] {
        fs::remove_file(journal).unwrap();
    }
    for name in ["a".repeat(64), "a".repeat(64) + ".png"] {
        home.write(home.agent.join("blobs").join(name), png(9, 9));
    }
    home.write(home.agent.join("blobs").join("b".repeat(64)), "data:image/png;base64,AAAA");
    home.write(home.agent.join("logs/events.jsonl"), json!(["no journal"]).to_string());

    let (printed, blobs) = collect(&home, &[]);
    assert!(printed.contains("Kept 2 blobs of Oh My Pi's") && printed.contains("Removed 1"), "{printed}");
    assert_eq!(blobs, 5);
}
