//! A unified diff as the pairs of old and new text that an editor draws.

use std::path::PathBuf;

const NONE: &str = "/dev/null";

#[derive(Debug, PartialEq)]
pub struct Hunk {
    pub path: PathBuf,
    /// The first changed line of the new text, from 1.
    pub line: u32,
    /// `None` in a file that is created.
    pub old: Option<String>,
    pub new: String,
}

#[derive(Default)]
pub struct Changes {
    pub hunks: Vec<Hunk>,
    /// What no hunk shows: moves, deletions, and files that are created empty.
    pub remarks: Vec<String>,
}

/// Goes by the counts in each hunk's header, since a changed line may look like a header itself.
pub fn parse(unified: &str) -> Changes {
    let mut changes = Changes::default();
    let mut names = ["", ""];
    let mut lines = unified.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("--- ") {
            names[0] = name.trim_end_matches('\n');
        } else if let Some(name) = line.strip_prefix("+++ ") {
            names[1] = name.trim_end_matches('\n');
            changes.remarks.extend(match names {
                [NONE, new] => lines.peek().is_none_or(|next| spans(next).is_none()).then(|| format!("Creates {new}")),
                [old, NONE] => Some(format!("Deletes {old}")),
                [old, new] => (old != new).then(|| format!("Moves {old} to {new}")),
            });
        } else if let Some([(_, mut old_lines), (start, mut new_lines)]) = spans(line) {
            let mut old = String::new();
            let mut new = String::new();
            let mut first_change = None;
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
                    old += text;
                    old_lines = old_lines.saturating_sub(1);
                }
                if sign != "-" {
                    new += text;
                    new_lines = new_lines.saturating_sub(1);
                }
            }
            let path = if names[1] == NONE { names[0] } else { names[1] }.into();
            let line = first_change.unwrap_or(start).max(1);
            changes.hunks.push(Hunk { path, line, old: (names[0] != NONE).then_some(old), new });
        }
    }
    changes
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
            --- /dev/null\n+++ b c\n@@ -0,0 +1,1 @@\n+@@ -1 +1 @@\n--- gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-é\n\
            --- here\n+++ there\n--- /dev/null\n+++ empty\n";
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
        assert_eq!(parse(diff).hunks, expected);
        assert_eq!(parse(diff).remarks, ["Deletes gone", "Moves here to there", "Creates empty"]);
    }
}
