//! What commands get from the user's `.bashrc`, and how a command reaches its shell.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;
use crate::support::server::Reply;
use crate::support::{bash, scripted};

fn with_rc(text: &str) -> Home {
    let home = Home::new();
    home.write(home.root.join(".bashrc"), text);
    home
}

#[track_caller]
pub fn run(driver: &mut Driver, command: &str) -> String {
    driver.does("bash", json!({"command": command}), "")
}

#[test]
fn commands_get_what_an_interactive_shell_defines_but_nothing_that_shadows_a_program() {
    let home = with_rc(
        r#"case $- in *i*) ;; *) return ;; esac
echo Welcome; read -r -p 'Update? ' answer; echo ran >> ~/runs; set -u -o noclobber
HISTFILESIZE=2000; shopt -s extglob
export LAMP_DIR=~/.lamp EDITOR=vim LANG=de_DE PATH=~/bin:$PATH
declare -A WICKS 2>/dev/null; WICKS=([a]=short); FUEL=oil
lampvm() { case $1 in +([0-9])) echo "wick-$1 ${WICKS[a]} $FUEL" ;; esac; }
pyenv() { echo function; }
alias lamps="echo 'three lamps'" rm='rm -i' cd='echo no' l='ls' vm=lampvm v=vm
cat() { echo shadow; }
command_not_found_handle() { echo hook; }
[ -z "${TMUX-}" ] && exec tmux
later() { echo after-exec; }
"#,
    );
    home.write(home.root.join("bin/pyenv"), "");
    let history = home.write(home.root.join(".bash_history"), "ls\n".repeat(1500));
    home.write("old", "");
    let driver = &mut Driver::start(&home, &[]);
    assert_eq!(run(driver, "lampvm 20; lamps; later; pyenv"), "wick-20 short oil\nthree lamps\nafter-exec\nfunction");
    assert_eq!(run(driver, "lamps; rm old; cd /; pwd; echo a | cat; echo $UNSET."), "three lamps\n/\na\n.");
    assert!(!home.project.join("old").exists());
    assert_eq!(run(driver, "v 1"), "wick-1 short oil");
    assert!(run(driver, "lamps\nnone").contains("line 2: none: command not found"));
    assert_eq!(run(driver, "l() { echo own; }\nl"), "own");
    let root = home.root.display();
    assert_eq!(
        run(driver, "printenv LAMP_DIR; printenv EDITOR; printenv LANG"),
        format!("{root}/.lamp\nfalse\nC.UTF-8")
    );
    assert!(run(driver, "printenv PATH").contains(&format!("{root}/bin:")));
    assert_eq!(run(driver, "lamps; env | grep -c '^_[A-Z]='; true"), "three lamps\n0");
    assert_eq!(home.read(home.root.join("runs")), "ran\n");
    assert_eq!(home.read(history).lines().count(), 1500);
}

#[test]
fn the_rc_files_definitions_do_not_change_what_a_command_means() {
    let home = with_rc(
        "count=7; trash() { echo kept $1; }; alias rm=trash del=rm clean='echo users' gs='echo status' unlink2=unlink
         unlink() { :; }",
    );
    home.write("file", "");
    home.write("activate", "gs() { echo projects; }");
    let driver = &mut Driver::of(&home, home.command(&["-p", "go"]).env("DIRENV_DIFF", "encoded"));
    assert_eq!(run(driver, "del file"), "kept file");
    assert!(run(driver, "unlink2 file").contains("command not found") && home.project.join("file").exists());
    assert_eq!(run(driver, "function clean { echo own; }; clean"), "own");
    assert_eq!(run(driver, "echo 'gs() is one'; gs"), "gs() is one\nstatus");
    assert_eq!(run(driver, "source ./activate && echo sourced"), "sourced");
    assert_eq!(run(driver, "count=$((count + 1)); echo $count$DIRENV_DIFF"), "1");
}

