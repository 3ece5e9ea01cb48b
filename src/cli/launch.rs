//! The default command: start a session, in the terminal, in the background or headless.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use futures::future::OptionFuture;

use super::globals::Globals;
use super::options::{Args, Output};
use super::{absent, editor, export, input, pipe, session_process, terminal};
use crate::config::Settings;
use crate::conversation::message::Input;
use crate::frontends::print::{self, Format};
use crate::frontends::signal::stop_signal;
use crate::frontends::stdio::{remark, say};
use crate::frontends::{rpc, script};
use crate::protocol::capabilities::Capabilities;
use crate::protocol::event::Level;
use crate::protocol::op::{Departure, Op};
use crate::{server, transport};

pub async fn run(mut args: Args, globals: Globals) -> Result<ExitCode> {
    if globals.role.is_some() {
        server::serve_launcher(|launcher| args.into_options(&globals, launcher), stop_signal()?).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let dirs = &globals.dirs;
    if let Some(wanted) = &args.export {
        args.no_session = true;
        let (settings, _) = Settings::load(dirs, &globals.overlays)?;
        return export::run(wanted, &args.prompts, dirs, &args.store(&globals), &settings);
    }
    let is_plainly_a_prompt = args.print || args.background || args.names_a_session();
    if !is_plainly_a_prompt && std::env::args_os().all(|word| word != "--") {
        absent::check(&args.prompts)?;
    }
    if !matches!(args.mode, Output::Text | Output::Json) {
        ensure!(args.prompts.is_empty(), "In this mode prompts and files come through the protocol");
        return serve_program(args, &globals).await;
    }
    let input::Gathered { prompts, first_argument, left_out } =
        input::gather(std::mem::take(&mut args.prompts), dirs, args.max_time)?;
    let warnings = Vec::from_iter(left_out.is_some().then(|| pipe::LEFT_OUT.to_owned()));
    let no_prompt = "There is no prompt. Give one as an argument, or pipe it in";
    if args.background {
        ensure!(!prompts.is_empty() || args.names_a_session(), no_prompt);
        return in_background(prompts, warnings, &globals).await;
    }
    if !args.print && args.mode == Output::Text && io::stdin().is_terminal() && io::stdout().is_terminal() {
        return in_terminal(args, prompts, &globals).await;
    }
    ensure!(!prompts.is_empty() || !io::stdin().is_terminal(), no_prompt);
    let format = match args.mode {
        Output::Json => Format::Json,
        _ if args.print_thoughts => Format::TextWithThoughts,
        _ => Format::Text,
    };
    let mut options = args.into_options(&globals, Capabilities::SCRIPT)?;
    options.warnings = warnings;
    let (client, session) = server::start(options);
    let ops = client.ops.clone();
    let late_input = OptionFuture::from(left_out.map(pipe::SilentStdin::late_input));
    let shown = tokio::select! {
        biased;
        Some(error) = late_input => {
            ops.send(Op::Shutdown);
            Err(error)
        }
        shown = print::run(client, prompts, first_argument, format) => shown,
    };
    drop(ops);
    session.await?.and(shown)
}

async fn in_terminal(args: Args, mut prompts: Vec<Input>, globals: &Globals) -> Result<ExitCode> {
    let spawned = session_process::launch(globals).await?;
    if args.opens_list() {
        prompts.insert(0, Input { text: "/resume".into(), images: Vec::new() });
    }
    let showing = terminal::Showing { dirs: globals.dirs.clone(), prompts, stores_prompts: !args.no_session };
    let client = transport::join_spawned(spawned.stream, Capabilities::TERMINAL, globals.dirs.clone());
    terminal::show(client, Some(spawned.child), showing, globals).await
}

async fn in_background(prompts: Vec<Input>, warnings: Vec<String>, globals: &Globals) -> Result<ExitCode> {
    for warning in warnings {
        remark(Level::Warning, &warning);
    }
    let spawned = session_process::launch(globals).await?;
    spawned.child.started().await?;
    let client = transport::join_spawned(spawned.stream, Capabilities::SCRIPT, globals.dirs.clone());
    let handed_over = script::hand_over(client, prompts, Departure::Detach).await?;
    for report in handed_over.reports {
        remark(Level::Info, &report);
    }
    say(&handed_over.session_id)?;
    Ok(ExitCode::SUCCESS)
}

async fn serve_program(args: Args, globals: &Globals) -> Result<ExitCode> {
    let relay = Capabilities { answers: true, ..Capabilities::SCRIPT };
    if args.mode == Output::Acp {
        let editor = Capabilities { lists_commands: true, expects_approvals: true, ..relay };
        return editor::serve(args.into_options(globals, editor)?).await;
    }
    let (client, session) = server::start(args.into_options(globals, Capabilities { wants_details: true, ..relay })?);
    let shown = rpc::run(client).await;
    session.await?.and(shown)
}
