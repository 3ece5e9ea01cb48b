//! The direction of imports that `docs/architecture.md` describes.

use std::fs;
use std::path::Path;

const ROWS: &[&[&str]] = &[
    &["cli"],
    &["frontends"],
    &["runtime"],
    &["agent"],
    &["compaction", "export", "extensions", "tools", "prompt", "memory"],
    &["session", "provider", "discovery", "clients"],
    &["workspace"],
    &["log"],
    &["permissions", "secrets"],
    &["dialect"],
    &["config", "shell"],
    &["interfaces"],
    &["hub"],
    &["protocol"],
    &["conversation"],
    &["base"],
];
/// Lower folders that a folder must not know all the same.
const FORBIDDEN: &[(&str, &str)] = &[("frontends", "provider"), ("frontends", "session"), ("agent", "session")];

#[test]
fn folders_import_only_from_rows_below_their_own() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let row = |folder: &str| ROWS.iter().position(|row| row.contains(&folder));
    let import = regex::Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    let mut checked = 0;
    for file in ignore::Walk::new(&source).map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_none_or(|extension| extension != "rs") || file.parent() == Some(&source) {
            continue;
        }
        let folder = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        let own_row = row(folder).unwrap_or_else(|| panic!("{folder} has no row"));
        for found in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
            for other in found[1].split(|c: char| !c.is_alphanumeric()).filter(|name| *name != folder) {
                let Some(other_row) = row(other) else { continue };
                let allowed = other_row > own_row && !FORBIDDEN.contains(&(folder, other));
                assert!(allowed, "{} imports {other}", file.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 50, "only {checked} imports were found");
}
