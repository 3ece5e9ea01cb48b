//! HTTP clients, built on first use, and bodies of a bounded size.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};

const USER_AGENT: &str = concat!("omp/", env!("CARGO_PKG_VERSION"));

/// `None` unless it is an http:// or https:// address.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The client for `url`. Loading the system's certificates takes longer than a whole local turn, so plain HTTP gets a
/// client without them. A redirect is followed only within its origin, since keys travel in headers of any name.
pub fn client_for(url: &Url) -> Result<&'static Client> {
    static CLIENTS: [[OnceLock<Client>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];

    let secure = url.scheme() == "https";
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let slot = &CLIENTS[usize::from(secure)][usize::from(loopback)];
    if let Some(client) = slot.get() {
        return Ok(client);
    }
    let builder = Client::builder().user_agent(USER_AGENT).connect_timeout(Duration::from_secs(20));
    let builder = builder.redirect(Policy::custom(|attempt| match attempt.previous() {
        [first, ..] if first.origin() == attempt.url().origin() => Policy::default().redirect(attempt),
        _ => attempt.stop(),
    }));
    let builder = if secure { builder } else { builder.tls_certs_only([]) };
    // To a proxy, this address would mean the proxy's own machine.
    let builder = if loopback { builder.no_proxy() } else { builder };
    let client = builder.build().context("Cannot set up HTTPS. Install your system's CA certificates")?;
    Ok(slot.get_or_init(|| client))
}

/// The same for async code, whose one thread must not wait for the certificates to be read.
pub async fn client_off_thread(url: &Url) -> Result<&'static Client> {
    let url = url.clone();
    tokio::task::spawn_blocking(move || client_for(&url)).await?
}

/// `None` as soon as it is known to be over `limit` bytes.
pub async fn body_within(limit: usize, mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let (mut body, promised) = (Vec::new(), response.content_length().unwrap_or(0));
    while promised.max(body.len() as u64) <= limit as u64 {
        let Some(chunk) = response.chunk().await? else { return Ok(Some(body)) };
        body.extend_from_slice(&chunk);
    }
    Ok(None)
}
