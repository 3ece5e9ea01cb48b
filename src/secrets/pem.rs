//! Private keys in PEM's armour, also where their lines are numbered, quoted or joined. Each line is a secret of its own.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::hiding::Span;

pub const KEYWORD: &str = "PRIVATE KEY";
/// How `-----BEGIN` starts in base64.
pub const ENCODED_KEYWORD: &str = "LS0tLS1CRUdJTi";
pub const BEGIN: &str = "-----BEGIN";
pub const END: &str = "-----END";
const NAME: &str = "PRIVATE_KEY";
/// Shorter than this, a run of base64 counts only as a key's last.
const SHORTEST: usize = 16;
/// Longer than this, it is no word, whatever else is on its line.
const SURELY_DATA: usize = 40;
/// More than a key of 16,384 bits takes.
pub const LONGEST_KEY: usize = 16 << 10;

/// Returns how far it has looked.
pub fn find(text: &str, keyword: Range<usize>, spans: &mut Vec<Span>) -> usize {
    let lead = &text[text.floor_char_boundary(keyword.start.saturating_sub(40))..keyword.start];
    let Some((before, _)) = lead.rsplit_once(BEGIN).filter(|(_, kind)| !kind.contains(['-', '\n'])) else {
        return keyword.end;
    };
    let rest = text[keyword.end..].trim_start_matches(" BLOCK");
    let Some(rest) = rest.strip_prefix("-----") else { return keyword.end };
    let body_start = text.len() - rest.len();
    let rest = &rest[..rest.floor_char_boundary(LONGEST_KEY)];
    let (body, is_closed) = rest.split_once(END).map_or((rest, false), |(body, _)| (body, true));
    // In a diff, the sign of each line is itself a letter of base64.
    let is_added = before.ends_with('+');

    let lines = lines_of(body);
    let last = lines.iter().rposition(|line| runs(&body[line.clone()]).any(|run| !is_number(&body[line.clone()][run])));
    let mut reached = body_start;
    let mut has_data = false;
    for (index, line) in lines.iter().enumerate() {
        let written = &body[line.clone()];
        let Some(mut run) = runs(written).filter(|run| !is_number(&written[run.clone()])).max_by_key(Range::len) else {
            continue;
        };
        let is_alone = !written[..run.start].chars().chain(written[run.end..].chars()).any(char::is_alphabetic);
        let is_tail = has_data && is_closed && last.is_some_and(|last| index + 1 >= last);
        if run.len() >= SURELY_DATA || (is_alone && (run.len() >= SHORTEST || is_tail)) {
            run.start += usize::from(is_added && run.start == 0 && written.starts_with('+'));
            let start = body_start + line.start;
            spans.push(Span::named(start + run.start..start + run.end, NAME));
            reached = start + run.end;
            has_data = true;
        } else if has_data || !is_header(written) {
            break;
        }
    }
    reached
}

/// A whole key that is itself in base64, as Kubernetes keeps one. Returns how far it has looked.
pub fn find_encoded(text: &str, keyword: Range<usize>, spans: &mut Vec<Span>) -> usize {
    const FIRST_LINE: usize = 48;
    let length = text[keyword.start..].bytes().take_while(is_base64).count();
    let range = keyword.start..keyword.start + length;
    let first_line = text[range.clone()].get(..FIRST_LINE).and_then(|start| BASE64_STANDARD.decode(start).ok());
    if first_line.is_some_and(|line| String::from_utf8_lossy(&line).contains(KEYWORD)) {
        spans.push(Span::named(range.clone(), NAME));
    }
    range.end
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// A key on one line has `\n` or spaces where its line ends were.
fn lines_of(body: &str) -> Vec<Range<usize>> {
    let first = body.lines().next().unwrap_or_default();
    let has_spaces = first.split(' ').any(|word| word.len() >= SURELY_DATA) && !first.contains("\\n");
    let mut lines = Vec::new();
    let mut start = 0;
    for (at, separator) in body.match_indices(['\n', '\\', ' ']) {
        let is_escape = separator == "\\" && body[at + 1..].starts_with(['n', 'r']);
        if separator == "\n" || is_escape || (separator == " " && has_spaces) {
            lines.push(start..at);
            start = at + 1 + usize::from(is_escape);
        }
    }
    lines.push(start..body.len());
    lines
}

fn runs(line: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    line.as_bytes().split(|byte| !is_base64(byte)).filter_map(move |run| {
        let start = end;
        end += run.len() + 1;
        run.iter().any(u8::is_ascii_alphanumeric).then_some(start..start + run.len())
    })
}

/// Of a line, as `read` and `grep` show it.
fn is_number(run: &str) -> bool {
    run.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit()) && run.len() < SHORTEST
}

fn is_header(line: &str) -> bool {
    ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"].iter().any(|header| line.contains(header))
}
