//! The four APIs, through the binary, against a server that refuses what the real ones would.

use std::io::Cursor;

use serde_json::{Value, json};

use crate::support::home::{Home, Run, json_lines};
use crate::support::server::{Api, Gate, Reply, Server};

const QUICK_RETRIES: &str = "retry: {baseDelayMs: 1}\n";

fn set_up(replies: impl IntoIterator<Item = Reply>) -> (Home, Server) {
    let (home, server) = (Home::new(), Server::replying(replies));
    server.install(&home);
    home.configure(QUICK_RETRIES);
    home.write("a.txt", "alpha\n");
    home.write("b.txt", "beta\n");
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    home.write("dot.png", png.into_inner());
    (home, server)
}

fn ask(home: &Home, model: &str, more: &[&str]) -> Run {
    home.run(&[&["-p", "--model", model], more, &["Go on"]].concat())
}

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"path": path}))
}

fn replies(home: &Home) -> Vec<Value> {
    let messages = home.entries().into_iter().map(|mut entry| entry["message"].take());
    messages.filter(|message| message["role"] == "assistant").collect()
}

#[test]
fn parallel_calls_are_answered_in_order_and_each_request_extends_the_last() {
    for api in Api::ALL {
        let first = read("a.txt").and_call("read", json!({"path": "b.txt"})).thinking("Both 界").chunked(1);
        let (home, server) =
            set_up([first, read("missing"), Reply::text("界 done").thinking("So").chunked(2), Reply::text("Again")]);
        assert_eq!(ask(&home, api.model(), &[]).succeeds().stdout, "界 done\n");
        ask(&home, api.model(), &["-c"]).succeeds();

        let requests = server.requests();
        let results = requests[1].tool_results();
        assert!(results[0].contains("alpha") && results[1].contains("beta"), "{api:?} {results:?}");
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{api:?}");
        assert!(requests[0].header("user-agent").starts_with("omp/"));
    }
}

#[test]
fn signed_reasoning_returns_after_a_resume() {
    for (api, field, count) in [
        (Api::Messages, "\"signature\"", 2),
        (Api::Responses, "\"encrypted_content\"", 2),
        (Api::Gemini, "\"thoughtSignature\"", 2),
    ] {
        let (home, server) =
            set_up([read("a.txt").thinking("First"), Reply::text("Done").thinking("Second"), Reply::text("Again")]);
        ask(&home, api.model(), &[]).succeeds();
        ask(&home, api.model(), &["-c"]).succeeds();
        let raw = &server.requests()[2].raw;
        assert!(raw.matches(field).count() == count && !raw.contains("skip_thought"), "{raw}");
    }
}

#[test]
fn a_history_moves_between_every_pair_of_apis() {
    for (from, to) in
        Api::ALL.into_iter().flat_map(|from| Api::ALL.map(|to| (from, to))).filter(|(from, to)| from != to)
    {
        let (home, server) = set_up([
            read("dot.png").and_call("read", json!({"path": "a.txt"})).thinking("Private thought"),
            Reply::text("Seen").thinking("Private thought"),
            read("b.txt").thinking("Other thought"),
            Reply::text("Moved"),
            Reply::text("Back"),
        ]);
        ask(&home, from.model(), &[]).succeeds();
        ask(&home, to.model(), &["-c"]).succeeds();
        ask(&home, from.model(), &["-c"]).succeeds();

        let requests = server.requests();
        let (moved, back) = (&requests[2], &requests[4]);
        assert_eq!((moved.api, moved.images(), moved.tool_results().len()), (to, 1, 2), "{from:?}");
        assert!(moved.text().contains("Seen") && !moved.text().contains("Private thought"), "{from:?} to {to:?}");
        assert_eq!((back.api, back.tool_results().len()), (from, 3));
    }
}

