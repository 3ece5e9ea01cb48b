//! What a search has found, and one page of it as text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::matcher::{Context, Hits};
use crate::base::text::counted;
use crate::conversation::details::SearchDetails;
use crate::interfaces::tool::ToolOutput;
use crate::secrets;
use crate::tools::files::context::FileContext;
use crate::tools::files::output::OUTPUT_LIMIT;
use crate::tools::files::paths::walk::ListedPath;
use crate::tools::files::seen::snapshots::Snapshot;

const PAGE_FILES: usize = 20;
/// Matches shown of each file among several, and of a file searched alone.
const MATCHES_EACH: usize = 20;
const MATCHES_ALONE: usize = 200;

/// Which of the results are shown.
#[derive(Clone, Copy)]
pub struct Page {
    /// Whether a single text is searched.
    pub is_alone: bool,
    /// In files.
    pub skip: usize,
    pub most_files: usize,
    pub most_matches_each: usize,
    pub most_matches: usize,
    pub context: Context,
}

impl Page {
    pub fn usual(is_alone: bool, skip: usize) -> Self {
        Self {
            is_alone,
            skip: if is_alone { 0 } else { skip },
            most_files: PAGE_FILES,
            most_matches_each: if is_alone { MATCHES_ALONE } else { MATCHES_EACH },
            most_matches: usize::MAX,
            context: Context::USUAL,
        }
    }

    fn end(&self) -> usize {
        self.skip.saturating_add(self.most_files)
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
pub struct Results {
    page: Page,
    kept: BTreeMap<ListedPath, Found>,
    /// The others, with their numbers of matches.
    beyond: BTreeMap<ListedPath, usize>,
}

impl Results {
    pub fn new(page: Page) -> Self {
        Self { page, kept: BTreeMap::new(), beyond: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// Whether a text of this name could still be on the page.
    pub fn has_room_for(&self, name: &str) -> bool {
        self.kept.len() < self.page.end()
            || self.kept.last_key_value().is_some_and(|(last, _)| ListedPath::new(name) <= *last)
    }

    pub fn add(&mut self, found: Found) {
        if found.hits.matches > 0 {
            self.kept.insert(ListedPath::new(&found.name), found);
        }
        if self.kept.len() > self.page.end() {
            self.beyond.extend(self.kept.pop_last().map(|(listed, found)| (listed, found.hits.matches)));
        }
    }

    /// The matching rows of each file, under its tag.
    pub fn as_rows(&self, files: &FileContext, mut notes: Vec<String>) -> ToolOutput {
        let mut sections = Vec::new();
        let mut bytes = 0;
        let mut previous = None;
        let mut matches = 0;
        let mut is_partial = false;
        let mut clipped = None;
        for (listed, Found { name, hits, version }) in self.kept.iter().skip(self.page.skip) {
            let mut hits = Cow::Borrowed(hits);
            if let Some(&line) = hits.starts.get(self.page.most_matches - matches) {
                hits.to_mut().cut_at(line, self.page.context);
            }
            let rows = rows(name, &hits);
            bytes += rows.len() + name.len() + "# /\n## #0000\n\n".len();
            if hits.matches == 0 || (bytes > OUTPUT_LIMIT && !sections.is_empty()) {
                break;
            }
            let mut tag = String::new();
            if let Some((path, snapshot)) = version {
                secrets::learn_file(path);
                tag = files.tag(path, snapshot.clone());
            }
            let heading = listed.heading(previous.replace(listed)).map(|heading| heading + "\n").unwrap_or_default();
            let level = if listed.folder.as_os_str().is_empty() { "#" } else { "##" };
            let title = if self.page.is_alone {
                format!("[{name}{tag}]")
            } else {
                format!("{heading}{level} {}{tag}", listed.name.display())
            };
            sections.push(title + &rows);
            matches += hits.matches;
            is_partial |= hits.more_from.is_some();
            clipped = clipped.or(hits.clipped.map(|(line, byte)| format!("{name}:{line}@{byte}")));
        }
        if let Some(place) = clipped {
            notes.push(format!("[Long lines are cut at `…`. To see more of one, read e.g. {place}]"));
        }
        let count = if is_partial { format!("{matches}+ matches") } else { counted(matches, "match") };
        let summary = match sections.len() {
            shown if self.page.skip + shown < self.total() => format!("{count} in {shown} of {} files", self.total()),
            shown => format!("{count} in {}", counted(shown, "file")),
        };
        self.output(&sections, "\n\n", summary, notes)
    }

    /// One path a line.
    pub fn as_names(&self, notes: Vec<String>) -> ToolOutput {
        self.output(&self.lines(|found| found.name.clone()), "\n", counted(self.total(), "file"), notes)
    }

    /// Each path with its number of matches, and the total over all pages.
    pub fn as_counts(&self, mut notes: Vec<String>) -> ToolOutput {
        let counts = self.kept.values().map(|found| found.hits.matches).chain(self.beyond.values().copied());
        let summary = format!("{} in {}", counted(counts.sum(), "match"), counted(self.total(), "file"));
        if self.total() > 1 {
            notes.insert(0, format!("[{summary}.]"));
        }
        self.output(&self.lines(|found| format!("{}: {}", found.name, found.hits.matches)), "\n", summary, notes)
    }

    fn lines(&self, line: impl Fn(&Found) -> String) -> Vec<String> {
        let mut bytes = 0;
        let fits = |line: &String| {
            bytes += line.len() + 1;
            bytes <= OUTPUT_LIMIT
        };
        self.kept.values().skip(self.page.skip).map(line).take_while(fits).collect()
    }

    fn total(&self) -> usize {
        self.kept.len() + self.beyond.len()
    }

    /// There is one of `entries` for each file that is shown.
    fn output(&self, entries: &[String], separator: &str, summary: String, mut notes: Vec<String>) -> ToolOutput {
        let skip = self.page.skip;
        let total = self.total();
        let next = skip + entries.len();
        let mut text = entries.join(separator);
        let mut details = SearchDetails { summary, useless: false };
        if entries.is_empty() {
            text = match total {
                0 => "No matches found".into(),
                _ => format!("No more results: skip={skip} is past the {} with matches.", counted(total, "file")),
            };
            details = SearchDetails { summary: "no matches".into(), useless: true };
        } else if next < total {
            notes.push(format!("[Showing files {}-{next} of {total}. Use skip={next} for the next page.]", skip + 1));
        }
        if !notes.is_empty() {
            text += &format!("\n\n{}", notes.join("\n"));
        }
        ToolOutput::text(text).with_details(json!(details))
    }
}

fn rows(name: &str, hits: &Hits) -> String {
    // Among bare matches, a gap is the rule and needs no mark.
    let has_context = hits.rows.iter().any(|row| !row.is_match);
    let mut text = String::new();
    for (index, row) in hits.rows.iter().enumerate() {
        if has_context && index > 0 && hits.rows[index - 1].line + 1 != row.line {
            text += "\n…";
        }
        text += &format!("\n{}{}:{}", if row.is_match { '*' } else { ' ' }, row.line, row.text);
    }
    text + &hits.more_from.map(|line| format!("\n[More matches: search {name}:{line}-]")).unwrap_or_default()
}
