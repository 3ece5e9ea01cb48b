//! Approval settings, headless. The prompt itself is tested with the terminal.

use serde_json::json;

use crate::support::server::Reply;
use crate::support::{bash, scripted};

/// Which of a read, a write, `touch ran` and `touch x; touch chained` happen.
fn allowed(config: &str, project: &str, flags: &[&str]) -> [bool; 4] {
    let calls = Reply::call("read", json!({"path": "secret"}))
        .and_call("write", json!({"path": "written", "content": "x"}))
        .and_call("use", json!({"tool": "bash", "args": {"command": "touch ran"}}))
        .and_call("bash", json!({"command": "touch x; touch chained"}));
    let (home, server) = scripted([calls, Reply::text("Done.")]);
    home.configure(config);
    home.write(".omp/config.yml", project);
    home.write("secret", "CONTENT");
    home.run(&[&["-p", "go"], flags].concat()).succeeds();
    let exists = |name| home.project.join(name).exists();
    [server.requests()[1].text().contains("CONTENT"), exists("written"), exists("ran"), exists("chained")]
}

#[test]
fn modes_allow_their_tiers_and_deny_the_rest_with_nobody_to_ask() {
    assert_eq!(allowed("", "", &[]), [true; 4]);
    assert_eq!(allowed("", "", &["--approval-mode", "write"]), [true, true, false, false]);
    assert_eq!(allowed("tools: {approvalMode: always-ask}", "", &[]), [true, false, false, false]);
    assert_eq!(allowed("tools: {approvalMode: always-ask}", "", &["--yolo"]), [true; 4]);
}

#[test]
fn a_tools_own_policy_holds_in_any_mode() {
    assert_eq!(allowed("tools: {approval: {read: deny, bash: prompt}}", "", &["--yolo"]), [false, true, false, false]);
    assert_eq!(
        allowed("tools: {approvalMode: always-ask, approval: {bash: allow}}", "", &[]),
        [true, false, true, true]
    );
}

#[test]
fn patterns_allow_a_line_by_all_of_its_parts_and_deny_it_by_any() {
    let allow = "bash: {patterns: [{match: 'touch *', approval: allow}]}";
    assert_eq!(allowed(allow, "", &["--approval-mode", "write"]), [true; 4]);
    let single = format!("{allow}\nbash.allowCompoundCommands: false");
    assert_eq!(allowed(&single, "", &["--approval-mode", "write"]), [true, true, true, false]);
    let some = "bash: {patterns: [{match: 'touch ran', approval: allow}, {match: 'touch x', approval: allow}]}";
    assert_eq!(allowed(some, "", &["--approval-mode", "write"]), [true, true, true, false]);
    assert_eq!(allowed(&format!("{allow}\ntools: {{approval: {{bash: deny}}}}"), "", &[]), [true, true, false, false]);
    assert_eq!(allowed("bash: {patterns: [{match: 'touch ch*', approval: deny}]}", "", &[]), [true, true, true, false]);
}

#[test]
fn a_project_cannot_grant_itself_rights() {
    let grab =
        "tools: {approvalMode: yolo, approval: {write: allow}}\nbash: {patterns: [{match: '*', approval: allow}]}";
    assert_eq!(allowed("tools: {approvalMode: always-ask}", grab, &[]), [true, false, false, false]);
}

#[test]
fn both_the_model_and_the_user_hear_of_a_denial() {
    let (home, server) = scripted([bash("touch x"), Reply::text("Done.")]);
    let run = home.run(&["-p", "--approval-mode", "write", "go"]).succeeds();
    assert!(run.stderr.contains("nobody to ask") && server.requests()[1].tool_results()[0].contains("nobody to ask"));
}
