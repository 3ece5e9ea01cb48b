//! What follows when a provider refuses an option, an API, a call or a stale signature.

use serde_json::{Value, json};

use crate::support::home::{Home, Run};
use crate::support::server::{Api, Reply, Request, Server};

const MEMORY: &str = "request-adjustments.json";

fn set_up(script: impl FnMut(&Request) -> Reply + Send + 'static) -> (Home, Server) {
    let home = Home::new();
    let server = Server::new(script);
    server.install(&home);
    home.configure("retry: {baseDelayMs: 1}\n");
    (home, server)
}

fn ask(home: &Home, model: &str, more: &[&str]) -> Run {
    home.run(&[&["-p", "--model", model], more, &["Go on"]].concat())
}

/// Refuses any request that holds `field`.
fn refusing(field: &'static str) -> impl FnMut(&Request) -> Reply + Send {
    move |request| {
        if request.raw.contains(&format!("\"{field}\":")) {
            Reply::error(400, format!("Unsupported parameter: '{field}'"))
        } else {
            Reply::text("Done")
        }
    }
}

#[test]
fn a_refused_field_is_told_once_and_remembered_for_that_model_until_it_expires() {
    let (home, server) = set_up(refusing("stream_options"));
    let told = ask(&home, "chat/m", &[]).succeeds().stderr;
    assert_eq!(told.matches("chat/m refuses `stream_options`").count(), 1, "{told}");
    assert_eq!(ask(&home, "chat/m", &[]).succeeds().stderr, "");
    assert_eq!(server.requests().len(), 3);

    ask(&home, "chat/plain", &[]).succeeds();
    assert_eq!(server.requests().len(), 5);

    let mut memory: Value = serde_json::from_str(&home.read(home.agent.join(MEMORY))).unwrap();
    for records in memory.as_object_mut().unwrap().values_mut() {
        records[0]["expires"] = 1.into();
    }
    home.write(home.agent.join(MEMORY), memory.to_string());
    ask(&home, "chat/m", &[]).succeeds();
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn a_change_that_did_not_help_is_forgotten_and_a_damaged_memory_is_replaced() {
    let mut is_mended = false;
    let mut refuse = refusing("prompt_cache_key");
    let (home, server) = set_up(move |request| {
        is_mended |= request.text().contains("Mended");
        if is_mended { refuse(request) } else { Reply::error(400, "Unsupported parameter: 'prompt_cache_key'") }
    });
    ask(&home, "responses/m", &[]).fails_with("Unsupported parameter");
    assert!(server.requests().len() == 2 && !home.agent.join(MEMORY).exists());

    home.write(home.agent.join(MEMORY), "{damaged");
    ask(&home, "responses/m", &["Mended"]).succeeds();
    assert!(home.read(home.agent.join(MEMORY)).contains("prompt_cache_key"));
}

#[test]
fn a_changed_request_that_fails_shows_both_errors() {
    let mut replies = [Reply::error(400, "Unknown field: stream_options"), Reply::error(403, "Banned")].into_iter();
    let (home, _server) = set_up(move |_| replies.next().unwrap());
    ask(&home, "chat/m", &[]).fails_with("Banned").fails_with("stream_options");
}

#[test]
fn an_adjustment_gets_no_credit_for_a_repair() {
    let complaint = || Reply::error(400, "Invalid reasoning item: bad summary");
    let mut replies = [Reply::text("One").thinking("So"), complaint(), complaint(), Reply::text("Two")].into_iter();
    let (home, server) = set_up(move |_| replies.next().unwrap());
    ask(&home, "responses/m", &["First"]).succeeds();
    let summaries: Vec<_> = server.requests().iter().map(|sent| sent.body["reasoning"]["summary"] == "auto").collect();
    assert_eq!(summaries, [true, true, false, true]);
    assert!(!home.agent.join(MEMORY).exists());
}

#[test]
fn a_dropped_setting_is_told_in_every_run_and_another_value_is_tried() {
    let (home, server) = set_up(|request| match request.body["temperature"].as_f64() {
        Some(1.5) => Reply::error(400, "temperature: range: 0..1"),
        _ => Reply::text("Done"),
    });
    home.configure("temperature: 1.5\n");
    for _ in 0..2 {
        let told = ask(&home, "chat/plain", &[]).succeeds().stderr;
        assert!(told.contains("refuses `temperature: 1.5`"), "{told}");
    }
    home.configure("temperature: 0.5\n");
    assert_eq!(ask(&home, "chat/plain", &[]).succeeds().stderr, "");
    let sent: Vec<_> = server.requests().iter().map(|request| request.body["temperature"].as_f64()).collect();
    assert_eq!(sent, [Some(1.5), None, None, Some(0.5)]);
}

#[test]
fn a_gateway_without_responses_gets_chat_completions_from_then_on() {
    let home = Home::new();
    home.write("a.txt", "alpha\n");
    let server = Server::new(|request| match request.api {
        Api::Chat if request.tool_results().is_empty() => Reply::call("read", json!({"path": "a.txt"})),
        Api::Chat => Reply::text("Done"),
        _ => Reply::raw(404, "text/plain", "404 page not found"),
    });
    for _ in 0..2 {
        let mut command = home.command(&["-p", "--model", "openai", "Go on"]);
        command.env("OPENAI_API_KEY", "test-key").env("OPENAI_BASE_URL", server.url());
        let run = Run::from(command.output().unwrap()).succeeds();
        assert_eq!(run.stderr.matches("only through Chat Completions").count(), 1, "{run:?}");
    }
    let requests = server.requests();
    let apis: Vec<_> = requests.iter().map(|request| request.api).collect();
    assert_eq!(apis, [Api::Responses, Api::Chat, Api::Chat, Api::Chat, Api::Chat]);
    assert!(requests[2].extends(&requests[1]) && requests[2].body["store"] == false);
}

fn bad_call() -> Reply {
    let error = json!({"code": "tool_use_failed", "message": "Tool call validation failed: missing 'path'",
        "failed_generation": "read()"});
    Reply::raw(400, "application/json", json!({"error": error}).to_string())
}

#[test]
fn a_refused_call_goes_to_the_model_and_the_history_stays() {
    let read = || Reply::call("read", json!({"path": "a.txt"}));
    for (api, refusal, told) in [
        (Api::Chat, bad_call(), "missing 'path'. The call was: read()"),
        (Api::Gemini, Reply::empty().raw_call("read", "{path"), "MALFORMED_FUNCTION_CALL"),
    ] {
        let mut replies = [read(), refusal, read(), Reply::text("Done")].into_iter();
        let (home, server) = set_up(move |_| replies.next().unwrap());
        ask(&home, api.model(), &[]).succeeds();

        let requests = server.requests();
        assert!(requests[2].text().contains(told), "{}", requests[2].text());
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{api:?}");
    }
}

#[test]
fn a_model_that_keeps_writing_bad_calls_is_stopped() {
    let (home, server) = set_up(|_| bad_call());
    ask(&home, "chat/m", &[]).fails_with("missing 'path'");
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_spent_quota_falls_back_at_once() {
    let (home, server) = set_up(|request| match request.api {
        Api::Gemini => Reply::error(429, "Quota exceeded for metric: free_tier_requests, limit: 0, model: m"),
        _ => Reply::text("Done"),
    });
    home.configure("retry: {fallbackChains: {default: [chat/m]}}\n");
    assert_eq!(ask(&home, "gemini/m", &[]).succeeds().stdout, "Done\n");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn claude_is_never_sent_thinking_of_another_prefix_even_where_the_beta_is_refused() {
    let mut thoughts = ["Bound", "Fresh", "Last"].into_iter();
    let (home, server) = set_up(move |request| {
        if request.raw.contains("drop_block") {
            Reply::error(400, "thinking.adaptive.block_binding: Extra inputs are not permitted")
        } else {
            Reply::text("Said").thinking(thoughts.next().unwrap())
        }
    });
    let file = home.agent.join("models.yml");
    home.write(&file, home.read(&file).replace("id: m,", "id: claude-opus-5-5,"));
    let model = "messages/claude-opus-5-5";
    ask(&home, model, &["--system-prompt", "First"]).succeeds();
    ask(&home, model, &["-c", "--system-prompt", "Second"]).succeeds();
    ask(&home, model, &["-c", "--system-prompt", "Second"]).succeeds();

    let requests = server.requests();
    assert_eq!((requests.len(), server.rejections()), (4, vec![]));
    assert!(requests[3].text().contains("Fresh") && !requests[3].text().contains("Bound"));
    assert!(requests[3].extends(&requests[2]));
}

#[test]
fn a_cut_that_cannot_be_forbidden_is_told() {
    let chunk = json!({"choices": [{"delta": {"content": "Done"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 4096, "completion_tokens": 1}});
    let server = Server::new(move |_| Reply::raw(200, "text/event-stream", format!("data: {chunk}\n\n")));
    let home = Home::new();
    let provider = json!({"baseUrl": server.url(), "apiKey": "test-key", "models": [{"id": "m"}]});
    home.write(home.agent.join("models.yml"), json!({"providers": {"ollama": provider}}).to_string());
    let told = ask(&home, "ollama/m", &[&"A line of ordinary text.\n".repeat(500)]).succeeds().stderr;
    assert!(told.contains("OLLAMA_CONTEXT_LENGTH"), "{told}");
}
