//! From the screen to a PNG, beside ImageMagick's `import`. Show something on a display, then:
//! `DISPLAY=:9 cargo bench --bench screenshot`.

mod timing;

use std::process::Command;

use self::timing::{RUNS, median_ms};

fn main() {
    let mut take = omp::bench::screenshots().unwrap();
    let (mut our_bytes, mut their_bytes) = (0, 0);
    let ours = median_ms(|| (), |()| our_bytes = take().unwrap());
    let import = |(): &mut ()| {
        let output = Command::new("import").args(["-silent", "-window", "root", "png:-"]).output().unwrap();
        assert!(output.status.success());
        their_bytes = output.stdout.len();
    };
    let theirs = median_ms(|| (), import);
    println!(
        "median of {RUNS}: ours {ours:.1} ms ({our_bytes} bytes), import {theirs:.1} ms ({their_bytes} bytes), {:.1}x faster",
        theirs / ours
    );
}
