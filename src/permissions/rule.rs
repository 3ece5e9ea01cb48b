//! Rules in Claude Code's form: a tool, and perhaps what it is used on, as in `Bash(git push *)` or `Read(./.env)`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::path::{PathPattern, spellings};
use super::{CLAUDE_TOOLS, Call, ClaudeCall, CommandPattern, Fit, Ignored, matches_wildcards};
use crate::base::text::closest;
use crate::config::keys::Policy;
use crate::config::plain;
use crate::interfaces::tool::{Access, RESERVED_NAMES};

/// Any other word before a colon names a plugin.
const AGENT_PARAMETERS: &[&str] =
    &["description", "isolation", "mode", "model", "name", "prompt", "run_in_background", "subagent_type"];
const BASH_PARAMETERS: &[&str] = &["run_in_background", "timeout", "description", "dangerouslyDisableSandbox"];
/// Tools that Claude Code lacks, or splits otherwise, under the name that restricts them there.
const ALSO_MEANT: &[(&str, &[&str])] = &[
    ("Bash", &["eval", "debug"]),
    ("Edit", &["Write", "ast_edit"]),
    ("Read", &["Grep", "Glob"]),
    ("Task", &["Agent"]),
    ("WebFetch", &["browser"]),
];

/// The folders that the paths of a file's rules are taken from.
pub struct Anchors {
    /// For `path` and `./path`: the working directory, and the folder that holds the file's `.claude`.
    pub working: Vec<PathBuf>,
    /// For `/path`.
    pub source: PathBuf,
    pub home: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub policy: Policy,
    /// The rule and its file, as the user and the model are told of it.
    pub label: String,
    /// It may have wildcards.
    tool: String,
    subject: Subject,
}

#[derive(Clone, Debug)]
enum Subject {
    Any,
    Command(CommandPattern),
    Reading(PathPattern),
    Changing(PathPattern),
    Ignored(Ignored),
    Domain(String),
    /// Of an agent or a skill.
    Name(String),
    Parameter(String, String),
}

/// Whether one is `plugin:name` and the other `name`.
fn is_same_but_for_plugin(one: &str, other: &str) -> bool {
    let is_qualified = |long: &str, short: &str| long.split_once(':').is_some_and(|(_, name)| name == short);
    is_qualified(one, other) || is_qualified(other, one)
}

impl Rule {
    pub fn parse(written: &str, policy: Policy, anchors: &Anchors, file: &str) -> Result<Self> {
        let written = written.trim();
        let (tool, specifier) = match written.split_once('(') {
            Some((tool, rest)) => (tool.trim(), rest.strip_suffix(')').context("it lacks its closing bracket")?.trim()),
            None => (written, ""),
        };
        let known = CLAUDE_TOOLS.iter().map(|(name, _)| *name).chain(RESERVED_NAMES.iter().copied());
        let tool = match known.clone().find(|name| name.eq_ignore_ascii_case(tool)) {
            Some(name) => name,
            None if tool.contains(['_', '*']) && !tool.contains(' ') => tool,
            None => match closest(tool, known) {
                Some(meant) => bail!("there is no tool `{tool}`. Did you mean `{meant}`?"),
                None => bail!("there is no tool `{tool}`"),
            },
        };
        let is_restriction = policy != Policy::Allow;
        let names_server =
            tool.strip_prefix("mcp__").and_then(|rest| rest.split("__").next()).is_some_and(|it| !it.contains('*'));
        ensure!(
            is_restriction || names_server || !tool.contains('*'),
            "only the tools of one MCP server can be allowed by a wildcard"
        );
        let path = |pattern| PathPattern::new(pattern, anchors, is_restriction);
        let parameter = specifier.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
        let subject = match (tool, parameter) {
            ("NotebookEdit", _) if specifier.is_empty() => Subject::Changing(path("//**/*.ipynb")?),
            _ if specifier.is_empty() || specifier == "*" => Subject::Any,
            ("Bash", Some(("command", pattern))) if pattern != "*" => Subject::Command(CommandPattern::new(pattern)),
            ("Bash", Some((name, value)))
                if BASH_PARAMETERS.contains(&name)
                    && (is_restriction && name != "timeout" || value.parse::<u64>().is_ok()) =>
            {
                Subject::Parameter(name.into(), value.into())
            }
            ("Bash", _) => Subject::Command(CommandPattern::new(specifier)),
            ("Read" | "Grep" | "Glob" | "LS" | "NotebookRead", _) => Subject::Reading(path(specifier)?),
            ("Edit" | "Write" | "MultiEdit" | "NotebookEdit", _) => Subject::Changing(path(specifier)?),
            ("WebFetch", Some(("domain", domain))) => Subject::Domain(domain.trim_end_matches('.').to_lowercase()),
            ("WebFetch", _) => bail!("write it as WebFetch(domain:example.com)"),
            ("Skill", _) => Subject::Name(specifier.trim_end_matches(":*").trim_end_matches(" *").to_lowercase()),
            ("Agent" | "Task", _) if parameter.is_none_or(|(name, _)| !AGENT_PARAMETERS.contains(&name)) => {
                Subject::Name(specifier.to_lowercase())
            }
            (_, Some((name, value))) => Subject::Parameter(name.into(), value.into()),
            _ if CLAUDE_TOOLS.contains(&(tool, None)) => Subject::Name(specifier.into()),
            _ => bail!("`{tool}` takes nothing in brackets but `parameter:value`"),
        };
        Ok(Self { policy, label: format!("{written} in {file}"), tool: tool.into(), subject })
    }

