//! Telling from a name and a value whether they are a secret's.

use std::net::IpAddr;
use std::path::Path;

const SECRET_WORDS: &str = "authorization credential credentials mnemonic pass passphrase passwd pw pwd secrets";
/// As in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 8] =
    ["accesskey", "apikey", "dbpass", "password", "secret", "secretkey", "sshpass", "token"];
/// These name many other things too, so the value must look the part.
const LOOSE_WORDS: &str = "auth cookie key keys oauth pat private salt session webhook";
/// A name that ends so says something about a secret, and is not one.
const DESCRIBING_WORDS: &str = "account address algorithm arn audience backend bucket cmd command commit count days \
    digest dir domain email enabled endpoint env expiration expire expires expiry field file filename format hash hasher \
    header helper host id ids in ip issuer length lifetime limit location method minutes mode model name opts org path \
    policy port prefix project provider providers realm region revision role scheme scope scopes seconds service sha \
    sha256 size sock socket store strategy subnet tenant timeout ttl type uri url user username uuid var vault version";
/// Before `key`, these make it one that opens something.
pub const KINDS_OF_KEY: [&str; 8] =
    ["access", "api", "encryption", "license", "master", "private", "secret", "signing"];
const PUBLIC_WORDS: [&str; 3] = ["pub", "public", "publishable"];
/// What people write where no secret is needed, or none has been filled in yet.
const STAND_INS: &str = "admin anything default development disabled empty enabled false guest llamacpp lm-studio \
    lmstudio local localhost minioadmin mysql none null ollama optional pass passwd password password123 postgres \
    production required root secret sk-1234 sk-local sk-none test testing token token-abc123 true undefined unused vllm";
const STAND_IN_WORDS: &str = "changeme changeit changethis dummy example insert nokey optional placeholder redacted \
    replace replaceme sample todo your yourpassword";
const SHORTEST: usize = 8;

/// Where a value counts as a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Nowhere,
    /// It is short or an ordinary word, so it is hidden only after its name.
    WithItsName,
    Everywhere,
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// In lower case, from `SNAKE_CASE`, `kebab-case` or `camelCase`.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        spaced.extend((previous.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    name != "PWD"
        && !is_public(&words)
        && (is_plainly_secret(&words) || words.iter().any(|word| is_among(word, LOOSE_WORDS)))
}

fn is_plainly_secret(words: &[String]) -> bool {
    let is_secret = |word: &String| {
        let word = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        is_among(word, SECRET_WORDS) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    words.iter().any(is_secret) || words.windows(2).any(|pair| pair[1] == "key" && KINDS_OF_KEY.contains(&&*pair[0]))
}

fn is_public(words: &[String]) -> bool {
    words.iter().any(|word| PUBLIC_WORDS.contains(&&**word))
}

pub fn is_describing_name(name: &str) -> bool {
    let words = words_of(name);
    is_public(&words) || words.last().is_some_and(|last| is_among(last, DESCRIBING_WORDS))
}

/// Whether digits, capitals and small letters take turns as they do in a token, and not as in an identifier.
pub fn looks_random(value: &str) -> bool {
    let runs = || value.split(|letter: char| !letter.is_ascii_alphanumeric());
    let letters: usize = runs().map(str::len).sum();
    let is_lively = |run: &str| run.len() >= 12 && turns(run) * 100 >= run.len() * 28;
    letters >= 16 && (runs().any(is_lively) || runs().map(turns).sum::<usize>() * 100 >= letters * 33)
}

pub fn turns(text: &str) -> usize {
    let is_turn = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    text.as_bytes().windows(2).filter(is_turn).count()
}

pub fn is_stand_in(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_wrapped = |(start, end): (&str, &str)| value.starts_with(start) && value.ends_with(end);
    let is_variable =
        value.strip_prefix('$').is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    let is_worded = || {
        let words = words_of(value);
        let phrase = words.join(" ");
        words.iter().any(|word| is_among(word, STAND_IN_WORDS))
            || phrase.ends_with(" here")
            || ["no key", "not needed", "not required", "change me", "change this"].iter().any(|it| phrase.contains(it))
    };
    is_among(&lower, STAND_INS)
        || is_variable
        || [("<", ">"), ("{", "}"), ("%", "%"), ("[", "]"), ("$(", ")")].into_iter().any(is_wrapped)
        || ["${", "{{", "xxxxxx", "***", "...", "…", "op://"].iter().any(|sign| lower.contains(sign))
        || value.contains("EXAMPLE")
        || (is_worded() && !looks_random(value))
}

pub fn is_path(value: &str) -> bool {
    let begins_so =
        ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) || value.get(1..3) == Some(":\\");
    begins_so && (value.contains('.') || !looks_random(value) || Path::new(value).exists())
}

/// Whether a credential that is stored as one could be told from an ordinary word.
pub fn is_real_key(key: &str) -> bool {
    let is_long_enough =
        key.len() >= 12 || (key.len() >= SHORTEST && key.contains(|letter: char| letter.is_ascii_digit()));
    is_long_enough && !is_stand_in(key) && !is_path(key)
}

pub fn reach(name: &str, value: &str) -> Reach {
    if !is_secret_name(name) || value.len() < 4 || is_stand_in(value) || is_path(value) {
        return Reach::Nowhere;
    }
    let words = words_of(name);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.iter().any(|it| word.contains(it)));
    let is_password = has(&["pass", "pw", "secret"]);
    let has_digit = value.contains(|letter: char| letter.is_ascii_digit());
    let looks_the_part =
        !value.contains(['/', ' ', ',']) && !has(&["session"]) && value.len() >= if has_digit { 12 } else { 20 };
    match () {
        () if value.contains("://") && has(&["webhook", "secret"]) && looks_random(value) => Reach::Everywhere,
        () if value.contains("://") || is_describing_name(name) || value.parse::<IpAddr>().is_ok() => Reach::Nowhere,
        () if value.bytes().all(|byte| byte.is_ascii_digit()) && !(is_password && words.len() <= 3) => Reach::Nowhere,
        () if looks_random(value) => Reach::Everywhere,
        () if !is_plainly_secret(&words) && !looks_the_part => Reach::Nowhere,
        () if value.len() < SHORTEST || is_word(value) => Reach::WithItsName,
        () => Reach::Everywhere,
    }
}

/// As `sunshine` and `Authorization` are, and as `secret_key` is to a program.
fn is_word(value: &str) -> bool {
    let mut rest = value.bytes().skip(1);
    value.len() < 14
        && (value.bytes().all(|byte| byte.is_ascii_digit())
            || rest.all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
}
