//! Secrets that only their place in a text gives away: after a telling name, or as the password of a URL.
//!
//! Source code is full of both, so these err towards leaving text alone.

use std::ops::Range;

use super::hiding::Span;
use super::signs::{self, KINDS_OF_KEY, Reach};

pub const KEYWORDS: &[&str] =
    &["passw", "secret", "token", "_key", "-key", "apikey", "_pass", "_pwd", "_auth", "\"auth\""];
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

    let after = rest[value.len()..].trim_start_matches(['"', '\'']);
    let ends_line = after.is_empty() || after.starts_with(['\r', '\n']) || after.starts_with(" #");
    let is_variable = text[end..].starts_with('=')
        && value_start <= end + 2
        && !name.contains(|letter: char| letter.is_ascii_lowercase());
    // As `env` prints it, or as `grep` and `diff` show a line of an `.env` file.
    let begins_line =
        start == 0 || ["\n", ":", "\n+", "\n-", "export ", "-x "].iter().any(|lead| text[..start].ends_with(lead));
    let is_secret = is_token(name, value, quote.is_some())
        || (is_variable && is_variables_secret(name, value, begins_line && ends_line))
        || (ends_line && is_strong_password(name, value));
    if !is_secret {
        return end;
    }
    spans.push(Span::named(value_start..value_start + value.len(), name));
    value_start + value.len()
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

/// As in `database.yml`. The passwords of tests and examples are seldom of this kind.
fn is_strong_password(name: &str, value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.bytes().any(|byte| test(&byte));
    name.to_lowercase().ends_with("password")
        && value.len() >= 10
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_digit)
        && !value.contains(['(', '[', '{', '<', '.', ' ', ':'])
        && !value.starts_with('$')
        && !value.to_lowercase().contains("pass")
        && signs::reach(name, value) == Reach::Everywhere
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
