//! What crosses every compaction as text, whatever the method makes of the rest: the user's own words, pinned notes,
//! the plan, the todo list and the files in use. It is gathered from the journal each time, so no pass can wear it down.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use super::transcript;
use crate::base::dirs::Dirs;
use crate::conversation::details::PlanState;
use crate::conversation::message::{Message, Note, Part, UserWords, now_ms};
use crate::conversation::todo::{Phase, TaskStatus};
use crate::conversation::tokens::{self, excerpt};
use crate::dialect::real_call;
use crate::secrets;
use crate::session::{Files, KEEP, Session, Stored};

/// The tag around a quoted message.
const FRAME_TOKENS: u64 = 10;
/// Less than this of a long message is not worth quoting.
const SHORTEST_EXCERPT: u64 = 80;
/// Of a question, enough to tell what its answer is about.
const QUESTION_TOKENS: u64 = 80;
const FILES_LISTED: usize = 20;
const FILES_REMEMBERED: usize = 200;

/// The sections for a compaction that keeps the entry `first_kept` and all after it.
pub fn text(session: &Session, first_kept: &str, files: &Files, budget: u64) -> String {
    let sections = [
        files_section(files),
        user_words(session.user_words_before(first_kept), budget),
        pinned(session, Some(first_kept)).map(|notes| format!("## Pinned by the user\n{notes}")),
        plan_section(session, budget),
        todo_section(&session.todos()),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn plan_section(session: &Session, budget: u64) -> Option<String> {
    let note = session.plan_note().filter(
        |note| !matches!(&**note, Message::Note(note) if note.details().plan_state() == Some(PlanState::Off)),
    )?;
    Some(format!(
        "## Plan\n{}\n",
        excerpt(&transcript::in_full(&note), budget, "\n[… read its file for the whole …]\n")
    ))
}

/// The note that `/keep` writes. Without a text it unpins the earlier ones.
pub fn keep_note(text: Option<&str>) -> Message {
    let said = text.map_or("Nothing is pinned any more.".into(), |text| format!("Pinned: {text}"));
    let details = serde_json::json!({"pinned": text});
    Message::Note(Note {
        kind: KEEP.into(),
        content: vec![Part::text(said)],
        display: true,
        details,
        timestamp: now_ms(),
        dense: None,
    })
}

/// The text of the notes that are still pinned, before the entry `before` or in all.
pub fn pinned(session: &Session, before: Option<&str>) -> Option<String> {
    let text = |stored: Stored| match &*stored.message {
        Message::Note(note) => Some(format!("- {}\n", note.details().pinned()?)),
        _ => None,
    };
    let newest_first: Vec<_> = session.keep_notes(before).rev().map_while(text).collect();
    (!newest_first.is_empty()).then(|| newest_first.into_iter().rev().collect())
}

/// What the user said in an entry, each with the entry's id: a message, or their answers to dialogs.
fn quotes_from(stored: Stored) -> Vec<(String, String)> {
    let Some(result) = stored.message.as_result() else {
        return vec![(stored.id, transcript::in_full(&stored.message))];
    };
    let quote = |words: UserWords| {
        let question = secrets::masked(&words.question);
        let question = excerpt(&question, QUESTION_TOKENS, " […] ");
        (stored.id.clone(), format!("[They were asked: {question}]\n{}", secrets::masked(&words.answer)))
    };
    result.answers().into_iter().map(quote).collect()
}

fn user_words(entries: impl DoubleEndedIterator<Item = Stored>, budget: u64) -> Option<String> {
    let mut messages = entries.flat_map(quotes_from);
    let size = |(_, text): &(String, String)| tokens::of_text(text) + FRAME_TOKENS;
    // The first, then from the newest back until even excerpts would overfill the budget.
    let mut quotes = vec![messages.next()?];
    let mut wanted = 0;
    while wanted < budget
        && let Some(quote) = messages.next_back()
    {
        let newer = quotes.push_mut(quote);
        wanted += size(newer).min(SHORTEST_EXCERPT);
    }
    let allowances = share_out(&quotes.iter().map(size).collect::<Vec<_>>(), budget);
    let is_complete = messages.next().is_none() && !allowances.contains(&0);

    let mut section = String::from(
        "## The user's earlier messages\nWord for word, oldest first. What they ask still holds unless it is done or withdrawn.",
    );
    section += if is_complete { "\n" } else { " Some older ones are only in history://current/full.\n" };
    for index in [0].into_iter().chain((1..quotes.len()).rev()).filter(|&index| allowances[index] > 0) {
        let (id, text) = &quotes[index];
        let gap = format!("\n[… the whole is at history://current/{id} …]\n");
        let _ = writeln!(
            section,
            "<user>\n{}\n</user>",
            excerpt(text, allowances[index].saturating_sub(FRAME_TOKENS), &gap)
        );
    }
    Some(section)
}

/// Tokens for each message, given the first one's size and then the others' from the newest back. The first and the
/// newest are sure of a share. Short messages, where standing instructions tend to be, go before long ones.
fn share_out(sizes: &[u64], budget: u64) -> Vec<u64> {
    let mut allowances = vec![0; sizes.len()];
    let mut left = budget;
    for (index, &size) in sizes.iter().enumerate() {
        allowances[index] = match index {
            0 | 1 => size.min(left / 2).max(size.min(SHORTEST_EXCERPT)),
            _ if size <= left.min(budget / 8).max(left.min(SHORTEST_EXCERPT)) => size,
            _ => 0,
        };
        left = left.saturating_sub(allowances[index]);
    }
    for (allowance, &size) in allowances.iter_mut().zip(sizes) {
        let grown = size.min(*allowance + left);
        if grown == size || grown >= SHORTEST_EXCERPT {
            left -= grown - std::mem::replace(allowance, grown);
        }
    }
    allowances
}

fn todo_section(phases: &[Phase]) -> Option<String> {
    let is_open = |status| matches!(status, TaskStatus::Pending | TaskStatus::InProgress | TaskStatus::Blocked);
    let tasks = || phases.iter().flat_map(|phase| phase.tasks.iter().map(move |task| (phase, task)));
    let open = tasks().filter(|(_, task)| is_open(task.status)).map(|(phase, task)| {
        let state = match (task.status, &task.blocker) {
            (TaskStatus::InProgress, _) => " (in progress)".into(),
            (TaskStatus::Blocked, reason) => format!(" (blocked: {})", reason.as_deref().unwrap_or("no reason given")),
            _ => String::new(),
        };
        format!("- {}: {}{state}\n", phase.name, task.content)
    });
    let open: String = open.collect();
    let closed = tasks().filter(|(_, task)| !is_open(task.status)).count();
    (!open.is_empty()).then(|| format!("## Open todo items ({closed} closed)\n{open}"))
}

/// Adds the files that `messages` read or changed to those of an earlier pass.
pub fn files(mut files: Files, messages: &[Arc<Message>], dirs: &Dirs) -> Files {
    let touch = |list: &mut Vec<String>, path: &str| {
        list.retain(|known| known != path);
        list.push(path.into());
        list.drain(..list.len().saturating_sub(FILES_REMEMBERED));
    };
    let calls = messages.iter().filter_map(|message| message.as_reply()).flat_map(|reply| reply.calls());
    let calls: Vec<_> = calls.map(real_call).collect();
    let asked: HashMap<_, _> =
        calls.iter().filter_map(|call| Some((&call.id, call.arguments.get("path")?.as_str()?))).collect();
    for result in messages.iter().filter_map(|message| message.as_result()).filter(|result| !result.is_error) {
        let asked = asked.get(&result.tool_call_id).copied().filter(|_| result.paths().next().is_none());
        for path in
            result.paths().chain(asked).filter(|path| !path.contains("://")).map(|path| dirs.shorten(path.as_ref()))
        {
            match &*result.tool_name {
                "read" => touch(&mut files.read_files, &path),
                "edit" | "write" => touch(&mut files.modified_files, &path),
                _ => {}
            }
        }
    }
    files.read_files.retain(|path| !files.modified_files.contains(path));
    files
}

fn files_section(files: &Files) -> Option<String> {
    let line = |label: &str, paths: &[String]| {
        let (older, latest) = paths.split_at(paths.len().saturating_sub(FILES_LISTED));
        let more = if older.is_empty() { String::new() } else { format!(" and {} more", older.len()) };
        (!paths.is_empty()).then(|| format!("{label}: {}{more}\n", latest.join(", ")))
    };
    let lines: String =
        [line("Changed", &files.modified_files), line("Read", &files.read_files)].into_iter().flatten().collect();
    (!lines.is_empty()).then(|| format!("## Files\n{lines}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carried(texts: &[String], budget: u64) -> String {
        let stored =
            |(n, text)| Stored { id: format!("e{n}"), message: Arc::new(Message::user(vec![Part::text(text)])) };
        user_words(texts.iter().enumerate().map(stored), budget).unwrap()
    }

    #[test]
    fn the_first_message_stays_and_the_newest_are_favoured() {
        let section = carried(&(0..1000).map(|n| format!("message {n}.")).collect::<Vec<_>>(), 500);
        let places = ["message 0.", "message 980.", "message 999."].map(|text| section.find(text).expect(text));
        assert!(places.is_sorted() && !section.contains("message 500.") && section.contains("Some older ones"));
        assert!(tokens::of_text(&section) < 560);
    }

    #[test]
    fn long_pastes_do_not_crowd_out_a_short_instruction() {
        let paste = |n| format!("START{n} {} END{n}", "log ".repeat(5000));
        let section = carried(&[paste(0), "Leave ledger.sql alone.".into(), paste(2), paste(3), paste(4)], 2000);
        for text in ["START0", "END0", "Leave ledger.sql alone.", "START4", "END4", "history://current/e4"] {
            assert!(section.contains(text), "{text}");
        }
        assert!(tokens::of_text(&section) < 2100);
    }

    #[test]
    fn whatever_fits_is_whole() {
        assert_eq!(share_out(&[700, 20, 250, 30], 1000), [700, 20, 250, 30]);
    }
}
