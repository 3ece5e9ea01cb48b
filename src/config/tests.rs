use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::keys::{BASH_PATTERNS, TABLE, get_all};
use super::schema::ProjectRule;
use super::*;
use crate::base::dirs::Dirs;

fn scratch(global: &str) -> (TempDir, Dirs) {
    let folder = TempDir::new().unwrap();
    let dirs = Dirs { cwd: folder.path().join("project"), home: folder.path().into(), agent: folder.path().into() };
    fs::create_dir_all(dirs.cwd.join(".omp")).unwrap();
    fs::write(dirs.agent.join("config.yml"), global).unwrap();
    (folder, dirs)
}

/// Values at the edges of what `kind` allows.
fn extremes(kind: Kind) -> Vec<Value> {
    match kind {
        Kind::Bool => vec![json!("ON"), json!(0)],
        Kind::Int(min, max) => vec![json!(min), json!(max), json!(max as f64), json!(min.to_string())],
        Kind::Amount => vec![json!(0.01), json!("$5")],
        Kind::Number(min, max) => vec![json!(min), json!(max.to_string())],
        Kind::Pattern => vec![json!("^a (?!b)")],
        Kind::Text => vec![json!(""), json!(1), json!(true)],
        Kind::Choice(choices) => choices.iter().map(|choice| json!(choice.to_uppercase())).collect(),
        Kind::List(kind) => vec![json!([]), extremes(*kind).into()],
        Kind::Record(kind) => extremes(*kind).into_iter().map(|value| json!({"a.b": value})).collect(),
        Kind::Fields(fields) => {
            vec![fields.iter().map(|&(name, kind)| (name.trim_end_matches('?'), extremes(kind).remove(0))).collect()]
        }
    }
}

#[test]
fn every_row_fits_its_rust_type_whatever_the_file_holds() {
    get_all(&Settings::default());
    let (_folder, dirs) = scratch("");
    let load = |key: &str, value: &Value| {
        fs::write(dirs.agent.join("config.yml"), json!({key: value}).to_string()).unwrap();
        Settings::load(&dirs, &[]).inspect(|(settings, _)| get_all(settings))
    };
    let junk = json!([null, -2, 1.5, 1e300, u64::MAX, "x", "inf", [null], [[]], [{}], {}, {"a": null}, {"a": {"b": 1}}, {"": 1}]);
    for row in TABLE {
        assert!(row.default().is_null() || row.kind.check(&row.default()).unwrap() == row.default(), "{}", row.key);
        for value in extremes(row.kind) {
            assert_eq!(load(row.key, &value).unwrap().1, [""; 0]);
        }
        for value in junk.as_array().unwrap() {
            assert!(load(row.key, value).is_ok() || row.is_guard());
        }
    }
}

#[test]
fn a_key_of_omp_that_we_lack_draws_no_warning_and_is_listed_as_unused() {
    let lacking =
        include_str!("omp-keys.txt").lines().filter(|key| Target::find(key).is_none() && *key != "todo.reminders");
    let file: String = lacking.map(|key| format!("{key}: {{member: 1}}\n")).collect();
    let (_folder, dirs) = scratch(&format!("{file}edit.mode: sloppy\nofAnExtension: 1"));
    let (settings, warnings) = Settings::load(&dirs, &[]).unwrap();
    assert_eq!((warnings.len(), settings.unused().len()), (0, file.lines().count() + 2), "{warnings:?}");
}

#[test]
fn slips_get_a_suggestion() {
    for (typed, meant) in [
        ("compation.enabled", Some("compaction.enabled")),
        ("modelRole.smol", Some("modelRoles.smol")),
        ("tools.approval_mode", Some("tools.approvalMode")),
        ("approvalMode", Some("tools.approvalMode")),
        ("bash.shellPath", Some("shellPath")),
        ("secret.enabled", Some("secrets.enabled")),
        ("enabled", None),
        ("foo.enabled", None),
        ("tts.enabled", None),
        ("mcp.enabled", None),
        ("vault.enable", None),
        ("search.endpoint", None),
        ("myExtension.temperature", None),
        ("tools.bash", None),
    ] {
        assert_eq!(names::suggestion(typed).as_deref(), meant, "{typed}");
    }
}

#[test]
fn a_projects_rules_never_displace_a_denial() {
    let rules = |rules: &[(&str, &str)]| -> Value {
        rules.iter().map(|(pattern, approval)| json!({"match": pattern, "approval": approval})).collect()
    };
    let (_folder, dirs) = scratch(&format!("bash.patterns: {}", rules(&[("rm *", "deny"), ("git *", "allow")])));
    let project = rules(&[("curl *", "allow"), ("*", "prompt"), ("git push*", "deny")]);
    fs::write(dirs.cwd.join(".omp/config.yml"), format!("bash.patterns: {project}")).unwrap();
    let (settings, warnings) = Settings::load(&dirs, &[]).unwrap();
    let merged = rules(&[("git push*", "deny"), ("rm *", "deny"), ("*", "prompt"), ("git *", "allow")]);
    assert_eq!((json!(settings.get(BASH_PATTERNS)), warnings.len()), (merged, 1));
}

