//! The entries that hold each turn's receipt and the state of a goal. Neither is part of the model's context.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Kind, Position, Session};
use crate::conversation::message::Message;
use crate::protocol::receipt::{CheckResult, Receipt};

/// The `customType` of an entry that holds the whole state of the goal.
pub const GOAL: &str = "omp.goal";
/// And of one that holds the checks of a turn that changed nothing.
pub const CHECKS: &str = "omp.checks";
/// More turns than a front end prints of a resumed session.
const MOST_REPLAYED: usize = 100;

impl Session {
    /// Those of this branch, newest first.
    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.branch().into_iter().rev().filter_map(|position| self.data_at(position, Kind::Receipt))
    }

    /// The checks of each turn of this branch that had any, newest first.
    pub fn checks(&self) -> impl Iterator<Item = Vec<CheckResult>> {
        let stored = |position| self.data_at(position, Kind::Receipt).or_else(|| self.data_at(position, Kind::Checks));
        self.branch().into_iter().rev().filter_map(stored).map(|receipt: Receipt| receipt.checks)
    }

    pub fn receipt_count(&self) -> usize {
        self.branch().iter().filter(|&position| self.kind_at(position) == Kind::Receipt).count()
    }

    /// The latest on this branch, since its last reset.
    pub fn goal<T: DeserializeOwned>(&self) -> Option<T> {
        self.positions().into_iter().rev().find_map(|position| self.data_at(position, Kind::Goal))
    }

    /// A message, or a note that stands for a receipt.
    pub fn shown_at(&self, position: Position) -> Option<Arc<Message>> {
        match self.data_at::<Receipt>(position, Kind::Receipt) {
            Some(receipt) => Some(Arc::new(receipt.to_note())),
            None => Some(self.message_at(position)?.message),
        }
    }

    /// The messages of the context, with the latest receipts in their places.
    pub fn context_with_receipts(&self) -> Vec<Arc<Message>> {
        let mut receipts = HashMap::new();
        let mut waiting = None;
        for position in self.positions().into_iter().rev() {
            let kind = self.kind_at(position);
            if kind == Kind::Receipt {
                waiting = self.shown_at(position);
            } else if let Some(receipt) = waiting.take_if(|_| kind.is_message()) {
                receipts.extend(self.id_at(position).map(|id| (id, receipt)));
            }
            if receipts.len() == MOST_REPLAYED {
                break;
            }
        }
        let mut messages = Vec::new();
        for (message, id) in self.context.messages.iter().zip(&self.context.ids) {
            messages.push(message.clone());
            messages.extend(receipts.remove(id));
        }
        messages
    }
}