    /// It asks, and does not deny: such a list is often a team's, and mixes what is private with what is only large.
    pub fn of_ignored(ignored: Ignored, file: &str) -> Self {
        Self {
            policy: Policy::Prompt,
            label: format!("in {file}"),
            tool: "Read".into(),
            subject: Subject::Ignored(ignored),
        }
    }

    /// How well it fits any part of a call, which is what counts for a restriction.
    pub fn fit(&self, call: &Call) -> Fit {
        let of_line = call.line.as_ref().map_or(Fit::No, |line| match &self.subject {
            Subject::Command(pattern) => pattern.best_fit(line),
            Subject::Reading(_) | Subject::Ignored(_) => {
                fit_if(line.files_read().iter().any(|path| self.guards_reading(path)))
            }
            Subject::Changing(_) => fit_if(line.files_changed().iter().any(|path| self.guards_changing(path))),
            _ => Fit::No,
        });
        call.as_claudes().iter().map(|part| self.fit_of_part(call.name, part)).fold(of_line, Fit::max)
    }

    /// `ours` is our name for the tool.
    pub fn fit_of_part(&self, ours: &str, part: &ClaudeCall) -> Fit {
        // Our `read` also fetches pages, which to allow `Read` is no consent to.
        let is_for_ours =
            || self.names(ours) && !(self.policy == Policy::Allow && part.name == "WebFetch" && ours == "read");
        let is_for_tool = || self.names(&part.name) || is_for_ours();
        fit_if(match (&self.subject, &part.access) {
            (Subject::Any, _) => is_for_tool(),
            (Subject::Reading(_) | Subject::Ignored(_), Some(Access::Read(path))) => self.guards_reading(path),
            // The result of an edit shows lines of the file. A new file has none to show.
            (Subject::Ignored(_), Some(Access::Change(path))) => self.guards_reading(path) && path.exists(),
            (_, Some(Access::Change(path))) if !matches!(self.subject, Subject::Parameter(..)) => {
                self.guards_changing(path)
            }
            // Where a denial holds, the change is refused as it is made.
            (Subject::Changing(_), Some(Access::ChangeOthers)) => self.policy == Policy::Prompt,
            (Subject::Domain(_), Some(Access::Fetch(url))) => self.guards_address(url),
            (Subject::Name(name), Some(Access::Skill(own) | Access::Agent { kind: own, .. })) => {
                let name = if name == "general-purpose" { "task" } else { name };
                let own = own.to_lowercase();
                // A plugin's answers to `plugin:name` and to `name`, and a restriction must bind both.
                let is_restricted = self.policy != Policy::Allow && is_same_but_for_plugin(name, &own);
                is_for_tool() && (matches_wildcards(name, &own) || is_restricted)
            }
            (Subject::Parameter(name, value), _) => {
                is_for_tool() && part.input.get(name).is_some_and(|given| matches_wildcards(value, &plain(given)))
            }
            _ => false,
        })
    }

    fn names(&self, tool: &str) -> bool {
        let pattern = self.tool.to_lowercase();
        let tool = tool.to_lowercase();
        let is_server = pattern.strip_prefix("mcp__").is_some_and(|server| !server.contains("__"));
        let is_also_meant = |(name, others): &(&str, &[&str])| {
            *name == self.tool && others.iter().any(|other| other.eq_ignore_ascii_case(&tool))
        };
        // Allowing commands or pages is no consent to a tool that the user has never seen there.
        let reaches_further = self.policy != Policy::Allow || !matches!(&*self.tool, "Bash" | "WebFetch");
        matches_wildcards(&pattern, &tool)
            || (is_server && tool.starts_with(&format!("{pattern}__")))
            || (reaches_further && ALSO_MEANT.iter().any(is_also_meant))
    }

    fn fits_path(&self, pattern: &PathPattern, path: &Path) -> bool {
        let mut spellings = spellings(path).into_iter();
        match self.policy {
            Policy::Allow => spellings.all(|path| pattern.matches(&path)),
            _ => spellings.any(|path| pattern.matches(&path)),
        }
    }

    fn guards_reading(&self, path: &Path) -> bool {
        match &self.subject {
            Subject::Reading(pattern) => self.fits_path(pattern, path),
            Subject::Ignored(ignored) => ignored.matches_named(path),
            _ => false,
        }
    }

