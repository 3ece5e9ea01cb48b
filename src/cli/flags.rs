//! Flags that extensions declare. Only running the modules can tell which there are, so that waits for an unknown flag.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser};
use serde_json::Value;

use super::Cli;
use crate::base::dirs::Dirs;
use crate::discovery::{Knowledge, Trust};
use crate::extensions::{Extensions, Flag, Launch};
use crate::hub::Events;
use crate::workspace::sandbox::Sandbox;

/// Exits on a command line that nothing understands.
pub(super) fn parse() -> Cli {
    let error = match Cli::try_parse() {
        Ok(cli) => return cli,
        Err(error) => error,
    };
    let mut command = Cli::command();
    let mut flags = without_unknown_flags().and_then(|cli| super::block_on(declared(cli)).ok()).unwrap_or_default();
    let is_ours = |name: &str| name == "help" || command.get_arguments().any(|own| own.get_long() == Some(name));
    flags.retain(|flag| !flag.name.is_empty() && !flag.name.starts_with('-') && !is_ours(&flag.name));
    if flags.is_empty() {
        error.exit();
    }
    let id = |flag: &Flag| format!("extension:{}", flag.name);
    for flag in &flags {
        // Clap wants names that last, and these are needed for as long as we run.
        let [id, name]: [&str; 2] = [id(flag), flag.name.clone()].map(|text| &*text.leak());
        let arg = Arg::new(id).long(name).help(&flag.summary).help_heading("Extensions");
        command = command.arg(if flag.takes_value { arg.value_name("VALUE") } else { arg.action(ArgAction::SetTrue) });
    }
    let matches = command.get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let value = |flag: &Flag| match flag.takes_value {
        true => matches.get_one::<String>(&id(flag)).map(|text| Value::from(text.as_str())),
        false => matches.get_flag(&id(flag)).then_some(Value::Bool(true)),
    };
    cli.launch.extension_flags = flags.iter().filter_map(|flag| Some((flag.name.clone(), value(flag)?))).collect();
    cli
}

/// `None` if anything else is wrong with the command line, or it starts no session.
fn without_unknown_flags() -> Option<Cli> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    loop {
        let error = match Cli::try_parse_from(&words) {
            Ok(cli) => return cli.command.is_none().then_some(cli),
            Err(error) => error,
        };
        let unknown = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?;
        let unknown = Some(unknown.to_string()).filter(|flag| flag.starts_with("--"))?;
        let place = words.iter().position(|word| word.to_string_lossy().split('=').next() == Some(&unknown))?;
        words.remove(place);
    }
}

async fn declared(cli: Cli) -> Result<Vec<Flag>> {
    let mut dirs = Dirs::locate(cli.profile.as_deref())?;
    if let Some(folder) = &cli.cwd {
        dirs.cwd = folder.canonicalize()?;
    }
    let (settings, _, trust) = Trust::load(&dirs, &cli.config, cli.trust_project)?;
    let settings = Arc::new(settings);
    let modules = Knowledge::gather(&dirs, settings.clone(), trust, &cli.launch.choices()).modules();
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    let events = Events::unheard();
    let sandbox = Sandbox::none();
    let flags = Default::default();
    let extensions = Extensions::start(
        &Launch {
            dirs,
            settings,
            sandbox,
            events,
            mode: "print",
            has_terminal: false,
            sends_faults: false,
            interactive: false,
            flags,
        },
        modules,
    )
    .await;
    extensions.stop().await;
    Ok(extensions.manifest().flags.clone())
}
