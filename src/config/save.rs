//! Changing one value in a settings file and leaving every other byte alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use yaml_edit::path::YamlPath;
use yaml_edit::{Document, YamlFile};

use super::Key;
use super::document::{self, Leaf, below};
use super::load::global_file;
use super::names::Target;
use crate::base::dirs::Dirs;
use crate::base::files::Editable;
use crate::base::paths::real_path;
use crate::base::private;

/// Sets a setting or a record's member in the global file. `null` removes it.
pub fn save(dirs: &Dirs, key: &str, value: Value) -> Result<()> {
    save_in(&global_file(dirs), dirs, key, value)
}

/// The settings file at the root of the project, which holds in every folder of it.
pub fn project_file(dirs: &Dirs) -> PathBuf {
    dirs.project_root().join(".omp").join("config.yml")
}

/// [`save`] for the project's file. What that file may set is decided when it is loaded.
pub fn save_in_project(dirs: &Dirs, key: &str, value: Value) -> Result<()> {
    let path = project_file(dirs);
    // A checkout can bring a link to any file of the user's.
    let real = real_path(&path);
    ensure!(
        real.starts_with(real_path(dirs.project_root())),
        "{} leads out of the project, to {}. Edit that file by hand, or remove the link",
        dirs.shorten(&path),
        real.display()
    );
    save_in(&path, dirs, key, value)
}

fn save_in(path: &Path, dirs: &Dirs, key: &str, value: Value) -> Result<()> {
    let target = Target::find(key).with_context(|| format!("Unknown setting: {key}"))?;
    let value = if value.is_null() { value } else { target.kind().check(&value)? };
    update(path, dirs, target, |_| value)
}

/// Adds a name to a list in the global file, or takes it out. Other entries stay as they are written.
pub fn set_member(dirs: &Dirs, key: Key<Vec<String>>, name: &str, is_member: bool) -> Result<()> {
    update(&global_file(dirs), dirs, Target::find(key.name).expect("keys come from the table"), |old| {
        let others = old.as_array().into_iter().flatten().filter(|entry| *entry != name).cloned();
        others.chain(is_member.then(|| name.into())).collect()
    })
}

/// Sets the fields of `value` under `keys` in another of the user's YAML files, with the same care.
pub fn set_in_file(path: &Path, keys: &[&str], value: Value) -> Result<()> {
    let _lock = private::lock_beside(path).with_context(|| format!("Cannot write {}", path.display()))?;
    let file = Editable::open(path)?;
    let mut added = Vec::new();
    document::flatten(&mut keys.iter().map(|&key| key.into()).collect(), value, &mut added)?;
    let mut kept = document::parse(path, &file.text)?;
    kept.retain(|old| added.iter().all(|new| new.path != old.path));
    file.save(path, &rewrite(path, &file.text, &keys.join("."), Change { removed: &[], added: &added, kept: &kept })?)
}

fn update(path: &Path, dirs: &Dirs, target: Target, change: impl FnOnce(Value) -> Value) -> Result<()> {
    // One lock serves for every settings file, so that none is left lying in a project.
    let _lock = private::lock_beside(&global_file(dirs))
        .with_context(|| format!("Cannot write in {}", dirs.agent.display()))?;
    let file = Editable::open(path)?;
    let old = document::parse(path, &file.text)?.into_iter().rfind(|leaf| leaf.name() == target.name());
    let after = edit(path, &file.text, target, change(old.map(|leaf| leaf.value).unwrap_or_default()))?;
    if after == file.text { Ok(()) } else { file.save(path, &after) }
}

fn edit(path: &Path, text: &str, target: Target, value: Value) -> Result<String> {
    let name = target.name();
    // A plain value where a mapping must go is in the way, and is replaced too.
    let is_replaced = |leaf: &Leaf| {
        let written = leaf.name();
        match (Target::find(&written).and_then(|found| found.member), target.member) {
            (Some(old), Some(new)) => {
                let is_nested_in_it = leaf.path.iter().rev().skip(1).any(|key| key == new);
                below(&written, &name).is_some() && (old == new || is_nested_in_it)
            }
            _ => {
                below(&written, &name).is_some()
                    || (!value.is_null() && !leaf.is_blank() && below(&name, &written).is_some())
            }
        }
    };
    let (mut removed, kept): (Vec<_>, Vec<_>) = document::parse(path, text)?.into_iter().partition(is_replaced);
    let mut added = Vec::new();
    document::flatten(&mut target.path(), value, &mut added)?;
    added.retain(|leaf| !leaf.is_blank());
    // A value that is there already changes where it stands, under the keys that the user gave it.
    for leaf in &mut added {
        let means = |leaf: &Leaf| Target::find(&leaf.name()).map(|target| target.name());
        if let Some(index) = removed.iter().rposition(|old| means(old) == means(leaf)) {
            leaf.path = removed.remove(index).path;
        }
    }
    rewrite(path, text, &name, Change { removed: &removed, added: &added, kept: &kept })
}

struct Change<'a> {
    removed: &'a [Leaf],
    added: &'a [Leaf],
    kept: &'a [Leaf],
}

/// The changed text, if reading it back gives just what was meant.
fn rewrite(path: &Path, text: &str, name: &str, Change { removed, added, kept }: Change) -> Result<String> {
    let by_hand =
        || format!("Cannot change {name} in {} without changing something else. Edit it by hand", path.display());
    let edited = apply(text, removed, added).with_context(by_hand)?;
    let reread = document::parse(path, &edited).with_context(by_hand)?;
    ensure!(values(reread.iter()) == values(kept.iter().chain(added)), by_hand());
    Ok(edited)
}

fn apply(text: &str, removed: &[Leaf], added: &[Leaf]) -> Result<String> {
    if removed.is_empty() && added.is_empty() {
        return Ok(text.into());
    }
    let file: YamlFile = text.parse()?;
    let root = file.ensure_document();
    let selector = |leaf: &Leaf| {
        let keys = leaf
            .path
            .iter()
            .map(|key| key.replace('\\', r"\\").replace('.', r"\.").replace('[', r"\[").replace(']', r"\]"));
        keys.collect::<Vec<_>>().join(".")
    };
    for leaf in removed {
        root.try_remove_path(&selector(leaf))?;
    }
    for leaf in added {
        match &leaf.value {
            Value::String(text) => root.try_set_path(&selector(leaf), text.as_str())?,
            // JSON is YAML, and means the same at any indentation.
            other => {
                let holder: Document = format!("value: {other}").parse()?;
                root.try_set_path(&selector(leaf), holder.get("value").context("no value")?)?;
            }
        }
    }
    Ok(file.to_string())
}

fn values<'a>(leaves: impl Iterator<Item = &'a Leaf>) -> BTreeMap<&'a [String], &'a Value> {
    leaves.filter(|leaf| !leaf.is_blank()).map(|leaf| (leaf.path.as_slice(), &leaf.value)).collect()
}
