//! What a command destroys comes back although the copy of the workspace lacks it. If it is too much to keep, omp asks.

use std::process::Command;

use super::*;
use crate::support::home::Run;
use crate::support::server::Server;

const START: &str = "git init -qb main; git config user.name a; git config user.email a@example.invalid
    printf 'data/\\n*.db\\nnode_modules/\\ntarget/\\nbuild/\\n' > .gitignore; mkdir api web
    echo one | tee api/a web/b web/c >/dev/null; git add .; git commit -qm one
    mkdir -p data/deep data/empty ~/Downloads ~/dotfiles; for n in $(seq 300); do echo $n > data/deep/$n.csv; done
    ln -s deep data/link; git init -q data/clone; echo odd > 'data/a \"b'
    head -c 1500000 /dev/urandom | tee dev.db 'odd \"name.db' data/big api/large > ~/Downloads/dump.sql
    echo 'alias a=b' > ~/dotfiles/zshrc; ln -s dotfiles/zshrc ~/.zshrc; echo 'Host a' > ~/hosts";
const QUIET: &str = "contracts: {checks: false}\nundo: {maxFileMegabytes: 1";

pub fn shell(home: &Home, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(&home.project).env_clear().envs(home.environment());
    Run::from(command.output().unwrap()).succeeds().stdout
}

/// With one turn for each command.
fn project(more_settings: &str, commands: &[&str]) -> (Home, Server) {
    let (home, server) = scripted(commands.iter().flat_map(|command| [bash(command), Reply::text("Done.")]));
    home.configure(&format!("{QUIET}{more_settings}}}"));
    shell(&home, START);
    (home, server)
}

/// The user's names and contents.
fn picture(home: &Home) -> String {
    let find = "find . -path ./.omp -prune -o -path ./project/.git -prune -o";
    shell(home, &format!("cd; {find} -print | sort; {find} -type f -exec cksum {{}} + | sort"))
}

fn kept(home: &Home) -> String {
    shell(home, "find ~/.omp/agent/checkpoints/ -path '*/removed/*' -type f")
}

#[track_caller]
fn is_undone(home: &Home, flags: &[&str], command: &str) {
    let before = picture(home);
    let run = home.run(&[flags, &["-p", "--no-title", "go"]].concat()).succeeds();
    assert!(picture(home) != before, "{command}: {run:?}");
    let undo = home.run(&[flags, &["undo", "-y"]].concat());
    assert!(undo.code == Some(0) && picture(home) == before, "{command}: {undo:?}");
}

#[test]
fn large_ignored_and_outside_files_come_back() {
    for command in [
        "git clean -fdx",
        "git -C . clean -ffdX -e '!dev.db' -- data",
        "rm -rf data/",
        "rm data/deep/*.csv dev.db api/large",
        "rm -r api",
        "rm -rf data && mkdir data && echo new > data/big",
        "mv data old && rm -rf old",
        "find . -name '*.csv' -delete",
        "find data -type f -size +1000 | xargs rm",
        "rm ~/Downloads/dump.sql",
        "echo new > dev.db; cp api/a data/big",
        "mv api/a dev.db",
        "mv data/big keep && rm -rf data",
        "sh -c true; ./absent; rm -rf data",
        "echo new > ~/.zshrc; echo more >> ~/hosts",
        "sed -i.old s/a/b/ ~/hosts; rm ~/hosts.old",
    ] {
        let (home, _server) = project("", &[command]);
        is_undone(&home, &[], command);
    }
}

#[test]
fn keeping_a_file_does_not_get_in_the_way_of_other_programs() {
    let commands = ["gzip -k dev.db; rm dev.db", "sh ~/pack; rm data/big", "mv data/other . && rm -r data"];
    let (home, _server) = project("", &commands);
    shell(&home, "echo 'gzip -k data/big; mv data/big.gz packed.gz' > ~/pack; cp dev.db data/other");
    home.run(&["-p", "--no-title", "one", "two", "three"]).succeeds();
    shell(&home, "test -s dev.db.gz; test -s packed.gz; gzip other");
}

#[test]
fn a_folder_comes_back_with_what_only_looks_like_a_log_or_a_build() {
    for command in ["rm -rf data", "rm -rf out"] {
        let (home, _server) = project("", &[command]);
        shell(
            &home,
            "echo out/ >> .gitignore; mkdir data/build out; tee data/000003.log data/build/x < dev.db > out/result.csv",
        );
        is_undone(&home, &[], command);
    }
}

