//! `grep`: which texts to search, and the page of results.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use ignore::DirEntry;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::document::{self, Content};
use super::search::{Hits, Pattern, Search};
use super::selector::{Selector, is_web};
use super::snapshots::Snapshot;
use super::walk::{self, Listed, Scope, Stop};
use super::{Files, OUTPUT_LIMIT, counted, lock};
use crate::base::message::Arguments;
use crate::base::tool::{Access, Placeholders, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::base::url::Resource;
use crate::secrets;

pub const PAGE_FILES: usize = 20;
/// Matches shown of each file among several, and of a file searched alone.
pub const MATCHES_EACH: usize = 20;
pub const MATCHES_ALONE: usize = 200;

pub struct Grep(pub Files);

#[derive(Deserialize)]
struct Request {
    pattern: String,
    #[serde(default)]
    path: String,
    case: Option<bool>,
    gitignore: Option<bool>,
    #[serde(default)]
    skip: usize,
}

#[async_trait]
impl Tool for Grep {
    fn name(&self) -> &str {
        "grep"
    }

    fn description(&self) -> &str {
        include_str!("descriptions/grep.md")
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "pattern": {"type": "string"},
                "path": {"type": "string", "description": "File, directory, glob or internal URL; separate several with `;`"},
                "case": {"type": "boolean", "description": "false ignores case"},
                "gitignore": {"type": "boolean", "description": "false includes ignored files"},
                "skip": {"type": "integer", "description": "Files to skip, for the next page"},
            },
            "required": ["pattern"],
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
        self.0.look(&context.cancel, move |files, cancel| grep(files, &request, cancel)).await
    }
}

enum Target {
    Tree(Scope),
    File(PathBuf, Selector),
    Url(String, Resource, Selector),
}

impl Target {
    fn parse(files: &Files, written: &str) -> Result<Self> {
        ensure!(!is_web(written), "grep does not fetch pages. Read {written}; a long page becomes an artifact.");
        let (target, selector) = Selector::split(files, written)?;
        if let Some(resource) = files.resource(target) {
            return Ok(Self::Url(target.into(), resource?, selector));
        }
        let scope = Scope::parse(files, target)?;
        if scope.root.is_dir() || scope.glob.is_some() {
            ensure!(selector.spans.is_empty(), "A range of lines needs a single file, which {target} is not.");
            return Ok(Self::Tree(scope));
        }
        Ok(Self::File(scope.root, selector))
    }
}

/// The hits in one text.
pub struct Found {
    pub name: String,
    pub hits: Hits,
    /// For a file that can be edited.
    pub version: Option<(PathBuf, Snapshot)>,
}

/// Every text with a hit, in the order of listings. Only those up to the end of the page keep their rows.
#[derive(Default)]
pub struct Results {
    kept: BTreeMap<Listed, Found>,
    beyond: BTreeSet<Listed>,
}

impl Results {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// Whether a text of this name could still be on the page.
    fn has_room_for(&self, name: &str, page_end: usize) -> bool {
        self.kept.len() < page_end || self.kept.last_key_value().is_some_and(|(last, _)| Listed::new(name) <= *last)
    }

    pub fn add(&mut self, found: Found, page_end: usize) {
        if found.hits.matches > 0 {
            self.kept.insert(Listed::new(&found.name), found);
        }
        if self.kept.len() > page_end {
            self.beyond.extend(self.kept.pop_last().map(|(listed, _)| listed));
        }
    }
}

fn grep(files: &Files, request: &Request, cancel: &CancellationToken) -> Result<ToolOutput> {
    let mut notes = Vec::new();
    let pattern = Pattern::new(&request.pattern, request.case.unwrap_or(true), &mut notes)?;
    let entries = walk::entries(files, &request.path);
    let targets = walk::usable(entries.iter().map(|entry| Target::parse(files, entry)), &mut notes)?;
    let is_alone = matches!(targets[..], [Target::File(..) | Target::Url(..)]);
    let (most_matches, skip) = if is_alone { (MATCHES_ALONE, 0) } else { (MATCHES_EACH, request.skip) };
    let new_search = || Search::new(&pattern, most_matches, cancel);
    let (results, unread) = (Mutex::new(Results::default()), Mutex::new(Vec::new()));
    let page_end = skip.saturating_add(PAGE_FILES);
    let is_shown = &|name: &str| lock(&results).has_room_for(name, page_end);
    let keep = |outcome: Result<Found>| match outcome {
        Ok(found) => lock(&results).add(found, page_end),
        Err(error) => lock(&unread).push(format!("{error:#}")),
    };
    let stop = Stop { cancel, deadline: Instant::now() + walk::TIME_LIMIT };
    let mut is_complete = true;
    for target in &targets {
        match target {
            Target::Url(url, resource, selector) => keep(search_url(&mut new_search(), url, resource, selector)),
            Target::File(path, selector) => {
                keep(search_file(files, &mut new_search(), path, Content::of(path), selector, is_shown).and_then(
                    |found| found.with_context(|| format!("{} is binary, so it was not searched", files.name(path))),
                ))
            }
            Target::Tree(scope) => {
                is_complete &= scope.visit(request.gitignore.unwrap_or(true), true, &stop, || {
                    let mut search = new_search();
                    move |entry: &DirEntry| {
                        if entry.file_type().is_some_and(|kind| kind.is_file()) {
                            let content = Content::of_regular(entry.path());
                            search_file(files, &mut search, entry.path(), content, &Selector::default(), is_shown)
                                .transpose()
                                .map(keep);
                        }
                    }
                });
            }
        }
    }
    let unread = lock(&unread);
    match unread.iter().min() {
        Some(problem) if is_alone => bail!("{problem}."),
        Some(problem) => notes.push(format!("[Left out {}. The first: {problem}.]", counted(unread.len(), "file"))),
        None => {}
    }
    notes.extend((!is_complete).then(|| walk::TIMED_OUT.into()));
    Ok(page(files, &lock(&results), skip, is_alone, notes))
}

