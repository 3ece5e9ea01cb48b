//! Telling from a name and a value whether they are a secret's.

use std::path::Path;

const SECRET_WORDS: &str =
    "auth cookie credential credentials key keys oauth pass passphrase passwd pat private pw pwd salt secrets webhook";
/// As in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 6] = ["accesskey", "apikey", "password", "secret", "secretkey", "token"];
/// A name that ends so says something about a secret, and is not one.
const DESCRIBING_WORDS: &str = "account address algorithm arn audience backend bucket cmd command commit count days \
    digest dir domain email enabled endpoint env expiration expires expiry field file filename format hash header \
    helper host id ids issuer length lifetime limit location method minutes mode model name opts org path policy port \
    prefix project provider realm region revision role scheme scope scopes seconds service sha sha256 size sock socket \
    store strategy tenant timeout ttl type uri url user username uuid var version";
const PUBLIC_WORDS: [&str; 3] = ["pub", "public", "publishable"];
/// What people write where no secret is needed, or none has been filled in yet.
const STAND_INS: &str = "admin anything default development disabled empty enabled false guest llamacpp lm-studio \
    lmstudio local localhost minioadmin mysql none null ollama optional pass passwd password password123 postgres \
    production required root secret sk-1234 sk-local sk-none test testing token token-abc123 true undefined unused vllm";
const STAND_IN_WORDS: &str = "changeme changeit changethis dummy example here insert needed nokey optional placeholder redacted \
    replace replaceme required sample todo your yourpassword";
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
    let is_secret = |word: &String| {
        let word = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        is_among(word, SECRET_WORDS)
            || word == "authorization"
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    name != "PWD" && !is_public(&words) && words.iter().any(is_secret)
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
    let is_turn = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let turns = |run: &str| run.as_bytes().windows(2).filter(is_turn).count();
    let is_lively = |run: &str| run.len() >= 12 && turns(run) * 100 >= run.len() * 28;
    letters >= 16 && (runs().any(is_lively) || runs().map(turns).sum::<usize>() * 100 >= letters * 33)
}

pub fn is_stand_in(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_wrapped = |(start, end): (&str, &str)| value.starts_with(start) && value.ends_with(end);
    let is_variable =
        value.strip_prefix('$').is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    let is_worded = || {
        lower.split(|letter: char| !letter.is_alphanumeric()).any(|word| is_among(word, STAND_IN_WORDS))
            || ["no-key", "no_key", "change-me", "change_me", "change-this", "change_this"]
                .iter()
                .any(|it| lower.contains(it))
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
    match () {
        () if value.contains("://") && has(&["webhook", "secret"]) && looks_random(value) => Reach::Everywhere,
        () if value.contains("://") || is_describing_name(name) => Reach::Nowhere,
        () if value.bytes().all(|byte| byte.is_ascii_digit()) && !(is_password && words.len() <= 3) => Reach::Nowhere,
        () if looks_random(value) => Reach::Everywhere,
        () if !is_password && !has(&["token", "api", "access"]) && is_identifier(value) => Reach::Nowhere,
        () if value.len() < SHORTEST || is_word(value) => Reach::WithItsName,
        () => Reach::Everywhere,
    }
}

/// As `created_at` is, or `safe.directory`.
fn is_identifier(value: &str) -> bool {
    value.len() < 24 && value.chars().all(|letter| letter.is_ascii_lowercase() || "_.:".contains(letter))
}

fn is_word(value: &str) -> bool {
    value.len() < 12
        && (value.bytes().all(|byte| byte.is_ascii_lowercase()) || value.bytes().all(|byte| byte.is_ascii_digit()))
}
