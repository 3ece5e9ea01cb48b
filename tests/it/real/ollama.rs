//! Ollama with the tiny model of the llama.cpp tests, whose largest window is 8,192 tokens.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::component;
use crate::support::home::{Home, Run, json_lines, wait_until};

const MODELFILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/local-model/Modelfile");
const PLAIN: [&str; 3] = ["--no-tools", "--system-prompt", "Be brief."];

struct Ollama {
    process: Child,
    address: SocketAddr,
    home: Home,
}

impl Ollama {
    /// `window` is the server's own `OLLAMA_CONTEXT_LENGTH`.
    fn start(window: u64) -> Self {
        let home = Home::new();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let ollama = |args: &[&str]| {
            let mut command = Command::new(component("ollama").join("bin/ollama"));
            command.args(args).current_dir(&home.project).env_clear().env("HOME", &home.root);
            command.env("OLLAMA_HOST", address.to_string()).env("OLLAMA_NO_CLOUD", "1");
            command.env("OLLAMA_CONTEXT_LENGTH", window.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let weights = component("llama").join("model.gguf");
        home.write("Modelfile", format!("FROM {}\n{}", weights.display(), home.read(MODELFILE)));
        let mut create = ollama(&["create", "tiny"]);
        let process = ollama(&["serve"]).spawn().unwrap();
        let server = Self { process, address, home };
        wait_until("Ollama listens", || TcpStream::connect(address).is_ok());
        assert!(create.status().unwrap().success());
        server
    }

    fn ask(&self, variables: &[(&str, &str)], args: &[&str]) -> Run {
        let mut command = self.home.command(&[&["--model", "ollama/tiny", "--max-time", "5m"], args].concat());
        command.env("OLLAMA_BASE_URL", format!("http://{}", self.address)).envs(variables.iter().copied());
        command.output().unwrap().into()
    }
}

impl Drop for Ollama {
    /// The model runs in a child, which the server ends only if it is itself asked to end.
    fn drop(&mut self) {
        Command::new("kill").arg(self.process.id().to_string()).status().unwrap();
        self.process.wait().unwrap();
    }
}

/// About 700 tokens, in fewer bytes than omp's estimate would take for so many.
fn dense_prompt() -> String {
    format!("{} Say hello.", "7".repeat(700))
}

fn messages(run: &Run) -> Vec<Value> {
    json_lines(&run.stdout).last().unwrap()["messages"].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs Ollama; run tests/real"]
fn a_small_default_window_is_raised_and_the_whole_prompt_is_read() {
    let ollama = Ollama::start(512);
    let run = ollama.ask(&[], &[&PLAIN[..], &["--mode", "json", &dense_prompt()]].concat()).succeeds();
    assert!(messages(&run)[1]["usage"]["input"].as_u64() > Some(700), "{run:#?}");
    assert_eq!(run.stderr, "");
}

#[test]
#[ignore = "needs Ollama; run tests/real"]
fn the_servers_own_larger_window_is_kept() {
    let ollama = Ollama::start(6144);
    let run = ollama.ask(&[], &[&PLAIN[..], &["-p", "Say hello."]].concat()).succeeds();
    assert!(run.stderr.contains("The window of ollama/tiny:latest is 6"), "{run:#?}");
}

#[test]
#[ignore = "needs Ollama; run tests/real"]
fn a_prompt_that_does_not_fit_is_never_cut_unseen() {
    let ollama = Ollama::start(4096);
    let small = [("OLLAMA_CONTEXT_LENGTH", "512")];
    let told = ollama.ask(&small, &[&PLAIN[..], &["-p", &dense_prompt()]].concat()).succeeds().stderr;
    assert!(told.contains("part of it was set aside") && told.contains("OLLAMA_CONTEXT_LENGTH"), "{told}");
    ollama.ask(&small, &["-p", "Say hello."]).fails_with("OLLAMA_CONTEXT_LENGTH");
}

#[test]
#[ignore = "needs Ollama; run tests/real"]
fn a_call_runs_and_the_server_takes_its_result() {
    let ollama = Ollama::start(4096);
    let parameters = "{type: object, properties: {path: {type: string}}, required: [path]}";
    let tool = format!("# description: Read a file.\n# parameters: {parameters}\necho The lamp is green.\n");
    ollama.home.write(ollama.home.agent.join("tools/read_file.sh"), tool);
    let flags = ["--mode", "json", "--tools", "read_file", "--system-prompt", "Use the tools.", "Read the file a.txt."];
    let messages = messages(&ollama.ask(&[], &flags).succeeds());

    assert!(messages[2]["content"].to_string().contains("The lamp is green."), "{messages:#?}");
    assert!(messages[3]["usage"]["input"].as_u64() > messages[1]["usage"]["input"].as_u64(), "{messages:#?}");
}