/// `None` for a binary file.
fn search_file(
    files: &Files,
    search: &mut Search,
    path: &Path,
    content: std::io::Result<Content>,
    selector: &Selector,
    is_shown: &dyn Fn(&str) -> bool,
) -> Result<Option<Found>> {
    let failed = || format!("Cannot search {}", files.name(path));
    let (hits, version) = match content.with_context(failed)? {
        Content::Binary(_) => return Ok(None),
        Content::Stream => (search.stream(document::stream(path)?, selector).with_context(failed)?, None),
        Content::Text(document) => {
            let hits = search.text(&document.text, selector)?;
            let version =
                (hits.matches > 0 && is_shown(&files.name(path))).then(|| (path.into(), Snapshot::of(&document.text)));
            (hits, version)
        }
    };
    // Most files have no hit, and naming one takes about as long as searching it.
    let name = if hits.matches > 0 { files.name(path) } else { String::new() };
    Ok(Some(Found { name, hits, version }))
}

fn search_url(search: &mut Search, url: &str, resource: &Resource, selector: &Selector) -> Result<Found> {
    let hits = match resource {
        Resource::Text(text) => search.text(text, selector),
        Resource::Bytes(bytes) => search.text(&document::decode(bytes), selector),
        Resource::File(path) if search.spans_lines() && path.metadata()?.len() <= document::DOCUMENT_LIMIT => {
            let mut bytes = Vec::new();
            document::stream(path)?.read_to_end(&mut bytes)?;
            search.text(&document::decode(&bytes).replace("\r\n", "\n"), selector)
        }
        // A command's output is searched even if it holds stray binary bytes.
        Resource::File(path) => search.stream(document::stream(path)?, selector),
    };
    Ok(Found { name: url.into(), hits: hits.with_context(|| format!("Cannot search {url}"))?, version: None })
}

pub fn page(files: &Files, results: &Results, skip: usize, is_alone: bool, mut notes: Vec<String>) -> ToolOutput {
    let (mut sections, mut bytes, mut previous) = (Vec::new(), 0, None);
    let (mut matches, mut is_partial, mut clipped) = (0, false, None);
    for (listed, Found { name, hits, version }) in results.kept.iter().skip(skip) {
        let rows = rows(name, hits);
        bytes += rows.len() + name.len() + "# /\n## #0000\n\n".len();
        if bytes > OUTPUT_LIMIT && !sections.is_empty() {
            break;
        }
        version.iter().for_each(|(path, _)| secrets::learn_file(path));
        let tag = version.as_ref().map(|(path, snapshot)| files.tag(path, snapshot.clone())).unwrap_or_default();
        let heading = listed.heading(previous.replace(listed)).map(|heading| heading + "\n").unwrap_or_default();
        let level = if listed.folder.as_os_str().is_empty() { "#" } else { "##" };
        let title = if is_alone {
            format!("[{name}{tag}]")
        } else {
            format!("{heading}{level} {}{tag}", listed.name.display())
        };
        sections.push(title + &rows);
        matches += hits.matches;
        is_partial |= hits.more_from.is_some();
        clipped = clipped.or(hits.clipped.map(|(line, byte)| format!("{name}:{line}@{byte}")));
    }
    let (shown, total) = (sections.len(), results.kept.len() + results.beyond.len());
    let count = if is_partial { format!("{matches}+ matches") } else { counted(matches, "match") };
    let mut details = json!({"summary": format!("{count} in {}", counted(shown, "file"))});
    notes.extend(clipped.map(|place| format!("[Long lines are cut at `…`. To see more of one, read e.g. {place}]")));
    if shown == 0 {
        sections.push(match total {
            0 => "No matches found".into(),
            _ => format!("No more results: skip={skip} is past the {} with matches.", counted(total, "file")),
        });
        details = json!({"summary": "no matches", "useless": true});
    } else if skip + shown < total {
        let next = skip + shown;
        notes.push(format!("[Showing files {}-{next} of {total}. Use skip={next} for the next page.]", skip + 1));
        details["summary"] = format!("{count} in {shown} of {total} files").into();
    }
    sections.extend((!notes.is_empty()).then(|| notes.join("\n")));
    ToolOutput::text(sections.join("\n\n")).with_details(details)
}

fn rows(name: &str, hits: &Hits) -> String {
    let mut text = String::new();
    for (index, row) in hits.rows.iter().enumerate() {
        if index > 0 && hits.rows[index - 1].line + 1 != row.line {
            text += "\n…";
        }
        text += &format!("\n{}{}:{}", if row.is_match { '*' } else { ' ' }, row.line, row.text);
    }
    text + &hits.more_from.map(|line| format!("\n[More matches: search {name}:{line}-]")).unwrap_or_default()
}
