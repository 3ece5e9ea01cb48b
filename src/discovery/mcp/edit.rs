//! Changing omp's own `mcp.json` files. Whatever else they hold is kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{DISABLED, ENABLED, Fields, SERVERS};
use crate::base::dirs::Dirs;
use crate::base::files::Editable;
use crate::config::document::is_same_key;

pub fn user_file(dirs: &Dirs) -> PathBuf {
    dirs.agent.join("mcp.json")
}

pub fn project_file(dirs: &Dirs) -> PathBuf {
    dirs.cwd.join(".omp/mcp.json")
}

pub fn add(path: &Path, name: &str, fields: Fields) -> Result<()> {
    change(path, |root| {
        let servers = servers(root)?;
        ensure!(
            !servers.keys().any(|own| own.eq_ignore_ascii_case(name)),
            "it has a server `{name}`. Remove that first"
        );
        servers.insert(name.into(), fields.into());
        // An earlier server of this name may have been switched off.
        set_listed(root, DISABLED, name, false)
    })
}

pub fn remove(path: &Path, name: &str) -> Result<()> {
    change(path, |root| {
        servers(root)?.shift_remove(name).map(drop).with_context(|| format!("it has no server `{name}`"))
    })
}

/// In the user's own lists, wherever the server is defined.
pub fn switch(dirs: &Dirs, name: &str, on: bool) -> Result<()> {
    change(&user_file(dirs), |root| {
        set_listed(root, ENABLED, name, on)?;
        set_listed(root, DISABLED, name, !on)
    })
}

fn set_listed(root: &mut Fields, key: &str, name: &str, belongs: bool) -> Result<()> {
    let names = member(root, key, json!([])).as_array_mut().with_context(|| format!("`{key}` is no list"))?;
    names.retain(|own| !own.as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    names.extend(belongs.then(|| name.into()));
    if names.is_empty() {
        root.retain(|own, _| !is_same_key(own, key));
    }
    Ok(())
}

fn servers(root: &mut Fields) -> Result<&mut Fields> {
    let key = [SERVERS, "servers"].into_iter().find(|key| root.keys().any(|own| is_same_key(own, key)));
    member(root, key.unwrap_or(SERVERS), json!({})).as_object_mut().with_context(|| format!("`{SERVERS}` is no map"))
}

/// Under the spelling that the file has for it.
fn member<'a>(root: &'a mut Fields, key: &str, empty: Value) -> &'a mut Value {
    let key = root.keys().find(|own| is_same_key(own, key)).map_or(key, String::as_str).to_owned();
    let value = root.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = empty;
    }
    value
}

fn change(path: &Path, edit: impl FnOnce(&mut Fields) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let file = Editable::open(path)?;
        let mut root = match file.text.trim() {
            "" => Fields::new(),
            _ => serde_json::from_str(&file.text)
                .map_err(|error| anyhow::anyhow!("it is not plain JSON: {error}. Edit it by hand"))?,
        };
        edit(&mut root)?;
        // It may come to hold keys, and saving keeps a file's mode.
        #[cfg(unix)]
        if path.symlink_metadata().is_err() {
            use std::os::unix::fs::OpenOptionsExt;
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            std::fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
        }
        file.save(path, &format!("{:#}\n", Value::Object(root)))
    };
    attempt().with_context(|| format!("Cannot change {}", path.display()))
}
