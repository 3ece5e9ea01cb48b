//! Drawing one message by itself, for a panel.

use tokio::time::Instant;

use super::Transcript;
use crate::base::dirs::Dirs;
use crate::conversation::message::{Message, ToolCall};
use crate::frontends::tui::cards::Extent;
use crate::frontends::tui::extension::card::Painter;
use crate::frontends::tui::highlight::{Row, ready};

#[derive(Clone)]
pub struct Excerpts {
    pub dirs: Dirs,
    pub painter: Painter,
}

impl Excerpts {
    /// `call` is the one that a result answers. Reasoning is shown even where the transcript hides it.
    pub fn draw(&self, message: &Message, call: Option<&ToolCall>, extent: Extent, width: usize) -> Vec<Row> {
        let painter = self.painter.clone();
        let mut alone = Transcript { extent, painter, ..Transcript::new(self.dirs.clone(), false, width) };
        alone.calls.names_every_call = true;
        alone.expect(call);
        alone.message(message);
        alone.settle();
        alone.finished
    }

    /// The same, as it looks without extensions.
    pub fn plain(&self) -> Self {
        Self { dirs: self.dirs.clone(), painter: Painter::default() }
    }
}

impl Transcript {
    pub fn excerpts(&self) -> Excerpts {
        Excerpts { dirs: self.dirs.clone(), painter: self.painter.clone() }
    }

    /// What is not in the journal yet: the reply that is arriving, and the calls that run.
    pub fn under_way(&self, now: Instant) -> Vec<Row> {
        let reply = Message::Assistant(self.arriving.so_far());
        let text = self.excerpts().plain().draw(&reply, None, Extent::Whole, self.width);
        let cards = self.running_cards(now).into_iter().skip_while(|row| text.is_empty() && row.spans.is_empty());
        let cards = ready(cards.collect());
        [text, cards].concat()
    }
}
