//! The protocol's older HTTP transport, which the SDK lacks: one stream of events in, and a POST for each message out.

use std::collections::VecDeque;
use std::sync::Arc;

use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::{AuthClient, Transport};

use super::mending;
use crate::base::sse::{EVENT_LIMIT, Parser};

#[derive(Debug, thiserror::Error)]
pub(super) enum SseError {
    #[error("the request failed")]
    Http(#[from] reqwest::Error),
    #[error("its events name no endpoint of its own origin. If it speaks streamable HTTP, make its `type` http")]
    NoEndpoint,
    #[error("an event is larger than the limit of {} MiB", EVENT_LIMIT >> 20)]
    TooLarge,
}

pub(super) struct Caller {
    pub client: Client,
    pub headers: HeaderMap,
    pub signed_in: Option<AuthClient<Client>>,
}

impl Caller {
    async fn send(&self, request: impl Fn(&Client) -> RequestBuilder) -> Result<Response, SseError> {
        let attempt = async || {
            let mut request = request(&self.client).headers(self.headers.clone());
            if let Some(signed_in) = &self.signed_in
                && let Ok(token) = signed_in.get_access_token().await
            {
                request = request.bearer_auth(token);
            }
            request.send().await
        };
        let mut response = attempt().await?;
        if let Some(signed_in) = self.signed_in.as_ref().filter(|_| response.status() == StatusCode::UNAUTHORIZED)
            && signed_in.auth_manager.lock().await.refresh_token().await.is_ok()
        {
            response = attempt().await?;
        }
        Ok(response.error_for_status()?)
    }
}

struct Incoming {
    response: Response,
    parser: Parser,
    ready: VecDeque<String>,
}

impl Incoming {
    /// Loses nothing if it is dropped, as the SDK requires.
    async fn next(&mut self) -> Result<Option<String>, SseError> {
        while self.ready.is_empty() {
            let Some(chunk) = self.response.chunk().await? else { return Ok(self.parser.finish()) };
            self.ready.extend(self.parser.feed(&chunk).map_err(|_| SseError::TooLarge)?);
        }
        Ok(self.ready.pop_front())
    }
}

pub(super) struct Sse {
    caller: Arc<Caller>,
    endpoint: Url,
    incoming: Incoming,
}

pub(super) async fn open(caller: Caller, url: &Url) -> Result<Sse, SseError> {
    let response = caller.send(|client| client.get(url.clone()).header(ACCEPT, "text/event-stream")).await?;
    let mut incoming = Incoming { response, parser: Parser::default(), ready: VecDeque::new() };
    let endpoint = incoming.next().await?.and_then(|first| url.join(first.trim()).ok());
    // The user's keys go with each message.
    let endpoint = endpoint.filter(|endpoint| endpoint.origin() == url.origin()).ok_or(SseError::NoEndpoint)?;
    Ok(Sse { caller: caller.into(), endpoint, incoming })
}

impl Transport<RoleClient> for Sse {
    type Error = SseError;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), SseError>> + Send + 'static {
        let caller = self.caller.clone();
        let endpoint = self.endpoint.clone();
        async move { caller.send(|client| client.post(endpoint.clone()).json(&message)).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            // Servers send other events too, to keep the stream open.
            if let Ok(message) = serde_json::from_str(&mending::message(&self.incoming.next().await.ok()??)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), SseError> {
        Ok(())
    }
}
