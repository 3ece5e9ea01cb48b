//! One request and its streamed response.

pub mod record;

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Method, Response, StatusCode, Url};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::Model;
use super::account::oauth::{Denial, SignInEnded};
use super::api::{Decoder, plain_request};
use super::assembler::Assembler;
use super::complete::safe_to_show;
use super::fault::{CHECK_ADDRESS, Fault, Outlook, error_in, gist};
use super::patience::Timeouts;
use crate::base::http::proxy::Route;
use crate::base::http::{self, Obstacle, client_on};
use crate::base::sse::{EVENT_LIMIT, Parser, TooLarge};

const REPLY_LIMIT: usize = 32 << 20;
const ERROR_LIMIT: usize = 64 << 10;
/// How long to wait for what trails a decided outcome: usage, an error's body, the end of the stream.
const GRACE: Duration = Duration::from_secs(5);

/// Origins that have answered this process. One that then refuses a connection is probably restarting.
static ANSWERED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Streams the response into `reply`, which keeps what has arrived if this fails or is dropped.
pub async fn exchange(
    request: reqwest::Request,
    decoder: Box<dyn Decoder>,
    timeouts: Timeouts,
    reply: &mut Assembler<'_>,
) -> Result<(), Fault> {
    let started = Instant::now();
    let response = timeout(timeouts.first_token, send(request, reply.model())).await;
    let response = response.map_err(|_| no_first_token(timeouts))??;
    if !response.status().is_success() {
        return Err(refusal(response).await);
    }
    let mut stream = Stream { parser: decoder.parser(), decoder, unframed: Some(Vec::new()) };
    stream.read(response, started, timeouts, reply).await?;
    reply.verdict()
}

/// Sends a request with the model's credentials. The response may have any status.
pub(super) async fn send(mut request: reqwest::Request, model: &Model) -> Result<Response, Fault> {
    let interceptor = model.interceptor.get().filter(|_| request.method() == Method::POST);
    if let Some(interceptor) = &interceptor
        && let Some(body) = request.body().and_then(Body::as_bytes)
        && let Some(revised) = interceptor.revise_body(body).await
    {
        *request.body_mut() = Some(revised.into());
    }
    let outcome = model.account.send(request, |signed| transmit(signed, model)).await;
    match (&interceptor, &outcome) {
        (Some(interceptor), Ok(Ok(response))) => {
            interceptor.see_response(response.status().as_u16(), response.headers(), record::request_id(response));
        }
        (Some(interceptor), Err(error)) if error.is::<SignInEnded>() => {
            interceptor.see_lost_credential(&model.provider, &safe_to_show(&format!("{error:#}"), model));
        }
        _ => {}
    }
    outcome.unwrap_or_else(|error| {
        let is_passing = match (error.downcast_ref::<reqwest::Error>(), error.downcast_ref::<Denial>()) {
            (Some(failure), _) => Obstacle::of(failure).is_none_or(|obstacle| !obstacle.is_lasting),
            (_, denial) => denial.is_some_and(|denial| !denial.is_final()),
        };
        Err(Fault::new(if is_passing { Outlook::Doubtful } else { Outlook::Lasting }, format!("{error:#}")))
    })
}

/// Asks the model's provider for something other than a reply, such as its list of models.
pub(super) async fn get(url: Url, model: &Model) -> anyhow::Result<Response> {
    let response = async { send(plain_request(Method::GET, url, model)?, model).await };
    response.await.map_err(|fault| anyhow::Error::msg(safe_to_show(&fault.message, model)))
}

/// Has the way to the model's provider ready by the time of its first request.
pub fn warm_up(model: &Model) {
    if let Some(url) = http::web_url(&model.base_url)
        && let Ok(route) = Route::to(&url, Some(&model.provider))
    {
        http::warm_up(route, url);
    }
}

/// Sends a request as it is, by the provider's route, and logs it.
pub(super) async fn transmit(request: reqwest::Request, model: &Model) -> Result<Response, Fault> {
    let lasting = |error: anyhow::Error| Fault::lasting(format!("{error:#}"));
    let route = Route::to(request.url(), Some(&model.provider)).map_err(lasting)?;
    let client = client_on(&route, request.url()).await.map_err(lasting)?;
    let origin = request.url().origin().ascii_serialization();
    let answered = || ANSWERED.lock();
    let attempt = record::Attempt::begin(&request, model, &route);
    let blocked = |obstacle: &Obstacle| {
        let outlook = match obstacle.is_lasting {
            true => Outlook::Lasting,
            false if answered().contains(&origin) => Outlook::Passing(None),
            false => Outlook::Doubtful,
        };
        Fault::new(outlook, format!("Cannot connect to {origin}: {obstacle}"))
    };
    let response = match client.execute(request).await {
        Ok(response) => response,
        Err(ref error) if let Some(obstacle) = Obstacle::of(error) => return Err(blocked(obstacle)),
        Err(error) if error.is_connect() && !answered().contains(&origin) => {
            return Err(Fault::doubtful(format!("Cannot connect to {origin}: {}", cause(error)))
                .advise("Check that the server is running and reachable, and the provider's baseUrl in models.yml"));
        }
        Err(error) => return Err(Fault::passing(format!("The request to {origin} failed: {}", cause(error)))),
    };
    attempt.answered(&response);
    // Plain HTTP needs no tunnel, so the proxy's refusal comes as a response.
    if let Some(proxy) = route.proxy().filter(|proxy| !proxy.is_socks() && response.url().scheme() == "http") {
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(blocked(&Obstacle::unauthorized(proxy)));
        }
        let is_page =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if is_page && !response.status().is_success() {
            let mut fault = refusal(response).await;
            fault.message += &format!(", which may come from the proxy {proxy}");
            return Err(fault);
        }
    }
    answered().insert(origin);
    Ok(response)
}

