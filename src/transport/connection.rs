//! A client's end of a session's socket.

use std::future::pending;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::records::{Record, running};
use super::socket::{self, Stream};
use super::wire::{self, Reader};
use crate::base::dirs::Dirs;
use crate::hub::{Client, Requester};
use crate::protocol::capabilities::Capabilities;
use crate::protocol::event::{Event, Farewell};
use crate::protocol::greeting::{Hello, Purpose, Summary, VERSION, Welcome};
use crate::protocol::op::Op;

/// A session answers within milliseconds, unless its process has been stopped.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
const TIME_TO_STOP: Duration = Duration::from_secs(30);

pub async fn connect(record: &Record) -> Result<Stream> {
    let Record { id, host, .. } = record;
    match socket::connect(&record.address).await {
        Err(_) if !record.is_on_this_machine() => bail!("The session {id} runs on {host}. Use it from there"),
        connected => connected.with_context(|| format!("Cannot reach the session {id}")),
    }
}

/// Works with a session of any version.
pub async fn look(record: &Record) -> Result<Summary> {
    Ok(greet(record, Purpose::Look).await?.0)
}

/// Returns once the session has closed. Works with one of any version.
pub async fn stop(record: &Record) -> Result<()> {
    let (_, mut reader) = greet(record, Purpose::Stop).await?;
    let closed = timeout(TIME_TO_STOP, reader.next::<Event>()).await;
    ensure!(closed.is_ok(), "The session is still closing. `kill -9 {}` ends it at once", record.pid);
    Ok(())
}

/// What the running session that has this journal says of itself.
pub async fn holder_of(dirs: &Dirs, journal: &Path) -> Option<Summary> {
    let wanted = journal.canonicalize().ok()?;
    let has_it = |record: &Record| {
        record.journal.as_ref().is_some_and(|own| Path::new(own).canonicalize().is_ok_and(|own| own == wanted))
    };
    look(&running(dirs).into_iter().find(has_it)?).await.ok()
}

async fn greet(record: &Record, purpose: Purpose) -> Result<(Summary, Reader)> {
    let Record { id, pid, .. } = record;
    let greeting = async {
        let (mut reader, mut writer) = wire::split(connect(record).await?);
        wire::write(&mut writer, &Hello { version: VERSION.into(), purpose }).await?;
        let welcome: Welcome = reader.next().await.with_context(|| format!("The session {id} has just ended"))?;
        Ok((welcome.summary, reader))
    };
    let greeted = timeout(TIME_TO_ANSWER, greeting).await.ok();
    greeted.with_context(|| format!("The session {id} does not answer. Its process, {pid}, may have been stopped"))?
}

/// Returns at once. Whatever goes wrong, now or later, arrives as the client's last event.
pub fn join(mut stream: Stream, capabilities: Capabilities, dirs: Dirs) -> Client {
    let (op_sender, mut ops) = mpsc::unbounded_channel();
    let (events, event_receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let relayed = async {
            loop {
                match relay(stream, capabilities, &mut ops, &events).await? {
                    Farewell::GoTo(id) => {
                        let record = running(&dirs).into_iter().find(|record| record.id == id);
                        stream = connect(&record.context("That session has just ended. `omp -c` resumes it")?).await?;
                    }
                    farewell => return anyhow::Ok(farewell),
                }
            }
        };
        let failure = |error| Farewell::Ended { error: Some(format!("{error:#}")), remarks: Vec::new() };
        let farewell = relayed.await.unwrap_or_else(failure);
        let _ = events.send(Event::Farewell(farewell));
    });
    Client { ops: Requester::new(op_sender), events: event_receiver }
}

async fn relay(
    stream: Stream,
    capabilities: Capabilities,
    ops: &mut mpsc::UnboundedReceiver<Op>,
    events: &mpsc::UnboundedSender<Event>,
) -> Result<Farewell> {
    const DIED: &str =
        "The session's process has ended unexpectedly. What it had said is saved, and `omp -c` resumes it";
    let (mut reader, mut writer) = wire::split(stream);
    let writing = async {
        let hello = Hello { version: VERSION.into(), purpose: Purpose::Join(json!(capabilities)) };
        let mut written = wire::write(&mut writer, &hello).await;
        while written.is_ok()
            && let Some(op) = ops.recv().await
        {
            written = wire::write(&mut writer, &op).await;
        }
        let _ = writer.shutdown().await;
        // The reader learns why, and may still have events to pass on.
        pending().await
    };
    let reading = async {
        let Welcome { version, summary: Summary { id, .. } } = reader.next().await.context(DIED)?;
        ensure!(
            version == VERSION,
            "That session runs omp {version}, and this is {VERSION}. It goes on untouched. Let it finish, or run \
             `omp sessions stop {id}`; attaching then resumes it with this version"
        );
        loop {
            match reader.next().await.context(DIED)? {
                Event::Farewell(farewell) => return Ok(farewell),
                event => _ = events.send(event),
            }
        }
    };
    tokio::select! {
        outcome = reading => outcome,
        outcome = writing => outcome,
    }
}
