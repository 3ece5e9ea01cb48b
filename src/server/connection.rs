//! The session's end of a client's socket. A client that does not read costs the session neither time nor much memory.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::time::{Instant, sleep_until};

use super::state::Server;
use crate::hub::Client;
use crate::protocol::event::Event;
use crate::protocol::op::{Departure, Op};
use crate::transport::{self, Reader, Stream};

/// A client that stays this many bytes behind for this long misses events, and gets a snapshot once it reads again.
const MOST_UNSENT: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
/// Deltas wait until this long after the last write, so that a fast stream does not wake the client for each.
const STREAM_PACE: Duration = Duration::from_millis(16);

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
    let mut unsent = VecDeque::new();
    let mut behind_since = None;
    let mut is_paused = false;
    let mut has_more = true;
    let mut held_until = Instant::now();
    while has_more || !unsent.is_empty() {
        let is_held = Instant::now() < held_until;
        tokio::select! {
            // Events first, so that a burst of them goes out in one write.
            biased;
            event = events.recv(), if has_more => match event {
                Some(event) => {
                    unsent.extend(transport::encode(&event));
                    if !matches!(event, Event::Delta(_)) {
                        held_until = Instant::now();
                    }
                }
                None => has_more = false,
            },
            () = sleep_until(held_until), if is_held && !unsent.is_empty() => {}
            written = writer.write(unsent.as_slices().0), if !is_held && !unsent.is_empty() => match written {
                Ok(count @ 1..) => _ = unsent.drain(..count),
                _ => return,
            },
        }
        behind_since = (unsent.len() > MOST_UNSENT).then(|| behind_since.unwrap_or_else(Instant::now));
        if !is_paused && behind_since.is_some_and(|since| since.elapsed() > PATIENCE) {
            is_paused = true;
            ops.send(Op::Pause);
        }
        if unsent.is_empty() {
            held_until = Instant::now() + STREAM_PACE;
            unsent.shrink_to(64 << 10);
            if std::mem::take(&mut is_paused) {
                ops.send(Op::CatchUp);
            }
        }
    }
    let _ = writer.shutdown().await;
}
