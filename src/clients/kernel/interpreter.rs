//! Which program runs a kernel.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Language;
use crate::base::dirs::{Dirs, variable};
use crate::base::process::programs;
use crate::workspace::sandbox::Sandbox;

/// `python` is the interpreter that the user chose, if any.
pub fn command(language: Language, python: Option<&str>, dirs: &Dirs, sandbox: &Sandbox) -> Result<Command> {
    let mut command = match language {
        Language::Python => python_command(python, dirs, sandbox)?,
        Language::JavaScript => javascript_command(&dirs.cwd, sandbox)?,
    };
    command.current_dir(&dirs.cwd);
    Ok(command)
}

fn python_command(chosen: Option<&str>, dirs: &Dirs, sandbox: &Sandbox) -> Result<Command> {
    let on_path = |name: &str| programs::find(name, &dirs.cwd, false);
    let python = match chosen {
        Some(chosen) => on_path(chosen)
            .or_else(|| Some(dirs.resolve(chosen)).filter(|path| path.is_file()))
            .with_context(|| format!("There is no program {chosen}. Correct or unset python.interpreter"))?,
        None => {
            let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable).map(PathBuf::from);
            let usual = [dirs.cwd.join(".venv"), dirs.cwd.join("venv"), dirs.agent.with_file_name("python-env")];
            let places: &[&str] = if cfg!(windows) { &["Scripts/python.exe", "python.exe"] } else { &["bin/python"] };
            let names = if cfg!(windows) { ["python", "python3"] } else { ["python3", "python"] };
            active
                .chain(usual)
                .find_map(|root| places.iter().map(|place| root.join(place)).find(|path| path.is_file()))
                .or_else(|| names.into_iter().find_map(on_path))
                .context("Python was not found. Install it, or name it in the python.interpreter setting")?
        }
    };
    let mut command = sandbox.command(&python)?;
    command.args(["-u", "-c", include_str!("runner.py")]).env("PYTHONIOENCODING", "utf-8").env("MPLBACKEND", "Agg");
    // A cell's `pip` or `pytest` should be that of the same environment.
    if let Some((bin, root)) = python.parent().and_then(|bin| Some((bin, bin.parent()?))) {
        let is_virtual = root.join("pyvenv.cfg").is_file();
        if is_virtual {
            command.env("VIRTUAL_ENV", root);
        }
        if is_virtual || root.join("conda-meta").is_dir() {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let folders = [bin.to_owned()].into_iter().chain(std::env::split_paths(&path));
            command.env("PATH", std::env::join_paths(folders).unwrap_or_else(|_| path.clone()));
        }
    }
    Ok(command)
}

fn javascript_command(cwd: &Path, sandbox: &Sandbox) -> Result<Command> {
    // Bun would download a package that is not installed; node needs the flag for `import()` in a cell.
    let (program, flag) = [("bun", "--no-install"), ("node", "--experimental-vm-modules")]
        .into_iter()
        .find_map(|(name, flag)| Some((programs::find(name, cwd, false)?, flag)))
        .context("Neither bun nor node is on PATH. Install one to run JavaScript")?;
    let mut command = sandbox.command(program)?;
    command.args([flag, "-e", include_str!("runner.js")]);
    Ok(command)
}
