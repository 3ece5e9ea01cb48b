//! The default command: start a session, in the terminal or headless.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::input;
use crate::base::dirs::{Dirs, variable};
use crate::config::Settings;
use crate::config::keys::{ApprovalMode, SandboxMode};
use crate::conversation::thinking::ThinkingLevel;
use crate::discovery::Choices;
use crate::frontends::print::{self, Format};
use crate::frontends::{rpc, tui};
use crate::prompt::Overrides;
use crate::protocol::event::Mode;
use crate::runtime::{self, Start};
use crate::session::Store;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Output {
    Text,
    Json,
    Rpc,
    RpcUi,
    Acp,
}

#[derive(clap::Args)]
#[group(id = "launch")]
pub struct Args {
    /// Prompts, sent one after another. `@FILE` attaches a file or an image, and `-` waits for stdin
    #[arg(value_name = "PROMPT")]
    prompts: Vec<String>,
    /// Answer and exit, without the terminal interface
    #[arg(short, long)]
    print: bool,
    /// The last answer, every event, or a protocol for another program
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    pub(super) mode: Output,
    /// Stop after this long: 600, 90s, 10m, 1h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,

    /// Continue this terminal's session, or else this folder's latest
    #[arg(short = 'c', long = "continue", group = "start", help_heading = "Session")]
    continue_latest: bool,
    /// Continue a session, by path or by the start of its id; with neither, choose from a list
    #[arg(short, long, alias = "session", value_name = "ID|PATH", group = "start", help_heading = "Session")]
    resume: Option<Option<String>>,
    /// Continue a session in a copy
    #[arg(long, value_name = "ID|PATH", group = "start", help_heading = "Session")]
    fork: Option<String>,
    /// Write a session as an HTML page, to the file named after it if any, and exit
    #[arg(long, value_name = "ID|PATH", group = "start", help_heading = "Session")]
    export: Option<String>,
    /// Save nothing
    #[arg(long, help_heading = "Session")]
    no_session: bool,
    /// Keep and look for sessions in this folder
    #[arg(long, value_name = "DIR", help_heading = "Session")]
    session_dir: Option<PathBuf>,
    /// Leave the session without a title
    #[arg(long, help_heading = "Session")]
    no_title: bool,

    /// provider/id, part of a name, or a role; add `:high` for a thinking level
    #[arg(long, help_heading = "Model")]
    model: Option<String>,
    /// The provider of --model
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    provider: Option<String>,
    /// off, minimal, low, medium, high, xhigh, max or auto
    #[arg(long, value_name = "LEVEL", help_heading = "Model")]
    thinking: Option<ThinkingLevel>,
    /// The key for the chosen model's provider
    #[arg(long, value_name = "KEY", help_heading = "Model")]
    api_key: Option<String>,
    /// Replace the built-in instructions
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true, help_heading = "Model")]
    system_prompt: Option<String>,
    /// Add to the instructions
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true, help_heading = "Model")]
    append_system_prompt: Option<String>,

    /// Load no rules, not even RULES.md
    #[arg(long, help_heading = "Model")]
    no_rules: bool,
    /// Load only the skills whose names match these patterns
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Model")]
    skills: Option<Vec<String>>,
    /// Load no skills
    #[arg(long, help_heading = "Model")]
    no_skills: bool,

    /// Enable only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Tools")]
    tools: Option<Vec<String>>,
    /// Enable no tools but those in --tools
    #[arg(long, help_heading = "Tools")]
    no_tools: bool,
    /// Ask, or end a headless run, once this many US dollars have been spent
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Model")]
    max_cost: Option<f64>,
    /// Start no language server
    #[arg(long, help_heading = "Tools")]
    no_lsp: bool,
    /// What runs without asking: only reading, also edits, or everything
    #[arg(long, value_name = "MODE", value_enum, ignore_case = true, help_heading = "Tools")]
    approval_mode: Option<ApprovalMode>,
    /// The same as --approval-mode yolo
    #[arg(long, alias = "auto-approve", conflicts_with = "approval_mode", help_heading = "Tools")]
    yolo: bool,
    /// Where the agent may write: anywhere, in the workspace, or nowhere
    #[arg(long, value_name = "MODE", value_enum, ignore_case = true, help_heading = "Tools")]
    sandbox: Option<SandboxMode>,
    /// Let it write in this folder too; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Tools")]
    add_dir: Vec<String>,

    /// Load this extension: a module, a package, or a folder of them; may be repeated
    #[arg(short, long, value_name = "PATH", help_heading = "Extensions")]
    extension: Vec<PathBuf>,
    /// The same, for a hook that guards calls
    #[arg(long, value_name = "PATH", help_heading = "Extensions")]
    hook: Vec<PathBuf>,
    /// Load no extensions, hooks or plugins but those named by these flags
    #[arg(long, help_heading = "Extensions")]
    no_extensions: bool,
    #[arg(skip)]
    pub extension_flags: serde_json::Map<String, serde_json::Value>,
}

