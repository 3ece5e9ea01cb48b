//! Kills, full disks, long runs and outsize input. These are the quick forms; `tests/harden` runs the long ones.

mod disk;
mod kills;
pub mod limits;
mod soak;
mod stuck;

/// The value of `variable`, or else `quick`.
fn rounds(variable: &str, quick: u64) -> u64 {
    std::env::var(variable).map_or(quick, |rounds| rounds.parse().unwrap())
}
