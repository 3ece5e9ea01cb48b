//! Fetching a page.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use tokio_util::sync::CancellationToken;

use crate::base::http::{body_within, client_for};
use crate::permissions::Rules;
use crate::tools::files::formats::html;
use crate::tools::files::text::diff::clipped;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const BODY_LIMIT: usize = 10 << 20;

pub struct Page {
    /// After any redirects.
    pub url: Url,
    pub content_type: String,
    pub body: Vec<u8>,
}

/// The shared clients follow a redirect only within its origin.
async fn follow(mut url: Url, rules: &Rules) -> Result<reqwest::Response> {
    const MOST_REDIRECTS: usize = 10;
    for _ in 0..=MOST_REDIRECTS {
        let client = client_for(&url).await?;
        let request = client.get(url).header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8").timeout(TIME_LIMIT);
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
            Some(location) => url = response.url().join(location.to_str()?)?,
            None => return Ok(response),
        }
        if let Some(rule) = rules.restriction_of_address(url.as_str()).filter(|_| url.host() != response.url().host()) {
            bail!("it redirects to {url}, which the user's rule {} restricts", rule.label);
        }
    }
    anyhow::bail!("it redirects more than {MOST_REDIRECTS} times")
}

pub async fn fetch(url: &str, rules: &Rules) -> Result<Page> {
    let response = follow(Url::parse(url)?, rules).await?;
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let url = response.url().clone();
    let status = response.status();
    let too_large = || format!("it is over the limit of {} MiB. Download it with bash.", BODY_LIMIT >> 20);
    let page = Page { url, content_type, body: body_within(BODY_LIMIT, response).await?.with_context(too_large)? };
    if !status.is_success() {
        // An API says why in its body; an error page is mostly markup.
        let reason = if page.is_html() { String::new() } else { page.source() };
        bail!("{}", format!("the server answered {status}. {}", clipped(&reason)).trim_end());
    }
    Ok(page)
}

impl Page {
    fn is_html(&self) -> bool {
        self.content_type.contains("html")
    }

    fn source(&self) -> String {
        let label = self.content_type.split(';').find_map(|parameter| parameter.trim().strip_prefix("charset="));
        let encoding = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
        encoding.unwrap_or(UTF_8).decode(&self.body).0.into_owned()
    }

    /// HTML becomes Markdown, unless `raw`. This may block.
    pub fn text(&self, raw: bool, cancel: &CancellationToken) -> Result<String> {
        if raw || !self.is_html() {
            return Ok(self.source());
        }
        html::markdown(&self.source(), cancel)
            .map_err(|why| anyhow!("The page cannot be turned into Markdown: {why:#} Read {}:raw instead.", self.url))
    }
}
