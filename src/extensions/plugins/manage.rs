//! Doing what `omp plugin` or `/plugins` was asked, and saying what came of it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::action::{Action, Install, MarketplaceAction, Within};
use super::built_in::BuiltIn;
use super::catalogue::Catalogue;
use super::installer::Installer;
use super::listing::{described, line};
use super::marketplaces::{Marketplace, Marketplaces, Offer, offers};
use super::source::{Request, Source};
use super::summary::summary;
use super::{doctor, lookup, release};
use crate::base::dirs::Dirs;
use crate::base::text;
use crate::config::{self, Settings, keys};
use crate::discovery::plugins::{Installed, Origin, PROVIDER, Plugin, PluginFolder, State, Survey};
use crate::discovery::{Scope, Trust};
use crate::interfaces::health::{Check, Health};

const LONGEST_DESCRIPTION: usize = 200;

/// What came of an action. It is filled in step by step, so a failure leaves what was done before it.
#[derive(Default)]
pub struct Report {
    /// Each as text and as JSON.
    pub results: Vec<(String, Value)>,
    pub warnings: Vec<String>,
    pub found_errors: bool,
}

impl Report {
    /// Much of it is a stranger's text.
    fn say(&mut self, text: impl AsRef<str>, json: Value) {
        self.results.push((text::inert(text.as_ref()).into(), json));
    }

    fn say_list(&mut self, lines: Vec<String>, if_empty: &str, json: Value) {
        self.say(if lines.is_empty() { if_empty.into() } else { lines.join("\n") }, json);
    }
}

/// Reads the settings and the trust as they are on disk now.
pub type Loader<'a> = &'a (dyn Fn() -> (Settings, Trust) + Sync);

pub async fn perform(action: Action, dirs: &Dirs, load: Loader<'_>, report: &mut Report) -> Result<()> {
    let mut job = Job { dirs, load, report };
    match action {
        Action::Install(install) => job.install(install).await,
        Action::Link { folder } => {
            let plugin = Installer::open(dirs, Scope::User)?.link(&folder)?;
            job.announce("Added", plugin)
        }
        Action::List => job.list(),
        Action::Discover { marketplace } => job.discover(marketplace.as_deref()),
        Action::Upgrade { name, within } => job.upgrade(name.as_deref(), within).await,
        Action::Remove { names, within } => job.remove(&names, within).await,
        Action::Enable { name, within } => job.switch(&name, within, true),
        Action::Disable { name, within } => job.switch(&name, within, false),
        Action::Marketplace { action } => job.marketplace(action.unwrap_or(MarketplaceAction::List)).await,
        Action::Doctor { fix } => job.doctor(fix).await,
    }
}

pub fn can_upgrade(plugin: &Plugin) -> bool {
    matches!(plugin.origin, Origin::Marketplace(_)) || BuiltIn::behind(plugin).is_some()
}

struct Job<'a> {
    dirs: &'a Dirs,
    load: Loader<'a>,
    report: &'a mut Report,
}

