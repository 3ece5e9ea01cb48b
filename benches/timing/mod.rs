//! What the benchmarks share.

use std::time::Instant;

pub const RUNS: usize = 21;

/// Only `work` is timed.
#[allow(dead_code, reason = "each benchmark has its own copy of this module")]
pub fn median_ms<T>(prepare: impl FnMut() -> T, work: impl FnMut(&mut T)) -> f64 {
    median_ms_of(RUNS, prepare, work)
}

pub fn median_ms_of<T>(runs: usize, mut prepare: impl FnMut() -> T, mut work: impl FnMut(&mut T)) -> f64 {
    let time = |_| {
        let mut input = prepare();
        let started = Instant::now();
        work(&mut input);
        started.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> = (0..runs).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}
