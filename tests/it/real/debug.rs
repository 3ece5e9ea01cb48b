//! The `debug` tool with real debugpy, LLDB and Delve.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use super::component;
use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::{Api, Reply, Request, Server};
use crate::support::terminal::Terminal;

const PYTHON: &str = "def share(total, people):
    parts = [total, people]
    each = total // people
    return each

for people in (3, 2, 1, 0):
    print('größe', share(12, people))
";
const PYTHON_LOOP: &str = "import os, time
open('started', 'w').close()
while not os.path.exists('go'):
    time.sleep(0.02)
while True:
    time.sleep(0.02)
";
const C: &str = r#"#include <stdio.h>
#include <unistd.h>
struct point { int x, y; };
int twice(int n) {
    int result = n * 2;
    return result;
}
int main(int argc, char **argv) {
    struct point p = {3, 4};
    for (int i = 0; i < 5; i++)
        p.x += twice(i);
    printf("x is %d\n", p.x);
    while (argc > 1) {
        usleep(20000);
        if (access("go", F_OK) == 0) return 7;
    }
    return *(volatile int *)0;
}
"#;
const GO: &str = r#"package main

import "fmt"

func main() {
	total := 20
	total += 22
	fmt.Println("total", total)
	panic("too much")
}
"#;

/// Killed if a test fails before its end.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A run of omp in which the test plays the model, one call at a time.
struct Agent<'a> {
    omp: Running,
    replies: mpsc::Sender<Reply>,
    requests: mpsc::Receiver<Request>,
    _server: Server,
    home: &'a Home,
}

impl<'a> Agent<'a> {
    fn start(home: &'a Home) -> Self {
        let ((replies, script), (asked, requests)) = (mpsc::channel(), mpsc::channel());
        let server = Server::new(move |request| {
            let _ = asked.send(request.clone());
            script.recv().unwrap_or_else(|_| Reply::text("gone"))
        });
        server.install(home);
        let mut command = home.command(&["-p", "--model", Api::Messages.model(), "go"]);
        let omp = Running(command.stderr(Stdio::inherit()).spawn().unwrap());
        requests.recv_timeout(Duration::from_secs(60)).unwrap();
        Self { omp, replies, requests, _server: server, home }
    }

    #[track_caller]
    fn expect(&self, args: Value, expected: &[&str]) -> String {
        self.replies.send(Reply::call("use", json!({"tool": "debug", "args": args}))).unwrap();
        let result = self.requests.recv_timeout(Duration::from_secs(180)).unwrap().tool_results().pop().unwrap();
        println!("> {args}\n{result}");
        for part in expected {
            assert!(result.contains(part), "expected {part:?} in {result}");
        }
        result
    }

    #[track_caller]
    fn act(&self, action: &str, expected: &[&str]) -> String {
        self.expect(json!({"action": action}), expected)
    }

