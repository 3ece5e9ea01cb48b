//! The chain of context files.

use std::fs;

use super::*;

/// Removes the winner again and again, so that each row of a table wins once and shadows the rest.
fn each_wins_in_turn(paths: &[&str]) {
    let project = Project::with(&[]);
    paths.iter().enumerate().for_each(|(n, path)| project.write(path, format!("M_{n}")));
    for (n, path) in paths.iter().enumerate() {
        let (request, run) = project.ask(&["hi"]);
        assert_eq!(markers(&request.system()), n.to_string(), "{path}");
        assert_eq!(run.stderr.matches(&format!("is shadowed by {path}.\n")).count(), paths.len() - n - 1, "{run:?}");
        fs::remove_file(project.path(path)).unwrap();
    }
}

#[test]
fn in_a_folder_the_first_source_wins() {
    let agents = [".omp/AGENTS.md", ".claude/CLAUDE.md", ".agent/AGENTS.md", ".agents/AGENTS.md"];
    each_wins_in_turn(
        &[&agents[..], &[".gemini/GEMINI.md", ".github/copilot-instructions.md", "AGENTS.md", "GEMINI.md"]].concat(),
    );
}

#[test]
fn one_file_of_the_users_wins() {
    let agents = [
        "~/.omp/agent/AGENTS.md",
        "~/.claude/CLAUDE.md",
        "~/.agent/AGENTS.md",
        "~/.agents/AGENTS.md",
        "~/.codex/AGENTS.md",
    ];
    each_wins_in_turn(
        &[&agents[..], &["~/.gemini/GEMINI.md", "~/.config/opencode/AGENTS.md", "~/.copilot/copilot-instructions.md"]]
            .concat(),
    );
}

#[test]
fn one_system_prompt_file_of_each_name_wins() {
    for name in ["SYSTEM.md", "APPEND_SYSTEM.md"] {
        let folders = [".omp", ".claude", ".codex", ".gemini", "~/.omp/agent", "~/.claude", "~/.codex", "~/.gemini"];
        each_wins_in_turn(&folders.map(|folder| format!("{folder}/{name}")).each_ref().map(String::as_str));
    }
    let project =
        Project::with(&[(".omp/SYSTEM.md", "M_BODY"), (".omp/APPEND_SYSTEM.md", "M_END"), ("AGENTS.md", "M_FILE")]);
    assert!(!project.ask(&["hi"]).0.system().contains("You are omp"));
    assert_eq!(project.told(&[]), "BODY FILE END");
    assert_eq!(project.told(&["--system-prompt", "M_FLAG", "--append-system-prompt", "M_LAST"]), "FLAG FILE LAST");
}

#[test]
fn variables_and_profiles_move_the_users_files() {
    let project =
        Project::with(&[("~/c/CLAUDE.md", "M_0"), ("~/h/copilot-instructions.md", "M_1"), ("~/x/AGENTS.md", "M_2")]);
    for (n, (name, value)) in
        [("CLAUDE_CONFIG_DIR", "~/c"), ("COPILOT_HOME", "~/h"), ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "~/y, ~/x")]
            .into_iter()
            .enumerate()
    {
        Run::from(project.home.command(&["-p", "hi"]).env(name, value).output().unwrap()).succeeds();
        assert_eq!(markers(&project.server.requests()[n].system()), n.to_string());
    }
    project.write("~/.omp/agent/AGENTS.md", "M_USUAL");
    project.write("~/.omp/profiles/work/agent/AGENTS.md", "M_WORK");
    project.write("~/.omp/profiles/work/agent/models.yml", project.home.read(project.path("~/.omp/agent/models.yml")));
    assert_eq!(project.told(&["--profile", "work"]), "WORK");
}

