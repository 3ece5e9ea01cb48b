//! Seeded fuzzing for the parsers that we wrote. `OMP_FUZZ_ROUNDS` makes a run longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use regex::bytes::Regex;

const QUICK_ROUNDS: u64 = 100;
const ODD_NUMBERS: [&str; 9] =
    ["0", "1", "-1", "4294967295", "4294967296", "9223372036854775807", "18446744073709551615", "1e308", "0.5"];
const ODD_VALUES: [&str; 7] = ["null", "true", "[]", "{}", "\"\"", "[null]", "\"界\\u0000\""];
const ODD_BYTES: [&[u8]; 12] = [
    b"\0",
    b"\xff",
    b"\xe7\x95",
    b"\r",
    b"\n",
    b"\t",
    b"\x1b[",
    "\u{feff}".as_bytes(),
    "界".as_bytes(),
    "İ".as_bytes(),
    "\u{a0}".as_bytes(),
    "👩\u{200d}🚀".as_bytes(),
];

/// Gives `check` the samples with a few of their words changed. It fails by a panic.
pub fn run(samples: &[&str], mut check: impl FnMut(&[u8])) {
    let rounds = std::env::var("OMP_FUZZ_ROUNDS").map_or(QUICK_ROUNDS, |rounds| rounds.parse().unwrap());
    let word = Regex::new(r#"(?s)"(\\.|[^"\\\n])*"|\d+|\w+|."#).unwrap();
    let words_of = |sample| word.find_iter(str::as_bytes(sample)).map(|found| found.as_bytes()).collect::<Vec<_>>();
    let samples: Vec<_> = samples.iter().copied().map(words_of).collect();
    let pool = samples.concat();
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let mut words = rng.choice(&samples).unwrap().clone();
        for _ in 0..rng.usize(1..8) {
            mutate(&mut words, &pool, &mut rng);
        }
        let input = words.concat();
        let survives = catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok();
        assert!(survives, "seed {seed}: {:.4000}", input.escape_ascii().to_string());
    }
}

/// Most changes keep the syntax whole, or the input would never get past it.
fn mutate<'a>(words: &mut Vec<&'a [u8]>, pool: &[&'a [u8]], rng: &mut Rng) {
    let pick = |list: &[&'static str], rng: &mut Rng| rng.choice(list).unwrap().as_bytes();
    let start = rng.usize(..=words.len());
    let span = start..words.len().min(start + rng.usize(1..12));
    let next = |words: &[&[u8]], fits: fn(u8) -> bool| (start..words.len()).find(|&at| fits(words[at][0]));
    let line_start =
        |words: &[&[u8]], at: usize| words[..at].iter().rposition(|it| *it == b"\n").map_or(0, |it| it + 1);
    let number = next(words, |it| it.is_ascii_digit());
    let value = next(words, |it| it == b'"' || it.is_ascii_digit());
    match (rng.u8(..16), number, value) {
        (0..3, Some(at), _) => words[at] = pick(&ODD_NUMBERS, rng),
        (3..5, _, Some(at)) => words[at] = pick(&ODD_VALUES, rng),
        (5..9, ..) if let Some(word) = words.get_mut(start) => {
            let class = |word: &[u8]| (word[0] == b'"', word[0].is_ascii_digit(), word[0].is_ascii_alphabetic());
            let alike = (0..64).map(|_| *rng.choice(pool).unwrap()).find(|other| class(other) == class(word));
            *word = alike.unwrap_or(word);
        }
        (9..11, ..) => {
            let end = words[start..].iter().position(|it| *it == b"\n").map_or(words.len(), |at| start + at + 1);
            let line = line_start(words, start)..end;
            let moved: Vec<_> = if rng.bool() { words.drain(line).collect() } else { words[line].to_vec() };
            let at = line_start(words, rng.usize(..=words.len()));
            words.splice(at..at, moved);
        }
        (11, ..) => drop(words.drain(span)),
        (12, ..) => words.insert(start, *rng.choice(&ODD_BYTES).unwrap()),
        // Deep nesting and long lists, which show recursion and quadratic work.
        (13, ..) if rng.u8(..8) == 0 => {
            let repeated = words[span].repeat(rng.usize(..3000));
            words.splice(start..start, repeated);
        }
        _ => words.insert(start, *rng.choice(pool).unwrap()),
    }
}
