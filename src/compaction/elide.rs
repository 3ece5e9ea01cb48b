//! Taking bulk out of messages that stay in the context, and keeping it where the model can get it back.

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::config::{Settings, keys};
use crate::conversation::message::{Message, Reply, ToolResult};
use crate::conversation::tokens;
use crate::conversation::user_words::ASK_TOOL;
use crate::dialect::real_call;
use crate::session::{Artifacts, Context, Cut, Elision, texts};

pub const PLACEHOLDER_TOKENS: u64 = 20;
/// Below this, a placeholder saves too little to be worth what it hides.
pub const SMALLEST_BULK: u64 = 50;
/// Tool output stays while it is among the newest this many tokens of it.
pub(super) const PROTECTED_OUTPUT: u64 = 40_000;
pub(super) const SMALLEST_BULK_SAVING: u64 = 20_000;
/// Rewriting this much of a cached prompt costs little.
const CHEAP_SUFFIX: u64 = 8000;
/// Screenshots go in batches, since each removal breaks the cache.
const MOST_SCREENSHOTS: usize = 10;
const KEPT_SCREENSHOTS: usize = 3;
const INSTRUCTION_FILES: [&str; 4] = ["SKILL.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"];

/// A piece of one message's text to take out.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub message: usize,
    pub text: usize,
    pub bytes: Range<usize>,
    pub tokens: u64,
    pub reason: &'static str,
}

impl Region {
    /// Every text of a message that is at least `smallest` tokens long.
    pub fn whole(index: usize, message: &Message, smallest: u64, reason: &'static str) -> Vec<Self> {
        let region = |(text, content): (usize, &str)| Self {
            message: index,
            text,
            bytes: 0..content.len(),
            tokens: tokens::of_text(content),
            reason,
        };
        texts(message).into_iter().enumerate().map(region).filter(|region| region.tokens >= smallest).collect()
    }
}

pub fn saving(regions: &[Region]) -> u64 {
    regions.iter().map(|region| region.tokens.saturating_sub(PLACEHOLDER_TOKENS)).sum()
}

/// Whether a message is output that could be had again. The user's answers and the todo list could not.
pub fn is_bulk(message: &Message) -> bool {
    match message {
        Message::ToolResult(result) => !matches!(&*result.tool_name, ASK_TOOL | "todo") && !result.has_answers(),
        Message::Shell(run) => !run.exclude_from_context,
        Message::Note(note) => note.kind == "omp.job",
        _ => false,
    }
}

/// The indexes of the results in which the model read how it is to work. It would not know that it needs them again.
pub(super) fn instructions_read(messages: &[Arc<Message>]) -> HashSet<usize> {
    let is_instruction = |path: &str| {
        ["skill://", "rule://", "omp://tools/"].iter().any(|start| path.starts_with(start))
            || path.split(['/', '\\', ':']).any(|name| INSTRUCTION_FILES.contains(&name))
    };
    let mut calls = HashMap::new();
    let mut found = HashSet::new();
    for (index, message) in messages.iter().enumerate() {
        calls.extend(message.as_reply().into_iter().flat_map(Reply::calls).map(|call| (&call.id, call)));
        if let Some(result) = message.as_result().filter(|result| result.tool_name == "read")
            && let Some(call) = calls.get(&result.tool_call_id)
            && real_call(call).arguments.get("path").and_then(Value::as_str).is_some_and(is_instruction)
        {
            found.insert(index);
        }
    }
    found
}

/// How many messages the model has already answered.
pub fn consumed(messages: &[Arc<Message>]) -> usize {
    messages.iter().rposition(|message| message.as_reply().is_some_and(|reply| !reply.failed())).unwrap_or(0)
}

/// Reads that a later one covers, and results that said nothing.
pub fn stale(messages: &[Arc<Message>], settings: &Settings) -> Vec<Region> {
    let supersede = settings.get(keys::COMPACTION_SUPERSEDE_READS);
    let drop_useless = settings.get(keys::COMPACTION_DROP_USELESS);
    let mut read_later: HashMap<&str, Vec<RangeInclusive<u64>>> = HashMap::new();
    let mut regions = Vec::new();
    for (index, message) in messages.iter().enumerate().rev() {
        let Some(result) = message.as_result().filter(|result| !result.is_error && !result.has_answers()) else {
            continue;
        };
        if let Some((path, lines)) = lines_read(result).filter(|_| supersede) {
            let later = read_later.entry(path).or_default();
            if later.iter().any(|newer| newer.contains(lines.start()) && newer.contains(lines.end())) {
                regions.extend(Region::whole(index, message, SMALLEST_BULK, "superseded by a later read"));
            } else {
                later.push(lines);
            }
        } else if drop_useless && result.details().is_useless() {
            regions.extend(Region::whole(index, message, PLACEHOLDER_TOKENS + 1, "nothing found"));
        }
    }
    let consumed = consumed(messages);
    regions.retain(|region| region.message < consumed);
    regions.sort_by_key(|region| region.message);
    regions
}

