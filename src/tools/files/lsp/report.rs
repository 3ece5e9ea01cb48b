//! A server's answers as short text.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::super::Files;
use super::super::diff::clipped;
use crate::base::text::head;
use crate::clients::lsp::position::{Lines, path_of};
use crate::clients::lsp::types::{Diagnostic, DiagnosticSeverity, NumberOrString, SymbolKind};

const MOST_FILES: usize = 200;
const LONGEST_MESSAGE: usize = 500;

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
pub fn places(files: &Files, answer: &Value) -> String {
    let mut by_file = BTreeMap::<&str, BTreeSet<u64>>::new();
    for place in each(answer) {
        let (url, range) = (place.get("targetUri").unwrap_or(&place["uri"]), place.get("targetSelectionRange"));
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

pub fn symbols(files: &Files, answer: &Value, with_paths: bool) -> String {
    let (mut rows, mut waiting) = (Vec::new(), vec![(std::slice::from_ref(answer), 0)]);
    let range = |symbol: &Value| symbol.get("range").unwrap_or(&symbol["location"]["range"]).clone();
    while let Some((lists, depth)) = waiting.pop() {
        for symbol in lists.iter().flat_map(each) {
            let kind = SymbolKind::deserialize(&symbol["kind"]).ok();
            let path = symbol["location"]["uri"].as_str().and_then(path_of).filter(|_| with_paths);
            let path = path.map(|path| files.name(&path) + ":").unwrap_or_default();
            let (first, last) = (line_of(&range(symbol), "start") + 1, line_of(&range(symbol), "end") + 1);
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

pub fn is_serious(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity.is_none_or(|severity| severity <= DiagnosticSeverity::WARNING)
}

/// Errors first, and no hints.
pub fn diagnostics(name: &str, text: &str, found: &[Diagnostic]) -> Vec<String> {
    let (lines, mut found) =
        (Lines::of(text), Vec::from_iter(found.iter().filter(|it| it.severity != Some(DiagnosticSeverity::HINT))));
    found.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.range.start));
    let row = |Diagnostic { range, severity, code, message, .. }: &Diagnostic| {
        let word = severity.map_or("error".into(), |severity| format!("{severity:?}").to_lowercase());
        let code = match code {
            Some(NumberOrString::Number(code)) => format!(" [{code}]"),
            Some(NumberOrString::String(code)) => format!(" [{code}]"),
            None => String::new(),
        };
        let message = head(message, LONGEST_MESSAGE).split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{name}:{}:{} {word}: {message}{code}", u64::from(range.start.line) + 1, lines.column(range.start))
    };
    found.into_iter().map(row).collect()
}
