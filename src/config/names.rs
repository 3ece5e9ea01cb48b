//! From a dotted name to the setting that it means, or probably meant.

use serde_json::Value;

use super::document::{Leaf, below};
use super::keys::{BASH_PATTERNS, TABLE, TOOL_APPROVAL};
use super::schema::{Declaration, Kind};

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

    /// Every whole setting, in the order of the table.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|declaration| Self { declaration, member: None })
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

/// omp 18's settings, all 501 of them.
fn omps_keys() -> impl Iterator<Item = &'static str> + Clone {
    include_str!("omp-keys.txt").lines()
}

/// Whether omp 18 has this setting. Users bring files with any of them, and those are no slips.
pub fn is_omps(name: &str) -> bool {
    omps_keys().any(|key| below(name, key).is_some())
}

/// The setting that an unknown name is likely a slip for: misspelt, or in the wrong place.
pub fn suggestion(name: &str) -> Option<String> {
    let keys = || TABLE.iter().map(|declaration| declaration.key);
    // The slip may be in a record's name, with the member after it.
    let ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]).rev();
    for (start, member) in ends.map(|end| name.split_at(end)) {
        let alike = keys().chain(omps_keys()).filter_map(|key| Some((slips_between(start, key)?, key)));
        let Some((_, key)) = alike.min_by_key(|(slips, _)| *slips) else { continue };
        // If it is nearest to a setting that we lack, one of ours would be the wrong answer.
        return Some(format!("{key}{member}")).filter(|meant| Target::find(meant).is_some());
    }
    let is_suffix =
        |long: &str, short| long.match_indices('.').any(|(at, _)| long[at + 1..].eq_ignore_ascii_case(short));
    // An extension's own section may well have a `temperature`.
    let group = name.split('.').next().unwrap_or_default();
    let is_in_our_group = keys().any(|key| below(key, group).is_some());
    let mut misplaced = keys().filter(|key| is_suffix(key, name) || (is_in_our_group && is_suffix(name, key)));
    misplaced.next().filter(|_| misplaced.next().is_none()).map(str::to_owned)
}

/// How many letters are wrong, if every part of `typed` could be a slip for that part of `key`.
fn slips_between(typed: &str, key: &str) -> Option<usize> {
    let letters = |part: &str| part.replace(['_', '-'], "").to_lowercase();
    let mut total = 0;
    for (typed, meant) in typed.split('.').zip(key.split('.')) {
        let typed = letters(typed);
        let meant = letters(meant);
        let slips = strsim::damerau_levenshtein(&typed, &meant);
        let most = if meant.len() > 8 { 2 } else { usize::from(typed.len() > 3) };
        total += (slips <= most).then_some(slips)?;
    }
    (typed.split('.').count() == key.split('.').count()).then_some(total)
}

/// Advice for an unknown key that looks like a rule about approvals.
pub fn misplaced_rule(leaf: &Leaf) -> Option<String> {
    let is_policy = |word: &str| ["allow", "ask", "prompt", "deny"].iter().any(|it| it.eq_ignore_ascii_case(word));
    let name = leaf.name();
    let last = name.rsplit('.').next().unwrap_or_default();
    let place = match &leaf.value {
        Value::String(word) if is_policy(word) && suggestion(&name).is_none() => {
            format!("{}.{last}", TOOL_APPROVAL.name)
        }
        Value::Array(rules) if rules.iter().any(|rule| rule.get("match").or(rule.get("approval")).is_some()) => {
            BASH_PATTERNS.name.into()
        }
        Value::Array(_) if is_policy(last) => format!("{} or {}", TOOL_APPROVAL.name, BASH_PATTERNS.name),
        _ => return None,
    };
    Some(format!("The rule binds nothing there. Put it under {place}."))
}
