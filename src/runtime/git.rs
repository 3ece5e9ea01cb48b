//! The branch for the status line, read without starting git.

use std::path::Path;

use crate::base::files::read_text;

pub fn branch(repository: &Path) -> Option<String> {
    let mut git_dir = repository.join(".git");
    // In a worktree or a submodule, `.git` is a file that points to the real folder.
    if git_dir.is_file() {
        git_dir = repository.join(read_text(&git_dir).ok()??.strip_prefix("gitdir:")?.trim());
    }
    let head = read_text(&git_dir.join("HEAD")).ok()??;
    Some(head.trim().strip_prefix("ref: refs/heads/").or_else(|| head.get(..7))?.to_owned())
}
