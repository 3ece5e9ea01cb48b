use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::*;
use crate::conversation::message::{Message, Reply};
use crate::provider::api::Prepared;
use crate::provider::fixtures::{APIS, calls_of, model, request, user};
use crate::provider::{Api, Model};

const HELLO: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Hello\"}}]}\n\n";
const STOP: &str = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n";

fn read(api: Api, body: impl AsRef<[u8]>) -> Result<Reply, Fault> {
    let model = model(api, "any/m");
    let decoder = Prepared::new(request(&model, &[]))?.decoder();
    let mut stream = Stream { decoder, parser: Parser::default(), unframed: Some(Vec::new()) };
    let mut ignore = |_| {};
    let mut reply = Assembler::new(&model, &mut ignore);
    if !stream.feed(body.as_ref(), &mut reply)? {
        stream.end(&mut reply)?;
    }
    reply.verdict().map(|()| reply.finish())
}

#[test]
fn either_a_finish_reason_or_done_makes_a_reply_whole() {
    for ending in [STOP, "data: [DONE]", &format!("{STOP}{STOP}data: {{\"cho"), "data: ping\n\ndata:[DONE]\n\n"] {
        assert_eq!(read(Api::Chat, format!("{HELLO}{ending}")).unwrap().text(), "Hello", "{ending}");
    }
    for ending in
        ["", "data: {\"cho", "data: {\"choices\":[{\"finish_reason\":\"\"}]}", &format!("data: {{,\n\n{STOP}")]
    {
        assert_eq!(
            read(Api::Chat, format!("{HELLO}{ending}")).unwrap_err().outlook,
            Outlook::Passing(None),
            "{ending}"
        );
    }
}

#[test]
fn a_call_without_arguments_or_a_finish_reason_is_not_guessed_at() {
    let call = json!({"choices": [{"delta": {"tool_calls": [{"function": {"name": "glob"}}]}}]});
    let calls = |ending| calls_of(&read(Api::Chat, format!("data: {call}\n\n{ending}")).unwrap());
    assert_eq!(calls(STOP), ["glob {}"]);
    assert_eq!(calls("data: [DONE]"), ["glob: the arguments were cut short"]);
}

#[test]
fn a_reply_that_was_not_streamed_is_accepted() {
    let bodies = [
        json!({"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}),
        json!({"status": "completed", "error": null, "output": [{"type": "message", "content": [{"text": "Hi"}]}]}),
        json!({"choices": [{"message": {"content": "Hi"}}]}),
        json!([{"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}]),
    ];
    for (api, body) in APIS.into_iter().zip(bodies) {
        assert_eq!(read(api, format!("\u{feff}{body:#}")).unwrap().text(), "Hi", "{api:?}");
    }
}

#[test]
fn what_is_not_a_reply_is_an_error() {
    for api in APIS {
        for body in
            ["", "<html>Log in</html>", "{\"status\": \"ok\"}", "[]", "null", "{\"error\": \"Unexpected endpoint\"}"]
        {
            assert_eq!(read(api, body).unwrap_err().outlook, Outlook::Doubtful, "{api:?} {body}");
        }
    }
}

/// The outcome against a server that sends `start` and then keep-alives for ever.
async fn kept_alive(start: &'static str, timeouts: Timeouts) -> Result<(), Fault> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let model = Model { base_url: format!("http://{}", listener.local_addr().unwrap()), ..model(Api::Chat, "any/m") };
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.readable().await.unwrap();
        socket.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{start}").as_bytes()).await.unwrap();
        while socket.write_all(b": busy\n\ndata: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    let prepared = Prepared::new(request(&model, &[]))?;
    exchange(prepared.http(), prepared.decoder(), timeouts, &mut Assembler::new(&model, &mut |_| {})).await
}

#[tokio::test]
async fn keep_alives_are_not_progress_and_each_phase_has_its_own_limit() {
    let short = Duration::from_millis(50);
    let endless = Duration::MAX;
    let silent = kept_alive("", Timeouts { first_token: short, stall: endless }).await;
    assert_eq!(silent.unwrap_err().message, "No reply began within 50ms");
    let stalled = kept_alive(HELLO, Timeouts { first_token: endless, stall: short }).await;
    assert_eq!(stalled.unwrap_err().message, "The reply stalled for 50ms");
}

#[test]
fn a_fuzzed_stream_fails_or_gives_a_reply_that_every_api_can_be_sent() {
    let samples = [
        (Api::Chat, include_str!("streams/chat.sse")),
        (Api::Messages, include_str!("streams/messages.sse")),
        (Api::Responses, include_str!("streams/responses.sse")),
        (Api::Gemini, include_str!("streams/gemini.sse")),
    ];
    for (api, sample) in samples {
        assert_eq!(calls_of(&read(api, sample).unwrap()), ["bash {}"]);
        crate::base::fuzz::run(&[sample], |input| {
            let Ok(reply) = read(api, input) else { return };
            let history = [user("go"), Message::Assistant(reply).into(), user("more")];
            for &next in &APIS {
                drop(Prepared::new(request(&model(next, "any/m"), &history)).unwrap());
            }
        });
    }
}