#[test]
fn what_is_saved_beside_the_paths_that_git_is_given_stays() {
    let (home, _server) = project("", &["git checkout -- a; sh ~/save"]);
    shell(&home, "echo mine | tee -a api/a >> web/b; echo 'echo later >> ../web/b' > ~/save");
    home.run(&["--cwd", "api", "-p", "--no-title", "go"]).succeeds();
    home.run(&["--cwd", "api", "undo", "-y"]).succeeds();
    assert_eq!([home.read("api/a"), home.read("web/b")], ["one\nmine\n", "one\nmine\nlater\n"]);
}

#[test]
fn they_go_and_come_with_each_redo_and_undo() {
    let (home, _server) = project("", &["rm -rf data; echo new > dev.db"]);
    let before = picture(&home);
    home.run(&["-p", "--no-title", "go"]).succeeds();
    let after = picture(&home);
    for _ in 0..2 {
        home.run(&["undo", "-y"]).succeeds();
        assert!(picture(&home) == before && kept(&home).is_empty());
        home.run(&["undo", "--redo", "-y"]).succeeds();
        assert!(picture(&home) == after);
    }
}

#[test]
fn uncommitted_work_beside_the_working_directory_comes_back() {
    for command in ["git reset --hard", "git checkout -- ..", "git restore :/", "git stash", "git clean -fd .."] {
        let (home, _server) = project("", &[command]);
        shell(&home, "echo mine >> web/b; echo new > web/untracked");
        is_undone(&home, &["--cwd", "api"], command);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn they_are_copied_if_omps_folder_is_on_another_disk() {
    let (home, _server) = project("", &["rm -rf data dev.db"]);
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), home.agent.join("checkpoints")).unwrap();
    is_undone(&home, &[], "rm");
}

#[test]
fn a_file_whose_place_has_been_taken_since_is_set_aside() {
    let (home, _server) = project("", &["rm dev.db"]);
    home.run(&["-p", "--no-title", "go"]).succeeds();
    home.write("dev.db", "later");
    home.run(&["undo", "-y"]);
    assert_eq!(home.read("dev.db"), "later");
    shell(&home, "cmp api/large ~/.omp/agent/checkpoints/*/undone/*/_earlier-1/dev.db");
}

#[test]
fn caches_scratch_files_and_what_is_spared_are_neither_kept_nor_asked_about() {
    let scratch = tempfile::tempdir().unwrap();
    let scratch = scratch.path().join("large").display().to_string();
    let command = format!(
        "rm -rf node_modules target build dist env run.log nohup.out .terraform {scratch}; find data -mtime +9 -delete"
    );
    let (home, _server) = project(", maxMegabytes: 4", &[&command]);
    shell(
        &home,
        &format!(
            "mkdir node_modules target build dist env .terraform; touch env/pyvenv.cfg
            head -c 5000000 /dev/zero | tee node_modules/x target/x build/x dist/x env/x run.log nohup.out .terraform/x > {scratch}"
        ),
    );
    home.run(&["-p", "--no-title", "go"]).succeeds();
    assert_eq!((shell(&home, "echo *"), kept(&home)), ("api data dev.db odd \"name.db web\n".into(), String::new()));
}

#[test]
fn what_is_too_much_to_keep_is_asked_about_until_a_mode_or_a_rule_allows_it() {
    for command in ["rm -rf data", "git clean -fdx", "find . -name '*.bin' -delete", ": > data/huge.bin"] {
        let (home, _server) = project(", maxMegabytes: 4", &[command, command]);
        shell(&home, "head -c 5000000 /dev/zero > data/huge.bin");
        let run = home.run(&["-p", "--no-title", "go"]);
        assert!(run.stderr.contains("too much to keep (over the 4 MB of undo.maxMegabytes)"), "{run:?}");
        shell(&home, "test -s data/huge.bin");
        home.run(&["-p", "--no-title", "--yolo", "go"]).succeeds();
        shell(&home, "test ! -s data/huge.bin");
    }
    for (rule, test) in [("rm *", "test -e data"), ("rm -rf data*", "test ! -e data")] {
        let (home, _server) = project("", &["rm -rf data"]);
        home.configure(&format!(
            "undo: {{maxMegabytes: 1}}\nbash: {{patterns: [{{match: '{rule}', approval: allow}}]}}"
        ));
        home.run(&["-p", "--no-title", "go"]);
        shell(&home, test);
    }
}

#[test]
fn the_oldest_make_room_and_the_rest_expire() {
    let (home, _server) = project(", maxMegabytes: 2", &["rm dev.db", "rm data/big"]);
    home.run(&["-p", "--no-title", "one", "two"]).succeeds();
    assert!(kept(&home).lines().count() == 1 && kept(&home).ends_with("/data/big\n"), "{}", kept(&home));
    shell(&home, "touch -t 200001010000 ~/.omp/agent/checkpoints/*/removed/*");
    home.run(&["gc", "--apply"]).succeeds();
    assert_eq!(kept(&home), "");
}
