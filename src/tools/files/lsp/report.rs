//! A server's answers as short text.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::clients::lsp::position::path_of;
use crate::clients::lsp::types::SymbolKind;
use crate::tools::files::context::FileContext;
use crate::tools::files::text::diff::clipped;

const MOST_FILES: usize = 200;

/// One thing, a list of them, or none.
fn each(answer: &Value) -> &[Value] {
    match answer {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn line_of(range: &Value, end: &str) -> u64 {
    range[end]["line"].as_u64().unwrap_or_default()
}

/// Each with its line, under the header that `edit` needs. This blocks.
pub fn places(files: &FileContext, answer: &Value) -> String {
    let mut by_file = BTreeMap::<&str, BTreeSet<u64>>::new();
    for place in each(answer) {
        let url = place.get("targetUri").unwrap_or(&place["uri"]);
        let range = place.get("targetSelectionRange");
        by_file
            .entry(url.as_str().unwrap_or_default())
            .or_default()
            .insert(line_of(range.unwrap_or(&place["range"]), "start"));
    }
    let section = |(index, (url, numbers)): (usize, (&&str, &BTreeSet<u64>))| {
        let path = path_of(url);
        let opened = path.as_ref().filter(|_| index < MOST_FILES).and_then(|path| Some((path, files.open(path).ok()?)));
        let Some((path, document)) = opened else {
            let numbers: Vec<_> = numbers.iter().map(|line| (line + 1).to_string()).collect();
            return format!("{}:{}", path.map_or_else(|| (*url).into(), |path| files.name(&path)), numbers.join(","));
        };
        let lines = document.lines();
        let rows =
            numbers.iter().map(|&line| format!("\n{}:{}", line + 1, clipped(lines.get(line as usize).unwrap_or(&""))));
        files.header(path, &document.text) + &rows.collect::<String>()
    };
    let sections: Vec<_> = by_file.iter().enumerate().map(section).collect();
    if sections.is_empty() { "Nothing was found.".into() } else { sections.join("\n") }
}

pub fn hover(answer: &Value) -> String {
    let parts: Vec<_> =
        each(&answer["contents"]).iter().filter_map(|part| part.as_str().or(part["value"].as_str())).collect();
    Some(parts.join("\n").trim().to_owned())
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "Nothing is known of that.".into())
}

pub fn symbols(files: &FileContext, answer: &Value, with_paths: bool) -> String {
    let mut rows = Vec::new();
    let mut waiting = vec![(std::slice::from_ref(answer), 0)];
    let range = |symbol: &Value| symbol.get("range").unwrap_or(&symbol["location"]["range"]).clone();
    while let Some((lists, depth)) = waiting.pop() {
        for symbol in lists.iter().flat_map(each) {
            let kind = SymbolKind::deserialize(&symbol["kind"]).ok();
            let path = symbol["location"]["uri"].as_str().and_then(path_of).filter(|_| with_paths);
            let path = path.map(|path| files.name(&path) + ":").unwrap_or_default();
            let first = line_of(&range(symbol), "start") + 1;
            let last = line_of(&range(symbol), "end") + 1;
            let word = kind.map(|kind| format!("{kind:?}").to_lowercase()).unwrap_or_default();
            let name = symbol["name"].as_str().unwrap_or_default();
            rows.push((path.clone(), first, format!("{}{path}{first}-{last} {word} {name}", " ".repeat(depth))));
            // A function's children are its locals.
            if !matches!(kind, Some(SymbolKind::FUNCTION | SymbolKind::METHOD | SymbolKind::CONSTRUCTOR)) {
                waiting.push((std::slice::from_ref(&symbol["children"]), depth + 1));
            }
        }
    }
    // The project's are in the server's order of relevance.
    if !with_paths {
        rows.sort_by_key(|(_, first, _)| *first);
    }
    if rows.is_empty() {
        "No symbols.".into()
    } else {
        rows.into_iter().map(|(.., row)| row).collect::<Vec<_>>().join("\n")
    }
}
