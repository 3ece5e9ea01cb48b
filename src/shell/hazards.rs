//! The few acts that undo cannot take back.

use std::path::{Path, PathBuf};

use super::options::{has_option, operands};
use super::word::Form;
use super::{Clarity, Command, Line, Word, outputs};
use crate::base::paths::{real_path, real_place};

/// How the names of disks begin under `/dev`, on Linux and macOS.
const DISKS: &[&str] = &["disk", "dm-", "hd", "loop", "mapper", "md", "mmcblk", "nvme", "rdisk", "sd", "vd", "xvd"];
/// They write to any disk that they are given.
const DISK_TOOLS: &[&str] =
    &["blkdiscard", "fdisk", "mke2fs", "mkfs", "mkswap", "newfs", "parted", "sfdisk", "sgdisk", "wipefs"];

/// Where removing is everyday work. All paths have their links resolved.
pub struct Bounds {
    /// The workspace and any folders added to it.
    pub workspace: Vec<PathBuf>,
    pub temporary: Vec<PathBuf>,
    pub home: PathBuf,
}

impl Line {
    /// False for most lines, which spares them the look at the disk.
    pub fn may_hold_hazard(&self) -> bool {
        let may = |command: &Command| {
            command.destructive_push().is_some()
                || command.program() == Some("find")
                || !command.words_written().is_empty()
        };
        self.clarity == Clarity::Opaque || self.commands.iter().any(may)
    }

    /// What the first such act does, to follow "it".
    pub fn hazard(&self, bounds: &Bounds, is_exempt: impl Fn(&Command) -> bool) -> Option<String> {
        let mut judged = self.commands.iter().filter(|command| !is_exempt(command));
        // `find … -exec rm` and `find … | xargs rm` go through a tree as `rm -r` does.
        let is_fed_a_tree = |command: &Command| {
            let runner = command.wrapper.and_then(|index| self.commands[index].program());
            matches!(runner, Some("find" | "xargs"))
                && self.commands.iter().any(|other| other.program() == Some("find"))
        };
        judged.find_map(|command| command.hazard(bounds, is_fed_a_tree(command))).or_else(|| self.unread_hazard())
    }

    /// The signs of a hazard in text that the analysis could not follow.
    fn unread_hazard(&self) -> Option<String> {
        let text = self.passages.first().filter(|_| self.clarity == Clarity::Opaque)?;
        let listed = |program| self.commands.iter().filter(|command| command.program() == Some(program)).count();
        let removals = ["rm -r", "rm -fr", "rm -R"].iter().map(|sign| text.matches(sign).count()).sum::<usize>();
        let forces = ["push -f", "push --force"].iter().any(|sign| text.contains(sign)) && listed("git") == 0;
        (removals > listed("rm") || forces)
            .then(|| "cannot be analysed, and mentions a removal or a forced push".into())
    }
}

impl Command {
    fn hazard(&self, bounds: &Bounds, is_fed_a_tree: bool) -> Option<String> {
        if let Some(act) = self.destructive_push() {
            return Some(act.into());
        }
        if let Some(disk) = self.disk_written() {
            return Some(format!("writes to the disk {}", disk.display()));
        }
        let (words, is_recursive) = match self.program()? {
            "rimraf" => (self.words_changed(), true),
            "rsync" if self.arguments().iter().any(|word| word.text.starts_with("--del")) => {
                let is_local =
                    |word: &Word| !word.text.contains(':') && !has_option(self.arguments(), "n", &["dry-run"]);
                // It removes what is in its destination, and leaves the folder.
                let inside = |word: &Word| {
                    Word::unknown(
                        &word.text,
                        Form::Loose,
                        word.guesses().map(|all| all.iter().map(|it| format!("{it}/…")).collect()),
                    )
                };
                (
                    operands(self.arguments()).last().filter(|word| is_local(word)).map(inside).into_iter().collect(),
                    true,
                )
            }
            "rm" => {
                (self.removed().cloned().collect(), is_fed_a_tree || has_option(self.arguments(), "rR", &["recursive"]))
            }
            "find" if self.arguments().iter().any(|word| word.text == "-delete") => {
                (vec![Word::unknown("what it finds", Form::Loose, outputs::found_by(self.arguments()))], true)
            }
            _ => return None,
        };
        words.iter().find_map(|word| match self.paths(word) {
            Some(paths) => paths.iter().find_map(|path| bounds.loss(path, is_recursive)),
            None => is_recursive.then(|| format!("removes {} from a place that cannot be told", word.text)),
        })
    }

