//! The main job on Windows, with its paths and line ends.
//!
//! `tests/windows` runs these under Wine. There is no git there, and bash cannot fork, so commands use only builtins.

use std::fs;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
use crate::support::server::Reply;
use crate::support::sessions::Sessions;
use crate::support::{bash, scripted};

const LAMP: &str = "OFFSET = 10\r\nNAME = 'café'\r\nDONE = False\r\n";

fn project() -> Home {
    let home = Home::new();
    home.configure("contracts: {checks: false, disclose: false}\r\n");
    home.write("src/lamp.py", LAMP);
    home.write("src/My Docs/notes.txt", "OFFSET is in minutes\r\n");
    home
}

/// The ways in which a model writes a path of the project. The last is that of Git's bash.
fn spellings(home: &Home, relative: &str) -> Vec<String> {
    let backward = relative.replace('/', "\\");
    let full = format!("{}\\{backward}", home.project.display());
    let forward = full.replace('\\', "/");
    let (drive, rest) = forward.split_once(':').unwrap();
    let drive = drive.to_lowercase();
    vec![
        relative.into(),
        format!(".\\{backward}"),
        backward,
        format!("{drive}:{rest}"),
        format!("file:///{forward}"),
        format!("\\\\?\\{full}"),
        full.to_uppercase(),
        full,
        format!("/{drive}{rest}"),
    ]
}

fn tag_in(result: &str) -> &str {
    result.lines().next().unwrap()
}

#[test]
fn a_file_is_read_by_any_spelling() {
    let home = project();
    let mut model = Driver::start(&home, &[]);
    for path in spellings(&home, "src/lamp.py") {
        let result = model.does("read", json!({"path": path}), "1:OFFSET = 10\n2:NAME = 'café'\n");
        assert!(!result.contains('\r'));
        model.does("read", json!({"path": format!("{path}:raw:3-3")}), "DONE = False");
    }
    for path in spellings(&home, "src") {
        model.does("read", json!({"path": path}), "notes.txt");
    }
    model.does("read", json!({"path": "~\\project\\src\\lamp.py"}), "1:OFFSET");
}

#[test]
fn every_form_of_edit_keeps_the_line_ends() {
    let home = project();
    let mut model = Driver::start(&home, &[]);
    for (number, path) in spellings(&home, "src/lamp.py").iter().enumerate() {
        let expect = |value: &str| assert_eq!(home.read("src/lamp.py"), LAMP.replace("10", value), "by {path}");
        let read = model.does("read", json!({"path": path}), "OFFSET");
        model.does("edit", json!({"input": format!("{}\nPUT 1.=1:\n+OFFSET = 2{number}\n", tag_in(&read))}), "");
        expect(&format!("2{number}"));
        model.does(
            "edit",
            json!({"path": path, "old_string": format!("2{number}\nNAME"), "new_string": "30\nNAME"}),
            "",
        );
        expect("30");
        let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n-OFFSET = 30\n+OFFSET = 10\n*** End Patch");
        model.does("edit", json!({"input": patch}), "");
        expect("10");
    }
}

#[test]
fn files_are_written_moved_and_removed() {
    let home = project();
    let mut model = Driver::start(&home, &[]);
    for path in spellings(&home, "new/deep/made.txt") {
        model.does("write", json!({"path": path, "content": "one\n"}), "");
        assert_eq!(home.read("new/deep/made.txt"), "one\n", "by {path}");
        fs::remove_dir_all(home.project.join("new")).unwrap();
    }
    let read = model.does("read", json!({"path": "src\\lamp.py"}), "OFFSET");
    model.does("edit", json!({"input": format!("{}\nMV lib\\light.py\n", tag_in(&read))}), "");
    assert_eq!(home.read("lib/light.py"), LAMP);
    let read = model.does("read", json!({"path": "lib\\light.py"}), "OFFSET");
    model.does("edit", json!({"input": format!("{}\nREM\n", tag_in(&read))}), "");
    assert!(!home.project.join("lib/light.py").exists() && !home.project.join("src/lamp.py").exists());
}

