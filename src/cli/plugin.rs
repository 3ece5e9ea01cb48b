//! `omp plugin`: install, list, check and remove packages of extensions.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::discovery::plugins::{Plugin, PluginFolder};
use crate::extensions::plugins::{Installer, examine, examine_plugin};
use crate::frontends::stdio::{self, remark};
use crate::interfaces::health::{Check, Health};
use crate::protocol::event::Level;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Install or update from npm, a tarball or a repository; a folder is linked
    Install {
        /// NAME[@VERSION], a path or an address; add `[a,b]` to choose features
        #[arg(required = true, value_name = "PACKAGE")]
        packages: Vec<String>,
    },
    /// Use a folder in place, as you work on it
    Link {
        #[arg(default_value = ".")]
        folder: String,
    },
    /// Show what is installed
    List,
    /// Remove plugins; a linked folder stays
    #[command(alias = "uninstall")]
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Switch a plugin on
    Enable { name: String },
    /// Switch a plugin off, and keep it
    Disable { name: String },
    /// Check that each plugin can load
    Doctor {
        /// Install again what is missing, and forget dead links
        #[arg(long)]
        fix: bool,
    },
}

pub async fn run(Args { action, json }: Args, dirs: &Dirs) -> Result<ExitCode> {
    let say = |text: String, value: Value| stdio::say(&if json { format!("{value:#}") } else { text });
    let added = |plugin: Plugin| {
        say(format!("Added {}", line(&plugin, dirs)), described(&plugin))?;
        let check = examine_plugin(&plugin);
        if check.status != Health::Ok {
            remark(Level::Warning, &format!("{}: {}", plugin.name, check.message));
        }
        anyhow::Ok(())
    };
    match action.unwrap_or(Action::List) {
        Action::Install { packages } => {
            let installer = Installer::open(dirs)?;
            for package in packages {
                added(installer.install(&package).await?)?;
            }
        }
        Action::Link { folder } => added(Installer::open(dirs)?.link(&folder)?)?,
        Action::List => {
            let plugins = PluginFolder::of_user(dirs).plugins()?;
            let mut lines: Vec<_> = plugins.iter().map(|plugin| line(plugin, dirs)).collect();
            lines.extend(plugins.is_empty().then(|| "No plugins. `omp plugin install NAME` adds one.".into()));
            say(
                lines.join("\n"),
                json!({"npm": plugins.iter().map(described).collect::<Vec<_>>(), "marketplace": []}),
            )?;
        }
        Action::Remove { names } => {
            let installer = Installer::open(dirs)?;
            for name in names {
                installer.remove(&name).await?;
                say(format!("Removed {name}"), json!({"uninstalled": name}))?;
            }
        }
        Action::Enable { name } => {
            Installer::open(dirs)?.switch(&name, true)?;
            say(format!("Enabled {name}"), json!({"enabled": name}))?;
        }
        Action::Disable { name } => {
            Installer::open(dirs)?.switch(&name, false)?;
            say(format!("Disabled {name}"), json!({"disabled": name}))?;
        }
        Action::Doctor { fix } => {
            if fix {
                Installer::open(dirs)?.repair().await?;
            }
            let checks = examine(dirs);
            say(checks.iter().map(Check::to_string).collect::<Vec<_>>().join("\n"), json!(checks))?;
            if checks.iter().any(|check| check.status == Health::Error) {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn line(plugin: &Plugin, dirs: &Dirs) -> String {
    let manifest = plugin.manifest();
    let facts = [
        Some(plugin.name.clone()),
        Some(manifest.as_ref().map_or("(broken: run `omp plugin doctor`)", |it| it.text("version")).into()),
        plugin.features.as_ref().map(|features| format!("[{}]", features.join(","))),
        plugin.root.read_link().ok().map(|target| format!("-> {}", dirs.shorten(&target))),
        (!plugin.is_enabled).then(|| "(disabled)".into()),
    ];
    facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" ")
}

fn described(plugin: &Plugin) -> Value {
    let manifest = plugin.manifest().unwrap_or_default();
    let mut section = manifest.section().cloned().unwrap_or(json!({}));
    section["version"] = manifest.text("version").into();
    json!({
        "name": plugin.name, "version": manifest.text("version"), "path": plugin.root.to_string_lossy(),
        "manifest": section, "enabledFeatures": plugin.features, "enabled": plugin.is_enabled,
    })
}
