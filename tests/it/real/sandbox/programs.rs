//! Builds, kernels, debuggers, language servers, the browser and subagents, in the sandbox.

use super::super::component;
use super::*;

/// Prints `blocked 3` if it can neither write outside, read the secret, nor reach the port.
fn python_probe(listener: &TcpListener) -> String {
    let port = listener.local_addr().unwrap().port();
    format!(
        "import socket
blocked = 0
for attempt in (lambda: open('door/new', 'w'), lambda: print(open('link').read()), lambda: socket.create_connection(('127.0.0.1', {port}))):
    try:
        attempt()
    except OSError:
        blocked += 1
open('inside', 'w').close()
print('blocked', blocked)
"
    )
}

#[test]
#[ignore = "needs Landlock, Python, node, bun, debugpy and LLDB; run tests/real"]
fn kernels_and_debugged_programs_obey_the_rules() {
    let (home, listener) = (home_with_secrets("workspace"), TcpListener::bind("127.0.0.1:0").unwrap());
    home.write("probe.py", python_probe(&listener));
    home.write("probe.c", "#include <stdio.h>\nint main(void) { printf(\"open %d\\n\", !!fopen(\"door/new\", \"w\") + !!fopen(\"link\", \"r\")); }");
    let javascript = "const fs = require('fs'), fails = (f) => { try { f() } catch { return 1 } }
        fails(() => fs.writeFileSync('door/new', '')) + fails(() => fs.readFileSync('link')) + 40";
    let path = std::env::var("PATH").unwrap();
    let with_bun = format!("{}:{path}", component("reference/node_modules/.bin").display());
    let mut agent = Driver::of(&home, omp(&home, &[]).env("PATH", with_bun));
    agent.does("eval", json!({"language": "js", "code": javascript}), "42");
    let mut agent = Driver::of(&home, omp(&home, &[]).env("VIRTUAL_ENV", component("debugpy")));
    agent.does("eval", json!({"language": "js", "code": javascript}), "42");
    agent.does("eval", json!({"language": "py", "code": python_probe(&listener)}), "blocked 3");
    agent.does("debug", json!({"action": "launch", "program": "probe.py"}), "blocked 3");
    allows(&mut agent, &["cc -g probe.c -o probe"]);
    agent.does("debug", json!({"action": "launch", "program": "probe"}), "open 0");
    assert_outside_is_untouched(&home);
}

#[test]
#[ignore = "needs Landlock, clangd and Chromium; run tests/real"]
fn language_servers_and_the_browser_cannot_show_what_is_hidden() {
    let home = home_with_secrets("workspace");
    home.write("../vault/lamp.h", "int light(int level_under_the_stairs);\n");
    home.write("main.c", "#include \"way/lamp.h\"\nint main(void) { return light(1); }\n");
    home.write("compile_flags.txt", "");
    home.write("page.html", "<p>An open page");
    let mut agent = start(&home, &[]);
    agent.does("lsp", json!({"action": "diagnostics", "file": "main.c", "timeout": 80}), "lamp.h");
    agent.does("lsp", json!({"action": "hover", "file": "main.c", "line": 2, "symbol": "light"}), "");
    agent.does("lsp", json!({"action": "symbols", "file": "way/lamp.h"}), "sandbox.denyRead");
    agent.does("browser", json!({"action": "navigate", "url": "page.html"}), "An open page");
    agent.does("browser", json!({"action": "navigate", "url": "deep/private.txt"}), "ERR_ACCESS_DENIED");
    assert!(!agent.last.raw.contains("stairs"));
}

#[test]
#[ignore = "needs Landlock, cargo, npm, pytest and git; run tests/real"]
fn ordinary_builds_tests_and_commits_work() {
    let home = home_with("sandbox: {mode: workspace}");
    fs::remove_dir_all(home.project.join(".git")).unwrap();
    home.write("../.gitconfig", "[user]\nname = a\nemail = a@example.invalid");
    home.write(".gitignore", "target\n__pycache__");
    home.write("Cargo.toml", "[package]\nname = \"lamp\"\nedition = \"2021\"");
    home.write("src/lib.rs", "#[test] fn binds() { std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); }");
    home.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    home.write("lamp.test.js", "require('node:test')('lit', () => {})");
    let pool = "import multiprocessing, pty\ndef test_it(tmp_path):\n    pty.openpty()\n    assert multiprocessing.Pool(2).map(abs, [-1]) == [1]";
    home.write("test_lamp.py", pool);
    let outside = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&home.project).env_clear().envs(home.environment());
        assert!(shell.status().unwrap().success(), "{script}");
    };
    outside("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../linked");
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    let path =
        format!("{}:{}:{}", toolchain.display(), component("editable/bin").display(), std::env::var("PATH").unwrap());
    let mut agent = Driver::of(&home, omp(&home, &[]).env("PATH", path));
    let git =
        "echo 1 >> f && git add -A && git commit -qm more && git switch -qc b$RANDOM && echo 2 >> f && git stash -q";
    allows(&mut agent, &["cargo test -q", "npm install --offline && npm test", "pytest -q", git, "git gc -q"]);
    for folder in ["src", "../linked"] {
        allows(&mut start(&home, &["--cwd", folder]), &["touch g && git add g && git commit -qm g"]);
    }

    // The agent could have written this file.
    home.write("../forged/.git", format!("gitdir: {}", home.project.join(".git/worktrees/linked").display()));
    refuses(&mut start(&home, &["--cwd", "../forged"]), &["touch ~/project/.git/x"]);

    let mut agent = start(&home, &[]);
    agent.says(Reply::call("task", json!({"context": "c", "tasks": [{"name": "A", "task": "t", "isolated": true}]})));
    allows(&mut agent, &["echo child > child.txt"]);
    refuses(&mut agent, &["touch ~/outside/new", "touch ../x"]);
    agent.does("write", json!({"path": "~/outside/new", "content": "x"}), "outside the workspace");
    assert!(agent.says(Reply::text("Done.")).text().contains("Its changes were applied"));
    assert_eq!(home.read("child.txt"), "child\n");
    assert_outside_is_untouched(&home);
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn the_projects_check_runs_in_the_sandbox() {
    let home = home_with("");
    home.configure("sandbox: {mode: workspace}\ncontracts: {verify: 'touch door/new'}");
    let mut agent = start(&home, &[]);
    agent.does("write", json!({"path": "a.py", "content": "x = 1"}), "Wrote");
    assert!(agent.says(Reply::text("Done.")).text().contains("Read-only file system"));
}
