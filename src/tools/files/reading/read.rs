//! `read`: decides what a path names, and shows it.

use std::io::{BufRead, BufReader, Read as _, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::directory;
use super::outline::outline;
use super::web::{self, Page};
use super::window::{Window, window};
use crate::base::files;
use crate::config::keys;
use crate::conversation::details::{ReadDetails, set_summary};
use crate::conversation::image;
use crate::conversation::message::{Arguments, Part};
use crate::interfaces::tool::{Access, Placeholders, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::interfaces::url::Resource;
use crate::secrets;
use crate::tools::files::context::FileContext;
use crate::tools::files::formats::archive::{self, Found};
use crate::tools::files::formats::{notebook, pdf, sqlite};
use crate::tools::files::output::{FILE_LIMIT, LINE_BYTES, OUTPUT_LIMIT, cancelled, size};
use crate::tools::files::paths::container::Container;
use crate::tools::files::paths::selector::{Selector, Span, is_web};
use crate::tools::files::paths::walk;
use crate::tools::files::paths::walk::Scope;
use crate::tools::files::seen::snapshots::Snapshot;
use crate::tools::files::text::document::{self, Content};
use crate::tools::files::text::encoding::{Decoding, UNDECODED_NOTE};
use crate::tools::files::text::header::untagged;

const UNUSED_RANGE: &str =
    "[`offset` and `limit` were not used. They count lines from the start, for a path with no suffix.]";

pub struct Read(pub FileContext);

#[derive(Deserialize)]
struct Request {
    path: String,
    /// The first line and the number of lines, as other agents give them. For either, 0 is none.
    #[serde(default)]
    offset: i64,
    #[serde(default)]
    limit: i64,
}

impl Request {
    /// `None` if it asks for no lines, or for none that can be told.
    fn span(&self) -> Option<Span> {
        let first = usize::try_from(self.offset).ok()?.max(1);
        let count = usize::try_from(self.limit).ok()?;
        (first > 1 || count > 0).then(|| Span { first, last: (count > 0).then(|| first.saturating_add(count - 1)) })
    }
}

#[async_trait]
impl Tool for Read {
    fn name(&self) -> &str {
        "read"
    }

    fn description(&self) -> &str {
        include_str!("read.md")
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]})
    }

    fn accepted(&self) -> Value {
        let mut schema = self.parameters();
        schema["properties"]["offset"] = json!({"type": "integer"});
        schema["properties"]["limit"] = json!({"type": "integer"});
        schema
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        Vec::from_iter(args.get("path").and_then(|written| self.0.access(written.as_str()?)))
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Restored
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let request: Request = parse_arguments(args)?;
        let written = untagged(request.path.trim()).to_owned();
        let mut span = request.span();
        let mut output = self.read(&written, &mut span, &context.cancel).await?;
        if span.is_some() || request.offset < 0 || request.limit < 0 {
            add_note(&mut output, Some(UNUSED_RANGE.into()));
        }
        let note =
            self.0.run_blocking(&context.cancel, move |files, _| Ok(files.note_on_name(file_in(files, &written))));
        add_note(&mut output, note.await?);
        Ok(output)
    }
}

impl Read {
    /// Takes `span` if the path picks nothing itself.
    async fn read(&self, written: &str, span: &mut Option<Span>, cancel: &CancellationToken) -> Result<ToolOutput> {
        // A database has selectors of its own, in which a number is a key and not a line.
        let asked = written.to_owned();
        if let Some(output) = self.0.run_blocking(cancel, move |files, cancel| database(files, &asked, cancel)).await? {
            return Ok(output);
        }
        let (target, mut selector) = Selector::split(&self.0, written)?;
        if selector.spans.is_empty() && !selector.outline {
            selector.spans.extend(span.take());
        }
        let target = target.to_owned();
        let mut page = None;
        if is_web(&target) {
            let may_fetch = self.0.workspace.settings.get(keys::FETCH_ENABLED);
            ensure!(may_fetch, "The user has switched web pages off, with fetch.enabled. Do without it, or ask them.");
            let fetched =
                cancel.run_until_cancelled(web::fetch(&target, &self.0.workspace.rules)).await.ok_or_else(cancelled)?;
            page = Some(fetched.with_context(|| format!("Cannot read {target}"))?);
        }
        let work = move |files: &FileContext, cancel: &CancellationToken| {
            let reading = Reading { files, selector, cancel };
            match page {
                Some(page) => reading.page(&target, page),
                None => reading.local(&target),
            }
        };
        self.0.run_blocking(cancel, work).await
    }
}

