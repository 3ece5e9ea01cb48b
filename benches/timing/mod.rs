//! What the benchmarks share.
#![allow(dead_code, reason = "each benchmark has its own copy of this module")]

use std::time::Instant;

pub const RUNS: usize = 21;

/// Only `work` is timed.
pub fn median_ms<T>(mut prepare: impl FnMut() -> T, mut work: impl FnMut(&mut T)) -> f64 {
    let time = |_| {
        let mut input = prepare();
        time_ms(|| work(&mut input))
    };
    median((0..RUNS).map(time).collect())
}

/// They take turns, so that a machine whose speed drifts favours neither.
pub fn medians_ms_in_turn(runs: usize, rivals: [&dyn Fn(); 2]) -> [f64; 2] {
    let (first, second) = (0..runs).map(|_| rivals.map(time_ms).into()).unzip();
    [median(first), median(second)]
}

fn time_ms(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
