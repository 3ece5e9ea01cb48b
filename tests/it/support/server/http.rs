//! Just enough HTTP/1.1: one request a connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::reply::{Events, Reply};

pub struct Incoming {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub fn read(socket: &TcpStream) -> io::Result<Incoming> {
    let mut reader = BufReader::new(socket);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let header = |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
    let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Incoming { method, path, headers, body: String::from_utf8(body).unwrap_or_default() })
}

fn head(status: u16, content_type: &str, headers: &[(String, String)], framing: &str) -> String {
    let extra: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status} \r\ncontent-type: {content_type}\r\nconnection: close\r\n{extra}{framing}\r\n\r\n")
}

pub fn send(
    socket: &mut TcpStream,
    status: u16,
    content_type: &str,
    headers: &[(String, String)],
    body: &[u8],
) -> io::Result<()> {
    let head = head(status, content_type, headers, &format!("content-length: {}", body.len()));
    socket.write_all(&[head.as_bytes(), body].concat())
}

pub(super) fn stream(socket: &mut TcpStream, reply: &Reply, events: &Events, stopped: &AtomicBool) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.write_all(head(200, "text/event-stream", &reply.headers, "transfer-encoding: chunked").as_bytes())?;
    let end = if reply.cut { events.content_end } else { events.frames.len() };
    let mut write = |frames: &[String]| {
        let mut chunks = frames.iter().flat_map(|frame| frame.as_bytes().chunks(reply.chunk.unwrap_or(usize::MAX)));
        chunks.try_for_each(|chunk| {
            socket.write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
        })
    };
    write(&events.frames[..events.text_end])?;
    while reply.gate.as_ref().is_some_and(|gate| !gate.is_open()) && !stopped.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(2));
    }
    write(&events.frames[events.text_end..end])?;
    socket.write_all(b"0\r\n\r\n")
}
