//! Editing the draft in the user's own editor.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;
use tokio::process::Command;

use crate::base::dirs::variable;
use crate::base::files;

pub struct DraftFile(TempPath);

impl DraftFile {
    pub fn with(text: &str) -> Result<Self> {
        let mut file = tempfile::Builder::new().prefix("omp-draft-").suffix(".md").tempfile()?;
        writeln!(file, "{text}").context("Cannot write the draft to a temporary file")?;
        Ok(Self(file.into_temp_path()))
    }

    /// The editor has the terminal until this returns.
    pub async fn edit(&self) -> Result<()> {
        let editor =
            variable("VISUAL").or_else(|| variable("EDITOR")).context("No editor is set. Set VISUAL or EDITOR")?;
        // The variable may hold arguments, as in `code --wait`.
        let mut command = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
        if cfg!(windows) {
            command.arg("/C").args(editor.split_whitespace());
        } else {
            command.args(["-c", &format!("{editor} \"$1\""), "sh"]);
        }
        let status = command.arg(&self.0).kill_on_drop(true).status().await.context("Cannot start the editor")?;
        ensure!(status.success(), "The editor `{editor}` failed ({status})");
        Ok(())
    }

    pub fn text(&self) -> Result<String> {
        let saved = files::read_text(&self.0)?.context("The editor removed the file")?;
        Ok(saved.strip_suffix('\n').unwrap_or(&saved).into())
    }
}
