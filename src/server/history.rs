//! Reading the journal back for a client, from the leaf to the first message.

use crate::conversation::tokens;
use crate::protocol::history::{Bookmark, Page};
use crate::protocol::snapshot::without_images;
use crate::runtime::Recorder;

const PAGE_MESSAGES: usize = 200;
/// About 1 MB.
const PAGE_TOKENS: u64 = 1 << 18;

/// `recorder` is `None` while no session is open. This blocks.
pub fn page(recorder: Option<&Recorder>, asked: Bookmark) -> Page {
    let mut page = Page { asked, messages: Vec::new(), earlier: None };
    let Some(recorder) = recorder else { return page };
    let end = match asked {
        Bookmark::End => u32::MAX,
        Bookmark::Before(position) => position,
    };
    let branch = recorder.session().branch();
    let mut size = 0;
    for position in branch.iter().rev().filter(|&position| position < end) {
        // The session is locked for one entry at a time, since a run may be writing to it.
        let Some(message) = recorder.session().shown_at(position) else { continue };
        let message = without_images(&message);
        let needs_its_call = message.as_result().is_some();
        size += tokens::of_message(&message);
        page.messages.push(message);
        if !needs_its_call && (page.messages.len() >= PAGE_MESSAGES || size >= PAGE_TOKENS) {
            page.earlier = Some(Bookmark::Before(position));
            break;
        }
    }
    page.messages.reverse();
    page
}
