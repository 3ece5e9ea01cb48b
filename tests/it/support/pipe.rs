//! An `omp` that is spoken to in lines of JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use super::home::Home;

pub struct Pipe {
    omp: Child,
    lines: mpsc::Receiver<String>,
    /// Everything read so far.
    pub seen: Vec<Value>,
}

impl Pipe {
    pub fn open(home: &Home, args: &[&str]) -> Self {
        Self::of(&mut home.command(args))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut omp = command.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let ((sender, lines), stdout) = (mpsc::channel(), BufReader::new(omp.stdout.take().unwrap()));
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { omp, lines, seen: Vec::new() }
    }

    pub fn pid(&self) -> u32 {
        self.omp.id()
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.omp.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn send(&mut self, frame: Value) {
        self.write(format!("{frame}\n"));
    }

    /// Reads up to the next frame that holds all of `pattern`.
    #[track_caller]
    pub fn until(&mut self, pattern: Value) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(Duration::from_secs(60)) else {
                let last: Vec<_> =
                    self.seen.iter().rev().take(8).map(|frame| format!("{:.600}", frame.to_string())).collect();
                panic!("no {pattern}; the last frames, newest first:\n{}", last.join("\n"));
            };
            let frame: Value = serde_json::from_str(&line).unwrap();
            self.seen.push(frame.clone());
            if holds(&frame, &pattern) {
                return frame;
            }
        }
    }

    pub fn all(&self, pattern: Value) -> Vec<&Value> {
        self.seen.iter().filter(|frame| holds(frame, &pattern)).collect()
    }

    /// Closes stdin, and returns the exit code.
    pub fn close(&mut self) -> Option<i32> {
        self.omp.stdin = None;
        while let Ok(line) = self.lines.recv_timeout(Duration::from_secs(60)) {
            self.seen.push(serde_json::from_str(&line).unwrap());
        }
        super::home::wait_until("omp exits", || self.omp.try_wait().unwrap().is_some());
        self.omp.wait().unwrap().code()
    }
}

/// An object may have more fields than its pattern.
fn holds(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, field)| holds(&value[name], field)),
        (Value::Array(items), Value::Array(patterns)) => {
            items.len() == patterns.len() && items.iter().zip(patterns).all(|(item, pattern)| holds(item, pattern))
        }
        _ => value == pattern,
    }
}

#[track_caller]
pub fn assert_holds(value: &Value, pattern: Value) {
    assert!(holds(value, &pattern), "{pattern} is not in {:.3000}", value.to_string());
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.omp.kill().and_then(|()| self.omp.wait()).ok();
    }
}
