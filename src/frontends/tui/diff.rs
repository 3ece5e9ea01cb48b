//! A diff as rows, with the words that changed picked out.

use ratatui::text::Line;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::layout::Lines;
use super::theme::Ink;

/// Comparing takes time by the square of a line's length, so longer lines and later pairs are coloured whole.
const LONGEST_COMPARED: usize = 500;
const MOST_PAIRS: usize = 400;

/// A unified diff, or the ` 1|text` rows of omp 18. Unless `named`, a lone file's name is left out.
pub fn rows(text: &str, named: bool) -> Lines {
    let lines: Vec<_> = text.lines().collect();
    let starts = |index: usize, mark| lines.get(index).is_some_and(|line| line.starts_with(mark));
    // A removed `-- comment` looks like a header too, but no hunk begins two lines after it.
    let is_header = |index| starts(index, "--- ") && starts(index + 1, "+++ ") && starts(index + 2, "@@");
    let named = named || (0..lines.len()).filter(|&index| is_header(index)).count() > 1;
    let inked = lines.iter().enumerate().filter_map(|(index, line)| {
        let ink = match line.chars().next() {
            _ if is_header(index) || (index > 0 && is_header(index - 1)) => named.then_some(Ink::Strong)?,
            Some('+') => Ink::Added,
            Some('-') => Ink::Removed,
            Some('@' | '\\') => Ink::Output,
            _ => Ink::Unchanged,
        };
        Some((ink, *line))
    });
    let inked: Vec<_> = inked.collect();
    let mut rows: Lines = inked.iter().map(|(ink, line)| ink.line(*line)).collect();

    let mut start = 0;
    let mut budget = MOST_PAIRS;
    for change in inked.chunk_by(|a, b| a.0 == b.0 || (a.0, b.0) == (Ink::Removed, Ink::Added)) {
        let added = start + change.iter().take_while(|(ink, _)| *ink == Ink::Removed).count();
        let mut unpaired = added;
        let end = start + change.len();
        for old in start..added {
            // A line may have been inserted ahead of the one that replaces this.
            let found = (unpaired..end).take(budget.min(3)).find_map(|new| {
                budget -= 1;
                Some((new, compare(inked[old].1, inked[new].1)?))
            });
            if let Some((new, pair)) = found {
                ([rows[old], rows[new]], unpaired) = (pair, new + 1);
            }
        }
        start = end;
    }
    rows
}

/// `None` if the lines have too little in common for the difference to be of help.
fn compare(old: &str, new: &str) -> Option<[Line<'static>; 2]> {
    if old.len().max(new.len()) > LONGEST_COMPARED {
        return None;
    }
    let before = words(&old[1..]);
    let after = words(&new[1..]);
    let mut rows = [Ink::Removed.line("-"), Ink::Added.line("+")];
    let mut common = 0;
    for step in capture_diff_slices(Algorithm::Myers, &before, &after) {
        let removed = before[step.old_range()].concat();
        let added = after[step.new_range()].concat();
        let is_equal = matches!(step, DiffOp::Equal { .. });
        common += if is_equal { added.trim().len() } else { 0 };
        rows[0].push_span(if is_equal { Ink::Removed } else { Ink::RemovedWord }.span(removed));
        rows[1].push_span(if is_equal { Ink::Added } else { Ink::AddedWord }.span(added));
    }
    (common > 0 && common * 5 >= old[1..].trim().len() + new[1..].trim().len()).then_some(rows)
}

/// Unicode keeps `a.b` and `a:b` together, which in code are two names.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut word in line.split_word_bounds() {
        while let Some(at) = word.find(['.', ':', ',']).filter(|_| word.len() > 1) {
            words.extend([&word[..at], &word[at..=at]]);
            word = &word[at + 1..];
        }
        words.push(word);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_words_stand_out_only_in_lines_that_are_alike() {
        let text = "-let n = self.old(界);\n+// why\n+let n = self.new(界, 2);\n same\n-one thing\n+quite another";
        let rows = rows(text, false);
        let is_marked = |style| [Ink::AddedWord.into(), Ink::RemovedWord.into()].contains(&style);
        let marked = |row: &Line| -> Vec<String> {
            let spans = row.iter().filter(|span| is_marked(span.style) && !span.content.is_empty());
            spans.map(ToString::to_string).collect()
        };
        assert_eq!(
            rows.iter().map(|row| marked(row).join("|")).collect::<Vec<_>>(),
            ["old", "", "new|, 2", "", "", ""]
        );
        assert_eq!(rows.iter().map(Line::to_string).collect::<Vec<_>>().join("\n"), text);
    }
}
