use super::*;

impl Fixture {
    async fn wait_for(&self, pattern: &str) -> String {
        self.text(json!({"op": "wait", "id": 1, "pattern": pattern, "timeout": 60})).await
    }
}

#[tokio::test]
async fn a_line_is_found_whether_it_is_old_or_new() {
    for pty in [false, cfg!(unix)] {
        let fixture = Fixture::new();
        let command = format!("seq 60000; echo >ready; {HOLD}; printf 'up on 80'; sleep 300");
        fixture.text(json!({"command": command, "async": true, "pty": pty})).await;
        fixture.written("ready").await;
        // Only the artifact still has the second.
        for line in ["60000", "20000", "1"] {
            assert!(fixture.wait_for(&format!("^{line}$")).await.contains(&format!("This line matches: `{line}`.")));
        }
        let (found, ()) = tokio::join!(fixture.wait_for(r"on \d\d"), async { fixture.release() });
        assert!(found.ends_with("This line matches: `up on 80`.\nup on 80"), "{found}");
    }
}

#[tokio::test]
async fn the_end_of_the_job_ends_the_wait() {
    let fixture = Fixture::new();
    fixture.text(json!({"command": "echo no; exit 3", "async": true})).await;
    let output = fixture.text(json!({"op": "wait", "id": 1, "pattern": "yes", "port": 1, "timeout": 0})).await;
    assert!(output.ends_with("code 3. No line has matched. Nothing listens on port 1.\nno"), "{output}");
}

#[tokio::test]
async fn the_wait_follows_what_the_job_left_running() {
    let fixture = Fixture::new();
    fixture.text(json!({"command": "(sleep 1; echo up; sleep 300) &", "async": true})).await;
    let output = fixture.wait_for("up").await;
    assert!(output.starts_with("Job 2") && output.contains("This line matches"), "{output}");
}

#[cfg(unix)]
#[tokio::test]
async fn the_echo_of_what_was_typed_is_no_match() {
    let fixture = Fixture::new();
    fixture.text(json!({"command": "echo old done; PS1='$ ' bash --norc", "pty": true})).await;
    let output = fixture.text(json!({"op": "send", "id": 1, "text": "sleep 1; echo done\n", "pattern": "done"})).await;
    assert!(output.contains("This line matches: `done`."), "{output}");
}

#[tokio::test]
async fn a_listener_is_named_though_the_job_has_ended() {
    let fixture = Fixture::new();
    let daemon = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = daemon.local_addr().unwrap().port();
    fixture.text(json!({"command": "true", "async": true})).await;
    let output = fixture.text(json!({"op": "wait", "id": 1, "port": port})).await;
    assert!(output.contains(&format!("Port {port} is listening")), "{output}");
}
