//! What the panels share: a list that a headless run prints instead, and columns of text.

use unicode_width::UnicodeWidthStr;

use crate::protocol::dialog::{Choice, Document, Picker};
use crate::protocol::event::Event;
use crate::runtime::Host;

pub(super) async fn pick(host: &Host, title: &str, choices: Vec<Choice>, current: Option<usize>) -> Option<usize> {
    offer(host, Picker { title: title.into(), choices, current, cursor: None }).await
}

/// With nobody to choose, prints the list.
pub(super) async fn offer(host: &Host, picker: Picker) -> Option<usize> {
    if host.options.interactive {
        return host.events.ask(|answer| Event::Pick(picker, answer)).await;
    }
    let row = |(index, Choice { label, description })| {
        vec![format!("{} {label}", if picker.current == Some(index) { '*' } else { ' ' }), description]
    };
    super::show(&host.events, columns(&picker.choices.into_iter().enumerate().map(row).collect::<Vec<_>>(), false));
    None
}

pub(super) async fn read(host: &Host, title: &str, text: String) {
    host.events.ask(|answer| Event::Read(Document { title: title.into(), text, ..Document::default() }, answer)).await;
}

/// With `figures`, every column but the first is set to the right.
pub(super) fn columns(rows: &[Vec<String>], figures: bool) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if figures && column > 0 { padding + cell } else { format!("{cell}{padding}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
