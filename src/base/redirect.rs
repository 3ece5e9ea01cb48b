//! The browser's part of a sign-in: opening the page, and getting the address that the browser is sent back to.

use std::io;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::dirs::variable;
use super::http::web_url;
use super::process::descriptors;

const PATIENCE: Duration = Duration::from_secs(600);

/// Does nothing without a desktop. The browser is the user's own, so unlike our children it may outlive us.
pub fn open_page(page: &Url) {
    let has_desktop = variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).is_some();
    let chosen = variable("BROWSER");
    let (program, args): (_, &[&str]) = match &chosen {
        Some(browser) => (browser.as_str(), &[]),
        None if cfg!(target_os = "macos") => ("open", &[]),
        None if cfg!(windows) => ("rundll32", &["url.dll,FileProtocolHandler"]),
        None if has_desktop => ("xdg-open", &[]),
        None => return,
    };
    let mut command = tokio::process::Command::new(program);
    command.args(args).arg(page.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    command.process_group(0);
    // The address is shown as well.
    let _ = descriptors::in_turn(|| command.spawn());
}

#[derive(Debug, thiserror::Error)]
#[error("it was cancelled")]
pub struct Cancelled;

/// Listens on this machine alone.
pub struct Redirect {
    listener: TcpListener,
    port: u16,
}

impl Redirect {
    /// Port 0 is any that is free.
    pub async fn listen(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { port: listener.local_addr()?.port(), listener })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The address that answers `page`: the one that the browser comes back to or, if the browser is on another machine,
    /// the one that the user pastes. An answer that refuses is an error.
    pub async fn answer(&self, page: &Url, pasted: impl Future<Output = Option<String>>) -> Result<Url> {
        let state = parameter(page, "state");
        let address = tokio::select! {
            address = self.visited(&state) => address?,
            pasted = pasted => pasted_address(&pasted.ok_or(Cancelled)?)?,
            () = tokio::time::sleep(PATIENCE) => bail!("nobody agreed within {} minutes", PATIENCE.as_secs() / 60),
        };
        ensure!(parameter(&address, "state") == state, "that address does not answer this sign-in");
        if let Some(error) = parameter(&address, "error") {
            bail!("it was refused: {}", parameter(&address, "error_description").unwrap_or(error));
        }
        Ok(address)
    }

    async fn visited(&self, state: &Option<String>) -> Result<Url> {
        // Browsers open connections that they never use.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                visitor = self.listener.accept() => drop(visits.spawn(visit(visitor?.0, state.clone()))),
                Some(visit) = visits.join_next() => if let Ok(Some(address)) = visit {
                    return Ok(address);
                },
            }
        }
    }
}

/// A browser's address bar may leave the scheme out.
fn pasted_address(text: &str) -> Result<Url> {
    let text = text.trim().trim_matches(['"', '\'']);
    let address = web_url(text).or_else(|| web_url(&format!("http://{text}"))).filter(|url| url.query().is_some());
    address.context("that is not an address with an answer in it")
}

/// The address asked for, if it answers this sign-in.
async fn visit(mut stream: TcpStream, state: Option<String>) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(64 << 10)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let address = Url::parse(&format!("http://localhost{}", request.split(' ').nth(1)?)).ok()?;
    let is_ours = parameter(&address, "state") == state;
    let (status, text) = match is_ours {
        true => ("200 OK", "You can close this page and go back to omp."),
        false => ("404 Not Found", "This is not the sign-in that omp is waiting for."),
    };
    let head =
        format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\ncontent-length: {}", text.len());
    // The code is good whether or not the browser stays for the page.
    let _ = stream.write_all(format!("{head}\r\n\r\n{text}").as_bytes()).await;
    is_ours.then_some(address)
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into())
}
