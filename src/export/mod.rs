//! A conversation as a file to share: an HTML page or Markdown, with its secrets masked.

mod html;
mod markdown;
mod outline;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::base::dirs::Dirs;
use crate::conversation::message::Message;
use crate::protocol::event::SessionHeader;
use crate::secrets;

#[derive(Clone, Copy)]
pub enum Format {
    Html,
    Markdown,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of(target: Option<&str>) -> Self {
        let extension = target.and_then(|name| Path::new(name).extension());
        if extension.is_some_and(|it| it.eq_ignore_ascii_case("md")) { Self::Markdown } else { Self::Html }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Markdown => "md",
        }
    }
}

/// Writes the export at `target`, or under a name of its own in the working directory, and returns where it is.
pub fn save(
    target: Option<&str>,
    format: Format,
    dirs: &Dirs,
    header: &SessionHeader,
    messages: impl Iterator<Item = Arc<Message>>,
) -> Result<PathBuf> {
    let id: String = header.id.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    let mut path = dirs.resolve(target.unwrap_or("."));
    if path.is_dir() {
        path.push(format!("omp-session-{id}.{}", format.extension()));
    }
    ensure!(
        !path.exists() || is_an_export(&path),
        "{} exists and is not an earlier export. Name another file",
        path.display()
    );
    let write = || {
        let mut staged = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let mut out = BufWriter::new(&mut staged);
        let masked = messages.map(|mut message| {
            secrets::mask_in_place(Arc::make_mut(&mut message));
            message
        });
        match format {
            Format::Html => outline::write(&mut html::Page { out: &mut out }, header, masked)?,
            Format::Markdown => outline::write(&mut markdown::Document::new(&mut out), header, masked)?,
        }
        out.flush()?;
        drop(out);
        staged.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().with_context(|| format!("Cannot write {}", path.display())).map(|()| path)
}

/// Whether the file begins as an export does, in either format.
fn is_an_export(path: &Path) -> bool {
    let begins_with = |mark: &str| {
        let mut start = vec![0; mark.len()];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == mark.as_bytes()
    };
    path.is_file() && (begins_with(html::GENERATOR) || begins_with(markdown::GENERATOR))
}
