//! The Chrome DevTools Protocol over a pipe or a WebSocket: calls out, replies and events in.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use anyhow::{Context, Result, anyhow};
use futures::stream::BoxStream;
use futures::{Sink, SinkExt, StreamExt, TryStreamExt, future};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::base::text::without_lone_surrogates;

/// The session of the browser itself.
pub const ROOT: &str = "";
const MESSAGE_LIMIT: usize = 256 << 20;
/// Longer messages are parsed off the interface's thread.
const PARSED_IN_PLACE: usize = 64 << 10;

/// Whole messages in both directions.
pub struct Transport {
    incoming: BoxStream<'static, Result<String, Break>>,
    outgoing: std::pin::Pin<Box<dyn Sink<String, Error = anyhow::Error> + Send>>,
}

/// Why a transport is of no more use.
struct Break {
    is_overlong: bool,
}

impl Transport {
    pub async fn websocket(url: &str) -> Result<Self> {
        let limit = Some(MESSAGE_LIMIT);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let (sink, stream) = tokio_tungstenite::connect_async_with_config(url, Some(config), true).await?.0.split();
        let texts = stream.try_filter(|message| future::ready(message.is_text()));
        let broken = |error| Break { is_overlong: matches!(error, tungstenite::Error::Capacity(_)) };
        Ok(Self {
            incoming: texts.map_ok(|message| message.to_string()).map_err(broken).boxed(),
            outgoing: Box::pin(sink.with(|text: String| future::ok(Message::text(text)))),
        })
    }

    #[cfg(unix)]
    pub fn pipe(socket: tokio::net::UnixStream) -> Self {
        use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Framed};

        let codec = AnyDelimiterCodec::new_with_max_length(vec![0], vec![0], MESSAGE_LIMIT);
        let (sink, stream) = Framed::new(socket, codec).split::<String>();
        let broken = |error| Break { is_overlong: matches!(error, AnyDelimiterCodecError::MaxChunkLengthExceeded) };
        Self {
            incoming: stream.map_ok(|bytes| String::from_utf8_lossy(&bytes).into_owned()).map_err(broken).boxed(),
            outgoing: Box::pin(sink.sink_err_into()),
        }
    }
}

pub struct Connection {
    outgoing: mpsc::UnboundedSender<String>,
    last_id: AtomicU32,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    pub closed: CancellationToken,
    was_flooded: AtomicBool,
}

impl Connection {
    /// The connection lasts as long as the handle. `on_event` gets the session, the method and the parameters.
    pub fn open(
        transport: Transport,
        on_event: impl Fn(&Self, &str, &str, &Value) + Send + Sync + 'static,
    ) -> (Arc<Self>, AbortOnDropHandle<()>) {
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let (last_id, waiting, closed, was_flooded) = Default::default();
        let connection = Arc::new(Self { outgoing, last_id, waiting, closed, was_flooded });
        let this = connection.clone();
        let task = tokio::spawn(async move {
            let _closing = this.closed.clone().drop_guard();
            let Transport { mut incoming, outgoing } = transport;
            let write = futures::stream::poll_fn(|context| queue.poll_recv(context)).map(Ok).forward(outgoing);
            let read = async {
                while let Some(received) = incoming.next().await {
                    let text = match received {
                        Ok(text) => text,
                        Err(Break { is_overlong }) => return this.was_flooded.store(is_overlong, Ordering::Relaxed),
                    };
                    let message = if text.len() > PARSED_IN_PLACE {
                        tokio::task::spawn_blocking(move || parse(&text)).await.unwrap_or_default()
                    } else {
                        parse(&text)
                    };
                    match message["id"].as_u64() {
                        Some(id) => _ = this.waiting().remove(&id).map(|caller| caller.send(message)),
                        None => on_event(&this, message.text("sessionId"), message.text("method"), &message["params"]),
                    }
                }
            };
            tokio::select! { _ = write => {}, () = read => {} }
        });
        (connection, AbortOnDropHandle::new(task))
    }

    /// Sends a command whose reply does not matter.
    pub fn send(&self, session: &str, method: &str, params: Value) -> u64 {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut message = json!({"id": id, "method": method, "params": params});
        if session != ROOT {
            message["sessionId"] = session.into();
        }
        // A caller learns of the end through `closed`.
        let _ = self.outgoing.send(message.to_string());
        id.into()
    }

    pub async fn call(&self, session: &str, method: &str, params: Value) -> Result<Value> {
        let (caller, reply) = oneshot::channel();
        {
            let mut waiting = self.waiting();
            waiting.retain(|_, caller| !caller.is_closed());
            waiting.insert(self.send(session, method, params), caller);
        }
        let reply = self.closed.run_until_cancelled(reply).await.and_then(Result::ok);
        let mut reply = reply.with_context(|| self.loss())?;
        match reply["error"]["message"].as_str() {
            Some(problem) => Err(anyhow!("The browser refused {method}: {problem}")),
            None => Ok(reply["result"].take()),
        }
    }

    pub fn was_flooded(&self) -> bool {
        self.was_flooded.load(Ordering::Relaxed)
    }

    /// Why it has closed, and what to do.
    pub fn loss(&self) -> String {
        let cause = match self.was_flooded() {
            true => format!("sent a message of over {} MiB, so its connection was closed", MESSAGE_LIMIT >> 20),
            false => "has closed or crashed".into(),
        };
        format!("The browser {cause}. `navigate` starts again")
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Value>>> {
        self.waiting.lock()
    }
}

/// A page's strings may hold half of a surrogate pair, which Chrome passes on and a Rust string cannot hold.
fn parse(text: &str) -> Value {
    serde_json::from_str(&without_lone_surrogates(text)).unwrap_or_default()
}

/// The protocol leaves out what is empty.
pub trait Fields {
    fn text(&self, name: &str) -> &str;
    fn list(&self, name: &str) -> &[Value];
}

impl Fields for Value {
    fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_message() {
        let message = parse(r#"{"text": "\ud83d \ud83d\ude00 \ude00 \\ud83d"}"#);
        assert_eq!(message.text("text"), "\u{fffd} 😀 \u{fffd} \\ud83d");
    }
}
