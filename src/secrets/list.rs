//! `secrets.yml`: the values and patterns that the user wants hidden, in Oh My Pi's format.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fancy_regex::Regex;
use serde_json::{Map, Value};

use super::hiding::Cover;
use super::state_mut;
use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::config::document::{self, field, is_same_key};

const FIELDS: [&str; 6] = ["type", "content", "mode", "replacement", "flags", "friendlyName"];

/// No error quotes the file.
pub fn learn(path: &Path, dirs: &Dirs) -> Result<()> {
    let Some(text) = read_text(path)? else { return Ok(()) };
    learn_text(path, &text).map_err(|error| {
        anyhow!("{}: {error:#}. Correct it first: without it, those secrets would be sent", dirs.shorten(path))
    })
}

fn learn_text(path: &Path, text: &str) -> Result<()> {
    let entries = match document::value(path, text)? {
        Value::Null => Vec::new(),
        Value::Array(entries) => entries,
        _ => bail!("it must be a list of entries, each beginning with `- type:`"),
    };
    for (number, entry) in (1..).zip(&entries) {
        let fields = entry.as_object().context("it needs a `type` and a `content`");
        fields.and_then(|fields| learn_entry(fields, text)).with_context(|| format!("entry {number}"))?;
    }
    Ok(())
}

fn learn_entry(fields: &Map<String, Value>, file: &str) -> Result<()> {
    let text = |name: &str| field(fields, name).filter(|value| !value.is_null()).map(crate::config::plain);
    let is_known = |key: &&String| FIELDS.iter().any(|known| is_same_key(key, known));
    ensure!(fields.keys().all(|key| is_known(&key)), "it has a field that is none of {}", FIELDS.join(", "));
    let content = text("content").filter(|content| !content.trim().is_empty()).context("it has no `content`")?;
    // YAML reads `0123` and `1e5` as numbers, and brackets as a list.
    let is_as_written =
        field(fields, "content").is_some_and(|it| it.is_string() || (it.is_u64() && file.contains(&content)));
    ensure!(is_as_written, "put its `content` in quotes");
    let cover = match text("mode").map(|mode| mode.to_lowercase()).as_deref() {
        None | Some("obfuscate") => Cover::Named(text("friendlyName").unwrap_or_else(|| "LISTED".into()).into()),
        Some("replace") => Cover::OneWay(text("replacement").filter(|it| !it.is_empty()).map(Into::into)),
        Some(_) => bail!("its `mode` must be obfuscate or replace"),
    };
    match text("type").map(|kind| kind.to_lowercase()).as_deref() {
        None | Some("plain") => {
            for line in content.lines() {
                state_mut().known.add("", line.trim(), cover.clone());
            }
        }
        Some("regex") => {
            let pattern = pattern(&content, &text("flags").unwrap_or_default())?;
            state_mut().known.add_pattern(pattern, cover);
        }
        Some(_) => bail!("its `type` must be plain or regex"),
    }
    Ok(())
}

/// It is JavaScript's, and may be written as `/pattern/flags`.
fn pattern(content: &str, flags: &str) -> Result<Regex> {
    let are_flags = |flags: &str| flags.chars().all(|flag| "dgimsuvy".contains(flag));
    let literal = content.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).filter(|(_, own)| are_flags(own));
    let (source, own_flags) = literal.unwrap_or((content, ""));
    ensure!(are_flags(flags), "its `flags` must be among i, m and s");
    let inline: String = "ims".chars().filter(|flag| flags.contains(*flag) || own_flags.contains(*flag)).collect();
    let source = if inline.is_empty() { source.into() } else { format!("(?{inline}){source}") };
    Regex::new(&source).map_err(|_| anyhow!("its `content` is no valid regular expression"))
}
