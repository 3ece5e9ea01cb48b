//! Preparing a command so that we can tell afterwards what it detached, and telling the user what is left at exit.

use std::fs;
use std::path::PathBuf;

use super::invocation::Invocation;
use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::process::table::Entry;
use crate::base::process::{Detaching, Spared, survivors};
use crate::base::text::first_line;
use crate::secrets;
use crate::shell::{Background, Line};
use crate::tools::Workspace;

/// Set for a command that detaches something. Its value is the path of [`Plan::record`].
const VARIABLE: &str = "OMP_DETACHED";
const LONGEST_SCRIPT: u64 = 256 << 10;
const MOST_NAMED: usize = 4;
const LONGEST_NAME: usize = 100;

/// What a command's text says of the processes that it will leave running.
///
/// The processes themselves tell too little: `disown` leaves no trace, and node wipes out that of `nohup`.
pub struct Plan {
    command: String,
    /// With the command's own folder.
    dirs: Dirs,
    has_plain: bool,
    /// For a command that detaches something. If it has plain jobs too, its shell notes the detached ones here.
    record: Option<PathBuf>,
}

impl Plan {
    /// Also gives `invocation` what the plan needs of it.
    pub fn prepare(invocation: &mut Invocation, has_terminal: bool, workspace: &Workspace) -> Self {
        let command = &mut invocation.command;
        let mut dirs = workspace.dirs.clone();
        dirs.cwd = invocation.cwd.clone().unwrap_or(dirs.cwd);
        let needs_parse = command.contains('&') || Background::may_detach(command);
        let background = if needs_parse { Background::of(command, &dirs) } else { Background::default() };
        let Background { detaches, has_plain, detached } = background;
        let mut plan = Self { command: command.clone(), dirs, has_plain, record: None };
        if has_plain {
            for &end in detached.iter().rev() {
                command.insert_str(end, &format!(" echo $! >>\"${VARIABLE}\";"));
            }
        }
        if has_terminal && (detaches || has_plain) {
            // Without job control they stay in the terminal's foreground, which is hung up when the shell exits.
            command.insert_str(0, "set -m; ");
        }
        if !detaches {
            return plan;
        }
        let record = workspace.sandbox.temp_dir().join(format!("omp-detached-{}", uuid::Uuid::now_v7()));
        invocation.env.insert(VARIABLE.into(), record.to_string_lossy().into());
        plan.record = Some(record);
        plan
    }

    pub fn detaches(&self) -> bool {
        self.record.is_some()
    }

    /// For when the shell has exited.
    pub fn outcome(&self) -> Detaching {
        let spared = match (&self.record, self.has_plain) {
            (Some(_), false) => Spared::All,
            (Some(record), true) => {
                let noted = read_text(record).ok().flatten().unwrap_or_default();
                Spared::Listed(noted.lines().filter_map(|pid| pid.parse().ok()).collect())
            }
            (None, true) => Spared::None,
            (None, false) if self.scripts_only_detach() => Spared::All,
            // Something that it ran may have used `nohup` all the same.
            (None, false) => Spared::Listed(Vec::new()),
        };
        let marker = self.record.as_ref().map(|record| format!("{VARIABLE}={}", record.display()));
        Detaching { spared, marker }
    }

    /// Whether the scripts that the command names detach something, and leave nothing else in the background.
    fn scripts_only_detach(&self) -> bool {
        let mut scripts = Line::parse(&self.command, &self.dirs).operands().scripts;
        scripts.retain(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LONGEST_SCRIPT));
        let texts = scripts.iter().filter_map(|path| read_text(path).ok().flatten());
        let found: Vec<_> = texts.map(|text| Background::of(&text, &self.dirs)).collect();
        found.iter().any(|script| script.detaches) && !found.iter().any(|script| script.has_plain)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        if let Some(record) = &self.record {
            // Most shells had nothing to note.
            let _ = fs::remove_file(record);
        }
    }
}

/// A sentence for each command of any session whose detached processes still run.
pub fn left_running() -> Vec<String> {
    survivors().iter().map(|(_, processes)| describe(processes)).collect()
}

fn describe(processes: &[Entry]) -> String {
    let mut lines: Vec<_> = processes.iter().map(|process| (process.pid, process.command_line())).collect();
    // A shell that only waits for the server says nothing about it.
    if lines.iter().any(|(_, line)| !line.is_shell()) {
        lines.retain(|(_, line)| !line.is_shell() || !line.0.iter().any(|word| word == "-c"));
    }
    let mut names = Vec::new();
    for (pid, line) in lines.iter().take(MOST_NAMED) {
        names.push(format!("`{}` (pid {pid})", first_line(&secrets::masked(&line.0.join(" ")), LONGEST_NAME)));
    }
    if lines.len() > MOST_NAMED {
        names.push(format!("and {} more", lines.len() - MOST_NAMED));
    }
    let pids: Vec<_> = processes.iter().map(|process| process.pid.to_string()).collect();
    format!("Left running: {}. To end it: kill {}", names.join(", "), pids.join(" "))
}
