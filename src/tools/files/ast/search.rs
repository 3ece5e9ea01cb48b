//! `ast_grep`.

use std::collections::BTreeMap;
use std::fs::FileType;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::sources::{each_source, explain_no_matches};
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Access, Placeholders, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::tools::files::context::FileContext;
use crate::tools::files::paths::selector::Selector;
use crate::tools::files::paths::walk::{self, Scope};
use crate::tools::files::searching::ignored::IgnoredProbe;
use crate::tools::files::searching::matcher::{Hits, Row};
use crate::tools::files::searching::results::{Found, Page, Results};
use crate::tools::files::seen::snapshots::Snapshot;
use crate::tools::files::text::diff::clipped;
use crate::tools::files::text::document::Content;
use crate::workspace::syntax::{Language, Pattern};

/// Of a longer match, the start and the last line are shown.
const LINES_EACH: usize = 6;
/// A guess at how much longer parsing a file takes than searching it.
const PARSING_COST: u64 = 16;

pub struct AstGrep(pub FileContext);

#[derive(Deserialize)]
struct Request {
    pat: String,
    #[serde(default)]
    path: String,
    gitignore: Option<bool>,
    #[serde(default)]
    skip: usize,
}

#[async_trait]
impl Tool for AstGrep {
    fn name(&self) -> &str {
        "ast_grep"
    }

    fn description(&self) -> &str {
        include_str!("ast_grep.md")
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "pat": {"type": "string"},
                "path": {"type": "string", "description": "File, directory or glob; separate several with `;`"},
                "gitignore": {"type": "boolean", "description": "false includes ignored files"},
                "skip": {"type": "integer", "description": "Files to skip, for the next page"},
            },
            "required": ["pat"],
        })
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        parse_arguments(args).map(|request: Request| self.0.accesses(&request.path)).unwrap_or_default()
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Restored
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let request = parse_arguments(args)?;
        self.0.run_blocking(&context.cancel, move |files, cancel| search(files, &request, cancel)).await
    }
}

fn search(files: &FileContext, request: &Request, cancel: &CancellationToken) -> Result<ToolOutput> {
    let pattern = Pattern::new(&request.pat)?;
    let mut notes = Vec::new();
    let (path, selector) = Selector::split(files, &request.path)?;
    let scopes = walk::usable(walk::entries(files, path).iter().map(|entry| Scope::parse(files, entry)), &mut notes)?;
    let is_alone = matches!(&scopes[..], [scope] if scope.root.is_file());
    let page = Page::usual(is_alone, request.skip);
    let results = Mutex::new(Results::new(page));
    let gitignore = request.gitignore.unwrap_or(true);
    let walks = each_source(files, &scopes, gitignore, cancel, &mut notes, |path, language, document| {
        let mut matches = pattern.find(language, &document.text);
        matches.retain(|lines| selector.includes(lines.start + 1));
        if !matches.is_empty() {
            let version = Some((path.into(), Snapshot::of(&document.text)));
            let hits = hits(&document.lines(), &matches, page.most_matches_each);
            results.lock().add(Found { name: files.name(path), hits, version });
        }
    })?;
    let results = results.lock();
    if results.is_empty() {
        explain_no_matches(&pattern, is_alone, &mut notes)?;
    }
    notes.extend(walks.iter().any(|walk| !walk.is_complete).then(|| walk::TIMED_OUT.into()));
    let is_match = &mut |path: &Path, kind: FileType| kind.is_file() && has_match(&pattern, path);
    notes.extend(IgnoredProbe { is_match, cost_per_byte: PARSING_COST, cancel }.note(
        files,
        &walks,
        !results.is_empty(),
    ));
    Ok(results.as_rows(files, notes))
}

fn has_match(pattern: &Pattern, path: &Path) -> bool {
    let Some(language) = Language::of(path) else { return false };
    matches!(Content::of(path), Ok(Content::Text(document)) if !pattern.find(language, &document.text).is_empty())
}

fn hits(lines: &[&str], matches: &[Range<usize>], most: usize) -> Hits {
    let mut shown = BTreeMap::<usize, bool>::new();
    for found in matches.iter().take(most) {
        for line in found.clone().take(LINES_EACH - 1).chain([found.end - 1]) {
            *shown.entry(line).or_default() |= line == found.start;
        }
    }
    let row =
        |(line, is_match)| Some(Row { line: line + 1, is_match, text: clipped(lines.get(line).copied()?).into() });
    let rows = shown.into_iter().filter_map(row).collect();
    let more_from = matches.get(most).map(|next| next.start + 1);
    Hits { rows, matches: matches.len().min(most), more_from, ..Hits::default() }
}
