//! Stream rules, judged by the requests that the model receives.

use serde_json::{Value, json};

use crate::support::home::Home;
use crate::support::server::{Api, Gate, Reply, Request, Server};
use crate::support::{bash, scripted};

const BODY: &str = "BODY-OF-THE-RULE";

fn rule(home: &Home, front_matter: &str) {
    home.write(".omp/rules/tidy.md", format!("---\n{front_matter}\n---\n{BODY}\n"));
}

fn notes(request: &Request) -> usize {
    request.text().matches(BODY).count()
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"content": content, "path": path}))
}

/// What a rule does about `reply`.
fn outcome(settings: &str, front_matter: &str, reply: Reply) -> &'static str {
    let (home, server) = scripted([reply, Reply::text("Done.")]);
    home.configure(&format!("contracts: {{checks: false}}\n{settings}"));
    rule(&home, front_matter);
    home.run(&["-p", "--model", "chat/m", "go"]).succeeds();
    match server.requests().get(1).filter(|request| notes(request) == 1) {
        Some(request) if request.raw.contains(r#""role":"assistant""#) => "reminds",
        Some(_) => "stops",
        None => "passes",
    }
}

#[test]
fn a_match_across_chunks_stops_the_reply_and_is_not_repeated_after_a_resume() {
    for api in Api::ALL {
        let never = Gate::new();
        let bad = Reply::text("I will use a quick hack here").and_call("bash", json!({"command": "touch ran"}));
        let (home, server) =
            scripted([bad.chunked(3).held(&never), Reply::text("Fine."), Reply::text("A quick hack.")]);
        rule(&home, "condition: quick hack");
        let run = home.run(&["-p", "--model", api.model(), "go"]).succeeds();
        assert!(run.stdout == "Fine.\n" && run.stderr.contains("Stopped by rule tidy"), "{run:?}");
        assert!(!home.project.join("ran").exists());
        assert_eq!(home.run(&["-p", "-c", "again"]).succeeds().stdout, "A quick hack.\n");

        let requests = server.requests();
        assert_eq!(requests.iter().map(notes).collect::<Vec<_>>(), [0, 1, 1]);
        // The note joins the user's last turn, which two of the APIs send as one text.
        assert!(requests[1].extends(&requests[0]) || matches!(api, Api::Chat | Api::Responses), "{api:?}");
        assert!(requests[2].extends(&requests[1]) && !requests[2].text().contains("I will use"), "{api:?}");
        let entries = home.entries();
        assert!(entries.iter().any(|entry| entry["type"] == "custom" && entry.to_string().contains("I will use")));
        let note: &Value = entries.iter().find(|entry| entry["customType"] == "ttsr-injection").unwrap();
        assert_eq!((&note["display"], &note["details"]["rules"]), (&json!(true), &json!(["tidy"])));
        never.open();
    }
}

