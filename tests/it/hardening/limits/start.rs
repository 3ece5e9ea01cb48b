//! What a run reads before its first turn.

use std::fs::File;

use super::{capped, run, vast};
use crate::support::home::Run;
use crate::support::scripted;
use crate::support::server::Reply;

#[test]
fn vast_files_of_the_users_are_refused_by_name() {
    let fatal = [".omp/config.yml", "../.omp/agent/config.yml", "../.omp/agent/models.yml"];
    let passed_over = [
        "AGENTS.md",
        ".omp/rules/a.md",
        ".omp/skills/a/SKILL.md",
        ".omp/agents/a.md",
        ".omp/commands/a.md",
        "../.omp/agent/mcp.json",
        "../.omp/agent/lsp.json",
        "../.omp/agent/tools/a.sh",
        "../.omp/agent/.env",
        ".mcp.json",
        ".omp/hooks/pre/all.sh",
    ];
    for path in fatal.iter().chain(&passed_over) {
        let (home, _server) = scripted([Reply::text("Done.")]);
        vast(&home, path, "");
        let run = run(&home, &["-p", "--no-title", "go"]);
        assert_eq!(run.code, Some(fatal.contains(path).into()), "{path}: {run:?}");
        assert!(run.stderr.contains(path.rsplit('/').next().unwrap()), "{path}: {run:?}");
    }
}

#[test]
fn endless_input_is_refused() {
    let (home, _server) = scripted([]);
    vast(&home, "vast.jsonl", "");
    run(&home, &["-p", "@vast.jsonl", "go"]).fails_with("64 MiB");
    run(&home, &["-p", "--resume", "vast.jsonl", "go"]).fails_with("256 MiB");
    run(&home, &["-p", "--system-prompt", "vast.jsonl", "go"]).fails_with("16 MiB");
    let zeros = File::open("/dev/zero").unwrap();
    Run::from(capped(&home, &["-p", "go"]).stdin(zeros).output().unwrap()).fails_with("64 MiB");

    let (home, _server) = scripted([Reply::raw(200, "text/event-stream", vec![b'x'; 40 << 20])]);
    run(&home, &["-p", "go"]).fails_with("over 32 MB");
}

#[test]
fn settings_that_nest_or_multiply_are_refused() {
    let level = |level| format!("k{}: &k{0} [{}]\n", level + 1, format!("*k{level},").repeat(9));
    let multiplying = String::from("k0: &k0 text\n") + &(0..30).map(level).collect::<String>();
    for (yaml, reason) in [(format!("a: {}", "[".repeat(100_000)), "128 deep"), (multiplying, "limit")] {
        let (home, _server) = scripted([]);
        home.write(".omp/config.yml", yaml);
        run(&home, &["-p", "go"]).fails_with(reason);
    }
}

#[test]
fn instructions_are_cut_and_imports_that_multiply_are_not_followed() {
    let (home, server) = scripted([Reply::text("Done."), Reply::text("Done.")]);
    home.write("AGENTS.md", "@1.md");
    for hop in 1..100 {
        home.write(format!("{hop}.md"), format!("HOP-{hop} {}", format!("@{}.md ", hop + 1).repeat(500)));
    }
    run(&home, &["-p", "--no-title", "go"]).succeeds();
    let sent = &server.requests()[0].raw;
    assert!(sent.matches("HOP-5 ").count() == 1 && !sent.contains("HOP-6"));

    home.write("AGENTS.md", "word\n".repeat(200_000));
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    assert!(run.stderr.contains("instructions.maxBytes") && server.requests()[1].raw.len() < 200_000, "{run:?}");
}

#[test]
fn a_rule_that_backtracks_without_end_is_switched_off() {
    let (home, _server) = scripted([Reply::text("a".repeat(1000))]);
    home.write(".omp/rules/slow.md", "---\ncondition: '(a*)*\\1b'\n---\nNever.\n");
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    assert!(run.stderr.contains("Rule slow: its condition takes too long"), "{run:?}");
}

#[test]
fn a_note_too_long_to_pin_is_refused() {
    let (home, _server) = scripted([]);
    run(&home, &["-p", &format!("/keep {}", "word ".repeat(20_000))]).fails_with("over the limit of");
}
