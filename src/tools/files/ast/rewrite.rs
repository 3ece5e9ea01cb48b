//! `ast_edit`, which stages a rewrite, and `resolve`, which applies or discards it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::sources::{each_source, explain_no_matches};
use crate::base::text::counted;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Access, Exposure, Placeholders, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::protocol::dialog::Preview;
use crate::tools::files::context::FileContext;
use crate::tools::files::paths::walk::{self, Scope};
use crate::tools::files::plan::{Change, Echo, Plan};
use crate::tools::files::text::document::Document;
use crate::workspace::syntax::{Language, Pattern, Rewrite};

/// All of them are held in memory, twice.
const MOST_FILES: usize = 2000;
const NOTHING_STAGED: &str = "Nothing is staged. Call `ast_edit` first";

pub struct AstEdit(pub FileContext);
pub struct Resolve(pub FileContext);

#[derive(Deserialize)]
struct Request {
    ops: Vec<Operation>,
    paths: Vec<String>,
}

#[derive(Deserialize)]
struct Operation {
    pat: String,
    out: String,
}

#[async_trait]
impl Tool for AstEdit {
    fn name(&self) -> &str {
        "ast_edit"
    }

    fn description(&self) -> &str {
        include_str!("ast_edit.md")
    }

    fn parameters(&self) -> Value {
        let text = json!({"type": "string"});
        let operation = json!({"type": "object", "properties": {"pat": text, "out": text}, "required": ["pat", "out"]});
        json!({
            "type": "object",
            "properties": {"ops": {"type": "array", "items": operation}, "paths": {"type": "array", "items": text}},
            "required": ["ops", "paths"],
        })
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        let paths = parse_arguments(args).map(|request: Request| request.paths).unwrap_or_default();
        paths.iter().flat_map(|written| self.0.accesses(written)).collect()
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Restored
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let request = parse_arguments(args)?;
        self.0.state.staged.lock().take();
        let (plan, count) =
            self.0.run_blocking(&context.cancel, move |files, cancel| stage(files, &request, cancel)).await?;
        if plan.changes.is_empty() {
            return Ok(ToolOutput::text(
                format!("Nothing matches, so nothing is staged.\n{}", plan.notes.join("\n")).trim_end(),
            ));
        }
        let lead = format!(
            "Staged {} in {}; no file has changed yet. Call `use` with \
             {{\"tool\": \"resolve\", \"args\": {{\"action\": \"apply\" or \"discard\", \"reason\": \"…\"}}}}.",
            counted(count, "replacement"),
            counted(plan.changes.len(), "file"),
        );
        let output = self.0.propose(&lead, plan.clone()).await?;
        *self.0.state.staged.lock() = Some(plan);
        Ok(output)
    }
}

fn stage(files: &FileContext, Request { ops, paths }: &Request, cancel: &CancellationToken) -> Result<(Plan, usize)> {
    ensure!(!ops.is_empty() && !paths.is_empty(), "Give at least one of `ops`, and one of `paths`.");
    let rules: Vec<_> = ops.iter().map(|op| Ok((Pattern::new(&op.pat)?, &*op.out))).collect::<Result<_>>()?;
    let scopes: Vec<_> = paths.iter().map(|path| Scope::parse(files, path)).collect::<Result<_>>()?;
    let outcomes = Mutex::new(BTreeMap::new());
    let mut notes = Vec::new();
    let walks = each_source(files, &scopes, true, cancel, &mut notes, |path, language, document| {
        if outcomes.lock().len() <= MOST_FILES
            && let Some(outcome) = rewrite(&rules, path, language, document).transpose()
        {
            // A file that is reached under two names is rewritten once.
            let real = path.canonicalize().unwrap_or_else(|_| path.into());
            outcomes
                .lock()
                .insert(real, outcome.with_context(|| format!("Nothing is staged. In {}", files.name(path))));
        }
    })?;
    let outcomes = std::mem::take(&mut *outcomes.lock());
    ensure!(walks.iter().all(|walk| walk.is_complete), "Nothing is staged. {}", walk::TIMED_OUT);
    ensure!(outcomes.len() <= MOST_FILES, "Nothing is staged: over {MOST_FILES} files would change. Narrow the paths.");
    let (changes, counts): (Vec<_>, Vec<usize>) = outcomes.into_values().collect::<Result<_>>()?;
    for (pattern, _) in rules.iter().filter(|_| changes.is_empty() || rules.len() > 1) {
        explain_no_matches(pattern, matches!(&scopes[..], [scope] if scope.root.is_file()), &mut notes)?;
    }
    Ok((Plan { changes, notes, is_all_or_none: true, echo: Echo::Places, ..Plan::default() }, counts.iter().sum()))
}

fn rewrite(
    rules: &[(Pattern, &str)],
    path: &Path,
    language: Language,
    old: Document,
) -> Result<Option<(Change, usize)>> {
    let mut edits: Vec<Rewrite> = Vec::new();
    for (pattern, out) in rules {
        edits.extend(pattern.rewrite(language, &old.text, out)?);
    }
    edits.retain(|(bytes, new)| old.text[bytes.clone()] != *new);
    edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    edits.dedup();
    for [(earlier, _), (later, _)] in edits.array_windows() {
        let line = || old.text[..later.start].matches('\n').count() + 1;
        ensure!(
            earlier.end <= later.start,
            "two operations match the same code on line {}. Stage them in turn.",
            line()
        );
    }
    if edits.is_empty() {
        return Ok(None);
    }
    let new = old.splice(&edits.iter().map(|(bytes, new)| (bytes.clone(), &**new)).collect::<Vec<_>>())?;
    Ok(Some((Change { path: path.into(), old: Some(old), new: Some(new), moved_to: None }, edits.len())))
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Verdict {
    Apply,
    Discard,
}

#[async_trait]
impl Tool for Resolve {
    fn name(&self) -> &str {
        "resolve"
    }

    fn description(&self) -> &str {
        "Apply or discard what `ast_edit` has staged."
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {"action": {"type": "string", "enum": ["apply", "discard"]}, "reason": {"type": "string"}},
            "required": ["action"],
        })
    }

    fn exposure(&self) -> Exposure {
        Exposure::Unlisted
    }

    fn tier(&self, args: &Arguments) -> Tier {
        if matches!(parse_arguments(args), Ok(Verdict::Discard)) { Tier::Read } else { Tier::Write }
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        let staged = self.0.state.staged.lock();
        let changes = staged.iter().filter(|_| self.tier(args) == Tier::Write).flat_map(|plan| &plan.changes);
        changes.map(|change| Access::Change(change.path.clone())).collect()
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        let plan = self.0.state.staged.lock().clone().context(NOTHING_STAGED)?;
        match parse_arguments(args)? {
            Verdict::Apply => self.0.preview(plan).await,
            Verdict::Discard => Ok(Preview::Text("Discard the staged rewrite.".into())),
        }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let verdict = parse_arguments(args)?;
        let plan = self.0.state.staged.lock().take().context(NOTHING_STAGED)?;
        match verdict {
            Verdict::Apply => self.0.carry_out(plan, true, &context.cancel).await,
            Verdict::Discard => Ok(ToolOutput::text("Discarded. No file has changed.")),
        }
    }
}
