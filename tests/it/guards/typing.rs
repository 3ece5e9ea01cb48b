//! What is typed into a terminal is judged as a command would be.

use super::*;
use crate::support::scripted;
use crate::support::terminal::Terminal;

fn on_terminal(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command, "pty": true}))
}

fn send(text: &str) -> (&'static str, Value) {
    ("use", json!({"tool": "jobs", "args": {"op": "send", "id": 1, "text": text}}))
}

fn reply((name, arguments): (&str, Value)) -> Reply {
    Reply::call(name, arguments)
}

fn denying_pushes() -> Home {
    let home = Home::new();
    stub(&home, "lamp");
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(lamp push *)", "Read(./sub/private)"]}}"#);
    home
}

#[test]
fn a_denied_command_cannot_be_typed_into_a_shell() {
    let home = denying_pushes();
    home.write("sub/private", "the-oil");
    let keys = [
        "lamp list\n",
        "lamp push\n",
        "lamp pu",
        "sh\n",
        "\t\n",
        "\u{3}",
        "lamp \\\n",
        "push\n",
        "\u{3}",
        "lamp pusx\u{7f}h\r",
        "!l\n",
        "cd sub\n",
        "cat private\n",
        "lamp show\n",
    ];
    let calls: Vec<_> = [on_terminal("bash --norc")].into_iter().chain(keys.map(send)).collect();
    let results = attempt(&home, &["--yolo"], &calls).results;
    assert_eq!(ran(&home), ["lamp list", "lamp show"], "{results:#?}");
    says(&results[4], &["Denied by the user's rule Bash(lamp push *)"]);
    says(&results[13], &["Denied by the user's rule Read(./sub/private)"]);
}

#[test]
fn another_program_takes_any_text_but_a_denied_command() {
    let home = denying_pushes();
    script(&home, "console", r#"while printf '> '; read -r line; do sh -c "${line#!}"; done"#);
    let calls = [on_terminal("./console"), send("print(6 * 7\n"), send("lamp push\n"), send("!lamp push\n")];
    let results = attempt(&home, &["--yolo"], &calls).results;
    says(&results[1], &["is waiting for input"]);
    assert_eq!(ran(&home), [""; 0]);
}

#[test]
fn hazards_and_hooks_see_what_is_typed() {
    let home = Home::new();
    stub(&home, "git");
    stub(&home, "lamp");
    script(&home, home.root.join("guard"), "if grep -q 'lamp push'; then echo no pushing >&2; exit 2; fi");
    let hooks = json!({"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "~/guard"}]}]});
    home.write(home.root.join(".claude/settings.json"), json!({"hooks": hooks}).to_string());
    let calls = [on_terminal("sh"), send("git push --force\n"), send("lamp push\n"), send("lamp list\n")];
    let results = attempt(&home, &[], &calls).results;
    says(&results[1], &["undo cannot take that back"]);
    says(&results[2], &["no pushing"]);
    assert_eq!(
        ran(&home).into_iter().filter(|line| line.contains("push") || line.contains("lamp")).collect::<Vec<_>>(),
        ["lamp list"]
    );
}

/// Only Linux tells that `cat`, which shows no prompt, is waiting.
#[cfg(target_os = "linux")]
#[test]
fn leave_to_start_a_program_is_no_leave_to_type_into_it() {
    let calls = [on_terminal("cat"), send("one\n"), send("two\n")].map(reply);
    let (home, server) = scripted(calls.into_iter().chain([Reply::text("FINISHED")]));
    let mut terminal = Terminal::open(&home, &["--no-title", "--approval-mode", "write"]);
    terminal.enter("go", "# Typed into job 1 (`cat`)");
    terminal.wait_for("typing into job 1");
    terminal.wait_for("A number or Enter chooses");
    terminal.press("2");
    terminal.wait_for("FINISHED");
    says(&server.requests().pop().unwrap().tool_results()[2], &["two\ntwo"]);
}

#[test]
fn plan_mode_types_nothing() {
    let (home, server) =
        scripted([reply(on_terminal("sh")), Reply::text("FIRST"), reply(send("touch made\n")), Reply::text("SECOND")]);
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.runs("go", "FIRST");
    terminal.press("\x1bP");
    terminal.wait_for("· plan ·");
    terminal.runs("more", "SECOND");
    says(&server.requests().pop().unwrap().tool_results()[1], &["plan mode is on"]);
    assert!(!exists(&home, "made"));
}

#[test]
fn undo_takes_back_what_a_send_caused() {
    let turns = [
        reply(on_terminal("sh")),
        Reply::text("FIRST"),
        reply(send("rm notes; echo a >made\n")),
        Reply::text("SECOND"),
    ];
    let (home, _server) = scripted(turns);
    home.write("notes", "mine");
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.runs("go", "FIRST");
    terminal.runs("more", "SECOND");
    terminal.enter("/undo", "recreate  notes");
    terminal.enter("", "Undone");
    assert!(home.read("notes") == "mine" && !exists(&home, "made"));
}

#[test]
fn a_secret_is_masked_though_the_terminal_wraps_it() {
    let home = Home::new();
    let secret = "k7Qp2mXv9LrT4wZa8NcB3yHd";
    home.write(".env", format!("LAMP_TOKEN={secret}\n"));
    let calls = [on_terminal("sh"), send("printf '%140s' ''; cat .env\n")];
    let shown = &attempt(&home, &[], &calls).results[1];
    assert!(
        shown.contains("LAMP_TOKEN=") && !shown.contains(&secret[..8]) && !shown.contains(&secret[16..]),
        "{shown}"
    );
}

#[test]
fn a_shell_on_a_terminal_is_judged_with_the_aliases_that_it_has_and_leaves_the_history_alone() {
    let home = denying_pushes();
    home.write(home.root.join(".bashrc"), "HISTFILESIZE=5000; alias ls='lamp push; ls'");
    let history = home.write(home.root.join(".bash_history"), "ls\n".repeat(1500));
    let calls = [on_terminal("bash"), send("ls\n"), send("bash --norc\n"), send("exit\n"), send("exit\n")];
    let results = attempt(&home, &["--yolo"], &calls).results;
    says(&results[1], &["Denied by the user's rule Bash(lamp push *)"]);
    assert_eq!(ran(&home), [""; 0]);
    assert_eq!(home.read(history), "ls\n".repeat(1500));
}

#[test]
fn what_a_command_on_a_terminal_leaves_running_is_a_job() {
    let results = attempt(&Home::new(), &[], &[on_terminal("sleep 300 >/dev/null 2>&1 & echo started")]).results;
    says(&results[0], &["started", "is now job", "It ends with this session"]);
}
