//! Entries of the transcript that an extension draws. A printed row cannot be changed, so they wait for its answer.

use super::{ansi, next_ticket};
use crate::frontends::tui::cards::Extent;
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::layout::Lines;
use crate::hub::Requester;
use crate::protocol::op::Op;
use crate::protocol::surface::{DrawRequest, Drawing, Offer, Signal, Subject};

const BODY_LINES: usize = 80;

#[derive(Clone, Default)]
pub struct Painter {
    /// `None` while no extensions are loaded.
    pub session: Option<Requester>,
    pub offer: Offer,
}

impl Painter {
    pub fn draws_note(&self, kind: &str) -> bool {
        self.offer.notes.iter().any(|own| own == kind)
    }

    pub fn draws_tool(&self, name: &str) -> bool {
        self.offer.tools.iter().any(|own| own == name)
    }

    /// `own` is how it looks without the extension.
    pub fn order(&self, subject: Subject, own: Lines, extent: Extent, width: usize) -> Card {
        let has_title = matches!(subject, Subject::Tool { .. });
        let mut card = Card { ticket: next_ticket(), own, has_title, extent, drawing: None };
        self.repeat(&mut card, subject, width);
        card
    }

    /// The card keeps its last drawing until the next arrives.
    pub fn repeat(&self, card: &mut Card, subject: Subject, width: usize) {
        let request = DrawRequest { subject, width, expanded: card.extent == Extent::Whole };
        match &self.session {
            Some(session) => session.send(Op::Surface(Signal::Draw(card.ticket, request.into()))),
            None => card.drawing = Some(Drawing::default()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    ticket: u64,
    own: Lines,
    has_title: bool,
    extent: Extent,
    drawing: Option<Drawing>,
}

impl Card {
    pub fn receive(&mut self, ticket: u64, drawing: &Drawing) {
        if ticket == self.ticket {
            self.drawing = Some(drawing.clone());
        }
    }

    /// `own`, with the parts that the extension has drawn in their place. A title keeps its mark.
    pub fn dress(&self, mut own: Lines) -> Lines {
        let Some(Drawing { title, body }) = &self.drawing else { return own };
        let rows = |rows: &Vec<String>| self.extent.first_lines(ansi::view(rows).rows.into_iter(), BODY_LINES);
        let own_body = own.split_off(usize::from(self.has_title));
        if let Some(mut title) = title.as_ref().map(rows).filter(|title| !title.is_empty()) {
            let mut mark = own.first().and_then(|line| line.spans.first()).cloned();
            for row in &mut title {
                row.spans.splice(..0, [mark.take().unwrap_or(" ".into()), " ".into()]);
            }
            own = title;
        }
        own.extend(body.as_ref().map_or(own_body, rows));
        own
    }
}

/// Gives the drawing to its card, if that is among `rows`.
pub fn deliver(rows: &mut [Row], ticket: u64, drawing: &Drawing) {
    for row in rows {
        if let Row::Card(card) = row {
            card.receive(ticket, drawing);
        }
    }
}

pub fn is_awaited(row: &Row) -> bool {
    matches!(row, Row::Card(card) if card.drawing.is_none())
}

/// Each card as its rows. One that is still awaited gets its usual look.
pub fn spread(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let mut spread = Vec::new();
    for row in rows {
        match row {
            Row::Card(mut card) => {
                let own = std::mem::take(&mut card.own);
                spread.extend(card.dress(own).into_iter().map(Row::Ready));
            }
            row => spread.push(row),
        }
    }
    spread
}
