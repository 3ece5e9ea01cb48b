//! Asking a model, apart from the conversation, whether the evidence shows a goal to be met.

use anyhow::{Result, bail};
use tokio::task::spawn_blocking;

use super::Goal;
use crate::base::text::{first_line, head};
use crate::features::proof::Lab;
use crate::features::undo::diff;
use crate::protocol::receipt::Receipt;
use crate::provider::Model;
use crate::runtime::aside;
use crate::secrets::masked;

const MOST_RECEIPTS: usize = 10;
const LONGEST_DIFF: usize = 24 << 10;

/// Whether it is met, and why. `last` is the receipt of the turn that has just ended.
pub(super) async fn ask(lab: &Lab, model: &Model, goal: &Goal, last: &Receipt) -> Result<(bool, String)> {
    let (mut receipts, checkpoints) = {
        let session = lab.recorder.session();
        let count = session.receipt_count().saturating_sub(goal.earlier_receipts).min(MOST_RECEIPTS);
        let receipts: Vec<_> = session.receipts().take(count).collect();
        (receipts, session.checkpoints().skip(goal.earlier_checkpoints).collect::<Vec<_>>())
    };
    // A turn that only ran checks has stored none.
    if !last.files.is_empty() && !receipts.is_empty() {
        receipts.remove(0);
    }
    let receipts: Vec<_> = receipts.iter().rev().chain([last]).map(Receipt::text).collect();
    let tracker = lab.tracker.clone();
    let read = move || {
        let records = checkpoints.iter().filter_map(|checkpoint| tracker.record_so_far(&checkpoint.id).ok());
        let mut steps: Vec<_> = records.filter(|record| !record.is_undone).flat_map(|record| record.steps).collect();
        diff::keep_to_project(&tracker.repository, &mut steps);
        diff::of_steps(&tracker.repository, steps)
    };
    let diff = spawn_blocking(read).await?;
    let cut = if diff.len() > LONGEST_DIFF { "\n[The rest of the diff is left out.]" } else { "" };
    let evidence = format!(
        "<goal>\n{}\n</goal>\n<receipts>\n{}\n</receipts>\n<diff>\n{}{cut}\n</diff>",
        goal.objective,
        receipts.join("\n\n"),
        head(&masked(&diff), LONGEST_DIFF)
    );
    let answer = aside::ask(&lab.services, &lab.recorder, model, include_str!("judge.md"), &masked(&evidence)).await?;
    match read_verdict(&answer) {
        Some(verdict) => Ok(verdict),
        None => bail!("its answer holds no verdict: {}", first_line(&answer, 200)),
    }
}

/// A model may go through the parts of a goal one by one, and one that is not met is enough.
fn read_verdict(answer: &str) -> Option<(bool, String)> {
    let is_decoration = |letter: char| letter.is_whitespace() || "*`#>_:.-—".contains(letter);
    let reason_after = |word: &str| {
        let mut rests = answer.lines().filter_map(|line| line.trim_start_matches(is_decoration).strip_prefix(word));
        let rest = rests.find(|rest| !rest.starts_with(char::is_alphanumeric))?;
        Some(first_line(rest.trim_matches(is_decoration), 600))
    };
    let unmet = reason_after("NOT MET").or_else(|| reason_after("Not met")).map(|reason| (false, reason));
    unmet.or_else(|| reason_after("MET").map(|reason| (true, reason)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_read_through_markdown_and_after_musings() {
        assert_eq!(read_verdict("MET: 12 tests pass."), Some((true, "12 tests pass".into())));
        assert_eq!(read_verdict("Met? Let me see.\n**NOT MET**: no test ran"), Some((false, "no test ran".into())));
        assert_eq!(read_verdict("NOT MET: untested\n- MET: it exists"), Some((false, "untested".into())));
        assert_eq!(read_verdict("Method calls look fine."), None);
    }
}
