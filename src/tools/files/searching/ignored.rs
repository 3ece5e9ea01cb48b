//! Telling the model when ignore rules have hidden what it was looking for.
//!
//! Nearly every project ignores something, so a note on every search would soon be passed over. A bounded look into
//! what was left out decides whether there is anything to say.

use std::collections::VecDeque;
use std::fs::FileType;
use std::path::Path;

use tokio_util::sync::CancellationToken;

use crate::base::walk::Ignored;
use crate::tools::files::context::FileContext;
use crate::tools::files::paths::walk::Walk;

/// Work is counted in bytes of text searched. Coming upon an entry counts as this many.
const ENTRY_COST: u64 = 4 << 10;
/// The work for all that was ignored, after a search that found something, and after one that did not.
const QUICK_BUDGET: u64 = 2 << 20;
const THOROUGH_BUDGET: u64 = 32 << 20;
/// One folder gets this fraction of it, so that a huge one does not keep a small one from being looked at.
const SHARES: u64 = 4;
const MOST_NAMED: usize = 4;

/// Asks of ignored files what a search has asked of the others.
pub struct IgnoredProbe<'a> {
    pub is_match: &'a mut dyn FnMut(&Path, FileType) -> bool,
    /// What `is_match` costs for each byte of a file. It is 0 if only names matter.
    pub cost_per_byte: u64,
    pub cancel: &'a CancellationToken,
}

enum Finding {
    Match,
    NoMatch,
    TooLarge,
}

impl IgnoredProbe<'_> {
    /// After a search with results, each ignored place is named only once in a session.
    pub fn note(mut self, files: &FileContext, walks: &[Walk], has_results: bool) -> Option<String> {
        let mut places: Vec<_> =
            walks.iter().flat_map(|walk| walk.ignored.iter().map(move |place| (walk, place))).collect();
        if has_results {
            let named = files.state.named_as_ignored.lock();
            places.retain(|(_, place)| !named.contains(&place.path));
        }
        places.retain(|(walk, place)| place.kind.is_dir() || walk.scope.includes(&place.path, false));
        places.sort_by_key(|(_, place)| (place.kind.is_dir(), place.path.as_os_str()));
        places.dedup_by_key(|(_, place)| place.path.as_os_str());

        let whole_budget = if has_results { QUICK_BUDGET } else { THOROUGH_BUDGET };
        let mut left = whole_budget;
        let mut matching = Vec::new();
        let mut unchecked = Vec::new();
        for (walk, place) in places {
            let share = left.min(whole_budget / SHARES);
            let mut budget = share;
            match self.look_into(walk, place, &mut budget) {
                Finding::Match => matching.push(place),
                Finding::TooLarge => unchecked.push(place),
                Finding::NoMatch => {}
            }
            left -= share - budget;
        }

        let statement = if !matching.is_empty() {
            files.state.named_as_ignored.lock().extend(matching.iter().map(|place| place.path.clone()));
            format!("Ignore rules hid matches in {}", names(files, &matching))
        } else if !has_results && !unchecked.is_empty() {
            format!("Ignore rules left out {}", names(files, &unchecked))
        } else {
            return None;
        };
        Some(format!("[{statement}. Set gitignore: false to include ignored files.]"))
    }

    /// Looks at the shallowest entries first, and takes what that costs from `budget`.
    fn look_into(&mut self, walk: &Walk, place: &Ignored, budget: &mut u64) -> Finding {
        let scope = walk.scope;
        let mut finding = Finding::NoMatch;
        let mut queue = VecDeque::from([(place.path.clone(), place.kind)]);
        while let Some((path, kind)) = queue.pop_front() {
            let name = path.file_name().unwrap_or_default();
            let is_unwanted = name == ".git" || (!walk.with_dotfiles && name.as_encoded_bytes().starts_with(b"."));
            if is_unwanted || scope.filters_out(&path, kind.is_dir()) || scope.hides(&path, kind.is_symlink()) {
                continue;
            }
            if *budget < ENTRY_COST || self.cancel.is_cancelled() {
                return Finding::TooLarge;
            }
            if scope.includes(&path, kind.is_dir()) {
                let bytes = path.symlink_metadata().map_or(0, |metadata| metadata.len());
                if !spend(budget, bytes.saturating_mul(self.cost_per_byte).max(ENTRY_COST)) {
                    finding = Finding::TooLarge;
                } else if (self.is_match)(&path, kind) {
                    return Finding::Match;
                }
            }
            if kind.is_dir() && scope.reaches_into(&path) {
                for entry in path.read_dir().into_iter().flatten().flatten() {
                    // Half is kept for the files that are already waiting.
                    if queue.len() as u64 * ENTRY_COST > *budget / 2 || !spend(budget, ENTRY_COST / 4) {
                        finding = Finding::TooLarge;
                        break;
                    }
                    queue.extend(entry.file_type().map(|kind| (entry.path(), kind)));
                }
            }
        }
        finding
    }
}

/// Returns whether the budget had that much.
fn spend(budget: &mut u64, cost: u64) -> bool {
    let Some(left) = budget.checked_sub(cost) else { return false };
    *budget = left;
    true
}

fn names(files: &FileContext, places: &[&Ignored]) -> String {
    let name = |place: &&Ignored| files.name(&place.path) + if place.kind.is_dir() { "/" } else { "" };
    let named = places.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match places.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
