//! Requests and their answers. One thread reads and another writes, so that neither side can block the other.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Result, anyhow};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};

use super::state::State;
use crate::clients::wire;

pub type Answer = oneshot::Receiver<Result<Value>>;

pub struct Connection {
    pub state: watch::Sender<State>,
    table: Mutex<Table>,
}

struct Table {
    /// Once closed, the reason.
    outbox: Result<mpsc::Sender<Vec<u8>>, String>,
    last_seq: i64,
    waiting: HashMap<i64, oneshot::Sender<Result<Value>>>,
}

impl Table {
    fn post(&mut self, mut message: Value) {
        self.last_seq += 1;
        message["seq"] = self.last_seq.into();
        if let Ok(outbox) = &self.outbox {
            // If the writer has failed, the reader is about to.
            let _ = outbox.send(wire::encode(&message));
        }
    }
}

impl Connection {
    /// `writer` is dropped when the connection closes.
    pub fn open(
        reader: impl Read + Send + 'static,
        mut writer: impl Write + Send + 'static,
        state: watch::Sender<State>,
    ) -> Arc<Self> {
        let (outbox, queued) = mpsc::channel::<Vec<u8>>();
        let table = Mutex::new(Table { outbox: Ok(outbox), last_seq: 0, waiting: HashMap::new() });
        let connection = Arc::new(Self { state, table });
        thread::spawn(move || queued.iter().try_for_each(|bytes| writer.write_all(&bytes)));
        let ours = connection.clone();
        let mut reader = BufReader::new(reader);
        thread::spawn(move || {
            loop {
                match wire::read(&mut reader) {
                    Ok(Some(message)) => ours.receive(message),
                    Ok(None) => return ours.close("it closed the connection"),
                    Err(error) => return ours.close(&format!("{error:#}")),
                }
            }
        });
        connection
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock()
    }

    /// The request is on its way when this returns.
    pub fn send(&self, command: &str, arguments: Value) -> Answer {
        let (answer, answered) = oneshot::channel();
        let mut table = self.table();
        if let Err(why) = &table.outbox {
            let _ = answer.send(Err(gone(why)));
            return answered;
        }
        table.post(json!({"type": "request", "command": command, "arguments": arguments}));
        let seq = table.last_seq;
        table.waiting.retain(|_, waiting| !waiting.is_closed());
        table.waiting.insert(seq, answer);
        answered
    }

    /// Fails every request, waiting or yet to come.
    pub fn close(&self, why: &str) {
        let mut table = self.table();
        if table.outbox.is_ok() {
            table.outbox = Err(why.into());
            self.state.send_modify(|state| state.lose(why));
            for (_, waiting) in table.waiting.drain() {
                drop(waiting.send(Err(gone(why))));
            }
        }
    }

    fn receive(&self, mut message: Value) {
        let body = message.get_mut("body").map(Value::take).unwrap_or_default();
        match message["type"].as_str() {
            Some("event") => {
                self.state.send_modify(|state| state.apply(message["event"].as_str().unwrap_or_default(), body));
            }
            Some("response") => {
                if let Some(waiting) = message["request_seq"].as_i64().and_then(|seq| self.table().waiting.remove(&seq))
                {
                    let _ =
                        waiting.send(if message["success"] == true { Ok(body) } else { Err(refusal(&message, &body)) });
                }
            }
            // We announce neither `runInTerminal` nor `startDebugging`, but an adapter that asks must not be left waiting.
            Some("request") => self.table().post(json!({
                "type": "response", "request_seq": message["seq"], "command": message["command"],
                "success": false, "message": "This client does not support that request.",
            })),
            _ => {}
        }
    }
}

fn gone(why: &str) -> anyhow::Error {
    anyhow!("The debug adapter is gone: {why}.")
}

fn refusal(response: &Value, body: &Value) -> anyhow::Error {
    let text = body["error"]["format"].as_str().or(response["message"].as_str());
    let mut text = text.unwrap_or("The adapter refused, and gave no reason.").trim().to_owned();
    for (name, value) in body["error"]["variables"].as_object().into_iter().flatten() {
        text = text.replace(&format!("{{{name}}}"), value.as_str().unwrap_or_default());
    }
    anyhow!(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn answers_find_their_requests_and_the_rest_fail_when_the_pipe_closes() {
        let (reader, mut adapter) = std::io::pipe().unwrap();
        let (heard, writer) = std::io::pipe().unwrap();
        let connection = Connection::open(reader, writer, watch::Sender::default());
        let first = connection.send("threads", json!({}));
        let second = connection.send("evaluate", json!({}));
        let error = json!({"error": {"format": "No {name}", "variables": {"name": "x"}}});
        for message in [
            json!({"type": "request", "seq": 7, "command": "runInTerminal"}),
            json!({"type": "response", "request_seq": 2, "success": false, "body": error}),
        ] {
            adapter.write_all(&wire::encode(&message)).unwrap();
        }
        assert_eq!(second.await.unwrap().unwrap_err().to_string(), "No x");
        let mut heard = BufReader::new(heard);
        let reply = std::iter::from_fn(|| wire::read(&mut heard).unwrap()).nth(2).unwrap();
        assert_eq!((&reply["request_seq"], &reply["success"]), (&json!(7), &json!(false)));
        drop(adapter);
        assert!(first.await.unwrap().unwrap_err().to_string().contains("is gone"));
        assert!(connection.send("threads", json!({})).await.unwrap().is_err());
    }
}
