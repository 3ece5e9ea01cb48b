//! The picture that `/context` draws.

use ratatui::text::Line;

use super::layout::Lines;
use super::theme::Ink;
use crate::base::text::short_count;
use crate::protocol::report::ContextReport;

/// Neighbours differ in shape too, so the bar reads without colour.
const MARKS: [(Ink, &str); 8] = [
    (Ink::Name, "█"),
    (Ink::Accent, "▓"),
    (Ink::Keyword, "█"),
    (Ink::Success, "▓"),
    (Ink::Warning, "█"),
    (Ink::Name, "▓"),
    (Ink::Accent, "█"),
    (Ink::Keyword, "▓"),
];

pub fn draw(report: &ContextReport, width: usize) -> Lines {
    let length = width.saturating_sub(2).min(72) as u64;
    let cell = |tokens: u64| (tokens * length).div_ceil(report.window.max(1)).min(length) as usize;
    let mut bar = Line::from("  ");
    let mut legend = Lines::new();
    let mut tokens_so_far = 0;
    let mut drawn = 0;
    for (&(ref name, tokens), (ink, mark)) in report.categories.iter().zip(MARKS.into_iter().cycle()) {
        tokens_so_far += tokens;
        bar.push_span(ink.span(mark.repeat(cell(tokens_so_far) - drawn)));
        drawn = cell(tokens_so_far);
        let figures = format!(" {name:18}{:>6}", short_count(tokens));
        legend.push(
            vec![
                ink.span(format!("  {mark}")),
                figures.into(),
                Ink::Dim.span(format!("{:>7.1}%", report.share(tokens))),
            ]
            .into(),
        );
    }
    let threshold = cell(report.threshold.unwrap_or(report.window)).max(drawn);
    bar.push_span(Ink::Dim.span("·".repeat(threshold - drawn) + &"░".repeat(length as usize - threshold)));

    let facts = report
        .facts()
        .into_iter()
        .map(|(name, value)| Line::from(vec![Ink::Dim.span(format!("  {name:18}")), value.into()]));
    [Ink::Strong.line(report.headline()), bar].into_iter().chain(legend).chain([Line::default()]).chain(facts).collect()
}
