//! What the front end has asked for, in order.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use crate::protocol::event::Op;

pub(super) struct Operations {
    receiver: mpsc::UnboundedReceiver<Op>,
    pub backlog: VecDeque<Op>,
}

impl Operations {
    pub fn new(receiver: mpsc::UnboundedReceiver<Op>) -> Self {
        Self { receiver, backlog: VecDeque::new() }
    }

    pub async fn next(&mut self) -> Op {
        match self.backlog.pop_front() {
            Some(op) => op,
            None => self.receiver.recv().await.unwrap_or(Op::Shutdown),
        }
    }

    /// Waits for something slow, such as a key command or a picker, without going deaf to Esc or to an exit.
    /// Whatever arrives meanwhile is dealt with afterwards.
    pub async fn unless_stopped<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        self.unless(|op| matches!(op, Op::Interrupt | Op::Shutdown), future).await
    }

    pub async fn unless_shut_down<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        self.unless(|op| matches!(op, Op::Shutdown), future).await
    }

    async fn unless<T>(&mut self, stops: fn(&Op) -> bool, future: impl Future<Output = T>) -> Option<T> {
        let mut future = std::pin::pin!(future);
        loop {
            tokio::select! {
                biased;
                output = &mut future => return Some(output),
                op = self.receiver.recv() => {
                    let op = op.unwrap_or(Op::Shutdown);
                    let stops = stops(&op);
                    self.backlog.push_back(op);
                    if stops {
                        return None;
                    }
                }
            }
        }
    }
}
