//! Refusing whatever could change the workspace.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::command_rules::CommandRules;
use crate::base::hook::Hook;
use crate::base::message::ToolCall;
use crate::base::tool::{Tier, Tool};
use crate::config::keys::{CommandRule, Policy};

const LOOKING: &[&str] = &[
    "git status",
    "git log",
    "git diff",
    "git show",
    "git blame",
    "git ls-files",
    "ls",
    "wc",
    "cat",
    "head",
    "tail",
    "pwd",
];

/// With the reason, as the start of a sentence.
pub struct ReadOnly(pub &'static str);

#[async_trait]
impl Hook for ReadOnly {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        static RULES: LazyLock<CommandRules> = LazyLock::new(|| {
            let rule = |pattern: String, approval| CommandRule { pattern, approval };
            let allowed =
                LOOKING.iter().flat_map(|name| [(*name).into(), format!("{name} *")]).map(|it| rule(it, Policy::Allow));
            CommandRules::new(&allowed.collect::<Vec<_>>())
        });
        let command = call.arguments.get("command").and_then(|it| it.as_str()).filter(|_| call.name == "bash");
        // git's `--output` writes a file.
        let only_looks = |command: &str| {
            RULES.judge(command) == Some(Policy::Allow) && !command.replace(['"', '\'', '\\'], "").contains("--ou")
        };
        let has_variables =
            call.arguments.get("env").is_some_and(|env| env.as_object().is_some_and(|env| !env.is_empty()));
        ensure!(
            tool.tier(&call.arguments) == Tier::Read || (command.is_some_and(only_looks) && !has_variables),
            "Refused: {}, and this call could change something. Of commands, only these run, one at a time: {}.",
            self.0,
            LOOKING.join(", ")
        );
        Ok(())
    }
}
