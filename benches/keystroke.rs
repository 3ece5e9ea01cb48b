//! A keystroke and its frame, after one message and after 10,000: `cargo bench --bench keystroke`.

mod timing;

use std::hint::black_box;

use omp::bench::Typist;

use self::timing::{RUNS, median_ms};

const KEYS: usize = 2000;

fn main() {
    let home = tempfile::tempdir().unwrap();
    let [short, long] = [1, 10_000].map(|messages| {
        let mut typist = Typist::after(messages, home.path());
        let work = |(): &mut ()| (0..KEYS / 2).for_each(|_| assert!(black_box(typist.type_and_delete()) > 0));
        median_ms(|| (), work) * 1000.0 / KEYS as f64
    });
    println!(
        "median of {RUNS}: a key takes {short:.1} µs after 1 message, {long:.1} µs after 10,000, {:.2}x",
        long / short
    );
}