    fn destructive_push(&self) -> Option<&'static str> {
        let (subcommand, rest) = self.own_arguments().split_first()?;
        if self.program() != Some("git") || subcommand.text != "push" || has_option(rest, "n", &["dry-run"]) {
            return None;
        }
        let has_refspec = |sign| operands(rest).any(|refspec| refspec.text.starts_with(sign) && refspec.text.len() > 1);
        if has_option(rest, "f", &["force-with-lease", "mirror"]) || has_refspec('+') {
            return Some("forces a push");
        }
        (has_option(rest, "d", &["delete", "prune"]) || has_refspec(':')).then_some("deletes a remote's branch or tag")
    }

    fn words_written(&self) -> Vec<Word> {
        let mut written = self.words_changed();
        let family = self.program().and_then(|program| program.split(['.', '_']).next());
        let only_lists = self.arguments().iter().any(|word| ["-l", "--list", "print"].contains(&&*word.text));
        if family.is_some_and(|family| DISK_TOOLS.contains(&family)) && !only_lists {
            written.extend(operands(self.arguments()).cloned());
        }
        written
    }

    fn disk_written(&self) -> Option<PathBuf> {
        self.words_written().iter().filter_map(|word| self.paths(word)).flatten().find(|path| is_disk(&real_path(path)))
    }
}

fn is_disk(path: &Path) -> bool {
    #[cfg(unix)]
    if path.metadata().is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_block_device(&found.file_type())) {
        return true;
    }
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str);
    name.is_some_and(|name| DISKS.iter().any(|start| name.starts_with(start)))
}

impl Bounds {
    pub fn new<'a>(workspace: impl IntoIterator<Item = &'a PathBuf>, home: &Path) -> Self {
        let temporary = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        Self {
            workspace: workspace.into_iter().map(|folder| real_path(folder)).collect(),
            temporary: temporary.iter().map(|folder| real_path(folder)).collect(),
            home: real_path(home),
        }
    }

    /// What removing `path` would lose for good.
    fn loss(&self, path: &Path, is_recursive: bool) -> Option<String> {
        // `rm -r link/` empties what the link leads to.
        let follows_link = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let real = if follows_link { real_path(path) } else { real_place(path) };
        let in_workspace =
            self.workspace.iter().any(|folder| real.starts_with(folder)) && !self.home.starts_with(&real);
        if !in_workspace && self.is_temporary(&real) {
            return None;
        }
        let is_history = real.ends_with(".git") && (is_recursive || real.is_file());
        let holds_history = !real.is_symlink() && real.join(".git").exists();
        let is_in_history = real.iter().any(|name| name == ".git") && !real.is_file();
        if is_history || (is_recursive && (holds_history || is_in_history)) {
            return Some(format!("removes the git history in {}", real.display()));
        }
        (is_recursive && !in_workspace).then(|| format!("removes {}, outside the workspace", real.display()))
    }

    /// A home or a workspace may itself lie in the temporary folder, and is none the less precious.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let holds_more = self.workspace.iter().chain([&self.home]).any(|folder| folder.starts_with(path));
        let is_within = |temporary: &PathBuf| {
            let is_homes = path.starts_with(&self.home) && self.home.starts_with(temporary);
            path.starts_with(temporary) && path != temporary && !is_homes
        };
        !holds_more && self.temporary.iter().any(is_within)
    }
}
