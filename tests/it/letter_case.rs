//! Names that differ only in letter case. These hold on any disk, and `tests/exfat` repeats them on one that ignores it.

use std::process::Command;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;
use crate::support::server::Reply;
use crate::support::{bash, scripted};

/// Each line of each file, after the file's name as its folder lists it.
fn picture(home: &Home) -> String {
    let mut list = Command::new("sh");
    list.args(["-c", "grep -r --exclude='.git*' --exclude-dir=.git '' . | cut -c3- | LC_ALL=C sort"]);
    String::from_utf8(list.current_dir(&home.project).output().unwrap().stdout).unwrap()
}

/// A home after a turn with this call, and its picture before.
fn after(call: Reply) -> (Home, String) {
    let (home, _server) = scripted([call, Reply::text("Done.")]);
    home.configure("contracts: {checks: false, disclose: false}");
    home.write(".gitignore", "*.log\n");
    for name in ["readme.md", "src/a.txt", "src/b.txt", "src/in/c.txt", "ΟΔΟΣ", "out/kept.log"] {
        home.write(name, "old\n");
    }
    let before = picture(&home);
    home.run(&["-p", "--no-title", "go"]).succeeds();
    (home, before)
}

#[test]
fn a_change_of_spelling_is_undone_and_redone() {
    // FUSE goes on showing the old content under the other spelling for a second.
    let pause = json!({"command": "sleep 1.1"});
    let write =
        |path| Reply::call("write", json!({"path": path, "content": "newer\n"})).and_call("bash", pause.clone());
    for call in [
        bash("mv readme.md README.md"),
        bash("mv readme.md README.md; echo more >> README.md"),
        bash("mv src x; mv x Src; mv Src/a.txt Src/A.txt"),
        bash("mv ΟΔΟΣ x; mv x οδος"),
        write("README.md"),
        write("SRC/c.txt"),
        write("OUT/kept.log"),
        write("out/KEPT.log"),
    ] {
        let (home, before) = after(call);
        let changed = picture(&home);
        assert_ne!(changed, before);
        let said = home.run(&["undo", "-y"]).succeeds().stdout;
        assert_eq!(picture(&home), before, "from\n{changed}{said}");
        let said = home.run(&["undo", "--redo", "-y"]).succeeds().stdout;
        assert_eq!(picture(&home), changed, "{said}");
    }
}

#[test]
fn later_work_under_the_new_spelling_is_kept() {
    let (home, _) = after(bash("mv readme.md README.md; mv src x; mv x Src"));
    home.write("README.md", "mine\n");
    home.write("Src/a.txt", "mine\n");
    let said = home.run(&["undo", "-y"]).fails_with("").stdout;
    assert!(said.contains("Left README.md: it has changed since"), "{said}");
    assert_eq!(["README.md", "Src/a.txt", "src/b.txt"].map(|name| home.read(name)), ["mine\n", "mine\n", "old\n"]);
}

#[test]
fn a_folder_that_must_keep_its_new_spelling_is_restored_inside() {
    let (home, _) = after(bash("mv src x; mv x Src; cd Src; echo newer | tee a.txt in/c.txt in/made.log; rm b.txt"));
    let changed = picture(&home);
    home.run(&["undo", "-y"]).succeeds();
    assert_eq!(["src/a.txt", "src/b.txt", "src/in/c.txt"].map(|name| home.read(name)), ["old\n"; 3]);
    let said = home.run(&["undo", "--redo", "-y"]).succeeds().stdout;
    assert_eq!(picture(&home), changed, "{said}");
}

#[test]
fn edit_changes_a_spelling_and_overwrites_nothing() {
    let home = Home::new();
    home.write("readme.md", "old\n");
    home.write("other.md", "other\n");
    let mut agent = Driver::start(&home, &["--no-title"]);
    let heading =
        |agent: &mut Driver, name| agent.does("read", json!({"path": name}), "").lines().next().unwrap().to_owned();
    for (from, expected) in [("readme.md", "README.md"), ("other.md", "is taken")] {
        let input = format!("{}\nMV README.md", heading(&mut agent, from));
        agent.does("edit", json!({"input": input}), expected);
    }
    assert_eq!(picture(&home), "README.md:old\nother.md:other\n");
    let [one, other] = ["README.md", "other.md"].map(|name| heading(&mut agent, name));
    agent.does("edit", json!({"input": format!("{one}\nMV Out.md\n{other}\nMV out.md")}), "");
    assert!(["Out.md:old", ":other"].iter().all(|line| picture(&home).contains(line)), "{}", picture(&home));
}

#[test]
fn a_hidden_folder_is_hidden_under_any_spelling() {
    let home = Home::new();
    home.configure("sandbox: {denyRead: [vault]}");
    home.write("vault/key", "HUSH\n");
    let mut agent = Driver::start(&home, &["--no-title"]);
    agent.does("read", json!({"path": "VAULT/key"}), "");
    agent.does("grep", json!({"pattern": "H.SH", "path": "Vault"}), "");
    assert!(!agent.last.raw.contains("HUSH"));
}
