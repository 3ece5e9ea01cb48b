//! Finding and opening the source files that a pattern is tried on.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use ignore::DirEntry;
use tokio_util::sync::CancellationToken;

use crate::base::text::counted;
use crate::tools::files::context::FileContext;
use crate::tools::files::paths::walk::{self, Scope, Stop, Walk};
use crate::tools::files::text::document::{Content, Document};
use crate::workspace::syntax::{self, Language, Pattern};

/// Visits in parallel the source files of the scopes, and notes what it could not open.
pub fn each_source<'a>(
    files: &FileContext,
    scopes: &'a [Scope],
    gitignore: bool,
    cancel: &CancellationToken,
    notes: &mut Vec<String>,
    visit: impl Fn(&Path, Language, Document) + Sync,
) -> Result<Vec<Walk<'a>>> {
    let stop = Stop { cancel, deadline: std::time::Instant::now() + walk::TIME_LIMIT };
    let has_any = AtomicBool::new(false);
    let left_out = parking_lot::Mutex::new(Vec::new());
    let open = |path: &Path, language| {
        has_any.store(true, Ordering::Relaxed);
        match Content::of(path) {
            Ok(Content::Text(document)) if document.text.len() <= syntax::SIZE_LIMIT => visit(path, language, document),
            _ => left_out.lock().push(files.name(path)),
        }
    };
    let mut walks = Vec::new();
    for scope in scopes {
        if scope.root.is_file() {
            open(
                &scope.root,
                Language::of(&scope.root).with_context(|| syntax::unsupported(&files.name(&scope.root)))?,
            );
            continue;
        }
        walks.push(scope.visit(gitignore, true, &stop, || {
            |entry: &DirEntry| {
                let language =
                    Language::of(entry.path()).filter(|_| entry.file_type().is_some_and(|kind| kind.is_file()));
                if let Some(language) = language {
                    open(entry.path(), language);
                }
            }
        }));
    }
    let may_be_more = walks.iter().any(|walk| !walk.is_complete || !walk.ignored.is_empty());
    ensure!(has_any.load(Ordering::Relaxed) || may_be_more, syntax::unsupported("any file there"));
    let left_out = left_out.lock();
    if let Some(first) = left_out.iter().min() {
        let count = counted(left_out.len(), "file");
        let limit = syntax::SIZE_LIMIT >> 20;
        notes.push(format!("[Left out {count}, unreadable or over {limit} MiB. The first: {first}]"));
    }
    if !has_any.load(Ordering::Relaxed) {
        notes.push(format!("[{}]", syntax::unsupported("any file that was searched")));
    }
    Ok(walks)
}

/// In a tree of several languages, a pattern fits only some. That matters when nothing was found.
pub fn explain_no_matches(pattern: &Pattern, is_alone: bool, notes: &mut Vec<String>) -> Result<()> {
    match pattern.problems()[..] {
        [] => {}
        [problem] if is_alone => bail!("{problem}. Complete it, with $NAME for one node and $$$ for several."),
        ref problems => notes.push(format!("[Those files were not searched: {}.]", problems.join("; "))),
    }
    Ok(())
}
