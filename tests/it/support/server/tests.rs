//! The server is only worth having if it refuses things, so each rule is shown a request of omp's with one fault in it.

use std::io::{Read, Write};

use super::*;

/// The last request of a run.
fn valid_request(server: &Server, api: Api) -> Request {
    let home = Home::new();
    server.install(&home);
    home.write("a.txt", "alpha");
    home.run(&["-p", "go", "--model", api.model()]).succeeds();
    server.requests().pop().unwrap()
}

fn post(server: &Server, request: &Request, body: &Value) {
    let headers = request.headers.iter().filter(|(name, _)| *name != "content-length");
    let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (mut socket, body) = (TcpStream::connect(server.address).unwrap(), body.to_string());
    write!(socket, "POST {} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", request.path, body.len()).unwrap();
    socket.read_to_end(&mut Vec::new()).unwrap();
}

/// Each fault replaces what a JSON pointer leads to, or removes it if the new value is null.
fn refuses(api: Api, faults: &[(&str, Value, &str)]) {
    let server = Server::new(|request| match request.tool_results().len() {
        0 => Reply::call("read", json!({"path": "a.txt"})).and_call("read", json!({"path": "b"})).thinking("Hm."),
        _ => Reply::text("done"),
    });
    let request = valid_request(&server, api);
    assert!(request.extends(&server.requests()[0]) && !server.requests()[0].extends(&request));
    assert!(request.tool_results()[0].contains("alpha") && request.tool_names().contains(&"read".into()));
    for (count, (pointer, value, complaint)) in faults.iter().enumerate() {
        let mut body = (*request.body).clone();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (body.pointer_mut(parent).expect(parent), key.parse::<usize>()) {
            (Value::Array(items), Ok(index)) if value.is_null() => drop(items.remove(index)),
            (parent, _) => parent[key] = value.clone(),
        }
        post(&server, &request, &body);
        let rejections = server.rejections();
        assert!(rejections.get(count).is_some_and(|text| text.contains(complaint)), "{pointer}: {rejections:#?}");
    }
}

#[test]
fn messages_is_strict() {
    refuses(
        Api::Messages,
        &[
            ("/extra", json!(1), "Extra inputs"),
            ("/system", json!("changed"), "bound to a different conversation"),
            ("/messages/1/content/0/thinking", json!("altered"), "Invalid `signature`"),
            ("/messages/1/content/1/id", json!("a|b"), "should match pattern"),
            ("/messages/2/content/1", Value::Null, "without `tool_result` blocks"),
            ("/messages/1/content/2", Value::Null, "unexpected `tool_use_id`"),
            ("/messages/0/content", json!(" "), "non-whitespace"),
            ("/thinking", json!({"type": "enabled", "budget_tokens": 9}), "1024"),
        ],
    );
}

#[test]
fn responses_is_strict() {
    refuses(
        Api::Responses,
        &[
            ("/extra", json!(1), "Unknown parameter"),
            ("/input/2", Value::Null, "without its required 'reasoning' item"),
            ("/input/2/encrypted_content", json!("partial"), "could not be verified"),
            ("/input/3/id", json!("call_1"), "begins with 'fc'"),
            ("/input/6", Value::Null, "No tool output found"),
            ("/tools/0/strict", Value::Null, "Invalid schema"),
        ],
    );
}

#[test]
fn chat_is_strict() {
    refuses(
        Api::Chat,
        &[
            ("/messages/4", Value::Null, "must be followed by tool messages"),
            ("/messages/2", Value::Null, "must be a response"),
            ("/messages/2/tool_calls/0/id", json!("a".repeat(41)), "maximum length 40"),
            ("/messages/1/content", json!([{"type": "image_url", "image_url": {"url": "x"}}]), "valid image"),
        ],
    );
}

#[test]
fn gemini_is_strict() {
    refuses(
        Api::Gemini,
        &[
            ("/extra", json!(1), "Unknown name"),
            ("/contents/2/parts/1", Value::Null, "number of function response parts"),
            (
                "/contents/1/parts",
                json!([{"functionCall": {"name": "read", "args": {}}}]),
                "missing a thought_signature",
            ),
            ("/contents/1/parts/0/thoughtSignature", json!("AAAA"), "Corrupted"),
            ("/contents/0/parts", json!([]), "must not be empty"),
        ],
    );
}

#[test]
fn a_request_past_the_window_is_refused() {
    for (api, complaint) in Api::ALL.into_iter().zip(["too long", "context window", "context length", "token count"]) {
        let request = valid_request(&Server::replying([Reply::text("ok")]), api);
        for (window, refusals) in [(request.tokens(), 0), (request.tokens() - 1, 1)] {
            let server = Server::replying([Reply::text("ok")]).with_window(window);
            post(&server, &request, &request.body);
            assert_eq!(server.rejections().iter().filter(|text| text.contains(complaint)).count(), refusals);
        }
    }
}
