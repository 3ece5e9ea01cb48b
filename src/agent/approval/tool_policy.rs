//! `tools.approval`: a policy for each named tool.

use std::collections::BTreeMap;

use crate::base::text::closest;
use crate::clients::mcp::{PREFIX, plain_name};
use crate::config::keys::{Policy, TOOL_APPROVAL};
use crate::interfaces::tool::{Access, RESERVED_NAMES};
use crate::permissions::{matches_wildcards, our_name};
use crate::tools::canonical_name;

/// The policy for a tool and the name that it is set under. A name beats a wildcard, and then the stricter holds.
pub fn policy_for(policies: BTreeMap<String, Policy>, tool: &str, accesses: &[Access]) -> Option<(Policy, String)> {
    let fitting = policies.into_iter().filter_map(|(name, policy)| {
        // An extension's `find` is bound by what restricts `glob`, and is not allowed by what allows it.
        let is_own = name == tool || (policy != Policy::Allow && canonical_name(&name) == canonical_name(tool));
        let is_exact = is_own || (!name.contains('*') && spellings(tool, accesses).contains(&canonical_name(&name)));
        (is_exact || is_among(&name, policy, tool, accesses)).then_some((!is_exact, policy, name))
    });
    fitting.min().map(|(_, policy, name)| (policy, format!("{}.{name}", TOOL_APPROVAL.name)))
}

/// An MCP tool's name here leaves out a server's name that the tool repeats. People also write it with that.
fn spellings(tool: &str, accesses: &[Access]) -> Vec<String> {
    let mut names = vec![tool.to_lowercase()];
    if let [Access::Mcp { server, tool }] = accesses {
        names.push(canonical_name(&format!("{PREFIX}{server}_{tool}")));
    }
    names
}

/// Whether `name` stands for several tools, this one among them.
fn is_among(name: &str, policy: Policy, tool: &str, accesses: &[Access]) -> bool {
    if let [Access::Mcp { server, .. }] = accesses {
        let whole_server = format!("{PREFIX}{}", plain_name(server));
        if canonical_name(name) == whole_server {
            return true;
        }
        // `mcp__git_*` must not allow the server `git_hub`.
        let start = canonical_name(name.split('*').next().unwrap_or_default());
        if policy == Policy::Allow && start != PREFIX && start.starts_with(PREFIX) && !start.starts_with(&whole_server)
        {
            return false;
        }
    }
    let pattern = wildcard_form(name);
    name.contains('*') && spellings(tool, accesses).iter().any(|tool| matches_wildcards(&pattern, tool))
}

/// A name with wildcards, spelt as the names of tools are.
fn wildcard_form(name: &str) -> String {
    let name = name.trim().to_lowercase();
    let Some(rest) = name.strip_prefix(PREFIX) else { return name };
    let rest = rest.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '*', "_");
    format!("{PREFIX}{}", rest.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"))
}

/// A warning for each policy that names no tool. `tools` are those beside the built-in ones. `unlisted_servers` are the
/// MCP servers whose tools are not known yet, and so are not among them.
pub fn stray_policies(
    policies: &BTreeMap<String, Policy>,
    tools: &[String],
    unlisted_servers: &[String],
) -> Vec<String> {
    let known = || RESERVED_NAMES.iter().copied().chain(tools.iter().map(String::as_str));
    let names_a_tool = |name: &str| {
        let canonical = canonical_name(name);
        let pattern = wildcard_form(name);
        let may_be_on =
            |server: &String| canonical == PREFIX || canonical.starts_with(&format!("{PREFIX}{}", plain_name(server)));
        let is_it = |tool: &str| {
            let repeats_server = tool.strip_prefix(PREFIX).is_some_and(|own| {
                let server = own.split('_').next().unwrap_or_default();
                canonical == format!("{PREFIX}{server}_{own}")
            });
            let is_on_server = canonical.starts_with(PREFIX) && tool.starts_with(&format!("{canonical}_"));
            tool.eq_ignore_ascii_case(&canonical) || matches_wildcards(&pattern, tool) || repeats_server || is_on_server
        };
        canonical == PREFIX || known().any(is_it) || unlisted_servers.iter().any(may_be_on)
    };
    let warning = |name: &String| {
        let meant = our_name(name).or_else(|| closest(name, known()));
        let advice = meant.map_or("/tools lists them.".into(), |meant| format!("Did you mean `{meant}`?"));
        format!("{}.{name} binds nothing: there is no such tool here. {advice}", TOOL_APPROVAL.name)
    };
    policies.keys().filter(|name| !names_a_tool(name)).map(warning).collect()
}
