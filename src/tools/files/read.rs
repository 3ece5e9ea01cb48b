//! `read`: decides what a path names, and shows it.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::document::{self, Content};
use super::selector::{Selector, is_web};
use super::web::{self, Page};
use super::window::window;
use super::{Files, OUTPUT_LIMIT, cancelled, directory, patch, size, walk};
use crate::base::message::{Arguments, Part};
use crate::base::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::base::url::Resource;
use crate::base::{files, image};
use crate::config::keys::READ_DEFAULT_LIMIT;

pub struct Read(pub Files);

#[derive(Deserialize)]
struct Request {
    path: Option<String>,
    file: Option<String>,
}

#[async_trait]
impl Tool for Read {
    fn name(&self) -> &str {
        "read"
    }

    fn description(&self) -> &str {
        include_str!("descriptions/read.md")
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]})
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let Request { path, file } = parse_arguments(args)?;
        let written = path.or(file).ok_or_else(|| BadArguments("missing field `path`".into()))?;
        let (target, selector) = Selector::split(&self.0, patch::untagged(written.trim()))?;
        let (target, cancel) = (target.to_owned(), &context.cancel);
        let mut page = None;
        if is_web(&target) {
            let fetched = cancel.run_until_cancelled(web::fetch(&target)).await.ok_or_else(cancelled)?;
            page = Some(fetched.with_context(|| format!("Cannot read {target}"))?);
        }
        let work = move |files: &Files, cancel: &CancellationToken| {
            let reading = Reading { files, selector, cancel };
            match page {
                Some(page) => reading.page(&target, page),
                None => reading.local(&target),
            }
        };
        self.0.look(cancel, work).await
    }
}

struct Reading<'a> {
    files: &'a Files,
    selector: Selector,
    cancel: &'a CancellationToken,
}

impl Reading<'_> {
    fn local(mut self, target: &str) -> Result<ToolOutput> {
        let header = format!("[{target}]");
        match self.files.workspace.urls.resolve(target).transpose()? {
            Some(Resource::Text(text)) => return self.rows(text.as_bytes(), &header, target, target),
            // A command's output is shown even if it holds stray binary bytes.
            Some(Resource::File(path)) => return self.rows(stream(&path)?, &header, target, target),
            None => {}
        }
        let path = self.files.locate(target);
        walk::require(self.files, &path)?;
        let (name, source) = (self.files.name(&path), path.to_string_lossy());
        if path.is_dir() {
            let (listing, summary) = directory::list(&path).with_context(|| format!("Cannot list {name}"))?;
            self.selector.raw = true;
            let mut output = self.rows(listing.as_bytes(), "", &name, &source)?;
            output.details["summary"] = summary.into();
            return Ok(output);
        }
        match Content::of(&path).with_context(|| format!("Cannot read {name}"))? {
            Content::Text(document) => {
                self.rows(document.text.as_bytes(), &self.files.header(&path, &document.text), &name, &source)
            }
            Content::Binary(start) if image::is_image(&start) => {
                picture(&files::read_bytes(&path, image::FILE_LIMIT)?.unwrap_or_default(), &name, &source)
            }
            Content::Binary(_) if !self.selector.raw => bail!(
                "{name} is a binary file of {}, or UTF-16 without a byte order mark. \
                 Use a command that knows its format, or read {name}:raw to see it as text.",
                size(path.metadata()?.len())
            ),
            _ => self.rows(stream(&path)?, &format!("[{name}]"), &name, &source),
        }
    }

    fn page(&self, url: &str, page: Page) -> Result<ToolOutput> {
        if image::is_image(&page.body) && document::is_binary(&page.body) {
            return picture(&page.body, url, url);
        }
        let (length, kind) = (size(page.body.len() as u64), &page.content_type);
        ensure!(!document::is_binary(&page.body), "{url} is {length} of binary data ({kind}). Download it with bash.");
        let text = page.text(self.selector.raw)?;
        let mut name = page.url.to_string();
        if text.len() > OUTPUT_LIMIT / 2 || text.lines().count() > self.default_lines() {
            // The rest can then be read and searched without fetching it again.
            let (artifact, mut file) = self.files.workspace.artifacts.create("read")?;
            file.write_all(text.as_bytes()).context("Cannot save the page")?;
            name = artifact;
        }
        self.rows(text.as_bytes(), &format!("[{}]", page.url), &name, url)
    }

    fn default_lines(&self) -> usize {
        self.files.workspace.settings.get(READ_DEFAULT_LIMIT)
    }

    fn rows(&self, input: impl BufRead, header: &str, name: &str, source: &str) -> Result<ToolOutput> {
        let window = window(input, name, &self.selector, self.default_lines(), self.cancel)?;
        let mut details = json!({"summary": window.summary, "path": source});
        if let Some(lines) = window.lines {
            details["lines"] = json!(lines);
        }
        let text = if self.selector.raw { window.text } else { format!("{header}\n{}", window.text) };
        Ok(ToolOutput::text(text).with_details(details))
    }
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
        details: json!({"summary": summary, "path": source}),
        is_error: false,
    })
}
