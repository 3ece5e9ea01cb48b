//! Fetching a page, and turning HTML into Markdown.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};

use super::diff::clipped;
use crate::base::http::client_for;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const BODY_LIMIT: usize = 10 << 20;
/// The converter recurses once for each level of nesting. Browsers, too, stop at 512.
const DEPTH_LIMIT: usize = 512;
const CONVERTER_STACK: usize = 32 << 20;

pub struct Page {
    /// After any redirects.
    pub url: Url,
    pub content_type: String,
    pub body: Vec<u8>,
}

/// The shared clients follow a redirect only within its origin.
async fn follow(mut url: Url) -> Result<reqwest::Response> {
    const MOST_REDIRECTS: usize = 10;
    for _ in 0..=MOST_REDIRECTS {
        let target = url.clone();
        let client = tokio::task::spawn_blocking(move || client_for(&target)).await??;
        let request = client.get(url).header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8").timeout(TIME_LIMIT);
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
            Some(location) => url = response.url().join(location.to_str()?)?,
            None => return Ok(response),
        }
    }
    anyhow::bail!("it redirects more than {MOST_REDIRECTS} times")
}

pub async fn fetch(url: &str) -> Result<Page> {
    let mut response = follow(Url::parse(url)?).await?;
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let mut page = Page { url: response.url().clone(), content_type, body: Vec::new() };
    let too_large = || format!("it is over the limit of {} MiB. Download it with bash.", BODY_LIMIT >> 20);
    ensure!(response.content_length().unwrap_or(0) <= BODY_LIMIT as u64, too_large());
    while let Some(chunk) = response.chunk().await? {
        page.body.extend_from_slice(&chunk);
        ensure!(page.body.len() <= BODY_LIMIT, too_large());
    }
    if !response.status().is_success() {
        // An API says why in its body; an error page is mostly markup.
        let reason = if page.is_html() { String::new() } else { page.text(true)? };
        bail!("{}", format!("the server answered {}. {}", response.status(), clipped(&reason)).trim_end());
    }
    Ok(page)
}

impl Page {
    fn is_html(&self) -> bool {
        self.content_type.contains("html")
    }

    /// HTML becomes Markdown, unless `raw`. This may block.
    pub fn text(&self, raw: bool) -> Result<String> {
        let label = self.content_type.split(';').find_map(|parameter| parameter.trim().strip_prefix("charset="));
        let encoding = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
        let text = encoding.unwrap_or(UTF_8).decode(&self.body).0.into_owned();
        if raw || !self.is_html() {
            return Ok(text);
        }
        let converter = std::thread::Builder::new().stack_size(CONVERTER_STACK).spawn(move || markdown(&text))?;
        let converted = converter.join().ok().flatten();
        converted.with_context(|| format!("The page cannot be turned into Markdown. Read {}:raw instead.", self.url))
    }
}

fn markdown(html: &str) -> Option<String> {
    let unread = vec!["script", "style", "noscript", "template", "svg", "iframe"];
    let converter = htmd::HtmlToMarkdown::builder().skip_tags(unread).build();
    let tree = converter.html_to_tree(html).ok()?;
    let mut level = vec![tree.root()];
    for _ in 0..DEPTH_LIMIT {
        level = level
            .iter()
            .flat_map(|node| std::iter::successors(node.first_child(), |child| child.next_sibling()))
            .collect();
    }
    level.is_empty().then(|| converter.convert(&tree).ok())?
}
