//! Finding what a user and a project want the model to know. Every result carries its origin and its status, and one
//! broken file is a status and nothing worse.

mod agents;
mod chain;
mod claude;
mod commands;
mod finder;
mod fingerprint;
mod found;
mod front_matter;
#[cfg(test)]
mod fuzzing;
pub mod globs;
mod guards;
mod ignore_files;
mod imports;
pub mod manifest;
mod mcp;
mod packages;
pub mod plugins;
mod programs;
mod report;
mod rules;
mod scripts;
mod servers;
mod skills;
mod sources;
mod template;
mod trust;
mod urls;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::agents::{AgentKind, PermissionMode, built_in as built_in_agents};
pub use self::chain::Link;
pub use self::claude::{ClaudeHook, ClaudeSettings, HookEvent};
pub use self::commands::CommandFile;
use self::finder::Finder;
pub use self::found::{Found, Listing, Scope, Status};
pub use self::front_matter::FrontMatter;
use self::ignore_files::IgnoreFiles;
pub use self::mcp::{Fields as McpFields, LastReadFiles, McpServer, edit as mcp_file};
use self::packages::Packages;
pub use self::packages::Resources;
use self::plugins::Contents;
use self::programs::Program;
pub use self::programs::{Module, ModuleRole};
pub use self::rules::Rule;
pub use self::scripts::{Script, ScriptHook, ScriptTool, Stage};
pub use self::servers::Servers;
pub use self::skills::Skill;
pub use self::sources::Kind;
pub use self::template::{Filled, Mention, Piece, Template};
pub use self::trust::{Trust, Wish};
pub use self::urls::{RuleUrl, SkillUrl};
use crate::base::dirs::Dirs;
use crate::base::text;
use crate::config::Settings;

/// The limit of the Agent Skills format, which keeps one description from filling a prompt.
const LONGEST_DESCRIPTION: usize = 1024;

/// What the command line says about discovery.
#[derive(Clone)]
pub struct Choices {
    pub rules: bool,
    pub skills: bool,
    pub only_skills: Option<Vec<String>>,
    /// Whether `SYSTEM.md` and `APPEND_SYSTEM.md` have given way to a flag.
    pub prompt_flags: [bool; 2],
    pub built_in_commands: Vec<&'static str>,
    /// Whether an extension cannot have a flag of this name.
    pub is_built_in_flag: fn(&str) -> bool,
    /// Whether extensions and hooks load without being named by a flag.
    pub extensions: bool,
    pub extension_paths: Vec<PathBuf>,
    pub hook_paths: Vec<PathBuf>,
    pub plugin_folders: Vec<PathBuf>,
    /// What the extensions that have loaded add.
    pub resources: Arc<Mutex<Resources>>,
    pub last_mcp_files: Arc<LastReadFiles>,
}

impl Default for Choices {
    fn default() -> Self {
        Self {
            rules: true,
            skills: true,
            only_skills: None,
            prompt_flags: [false; 2],
            built_in_commands: Vec::new(),
            is_built_in_flag: |_| false,
            extensions: true,
            extension_paths: Vec::new(),
            hook_paths: Vec::new(),
            plugin_folders: Vec::new(),
            resources: Arc::default(),
            last_mcp_files: Arc::default(),
        }
    }
}

/// All that was found. The prompt and the inspector are both made from it, so they cannot disagree.
pub struct Knowledge {
    pub chain: Vec<Link>,
    system_prompts: Vec<Found<String>>,
    rules: Vec<Found<Rule>>,
    skills: Vec<Found<Skill>>,
    commands: Vec<Found<CommandFile>>,
    agents: Vec<Found<AgentKind>>,
    programs: Vec<Found<Program>>,
    themes: Vec<Found<PathBuf>>,
    package_warnings: Vec<String>,
    plugins: Vec<Contents>,
    pub claude: ClaudeSettings,
    pub ignore_files: IgnoreFiles,
    /// What waits for trust, beside programs and settings.
    pub refused: BTreeSet<Wish>,
    pub servers: Servers,
    pub mcp_servers: Vec<Found<McpServer>>,
    pub trust: Trust,
    pub settings: Arc<Settings>,
}

