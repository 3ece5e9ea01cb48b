//! The lines of a program that drives omp.

use serde_json::{Value, json};

use super::capped;
use crate::support::pipe::{Pipe, assert_holds};
use crate::support::scripted;
use crate::support::server::Reply;

/// Sends a line of twice the memory that omp has, and returns the frame that refuses it before it ends.
fn flood(pipe: &mut Pipe, refusal: Value) -> String {
    let piece = vec![b'x'; 1 << 20];
    (0..2 * (super::MEMORY >> 20)).for_each(|_| pipe.write(&piece));
    let refusal = pipe.until(refusal);
    pipe.write("\n");
    format!("{:.1000}", refusal.to_string())
}

#[test]
fn rpc_skips_an_endless_line_and_keeps_its_own_within_a_frame() {
    let (home, _server) = scripted([Reply::text("word ".repeat(600_000))]);
    home.configure("compaction: {enabled: false}");
    let mut pipe = Pipe::of(&mut capped(&home, &["--mode", "rpc", "--model", "chat/m", "--no-title"]));
    let refusal = flood(&mut pipe, json!({"command": "parse", "success": false}));
    assert!(refusal.contains("64 MiB"), "{refusal}");

    pipe.send(json!({"type": "prompt", "message": "go"}));
    assert_holds(&pipe.until(json!({"type": "agent_end"})), json!({"truncated": true}));
    pipe.send(json!({"type": "get_messages"}));
    let refusal = pipe.until(json!({"command": "get_messages", "success": false}));
    assert!(refusal.to_string().contains("1 MiB"), "{refusal}");
    assert_eq!(pipe.close(), Some(0));
    assert!(pipe.seen.iter().all(|frame| frame.to_string().len() < 1 << 20));
}

#[test]
fn rpc_splits_no_frame_past_the_limit_of_protocol_2() {
    let (home, _server) = scripted([]);
    // JSON takes six bytes for each of these.
    let message = json!({"role": "user", "content": "\u{1}".repeat(12 << 20)});
    let lines = [json!({"type": "session", "id": "s"}), json!({"type": "message", "message": message})];
    home.write("long.jsonl", lines.map(|line| format!("{line}\n")).concat());
    let mut pipe = Pipe::of(&mut capped(&home, &["--mode", "rpc", "--model", "chat/m", "--resume", "long.jsonl"]));
    pipe.send(json!({"type": "negotiate_protocol", "protocolVersion": 2}));
    pipe.until(json!({"command": "negotiate_protocol", "success": true}));
    pipe.send(json!({"type": "get_messages"}));
    let refusal = pipe.until(json!({"command": "get_messages", "success": false}));
    assert!(refusal.to_string().contains("64 under protocol 2"), "{refusal}");
    assert_eq!(pipe.close(), Some(0));
}

#[test]
fn acp_skips_an_endless_line() {
    let (home, _server) = scripted([]);
    let mut pipe = Pipe::of(&mut capped(&home, &["acp"]));
    let refusal = flood(&mut pipe, json!({"error": {"code": -32700}}));
    assert!(refusal.contains("64 MiB"), "{refusal}");
    pipe.send(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}));
    pipe.until(json!({"id": 1, "result": {"protocolVersion": 1}}));
    assert_eq!(pipe.close(), Some(0));
}
