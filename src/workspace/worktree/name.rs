//! The names of worktrees. Each becomes a folder and a branch, on any system.

use anyhow::{Result, bail};

const LONGEST: usize = 64;
/// `/wt` takes these for its commands.
const COMMANDS: [&str; 4] = ["discard", "leave", "list", "merge"];
const ADJECTIVES: [&str; 16] = [
    "amber", "bold", "brisk", "calm", "clear", "early", "fair", "green", "keen", "mild", "quiet", "rapid", "steady",
    "sunny", "tidy", "warm",
];
const NOUNS: [&str; 16] = [
    "alder", "aspen", "beech", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "olive", "pine",
    "rowan", "spruce", "willow",
];

pub fn check(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let lower = name.to_ascii_lowercase();
    let advice = if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_allowed) {
        "Start with a letter or digit, and use only a-z, A-Z, 0-9, `.`, `_` and `-`".into()
    } else if name.len() > LONGEST {
        format!("Use at most {LONGEST} characters")
    } else if name.contains("..") || name.ends_with('.') || lower.ends_with(".lock") {
        "Git allows no `..` in a branch, and no `.` or `.lock` at its end".into()
    } else if COMMANDS.contains(&&*lower) {
        "It is a command of /wt, so choose another".into()
    } else if is_device(&lower) {
        "Windows keeps it for a device, so choose another".into()
    } else {
        return Ok(());
    };
    bail!("`{name}` cannot name a worktree. {advice}")
}

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    matches!(
        stem.as_bytes(),
        b"aux" | b"con" | b"nul" | b"prn" | [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'1'..=b'9']
    )
}

/// Such as `calm-birch`.
pub fn generate(is_taken: impl Fn(&str) -> bool) -> String {
    let adjective = ADJECTIVES[fastrand::usize(..ADJECTIVES.len())];
    let noun = NOUNS[fastrand::usize(..NOUNS.len())];
    let mut name = format!("{adjective}-{noun}");
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{adjective}-{noun}-{number}");
    }
    name
}
