//! Values on a socket, as lines of JSON.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};

use super::socket::Stream;

/// Far above the largest prompt or transcript that we send.
const LONGEST_LINE: u64 = 1 << 30;

pub struct Reader(BufReader<ReadHalf<Stream>>);

pub fn split(stream: Stream) -> (Reader, WriteHalf<Stream>) {
    let (reader, writer) = tokio::io::split(stream);
    (Reader(BufReader::new(reader)), writer)
}

impl Reader {
    /// `None` once the other side has gone. A line that is no `T` is logged and costs only itself.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            let mut line = Vec::new();
            (&mut self.0).take(LONGEST_LINE).read_until(b'\n', &mut line).await.ok()?;
            if !line.ends_with(b"\n") {
                return None;
            }
            match serde_json::from_slice(&line) {
                Ok(value) => return Some(value),
                // The error's own text may quote the conversation.
                Err(error) => {
                    tracing::warn!(column = error.column(), "a line on the session's socket was not understood")
                }
            }
        }
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("the protocol is plain data, and its paths are text");
    line.push(b'\n');
    line
}

pub async fn write(writer: &mut WriteHalf<Stream>, value: &impl Serialize) -> io::Result<()> {
    writer.write_all(&encode(value)).await
}
