//! The end of a turn: writing its receipt, and telling the user.

use std::time::Instant;

use serde_json::json;

use super::evidence::Turn;
use super::standing::Standing;
use super::todos::Promises;
use super::{Contracts, State};
use crate::config::keys;
use crate::conversation::checks::{CheckKind, Outcome};
use crate::features::proof::prove::Finding;
use crate::protocol::event::{Event, Level};
use crate::protocol::receipt::{Receipt, TurnState};
use crate::secrets::masked;
use crate::session::{CHECKS, Entry};

const MOST_FILES: usize = 200;
const MOST_REMARKS: usize = 100;

impl Contracts {
    /// Writes the receipt of the turn that has ended, and begins the next.
    pub(super) fn settle(&self, was_interrupted: bool) {
        let standing = self.standing();
        let receipt = self.receipt(&standing, was_interrupted);
        let mut turn = self.evidence.turn();
        let has_changes = turn.has_changes();
        let mut unchecked = standing.unchecked.clone();
        if !turn.has_worked {
            unchecked = turn.ledger.changed_code().map(|(path, _)| path.clone()).collect();
        }
        let ledger = std::mem::take(&mut turn.ledger).carrying(if was_interrupted { &unchecked } else { &[] });
        *turn = Turn { ledger, promises: Promises::from(&self.lab.builtins.todos()), ..Turn::default() };
        drop(turn);
        *self.state.lock() = State::default();
        for check in standing.checks {
            self.with_baselines(|baselines| baselines.add(check));
        }
        self.publish(&receipt, has_changes);
        self.memory.lock().receipt = Some(receipt);
    }

    fn receipt(&self, standing: &Standing, was_interrupted: bool) -> Receipt {
        let turn = self.evidence.turn();
        let state = self.state.lock();
        let holds = |key| self.is_on(key) && !was_interrupted;
        let mut remarks = Vec::new();
        let mut is_partial = holds(keys::CONTRACTS_CHECKS) && !standing.is_met();
        if holds(keys::CONTRACTS_TODOS) {
            remarks = turn.promises.open();
        }
        if self.is_on(keys::CONTRACTS_DISCLOSE) {
            remarks.extend(turn.promises.dropped());
            let disclosures = turn.ledger.disclosures();
            // A runner's settings or a table of cases can lose tests in ways that no file shows.
            let is_explained = disclosures.iter().any(|remark| remark.starts_with("test"));
            remarks.extend(disclosures);
            remarks.extend(standing.shrunk.iter().filter(|_| !is_explained).cloned());
        }
        is_partial |= !remarks.is_empty();
        if self.is_on(keys::CONTRACTS_DISCLOSE) {
            remarks.extend(turn.ledger.weakened_tests());
        }
        let blocked = if holds(keys::CONTRACTS_TODOS) { turn.promises.blocked() } else { Vec::new() };
        let is_blocked = !blocked.is_empty();
        remarks.extend(blocked);
        remarks.extend(standing.forgotten_remarks());
        let mut proven = None;
        let proof =
            state.proof.as_ref().filter(|(tick, proof)| *tick == turn.ledger.now && proof.finding != Finding::FailsNow);
        match proof.map(|(_, proof)| proof) {
            Some(proof) if proof.finding == Finding::Proven => proven = Some(proof.lines[0].clone()),
            Some(proof) => {
                is_partial |= proof.finding == Finding::ProvesNothing && proof.has_changed_code;
                remarks.push(proof.lines[0].clone());
            }
            None => {}
        }
        remarks.extend(turn.gaps.iter().map(|why| format!("what commands changed may be missing: {why}")));
        let (files, count) = turn.ledger.changes(MOST_FILES);
        let (began, spent) = state.start.unwrap_or_else(|| (Instant::now(), self.lab.services.spending.total()));
        Receipt {
            state: match (was_interrupted, is_partial, is_blocked) {
                (true, ..) => TurnState::Interrupted,
                (_, true, _) => TurnState::Partial,
                (.., true) => TurnState::Blocked,
                _ => TurnState::Done,
            },
            wall_time_ms: began.elapsed().as_millis() as u64,
            cost: self.lab.services.spending.total() - spent,
            cost_estimated: self.lab.recorder.session().context().is_cost_estimated,
            more_files: count - files.len(),
            files,
            checks: standing.checks.clone(),
            proof: proven,
            unchecked: standing.unchecked_names().into_iter().take(MOST_FILES).collect(),
            remarks: remarks.iter().take(MOST_REMARKS).map(|remark| masked(remark).into()).collect(),
        }
    }

    fn publish(&self, receipt: &Receipt, has_changes: bool) {
        let events = &self.lab.services.events;
        // A turn that only ran tests has no receipt, but a later one must know what they said.
        let has_tested = receipt.checks.iter().any(|check| check.kind == CheckKind::Tests);
        let entry = match has_changes {
            true => Some(Entry::Receipt(receipt.clone().into())),
            false => has_tested.then(|| Entry::Custom { kind: CHECKS.into(), data: json!({"checks": receipt.checks}) }),
        };
        if let Some(Err(error)) = entry.map(|entry| self.lab.recorder.append(entry)) {
            events.notice(Level::Warning, format!("The receipt is not stored yet: {error:#}"));
        }
        let is_unmet = matches!(receipt.state, TurnState::Partial | TurnState::Blocked);
        if has_changes && self.is_on(keys::CONTRACTS_RECEIPT) {
            events.send(Event::Receipt(receipt.clone().into()));
        } else if is_unmet {
            let failed = receipt.checks.iter().filter(|it| it.result == Outcome::Failed && it.kind != CheckKind::Lint);
            let lines = failed.map(|check| format!("`{}`: {}", check.command, check.summary())).chain(receipt.doubts());
            let word = if receipt.state == TurnState::Blocked { "Blocked" } else { "Partial" };
            events.notice(Level::Warning, format!("{word}:\n- {}", Vec::from_iter(lines).join("\n- ")));
        }
        if is_unmet && self.is_on(keys::CONTRACTS_STRICT) {
            events.send(Event::ContractUnmet);
        }
    }
}
