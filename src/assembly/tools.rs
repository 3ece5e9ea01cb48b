//! Which tools an agent has.

use std::sync::Arc;

use super::agent::Agent;
use crate::config::keys;
use crate::extensions::scripts::add_script_tools;
use crate::features::client_tools;
use crate::interfaces::tool::Tool;
use crate::memory::Learn;
use crate::protocol::event::Level;
use crate::provider::Model;
use crate::tools::{Toolbox, canonical_name, is_mcp_name};

impl Agent {
    pub(super) fn toolbox(&self, model: &Model) -> Toolbox {
        let options = &self.services.options;
        let mut tools = self.tools_for(&model.selector());
        let mut mcp = self.mcp_tools.clone();
        if let Some(extensions) = self.services.extensions() {
            tools.retain(|tool| extensions.is_active(tool.name()));
            mcp.take_if(|mcp| {
                extensions.restricts_tools() && !mcp.specs().any(|tool| extensions.is_active(&tool.name))
            });
        }
        Toolbox::new(tools, &options.tools.clone().unwrap_or_else(|| options.settings.get(keys::EAGER_TOOLS)))
            .with_mcp(mcp)
    }

    /// Also those that an extension has made inactive.
    pub fn tools_for(&self, model: &str) -> Vec<Arc<dyn Tool>> {
        let options = &self.services.options;
        let mut tools = self.builtins.for_model(model, options.model_may_ask);
        tools.extend(self.services.memory().map(|memory| Arc::new(Learn(memory)) as _));
        tools.push(self.builtins.computer.tool(model));
        self.member.equip(&mut tools);
        add_script_tools(&mut tools, &self.knowledge, &self.surroundings);
        if let Some(extensions) = self.services.extensions() {
            extensions.equip(&mut tools);
        }
        if let Some(wanted) = &options.tools {
            let is_first = self.chosen().is_none() && self.member.is_main();
            let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
            for name in
                wanted.iter().filter(|name| is_first && !is_mcp_name(name) && !names.contains(&&*canonical_name(name)))
            {
                let warning = format!("--tools: there is no tool `{name}` here. There are: {}.", names.join(", "));
                self.services.events.notice(Level::Warning, warning);
            }
            let is_named = |own: &str| wanted.iter().any(|name| name == own || canonical_name(name) == own);
            tools.retain(|tool| is_named(tool.name()) || (tool.name() == "resolve" && is_named("ast_edit")));
        }
        tools.retain(|tool| !self.rules.remove(tool.name()));
        if let Some((offer, client)) = &*self.services.offered_tools.lock() {
            client_tools::equip(&mut tools, offer, client);
        }
        tools
    }
}
