//! Which adapter debugs a target, and what it is asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::locate;
use super::transport::{Endpoint, Mode};
use crate::base::process::programs;
use crate::base::process::table;
use crate::workspace::sandbox::Sandbox;

const DEBUGPY: &str = "debugpy";
const LLDB: &str = "lldb-dap";
const DELVE: &str = "dlv";

type Fields = Map<String, Value>;

pub enum Target {
    Launch { program: PathBuf, args: Vec<String>, stop_on_entry: bool },
    Attach { pid: Option<u32>, port: Option<u16>, host: Option<String>, program: Option<PathBuf> },
}

const NEEDS_NETWORK: &str = "talks to omp over a port, which the sandbox allows only with the setting sandbox.network.";

/// All that starting a session takes.
pub struct Plan {
    pub(super) adapter: String,
    pub(super) endpoint: Endpoint,
    pub(super) cwd: PathBuf,
    pub(super) is_attach: bool,
    pub(super) arguments: Fields,
    /// For what the adapter builds.
    pub(super) scratch: Option<TempDir>,
}

/// `fileTypes` and `rootMarkers` matter only to the choice.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Definition {
    command: Option<String>,
    args: Vec<String>,
    launch_defaults: Fields,
    attach_defaults: Fields,
    connect_mode: Mode,
    accepts_directory_program: bool,
}

pub struct Adapters {
    /// The user's, to lay over ours.
    pub configured: BTreeMap<String, Fields>,
    pub project: PathBuf,
    pub is_trusted: bool,
    pub sandbox: Arc<Sandbox>,
}

impl Adapters {
    /// This blocks.
    pub fn plan(&self, named: Option<&str>, target: Target, cwd: PathBuf) -> Result<Plan> {
        ensure!(cwd.is_dir(), "`cwd` is not a folder: {}", cwd.display());
        if let Target::Launch { program, .. } = &target {
            ensure!(program.exists(), "{} does not exist. Build it first, or correct `program`.", program.display());
        }
        let all = self.all();
        let adapter = match named {
            Some("lldb" | "lldb-vscode") if !named.is_some_and(|name| all.contains_key(name)) => LLDB,
            Some("delve") if !all.contains_key("delve") => DELVE,
            Some(name) => name,
            None => self.choose(&all, &target, &cwd)?,
        };
        let fields = all.get(adapter).with_context(|| format!("There is no adapter `{adapter}`. {}", choices(&all)))?;
        let definition = parse(fields).with_context(|| format!("Cannot use `{adapter}` as dap.json defines it"))?;

        let is_attach = matches!(target, Target::Attach { .. });
        // To launch a project's script is to run its code anyway, so its own Python need not wait for trust.
        let pythons = locate::pythons(&[cwd.as_path(), self.project.as_path()], self.is_trusted || !is_attach);
        let mut arguments = Fields::new();
        let mut listening = None;
        let mut scratch = None;
        match target {
            Target::Launch { program, args, stop_on_entry } => {
                let fits = definition.accepts_directory_program || !program.is_dir();
                ensure!(fits, "{} is a folder, and {adapter} needs a file.", program.display());
                if adapter == DEBUGPY {
                    arguments.extend(pythons.first().map(|python| ("python".into(), text(python))));
                } else if adapter == DELVE {
                    let folder = scratch.insert(tempfile::tempdir_in(self.sandbox.temp_dir())?);
                    arguments.insert("output".into(), text(&folder.path().join("program")));
                    arguments.insert("mode".into(), go_mode(&program).into());
                }
                arguments.extend(definition.launch_defaults.clone());
                let is_one_test = arguments.get("mode").is_some_and(|mode| mode == "test") && program.is_file();
                let program = program.parent().filter(|_| adapter == DELVE && is_one_test).unwrap_or(&program);
                arguments.insert("program".into(), text(program));
                arguments.extend((!args.is_empty()).then(|| ("args".into(), args.into())));
                arguments.extend(stop_on_entry.then(|| ("stopOnEntry".into(), true.into())));
            }
            Target::Attach { pid, port, host, program } => {
                if adapter == DELVE {
                    arguments.insert("mode".into(), if pid.is_some() { "local" } else { "remote" }.into());
                }
                arguments.extend(definition.attach_defaults.clone());
                arguments.extend(program.map(|program| ("program".into(), text(&program))));
                if let Some(pid) = pid {
                    arguments.extend(["pid", "processId"].map(|name| (name.into(), pid.into())));
                } else if let Some(port) = port {
                    let default = arguments.get("host").and_then(Value::as_str).unwrap_or("127.0.0.1");
                    let host = host.unwrap_or_else(|| default.into());
                    match adapter {
                        // What listens there is the adapter itself.
                        DEBUGPY | DELVE => {
                            ensure!(
                                !self.sandbox.is_active(),
                                "A debugger that listens on a port is outside the sandbox."
                            );
                            arguments.insert("connect".into(), json!({"host": host, "port": port}));
                            listening = Some(Endpoint::Listening { host, port });
                        }
                        LLDB => {
                            let is_address = host.chars().all(|c| c.is_alphanumeric() || ".-_:[]".contains(c));
                            ensure!(is_address, "`host` must be a name or an address.");
                            arguments.insert("attachCommands".into(), json!([format!("gdb-remote {host}:{port}")]));
                        }
                        _ => arguments.extend([("host".into(), host.into()), ("port".into(), port.into())]),
                    }
                }
            }
        }
        arguments.insert("cwd".into(), text(&cwd));
        arguments.insert("request".into(), if is_attach { "attach" } else { "launch" }.into());
        let endpoint = listening.map_or_else(|| self.program(adapter, definition, &pythons, &cwd), Ok)?;
        Ok(Plan { adapter: adapter.into(), endpoint, cwd, is_attach, arguments, scratch })
    }

