//! The verdict on one call. Restrictions come first, then hazards, then permissions, and last the mode.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::commands::{OrderedRules, Permissions};
use super::scope::{GrantStore, Scope};
use super::tool_policy::policy_for;
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::config::Settings;
use crate::config::keys::{self, ApprovalMode, Policy};
use crate::conversation::message::ToolCall;
use crate::interfaces::hook::{Advice, Adviser};
use crate::interfaces::tool::{Access, Tier, Tool};
use crate::permissions::{Call, CommandPattern, Fit, Rules};
use crate::shell::{Bounds, Clarity, Command, Line, Targets};

/// Their quoting is bash's, so the analysis holds for them.
const BASH_LIKE: &[&str] = &["bash", "dash", "ksh", "sh", "zsh"];

/// Everything that decides about the calls of one agent.
pub struct Judge {
    /// Read for each call, since the user may change them during a run.
    pub settings: Arc<Settings>,
    pub dirs: Dirs,
    /// Those of Claude Code's settings, and of the agent's own file.
    pub rules: Arc<Rules>,
    /// Those of the command file whose turn it is.
    pub turn_rules: Arc<Mutex<Rules>>,
    /// The loosest mode that the agent's own file leaves it.
    pub ceiling: Option<ApprovalMode>,
    pub grants: Arc<dyn GrantStore>,
    pub adviser: Option<Arc<dyn Adviser>>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// The reason is whole sentences.
    Ask {
        reason: String,
        scope: Scope,
    },
    /// By this rule or setting.
    Deny(String),
}

impl Judge {
    pub(super) fn verdict(&self, original: &ToolCall, tool: &dyn Tool) -> Verdict {
        let mut call = Call::of(original, tool, &self.dirs);
        if let Some(line) = call.line.as_mut().filter(|_| !self.runs_bash()) {
            line.clarity = Clarity::Opaque;
        }
        let advice = self.adviser.as_ref().and_then(|adviser| adviser.take_advice(&original.id));
        let policy_of = |tool| policy_for(self.settings.get(keys::TOOL_APPROVAL), tool, &call.accesses);
        let for_write = if call.written.is_empty() { None } else { policy_of("write") };
        let for_write = for_write.filter(|(policy, _)| *policy != Policy::Allow);
        let for_tool = policy_of(call.name).into_iter().chain(for_write).min();
        if let Some((Policy::Deny, setting)) = for_tool {
            return Verdict::Deny(format!("setting {setting}"));
        }
        let ordered = OrderedRules::new(self.settings.get(keys::BASH_PATTERNS));
        let exception = |reason: String| {
            let key = call
                .line
                .as_ref()
                .map_or_else(|| json!([call.name, call.arguments]).to_string(), |_| command_key(&call));
            Verdict::Ask { reason, scope: Scope::Exception { is_command: call.line.is_some(), call: key } }
        };
        let readings = call.typed_readings(&self.dirs);
        // A reading is only a guess, so it counts only where a rule plainly fits.
        let of_readings = readings.iter().filter_map(|it| self.restriction(it, &ordered)).filter(|it| it.1 == Fit::Yes);
        let restrictions = self.restriction(&call, &ordered).into_iter().chain(of_readings);
        match restrictions.min_by_key(|(policy, fit, _)| (*fit != Fit::Yes, *policy)) {
            Some((Policy::Deny, Fit::Yes, rule)) => return Verdict::Deny(rule),
            Some((_, Fit::Yes, rule)) => return exception(format!("The {rule} asks first.")),
            Some((_, _, rule)) => return exception(format!("What it runs cannot be told, and the {rule} may apply.")),
            None => {}
        }
        if tool.leaves_sandbox(call.arguments) {
            return exception("It would run outside the sandbox.".into());
        }
        if let Some(Advice::Ask(reason)) = advice {
            return exception(reason);
        }

        let rules = self.all_rules();
        let mut patterns: Vec<_> = ordered.permissions().collect();
        let asks_for_tool = matches!(for_tool, Some((Policy::Prompt, _)));
        if !asks_for_tool {
            patterns.extend(rules.with(Policy::Allow).filter_map(|rule| rule.command_pattern().cloned()));
        }
        let mut lines = call.line.iter().chain(readings.iter().flat_map(|reading| &reading.line));
        if let Some(hazard) = lines.find_map(|line| self.hazard(line, &patterns)) {
            return exception(reason_for(&hazard));
        }
        let setting = match for_tool {
            Some((Policy::Prompt, setting)) => setting,
            Some(_) => return Verdict::Allow,
            None if advice == Some(Advice::Allow) || rules.allow(&call) => return Verdict::Allow,
            // The mode is applied to the stand-in, so that the user is asked once.
            None if !matches!(tool.stand_in(call.arguments), Ok(None)) => return Verdict::Allow,
            None => match self.demand_of_mode(&call, tool) {
                Some(setting) => setting,
                None => return Verdict::Allow,
            },
        };
        let reason = format!("That is by {setting}.");
        // Whoever allows `git commit` or `less` is not thinking of all that the keys of an editor or a pager can run.
        if let [Access::Typing { program: Some(program), .. }] = &call.accesses[..] {
            return Verdict::Ask { reason, scope: Scope::Typing(program.clone()) };
        }
        let Some(line) = &call.line else { return Verdict::Ask { reason, scope: scope_of(&call, asks_for_tool) } };
        patterns.extend(self.grants.patterns());
        let permissions = Permissions { patterns, reading_is_free: !asks_for_tool && self.reading_is_free() };
        let is_one_command = line.commands.iter().filter(|command| command.wrapper.is_none()).count() == 1;
        let may_allow = is_one_command || self.settings.get(keys::BASH_COMPOUND) || line.only_reads();
        if may_allow && permissions.allow(line) {
            return Verdict::Allow;
        }
        let prefixes = permissions.prefixes_for(line).filter(|_| may_allow);
        Verdict::Ask { reason, scope: prefixes.map_or_else(|| Scope::Command(command_key(&call)), Scope::Prefixes) }
    }

