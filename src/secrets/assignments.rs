//! Secrets that only their place in a text gives away: after a telling name, or as the password of a URL.
//!
//! Source code is full of both, so these err towards leaving text alone.

use std::ops::Range;

use super::hiding::Span;
use super::signs::{self, Reach};

pub const KEYWORDS: &[&str] =
    &["passw", "secret", "token", "_key", "-key", "apikey", "_pass", "_pwd", "_auth", "\"auth\""];
/// Before `key`, these make it one that opens something.
const KINDS_OF_KEY: [&str; 8] = ["access", "api", "encryption", "license", "master", "private", "secret", "signing"];
const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 4096;

/// Returns how far it has looked.
pub fn find(text: &str, keyword: Range<usize>, spans: &mut Vec<Span>) -> usize {
    let bytes = text.as_bytes();
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let start = keyword.start - bytes[..keyword.start].iter().rev().take_while(is_in_name).take(LONGEST_NAME).count();
    let end = keyword.end + bytes[keyword.end..].iter().take_while(is_in_name).take(LONGEST_NAME).count();
    let name = text[start..end].trim_matches(['"', '-']);

    let after_name = text[end..].trim_start_matches(['"', '\'']).trim_start_matches([' ', '\t']);
    let Some(after_sign) = ["=>", ":=", "=", ":"].iter().find_map(|sign| after_name.strip_prefix(sign)) else {
        return end;
    };
    let rest = after_sign.trim_start_matches([' ', '\t']);
    let quote = rest.chars().next().filter(|first| "\"'".contains(*first));
    let rest = &rest[usize::from(quote.is_some())..];
    let ends_value = |letter: char| {
        quote.map_or(letter.is_whitespace() || "\"'`\\".contains(letter), |quote| letter == quote || letter == '\n')
    };
    let value = rest[..rest.floor_char_boundary(LONGEST_VALUE)].split(ends_value).next().unwrap_or_default();
    let value = if quote.is_some() { value } else { value.trim_end_matches([',', ';', ')']) };
    let value_start = text.len() - rest.len();

    // As `env` prints it, or as a line of an `.env` file that `grep` has found.
    let is_variable = text[end..].starts_with('=')
        && value_start <= end + 2
        && !name.contains(|letter: char| letter.is_ascii_lowercase());
    let is_secret = value.len() >= 8
        && if is_variable { is_variables_secret(name, value) } else { is_token(name, value, quote.is_some()) };
    if !is_secret {
        return end;
    }
    spans.push(Span::named(value_start..value_start + value.len(), name));
    value_start + value.len()
}

fn is_variables_secret(name: &str, value: &str) -> bool {
    let is_code = value.starts_with(['$', '`', '%', '='])
        || value.contains(['(', '[', '{', ' ', ',', ';'])
        || value.chars().all(|letter| letter.is_ascii_alphabetic() || "_.".contains(letter))
        || value.chars().all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_');
    is_token(name, value, true) || (!is_code && opens_something(name) && signs::reach(name, value) == Reach::Everywhere)
}

fn is_token(name: &str, value: &str, is_quoted: bool) -> bool {
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=~".contains(&byte));
    let has_digit = value.contains(|letter: char| letter.is_ascii_digit());
    is_plain
        && (has_digit || (is_quoted && value.len() >= 32))
        && signs::looks_random(value)
        && opens_something(name)
        && signs::reach(name, value) == Reach::Everywhere
}

/// A `cache_key` does not, nor a `nextPageToken`.
fn opens_something(name: &str) -> bool {
    let words = signs::words_of(name);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.iter().any(|it| word.contains(it)));
    let is_mere_key = words.last().is_some_and(|last| last == "key") && !has(&KINDS_OF_KEY);
    !is_mere_key && !has(&["page", "next", "continuation", "cursor", "idempotency", "sync"])
}

/// `start` is just after a `://`. Returns how far it has looked.
pub fn find_in_url(text: &str, start: usize, spans: &mut Vec<Span>) -> usize {
    let is_telling = |password: &&str| password.len() >= 8 || password.contains(|letter: char| letter.is_ascii_digit());
    if let Some(range) = password_in(&text[start..])
        && Some(&text[start..][range.clone()]).filter(is_telling).is_some()
    {
        spans.push(Span::named(start + range.start..start + range.end, "URL_PASSWORD"));
    }
    start
}

/// Where the password is in what follows a URL's `://`, unless it is a stand-in.
pub fn password_in(rest: &str) -> Option<Range<usize>> {
    let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
    let authority = rest.split(|letter: char| letter.is_whitespace() || "/\"'`<>\\".contains(letter)).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let is_template = password.starts_with(['$', '%', '{', '[', '#']) && !signs::looks_random(password);
    let is_named_so =
        password.to_lowercase().contains("pass") && password.chars().all(|it| it.is_alphabetic() || "_-".contains(it));
    let is_real =
        password.len() >= 6 && password != user && !is_template && !is_named_so && !signs::is_stand_in(password);
    is_real.then_some(user.len() + 1..user.len() + 1 + password.len())
}
