//! `omp://`: the manual in `docs/`, and a page for each tool of the session.

use std::sync::{Arc, Weak};

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::mcp::{McpTools, is_mcp_name};
use super::toolbox::{Toolbox, canonical_name, summary};
use crate::conversation::message::ToolSpec;
use crate::interfaces::url::{Resource, UrlResolver};

macro_rules! pages {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../docs/", $name, ".md")))),*] };
}

const PAGES: &[(&str, &str)] = pages![
    "accounts",
    "agent",
    "approvals",
    "architecture",
    "background",
    "browser",
    "claude-code",
    "coming-from-omp",
    "commands",
    "compaction",
    "computer",
    "contracts",
    "cost",
    "debug",
    "dialects",
    "editors",
    "eval",
    "export",
    "extension-ui",
    "extensions",
    "file-tools",
    "first-hour",
    "goal",
    "headless",
    "hooks",
    "installing",
    "knowledge",
    "lsp",
    "mcp",
    "memory",
    "models",
    "performance",
    "plans",
    "plugins",
    "pom",
    "proof",
    "providers",
    "rpc",
    "sandbox",
    "scoring",
    "secrets",
    "sessions",
    "settings",
    "shell",
    "stream-rules",
    "subagents",
    "syntax",
    "terminal",
    "themes",
    "troubleshooting",
    "trust",
    "typing",
    "undo",
    "web-search",
    "worktrees",
    "your-shell",
];

/// The tools need it before they exist, so theirs are added afterwards.
#[derive(Default)]
pub struct Manual(Mutex<(Vec<ToolSpec>, Weak<McpTools>)>);

impl Manual {
    pub fn describe(&self, toolbox: &Toolbox) {
        let mcp = toolbox.mcp.as_ref().map(Arc::downgrade).unwrap_or_default();
        *self.0.lock() = (toolbox.fixed_specs().collect(), mcp);
    }
}

impl UrlResolver for Manual {
    fn scheme(&self) -> &str {
        "omp"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        let (specs, mcp) = &*self.0.lock();
        let mcp = mcp.upgrade();
        let tools = || {
            let lines: Vec<_> = specs.iter().map(summary).collect();
            let servers = mcp.as_ref().map(|mcp| mcp.index()).unwrap_or_default();
            format!("Each tool is documented at omp://tools/<name>:\n{}{servers}", lines.join("\n"))
        };
        let index = || {
            let title = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
            let lines: String = PAGES.iter().map(|(name, text)| format!("- omp://{name}: {}\n", title(text))).collect();
            format!("The manual of omp:\n{lines}\n{}", tools())
        };
        // Pages link to each other as `name.md#heading`.
        let name = target.split('#').next().unwrap_or_default().trim_matches('/').to_lowercase();
        let name = name.trim_start_matches("docs/").trim_end_matches(".md");
        let tool = name.strip_prefix("tools/").map(canonical_name);
        Ok(Resource::Text(match name {
            "" => index(),
            "tools" => tools(),
            _ if let Some((_, text)) = PAGES.iter().find(|(page, _)| *page == name) => (*text).into(),
            _ if let Some(spec) = specs.iter().find(|spec| Some(&spec.name) == tool.as_ref()) => {
                format!("# {}\n\n{}\n\nArguments: {}", spec.name, spec.description, spec.parameters)
            }
            _ if let Some((mcp, tool)) = mcp.as_ref().zip(tool.as_ref().filter(|it| is_mcp_name(it))) => {
                mcp.page(tool)?
            }
            _ => bail!("There is no page omp://{target}. {}", if tool.is_some() { tools() } else { index() }),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_of_the_manual_is_served_and_indexed() {
        let read = |target: &str| match Manual::default().resolve(target) {
            Ok(Resource::Text(text)) => text,
            _ => panic!("omp://{target} is missing. Add it to PAGES"),
        };
        let files =
            std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(|file| file.unwrap().path());
        let pages: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect();
        for path in &pages {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let text = std::fs::read_to_string(path).unwrap();
            assert!(read(name) == text && read(&format!("{name}.md#top")) == text, "{name}");
            assert!(read("").contains(&format!("- omp://{name}: ")), "{name}");
        }
        assert_eq!(pages.len(), PAGES.len());
    }
}
