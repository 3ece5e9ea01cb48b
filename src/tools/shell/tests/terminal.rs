use super::*;

impl Fixture {
    async fn on_terminal(&self, command: &str) -> String {
        self.text(json!({"command": command, "pty": true, "timeout": 60})).await
    }

    async fn send(&self, text: &str) -> String {
        self.text(json!({"op": "send", "id": 1, "text": text, "timeout": 60})).await
    }
}

#[tokio::test]
async fn a_command_that_asks_nothing_ends_as_any_other() {
    let fixture = Fixture::new();
    let command = r"test -t 0 -a -t 1 -a -t 2 && stty size </dev/tty; printf '\e[31ma\e[m\n'; exit 7";
    assert_eq!(fixture.on_terminal(command).await, "40 160\na\n\nCommand exited with code 7.");
    assert_eq!(fixture.text(json!({"op": "list"})).await, "There are no jobs.");
    let output = fixture.on_terminal("seq 30000").await;
    assert!(output.len() < 52_000 && output.contains("artifact://0") && output.ends_with("\n30000"), "{output}");
    assert!(fixture.artifact() == (1..=30000).map(|n| format!("{n}\n")).collect::<String>().as_bytes());
}

#[tokio::test]
async fn prompts_are_answered_and_a_missing_newline_is_named() {
    let mut fixture = Fixture::new();
    let first = fixture.on_terminal(r#"read -p 'Name: ' a; read -sp 'Word: ' b; echo; echo "$a ${#b}""#).await;
    assert!(first.starts_with("Name: \n\nJob 1 is waiting for input.") && first.contains(r#""op":"send""#), "{first}");
    assert!(fixture.send("Ada").await.contains("did not end in a newline"));
    assert!(fixture.send("\n").await.ends_with("is waiting for input.\nWord: "));
    assert!(fixture.send("open\n").await.ends_with("exited with code 0.\nAda 4"));
    assert!(fixture.notes.try_recv().is_err());
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn silence_behind_half_a_line_is_no_prompt() {
    let fixture = Fixture::new();
    let command = "printf 'Compiling: '; sleep 3; read < <(sleep 1; echo); echo done";
    assert_eq!(fixture.on_terminal(command).await, "Compiling: done");
    // Nor does a prompt need any text.
    assert!(fixture.on_terminal("cat").await.starts_with("Job 1 is waiting for input."));
}

#[tokio::test]
async fn text_arrives_exactly_and_keys_follow_it() {
    let fixture = Fixture::new();
    fixture.on_terminal("stty raw -echo; printf '> '; head -c 7 >got; stty sane; read -p 'more: '").await;
    fixture.text(json!({"op": "send", "id": 1, "text": "\u{3}\n", "keys": ["Up", "Enter", "Ctrl+D"]})).await;
    assert_eq!(fs::read(fixture.folder.path().join("got")).unwrap(), b"\x03\n\x1b[A\r\x04");
    let long = fixture.call(json!({"op": "send", "id": 1, "text": "a".repeat(5000)})).await.unwrap_err();
    assert!(long.to_string().starts_with("Nothing was typed"), "{long}");
    assert!(fixture.send("\u{3}").await.contains("was killed by signal 2"));
}

#[tokio::test]
async fn a_question_to_the_terminal_is_answered() {
    let command = r"stty -echo; printf 'ab\e[6n'; read -d R at; printf '\e[c'; read -d c kind; echo ${at:2} ${kind:2}";
    assert_eq!(Fixture::new().on_terminal(command).await, "ab1;3 ?1;2");
}

#[tokio::test]
async fn a_command_may_open_its_terminal_again() {
    let fixture = Fixture::new();
    fixture
        .on_terminal("exec <&- >&- 2>&-; sleep 0.2; read -p 'Word: ' a </dev/tty 2>/dev/tty; echo $a$a >/dev/tty")
        .await;
    assert!(fixture.send("x\n").await.ends_with("Word: x\nxx"));
}

#[tokio::test]
async fn one_that_outlasts_the_wait_stays_a_job_until_the_session_ends() {
    let fixture = Fixture::new();
    let output = fixture.text(json!({"command": "echo $$ >pid; sleep 300", "pty": true, "timeout": 0.1})).await;
    assert!(output.starts_with("Job 1 is still running."), "{output}");
    let pid = fixture.written("pid").await;
    let flood = json!({"op": "send", "id": 1, "text": "line\n".repeat(13_000), "timeout": 0.5});
    assert!(fixture.text(flood).await.contains("Only the start of the input was typed"));
    drop(fixture.shell);
    until(|| !is_running(&pid)).await;
}

#[tokio::test]
async fn only_a_live_terminal_takes_text() {
    let fixture = Fixture::new();
    fixture.text(json!({"command": HOLD, "async": true})).await;
    let error = async |args| fixture.call(args).await.unwrap_err().to_string();
    let send = json!({"op": "send", "id": 1, "text": "a\n"});
    assert!(error(send.clone()).await.contains("has no terminal to type into"));
    assert!(error(json!({"op": "wait", "id": 1, "text": "a"})).await.contains("are for op send"));
    assert!(error(json!({"op": "output", "id": 1, "port": 80})).await.contains("are for op wait"));
    fixture.release();
    assert!(fixture.send("").await.contains("exited with code 0"));
    assert!(error(send).await.starts_with("Nothing was typed. Job 1"));
}
