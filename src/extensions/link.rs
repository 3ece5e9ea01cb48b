//! Calls in both directions between omp and the sidecar, as lines of JSON.
//!
//! All that the sidecar sends comes down one lane and is begun in that order, so a getter sees the setter before it.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

const LONGEST_LINE: u64 = 256 << 20;

pub type Answering = BoxFuture<'static, Result<Value>>;

#[derive(Debug, thiserror::Error)]
#[error("the extension host has ended. /reload-plugins starts it again")]
pub struct Gone;

#[derive(Clone)]
pub struct Link {
    outgoing: mpsc::UnboundedSender<Value>,
    calls: Arc<Mutex<Calls>>,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Value>>>,
    is_over: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame {
    id: Option<u64>,
    method: Option<String>,
    params: Value,
    /// The sidecar does nothing until it has read the answer from a lane of its own.
    blocks: bool,
    cancels: bool,
    result: Value,
    error: Option<String>,
}

impl Link {
    pub(super) fn new(lane: impl AsyncWrite + Unpin + Send + 'static) -> Self {
        Self { outgoing: writer(lane), calls: Arc::default() }
    }

    /// It is sent at once. Dropping the future aborts the handler's signal.
    pub fn call(&self, method: &str, params: Value) -> impl Future<Output = Result<Value>> + Send + use<> {
        let (sender, answer) = oneshot::channel();
        let mut calls = self.calls();
        calls.last_id += 1;
        let pending = Pending { link: self.clone(), id: calls.last_id };
        if !calls.is_over {
            calls.waiting.insert(pending.id, sender);
            self.send(json!({"id": pending.id, "method": method, "params": params}));
        }
        async move {
            let _pending = pending;
            answer.await.map_err(|_| Gone)?
        }
    }

    pub fn tell(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn is_over(&self) -> bool {
        self.calls().is_over
    }

    /// Fails every call, now and later.
    pub(super) fn hang_up(&self) {
        let mut calls = self.calls();
        calls.is_over = true;
        calls.waiting.clear();
    }

    /// Serves the sidecar until it closes its lane. An error completes "The extension host …".
    pub(super) async fn listen(
        &self,
        lane: impl AsyncRead + Unpin,
        blocked: impl AsyncWrite + Unpin + Send + 'static,
        serve: impl Fn(&str, Value) -> Answering,
    ) -> Result<()> {
        let mut lane = BufReader::new(lane);
        let blocked = writer(blocked);
        let mut serving = JoinSet::new();
        let mut by_id = HashMap::<u64, tokio::task::AbortHandle>::new();
        loop {
            let mut line = Vec::new();
            if (&mut lane).take(LONGEST_LINE).read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
                ensure!((line.len() as u64) < LONGEST_LINE, "sent a message of over {} MiB", LONGEST_LINE >> 20);
                return Ok(());
            }
            while serving.try_join_next().is_some() {}
            by_id.retain(|_, task| !task.is_finished());
            // Each value is a string of JSON, so that one which we cannot parse still gets its answer.
            let Ok(Frame { id, method, params, blocks, cancels, result, error }) = serde_json::from_slice(&line) else {
                continue;
            };
            let Some(method) = method else {
                if cancels {
                    if let Some(task) = id.and_then(|id| by_id.remove(&id)) {
                        task.abort();
                    }
                } else if let Some(caller) = id.and_then(|id| self.calls().waiting.remove(&id)) {
                    let _ = caller.send(error.map_or_else(|| unpack(result), |error| Err(anyhow!(error))));
                }
                continue;
            };
            let back = if blocks { blocked.clone() } else { self.outgoing.clone() };
            let answer = move |outcome: Result<Value>| {
                let _ = back.send(match outcome {
                    Ok(_) if id.is_none() => return,
                    Ok(result) => json!({"id": id, "result": result}),
                    Err(error) => json!({"id": id, "error": format!("{error:#}")}),
                });
            };
            let mut answering = match unpack(params) {
                Ok(params) => serve(&method, params),
                Err(error) => std::future::ready(Err(error)).boxed(),
            };
            match (&mut answering).now_or_never() {
                Some(outcome) => answer(outcome),
                None => {
                    let task = serving.spawn(answering.map(answer));
                    by_id.extend(id.map(|id| (id, task)));
                }
            }
        }
    }

    fn send(&self, frame: Value) {
        // The listener notices that the sidecar has gone.
        let _ = self.outgoing.send(frame);
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock()
    }
}

struct Pending {
    link: Link,
    id: u64,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.link.calls().waiting.remove(&self.id).is_some() {
            self.link.send(json!({"id": self.id, "cancels": true}));
        }
    }
}

fn unpack(packed: Value) -> Result<Value> {
    Ok(packed.as_str().map(serde_json::from_str).transpose()?.unwrap_or_default())
}

fn writer(mut lane: impl AsyncWrite + Unpin + Send + 'static) -> mpsc::UnboundedSender<Value> {
    let (sender, mut frames) = mpsc::unbounded_channel::<Value>();
    tokio::spawn(async move {
        while let Some(frame) = frames.recv().await
            && lane.write_all(format!("{frame}\n").as_bytes()).await.is_ok()
        {}
    });
    sender
}
