//! Debug adapters that are older than those of `real::debug`.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::Home;

/// It has no capabilities, and runs its program once it is told which exceptions to stop at.
const PLAIN_ADAPTER: &str = r#"
say() { printf 'Content-Length: %d\r\n\r\n%s' "${#1}" "$1"; }
event() { say "{\"seq\":0,\"type\":\"event\",\"event\":\"$1\",\"body\":{$2}}"; }
while read -r _ length && read -r _ && read -r -n "${length%$'\r'}" request; do
    [[ $request =~ \"seq\":([0-9]+) ]] && seq=${BASH_REMATCH[1]}
    [[ $request =~ \"command\":\"([A-Za-z]+) ]] && command=${BASH_REMATCH[1]}
    echo "$command" >>heard
    say "{\"seq\":0,\"type\":\"response\",\"request_seq\":$seq,\"command\":\"$command\",\"success\":true}"
    case $command in
        initialize) event initialized ;;
        setExceptionBreakpoints) event output '"category":"stdout","output":"Lit.\n"'; event terminated ;;
    esac
done"#;

#[test]
fn an_adapter_without_configuration_done_is_told_in_the_older_way() {
    let home = Home::new();
    let adapter = json!({"command": "bash", "args": ["-c", PLAIN_ADAPTER], "fileTypes": [".lamp"]});
    home.write(home.agent.join("dap.json"), json!({"adapters": {"plain": adapter}}).to_string());
    home.write("a.lamp", "light\n");
    Driver::start(&home, &[]).does("debug", json!({"action": "launch", "program": "a.lamp"}), "Lit.");
    let heard = home.read("heard");
    assert!(heard.starts_with("initialize\nlaunch\nsetExceptionBreakpoints\n"), "{heard}");
    assert!(!heard.contains("configurationDone"), "{heard}");
}
