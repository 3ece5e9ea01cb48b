use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::base::dirs::Dirs;
use crate::config::keys::Policy;
use crate::interfaces::tool::Access;
use crate::shell::Line;

fn rule(written: &str, policy: Policy) -> anyhow::Result<Rule> {
    let anchors = Anchors { working: vec!["/app/api".into()], source: "/app".into(), home: "/home/u".into() };
    Rule::parse(written, policy, &anchors, "settings.json")
}

fn fits(written: &str, policy: Policy, name: &str, arguments: Value, access: Option<Access>) -> bool {
    let dirs = Dirs { cwd: "/app/api".into(), home: "/home/u".into(), agent: "/home/u/.omp/agent".into() };
    let line = arguments["command"].as_str().map(|command| Line::parse(command, &dirs));
    let call = Call {
        name,
        arguments: arguments.as_object().unwrap(),
        accesses: Vec::from_iter(access),
        line,
        written: Default::default(),
    };
    rule(written, policy).unwrap().fit(&call) == Fit::Yes
}

#[test]
fn a_path_is_taken_from_its_anchor() {
    for (written, inside, outside) in [
        ("Read(.env)", "/app/api/deep/.env", "/app/.env"),
        ("Read(./secrets/**)", "/app/api/secrets/a/b", "/app/api/secrets.txt"),
        ("Read(/docs/*.md)", "/app/docs/a.md", "/app/docs/deep/a.md"),
        ("Read(//etc/**)", "/etc/passwd", "/app/etc/passwd"),
        ("Read(~/.ssh)", "/home/u/.ssh/id", "/app/api/.ssh/id"),
        ("Read(../web/*.key)", "/app/web/a.key", "/app/api/web/a.key"),
    ] {
        let rules = Rules(vec![rule(written, Policy::Deny).unwrap()]);
        let is_denied =
            |path| rules.check_reading(Path::new(path)).is_err() && rules.check_changing(Path::new(path)).is_err();
        assert_eq!([inside, outside].map(is_denied), [true, false], "{written}");
    }
}

#[test]
fn a_rule_for_commands_ends_at_a_word() {
    for (written, command, expected) in [
        ("Bash(npm run test:*)", "npm run test -- -u", true),
        ("Bash(ls *)", "ls", true),
        ("Bash(ls *)", "lsof", false),
        ("Bash(git * main)", "cd x && git push origin main", true),
        ("Bash(rm *)", "echo 'rm -rf x'", false),
        ("Read(./.env)", "tail -n1 ../api/.env", true),
        ("Edit(./.env)", "echo x >> .env", true),
        ("Edit(./.env)", "cat .env", false),
    ] {
        assert_eq!(
            fits(written, Policy::Deny, "bash", json!({"command": command}), None),
            expected,
            "{written} {command}"
        );
    }
}

#[test]
fn other_tools_go_by_claude_codes_names() {
    let fetch = |url: &str| Some(Access::Fetch(url.into()));
    let mcp = |server: &str| Some(Access::Mcp { server: server.into(), tool: "get_page".into() });
    let agent = |kind: &str| Some(Access::Agent { kind: kind.into(), prompt: String::new(), is_isolated: false });
    for (written, name, access, expected) in [
        ("WebFetch(domain:*.example.com)", "read", fetch("https://a.b.example.com/x"), true),
        ("WebFetch(domain:example.com)", "read", fetch("https://example.com.evil.test"), false),
        ("WebFetch", "read", Some(Access::Read("/a".into())), false),
        ("mcp__wiki", "mcp__wiki_get_page", mcp("wiki"), true),
        ("mcp__wiki__get_*", "mcp__wiki_get_page", mcp("wiki"), true),
        ("mcp__wiki", "mcp__wiki_two_get_page", mcp("wiki_two"), false),
        ("Agent(Explore)", "task", agent("explore"), true),
        ("Task(general-purpose)", "task", agent("explore"), false),
        ("Bash", "eval", None, true),
    ] {
        assert_eq!(fits(written, Policy::Deny, name, json!({}), access), expected, "{written}");
    }
    assert!(!fits("Bash", Policy::Allow, "eval", json!({}), None));
}

#[test]
fn a_rule_that_is_not_valid_says_why() {
    for (written, policy, reason) in [
        ("Bash(rm", Policy::Deny, "closing bracket"),
        ("Wirte", Policy::Deny, "Did you mean `Write`?"),
        ("WebFetch(example.com)", Policy::Deny, "domain:"),
        ("*", Policy::Allow, "wildcard"),
    ] {
        let error = rule(written, policy).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
