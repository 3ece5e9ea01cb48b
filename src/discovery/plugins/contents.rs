//! What a plugin in Claude Code's format brings, by its layout, its manifest and its entry in a marketplace.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::{Origin, PROVIDER, Plugin, PluginFolder, parse_object, read_object};
use crate::base::dirs::{Dirs, variable};
use crate::base::paths::lexical;
use crate::base::text;
use crate::config::document::members;
use crate::config::{claude, plain};
use crate::discovery::finder::Finder;
use crate::discovery::found::{Listing, Scope};
use crate::discovery::front_matter::FrontMatter;
use crate::discovery::sources::Kind;

/// The first that exists counts. The last is that of the Agent Plugins format.
const MANIFESTS: [&str; 3] = [".omp-plugin/plugin.json", ".claude-plugin/plugin.json", "plugin.json"];
pub const CATALOGUES: [&str; 2] = [".omp-plugin/marketplace.json", ".claude-plugin/marketplace.json"];
/// The plugin's entry as it was when we installed it, since its marketplace may change or go.
pub const SAVED_ENTRY: &str = ".omp-plugin/entry.json";
pub const FOLDER_VARIABLES: [&str; 3] = ["CLAUDE_PLUGIN_ROOT", "OMP_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"];
const OPTION_PREFIX: &str = "CLAUDE_PLUGIN_OPTION_";
/// What Claude Code does for a plugin and omp does not: the manifest's key, the usual place, and what follows.
const UNSUPPORTED: [(&str, &str, &str); 6] = [
    ("bin", "bin", "its programs in bin/ are not put on PATH; add that folder yourself"),
    ("channels", "channels", "its channels do not run"),
    ("monitors", "monitors/monitors.json", "its monitors do not run"),
    ("outputStyles", "output-styles", "its output styles are not used; put one's text in APPEND_SYSTEM.md"),
    ("settings", "settings.json", "its default settings have no effect"),
    ("workflows", "workflows", "its workflows do not run"),
];

/// The places of a plugin's parts, and what its placeholders stand for.
///
/// Every path lies within the plugin. Discovery reads the files there as it does the user's own, so this holds no
/// command, skill or agent itself.
#[derive(Clone)]
pub struct Contents {
    pub name: String,
    pub root: PathBuf,
    real_root: PathBuf,
    pub scope: Scope,
    /// Kept through updates.
    pub data: PathBuf,
    /// Each is a folder of such things, or one of them.
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub hooks: Vec<Declared>,
    pub mcp_servers: Vec<Declared>,
    pub language_servers: Vec<Declared>,
    /// The ids of the plugins that it needs.
    pub dependencies: Vec<String>,
    options: Vec<OptionValue>,
    /// Each says of a part why it does not work.
    pub faults: Vec<String>,
}

/// Hooks or servers, from a file of their own or from within a manifest.
#[derive(Clone)]
pub struct Declared {
    pub file: PathBuf,
    /// By event or by name. The error says why the file cannot be read.
    pub entries: Result<Map<String, Value>, String>,
}

/// The value of one of the plugin's `userConfig` options.
#[derive(Clone)]
struct OptionValue {
    key: String,
    value: String,
    is_secret: bool,
}

/// A manifest or a marketplace's entry. Both may say where the parts are.
struct Description {
    file: PathBuf,
    fields: Value,
}

pub fn manifest_of(root: &Path) -> Option<PathBuf> {
    MANIFESTS.iter().map(|file| root.join(file)).find(|path| path.is_file())
}

