//! From a server's edits to changes of files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::base::spelling;
use crate::clients::lsp::position::path_of;
use crate::tools::files::context::FileContext;
use crate::tools::files::plan::{Change, Plan};
use crate::tools::files::text::document::Document;
use crate::tools::files::text::lsp_edits::apply_text_edits;

/// The steps of a `WorkspaceEdit`, in its newer form.
pub fn steps(edit: &Value) -> Vec<Value> {
    let older = edit["changes"].as_object().into_iter().flatten();
    let older = older.map(|(uri, edits)| json!({"textDocument": {"uri": uri}, "edits": edits}));
    edit["documentChanges"].as_array().cloned().unwrap_or_else(|| older.collect())
}

pub fn edited_files(steps: &[Value]) -> Vec<PathBuf> {
    steps.iter().filter_map(|step| path_of(step["textDocument"]["uri"].as_str()?)).collect()
}

/// This blocks.
pub fn plan(files: &FileContext, steps: &[Value]) -> Result<Plan> {
    let mut changes = Vec::new();
    for step in steps {
        let path = |url: &Value| url.as_str().and_then(path_of).with_context(|| format!("{url} is no file"));
        let is_free = |path: &Path, changes: &[Change]| {
            path.symlink_metadata().is_err() && changes.iter().all(|change| change.destination() != path)
        };
        let asks = |option: &str| step["options"][option] == true;
        match step["kind"].as_str() {
            None => {
                let change = change_of(files, &mut changes, path(&step["textDocument"]["uri"])?)?;
                change.new = Some(apply_text_edits(
                    change.new.as_ref().context("It edits a file that it deletes")?,
                    &step["edits"],
                )?);
            }
            Some("create") => {
                let path = path(&step["uri"])?;
                if is_free(&path, &changes) {
                    changes.push(Change { path, old: None, new: Some(Document::default()), moved_to: None });
                } else if asks("overwrite") {
                    change_of(files, &mut changes, path)?.new = Some(Document::default());
                } else {
                    ensure!(asks("ignoreIfExists"), "{} exists already.", files.name(&path));
                }
            }
            Some("rename") => {
                let source = path(&step["oldUri"])?;
                let destination = path(&step["newUri"])?;
                let is_free = is_free(&destination, &changes) || spelling::is_respelling(&source, &destination);
                if asks("ignoreIfExists") && !asks("overwrite") && !is_free {
                    continue;
                }
                ensure!(is_free, "{} exists already.", files.name(&destination));
                let change = change_of(files, &mut changes, source)?;
                if change.old.is_some() { change.moved_to = Some(destination) } else { change.path = destination }
            }
            Some("delete") if asks("ignoreIfNotExists") && is_free(&path(&step["uri"])?, &changes) => {}
            Some("delete") => change_of(files, &mut changes, path(&step["uri"])?)?.new = None,
            Some(other) => bail!("It asks to `{other}` a file, which the protocol does not have."),
        }
    }
    changes.retain(|change| change.alters_bytes() || change.moved_to.is_some());
    ensure!(!changes.is_empty(), "It has nothing to change there.");
    Ok(Plan { changes, is_all_or_none: true, ..Plan::default() })
}

fn change_of<'a>(files: &FileContext, changes: &'a mut Vec<Change>, path: PathBuf) -> Result<&'a mut Change> {
    if let Some(index) = changes.iter().position(|change| change.destination() == path) {
        return Ok(&mut changes[index]);
    }
    ensure!(
        !path.is_dir(),
        "It needs the folder {} moved or removed, which `lsp` does not do. Nothing was changed.",
        files.name(&path)
    );
    let document = files.open(&path)?;
    Ok(changes.push_mut(Change { path, old: Some(document.clone()), new: Some(document), moved_to: None }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::lsp::position::url_of;
    use crate::config::keys::EditMode;
    use crate::tools::{FileTools, Workspace};

    #[test]
    fn the_options_of_a_files_step_are_obeyed() {
        let folder = crate::base::scratch::folder();
        let [old, other, missing] = ["old", "other", "missing"].map(|name| folder.path().join(name));
        for path in [&old, &other].iter() {
            std::fs::write(path, "text").unwrap();
        }
        let steps = [
            json!({"kind": "create", "uri": url_of(&old), "options": {"overwrite": true, "ignoreIfExists": true}}),
            json!({"kind": "rename", "oldUri": url_of(&old), "newUri": url_of(&other), "options": {"ignoreIfExists": true}}),
            json!({"kind": "delete", "uri": url_of(&missing), "options": {"ignoreIfNotExists": true}}),
        ];
        let tools = FileTools::new(Workspace::scratch(folder.path(), Default::default()));
        let files = tools.files(EditMode::Hashline);
        let [change] = &plan(&files, &steps).unwrap().changes[..] else { panic!() };
        assert!(change.destination() == old && change.new.as_ref().unwrap().text.is_empty());
    }
}
