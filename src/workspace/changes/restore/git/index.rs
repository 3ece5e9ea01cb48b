//! Giving paths their entries in git's index, with the marks that these had.

use std::fs;
use std::path::Path;

use anyhow::Result;
use gix_object::bstr::ByteSlice;

use crate::workspace::changes::git::{Git, INTENDED, Index, differing};
use crate::workspace::changes::restore::apply::link;
use crate::workspace::changes::store::set_mode;

/// The options of `git update-index` that set a mark, each with the tags that show it.
const MARKS: [(&str, [char; 2]); 2] = [("--skip-worktree", ['S', 's']), ("--assume-unchanged", ['h', 's'])];
const LINK_MODE: &str = "120000";
const PROGRAM_MODE: &str = "100755";

struct Entry<'a> {
    path: &'a [u8],
    tag: &'a str,
    /// As `MODE OBJECT STAGE`.
    fields: &'a str,
}

pub fn change(git: &Git, now: &Index, wanted: &Index) -> Result<()> {
    let paths = differing(now, wanted);
    let old: Vec<_> = paths.iter().flat_map(|path| entries_at(now, path)).collect();
    let new: Vec<_> = paths.iter().flat_map(|path| entries_at(wanted, path)).collect();
    let intended: Vec<_> = new.iter().filter(|entry| entry.tag.starts_with(INTENDED)).collect();
    // An intended entry is added and removed, so that git has written the index once in the real work tree. That is
    // when it notes the files that changed in the very second in which they were staged.
    let mut lines: Vec<_> = old.iter().flat_map(Entry::removal).collect();
    lines.extend(new.iter().flat_map(Entry::addition));
    lines.extend(intended.iter().flat_map(|entry| entry.removal()));
    if !lines.is_empty() {
        git.change_index(&["update-index", "-z", "--index-info"], &lines)?;
    }
    if !intended.is_empty() {
        add_intended(git, &intended)?;
    }
    for (option, tags) in MARKS {
        let marked = names_of(new.iter().filter(|entry| entry.tag.ends_with(tags)));
        if !marked.is_empty() {
            git.change_index(&["update-index", option, "-z", "--stdin"], &marked)?;
        }
    }
    Ok(())
}

/// Only `git add -N` makes these, and it wants their files, which may not be back yet. So it is shown empty stand-ins.
fn add_intended(git: &Git, entries: &[&Entry]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for entry in entries {
        let path = folder.path().join(entry.path.to_path_lossy());
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        if entry.fields.starts_with(LINK_MODE) {
            link(Path::new("nowhere"), &path)?;
        } else {
            fs::write(&path, "")?;
            set_mode(&path, if entry.fields.starts_with(PROGRAM_MODE) { 0o755 } else { 0o644 })?;
        }
    }
    let work_tree = format!("--work-tree={}", folder.path().display());
    let mut args = vec![&*work_tree, "-c", "core.sparseCheckout=false", "--literal-pathspecs"];
    args.extend(["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"]);
    git.change_index(&args, &names_of(entries.iter().copied()))
}

fn entries_at<'a>(index: &'a Index, path: &'a [u8]) -> impl Iterator<Item = Entry<'a>> {
    let entries = index.get(path).into_iter().flatten().filter_map(|entry| entry.split_once(' '));
    entries.map(move |(tag, fields)| Entry { path, tag, fields })
}

fn names_of<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Vec<u8> {
    entries.flat_map(|entry| [entry.path, b"\0"].concat()).collect()
}

impl Entry<'_> {
    fn addition(&self) -> Vec<u8> {
        [self.fields.as_bytes(), b"\t", self.path, b"\0"].concat()
    }

    /// Mode 0 removes a path with all its stages.
    fn removal(&self) -> Vec<u8> {
        let object = self.fields.split(' ').nth(1).unwrap_or_default();
        [b"0 ", object.as_bytes(), b"\t", self.path, b"\0"].concat()
    }
}