#[test]
fn searches_take_any_spelling_and_follow_ignore_files() {
    let home = project();
    home.write(".gitignore", "build/\r\n*.log\r\n");
    home.write("build/lamp.py", LAMP);
    home.write("src/run.log", LAMP);
    let mut model = Driver::start(&home, &[]);
    for folder in spellings(&home, "src") {
        let found = model.does("grep", json!({"pattern": "= 10$", "path": folder}), "OFFSET = 10");
        assert!(!found.contains("## run.log") && !found.contains('\r'), "{found}");
    }
    let full = format!("{}\\src\\**\\*.py", home.project.display());
    for pattern in ["**/*.py", "src/*.py", "src\\*.py", "src\\**\\*.py", "**\\lamp.py", &full] {
        let found = model.does("glob", json!({"path": pattern}), "lamp.py");
        assert!(!found.contains("# build") && !found.contains("notes.txt"), "{pattern}: {found}");
        let found = model.does("grep", json!({"pattern": "OFFSET", "path": pattern}), "OFFSET = 10");
        assert!(!found.contains("minutes"), "{pattern}: {found}");
        let found = model.does("grep", json!({"pattern": "OFFSET", "glob": pattern}), "OFFSET = 10");
        assert!(!found.contains("minutes"), "{pattern}: {found}");
    }
}

#[test]
fn a_rule_that_denies_a_file_holds_for_any_spelling() {
    let home = project();
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(./src/lamp.py)", "Edit(src/**)"]}}"#);
    let odd = ["src\\LAMP.PY", "src\\lamp.py.", "src\\lamp.py ", "src\\lamp.py::$DATA"].map(String::from);
    for path in spellings(&home, "src/lamp.py").into_iter().chain(odd) {
        // A run that fails again and again is stopped, so each has its own.
        let mut model = Driver::start(&home, &[]);
        let result = model.does("read", json!({"path": path}), "");
        assert!(!result.contains("OFFSET"), "{path} was read:\n{result}");
        model.does("write", json!({"path": path, "content": "gone"}), "");
        assert_eq!(home.read("src/lamp.py"), LAMP, "by {path}");
        let found = model.does("grep", json!({"pattern": "OFFSET"}), "minutes");
        assert!(!found.contains("= 10"), "{found}");
    }
}

#[test]
fn a_rule_names_a_drive_as_a_folder() {
    let home = project();
    let in_bash = spellings(&home, "src/lamp.py").pop().unwrap();
    let rules = json!({"permissions": {"deny": [format!("Read(/{in_bash})"), "Read(//**/notes.txt)"]}});
    home.write(".claude/settings.json", rules.to_string());
    Driver::start(&home, &[]).does("grep", json!({"pattern": "OFFSET"}), "No matches");
}

#[test]
fn a_session_is_resumed_forked_and_exported() {
    let (home, server) = scripted(["FIRST", "SECOND", "THIRD", "FOURTH"].map(Reply::text));
    assert_eq!(home.run_with_stdin(&["-p", "--no-title"], "één\r\n").succeeds().stdout, "FIRST\n");
    home.run(&["-p", "-c", "two"]).succeeds();
    let journal = home.journals()[0].display().to_string();
    home.run(&["-p", "--resume", &journal, "three"]).succeeds();
    home.run(&["-p", "--fork", &Sessions(&home).only(), "four"]).succeeds();
    let heard = server.requests().pop().unwrap().text();
    assert!(["één", "FIRST", "SECOND", "THIRD"].iter().all(|word| heard.contains(word)), "{heard}");
    assert_eq!(home.journals().len(), 2);
    home.run(&["--export", &journal, ".\\page.html"]).succeeds();
    assert!(home.read("page.html").contains("THIRD"));
}

#[test]
fn a_turn_is_undone_and_redone() {
    let home = project();
    let replace = json!({"path": "src\\lamp.py", "old_string": "10", "new_string": "20"});
    let turn = Reply::call("edit", replace).and_call("write", json!({"path": "new\\made.txt", "content": "x"}));
    let command = bash("echo later >> 'src/My Docs/notes.txt'; echo y > shell.txt");
    let server = crate::support::server::Server::replying([turn, command, Reply::text("Done.")]);
    server.install(&home);
    home.run(&["-p", "--no-title", "go"]).succeeds();
    let files = ["src/lamp.py", "src/My Docs/notes.txt", "new/made.txt", "shell.txt"];
    let picture = || files.map(|file| fs::read_to_string(home.project.join(file)).ok());
    let after = picture();
    assert!(after.iter().all(Option::is_some), "{after:?}");
    home.run(&["undo", "--yes"]).succeeds();
    assert_eq!(picture(), [Some(LAMP.into()), Some("OFFSET is in minutes\r\n".into()), None, None]);
    home.run(&["undo", "--redo", "--yes"]).succeeds();
    assert_eq!(picture(), after);
}

