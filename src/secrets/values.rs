//! Finding the value that a text gives to a name, in the syntax of any common language or settings file.

use std::ops::Range;

pub const LONGEST_VALUE: usize = 4096;
const QUOTES: [char; 2] = ['"', '\''];
const BLANKS: [char; 2] = [' ', '\t'];
/// As in `Optional[SecretStr]`.
const LONGEST_TYPE: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Between quotes or XML tags, so it is surely data.
    Quoted,
    /// A part of a connection string, of a URL's query or of a `${…}`.
    Field,
    /// It may as well be an expression.
    Bare,
}

pub struct Value {
    pub range: Range<usize>,
    pub form: Form,
}

/// The value of the name that is at `name` in `text`.
pub fn of(text: &str, name: Range<usize>) -> Option<Value> {
    let before = &text[..name.start];
    let after = &text[name.end..text.floor_char_boundary(name.end + LONGEST_VALUE)];
    // `rest` is an end of `after`.
    let value = |rest: &str, length: usize, form| {
        let start = name.end + after.len() - rest.len();
        Value { range: start..start + length, form }
    };
    if let Some(rest) = after.strip_prefix('>') {
        let length = rest.find(['<', '\n']).filter(|end| rest[*end..].starts_with("</"))?;
        return Some(value(rest, length, Form::Quoted));
    }
    // The default in Spring's `${NAME:…}` and in a shell's `${NAME:-…}`. After `:?` comes a message.
    if before.ends_with("${") {
        let rest = after.strip_prefix(':').filter(|rest| !rest.starts_with(['?', '+']))?.trim_start_matches(['-', '=']);
        return Some(value(rest, rest.find(['}', '\n'])?, Form::Field));
    }
    let rest = past_sign(before, after)?.trim_start_matches(BLANKS);
    if let Some(quote) = rest.chars().next().filter(|first| QUOTES.contains(first)) {
        let rest = &rest[1..];
        let is_end = |(at, end): &(usize, &str)| *end == "\n" || !rest[..*at].ends_with('\\');
        let length = rest.match_indices([quote, '\n']).find(is_end).map_or(rest.len(), |(at, _)| at);
        return Some(value(rest, length, Form::Quoted));
    }
    let word = rest.split(|letter: char| letter.is_whitespace() || "\"'`\\".contains(letter)).next()?;
    let separator = match before.trim_end_matches(' ').chars().next_back().filter(|_| after.starts_with('=')) {
        Some(';') => ';',
        Some('"') if word.contains(';') => ';',
        Some('?' | '&') if !before.ends_with(' ') => '&',
        _ => return Some(value(rest, word.trim_end_matches([',', ';', ')', '}']).len(), Form::Bare)),
    };
    Some(value(rest, word.find([separator, '<']).unwrap_or(word.len()), Form::Field))
}

/// What follows the sign that gives a name its value. `before` and `after` surround the name.
fn past_sign<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let rest = after.trim_start_matches(['"', '\'', ']']).trim_start_matches(BLANKS);
    let if_quoted = |rest: &'a str| Some(rest).filter(|rest| rest.trim_start_matches(BLANKS).starts_with(QUOTES));
    if let Some(rest) = ["=>", ":=", "="].iter().find_map(|sign| rest.strip_prefix(sign)) {
        return Some(rest);
    }
    if let Some(rest) = rest.strip_prefix(':') {
        return past_type(rest).and_then(if_quoted).or(Some(rest));
    }
    // A container's variable in Kubernetes. The next line may have a number or a diff's sign before it.
    if before.trim_end_matches(QUOTES).ends_with("name: ") && rest.starts_with(['\r', '\n']) {
        let is_margin = |letter: char| letter.is_ascii_digit() || letter.is_whitespace() || ":+-|".contains(letter);
        return rest.trim_start_matches(is_margin).strip_prefix("value:");
    }
    if !after.starts_with(QUOTES) {
        // As in Gradle's `storePassword "…"`, and SQL's `PASSWORD '…'`.
        return if_quoted(rest).filter(|_| after.starts_with(' '));
    }
    // As in `define('NAME', '…')`, and `<add key="Name" value="…"/>`.
    let is_first_argument = before.trim_end_matches(['"', '\'', ' ']).ends_with('(');
    rest.strip_prefix(',').filter(|_| is_first_argument).or(rest.strip_prefix("value=")).and_then(if_quoted)
}

/// What follows the `=` of a declaration such as `name: &str = "…"`.
fn past_type(rest: &str) -> Option<&str> {
    let is_in_type = |letter: char| letter.is_ascii_alphabetic() || " &[]?".contains(letter);
    let past = rest.trim_start_matches(is_in_type);
    let written = &rest[..rest.len() - past.len()];
    past.strip_prefix("= ").filter(|_| written.len() <= LONGEST_TYPE && written.ends_with(' '))
}
