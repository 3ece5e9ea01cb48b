//! zsh and direnv.

use std::process::Command;

use serde_json::json;

use crate::rc_file::run;
use crate::support::driver::Driver;
use crate::support::home::Home;

fn in_zsh(home: &Home) -> Driver {
    Driver::of(home, home.command(&["-p", "go"]).env("SHELL", which::which("zsh").unwrap()))
}

fn direnv(home: &Home, action: &str, folder: &str) {
    let mut direnv = Command::new("direnv");
    direnv.args([action, folder]).current_dir(&home.project).env_clear().envs(home.environment());
    assert!(direnv.status().unwrap().success());
}

#[test]
#[ignore = "needs zsh"]
fn zsh_has_the_users_definitions_and_takes_what_is_written_for_bash() {
    let home = Home::new();
    home.write(home.root.join(".zshenv"), "export LAMP=brass");
    home.write(home.root.join("functions/lazy"), "print loaded $1");
    home.write(
        home.root.join(".zshrc"),
        r#"[[ -o interactive ]] || return
fpath+=(~/functions); autoload -Uz compinit lazy; compinit -D -u; setopt extendedglob
wicks=(short long); first() { print $wicks[1] ${1##a#}; }
chpwd() { print hook; }
alias lamps='echo three' rm='rm -i'; alias -g G='| touch global'; alias -s txt=touch"#,
    );
    let driver = &mut in_zsh(&home);
    assert!(driver.last.raw.contains("a fresh zsh"));
    for (command, output) in [
        (
            "first aab; lamps G; lazy 1; cd /; echo $LAMP; whence -w rm",
            "short b\nthree G\nloaded 1\nbrass\nrm: command",
        ),
        (r#"echo === *.none a[b 'c\n'; v='1 2'; printf '<%s>' $v"#, "=== *.none a[b c\\n\n<1><2>"),
        ("a=(x y); h=host; echo ${a[0]} $h:tmp; [[ ab =~ (a)b ]] && echo ${BASH_REMATCH[1]}", "x host:tmp\na"),
        ("false | tail -1; echo ${PIPESTATUS[0]} $LAMP; lamps", "1 brass\nthree"),
        (r#"declare -A m; m["k"]=2; k=k; echo ${m[$k]}"#, "2"),
        (
            r"printf '#!/bin/sh\necho 1 passed, 2 failed; exit 4' >test; chmod +x test; set -o pipefail; ./test | wc -l; echo $?",
            "1\n4",
        ),
        ("touch a.tmp; p='*.tmp'; echo $p", "a.tmp"),
        ("for path in a; do ls -d /; done; false; status=$?; echo $path $status", "/\na 1"),
        ("cat <<'END'\n$x\nEND\nnone", "$x\n(eval):4: command not found: none\n\nCommand exited with code 127."),
        (&format!("lamps; wc -c <<END\n{}\nEND", "x".repeat(200_000)), "three\n200001"),
    ] {
        assert_eq!(run(driver, command), output);
    }
}

#[test]
#[ignore = "needs zsh"]
fn what_only_zsh_would_run_does_not_pass_for_reading() {
    let home = Home::new();
    home.configure("tools: {approvalMode: write}");
    home.write(home.root.join(".zshrc"), "setopt extendedglob; alias -g G='; touch ran'; alias -s txt='touch ran'");
    home.write("a.txt", "");
    let own_ls = home.write("5/ls", "#!/bin/sh\n: > ran");
    std::fs::set_permissions(own_ls, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let driver = &mut in_zsh(&home);
    assert_eq!(run(driver, "echo free"), "free");
    for command in [
        "echo *(e:'touch ran':)",
        "[[ -n *(#qe:'touch ran':) ]]",
        "x='*(e:touch ran:)'; echo $~x ${~x} $x",
        "x='$(touch ran)'; echo ${(e)x}",
        "x='$(touch ran)'; cat <<END\n${(e)x}\nEND",
        "x='-fprint ran'; find . $=x",
        "cat =(touch ran)",
        "=touch ran",
        "echo G",
        "a.txt",
        "path=5; ls",
        "true 'path=('; path=5; ls",
        "printf %d PATH=5; ls",
        "[ -t PATH=5 ]; ls",
        "COLUMNS=PATH=5; ls",
        "x=PATH=5; echo $PWD[x] ${PWD:$x}; ls",
        "x=PATH=5; echo $PWD[x]; ls",
        "x=PATH=5; echo ${#PWD[x]}; ls",
        "echo ${PATH::=5}; ls",
        "zsh -c 'path=5; ls'",
    ] {
        let result = run(driver, command);
        assert!(!home.project.join("ran").exists(), "{command}: {result}");
    }
}

#[test]
#[ignore = "needs direnv"]
fn an_envrc_is_loaded_by_the_commands_folder_for_as_long_as_it_is_allowed() {
    let home = Home::new();
    home.write("api/src/a", "");
    let secrets = "export DB_PASSWORD=made-up-4f9c1d7e2b8a GROQ_API_KEY=made-up-77aa31c09e5d";
    home.write("api/.envrc", format!("echo ran >> ~/runs; export DB=test; unset LANG; {secrets}"));
    home.write(".envrc", "touch ~/blocked-ran");
    direnv(&home, "allow", "api");
    let driver = &mut Driver::start(&home, &[]);
    assert!(!home.root.join("runs").exists());
    assert!(run(driver, "echo db=$DB").starts_with("omp: .envrc is not loaded: direnv has not allowed it."));
    assert_eq!(run(driver, "echo db=$DB"), "db=");
    driver.does("bash", json!({"command": "echo db=$DB lang=$LANG.", "cwd": "api/src"}), "db=test lang=.");
    driver.does("bash", json!({"command": "echo db=$DB", "cwd": "api", "env": {"DB": "own"}}), "db=own");
    assert_eq!(run(driver, "cd api && echo db=$DB"), "db=test");
    assert!(run(driver, "ls; cd api && echo db=$DB").starts_with("omp: api/.envrc is not loaded for a command that"));
    let shown = run(driver, "cd api; env; echo ${#GROQ_API_KEY}/${#DB_PASSWORD}");
    assert!(!shown.contains("made-up") && !shown.contains("DIRENV_") && shown.contains("\n0/20"), "{shown}");
    assert_eq!(home.read(home.root.join("runs")), "ran\n");

    direnv(&home, "deny", "api");
    assert!(run(driver, "cd api && echo db=$DB").ends_with("db="));
    assert!(!home.root.join("blocked-ran").exists());
}

#[test]
#[ignore = "needs direnv"]
fn an_envrc_that_fails_or_hangs_is_named_and_the_command_runs() {
    for (text, cause) in [("echo no flake; exit 2", "no flake"), ("echo >> ~/runs; sleep 300", "direnvLoadTimeoutMs")] {
        let home = Home::new();
        home.configure("bash: {direnvLoadTimeoutMs: 3000}");
        home.write(".envrc", text);
        direnv(&home, "allow", ".");
        let driver = &mut Driver::start(&home, &[]);
        let first = run(driver, "echo a");
        assert!(first.contains(cause) && first.ends_with("\na"), "{first}");
        assert_eq!(run(driver, "echo b"), "b");
        assert!(std::fs::read(home.root.join("runs")).unwrap_or_default().len() <= 1);
    }
}

#[test]
#[ignore = "needs direnv, Landlock and user namespaces"]
fn the_sandbox_binds_an_envrc_and_hides_files_from_the_rc_file() {
    let home = Home::new();
    home.configure("sandbox: {mode: read-only, denyRead: [~/private]}");
    home.write(home.root.join("private"), "export PIN=1234");
    home.write(home.root.join(".bashrc"), ". ~/private; lamp() { echo lit; }");
    home.write(".envrc", "touch escaped; export DB=test");
    direnv(&home, "allow", ".");
    assert_eq!(run(&mut Driver::start(&home, &[]), "lamp; echo db=$DB pin=$PIN"), "lit\ndb=test pin=");
    assert!(!home.project.join("escaped").exists());
}

#[test]
#[ignore = "needs zsh"]
fn what_is_typed_into_zsh_is_not_vouched_for() {
    let home = Home::new();
    home.configure("bash: {patterns: [{match: 'touch *', approval: deny}]}");
    let driver = &mut Driver::start(&home, &[]);
    driver.does("bash", json!({"command": "zsh -f", "pty": true}), "is waiting for input");
    driver.does("jobs", json!({"op": "send", "id": 1, "text": "noglob touch ran\n"}), "nobody to ask");
    assert!(!home.project.join("ran").exists());
}
