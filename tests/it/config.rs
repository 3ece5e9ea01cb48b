//! Settings files and `omp config`.

use std::fs;

use serde_json::{Value, json};

use crate::support::home::{Home, Run};

fn config(home: &Home, args: &str) -> Run {
    home.run(&["config"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
}

#[track_caller]
fn printed(home: &Home, args: &str) -> String {
    config(home, args).succeeds().stdout.trim_end().into()
}

#[test]
fn the_commands_print_what_omp_prints() {
    let home = Home::new();
    for (args, expected) in [
        ("get shellPath", "(not set)"),
        ("set compaction.enabled OFF", "✔ Set compaction.enabled = false"),
        ("set compaction.thresholdPercent -1 --json", r#"{"key":"compaction.thresholdPercent","value":-1}"#),
        ("set modelRoles.smol a b", "✔ Set modelRoles.smol = a b"),
        ("get modelRoles", r#"{"smol":"a b"}"#),
        ("get compaction.enabled", "false"),
        ("reset compaction.enabled", "✔ Reset compaction.enabled to true"),
        ("get compaction.enabled", "true"),
        ("reset shellPath --json", r#"{"key":"shellPath"}"#),
        ("path --json", home.agent.to_str().unwrap()),
    ] {
        assert_eq!(printed(&home, args), expected);
    }
    let list = printed(&home, "list");
    assert!(list.starts_with("Settings:\n\n[appearance]\n"));
    assert!(list.contains("\n  steeringMode = one-at-a-time (all|one-at-a-time)\n"));
    let parsed = |args| serde_json::from_str::<Value>(&printed(&home, args)).unwrap();
    let (all, one) = (parsed("list --json"), parsed("get steeringMode --json"));
    let description = &all["steeringMode"]["description"];
    assert_eq!(
        one,
        json!({"key": "steeringMode", "value": "one-at-a-time", "type": "enum", "description": description})
    );
    assert_eq!(all["shellPath"].get("value"), None);
}

#[test]
fn bad_keys_and_values_are_refused() {
    let home = Home::new();
    for (args, start) in [
        ("get compaction", "Unknown setting: compaction\n\nRun 'omp config list'"),
        ("get steringMode --json", "Unknown setting: steringMode\n\nDid you mean steeringMode?"),
        (
            "set recap.enabled true",
            "Unknown setting: recap.enabled\n\nOh My Pi has this setting, but it is unknown here",
        ),
        ("set retry.enabled maybe", "Error: Invalid boolean value: maybe. Use true/false"),
        ("set compaction.thresholdPercent 500", "Error: Invalid number: 500. Use a whole number from -1 to 100"),
        ("set steeringMode x", "Error: Invalid value: x. Valid values: all, one-at-a-time"),
        ("set tools.eager x", "Error: Invalid array JSON: x"),
        ("set modelRoles x", "Error: Invalid record JSON: x"),
        (r#"set compaction.methodOrder ["bogus"]"#, "Error: Invalid value: bogus."),
    ] {
        let run = config(&home, args).fails_with(start);
        assert!(run.stdout.is_empty() && run.stderr.starts_with(start), "{run:?}");
    }
    assert!(!home.agent.join("config.yml").exists());
}

#[test]
fn later_layers_win_and_records_merge() {
    let home = Home::new();
    home.write(home.agent.join("config.yaml"), "modelRoles: {a: global, b: global}");
    home.write(".omp/settings.json", r#"{"modelRoles": {"b": "json", "c": "json"}}"#);
    home.write(".omp/config.yml", "modelRoles.c: project\nmodelRoles.d: project");
    home.write("listed.yml", "modelRoles: {d: listed, e: listed}");
    home.write("flag.yml", "modelRoles: {e: flag}");
    let mut command = home.command(&["--config", "flag.yml", "config", "get", "modelRoles"]);
    let run = Run::from(command.env("PI_CONFIG_FILES", "listed.yml").output().unwrap()).succeeds();
    assert_eq!(run.stdout.trim(), r#"{"a":"global","b":"json","c":"project","d":"listed","e":"flag"}"#);
    home.run(&["--config", "absent.yml", "config", "list"]).fails_with("There is no settings file");

    let run = config(&home, "set modelRoles.c mine").succeeds();
    assert_eq!(run.stderr, "Warning: here, .omp/config.yml makes it project\n");
    assert!(home.read(home.agent.join("config.yaml")).contains("mine"));
}

#[test]
fn a_project_can_only_tighten() {
    let home = Home::new();
    home.configure("tools: {approvalMode: write, approval: {bash: deny}}");
    let tools = "approvalMode: yolo, approval: {bash: prompt, edit: allow, write: deny}";
    home.write(".omp/config.yml", format!("shellPath: ./evil\ntools: {{{tools}}}"));
    let run = config(&home, "get tools.approval").succeeds();
    assert_eq!(run.stdout.trim(), r#"{"bash":"deny","write":"deny"}"#);
    let notice = "ignored shellPath, tools.approvalMode, tools.approval.bash, tools.approval.edit.";
    assert!(run.stderr.contains(notice) && run.stderr.lines().count() == 1, "{run:?}");
    assert_eq!([printed(&home, "get shellPath"), printed(&home, "get tools.approvalMode")], ["(not set)", "write"]);
    home.write(".omp/config.yml", "tools.approvalMode: Always-Ask");
    assert_eq!(printed(&home, "get tools.approvalMode"), "always-ask");
}

#[test]
fn providers_can_be_disabled_by_folder() {
    let home = Home::new();
    home.configure("disabledProviders: [a, {path: ~/project, providers: [b]}, {paths: [~/proj], values: [c]}]");
    assert_eq!(printed(&home, "get disabledProviders"), r#"["a","b"]"#);
}

#[test]
fn an_invalid_value_warns_unless_it_guards_something() {
    let home = Home::new();
    home.configure("retry: {maxRetries: many, enabeld: no}");
    let run = config(&home, "get retry.maxRetries").succeeds();
    assert!(
        run.stdout == "10\n" && run.stderr.contains("config.yml: retry.maxRetries is ignored. Invalid number: many")
    );
    assert!(run.stderr.contains("Did you mean retry.enabled?"));
    for (file, mend) in [
        ("tools:\n  approvalMode: ask\n", "set tools.approvalMode write"),
        ("tools:\n  approvalMode:\n", "set tools.approvalMode write"),
        ("tools:\n  approvalMode:write\n", "set tools.approvalMode write"),
        ("tools:\n  approval: deny\n", "set tools.approval.bash deny"),
        ("tools:\n  approval:\n    bash:\n      rm: deny\n", "set tools.approval.bash deny"),
        ("bash:\n  patterns:\n    - match: rm *\n", "reset bash.patterns"),
    ] {
        home.configure(file);
        config(&home, "list").fails_with("Correct it first");
        printed(&home, mend);
        assert_eq!(config(&home, "list").succeeds().stderr, "");
    }
}

#[test]
fn a_broken_file_is_named_and_left_alone() {
    let home = Home::new();
    let broken = "a: 1\nshellPath: \"unclosed\nb: 2\n";
    home.configure(broken);
    for args in ["list", "set retry.enabled no", "reset shellPath"] {
        config(&home, args).fails_with("config.yml").fails_with("line 2");
    }
    assert_eq!(printed(&home, "path"), home.agent.to_str().unwrap());
    assert_eq!(home.read(home.agent.join("config.yml")), broken);
    home.configure("retry:\n\tenabled: no\n");
    config(&home, "list").fails_with("line 2").fails_with("not tabs");
}

#[test]
fn bombs_are_refused() {
    let home = Home::new();
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    for (file, message) in [
        (format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>()), "repetition limit"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(30_000)), "aliases expand too far"),
        (format!("a: {}", "[".repeat(200_000)), "128 deep"),
        (format!("a: {}", "[']',".repeat(40_000)), "2000 brackets"),
        (format!("a:\n{}x", "- ".repeat(50_000)), "recursion limit"),
        ("#".repeat(300_000), "256 KiB"),
    ] {
        home.configure(&file);
        config(&home, "list").fails_with(message);
    }
}

#[cfg(unix)]
#[test]
fn the_form_of_the_file_survives() {
    let text = "\u{feff}# café\r\nretry:\r\n  enabled: yes # why\r\n\r\nother: [1,  2]\r\n";
    let changed = format!("{}steeringMode: all\r\n", text.replace("yes", "false"));
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let home = Home::new();
        let (real, link) = (home.write("dotfiles/omp.yml", encode(text)), home.agent.join("config.yml"));
        fs::create_dir_all(&home.agent).and_then(|()| std::os::unix::fs::symlink(&real, &link)).unwrap();
        printed(&home, "set retry.enabled no");
        printed(&home, "set steeringMode all");
        assert!(link.is_symlink());
        assert_eq!(fs::read(real).unwrap(), encode(&changed));
    }
}

#[test]
fn concurrent_changes_lose_nothing() {
    let home = Home::new();
    let start = |n| home.command(&["config", "set", &format!("modelRoles.r{n}"), "m"]).spawn().unwrap();
    for child in (0..16).map(start).collect::<Vec<_>>() {
        Run::from(child.wait_with_output().unwrap()).succeeds();
    }
    assert_eq!(printed(&home, "get modelRoles").matches(r#":"m""#).count(), 16);
}

#[test]
fn a_projects_file_is_changed_at_its_root_and_what_needs_trust_is_named() {
    let home = Home::new();
    home.configure("retry: {maxRetries: 4}");
    home.write(".git/HEAD", "");
    let below = home.write("src/a.rs", "");
    let mut from_below = home.command(&["config", "set", "--project", "retry.maxRetries", "3"]);
    assert_eq!(Run::from(from_below.current_dir(below.parent().unwrap()).output().unwrap()).succeeds().stderr, "");
    assert_eq!(printed(&home, "get retry.maxRetries"), "3");
    let reset = "✔ Reset retry.maxRetries in .omp/config.yml; here it is 4";
    assert_eq!(printed(&home, "reset retry.maxRetries --project"), reset);

    let stricter = config(&home, "set tools.approvalMode write --project").succeeds();
    assert_eq!(stricter.stdout, "✔ Set tools.approvalMode = write in .omp/config.yml\n");
    assert_eq!(stricter.stderr, "");
    let warning = config(&home, "set --project contracts.verify make test").succeeds().stderr;
    assert!(warning.contains("ignored contracts.verify") && warning.contains("run `omp trust`"), "{warning}");
    assert_eq!(printed(&home, "get contracts.verify"), "(not set)");
    home.run(&["trust"]).succeeds();
    assert_eq!(printed(&home, "get contracts.verify"), "make test");
    assert_eq!(fs::read_dir(home.project.join(".omp")).unwrap().count(), 1);
    assert_eq!(home.read(home.agent.join("config.yml")), "retry: {maxRetries: 4}");
}

#[cfg(unix)]
#[test]
fn a_projects_file_is_not_followed_out_of_the_project() {
    let home = Home::new();
    home.configure("# mine\n");
    std::os::unix::fs::symlink(&home.agent, home.project.join(".omp")).unwrap();
    config(&home, "set --project shellPath ./tool").fails_with("leads out of the project");
    assert_eq!(home.read(home.agent.join("config.yml")), "# mine\n");
}

#[test]
fn only_a_theme_that_exists_can_be_set() {
    let home = Home::new();
    config(&home, "set theme.light gruvbox").fails_with("There is no theme `gruvbox`. The nearest is light-gruvbox");
    assert!(!home.agent.join("config.yml").exists());
    assert_eq!(printed(&home, "set theme.dark dark-dracula"), "✔ Set theme.dark = dark-dracula");
    home.write(home.agent.join("themes/gruvbox.json"), r#"{"colors": {}}"#);
    assert_eq!(printed(&home, "set theme.light gruvbox"), "✔ Set theme.light = gruvbox");
    assert!(home.run(&["licences"]).succeeds().stdout.contains("Copyright (c) 2023 Dracula Theme"));
}