impl Job<'_> {
    fn installed(&self) -> Result<Vec<Installed>> {
        // With the user's own record damaged, no answer could be right.
        PluginFolder::of_user(self.dirs).plugins()?;
        let (settings, trust) = (self.load)();
        Ok(Installed::all(self.dirs, &settings, &trust).0)
    }

    async fn install(&mut self, Install { plugins, within, dry_run, .. }: Install) -> Result<()> {
        let scope = within.scope.unwrap_or(Scope::User);
        let installer = Installer::open(self.dirs, if dry_run { Scope::User } else { scope })?;
        for written in plugins {
            let request = Request::parse(&written, self.dirs)?;
            if !dry_run {
                let plugin = installer.install(request, &mut self.report.warnings).await?;
                self.announce("Added", plugin)?;
                continue;
            }
            let Source::Marketplace { name, marketplace } = &request.source else {
                bail!("--dry-run is for NAME@MARKETPLACE, which {written} is not. Nothing was installed");
            };
            let mut staged = release::stage(name, marketplace, self.dirs).await?;
            self.report.warnings.append(&mut staged.warnings);
            self.announce("Would add", staged.plugin.clone())?;
        }
        Ok(())
    }

    fn announce(&mut self, verb: &str, plugin: Plugin) -> Result<()> {
        let survey = Survey::of(&plugin, self.dirs);
        let parts = summary(&plugin, &survey);
        let all = self.installed()?;
        let findings = doctor::findings(&plugin, &survey, self.dirs).into_iter().map(|(_, message)| message);
        let faults = findings.chain(doctor::missing_plugins(&survey, &all));
        self.report.warnings.extend(faults.map(|fault| format!("{}: {fault}", plugin.id())));

        let listed = all.into_iter().find(|it| it.plugin.root == plugin.root);
        let installed = listed.unwrap_or(Installed { plugin, state: State::On });
        let mut json = described(&installed);
        json["parts"] = parts.clone().into();
        let parts: String = parts.iter().map(|part| format!("\n  {part}")).collect();
        self.report.say(format!("{verb} {}{parts}", line(&installed, self.dirs)), json);
        Ok(())
    }

    fn list(&mut self) -> Result<()> {
        PluginFolder::of_user(self.dirs).plugins()?;
        let (settings, trust) = (self.load)();
        let (all, mut warnings) = Installed::all(self.dirs, &settings, &trust);
        self.report.warnings.append(&mut warnings);
        let group = |belongs: fn(&Origin) -> bool| -> Value {
            all.iter().filter(|it| belongs(&it.plugin.origin)).map(described).collect()
        };
        let json = json!({
            "npm": group(|origin| matches!(origin, Origin::Package(_) | Origin::Link)),
            "marketplace": group(|origin| matches!(origin, Origin::Marketplace(_))),
            "claude": group(|origin| matches!(origin, Origin::ClaudeCode(_))),
        });
        let lines = all.iter().map(|installed| line(installed, self.dirs)).collect();
        self.report.say_list(lines, "No plugins. `omp plugin install NAME` adds one.", json);
        Ok(())
    }

    fn discover(&mut self, marketplace: Option<&str>) -> Result<()> {
        let (offers, mut warnings) = offers(self.dirs, marketplace)?;
        self.report.warnings.append(&mut warnings);
        let line = |Offer { id, version, description }: &Offer| {
            format!("{id} {version}\n  {}", text::first_line(description, LONGEST_DESCRIPTION)).replace(" \n", "\n")
        };
        let json = |Offer { id, version, description }: &Offer| json!({"id": id, "version": version, "description": description});
        let lines = offers.iter().map(|offer| line(offer).trim_end().to_owned()).collect();
        let if_empty = "Nothing is on offer. `omp plugin marketplace add SOURCE` adds a marketplace.";
        self.report.say_list(lines, if_empty, offers.iter().map(json).collect());
        Ok(())
    }

    async fn upgrade(&mut self, name: Option<&str>, within: Within) -> Result<()> {
        let all = self.installed()?;
        let is_within = |it: &&Installed| within.scope.is_none_or(|scope| it.plugin.scope == scope);
        let chosen: Vec<_> = match name {
            Some(name) => vec![lookup::find(&all, name, within.scope)?],
            None => all.iter().filter(is_within).filter(|it| can_upgrade(&it.plugin)).collect(),
        };
        if chosen.is_empty() {
            self.report.say("No plugin came from a marketplace.", Value::Null);
        }
        let mut fetched = Vec::new();
        let mut failures = Vec::new();
        for Installed { plugin, .. } in chosen {
            if let Err(error) = self.upgrade_one(plugin, &mut fetched).await {
                failures.push(format!("{} stays as it is: {error:#}", plugin.id()));
            }
        }
        ensure!(failures.is_empty(), failures.join("\n"));
        Ok(())
    }

    /// `fetched` are the marketplaces that are up to date.
    async fn upgrade_one(&mut self, plugin: &Plugin, fetched: &mut Vec<String>) -> Result<()> {
        if let Some(built_in) = BuiltIn::behind(plugin) {
            let request = Request { source: Source::BuiltIn(built_in), features: None };
            let new = Installer::open(self.dirs, plugin.scope)?.install(request, &mut self.report.warnings).await?;
            return self.announce("Unpacked again", new);
        }
        let release = match &plugin.origin {
            Origin::Marketplace(release) => release,
            Origin::ClaudeCode(_) => bail!("Claude Code installed it, so update it there"),
            _ => bail!("it came from no marketplace. `omp plugin install` updates it"),
        };
        let installer = Installer::open(self.dirs, plugin.scope)?;
        if !fetched.contains(&release.marketplace) {
            let marketplaces = Marketplaces::of_user(self.dirs);
            marketplaces.fetch(marketplaces.find(&release.marketplace)?).await?;
            fetched.push(release.marketplace.clone());
        }
        let new = installer.install(Request::again(plugin, release), &mut self.report.warnings).await?;
        self.announce(&format!("Replaced {} with", release.version), new)
    }

    async fn remove(&mut self, names: &[String], within: Within) -> Result<()> {
        for name in names {
            let all = self.installed()?;
            let plugin = &lookup::find(&all, name, within.scope)?.plugin;
            let id = plugin.id();
            ensure!(
                !plugin.is_claude_codes(),
                "Claude Code installed {id}. Remove it there, or run `omp plugin disable {id}`"
            );
            Installer::open(self.dirs, plugin.scope)?.remove(plugin).await?;
            self.report.say(format!("Removed {id}"), json!({"uninstalled": id}));
        }
        Ok(())
    }

    fn switch(&mut self, name: &str, within: Within, is_on: bool) -> Result<()> {
        let all = self.installed()?;
        let Installed { plugin, state } = lookup::find(&all, name, within.scope)?;
        let id = plugin.id();
        let is_claudes = plugin.is_claude_codes();
        match state {
            State::OffInClaudeCode if is_on => {
                bail!("{id} is disabled by enabledPlugins in Claude Code's settings. Enable it there")
            }
            State::OffInProject if is_on => bail!("{id} is disabled by .omp/plugin-overrides.json. Take it out there"),
            State::Uninvited if is_on => bail!(
                "{id} is Claude Code's. To use all of those here, add {PROVIDER} to {}, as /plugins can",
                keys::ENABLED_PROVIDERS.name
            ),
            _ if !is_claudes => Installer::open(self.dirs, plugin.scope)?.switch(plugin, is_on)?,
            _ => {}
        }
        if is_claudes || (self.load)().0.get(keys::DISABLED_EXTENSIONS).contains(&plugin.switch_id()) {
            config::set_member(self.dirs, keys::DISABLED_EXTENSIONS, &plugin.switch_id(), !is_on)?;
        }
        let (verb, key) = if is_on { ("Enabled", "enabled") } else { ("Disabled", "disabled") };
        self.report.say(format!("{verb} {id}"), json!({key: id}));
        Ok(())
    }

    async fn marketplace(&mut self, action: MarketplaceAction) -> Result<()> {
        let marketplaces = Marketplaces::of_user(self.dirs);
        let is_change = !matches!(action, MarketplaceAction::List);
        let _sole_use = is_change.then(|| Installer::open(self.dirs, Scope::User)).transpose()?;
        match action {
            MarketplaceAction::Add { source } => self.announce_catalogue("Added", marketplaces.add(&source).await?),
            MarketplaceAction::List => {
                let all = marketplaces.list()?;
                let line = |it: &Marketplace| format!("{}  {}", it.name, it.source(self.dirs));
                let json = |it: &Marketplace| json!({"name": it.name, "source": it.source(self.dirs)});
                let if_empty = "No marketplaces. `omp plugin marketplace add SOURCE` adds one.";
                self.report.say_list(all.iter().map(line).collect(), if_empty, all.iter().map(json).collect());
            }
            MarketplaceAction::Update { name } => {
                let chosen = marketplaces.chosen(name.as_deref())?;
                if chosen.is_empty() {
                    self.report.say("No marketplaces.", Value::Null);
                }
                let mut failures = Vec::new();
                for marketplace in chosen {
                    let failed = format!("{} stays as it is", marketplace.name);
                    match marketplaces.fetch(marketplace).await.context(failed) {
                        Ok(catalogue) => self.announce_catalogue("Updated", catalogue),
                        Err(error) => failures.push(format!("{error:#}")),
                    }
                }
                ensure!(failures.is_empty(), failures.join("\n"));
            }
            MarketplaceAction::Remove { name } => {
                let marketplace = marketplaces.find(&name)?;
                marketplaces.remove(&marketplace)?;
                let name = marketplace.name;
                self.report.say(format!("Removed {name}. Plugins that came from it stay."), json!({"removed": name}));
            }
        }
        Ok(())
    }

    fn announce_catalogue(&mut self, verb: &str, Catalogue { name, entries, mut warnings, .. }: Catalogue) {
        self.report.warnings.append(&mut warnings);
        let count = text::counted(entries.len(), "plugin");
        let text = format!("{verb} {name}, with {count}. `omp plugin discover {name}` lists them.");
        self.report.say(text, json!({"name": name, "plugins": entries.len()}));
    }

    async fn doctor(&mut self, fix: bool) -> Result<()> {
        if fix {
            let all = self.installed()?;
            let has_projects = all.iter().any(|it| it.plugin.scope == Scope::Project && it.plugin.release().is_some());
            for scope in [Scope::User].into_iter().chain(has_projects.then_some(Scope::Project)) {
                Installer::open(self.dirs, scope)?.repair(&mut self.report.warnings).await?;
            }
        }
        let (settings, trust) = (self.load)();
        let checks = doctor::examine(self.dirs, &settings, &trust);
        self.report.found_errors = checks.iter().any(|check| check.status == Health::Error);
        self.report.say(checks.iter().map(Check::to_string).collect::<Vec<_>>().join("\n"), json!(checks));
        Ok(())
    }
}
