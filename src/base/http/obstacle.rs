//! Failures to connect that come from a certificate or a proxy, in words that name the cure.
//!
//! The libraries keep most of these errors' types private, so they are known by their words. The tests provoke each
//! with a real server.

use std::error::Error;
use std::iter::successors;

use tower::timeout::error::Elapsed;

use super::authorities::VARIABLE;
use super::environment;
use super::proxy::Proxy;

/// Elsewhere the system's own verifier is used, which does not read that variable.
const OTHER_WAY: &str =
    if cfg!(target_os = "linux") { " (or in SSL_CERT_FILE, which replaces the system's file)" } else { "" };

/// It has no source, so it is what a caller finds as the innermost cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Obstacle {
    message: String,
    /// Whether another try would meet it again.
    pub is_lasting: bool,
}

impl Obstacle {
    /// The one that made a request fail, if any did.
    pub fn of(error: &reqwest::Error) -> Option<&Self> {
        chain(error).find_map(|cause| cause.downcast_ref())
    }

    /// The proxy has answered 407, or a SOCKS proxy has refused the sign-in.
    pub fn unauthorized(proxy: &Proxy) -> Self {
        let message = if proxy.url().username().is_empty() {
            format!("the proxy {proxy} wants a user and a password. Put user:password@ before its host")
        } else {
            format!("the proxy {proxy} refused the user and password. Correct them, and percent-encode any symbols")
        };
        Self { message, is_lasting: true }
    }

    /// Explains the error of a connection that was to go through `proxy`.
    pub(super) fn behind(error: &(dyn Error + 'static), proxy: Option<&Proxy>) -> Option<Self> {
        let causes: Vec<_> = chain(error).map(ToString::to_string).collect();
        if let Some((_, flaw)) = causes.iter().find_map(|cause| cause.split_once("invalid peer certificate: ")) {
            return Some(Self { message: certificate(flaw), is_lasting: true });
        }
        let proxy = proxy?;
        let cause = causes.last()?.trim_start_matches("tunnel error: ").trim_start_matches("SOCKS error: ");
        let says = |words: &str| causes.iter().any(|cause| cause.contains(words));
        let message = if says("authorization required") || says("credentials not accepted") || says("authentication") {
            return Some(Self::unauthorized(proxy));
        } else if says("error resolving for socks proxy") {
            format!("the host's name is not known here. With socks5h:// the proxy {proxy} would look it up")
        } else if says("failed to create underlying connection") || says("tcp connect error") || says("dns error") {
            let detail = if proxy.is_socks() { String::new() } else { format!(": {cause}") };
            format!("the proxy {proxy} cannot be reached{detail}. Start it, or correct or unset {}", proxy.variable)
        } else if error.is::<Elapsed>() {
            format!("the proxy {proxy} did not answer in time. Check its address and scheme in {}", proxy.variable)
        } else {
            // The client does not say with which status, and some proxies answer a wrong password with 401 or 403.
            let cause = if cause == "unsuccessful" { "it refused" } else { cause };
            let sign_in = if proxy.url().username().is_empty() { "" } else { "its user and password and " };
            format!(
                "the proxy {proxy} made no connection: {cause}. Check {sign_in}that it allows this host, or list the \
                 host in NO_PROXY"
            )
        };
        Some(Self { message, is_lasting: false })
    }
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| error.source())
}

fn certificate(flaw: &str) -> String {
    let says = |words: &[&str]| words.iter().any(|word| flaw.contains(word));
    if says(&["Expired", "expired", "NotValidYet", "not valid yet"]) {
        format!(
            "its certificate has expired or is not valid yet. Check this machine's clock, or have the certificate \
             renewed. {VARIABLE} cannot make up for that"
        )
    } else if says(&["NotValidForName", "not valid for name"]) {
        format!(
            "its certificate is for another name ({flaw}). Use a name that it lists, or have it issued for this one. \
             {VARIABLE} cannot make up for that"
        )
    } else if says(&["CaUsedAsEndEntity"]) {
        format!(
            "its certificate is marked as an authority's, which a server's may not be. Issue it again with \
             basicConstraints=CA:FALSE, and name its PEM file in {VARIABLE}{OTHER_WAY}"
        )
    } else {
        let others = if environment::get(VARIABLE).is_some() {
            " The authorities that you have added do not vouch for it."
        } else {
            ""
        };
        format!(
            "its certificate is not trusted ({flaw}).{others} If your company or its proxy signs certificates, name \
             that authority's PEM file in {VARIABLE}{OTHER_WAY}"
        )
    }
}
