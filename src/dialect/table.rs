//! What other agents call our tools and their arguments.
//!
//! The names are those of Claude Code 2.1, Codex 0.177, Gemini CLI 0.72, pi 1.11 and Oh My Pi 18, and of earlier releases
//! on which models were trained. Case and underscores do not count, so `file_path` also stands for `filePath`.

use super::draft::{self, Draft};
use super::{files, is_same_name, json, planning, shell};
use crate::interfaces::tool::BadArguments;

/// Names that users may write too, wherever a tool is named.
pub const ALIASES: &[(&str, &str)] = &[("search", "grep"), ("find", "glob"), ("todo_write", "todo"), ("hub", "irc")];

/// One of our tools, and all the other ways in which it is called.
pub struct Entry {
    pub tool: &'static str,
    names: &'static [&'static str],
    /// Our arguments, each with its other names.
    renamed: &'static [(&'static str, &'static [&'static str])],
    /// Arguments that ask for nothing, or for what happens anyway.
    harmless: &'static [&'static str],
    /// Wishes that cannot change what a call does to the workspace. The call runs, and its result names them.
    hints: &'static [&'static str],
    /// Turns into ours whatever differs by more than its name.
    reshape: fn(&mut Draft) -> Result<(), BadArguments>,
}

const PLAIN: Entry = Entry { tool: "", names: &[], renamed: &[], harmless: &[], hints: &[], reshape: |_| Ok(()) };
/// Switches that we lack. When they are off, they ask for nothing.
const SWITCHES: &[&str] = &["append", "dry_run", "fork_context"];
const FILE: &[&str] = &["absolute_path", "file", "file_name", "file_path", "target_file"];
const FOLDER: &[&str] = &["dir_path", "directory", "file_path", "paths", "target_directory"];
pub const REPLACEMENT: &[(&str, &[&str])] = &[
    ("old_string", &["old_str", "old_text"]),
    ("new_string", &["new_str", "new_text"]),
    ("replace_all", &["all", "allow_multiple"]),
];