struct Reading<'a> {
    files: &'a FileContext,
    selector: Selector,
    cancel: &'a CancellationToken,
}

impl Reading<'_> {
    fn local(mut self, target: &str) -> Result<ToolOutput> {
        let header = format!("[{target}]");
        match self.files.resource(target).transpose()? {
            Some(Resource::Text(text)) => return self.rows(text.as_bytes(), &header, target, target),
            Some(Resource::File(path)) if path.is_dir() => return self.folder(&path),
            // A command's output is shown even if it holds stray binary bytes.
            Some(Resource::File(path)) => return self.rows(stream(&path)?, &header, target, target),
            Some(Resource::Bytes(bytes)) => return self.bytes(&bytes, target, target, "."),
            None => {}
        }
        if let Some((Container::Archive(kind), path, part)) = Container::split(self.files, target) {
            return self.archive(kind, &path, part.get(1..).unwrap_or_default());
        }
        let path = self.files.locate(target);
        walk::require(self.files, &path)?;
        if path.is_dir() {
            return self.folder(&path);
        }
        let name = self.files.name(&path);
        let source = path.to_string_lossy();
        let content = Content::of(&path).with_context(|| format!("Cannot read {name}"))?;
        // Lines always mean those of the JSON, as they do to `grep` and `edit`.
        if notebook::is_notebook(&name)
            && self.selector == Selector::default()
            && let Ok(json) = std::io::read_to_string(stream(&path)?.take(FILE_LIMIT))
            && let Some(cells) = notebook::cells(&json)
        {
            let header = format!("[{name} as cells. To edit one, first read its lines of JSON: {name}:FIRST-LAST]");
            let window = self.overview(&cells, &name)?;
            let version = match &content {
                Content::Text(document) => Snapshot::of(&document.text),
                Content::Stream | Content::Binary(_) => Snapshot::of_opaque(&path),
            };
            // Some of the cells say nothing about which lines of JSON have been seen.
            self.files.state.known.lock().show(&path, &version, window.is_whole.then_some(0..usize::MAX));
            return Ok(overview_output(window, &header, &source));
        }
        let decoding = match &content {
            Content::Text(document) if !self.selector.raw => document.decoding(),
            _ => None,
        };
        let mut output = self.file(&path, content)?;
        add_note(&mut output, decoding.map(Decoding::note));
        Ok(output)
    }

    fn folder(mut self, path: &Path) -> Result<ToolOutput> {
        let name = self.files.name(path);
        let scope = Scope::whole(self.files, path.into());
        let (listing, summary) =
            directory::list(&scope, &self.files.workspace.dirs).with_context(|| format!("Cannot list {name}"))?;
        self.selector.raw = true;
        let mut output = self.rows(listing.as_bytes(), "", &name, &path.to_string_lossy())?;
        set_summary(&mut output.details, &summary);
        Ok(output)
    }

    fn file(&self, path: &Path, content: Content) -> Result<ToolOutput> {
        let name = self.files.name(path);
        let source = path.to_string_lossy();
        match content {
            Content::Text(document) if let Some((rows, summary)) = self.outline(path, &name, &document.text) => {
                let text = format!("{}\n{rows}", self.files.header(path, &document.text));
                Ok(ToolOutput::text(text).with_details(json!(ReadDetails {
                    summary: &summary,
                    path: &source,
                    lines: None
                })))
            }
            Content::Text(document) => {
                let window = self.window(document.text.as_bytes(), &name)?;
                let version = Snapshot::of(&document.text);
                let header = format!("[{name}{}]", self.files.tag(path, version.clone()));
                let mut known = self.files.state.known.lock();
                if window.is_whole {
                    known.show_all(path, &version);
                } else {
                    known.show(path, &version, window.runs.iter().map(|[first, last]| first - 1..*last));
                }
                Ok(self.output(window, &header, &source))
            }
            Content::Binary(start) if image::is_image(&start) => {
                picture(&files::read_bytes(path, image::FILE_LIMIT)?.unwrap_or_default(), &name, &source)
            }
            Content::Binary(start) if pdf::is_pdf(&start) => {
                self.pdf(&files::read_bytes(path, FILE_LIMIT)?.unwrap_or_default(), &name, &source)
            }
            Content::Binary(_) if !self.selector.raw => bail!(
                "{name} is a binary file of {}, or UTF-16 without a byte order mark. \
                 Use a command that knows its format, or read {name}:raw to see it as text.",
                size(path.metadata()?.len())
            ),
            _ => {
                let version = Snapshot::of_opaque(path);
                let output = self.rows(stream(path)?, &format!("[{name}]"), &name, &source)?;
                self.files.state.known.lock().show_all(path, &version);
                Ok(output)
            }
        }
    }

    fn page(&self, url: &str, page: Page) -> Result<ToolOutput> {
        if image::is_image(&page.body) && document::is_binary(&page.body) {
            return picture(&page.body, url, url);
        }
        if pdf::is_pdf(&page.body) {
            return self.pdf(&page.body, page.url.as_str(), url);
        }
        let length = size(page.body.len() as u64);
        let kind = &page.content_type;
        ensure!(!document::is_binary(&page.body), "{url} is {length} of binary data ({kind}). Download it with bash.");
        self.derived(&page.text(self.selector.raw, self.cancel)?, page.url.as_str(), url)
    }

    fn pdf(&self, bytes: &[u8], name: &str, source: &str) -> Result<ToolOutput> {
        self.derived(&pdf::text(bytes, self.cancel).with_context(|| format!("Cannot read {name}"))?, name, source)
    }

    fn archive(mut self, kind: archive::Kind, path: &Path, member: &str) -> Result<ToolOutput> {
        let suffix = if member.is_empty() { String::new() } else { format!(":{member}") };
        let name = self.files.name(path) + &suffix;
        let source = format!("{}{suffix}", path.display());
        match archive::open(kind, path, member, self.cancel).with_context(|| format!("Cannot read {name}"))? {
            Found::Listing(listing) => {
                self.selector.raw = true;
                self.rows(listing.as_bytes(), "", &name, &source)
            }
            Found::Member(bytes) => self.bytes(&bytes, &name, &source, ". Unpack it with bash."),
        }
    }

    /// `advice` ends the sentence that refuses binary data.
    fn bytes(&self, bytes: &[u8], name: &str, source: &str, advice: &str) -> Result<ToolOutput> {
        match document::is_binary(bytes) {
            _ if pdf::is_pdf(bytes) => self.pdf(bytes, name, source),
            true if image::is_image(bytes) => picture(bytes, name, source),
            true if !self.selector.raw => bail!("{name} is {} of binary data{advice}", size(bytes.len() as u64)),
            _ => self.rows(BufReader::new(document::transcoded(bytes)), &format!("[{name}]"), name, source),
        }
    }

    /// Text that was fetched or converted.
    fn derived(&self, text: &str, name: &str, source: &str) -> Result<ToolOutput> {
        self.rows(text.as_bytes(), &format!("[{name}]"), &self.keep(text, name)?, source)
    }

    /// Text about a file, whose lines are not the file's and so get no numbers.
    fn overview(&mut self, text: &str, name: &str) -> Result<Window> {
        self.selector.raw = true;
        self.window(text.as_bytes(), &self.keep(text, name)?)
    }

    /// The name by which to read on. A long text becomes an artifact, so that it need not be made again.
    fn keep(&self, text: &str, name: &str) -> Result<String> {
        let is_long = text.len() > OUTPUT_LIMIT / 2 || text.lines().count() > self.default_lines();
        if !is_long && text.lines().all(|line| line.len() < LINE_BYTES) {
            return Ok(name.into());
        }
        let (artifact, mut file) = self.files.workspace.artifacts.create("read")?;
        let mut text = text.to_owned();
        secrets::mask(&mut text);
        file.write_all(text.as_bytes()).with_context(|| format!("Cannot save the text of {name}"))?;
        Ok(artifact)
    }

    fn outline(&self, path: &Path, name: &str, text: &str) -> Option<(String, String)> {
        let settings = &self.files.workspace.settings;
        let is_wanted = self.selector.outline;
        let is_due = self.selector == Selector::default()
            && settings.get(keys::READ_OUTLINE)
            && text.lines().count() >= settings.get(keys::READ_OUTLINE_LINES);
        (is_wanted || is_due).then(|| outline(path, name, text, is_wanted))?
    }

    fn default_lines(&self) -> usize {
        self.files.workspace.settings.get(keys::READ_DEFAULT_LIMIT)
    }

    fn rows(&self, input: impl BufRead, header: &str, name: &str, source: &str) -> Result<ToolOutput> {
        Ok(self.output(self.window(input, name)?, header, source))
    }

    fn window(&self, input: impl BufRead, name: &str) -> Result<Window> {
        window(input, name, &self.selector, self.default_lines(), self.cancel)
    }

    fn output(&self, window: Window, header: &str, source: &str) -> ToolOutput {
        let lines = window.runs.first().copied();
        let details = json!(ReadDetails { summary: &window.summary, path: source, lines });
        if self.selector.raw {
            return ToolOutput::text(window.text).with_details(details);
        }
        let mut output = ToolOutput::text(format!("{header}\n{}", window.text)).with_details(details);
        add_note(&mut output, (!window.is_utf8).then(|| UNDECODED_NOTE.into()));
        output
    }
}

