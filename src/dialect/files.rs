//! Other agents' ways to read, search and edit.

use serde::Deserialize;
use serde_json::Value;

use super::draft::{self, Draft};
use super::table::REPLACEMENT;
use super::{json, patch, path_below};
use crate::interfaces::tool::BadArguments;

pub fn read(draft: &mut Draft) -> Result<(), BadArguments> {
    if draft.was_called(&["list_dir", "list_directory", "ls"]) {
        draft.set_default("path", ".");
    } else if draft.was_called(&["activate_skill", "Skill"]) {
        if let Some(name) = draft.take_text("skill").or_else(|| draft.take_text("name")) {
            draft.set("path", format!("skill://{name}"))?;
        }
    } else if draft.was_called(&["web_fetch"]) {
        if draft.take_count("offset").is_some_and(|characters| characters > 0) {
            draft.remarks.push("`offset` has no effect here. The footer says how to read on.".into());
        }
        return address_in_prompt(draft);
    }
    lines(draft)
}

/// Gemini CLI's `web_fetch` has only a prompt, with the address somewhere in it.
fn address_in_prompt(draft: &mut Draft) -> Result<(), BadArguments> {
    let words = draft.text("prompt").filter(|_| draft.get("path").is_none()).unwrap_or_default().split_whitespace();
    let addresses = words.filter(|word| word.starts_with("http://") || word.starts_with("https://"));
    match addresses.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        [only] => draft.set("path", only.trim_end_matches(['.', ',', ';', ':']).to_owned()),
        _ => Err(BadArguments("one call reads one address. Call `read` for each".into())),
    }
}

/// Turns a first and a last line into an offset and a limit.
fn lines(draft: &mut Draft) -> Result<(), BadArguments> {
    let range = draft.take("view_range", |range| <[i64; 2]>::deserialize(Value::from(json::list(range)?)).ok());
    if let Some([first, last]) = range {
        draft.set("offset", first)?;
        draft.set("end_line", last.max(0))?;
    }
    let first = draft.get("offset").and_then(|offset| json::integer(offset)?.as_u64()).unwrap_or(1).max(1);
    let limit_for = |last: &Value| match json::integer(last)?.as_u64()? {
        0 => Some(Value::Null),
        last => Some((last.checked_sub(first)? + 1).into()),
    };
    match draft.take("end_line", limit_for) {
        None | Some(Value::Null) => Ok(()),
        Some(limit) => draft.set("limit", limit),
    }
}

pub fn edit(draft: &mut Draft) -> Result<(), BadArguments> {
    // Anthropic's text editor is three of our tools in one.
    if draft.was_called(&["str_replace_based_edit_tool", "str_replace_editor"]) {
        match draft.take_text("command").as_deref() {
            Some("view") => draft.tool = "read",
            Some("create") => draft.tool = "write",
            Some("str_replace") | None => {}
            Some(other) => return Err(BadArguments(format!("there is no command `{other}`. Use `edit`"))),
        }
    }
    draft::rename(&mut draft.arguments, REPLACEMENT)?;
    let path = draft.get("path").cloned();
    for item in draft.items("edits") {
        draft::rename(item, REPLACEMENT)?;
        item.retain(|name, value| !(matches!(name.as_str(), "path" | "file_path") && Some(&*value) == path.as_ref()));
    }
    let patch_in_words = |words: &Value| texts(words)?.pop().filter(|last| patch::is_patch(last));
    if let Some(input) = draft.take("command", patch_in_words) {
        draft.set("input", input)?;
    }
    if let Some(input) = draft.text("input").filter(|input| patch::is_patch(input)).map(String::from)
        && let Some(folder) = draft.take_text("cwd")
    {
        draft.arguments.insert("input".into(), patch::below(&folder, &input).into());
        draft.set("within", folder)?;
    }
    if let Some(path) = draft.text("path").map(String::from)
        && let Some(input) = draft.take("edits", |edits| patch_of(&path, edits))
    {
        draft.remove("path");
        draft.set("input", input)?;
    }
    Ok(())
}

/// An edit in the `patch` mode of Oh My Pi, whose hunks are those of `apply_patch`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PatchEntry {
    op: Option<String>,
    rename: Option<String>,
    diff: Option<String>,
}

fn patch_of(path: &str, edits: &Value) -> Option<String> {
    let entries = Vec::<PatchEntry>::deserialize(edits).ok().filter(|entries| !entries.is_empty())?;
    let mut text = format!("{}\n", patch::BEGIN);
    for PatchEntry { op, rename, diff } in entries {
        let diff = diff.unwrap_or_default();
        text += &match op.as_deref().unwrap_or("update") {
            "create" if rename.is_none() => {
                let mark = if diff.lines().all(|line| line.starts_with('+')) { "" } else { "+" };
                let rows: String = diff.lines().map(|line| format!("{mark}{line}\n")).collect();
                format!("{} {path}\n{rows}", patch::ADD)
            }
            "delete" if rename.is_none() && diff.is_empty() => format!("{} {path}\n", patch::DELETE),
            "update" => {
                let moving = rename.map(|to| format!("{} {to}\n", patch::MOVE)).unwrap_or_default();
                format!("{} {path}\n{moving}{}\n", patch::UPDATE, diff.trim_end_matches('\n'))
            }
            _ => return None,
        };
    }
    Some(text + patch::END)
}

