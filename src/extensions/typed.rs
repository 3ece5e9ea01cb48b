//! What the user has typed into modules' dialogs. A module may pass it on in a tool's result, or as its reason for
//! blocking a call, and there it counts as the user's own words.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::conversation::message::{ToolResult, UserWords};

#[derive(Clone, Default)]
pub struct TypedAnswers(Arc<Mutex<Vec<UserWords>>>);

impl TypedAnswers {
    pub fn add(&self, words: UserWords) {
        self.waiting().push(words);
    }

    /// A dialog does not say which call it is for, so an answer goes to the first result that repeats it.
    pub fn attach_to(&self, result: &mut ToolResult) {
        let repeated: Vec<_> = self.waiting().extract_if(.., |words| result.passes_on(&words.answer)).collect();
        result.user_words.extend(repeated);
    }

    /// Forgets the answers that no result has repeated, so that a later one cannot seem to by chance.
    pub fn clear(&self) {
        self.waiting().clear();
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<UserWords>> {
        self.0.lock()
    }
}
