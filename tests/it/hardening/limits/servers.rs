//! Servers that say too much.

use std::io::{self, Write};
use std::net::TcpListener;

use serde_json::json;
use tokio_tungstenite::tungstenite;

use super::{agent, run};
use crate::formats::page;
use crate::support::home::Home;
use crate::support::scripted;
use crate::support::server::{Reply, Server, http};

/// The address of a server that answers every request with `head`, and then with `body` for ever.
fn endless(head: &'static str, body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let flood = move |mut socket| -> io::Result<()> {
        http::read(&socket)?;
        write!(socket, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n")?;
        let body = body.repeat(1 << 16);
        loop {
            socket.write_all(body.as_bytes())?;
        }
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(flood(socket))));
    url
}

#[test]
fn pages_past_their_limits_are_refused() {
    let (home, site) = (Home::new(), Server::replying([]));
    site.route("GET /v1/long", "x".repeat(20 << 20).into());
    let mut agent = agent(&home);
    agent.does("read", json!({"path": format!("{}/v1/long", site.url())}), "10 MiB");
    agent.does("read", json!({"path": endless("200 OK", "x")}), "10 MiB");
    agent.does("read", json!({"path": endless("302 Found\r\nlocation: /again", "x")}), "redirect");
    for tag in ["<div>", "<b>", "<table><td>"] {
        agent.does("read", json!({"path": page(tag.repeat((9 << 20) / tag.len()))}), "512");
    }
    // Each paragraph reopens every tag that was left open.
    let open: String = (0..400).map(|number| format!("<b id={number}>")).collect();
    agent.does(
        "read",
        json!({"path": page(format!("{}<p>{open}{}", " ".repeat(10_000), "<p>x".repeat(1 << 20)))}),
        "1 GiB",
    );
}

#[test]
fn a_search_is_bounded_in_both_directions() {
    let (home, wordy) = (Home::new(), Server::replying([]));
    let source =
        |number| json!({"title": "Lamp", "url": format!("https://docs.example/{number}"), "content": "x".repeat(5000)});
    wordy
        .route("POST /search", json!({"answer": "y".repeat(1 << 20), "results": Vec::from_iter((0..500).map(source))}));
    let variables = format!(
        "EXA_API_KEY=key\nEXA_BASE_URL={}\nTAVILY_API_KEY=key\nTAVILY_BASE_URL={}\n",
        endless("200 OK", "["),
        wordy.url()
    );
    home.write(home.agent.join(".env"), variables);
    let mut agent = agent(&home);
    agent.does("web_search", json!({"query": "lamp ".repeat(10_000)}), "2000 characters");
    let found = agent.does("web_search", json!({"query": "lamp", "limit": 1000}), "its reply is over 4 MiB");
    assert!(found.contains("[20]") && !found.contains("[21]"), "{found}");
    for (letter, most) in [("x", 400), ("y", 2000)] {
        assert!(found.contains(&letter.repeat(most - 10)) && !found.contains(&letter.repeat(most + 1)), "{found}");
    }
}

#[test]
fn an_endless_list_of_models_is_refused() {
    let home = Home::new();
    let provider = json!({"baseUrl": endless("200 OK", "["), "discovery": {"type": "ollama", "timeoutMs": 60_000}});
    home.write(home.agent.join("models.yml"), json!({"providers": {"ollama": provider}}).to_string());
    run(&home, &["-p", "--model", "ollama/qwen3", "go"]).fails_with("16 MiB");
}

#[test]
fn an_attached_browser_that_floods_us_is_left() {
    let (home, listener) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    home.configure(&format!("browser: {{cdpUrl: 'ws://{}'}}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept()?.0).unwrap().into_inner();
        socket.write_all(&[&[0x81, 127][..], &(1u64 << 40).to_be_bytes()].concat())?;
        io::copy(&mut socket, &mut io::sink())
    });
    agent(&home).does("browser", json!({"action": "tabs"}), "256 MiB");

    home.configure(&format!("browser: {{cdpUrl: '{}'}}", endless("200 OK", "[")));
    agent(&home).does("browser", json!({"action": "tabs"}), "1 MiB");
}

#[test]
fn remote_mcp_servers_whose_message_never_ends_are_left() {
    let (home, _server) = scripted([Reply::text("Done.")]);
    let (body, events) = ("200 OK\r\ncontent-type: application/json", "200 OK\r\ncontent-type: text/event-stream");
    let server = |kind, head| json!({"type": kind, "url": endless(head, "x")});
    crate::mcp::install(
        &home,
        json!({"a": server("http", body), "b": server("sse", events), "c": server("http", events)}),
    );
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    // The SDK does not tell why it has ended a stream.
    crate::mcp::says(&run.stderr, &["16777216 bytes", "32 MiB", "c is not connected: it closed the connection"]);
}