impl Knowledge {
    /// This blocks.
    pub fn gather(dirs: &Dirs, settings: Arc<Settings>, trust: Trust, choices: &Choices) -> Self {
        let mut finder = Finder::new(dirs, &settings, &trust);
        let claude = ClaudeSettings::find(&finder, choices);
        finder.rules = claude.rules.clone();
        finder.packages = Packages::find(&finder, choices);
        Self::find(finder, claude, choices, settings.clone())
    }

    fn find(mut finder: Finder, mut claude: ClaudeSettings, choices: &Choices, settings: Arc<Settings>) -> Self {
        claude.add_hooks_of_plugins(&finder, choices);
        let system_prompts = finder.first_wins(Kind::SystemPrompt, |candidate, matter| {
            let appends = usize::from(candidate.listing.name != "SYSTEM.md");
            let flag = ["--system-prompt", "--append-system-prompt"][appends];
            if choices.prompt_flags[appends] { Err(Status::Disabled(flag)) } else { Ok(matter.body) }
        });
        let rules = rules::find(&finder, choices);
        let skills = skills::find(&finder, choices);
        let commands = commands::find(&finder, choices);
        let agents = agents::find(&finder, choices, &mut claude);
        let chain = chain::chain(&finder);
        let programs = programs::find(&finder, choices);
        let themes = finder.first_wins(Kind::Theme, |candidate, _| Ok(candidate.listing.path.clone()));
        let package_warnings = std::mem::take(&mut finder.packages.warnings);
        let mcp_servers = mcp::find(&finder, &claude.servers, &choices.last_mcp_files);
        claude.unused.append(finder.unused.get_mut());
        let servers = Servers::find(&finder);
        let ignore_files = if finder.only_packages { IgnoreFiles::default() } else { IgnoreFiles::find(finder.dirs) };
        let refused = finder.refused.into_inner();
        Self {
            chain,
            system_prompts,
            rules,
            skills,
            commands,
            agents,
            programs,
            themes,
            package_warnings,
            plugins: finder.packages.plugins,
            claude,
            ignore_files,
            refused,
            servers,
            mcp_servers,
            trust: finder.trust.clone(),
            settings,
        }
    }

    /// The text of `SYSTEM.md` or `APPEND_SYSTEM.md`.
    pub fn system_prompt(&self, file: &str) -> Option<&str> {
        self.system_prompts.iter().filter(|found| found.listing.name == file).find_map(|found| found.value.as_deref())
    }

    /// A file takes the place of a built-in agent of its name.
    pub fn agents(&self) -> impl Iterator<Item = AgentKind> {
        let is_kept = |built_in: &AgentKind| in_force(&self.agents).all(|own| own.name != built_in.name);
        agents::built_in().filter(is_kept).chain(in_force(&self.agents).cloned())
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        in_force(&self.rules)
    }

