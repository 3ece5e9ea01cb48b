//! The passwords in a settings file, such as `database.yml`. More can be told there than in a text of unknown kind.

use std::ops::Range;
use std::path::Path;

use super::passwords::{self, Kind};
use super::values::{self, Form};
use super::{assignments, dotenv};

const ENDINGS: &str = "cfg cnf conf config ini json jsonc npmrc properties pypirc tfvars toml xml yaml yml";

pub struct Password<'a> {
    pub name: &'a str,
    /// What stands before the value on its line, from the name on.
    pub lead: &'a str,
    pub value: &'a str,
    /// Whether it is unlike any other text, so that it can be hidden wherever it stands.
    pub is_distinct: bool,
}

pub fn is_one(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    ENDINGS.split(' ').any(|known| known == ending) && !dotenv::is_sample(&name)
}

pub fn passwords(text: &str) -> Vec<Password<'_>> {
    let lower = text.to_ascii_lowercase();
    let hits = assignments::KEYWORDS.iter().flat_map(|keyword| lower.match_indices(keyword));
    let mut names: Vec<_> = hits.map(|(at, keyword)| assignments::name_around(text, at..at + keyword.len())).collect();
    names.sort_by_key(|name| name.start);
    names.dedup();
    let mut found: Vec<_> = names.into_iter().filter_map(|name| password_of(text, name)).collect();
    // One that is also a user's or a database's name must stay nameable.
    let all: Vec<_> = found.iter().map(|password| password.value).collect();
    for password in found.iter_mut().filter(|password| password.is_distinct) {
        let as_password = all.iter().filter(|value| **value == password.value).count();
        password.is_distinct = text.matches(password.value).count() == as_password;
    }
    found
}

fn password_of(text: &str, name: Range<usize>) -> Option<Password<'_>> {
    let kind = Kind::of(&text[name.clone()])?;
    let found = values::of(text, name.clone())?;
    let start = found.range.start;
    let has_own_line = !text[..name.start].rsplit('\n').next()?.contains(['"', '\'', '{', '[', ':', '=']);
    let value = match found.form {
        Form::Bare if has_own_line => text[start..].lines().next()?.split(" #").next()?.split(" ;").next()?.trim_end(),
        _ => &text[found.range],
    };
    let is_distinct = passwords::is_strong(kind, value, true);
    let lead = text[name.start..start].rsplit('\n').next()?.trim_start();
    let is_one = is_distinct || passwords::is_one_in_settings(kind, value);
    is_one.then_some(Password { name: &text[name], lead, value, is_distinct })
}
