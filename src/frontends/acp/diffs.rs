//! A unified diff as the pairs of old and new text that an editor draws.

use std::path::PathBuf;

#[derive(Debug, PartialEq)]
pub struct Hunk {
    pub path: PathBuf,
    /// The first changed line of the new text, from 1.
    pub line: u32,
    /// `None` in a file that is created.
    pub old: Option<String>,
    pub new: String,
}

/// Goes by the counts in each hunk's header, since a changed line may look like a header itself.
pub fn hunks(unified: &str) -> Vec<Hunk> {
    let (mut hunks, mut names) = (Vec::new(), ["", ""]);
    let mut lines = unified.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("--- ") {
            names[0] = name.trim_end_matches('\n');
        } else if let Some(name) = line.strip_prefix("+++ ") {
            names[1] = name.trim_end_matches('\n');
        } else if let Some([(_, mut old_lines), (start, mut new_lines)]) = spans(line) {
            let (mut old, mut new, mut first_change) = (String::new(), String::new(), None);
            let count = new_lines;
            while (old_lines, new_lines) != (0, 0)
                && let Some((sign, text)) = lines.next().and_then(|line| line.split_at_checked(1))
            {
                let is_unended = lines.next_if(|line| line.starts_with('\\')).is_some();
                let text = if is_unended { text.trim_end_matches('\n') } else { text };
                if sign != " " {
                    first_change.get_or_insert(start + count - new_lines);
                }
                if sign != "+" {
                    (old, old_lines) = (old + text, old_lines.saturating_sub(1));
                }
                if sign != "-" {
                    (new, new_lines) = (new + text, new_lines.saturating_sub(1));
                }
            }
            let path = if names[1] == "/dev/null" { names[0] } else { names[1] }.into();
            let line = first_change.unwrap_or(start).max(1);
            hunks.push(Hunk { path, line, old: (names[0] != "/dev/null").then_some(old), new });
        }
    }
    hunks
}

fn spans(header: &str) -> Option<[(u32, u32); 2]> {
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let span = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
    };
    Some([span(old)?, span(new)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_stay_text() {
        let diff = "--- a.sql\n+++ a.sql\n@@ -4,2 +4,2 @@\n keep\n--- old\n+++ new\n\\ No newline at end of file\n\
            --- /dev/null\n+++ b c\n@@ -0,0 +1,1 @@\n+@@ -1 +1 @@\n--- gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-é\n";
        let hunk = |path: &str, line, old: Option<&str>, new: &str| Hunk {
            path: path.into(),
            line,
            old: old.map(Into::into),
            new: new.into(),
        };
        let expected = [
            hunk("a.sql", 5, Some("keep\n-- old\n"), "keep\n++ new"),
            hunk("b c", 1, None, "@@ -1 +1 @@\n"),
            hunk("gone", 1, Some("é\n"), ""),
        ];
        assert_eq!(hunks(diff), expected);
    }
}
