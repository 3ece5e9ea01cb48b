//! Secrets that only their place in a text gives away: after a telling name, or as the password of a URL.
//!
//! Source code is full of both, so these err towards leaving text alone.

use std::ops::Range;

use super::hiding::Span;
use super::passwords::{self, Kind};
use super::signs::{self, KINDS_OF_KEY, Reach};
use super::values::{self, Form, LONGEST_VALUE, Value};

pub const KEYWORDS: &[&str] = &[
    "pass",
    "pwd",
    "secret",
    "token",
    "_key",
    "-key",
    "accesskey",
    "accountkey",
    "apikey",
    "_salt",
    "_auth",
    "\"auth\"",
];
const LONGEST_NAME: usize = 80;

/// The whole name that `keyword` is a part of.
pub fn name_around(text: &str, keyword: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let start = keyword.start - bytes[..keyword.start].iter().rev().take_while(is_in_name).take(LONGEST_NAME).count();
    let end = keyword.end + bytes[keyword.end..].iter().take_while(is_in_name).take(LONGEST_NAME).count();
    start..end
}

/// Returns how far it has looked.
pub fn find(text: &str, keyword: Range<usize>, spans: &mut Vec<Span>) -> usize {
    let place = name_around(text, keyword);
    let name = text[place.clone()].trim_matches(['"', '-']);
    match values::of(text, place.clone()).filter(|value| is_secret(text, name, &place, value)) {
        Some(value) => {
            spans.push(Span::named(value.range.clone(), name));
            value.range.end
        }
        None => place.end,
    }
}

/// `place` is where the name stands.
fn is_secret(text: &str, name: &str, place: &Range<usize>, Value { range, form }: &Value) -> bool {
    let value = &text[range.clone()];
    let is_quoted = *form == Form::Quoted;
    // Test runners print `PASS: name`.
    if value.len() < 4 || (name.eq_ignore_ascii_case("pass") && !is_quoted) {
        return false;
    }
    // With no sign, as after `#define`, only the plainest names count.
    let has_sign = !text[place.end..range.start].trim_matches([' ', '\t', '"', '\'']).is_empty();
    if !has_sign && Kind::of(name).is_none() {
        return false;
    }
    let before = &text[..place.start];
    let after = text[range.end..].trim_start_matches(['"', '\'']);
    let ends_line = after.is_empty() || after.starts_with(['\r', '\n']) || after.starts_with(" #");
    let is_tight = text[place.end..].starts_with('=') && range.start <= place.end + 2;
    let is_minified = if is_quoted {
        before.ends_with(',') || before.ends_with("var ")
    } else {
        before.ends_with('.') && value.contains('=')
    };
    let is_variable = is_tight && !is_minified && !name.contains(|letter: char| letter.is_ascii_lowercase());
    // As `env` prints it, or as `grep` and `diff` show a line of an `.env` file.
    let begins_line =
        before.is_empty() || ["\n", ":", "\n+", "\n-", "export ", "-x "].iter().any(|lead| before.ends_with(lead));
    // Before a comma or a bracket, a bare word is a program's variable.
    let stands_alone = *form != Form::Bare || ends_line || (is_tight && after.starts_with(' '));
    let is_azure_key = *form == Form::Field && name == "AccountKey" && signs::looks_random(value);
    is_token(name, value, is_quoted)
        || is_azure_key
        || (is_variable && is_variables_secret(name, value, begins_line && ends_line))
        || (stands_alone && Kind::of(name).is_some_and(|kind| passwords::is_strong(kind, value, is_quoted)))
}

fn is_variables_secret(name: &str, value: &str, is_whole_line: bool) -> bool {
    let is_made_of =
        |others: &str, test: fn(&char) -> bool| value.chars().all(|letter| test(&letter) || others.contains(letter));
    let is_code = value.starts_with(['$', '`', '%', '='])
        || value.contains(['(', '[', '{', ',', ';'])
        || is_made_of("_0123456789", char::is_ascii_uppercase)
        || (is_made_of("_.", char::is_ascii_alphabetic) && (value.contains('.') || !is_whole_line))
        || (value.contains(' ') && !is_whole_line);
    let reach = signs::reach(name, value);
    !is_code && opens_something(name) && (reach == Reach::Everywhere || (reach == Reach::WithItsName && is_whole_line))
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
    let Some((user, password)) = sign_in_of(&text[start..]) else { return start };
    let is_named_so =
        password.to_lowercase().contains("pass") && !password.contains(|letter: char| letter.is_ascii_digit());
    let is_telling =
        password.len() >= 8 || (password.len() >= 6 && password.contains(|letter: char| letter.is_ascii_digit()));
    if is_telling && !is_named_so {
        let password_start = start + user.len() + 1;
        spans.push(Span::named(password_start..password_start + password.len(), "URL_PASSWORD"));
    }
    start
}

/// The user and the password in what follows a URL's `://`, unless that is a stand-in.
pub fn sign_in_of(rest: &str) -> Option<(&str, &str)> {
    let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
    let authority = rest.split(|letter: char| letter.is_whitespace() || "/\"'`<>\\".contains(letter)).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let is_template = password.starts_with(['$', '%', '{', '[', '#']) && !signs::looks_random(password);
    (password != user && !is_template && !signs::is_stand_in(password)).then_some((user, password))
}
