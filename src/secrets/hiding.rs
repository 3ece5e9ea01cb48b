//! Running every detector over a text, and replacing what they find.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use aho_corasick::AhoCorasick;

use super::shapes::{SHAPES, Shape};
use super::{assignments, pem, placeholder, state};

/// How a secret is shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Cover {
    /// A placeholder with this name, which file tools turn back.
    Named(Arc<str>),
    /// `mode: replace` in `secrets.yml`, perhaps with a text of the user's.
    OneWay(Option<Arc<str>>),
}

#[derive(Debug)]
pub struct Span {
    pub range: Range<usize>,
    pub cover: Cover,
}

impl Span {
    pub fn named(range: Range<usize>, name: &str) -> Self {
        Self { range, cover: Cover::Named(name.into()) }
    }
}

#[derive(Clone, Copy)]
enum Detector {
    PrivateKey,
    EncodedPrivateKey,
    Assignment,
    UrlPassword,
    Shape(&'static Shape),
}

/// One pass finds the words that call for a closer look, so most text meets no regex.
static KEYWORDS: LazyLock<(AhoCorasick, Vec<Detector>)> = LazyLock::new(|| {
    let mut all = vec![
        (pem::KEYWORD, Detector::PrivateKey),
        (pem::ENCODED_KEYWORD, Detector::EncodedPrivateKey),
        ("://", Detector::UrlPassword),
    ];
    all.extend(assignments::KEYWORDS.iter().map(|word| (*word, Detector::Assignment)));
    all.extend(SHAPES.iter().flat_map(|shape| shape.keywords().map(move |word| (word, Detector::Shape(shape)))));
    let (words, detectors): (Vec<_>, _) = all.into_iter().unzip();
    (AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("they are few"), detectors)
});

/// `stand_in` is given each secret. No secret spans lines, so lines keep their numbers.
pub fn replace<'a>(text: &'a str, stand_in: impl Fn(&str, &Cover) -> String) -> Cow<'a, str> {
    let mut result = String::new();
    let mut done = 0;
    for gap in placeholder::gaps(text) {
        for Span { range, cover } in merged(find(&text[gap.clone()])) {
            let range = gap.start + range.start..gap.start + range.end;
            result.push_str(&text[done..range.start]);
            for line in text[range.clone()].split_inclusive('\n') {
                let secret = line.trim_end_matches(['\r', '\n']);
                result.extend((!secret.is_empty()).then(|| stand_in(secret, &cover)));
                result.push_str(&line[secret.len()..]);
            }
            done = range.end;
        }
    }
    if done == 0 { text.into() } else { (result + &text[done..]).into() }
}

/// What the user has listed comes first, and then what is known by name, so that those name a secret found twice.
pub fn find(text: &str) -> Vec<Span> {
    detect(text, state().known.find(text), |_| true)
}

/// Whether it holds a private key or a vendor's token, which are secrets whatever stands around them.
pub fn has_key(text: &str) -> bool {
    !detect(text, Vec::new(), |detector| !matches!(detector, Detector::Assignment | Detector::UrlPassword)).is_empty()
}

/// Whether it holds a value that is known to be secret, as from a `.env`.
pub fn has_known(text: &str) -> bool {
    !state().known.find(text).is_empty()
}

fn detect(text: &str, mut spans: Vec<Span>, is_wanted: impl Fn(Detector) -> bool) -> Vec<Span> {
    let (keywords, detectors) = &*KEYWORDS;
    // How far each detector has looked, which keeps a text full of keywords from being read many times.
    let mut reached = Vec::new();
    for hit in keywords.find_overlapping_iter(text) {
        reached.resize(detectors.len(), 0);
        let reached = &mut reached[hit.pattern()];
        if hit.start() >= *reached && is_wanted(detectors[hit.pattern()]) {
            *reached = match detectors[hit.pattern()] {
                Detector::PrivateKey => pem::find(text, hit.range(), &mut spans),
                Detector::EncodedPrivateKey => pem::find_encoded(text, hit.range(), &mut spans),
                Detector::Assignment => assignments::find(text, hit.range(), &mut spans),
                Detector::UrlPassword => assignments::find_in_url(text, hit.end(), &mut spans),
                Detector::Shape(shape) => shape.find(text, hit.range(), *reached, &mut spans),
            };
        }
    }
    spans
}

/// In order, with those that overlap made one.
fn merged(spans: Vec<Span>) -> Vec<Span> {
    let mut ranked: Vec<_> = spans.into_iter().enumerate().filter(|(_, span)| !span.range.is_empty()).collect();
    ranked.sort_by_key(|(_, span)| (span.range.start, Reverse(span.range.end)));
    let mut merged: Vec<(usize, Span)> = Vec::new();
    for (rank, span) in ranked {
        match merged.last_mut().filter(|(_, last)| span.range.start < last.range.end) {
            Some((last_rank, last)) => {
                last.range.end = last.range.end.max(span.range.end);
                let weight = |cover: &Cover, rank: usize| (matches!(cover, Cover::OneWay(_)), Reverse(rank));
                if weight(&span.cover, rank) > weight(&last.cover, *last_rank) {
                    *last_rank = rank;
                    last.cover = span.cover;
                }
            }
            None => merged.push((rank, span)),
        }
    }
    merged.into_iter().map(|(_, span)| span).collect()
}
