//! Finding a browser and starting it with a profile of its own, or reaching one that runs.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use reqwest::Url;
use serde_json::Value;

use super::connection::{Fields, Transport};
use crate::base::dirs::variable;
use crate::base::process::Process;
use crate::base::{http, text};
use crate::workspace::sandbox::Sandbox;

const PREFIX: &str = "omp-browser-";
const FLAGS: &[&str] = &[
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-sync",
    "--disable-search-engine-choice-screen",
    "--disable-popup-blocking",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // A page that comes back from that cache announces neither its frames nor its requests.
    "--disable-back-forward-cache",
    "--password-store=basic",
    "--use-mock-keychain",
    "--window-size=1280,900",
    "--no-startup-window",
];

/// A browser of ours. Dropping it ends the browser and removes its folder.
pub struct Launched {
    _process: Process,
    folder: Folder,
    errors: File,
}

impl Launched {
    pub async fn start(program: Option<PathBuf>, headless: bool, sandbox: &Sandbox) -> Result<(Self, Transport)> {
        let prepare = move || anyhow::Ok((find(program)?, Folder::new()?, tempfile::tempfile()?));
        let (program, folder, errors) = tokio::task::spawn_blocking(prepare).await??;
        let mut command = command(&program, &folder.path, sandbox)?;
        command.args(FLAGS).arg(format!("--user-data-dir={}", folder.path.join("profile").display()));
        command.args(headless.then_some("--headless")).stderr(errors.try_clone()?);
        // Crash reports go here, whatever the profile.
        command.env("CHROME_CONFIG_HOME", &folder.path);
        let (process, transport) = spawn(command, &folder.path).await?;
        Ok((Self { _process: process, folder, errors }, transport))
    }

    pub fn downloads(&self) -> PathBuf {
        self.folder.path.join("downloads")
    }

    /// The end of what the browser has written to its standard error.
    pub fn last_words(&self) -> String {
        let mut file = &self.errors;
        let mut bytes = Vec::new();
        let _ = file.rewind().and_then(|()| file.take(1 << 20).read_to_end(&mut bytes));
        text::tail(String::from_utf8_lossy(&bytes).trim(), 1000).into()
    }
}

#[cfg(unix)]
fn command(program: &Path, folder: &Path, sandbox: &Sandbox) -> Result<Command> {
    let mut command = sandbox.command("/bin/sh")?;
    command.args(["-c", include_str!("launch.sh"), "sh"]).arg(folder).arg(program).arg("--remote-debugging-pipe");
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    command.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    // It keeps a socket among its temporary files, and the path of a socket must be short.
    if folder.as_os_str().len() < 55 {
        command.env("TMPDIR", folder);
    }
    Ok(command)
}

/// A pipe, unlike a port, gives no other user of the machine a way into the browser.
#[cfg(unix)]
async fn spawn(mut command: Command, _folder: &Path) -> Result<(Process, Transport)> {
    use std::os::fd::OwnedFd;

    let (ours, theirs) = crate::base::process::descriptors::in_turn(std::os::unix::net::UnixStream::pair)?;
    command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
    ours.set_nonblocking(true)?;
    Ok((Process::spawn(command)?, Transport::pipe(tokio::net::UnixStream::from_std(ours)?)))
}

#[cfg(windows)]
fn command(program: &Path, _folder: &Path, sandbox: &Sandbox) -> Result<Command> {
    let mut command = sandbox.command(program)?;
    command.arg("--remote-debugging-port=0").stdin(std::process::Stdio::null()).stdout(std::process::Stdio::null());
    Ok(command)
}

