//! Tokens that are known by their form. `scripts/shapes.py` makes the table.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::hiding::Span;
use super::signs;

/// Looser than the table's, since vendors change the length of their tokens more often than the prefix.
const OWN: &str = "api-key\tsk-,sk_,gsk_,xai-,csk-,nvapi-,tvly-,ghp_,gho_,ghs_,ghu_,github_pat_,glpat-,whsec_,ya29.\t\
    \\b((?:(?:sk|xai|csk|nvapi|tvly|glpat)-|(?:sk|gsk|gh[posu]|github_pat|whsec)_|ya29\\.)[\\w-]{16,})\n\
    bearer-token\tbearer \t(?i)\\bbearer +([\\w.~+/-]{16,}=*)\n\
    basic-auth\tbasic \t(?i)\\bauthorization[\"']?[:=, ]+[\"']?basic +([a-z0-9+/]{12,}=*)\n\
    docker-config\teyjhdxrocyi6\t\\b(eyJhdXRocyI6[A-Za-z0-9+/]{32,}=*)\n\
    jwt\t.eyj\t\\b(eyJ[\\w-]{10,}\\.eyJ[\\w-]{10,}(?:\\.[\\w-]*)?)\n";
/// No token in the table is shorter.
const SHORTEST: usize = 16;
/// How far before its keyword a match may begin.
const LONGEST_LEAD: usize = 4096;

pub static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let rows = |table: &'static str, is_loose| table.lines().map(move |row| Shape::of(row, is_loose));
    rows(include_str!("shapes.tsv"), false).chain(rows(OWN, true)).collect()
});

pub struct Shape {
    name: &'static str,
    keywords: &'static str,
    pattern: &'static str,
    /// Its pattern fits words too, so a match must also look like a token.
    is_loose: bool,
    /// Most are never needed.
    compiled: OnceLock<Regex>,
}

impl Shape {
    fn of(row: &'static str, is_loose: bool) -> Self {
        let mut columns = row.splitn(3, '\t');
        let mut next = || columns.next().expect("a row has three columns");
        Self { name: next(), keywords: next(), pattern: next(), is_loose, compiled: OnceLock::new() }
    }

    pub fn keywords(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.keywords.split(',')
    }

    pub fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| RegexBuilder::new(self.pattern).unicode(false).build().expect("it is valid"))
    }

    /// Looks at the line of `keyword`, no further back than `reached`. Returns how far it has looked.
    pub fn find(&self, text: &str, keyword: Range<usize>, reached: usize, spans: &mut Vec<Span>) -> usize {
        let bytes = text.as_bytes();
        let is_in_token = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.+/=~".contains(byte);
        let after: Vec<_> = bytes[keyword.end..].iter().take_while(is_in_token).take(4 * SHORTEST).copied().collect();
        let before = bytes[..keyword.start].iter().rev().take_while(is_in_token).take(SHORTEST).count();
        let is_telling = after.is_empty()
            || after.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
            || after.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= SHORTEST);
        if before + keyword.len() + after.len() < SHORTEST || !is_telling {
            return reached;
        }
        let earliest = keyword.start.saturating_sub(LONGEST_LEAD).max(reached);
        let start = memchr::memrchr(b'\n', &bytes[earliest..keyword.start]).map_or(earliest, |at| earliest + at + 1);
        let end = memchr::memchr(b'\n', &bytes[keyword.end..]).map_or(bytes.len(), |at| keyword.end + at);
        for found in self.regex().captures_iter(&bytes[start..end]) {
            let token = found.get(1).unwrap_or_else(|| found.get_match());
            let range = start + token.start()..start + token.end();
            if text.get(range.clone()).is_some_and(|token| self.accepts(token)) {
                spans.push(Span::named(range, self.name));
            }
        }
        end
    }

    fn accepts(&self, token: &str) -> bool {
        let has_digit = |run: &str| run.contains(|letter: char| letter.is_ascii_digit());
        let is_no_word = |run: &str| run.len() >= 24 || (run.len() >= 12 && has_digit(run));
        let is_token = || {
            signs::looks_random(token) || token.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_no_word)
        };
        !signs::is_stand_in(token) && (!self.is_loose || is_token())
    }
}
