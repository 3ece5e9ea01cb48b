//! How a receipt and a verdict look.

use super::layout::{Lines, hang};
use super::theme::Ink;
use crate::protocol::receipt::{Receipt, Tone, Verdict};

pub fn draw(receipt: &Receipt, width: usize) -> Lines {
    let row = |(tone, text): (Tone, String)| {
        let ink = match tone {
            Tone::Plain => Ink::Dim,
            Tone::Good => Ink::Success,
            Tone::Doubtful => Ink::Warning,
            Tone::Bad => Ink::Error,
        };
        indented(&text, ink, width)
    };
    receipt.lines().into_iter().flat_map(row).collect()
}

pub fn verdict(verdict: &Verdict, width: usize) -> Lines {
    let (headline, rest) = verdict.text.split_once('\n').unwrap_or((&verdict.text, ""));
    let mark = if verdict.success { Ink::Success.span("✓ ") } else { Ink::Warning.span("! ") };
    let mut rows = hang(mark, headline, Ink::Strong, width);
    rows.extend(rest.lines().flat_map(|line| indented(line, Ink::Dim, width)));
    rows
}

/// A line that wraps keeps its indent.
fn indented(line: &str, ink: Ink, width: usize) -> Lines {
    let text = line.trim_start_matches(' ');
    hang(" ".repeat(line.len() - text.len()).into(), text, ink, width)
}
