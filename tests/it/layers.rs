//! The direction of imports that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

const ROWS: &[&[&str]] = &[
    &["cli"],
    &["frontends", "server"],
    &["commands"],
    &["assembly"],
    &["features"],
    &["runtime"],
    &["agent"],
    &["compaction", "export", "extensions", "tools", "prompt", "memory"],
    &["transport"],
    &["session", "provider", "discovery", "clients"],
    &["workspace"],
    &["log"],
    &["permissions", "secrets", "checks"],
    &["dialect"],
    &["config", "shell"],
    &["interfaces"],
    &["hub"],
    &["protocol"],
    &["conversation"],
    &["base"],
];
/// Lower folders that a folder must not know all the same.
const FORBIDDEN: &[(&str, &str)] = &[
    ("frontends", "provider"),
    ("frontends", "session"),
    ("frontends", "runtime"),
    ("frontends", "features"),
    ("frontends", "assembly"),
    ("frontends", "commands"),
    ("agent", "session"),
];
/// Folders whose files and subfolders do not import each other in a circle.
const WITHOUT_CIRCLES: &[&str] = &[
    "server",
    "commands",
    "assembly",
    "features",
    "runtime",
    "transport",
    "tools::files",
    "clients",
    "workspace",
    "hub",
    "protocol",
    "conversation",
    "base",
];

type Module = Vec<String>;

/// Each module that is not a test, with every path of ours that it names, from the crate's root.
fn imports() -> Vec<(Module, Module)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let tests = Regex::new(r"(?ms)^#\[cfg\((all\()?test[^\n]*\n(pub )?mod \w+ \{.*").unwrap();
    let comment = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let path = Regex::new(r"\b(crate::|self::|(?:super::)+)((?:\w+::)*)(\w+|\{[^;]*)").unwrap();
    let mut imports = Vec::new();
    for file in ignore::Walk::new(&source).map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_none_or(|extension| extension != "rs") || file.parent() == Some(&source) {
            continue;
        }
        let inside = file.strip_prefix(&source).unwrap().with_extension("");
        let module: Module =
            inside.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect();
        if module.iter().any(|part| part == "tests") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let text = tests.replace(&text, "");
        for found in path.captures_iter(&comment.replace_all(&text, "")) {
            let kept = match &found[1] {
                "crate::" => 0,
                start => module.len().saturating_sub(start.matches("super").count()),
            };
            let mut prefix = module[..kept].to_vec();
            prefix.extend(found[2].split_terminator("::").map(String::from));
            for name in found[3].split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty()) {
                imports.push((module.clone(), [&prefix[..], &[name.to_owned()]].concat()));
            }
        }
    }
    imports
}

#[test]
fn folders_import_only_from_rows_below_their_own() {
    let row = |folder: &str| ROWS.iter().position(|row| row.contains(&folder));
    let mut wrong = BTreeSet::new();
    let mut checked = 0;
    for (module, imported) in imports() {
        let own_row = row(&module[0]).unwrap_or_else(|| panic!("{} has no row", module[0]));
        let Some(other_row) = row(&imported[0]).filter(|_| imported[0] != module[0]) else { continue };
        if other_row <= own_row || FORBIDDEN.contains(&(&module[0], &imported[0])) {
            wrong.insert(format!("{} imports {}", module.join("::"), imported.join("::")));
        }
        checked += 1;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(checked > 1000, "only {checked} imports were found");
}

#[test]
fn the_parts_of_a_folder_do_not_import_each_other_in_a_circle() {
    let imports = imports();
    let mut circles = Vec::new();
    for folder in WITHOUT_CIRCLES {
        let prefix: Module = folder.split("::").map(String::from).collect();
        let parts: BTreeSet<_> =
            imports.iter().filter_map(|(module, _)| module.strip_prefix(&*prefix)?.first()).collect();
        // What is not one of the parts is declared in the folder's own file, or exported by it.
        let part_of = |path: &Module| {
            let part = path.strip_prefix(&*prefix)?.first().filter(|part| parts.contains(part));
            Some(part.map_or("mod".to_owned(), String::clone))
        };
        let mut graph = BTreeMap::<String, BTreeSet<String>>::new();
        for (module, imported) in &imports {
            let is_a_part = |path: &Module| path.get(prefix.len()).is_some_and(|part| parts.contains(part));
            let is_item = imported.get(prefix.len()).is_some_and(|name| name.starts_with(char::is_uppercase));
            if let (Some(from), Some(to)) = (part_of(module), part_of(imported))
                && from != to
                && (is_a_part(imported) || is_item)
            {
                graph.entry(from).or_default().insert(to);
            }
        }
        assert!(!graph.is_empty(), "no imports were found in {folder}");
        // What remains, once all is gone that leads nowhere or that nothing leads to, has a circle.
        loop {
            let before = graph.clone();
            graph.retain(|part, used| {
                used.retain(|other| before.contains_key(other));
                !used.is_empty() && before.values().any(|used| used.contains(part))
            });
            if graph == before {
                break;
            }
        }
        if !graph.is_empty() {
            circles.push(format!("{folder}: {graph:?}"));
        }
    }
    assert!(circles.is_empty(), "{circles:#?}");
}
