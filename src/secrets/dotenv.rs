//! Files of variables, such as `.env`.

use std::path::Path;

/// These are committed, to show what the real one needs.
const SAMPLES: [&str; 6] = ["defaults", "dist", "example", "sample", "template", "tpl"];

pub fn is_one(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_so =
        name.starts_with(".env.") || name.starts_with(".env-") || name.ends_with(".env") || name.ends_with(".envrc");
    (is_named_so || [".dev.vars", ".flaskenv", ".secrets"].contains(&&*name)) && !is_sample(&name)
}

/// `name` is a file's, in lower case.
pub fn is_sample(name: &str) -> bool {
    name.split(['.', '-']).any(|part| SAMPLES.contains(&part))
}

#[derive(Debug, PartialEq)]
pub struct Assignment<'a> {
    pub name: &'a str,
    /// The line from the name up to the value.
    pub lead: &'a str,
    pub value: &'a str,
}

impl<'a> Assignment<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let line = line.trim().trim_start_matches("export ").trim_start();
        let (name, rest) = line.split_once('=')?;
        let rest = rest.trim_start();
        let (rest, value) = match rest.chars().next()? {
            quote @ ('"' | '\'') => (&rest[1..], quoted(&rest[1..], quote)),
            '#' => return None,
            _ => (rest, rest.split(" #").next()?.trim_end()),
        };
        let name = name.trim();
        let lead = &line[..line.len() - rest.len()];
        (!name.starts_with('#') && !value.is_empty()).then_some(Self { name, lead, value })
    }
}

/// With those that are commented out, since such a key usually still works.
pub fn assignments(text: &str) -> Vec<Assignment<'_>> {
    assignments_after(&['#', ' ', '\t'], text)
}

/// Only those that set a variable.
pub fn in_force(text: &str) -> Vec<Assignment<'_>> {
    assignments_after(&[' ', '\t'], text)
}

/// Each line is read from after its `margin`. A quoted value may span lines.
fn assignments_after<'a>(margin: &[char], text: &'a str) -> Vec<Assignment<'a>> {
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(line) = rest.split_inclusive('\n').next() {
        let bare = line.trim_start_matches(margin);
        let on_line = Assignment::of(bare).filter(|it| !it.name.contains(' '));
        let is_open = |it: &Assignment| {
            it.lead.ends_with(['"', '\'']) && bare.trim_end().ends_with(it.value) && bare.len() == line.len()
        };
        let longer = on_line.as_ref().filter(|it| is_open(it)).and_then(|_| Assignment::of(rest));
        // With no closing quote, the lines that follow are assignments of their own.
        found.extend(longer.filter(|it| !rest.trim_end().ends_with(it.value)).or(on_line));
        rest = &rest[line.len()..];
    }
    found
}

fn quoted(rest: &str, quote: char) -> &str {
    let is_closing = |at: &usize| quote == '\'' || !rest[..*at].ends_with('\\');
    &rest[..rest.match_indices(quote).map(|(at, _)| at).find(is_closing).unwrap_or(rest.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_are_read_as_people_write_them() {
        for line in ["KEY=a=b", " export KEY = 'a=b' ", "KEY=\"a=b\" # mine", "KEY=a=b # mine"] {
            assert_eq!(Assignment::of(line).map(|it| (it.name, it.value)), Some(("KEY", "a=b")), "{line}");
        }
        for line in ["# KEY=a", "KEY=", "KEY=''", "KEY= # later", ""] {
            assert_eq!(Assignment::of(line), None, "{line}");
        }
    }
}