#[test]
fn a_text_only_model_without_tools_can_take_over() {
    for api in Api::ALL {
        let (home, server) = set_up([read("dot.png").thinking("Look"), Reply::text("Seen"), Reply::text("Fine")]);
        ask(&home, api.model(), &["@dot.png"]).succeeds();
        ask(&home, &api.model().replace("/m", "/plain"), &["-c", "--no-tools"]).succeeds();

        let requests = server.requests();
        assert_eq!((requests[1].images(), requests[2].images()), (2, 0), "{api:?}");
        assert!(requests[2].text().contains("cannot see images") && requests[2].body.get("tools").is_none());
    }
}

#[test]
fn usage_counts_the_cache_and_is_priced() {
    for api in Api::ALL {
        let (home, server) = set_up([read("a.txt"), Reply::text("12345678").thinking("1234")]);
        ask(&home, api.model(), &[]).succeeds();

        let [first, second] = [0, 1].map(|index| server.requests()[index].tokens());
        let usage = &replies(&home)[1]["usage"];
        let (fresh, price) = if api == Api::Messages { ("cacheWrite", 3.75) } else { ("input", 3.0) };
        let counts = [fresh, "cacheRead", "output", "totalTokens"].map(|key| usage[key].as_u64().unwrap());
        assert_eq!(counts, [second - first, first, 3, second + 3], "{api:?}");
        let cost = ((second - first) as f64 * price + first as f64 * 0.3 + 3.0 * 15.0) / 1e6;
        assert!((usage["cost"]["total"].as_f64().unwrap() - cost).abs() < 1e-12, "{usage}");
    }
}

