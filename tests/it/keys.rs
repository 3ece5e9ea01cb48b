//! Providers' keys stay out of commands, results and the journal.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;

const KEY: &str = "sk-test-0f3a9c77e1b2";

#[test]
fn commands_get_no_key_unless_it_is_passed_and_none_is_shown_or_stored() {
    let home = Home::new();
    home.configure("sandbox: {passEnv: [XAI_API_KEY]}\ntools: {artifactSpillThreshold: 1}");
    home.write("keys.txt", format!("a=1\nkey={KEY}\n"));
    let variables = [("GROQ_API_KEY", KEY), ("COPY", KEY), ("XAI_API_KEY", "xai-0123456789"), ("MINE", "mine")];
    let mut agent = Driver::of(&home, home.command(&["-p", "go", "--model", "chat/m"]).envs(variables));
    let mut bash = |command: &str, expected| agent.does("bash", json!({"command": command}), expected);
    bash("echo \"<$GROQ_API_KEY$COPY> $MINE ${#XAI_API_KEY} $XAI_API_KEY\"", "<> mine 14 [hidden key]");
    bash("seq 999; head -c 15 keys.txt; sleep 0.2; tail -c +16 keys.txt; seq 999", "artifact://");
    agent.does("grep", json!({"pattern": "key=", "path": "artifact://0"}), "key=[hidden key]");
    agent.does("read", json!({"path": "keys.txt"}), "key=[hidden key]");
    agent.does("write", json!({"path": "keys.txt", "content": "a=2\nkey=[hidden key]\n"}), "would destroy");
    agent.does("write", json!({"path": "keys.txt", "content": "gone"}), "gone");
    for entry in ignore::WalkBuilder::new(home.agent.join("sessions")).standard_filters(false).build() {
        let stored = std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        assert!(!stored.contains(KEY), "{stored}");
    }
}
