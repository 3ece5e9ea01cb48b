//! One rule, compiled: where it looks, what it looks for, and whether it stops the reply.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use globset::{Glob, GlobMatcher};

use super::condition::Condition;
use super::passage::{Passage, Source};
use crate::config::keys::InterruptMode;
use crate::discovery::Rule;
use crate::tools::canonical_name;
use crate::workspace::syntax::{self, Language, Pattern};

pub struct Trigger {
    pub name: String,
    pub body: String,
    conditions: Vec<Condition>,
    shapes: Vec<Pattern>,
    scopes: Vec<Scope>,
    /// `None` for a rule that is not about particular files.
    globs: Option<Vec<GlobMatcher>>,
    mode: InterruptMode,
    retired: AtomicBool,
}

enum Scope {
    Text,
    Thinking,
    Tool { name: Option<String>, files: Option<GlobMatcher> },
}

impl Trigger {
    /// A part that makes no sense is left out, with a warning.
    pub fn new(rule: &Rule, usual_mode: InterruptMode, warn: impl Fn(String)) -> Self {
        let (files, mut patterns): (Vec<_>, Vec<_>) =
            rule.conditions.iter().map(String::as_str).partition(|condition| is_file_glob(condition.trim()));
        if patterns.is_empty() && rule.ast_conditions.is_empty() {
            patterns.push("");
        }
        let edits = files.iter().flat_map(|glob| ["edit", "write"].map(|tool| format!("tool:{tool}({glob})")));
        let mut scopes: Vec<_> = rule.scope.iter().cloned().chain(edits).collect();
        if scopes.is_empty() {
            scopes = vec!["text".into(), "tool".into()];
        }
        Self {
            name: rule.name.clone(),
            body: rule.body.clone(),
            conditions: usable("condition", &patterns, Condition::new, &warn),
            shapes: usable("astCondition", &rule.ast_conditions, Pattern::new, &warn),
            scopes: usable("scope", &scopes, Scope::parse, &warn),
            globs: (!rule.globs.is_empty()).then(|| usable("glob", &rule.globs, glob, &warn)),
            mode: usable("interruptMode", rule.interrupt_mode.as_slice(), mode, &warn).pop().unwrap_or(usual_mode),
            retired: AtomicBool::new(false),
        }
    }

    /// Whether what has just been added to `passage` is sure to stop the reply.
    pub fn stops_early(&self, passage: &Passage) -> bool {
        self.interrupts(passage)
            && self.watches(passage)
            && self.conditions.iter().any(|condition| condition.matches_already(&passage.text, passage.fresh))
    }

    /// Whether it stops the reply, if it matches at all.
    pub fn search_whole(&self, passages: &[Passage]) -> Result<Option<bool>> {
        let mut found = None;
        for passage in passages.iter().filter(|passage| self.watches(passage)) {
            for condition in &self.conditions {
                found = found.max(condition.matches(&passage.text)?.then(|| self.interrupts(passage)));
            }
            found = found.max(self.has_shape(passage).then(|| self.interrupts(passage)));
        }
        Ok(found)
    }

    fn has_shape(&self, Passage { source, paths, text, .. }: &Passage) -> bool {
        let is_code = matches!(source, Source::Tool(tool) if tool == "edit" || tool == "write")
            && text.len() <= syntax::SIZE_LIMIT;
        let mut languages =
            paths.iter().filter(|path| is_code && *path != text).filter_map(|path| Language::of(path.as_ref()));
        languages.any(|language| self.shapes.iter().any(|shape| !shape.find(language, text).is_empty()))
    }

    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }

    fn interrupts(&self, passage: &Passage) -> bool {
        let only =
            if matches!(passage.source, Source::Tool(_)) { InterruptMode::ToolOnly } else { InterruptMode::ProseOnly };
        self.mode == InterruptMode::Always || self.mode == only
    }

    fn watches(&self, Passage { source, paths, .. }: &Passage) -> bool {
        let touches = |glob: &GlobMatcher| {
            paths
                .iter()
                .any(|path| glob.is_match(path) || Path::new(path).file_name().is_some_and(|name| glob.is_match(name)))
        };
        let covers = |scope: &Scope| match (scope, source) {
            (Scope::Text, Source::Text) | (Scope::Thinking, Source::Thinking) => true,
            (Scope::Tool { name, files }, Source::Tool(tool)) => {
                name.as_ref().is_none_or(|name| name == tool) && files.as_ref().is_none_or(touches)
            }
            _ => false,
        };
        self.scopes.iter().any(covers) && self.globs.as_ref().is_none_or(|globs| globs.iter().any(touches))
    }
}

impl Scope {
    fn parse(written: &str) -> Result<Self> {
        let written = written.trim().trim_matches(['"', '\'']);
        let (head, files) = match written.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((head, files)) => (head, Some(glob(files)?)),
            None => (written, None),
        };
        Ok(match &*head.trim().to_lowercase() {
            "text" => Self::Text,
            "thinking" => Self::Thinking,
            "tool" | "toolcall" => Self::Tool { name: None, files },
            other if let Some(name) = other.strip_prefix("tool:") => {
                Self::Tool { name: Some(canonical_name(name)), files }
            }
            _ => bail!("Use text, thinking, tool, tool:<name> or tool:<name>(<glob>)"),
        })
    }
}

fn usable<T>(
    field: &str,
    written: &[impl AsRef<str>],
    parse: impl Fn(&str) -> Result<T>,
    warn: impl Fn(String),
) -> Vec<T> {
    let parse =
        |text: &str| parse(text).inspect_err(|error| warn(format!("the {field} `{text}` is ignored. {error}"))).ok();
    written.iter().map(AsRef::as_ref).filter_map(parse).collect()
}

fn glob(written: &str) -> Result<GlobMatcher> {
    Ok(Glob::new(written.trim().trim_start_matches("./"))?.compile_matcher())
}

fn mode(written: &str) -> Result<InterruptMode> {
    serde_json::from_value(written.trim().to_lowercase().into()).context("Use always, prose-only, tool-only or never")
}

/// As in `*.rs` or `src/**/*.ts`, which as regular expressions would be invalid or pointless.
fn is_file_glob(condition: &str) -> bool {
    let is_plain = !condition.contains(|c: char| c.is_whitespace() || r"\^$+|()".contains(c));
    is_plain && (condition.starts_with('*') || condition.find("/*").is_some_and(|at| at > 0))
}