#[cfg(windows)]
async fn spawn(command: Command, folder: &Path) -> Result<(Process, Transport)> {
    let process = Process::spawn(command)?;
    loop {
        let address = tokio::fs::read_to_string(folder.join("profile/DevToolsActivePort")).await.unwrap_or_default();
        if let Some((port, path)) = address.trim().split_once('\n') {
            return Ok((process, Transport::websocket(&format!("ws://127.0.0.1:{}{path}", port.trim())).await?));
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

/// Holds the profile. While its lock is held, it is in use.
struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    fn new() -> Result<Self> {
        remove_abandoned(&std::env::temp_dir());
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let path = builder.prefix(PREFIX).tempdir().context("Cannot create the browser's profile")?.keep();
        let mut lock = File::create(path.join("lock"))?;
        lock.lock()?;
        // An empty lock is one that is about to be taken.
        lock.write_all(b"taken")?;
        Ok(Self { path, _lock: lock })
    }
}

/// Removes the folders that a power cut, or Windows, has left.
fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let lock = entry.path().join("lock");
        let was_taken = fs::symlink_metadata(&lock).is_ok_and(|lock| lock.is_file() && lock.len() > 0);
        if was_taken && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub fn find(chosen: Option<PathBuf>) -> Result<PathBuf> {
    if let Some(program) = chosen {
        let problem = || format!("browser.executablePath is {}, which is not a program", program.display());
        return which::which(&program).with_context(problem);
    }
    let names = ["google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome", "microsoft-edge"];
    let under = |roots: Vec<PathBuf>, paths: &[&str]| -> Vec<PathBuf> {
        paths.iter().flat_map(|path| roots.iter().map(move |root| root.join(path))).collect()
    };
    let installed = if cfg!(target_os = "macos") {
        let apps = ["Google Chrome", "Chromium", "Microsoft Edge"];
        let paths = apps.map(|app| format!("Applications/{app}.app/Contents/MacOS/{app}"));
        under(std::env::home_dir().into_iter().chain(["/".into()]).collect(), &paths.each_ref().map(String::as_str))
    } else if cfg!(windows) {
        let roots = ["LOCALAPPDATA", "ProgramFiles", "ProgramFiles(x86)"].into_iter().filter_map(variable);
        let paths = [
            r"Google\Chrome\Application\chrome.exe",
            r"Chromium\Application\chrome.exe",
            r"Microsoft\Edge\Application\msedge.exe",
        ];
        under(roots.map(PathBuf::from).collect(), &paths)
    } else {
        vec!["/opt/google/chrome/chrome".into()]
    };
    let found = names.map(PathBuf::from).into_iter().chain(installed).find_map(|program| which::which(program).ok());
    found.context("Neither Chrome nor Chromium was found. Install one, or set browser.executablePath")
}

/// `address` is that of the debugging port, or the browser's own `ws://` URL.
pub async fn attach(address: &str) -> Result<Transport> {
    let url = Url::parse(&if address.contains("://") { address.into() } else { format!("http://{address}") })?;
    match url.scheme() {
        "ws" => Transport::websocket(url.as_str()).await,
        "http" => {
            let response = http::client_for(&url).await?.get(url.join("/json/version")?).send().await?;
            let body = http::body_within(1 << 20, response.error_for_status()?).await?;
            let version: Value = serde_json::from_slice(&body.context("Its answer is over 1 MiB")?)?;
            // Only the path is taken, so that a forwarded port works and no answer sends us to another host.
            let named = Url::parse(version.text("webSocketDebuggerUrl")).context("It names no debugging socket")?;
            Transport::websocket(&format!("ws://{}{}", url.authority(), named.path())).await
        }
        other => bail!("Only http:// and ws:// are supported, not {other}://"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_profiles_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let folder = |name: &str, lock: &str| {
            let path = parent.path().join(name);
            fs::create_dir(&path).and_then(|()| fs::write(path.join("lock"), lock)).map(|()| path).unwrap()
        };
        let abandoned = folder("omp-browser-a", "taken");
        let in_use = folder("omp-browser-b", "taken");
        let starting = folder("omp-browser-c", "");
        let foreign = folder("other", "taken");
        let held = File::open(in_use.join("lock")).unwrap();
        held.lock().unwrap();
        remove_abandoned(parent.path());
        assert_eq!([abandoned, in_use, starting, foreign].map(|path| path.exists()), [false, true, true, true]);
    }
}