impl Args {
    pub fn choices(&self) -> Choices {
        Choices {
            rules: !self.no_rules,
            skills: !self.no_skills,
            only_skills: self.skills.clone(),
            prompt_flags: [self.system_prompt.is_some(), self.append_system_prompt.is_some()],
            built_in_commands: runtime::built_in_commands(),
            extensions: !self.no_extensions,
            extension_paths: self.extension.clone(),
            hook_paths: self.hook.clone(),
            resources: Default::default(),
        }
    }
}

pub async fn run(args: Args, dirs: Dirs, overlays: Vec<PathBuf>, trust_project: bool) -> Result<ExitCode> {
    if let Some(wanted) = &args.export {
        let store = Store::new(&dirs, args.session_dir.map(|folder| dirs.resolve(folder)), false);
        return super::export::run(wanted, &args.prompts, &dirs, &store, &Settings::load(&dirs, &overlays)?.0);
    }
    let is_plainly_a_prompt = args.print || args.continue_latest || args.resume.is_some() || args.fork.is_some();
    if !is_plainly_a_prompt && std::env::args_os().all(|word| word != "--") {
        super::absent::check(&args.prompts)?;
    }
    // Enough to draw with. The session loads them again once it knows whether the project is trusted.
    let settings = Arc::new(Settings::load(&dirs, &overlays)?.0);
    let (mut warnings, choices) = (Vec::new(), args.choices());
    let interactive =
        !args.print && args.mode == Output::Text && io::stdin().is_terminal() && io::stdout().is_terminal();
    let is_driven = !matches!(args.mode, Output::Text | Output::Json);
    ensure!(!is_driven || args.prompts.is_empty(), "In this mode prompts and files come through the protocol");
    let prompts =
        if is_driven { Vec::new() } else { input::gather(args.prompts, &dirs, args.max_time, &mut warnings)? };
    ensure!(
        interactive || is_driven || !prompts.is_empty() || !io::stdin().is_terminal(),
        "There is no prompt. Give one as an argument, or pipe it in"
    );
    let start = match (args.resume, args.fork) {
        (Some(Some(wanted)), _) => Start::Resume(wanted),
        (Some(None), _) if interactive => Start::Choose,
        (Some(None), _) => bail!("Without the terminal interface, --resume needs an id or a path. Or use -c"),
        (_, Some(wanted)) => Start::Fork(wanted),
        _ if args.continue_latest => Start::Continue,
        _ => Start::New,
    };
    for folder in &args.add_dir {
        ensure!(dirs.resolve(folder).is_dir(), "--add-dir: there is no folder {folder}");
    }
    let text_or_file = |given: Option<String>| given.map(|given| input::text_or_file(given, &dirs)).transpose();
    let tools = args.tools.map(|names| names.into_iter().filter(|name| !name.trim().is_empty()).collect());
    let session_dir = args.session_dir.map(|folder| dirs.resolve(folder));
    let options = runtime::Options {
        dirs: dirs.clone(),
        settings: settings.clone(),
        overlays,
        trust_project,
        no_lsp: args.no_lsp,
        max_cost: args.max_cost,
        approval_mode: args.approval_mode.or(args.yolo.then_some(ApprovalMode::Yolo)),
        sandbox: args.sandbox,
        added_folders: args.add_dir,
        choices,
        store: Store::new(&dirs, session_dir.clone(), !args.no_session),
        start,
        model: match (args.provider.map(|provider| provider + "/"), args.model) {
            (Some(prefix), Some(model)) if !model.starts_with(&prefix) => Some(prefix + &model),
            (prefix, model) => model.or(prefix),
        },
        thinking: args.thinking,
        api_key: args.api_key,
        tools: tools.or(args.no_tools.then(Vec::new)),
        mcp_servers: Default::default(),
        extension_flags: args.extension_flags,
        prompt: Overrides {
            replace: text_or_file(args.system_prompt)?,
            append: text_or_file(args.append_system_prompt)?,
        },
        titles: !args.no_title
            && !matches!(args.mode, Output::Rpc | Output::RpcUi)
            && variable("PI_NO_TITLE").is_none(),
        max_time: args.max_time,
        mode: match args.mode {
            _ if interactive => Mode::Terminal,
            Output::Text => Mode::Print,
            Output::Json => Mode::Json,
            Output::Rpc | Output::RpcUi => Mode::Rpc,
            Output::Acp => Mode::Acp,
        },
        interactive: interactive || is_driven,
        warnings,
    };
    if args.mode == Output::Acp {
        return super::acp::serve(options, session_dir).await;
    }
    let (client, session) = runtime::start(options);
    let shown = if interactive {
        tui::run(client, tui::Options { stores_prompts: !args.no_session, dirs, settings, prompts })
            .await
            .map(|()| ExitCode::SUCCESS)
    } else if is_driven {
        rpc::run(client, settings, args.mode == Output::RpcUi).await
    } else {
        print::run(client, prompts, if args.mode == Output::Json { Format::Json } else { Format::Text }).await
    };
    session.await?.and(shown)
}

fn duration(text: &str) -> Result<Duration> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let with_unit = || text.trim().to_lowercase().parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    seconds.or_else(with_unit).filter(|time| !time.is_zero()).context("give seconds, or a time such as 90s, 10m or 1h")
}

fn dollars(text: &str) -> Result<f64> {
    Ok(serde_json::from_value(crate::config::Kind::Amount.parse(text)?)?)
}
