use super::*;

/// Like node, it wipes out the trace that `nohup` leaves. It lives as long as the fixture's folder.
const SERVER: &str = r#"#!/usr/bin/env -S --default-signal=HUP sh
echo $$ >"$1"
while [ -e server ]; do [ -e go ] && echo noise && echo >"$1.wrote"; sleep 0.05; done
"#;

fn with_server() -> Fixture {
    let fixture = Fixture::new();
    // Written by another process, so that no child of another test inherits it while it is open.
    let script = r#"printf %s "$0" >server; chmod +x server"#;
    assert!(Command::new("sh").args(["-c", script, SERVER]).current_dir(&fixture.folder).status().unwrap().success());
    fixture
}

/// Runs a command that starts `./server kept`, and perhaps `./server plain`, and then ends the session.
async fn keeps_only_the_detached(args: Value) -> String {
    let fixture = with_server();
    let result = fixture.text(args.clone()).await;
    let kept = fixture.written("kept").await;
    let has_plain = args["command"].as_str().unwrap().contains("plain");
    let plain = if has_plain { Some(fixture.written("plain").await) } else { None };
    let Fixture { shell, folder, .. } = fixture;
    drop(shell);
    until(|| plain.as_ref().is_none_or(|plain| !is_running(plain))).await;
    // The later writes come after our end of the pipe is closed.
    fs::write(folder.path().join("go"), "").unwrap();
    for _ in 0..3 {
        until(|| fs::remove_file(folder.path().join("kept.wrote")).is_ok()).await;
    }
    let is_named = |sentence: &String| sentence.split_once("kill ").unwrap().1.split(' ').any(|pid| pid == kept);
    assert!(left_running().iter().any(is_named), "{args}");
    result
}

#[tokio::test]
async fn what_is_detached_outlives_the_session_and_can_still_write() {
    for command in [
        "nohup ./server kept &",
        "cd . && ./server kept & disown",
        "setsid ./server kept &",
        "setsid -f ./server kept >log 2>&1",
        "bash -c 'nohup ./server kept | cat &'",
        "echo 'nohup ./server kept &' >start; chmod +x start; ./start",
        "echo 'nohup sh server kept &' >inner; echo 'sh inner' >outer; sh outer",
    ] {
        let result = keeps_only_the_detached(json!({"command": command})).await;
        assert!(result.contains("so it outlives this session"), "{command}: {result}");
    }
    keeps_only_the_detached(json!({"command": "nohup ./server kept &", "async": true})).await;
    keeps_only_the_detached(json!({"command": "./server kept & disown; sleep 0.2", "pty": true})).await;
}

#[tokio::test]
async fn a_plain_job_beside_it_still_ends() {
    for command in [
        "./server plain & nohup ./server kept | cat | cat &",
        "./server kept & pid=$!; (trap '' TERM; ./server plain; :) & disown $pid",
        "setsid ./server kept & ./server plain &",
        "nohup ./server kept <<END &\ninput\nEND\n./server plain &",
    ] {
        let result = keeps_only_the_detached(json!({"command": command})).await;
        assert!(result.contains("and the rest ends with it"), "{command}: {result}");
    }
}

#[tokio::test]
async fn a_detached_job_can_be_read_and_cancelled() {
    let fixture = with_server();
    fixture.bash("nohup ./server kept &").await;
    assert!(!fixture.shell.has_running_jobs());
    fixture.release();
    assert!(fixture.text(json!({"op": "wait", "id": 1, "pattern": "noise"})).await.contains("is detached"));
    fixture.text(json!({"op": "cancel", "id": 1})).await;
    let pid = fixture.written("kept").await;
    until(|| !is_running(&pid)).await;
}

#[tokio::test]
async fn other_jobs_say_that_they_end_with_the_session() {
    let fixture = Fixture::new();
    for args in [json!({"command": "sleep 300 & echo nohup"}), json!({"command": "sleep 300", "async": true})] {
        assert!(fixture.text(args).await.contains("It ends with this session"));
    }
}