#[test]
fn settings_and_instructions_are_read_as_notepad_saves_them() {
    let (home, server) = scripted([Reply::text("Done.")]);
    home.configure("\u{feff}# mine\r\nread:\r\n  defaultLimit: 77\r\n");
    home.write("AGENTS.md", "\u{feff}Use tabs.\r\nSee @docs\\style.md\r\n");
    home.write("docs/style.md", "No semicolons.\r\n");
    home.write(".omp/skills/wick/SKILL.md", "---\r\nname: wick\r\ndescription: Trims a wick\r\n---\r\nCut it.\r\n");
    assert_eq!(home.run(&["config", "get", "read.defaultLimit"]).succeeds().stdout.trim(), "77");
    home.run(&["config", "set", "read.defaultLimit", "88"]).succeeds();
    assert_eq!(home.read(home.agent.join("config.yml")), "\u{feff}# mine\r\nread:\r\n  defaultLimit: 88\r\n");
    home.run(&["-p", "--no-title", "@docs\\style.md", "go"]).succeeds();
    let request = server.requests().remove(0);
    for part in ["Use tabs.", "No semicolons.", "Trims a wick"] {
        assert!(request.system().contains(part), "{}", request.system());
    }
    assert_eq!(request.text().matches("No semicolons.").count(), 2);
}

#[test]
fn a_background_session_is_driven_stopped_and_resumed() {
    let (home, _server) = scripted(["FIRST", "SECOND", "THIRD"].map(Reply::text));
    let sessions = Sessions(&home);
    let id = sessions.start(&["--no-title", "one"]);
    assert_eq!(sessions.answer(&id), "FIRST");
    sessions.send(&id, "two");
    assert_eq!(sessions.answer(&id), "SECOND");
    home.run(&["-p", "-c", "at once"]).fails_with("omp attach");
    sessions.stop(&id);
    sessions.reaches(&id, "ended");
    sessions.send(&id, "three");
    assert_eq!(sessions.answer(&id), "THIRD");
    sessions.stop(&id);
}

#[test]
fn a_command_gets_its_text_folder_and_variables_and_is_ended_in_time() {
    let home = project();
    let mut model = Driver::start(&home, &[]);
    let awkward = r#"printf '%s\n' 'a "b" \\c\ %PATH% *' "é/usr/bin" $'x\ty'"#;
    model.does("bash", json!({"command": awkward}), "a \"b\" \\\\c\\ %PATH% *\né/usr/bin\nx\ty");
    model.does("bash", json!({"command": "echo one\necho two >&2\nexit 3"}), "one\ntwo");
    assert!(model.last.tool_results().pop().unwrap().contains('3'));
    model.does(
        "bash",
        json!({"command": "echo $WICK *", "cwd": "src\\My Docs", "env": {"WICK": "lit"}}),
        "lit notes.txt",
    );
    model.does("bash", json!({"command": format!("echo {}end", "x".repeat(20_000))}), "xend");
    model.does("bash", json!({"command": "echo begun; while :; do :; done", "timeout": 2}), "begun");
    model.does("bash", json!({"command": "echo still"}), "still");
}

#[test]
fn a_command_ends_when_omp_is_killed() {
    let home = project();
    let model = Driver::start(&home, &[]);
    model.begin(bash("while :; do echo >> beat; done"));
    let length = || fs::metadata(home.project.join("beat")).map_or(0, |file| file.len());
    wait_until("the command runs", || length() > 0);
    drop(model);
    wait_until("the command has ended", || {
        let before = length();
        std::thread::sleep(std::time::Duration::from_millis(500));
        length() == before
    });
}

#[test]
fn a_sandbox_is_refused_and_the_doctor_finds_the_shell() {
    let (home, _server) = scripted([]);
    home.run(&["-p", "--sandbox", "workspace", "go"]).fails_with("sandbox");
    assert!(home.run(&["doctor"]).stdout.contains("bash.exe"));
}