pub fn grep(draft: &mut Draft) -> Result<(), BadArguments> {
    join_paths(draft)?;
    // A label called `i` is text. Oh My Pi once had a flag of that name.
    let old_flag = draft.arguments.get("i").is_some_and(Value::is_boolean).then_some("i");
    for name in ["-i", "case_insensitive", "ignore_case"].into_iter().chain(old_flag) {
        if let Some(ignores_case) = draft.take_flag(name) {
            draft.set("case", !ignores_case)?;
        }
    }
    if draft.was_called(&["grep_search", "search_file_content"]) {
        draft.set_default("case", false);
    }
    if let Some(includes_ignored) = draft.take_flag("no_ignore") {
        draft.set("gitignore", !includes_ignored)?;
    }
    let sides = ["-A", "-B", "-C", "after", "before", "context", "context_lines"];
    if let Some(widest) = sides.into_iter().filter_map(|name| draft.take_count(name)).max() {
        draft.set("context", widest)?;
    }
    if draft.get("limit").and_then(json::integer) == Some(0.into()) {
        draft.remove("limit");
    }
    grep_pattern(draft);
    grep_output(draft)?;
    grep_filter(draft);
    Ok(())
}

fn grep_pattern(draft: &mut Draft) {
    let flags = ["-F", "fixed_strings", "literal"].map(|name| draft.take_flag(name));
    if let Some(pattern) = draft.text("pattern").filter(|_| flags.contains(&Some(true))).map(regex::escape) {
        draft.arguments.insert("pattern".into(), pattern.into());
    }
}

fn grep_output(draft: &mut Draft) -> Result<(), BadArguments> {
    if draft.text("output") == Some("files_with_matches") {
        draft.arguments.insert("output".into(), "files".into());
    }
    for (name, output) in [("-l", "files"), ("names_only", "files"), ("-c", "count")] {
        if draft.take_flag(name) == Some(true) {
            draft.set("output", output)?;
        }
    }
    if draft.was_called(&["grep_files"]) {
        draft.set_default("output", "files");
    }
    // Our pages count files, so only there does an offset mean the same.
    let counts_files = matches!(draft.text("output"), Some("files" | "count"));
    let files_to_skip = |offset: &Value| json::integer(offset)?.as_u64().filter(|count| counts_files || *count == 0);
    if let Some(skipped) = draft.take("offset", files_to_skip).filter(|count| *count > 0) {
        draft.set("skip", skipped)?;
    }
    Ok(())
}

fn grep_filter(draft: &mut Draft) {
    // Two lists of globs would add up, where a glob and a type narrow each other.
    if draft.get("glob").is_none()
        && let Some(globs) = draft.take("type", |kind| globs_of_type(kind.as_str()?))
    {
        draft.arguments.insert("glob".into(), globs.join(";").into());
    }
    let globs = match draft.get("glob") {
        Some(list) if let Some(globs) = texts(list) => globs,
        Some(Value::String(written)) => split_globs(written),
        _ => return,
    };
    draft.arguments.insert("glob".into(), globs.join(";").into());
}

/// The globs of one of ripgrep's file types.
fn globs_of_type(name: &str) -> Option<Vec<String>> {
    let types = ignore::types::TypesBuilder::new().add_defaults().definitions();
    let extension = format!("*.{name}");
    match types.iter().find(|kind| kind.name() == name) {
        Some(kind) => Some(kind.globs().to_vec()),
        None => types.iter().any(|kind| kind.globs().contains(&extension)).then(|| vec![extension]),
    }
}

/// Claude Code separates globs by commas and spaces. Without a star in each part, they belong to a name.
fn split_globs(written: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
        depth == 0 && matches!(c, ',' | ' ')
    };
    let parts: Vec<_> = written.split(is_separator).filter(|part| !part.is_empty()).map(String::from).collect();
    if parts.iter().all(|part| part.contains('*')) { parts } else { vec![written.into()] }
}

pub fn glob(draft: &mut Draft) -> Result<(), BadArguments> {
    join_paths(draft)?;
    let Some(patterns) = draft.take_text("pattern") else { return Ok(()) };
    let folders = draft.take_text("path").unwrap_or_default();
    let mut joined = Vec::new();
    for folder in folders.split(';') {
        for pattern in patterns.split(';') {
            // A bare name matches at any depth.
            let depth = if pattern.contains('/') { "" } else { "**/" };
            joined.push(path_below(folder, &format!("{depth}{pattern}")));
        }
    }
    draft.set("path", joined.join(";"))
}

/// Ours takes the sites in its query.
pub fn web_search(draft: &mut Draft) -> Result<(), BadArguments> {
    if let Some(count) = draft.take_count("num_search_results") {
        draft.arguments.insert("limit".into(), count.into());
    }
    let Some(mut query) = draft.text("query").map(String::from) else { return Ok(()) };
    for (name, filter) in [("allowed_domains", "site"), ("blocked_domains", "-site")] {
        for domain in draft.take(name, texts).unwrap_or_default() {
            query += &format!(" {filter}:{domain}");
        }
    }
    draft.arguments.insert("query".into(), query.into());
    Ok(())
}

/// We take several paths in one string.
pub fn join_paths(draft: &mut Draft) -> Result<(), BadArguments> {
    if let Some(paths) = draft.get("path").and_then(texts) {
        draft.arguments.insert("path".into(), paths.join(";").into());
    }
    Ok(())
}

pub fn texts(value: &Value) -> Option<Vec<String>> {
    json::list(value)?.iter().map(|item| item.as_str().map(String::from)).collect()
}