#[test]
fn an_rc_file_that_fails_is_named_once_and_commands_still_run() {
    for (rc, cause, has_function) in [
        ("f() { echo kept; }; seq 500000 >&2; sleep 300", "did not finish in 10 seconds", false),
        ("f() { echo kept; }; kill -9 $$", "ended or replaced the shell", false),
        ("f() { echo kept; }; exit 1", "it ends the shell", true),
        ("f() { echo kept; }\nif then", "syntax error", true),
    ] {
        let (home, server) = scripted([bash("f"), bash("echo next"), Reply::text("Done.")]);
        home.write(home.root.join(".bashrc"), rc);
        let stderr = home.run(&["-p", "go"]).succeeds().stderr;
        let results = server.requests()[2].tool_results();
        assert_eq!(stderr.matches(cause).count(), 1, "{rc}: {stderr}");
        assert!(results[0].contains(cause) && results[0].contains("kept") == has_function, "{rc}: {results:?}");
        assert_eq!(results[1], "next");
    }
}

#[test]
fn the_rc_file_can_be_left_out() {
    let home = with_rc("touch ~/ran");
    home.configure("bash: {rcFile: false}");
    assert_eq!(run(&mut Driver::start(&home, &[]), "echo a"), "a");
    assert!(!home.root.join("ran").exists());
}

#[test]
fn guards_see_through_an_alias_and_do_not_vouch_for_a_function() {
    let home = with_rc("sleep 0.3; alias peek='echo seen' mark='touch a' ship='echo shipped'; fd() { touch b; }");
    home.configure("tools: {approvalMode: write}\nbash: {patterns: [{match: 'ship *', approval: deny}]}");
    let driver = &mut Driver::start(&home, &[]);
    assert_eq!(run(driver, "peek"), "seen");
    assert!(run(driver, "ship now").contains("rule `ship *`"));
    run(driver, "mark");
    run(driver, "fd x");
    assert!(!home.project.join("a").exists() && !home.project.join("b").exists());
}

#[test]
fn the_secrets_of_the_rc_file_are_masked_and_a_providers_key_is_withheld() {
    let home = with_rc(
        "export LAMP_TOKEN=made-up-4f9c1d7e2b8a GROQ_API_KEY=made-up-77aa31c09e5d\n\
         export COPY=$GROQ_API_KEY; OWN_PASSWORD=made-up-b61f08d3c2e4; OWN=$COPY",
    );
    let driver = &mut Driver::start(&home, &[]);
    let output = run(driver, "echo $LAMP_TOKEN $OWN_PASSWORD; echo ${#LAMP_TOKEN} ${#GROQ_API_KEY} ${#COPY} ${#OWN}");
    assert!(!output.contains("made-up") && output.contains("\n20 0 0 0"), "{output}");
}

#[test]
fn the_shell_is_named_to_the_model() {
    for (setting, login, name) in [("", "/usr/bin/fish", "bash"), ("shellPath: /bin/sh", "/bin/bash", "sh")] {
        let home = Home::new();
        home.configure(setting);
        let mut driver = Driver::of(&home, home.command(&["-p", "go"]).env("SHELL", login));
        assert!(driver.last.raw.contains(&format!("a fresh {name}")));
        assert!(driver.last.system().contains(&format!("\nShell: {name}\n")));
        assert!(run(&mut driver, "echo $0").ends_with(&format!("/{name}")));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_of_ours_has_the_command_or_the_prompt_among_its_arguments() {
    let home = Home::new();
    let mut driver = Driver::of(&home, &mut home.command(&["-p", "restart the lamp-daemon"]));
    let family =
        "cat /proc/$PPID/cmdline; for pid in $(cat /proc/$PPID/task/*/children); do cat /proc/$pid/cmdline; done";
    let lines = run(&mut driver, &format!("({family}) | tr '\\0' ' ' # lamp-daemon"));
    assert!(lines.contains("omp -p") && lines.contains("/bin/sh -c") && lines.contains("bash --norc -c"), "{lines}");
    assert!(["lamp-daemon", "sleep", "eval"].iter().all(|word| !lines.contains(word)), "{lines}");
}
