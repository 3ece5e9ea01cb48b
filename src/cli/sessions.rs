//! `omp sessions`: the overview, and the commands with which a script drives a session.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::globals::Globals;
use super::roster::{self, Reached};
use super::{attach, pipe, session_process};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::base::text::{first_line, inert};
use crate::conversation::message::{Input, dollar_sign};
use crate::frontends::script::{self, LastTurn};
use crate::frontends::stdio::{print, remark, say};
use crate::protocol::capabilities::Capabilities;
use crate::protocol::event::Level;
use crate::protocol::greeting::Summary;
use crate::protocol::op::Departure;
use crate::session::{Kind, Session, Store};
use crate::transport::{self, ResumeRecord};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print a list of objects, each with `id` and `state`: working, waiting, idle or ended
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give a session a prompt, which waits if it is at work. One that has ended is resumed
    Send {
        id: String,
        /// The prompt; `-` reads it from stdin
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// Wait until a session is idle, and print its last answer
    Wait { id: String },
    /// End a session, with whatever it is running. Its conversation is kept
    Stop { id: String },
}

impl Args {
    pub fn sends_a_prompt(&self) -> bool {
        matches!(self.action, Some(Action::Send { .. }))
    }
}

pub async fn run(args: Args, globals: &Globals) -> Result<ExitCode> {
    let dirs = &globals.dirs;
    match args.action {
        None if args.json => print(serde_json::to_string_pretty(&roster::list(dirs).await?)? + "\n")?,
        None if io::stdin().is_terminal() && io::stdout().is_terminal() => return attach::choose(globals).await,
        None => print(roster::list(dirs).await?.iter().map(as_row).collect::<String>())?,
        Some(Action::Send { id, text }) => send(&id, text.join(" "), globals).await?,
        Some(Action::Wait { id }) => wait(&id, globals).await?,
        Some(Action::Stop { id }) => stop(&id, dirs).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// With tabs between its fields.
fn as_row(session: &Summary) -> String {
    let cost = session.cost.map(|cost| format!("{}{cost:.2}", dollar_sign(session.cost_estimated))).unwrap_or_default();
    let branch = session.branch.as_deref().unwrap_or_default();
    let fields: [&str; _] =
        [&session.id, session.state.into(), &session.cwd, branch, &session.title, &cost, &session.activity];
    fields.map(|field| inert(&first_line(field, usize::MAX)).replace('\t', " ")).join("\t") + "\n"
}

async fn send(wanted: &str, mut text: String, globals: &Globals) -> Result<()> {
    if text == "-"
        && let pipe::Reading::Whole(bytes) = pipe::read(false, None)?
    {
        text = files::decode(&bytes).trim_end().into();
    }
    ensure!(!text.trim().is_empty(), "The prompt is empty");
    let dirs = &globals.dirs;
    let client = match roster::find(wanted, dirs)?.reach(Capabilities::MESSENGER, dirs).await? {
        Reached::Running(client, _) => client,
        Reached::Ended(ended) => {
            roster::check_folder(&ended)?;
            let spawned = session_process::resume(&ended, globals).await?;
            spawned.child.started().await?;
            transport::join_spawned(spawned.stream, Capabilities::MESSENGER, dirs.clone())
        }
    };
    for report in script::hand_over(client, vec![Input { text, images: Vec::new() }], Departure::Quit).await?.reports {
        say(&report)?;
    }
    Ok(())
}

async fn stop(wanted: &str, dirs: &Dirs) -> Result<()> {
    match roster::find(wanted, dirs)?.record {
        Some(record) if transport::stop(&record, dirs).await? => {
            if ResumeRecord::of(&record.id, dirs).is_some_and(|left| !left.unsent.is_empty()) {
                remark(Level::Warning, "What was queued has not been sent. `omp attach` puts it in the draft.");
            }
        }
        _ => remark(Level::Info, "That session has ended already."),
    }
    Ok(())
}

async fn wait(wanted: &str, globals: &Globals) -> Result<()> {
    let dirs = &globals.dirs;
    let turn = match roster::find(wanted, dirs)?.reach(Capabilities::SCRIPT, dirs).await? {
        Reached::Running(client, record) => script::wait(client, &record.id).await?,
        Reached::Ended(ended) => stored_turn(&ended.journal, globals)?,
    };
    for report in &turn.reports {
        remark(Level::Info, report);
    }
    match turn.answer()? {
        // A pipe gets the model's exact text; a terminal must not take orders from it.
        Some(answer) if io::stdout().is_terminal() => say(&answer),
        Some(answer) => print(answer + "\n"),
        None => Ok(()),
    }
}

fn stored_turn(journal: &Path, globals: &Globals) -> Result<LastTurn> {
    let session = Session::peek(&Store::new(&globals.dirs, None, false), journal)?;
    let branch = session.positions();
    let last_prompt = branch.iter().rfind(|&it| session.kind_at(it) == Kind::User);
    let mut turn = LastTurn::default();
    for message in last_prompt.into_iter().chain(branch.after(last_prompt)).filter_map(|it| session.shown_at(it)) {
        turn.follow(&message);
    }
    Ok(turn)
}