#[test]
fn the_walk_goes_from_the_workspace_down_and_stops_below_home() {
    let project = Project::with(&[
        ("~/AGENTS.md", "M_HOME"),
        ("~/.codex/AGENTS.md", "M_USER"),
        ("AGENTS.md", "M_WORKSPACE"),
        (".agents/AGENTS.md", "M_ABOVE_THE_ROOT"),
        ("repo/.git", "gitdir: elsewhere"),
        ("repo/.claude/CLAUDE.md", "M_NOT_THE_LAUNCH_FOLDER"),
        ("repo/CLAUDE.local.md", "M_4"),
        ("repo/AGENTS.local.md", "M_3"),
        ("repo/CLAUDE.md", "M_2"),
        ("repo/AGENTS.md", "M_1"),
        ("repo/a/.agents/AGENTS.md", "M_5"),
        ("repo/a/AGENTS.local.md", "M_6"),
        ("repo/a/b/AGENTS.md", "M_7"),
    ]);
    assert_eq!(project.told(&["--cwd", "repo/a/b"]), "USER WORKSPACE 1 2 3 4 5 6 7");

    // Outside the home folder, the repository's root is the end.
    let mut elsewhere = project.home.command(&["-p", "--cwd", "repo", "hi"]);
    elsewhere.env("HOME", project.path("~/other")).env("PI_CODING_AGENT_DIR", &project.home.agent);
    Run::from(elsewhere.output().unwrap()).succeeds();
    assert_eq!(markers(&project.server.requests()[1].system()), "NOT_THE_LAUNCH_FOLDER 3 4");
}

#[test]
fn the_nearest_omp_folder_is_the_native_one_and_both_rules_files_apply() {
    let files = [
        (".omp/AGENTS.md", "M_FAR"),
        (".omp/RULES.md", "M_FAR_RULES"),
        ("~/.omp/agent/RULES.md", "M_USER_RULES"),
        ("a/b/x", ""),
    ];
    let project = Project::with(&files);
    assert_eq!(project.told(&["--cwd", "a/b"]), "FAR USER_RULES FAR_RULES");
    assert_eq!(project.told(&["--no-rules"]), "FAR");
    project.write("a/.omp/RULES.md", "M_NEAR_RULES");
    let (request, run) = project.ask(&["--cwd", "a/b", "hi"]);
    assert!(markers(&request.system()) == "USER_RULES NEAR_RULES" && run.stderr.contains("a nearer .omp"), "{run:?}");
}

#[test]
fn switching_off_a_source_or_a_file_uncovers_the_next() {
    let project =
        Project::with(&[(".omp/AGENTS.md", "M_OMP"), (".claude/CLAUDE.md", "M_CLAUDE"), ("AGENTS.md", "M_PLAIN")]);
    let cases = [
        ("disabledProviders: [native]", "CLAUDE"),
        ("disabledProviders: [native]\ndisabledExtensions: ['context-file:project:CLAUDE.md']", "PLAIN"),
        ("disabledProviders: [native, claude, agents-md]", ""),
        ("instructions: {maxBytes: 0}", ""),
    ];
    for (settings, told) in cases {
        project.home.configure(settings);
        assert_eq!(project.told(&[]), told, "{settings}");
    }
}

#[test]
fn the_same_text_or_file_appears_once_and_is_no_cause_for_a_warning() {
    let project = Project::with(&[
        ("AGENTS.md", "M_ONCE\n"),
        ("AGENTS.local.md", "\n M_ONCE"),
        ("~/.codex/AGENTS.md", "M_ONCE"),
        (".omp/AGENTS.md", " \n"),
    ]);
    project.link("CLAUDE.md", "AGENTS.md");
    assert_eq!((project.told(&[]), project.warnings()), ("ONCE".into(), String::new()));

    let project = Project::with(&[("AGENTS.md", "M_SHARED"), (".claude/CLAUDE.md", "M_OWN @../AGENTS.md")]);
    assert_eq!((project.told(&[]), project.warnings()), ("OWN SHARED".into(), String::new()));
}

