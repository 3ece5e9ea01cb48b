//! macOS: programs start under `sandbox-exec`, with a profile in which later rules win.

use std::ffi::OsString;

use super::{Rule, Sandbox};
use crate::config::keys::SandboxMode;

/// Seatbelt starts no set-user-id program. `ps` is one, and Homebrew and many build scripts call it.
const START: &str = r#"(version 1)
(allow default)
(allow process-exec (with no-sandbox) (literal "/bin/ps"))
"#;
const CONTAINED: &str = r#"(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|u?random|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))
"#;
const ONLINE: &str = r#"(allow network-outbound (literal "/private/var/run/mDNSResponder"))"#;

#[cfg(target_os = "macos")]
pub(super) struct System;

#[cfg(target_os = "macos")]
impl System {
    /// Apple's compilers and `xcrun` write to the user's two folders whatever TMPDIR says.
    pub fn temporary_folders() -> Vec<std::path::PathBuf> {
        let ask = |name| {
            let mut getconf = std::process::Command::new("/usr/bin/getconf");
            let answer = crate::base::process::descriptors::output_of(getconf.arg(name)).ok()?.stdout;
            let folder = std::path::PathBuf::from(str::from_utf8(&answer).ok()?.trim_end());
            folder.is_absolute().then_some(folder)
        };
        let mut folders = vec!["/tmp".into(), "/var/tmp".into()];
        folders.extend(["DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"].into_iter().filter_map(ask));
        folders
    }

    pub fn probe() -> anyhow::Result<Self> {
        Ok(Self)
    }

    pub fn makes_holes(&self) -> bool {
        true
    }

    pub fn check(&self, _: &Sandbox) -> anyhow::Result<()> {
        Ok(())
    }

    pub fn command(&self, program: &std::ffi::OsStr, sandbox: &Sandbox) -> anyhow::Result<std::process::Command> {
        let mut command = std::process::Command::new("/usr/bin/sandbox-exec");
        command.args(arguments(sandbox)).arg("--").arg(program);
        Ok(command)
    }
}

/// Paths go in as parameters, so that none is read as a part of the profile.
fn arguments(sandbox: &Sandbox) -> Vec<OsString> {
    let mut profile = START.to_owned();
    let mut arguments = Vec::new();
    if sandbox.mode != SandboxMode::Off {
        profile += &[CONTAINED, if sandbox.is_offline { "(deny network*)" } else { ONLINE }, "\n"].concat();
    }
    for (index, (path, rule)) in sandbox.steps(|_| true).into_iter().enumerate() {
        let (verdict, reach) = match rule {
            Rule::Pin => ("deny file-write-unlink", "literal"),
            Rule::Write => ("allow file-write*", "subpath"),
            Rule::Guard | Rule::Keep => ("deny file-write*", "subpath"),
            Rule::Hide => ("deny file-read* file-write*", "subpath"),
        };
        profile += &format!("({verdict} ({reach} (param \"P{index}\")))\n");
        let mut parameter = OsString::from(format!("-DP{index}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    #[test]
    fn deeper_rules_come_later_and_no_path_is_in_the_profile() {
        let arguments = super::arguments(&super::super::tests::sample());
        let [parameters @ .., _, profile] = &arguments[..] else { panic!() };
        assert_eq!(parameters[3..], ["-DP3=/tmp/p/.omp", "-DP4=/tmp/p/.omp/copy"]);
        let ending = "(deny file-write* (subpath (param \"P3\")))\n(allow file-write* (subpath (param \"P4\")))\n";
        let profile = profile.to_str().unwrap();
        assert!(profile.ends_with(ending) && profile.contains("(deny network*)") && !profile.contains("/tmp"));
    }
}
