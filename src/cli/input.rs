//! Prompts from the command line: arguments, `@file` attachments and piped stdin.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result};

use super::pipe::{self, Reading, SilentStdin};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::conversation::attach;
use crate::conversation::message::Input;

pub struct Gathered {
    /// Attachments and stdin go before the first prompt, in the same message.
    pub prompts: Vec<Input>,
    /// The first prompt by itself.
    pub first_argument: String,
    pub left_out: Option<SilentStdin>,
}

pub fn gather(arguments: Vec<String>, dirs: &Dirs, max_time: Option<Duration>) -> Result<Gathered> {
    let mut left_out = None;
    let mut pieces = Vec::new();
    let mut images = Vec::new();
    let mut prompts = Vec::new();
    let mut awaits_stdin = false;
    for argument in arguments {
        // "@alice asked for this" is a prompt, unless there is such a file.
        let is_file = |name: &&str| !name.contains(char::is_whitespace) || dirs.resolve(name).exists();
        if let Some(name) = argument.strip_prefix('@').filter(is_file) {
            let attached = attach::file(&dirs.resolve(name), usize::MAX, &mut images);
            pieces.push(attached.with_context(|| format!("Cannot attach {name}"))?);
        } else if argument == "-" {
            awaits_stdin = true;
        } else if !argument.trim().is_empty() {
            prompts.push(argument);
        }
    }
    if awaits_stdin || !io::stdin().is_terminal() {
        let has_prompt = !prompts.is_empty() || !pieces.is_empty();
        match pipe::read(has_prompt && !awaits_stdin, max_time)? {
            Reading::Whole(bytes) => {
                let text = files::decode(&bytes);
                pieces.extend((!text.trim().is_empty()).then(|| text.trim_end().to_owned()));
            }
            Reading::LeftOut(stdin) => left_out = Some(stdin),
        }
    }
    let first_argument = prompts.first().cloned().unwrap_or_default();
    let mut prompts = prompts.into_iter();
    pieces.extend(prompts.next());
    let first = (!pieces.is_empty()).then(|| Input { text: pieces.join("\n"), images });
    let all = first.into_iter().chain(prompts.map(|text| Input { text, images: Vec::new() }));
    Ok(Gathered { prompts: all.collect(), first_argument, left_out })
}

/// The file's contents if `given` names one, else `given` itself.
pub fn text_or_file(given: String, dirs: &Dirs) -> Result<String> {
    let path = dirs.resolve(&given);
    Ok(if path.is_file() { files::read_text(&path)?.unwrap_or_default() } else { given })
}
