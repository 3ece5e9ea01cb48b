//! The messages of language servers and debug adapters as bytes: a `Content-Length` header, a blank line and JSON.

use std::io::{self, BufRead};

use anyhow::{Context, Result, ensure};
use futures::io::AllowStdIo;
use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, TryStreamExt, stream};
use serde_json::Value;

use crate::base::text::without_lone_surrogates;

const MAX_HEADER: u64 = 8 << 10;
const MAX_BODY: usize = 64 << 20;

pub fn encode(message: &Value) -> Vec<u8> {
    frame(&message.to_string())
}

fn frame(body: &str) -> Vec<u8> {
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// `None` at the end of the stream.
pub fn read(stream: &mut impl BufRead) -> Result<Option<Value>> {
    let body = futures::executor::block_on(next_body(&mut AllowStdIo::new(stream)))?;
    body.map(|body| serde_json::from_str(&body).context("it sent a message that is not JSON")).transpose()
}

/// The same messages, within our limits and in valid Unicode, for a reader that would allocate any length it is told.
pub fn checked(stream: impl AsyncBufRead + Send + Unpin + 'static) -> impl AsyncBufRead + Unpin {
    let messages = stream::try_unfold(stream, |mut stream| async move {
        anyhow::Ok(next_body(&mut stream).await?.map(|body| (frame(&body), stream)))
    });
    Box::pin(messages.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))).into_async_read()
}

async fn next_body(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<String>> {
    let mut header = stream.take(MAX_HEADER);
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        if header.read_until(b'\n', &mut line).await? == 0 {
            ensure!(header.limit() > 0, "it sent {} KiB of text with no message in it", MAX_HEADER >> 10);
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line);
        match (line.split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("content-length") => {
                length = Some(value.trim().parse::<usize>().context("it sent a bad Content-Length")?);
            }
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    ensure!(length <= MAX_BODY, "it sent a message above the limit of {} MiB", MAX_BODY >> 20);
    let mut body = vec![0; length];
    header.into_inner().read_exact(&mut body).await.context("it broke off inside a message")?;
    // A program's output and strings need not be UTF-8, and some adapters pass them on as they are.
    let text = String::from_utf8_lossy(&body);
    // Python writes such bytes as halves of surrogate pairs.
    Ok(Some(without_lone_surrogates(&text).into_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lengths_count_bytes_and_a_banner_is_skipped() {
        let message = json!({"output": "größe 日本"});
        let bytes =
            [b"Welcome\n\n".to_vec(), encode(&message), b"content-length:3\nX: y\n\n\"\xff\"".to_vec()].concat();
        let mut stream = &bytes[..];
        assert_eq!(read(&mut stream).unwrap(), Some(message));
        assert_eq!(read(&mut stream).unwrap(), Some(json!("\u{fffd}")));
        assert_eq!(read(&mut stream).unwrap(), None);
    }

    #[test]
    fn half_a_surrogate_pair_is_one_unknown_character() {
        let body = r#""\udce9 \ud83d\udd6f \\udce9""#;
        let message = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        assert_eq!(read(&mut message.as_bytes()).unwrap(), Some(json!("\u{fffd} 🕯 \\udce9")));
    }

    #[test]
    fn what_is_overlong_or_broken_is_refused() {
        let error = |text: &str| read(&mut text.as_bytes()).unwrap_err().to_string();
        assert!(error("Content-Length: 99999999999\r\n\r\n").contains("64 MiB"));
        assert!(error(&"y\n".repeat(9000)).contains("no message in it"));
        assert!(error("Content-Length: 9\r\n\r\n{}").contains("broke off"));
    }
}
