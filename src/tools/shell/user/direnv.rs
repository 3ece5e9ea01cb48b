//! The variables of an `.envrc`. Only direnv runs one, and only if the user has allowed it there.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::env;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, MutexGuard};

use super::{Additions, Variables, add_variables, run_unattended};
use crate::base::dirs::Dirs;
use crate::base::paths::lexical;
use crate::base::text::first_line;
use crate::config::keys;
use crate::secrets;
use crate::shell::{Definitions, Line};
use crate::tools::Workspace;
use crate::tools::shell::invocation::{Invocation, Rights};

#[derive(Default)]
pub struct Direnv(Mutex<State>);

#[derive(Default)]
struct State {
    /// With direnv's own variables, by which it tells quickly that nothing has changed. What was worked out in the
    /// sandbox is kept apart from what is used outside it.
    loaded: HashMap<(PathBuf, Rights), Variables>,
    /// The files that took too long, as they were then. They are not waited for again until they change.
    too_slow: HashMap<PathBuf, Option<SystemTime>>,
    reported: HashSet<String>,
}

impl Direnv {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub async fn load(&self, invocation: &Invocation, workspace: &Workspace, additions: &mut Additions) {
        let dirs = &workspace.dirs;
        let (chosen, others) = envrc_files(invocation, dirs);
        if chosen.is_none() && others.is_empty() {
            return;
        }
        let Some(program) = find_direnv(&additions.variables) else { return };
        let mut problems = Vec::new();
        for file in others {
            let name = dirs.shorten(&file);
            problems.push(format!(
                "{name} is not loaded for a command that also works in other folders. Run that part by itself."
            ));
        }
        if let Some(file) = chosen {
            match self.export(&program, &file, invocation.rights, workspace, &additions.variables).await {
                // direnv's own variables hold all the others, encoded, where masking would miss a secret.
                Ok(variables) => {
                    additions.variables.extend(variables.into_iter().filter(|(name, _)| !is_direnvs(name)))
                }
                Err(error) => problems.push(format!("{} is not loaded: {error:#}.", dirs.shorten(&file))),
            }
        }
        problems.retain(|problem| self.state().reported.insert(problem.clone()));
        additions.problems.extend(problems);
    }

    async fn export(
        &self,
        program: &Path,
        file: &Path,
        rights: Rights,
        workspace: &Workspace,
        of_rc: &Variables,
    ) -> Result<Variables> {
        let limit = Duration::from_millis(workspace.settings.get(keys::BASH_DIRENV_TIMEOUT));
        let too_slow = || format!("it took more than {limit:?}, which is bash.direnvLoadTimeoutMs");
        let modified = file.metadata().and_then(|file| file.modified()).ok();
        if self.state().too_slow.get(file) == Some(&modified) {
            bail!(too_slow());
        }
        let key = (file.to_owned(), rights);
        let mut variables = self.state().loaded.remove(&key).unwrap_or_default();

        // An `.envrc` may run the project's code, so it has the rights of the command.
        let mut command = rights.command(program, workspace)?;
        add_variables(&mut command, &variables);
        add_variables(&mut command, of_rc);
        let mut output = tempfile::tempfile().context("no temporary file can be made")?;
        command.args(["export", "json"]).stdout(output.try_clone()?);
        let folder = file.parent().unwrap_or(file);
        let outcome = run_unattended(command, folder, limit).await.context("direnv did not start")?;
        let Some(exit) = outcome.exit else {
            self.state().too_slow.insert(file.into(), modified);
            bail!(too_slow());
        };
        if outcome.complaint.contains("is blocked") && exit.code() != 0 {
            bail!("direnv has not allowed it. The user can do so with `direnv allow`");
        } else if exit.code() != 0 {
            let lines: Vec<_> = outcome.complaint.lines().map(without_colours).collect();
            bail!("{}", first_line(&lines[lines.len().saturating_sub(3)..].join("; "), 500));
        }
        if output.stream_position()? > 0 {
            output.rewind()?;
            let changes: Variables =
                serde_json::from_reader(std::io::BufReader::new(output)).context("direnv's answer is no JSON")?;
            make_known(&changes, folder);
            variables.extend(changes);
        }
        self.state().loaded.insert(key, variables.clone());
        Ok(variables)
    }
}

/// The `.envrc` for a command, and those that it has to do without. After `cd api && …` it is that of `api`.
fn envrc_files(invocation: &Invocation, dirs: &Dirs) -> (Option<PathBuf>, Vec<PathBuf>) {
    let nearest = |folder: &Path| folder.ancestors().map(|folder| folder.join(".envrc")).find(|file| file.is_file());
    let cwd = lexical(invocation.cwd.as_ref().unwrap_or(&dirs.cwd));
    let at_start = nearest(&cwd);
    if !invocation.command.contains("cd ") && !invocation.command.contains("pushd ") {
        return (at_start, Vec::new());
    }
    let line = Line::parse(&invocation.command, &Dirs { cwd, ..dirs.clone() });
    let mut files: BTreeSet<_> = line.working_folders().into_iter().map(nearest).collect();
    if files.len() == 1 {
        return (files.pop_first().flatten(), Vec::new());
    }
    files.remove(&at_start);
    (at_start, files.into_iter().flatten().collect())
}

fn find_direnv(of_rc: &Variables) -> Option<PathBuf> {
    let path = of_rc.get("PATH").cloned().flatten().map(Into::into).or_else(|| env::var_os("PATH"))?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join("direnv")).find(|program| program.is_file())
}

fn is_direnvs(name: &str) -> bool {
    name.starts_with("DIRENV_")
}

/// To the masking of secrets and to the analysis of commands.
fn make_known(changes: &Variables, folder: &Path) {
    let set = changes.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
    let set: Vec<_> = set.filter(|(name, _)| !is_direnvs(name)).collect();
    secrets::learn_added_variables(&set, folder);
    let mut definitions = Definitions::default();
    for (name, value) in set {
        // In other folders it keeps the value that it had.
        definitions.variables.insert(name.into(), [value.into(), env::var(name).unwrap_or_default()].into());
        definitions.exported.insert(name.into());
    }
    definitions.make_known();
}

/// direnv colours its messages even in a pipe.
fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let start = pieces.next().unwrap_or_default();
    [start].into_iter().chain(pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, rest)| rest))).collect()
}
