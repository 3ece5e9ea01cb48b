//! The lines that a driving program writes to stdin.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::sync::mpsc;

use super::stdio::Stdin;

const LINE_LIMIT: usize = 64 << 20;

/// Reads on a thread of its own, so that a program which writes before it reads is never blocked.
pub fn from_stdin() -> mpsc::UnboundedReceiver<Result<String>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let mut stdin = BufReader::new(Stdin);
        loop {
            let mut bytes = Vec::new();
            let Ok(1..) = stdin.by_ref().take(LINE_LIMIT as u64 + 1).read_until(b'\n', &mut bytes) else { return };
            if bytes.len() > LINE_LIMIT && !bytes.ends_with(b"\n") {
                sender.send(Err(anyhow!("A line may be {} MiB. This one is skipped", LINE_LIMIT >> 20))).ok();
                stdin.skip_until(b'\n').ok();
            } else if let Some(line) = decode(&bytes).transpose() {
                sender.send(line).ok();
            }
        }
    });
    receiver
}

/// `None` for a blank line.
fn decode(bytes: &[u8]) -> Result<Option<String>> {
    ensure!(!bytes.contains(&0), "The line holds NUL bytes, as UTF-16 does. Send UTF-8");
    let line = str::from_utf8(bytes).context("The line is not UTF-8")?.trim_start_matches('\u{feff}').trim();
    Ok((!line.is_empty()).then(|| line.into()))
}
