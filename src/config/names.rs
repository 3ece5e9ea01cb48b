//! From a dotted name to the setting that it means, or probably meant.

use super::document::below;
use super::keys::TABLE;
use super::schema::{Declaration, Kind};
use crate::base::text::closest;

/// A whole setting, or one member of a record.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub declaration: &'static Declaration,
    pub member: Option<&'a str>,
}

impl<'a> Target<'a> {
    pub fn find(name: &'a str) -> Option<Self> {
        TABLE.iter().find_map(|declaration| match (below(name, declaration.key)?, declaration.kind) {
            ("", _) => Some(Self { declaration, member: None }),
            (member, Kind::Record(_)) => Some(Self { declaration, member: Some(member) }),
            _ => None,
        })
    }

    pub fn name(&self) -> String {
        self.path().join(".")
    }

    /// A member's name may hold dots of its own, as in `gpt-4.1`.
    pub(super) fn path(&self) -> Vec<String> {
        self.declaration.key.split('.').chain(self.member).map(str::to_owned).collect()
    }

    pub fn kind(&self) -> Kind {
        match self.declaration.kind {
            Kind::Record(kind) if self.member.is_some() => *kind,
            kind => kind,
        }
    }
}

/// Whether omp 18 has this setting. Users bring files with any of them, and those are no slips.
pub fn is_omps(name: &str) -> bool {
    include_str!("omp-keys.txt").lines().any(|key| below(name, key).is_some())
}

/// The setting that an unknown name is likely a slip for: misspelt, or in the wrong place.
pub fn suggestion(name: &str) -> Option<String> {
    let keys = || TABLE.iter().map(|declaration| declaration.key);
    // The slip may be in a record's name, with the member after it.
    let mut ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]).rev();
    let misspelt = ends.find_map(|end| {
        let (start, member) = name.split_at(end);
        let key = closest(start, keys().filter(|key| key.len().abs_diff(end) <= 3))?;
        Some(format!("{key}{member}")).filter(|meant| Target::find(meant).is_some())
    });
    misspelt.or_else(|| {
        let is_suffix =
            |long: &str, short| long.match_indices('.').any(|(at, _)| long[at + 1..].eq_ignore_ascii_case(short));
        let mut misplaced = keys().filter(|key| is_suffix(key, name) || is_suffix(name, key));
        misplaced.next().filter(|_| misplaced.next().is_none()).map(str::to_owned)
    })
}