const TABLE: &[Entry] = &[
    Entry {
        tool: "read",
        names: &["activate_skill", "list_dir", "list_directory", "ls", "read_file", "Skill", "view_image", "web_fetch"],
        renamed: &[
            ("path", FILE),
            ("path", &["dir_path", "directory", "notebook_path", "url"]),
            ("offset", &["start_line"]),
        ],
        hints: &["allow_large"],
        reshape: files::read,
        ..PLAIN
    },
    Entry {
        tool: "write",
        names: &["create_file", "write_file"],
        renamed: &[("path", FILE), ("content", &["contents", "file_text", "text"])],
        ..PLAIN
    },
    Entry {
        tool: "edit",
        names: &[
            "apply_patch",
            "edit_file",
            "MultiEdit",
            "replace",
            "str_replace",
            "str_replace_based_edit_tool",
            "str_replace_editor",
        ],
        renamed: &[("path", FILE), ("input", &["_input", "patch", "patch_text"]), ("cwd", &["workdir"])],
        harmless: &["instruction"],
        reshape: files::edit,
        ..PLAIN
    },
    Entry {
        tool: "grep",
        names: &["grep_files", "grep_search", "search_file_content"],
        renamed: &[
            ("pattern", &["query", "regex"]),
            ("path", FOLDER),
            ("glob", &["-g", "include", "include_pattern"]),
            ("case", &["case_sensitive"]),
            ("limit", &["head_limit", "max_results", "total_max_matches"]),
            ("output", &["output_mode"]),
        ],
        harmless: &["-n", "-r"],
        reshape: files::grep,
        ..PLAIN
    },
    Entry {
        tool: "glob",
        renamed: &[("path", FOLDER), ("pattern", &["glob", "glob_pattern"]), ("gitignore", &["respect_git_ignore"])],
        reshape: files::glob,
        ..PLAIN
    },
    Entry {
        tool: "bash",
        names: &["container.exec", "exec_command", "local_shell", "run_shell_command", "shell", "shell_command"],
        renamed: &[
            ("command", &["cmd"]),
            ("cwd", &["dir_path", "directory", "workdir", "working_directory"]),
            ("async", &["background", "is_background", "run_in_background"]),
            ("pty", &["tty"]),
            ("unsandboxed", &["dangerouslyDisableSandbox", "with_escalated_permissions"]),
        ],
        harmless: &["login"],
        hints: &["delay_ms", "max_output_tokens", "prefix_rule"],
        reshape: shell::bash,
    },
    Entry {
        tool: "jobs",
        names: &[
            "BashOutput",
            "KillBash",
            "KillShell",
            "list_background_processes",
            "read_background_output",
            "TaskOutput",
            "TaskStop",
            "write_stdin",
        ],
        renamed: &[
            ("id", &["bash_id", "job", "job_id", "pid", "session_id", "shell_id", "task_id"]),
            ("op", &["action"]),
            ("text", &["chars"]),
        ],
        hints: &["max_output_tokens"],
        reshape: shell::jobs,
        ..PLAIN
    },
    Entry {
        tool: "todo",
        names: &["update_plan", "write_todos"],
        renamed: &[("todos", &["plan"])],
        reshape: planning::todo,
        ..PLAIN
    },
    Entry {
        tool: "ask",
        names: &["AskUserQuestion", "ask_user", "request_user_input"],
        reshape: planning::ask,
        ..PLAIN
    },
    Entry {
        tool: "task",
        names: &["Agent", "invoke_agent", "spawn_agent"],
        renamed: &[("async", &["run_in_background"])],
        reshape: planning::task,
        ..PLAIN
    },
    Entry { tool: "web_search", names: &["google_web_search"], reshape: files::web_search, ..PLAIN },
    Entry {
        tool: "ast_grep",
        renamed: &[("pat", &["pattern"]), ("path", FOLDER)],
        reshape: files::join_paths,
        ..PLAIN
    },
    Entry { tool: "lsp", renamed: &[("file", &["file_path", "path"])], reshape: shell::timeout, ..PLAIN },
    Entry { tool: "eval", reshape: shell::timeout, ..PLAIN },
    Entry { tool: "browser", reshape: shell::timeout, ..PLAIN },
    Entry { tool: "debug", reshape: shell::timeout, ..PLAIN },
    Entry { tool: "irc", reshape: shell::timeout, ..PLAIN },
    Entry { tool: "computer", renamed: &[("text", &["name"]), ("keys", &["key"])], ..PLAIN },
];

/// The built-in tool that a model means by `name`.
pub fn our_name(name: &str) -> Option<&'static str> {
    let is_meant = |entry: &&Entry| entry.names.iter().chain([&entry.tool]).any(|known| is_same_name(known, name));
    let aliased = || ALIASES.iter().find(|(alias, _)| is_same_name(alias, name)).map(|(_, tool)| *tool);
    TABLE.iter().find(is_meant).map(|entry| entry.tool).or_else(aliased)
}

pub fn entry(tool: &str) -> Option<&'static Entry> {
    TABLE.iter().find(|entry| entry.tool == tool)
}

impl Entry {
    pub fn apply(&self, draft: &mut Draft) -> Result<(), BadArguments> {
        draft::rename(&mut draft.arguments, self.renamed)?;
        // Gemini CLI adds this to every tool. Here a call that changes anything always waits its turn.
        for name in self.harmless.iter().chain(&["wait_for_previous"]) {
            draft.remove(name);
        }
        for name in self.hints {
            if draft.remove(name).is_some_and(|value| !value.is_null()) {
                draft.remarks.push(format!("`{name}` has no effect here."));
            }
        }
        for name in SWITCHES {
            draft.take(name, |value| json::flag(value).filter(|is_on| !is_on));
        }
        (self.reshape)(draft)
    }
}