    /// Those that omp has started and that still run, with their command lines.
    fn processes(&self) -> Vec<(i32, String)> {
        let mark = format!("HOME={}\0", self.home.root.display());
        let read = |entry: fs::DirEntry| {
            fs::read_to_string(entry.path().join("environ")).ok().filter(|variables| variables.contains(&mark))?;
            Some((entry.file_name().to_str()?.parse().ok()?, fs::read_to_string(entry.path().join("cmdline")).ok()?))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect()
    }

    fn finish(mut self) {
        self.replies.send(Reply::text("done")).unwrap();
        assert!(self.omp.0.wait().unwrap().success());
        wait_until("no process is left", || self.processes().is_empty());
    }
}

/// The number after `label` on the first line that holds `name`.
fn number(result: &str, name: &str, label: &str) -> i64 {
    let rest = result.lines().find(|line| line.contains(name)).unwrap().split_once(label).unwrap().1;
    rest.split([']', ':']).next().unwrap().parse().unwrap()
}

fn with_debugpy(home: &Home) {
    symlink(component("debugpy"), home.project.join(".venv")).unwrap();
    home.write("share.py", PYTHON);
    home.write("loop.py", PYTHON_LOOP);
}

fn with_c_program() -> Home {
    let home = Home::new();
    home.write("main.c", C);
    let built = Command::new("cc").args(["-g", "main.c", "-o", "main"]).current_dir(&home.project).status();
    assert!(built.unwrap().success());
    home
}

#[test]
#[ignore = "needs debugpy"]
fn debugpy_breaks_steps_and_shows_variables() {
    let home = Home::new();
    with_debugpy(&home);
    let agent = Agent::start(&home);
    agent.act("continue", &["Nothing is being debugged"]);
    agent.expect(json!({"action": "launch", "program": "shore.py"}), &["does not exist"]);
    let place = json!({"action": "set_breakpoint", "file": "share.py", "line": 3, "condition": "people == 2"});
    agent.expect(place, &["next launch", "share.py:3 if people == 2"]);
    let shown = ["Stopped (breakpoint) in share at share.py:3", ">3|     each =", "people: int = 2"];
    let stop = agent.expect(json!({"action": "launch", "program": "share.py"}), &shown);
    agent.expect(json!({"action": "variables", "variable_ref": number(&stop, "parts:", "[ref ")}), &["0: int = 12"]);
    agent.act("step_over", &["share.py:4", "each: int = 6"]);
    agent.expect(json!({"action": "evaluate", "expression": "each * 7"}), &["42"]);
    agent.expect(json!({"action": "evaluate", "expression": "missing"}), &["NameError"]);
    agent.act("threads", &["MainThread (current)"]);
    let caller = number(&agent.act("stack_trace", &["<module> at share.py:7"]), "<module>", "frame ");
    let prefix = json!({"action": "evaluate", "expression": "__import__('sys').prefix", "frame_id": caller});
    agent.expect(prefix, &["project/.venv"]);
    agent.act("scopes", &["Locals [ref", "Globals [ref"]);
    agent.act("step_out", &["in <module> at share.py:7"]);
    agent.expect(json!({"action": "remove_breakpoint", "file": "share.py", "line": 3}), &["no breakpoints"]);
    agent.act("continue", &["exception, ZeroDivisionError", "people: int = 0"]);
    agent.act("continue", &["exited with code 1"]);
    agent.act("output", &["größe 4\ngröße 6\ngröße 12"]);

    agent.expect(json!({"action": "launch", "program": "share.py", "stop_on_entry": true}), &["(entry)", ">1|"]);
    agent.expect(json!({"action": "set_breakpoint", "function": "share"}), &["function share"]);
    agent.act("continue", &["in share at share.py", "people: int = 3"]);
    agent.finish();
}

#[test]
#[ignore = "needs debugpy"]
fn a_running_program_is_paused_and_a_dead_adapter_is_reported() {
    let home = Home::new();
    with_debugpy(&home);
    let agent = Agent::start(&home);
    agent.expect(json!({"action": "launch", "program": "loop.py", "timeout": 1}), &["still running"]);
    wait_until("it runs", || home.project.join("started").exists());
    agent.act("step_over", &["is running"]);
    agent.act("pause", &["Stopped (pause)", "loop.py"]);
    agent.act("terminate", &["was ended"]);
    wait_until("it ends", || agent.processes().iter().all(|(_, command)| !command.contains("debugpy")));

    agent.expect(json!({"action": "launch", "program": "loop.py", "stop_on_entry": true}), &["(entry)"]);
    let (adapter, _) = agent.processes().into_iter().find(|(_, command)| command.contains("/adapter\0")).unwrap();
    // SAFETY: no memory is involved, and the process is a child of this test's omp.
    unsafe { libc::kill(adapter, libc::SIGKILL) };
    agent.act("continue", &["adapter is gone"]);
    wait_until("it ends", || agent.processes().iter().all(|(_, command)| !command.contains("debugpy")));
    agent.finish();
}

#[test]
#[ignore = "needs debugpy"]
fn attaching_to_a_port_leaves_the_program_running() {
    let home = Home::new();
    with_debugpy(&home);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut python = Command::new(component("debugpy").join("bin/python"));
    python.args(["-m", "debugpy", "--listen", &format!("127.0.0.1:{port}"), "loop.py"]).current_dir(&home.project);
    let mut program = Running(python.env_clear().stderr(Stdio::null()).spawn().unwrap());
    wait_until("it runs", || home.project.join("started").exists());
    let agent = Agent::start(&home);
    agent.expect(json!({"action": "attach", "port": port}), &["Attached with debugpy", "running"]);
    agent.expect(json!({"action": "set_breakpoint", "file": "loop.py", "line": 6}), &["loop.py:6"]);
    home.write("go", "");
    agent.act("continue", &["Stopped (breakpoint)", "loop.py:6"]);
    agent.act("terminate", &["Detached"]);
    agent.finish();
    assert!(program.0.try_wait().unwrap().is_none());
}

#[test]
#[ignore = "needs debugpy and gdb"]
fn a_python_process_is_attached_to_by_its_id() {
    let home = Home::new();
    with_debugpy(&home);
    let mut python = Command::new(component("debugpy").join("bin/python"));
    python.arg("loop.py").current_dir(&home.project).env_clear().stderr(Stdio::null());
    let mut program = Running(python.spawn().unwrap());
    wait_until("it runs", || home.project.join("started").exists());
    home.run(&["trust"]).succeeds();
    let agent = Agent::start(&home);
    let attach = json!({"action": "attach", "pid": program.0.id(), "stop_on_entry": true});
    agent.expect(attach, &["Attached with debugpy", "Stopped (pause)", "loop.py"]);
    agent.act("terminate", &["Detached"]);
    agent.finish();
    assert!(program.0.try_wait().unwrap().is_none());
}

#[test]
#[ignore = "needs debugpy"]
fn escape_ends_the_wait_and_keeps_the_session() {
    let call = |args| Reply::call("debug", args);
    let (home, server) = scripted([
        call(json!({"action": "launch", "program": "loop.py", "stop_on_entry": true})),
        call(json!({"action": "continue", "timeout": 300})),
        call(json!({"action": "pause"})),
        Reply::text("All done"),
    ]);
    with_debugpy(&home);
    let mut terminal = Terminal::open(&home, &["--model", Api::Messages.model(), "go"]);
    wait_until("it runs", || home.project.join("started").exists());
    terminal.press("\x1b");
    terminal.wait_for("✗ debug");
    terminal.enter("go on", "All done");
    assert!(server.requests().last().unwrap().tool_results().pop().unwrap().contains("Stopped (pause)"));
}

#[test]
#[ignore = "needs LLDB"]
fn lldb_breaks_steps_and_shows_variables() {
    let home = with_c_program();
    let agent = Agent::start(&home);
    agent.expect(json!({"action": "launch", "program": "main.c"}), &["launch the binary"]);
    agent.expect(json!({"action": "set_breakpoint", "file": "main.c", "line": 11, "condition": "i == 3"}), &[]);
    agent.expect(json!({"action": "set_breakpoint", "function": "absent"}), &[]);
    let shown = ["function absent (unverified", "Stopped (breakpoint) in main at main.c:11", "i: int = 3"];
    let stop = agent.expect(json!({"action": "launch", "program": "main"}), &shown);
    agent.expect(json!({"action": "variables", "variable_ref": number(&stop, " p:", "[ref ")}), &["x: int = 9"]);
    agent.act("step_in", &["in twice at main.c:5", "Called from main at main.c:11\n"]);
    agent.act("step_over", &[">6|", "result: int = 6"]);
    agent.expect(json!({"action": "evaluate", "expression": "result * 7"}), &["42"]);
    agent.act("continue", &["SIGSEGV", "main.c:17"]);
    agent.act("terminate", &["was ended"]);
    agent.act("output", &["x is 23"]);
    agent.expect(json!({"action": "launch", "program": "main", "stop_on_entry": true}), &["Stopped"]);
    agent.finish();
}

#[test]
#[ignore = "needs LLDB"]
fn an_attached_process_survives_terminate_and_the_end_of_omp() {
    let home = with_c_program();
    let mut command = Command::new(home.project.join("main"));
    let mut program = Running(command.arg("wait").current_dir(&home.project).stdout(Stdio::null()).spawn().unwrap());
    let (agent, attach) = (Agent::start(&home), json!({"action": "attach", "pid": program.0.id()}));
    agent.expect(attach.clone(), &["Attached with lldb-dap"]);
    agent.act("pause", &["Stopped (pause)", "main at main.c", "argc: int = 2"]);
    agent.act("terminate", &["Detached"]);
    agent.expect(json!({"action": "set_breakpoint", "file": "main.c", "line": 15}), &[]);
    agent.expect(attach, &["Stopped (breakpoint) in main at main.c:15"]);
    agent.finish();
    home.write("go", "");
    wait_until("it ends by itself", || program.0.try_wait().unwrap().is_some());
    assert_eq!(program.0.wait().unwrap().code(), Some(7));
}

#[test]
#[ignore = "needs Delve and Go"]
fn delve_calls_back_or_listens_as_configured() {
    let home = Home::new();
    home.write("go.mod", "module example\n\ngo 1.19\n");
    home.write("main.go", GO);
    let adapters = json!({"adapters": {
        "dlv": {"launchDefaults": {"buildFlags": "-buildvcs=false"}},
        "listening": {
            "command": "dlv", "args": ["dap", "--listen=127.0.0.1:${port}"], "connectMode": "tcp",
            "launchDefaults": {"mode": "debug", "buildFlags": "-buildvcs=false"},
        },
        "broken": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 3"]},
    }});
    home.write(home.agent.join("dap.json"), adapters.to_string());
    let agent = Agent::start(&home);
    agent.expect(json!({"action": "launch", "program": "main.go", "adapter": "broken"}), &["could not", "no licence"]);
    agent.expect(json!({"action": "set_breakpoint", "file": "main.go", "line": 7}), &[]);
    agent.expect(
        json!({"action": "launch", "program": ".", "timeout": 170}),
        &["with dlv", "main.go:7", "total: int = 20"],
    );
    agent.act("step_over", &["main.go:8", "total: int = 42"]);
    agent.act("continue", &["too much", ">9|"]);
    agent.act("output", &["total 42"]);
    let again = json!({"action": "launch", "program": "main.go", "adapter": "listening", "timeout": 170});
    agent.expect(again, &["earlier session is over", "main.go:7"]);
    agent.finish();
}
