//! The tools that work on syntax trees: `ast_grep`, `ast_edit` and `resolve`, and the outline that `read` gives.

mod outline;
mod rewrite;
mod search;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use ignore::DirEntry;
use tokio_util::sync::CancellationToken;

pub use self::outline::outline;
pub use self::rewrite::{AstEdit, Resolve};
pub use self::search::AstGrep;
use super::document::{Content, Document};
use super::walk::{self, Scope, Stop};
use super::{Files, counted, lock};
use crate::backends::syntax::{self, Language, Pattern};

/// Visits in parallel the source files of the scopes. Returns whether it had time for all, and notes what it left out.
fn each_source(
    files: &Files,
    scopes: &[Scope],
    cancel: &CancellationToken,
    notes: &mut Vec<String>,
    visit: impl Fn(&Path, Language, Document) + Sync,
) -> Result<bool> {
    let stop = Stop { cancel, deadline: std::time::Instant::now() + walk::TIME_LIMIT };
    let (has_any, left_out) = (AtomicBool::new(false), std::sync::Mutex::new(Vec::new()));
    let open = |path: &Path, language| {
        has_any.store(true, Ordering::Relaxed);
        match Content::of(path) {
            Ok(Content::Text(document)) if document.text.len() <= syntax::SIZE_LIMIT => visit(path, language, document),
            _ => lock(&left_out).push(files.name(path)),
        }
    };
    let mut is_complete = true;
    for scope in scopes {
        if scope.root.is_file() {
            open(
                &scope.root,
                Language::of(&scope.root).with_context(|| syntax::unsupported(&files.name(&scope.root)))?,
            );
            continue;
        }
        is_complete &= scope.visit(true, true, &stop, || {
            |entry: &DirEntry| {
                let language =
                    Language::of(entry.path()).filter(|_| entry.file_type().is_some_and(|kind| kind.is_file()));
                language.inspect(|language| open(entry.path(), *language));
            }
        });
    }
    ensure!(has_any.into_inner() || !is_complete, syntax::unsupported("any file there"));
    let left_out = lock(&left_out);
    if let Some(first) = left_out.iter().min() {
        let (count, limit) = (counted(left_out.len(), "file"), syntax::SIZE_LIMIT >> 20);
        notes.push(format!("[Left out {count}, unreadable or over {limit} MiB. The first: {first}]"));
    }
    Ok(is_complete)
}

/// In a tree of several languages, a pattern fits only some. That matters when nothing was found.
fn explain_silence(pattern: &Pattern, is_alone: bool, notes: &mut Vec<String>) -> Result<()> {
    match pattern.problems()[..] {
        [] => {}
        [problem] if is_alone => bail!("{problem}. Complete it, with $NAME for one node and $$$ for several."),
        ref problems => notes.push(format!("[Those files were not searched: {}.]", problems.join("; "))),
    }
    Ok(())
}
