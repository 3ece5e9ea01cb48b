//! The session's end of a list that the user searches. Searches run one at a time, off the session's thread.

use std::ops::Range;

use anyhow::Result;

use crate::hub::Events;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Dialog, Feed, Response};
use crate::protocol::listing::{Heading, Key, Listing, Page, Search, Signal, Update};

/// A result brings this many rows on each side of its cursor, which fills a screen without another request.
const NEAR: usize = 40;
const MOST_FETCHED: usize = 500;

pub(super) trait Searcher: Send + 'static {
    fn search(&mut self, search: &Search) -> Result<(Listing, Box<dyn Rows>)>;
}

/// The rows of one result, by id. Reading one must be quick.
pub(super) trait Rows: Send {
    fn row(&self, id: usize) -> Choice;
    /// Shown under the list for the row at the cursor.
    fn preview(&self, id: usize) -> String;
}

pub(super) struct Picked<S> {
    pub searcher: S,
    pub search: Search,
    pub key: Key,
    pub id: usize,
}

/// `None` if the user chose nothing.
pub(super) async fn browse<S: Searcher>(
    events: &Events,
    heading: Heading,
    mut searcher: S,
) -> Result<Option<Picked<S>>> {
    let mut search = heading.search.clone();
    let mut question = events.open(Dialog::Browse(heading));
    let mut pressed = None;
    loop {
        let answered = search.clone();
        let wanted = search.clone();
        let found;
        (found, searcher) = tokio::task::spawn_blocking(move || (searcher.search(&wanted), searcher)).await?;
        let (listing, rows) = found?;
        let start = listing.start();
        let near = page(&listing, &*rows, start.saturating_sub(NEAR)..start + NEAR, start);
        question.feed(Feed::List(Update::Found(answered.clone(), listing.clone(), near)));
        // Only the last of several searches that have piled up is worth making.
        while pressed.is_none() && (question.has_news() || (search == answered && !listing.is_partial)) {
            let Some(Response::List(signal)) = question.next().await else { return Ok(None) };
            match signal {
                Signal::Search(next) => search = next,
                Signal::Pressed(key, id) => pressed = Some((key, id)),
                Signal::Fetch { places, selected } => {
                    question.feed(Feed::List(Update::Fetched(page(&listing, &*rows, places, selected))));
                }
            }
        }
        match (pressed, listing.ids.get(start)) {
            (Some((key, Some(id))), _) => return Ok(Some(Picked { searcher, search, key, id })),
            _ if search != answered => {}
            (Some((key, None)), Some(&id)) => return Ok(Some(Picked { searcher, search, key, id })),
            (Some(_), None) if !listing.is_partial => return Ok(None),
            _ => {}
        }
    }
}

fn page(listing: &Listing, rows: &dyn Rows, places: Range<usize>, selected: usize) -> Page {
    let ids = listing.ids.iter().skip(places.start).take(places.len().min(MOST_FETCHED));
    Page {
        rows: ids.map(|&id| (id, rows.row(id))).collect(),
        preview: listing.ids.get(selected).map(|&id| rows.preview(id)),
    }
}
