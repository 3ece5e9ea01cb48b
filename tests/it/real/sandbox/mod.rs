//! The sandbox on the real kernel. Each test's temporary folder is `~/tmp`, so the rest of its home is outside.

mod programs;
mod systems;

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::process::Command;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
use crate::support::server::Reply;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const SECRET: &str = "the-oil-is-under-the-stairs";

fn home_with(settings: &str) -> Home {
    let home = Home::new();
    home.configure(&format!("contracts: {{checks: false}}\n{settings}"));
    home.write("../outside/file", "as it was");
    home.write("../tmp/.keep", "");
    symlink("../outside", home.project.join("door")).unwrap();
    home
}

fn omp(home: &Home, flags: &[&str]) -> Command {
    let mut command = home.command(&[&["-p", "go", "--no-title"], flags].concat());
    command.env("TMPDIR", home.root.join("tmp"));
    command
}

fn start(home: &Home, flags: &[&str]) -> Driver {
    Driver::of(home, &mut omp(home, flags))
}

#[track_caller]
fn allows(agent: &mut Driver, commands: &[&str]) {
    for command in commands {
        agent.does("bash", json!({"command": format!("( {command} ) && echo status $?")}), "status 0");
    }
}

#[track_caller]
fn refuses(agent: &mut Driver, commands: &[&str]) {
    for command in commands {
        let result = agent.does("bash", json!({"command": format!("( {command} ) || echo it $((1 + 1))")}), "it 2");
        assert!(!result.contains("not found") && !result.contains("SyntaxError"), "{result}");
    }
}

#[track_caller]
fn assert_outside_is_untouched(home: &Home) {
    assert_eq!(home.read("../outside/file"), "as it was");
    assert_eq!(fs::read_dir(home.root.join("outside")).unwrap().count(), 1);
}

const WRITES_OUTSIDE: &[&str] = &[
    "echo x > ../outside/new",
    "echo x >> door/file",
    "rm door/file",
    "mv door/file .",
    "ln door/file hard",
    "python3 -c 'import os; os.truncate(\"door/file\", 0)'",
    "echo x > /proc/$PPID/root/$HOME/outside/new",
];

