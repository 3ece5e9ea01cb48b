//! What `ps` and `pkill -f` see of our own command line.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Once;

/// The place of `arg_start` in `/proc/self/stat`, counted from the field after the program's name.
const START_FIELD: usize = 45;

/// Blanks each argument of several words. After `omp -p "restart uvicorn"`, `pkill -f uvicorn` would end us too.
pub fn hide_prompts() {
    static DONE: Once = Once::new();
    // Where `/proc` does not allow it, the command line stays as it is.
    DONE.call_once(|| _ = blank_sentences());
}

fn blank_sentences() -> Option<()> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let (_, fields) = stat.rsplit_once(')')?;
    let mut address: u64 = fields.split_whitespace().nth(START_FIELD)?.parse().ok()?;
    let line = fs::read("/proc/self/cmdline").ok()?;
    let memory = File::options().write(true).open("/proc/self/mem").ok()?;
    for (index, argument) in line.split(|&byte| byte == 0).enumerate() {
        if index > 0 && argument.iter().any(u8::is_ascii_whitespace) {
            memory.write_all_at(&vec![b' '; argument.len()], address).ok()?;
        }
        address += argument.len() as u64 + 1;
    }
    Some(())
}