    /// A file that may not be read may not be changed either.
    fn guards_changing(&self, path: &Path) -> bool {
        matches!(&self.subject, Subject::Changing(pattern) if self.fits_path(pattern, path))
            || (self.policy == Policy::Deny && self.guards_reading(path))
    }

    fn guards_address(&self, url: &str) -> bool {
        let Subject::Domain(domain) = &self.subject else { return false };
        let url = reqwest::Url::parse(url).ok();
        let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or_default().trim_end_matches('.');
        // Only a leading wildcard crosses dots.
        let has_room =
            domain == "*" || domain.starts_with("*.") || domain.split('.').count() == host.split('.').count();
        has_room && matches_wildcards(domain, host)
    }

    pub fn command_pattern(&self) -> Option<&CommandPattern> {
        if let Subject::Command(pattern) = &self.subject { Some(pattern) } else { None }
    }
}

fn fit_if(does: bool) -> Fit {
    if does { Fit::Yes } else { Fit::No }
}

/// Their order does not matter: a denial beats a question, which beats a permission.
#[derive(Clone, Debug, Default)]
pub struct Rules(pub Vec<Rule>);

impl Rules {
    pub fn with(&self, policy: Policy) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(move |rule| rule.policy == policy)
    }

    fn restrictions(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(|rule| rule.policy != Policy::Allow)
    }

    /// The strictest rule that restricts the call, and how well it fits.
    pub fn restriction(&self, call: &Call) -> Option<(&Rule, Fit)> {
        let fitting = self.restrictions().map(|rule| (rule, rule.fit(call))).filter(|(_, fit)| *fit != Fit::No);
        fitting.min_by_key(|(rule, fit)| (*fit != Fit::Yes, rule.policy))
    }

    /// Whether every part of the call is allowed, leaving patterns for commands aside.
    pub fn allow(&self, call: &Call) -> bool {
        let is_allowed =
            |part: &ClaudeCall| self.with(Policy::Allow).any(|rule| rule.fit_of_part(call.name, part) == Fit::Yes);
        !self.0.is_empty() && call.as_claudes().iter().all(is_allowed)
    }

    /// Whether a tool of ours is denied whatever it is used on. `read` never is, since it also stands for `WebFetch`.
    pub fn remove(&self, ours: &str) -> bool {
        let claudes = CLAUDE_TOOLS.iter().find(|(_, own)| *own == Some(ours)).map_or(ours, |(name, _)| name);
        let is_removed =
            |rule: &Rule| matches!(rule.subject, Subject::Any) && (rule.names(ours) || rule.names(claudes));
        !["read", "yield"].contains(&ours) && self.with(Policy::Deny).any(is_removed)
    }

    /// Whether `Read` as a whole is restricted.
    pub fn restrict_all_reading(&self) -> bool {
        self.restrictions().any(|rule| matches!(rule.subject, Subject::Any) && rule.names("Read"))
    }

    pub fn check_reading(&self, path: &Path) -> Result<()> {
        let denial = self.with(Policy::Deny).find(|rule| rule.guards_reading(path));
        denial.map_or(Ok(()), |rule| bail!("the user's rule {} denies reading it", rule.label))
    }

    pub fn check_changing(&self, path: &Path) -> Result<()> {
        let denial = self.with(Policy::Deny).find(|rule| rule.guards_changing(path));
        denial.map_or(Ok(()), |rule| bail!("the user's rule {} denies changing {}", rule.label, path.display()))
    }

    pub fn restriction_of_address(&self, url: &str) -> Option<&Rule> {
        self.restrictions().find(|rule| rule.guards_address(url))
    }

    /// Whether a search of `root` leaves this entry out, going by its path's text. Nobody is asked about what a search
    /// merely comes upon, but they have been if a question's rule covers `root` itself.
    pub fn hide_from_search(&self, path: &Path, root: &Path) -> bool {
        self.restrictions().any(|rule| match &rule.subject {
            Subject::Reading(pattern) => {
                pattern.matches(path) && (rule.policy == Policy::Deny || !pattern.matches(root))
            }
            Subject::Ignored(ignored) => ignored.matches(path) && !ignored.matches(root),
            _ => false,
        })
    }

    /// The same rules, also for a copy of the folder `original`.
    pub fn with_copy(&self, original: &Path, copy: &Path) -> Self {
        let copied = |rule: &Rule| {
            let subject = match rule.subject.clone() {
                Subject::Reading(pattern) => Subject::Reading(pattern.with_copy(original, copy)),
                Subject::Changing(pattern) => Subject::Changing(pattern.with_copy(original, copy)),
                Subject::Ignored(ignored) => Subject::Ignored(ignored.with_copy(original, copy)),
                other => other,
            };
            Rule { subject, ..rule.clone() }
        };
        Self(self.0.iter().map(copied).collect())
    }
}
