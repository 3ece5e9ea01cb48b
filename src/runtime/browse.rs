//! The session's end of a list that the user searches. Searches run one at a time, off the interface's thread.

use anyhow::Result;
use tokio::sync::{mpsc, watch};

use crate::hub::Events;
use crate::protocol::event::Event;
use crate::protocol::listing::{Feed, Heading, Key, Listing, Search, Signal};

pub(super) trait Searcher: Send + 'static {
    fn search(&mut self, search: &Search) -> Result<Listing>;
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
    let (sender, mut signals) = mpsc::unbounded_channel();
    let (results, receiver) = watch::channel(None);
    let mut search = heading.search.clone();
    events.send(Event::Browse(Feed { heading, signals: sender, results: receiver }));
    let mut pressed = None;
    loop {
        let (wanted, listing);
        wanted = search.clone();
        (searcher, listing) = tokio::task::spawn_blocking(move || {
            let listing = searcher.search(&wanted);
            listing.map(|listing| (searcher, listing))
        })
        .await??;
        let (answered, is_partial) = (search.clone(), listing.is_partial);
        let first = listing.cursor.filter(|id| listing.ids.contains(id)).or(listing.ids.first().copied());
        results.send_replace(Some((search.clone(), listing)));
        events.send(Event::Listed);

        // Only the last of several searches that have piled up is worth making.
        while pressed.is_none() && (!signals.is_empty() || signals.is_closed() || (search == answered && !is_partial)) {
            match signals.recv().await {
                Some(Signal::Search(next)) => search = next,
                Some(Signal::Pressed(key, id)) => pressed = Some((key, id)),
                None => return Ok(None),
            }
        }
        match (pressed, first) {
            (Some((key, Some(id))), _) => return Ok(Some(Picked { searcher, search, key, id })),
            _ if search != answered => {}
            (Some((key, None)), Some(id)) => return Ok(Some(Picked { searcher, search, key, id })),
            (Some(_), None) if !is_partial => return Ok(None),
            _ => {}
        }
    }
}
