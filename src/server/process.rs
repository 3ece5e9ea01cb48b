//! The main task of a session that has a process to itself.

use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};

use super::{connection, lifecycle};
use crate::protocol::capabilities::Capabilities;
use crate::protocol::event::{Event, Farewell};
use crate::protocol::greeting::{Hello, Purpose, Summary, VERSION, Welcome};
use crate::runtime::Options;
use crate::transport;

/// Serves the session that `prepare` describes, given what its launcher can do. `signal` ends it in good order.
pub async fn serve_launcher(
    prepare: impl FnOnce(Capabilities) -> Result<Options>,
    signal: impl Future + Send + 'static,
) -> Result<()> {
    let (mut reader, mut writer) = transport::split(transport::launcher().await.context("Cannot reach the launcher")?);
    let Some(Hello { version, purpose: Purpose::Join(capabilities) }) = reader.next().await else {
        bail!("The launcher has gone")
    };
    transport::write(&mut writer, &Welcome { version: VERSION.into(), summary: Summary::default() }).await?;
    ensure!(version == VERSION, "omp was replaced while it started");
    let options = match prepare(serde_json::from_value(capabilities)?) {
        Ok(options) => options,
        Err(error) => {
            let farewell = Farewell::Ended { error: Some(format!("{error:#}")), remarks: Vec::new() };
            return Ok(transport::write(&mut writer, &Event::Farewell(farewell)).await?);
        }
    };
    let (server, launcher, task) = lifecycle::start_server(options);
    connection::relay(&server, launcher, reader, writer);
    tokio::spawn(async move {
        signal.await;
        server.was_stopped_from_outside.store(true, Ordering::Relaxed);
        server.stopping.cancel();
    });
    task.await?
}
