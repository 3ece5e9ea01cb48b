//! A client's end of a session's socket.
//!
//! A session may end at any moment after it was listed. So each function here connects only once, and takes a session
//! that has gone for one that has ended.

use std::future::pending;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::records::{Record, running};
use super::socket::{self, Stream};
use super::wire::{self, Reader};
use crate::base::dirs::Dirs;
use crate::hub::{Client, Requester};
use crate::protocol::capabilities::Capabilities;
use crate::protocol::event::{Event, Farewell};
use crate::protocol::greeting::{Hello, Purpose, State, Summary, VERSION, Welcome};
use crate::protocol::op::Op;

/// A session answers within milliseconds, unless its process has been stopped.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
const TIME_TO_STOP: Duration = Duration::from_secs(30);
const DIED: &str = "The session's process has ended unexpectedly. What it had said is saved, and `omp -c` resumes it";

/// `None` if it has ended. Works with a session of any version.
pub async fn look(record: &Record, dirs: &Dirs) -> Result<Option<Summary>> {
    Ok(Greeted::find(record, Purpose::Look, dirs).await?.map(|greeted| greeted.welcome.summary))
}

/// Returns once the session has closed, and says whether it was still running. Works with one of any version.
pub async fn stop(record: &Record, dirs: &Dirs) -> Result<bool> {
    let Some(greeted) = Greeted::find(record, Purpose::Stop, dirs).await? else { return Ok(false) };
    let was_running = !greeted.is_closing();
    greeted.wait_until_closed(record).await?;
    Ok(was_running)
}

/// What the running session that has this journal says of itself.
pub async fn holder_of(dirs: &Dirs, journal: &Path) -> Option<Summary> {
    let wanted = journal.canonicalize().ok()?;
    let has_it = |record: &Record| {
        record.journal.as_ref().is_some_and(|own| Path::new(own).canonicalize().is_ok_and(|own| own == wanted))
    };
    look(&running(dirs).into_iter().find(has_it)?, dirs).await.ok()?
}

/// `None` if the session has ended, in which case it has also stored all that it had.
pub async fn join(record: &Record, capabilities: Capabilities, dirs: &Dirs) -> Result<Option<Client>> {
    let Some(greeted) = Greeted::join(record, capabilities, dirs).await? else { return Ok(None) };
    Ok(Some(client(async { Ok(greeted) }, capabilities, dirs.clone())))
}

/// Joins a session that we have just spawned. It returns at once, so that the first frame need not wait.
pub fn join_spawned(stream: Stream, capabilities: Capabilities, dirs: Dirs) -> Client {
    let greeting = async move {
        let greeted = Greeted::over(stream, Purpose::Join(json!(capabilities))).await.context(DIED)?;
        ensure!(greeted.welcome.version == VERSION, "omp was replaced while it started. Start it again");
        Ok(greeted)
    };
    client(greeting, capabilities, dirs)
}

/// Whatever goes wrong, now or later, arrives as the client's last event.
fn client(
    greeting: impl Future<Output = Result<Greeted>> + Send + 'static,
    capabilities: Capabilities,
    dirs: Dirs,
) -> Client {
    const GONE: &str = "That session has just ended. `omp -c` resumes it";
    let (op_sender, mut ops) = mpsc::unbounded_channel();
    let (events, event_receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let relayed = async {
            let mut greeted = greeting.await?;
            loop {
                match greeted.relay(&mut ops, &events).await? {
                    Farewell::GoTo(id) => {
                        let record = running(&dirs).into_iter().find(|record| record.id == id).context(GONE)?;
                        greeted = Greeted::join(&record, capabilities, &dirs).await?.context(GONE)?;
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

/// A connection on which the session has answered our hello.
struct Greeted {
    welcome: Welcome,
    reader: Reader,
    writer: WriteHalf<Stream>,
}

impl Greeted {
    /// `None` if the other side has gone.
    async fn over(stream: Stream, purpose: Purpose) -> Option<Self> {
        let (mut reader, mut writer) = wire::split(stream);
        wire::write(&mut writer, &Hello { version: VERSION.into(), purpose }).await.ok()?;
        let welcome = reader.next().await?;
        Some(Self { welcome, reader, writer })
    }

    /// `None` if the session has ended since it was listed.
    async fn find(record: &Record, purpose: Purpose, dirs: &Dirs) -> Result<Option<Self>> {
        let Record { id, pid, host, address, .. } = record;
        let greeting = async {
            let stream = socket::connect(address).await.with_context(|| match record.is_on_this_machine() {
                true => format!("Cannot reach the session {id}"),
                false => format!("The session {id} runs on {host}. Use it from there"),
            })?;
            Self::over(stream, purpose).await.with_context(|| format!("The session {id} has hung up. Try again"))
        };
        let greeted = timeout(TIME_TO_ANSWER, greeting).await.ok();
        let silent = || format!("The session {id} does not answer. Its process, {pid}, may have been stopped");
        match greeted.with_context(silent)? {
            // A session takes its record away before its socket.
            Err(_) if running(dirs).iter().all(|other| other.address != *address) => Ok(None),
            greeted => greeted.map(Some),
        }
    }

    async fn join(record: &Record, capabilities: Capabilities, dirs: &Dirs) -> Result<Option<Self>> {
        let Some(greeted) = Self::find(record, Purpose::Join(json!(capabilities)), dirs).await? else {
            return Ok(None);
        };
        if greeted.is_closing() {
            greeted.wait_until_closed(record).await?;
            return Ok(None);
        }
        let Welcome { version, summary: Summary { id, .. } } = &greeted.welcome;
        ensure!(
            version == VERSION,
            "That session runs omp {version}, and this is {VERSION}. It goes on untouched. Let it finish, or run \
             `omp sessions stop {id}`; attaching then resumes it with this version"
        );
        Ok(Some(greeted))
    }

    fn is_closing(&self) -> bool {
        self.welcome.summary.state == State::Ended
    }

    async fn wait_until_closed(mut self, record: &Record) -> Result<()> {
        let closed = timeout(TIME_TO_STOP, self.reader.next::<Event>()).await;
        ensure!(closed.is_ok(), "The session is still closing. `kill -9 {}` ends it at once", record.pid);
        Ok(())
    }

    async fn relay(
        self,
        ops: &mut mpsc::UnboundedReceiver<Op>,
        events: &mpsc::UnboundedSender<Event>,
    ) -> Result<Farewell> {
        let Self { mut reader, mut writer, .. } = self;
        let writing = async {
            while let Some(op) = ops.recv().await
                && wire::write(&mut writer, &op).await.is_ok()
            {}
            let _ = writer.shutdown().await;
            // The reader learns why, and may still have events to pass on.
            pending().await
        };
        let reading = async {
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
}
