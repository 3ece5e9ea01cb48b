//! What runs in the background, as the status line counts it and as leaving would end it.

use crate::base::text::{counted, first_line};
use crate::protocol::report::AgentRow;

const LONGEST_COMMAND: usize = 30;
const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Workers {
    /// Their commands.
    pub jobs: Vec<String>,
    pub agents: Vec<AgentRow>,
    /// Whether the session goes on without this terminal.
    pub outlive_terminal: bool,
}

impl Workers {
    /// As in `2 jobs` and `1 agent`.
    pub fn counts(&self) -> Vec<String> {
        let kinds = [(self.jobs.len(), "job"), (self.agents.len(), "agent")];
        kinds.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).collect()
    }

    /// What leaving would end, if anything.
    pub fn at_stake(&self) -> Option<String> {
        let jobs = self.jobs.iter().map(|command| format!("`{}`", first_line(command, LONGEST_COMMAND)));
        let mut names: Vec<_> = jobs.chain(self.agents.iter().map(|agent| agent.name.clone())).collect();
        if names.len() > MOST_NAMED {
            names.splice(MOST_NAMED.., ["…".into()]);
        }
        (!names.is_empty() && !self.outlive_terminal)
            .then(|| format!("{}: {}", self.counts().join(" and "), names.join(", ")))
    }
}