impl Contents {
    pub fn read(plugin: &Plugin, dirs: &Dirs) -> Result<Self> {
        let root = &plugin.root;
        let mut descriptions = Vec::new();
        if let Some(file) = manifest_of(root) {
            let fields = parse_object(&file).context("its plugin.json cannot be used")?;
            descriptions.push(Description { file, fields });
        }
        let entry = entry_of(plugin, dirs, descriptions.is_empty());
        let lists_skills = entry.as_ref().is_some_and(|entry| !entry.fields["skills"].is_null());
        descriptions.extend(entry);

        let folder_name = plugin.id().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let mut contents = Self {
            name: plugin.name.to_lowercase().replace(|c: char| c.is_whitespace() || c == ':', "-"),
            root: root.clone(),
            real_root: root.canonicalize().context("its folder is gone")?,
            scope: plugin.scope,
            data: PluginFolder::of_user(dirs).path.join("data").join(folder_name),
            skills: Vec::new(),
            commands: Vec::new(),
            agents: Vec::new(),
            hooks: Vec::new(),
            mcp_servers: Vec::new(),
            language_servers: Vec::new(),
            dependencies: Vec::new(),
            options: Vec::new(),
            faults: Vec::new(),
        };
        contents.skills = contents.skill_paths(&descriptions, lists_skills);
        contents.commands = contents.replacing(&descriptions, "commands");
        contents.agents = contents.replacing(&descriptions, "agents");
        contents.hooks = contents.declared(&descriptions, "hooks", &["hooks/hooks.json"]);
        contents.mcp_servers = contents.declared(&descriptions, "mcpServers", &[".mcp.json", "mcp.json"]);
        contents.language_servers = contents.declared(&descriptions, "lspServers", &[".lsp.json"]);
        contents.choose_options(&descriptions, plugin, dirs);
        for (key, usual, fault) in UNSUPPORTED {
            let names_it = |it: &Description| !it.fields[key].is_null() || !it.fields["experimental"][key].is_null();
            if descriptions.iter().any(names_it) || (key != "channels" && root.join(usual).exists()) {
                contents.faults.push(fault.into());
            }
        }
        let needed = descriptions.iter().flat_map(|it| members(&it.fields["dependencies"]));
        contents.dependencies = needed.filter_map(|it| Some(it.as_str().or(it["name"].as_str())?.into())).collect();
        Ok(contents)
    }

    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || path.starts_with(&self.real_root)
    }

    /// For what it declares in `file`, which has no name yet.
    pub(in crate::discovery) fn listing(&self, kind: Kind, file: &Path, finder: &Finder) -> Listing {
        let status = finder.provider_status(PROVIDER);
        Listing { kind, name: self.name.clone(), provider: PROVIDER, scope: self.scope, path: file.into(), status }
    }

    /// `plugin:name`.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}:{name}", self.name)
    }

    /// For the environment of its hooks and servers.
    pub fn variables(&self) -> Vec<(String, String)> {
        let folders = self.folders().map(|(name, folder)| (name.to_owned(), folder));
        let options = self.options.iter().map(|it| (option_variable(&it.key), it.value.clone()));
        folders.into_iter().chain(options).collect()
    }

    /// The names and values of the placeholders in a file that the model reads, so with no secret.
    pub fn placeholders(&self) -> Vec<(String, String)> {
        self.placeholders_with(self.options.iter().filter(|option| !option.is_secret))
    }

    /// A template's text and a hook are filled in where they are used, since a value may go into a command there.
    pub(in crate::discovery) fn fill_file(&self, kind: Kind, matter: &mut FrontMatter) {
        let placeholders = self.placeholders();
        matter.rewrite("hooks", |text| fill(text, &placeholders));
        if !matches!(kind, Kind::Command | Kind::Skill) {
            matter.body = fill(&matter.body, &placeholders);
        }
    }

    /// Fills in those of a program's name, argument or variable.
    pub fn fill_argument(&self, text: &str) -> String {
        let text = text.replace("${PLUGIN_ROOT}", "${CLAUDE_PLUGIN_ROOT}");
        let text = text.replace("${PLUGIN_DATA}", "${CLAUDE_PLUGIN_DATA}");
        fill(&text, &self.placeholders_with(self.options.iter()))
    }

    /// A server's fields, ready to be started from the folder `project`.
    pub fn fill_server(&self, fields: &Value, project: &Path) -> Value {
        let mut fields = self.fill_value(fields, &project.to_string_lossy());
        let Some(own) = fields.as_object_mut().filter(|fields| fields.contains_key("command")) else { return fields };
        for key in ["command", "cwd"] {
            let relative = own.get(key).and_then(Value::as_str).filter(|path| *path == "." || path.starts_with("./"));
            if let Some(path) = relative.map(|path| lexical(&self.root.join(path))) {
                own.insert(key.into(), path.to_string_lossy().into());
            }
        }
        if let Some(environment) = own.entry("env").or_insert(Map::new().into()).as_object_mut() {
            let project = ("CLAUDE_PROJECT_DIR", project.to_string_lossy().into_owned());
            for (name, folder) in self.folders().into_iter().chain([project]) {
                environment.entry(name).or_insert(folder.into());
            }
        }
        fields
    }

    fn fill_value(&self, value: &Value, project: &str) -> Value {
        match value {
            Value::String(text) => self.fill_argument(text).replace("${CLAUDE_PROJECT_DIR}", project).into(),
            Value::Array(items) => items.iter().map(|item| self.fill_value(item, project)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, it)| (key.clone(), self.fill_value(it, project))).collect()
            }
            other => other.clone(),
        }
    }

    fn placeholders_with<'a>(&self, options: impl Iterator<Item = &'a OptionValue>) -> Vec<(String, String)> {
        let folders = self.folders().map(|(name, folder)| (name.to_owned(), folder));
        folders.into_iter().chain(options.map(|it| (format!("user_config.{}", it.key), it.value.clone()))).collect()
    }

    /// Each with the name of its variable.
    fn folders(&self) -> [(&'static str, String); 3] {
        // Backslashes would be taken for escapes by a shell, and in front matter.
        let written = |folder: &Path| folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let [root, our_root, data] = FOLDER_VARIABLES;
        [(root, written(&self.root)), (our_root, written(&self.root)), (data, written(&self.data))]
    }

    /// A manifest adds to `skills/`. An entry's list stands alone, since several plugins may share one repository.
    fn skill_paths(&mut self, descriptions: &[Description], entry_lists_them: bool) -> Vec<PathBuf> {
        let usual = self.root.join("skills");
        let mut paths = self.named(descriptions, "skills");
        if usual.is_dir() && !entry_lists_them {
            let is_found_there = |path: &Path| path.parent() == Some(&usual) && path.join("SKILL.md").is_file();
            paths.retain(|path| *path != usual && !is_found_there(path));
            paths.insert(0, usual);
        } else if paths.is_empty() && !entry_lists_them && self.root.join("SKILL.md").is_file() {
            paths.push(self.root.clone());
        }
        paths
    }

    /// The paths that are named under `key`, or else the folder of that name.
    fn replacing(&mut self, descriptions: &[Description], key: &str) -> Vec<PathBuf> {
        let usual = self.root.join(key);
        if descriptions.iter().all(|it| it.fields[key].is_null()) {
            return vec![usual];
        }
        let paths = self.named(descriptions, key);
        if usual.is_dir() && !paths.iter().any(|path| path.starts_with(&usual)) {
            self.faults.push(format!("its {key}/ is not read, since its `{key}` names other places"));
        }
        paths
    }

    fn named(&mut self, descriptions: &[Description], key: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for written in descriptions.iter().flat_map(|it| members(&it.fields[key])) {
            let path = self.inside(key, written).filter(|path| !paths.contains(path));
            paths.extend(path);
        }
        paths
    }

    /// The first of the `usual` files that exists, with what is named or written out under `key`.
    fn declared(&mut self, descriptions: &[Description], key: &str, usual: &[&str]) -> Vec<Declared> {
        let of_file = |file: PathBuf| Declared::new(parse_object(&file), file, key);
        let usual = usual.iter().map(|file| self.root.join(file)).find(|file| file.is_file());
        let mut all = Vec::from_iter(usual.map(of_file));
        for Description { file, fields } in descriptions {
            for written in members(&fields[key]) {
                let declared = match written {
                    Value::Object(_) => Some(Declared::new(Ok(written.clone()), file.clone(), key)),
                    _ => self.inside(key, written).map(of_file),
                };
                let is_new = |new: &Declared| all.iter().all(|known| known.entries != new.entries);
                all.extend(declared.filter(is_new));
            }
        }
        all
    }

    /// `None` unless it names something within the plugin, which is then said.
    fn inside(&mut self, key: &str, written: &Value) -> Option<PathBuf> {
        let path = written.as_str().map(|path| path.trim().replace("${CLAUDE_PLUGIN_ROOT}", ".").replace('\\', "/"));
        let problem = match path.map(|path| lexical(&self.root.join(path))) {
            None => "is no path",
            Some(path) if !path.starts_with(lexical(&self.root)) => "leads out of the plugin",
            Some(path) if !path.exists() => "does not exist",
            Some(path) => return Some(path),
        };
        self.faults.push(format!("its `{key}` has {}, which {problem}", text::head(&plain(written), 80)));
        None
    }

    fn choose_options(&mut self, descriptions: &[Description], plugin: &Plugin, dirs: &Dirs) {
        for (key, option) in descriptions.iter().filter_map(|it| it.fields["userConfig"].as_object()).flatten() {
            let claudes = read_object(&claude::user_folder(dirs).join("settings.json")).unwrap_or_default();
            let stored = [&claudes["pluginConfigs"][plugin.id()]["options"][key], &option["default"]];
            let stored = stored.into_iter().find(|value| !value.is_null()).map(plain);
            let name = option_variable(key);
            let value = variable(&name).or(stored);
            if value.is_none() && option["required"] == true {
                self.faults.push(format!("its option `{key}` has no value; set the variable {name}"));
                continue;
            }
            let is_secret = option["sensitive"] == true;
            self.options.push(OptionValue { key: key.clone(), value: value.unwrap_or_default(), is_secret });
        }
    }
}

