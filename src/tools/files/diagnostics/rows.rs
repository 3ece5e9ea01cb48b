//! Diagnostics as rows of text.

use crate::base::text::head;
use crate::clients::lsp::position::Lines;
use crate::clients::lsp::types::{Diagnostic, DiagnosticSeverity, NumberOrString};

const LONGEST_MESSAGE: usize = 500;

pub fn is_serious(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity.is_none_or(|severity| severity <= DiagnosticSeverity::WARNING)
}

/// Errors first, and no hints.
pub fn diagnostic_rows(name: &str, text: &str, found: &[Diagnostic]) -> Vec<String> {
    let lines = Lines::of(text);
    let mut found = Vec::from_iter(found.iter().filter(|it| it.severity != Some(DiagnosticSeverity::HINT)));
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
