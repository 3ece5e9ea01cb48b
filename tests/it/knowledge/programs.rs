//! Which extensions, hooks, tools and packages are found, and in what order.

use super::*;

const SKILL: &str = "---\ndescription: M_SKILL\n---\nx";

impl Project {
    /// `id path status`, for each thing of these kinds.
    fn found(&self, kinds: &[&str], flags: &[&str]) -> Vec<String> {
        let listed = self.home.run(&[&["-p", "/extensions"], flags].concat()).succeeds().stdout;
        let rows = listed.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let rows = rows.filter(|row| row.first().is_some_and(|id| kinds.iter().any(|kind| id.starts_with(kind))));
        rows.map(|row| format!("{} {} {}", row[0], row[1], row[3..].join(" "))).collect()
    }

    fn loaded(&self, flags: &[&str]) -> Vec<String> {
        let rows = self.found(&["extension-module:", "hook:", "tool:"], flags);
        rows.iter().filter_map(|row| Some(row.strip_suffix(" Loaded")?.split(' ').nth(1)?.to_owned())).collect()
    }

    fn waits_for_trust(&self) -> bool {
        self.home.run(&["context"]).succeeds().stdout.contains("Waiting for `omp trust`")
    }
}

fn crowded() -> Project {
    let project = Project::with(&[
        (".omp/extensions/a.ts", "x"),
        (".omp/extensions/types.d.ts", "x"),
        (".omp/extensions/b/index.js", "x"),
        (".omp/extensions/b/helper.ts", "x"),
        (".omp/hooks/pre/guard.ts", "x"),
        (".omp/hooks/pre/README.md", "x"),
        (".omp/tools/t/index.ts", "x"),
        ("~/.omp/agent/extensions/a.ts", "x"),
        ("~/.omp/agent/extensions/c/package.json", "\u{feff}{\"pi\": {\"extensions\": \"./src\"}}\r\n"),
        ("~/.omp/agent/extensions/c/src/index.ts", "x"),
        ("~/.omp/agent/extensions/c/tools/source.ts", "x"),
        ("~/.omp/agent/tools/u.js", "x"),
        ("~/.claude/tools/stray.js", "x"),
        ("~/.omp/plugins/package.json", r#"{"dependencies": {"@s/p": "^1", "off": "^1"}}"#),
        ("~/.omp/plugins/omp-plugins.lock.json", r#"{"plugins": {"off": {"enabled": false}}}"#),
        (
            "~/.omp/plugins/node_modules/@s/p/package.json",
            r#"{"omp": {"extensions": ["p.mjs"], "tools": "pt.ts", "features": {
                "on": {"default": true, "extensions": ["on.ts"]}, "not": {"extensions": ["not.ts"]}}}}"#,
        ),
        ("~/.omp/plugins/node_modules/off/package.json", r#"{"omp": {"extensions": ["off.ts"]}}"#),
        ("~/set/s.ts", "x"),
        ("flag.cjs", "x"),
    ]);
    for file in ["@s/p/p.mjs", "@s/p/pt.ts", "@s/p/on.ts", "@s/p/not.ts", "off/off.ts"] {
        project.write(&format!("~/.omp/plugins/node_modules/{file}"), "x");
    }
    project.home.configure("extensions: [~/set, ~/.omp/agent/extensions/c/src/index.ts]");
    project
}

#[test]
fn modules_are_found_in_load_order() {
    let project = crowded();
    assert_eq!(
        project.loaded(&["--trust-project", "-e", "flag.cjs"]),
        [
            ".omp/extensions/a.ts",
            ".omp/extensions/b/index.js",
            "~/.omp/agent/extensions/c/src/index.ts",
            ".omp/hooks/pre/guard.ts",
            "~/.omp/plugins/node_modules/@s/p/p.mjs",
            "~/.omp/plugins/node_modules/@s/p/on.ts",
            "flag.cjs",
            "~/set/s.ts",
            ".omp/tools/t/index.ts",
            "~/.omp/agent/tools/u.js",
            "~/.omp/plugins/node_modules/@s/p/pt.ts",
        ]
    );
    let untrusted = project.loaded(&[]);
    assert!(untrusted.iter().all(|path| path.starts_with('~')), "{untrusted:?}");
    assert_eq!(untrusted[0], "~/.omp/agent/extensions/a.ts");
}

#[test]
fn flags_and_settings_switch_modules_off() {
    let project = crowded();
    assert_eq!(project.loaded(&["--no-extensions", "--hook", "flag.cjs"]), ["flag.cjs", "~/.omp/agent/tools/u.js"]);
    project.home.configure(
        "disabledExtensions: [extension-module:a, extension-module:src, 'hook:pre:guard:guard.ts', tool:u, tool:t]\n\
         disabledProviders: [omp-plugins]\nenabledProviders: [claude]",
    );
    assert_eq!(project.loaded(&["--trust-project"]), [".omp/extensions/b/index.js", "~/.claude/tools/stray.js"]);
}

