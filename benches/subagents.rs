//! 64 subagents against a model that takes a second for each reply: `cargo bench --bench subagents`. It needs GNU time.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

const CHILDREN: usize = 64;
const LATENCY: Duration = Duration::from_secs(1);
/// In a row: the parent's two, and between them each child's two.
const REPLIES: u32 = 4;
const RUNS: usize = 5;

fn answer(mut stream: TcpStream) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body).unwrap();
    let call = |name: &str, arguments: Value| json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": name, "arguments": arguments.to_string()}}]});
    let delta = match (body.contains("working for Main"), body.contains(r#""role":"tool""#)) {
        (false, false) => call("task", json!({"tasks": vec![json!({"task": "Read it."}); CHILDREN]})),
        (true, false) => call("read", json!({"path": "a.txt"})),
        (true, true) => call("yield", json!({"data": "It is dim."})),
        (false, true) => json!({"content": body.matches("It is dim.").count().to_string()}),
    };
    thread::sleep(LATENCY);
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]});
    write!(stream, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n").unwrap();
}

fn main() {
    let (listener, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let (agent, address) = (home.path().join(".omp/agent"), listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| answer(stream)))));
    fs::create_dir_all(&agent).unwrap();
    let provider = json!({"baseUrl": format!("http://{address}/v1"), "api": "openai-completions", "apiKey": "none", "models": [{"id": "m"}]});
    fs::write(agent.join("models.yml"), json!({"providers": {"bench": provider}}).to_string()).unwrap();
    fs::write(agent.join("config.yml"), format!("task: {{maxConcurrency: {CHILDREN}}}")).unwrap();
    fs::write(
        home.path().join("a.txt"),
        "Keep the lamp trimmed, and write the level of the oil in the ledger.\n".repeat(300),
    )
    .unwrap();

    let run = |_| {
        let (mut command, started) = (Command::new("/usr/bin/time"), Instant::now());
        command.args(["-f", "%M", env!("CARGO_BIN_EXE_omp"), "-p", "--model", "bench/m", "go"]).current_dir(&home);
        let output = command.env_clear().env("HOME", home.path()).stdin(Stdio::null()).output().unwrap();
        assert_eq!(output.stdout, format!("{CHILDREN}\n").as_bytes(), "{output:?}");
        (started.elapsed(), String::from_utf8(output.stderr).unwrap().trim().parse::<f64>().unwrap() / 1024.0)
    };
    let mut runs: Vec<_> = (0..RUNS).map(run).collect();
    runs.sort_by_key(|(time, _)| *time);
    let (time, peak) = (runs[RUNS / 2].0, runs.iter().map(|(_, megabytes)| *megabytes).fold(0.0, f64::max));
    println!(
        "median of {RUNS}: {time:.2?}, {:.2}x the model's own time; at most {peak:.1} MB",
        time.div_duration_f64(LATENCY * REPLIES)
    );
}