#[test]
fn arguments_are_matched_decoded_whether_they_stream_or_come_whole() {
    for api in Api::ALL {
        let (home, server) = scripted([write("a.js", "say(\"é\")\nend").chunked(2), Reply::text("Done.")]);
        rule(&home, r#"condition: 'say\("é"\)\nend$'"#);
        home.run(&["-p", "--model", api.model(), "go"]).succeeds();
        assert!(notes(&server.requests()[1]) == 1 && !home.project.join("a.js").exists(), "{api:?}");
    }
}

#[test]
fn scopes_globs_and_modes_decide_what_a_match_does() {
    let text = || Reply::text("it is any value");
    let thought = || Reply::text("ok").thinking("any of them");
    let patch = |ts: &str, md: &str| {
        let input = format!("[src/a.ts#1A2B]\nPUT >1:\n+{ts}\n[a.md#1A2B]\nPUT >1:\n+{md}\n");
        Reply::call("edit", json!({"input": input})).chunked(5)
    };
    let removal = Reply::call("edit", json!({"path": "a.ts", "old_string": "any", "new_string": "x"}));
    let wrapped = Reply::call("use", json!({"tool": "bash", "args": {"command": "echo any"}}));
    for (more, reply, expected) in [
        ("", thought(), "passes"),
        ("", Reply::text("anything, many").chunked(1), "passes"),
        ("", removal, "passes"),
        ("scope: thinking", thought(), "stops"),
        ("scope: tool", text(), "passes"),
        ("scope: tool:bash", wrapped, "stops"),
        ("scope: tool:edit(*.ts)", patch("x: any", "ok"), "stops"),
        ("scope: tool:edit(*.ts)", patch("ok", "any"), "passes"),
        ("scope: tool:edit(*.ts)", write("a.ts", "any"), "passes"),
        ("globs: ['src/**']", write("./src/b/a.ts", "any"), "stops"),
        ("globs: ['src/**']", write("a.ts", "any"), "passes"),
        ("globs: ['src/**']", text(), "passes"),
        ("interruptMode: never", text(), "reminds"),
        ("interruptMode: tool-only", text(), "reminds"),
        ("interruptMode: prose-only", bash("echo any"), "reminds"),
        ("interruptMode: prose-only", text(), "stops"),
    ] {
        assert_eq!(outcome("", &format!("condition: '\\bany\\b'\n{more}"), reply), expected, "{more}");
    }
    assert_eq!(outcome("", "condition: '*.sql'", write("db/a.sql", "")), "stops");
    assert_eq!(outcome("", "condition: '*.sql'", write("a.md", "see a.sql")), "passes");
    assert_eq!(outcome("", "condition: 'any(?! value)'", text().chunked(1)), "passes");
    assert_eq!(outcome("", "condition: '(?<=is )any'", text()), "stops");
    assert_eq!(outcome("ttsr: {enabled: false}", "condition: any", text()), "passes");
    assert_eq!(outcome("ttsr: {interruptMode: never}", "condition: any", text()), "reminds");
    assert_eq!(outcome("ttsr: {interruptMode: never}", "condition: any\ninterruptMode: always", text()), "stops");
}

/// A home whose model breaks the rule in every reply.
fn stubborn(settings: &str) -> (Home, Server) {
    let (home, server) = (Home::new(), Server::new(|_| Reply::text(format!("A hack. {}", "word ".repeat(1000)))));
    server.install(&home);
    home.configure(settings);
    rule(&home, "condition: hack");
    (home, server)
}

#[test]
fn a_rule_repeats_after_its_gap_and_never_loops() {
    for (settings, expected) in [
        ("repeatGap: 2", &[0, 1, 1, 1, 2][..]),
        ("repeatGap: 0", &[0, 1, 1, 2, 2, 3]),
        ("repeatGap: 0, interruptMode: never", &[0, 1, 1, 2, 2, 3]),
    ] {
        let (home, server) = stubborn(&format!("ttsr: {{repeatMode: after-gap, {settings}}}"));
        home.run(&["-p", "one", "two", "three"]).succeeds();
        assert_eq!(server.requests().iter().map(notes).collect::<Vec<_>>(), expected, "{settings}");
    }
}

#[test]
fn a_rule_fires_again_once_a_compaction_has_taken_its_note() {
    let (home, server) = stubborn("compaction: {keepRecentTokens: 100, enabled: false}");
    home.run(&["-p", "one", "two", "three", "/compact soft"]).succeeds();
    let before = server.requests().len();
    home.run(&["-p", "-c", "four"]).succeeds();
    assert_eq!(server.requests()[before..].iter().map(notes).collect::<Vec<_>>(), [0, 1]);
}

#[test]
fn a_broken_or_endless_condition_is_one_warning_and_the_rest_works() {
    let many = || Reply::text("a".repeat(60));
    let (home, server) = scripted([many(), many(), Reply::text("hack"), Reply::text("Done.")]);
    rule(&home, "condition: ['(unclosed', hack]");
    home.write(".omp/rules/slow.md", "---\ncondition: '((?=a)a+)+\\1b'\n---\nSlow.\n");
    let run = home.run(&["-p", "one", "two", "three"]).succeeds();
    for warning in ["Rule tidy: the condition `(unclosed` is ignored", "Rule slow: its condition takes too long"] {
        assert_eq!(run.stderr.matches(warning).count(), 1, "{run:?}");
    }
    assert_eq!(notes(&server.requests()[3]), 1);
}

#[test]
fn a_rule_sees_what_any_form_of_edit_adds() {
    let scoped = "condition: hack\nscope: tool:edit(*.rs)";
    let patch = |rows: &str| format!("*** Begin Patch\n*** Update File: a.rs\n@@\n{rows}\n*** End Patch");
    let in_shell = |rows| bash(&format!("apply_patch <<'EOF'\n{}\nEOF", patch(rows)));
    let listed = |old, new| json!({"file_path": "a.rs", "edits": [{"old_string": old, "new_string": new}]});
    for (reply, expected) in [
        (Reply::call("apply_patch", json!({"input": patch("-a\n+hack")})), "stops"),
        (Reply::call("apply_patch", json!({"input": patch("-hack\n+a")})), "passes"),
        (Reply::call("edit", json!({"input": patch("+hack").replace("a.rs", "a.txt\n*** Move to: a.rs")})), "stops"),
        (in_shell("-a\n+hack"), "stops"),
        (Reply::call("MultiEdit", listed("a", "hack")), "stops"),
        (Reply::call("MultiEdit", listed("hack", "a")), "passes"),
    ] {
        assert_eq!(outcome("", scoped, reply), expected);
    }
}
