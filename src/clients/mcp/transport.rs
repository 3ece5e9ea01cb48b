//! Reaching a server: over a child's pipes, streamable HTTP or the older SSE.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport, Transport};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::ChildStdout;
use tokio_util::task::AbortOnDropHandle;

use super::definition::{Address, Definition, Protocol};
use super::failure::{Lost, explain};
use super::greeting::{Greeting, Lent, Service, WantsStateless, discover_after, greet};
use super::mending::{self, Mending};
use super::relay::Relay;
use super::{Shared, oauth, sse};
use crate::base::dirs::Dirs;
use crate::base::http::{client_for, web_url};
use crate::base::process::{Process, pipes};
use crate::base::text::tail;

/// Of what a program has written to stderr.
const LAST_WORDS: usize = 600;

/// A server's program. Dropping it ends all that it started.
pub(super) struct Child {
    pub process: Process,
    errors: Arc<Mutex<String>>,
    reader: AbortOnDropHandle<()>,
}

impl Child {
    /// How it ended, if it has, and the end of its stderr.
    pub async fn last_words(mut self) -> (Option<i32>, String) {
        let ending = async {
            let exit = self.process.exited().await.ok()?;
            let _ = tokio::time::timeout(Duration::from_millis(100), &mut self.reader).await;
            Some(exit.code())
        };
        let code = tokio::time::timeout(Duration::from_millis(500), ending).await.ok().flatten();
        let errors = self.errors.lock();
        (code, errors.trim().into())
    }
}

/// A program is put in `child` as soon as it runs, so that it can be asked why it failed.
pub(super) async fn open(
    definition: &Definition,
    Shared { dirs, sandbox, .. }: &Shared,
    relay: &Relay,
    child: &mut Option<Child>,
) -> Result<Service> {
    let (command, args, cwd) = match &definition.address {
        Address::Remote { url, protocol } => {
            return open_remote(definition, parse_url(url)?, *protocol, dirs, relay).await;
        }
        Address::Program { command, args, cwd } => (command, args, cwd),
    };
    let cwd = cwd.as_ref().map_or_else(|| dirs.cwd.clone(), |cwd| dirs.resolve(cwd));
    ensure!(cwd.is_dir(), "its `cwd`, {}, is not a folder", cwd.display());
    let path = definition.values.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    let named = if command.starts_with('~') { dirs.resolve(command) } else { command.into() };
    let hint = if command.contains(' ') { "Put its arguments in `args`" } else { "Install it, or give its path" };
    let program = which::which_in(named, path, &cwd).map_err(|_| anyhow!("there is no program `{command}`. {hint}"))?;
    let mut start = || {
        let mut command = sandbox.lock().command(&program)?;
        command.args(args).envs(&definition.values).current_dir(&cwd);
        for name in &definition.withheld {
            command.env_remove(name);
        }
        spawn(command, child)
    };
    let (lent, returned) = Lent::new(start()?);
    let failure = match greet(relay, lent, Greeting::Initialize).await {
        Ok(service) => return Ok(service),
        Err(failure) => failure,
    };
    let is_stateless = failure.is::<WantsStateless>();
    let discover = async {
        match greet(relay, returned.await?, Greeting::Discover).await {
            // Some exit once they have refused a greeting.
            Err(error) if is_stateless && matches!(error.downcast_ref(), Some(Lost::Closed)) => {
                let (lent, _) = Lent::new(start()?);
                greet(relay, lent, Greeting::Discover).await
            }
            outcome => outcome,
        }
    };
    discover_after(failure, discover).await
}

async fn open_remote(
    definition: &Definition,
    url: Url,
    protocol: Option<Protocol>,
    dirs: &Dirs,
    relay: &Relay,
) -> Result<Service> {
    let headers: HashMap<_, _> = definition.values.iter().map(header).collect::<Result<_>>()?;
    let client = client_for(&url).await?.clone();
    let signed_in = if definition.has_key() { None } else { oauth::resume(&url, dirs).await? };
    let signed_in = signed_in.map(|manager| AuthClient::new(client.clone(), manager));
    let over_http = async |greeting| {
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers.clone());
        let marked = relay.listener.marked_tools.clone();
        match signed_in.clone() {
            Some(client) => {
                greet(relay, StreamableHttpClientTransport::with_client(Mending(client, marked), config), greeting)
                    .await
            }
            None => {
                let transport = StreamableHttpClientTransport::with_client(Mending(client.clone(), marked), config);
                greet(relay, transport, greeting).await
            }
        }
    };
    let over_sse = async {
        let headers = HeaderMap::from_iter(headers.clone());
        let caller = sse::Caller { client: client.clone(), headers, signed_in: signed_in.clone() };
        let transport = sse::open(caller, &url).await.map_err(|error| explain(error.into()))?;
        greet(relay, transport, Greeting::Initialize).await
    };
    if protocol == Some(Protocol::Sse) {
        return over_sse.await;
    }
    let failure = match over_http(Greeting::Initialize).await {
        Ok(service) => return Ok(service),
        Err(failure) => failure,
    };
    if protocol.is_none() && matches!(failure.downcast_ref(), Some(Lost::Refused(_))) {
        match over_sse.await {
            Err(error) if !Lost::is_unauthorized(&error) => {}
            outcome => return outcome,
        }
    }
    discover_after(failure, over_http(Greeting::Discover)).await
}

pub(super) fn parse_url(url: &str) -> Result<Url> {
    web_url(url).context("its `url` is not an http:// or https:// address")
}

fn header((name, value): (&String, &String)) -> Result<(HeaderName, HeaderValue)> {
    let invalid = || format!("its header `{name}` holds a character that HTTP does not allow");
    let mut value = HeaderValue::try_from(value.trim()).ok().with_context(invalid)?;
    value.set_sensitive(true);
    Ok((HeaderName::try_from(name.trim()).ok().with_context(invalid)?, value))
}

fn spawn(command: Command, child: &mut Option<Child>) -> Result<impl Transport<RoleClient> + use<>> {
    let pipes::Pipes { process, input, output, errors: mut stderr } =
        pipes::converse(command).context("its program could not start")?;
    let errors = Arc::new(Mutex::new(String::new()));
    let kept = errors.clone();
    let reader = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut buffer = vec![0; 8192];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
            let mut kept = kept.lock();
            *kept = tail(&format!("{kept}{}", String::from_utf8_lossy(&buffer[..length])), LAST_WORDS).into();
        }
    }));
    *child = Some(Child { process, errors: errors.clone(), reader });
    Ok(AsyncRwTransport::new_client(mended(output, errors), input))
}

/// Ends at a line that is too long, which the SDK would drop as it does a flawed one.
fn mended(output: ChildStdout, errors: Arc<Mutex<String>>) -> DuplexStream {
    let (reader, mut writer) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let length = (&mut output).take(DEFAULT_MAX_LINE_LENGTH as u64).read_until(b'\n', &mut line).await?;
            let is_too_long = length == DEFAULT_MAX_LINE_LENGTH && !line.ends_with(b"\n");
            if is_too_long {
                let limit = DEFAULT_MAX_LINE_LENGTH >> 20;
                *errors.lock() = format!("[a message over the limit of {limit} MiB]");
            }
            if length == 0 || is_too_long {
                return std::io::Result::Ok(());
            }
            writer.write_all(mending::message(String::from_utf8_lossy(&line).trim_end()).as_bytes()).await?;
            writer.write_all(b"\n").await?;
        }
    });
    reader
}
