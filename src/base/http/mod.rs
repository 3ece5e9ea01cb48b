//! HTTP clients, built on first use, and bodies of a bounded size.
//!
//! Every client takes the user's proxy and certificate authorities. When one of those stands in the way, the innermost
//! cause of the request's error is an [`Obstacle`], which names the cure.

pub mod authorities;
pub mod environment;
mod obstacle;
pub mod proxy;

use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response, Url};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tower::BoxError;
use tower::timeout::TimeoutLayer;
use tower::util::MapErrLayer;

pub use self::obstacle::Obstacle;
use self::proxy::Route;

const USER_AGENT: &str = concat!("omp/", env!("CARGO_PKG_VERSION"));
const CONNECT_LIMIT: Duration = Duration::from_secs(20);

/// `None` unless it is an http:// or https:// address.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The client for `url`.
pub async fn client_for(url: &Url) -> Result<&'static Client> {
    client_on(&Route::to(url, None)?, url).await
}

/// The client for `url` on a route that is already chosen.
pub async fn client_on(route: &Route, url: &Url) -> Result<&'static Client> {
    static CLIENTS: Mutex<Vec<(Route, bool, &'static Client)>> = Mutex::const_new(Vec::new());
    // Held while a client is built, so that a request waits for the one that `warm_up` has begun.
    let mut clients = CLIENTS.lock().await;

    let uses_tls = url.scheme() == "https" || route.proxy().is_some_and(|proxy| proxy.url().scheme() == "https");
    if let Some((.., client)) = clients.iter().find(|(known, tls, _)| known == route && *tls == uses_tls) {
        return Ok(client);
    }
    let builder = builder(route, uses_tls)?;
    let builder = match route {
        Route::Direct => builder.no_proxy(),
        Route::System => builder,
        Route::Through(proxy) => builder.proxy(reqwest::Proxy::all(proxy.url().clone())?),
    };
    // With TLS, this reads the system's certificates from disk.
    let client = if uses_tls { spawn_blocking(|| build(builder)).await? } else { build(builder) };
    let client = Box::leak(Box::new(client?));
    clients.push((route.clone(), uses_tls, client));
    Ok(client)
}

/// Does in the background what the first request to `url` would otherwise wait for. Nothing is sent.
pub fn warm_up(route: Route, url: Url) {
    if url.scheme() != "https" {
        return;
    }
    // Seeding TLS's generator takes some 50 ms in a build that does not read `.cargo/config.toml`.
    spawn_blocking(|| aws_lc_rs::rand::fill(&mut [0]));
    // A failure is left for the request to meet and report.
    tokio::spawn(async move { client_on(&route, &url).await.ok() });
}

/// A client of its own for a library that begins at `first` and goes on to other hosts, whose names `resolver` looks up.
/// This blocks.
pub fn client_for_any_host(first: &Url, resolver: impl reqwest::dns::Resolve + 'static) -> Result<Client> {
    let mut builder = builder(&Route::to(first, None)?, true)?.dns_resolver(resolver).timeout(2 * CONNECT_LIMIT);
    if !proxy::general()?.is_empty() {
        let choose = |url: &Url| Some(Route::to(url, None).ok()?.proxy()?.url().clone());
        builder = builder.proxy(reqwest::Proxy::custom(choose));
    }
    build(builder)
}

fn builder(route: &Route, uses_tls: bool) -> Result<ClientBuilder> {
    // A redirect is followed only within its origin, since keys travel in headers of any name.
    let redirects = Policy::custom(|attempt| match attempt.previous() {
        [first, ..] if first.origin() == attempt.url().origin() => Policy::default().redirect(attempt),
        _ => attempt.stop(),
    });
    let builder = Client::builder().user_agent(USER_AGENT).redirect(redirects);
    // Loading the system's certificates takes longer than a whole local turn, so plain HTTP goes without them.
    let builder = if uses_tls { builder.tls_certs_merge(authorities::extra()?) } else { builder.tls_certs_only([]) };
    let proxy = route.proxy().cloned();
    let builder = match proxy {
        // The client's own limit lies outside the layers, where a silent proxy could not be named.
        Some(_) => builder.connector_layer(TimeoutLayer::new(CONNECT_LIMIT)),
        None => builder.connect_timeout(CONNECT_LIMIT),
    };
    let explain = move |error: BoxError| match Obstacle::behind(&*error, proxy.as_ref()) {
        Some(obstacle) => obstacle.into(),
        None => error,
    };
    Ok(builder.connector_layer(MapErrLayer::new(explain)))
}

fn build(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|error| {
        let error = anyhow::Error::new(error);
        let cure = match environment::get(authorities::VARIABLE) {
            Some(_) => "Check that each certificate in NODE_EXTRA_CA_CERTS is whole",
            None => "Install your system's CA certificates, or name a PEM file of them in NODE_EXTRA_CA_CERTS",
        };
        anyhow!("Cannot set up HTTPS ({}). {cure}", error.root_cause())
    })
}

/// `None` as soon as it is known to be over `limit` bytes.
pub async fn body_within(limit: usize, mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    let promised = response.content_length().unwrap_or(0);
    while promised.max(body.len() as u64) <= limit as u64 {
        let Some(chunk) = response.chunk().await? else { return Ok(Some(body)) };
        body.extend_from_slice(&chunk);
    }
    Ok(None)
}