    pub fn stream_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules().filter(|rule| rule.watches_stream())
    }

    /// Those that are always applied, and those of the rulebook.
    pub fn standing_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules().filter(|rule| !rule.watches_stream())
    }

    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        in_force(&self.skills)
    }

    /// A plugin's also answers to `plugin:name` and to `plugin:folder`.
    pub fn skill(&self, name: &str) -> Option<&Skill> {
        let is_it = |skill: &&Skill| {
            let Some(plugin) = self.plugin_of(&skill.path) else { return false };
            let folder = skill.folder().file_name().unwrap_or_default().to_string_lossy();
            [&*skill.name, &folder].iter().any(|own| plugin.qualified(own).eq_ignore_ascii_case(name))
        };
        self.skills().find(|skill| skill.name.eq_ignore_ascii_case(name)).or_else(|| self.skills().find(is_it))
    }

    pub fn commands(&self) -> impl Iterator<Item = &CommandFile> {
        in_force(&self.commands)
    }

    /// One in a subfolder, `git:fix`, also answers to `fix`.
    pub fn command(&self, name: &str) -> Option<&CommandFile> {
        let by_last_part = || {
            self.commands().find(|it| it.name.rsplit(':').next().is_some_and(|last| last.eq_ignore_ascii_case(name)))
        };
        self.commands().find(|command| command.name.eq_ignore_ascii_case(name)).or_else(by_last_part)
    }

    /// Whether a command that is no plugin's answers to this name. Only such a one takes a built-in command's place.
    pub fn has_own_command(&self, name: &str) -> bool {
        let own = self.commands.iter().filter(|it| it.value.is_some() && it.listing.provider != plugins::PROVIDER);
        own.filter_map(|it| it.listing.name.rsplit(':').next()).any(|last| last.eq_ignore_ascii_case(name))
    }

    fn plugin_of(&self, path: &Path) -> Option<&Contents> {
        self.plugins.iter().find(|plugin| plugin.holds(path))
    }

    /// Why a command file of this name is not in force, if there is one.
    pub fn command_status(&self, name: &str) -> Option<&Status> {
        self.commands
            .iter()
            .find(|found| found.listing.name.eq_ignore_ascii_case(name))
            .map(|found| &found.listing.status)
    }

    /// The TypeScript and JavaScript that is trusted and switched on, in load order.
    pub fn modules(&self) -> Vec<Module> {
        let module =
            |program: &Program| if let Program::Module(module) = program { Some(module.clone()) } else { None };
        in_force(&self.programs).filter_map(module).collect()
    }

    pub fn script_hooks(&self) -> impl Iterator<Item = &ScriptHook> {
        in_force(&self.programs).filter_map(|it| if let Program::Hook(hook) = it { Some(hook) } else { None })
    }

    pub fn script_tools(&self) -> impl Iterator<Item = &ScriptTool> {
        in_force(&self.programs).filter_map(|it| if let Program::Tool(tool) = it { Some(tool) } else { None })
    }

    /// The files of the themes that packages bring.
    pub fn themes(&self) -> Vec<PathBuf> {
        in_force(&self.themes).cloned().collect()
    }

    /// Everything that exists, by kind.
    pub fn listings(&self) -> Vec<Listing> {
        fn of<T>(found: &[Found<T>]) -> impl Iterator<Item = Listing> {
            found.iter().map(|found| found.listing.clone())
        }
        let chain =
            self.chain.iter().map(|link| link.listing.clone()).filter(|listing| listing.status != Status::NotCreated);
        let status = |program: &Listing| match self.trust.covers_program(&program.path) {
            true if servers::is_definition(&program.path)
                || mcp::is_source(&program.path)
                || program.path.ends_with(sources::OVERRIDES) =>
            {
                Status::Loaded
            }
            true => Status::NotInjected("omp does not run this kind of file".into()),
            false => Status::Untrusted,
        };
        // Once trusted, the files that only support an extension, a hook or a tool are of no interest.
        let code = || self.trust.folders.iter().flat_map(|folder| &folder.code);
        let is_listed = |program: &&Listing| match self.trust.covers_program(&program.path) {
            true => !code().any(|code| program.path.starts_with(code)) && !program.path.is_dir(),
            false => self.programs.iter().all(|found| found.listing.path != program.path),
        };
        let programs = self.trust.folders.iter().flat_map(|folder| &folder.programs).filter(is_listed);
        let programs = programs.map(|program| Listing { status: status(program), ..program.clone() });
        chain
            .chain(of(&self.system_prompts))
            .chain(of(&self.rules))
            .chain(of(&self.skills))
            .chain(of(&self.commands))
            .chain(of(&self.agents))
            .chain(of(&self.mcp_servers))
            .chain(of(&self.themes))
            .chain(of(&self.programs))
            .chain(self.claude.listings.clone())
            .chain(programs)
            .collect()
    }

    /// One line for each file whose words the user would expect the model to have, and it does not.
    pub fn warnings(&self, dirs: &Dirs) -> Vec<String> {
        self.listings()
            .iter()
            .filter_map(|listing| warning(listing, dirs))
            .chain(self.servers.warnings.clone())
            .chain(self.package_warnings.clone())
            .chain(self.claude.warnings.clone())
            .chain(self.ignore_files.warnings.clone())
            .collect()
    }

    /// Fails if a project's file whose servers are running has broken. To ask for trust in it would hide that, and a
    /// no would stop them.
    pub fn check_running_mcp_files(&self, dirs: &Dirs) -> anyhow::Result<()> {
        let waits = |it: &&Listing| it.scope == Scope::Project && !self.trust.covers_program(&it.path);
        let files = self.mcp_servers.iter().map(|found| &found.listing).filter(waits);
        match files.filter_map(|listing| warning(listing, dirs)).next() {
            Some(warning) => anyhow::bail!("{warning} Nothing was reloaded."),
            None => Ok(()),
        }
    }

    pub fn mcp_warnings(&self, dirs: &Dirs) -> impl Iterator<Item = String> {
        self.mcp_servers.iter().filter_map(|found| warning(&found.listing, dirs))
    }

    /// The instruction files of a folder below the working directory, and warnings about them. This blocks.
    pub fn in_folder(&self, dirs: &Dirs, folder: &Path) -> (Vec<Link>, Vec<String>) {
        let mut finder = Finder::new(dirs, &self.settings, &self.trust);
        finder.rules = self.claude.rules.clone();
        let links = chain::in_folder(&finder, folder, &self.chain);
        let untrusted = |link: &Link| {
            let path = dirs.shorten(&link.listing.path);
            (link.listing.status == Status::Untrusted)
                .then(|| format!("{path} leads outside the project, so it needs --trust-project."))
        };
        let warnings =
            links.iter().filter_map(|link| warning(&link.listing, dirs).or_else(|| untrusted(link))).collect();
        (links.into_iter().filter(|link| !link.text.is_empty()).collect(), warnings)
    }
}

