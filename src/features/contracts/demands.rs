//! What the model is sent back for, and the checks that omp runs itself to find that out.

use super::Contracts;
use super::standing::Standing;
use crate::config::keys;
use crate::features::proof::UserCommand;
use crate::features::proof::prove::{self, Finding};
use crate::protocol::event::Level;
use crate::protocol::receipt::{CheckResult, listed};

impl Contracts {
    pub(super) async fn check_demand(&self) -> Option<String> {
        if !self.is_on(keys::CONTRACTS_CHECKS) || self.state.lock().is_left_to_goal {
            return None;
        }
        let standing = self.standing();
        let Some(command) = self.lab.verify_command() else {
            return standing.demand().filter(|_| self.circumstances.can_run_commands);
        };
        if !standing.is_met() && !standing.has_users_run {
            self.lab.services.events.notice(Level::Info, format!("Verifying: {}", command.text));
            self.evidence.saw_trial(&command, &self.lab.run_now(&command).await);
        }
        self.date_failures(&command).await;
        self.standing().demand()
    }

    /// Runs the project's check on the files from before the turn, if no earlier run says whether its failures are new.
    async fn date_failures(&self, command: &UserCommand) {
        let is_undated = |(check, _): &(CheckResult, _)| {
            let tests = check.tests.as_ref().filter(|tests| tests.names_every_failure());
            tests.is_some_and(|tests| check.failed_before.len() + check.new_failures.len() < tests.failures.len())
        };
        let Some((mut check, _)) = self.standing().failures.into_iter().find(is_undated) else { return };
        if std::mem::replace(&mut self.state.lock().has_tried_the_past, true) {
            return;
        }
        let Ok(timeline) = self.lab.timeline().await else { return };
        let last_turn = timeline.calls.last().map(|call| call.turn);
        let start = timeline.calls.iter().take_while(|call| Some(call.turn) != last_turn).count();
        let _progress = self.lab.show_progress(format!("Running `{}` on the code from before this turn", command.text));
        let Ok(trial) = self.lab.run_on(timeline.scene_before(start), command).await else { return };
        // A copy may have run today's code, whose failures would then pass for old ones.
        if trial.why_a_copy.is_none() || trial.has_read_old_files == Some(true) {
            check.result = trial.outcome;
            check.tests = trial.tests;
            self.with_baselines(|baselines| baselines.add(check));
        }
    }

    pub(super) async fn proof_demand(&self) -> Option<String> {
        let (tests, now) = {
            let turn = self.evidence.turn();
            (turn.ledger.changed_tests(), turn.ledger.now)
        };
        if !self.is_on(keys::CONTRACTS_PROVE) || tests.is_empty() {
            return None;
        }
        let standing = Some(self.standing()).filter(Standing::is_met)?;
        let checks = standing.checks.into_iter().rev().collect();
        let command = self.lab.verify_command().or_else(|| prove::last_run(&self.lab, checks))?;
        let known = self.state.lock().proof.clone().filter(|(tick, _)| *tick == now);
        let proof = match known {
            Some((_, proof)) => proof,
            None => prove::prove(&self.lab, &command, Some(&tests)).await,
        };
        self.state.lock().proof = Some((now, proof.clone()));
        (proof.finding == Finding::ProvesNothing && proof.has_changed_code).then(|| {
            format!(
                "These tests pass on the code from before your changes too, so they prove nothing: {}. Write one that \
                 fails without your change, or say why none can.",
                listed(&Vec::from_iter(tests))
            )
        })
    }
}
