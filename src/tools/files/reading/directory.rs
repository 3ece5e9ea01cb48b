//! A directory as a tree of two levels, with sizes and ages.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io;
use std::path::Path;

use crate::base::dirs::Dirs;
use crate::base::text::counted;
use crate::base::walk::IgnoreRules;
use crate::tools::files::output::size;
use crate::tools::files::paths::walk::Scope;

/// Entries shown of each folder below the top.
const CHILDREN: usize = 12;

/// The listing, and a few words about it.
pub fn list(scope: &Scope, dirs: &Dirs) -> io::Result<(String, String)> {
    let folder = &scope.root;
    let entries = sorted(folder)?;
    if entries.is_empty() {
        return Ok(("(empty directory)".into(), "empty directory".into()));
    }
    // Ignored folders are named but not opened: their contents are rarely the point.
    let mut walker = IgnoreRules::new(folder, &dirs.cwd, &dirs.home).walker();
    let opened: HashSet<_> = walker.max_depth(Some(1)).build().flatten().map(|entry| entry.into_path()).collect();
    let mut rows = Vec::new();
    for entry in &entries {
        rows.push(describe(entry));
        if is_folder(entry) && opened.contains(&entry.path()) && !scope.hides(&entry.path(), false) {
            let mut children = sorted(&entry.path()).unwrap_or_default();
            children.retain(|child| !scope.hides(&child.path(), false));
            rows.extend(children.iter().take(CHILDREN).map(|child| format!("  {}", describe(child))));
            rows.extend((children.len() > CHILDREN).then(|| format!("  … {} more", children.len() - CHILDREN)));
        }
    }
    let folders = entries.iter().filter(|entry| is_folder(entry)).count();
    Ok((rows.join("\n"), format!("{}, {}", counted(folders, "folder"), counted(entries.len() - folders, "file"))))
}

fn sorted(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().collect();
    entries.sort_by_cached_key(|entry| (!is_folder(entry), entry.file_name()));
    Ok(entries)
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn describe(entry: &DirEntry) -> String {
    let name = entry.file_name().display().to_string().replace('\n', "\\n");
    match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => format!("{name}/"),
        Ok(metadata) if metadata.is_file() => {
            let seconds = metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default().as_secs();
            let age = match seconds {
                ..3600 => format!("{}m", seconds / 60),
                3600..86_400 => format!("{}h", seconds / 3600),
                _ => format!("{}d", seconds / 86_400),
            };
            format!("{name}  {}  {age} ago", size(metadata.len()))
        }
        _ => fs::read_link(entry.path()).map(|target| format!("{name} -> {}", target.display())).unwrap_or(name),
    }
}
