//! The system prompt of one agent.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::agent::Agent;
use crate::prompt::{self, Situation};
use crate::runtime::git;
use crate::secrets;
use crate::session::{Entry, Session};
use crate::tools::canonical_name;

impl Agent {
    /// It is complete once [`Self::survey`] has returned.
    pub fn system(&self) -> String {
        let options = &self.services.options;
        let situation = Situation {
            dirs: &options.dirs,
            started: self.started,
            shell: &self.builtins.shell.name(),
            overview: self.overview.get().map_or("", String::as_str),
            // A subagent is told so in its briefing.
            is_headless: !options.interactive && self.member.is_main(),
            can_read: options
                .tools
                .as_ref()
                .is_none_or(|tools| tools.iter().any(|name| canonical_name(name) == "read")),
        };
        prompt::system(&options.prompt, &situation, &self.knowledge) + &self.member.briefing()
    }

    /// Takes the overview of the project, unless the session has one.
    pub async fn survey(&self) {
        if self.overview.initialized() {
            return;
        }
        let take = || async {
            let dirs = &self.services.options.dirs;
            let veil = self.services.sandbox().veil();
            let is_hidden = |path: &Path| {
                veil.covers(path) || path.ancestors().any(|part| self.rules.hide_from_search(part, &dirs.cwd))
            };
            let overview = prompt::overview(dirs, dirs.repository().and_then(git::branch), is_hidden).await;
            secrets::masked(&overview).into_owned()
        };
        self.overview.get_or_init(take).await;
        if let Some(setup) = self.setup() {
            self.choose(setup.model.clone(), setup.thinking);
        }
    }

    /// A run is about to send the prompt, so a resumed session must find it the same.
    pub(super) fn fix_overview(&self, session: &mut Session) {
        // If none has been taken, one that came later would break the prefix.
        _ = self.overview.set(String::new());
        if !self.has_stored_overview.swap(true, Ordering::Relaxed) {
            session.stage(Entry::Overview(self.overview.get().cloned().unwrap_or_default()));
        }
    }
}