    /// What a command would destroy, if it is a hazard for undo to be unable to keep that.
    pub(super) fn guarded_targets(&self, call: &ToolCall) -> Option<Targets> {
        if self.settings.is_set(keys::APPROVAL_MODE.into()) {
            return None;
        }
        let line = Line::of_call(call, &self.dirs)?;
        let rules = self.all_rules();
        let mut lifting: Vec<_> = OrderedRules::new(self.settings.get(keys::BASH_PATTERNS)).permissions().collect();
        lifting.extend(rules.with(Policy::Allow).filter_map(|rule| rule.command_pattern().cloned()));
        lifting.retain(|pattern| pattern.is_exactly(&line) || line.commands.iter().any(|it| pattern.covers(it)));
        lifting.retain(|pattern| !Line::parse(pattern.fixed_start(), &self.dirs).targets(|_| false).is_empty());
        let is_lifted = |command: &Command| lifting.iter().any(|it| it.covers(command) || it.is_exactly(&line));
        Some(line.targets(is_lifted).certain()).filter(|targets| !targets.is_empty())
    }

    /// The question about a command that would destroy what undo cannot keep.
    pub(super) fn question_of_loss(&self, call: &ToolCall, tool: &dyn Tool, hazard: &str) -> Verdict {
        let call = command_key(&Call::of(call, tool, &self.dirs));
        Verdict::Ask { reason: reason_for(hazard), scope: Scope::Exception { is_command: true, call } }
    }

    fn all_rules(&self) -> Arc<Rules> {
        match &self.turn_rules.lock().0[..] {
            [] => self.rules.clone(),
            added => Arc::new(Rules([&self.rules.0, added].concat())),
        }
    }

    /// The strictest rule that fits the call, how well, and its name.
    fn restriction(&self, call: &Call, ordered: &OrderedRules) -> Option<(Policy, Fit, String)> {
        let ours = call.line.as_ref().and_then(|line| ordered.restriction(line));
        let ours = ours.map(|(rule, fit)| {
            (rule.approval, fit, format!("rule `{}` in {}", rule.pattern, keys::BASH_PATTERNS.name))
        });
        let rules = self.all_rules();
        let others = rules.restriction(call).map(|(rule, fit)| (rule.policy, fit, format!("rule {}", rule.label)));
        ours.into_iter().chain(others).min_by_key(|(policy, fit, _)| (*fit != Fit::Yes, *policy))
    }

