//! Other agents' ways to run a command and to reach one that is running.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::draft::Draft;
use super::files::texts;
use super::{json, patch, path_below};
use crate::interfaces::tool::BadArguments;
use crate::shell::{self, quoted};

const PATCHERS: [&str; 2] = ["apply_patch", "applypatch"];
/// How long Codex waits for a command, unless told otherwise, before it lets the model go on.
const CODEX_YIELD_MS: u64 = 10_000;
const CODEX_LEAST_YIELD_MS: u64 = 250;

pub fn bash(draft: &mut Draft) -> Result<(), BadArguments> {
    timeout(draft)?;
    let is_escalated = |permissions: &Value| match permissions.as_str()? {
        "require_escalated" => Some(true),
        "use_default" => Some(false),
        _ => None,
    };
    if draft.take("sandbox_permissions", is_escalated) == Some(true) {
        draft.set("unsandboxed", true)?;
    }
    if draft.was_called(&["exec_command"]) {
        let patience = draft.take_count("yield_time_ms").unwrap_or(CODEX_YIELD_MS);
        draft.set("yield_time_ms", patience.max(CODEX_LEAST_YIELD_MS))?;
    }
    if let Some(words) = draft.get("command").and_then(texts) {
        let command = command_of(draft, &words)?;
        draft.arguments.insert("command".into(), command.into());
    }
    if let Some(command) = draft.text("command").filter(|command| command.contains(patch::BEGIN))
        && shell::programs(command).iter().any(|program| PATCHERS.contains(&program.as_str()))
    {
        let (folder, input) = patch_in(command).ok_or_else(|| {
            BadArguments(
                "nothing ran. Send the patch alone, as the `input` of `edit`, and any other command in a call of its own".into(),
            )
        })?;
        let cwd = draft.take_text("cwd").unwrap_or_default();
        let cwd = if folder.is_empty() { cwd } else { path_below(&cwd, &folder) };
        // These say how a program is to run, and none does.
        for name in ["async", "command", "pty", "shell", "timeout", "unsandboxed", "yield_time_ms"] {
            draft.remove(name);
        }
        draft.set("input", input)?;
        if !cwd.is_empty() {
            draft.set("cwd", cwd)?;
        }
        draft.tool = "edit";
    }
    Ok(())
}

/// The line for a program and its arguments, which is how Codex once took a command.
fn command_of(draft: &mut Draft, words: &[String]) -> Result<String, BadArguments> {
    let is_shell = |program: &str| ["bash", "sh", "zsh"].contains(&program.rsplit('/').next().unwrap_or(program));
    Ok(match words {
        [line] => line.clone(),
        [program, option, line] if is_shell(program) && matches!(option.as_str(), "-c" | "-lc") => {
            draft.set("shell", program.as_str())?;
            line.clone()
        }
        _ => words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
    })
}

/// The folder and the patch of a command that does nothing but hand a patch to `apply_patch`.
fn patch_in(command: &str) -> Option<(String, String)> {
    /// All that may come before the patch, and the word that ends a here-document or the quote that ends an argument.
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x) ^\s*
            (?: cd \s+ (?: '(?<single>[^']*)' | "(?<double>[^"$`\\]*)" | (?<bare>[\w./~][\w./@+-]*) ) [\ \t]* (?:&&|;|\n) \s* )?
            (?: (?: apply_?patch | cat ) [\ \t]* <<-? [\ \t]* ['"\\]? (?<end>\w+) ['"]? (?: [\ \t]* \| [\ \t]* apply_?patch )? [\ \t]* \r?\n
              | apply_?patch [\ \t]+ ' )"#;
        Regex::new(pattern).expect("it is valid")
    });
    let opening = OPENING.captures(command)?;
    let folder = ["single", "double", "bare"].into_iter().find_map(|name| opening.name(name));
    let rest = command[opening.get(0)?.end()..].trim_end();
    let input = match opening.name("end").map(|end| end.as_str()) {
        // As in a shell, a here-document that lacks its last line ends with the command.
        Some(end) => match rest.rsplit_once('\n') {
            Some((body, last)) if last.trim() == end => body.into(),
            _ => rest.to_owned(),
        },
        None => rest.strip_suffix('\'')?.replace(r"'\''", "'").replace(r#"'"'"'"#, "'"),
    };
    let has_more = match opening.name("end") {
        Some(end) => input.lines().any(|line| line == end.as_str()),
        None => !patch::is_whole(&input),
    };
    (patch::is_patch(&input) && !has_more).then(|| (folder.map_or("", |it| it.as_str()).into(), input))
}

pub fn jobs(draft: &mut Draft) -> Result<(), BadArguments> {
    timeout(draft)?;
    if draft.was_called(&["write_stdin"]) {
        let is_poll = draft.text("text").is_none();
        if is_poll {
            draft.remove("text");
        }
        draft.set("op", if is_poll { "wait" } else { "send" })?;
        let patience = draft.take_count("yield_time_ms").map_or(0.0, seconds);
        draft.set_default("timeout", patience.max(if is_poll { 5.0 } else { 0.25 }));
    } else if draft.was_called(&["TaskOutput"]) {
        let waits = draft.take_flag("block").unwrap_or(true);
        draft.set("op", if waits { "wait" } else { "output" })?;
    } else if draft.was_called(&["BashOutput", "read_background_output"]) {
        let delay = draft.take_count("delay_ms").filter(|delay| *delay > 0);
        draft.set("op", if delay.is_some() { "wait" } else { "output" })?;
        if let Some(delay) = delay {
            draft.set("timeout", seconds(delay))?;
        }
    } else if draft.was_called(&["KillBash", "KillShell", "TaskStop"]) {
        draft.set("op", "cancel")?;
    } else if draft.was_called(&["list_background_processes"]) {
        draft.set("op", "list")?;
    }
    Ok(())
}

/// Ours are in seconds.
pub fn timeout(draft: &mut Draft) -> Result<(), BadArguments> {
    const HOUR: u64 = 3600;
    if let Some(milliseconds) = draft.take_count("timeout_ms") {
        return draft.set("timeout", seconds(milliseconds));
    }
    let Some(given) = draft.get("timeout").and_then(|it| json::integer(it)?.as_u64()) else { return Ok(()) };
    let is_claudes = ["Bash", "TaskOutput"].contains(&draft.said);
    // A long build is given 1800 or 3000 seconds, or whole hours, and never 30000.
    let is_round = given % 500 == 0 && given % HOUR != 0;
    if given > 24 * HOUR || (is_round && (given > HOUR || is_claudes)) {
        draft.arguments.insert("timeout".into(), seconds(given).into());
        draft.remarks.push(format!("`timeout` is in seconds; {given} was taken for milliseconds."));
    }
    Ok(())
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}
