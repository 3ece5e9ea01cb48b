//! Changing one value in the global file and leaving every other byte alone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde_json::Value;
use yaml_edit::path::YamlPath;
use yaml_edit::{Document, YamlFile};

use super::document::{self, Leaf, below};
use super::load::global_file;
use super::names::Target;
use crate::base::dirs::Dirs;
use crate::base::files::{read_bytes, replace};

/// Sets a setting or a record's member in the global file. `null` removes it.
pub fn save(dirs: &Dirs, key: &str, value: Value) -> Result<()> {
    let target = Target::find(key).with_context(|| format!("Unknown setting: {key}"))?;
    let value = if value.is_null() { value } else { target.kind().check(&value)? };
    // The file itself is replaced, so a lock on it would not hold.
    let lock = fs::create_dir_all(&dirs.agent).and_then(|()| File::create(dirs.agent.join(".config.lock")));
    let _lock = lock
        .and_then(|file| file.lock().map(|()| file))
        .with_context(|| format!("Cannot write in {}", dirs.agent.display()))?;

    let path = global_file(dirs);
    let bytes = read_bytes(&path, 1 << 20)?.unwrap_or_default();
    let (text, encoding, is_damaged) = UTF_8.decode(&bytes);
    ensure!(!is_damaged, "{} is not valid {}. Save it as UTF-8 and try again", path.display(), encoding.name());
    let is_crlf = text.contains('\n') && text.matches("\r\n").count() == text.matches('\n').count();
    let before = if is_crlf { text.replace("\r\n", "\n") } else { text.into_owned() };
    let after = edit(&path, &before, target, value)?;
    if after == before {
        return Ok(());
    }
    let after = if is_crlf { after.replace('\n', "\r\n") } else { after };
    let after = if Encoding::for_bom(&bytes).is_some() { format!("\u{feff}{after}") } else { after };
    replace(&path, &encode(after, encoding))
}

/// encoding_rs decodes UTF-16 but does not encode it.
fn encode(text: String, encoding: &Encoding) -> Vec<u8> {
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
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
    let by_hand =
        || format!("Cannot change {name} in {} without changing something else. Edit it by hand", path.display());
    let edited = apply(text, &removed, &added).with_context(by_hand)?;
    let reread = document::parse(path, &edited).with_context(by_hand)?;
    ensure!(values(reread.iter()) == values(kept.iter().chain(&added)), by_hand());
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