fn in_force<T>(found: &[Found<T>]) -> impl Iterator<Item = &T> {
    found.iter().filter_map(|found| found.value.as_ref())
}

fn warning(listing: &Listing, dirs: &Dirs) -> Option<String> {
    let what = match (&listing.status, listing.kind) {
        (_, Kind::Program) => return None,
        (Status::Shadowed(winner), Kind::ContextFile | Kind::SystemPrompt) => {
            format!("is shadowed by {}", dirs.shorten(winner))
        }
        (Status::Truncated, _) => "is truncated to fit instructions.maxBytes".into(),
        (Status::OverBudget, _) => "is omitted: the files after it fill instructions.maxBytes".into(),
        (Status::OverFileLimit, _) => "is omitted: it is over instructions.maxSourceBytes".into(),
        (Status::NotInjected(reason), Kind::ClaudeHook) => format!("has a hook that does not run: {reason}"),
        (Status::NotInjected(reason), _) => format!("is not loaded: {reason}"),
        _ => return None,
    };
    Some(format!("{} {what}.", dirs.shorten(&listing.path)))
}

/// The description, or else the first line.
fn summary(matter: &FrontMatter) -> String {
    let mut description = matter.text("description");
    if description.is_empty() {
        let first = matter.body.lines().map(|line| line.trim_start_matches('#').trim()).find(|line| !line.is_empty());
        description = text::head(first.unwrap_or_default(), 80).into();
    }
    description.truncate(description.floor_char_boundary(LONGEST_DESCRIPTION));
    description
}
