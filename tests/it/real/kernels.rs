//! The `eval` tool and `$ code`, with real Python, bun and node.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use super::component;
use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::{Api, Reply, Request, Server};
use crate::support::terminal::Terminal;

fn py(code: &str) -> Value {
    json!({"language": "py", "code": code})
}

fn js(code: &str) -> Value {
    json!({"language": "js", "code": code})
}

fn with(mut cell: Value, name: &str, value: impl Into<Value>) -> Value {
    cell[name] = value.into();
    cell
}

fn call(cell: &Value) -> Reply {
    Reply::call("use", json!({"tool": "eval", "args": cell}))
}

/// Runs the cells in one session, and returns its last request. In an expected result, `…` stands for any text.
fn check(home: &Home, path: Option<&str>, cells: &[(Value, &str)]) -> Request {
    let server = Server::replying(cells.iter().map(|(cell, _)| call(cell)).chain([Reply::text("ok")]));
    server.install(home);
    let mut command = home.command(&["-p", "--model", Api::Messages.model(), "go"]);
    let output = command.envs(path.map(|path| ("PATH", path))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let last = server.requests().pop().unwrap();
    let results = last.tool_results();
    assert_eq!(results.len(), cells.len());
    let mut wrong = String::new();
    for ((cell, expected), result) in cells.iter().zip(results) {
        let pattern = format!("(?s)^{}$", regex::escape(expected).replace('…', ".*"));
        if !regex::Regex::new(&pattern).unwrap().is_match(&result) {
            wrong += &format!("{cell}\nexpected: {expected}\ngot: {result:.1000}\n\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    last
}

fn wait_until_ended(pids: &str) {
    for pid in pids.split_whitespace() {
        wait_until("the kernel's processes end", || {
            let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
            matches!(state.trim_ascii().first(), None | Some(b'Z'))
        });
    }
}

#[test]
#[ignore = "needs Python"]
fn python_keeps_its_state_through_errors_and_time_outs() {
    let home = Home::new();
    home.write("mine.py", "answer = 42");
    home.write("base64.py", "raise SystemExit('not for the runner')");
    let kept = "…KeyboardInterrupt\n\nThe cell timed out after 0.5 s. The kernel's state is kept.";
    let cells = [
        (py("import os, time, mine\nx = mine.answer"), "(no output)"),
        (py("def f():\n    return x / 0\nprint('界')\nstr(x)"), "界\n'42'"),
        (
            py("\nf()"),
            "Traceback (most recent call last):\n  File \"<cell 3>\", line 2, in <module>\n    f()…\"<cell 2>\", line 2, in f\n    return x / 0…ZeroDivisionError…",
        ),
        (py("x = = 1"), "  File \"<cell 4>\", line 1…SyntaxError…"),
        (py("import asyncio\ny = await asyncio.sleep(0, 1)\nawait asyncio.sleep(0, x + y)"), "43"),
        (py("display('a', {'b': 1}); x;"), "a\n{'b': 1}"),
        (
            py("print(1); os.system('echo 2 >&2; cat'); os.write(1, b'{\"ok\": true}\\xff\\n'); 3"),
            "1\n2\n{\"ok\": true}\u{fffd}\n3",
        ),
        (py("input()"), "…EOFError…"),
        (py("raise SystemExit(3)"), "…SystemExit: 3"),
        (with(py("x += 1\nwhile True: pass"), "timeout", 0.5), kept),
        (with(py("await asyncio.sleep(600)"), "timeout", 0.5), kept),
        (with(py("try: time.sleep(600)\nexcept: time.sleep(600)"), "timeout", 0.5), kept),
        (with(py("x"), "timeout", 0), "43"),
        (
            py("for i in range(200000): print('row', i)"),
            "row 0\n…bytes omitted…The whole output is artifact://0]…row 199999",
        ),
        (py("import pickle\nclass P: pass\ntype(pickle.loads(pickle.dumps(P()))) is P"), "True"),
        (with(py("'x' in dir()"), "reset", true), "False"),
        (json!({"language": "ruby", "code": "1"}), "Invalid arguments: language…"),
    ];
    assert!(check(&home, None, &cells).text().len() < 80_000);
}

#[test]
#[ignore = "needs Python"]
fn a_lost_kernel_is_replaced_and_leaves_no_process() {
    let home = Home::new();
    let child = "import os, signal, subprocess, time\nchild = subprocess.Popen(['sleep', '600'])\n\
        print(os.getpid(), child.pid, file=open('pids', 'a'), flush=True)\n";
    let cells = [
        (
            py(&format!("{child}print('bye'); os._exit(7)")),
            "bye\n\nThe Python kernel exited with code 7. Its state is lost…",
        ),
        (py(&format!("{child}signal.signal(signal.SIGINT, signal.SIG_IGN);")), "(no output)"),
        (
            with(py("time.sleep(600)"), "timeout", 0.5),
            "The cell timed out after 0.5 s. The Python kernel had to be ended. Its state is lost…",
        ),
        (py(&format!("{child}open('kernel', 'w').write(str(os.getpid()));")), "(no output)"),
        (
            js("const pid = fs.readFileSync('kernel', 'utf8'); process.kill(+pid, 'SIGKILL')\n\
            while (!fs.readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z')); fs.appendFileSync('pids', `${process.pid}\\n`)"),
            "(no output)",
        ),
        (
            py(&format!("{child}1")),
            "The Python kernel was killed by signal 9 after the last cell. Its state is lost…\n\n1",
        ),
    ];
    check(&home, None, &cells);
    assert_eq!(home.read("pids").split_whitespace().count(), 9);
    wait_until_ended(&home.read("pids"));
}

#[test]
#[ignore = "needs matplotlib"]
fn the_projects_environment_draws_plots() {
    let home = Home::new();
    symlink(component("plots"), home.project.join(".venv")).unwrap();
    let cells = [
        (py("import shutil; shutil.which('pip')"), "'…/.venv/bin/pip'"),
        (with(py("import matplotlib.pyplot as plt\nplt.plot([1, 2]);"), "timeout", 0), "…"),
        (py("for n in (1, 2):\n    plt.plot([0, n]); plt.show()"), "(2 images)…"),
        (py("figure, _ = plt.subplots()\nfigure"), "(1 image)…"),
        (py("from PIL import Image\nImage.new('RGB', (9000, 90))"), "(1 image)…"),
        (py("display(b'\\x89PNG and no more')"), "An image was left out: …"),
    ];
    assert_eq!(check(&home, None, &cells).images(), 5);
}

#[test]
#[ignore = "needs Python"]
fn settings_choose_the_interpreter_and_the_languages() {
    let home = Home::new();
    home.configure("python: {interpreter: /bin/false}\neval: {js: false}\n");
    let cells = [
        (py("1"), "The Python kernel did not start. /bin/false exited with code 1…"),
        (js("1"), "JavaScript is switched off by the eval.js setting."),
    ];
    check(&home, None, &cells);
}

fn check_javascript(path: Option<&str>, is_bun: &str) {
    let home = Home::new();
    home.write("node_modules/old/index.js", "module.exports = {n: 1}");
    home.write("node_modules/new/package.json", r#"{"type": "module", "exports": "./main.js"}"#);
    home.write("node_modules/new/main.js", "export default 2; export const m = 3");
    home.write("local.mjs", "export const k = 4");
    home.write("dot.png", crate::support::png(8, 8));
    let cells = [
        (js("'bun' in process.versions"), is_bun),
        (
            js("const a = 1, {b, c: [d = 3], ...e} = await {b: 2, c: [], z: 4} // note\nlet u\nclass K { v = a }"),
            "(no output)",
        ),
        (
            js(
                "console.log(sum())\nfunction sum() { return a + b + d + one() }\nfunction one() { return 1 }\n[e, u, new K().v]",
            ),
            "7\n[ { z: 4 }, undefined, 1 ]",
        ),
        (js("const a = 10; let e; function one() { return 0 }; class K {}; `${sum()} ${e}`;"), "'15 undefined'"),
        (
            js(
                "import two, {\n  m as three,\n} from 'new'\nimport * as local from './local.mjs'\nimport 'old'\nexport const crypto = require('old').n",
            ),
            "(no output)",
        ),
        (js("[crypto, two, three, local.k, (await import('new')).m]"), "[ 1, 2, 3, 4, 3 ]"),
        (
            js("import {\n  m\n} from 'new'\nfunction fail() {\n  throw new RangeError('no')\n}\nfail(); 1"),
            "RangeError: no\n  at <cell 7>, line 5, in fail: throw new RangeError('no')\n  at <cell 7>, line 7: fail(); 1",
        ),
        (js("1\nlet x = = 2"), "SyntaxError: …<cell 8>, line 2: let x = = 2"),
        (js("import {absent} from 'new'"), "SyntaxError: The module has no export named 'absent'…"),
        (js("Promise.reject(new Error('stray')); 1"), "1\nError: stray…"),
        (
            js(
                "console.error(1); require('child_process').execSync('echo 2; cat', {stdio: 'inherit'}); process.stdout.write('3\\n'); '\u{2028}'.length",
            ),
            "1\n2\n3\n1",
        ),
        (js("for (let i = 0; i < 200000; i++) console.log('row', i)"), "row 0\n…artifact://0]…row 199999"),
        (js("display(require('fs').readFileSync('dot.png'))"), "(1 image)…"),
        (with(js("while (true) {}"), "timeout", 0.5), "…The cell timed out after 0.5 s. The kernel's state is kept."),
        (js("a"), "10"),
        (
            with(js("await new Promise(() => {})"), "timeout", 0.5),
            "The cell timed out after 0.5 s. The JavaScript kernel had to be ended. Its state is lost…",
        ),
        (js("typeof a"), "'undefined'"),
        (js("process.exit(4)"), "The JavaScript kernel exited with code 4.…"),
    ];
    assert_eq!(check(&home, path, &cells).images(), 1);
}

#[test]
#[ignore = "needs node"]
fn javascript_runs_in_node() {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let without_bun = std::env::join_paths(folders.iter().filter(|folder| !folder.join("bun").exists())).unwrap();
    check_javascript(without_bun.to_str(), "false");
}

#[test]
#[ignore = "needs bun"]
fn javascript_prefers_bun() {
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), component("reference/node_modules/.bin").display());
    check_javascript(Some(&path), "true");
}

#[test]
#[ignore = "needs Python"]
fn the_user_shares_the_python_kernel() {
    let (home, server) =
        scripted([call(&py("shared + hidden")), Reply::text("First answer"), Reply::text("Second answer")]);
    let mut terminal = Terminal::open(&home, &["--model", Api::Messages.model()]);
    terminal.enter("$ shared = 1000; shared + 234", "1234");
    terminal.enter("$$ hidden = 7000; hidden + 777", "7777");
    terminal.enter("$ import time; print('wait' + 'ing'); time.sleep(600)", "waiting");
    terminal.press("\x1b");
    terminal.wait_for("state is kept");
    terminal.enter("$HOME is unset", "First answer");
    terminal.press("/exit\r");
    terminal.exits_cleanly();
    assert_eq!(server.requests().iter().flat_map(Request::tool_results).next().unwrap(), "8000");

    let entries = home.entries();
    let runs: Vec<_> =
        entries.iter().map(|entry| &entry["message"]).filter(|run| run["role"] == "pythonExecution").collect();
    assert_eq!((&runs[0]["code"], &runs[0]["output"]), (&json!("shared = 1000; shared + 234"), &json!("1234")));
    assert!(runs[1]["excludeFromContext"] == true && runs[2]["cancelled"] == true);

    home.run(&["-p", "--continue", "--model", Api::Messages.model(), "again"]).succeeds();
    let sent = server.requests().pop().unwrap().text();
    assert!(sent.contains("shared + 234\nOutput:\n1234") && sent.contains("$HOME is unset") && !sent.contains("7777"));
}