    fn all(&self) -> BTreeMap<String, Fields> {
        let mut all: BTreeMap<String, Fields> = serde_json::from_str(include_str!("adapters.json")).expect("valid");
        for (name, fields) in &self.configured {
            let merged = all.entry(name.clone()).or_default();
            for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                match (merged.get_mut(field), value) {
                    (Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs.clone()),
                    _ => drop(merged.insert(field.clone(), value.clone())),
                }
            }
        }
        all
    }

    fn choose<'a>(&self, all: &'a BTreeMap<String, Fields>, target: &Target, cwd: &Path) -> Result<&'a str> {
        let program = match target {
            Target::Launch { program, .. } => program,
            Target::Attach { pid: Some(pid), .. } => {
                let program = table::program_of(*pid).unwrap_or_default();
                let name = program.file_name().unwrap_or_default().to_string_lossy();
                // A framework build on macOS has a capital letter.
                let is_python = name.starts_with("python") || (cfg!(target_os = "macos") && name == "Python");
                return Ok(if is_python { DEBUGPY } else { LLDB });
            }
            Target::Attach { port: Some(_), .. } => return Ok(DEBUGPY),
            Target::Attach { .. } => bail!("`attach` needs `pid` or `port`, or an `adapter` that knows its target."),
        };
        let ending = program.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_folder = program.is_dir();
        let start = locate::start_of(program);
        let is_binary = start.contains(&0);
        let rank = |(name, fields): (&'a String, &Fields)| {
            // A definition with a mistake must not be passed over in silence, so the choice reads it loosely.
            let strings = |field: &str| {
                let items = fields.get(field).and_then(Value::as_array).into_iter().flatten();
                items.filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>()
            };
            let by_type =
                strings("fileTypes").iter().any(|kind| kind.trim_start_matches('.').eq_ignore_ascii_case(&ending));
            let folders = || program.ancestors().take_while(|folder| folder.starts_with(&self.project)).chain([cwd]);
            let by_marker =
                strings("rootMarkers").iter().any(|mark| folders().any(|folder| folder.join(mark).exists()));
            let takes_folders = fields.get("acceptsDirectoryProgram").is_some_and(|accepts| *accepts == true);
            let fits = if is_folder { takes_folders } else { by_type || (by_marker && is_binary) };
            let command = fields.get("command").and_then(Value::as_str);
            let is_there = || command.is_none_or(|command| self.find(command).is_some());
            fits.then(|| (by_type, is_there(), by_marker, self.configured.contains_key(name), name.as_str()))
        };
        let first_line = String::from_utf8_lossy(&start).lines().next().unwrap_or_default().to_owned();
        match all.iter().filter_map(rank).max() {
            Some((.., name)) => Ok(name),
            None if is_binary => Ok(LLDB),
            None if first_line.starts_with("#!") && first_line.contains("python") => Ok(DEBUGPY),
            None => bail!(
                "No adapter fits {}. For C, C++ or Rust, build with debug information and launch the binary. \
                 Otherwise name an `adapter`. {}",
                program.display(),
                choices(all)
            ),
        }
    }

    fn find(&self, command: &str) -> Option<PathBuf> {
        programs::find(command, &self.project, self.is_trusted)
    }

    fn program(&self, adapter: &str, definition: Definition, pythons: &[PathBuf], cwd: &Path) -> Result<Endpoint> {
        let Definition { command, mut args, connect_mode: mode, .. } = definition;
        let path = match (command, adapter) {
            (Some(command), _) => self.find(&command).with_context(|| {
                format!("`{command}` was not found. Install it, or correct the `command` of `{adapter}` in dap.json.")
            })?,
            (None, DEBUGPY) => {
                let (path, start) = locate::debugpy(pythons, cwd, &self.sandbox)?;
                let rest = args.strip_prefix(&["-m".to_owned(), "debugpy.adapter".to_owned()]).unwrap_or(&args);
                args = [&start[..], rest].concat();
                path
            }
            (None, LLDB) => locate::lldb()?,
            (None, DELVE) => locate::delve()?,
            (None, _) => bail!("`{adapter}` has no `command` in dap.json."),
        };
        let has_port = mode != Mode::Tcp || args.iter().any(|arg| arg.contains("${port}"));
        ensure!(has_port, "`{adapter}` connects by tcp, so its `args` in dap.json must hold ${{port}}.");
        ensure!(mode == Mode::Stdio || !self.sandbox.is_offline(), "{adapter} {NEEDS_NETWORK}");
        Ok(Endpoint::Program { path, args, mode, sandbox: self.sandbox.clone() })
    }
}

