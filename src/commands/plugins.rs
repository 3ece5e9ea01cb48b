//! `/plugins`: a panel of what is installed and what is on offer, and the words of `omp plugin`.

use anyhow::{Result, anyhow, bail, ensure};
use clap::Parser;

use super::caller::Caller;
use super::{lifecycle, panel};
use crate::base::text;
use crate::config::{self, Settings, keys};
use crate::discovery::Trust;
use crate::discovery::plugins::{Installed, Origin, PROVIDER, State};
use crate::extensions::plugins::action::{Action, Install, MarketplaceAction, Within};
use crate::extensions::plugins::manage::{self, Report};
use crate::extensions::plugins::{Offer, built_in, details, offers};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Document, Field, Picker};
use crate::protocol::event::Level;
use crate::runtime::project;

const LONGEST_DESCRIPTION: usize = 200;

#[derive(Parser)]
#[command(name = "/plugins", bin_name = "/plugins", no_binary_name = true, disable_help_subcommand = true)]
enum Words {
    #[command(flatten)]
    Shared(Action),
}

enum Row {
    Installed(Installed),
    Offer(Offer),
    AddMarketplace,
}

/// What can be done with a row.
enum Step {
    Act(Action),
    Read(String),
    InviteClaudeCodes,
}

pub(super) async fn run(caller: &Caller, arguments: &str) -> Result<()> {
    let mut has_changed = false;
    let outcome = if arguments.is_empty() && caller.client.answers {
        browse(caller, &mut has_changed).await
    } else {
        follow(caller, if arguments.is_empty() { "list" } else { arguments }, &mut has_changed).await
    };
    if has_changed && let Err(error) = lifecycle::reload(caller).await {
        caller.events.notice(Level::Info, format!("{error:#} /reload-plugins applies the change."));
    }
    outcome
}

/// In Oh My Pi's `/marketplace`, these words are about marketplaces, and the others about plugins.
pub(super) async fn marketplace(caller: &Caller, arguments: &str) -> Result<()> {
    match arguments.split_whitespace().next() {
        Some("add" | "list" | "remove" | "rm" | "update") => run(caller, &format!("marketplace {arguments}")).await,
        None if !caller.client.answers => run(caller, "marketplace").await,
        _ => run(caller, arguments).await,
    }
}

async fn follow(caller: &Caller, arguments: &str, has_changed: &mut bool) -> Result<()> {
    let Some(Words::Shared(action)) = panel::parse_words(caller, arguments)? else { return Ok(()) };
    // A headless prompt may be anybody's text, which must not install a program.
    ensure!(caller.client.answers || action.only_looks(), "Without a terminal, use `omp plugin` for that.");
    panel::show(caller, act(caller, action, has_changed).await?);
    Ok(())
}

async fn browse(caller: &Caller, has_changed: &mut bool) -> Result<()> {
    let mut cursor = None;
    loop {
        let rows = rows(caller)?;
        let choices = rows.iter().map(Row::choice).collect();
        // A plugin moves up as it is installed, and the cursor goes with it.
        let place = rows.iter().position(|row| cursor.as_ref() == Some(&row.id()));
        let picker = Picker { title: "Plugins".into(), choices, current: None, cursor: place };
        let Some(picked) = caller.events.ask(picker).await else { return Ok(()) };
        cursor = Some(rows[picked].id());
        let Some(step) = choose_step(caller, &rows[picked]).await else { continue };
        let title = rows[picked].id();
        match step {
            Step::Read(text) => panel::read(caller, &title, text).await,
            Step::InviteClaudeCodes => {
                config::set_member(&caller.services.options.dirs, keys::ENABLED_PROVIDERS, PROVIDER, true)?;
                *has_changed = true;
            }
            Step::Act(action) => {
                let is_switch =
                    matches!(action, Action::Enable { .. } | Action::Disable { .. } | Action::Remove { .. });
                match act(caller, action, has_changed).await {
                    Ok(said) if is_switch => caller.events.notice(Level::Info, said),
                    Ok(said) => panel::read(caller, &title, said).await,
                    Err(error) => panel::read(caller, &title, format!("{error:#}")).await,
                }
            }
        }
    }
}

fn rows(caller: &Caller) -> Result<Vec<Row>> {
    let dirs = &caller.services.options.dirs;
    let (settings, trust) = load(caller);
    let (installed, _) = Installed::all(dirs, &settings, &trust);
    let (mut offers, _) = offers(dirs, None)?;
    let is_ours = |it: &&Installed| matches!(it.plugin.origin, Origin::Marketplace(_));
    offers.retain(|offer| !installed.iter().filter(is_ours).any(|it| it.plugin.id() == offer.id));
    let built_in = built_in::offers(installed.iter().map(|it| &it.plugin));
    let rows = installed.into_iter().map(Row::Installed).chain(offers.into_iter().map(Row::Offer));
    Ok(rows.chain([Row::AddMarketplace]).chain(built_in.into_iter().map(Row::Offer)).collect())
}

