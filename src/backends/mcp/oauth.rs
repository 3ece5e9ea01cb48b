//! Signing in to a remote server. The SDK does discovery, registration, PKCE and refresh; the browser's part is here.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use rmcp::transport::auth::{AuthorizationCallback, AuthorizationManager, OAuthClientConfig};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::definition::{Address, Definition, OAuthClient, Spec};
use super::oauth_client::discover;
use super::tokens::Tokens;
use super::transport::parse_url;
use crate::base::dirs::{Dirs, variable};

/// Where Oh My Pi listens, and so what a client that was registered for it redirects to.
const USUAL_PORT: u16 = 3000;
const PATIENCE: Duration = Duration::from_secs(600);

/// `None` unless the user has signed in to this URL.
pub(super) async fn resume(url: &Url, dirs: &Dirs) -> Result<Option<AuthorizationManager>> {
    let mut tokens = Tokens::of(url, dirs);
    let Some(record) = tokens.read()? else { return Ok(None) };
    tokens.client_secret = record.client_secret.clone();
    let mut manager = discover(url).await.context("its sign-in cannot be renewed")?;
    manager.set_credential_store(tokens);
    if !manager.initialize_from_store().await.context("its sign-in cannot be renewed")? {
        return Ok(None);
    }
    // A refresh names no redirect, though the SDK wants one.
    let mut client = OAuthClientConfig::new(record.credentials.client_id, url.as_str());
    client.client_secret = record.client_secret;
    manager.configure_client(client)?;
    Ok(Some(manager))
}

/// False if the user was not signed in.
pub async fn sign_out(spec: &Spec, dirs: &Dirs) -> Result<bool> {
    Tokens::of(&url_of(&Definition::resolve(spec, dirs).await?)?, dirs).delete()
}

fn url_of(definition: &Definition) -> Result<Url> {
    match &definition.address {
        Address::Remote { url, .. } => parse_url(url),
        Address::Program { .. } => bail!("it is a local program, which takes its keys from `env`"),
    }
}

/// A sign-in that waits for the user.
pub struct SignIn {
    /// The page on which they agree.
    pub page: Url,
    manager: AuthorizationManager,
    listener: TcpListener,
}

impl SignIn {
    pub async fn begin(spec: &Spec, dirs: &Dirs) -> Result<Self> {
        let definition = Definition::resolve(spec, dirs).await?;
        let (url, own) = (url_of(&definition)?, &definition.oauth);
        ensure!(!definition.has_key(), "it has an `Authorization` header, which would be used instead. Remove that");
        let (listener, redirect) = listen(own).await?;
        let mut manager = discover(&url).await?;
        let scopes = if own.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { own.scopes.clone() };
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = match &own.id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, redirect);
                client.client_secret = own.secret.clone();
                client
            }
            None => manager
                .register_client("omp", &redirect, &scopes)
                .await
                .map_err(|error| anyhow::anyhow!("{error}. Give it `oauth.clientId`, or a key in `headers`"))?,
        };
        let mut tokens = Tokens::of(&url, dirs);
        tokens.client_secret = client.client_secret.clone();
        manager.set_credential_store(tokens);
        manager.configure_client(client)?;
        let page =
            parse_url(&manager.get_authorization_url(&scopes).await?).context("it names no page to sign in on")?;
        Ok(Self { page, manager, listener })
    }

    /// Does nothing without a desktop. The browser is the user's own, so unlike our children it may outlive us.
    pub fn open_page(&self) {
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
        command.args(args).arg(self.page.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        command.process_group(0);
        // The address is shown as well.
        let _ = command.spawn();
    }

    /// Waits for the browser to come back, or for the address that it ended at, if it is on another machine.
    pub async fn finish(self, pasted: impl Future<Output = Option<String>>) -> Result<()> {
        let address = tokio::select! {
            address = self.redirected() => address?,
            pasted = pasted => Url::parse(pasted.context("it was cancelled")?.trim()).context("that is not an address")?,
            () = tokio::time::sleep(PATIENCE) => bail!("nobody agreed within {} minutes", PATIENCE.as_secs() / 60),
        };
        if let Some(error) = parameter(&address, "error") {
            bail!("it was refused: {}", parameter(&address, "error_description").unwrap_or(error));
        }
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(address.as_str())?;
        self.manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref()).await?;
        Ok(())
    }

    async fn redirected(&self) -> Result<Url> {
        // Browsers open connections that they never use.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                visitor = self.listener.accept() => drop(visits.spawn(visit(visitor?.0, parameter(&self.page, "state")))),
                Some(visit) = visits.join_next() => if let Ok(Some(address)) = visit {
                    return Ok(address);
                },
            }
        }
    }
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

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into())
}

/// The listener, and the address that leads a browser to it.
async fn listen(client: &OAuthClient) -> Result<(TcpListener, String)> {
    let given =
        client.redirect_uri.as_deref().map(Url::parse).transpose().context("its `redirectUri` is no address")?;
    let usual = if client.id.is_some() { USUAL_PORT } else { 0 };
    let port = client.callback_port.or(given.and_then(|url| url.port())).unwrap_or(usual);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener =
        listener.with_context(|| format!("port {port} cannot be used. Free it, or set `oauth.callbackPort`"))?;
    let path = client.callback_path.as_deref().unwrap_or("callback").trim_start_matches('/');
    let own = format!("http://localhost:{}/{path}", listener.local_addr()?.port());
    Ok((listener, client.redirect_uri.clone().unwrap_or(own)))
}
