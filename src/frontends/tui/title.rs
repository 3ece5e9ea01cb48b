//! The title of the terminal's window.

use super::layout::visible;
use crate::base::text::head;

const LONGEST: usize = 256;
const SAVE: &str = "\x1b[22;2t";
const RESTORE: &str = "\x1b[23;2t";

#[derive(Default)]
pub struct WindowTitle {
    written: String,
}

impl WindowTitle {
    /// What to write to the terminal, which is usually nothing. Without a title, the window gets its own back.
    pub fn change_to(&mut self, title: String) -> String {
        let earlier = std::mem::replace(&mut self.written, title);
        match &*self.written {
            title if title == earlier => String::new(),
            "" => RESTORE.into(),
            title => {
                let save = if earlier.is_empty() { SAVE } else { "" };
                format!("{save}\x1b]2;{}\x07", visible(head(title, LONGEST)))
            }
        }
    }
}
