use super::*;
use crate::frontends::tui::highlight::Highlighter;

fn texts(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| row.uncoloured().to_string()).collect()
}

#[test]
fn lines_have_the_numbers_of_their_own_file_and_headers_are_told_from_content() {
    let diff = "a.png: created\n--- a/q.sql\n+++ b/q.sql\n@@ -9,3 +9,2 @@\n\n--- note\n-\tb\n+++ c\n@@ -40 +39 @@\n-x\n+y\n\
                \\ No newline at end of file\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+\x1b[2J\n";
    let expected = [
        "a.png: created",
        "q.sql",
        "  9   ",
        " 10 - -- note",
        " 11 -     b",
        " 10 + ++ c",
        "  …",
        " 40 - x",
        " 39 + y",
        "\\ No newline at end of file",
        "b/new (new)",
        " 1 + ␛[2J",
    ];
    assert_eq!(texts(&rows(diff)), expected);
    assert_eq!(texts(&rows(" 9|same\n-10|old\n+10|new|er")), ["  9   same", " 10 - old", " 10 + new|er"]);
}

#[test]
fn a_short_diff_keeps_one_line_around_each_change() {
    let diff = "@@ -1,14 +1,11 @@\n a\n b\n-c\n d\n e\n f\n-g\n h\n i\n j\n k\n-l\n m\n n\n";
    let shown = texts(&rows_of(&parts(diff), Some("f"), Context::Short));
    assert_eq!(shown.iter().filter_map(|row| row.chars().last()).collect::<String>(), "bcdefgh…klm");
}

#[test]
fn changed_words_stand_out_only_in_lines_that_are_alike() {
    let text = "-let n = self.old(界);\n+// why\n+let n = self.new(界, 2);\n same\n-one thing\n+quite another";
    let is_marked =
        |span: &&Span| [Ground::AddedWord, Ground::RemovedWord].map(|it| it.style().bg).contains(&span.style.bg);
    let marked =
        |row: &Row| row.uncoloured().iter().filter(is_marked).map(Span::to_string).collect::<Vec<_>>().join("|");
    assert_eq!(rows(text).iter().map(marked).collect::<Vec<_>>(), ["old", "", "new|, 2", "", "", ""]);
}

#[test]
fn a_comment_that_a_removed_line_opens_does_not_colour_the_added_ones() {
    let mut highlighter = Highlighter::default();
    let first_ink = |row| if let Row::Code(code) = row { Some(highlighter.line(&code).spans[0].style) } else { None };
    let rows = rows("--- a.rs\n+++ a.rs\n@@ -1,2 +1 @@\n-/* old\n-let a;\n+let b;\n");
    let inks: Vec<_> = rows.into_iter().filter_map(first_ink).collect();
    assert_eq!(inks, [Ink::Comment, Ink::Comment, Ink::Keyword].map(Into::into));
}
