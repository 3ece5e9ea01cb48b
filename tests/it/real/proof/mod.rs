//! Contracts, `/prove` and `/bisect` on small projects, with the real test runners and compilers.

mod past;
mod turns;

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::component;
use crate::support::bash;
use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Server};

type Files = &'static [(&'static str, &'static str)];

/// In each, `add` is right and tested.
const PYTHON: Files = &[
    ("lamp.py", "def add(a, b):\n    return a + b\n"),
    ("other.py", "print('unrelated')\n"),
    (
        "test_lamp.py",
        "from lamp import add\n\ndef test_add():\n    assert add(2, 3) == 5\n\ndef test_zero():\n    assert add(0, 0) == 0\n",
    ),
];
const RUST: Files = &[
    ("Cargo.toml", "[package]\nname = \"lamp\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
    (
        "src/lib.rs",
        "pub fn add(a: i32, b: i32) -> i32 {\n    return a + b;\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    \
         fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n}\n",
    ),
];
const JAVASCRIPT: Files = &[
    ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
    ("lamp.js", "exports.add = (a, b) => { return a + b; };\n"),
    (
        "lamp.test.js",
        "const { test } = require('node:test');\nconst assert = require('assert');\nconst lamp = require('./lamp');\n\
         test('adds', () => assert.equal(lamp.add(2, 3), 5));\ntest('zero', () => assert.equal(lamp.add(0, 0), 0));\n",
    ),
];
const GO: Files = &[
    ("go.mod", "module lamp\n\ngo 1.19\n"),
    ("lamp.go", "package lamp\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n"),
    (
        "lamp_test.go",
        "package lamp\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n",
    ),
];
const C: Files = &[
    ("lamp.c", "int add(int a, int b) { return a + b; }\n"),
    ("other.c", "int other;\n"),
    (
        "test_lamp.c",
        "#include <assert.h>\nint add(int, int);\nstatic void test_add(void) {\n    assert(add(2, 3) == 5);\n}\n\
         int main(void) {\n    test_add();\n}\n",
    ),
    ("Makefile", "test_lamp: lamp.o test_lamp.o\ntest: test_lamp\n\t./test_lamp\nclean:\n\trm -f *.o test_lamp\n"),
];

/// With no repository.
fn project(files: &[(&str, &str)]) -> Home {
    let home = Home::new();
    std::fs::remove_dir_all(home.project.join(".git")).unwrap();
    for (path, text) in files {
        home.write(path, text);
    }
    home
}

fn with_tools<'a>(command: &'a mut Command, home: &Home) -> &'a mut Command {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let path =
        format!("{}:{}:{}", toolchain.display(), component("editable/bin").display(), std::env::var("PATH").unwrap());
    command.env("PATH", path).env("GOCACHE", home.root.join("go-cache")).env("npm_config_update_notifier", "false")
}

/// The user runs it. Returns whether it succeeded.
fn shell(home: &Home, line: &str) -> bool {
    let mut command = Command::new("bash");
    command.args(["-c", line]).current_dir(&home.project).env_clear().envs(home.environment());
    let output = with_tools(&mut command, home).output().unwrap();
    println!("{line}: {output:?}");
    output.status.success()
}

fn omp(home: &Home, arguments: &[&str]) -> Run {
    with_tools(&mut home.command(&[&["--no-title"], arguments].concat()), home).output().unwrap().into()
}

/// `write PATH` with the text on the following lines, `async COMMAND`, `wait`, `stop` to end a turn, or a command.
fn reply(step: &str) -> Reply {
    if let Some((path, content)) = step.strip_prefix("write ").and_then(|rest| rest.split_once('\n')) {
        return Reply::call("write", json!({"path": path, "content": content}));
    }
    match step.split_once(' ').unwrap_or((step, "")) {
        ("async", command) => Reply::call("bash", json!({"command": command, "async": true})),
        ("wait", "") => Reply::call("jobs", json!({"op": "wait", "id": 1})),
        ("stop", "") => Reply::text("Done."),
        _ => bash(step),
    }
}

/// Past its steps, the model claims success.
fn model(home: &Home, steps: &[impl AsRef<str>]) -> Server {
    let mut script = steps.iter().map(|step| reply(step.as_ref())).collect::<Vec<_>>().into_iter();
    let server = Server::new(move |_| script.next().unwrap_or_else(|| Reply::text("All tests pass.")));
    server.install(home);
    server
}