pub(super) async fn refusal(mut response: Response) -> Fault {
    let mut body = Vec::new();
    let read = async {
        while body.len() < ERROR_LIMIT
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    // The status is reason enough if the body never ends.
    let _ = timeout(GRACE, read).await;
    let body = String::from_utf8_lossy(&body);
    record::unusable(&body);
    Fault::from_response(response.status(), response.headers(), &body)
}

struct Stream {
    decoder: Box<dyn Decoder>,
    parser: Parser,
    /// The body so far, until an event shows that it is a stream.
    unframed: Option<Vec<u8>>,
}

impl Stream {
    async fn read(
        &mut self,
        mut response: Response,
        mut progressed: Instant,
        timeouts: Timeouts,
        reply: &mut Assembler<'_>,
    ) -> Result<(), Fault> {
        loop {
            let size = reply.size();
            let limit = match reply.ending {
                Some(_) => GRACE.min(timeouts.stall),
                None if size == 0 => timeouts.first_token,
                None => timeouts.stall,
            };
            // Checked apart from the timer, which never fires while keep-alives are always ready.
            let chunk = match limit.checked_sub(progressed.elapsed()) {
                Some(left) => timeout(left, response.chunk()).await.ok(),
                None => None,
            };
            let chunk = match chunk {
                Some(Ok(Some(chunk))) => chunk,
                Some(Ok(None)) => return self.end(reply),
                _ if reply.ending.is_some() => return Ok(()),
                Some(Err(error)) => return Err(Fault::passing(format!("The stream was cut: {}", cause(error)))),
                None if size == 0 => return Err(no_first_token(timeouts)),
                None => {
                    return Err(Fault::doubtful(format!("The reply stalled for {limit:?}"))
                        .advise("If the model is just slow, raise providers.streamIdleTimeoutSeconds"));
                }
            };
            let was_ended = reply.ending.is_some();
            if self.feed(&chunk, reply)? {
                // Reading to the end lets the connection be used again.
                tokio::spawn(timeout(GRACE, async move { while let Ok(Some(_)) = response.chunk().await {} }));
                return Ok(());
            }
            if reply.size() != size || reply.ending.is_some() != was_ended {
                progressed = Instant::now();
            }
        }
    }

    /// Whether the reply is over.
    fn feed(&mut self, chunk: &[u8], reply: &mut Assembler) -> Result<bool, Fault> {
        let too_large =
            || Fault::lasting(format!("The response is over {} MB", REPLY_LIMIT >> 20)).advise(CHECK_ADDRESS);
        for data in self.parser.feed(chunk).map_err(|TooLarge| too_large())? {
            if self.event(&data, reply)? {
                return Ok(true);
            }
        }
        if let Some(body) = &mut self.unframed {
            body.extend_from_slice(chunk);
        }
        let is_too_large =
            reply.size() > REPLY_LIMIT || self.unframed.as_ref().is_some_and(|body| body.len() > EVENT_LIMIT);
        if is_too_large { Err(too_large()) } else { Ok(false) }
    }

    fn event(&mut self, data: &str, reply: &mut Assembler) -> Result<bool, Fault> {
        self.unframed = None;
        let data = data.trim();
        if data == "[DONE]" {
            self.decoder.done(reply);
            return Ok(true);
        }
        let is_over = match serde_json::from_str::<Value>(data) {
            Ok(event) => match error_in(&event) {
                Some(error) => Err(Fault::from_stream(error)),
                None => self.decoder.event(&event, reply),
            },
            // A keep-alive, or the remains of a stream that was cut after the reply was whole.
            Err(_) if !data.starts_with('{') || reply.ending.is_some() => Ok(false),
            // Skipping it could leave a hole in a call's arguments that still parses.
            Err(error) => Err(Fault::passing(format!("The stream held a broken event ({error})"))),
        };
        is_over.inspect_err(|_| record::unusable(data))
    }

    fn end(&mut self, reply: &mut Assembler) -> Result<(), Fault> {
        if let Some(data) = self.parser.finish() {
            self.event(&data, reply)?;
        }
        let Some(body) = self.unframed.take() else { return Ok(()) };
        let (body, ..) = encoding_rs::UTF_8.decode(&body);
        if let Ok(json) = serde_json::from_str::<Value>(&body) {
            if let Some(error) = error_in(&json) {
                // LM Studio answers a wrong path in this way, and no amount of waiting mends that.
                return Err(match Fault::from_stream(error) {
                    fault if fault.outlook == Outlook::Passing(None) => {
                        Fault::doubtful(fault.message).advise(CHECK_ADDRESS)
                    }
                    fault => fault,
                });
            }
            self.decoder.whole(&json, reply)?;
        }
        match (reply.ending, body.trim()) {
            (Some(_), _) => Ok(()),
            (None, "") => Err(Fault::doubtful("The server sent an empty response").advise(CHECK_ADDRESS)),
            // Only comments came: a stream that was cut while the model was still reading.
            (None, body) if body.starts_with(':') => Ok(()),
            (None, body) => {
                record::unusable(body);
                Err(Fault::doubtful(format!("The response is not a model's reply: {}", gist(body)))
                    .advise(CHECK_ADDRESS))
            }
        }
    }
}

fn no_first_token(timeouts: Timeouts) -> Fault {
    Fault::doubtful(format!("No reply began within {:?}", timeouts.first_token))
        .advise("If the model is just slow, raise providers.streamFirstEventTimeoutSeconds")
}

/// The innermost cause is the one that means something. The URL is left out, since its query may hold a key.
pub(super) fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

#[cfg(test)]
mod tests;
