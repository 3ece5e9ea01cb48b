//! Telling a password from the other things that follow such a name: expressions, types, templates, labels and rules.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::signs::{self, KINDS_OF_KEY, Reach};

/// People and generators put these into passwords. Names, versions and validation rules have none of them.
const SYMBOLS: &str = "!@#$%^&*+?~";
/// They may follow the word that says what a name is for, as in `DB_PASSWORD_PROD`.
const STAGES: [&str; 5] = ["dev", "live", "prod", "production", "staging"];
/// A value with one of these in it is mostly a field's name, a selector or a test's.
const TELLTALE_WORDS: [&str; 8] = ["fake", "invalid", "mock", "pass", "secret", "test", "token", "wrong"];

/// A pass of these is a step of some work.
const KINDS_OF_PASS: &str = "backward compile compiler compute current depth first forward high last lighting llvm low \
    next opt render second shadow";
/// A setting that is called `password` may only choose how passwords are stored.
const ALGORITHMS: &str = "argon2 base32 base64 md5 pbkdf2 sha1 sha256 sha384 sha512";

/// What a name says that its value is.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Password,
    /// Such a name is also given to the name of a secret that is kept elsewhere, as in `existingSecret: db-v2`.
    Secret,
    /// Any other key, or a salt.
    Key,
}

impl Kind {
    pub fn of(name: &str) -> Option<Self> {
        let mut words = signs::words_of(name);
        words.pop_if(|last| STAGES.contains(&last.as_str()));
        let last = words.pop()?;
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
        let opens_something = words.last().is_some_and(|word| KINDS_OF_KEY.contains(&&**word) || word == "auth");
        match &*last {
            _ if ends_with(&["password", "passwd", "passphrase"]) => Some(Self::Password),
            _ if ends_with(&["secret", "secretkey", "apikey"]) => Some(Self::Secret),
            "pwd" => Some(Self::Secret),
            "pass" if words.last().is_none_or(|word| !KINDS_OF_PASS.split(' ').any(|kind| kind == word)) => {
                Some(Self::Secret)
            }
            "key" | "token" if opens_something => Some(Self::Secret),
            "key" | "salt" => Some(Self::Key),
            _ => None,
        }
    }
}

/// Whether it is a secret in any text, source code included. Unless it `is_data`, it may be an expression.
pub fn is_strong(kind: Kind, value: &str, is_data: bool) -> bool {
    if is_data && is_generated(value) {
        return true;
    }
    if kind == Kind::Key || !could_be_one(value) {
        return false;
    }
    if is_encoded(value) {
        return true;
    }
    let lower = value.to_lowercase();
    if value.len() < 8 || TELLTALE_WORDS.iter().any(|word| lower.contains(word)) || (!is_data && is_expression(value)) {
        return false;
    }
    let has_digit = has(value, u8::is_ascii_digit);
    let has_both_cases = has(value, u8::is_ascii_uppercase) && has(value, u8::is_ascii_lowercase);
    let symbols = value.matches(|letter| SYMBOLS.contains(letter)).count();
    if symbols > 0 {
        return has_digit || (has_both_cases && symbols >= 3);
    }
    if value.len() < 10 || !has_digit || value.contains(['/', ':', '|', ',']) {
        return false;
    }
    match kind {
        Kind::Password => has_both_cases || (!value.contains(['.', '_']) && (is_data || value.contains('-'))),
        _ => has_both_cases && groups_of_digits(value) >= 2,
    }
}

/// Whether it is a secret in a settings file, where no value is an expression.
pub fn is_one_in_settings(kind: Kind, value: &str) -> bool {
    let has_symbol = value.contains(|letter| SYMBOLS.contains(letter));
    let has_digit = has(value, u8::is_ascii_digit);
    let is_telling = match kind {
        Kind::Password => has_digit || has_symbol,
        Kind::Secret => has_digit && has_symbol,
        Kind::Key => false,
    };
    // YAML's aliases and tags, and the selectors and references of other formats.
    is_telling && value.len() >= 6 && could_be_one(value) && !value.starts_with(['*', '&', '!', '#', '@', '.'])
}

fn has(value: &str, test: fn(&u8) -> bool) -> bool {
    value.as_bytes().iter().any(test)
}

