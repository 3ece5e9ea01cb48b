//! The suffix of a path that picks lines: `:50-80`, `:5+3,40-`, `:raw`, `:7@4001`.

use anyhow::{Result, ensure};

use crate::tools::files::context::FileContext;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    pub raw: bool,
    pub outline: bool,
    /// In order and apart. Empty when no lines were named.
    pub spans: Vec<Span>,
    /// For `:N@B`: how many bytes of the one line to pass over.
    pub offset: Option<usize>,
}

/// Lines counted from 1, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub first: usize,
    pub last: Option<usize>,
}

impl Span {
    fn parse(written: &str) -> Option<Self> {
        let number = |digits: &str| {
            let digits = digits.trim().trim_start_matches(['L', 'l']);
            digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+')).map(|number| number as usize)
        };
        if let Some((first, count)) = written.split_once('+') {
            let first = number(first)?;
            return Some(Self { first, last: Some((first + number(count)?).saturating_sub(1)) });
        }
        let (first, last) = written.split_once("..").or_else(|| written.split_once('-')).unwrap_or((written, ""));
        Some(Self { first: number(first)?, last: if last.is_empty() { None } else { Some(number(last)?) } })
    }

    fn reaches(&self, line: usize) -> bool {
        self.last.is_none_or(|last| line <= last)
    }
}

impl Selector {
    /// Takes the selector off a path or URL. A file that really has such a name is left whole.
    pub fn split<'a>(files: &FileContext, written: &'a str) -> Result<(&'a str, Self)> {
        let mut target = written;
        let mut selector = Self::default();
        while let Some((rest, suffix)) = target.rsplit_once(':')
            && !files.locate(target).exists()
        {
            let is_port = is_web(target) && rest.matches('/').count() < 3;
            if suffix.eq_ignore_ascii_case("raw") && !selector.raw {
                selector.raw = true;
            } else if suffix.eq_ignore_ascii_case("outline") && !selector.outline {
                selector.outline = true;
            } else if is_port || !selector.spans.is_empty() || selector.take_lines(suffix).is_none() {
                break;
            }
            target = rest;
        }
        selector.spans.sort();
        for span in &selector.spans {
            ensure!(span.first > 0, "Lines are numbered from 1. Start the range at :1.");
            ensure!(span.reaches(span.first), "The range in {written} is empty. Write :FIRST-LAST or :FIRST+COUNT.");
        }
        selector.spans.dedup_by(|next, kept| {
            let touches = kept.last.is_some_and(|last| next.first <= last + 1);
            if touches {
                kept.last = next.last.and_then(|last| kept.last.max(Some(last)));
            }
            touches
        });
        Ok((target, selector))
    }

    fn take_lines(&mut self, suffix: &str) -> Option<()> {
        if let Some((line, byte)) = suffix.split_once('@') {
            let first = Span::parse(line)?.first;
            let byte = byte.parse::<usize>().ok()?;
            self.spans = vec![Span { first, last: Some(first) }];
            self.offset = Some(byte.saturating_sub(1));
        } else {
            self.spans = suffix.split(',').map(Span::parse).collect::<Option<_>>()?;
        }
        Some(())
    }

    pub fn includes(&self, line: usize) -> bool {
        self.spans.is_empty() || self.spans.iter().any(|span| span.first <= line && span.reaches(line))
    }
}

pub fn is_web(target: &str) -> bool {
    target.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()))
}
