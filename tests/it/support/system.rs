//! What differs between Linux, macOS and Windows.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// What Windows needs to open a socket, to start a program and to find Git.
const WINDOWS_VARIABLES: [&str; 8] =
    ["ComSpec", "PATHEXT", "ProgramFiles", "SystemDrive", "SystemRoot", "TEMP", "TMP", "windir"];

/// A real path. macOS's own temporary folder has one so long that it would move omp's sockets out of the home.
pub fn temporary_folder() -> PathBuf {
    let folder = if cfg!(target_os = "macos") { "/tmp".into() } else { std::env::temp_dir() };
    dunce::canonicalize(folder).unwrap()
}

/// The variables by which programs find the home folder and each other.
pub fn variables(home: &Path) -> Vec<(&'static str, String)> {
    let adapters = if cfg!(target_os = "macos") { concat!(env!("CARGO_MANIFEST_DIR"), "/tests/macos:") } else { "" };
    let path = format!("{adapters}{}", std::env::var("PATH").unwrap());
    let home = home.display();
    let mut variables = vec![("HOME", home.to_string()), ("PATH", path)];
    if cfg!(windows) {
        variables.push(("USERPROFILE", home.to_string()));
        variables.push(("APPDATA", format!(r"{home}\AppData\Roaming")));
        variables.push(("LOCALAPPDATA", format!(r"{home}\AppData\Local")));
        variables.extend(WINDOWS_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))));
    }
    variables
}

/// `sh` or `bash`. On Windows it is Git's, since a plain `bash` starts WSL.
pub fn shell(name: &str) -> Command {
    if cfg!(unix) {
        return Command::new(name);
    }
    let git = which::which("git").expect("Git for Windows is installed");
    let mut candidates = git.ancestors().skip(1).map(|folder| folder.join(format!(r"bin\{name}.exe")));
    Command::new(candidates.find(|program| program.is_file()).expect("Git has its shell"))
}

/// `pid` is what a shell gives as `$$` or `$!`.
pub fn is_running(pid: &str) -> bool {
    let pid = pid.trim();
    if cfg!(windows) {
        // Git's shell has ids of its own.
        return shell("sh").args(["-c", &format!("kill -0 {pid}")]).output().unwrap().status.success();
    }
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

/// Whether `text` holds `part`, in which a `/` also stands for the separator of Windows.
pub fn mentions(text: &str, part: &str) -> bool {
    text.contains(part) || (cfg!(windows) && text.replace('\\', "/").contains(&part.replace('\\', "/")))
}

/// For a file or a folder.
pub fn set_modified(path: impl AsRef<Path>, time: SystemTime) {
    let mut options = std::fs::File::options();
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt;

        use windows::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_ATTRIBUTES};
        options.access_mode(FILE_WRITE_ATTRIBUTES.0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS.0);
    }
    options.read(true).open(path).unwrap().set_modified(time).unwrap();
}

#[cfg(unix)]
pub fn make_executable(path: impl AsRef<Path>) {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

/// Git's shell goes by a script's first line.
#[cfg(windows)]
pub fn make_executable(_: impl AsRef<Path>) {}

#[cfg(unix)]
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) {
    std::os::unix::fs::symlink(target, link).unwrap();
}

#[cfg(windows)]
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    // Windows follows no link whose target has a `/`.
    let target: PathBuf = target.as_ref().components().collect();
    let link = link.as_ref();
    let is_folder = link.parent().unwrap().join(&target).is_dir();
    let made = if is_folder { symlink_dir(target, link) } else { symlink_file(target, link) };
    made.expect("links need Developer Mode or an administrator");
}