    /// The setting under which the mode wants this call approved. `None` if it does not.
    fn demand_of_mode(&self, call: &Call, tool: &dyn Tool) -> Option<String> {
        let mode = self.settings.get(keys::APPROVAL_MODE);
        let tier = tier_of(call, tool);
        let exceeds = |mode: ApprovalMode| match mode {
            ApprovalMode::AlwaysAsk => tier > Tier::Read || call.accesses.iter().any(Access::is_request),
            ApprovalMode::Write => tier > Tier::Write,
            ApprovalMode::Yolo => false,
        };
        if exceeds(mode) {
            Some(keys::APPROVAL_MODE.name.into())
        } else if self.ceiling.is_some_and(exceeds) {
            Some("the agent's permissionMode".into())
        } else if tier == Tier::Exec && tool.asks_by_default() && !self.settings.is_pinned(keys::APPROVAL_MODE.into()) {
            Some(format!("the default of tools.approval.{}", call.name))
        } else {
            None
        }
    }

    /// `cat` must not be a way around a restriction on `read`.
    fn reading_is_free(&self) -> bool {
        let for_read = policy_for(self.settings.get(keys::TOOL_APPROVAL), "read", &[]);
        self.settings.get(keys::APPROVAL_MODE) != ApprovalMode::AlwaysAsk
            && for_read.is_none_or(|(policy, _)| policy == Policy::Allow)
            && !self.all_rules().restrict_all_reading()
    }

    fn runs_bash(&self) -> bool {
        let is_like = |shell: PathBuf| shell.file_stem().is_some_and(|name| BASH_LIKE.iter().any(|like| name == *like));
        self.settings.program(keys::SHELL_PATH, &self.dirs).is_none_or(is_like)
    }

    /// Whoever allows `git *` is not thinking of a forced push, so a permission lifts a hazard only if it spells that out.
    fn hazard(&self, line: &Line, permissions: &[CommandPattern]) -> Option<String> {
        if self.settings.is_set(keys::APPROVAL_MODE.into()) || !line.may_hold_hazard() {
            return None;
        }
        let added = self.settings.paths(keys::ADDITIONAL_DIRECTORIES, &self.dirs);
        let bounds = Bounds::new(added.iter().chain([&self.dirs.cwd]), &self.dirs.home);
        let spells_out = |pattern: &&CommandPattern| {
            Line::parse(pattern.fixed_start(), &self.dirs).hazard(&bounds, |_| false).is_some()
        };
        let lifting: Vec<_> = permissions.iter().filter(spells_out).collect();
        line.hazard(&bounds, |command: &Command| {
            lifting.iter().any(|pattern| pattern.covers(command) || pattern.is_exactly(line))
        })
    }
}

fn reason_for(hazard: &str) -> String {
    let cure = "This is asked until an approval mode is chosen, as with --yolo.";
    format!("It {hazard}, and undo cannot take that back. {cure}")
}

/// Even a git command that only reads runs the programs that git's settings name, so changing those is running one.
fn tier_of(call: &Call, tool: &dyn Tool) -> Tier {
    let is_gits = |path: &Path| {
        path.iter().any(|name| name == ".git" || name == ".gitconfig") || path.ends_with(".config/git/config")
    };
    let changes_git =
        |access: &Access| matches!(access, Access::Change(path) if is_gits(path) || is_gits(&real_path(path)));
    if call.accesses.iter().any(changes_git) { Tier::Exec } else { tool.tier(call.arguments) }
}

fn command_key(call: &Call) -> String {
    json!(["command", "cwd", "env", "unsandboxed"].map(|name| call.arguments.get(name))).to_string()
}

fn scope_of(call: &Call, asks_for_tool: bool) -> Scope {
    let host = |url: &str| Some(reqwest::Url::parse(url).ok()?.host_str()?.to_owned());
    match &call.accesses[..] {
        [Access::Fetch(url)]
            if call.name == "read"
                && !asks_for_tool
                && let Some(host) = host(url) =>
        {
            Scope::Host(host)
        }
        _ => Scope::Tool { name: call.name.into(), has_actions: call.arguments.contains_key("action") },
    }
}
