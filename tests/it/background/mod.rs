//! Sessions that outlive their terminal.

mod clients;
mod ending;
mod leaving;
mod scripts;
mod socket;
mod worktrees;

use crate::support::home::Home;
use crate::support::terminal::Terminal;

const ASKING: &str = "--approval-mode=always-ask";
/// It runs until the test makes the file `go`.
const WAITING_COMMAND: &str = "echo began; until [ -e go ]; do sleep 0.05; done; echo lamp-$((6 * 7))";

fn attach(home: &Home, id: &str) -> Terminal {
    Terminal::open(home, &["attach", id])
}