impl Row {
    fn id(&self) -> String {
        match self {
            Self::Installed(installed) => installed.plugin.id(),
            Self::Offer(offer) => offer.id.clone(),
            Self::AddMarketplace => "Add a marketplace".into(),
        }
    }

    fn choice(&self) -> Choice {
        let (mark, facts) = match self {
            Self::Installed(installed @ Installed { plugin, state }) => {
                let mark = if *state == State::On { "[x]" } else { "[ ]" };
                (mark, [installed.remarks(), plugin.version(), plugin.fact("description")].to_vec())
            }
            Self::Offer(offer) => (" + ", [offer.version.clone(), offer.description.clone()].to_vec()),
            Self::AddMarketplace => ("   ", vec!["a folder, a git address, or owner/repo on GitHub".into()]),
        };
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        Choice::new(format!("{mark} {}", self.id()), text::first_line(&facts.join(" · "), LONGEST_DESCRIPTION))
    }
}

async fn choose_step(caller: &Caller, row: &Row) -> Option<Step> {
    let name = row.id();
    let mut steps = Vec::new();
    match row {
        Row::AddMarketplace => {
            let help = "A folder, a git address, or owner/repo on GitHub, such as anthropics/skills.".into();
            let source = caller.events.ask(Field { title: name, help, ..Field::default() }).await?;
            let action = Some(MarketplaceAction::Add { source: Some(source).filter(|it| !it.trim().is_empty())? });
            return Some(Step::Act(Action::Marketplace { action }));
        }
        Row::Offer(_) => {
            let install =
                |dry_run| Action::Install(Install { plugins: vec![name.clone()], dry_run, ..Install::default() });
            steps.push(("Install it", Step::Act(install(false))));
            if !name.starts_with(built_in::PREFIX) {
                steps.push(("Show what it would run", Step::Act(install(true))));
            }
        }
        Row::Installed(Installed { plugin, state }) => {
            let within = Within { scope: Some(plugin.scope) };
            let name = || name.clone();
            steps.push(match state {
                State::On | State::Shadowed | State::Untrusted => {
                    ("Switch it off", Step::Act(Action::Disable { name: name(), within }))
                }
                State::Uninvited => ("Use Claude Code's plugins here, all of them", Step::InviteClaudeCodes),
                _ => ("Switch it on", Step::Act(Action::Enable { name: name(), within })),
            });
            steps.push(("Show its parts", Step::Read(details(plugin, &caller.services.options.dirs))));
            if manage::can_upgrade(plugin) {
                steps.push(("Update it", Step::Act(Action::Upgrade { name: Some(name()), within })));
            }
            if !plugin.is_claude_codes() {
                steps.push(("Remove it", Step::Act(Action::Remove { names: vec![name()], within })));
            }
        }
    }
    let choices = steps.iter().map(|(label, _)| Choice::new(*label, "")).collect();
    let picked = panel::pick(caller, &name, choices, None).await?;
    Some(steps.swap_remove(picked).1)
}

/// Returns what there is to say of it.
async fn act(caller: &Caller, action: Action, has_changed: &mut bool) -> Result<String> {
    let changes_plugins = !action.only_looks()
        && !matches!(action, Action::Marketplace { .. } | Action::Install(Install { dry_run: true, .. }));
    let load = || load(caller);
    let mut report = Report::default();
    let work = manage::perform(action, &caller.services.options.dirs, &load, &mut report);
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = until_given_up(caller) => Err(anyhow!("Stopped.")),
    };
    *has_changed |= changes_plugins && !report.results.is_empty();
    let warnings = report.warnings.iter().map(|warning| format!("Warning: {warning}"));
    let mut lines: Vec<_> = report.results.into_iter().map(|(text, _)| text).chain(warnings).collect();
    if let Err(error) = outcome {
        lines.push(format!("{error:#}"));
        bail!(lines.join("\n"));
    }
    Ok(lines.join("\n"))
}

/// A fetch may take minutes, so one that is not over at once gets a panel that Esc closes.
async fn until_given_up(caller: &Caller) {
    if !caller.client.has_terminal {
        return caller.control.next_interruption().cancelled().await;
    }
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    let text = "Fetching… To stop, close this.".into();
    caller.events.ask(Document { title: "Plugins".into(), text, ..Document::default() }).await;
}

/// As they are on disk now, since this panel changes them. If they are broken, the reload says so.
fn load(caller: &Caller) -> (Settings, Trust) {
    let loaded = project::settings_loader(&caller.services.options)();
    loaded.map(|(settings, _, trust)| (settings, trust)).unwrap_or_default()
}