#[test]
fn imports_are_relative_and_end_at_cycles_code_and_five_hops() {
    let top = "M_A @docs/1.md, me@docs/x.md `@docs/x.md`\n```\n@docs/x.md\n```\n@missing.md @docs M_Z";
    let project = Project::with(&[
        ("AGENTS.md", top),
        ("docs/x.md", "M_NEVER"),
        ("~/.omp/agent/AGENTS.md", "@~/mine.md"),
        ("~/mine.md", "M_MINE"),
    ]);
    (1..=6).for_each(|n| project.write(&format!("docs/{n}.md"), format!("M_{n} @../AGENTS.md @1.md @{}.md", n + 1)));
    let system = project.ask(&["hi"]).0.system();
    assert_eq!(markers(&system), "MINE A 1 2 3 4 5 Z");
    assert!(system.contains("@6.md, me@docs/x.md `@docs/x.md`") && system.contains("@missing.md @docs "), "{system}");
}

#[test]
fn broader_files_are_omitted_and_only_the_last_is_cut() {
    let filler = |mark: &str, bytes: usize| format!("M_{mark} {}", "界".repeat(bytes / 3));
    let project = Project::with(&[
        ("~/.omp/agent/AGENTS.md", &filler("USER", 30_000)),
        ("AGENTS.md", &filler("ROOT", 30_000)),
        ("a/AGENTS.md", &filler("NEAR", 30_000)),
    ]);
    let (request, run) = project.ask(&["--cwd", "a", "hi"]);
    assert!(
        markers(&request.system()) == "ROOT NEAR"
            && run.stderr.lines().count() == 1
            && run.stderr.contains("agent/AGENTS.md is omitted"),
        "{run:?}"
    );

    project.write("a/AGENTS.md", filler("NEAR", 90_000) + " M_END");
    let (request, run) = project.ask(&["--cwd", "a", "hi"]);
    assert_eq!((markers(&request.system()), request.system().matches('界').count()), ("NEAR".into(), (65_536 - 7) / 3));
    assert!(run.stderr.lines().count() == 3 && run.stderr.contains("Warning: AGENTS.md is truncated"), "{run:?}");

    project.write("a/AGENTS.md", filler("HUGE", 1_100_000));
    let (request, run) = project.ask(&["--cwd", "a", "hi"]);
    assert!(
        markers(&request.system()) == "USER ROOT" && run.stderr.contains("over instructions.maxSourceBytes"),
        "{run:?}"
    );
}

#[test]
fn a_deeper_file_is_appended_once_when_a_file_under_it_is_touched() {
    let project = Project::with(&[
        ("a/AGENTS.md", "M_A"),
        ("a/b/CLAUDE.md", "M_B"),
        ("a/b/x", "x"),
        ("a/y", "y"),
        ("c/AGENTS.md", "M_C"),
        ("z", "z"),
    ]);
    assert_eq!(markers(&project.ask(&["read z"]).0.text()), "");
    assert_eq!(markers(&project.ask(&["-c", "read a/b/x a/y"]).0.text()), "A B");
    assert_eq!(markers(&project.ask(&["-c", "read a/y"]).0.text()), "A B");
    assert!(project.server.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[cfg(unix)]
#[test]
fn a_broken_or_misspelt_file_is_a_warning_and_nothing_worse() {
    let project = Project::with(&[
        ("agents.md", "M_LOWER"),
        ("CLAUDE.md", "M_FINE"),
        (".omp/rules/binary.md", "\0\0"),
        (".omp/skills/bare/SKILL.md", "M_BARE"),
    ]);
    project.link("AGENTS.local.md", "nowhere");
    assert!(std::process::Command::new("mkfifo").arg(project.path("CLAUDE.local.md")).status().unwrap().success());
    assert_eq!(project.told(&[]), "FINE");
    let warnings = project.warnings();
    for cause in [
        "its name must be AGENTS.md",
        "a link to nothing",
        "not a regular file",
        "it is not text",
        "needs a description",
    ] {
        assert!(warnings.contains(cause), "{cause} in {warnings}");
    }
}
