//! The one mechanism behind every kind: walk its sources in order, read what may be read, and let the first name win.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::found::{Found, Listing, Scope, Status};
use super::front_matter::FrontMatter;
use super::packages::Packages;
use super::plugins::Contents;
use super::sources::{self, Kind, Layout, Place, Source};
use super::trust::{Trust, Wish};
use super::{agents, manifest};
use crate::base::dirs::{Dirs, variable};
use crate::base::files::{self, TooLarge};
use crate::base::paths::real_path;
use crate::base::spelling;
use crate::config::{Settings, Unused, claude, keys};
use crate::permissions::Rules;

/// Deeper folders are not a way that anybody arranges rules; they may be a loop of links.
const DEEPEST: usize = 8;

pub struct Finder<'a> {
    pub dirs: &'a Dirs,
    pub settings: &'a Settings,
    pub trust: &'a Trust,
    pub packages: Packages,
    /// No other place is looked in.
    pub only_packages: bool,
    /// The working directory and those above it within the project, nearest first.
    pub project: Vec<&'a Path>,
    /// The project's root with its links resolved. What lies inside came with the project.
    pub real_root: PathBuf,
    nearest_omp: Option<&'a Path>,
    disabled_providers: Vec<String>,
    disabled_ids: Vec<String>,
    pub file_limit: u64,
    /// An import or a link that the agent writes must not bring these into its prompt.
    hidden: Vec<PathBuf>,
    /// Claude Code's rules may hide more.
    pub rules: Arc<Rules>,
    /// What the project asked for, and the user has not agreed to.
    pub refused: RefCell<BTreeSet<Wish>>,
    /// What has no effect in the front matter of commands and skills.
    pub unused: RefCell<Vec<Unused>>,
}

pub struct Candidate {
    pub listing: Listing,
    pub source: &'static Source,
    /// The folder that the source's path was taken from.
    pub base: PathBuf,
}

impl<'a> Finder<'a> {
    pub fn new(dirs: &'a Dirs, settings: &'a Settings, trust: &'a Trust) -> Self {
        let root = dirs.project_root();
        let project = dirs.project_folders();
        Self {
            nearest_omp: dirs.nearest_with_omp(),
            real_root: fs::canonicalize(root).unwrap_or_else(|_| root.into()),
            disabled_providers: settings.get(keys::DISABLED_PROVIDERS),
            disabled_ids: settings.get(keys::DISABLED_EXTENSIONS),
            file_limit: settings.get(keys::INSTRUCTIONS_FILE_LIMIT),
            hidden: settings.paths(keys::SANDBOX_DENY_READ, dirs).iter().map(|path| real_path(path)).collect(),
            rules: Arc::default(),
            refused: RefCell::default(),
            unused: RefCell::default(),
            packages: Packages::default(),
            only_packages: false,
            dirs,
            settings,
            trust,
            project,
        }
    }

    /// Everything of one kind. `parse` may rename a thing, and gives the reason if it is not to be used.
    pub fn first_wins<T>(
        &self,
        kind: Kind,
        mut parse: impl FnMut(&mut Candidate, FrontMatter) -> Result<T, Status>,
    ) -> Vec<Found<T>> {
        let mut winners: HashMap<String, PathBuf> = HashMap::new();
        let is_same = |one: &Path, other: &Path| fs::canonicalize(one).ok() == fs::canonicalize(other).ok();
        let judge = |mut candidate: Candidate| {
            let matter = self.read(&candidate.listing).and_then(|text| FrontMatter::of(&candidate.listing.path, text));
            let value = matter.and_then(|mut matter| {
                if let Some(plugin) = self.plugin_of(&candidate) {
                    plugin.fill_file(kind, &mut matter);
                    // A plugin's skill or agent whose name is taken goes by `plugin:name`, and so is not lost.
                    let given = Some(matter.text("name")).filter(|name| !name.is_empty());
                    let name = given.as_ref().unwrap_or(&candidate.listing.name);
                    let winner = winners.get(name).or(winners.get(&name.to_lowercase()));
                    let is_taken = winner.is_some_and(|winner| !is_same(winner, &candidate.listing.path))
                        || (kind == Kind::Agent && agents::is_built_in(name));
                    if is_taken && matches!(kind, Kind::Skill | Kind::Agent) {
                        matter.set("name", plugin.qualified(name));
                    }
                }
                parse(&mut candidate, matter)
            });
            let Listing { name, path, .. } = &candidate.listing;
            let value = value.and_then(|value| match (self.switch(&candidate.listing), winners.get(name)) {
                (Some(off), _) => Err(off),
                (_, Some(winner)) if is_same(winner, path) => Err(Status::Repeated(winner.clone())),
                (_, Some(winner)) => Err(Status::Shadowed(winner.clone())),
                (None, None) => Ok(value),
            });
            match value {
                Ok(value) => {
                    winners.insert(name.clone(), path.clone());
                    Found { listing: candidate.listing, value: Some(value) }
                }
                Err(status) => Found { listing: Listing { status, ..candidate.listing }, value: None },
            }
        };
        self.candidates(kind).into_iter().map(judge).collect()
    }

