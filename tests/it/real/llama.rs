//! llama.cpp with a tiny model, which proves the protocols and nothing about judgement.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::component;
use crate::support::home::{Home, Run, json_lines, wait_until};

struct Llama {
    process: Child,
    url: String,
}

impl Llama {
    fn start(flags: &[&str]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut serve = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/local-model/serve"));
        serve.arg(component("llama")).arg(address.port().to_string()).args(flags);
        let process = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let llama = Self { process, url: format!("http://{address}") };
        wait_until("llama.cpp is ready", || {
            let mut answer = String::new();
            let asked = TcpStream::connect(address).and_then(|mut socket| {
                socket.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
                socket.read_to_string(&mut answer)
            });
            asked.is_ok() && answer.contains(" 200 ")
        });
        llama
    }

    fn install(&self, home: &Home, api: &str, window: u64) {
        let models = format!("[{{id: smollm2, contextWindow: {window}, maxTokens: 64}}]");
        let provider = format!("{{baseUrl: '{}/v1', api: {api}, auth: none, models: {models}}}", self.url);
        home.write(home.agent.join("models.yml"), format!("providers:\n  tiny: {provider}\n"));
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
#[ignore = "needs llama.cpp; run tests/real"]
fn a_streamed_call_runs_and_the_server_takes_its_result() {
    let llama = Llama::start(&[]);
    for api in ["openai-completions", "openai-responses", "anthropic-messages"] {
        let home = Home::new();
        llama.install(&home, api, 8192);
        home.write("a.txt", "The lamp is green.\n");
        // The server holds the model to this schema. Left to itself, so small a model makes up a folder.
        let parameters = "{type: object, properties: {path: {type: string, enum: [a.txt]}}, required: [path]}";
        let tool = format!("# description: Read a file.\n# parameters: {parameters}\ncat \"$OMP_ARG_PATH\"\n");
        home.write(home.agent.join("tools/read_file.sh"), tool);
        let flags = ["--mode", "json", "--tools", "read_file", "--system-prompt", "Use the tools.", "--max-time", "5m"];
        let events = json_lines(&home.run(&[&flags[..], &["Read the file a.txt."]].concat()).succeeds().stdout);

        assert!(events.iter().any(|event| event["assistantMessageEvent"]["type"] == "toolcall_delta"), "{api}");
        let messages = events.last().unwrap()["messages"].as_array().unwrap();
        assert!(messages[2]["content"].to_string().contains("The lamp is green."), "{api}: {messages:#?}");
        let prompt_tokens = |n: usize| ["input", "cacheRead"].map(|part| messages[n]["usage"][part].as_u64().unwrap());
        assert!(prompt_tokens(3).iter().sum::<u64>() > prompt_tokens(1).iter().sum(), "{api}: {messages:#?}");
    }
}

#[test]
#[ignore = "needs llama.cpp; run tests/real"]
fn a_session_recovers_from_a_real_overflow() {
    // Left to itself, so small a model repeats itself up to the output limit, and an answer that stays cut is a failure.
    let one_short_line = "root ::= [a-zA-Z ]{1,40} \".\"";
    let (llama, home) = (Llama::start(&["--ctx-size", "1024", "--grammar", one_short_line]), Home::new());
    llama.install(&home, "openai-completions", 100_000);
    let said = |n| format!("Note {n}. {}", "The keeper trims the wick and fills the lamp. ".repeat(25));
    let prompts = ["Never touch ledger.sql.".into(), said(1), said(2), said(3), said(4), "Say hello.".into()];
    let flags = ["--mode", "json", "--no-tools", "--system-prompt", "Be brief.", "--max-time", "10m"];
    let run = home.run(&[&flags[..], &prompts.each_ref().map(String::as_str)].concat()).succeeds();

    let events = json_lines(&run.stdout);
    assert!(events.iter().any(|event| event["reason"] == "overflow"), "{run:#?}");
    assert!(run.stderr.contains("The window of tiny/smollm2 is 1K tokens"), "{}", run.stderr);
    assert!(
        events.last().unwrap()["messages"].as_array().unwrap().last().unwrap()["usage"]["output"].as_u64() > Some(0)
    );
    let summary = home.entries().into_iter().rfind(|entry| entry["type"] == "compaction").expect("a compaction");
    assert!(summary["summary"].as_str().unwrap().contains("Never touch ledger.sql."));
}

#[test]
#[ignore = "needs llama.cpp; run tests/real"]
fn a_running_server_is_found_with_its_real_window() {
    let (llama, home) = (Llama::start(&["--ctx-size", "2048"]), Home::new());
    let listing = home.command(&["models", "--json"]).env("LLAMA_CPP_BASE_URL", &llama.url).output().unwrap();
    let listing = Run::from(listing).succeeds().stdout;
    assert!(listing.contains("smollm2") && listing.contains("2048"), "{listing}");
}

#[test]
#[ignore = "needs llama.cpp; run tests/real"]
fn the_doctor_makes_a_real_round_trip() {
    let llama = Llama::start(&[]);
    for api in ["openai-completions", "openai-responses", "anthropic-messages"] {
        let home = Home::new();
        llama.install(&home, api, 8192);
        let report = home.run(&["doctor", "--live"]).stdout;
        // The cache is reported only once the call has come and the server has taken its result.
        for row in ["ok       tiny/smollm2 streaming: first token", "ok       tiny/smollm2 cache: the follow-up read"] {
            assert!(report.contains(row), "{api}: {report}");
        }
    }
}