fn groups_of_digits(value: &str) -> usize {
    value.split(|letter: char| !letter.is_ascii_digit()).filter(|group| !group.is_empty()).count()
}

fn could_be_one(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_graphic())
        && has(value, u8::is_ascii_alphabetic)
        && !is_notation(value)
        && !is_label(value)
        && signs::reach("password", value) != Reach::Nowhere
}

/// A form's label, a selector, a rule, a script's path, an algorithm, or a stand-in with a number, as in `postgres123`.
fn is_label(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_word = |text: &str| text.chars().all(char::is_alphabetic);
    let is_form_label = lower.strip_suffix(['?', '*', ':']).is_some_and(is_word);
    let is_selector = value
        .strip_prefix('#')
        .is_some_and(|rest| rest.contains('-') && lower == value && !rest.contains(|it| SYMBOLS.contains(it)));
    let is_rule = ["required|", "nullable|", "workspace:"].iter().any(|start| lower.starts_with(start));
    let is_script = value.contains('/') && [".js", ".mjs", ".py", ".sh", ".ts"].iter().any(|end| value.ends_with(end));
    let is_algorithm = ALGORITHMS.split(' ').any(|name| lower.starts_with(name));
    let stem = value.trim_end_matches(|it: char| it.is_ascii_digit());
    let is_numbered_stand_in =
        ["", "1", "12", "123", "1234"].contains(&&value[stem.len()..]) && signs::is_stand_in(stem);
    is_form_label || is_selector || is_rule || is_script || is_algorithm || is_numbered_stand_in
}

/// A template, a pattern, a column's type, a version, a hash, or the code between two strings.
fn is_notation(value: &str) -> bool {
    let is_name = |text: &str| !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
    let has_slot = value.split('{').skip(1).any(|rest| rest.split_once('}').is_some_and(|(slot, _)| is_name(slot)));
    let is_call = value.ends_with(')') && value.split_once('(').is_some_and(|(name, _)| is_name(name));
    let is_variable_or_hash = value.strip_prefix('$').is_some_and(|rest| is_name(rest) || rest.contains(['$', ':']));
    let number = value.trim_start_matches(['^', '~', '<', '>', '=', 'v']);
    let is_version = number.split_once('.').is_some_and(|(major, _)| major.parse::<u16>().is_ok());
    let is_between_strings = value.starts_with(['+', '.', ',', ')']) && value.ends_with(['+', '.', ',', '(']);
    has_slot
        || is_call
        || is_variable_or_hash
        || is_version
        || is_between_strings
        || value.starts_with("%s")
        || ["#{", "$(", "%(", "<%", "(?", ".*", "\\", "a-z", "A-Z", "0-9"].iter().any(|sign| value.contains(sign))
}

fn is_expression(value: &str) -> bool {
    let is_member = value.contains('.') && groups_of_digits(value) < 3 && !value.contains(['#', '@', '%', '^', '~']);
    is_member
        || !value.starts_with(|first: char| first.is_ascii_alphanumeric())
        || value.contains(['(', '[', '{', '<', ',', ';'])
        || ["->", "::", "||", "&&", "=="].iter().any(|operator| value.contains(operator))
}

/// Drawn from the whole keyboard, as Django's and WordPress's keys are.
fn is_generated(value: &str) -> bool {
    let mut distinct = value.as_bytes().to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let longest_word = value.split(|letter: char| !letter.is_ascii_alphabetic()).map(str::len).max();
    value.is_ascii()
        && value.len() >= 32
        && distinct.len() >= 24
        && distinct.iter().filter(|byte| SYMBOLS.as_bytes().contains(byte)).count() >= 3
        && groups_of_digits(value) >= 3
        && value.matches(' ').count() <= 4
        && longest_word < Some(20)
        && !["\\", "://", "${", "a-z", "A-Z", "0-9", "0123"].iter().any(|sign| value.contains(sign))
}

/// Text in base64, as Kubernetes stores a secret. A short word may decode to text by chance, but it has no padding.
fn is_encoded(value: &str) -> bool {
    let is_long_enough = value.len() >= 12 || (value.len() >= 8 && value.ends_with('='));
    let decoded = BASE64_STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.filter(|_| is_long_enough).is_some_and(|text| {
        let text = text.trim_end();
        text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') && !signs::is_stand_in(text)
    })
}
