//! The session's end of a client's socket. A client that does not read costs the session neither time nor much memory.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::time::{Instant, sleep_until};

use super::state::Server;
use crate::hub::Client;
use crate::protocol::event::{Delta, Event};
use crate::protocol::op::{Departure, Op};
use crate::transport::{self, Reader, Stream};

/// A client that stays this many bytes behind for this long misses events, and gets a snapshot once it reads again.
const MOST_UNSENT: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
/// Deltas wait until this long after the last write, so that a fast stream does not wake the client for each. It is
/// longer than the terminal's frame, which can therefore draw each batch as it comes, without a second wait.
const STREAM_PACE: Duration = Duration::from_millis(50);

pub fn relay(server: &Server, client: Client, mut reader: Reader, writer: WriteHalf<Stream>) {
    let ops = client.ops.clone();
    tokio::spawn(async move {
        while let Some(op) = reader.next().await {
            ops.send(op);
        }
        ops.send(Op::Leave(Departure::HangUp));
    });
    server.writers.spawn(write_events(client, writer));
}

async fn write_events(Client { ops, mut events }: Client, mut writer: WriteHalf<Stream>) {
    let mut unsent = Outbox::default();
    let mut behind_since = None;
    let mut is_paused = false;
    let mut has_more = true;
    let mut held_until = Instant::now();
    while has_more || !unsent.is_empty() {
        let is_held = Instant::now() < held_until;
        if !is_held {
            unsent.close_delta();
        }
        tokio::select! {
            // Events first, so that a burst of them goes out in one write.
            biased;
            event = events.recv(), if has_more => match event {
                Some(event) => {
                    if !matches!(event, Event::Delta(_)) {
                        held_until = Instant::now();
                    }
                    unsent.push(event);
                }
                None => has_more = false,
            },
            () = sleep_until(held_until), if is_held && !unsent.is_empty() => {}
            written = writer.write(unsent.bytes.as_slices().0), if !is_held && !unsent.is_empty() => match written {
                Ok(count @ 1..) => _ = unsent.bytes.drain(..count),
                _ => return,
            },
        }
        behind_since = (unsent.bytes.len() > MOST_UNSENT).then(|| behind_since.unwrap_or_else(Instant::now));
        if !is_paused && behind_since.is_some_and(|since| since.elapsed() > PATIENCE) {
            is_paused = true;
            ops.send(Op::Pause);
        }
        if unsent.is_empty() {
            held_until = Instant::now() + STREAM_PACE;
            unsent.bytes.shrink_to(64 << 10);
            if std::mem::take(&mut is_paused) {
                ops.send(Op::CatchUp);
            }
        }
    }
    let _ = writer.shutdown().await;
}

/// The events that have yet to be written. Neighbouring deltas leave as one.
#[derive(Default)]
struct Outbox {
    bytes: VecDeque<u8>,
    /// Follows `bytes`, and may still grow.
    delta: Option<Delta>,
}

impl Outbox {
    fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.delta.is_none()
    }

    fn push(&mut self, event: Event) {
        if let (Some(open), Event::Delta(next)) = (&mut self.delta, &event)
            && open.absorb(next)
        {
            return;
        }
        self.close_delta();
        match event {
            Event::Delta(delta) => self.delta = Some(delta),
            event => self.bytes.extend(transport::encode(&event)),
        }
    }

    fn close_delta(&mut self) {
        if let Some(delta) = self.delta.take() {
            self.bytes.extend(transport::encode(&Event::Delta(delta)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_neighbouring_deltas_of_one_block_are_joined() {
        let text = |content_index, delta: &str| Event::Delta(Delta::Text { content_index, delta: delta.into() });
        let thought = || Event::Delta(Delta::Thinking { content_index: 1, delta: "t".into() });
        let other = || Event::MaintenanceEnd { changed: false };
        let mut outbox = Outbox::default();
        for event in [text(0, "a"), text(0, "b"), other(), text(0, "c"), text(1, "d"), thought(), text(1, "e")] {
            outbox.push(event);
        }
        outbox.close_delta();
        let expected = [text(0, "ab"), other(), text(0, "c"), text(1, "d"), thought(), text(1, "e")];
        assert_eq!(outbox.bytes, expected.iter().flat_map(transport::encode).collect::<Vec<_>>());
    }
}
