//! The command line: arguments, and one file a subcommand.

mod absent;
mod absent_flags;
mod acp;
mod attach;
mod config;
mod context;
mod doctor;
mod editor;
mod export;
mod flags;
mod gc;
mod globals;
mod input;
mod launch;
mod leading;
mod login;
mod mcp;
mod models;
mod options;
mod pipe;
mod plugin;
mod reference;
mod roster;
mod session_process;
mod sessions;
mod terminal;
mod trust;
mod undo;
mod worktree;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use self::globals::{Globals, Role};
use self::leading::LeadingFlags;
use crate::base::dirs::Dirs;
use crate::base::http;
use crate::discovery::Trust;
use crate::frontends::stdio::{remark, say};
use crate::log;
use crate::protocol::event::Level;
use crate::secrets::Variables;

/// A coding agent for the terminal.
#[derive(Parser)]
#[command(name = "omp", disable_help_subcommand = true, args_override_self = true)]
#[command(override_usage = "omp [OPTIONS] [@FILE]... [PROMPT]...\n       omp <COMMAND>")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    launch: options::Args,
    /// Start in this folder
    #[arg(long, global = true, value_name = "DIR", help_heading = "Settings")]
    cwd: Option<PathBuf>,
    /// Keep settings, models and sessions apart under this name
    #[arg(long, global = true, value_name = "NAME", help_heading = "Settings")]
    profile: Option<String>,
    /// Lay this YAML file over the settings; may be repeated
    #[arg(long, global = true, value_name = "FILE", help_heading = "Settings")]
    config: Vec<PathBuf>,
    /// Allow whatever the project asks for, this once
    #[arg(long, global = true, help_heading = "Settings")]
    trust_project: bool,
    /// Serve the session for the omp that has started this process
    #[arg(long, global = true, hide = true, value_parser = Role::parse)]
    session_process: Option<Role>,
    /// Print the version
    #[arg(short = 'v', long, short_alias = 'V', action = ArgAction::SetTrue)]
    version: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an editor over the Agent Client Protocol
    Acp(Box<acp::Args>),
    /// Join a running session, or resume one that has ended
    Attach(attach::Args),
    /// Show every session, or send one a prompt, wait for it or stop it
    Sessions(sessions::Args),
    /// Show or change settings
    Config(config::Args),
    /// Show which instruction files the model gets here, and why
    Context(context::Args),
    /// Check models, settings, the terminal, programs and the sandbox, and say how to mend each
    Doctor(doctor::Args),
    /// Allow what this project asks for
    Trust(trust::Args),
    /// Install, list, check or remove plugins and their marketplaces
    #[command(alias = "plugins")]
    Plugin(plugin::Args),
    /// The same as `omp plugin install`
    Install(plugin::InstallArgs),
    /// Take back the last turn of a session, and what it did to the files
    Undo(undo::Args),
    /// List, make, merge or discard the git worktrees of sessions
    #[command(alias = "wt")]
    Worktree(worktree::Args),
    /// List, or remove, stored images and output that no session refers to, and old checkpoints
    Gc(gc::Args),
    /// List, add, remove, test or sign in to MCP servers
    Mcp(mcp::Args),
    /// Sign in to a ChatGPT plan
    Login(login::Args),
    /// Sign out of it
    Logout(login::Provider),
    /// List the models that can be used
    Models(models::Args),
    /// Print a completion script for a shell
    Completions(reference::Args),
    /// Print the man page
    Man,
    /// Print the licences of omp and of the data built into it
    #[command(alias = "licenses")]
    Licences,
}