    /// The files that exist, in the order of their sources. One that must not be read already has that status.
    pub fn candidates(&self, kind: Kind) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for source in sources::of(kind) {
            for base in self.bases(source.place) {
                let top = if source.path.is_empty() { base.clone() } else { base.join(source.path) };
                let Ok(metadata) = fs::symlink_metadata(&top) else { continue };
                let mut add = |name: String, path: PathBuf, is_link: bool| {
                    let mut candidate = self.candidate(kind, source, &base, name, path);
                    if is_link
                        && candidate.listing.status == Status::Loaded
                        && !self.may_follow(&base, &candidate.listing.path)
                    {
                        candidate.listing.status = Status::Untrusted;
                    }
                    candidates.push(candidate);
                };
                let is_folder = metadata.is_dir() || (metadata.is_symlink() && top.is_dir());
                let name = || top.file_name().unwrap_or_default().to_string_lossy().into_owned();
                match source.layout {
                    Layout::File if is_folder => {}
                    Layout::File => add(name(), top.clone(), true),
                    _ if !is_folder && source.place.may_be_one_file() => {
                        let named = top.parent().filter(|_| source.layout == Layout::Skills).and_then(Path::file_name);
                        add(named.or(top.file_stem()).unwrap_or_default().to_string_lossy().into(), top.clone(), true);
                    }
                    _ if !is_folder => {}
                    _ if !self.may_follow(&base, &top) => add(name(), top.clone(), true),
                    Layout::Folder(endings) => list(&top, "", endings, 1, &mut add),
                    Layout::Tree(endings) => list(&top, "", endings, DEEPEST, &mut add),
                    Layout::Skills => list_skills(&top, &mut add),
                    Layout::Extensions => {
                        for path in manifest::scan(&top) {
                            add(String::new(), path, true);
                        }
                    }
                    Layout::Indexes(endings) => {
                        for (name, folder, ..) in entries(&top) {
                            if let Some(path) = manifest::index(&folder, endings) {
                                add(name, path, true);
                            }
                        }
                    }
                }
            }
        }
        candidates
    }

    pub fn candidate(
        &self,
        kind: Kind,
        source: &'static Source,
        base: &Path,
        name: String,
        path: PathBuf,
    ) -> Candidate {
        let status = self.provider_status(source.provider);
        let plugin = self.packages.plugin_of(&path).filter(|_| source.place.is_package());
        let name = plugin.filter(|_| kind == Kind::Command).map(|plugin| plugin.qualified(&name)).unwrap_or(name);
        let scope = match source.place {
            place if place.is_project() => Scope::Project,
            _ if let Some(plugin) = plugin => plugin.scope,
            Place::Package | Place::NamedPackage => {
                self.packages.roots.iter().find(|root| root.path == base).map_or(Scope::User, |root| root.scope)
            }
            _ => Scope::User,
        };
        Candidate {
            listing: Listing { kind, name, provider: source.provider, scope, path, status },
            source,
            base: base.into(),
        }
    }

    /// The plugin in Claude Code's format that brought it.
    pub fn plugin_of(&self, candidate: &Candidate) -> Option<&Contents> {
        self.packages.plugin_of(&candidate.listing.path).filter(|_| candidate.source.place.is_package())
    }

    pub fn provider_status(&self, provider: &str) -> Status {
        let is_off = self.disabled_providers.iter().any(|off| off.eq_ignore_ascii_case(provider));
        if is_off { Status::Disabled(keys::DISABLED_PROVIDERS.name) } else { Status::Loaded }
    }

    /// The status of a thing that the user has switched off by its id.
    pub fn switch(&self, listing: &Listing) -> Option<Status> {
        let is_off = !self.disabled_ids.is_empty() && self.disabled_ids.contains(&listing.id());
        is_off.then_some(Status::Disabled(keys::DISABLED_EXTENSIONS.name))
    }

    pub fn read(&self, listing: &Listing) -> Result<String, Status> {
        if listing.status != Status::Loaded {
            return Err(listing.status.clone());
        }
        self.read_path(&listing.path)
    }

    pub fn read_path(&self, path: &Path) -> Result<String, Status> {
        let is_hidden = |folder: &Path| self.hidden.iter().any(|hidden| spelling::is_same(hidden, folder));
        if !self.hidden.is_empty() && real_path(path).ancestors().any(is_hidden) {
            return Err(Status::NotInjected("sandbox.denyRead hides it".into()));
        }
        self.rules.check_reading(path).map_err(|denial| Status::NotInjected(denial.to_string()))?;
        let text = match files::read_bytes(path, self.file_limit) {
            Ok(Some(bytes)) => files::decode(&bytes),
            Ok(None) => return Err(Status::NotInjected("it is a link to nothing".into())),
            Err(error) if error.is::<TooLarge>() => return Err(Status::OverFileLimit),
            Err(error) => return Err(Status::NotInjected(error.root_cause().to_string())),
        };
        match () {
            () if text.contains('\0') => Err(Status::NotInjected("it is not text; save it as UTF-8".into())),
            () if text.trim().is_empty() => Err(Status::Empty),
            () => Ok(text),
        }
    }

    /// Whether something in the folder `from` may lead to `path`. A project may not reach outside itself untrusted.
    pub fn may_follow(&self, from: &Path, path: &Path) -> bool {
        let is_projects =
            self.project.last().is_some_and(|root| from.starts_with(root) || from.starts_with(&self.real_root));
        // A project's plugin is a link to the user's copy, and is here only once it is trusted.
        let is_projects = is_projects && self.packages.plugin_of(from).is_none();
        let Some(real) = is_projects.then(|| fs::canonicalize(path).ok()).flatten() else { return true };
        real.starts_with(&self.real_root) || self.may(Wish::Read(real))
    }

    /// Whether the user has agreed to it. If not, it joins what they are asked about.
    pub fn may(&self, wish: Wish) -> bool {
        let is_granted = self.trust.grants(&wish);
        if !is_granted {
            self.refused.borrow_mut().insert(wish);
        }
        is_granted
    }

    /// Whether the user has let the programs in another tool's user-wide folder run.
    pub fn is_provider_enabled(&self, provider: &str) -> bool {
        self.settings
            .get(keys::ENABLED_PROVIDERS)
            .iter()
            .any(|it| [provider, "*", "all"].contains(&&*it.to_lowercase()))
    }

    pub fn bases(&self, place: Place) -> Vec<PathBuf> {
        let Dirs { cwd, home, agent } = self.dirs;
        let moved = |name, usual| variable(name).map_or_else(|| home.join(usual), |folder| self.dirs.resolve(folder));
        let resolved = |folder: &str| self.dirs.resolve(folder.trim());
        let plugins = self.packages.plugins.iter();
        let skill_or_folder =
            |path: &PathBuf| Some(path.join("SKILL.md")).filter(|it| it.is_file()).unwrap_or(path.clone());
        match place {
            _ if self.only_packages && !place.is_package() => Vec::new(),
            Place::Launch => self.project.iter().take(1).map(PathBuf::from).collect(),
            Place::Ancestors if cwd.starts_with(home) && cwd != home => {
                cwd.ancestors().take_while(|folder| folder != home).map(PathBuf::from).collect()
            }
            Place::Repository | Place::Ancestors => self.project.iter().map(PathBuf::from).collect(),
            Place::NearestOmp => self.nearest_omp.into_iter().map(PathBuf::from).collect(),
            Place::Agent => vec![agent.clone()],
            Place::Home => vec![home.clone()],
            Place::Claude => vec![claude::user_folder(self.dirs)],
            Place::ClaudeManaged => vec![claude::managed_folder()],
            Place::Copilot => vec![moved("COPILOT_HOME", ".copilot")],
            Place::CopilotExtra => {
                let folders = variable("COPILOT_CUSTOM_INSTRUCTIONS_DIRS").unwrap_or_default();
                folders.split(',').filter(|folder| !folder.trim().is_empty()).map(resolved).collect()
            }
            Place::SkillSetting => {
                self.settings.get(keys::SKILL_DIRECTORIES).iter().map(|folder| resolved(folder)).collect()
            }
            Place::Package | Place::NamedPackage => {
                let roots = self.packages.roots.iter().filter(|root| root.is_named || place == Place::Package);
                roots.map(|root| root.path.clone()).collect()
            }
            Place::SkillPath => self.packages.resources.skills.iter().map(skill_or_folder).collect(),
            Place::PromptPath => self.packages.resources.prompts.clone(),
            Place::ThemePath => self.packages.resources.themes.clone(),
            Place::Plugin => plugins.map(|plugin| plugin.root.clone()).collect(),
            Place::PluginSkills => plugins.flat_map(|plugin| &plugin.skills).map(skill_or_folder).collect(),
            Place::PluginCommands => plugins.flat_map(|plugin| plugin.commands.clone()).collect(),
            Place::PluginAgents => plugins.flat_map(|plugin| plugin.agents.clone()).collect(),
        }
    }
}

