//! `glob`: files by name.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use async_trait::async_trait;
use ignore::DirEntry;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::ignored::IgnoredProbe;
use crate::base::text::counted;
use crate::conversation::details::SearchDetails;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Access, Placeholders, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::tools::files::context::FileContext;
use crate::tools::files::output::OUTPUT_LIMIT;
use crate::tools::files::paths::walk::{self, ListedPath, Scope, Stop};

const DEFAULT_PATHS: usize = 200;
const MOST_PATHS: usize = 1000;

pub struct Glob(pub FileContext);

#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    path: String,
    hidden: Option<bool>,
    gitignore: Option<bool>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Glob {
    fn name(&self) -> &str {
        "glob"
    }

    fn description(&self) -> &str {
        include_str!("glob.md")
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "path": {"type": "string", "description": "Glob or directory; separate several with `;`"},
                "hidden": {"type": "boolean", "description": "false leaves out dotfiles"},
                "gitignore": {"type": "boolean", "description": "false includes ignored files"},
                "limit": {"type": "integer", "description": "Default 200, the newest"},
            },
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
        self.0.run_blocking(&context.cancel, move |files, cancel| find(files, request, cancel)).await
    }
}

fn find(files: &FileContext, request: Request, cancel: &CancellationToken) -> Result<ToolOutput> {
    let mut notes = Vec::new();
    let scopes =
        walk::usable(walk::entries(files, &request.path).iter().map(|entry| Scope::parse(files, entry)), &mut notes)?;
    let limit = request.limit.unwrap_or(DEFAULT_PATHS).clamp(1, MOST_PATHS);
    let gitignore = request.gitignore.unwrap_or(true);
    let hidden = request.hidden.unwrap_or(true);
    let newest = Mutex::new(BTreeSet::new());
    let total = AtomicUsize::new(0);
    let collect = |entry: &DirEntry| {
        let modified = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let found = (Reverse(modified), ListedPath::new(&files.name(entry.path())), is_folder);
        let mut newest = newest.lock();
        total.fetch_add(newest.insert(found).into(), Ordering::Relaxed);
        if newest.len() > limit {
            newest.pop_last();
        }
    };
    let stop = Stop { cancel, deadline: Instant::now() + walk::TIME_LIMIT };
    let walks: Vec<_> = scopes.iter().map(|scope| scope.visit(gitignore, hidden, &stop, || collect)).collect();
    if walks.iter().any(|walk| !walk.is_complete) {
        notes.push(walk::TIMED_OUT.into());
    }
    let newest = newest.lock();
    let total = total.into_inner();
    notes.extend(IgnoredProbe { is_match: &mut |_, _| true, cost_per_byte: 0, cancel }.note(files, &walks, total > 0));

    let mut bytes = 0;
    let fitting = newest.iter().take_while(|(_, listed, _)| {
        bytes += listed.folder.as_os_str().len() + listed.name.len() + "# /\n/\n".len();
        bytes <= OUTPUT_LIMIT
    });
    let shown: BTreeSet<_> = fitting.map(|(_, listed, is_folder)| (listed, *is_folder)).collect();
    let mut rows = Vec::new();
    let mut previous = None;
    for &(listed, is_folder) in &shown {
        rows.extend(listed.heading(previous.replace(listed)));
        rows.push(format!("{}{}", listed.name.display(), if is_folder { "/" } else { "" }));
    }
    let mut details = SearchDetails { summary: counted(total, "file"), useless: total == 0 };
    if total == 0 {
        rows.push("No files found matching pattern".into());
    } else if shown.len() < total {
        let count = shown.len();
        notes.push(format!("[The newest {count} of {total}. Narrow the path, or raise limit (at most {MOST_PATHS}).]"));
        details.summary = format!("{count} of {total} files");
    }
    rows.extend((!notes.is_empty()).then(|| format!("\n{}", notes.join("\n"))));
    Ok(ToolOutput::text(rows.join("\n")).with_details(json!(details)))
}