#[test]
fn a_cut_call_never_runs() {
    let half = || Reply::empty().raw_call("bash", r#"{"command": "touch part"#);
    for api in Api::ALL {
        let unfinished = Reply::call("bash", json!({"command": "touch part"})).cut();
        // Gemini sends arguments whole, so its output limit cannot leave half a call.
        let limited = (api != Api::Gemini).then(|| half().length());
        for first in [half(), half().cut(), unfinished].into_iter().chain(limited) {
            let (home, server) =
                set_up([first, Reply::call("bash", json!({"command": "touch part_full"})), Reply::text("Done")]);
            ask(&home, api.model(), &[]).succeeds();
            let made = ["part", "part_full"].map(|name| home.project.join(name).exists());
            assert_eq!((made, server.requests().len()), ([false, true], 3), "{api:?}");
        }
    }
}

#[test]
fn passing_faults_are_retried_visibly_with_the_same_request() {
    for api in Api::ALL {
        let limited = Reply::error(429, "Slow down").header("retry-after-ms", "7");
        let (home, server) = set_up([
            Reply::error(503, "Busy"),
            limited,
            Reply::text("Hal").cut(),
            Reply::empty(),
            Reply::text("Whole"),
        ]);
        let events = json_lines(&ask(&home, api.model(), &["--mode", "json"]).succeeds().stdout);

        let retries: Vec<_> = events.iter().filter(|event| event["type"] == "auto_retry_start").collect();
        assert_eq!((retries.len(), &retries[1]["delayMs"]), (4, &json!(7)), "{api:?}");
        assert!(server.requests().windows(2).all(|pair| pair[0].raw == pair[1].raw));
        let replies = replies(&home);
        assert_eq!((replies.len(), &replies[0]["content"][0]["text"]), (1, &json!("Whole")));
    }
}

#[test]
fn futile_retries_are_not_made_and_the_reason_is_given() {
    for (reply, tries, message) in [
        (Reply::error(429, "Come back later").header("retry-after", "14400"), 1, "a wait of 4h, over retry.maxDelayMs"),
        (Reply::error(402, "Insufficient Balance"), 1, "Insufficient Balance. Add credit"),
        (Reply::error(401, "Incorrect API key: test-key"), 1, "Incorrect API key: [key]. Check the provider's API key"),
        (Reply::error(503, "Gone").header("x-should-retry", "false"), 1, "HTTP 503: Gone"),
        (Reply::error(500, "Oops"), 11, "HTTP 500: Oops (tried 11 times)"),
        (Reply::empty(), 3, "empty reply"),
        (
            Reply::raw(200, "text/html", "<html><title>Hotel Wi-Fi</title></html>"),
            3,
            "a web page titled \"Hotel Wi-Fi\"",
        ),
        (Reply::raw(200, "application/json", r#"{"status": "ok"}"#), 3, "not a model's reply"),
    ] {
        let (home, server) = set_up(vec![reply; tries]);
        ask(&home, Api::Chat.model(), &[]).fails_with(message);
        assert_eq!(server.requests().len(), tries, "{message}");
    }
}

#[test]
fn a_server_that_is_not_running_is_named() {
    let (home, server) = set_up([]);
    // Bound but not listening: no server can take the port, and no client gets it as its own and so connects to itself.
    let held = tokio::net::TcpSocket::new_v4().unwrap();
    held.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (file, url) = (home.agent.join("models.yml"), format!("http://{}", held.local_addr().unwrap()));
    home.write(&file, home.read(&file).replace(&server.url(), &url));
    ask(&home, Api::Chat.model(), &[])
        .fails_with(&format!("Cannot connect to {url}"))
        .fails_with("(tried 3 times). Check that the server is running");
}

#[test]
fn a_stalled_reply_keeps_its_text_and_the_session_goes_on() {
    let (home, server) = set_up([Reply::text("So far").thinking("Unsigned").held(Gate::new()), Reply::text("Done")]);
    home.configure("retry: {enabled: false}\nproviders: {streamIdleTimeoutSeconds: 1}\n");
    ask(&home, Api::Messages.model(), &[]).fails_with("stalled");
    home.configure(QUICK_RETRIES);
    ask(&home, Api::Messages.model(), &["-c"]).succeeds();
    let sent = server.requests()[1].text();
    assert!(sent.contains("So far") && !sent.contains("Unsigned"), "{sent}");
}

#[test]
fn reasoning_bound_to_another_prefix_is_removed_once_and_for_all() {
    let (home, server) =
        set_up([Reply::text("One").thinking("Bound"), Reply::text("Two").thinking("Fresh"), Reply::text("Three")]);
    let model = Api::Messages.model();
    ask(&home, model, &["--system-prompt", "First"]).succeeds();
    ask(&home, model, &["-c", "--system-prompt", "Second"]).succeeds();
    ask(&home, model, &["-c", "--system-prompt", "Second"]).succeeds();

    assert_eq!(server.rejections().len(), 1);
    let last = server.requests().pop().unwrap().text();
    assert!(last.contains("One") && last.contains("Fresh") && !last.contains("Bound"), "{last}");
}

#[test]
fn a_rejected_image_costs_the_older_images_first() {
    for api in Api::ALL {
        let rejected = || Reply::error(400, "Could not process image");
        let (home, server) = set_up([read("dot.png"), rejected(), rejected(), Reply::text("Blind"), Reply::text("On")]);
        ask(&home, api.model(), &["@dot.png"]).succeeds();
        ask(&home, api.model(), &["-c"]).succeeds();
        assert_eq!(server.requests().iter().map(|request| request.images()).collect::<Vec<_>>(), [1, 2, 1, 0, 0]);
    }
}

#[test]
fn rejected_pairing_is_retold_as_text_and_a_repair_that_fails_is_not_kept() {
    for api in Api::ALL {
        let rejected = || Reply::error(400, "No tool output found for function call");
        let (home, server) = set_up([read("a.txt"), rejected(), rejected(), rejected(), Reply::text("Done")]);
        ask(&home, api.model(), &[]).fails_with("No tool output found");
        ask(&home, api.model(), &["-c"]).succeeds();

        let requests = server.requests();
        assert_eq!(requests.iter().map(|request| request.tool_results().len()).collect::<Vec<_>>(), [0, 1, 0, 1, 0]);
        assert!(requests[4].text().contains("alpha"));
    }
}

#[test]
fn a_cancellation_ends_the_wait_for_a_retry() {
    let (home, server) = set_up([Reply::error(429, "Later").header("retry-after", "200")]);
    assert_eq!(ask(&home, Api::Chat.model(), &["--max-time", "5"]).code, Some(1));
    assert_eq!((server.requests().len(), &replies(&home)[0]["stopReason"]), (1, &json!("aborted")));
}
