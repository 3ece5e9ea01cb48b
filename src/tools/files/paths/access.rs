//! What a path argument gives access to, for approvals to judge.

use super::container::Container;
use super::selector::{self, Selector};
use super::walk;
use crate::interfaces::tool::Access;
use crate::tools::files::context::FileContext;
use crate::tools::files::output::MOST_ENTRIES;
use crate::tools::files::text::header::untagged;

impl FileContext {
    /// What a path argument leads to, whatever picks lines or a part of it.
    pub fn access(&self, written: &str) -> Option<Access> {
        let written = untagged(written.trim());
        let target = Selector::split(self, written).map_or(written, |(target, _)| target);
        match target.split_once("://") {
            _ if selector::is_web(target) => Some(Access::Fetch(target.into())),
            Some(("skill", rest)) => Some(Access::Skill(rest.split('/').next()?.into())),
            Some(("mcp", _)) => Some(Access::Service),
            Some((scheme, _)) if scheme != "file" && !scheme.contains('/') => None,
            _ => Some(Access::Read(Container::split(self, target).map_or_else(|| self.locate(target), |it| it.1))),
        }
    }

    /// The same for each entry of a list separated by semicolons.
    pub fn accesses(&self, written: &str) -> Vec<Access> {
        walk::entries(self, written).into_iter().take(MOST_ENTRIES).filter_map(|entry| self.access(entry)).collect()
    }
}