#[test]
fn what_cannot_be_loaded_is_named_with_the_reason() {
    let project = Project::with(&[
        ("~/.omp/agent/extensions/broken/package.json", "{\"omp\": "),
        ("~/.omp/agent/extensions/hollow/package.json", r#"{"omp": {"extensions": ["gone.ts"]}}"#),
        ("~/.omp/plugins/omp-plugins.lock.json", r#"{"plugins": {"moved": {}}}"#),
        ("notes/a.txt", "x"),
    ]);
    let warnings = project.ask(&["hi", "-e", "nope.ts", "-e", "notes/a.txt", "-e", "notes"]).1.stderr;
    for expected in [
        "broken/package.json is not loaded: EOF while parsing a value at line 1",
        "hollow/gone.ts is not loaded: there is no such file",
        "nope.ts is not loaded: there is no such file",
        "a.txt is not loaded: a module must end in",
        "notes holds no extension",
        "The plugin moved is not loaded",
    ] {
        assert!(warnings.contains(expected), "no {expected:?} in {warnings}");
    }
}

#[test]
fn a_package_brings_what_lies_beside_it_once_it_is_trusted() {
    let project = Project::with(&[
        (".omp/config.yml", "extensions: [./pack]"),
        ("pack/package.json", r#"{"pi": {"skills": ["./skills", "./lone"], "prompts": ["more/extra.md"]}}"#),
        ("pack/skills/s/SKILL.md", SKILL),
        ("pack/lone/SKILL.md", SKILL),
        ("pack/rules/r.md", "---\nalwaysApply: true\n---\nM_RULE"),
        ("pack/agents/scout.md", "---\ndescription: Scouts\n---\nx"),
        ("pack/commands/c.md", "x"),
        ("pack/prompts/p.md", "x"),
        ("pack/more/extra.md", "x"),
        ("pack/themes/dusk.json", "{}"),
    ]);
    let ids = |flags| {
        let rows = project.found(&["skill:", "rule:", "agent:", "slash-command:", "theme:"], flags);
        rows.iter().map(|row| row.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let all = "rule:r skill:s skill:lone slash-command:c slash-command:p slash-command:extra agent:scout theme:dusk";
    assert_eq!([ids(&[]), ids(&["--trust-project", "--no-extensions"])], ["", ""]);
    assert_eq!([ids(&["--trust-project"]), ids(&["-e", "pack", "--no-extensions"])], [all, all]);
    assert_eq!(project.told(&["--trust-project"]), "RULE SKILL SKILL");
}

#[test]
fn a_relative_path_in_the_users_settings_and_a_projects_plugins_wait_for_trust() {
    let project = Project::with(&[
        ("local/e.ts", "x"),
        (".omp/plugins/omp-plugins.lock.json", r#"{"plugins": {"p": {}}}"#),
        (".omp/plugins/node_modules/p/package.json", r#"{"omp": {"extensions": ["p.ts"]}}"#),
        (".omp/plugins/node_modules/p/p.ts", "x"),
        (".omp/plugin-overrides.json", r#"{"disabled": ["mine"]}"#),
        ("~/.omp/plugins/omp-plugins.lock.json", r#"{"plugins": {"mine": {}}}"#),
        ("~/.omp/plugins/node_modules/mine/package.json", r#"{"omp": {"extensions": ["m.ts"]}}"#),
        ("~/.omp/plugins/node_modules/mine/m.ts", "x"),
    ]);
    project.home.configure("extensions: [./local/e.ts, ./elsewhere.ts]");
    assert_eq!(project.loaded(&[]), ["~/.omp/plugins/node_modules/mine/m.ts"]);
    project.home.run(&["trust"]).succeeds();
    assert_eq!(project.loaded(&[]), [".omp/plugins/node_modules/p/p.ts", "local/e.ts"]);
}

#[test]
fn trust_covers_what_a_module_could_load_from_its_folder_and_no_more() {
    let project = Project::with(&[
        (".omp/config.yml", "extensions: [./named/e.ts, ./top.ts]"),
        (".omp/extensions/a/package.json", r#"{"omp": {"extensions": ["../../../far/e.ts"]}}"#),
        ("far/e.ts", "x"),
        ("named/e.ts", "x"),
        ("top.ts", "x"),
        ("shared/deep/er/x.ts", "x"),
    ]);
    project.link(".omp/extensions/a/.link", "../../../shared");
    project.link(".omp/extensions/a/.loop", "..");
    project.link(".omp/extensions/a/.home", &project.home.root);
    for covered in [
        ".omp/extensions/a/.hidden.ts",
        ".omp/extensions/a/node_modules/d/index.js",
        ".omp/extensions/a/1/2/3/4/5/6/7/8/9/x.ts",
        ".omp/node_modules/d/index.js",
        "shared/deep/er/x.ts",
        "far/lib/x.ts",
        "named/data.json",
        "sibling.ts",
    ] {
        for content in ["one", "longer"] {
            project.home.run(&["trust"]).succeeds();
            project.write(covered, content);
            assert!(project.waits_for_trust(), "{covered}");
        }
    }
    project.home.run(&["trust"]).succeeds();
    for other in ["src/main.ts", "README.md", ".omp/extensions/a/.git/index", ".omp/rules/r.md", "~/notes.ts"] {
        project.write(other, "x");
        assert!(!project.waits_for_trust(), "{other}");
    }
}

#[test]
fn a_changed_language_server_or_command_setting_needs_trust_again() {
    let server = r#"{"mine": {"command": "NAME", "fileTypes": [".pk"], "rootMarkers": [".git"]}}"#;
    for (path, text) in [(".omp/lsp.json", server), (".omp/config.yml", "shellPath: ./NAME")] {
        let project = Project::with(&[(path, &text.replace("NAME", "one"))]);
        project.home.run(&["trust"]).succeeds();
        assert!(!project.waits_for_trust(), "{path}");
        project.write(path, text.replace("NAME", "two"));
        assert!(project.waits_for_trust(), "{path}");
    }
}