fn parse(fields: &Fields) -> Result<Definition> {
    Ok(serde_path_to_error::deserialize(Value::Object(fields.clone()))?)
}

fn choices(all: &BTreeMap<String, Fields>) -> String {
    format!("These are defined, and dap.json adds more: {}.", all.keys().cloned().collect::<Vec<_>>().join(", "))
}

fn text(path: &Path) -> Value {
    path.to_string_lossy().into()
}

fn go_mode(program: &Path) -> &'static str {
    match program.to_string_lossy() {
        name if name.ends_with("_test.go") => "test",
        name if name.ends_with(".go") || program.is_dir() => "debug",
        _ => "exec",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_decides_the_adapter_and_a_mistake_in_a_definition_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let configured = json!({"ruby": {"command": "rdbg", "fileTypes": [".rb"], "connectMode": "pipe"}});
        let configured = serde_json::from_value(configured).unwrap();
        let adapters =
            Adapters { configured, project: folder.path().into(), is_trusted: false, sandbox: Arc::default() };
        let launch = |name: &str, content: &str| {
            std::fs::write(folder.path().join(name), content).unwrap();
            Target::Launch { program: folder.path().join(name), args: Vec::new(), stop_on_entry: false }
        };
        let all = adapters.all();
        let choice = |name, content| adapters.choose(&all, &launch(name, content), folder.path()).ok();
        assert_eq!(choice("A.PY", ""), Some(DEBUGPY));
        assert_eq!(choice("tool", "#!/usr/bin/env python3\n"), Some(DEBUGPY));
        assert_eq!(choice("a.out", "\x7fELF\0"), Some(LLDB));
        assert_eq!(choice("main.c", "int main;"), None);
        assert_eq!(choice("go.mod", ""), None);
        assert_eq!(choice("a.out", "\x7fELF\0"), Some(DELVE));
        let error = adapters.plan(None, launch("a.rb", ""), folder.path().into()).err().unwrap();
        assert!(format!("{error:#}").contains("`ruby` as dap.json defines it: connectMode"), "{error:#}");
    }
}
