//! The todo list as the Markdown that the user edits. The marks are those of omp 18's `/todo`.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use crate::conversation::todo::{DEFAULT_PHASE, Phase, Task, TaskStatus};

/// The first for each state is the one that is written.
const MARKS: [(&str, TaskStatus); 9] = [
    (" ", TaskStatus::Pending),
    ("", TaskStatus::Pending),
    ("/", TaskStatus::InProgress),
    (">", TaskStatus::InProgress),
    ("x", TaskStatus::Completed),
    ("X", TaskStatus::Completed),
    ("-", TaskStatus::Abandoned),
    ("~", TaskStatus::Abandoned),
    ("!", TaskStatus::Blocked),
];
const REASON: &str = "<!-- blocker:";
pub const LEGEND: &str = "[ ] open, [/] begun, [x] done, [-] dropped, [!] blocked";

pub fn write(phases: &[Phase]) -> String {
    with_reasons(phases, |reason| format!(" {REASON} {reason} -->"))
}

/// The same, only to be read.
pub fn describe(phases: &[Phase]) -> String {
    with_reasons(phases, |reason| format!(" ({reason})"))
}

fn with_reasons(phases: &[Phase], word: fn(&str) -> String) -> String {
    let line = |task: &Task| {
        let mark = MARKS.iter().find(|(_, status)| *status == task.status).map_or(" ", |(mark, _)| mark);
        let reason = task.blocker.as_deref().map(word).unwrap_or_default();
        format!("- [{mark}] {}{reason}\n", task.content.replace('\n', " "))
    };
    let section = |phase: &Phase| format!("# {}\n{}", phase.name, phase.tasks.iter().map(line).collect::<String>());
    phases.iter().filter(|phase| !phase.tasks.is_empty()).map(section).collect::<Vec<_>>().join("\n")
}

/// Any line that is no heading is a task, with or without its bullet and its box.
pub fn read(text: &str) -> Result<Vec<Phase>> {
    let mut phases = vec![Phase { name: DEFAULT_PHASE.into(), tasks: Vec::new() }];
    let mut known = HashSet::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        if let Some(name) = line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' ')) {
            phases.push(Phase { name: name.trim().into(), tasks: Vec::new() });
            continue;
        }
        let task = task(line).with_context(|| format!("Line {number}"))?;
        if let Some(phase) = phases.last_mut().filter(|_| !task.content.is_empty()) {
            ensure!(known.insert(task.content.clone()), "Line {number}: there is such a task already");
            phase.tasks.push(task);
        }
    }
    phases.retain(|phase| !phase.tasks.is_empty());
    Ok(phases)
}

fn task(line: &str) -> Result<Task> {
    let is_bullet = |word: &str| {
        let is_number = word.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
        is_number || ["-", "*", "+", "•"].contains(&word)
    };
    let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let line = if is_bullet(first) { rest.trim_start() } else { line };
    let boxed = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (mark, text) = boxed.filter(|(mark, _)| mark.chars().count() <= 1).unwrap_or((" ", line));
    let (_, status) = MARKS.iter().find(|(own, _)| *own == mark).with_context(|| format!("use {LEGEND}"))?;
    let (content, blocker) = match text.strip_suffix("-->").and_then(|text| text.split_once(REASON)) {
        Some((content, reason)) => (content, Some(reason.trim().into())),
        None => (text, None),
    };
    Ok(Task { content: content.trim().into(), status: *status, blocker })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "# Tasks\n- [ ] Trim\n- [/] [docs] Fill\n\n# Later\n- [x] Light\n- [!] #4 <!-- blocker: no oil -->\n";

    #[test]
    fn a_list_as_people_type_it_is_the_same_as_a_clean_one() {
        let typed = "\u{feff}Trim \r\n  * [>]\t[docs] Fill\r\n- [ ]\r\n## Later\r\n1. [X] Light\r\n\r\n[!] #4 <!-- blocker:no oil-->";
        for text in [CLEAN, typed] {
            assert_eq!(write(&read(text).unwrap()), CLEAN);
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        assert!(format!("{:#}", read("a\n- [?] b").unwrap_err()).starts_with("Line 2: use [ ] open"));
        assert_eq!(read("a\n\n- [x] a").unwrap_err().to_string(), "Line 3: there is such a task already");
    }
}