/// The path in `written`, without what picks lines or a part of the file.
fn file_in<'a>(files: &FileContext, written: &'a str) -> &'a str {
    match Container::split(files, written) {
        Some((_, _, part)) => &written[..written.len() - part.len()],
        None => Selector::split(files, written).map_or(written, |(target, _)| target),
    }
}

fn add_note(output: &mut ToolOutput, note: Option<String>) {
    if let (Some(Part::Text { text }), Some(note)) = (output.content.first_mut(), note) {
        *text += &format!("\n\n{note}");
    }
}

/// `None` when `written` names no database.
fn database(files: &FileContext, written: &str, cancel: &CancellationToken) -> Result<Option<ToolOutput>> {
    let Some((Container::Database, path, part)) = Container::split(files, written) else { return Ok(None) };
    let name = files.name(&path);
    let text = sqlite::text(&path, part, cancel).with_context(|| format!("Cannot read {name}"))?;
    // The database has already limited the rows.
    let all = Span { first: 1, last: Some(text.lines().count()) };
    let mut reading = Reading { files, selector: Selector { spans: vec![all], ..Selector::default() }, cancel };
    let window = reading.overview(&text, &name)?;
    Ok(Some(overview_output(window, &format!("[{name}]"), &format!("{}{part}", path.display()))))
}

fn overview_output(window: Window, header: &str, source: &str) -> ToolOutput {
    let details = json!(ReadDetails { summary: &window.summary, path: source, lines: None });
    ToolOutput::text(format!("{header}\n{}", window.text)).with_details(details)
}

fn stream(path: &Path) -> Result<impl BufRead> {
    let input = document::stream(path).with_context(|| format!("Cannot read {}", path.display()))?;
    Ok(BufReader::with_capacity(64 << 10, input))
}

fn picture(bytes: &[u8], name: &str, source: &str) -> Result<ToolOutput> {
    let image = image::admit(bytes).with_context(|| format!("Cannot read {name}"))?;
    let summary = format!("image, {}", size(bytes.len() as u64));
    Ok(ToolOutput {
        content: vec![Part::text(format!("[{name}: {summary}]")), Part::Image(image)],
        details: json!(ReadDetails { summary: &summary, path: source, lines: None }),
        is_error: false,
    })
}
