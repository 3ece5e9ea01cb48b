//! Which installed plugin the user means.

use anyhow::{Result, bail};

use super::built_in::BuiltIn;
use crate::base::text;
use crate::discovery::Scope;
use crate::discovery::plugins::Installed;

/// The one that the user means by an id or a name.
pub fn find<'a>(all: &'a [Installed], name: &str, scope: Option<Scope>) -> Result<&'a Installed> {
    let within: Vec<_> = all.iter().filter(|it| scope.is_none_or(|scope| it.plugin.scope == scope)).collect();
    let has_id = |it: &&Installed| {
        it.plugin.id().eq_ignore_ascii_case(name) || BuiltIn::behind(&it.plugin).is_some_and(|own| own.id() == name)
    };
    let has_name = |it: &&Installed| it.plugin.name.eq_ignore_ascii_case(name) || it.plugin.package == name;
    let mut found: Vec<_> = within.iter().copied().filter(has_id).collect();
    if found.is_empty() {
        found = within.iter().copied().filter(has_name).collect();
    }
    if found.iter().any(|it| !it.plugin.is_claude_codes()) {
        found.retain(|it| !it.plugin.is_claude_codes());
    }
    let ids: Vec<_> = within.iter().map(|it| it.plugin.id()).collect();
    match found[..] {
        [one] => Ok(one),
        [one, other, ..] if one.plugin.id() == other.plugin.id() => {
            bail!("{name} is installed for you and for this project. Add --scope user or --scope project")
        }
        [one, other, ..] => bail!("{name} may be {} or {}. Name one of those", one.plugin.id(), other.plugin.id()),
        [] => match text::closest(name, ids.iter().map(String::as_str).chain(within.iter().map(|it| &*it.plugin.name)))
        {
            Some(near) => bail!("There is no plugin {name}. Did you mean {near}?"),
            None => bail!("There is no plugin {name}. `omp plugin list` shows those that there are"),
        },
    }
}
