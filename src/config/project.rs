//! What a project that is not trusted may do with the settings that need trust: tighten approvals and the sandbox.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Settings;
use super::keys::{
    APPROVAL_MODE, ApprovalMode, BASH_PATTERNS, CommandRule, Policy, SANDBOX_DENY_READ, SANDBOX_MODE, SANDBOX_NETWORK,
    SandboxMode, TOOL_APPROVAL,
};
use super::names::Target;

/// The value to use in place of the project's `wanted`, if any, and whether that grants all that it asked for.
pub fn restrict(settings: &Settings, target: Target, wanted: Value) -> (Option<Value>, bool) {
    let current = settings.value(target);
    if current == wanted {
        return (None, true);
    }
    let is_stricter = match target.declaration.key {
        key if key == APPROVAL_MODE.name => {
            ApprovalMode::deserialize(&wanted).is_ok_and(|mode| mode < settings.get(APPROVAL_MODE))
        }
        key if key == TOOL_APPROVAL.name => Policy::deserialize(&wanted)
            .is_ok_and(|policy| policy < Policy::deserialize(current).unwrap_or(Policy::Allow)),
        key if key == BASH_PATTERNS.name => {
            let wanted = Vec::<CommandRule>::deserialize(wanted).unwrap_or_default();
            let is_whole = wanted.iter().all(|rule| rule.approval != Policy::Allow);
            return (Some(json!(merge_rules(settings.get(BASH_PATTERNS), &wanted))), is_whole);
        }
        key if key == SANDBOX_MODE.name => {
            SandboxMode::deserialize(&wanted).is_ok_and(|mode| mode > settings.get(SANDBOX_MODE))
        }
        key if key == SANDBOX_NETWORK.name => wanted == false,
        // A layer only adds to it.
        key => key == SANDBOX_DENY_READ.name,
    };
    (is_stricter.then_some(wanted), is_stricter)
}

/// The first rule that matches decides, so a project's prompts go behind the user's denials.
fn merge_rules(mut rules: Vec<CommandRule>, project: &[CommandRule]) -> Vec<CommandRule> {
    let with = |policy| project.iter().filter(move |rule| rule.approval == policy).cloned();
    let behind_denials = rules.iter().rposition(|rule| rule.approval == Policy::Deny).map_or(0, |index| index + 1);
    rules.splice(behind_denials..behind_denials, with(Policy::Prompt));
    with(Policy::Deny).chain(rules).collect()
}
