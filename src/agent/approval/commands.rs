//! Judging a command line part by part.

use crate::config::keys::{CommandRule, Policy};
use crate::permissions::{CommandPattern, Fit};
use crate::shell::{Clarity, Command, Line};

const MOST_PREFIXES: usize = 5;

/// `bash.patterns`. For each command, the first rule that matches decides.
pub struct OrderedRules(Vec<(CommandPattern, CommandRule)>);

impl OrderedRules {
    pub fn new(rules: Vec<CommandRule>) -> Self {
        Self(rules.into_iter().map(|rule| (CommandPattern::new(&rule.pattern), rule)).collect())
    }

    /// The strictest rule that restricts any part of the line, and how well it fits.
    pub fn restriction(&self, line: &Line) -> Option<(&CommandRule, Fit)> {
        let mut found = Vec::new();
        for command in &line.commands {
            for (pattern, rule) in &self.0 {
                let fit = match rule.approval {
                    Policy::Allow if pattern.covers(command) || pattern.is_exactly(line) => break,
                    Policy::Allow => Fit::No,
                    _ => pattern.fit(command),
                };
                found.push((rule, fit));
                if fit == Fit::Yes {
                    break;
                }
            }
        }
        let restrictions = self.0.iter().filter(|(_, rule)| rule.approval != Policy::Allow);
        found.extend(restrictions.map(|(pattern, rule)| (rule, pattern.fit_of_whole(line))));
        found.into_iter().filter(|(_, fit)| *fit != Fit::No).min_by_key(|(rule, fit)| (*fit != Fit::Yes, rule.approval))
    }

    pub fn permissions(&self) -> impl Iterator<Item = CommandPattern> {
        self.0.iter().filter(|(_, rule)| rule.approval == Policy::Allow).map(|(pattern, _)| pattern.clone())
    }
}

/// What lets commands run without a question.
pub struct Permissions {
    pub patterns: Vec<CommandPattern>,
    pub reading_is_free: bool,
}

impl Permissions {
    pub fn allow(&self, line: &Line) -> bool {
        let is_spelt_out = self.patterns.iter().any(|pattern| pattern.is_exactly(line));
        is_spelt_out || (line.clarity == Clarity::Clear && !line.commands.is_empty() && self.lacking(line).is_empty())
    }

    /// The prefixes that would have to be allowed for the line to run. `None` if no prefixes would do.
    pub fn prefixes_for(&self, line: &Line) -> Option<Vec<String>> {
        let mut prefixes = Vec::new();
        let lacking = self.lacking(line);
        // A prefix for the wrapper covers what it wraps.
        for &index in lacking.iter().filter(|&&index| !wrappers(line, index).any(|outer| lacking.contains(&outer))) {
            let prefix = line.commands[index].prefix()?;
            if !prefixes.contains(&prefix) {
                prefixes.push(prefix);
            }
        }
        (line.clarity == Clarity::Clear && (1..=MOST_PREFIXES).contains(&prefixes.len())).then_some(prefixes)
    }

    /// The indices of the commands that nothing allows.
    fn lacking(&self, line: &Line) -> Vec<usize> {
        let is_covered = |command: &Command| self.patterns.iter().any(|pattern| pattern.covers(command));
        // Whoever allows `sudo apt *` means the `apt` too. Whoever allows `find *` is thinking of a search.
        let covers_inner =
            |outer: usize| line.commands[outer].program() != Some("find") && is_covered(&line.commands[outer]);
        let is_allowed = |index: &usize| {
            let command = &line.commands[*index];
            let runs_nothing = command.words.is_empty() || command.is_transparent;
            let is_free = (self.reading_is_free || runs_nothing) && command.only_reads();
            is_free || is_covered(command) || wrappers(line, *index).any(covers_inner)
        };
        (0..line.commands.len()).filter(|index| !is_allowed(index)).collect()
    }
}

fn wrappers(line: &Line, index: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(line.commands[index].wrapper, |&outer| line.commands[outer].wrapper)
}
