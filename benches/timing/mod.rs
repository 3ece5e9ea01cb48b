//! What the benchmarks share.

use std::time::Instant;

pub const RUNS: usize = 21;

/// Only `work` is timed.
pub fn median_ms<T>(mut prepare: impl FnMut() -> T, mut work: impl FnMut(&mut T)) -> f64 {
    let time = |_| {
        let mut input = prepare();
        let started = Instant::now();
        work(&mut input);
        started.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> = (0..RUNS).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}
