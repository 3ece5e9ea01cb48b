//! Server-sent events, reduced to their data: every API here names the event inside it.

use std::mem::take;

/// The largest event, far above a final event that repeats a whole reply.
pub const EVENT_LIMIT: usize = 32 << 20;

#[derive(Debug, PartialEq)]
pub struct TooLarge;

#[derive(Default)]
pub struct Parser {
    /// Bytes, since a chunk can end inside a character.
    line: Vec<u8>,
    /// The event's data lines so far, each with a newline.
    data: String,
    after_cr: bool,
    past_first_line: bool,
    takes_json_lines: bool,
}

impl Parser {
    /// Also takes a line that is a bare JSON object for an event, which is how Ollama streams.
    pub fn of_json_lines() -> Self {
        Self { takes_json_lines: true, ..Self::default() }
    }

    /// The data of each event that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8]) -> Result<Vec<String>, TooLarge> {
        let mut events = Vec::new();
        while let Some(&first) = chunk.first() {
            if take(&mut self.after_cr) && first == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', chunk);
            let text = &chunk[..end.unwrap_or(chunk.len())];
            if self.data.len() + self.line.len() + text.len() > EVENT_LIMIT {
                return Err(TooLarge);
            }
            self.line.extend_from_slice(text);
            let Some(end) = end else { break };
            self.after_cr = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
            events.extend(self.end_line());
        }
        Ok(events)
    }

    /// A last event that no blank line followed.
    pub fn finish(&mut self) -> Option<String> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.line);
        let line = if self.past_first_line { &text } else { text.trim_start_matches('\u{feff}') };
        let is_json = self.takes_json_lines && line.starts_with('{');
        let ends_event = line.is_empty() || is_json;
        if is_json {
            self.data.push_str(line);
            self.data.push('\n');
        } else if let ("data", value) = line.split_once(':').unwrap_or((line, "")) {
            self.data.push_str(value.strip_prefix(' ').unwrap_or(value));
            self.data.push('\n');
        }
        self.past_first_line = true;
        self.line.clear();
        (ends_event && self.data.pop().is_some()).then(|| take(&mut self.data))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(bytes: &[u8], sizes: &[usize]) -> Vec<String> {
        let mut parser = Parser::default();
        let mut events = Vec::new();
        let mut rest = bytes;
        for size in sizes.iter().cycle() {
            let (chunk, later) = rest.split_at(rest.len().min(*size));
            events.extend(parser.feed(chunk).unwrap());
            rest = later;
            if rest.is_empty() {
                break;
            }
        }
        events.extend(parser.finish());
        events
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn events_survive_any_framing_and_chunking(
            events in prop::collection::vec("[a界🙂 :\n]{0,8}", 1..6),
            newline in prop::sample::select(vec!["\n", "\r", "\r\n"]),
            noise in prop::sample::select(vec!["", ": ping\n", "event: a\nevent: b\n", "unknown\n", "\nid: 1\n\n"]),
            bom in prop::sample::select(vec!["", "\u{feff}"]),
            missing_newlines in 0..=2usize,
            sizes in prop::collection::vec(1..9usize, 1..5),
        ) {
            let frame = |event: &String| format!("{noise}data: {}\n\n", event.replace('\n', "\ndata: "));
            let stream: String = events.iter().map(frame).collect();
            let stream = format!("{bom}{}", stream[..stream.len() - missing_newlines].replace('\n', newline));
            prop_assert_eq!(parse(stream.as_bytes(), &sizes), events);
        }

        #[test]
        fn chunking_never_changes_what_arbitrary_bytes_mean(
            pieces in prop::collection::vec(
                prop::sample::select(vec![&b"data"[..], b":", b" ", b"\r", b"\n", b"\xe7", b"\x95\x8c", b"\xef\xbb\xbf"]),
                0..40,
            ),
            sizes in prop::collection::vec(1..5usize, 1..5),
        ) {
            prop_assert_eq!(parse(&pieces.concat(), &sizes), parse(&pieces.concat(), &[usize::MAX]));
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        for ending in ["", "\n"] {
            let mut parser = Parser::default();
            let chunk = format!("data: {}{ending}", "x".repeat(EVENT_LIMIT / 2));
            assert_eq!(parser.feed(chunk.as_bytes()), Ok(vec![]));
            assert_eq!(parser.feed(chunk.as_bytes()), Err(TooLarge));
        }
    }
}
