//! Real interactive programs on a job's terminal, and a real server that outlives the run.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::home::{Home, wait_until};
use crate::support::server::Reply;
use crate::support::terminal::Terminal;
use crate::support::{bash, scripted};

const WAITING: &str = "is waiting for input";

#[track_caller]
fn start(home: &Home, flags: &[&str], command: &str, prompt: &str) -> Driver {
    let mut agent = Driver::start(home, flags);
    let result = agent.does("bash", json!({"command": command, "pty": true, "timeout": 60}), prompt);
    assert!(result.contains(WAITING), "{result}");
    agent
}

#[track_caller]
fn jobs(agent: &mut Driver, mut args: Value, expected: &str) -> String {
    args["id"] = 1.into();
    args["timeout"] = 60.into();
    let result = agent.does("use", json!({"tool": "jobs", "args": args}), expected);
    assert!(!result.contains(['\x1b', '␛']), "{result}");
    result
}

/// The program must then ask for more.
#[track_caller]
fn enter(agent: &mut Driver, text: &str, expected: &str) -> String {
    let result = jobs(agent, json!({"op": "send", "text": text}), expected);
    assert!(result.contains(WAITING), "{result}");
    result
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
#[ignore = "needs ssh-keygen; run tests/real"]
fn a_passphrase_is_typed_and_not_shown() {
    let home = Home::new();
    let mut agent = start(&home, &[], "ssh-keygen -q -t ed25519 -f key", "Enter passphrase");
    assert!(!enter(&mut agent, "brass wick\n", "same passphrase again").contains("brass"));
    jobs(&mut agent, json!({"op": "send", "text": "brass wick\n"}), "exited with code 0");
    agent.does("bash", json!({"command": "ssh-keygen -y -P 'brass wick' -f key"}), "ssh-ed25519 ");
}

#[test]
#[ignore = "needs python3; run tests/real"]
fn a_python_repl_is_awaited_while_it_works_and_can_be_interrupted() {
    let home = Home::new();
    let mut agent = start(&home, &[], "python3 -q", ">>> ");
    enter(&mut agent, "def twice(n):\n\treturn 2 * n\n\ntwice(21)\n", "\n42\n>>> ");
    enter(&mut agent, "import time; print('slow', end='', flush=True); time.sleep(3); twice(4)\n", "slow8\n");
    jobs(&mut agent, json!({"op": "send", "text": "print(twice(5)); time.sleep(300)\n", "pattern": "^10$"}), "matches");
    jobs(&mut agent, json!({"op": "send", "keys": ["Ctrl+C"]}), "KeyboardInterrupt");
    enter(&mut agent, "twice(6)\n", "\n12\n");
    jobs(&mut agent, json!({"op": "send", "keys": ["Ctrl+D"]}), "exited with code 0");
}

#[test]
#[ignore = "needs gdb and cc; run tests/real"]
fn gdb_stops_at_a_breakpoint_of_a_program_that_reads_the_terminal() {
    let home = Home::new();
    home.write(
        "a.c",
        "#include <stdio.h>\n#include <unistd.h>\nint twice(int n) { return 2 * n; }\n\
         int main(void) { int n; sleep(3); printf(\"Number? \"); scanf(\"%d\", &n); return twice(n); }\n",
    );
    let mut agent = start(&home, &[], "cc -g a.c && gdb -q -nx ./a.out", "(gdb) ");
    enter(&mut agent, "break twice\n", "Breakpoint 1 at");
    enter(&mut agent, "run\n", "Number? ");
    enter(&mut agent, "21\n", "twice (n=21)");
    enter(&mut agent, "quit\n", "(y or n)");
    jobs(&mut agent, json!({"op": "send", "text": "y\n"}), "exited with code 0");
}

#[test]
#[ignore = "needs vim and less; run tests/real"]
fn full_screen_programs_come_as_their_screens() {
    let home = Home::new();
    home.write("list", (1..=200).map(|n| format!("row {n}\n")).collect::<String>());
    let mut agent = start(&home, &[], "vim --clean list && less list", "row 1, column 1]\nrow 1\nrow 2\n");
    jobs(&mut agent, json!({"op": "send", "keys": ["Down", "d", "d"]}), "row 2, column 1]\nrow 1\nrow 3\n");
    jobs(&mut agent, json!({"op": "send", "text": "Gonew 界", "keys": ["Escape"]}), "row 200\nnew 界\n");
    enter(&mut agent, ":wq\n", "row 40\nlist");
    assert!(home.read("list").starts_with("row 1\nrow 3\n"));
    assert!(!enter(&mut agent, "G", "new 界\n(END)").contains("row 100"));
    jobs(&mut agent, json!({"op": "send", "text": "q"}), "exited with code 0");
}

#[test]
#[ignore = "needs python3; run tests/real"]
fn a_detached_web_server_answers_after_the_run() {
    let port = free_port();
    let wait = Reply::call("use", json!({"tool": "jobs", "args": {"op": "wait", "id": 1, "port": port}}));
    let serve = bash(&format!("nohup python3 -m http.server {port} --bind 127.0.0.1 & echo $! >pid"));
    let (home, server) = scripted([serve, wait, Reply::text("It is up.")]);
    home.write("page", "still here");
    let run = home.run(&["-p", "go", "--no-title"]);
    // It logs each request to the pipe that omp was reading.
    let fetch = || {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.write_all(b"GET /page HTTP/1.0\r\n\r\n")?;
        let mut page = String::new();
        stream.read_to_string(&mut page).map(|_| page)
    };
    let pages = [fetch(), fetch()];
    let pid = home.read("pid").trim().to_owned();
    assert!(Command::new("kill").arg(&pid).status().unwrap().success());
    wait_until("the server ends", || fetch().is_err());
    assert!(pages.iter().all(|page| page.as_ref().unwrap().ends_with("still here")), "{pages:?}");
    assert!(server.requests()[2].tool_results()[1].contains(&format!("Port {port} is listening.")));
    assert!(run.stderr.contains(&format!("127.0.0.1` (pid {pid}). To end it: kill {pid}")), "{run:?}");
    assert_eq!(run.stdout, "It is up.\n");
}

#[test]
#[ignore = "needs Landlock, namespaces and python3; run tests/real"]
fn the_sandbox_holds_a_terminal_and_its_ports_are_seen() {
    let home = Home::new();
    let mut agent = start(&home, &["--sandbox", "read-only"], "bash --norc", "");
    enter(&mut agent, "touch made\n", "Read-only file system");
    let port = free_port();
    let serve = format!("python3 -m http.server {port} --bind 127.0.0.1\n");
    jobs(&mut agent, json!({"op": "send", "text": serve, "port": port}), &format!("Port {port} is listening."));
    let both = "sleep 300 & nohup tail -f --pid=$PPID /dev/null &";
    agent.does("bash", json!({"command": both}), "outlives this session, and the rest ends");
}

#[test]
#[ignore = "needs Landlock and namespaces; run tests/real"]
fn each_send_to_a_job_outside_the_sandbox_is_asked_about() {
    let open = Reply::call("bash", json!({"command": "sh", "pty": true, "unsandboxed": true}));
    let send = Reply::call("use", json!({"tool": "jobs", "args": {"op": "send", "id": 1, "text": "touch made\n"}}));
    let (home, _server) = scripted([open, send, Reply::text("FINISHED")]);
    let mut terminal = Terminal::open(&home, &["--no-title", "--yolo", "--sandbox", "read-only"]);
    terminal.enter("go", "# Outside the sandbox");
    terminal.wait_for("A number or Enter chooses");
    terminal.press("1");
    terminal.wait_for("# Typed into job 1 (`sh`), outside the sandbox");
    assert!(!home.project.join("made").exists());
}