#[test]
fn saving_touches_only_the_value() {
    let max = "retry.maxRetries";
    let smol = "modelRoles.smol";
    let cases = [
        ("", max, json!(3), "retry:\n  maxRetries: 3\n"),
        ("# only\n", max, json!(3), "# only\nretry:\n  maxRetries: 3\n"),
        ("# only", max, json!(3), "# only\nretry:\n  maxRetries: 3\n"),
        ("---\n", max, json!(3), "---\nretry:\n  maxRetries: 3\n"),
        ("a: 1", max, json!(3), "a: 1\nretry:\n  maxRetries: 3\n"),
        ("retry:\n    maxRetries: 1  # why\n\n# end\n", max, json!(3), "retry:\n    maxRetries: 3  # why\n\n# end\n"),
        ("retry:\n    enabled: on\nb: 1\n", max, json!(3), "retry:\n    enabled: on\n    maxRetries: 3\nb: 1\n"),
        ("retry:\n  # none yet\nb: 1\n", max, json!(3), "retry:\n  maxRetries: 3\n  # none yet\nb: 1\n"),
        ("modelRoles:\n  v4: a\n", "modelRoles.v4.1", json!("b"), "modelRoles:\n  v4: a\n  v4.1: b\n"),
        ("modelRoles:\n  v4.4: a\n", "modelRoles.v4", json!(null), "modelRoles:\n  v4.4: a\n"),
        ("retry:\n  # why\n  maxRetries: 1\nb: 1\n", max, json!(null), "retry:\n  # why\n  {}\nb: 1\n"),
        ("retry:\n  maxRetries: 1\nretry.maxRetries: 2\n", max, json!(3), "retry: {}\nretry.maxRetries: 3\n"),
        ("retry: 5\n", max, json!(3), "retry:\n  maxRetries: 3\n"),
        ("Retry.maxretries: 1\n", max, json!(3), "Retry.maxretries: 3\n"),
        ("retry: {maxRetries: 1, a: 2}\n", max, json!(3), "retry: {maxRetries: 3, a: 2}\n"),
        ("# top\nretry:\n  # why\n  maxRetries: 1\n  a: 2\n", max, json!(null), "# top\nretry:\n  # why\n  a: 2\n"),
        ("# top\nshellPath: a\n# next\nb: 1\n", "shellPath", json!(null), "# top\n# next\nb: 1\n"),
        ("modelRoles:\n  Smol: a\n", smol, json!("b:high"), "modelRoles:\n  Smol: a\n  smol: b:high\n"),
        ("modelRoles:\n  a: x\n  b: y # why\n", "modelRoles", json!({"b": "z"}), "modelRoles:\n  b: z # why\n"),
        ("", "edit.modelVariants.gpt-4.1", json!("replace"), "edit:\n  modelVariants:\n    gpt-4.1: replace\n"),
        ("tools:\n  eager:\n    - a\n  b: 1\n", "tools.eager", json!(["c"]), "tools:\n  eager: [\"c\"]\n  b: 1\n"),
    ];
    let wrong = cases.into_iter().filter_map(|(before, key, value, after)| {
        let (_folder, dirs) = scratch(before);
        let saved = save(&dirs, key, value).map(|()| fs::read_to_string(dirs.agent.join("config.yml")).unwrap());
        saved.as_ref().ok().is_none_or(|saved| saved != after).then(|| format!("{before:?} became {saved:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn any_text_is_saved_as_itself() {
    let texts = [
        "",
        "null",
        "1e3",
        "true",
        "a: b",
        "a #b",
        "a, b}",
        "*a",
        "- a",
        "'",
        "\"\\",
        "a\nb",
        "界\u{85}a",
        "@a",
        "[0]",
        "0x1",
    ];
    for (start, text) in
        ["", "modelRoles: {a: b}", "modelRoles:\n  {}"].into_iter().flat_map(|start| texts.map(|text| (start, text)))
    {
        let (_folder, dirs) = scratch(start);
        let key = format!("modelRoles.x{text}");
        save(&dirs, &key, json!(text)).unwrap_or_else(|error| panic!("{start:?} {text:?}: {error:#}"));
        assert_eq!(Settings::load(&dirs, &[]).unwrap().0.value(Target::find(&key).unwrap()), text);
    }
}

#[test]
fn a_value_shared_by_an_alias_is_left_to_the_user() {
    let before = "retry: &shared\n  enabled: true\ncompaction: *shared\n";
    let (_folder, dirs) = scratch(before);
    assert!(save(&dirs, "retry.enabled", json!(false)).unwrap_err().to_string().contains("Edit it by hand"));
    assert_eq!(fs::read_to_string(dirs.agent.join("config.yml")).unwrap(), before);
}

#[test]
fn the_reference_page_matches_the_table() {
    let mut table = String::from("| Setting | Values | Default | Meaning |\n|---|---|---|---|\n");
    for row in TABLE {
        let values = match row.kind {
            Kind::Choice(choices) => choices.join(", "),
            Kind::Int(min, max) if max == i64::from(i32::MAX) => format!("{min} or more"),
            Kind::Int(min, max) => format!("{min} to {max}"),
            kind => kind.name().into(),
        };
        let default = if row.default().is_null() { "unset".into() } else { format!("`{}`", plain(&row.default())) };
        let mark = match row.project {
            ProjectRule::Free => "",
            ProjectRule::NeedsTrust => " †",
            ProjectRule::Guard(_) => " ‡",
        };
        table += &format!("| `{}`{mark} | {values} | {default} | {} |\n", row.key, row.description);
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");
    let page = fs::read_to_string(path).unwrap();
    let (prose, written) = page.split_at(page.find("| Setting | Values |").unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, format!("{prose}{table}")).unwrap();
    } else {
        assert!(written == table, "docs/settings.md is stale. Run: UPDATE_DOCS=1 cargo test --lib reference_page");
    }
}
