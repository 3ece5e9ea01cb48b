//! The groups on the first screen of `/settings`. They are few enough to fit 24 rows.

use crate::config::keys;
use crate::config::names::Target;

pub(super) struct Group {
    pub title: &'static str,
    pub summary: &'static str,
    members: Members,
}

enum Members {
    /// These settings, each of which has a group of its own too.
    Keys(&'static [&'static str]),
    /// All that the table of settings has under these headings.
    Headings(&'static [&'static str]),
}

const MOST_CHANGED: &[&str] = &[
    keys::THEME_DARK.name,
    keys::THEME_LIGHT.name,
    keys::APPROVAL_MODE.name,
    keys::SANDBOX_MODE.name,
    keys::DEFAULT_THINKING_LEVEL.name,
    keys::HIDE_THINKING.name,
    keys::VIM_MODE.name,
    keys::COMPLETION_NOTIFY.name,
    keys::COMPACTION_ENABLED.name,
    keys::MEMORY_BACKEND.name,
    keys::MAX_COST.name,
];

pub(super) const GROUPS: &[Group] = &[
    Group { title: "Common", summary: "theme, approvals, thinking, Vim", members: Members::Keys(MOST_CHANGED) },
    group("Appearance", "themes, symbols, images, notifications", &["appearance"]),
    group("Interaction", "typing, steering, approvals, plan mode", &["interaction"]),
    group("Models", "roles, thinking, retries, cost, providers", &["model", "providers"]),
    group("Context", "compaction, stream rules", &["context"]),
    group("Instructions", "context files, skills, extensions, memory", &["knowledge", "extensions", "memory"]),
    group("Files", "reading, editing, language servers", &["files"]),
    group("Shell", "commands, their rules, background jobs", &["shell"]),
    group("Tools", "Python, browser, desktop, MCP, web search", &["tools", "mcp", "search"]),
    group("Tasks", "subagents, todos, checks, receipts, goals", &["tasks"]),
    group("Safety", "sandbox, secrets, undo", &["sandbox", "secrets", "undo"]),
    group("Sessions", "detaching, worktrees", &["sessions"]),
];

const fn group(title: &'static str, summary: &'static str, headings: &'static [&'static str]) -> Group {
    Group { title, summary, members: Members::Headings(headings) }
}

impl Group {
    pub fn settings(&self) -> Vec<Target<'static>> {
        match self.members {
            Members::Keys(keys) => keys.iter().filter_map(|key| Target::find(key)).collect(),
            Members::Headings(headings) => {
                let under = |heading| Target::all().filter(move |target| target.declaration.group == heading);
                headings.iter().copied().flat_map(under).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_in_one_group_beside_the_common_ones() {
        let mut grouped: Vec<_> = GROUPS[1..].iter().flat_map(Group::settings).map(|target| target.name()).collect();
        let mut all: Vec<_> = Target::all().map(|target| target.name()).collect();
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
    }
}
