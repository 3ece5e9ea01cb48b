//! What the user should know about requests that have succeeded.
//!
//! Titles, summaries and memories are asked for where nothing can be shown, so notices wait here for the turn loop.

use parking_lot::{Mutex, MutexGuard};

struct Board {
    /// Every notice of this process, so that none is given twice.
    notices: Vec<String>,
    taken: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { notices: Vec::new(), taken: 0 });

fn board() -> MutexGuard<'static, Board> {
    BOARD.lock()
}

pub(super) fn post(notice: String) {
    let mut board = board();
    if !board.notices.contains(&notice) {
        board.notices.push(notice);
    }
}

/// The notices that nobody has taken yet.
pub fn take_notices() -> Vec<String> {
    let mut board = board();
    let new = board.notices[board.taken..].to_vec();
    board.taken = board.notices.len();
    new
}
