//! `omp config`: read and change settings.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::base::dirs::Dirs;
use crate::config::keys::TABLE;
use crate::config::names::{Target, is_omps, suggestion};
use crate::config::themes::{self, Catalogue};
use crate::config::{self, Kind, Settings, plain, shown};
use crate::discovery::Trust;
use crate::frontends::stdio::{print, remark};
use crate::protocol::event::Level;
use crate::protocol::surface::Shade;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print every setting (the default)
    List,
    /// Print the value in force
    Get { key: String },
    /// Change a value in the global file, or the project's
    Set {
        /// A setting, or a record's member such as modelRoles.smol
        key: String,
        /// Lists and records are written as JSON
        #[arg(required = true, allow_negative_numbers = true)]
        value: Vec<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Remove a value from the global file, or the project's
    Reset {
        key: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Print the folder that holds the global file
    Path,
}

#[derive(clap::Args, Clone, Copy)]
struct Scope {
    /// Change .omp/config.yml at the root of this project
    #[arg(long)]
    project: bool,
}

/// omp words this failure without the `Error:` of the others.
#[derive(Debug, thiserror::Error)]
#[error("Unknown setting: {0}\n\n{1}Run 'omp config list' to see available keys")]
struct UnknownSetting(String, String);

pub fn run(args: Args, dirs: &Dirs, overlays: &[PathBuf]) -> Result<ExitCode> {
    let command = Command { dirs, overlays, json: args.json };
    let output = match args.action.unwrap_or(Action::List) {
        Action::List => command.list(),
        Action::Get { key } => command.get(&key),
        Action::Set { key, value, scope } => command.change(&key, Some(&value.join(" ")), scope),
        Action::Reset { key, scope } => command.change(&key, None, scope),
        Action::Path => Ok(dirs.agent.display().to_string()),
    };
    match output {
        Ok(output) => print(output + "\n").map(|()| ExitCode::SUCCESS),
        Err(error) => {
            remark(Level::Info, &error.downcast::<UnknownSetting>()?.to_string());
            Ok(ExitCode::FAILURE)
        }
    }
}

struct Command<'a> {
    dirs: &'a Dirs,
    overlays: &'a [PathBuf],
    json: bool,
}

impl Command<'_> {
    fn load(&self) -> Result<Settings> {
        let (settings, warnings, _) = Trust::load(self.dirs, self.overlays, false)?;
        for warning in &warnings {
            remark(Level::Warning, warning);
        }
        Ok(settings)
    }

    fn list(&self) -> Result<String> {
        let settings = self.load()?;
        let target = |declaration| Target { declaration, member: None };
        if self.json {
            let rows = TABLE.iter().map(|row| (row.key.to_owned(), describe(&settings, target(row)).into()));
            return Ok(serde_json::to_string_pretty(&rows.collect::<Map<_, _>>())?);
        }
        let mut lines = vec!["Settings:".to_owned()];
        for group in TABLE.chunk_by(|a, b| a.group == b.group) {
            lines.push(format!("\n[{}]", group[0].group));
            lines.extend(group.iter().map(|row| {
                let kind =
                    if let Kind::Choice(choices) = row.kind { choices.join("|") } else { row.kind.name().into() };
                format!("  {} = {} ({kind})", row.key, shown(&settings.value(target(row))))
            }));
        }
        Ok(lines.join("\n") + "\n")
    }

    fn get(&self, key: &str) -> Result<String> {
        let target = find(key)?;
        let settings = self.load()?;
        if !self.json {
            return Ok(shown(&settings.value(target)));
        }
        let fields = [("key".to_owned(), target.name().into())].into_iter().chain(describe(&settings, target));
        Ok(serde_json::to_string_pretty(&fields.collect::<Map<_, _>>())?)
    }

    /// Saves before it loads, so that it can mend a value that stops the loading. Without `text`, removes the value.
    fn change(&self, key: &str, text: Option<&str>, scope: Scope) -> Result<String> {
        let target = find(key)?;
        let name = target.name();
        let given = text.map(|text| target.kind().parse(text)).transpose()?;
        if let (Some(theme), Some(shade)) = (&given, themes::shade_of(target)) {
            self.check_theme(&plain(theme), shade)?;
        }
        let save = if scope.project { config::save_in_project } else { config::save };
        save(self.dirs, key, given.clone().unwrap_or_default())?;

        // Loading also warns of what the project may not set until it is trusted.
        let loaded = self.load();
        let value = match (given, &loaded) {
            (Some(value), _) => value,
            (None, Ok(settings)) if scope.project => settings.value(target),
            (None, _) => Settings::default().value(target),
        };
        match loaded {
            Ok(settings) => self.warn_if_overridden(&settings, target, &value),
            Err(error) => remark(Level::Warning, &format!("{error:#}")),
        }
        if self.json {
            return Ok(json!(without_nulls([("key", name.into()), ("value", value)])).to_string());
        }
        let file = self.dirs.shorten(&config::project_file(self.dirs));
        let value = shown(&value);
        Ok(match (text, scope.project) {
            (Some(_), false) => format!("✔ Set {name} = {value}"),
            (Some(_), true) => format!("✔ Set {name} = {value} in {file}"),
            (None, false) => format!("✔ Reset {name} to {value}"),
            (None, true) => format!("✔ Reset {name} in {file}; here it is {value}"),
        })
    }

    fn check_theme(&self, name: &str, shade: Shade) -> Result<()> {
        // Finding the themes of packages needs settings that load, so it comes last.
        if Catalogue::find(self.dirs, &[]).has(name) {
            return Ok(());
        }
        let offered = super::context::gather(self.dirs, self.overlays, false)?.themes();
        Catalogue::find(self.dirs, &offered).check(name, shade)
    }

    fn warn_if_overridden(&self, settings: &Settings, target: Target, saved: &Value) {
        let in_force = settings.value(target);
        if let Some(origin) = settings.origin(target).filter(|_| in_force != *saved) {
            remark(Level::Warning, &format!("here, {} makes it {}", self.dirs.shorten(&origin), shown(&in_force)));
        }
    }
}

fn find(key: &str) -> Result<Target<'_>, UnknownSetting> {
    Target::find(key).ok_or_else(|| {
        let hint = if is_omps(key) {
            "Oh My Pi has this setting, but it is unknown here and has no effect.\n".into()
        } else {
            suggestion(key).map(|meant| format!("Did you mean {meant}?\n")).unwrap_or_default()
        };
        UnknownSetting(key.into(), hint)
    })
}

fn describe(settings: &Settings, target: Target) -> Map<String, Value> {
    let description = target.declaration.description;
    let fields =
        [("value", settings.value(target)), ("type", target.kind().name().into()), ("description", description.into())];
    without_nulls(fields)
}

/// omp leaves out the value of a setting that is not set.
fn without_nulls<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
}
