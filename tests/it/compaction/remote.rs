//! Compaction on the provider's servers, and on a service of the user's.

use serde_json::json;

use super::*;

const SHORT_TAIL: &str = "keepRecentTokens: 100, enabled: false";

fn compacted(model: &str, settings: &str, tokens: usize, summarise: fn(&Request) -> Reply) -> (Home, Server) {
    let (home, server) =
        setup(&format!("compaction: {{{SHORT_TAIL}, {settings}}}"), 200_000, answering(tokens, summarise));
    add_to_providers(&home, "remoteCompaction: {enabled: true}");
    home.run(&["-p", "--model", model, "FIRST", "two", "/compact remote", "three"]).succeeds();
    (home, server)
}

#[test]
fn openai_compacts_in_either_form_and_gets_its_item_back() {
    for (streaming, path) in [(true, "/v1/responses"), (false, "/v1/responses/compact")] {
        let (home, server) =
            compacted("responses/m", &format!("remoteStreamingV2Enabled: {streaming}"), 1000, |_| Reply::text(NOTES));
        home.run(&["-p", "-c", "four"]).succeeds();
        let requests = server.requests();
        assert_eq!((&*requests[2].path, methods(&home)), (path, vec!["remote".into()]));
        assert!(requests[3].body["input"][1]["type"] == "compaction" && requests[4].extends(&requests[3]));
        assert!(requests[3].text().contains("FIRST") && !requests[3].text().contains("ANSWER-1"));
    }
}

#[test]
fn another_provider_gets_the_history_back_from_the_journal() {
    let (home, server) = compacted("responses/m", "", 1000, |_| Reply::text(NOTES));
    home.run(&["-p", "-c", "/model gemini/m", "four", "/model responses/m", "five"]).succeeds();
    let [.., other, issuer] = &turns(&server)[..] else { panic!() };
    assert!(other.text().contains("ANSWER-1") && !other.text().contains(NOTES));
    assert!(issuer.text().contains(NOTES) && !issuer.text().contains("ANSWER-1"));

    // So does a summary that is written later.
    home.run(&["-p", "-c", "/compact soft"]).succeeds();
    assert!(server.requests().pop().unwrap().text().contains("ANSWER-1"));
}

#[test]
fn anthropic_gets_its_signed_block_back_and_others_get_its_text() {
    let (home, server) = compacted("messages/m", "", 1000, |_| Reply::text(NOTES));
    let issuer = turns(&server).pop().unwrap();
    assert!(
        issuer.body["messages"][0]["content"][0]["type"] == "compaction" && issuer.text().matches(NOTES).count() == 1
    );
    home.run(&["-p", "-c", "--model", "chat/m", "four"]).succeeds();
    assert!(last_turn(&server).contains(NOTES) && !last_turn(&server).contains("ANSWER-1"));
}

#[test]
fn a_summary_that_its_provider_refuses_is_rebuilt_for_good() {
    let (home, _server) = compacted("responses/m", "", 1000, |_| Reply::text(NOTES));
    let path = &home.journals()[0];
    home.write(path, home.read(path).replace(NOTES, "EXPIRED"));
    let server = Server::new(|_| Reply::text("Fine."));
    server.install(&home);
    assert!(home.run(&["-p", "-c", "four"]).succeeds().stderr.contains("rebuilt from the journal"));
    home.run(&["-p", "-c", "five"]).succeeds();
    assert!(server.rejections().len() == 1 && last_turn(&server).contains("ANSWER-1"));
}

#[test]
fn each_form_falls_back_to_the_next() {
    let without_streaming = |request: &Request| {
        if request.path.ends_with("/compact") { Reply::text(NOTES) } else { Reply::error(400, "No") }
    };
    assert_eq!(methods(&compacted("responses/m", "", 1000, without_streaming).0), ["remote"]);
    let by_threshold = |request: &Request| {
        if request.body["compaction"].is_null() { Reply::text(NOTES) } else { Reply::error(400, "No") }
    };
    assert_eq!(methods(&compacted("messages/m", "", 60_000, by_threshold).0), ["remote"]);
    let only_soft =
        |request: &Request| if request.is_compaction() { Reply::error(404, "No") } else { Reply::text(NOTES) };
    assert_eq!(methods(&compacted("responses/m", "", 1000, only_soft).0), ["soft"]);
}

#[test]
fn a_service_of_the_users_writes_the_summary() {
    let service = Server::replying([]);
    service.route("POST /summarise", json!({"summary": "OWN-SERVICE"}));
    service.route("POST /api/chat/completions", json!({"choices": [{"message": {"content": "OWN-SERVICE"}}]}));
    for path in ["/summarise", "/api/chat/completions"] {
        let (home, server) =
            compacted("chat/m", &format!("remoteEndpoint: '{}{path}'", service.url()), 1000, |_| Reply::text(NOTES));
        assert!(methods(&home) == ["remote"] && last_turn(&server).contains("OWN-SERVICE"));
    }
}
