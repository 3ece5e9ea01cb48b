use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::conversation::details::Details;

/// A project whose `./test CODE` prints a summary, and exits with that code.
fn with_tests() -> Fixture {
    let fixture = Fixture::new();
    let script = fixture.folder.path().join("test");
    fs::write(&script, "#!/bin/sh\ncat >/dev/null; echo \"3 passed, $1 failed\"; echo last; exit $1").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    fixture
}

#[tokio::test]
async fn each_check_has_its_own_status_and_counts() {
    let fixture = with_tests();
    for (line, expected) in [
        ("./test 1", "1:1"),
        ("./test 2 2>&1 | tail -1", "2:2"),
        // The bash of macOS is too old for it.
        #[cfg(not(target_os = "macos"))]
        ("./test 1 |& grep -c x; ./test 0", "1:1 0:0"),
        ("./test 1 >/dev/null; echo rc=$?", "1:1"),
        ("./test 1 >log 2>&1; rm log", "1:1"),
        ("out=$(./test 1); true", "1:1"),
        ("(cd . && ./test 1) | tail -1", "1:1"),
        ("./test 1 <<'END' | tail -1\nx\nEND", "1:1"),
        ("set -e; ./test 1; ./test 0", "1:1"),
        ("false && ./test 0; ./test 2 || true", "2:2"),
        ("for code in 0 1 0; do ./test $code >/dev/null; done", "1:1"),
        ("run() { ./test \"$@\"; }; run 1 >/dev/null", "1:?"),
        ("! ./test 1", "1:1"),
        ("./test 0 >/dev/null & wait", "?:?"),
    ] {
        let output = fixture.call(json!({"command": line})).await.unwrap();
        let shown = |number: Option<u64>| number.map_or("?".into(), |number| number.to_string());
        let stages = Details(&output.details).stages().into_iter();
        let found = stages.map(|it| {
            format!("{}:{}", shown(it.exit_code.map(|code| code as u64)), shown(it.tests.map(|it| it.failed)))
        });
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected, "{line}");
    }
}

#[tokio::test]
async fn a_watched_line_prints_and_ends_as_it_does_in_plain_bash() {
    const SHAPES: [&str; 16] = [
        "@ | tail -1",
        "@ 2>&1 | cat; echo ${PIPESTATUS[*]}",
        "@ >/dev/null; echo $?",
        "@ > log; cat log",
        "@ && @",
        "@ || @",
        "@; @ # note",
        "( @ ) | cat",
        "{ @; } >log",
        "if @; then @; else @; fi",
        "x=$(@); echo $? \"$x\"",
        "! @",
        "set -e; @",
        "set -o pipefail; @ | cat",
        "false; ./test $?; @",
        "echo in | @ \\\n  2>/dev/null",
    ];
    let fixture = with_tests();
    let mut random = fastrand::Rng::with_seed(21);
    for _ in 0..120 {
        let shapes: Vec<_> = (0..random.usize(1..4)).map(|_| SHAPES[random.usize(..SHAPES.len())]).collect();
        let mut line = shapes.join("\n");
        while line.contains('@') {
            line = line.replacen('@', &format!("./test {}", random.u8(0..3) / 2), 1);
        }
        let plain = Command::new("bash").args(["-c", &line]).current_dir(&fixture.folder).output().unwrap();
        let output = fixture.call(json!({"command": line})).await.unwrap();
        let text = text_of(&output.content);
        let text = text.split("Command exited").next().unwrap().replace("(no output)", "");
        assert_eq!(text.trim(), String::from_utf8_lossy(&plain.stdout).trim(), "{line}");
        assert_eq!(Details(&output.details).exit_code(), plain.status.code().map(i64::from), "{line}");
    }
}
