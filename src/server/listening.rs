//! Letting other processes find the session, and greeting those that connect.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::state::Server;
use super::{clients, connection};
use crate::protocol::event::Level;
use crate::protocol::greeting::{Hello, Purpose, VERSION, Welcome};
use crate::runtime::Options;
use crate::transport::{self, Listener, Registration, Stream};

const TIME_TO_GREET: Duration = Duration::from_secs(10);
/// After a failure to accept, as when the process is out of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// Dropping it takes the socket and the record away. It is empty for a session that nobody can join.
pub struct Listening(Option<(Registration, AbortOnDropHandle<()>)>);

impl Listening {
    pub fn begin(server: &Arc<Server>, options: &Options) -> Self {
        let begun = match options.store.saves {
            true => Registration::begin(&options.dirs).map_err(|error| format!("{error:#}")),
            false => Err("Under --no-session it leaves no trace to be found by".into()),
        };
        match begun {
            Ok((registration, listener)) => {
                Self(Some((registration, AbortOnDropHandle::new(tokio::spawn(accept(server.clone(), listener))))))
            }
            Err(why) => {
                tracing::info!(why, "the session does not listen");
                server.unreachable.get_or_init(|| why);
                Self(None)
            }
        }
    }

    /// Keeps the record true to the session's id and folder.
    pub fn follow(&mut self, server: &Server) {
        let status = server.events.with_snapshot(|snapshot| snapshot.status().cloned()).flatten();
        if let (Some((registration, _)), Some(status)) = (&mut self.0, status)
            && let Err(error) = registration.follow(&status)
        {
            server.events.notice(Level::Warning, format!("Other terminals may not find this session. {error:#}"));
        }
    }
}

async fn accept(server: Arc<Server>, mut listener: Listener) {
    loop {
        match listener.accept().await {
            Ok(stream) => _ = tokio::spawn(greet(server.clone(), stream)),
            Err(_) => tokio::time::sleep(PAUSE).await,
        }
    }
}

async fn greet(server: Arc<Server>, stream: Stream) {
    let (mut reader, mut writer) = transport::split(stream);
    let Ok(Some(Hello { version, purpose })) = timeout(TIME_TO_GREET, reader.next()).await else { return };
    let is_closing = server.stopping.is_cancelled();
    let welcome = Welcome { version: VERSION.into(), summary: server.summary() };
    // It joins before the welcome is written, or an idle session could end after saying that it runs.
    let client = match &purpose {
        Purpose::Join(capabilities) if version == VERSION && !is_closing => {
            serde_json::from_value(capabilities.clone()).ok().map(|it| clients::connect(&server, it))
        }
        _ => None,
    };
    if transport::write(&mut writer, &welcome).await.is_err() {
        return;
    }
    if let Some(client) = client {
        return connection::relay(&server, client, reader, writer);
    }
    match purpose {
        // The connection closes when the session has.
        Purpose::Stop | Purpose::Join(_) if is_closing => server.ended.cancelled().await,
        Purpose::Stop => {
            server.was_stopped_from_outside.store(true, Ordering::Relaxed);
            server.stopping.cancel();
            server.ended.cancelled().await;
        }
        // A client of another version has both versions now, and says what to do.
        Purpose::Look | Purpose::Join(_) => {}
    }
}
