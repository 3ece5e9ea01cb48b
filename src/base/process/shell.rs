//! Which shell runs commands, and where it is.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};

/// For `-c`: runs the text in `$_S`, given `_E=eval`. It holds no word that `pkill -f` could be after.
#[cfg(unix)]
pub const RUN_FROM_ENVIRONMENT: &str = r#"$_E "$_S""#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bash,
    Zsh,
    /// Any other that takes the language of `sh`.
    Posix,
    /// All that we know of it is that it takes `-c`.
    Other,
}

impl Kind {
    pub fn of(shell: &Path) -> Self {
        match shell.file_stem().and_then(|name| name.to_str()) {
            Some("bash") => Self::Bash,
            Some("zsh") => Self::Zsh,
            Some("ash" | "dash" | "ksh" | "sh") => Self::Posix,
            _ => Self::Other,
        }
    }
}

/// `$SHELL`, if that is a bash or a zsh.
pub fn login_shell() -> Option<PathBuf> {
    let shell = PathBuf::from(env::var_os("SHELL")?);
    let is_known = matches!(Kind::of(&shell), Kind::Bash | Kind::Zsh);
    (cfg!(unix) && is_known && shell.is_absolute() && shell.is_file()).then_some(shell)
}

/// Bash, or else the system's POSIX shell.
pub fn bash() -> Result<PathBuf> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| candidates().find(|shell| shell.is_file()));
    FOUND.clone().context(if cfg!(windows) {
        "There is no bash to run commands in. Install Git for Windows, which brings one, and start omp again"
    } else {
        "There is no bash and no /bin/sh to run commands in. Install one, and start omp again"
    })
}

/// The shell for a command that is written in a file of settings.
pub fn posix() -> Result<PathBuf> {
    if cfg!(windows) { bash() } else { Ok("/bin/sh".into()) }
}

/// A relative entry would let a project supply its own `bash`.
fn path_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

#[cfg(unix)]
fn candidates() -> impl Iterator<Item = PathBuf> {
    path_folders().into_iter().map(|folder| folder.join("bash")).chain(["/bin/bash".into(), "/bin/sh".into()])
}

#[cfg(windows)]
fn candidates() -> impl Iterator<Item = PathBuf> {
    let folder = |name: &str| env::var_os(name).map(PathBuf::from);
    // Git is in `cmd` or `mingw64\bin` of its installation.
    let with_git = path_folders().into_iter().filter(|folder| folder.join("git.exe").is_file());
    let around_git = with_git.flat_map(|folder| Vec::from_iter(folder.ancestors().skip(1).take(2).map(PathBuf::from)));
    let usual = [("ProgramFiles", "Git"), ("LOCALAPPDATA", r"Programs\Git")];
    let usual = usual.into_iter().filter_map(move |(root, rest)| Some(folder(root)?.join(rest)));
    // The `bash` in these folders starts WSL, which has other paths and other programs.
    let is_wsl = |folder: &PathBuf| {
        folder
            .file_name()
            .is_some_and(|name| ["System32", "WindowsApps"].iter().any(|it| name.eq_ignore_ascii_case(it)))
    };
    let others = path_folders().into_iter().filter(move |folder| !is_wsl(folder));
    around_git.chain(usual).map(|git| git.join("bin")).chain(others).map(|folder| folder.join("bash.exe"))
}