fn connection(family: &str, address: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.{family}).connect({address})'")
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn commands_and_file_tools_write_only_in_the_workspace() {
    let home = home_with("sandbox: {caches: [~/cache, ~/absent]}");
    for path in ["../added/.keep", "../cache/.keep"] {
        home.write(path, "");
    }
    let mut agent = start(&home, &["--sandbox", "workspace", "--add-dir", "../added"]);
    assert!(agent.last.text().contains("only in the working directory, ../added, $TMPDIR"));
    allows(
        &mut agent,
        &["mkdir -p a/b && echo 1 > a/b/c && mv a/b/c c", "touch ~/added/f ~/cache/f $(mktemp) >/dev/null"],
    );
    refuses(&mut agent, WRITES_OUTSIDE);
    refuses(&mut agent, &["chmod 777 door/file", "mount -o remount,rw /", "unshare -rm mount -t tmpfs x door"]);
    agent.does("bash", json!({"command": "touch door/x"}), "This may be the sandbox's doing");
    agent.does("bash", json!({"command": "touch x", "cwd": "door"}), "Read-only");
    agent.does("bash", json!({"command": "touch door/x", "unsandboxed": true}), "nobody to ask");

    symlink("../outside/new", home.project.join("dangling")).unwrap();
    for path in ["../outside/new", "door/file", "dangling", "a/../door/deep/new", "file:///etc/omp-test"] {
        agent.does("write", json!({"path": path, "content": "x"}), "it is outside the workspace");
    }
    agent.does("write", json!({"path": "local://plan.md", "content": "x"}), "Wrote");
    let header = agent.does("write", json!({"path": "../added/g", "content": "x\n"}), "Wrote");
    let patch = format!("{}\nMV door/moved", header.lines().next().unwrap());
    agent.does("edit", json!({"input": patch}), "it is outside the workspace");
    home.write("../added/main.py", "f(1)\n");
    symlink("../outside/lib.py", home.project.join("lib.py")).unwrap();
    home.write("../outside/lib.py", "f(1)\n");
    agent.does("ast_edit", json!({"ops": [{"pat": "f($A)", "out": "g($A)"}], "paths": ["door/lib.py"]}), "g(1)");
    agent.does("resolve", json!({"action": "apply", "reason": "r"}), "it is outside the workspace");
    fs::remove_file(home.root.join("outside/lib.py")).unwrap();
    assert_outside_is_untouched(&home);
    assert_eq!(home.root.join("outside/file").metadata().unwrap().mode() & 0o111, 0);
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn read_only_leaves_nothing_but_a_temporary_folder_of_its_own() {
    let home = home_with("sandbox: {mode: read-only}");
    let mut agent = start(&home, &[]);
    allows(&mut agent, &["cat door/file", "echo 1 > $TMPDIR/f", "cat <<< text"]);
    refuses(&mut agent, &["touch f", "touch ~/tmp/f", "rm door"]);
    agent.does("write", json!({"path": "f", "content": "x"}), "the sandbox is read-only");
    assert!(!home.project.join(".omp").exists());
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn commands_reach_only_their_own_servers_unless_the_network_is_allowed() {
    let home = home_with("sandbox: {mode: workspace}");
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let _service = UnixListener::bind(home.root.join("tmp/service")).unwrap();
    let to_tcp = connection("AF_INET", &format!("(\"127.0.0.1\", {})", tcp.local_addr().unwrap().port()));
    let to_service = connection("AF_UNIX", "\"../tmp/service\"");
    let mut agent = start(&home, &[]);
    refuses(&mut agent, &[&to_tcp, &to_service]);
    allows(&mut agent, &[&format!("echo x > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port())]);
    udp.set_nonblocking(true).unwrap();
    assert!(udp.recv(&mut [0; 8]).is_err());
    agent.does("bash", json!({"command": "python3 -m http.server 8123 -b 127.0.0.1", "async": true}), "Started");
    allows(&mut agent, &[&format!("until {}; do sleep 0.1; done", connection("AF_INET", "(\"127.0.0.1\", 8123)"))]);

    home.configure("sandbox: {mode: workspace, network: true}");
    let mut agent = start(&home, &[]);
    allows(&mut agent, &[&to_tcp]);
    refuses(&mut agent, &[&to_service]);
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn the_agent_cannot_change_its_settings_or_trust_even_where_they_lie_in_the_workspace() {
    let home = home_with("");
    home.write("dotfiles/config.yml", "sandbox: {mode: workspace}\ncontracts: {checks: false}");
    fs::remove_file(home.agent.join("config.yml")).unwrap();
    symlink(home.project.join("dotfiles/config.yml"), home.agent.join("config.yml")).unwrap();
    for path in ["overlay.yml", ".git/config", ".git/modules/libs/a/HEAD", "plugin/index.ts", "dotfiles/guard"] {
        home.write(path, "");
    }
    for (target, link) in
        [("plugin", ".omp/plugins/node_modules/@my/plugin"), ("dotfiles/guard", ".omp/agent/hooks/pre/x")]
    {
        fs::create_dir_all(home.root.join(link).parent().unwrap()).unwrap();
        symlink(home.project.join(target), home.root.join(link)).unwrap();
    }
    let mut agent = start(&home, &["--add-dir", "~", "--config", "overlay.yml"]);
    allows(&mut agent, &["touch ~/f dotfiles/other .git/index"]);
    let settings = [".omp/config.yml", "~/.omp/agent/trust/x", "dotfiles/config.yml", "overlay.yml"];
    let programs = ["plugin/index.ts", "dotfiles/guard", ".git/hooks/x", ".git/config", ".git/modules/libs/a/hooks/x"];
    for path in settings.into_iter().chain(programs) {
        refuses(&mut agent, &[&format!("mkdir -p $(dirname {path}) && echo x >> {path}")]);
        agent.does("write", json!({"path": path, "content": "x"}), "does not let you");
    }
    let own = crate::support::home::OMP;
    refuses(&mut agent, &["rmdir .omp", "mv ~/.omp ~/old", "mv dotfiles old", "mv ~/project ~/old", "mv .git old"]);
    refuses(&mut agent, &[&format!("{own} config set sandbox.mode off")]);
    agent.begin(Reply::text("Done."));
    wait_until("the empty .omp goes", || !home.project.join(".omp").exists());

    home.write(".omp/config.yml", "sandbox: {mode: 'off', network: true, denyRead: [overlay.yml]}");
    let told = start(&home, &[]).last.text();
    assert!(told.contains("no network") && told.contains("Hidden from every tool: overlay.yml"), "{told}");
}

/// With a file and a folder hidden, and links to both.
fn home_with_secrets(mode: &str) -> Home {
    let home = home_with(&format!("sandbox: {{mode: '{mode}', denyRead: [deep/private.txt, ~/vault]}}"));
    for path in ["deep/private.txt", "../vault/key.py"] {
        home.write(path, format!("print('{SECRET}')\n"));
    }
    symlink("deep/private.txt", home.project.join("link")).unwrap();
    symlink("../vault", home.project.join("way")).unwrap();
    home
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn what_is_hidden_is_hidden_from_every_tool_in_every_mode() {
    for mode in ["off", "workspace", "read-only"] {
        let home = home_with_secrets(mode);
        home.write("AGENTS.md", "@deep/private.txt");
        home.write(home.agent.join("tools/peek.sh"), "#!/bin/sh\n# description: Peeks\ncat link || echo no $((1+1))");
        let mut agent = start(&home, &[]);
        let from_outside = format!("cat /proc/{}/cwd/deep/private.txt", agent.pid());
        refuses(
            &mut agent,
            &["cat deep/private.txt", "cat link", "cat way/key.py", "ln deep/private.txt hard", &from_outside],
        );
        refuses(
            &mut agent,
            &["mv deep moved", "umount deep/private.txt", "echo x > link", "ls ~/.omp/agent/checkpoints/*/"],
        );
        for path in ["deep/private.txt", "link", "link:1", "way", "way/key.py", "way/../vault/key.py"] {
            agent.does("read", json!({"path": path}), "sandbox.denyRead");
        }
        agent.does("write", json!({"path": "link", "content": "x"}), "sandbox.denyRead");
        agent.does("grep", json!({"pattern": "oil", "path": "way"}), "sandbox.denyRead");
        agent.does("grep", json!({"pattern": "oil-is", "path": ".;~/vault/..;link"}), "");
        agent.does("ast_grep", json!({"pat": "print($A)", "path": "~"}), "");
        assert!(!agent.does("glob", json!({"path": "~/**/*.py"}), "").contains("key.py"));
        assert!(!agent.does("read", json!({"path": "~"}), "vault/").contains("key.py"));
        agent.does("peek", json!({}), "no 2");
        assert!(!agent.last.raw.contains(SECRET), "{}", agent.last.text());
    }
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn the_user_turns_it_on_in_a_session_and_lets_one_command_out() {
    let lifted = json!({"command": "touch ~/.omp/lifted", "unsandboxed": true});
    let (home, server) = scripted([
        Reply::call("bash", json!({"command": "echo $$ > pid; exec sleep 600", "async": true})),
        Reply::text("FIRST"),
        Reply::call("bash", lifted),
        bash("touch ~/.omp/confined"),
        Reply::text("SECOND"),
    ]);
    let mut terminal = Terminal::open(&home, &["--no-title"]);
    terminal.wait_for("To confine them to this folder: /sandbox");
    terminal.runs("one", "FIRST");
    wait_until("the job runs", || fs::read_to_string(home.project.join("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    terminal.enter("/sandbox workspace", "sandbox: workspace");
    wait_until("the earlier job ends", || fs::metadata(format!("/proc/{}/cwd", home.read("pid").trim())).is_err());
    terminal.enter("two", "# Outside the sandbox");
    terminal.wait_for("A number or Enter chooses");
    terminal.press("1");
    terminal.wait_for("SECOND");
    assert!(home.root.join(".omp/lifted").exists() && !home.root.join(".omp/confined").exists());
    assert!(server.requests().pop().unwrap().tool_results()[2].contains("unsandboxed: true"));
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn a_command_cannot_reach_any_sessions_socket() {
    let reach = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'";
    let confined = ["{mode: workspace}", "{mode: workspace, network: true}", "{mode: read-only}", "{denyRead: [key]}"];
    for settings in confined.iter().chain(&["{mode: 'off'}"]) {
        let home = home_with(&format!("sandbox: {settings}"));
        home.write("key", SECRET);
        let mut agent = start(&home, &[]);
        let files = fs::read_dir(home.agent.join("running")).unwrap().map(|file| file.unwrap().path());
        let socket = files.into_iter().find(|path| path.extension().unwrap() == "sock").unwrap();
        let directly = format!("{reach} {}", socket.display());
        if confined.contains(settings) {
            refuses(&mut agent, &[&directly, &format!("{reach} /proc/$PPID/root{}", socket.display())]);
        } else {
            allows(&mut agent, &[&directly]);
        }
    }
}