impl Declared {
    /// The entries may stand bare, or under `key` as they do in a project's files.
    fn new(read: Result<Value>, file: PathBuf, key: &str) -> Self {
        let entries = read.and_then(|mut value| {
            let wrapper = [key, "servers"].into_iter().find(|wrapper| value.get(wrapper).is_some());
            let mut entries = match wrapper.map(|wrapper| value[wrapper].take()).unwrap_or(value) {
                Value::Object(entries) => entries,
                _ => bail!("`{key}` must hold an object"),
            };
            entries.retain(|name, value| !(value.is_string() && ["$schema", "description"].contains(&&**name)));
            Ok(entries)
        });
        Self { file, entries: entries.map_err(|error| format!("{error:#}")) }
    }
}

pub fn fill(text: &str, placeholders: &[(String, String)]) -> String {
    placeholders.iter().fold(text.into(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

fn option_variable(key: &str) -> String {
    format!("{OPTION_PREFIX}{}", key.to_uppercase())
}

/// Oh My Pi and Claude Code keep no entry with a plugin, so for theirs a catalogue is asked.
fn entry_of(plugin: &Plugin, dirs: &Dirs, lacks_manifest: bool) -> Option<Description> {
    let release = plugin.release()?;
    let saved = plugin.root.join(SAVED_ENTRY);
    if saved.is_file() {
        return Some(Description { fields: parse_object(&saved).ok()?, file: saved });
    }
    let mut catalogues = CATALOGUES.map(|file| plugin.root.join(file)).to_vec();
    if lacks_manifest {
        catalogues.push(match plugin.origin {
            Origin::ClaudeCode(_) => {
                claude::user_folder(dirs).join("plugins/marketplaces").join(&release.marketplace).join(CATALOGUES[1])
            }
            _ => PluginFolder::of_user(dirs).marketplace_copy(&release.marketplace).join("marketplace.json"),
        });
    }
    catalogues.into_iter().find_map(|file| {
        let catalogue = parse_object(&file).ok()?;
        let fields = members(&catalogue["plugins"]).iter().find(|entry| entry["name"] == *plugin.name)?.clone();
        Some(Description { file, fields })
    })
}
