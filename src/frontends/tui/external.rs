//! Editing the draft in the user's own editor.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;
use tokio::process::{Child, Command};

use crate::base::dirs::variable;
use crate::base::files;
use crate::base::process::{GRACE, descriptors};

pub struct DraftFile(TempPath);

impl DraftFile {
    pub fn with(text: &str) -> Result<Self> {
        let mut file = tempfile::Builder::new().prefix("omp-draft-").suffix(".md").tempfile()?;
        writeln!(file, "{text}").context("Cannot write the draft to a temporary file")?;
        Ok(Self(file.into_temp_path()))
    }

    /// The editor has the terminal until it has ended.
    pub fn edit(&self) -> Result<Editor> {
        let editor =
            variable("VISUAL").or_else(|| variable("EDITOR")).context("No editor is set. Set VISUAL or EDITOR")?;
        // The variable may hold arguments, as in `code --wait`.
        let mut command = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
        if cfg!(windows) {
            command.arg("/C").args(editor.split_whitespace());
        } else {
            command.args(["-c", &script(&editor), "sh"]);
        }
        command.arg(&self.0);
        let child = descriptors::in_turn(|| command.spawn()).context("Cannot start the editor")?;
        Ok(Editor { child, name: editor })
    }

    pub fn text(&self) -> Result<String> {
        let saved = files::read_text(&self.0)?.context("The editor removed the file")?;
        Ok(saved.strip_suffix('\n').unwrap_or(&saved).into())
    }
}

/// A plain command takes the shell's place, so that a signal reaches it.
fn script(editor: &str) -> String {
    let program = editor.split_whitespace().next().unwrap_or_default();
    let is_plain = !editor.contains([';', '&', '|', '\n']) && which::which(program).is_ok();
    format!("{}{editor} \"$1\"", if is_plain { "exec " } else { "" })
}

pub struct Editor {
    name: String,
    child: Child,
}

impl Editor {
    pub async fn ended(&mut self) -> Result<()> {
        let status = self.child.wait().await?;
        ensure!(status.success(), "The editor `{}` failed ({status})", self.name);
        Ok(())
    }

    /// Asks it to end, and gives it time to restore the terminal. It may hold other files, so it is not forced.
    pub async fn dismiss(&mut self) {
        #[cfg(unix)]
        if let Some(id) = self.child.id() {
            // SAFETY: no memory is involved, and the child has not been reaped.
            unsafe { libc::kill(id as libc::pid_t, libc::SIGTERM) };
        }
        let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
    }
}
