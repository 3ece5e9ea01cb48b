//! A request, and the changes made to it after each refusal.

use std::borrow::Cow;
use std::sync::Arc;

use super::Request;
use super::adjustment::{Adjustment, memory};
use super::api::Prepared;
use super::fault::Fault;
use crate::conversation::message::Message;
use crate::conversation::repair::Repair;

/// In one request. Lowered limits could otherwise follow each other without end.
const MOST_ADJUSTMENTS: usize = 8;

/// Every change is a guess from the words of an error. It is made only if it changes what is sent, and outlives the
/// draft only through [`Draft::accept`].
pub struct Draft<'a> {
    request: Request<'a>,
    messages: Cow<'a, [Arc<Message>]>,
    repairs: Vec<Repair>,
    /// Those that were remembered, then those learned here.
    adjustments: Vec<Adjustment>,
    recalled: usize,
    /// The error that led to the latest adjustment, and how many there were before it first came.
    complaint: Option<(String, usize)>,
    /// The other guesses at what that error wants.
    alternatives: Vec<Adjustment>,
    pub prepared: Prepared,
}

impl<'a> Draft<'a> {
    pub fn new(request: Request<'a>) -> Result<Self, Fault> {
        let adjustments = memory::recall(request.model);
        let prepared = Prepared::adjusted(request, &adjustments)?;
        let recalled = adjustments.len();
        let messages = request.messages.into();
        Ok(Self {
            request,
            messages,
            repairs: Vec::new(),
            adjustments,
            recalled,
            complaint: None,
            alternatives: Vec::new(),
            prepared,
        })
    }

    /// Changes an option that `fault` objects to, and says whether there was one.
    pub fn adjust(&mut self, fault: &Fault) -> bool {
        if self.adjustments.len() - self.recalled >= MOST_ADJUSTMENTS {
            return false;
        }
        let kept = self.adjustments_before(fault);
        if kept == self.adjustments.len() {
            self.alternatives = Adjustment::candidates(fault, &self.prepared.sent, self.request.model);
        }
        // A guess that left the error standing gives way to the next, so that only the one that helped is remembered.
        while !self.alternatives.is_empty() {
            let candidate = self.alternatives.remove(0);
            if self.try_after(kept, candidate, fault) {
                return true;
            }
        }
        // None was enough alone.
        let candidates = Adjustment::candidates(fault, &self.prepared.sent, self.request.model);
        candidates.into_iter().any(|candidate| self.try_after(self.adjustments.len(), candidate, fault))
    }

    /// Keeps the first `kept` adjustments and adds `candidate`, if that changes what is sent.
    fn try_after(&mut self, kept: usize, candidate: Adjustment, fault: &Fault) -> bool {
        if self.adjustments[self.recalled..].iter().any(|earlier| candidate.repeats(earlier)) {
            return false;
        }
        let adjustments = [&self.adjustments[..kept], &[candidate]].concat();
        let Some(prepared) = self.changed(&self.messages, &adjustments) else { return false };
        let is_idle = kept < self.adjustments.len()
            && Prepared::adjusted(Request { messages: &self.messages, ..self.request }, &adjustments[..kept])
                .is_ok_and(|without| !without.differs_from(&prepared));
        if is_idle {
            return false;
        }
        self.complaint = Some((fault.message.clone(), self.adjustments_before(fault)));
        self.adjustments = adjustments;
        self.prepared = prepared;
        true
    }

    /// Makes the first of the fault's repairs that changes what is sent. None does so twice.
    pub fn repair(&mut self, fault: &Fault) -> Option<Repair> {
        // Adjustments that left the same error standing must not get the credit if the repair works.
        let kept = self.adjustments_before(fault);
        for &repair in fault.repairs {
            let mut messages = self.messages.to_vec();
            repair.apply(&mut messages);
            if self.changed(&messages, &self.adjustments).is_some() {
                self.adjustments.truncate(kept);
                let request = Request { messages: &messages, ..self.request };
                self.prepared = Prepared::adjusted(request, &self.adjustments).ok()?;
                self.repairs.push(repair);
                self.messages = messages.into();
                return Some(repair);
            }
        }
        None
    }

    /// Adds to a last error the different one that led to an adjustment, which the user has not seen.
    pub fn with_earlier_error(&self, fault: Fault) -> Fault {
        match &self.complaint {
            Some((earlier, _)) if *earlier != fault.message => {
                let last = fault.message.trim_end_matches('.');
                Fault { message: format!("{last}. The request had been changed after: {earlier}"), ..fault }
            }
            _ => fault,
        }
    }

    /// The provider has answered. Remembers the adjustments, and returns the repairs for the session to record.
    pub async fn accept(self) -> Vec<Repair> {
        let (recalled, learned) = self.adjustments.split_at(self.recalled);
        let is_in_force = |adjustment: &&Adjustment| adjustment.bears_on(&self.prepared.sent);
        let recalled: Vec<_> = recalled.iter().filter(is_in_force).cloned().collect();
        memory::confirm(self.request.model, &recalled, learned).await;
        self.repairs
    }

    /// How many adjustments there were when this error first came.
    fn adjustments_before(&self, fault: &Fault) -> usize {
        match &self.complaint {
            Some((message, count)) if *message == fault.message => *count,
            _ => self.adjustments.len(),
        }
    }

    fn changed(&self, messages: &[Arc<Message>], adjustments: &[Adjustment]) -> Option<Prepared> {
        let prepared = Prepared::adjusted(Request { messages, ..self.request }, adjustments).ok()?;
        prepared.differs_from(&self.prepared).then_some(prepared)
    }
}