fn lines_read(result: &ToolResult) -> Option<(&str, RangeInclusive<u64>)> {
    let path = result.details().path().filter(|_| result.tool_name == "read")?;
    Some((path, result.details().lines()?))
}

/// The stale regions that pay for the cache that they break: all of them once it is cold, else those near the end.
pub fn cheap(messages: &[Arc<Message>], settings: &Settings, cache_is_cold: bool) -> Vec<Region> {
    let mut regions = stale(messages, settings);
    let mut suffix = 0;
    if !cache_is_cold {
        let mut size = 0;
        let is_near = |message: &&Arc<Message>| {
            size += tokens::of_message(message);
            size <= CHEAP_SUFFIX
        };
        let near = messages.iter().rev().take_while(is_near).count();
        regions.retain(|region| region.message + 1 + near >= messages.len());
        suffix = regions.first().map_or(0, |first| tokens::of_messages(&messages[first.message + 1..]));
    }
    // A rewritten token costs about as much as a dozen cached ones, so this pays within a few dozen requests.
    if saving(&regions) >= (suffix / 4).max(SMALLEST_BULK * 4) { regions } else { Vec::new() }
}

/// The stale regions and, if there is enough of it, old output.
pub fn stale_and_old(messages: &[Arc<Message>], settings: &Settings) -> Vec<Region> {
    let mut regions = stale(messages, settings);
    let mut taken = instructions_read(messages);
    taken.extend(regions.iter().map(|region| region.message));
    let mut old = Vec::new();
    let mut newer_output = 0;
    let consumed = consumed(messages);
    for (index, message) in
        messages.iter().enumerate().rev().filter(|(index, it)| is_bulk(it) && !taken.contains(index))
    {
        if newer_output >= PROTECTED_OUTPUT && index < consumed {
            old.extend(Region::whole(index, message, SMALLEST_BULK, "old output"));
        } else {
            newer_output += tokens::of_message(message);
        }
    }
    if saving(&old) >= SMALLEST_BULK_SAVING {
        regions.append(&mut old);
        regions.sort_by_key(|region| region.message);
    }
    regions
}

/// All but the latest few, once there are too many.
pub fn old_screenshots(context: &Context) -> Elision {
    let is_screenshot = |result: &ToolResult| {
        matches!(&*result.tool_name, "computer" | "browser")
            && result.content.iter().any(|part| part.as_text().is_none())
    };
    let screenshots =
        context.messages.iter().enumerate().filter(|(_, message)| message.as_result().is_some_and(is_screenshot));
    let indexes: Vec<_> = screenshots.map(|(index, _)| index).collect();
    if indexes.len() <= MOST_SCREENSHOTS {
        return Elision::default();
    }
    let consumed = consumed(&context.messages);
    let old = indexes[..indexes.len() - KEPT_SCREENSHOTS].iter().filter(|&&index| index < consumed);
    Elision { images: old.map(|&index| context.ids[index].clone()).collect(), ..Elision::default() }
}

/// Saves the regions as one artifact, and gives the entry that replaces each with the way back to it.
pub fn store(context: &Context, regions: &[Region], artifacts: &Artifacts) -> Elision {
    // The journal has it all too, so a full disk costs only the shorter way back.
    let places =
        if regions.is_empty() { Ok(Vec::new()) } else { save(context, regions, artifacts) }.unwrap_or_default();
    let cut = |(number, region): (usize, &Region)| {
        let entry = context.ids[region.message].clone();
        let place = places.get(number).cloned().unwrap_or_else(|| format!("history://current/{entry}"));
        let with = format!("[{}: ~{} tokens elided; recover with read {place}]", region.reason, region.tokens);
        Cut { entry, text: region.text, start: region.bytes.start, end: region.bytes.end, with }
    };
    Elision { cuts: regions.iter().enumerate().map(cut).collect(), ..Elision::default() }
}

fn save(context: &Context, regions: &[Region], artifacts: &Artifacts) -> Result<Vec<String>> {
    let (url, file) = artifacts.create("shake")?;
    let mut file = BufWriter::with_capacity(256 << 10, file);
    let mut line = 1;
    let mut places = Vec::new();
    for (region, number) in regions.iter().zip(1..) {
        let text = &texts(&context.messages[region.message])[region.text][region.bytes.clone()];
        let last = line + 1 + memchr::memchr_iter(b'\n', text.as_bytes()).count();
        writeln!(file, "## region {number}, from entry {}\n{text}", context.ids[region.message])?;
        places.push(format!("{url}:raw:{}-{last}", line + 1));
        line = last + 1;
    }
    file.flush()?;
    Ok(places)
}
