//! A made-up piece of conversation that shows what a theme does.

use ratatui::text::Line;

use super::{Ground, Ink};
use crate::frontends::tui::cards::{Extent, State, Title};
use crate::frontends::tui::diff::{self, Context};
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::layout::Lines;
use crate::frontends::tui::markdown;

const REPLY: &str = "## The cause\nThe `level` is **never** clamped, as <https://example.com/lamp> warns.\n";
const DIFF: &str = "\
--- a/lamp.py
+++ b/lamp.py
@@ -7 +7 @@
-    return level * 2
+    return min(level * 2, 100)
";

/// Inked by hand, since loading a grammar would hold up the frame.
const CODE: &[(Ink, &str)] = &[
    (Ink::Keyword, "def "),
    (Ink::Name, "brighten"),
    (Ink::Plain, "(level: "),
    (Ink::Type, "int"),
    (Ink::Plain, " = "),
    (Ink::Constant, "40"),
    (Ink::Plain, ", unit = "),
    (Ink::Text, "\"lux\""),
    (Ink::Plain, "):  "),
    (Ink::Comment, "# at most 100"),
];

pub fn rows(width: usize) -> Lines {
    let prompt = Line::from(vec![Ink::Selected.span("❯ "), Ink::Strong.span("Why does the lamp flicker?")]);
    let mut rows = vec![Ground::Prompt.under(prompt)];
    rows.extend(markdown::render(REPLY, width).iter().map(Row::uncoloured).filter(|row| row.width() > 0));
    rows.push(CODE.iter().map(|(ink, text)| ink.span(*text)).collect());
    rows.extend(call("edit", "lamp.py", State::Done, "+1 -1"));
    rows.extend(diff::rows_of(&diff::parts(DIFF), Some("lamp.py"), Context::Whole).iter().map(Row::uncoloured));
    rows.extend(call("bash", "pytest", State::Failed, "exit 1"));
    rows.push(Ink::Plain.line("FAILED test_lamp.py::test_brighten"));
    rows
}

fn call(tool: &str, subject: &str, state: State, fact: &str) -> Lines {
    Title { name: tool.into(), subject: subject.into() }.lines(state, &[fact.into()], Extent::Folded)
}