pub fn main() -> ExitCode {
    if let Some(code) = crate::tools::serve_extractor() {
        return code;
    }
    crate::base::process::unblock_signals();
    #[cfg(target_os = "macos")]
    crate::base::process::descriptors::raise_limit();
    parse_and_run().unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        remark(Level::Error, &format!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn parse_and_run() -> Result<ExitCode> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let arguments = words.get_mut(1..).unwrap_or_default();
    let command = Cli::command();
    let leading = LeadingFlags::of(arguments, &command);
    absent::check_command_line(arguments, &leading)?;
    // After these a word is a prompt, even if it names a subcommand.
    let is_prompt = leading.has_any(&["print", "background"]);
    // `acp` takes a session's flags itself, so those ahead of it move behind it.
    if !is_prompt && arguments.get(leading.length).is_some_and(|word| word == "acp") {
        arguments[..=leading.length].rotate_right(1);
    }
    let cli = flags::parse(&words, command.args_conflicts_with_subcommands(is_prompt));
    let sets_a_session_to_work = match &cli.command {
        Some(Command::Attach(_)) => true,
        Some(Command::Sessions(args)) => args.sends_a_prompt(),
        _ => false,
    };
    if sets_a_session_to_work {
        attach::warn_of_flags(&leading);
    }
    run(cli)
}

fn run(cli: Cli) -> Result<ExitCode> {
    if cli.version {
        say(concat!("omp/", env!("CARGO_PKG_VERSION")))?;
        return Ok(ExitCode::SUCCESS);
    }
    // A session's process starts where its launcher has gone already.
    if let Some(folder) = cli.cwd.as_ref().filter(|_| cli.session_process.is_none()) {
        std::env::set_current_dir(folder).with_context(|| format!("--cwd: cannot enter {}", folder.display()))?;
    }
    let dirs = Dirs::locate(cli.profile.as_deref())?;
    if !matches!(cli.command, Some(Command::Completions(_) | Command::Licences | Command::Man))
        && let Err(error) = dirs.keep_private()
    {
        remark(Level::Warning, &format!("{error:#}"));
    }
    if let Err(error) = log::start(&dirs) {
        remark(Level::Warning, &format!("{error:#}"));
    }
    let own_dirs = dirs.clone();
    http::environment::load_with(move || {
        // Whatever loads the models says so if a file cannot be read.
        let variables = Variables::load(&own_dirs, &mut Vec::new());
        Box::new(move |name| variables.get(name))
    });
    let settings = || {
        let (settings, warnings, _) = Trust::load(&dirs, &cli.config, cli.trust_project)?;
        for warning in &warnings {
            remark(Level::Warning, warning);
        }
        anyhow::Ok(settings)
    };
    let globals = Globals {
        dirs: dirs.clone(),
        profile: cli.profile,
        overlays: cli.config.clone(),
        trust_project: cli.trust_project,
        hide_thinking: cli.launch.hide_thinking,
        role: cli.session_process,
    };
    match cli.command {
        Some(Command::Acp(args)) => block_on(acp::run(*args, globals)),
        Some(Command::Attach(args)) => block_on(attach::run(args, &globals)),
        Some(Command::Sessions(args)) => block_on(sessions::run(args, &globals)),
        Some(Command::Config(args)) => config::run(args, &dirs, &cli.config),
        Some(Command::Models(args)) => block_on(models::run(args, &dirs, &settings()?)).map(|()| ExitCode::SUCCESS),
        Some(Command::Login(args)) => block_on(login::log_in(args, &dirs, &settings()?)).map(|()| ExitCode::SUCCESS),
        Some(Command::Logout(provider)) => block_on(login::log_out(provider, &dirs)).map(|()| ExitCode::SUCCESS),
        Some(Command::Context(args)) => {
            context::run(args, &cli.launch.choices(), &dirs, &cli.config, cli.trust_project)
        }
        Some(Command::Doctor(args)) => doctor::run(args, &cli.launch, &dirs, &cli.config, cli.trust_project),
        Some(Command::Mcp(args)) => {
            block_on(mcp::run(args, &dirs, context::gather(&dirs, &cli.config, cli.trust_project)?))
        }
        Some(Command::Install(args)) => block_on(plugin::run(args.into(), &dirs)),
        Some(Command::Plugin(args)) => block_on(plugin::run(args, &dirs)),
        Some(Command::Undo(args)) => undo::run(args, cli.launch.session_folder(&dirs), &dirs, &settings()?),
        Some(Command::Worktree(args)) => block_on(worktree::run(args, &dirs, &settings()?)).map(|()| ExitCode::SUCCESS),
        Some(Command::Gc(args)) => gc::run(args, &dirs, &settings()?),
        Some(Command::Completions(args)) => reference::completions(args),
        Some(Command::Licences) => reference::licences(),
        Some(Command::Man) => reference::man(),
        Some(Command::Trust(args)) => trust::run(args, &dirs, &cli.config),
        None => block_on(launch::run(cli.launch, globals)),
    }
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let output = runtime.block_on(future);
    // A thread that is still warming a cache or searching must not hold up the exit.
    runtime.shutdown_background();
    for sentence in crate::tools::left_running() {
        remark(Level::Info, &sentence);
    }
    output
}
