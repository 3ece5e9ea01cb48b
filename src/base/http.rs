//! HTTP clients, built on first use.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Client, Url};

const USER_AGENT: &str = concat!("omp/", env!("CARGO_PKG_VERSION"));

/// The client for `url`. Loading the system's certificates takes longer than a whole local turn, so plain HTTP gets a
/// client without them, which cannot follow a redirect to HTTPS.
pub fn client_for(url: &Url) -> Result<&'static Client> {
    static SECURE: OnceLock<Client> = OnceLock::new();
    static PLAIN: OnceLock<Client> = OnceLock::new();

    let secure = url.scheme() == "https";
    let slot = if secure { &SECURE } else { &PLAIN };
    if let Some(client) = slot.get() {
        return Ok(client);
    }
    let builder = Client::builder().user_agent(USER_AGENT).connect_timeout(Duration::from_secs(20));
    let builder = if secure { builder } else { builder.tls_certs_only([]) };
    let client = builder.build().context("Cannot set up HTTPS. Install your system's CA certificates")?;
    Ok(slot.get_or_init(|| client))
}