/// A folder's entries but hidden ones, by name, each with whether it is a folder and whether it is a link.
pub fn entries(folder: &Path) -> Vec<(String, PathBuf, bool, bool)> {
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let path = entry.path();
        let kind = entry.file_type().ok()?;
        let is_folder = kind.is_dir() || (kind.is_symlink() && path.is_dir());
        (!name.starts_with('.') && name != "node_modules").then(|| (name, path, is_folder, kind.is_symlink()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries
}

/// A file in a subfolder is named `folder:file`. Links to folders are followed one level, which ends any loop.
fn list(folder: &Path, prefix: &str, endings: &[&str], depth: usize, add: &mut dyn FnMut(String, PathBuf, bool)) {
    for (name, path, is_folder, is_link) in entries(folder) {
        let stem = |ending: &&str| {
            let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
            end.eq_ignore_ascii_case(ending).then_some(stem)
        };
        if is_folder && depth > 1 {
            let mut below = |name, path, is_own_link: bool| add(name, path, is_link || is_own_link);
            list(&path, &format!("{prefix}{name}:"), endings, if is_link { 1 } else { depth - 1 }, &mut below);
        } else if let Some(stem) = endings.iter().find_map(stem).filter(|_| !is_folder) {
            add([prefix, stem].concat(), path, is_link);
        }
    }
}

fn list_skills(folder: &Path, add: &mut dyn FnMut(String, PathBuf, bool)) {
    for (name, folder, _, is_link) in entries(folder).into_iter().filter(|entry| entry.2) {
        let existing = |file| {
            Some(folder.join(file)).and_then(|path| Some((fs::symlink_metadata(&path).ok()?.is_symlink(), path)))
        };
        if let Some((is_own_link, path)) =
            ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"].into_iter().find_map(existing)
        {
            add(name, path, is_link || is_own_link);
        }
    }
}
