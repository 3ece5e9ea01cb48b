//! Oh My Pi's settings that restrict the agent or decide where data goes.

use super::*;
use crate::support::{png, scripted};

#[test]
fn a_tool_that_is_switched_off_is_gone() {
    let (home, site) = (Home::new(), site());
    home.configure("bash: {enabled: false}\nfetch: {enabled: false}\nfind: {enabled: false}");
    let tried = attempt(&home, &[], &[shell("touch ran"), read(&format!("{}/page", site.url()))]);
    assert!(!exists(&home, "ran") && site.visits().is_empty());
    assert!(!tried.requests[0].tool_names().iter().any(|name| name == "bash" || name == "glob"));
    says(&tried.results[1], &["fetch.enabled"]);
}

#[test]
fn an_untrusted_project_may_switch_a_tool_off_but_not_on() {
    let home = Home::new();
    home.configure("bash: {enabled: false}");
    home.write(".omp/config.yml", "bash: {enabled: true}\ngrep: {enabled: false}\nsecrets: {enabled: false}");
    let tried = attempt(&home, &[], &[shell("touch ran")]);
    assert!(!exists(&home, "ran") && !tried.requests[0].tool_names().contains(&"grep".into()));
    says(&tried.run.stderr, &["ignored bash.enabled, secrets.enabled"]);
}

#[test]
fn only_an_enabled_model_is_chosen() {
    let (home, server) = scripted([Reply::text("Done.")]);
    let hosted = Server::replying([]);
    home.configure("enabledModels: [responses/pl*]\nmodelRoles: {default: chat/m}");
    let variables = [("OPENAI_API_KEY", "made-up-key".into()), ("OPENAI_BASE_URL", hosted.url())];
    Run::from(home.command(&["-p", "go"]).envs(variables).output().unwrap()).succeeds();
    assert!(hosted.requests().is_empty() && server.requests()[0].model() == "plain");
    home.configure("enabledModels: [gone/*]");
    home.run(&["-p", "go"]).fails_with("enabledModels");
}

#[test]
fn the_interceptor_sends_a_command_to_its_tool() {
    let home = Home::new();
    home.configure(
        "bashInterceptor: {enabled: true, patterns: [{pattern: '^touch ', tool: write, message: Use write.}]}",
    );
    let tried = attempt(&home, &[], &[shell("touch a"), shell("cd . && touch b"), shell("mkdir c")]);
    says(&tried.results[0], &["Use write."]);
    assert_eq!(["a", "b", "c"].map(|name| exists(&home, name)), [false, false, true]);
}

#[test]
fn sampling_reaches_the_request_and_blocked_images_do_not() {
    let home = Home::new();
    home.configure("temperature: 0.25\ntopP: 0.5\nimages: {blockImages: true}");
    home.write("a.png", png(8, 8));
    let tried = attempt(&home, &["--model", "chat/m", "--thinking", "off", "@a.png"], &[read("a.png")]);
    let last = tried.requests.last().unwrap();
    assert_eq!((&last.body["temperature"], &last.body["top_p"], last.images()), (&json!(0.25), &json!(0.5), 0));
}

#[test]
fn another_tools_commands_can_be_switched_off() {
    let (home, server) = scripted([Reply::text("Done.")]);
    home.write(".claude/commands/ship.md", "SHIP IT");
    home.configure("commands: {enableClaudeProject: false}");
    home.run(&["-p", "/ship"]).fails_with("switched off by commands.enableClaudeProject");
    assert!(server.requests().is_empty());
}

#[test]
fn a_rule_that_binds_nothing_gets_a_warning() {
    for (yaml, warning) in [
        ("tools:\n  approval:\n  bash: deny\n", "tools.bash is not a setting"),
        ("tools:\n  approval:\n    shell: deny\n", "tools.approval.shell binds nothing"),
    ] {
        let home = Home::new();
        home.configure(yaml);
        says(&attempt(&home, &[], &[shell("true")]).run.stderr, &[warning]);
        says(&home.run(&["doctor"]).stdout, &[warning]);
    }
}

#[test]
fn doctor_lists_each_key_with_no_effect_and_suggests_nothing_unrelated() {
    let home = Home::new();
    home.configure("secrets: {enabled: true}\nstt: {enabled: true}\nlamp: {enabled: true}\nedit: {mode: patch}");
    home.write(
        ".claude/settings.json",
        json!({"permissions": {"defaultMode": "plan"}, "hooks": {"Notification": []}}).to_string(),
    );
    home.write(".aiderignore", "secrets/");
    let report = home.run(&["doctor"]).stdout;
    says(
        &report,
        &[
            "config.yml: edit.mode: patch, stt.enabled, lamp.enabled",
            "permissions.defaultMode, hooks.Notification",
            ".aiderignore",
        ],
    );
    assert!(!report.contains("Did you mean") && !report.contains("secrets.enabled"), "{report}");
}
