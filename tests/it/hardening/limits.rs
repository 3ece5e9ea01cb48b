//! Input far past a stated limit, given to a process that the kernel holds to little memory and processor time.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, Run};
use crate::support::scripted;
use crate::support::server::{Reply, Server};

const MEMORY: u64 = 1 << 30;
const PROCESSOR_SECONDS: u64 = 60;

fn capped(home: &Home, args: &[&str]) -> Command {
    let mut command = home.command(args);
    let cap = || {
        for (resource, most) in [(libc::RLIMIT_DATA, MEMORY), (libc::RLIMIT_CPU, PROCESSOR_SECONDS)] {
            // SAFETY: the limit outlives the call.
            if unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) } != 0 {
                return Err(std::io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: it only makes system calls.
    unsafe { command.pre_exec(cap) };
    command
}

fn run(home: &Home, args: &[&str]) -> Run {
    capped(home, args).output().unwrap().into()
}

/// A terabyte that takes no room.
fn vast(home: &Home, path: &str, start: impl AsRef<[u8]>) {
    File::options().append(true).open(home.write(path, start)).unwrap().set_len(1 << 40).unwrap();
}

#[test]
fn vast_files_of_the_users_are_refused_by_name() {
    let fatal = [".omp/config.yml", "../.omp/agent/config.yml", "../.omp/agent/models.yml"];
    let passed_over = [
        "AGENTS.md",
        ".omp/rules/a.md",
        ".omp/skills/a/SKILL.md",
        ".omp/agents/a.md",
        ".omp/commands/a.md",
        "../.omp/agent/mcp.json",
        "../.omp/agent/lsp.json",
        "../.omp/agent/tools/a.sh",
        "../.omp/agent/.env",
        ".mcp.json",
        ".omp/hooks/pre/all.sh",
    ];
    for path in fatal.iter().chain(&passed_over) {
        let (home, _server) = scripted([Reply::text("Done.")]);
        vast(&home, path, "");
        let run = run(&home, &["-p", "--no-title", "go"]);
        assert_eq!(run.code, Some(fatal.contains(path).into()), "{path}: {run:?}");
        assert!(run.stderr.contains(path.rsplit('/').next().unwrap()), "{path}: {run:?}");
    }
}

#[test]
fn endless_input_is_refused() {
    let (home, _server) = scripted([]);
    vast(&home, "vast.jsonl", "");
    run(&home, &["-p", "@vast.jsonl", "go"]).fails_with("64 MiB");
    run(&home, &["-p", "--resume", "vast.jsonl", "go"]).fails_with("256 MiB");
    run(&home, &["-p", "--system-prompt", "vast.jsonl", "go"]).fails_with("16 MiB");
    let zeros = File::open("/dev/zero").unwrap();
    Run::from(capped(&home, &["-p", "go"]).stdin(zeros).output().unwrap()).fails_with("64 MiB");

    let (home, _server) = scripted([Reply::raw(200, "text/event-stream", vec![b'x'; 40 << 20])]);
    run(&home, &["-p", "go"]).fails_with("over 32 MB");
}

#[test]
fn the_tools_refuse_what_is_past_their_limits() {
    let home = Home::new();
    home.configure("tools: {artifactMaxMegabytes: 1}");
    let text = "text\n".repeat(4000);
    for name in ["a.txt", "a.py", "a.ipynb"] {
        vast(&home, name, &text);
    }
    vast(&home, "a.pdf", "%PDF-1.4\n");
    vast(&home, "a.png", crate::support::png(1, 1));
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(&[b'x'; 1 << 20]).unwrap();
    home.write("a.gz", member.finish().unwrap().repeat(4000));
    let mut agent = Driver::of(&home, &mut capped(&home, &["-p", "--no-title", "go"]));
    agent.does("edit", json!({"input": "[a.txt#0000]\nPUT 1.=1:\n+x"}), "16 MiB");
    agent.does("read", json!({"path": "a.txt:1-3"}), "of at least 4001");
    agent.does("read", json!({"path": "a.pdf"}), "64 MiB");
    agent.does("read", json!({"path": "a.png"}), "MiB");
    agent.does("read", json!({"path": "a.gz"}), "64 MiB");
    agent.does("read", json!({"path": "a.ipynb"}), "1:text");
    agent.does("read", json!({"path": "/dev/zero"}), "regular file");
    agent.does("ast_grep", json!({"pat": "text", "path": "a.py"}), "4 MiB");
    agent.does("grep", json!({"pattern": "((a{999}){999}){999}", "path": "."}), "limit");
    agent.does("bash", json!({"command": "yes", "timeout": 1}), "timed out");
}

#[test]
fn arguments_and_archives_past_their_limits_are_refused() {
    let home = Home::new();
    home.write("a.py", "one = 1\n");
    let entry = |number: usize, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path(number.to_string()).unwrap();
        header.set_size(size);
        header.set_cksum();
        *header.as_bytes()
    };
    home.write("many.tar", (0..200_001).flat_map(|number| entry(number, 0)).collect::<Vec<_>>());
    vast(&home, "vast.tar", entry(0, 1 << 39));
    let paths = Vec::from_iter((0..5000).map(|number| number.to_string())).join(";");
    let mut agent = Driver::of(&home, &mut capped(&home, &["-p", "--no-title", "go"]));
    agent.does("read", json!({"path": "many.tar"}), "200000 entries");
    agent.does("read", json!({"path": "vast.tar"}), "256 MiB");
    agent.does("read", json!({"path": format!("a.py{}", ":raw".repeat(20_000))}), "Cannot open");
    agent.does("grep", json!({"pattern": "one", "path": "a.py;".repeat(5000)}), "[a.py#");
    agent.does("grep", json!({"pattern": "one", "path": paths}), "at most 1000 paths");
    agent.does("glob", json!({"path": paths}), "at most 1000 paths");
    agent.does("ast_grep", json!({"pat": "(".repeat(50_000), "path": "a.py"}), "4000 bytes");
}

#[test]
fn settings_that_nest_or_multiply_are_refused() {
    let level = |level| format!("k{}: &k{0} [{}]\n", level + 1, format!("*k{level},").repeat(9));
    let multiplying = String::from("k0: &k0 text\n") + &(0..30).map(level).collect::<String>();
    for (yaml, reason) in [(format!("a: {}", "[".repeat(100_000)), "128 deep"), (multiplying, "limit")] {
        let (home, _server) = scripted([]);
        home.write(".omp/config.yml", yaml);
        run(&home, &["-p", "go"]).fails_with(reason);
    }
}

#[test]
fn programs_that_flood_us_are_cut_off() {
    let home = Home::new();
    let server = |script: &str, kind: &str| json!({"command": "sh", "args": ["-c", script], "fileTypes": [kind], "rootMarkers": ["a.endless"]});
    let (endless, boastful) = ("cat /dev/zero", r"printf 'Content-Length: 99999999999999\r\n\r\n'; sleep 600");
    let servers = json!({"endless": server(endless, ".endless"), "boastful": server(boastful, ".boastful")});
    home.write(home.agent.join("lsp.json"), json!({"servers": servers}).to_string());
    home.write(home.agent.join("dap.json"), json!({"adapters": servers}).to_string());
    home.write("../.omp/agent/hooks/pre/glob.sh", endless);
    for name in ["a.endless", "a.boastful"] {
        home.write(name, "text\n");
    }
    let mut agent = Driver::of(&home, &mut capped(&home, &["-p", "--no-title", "go"]));
    for (file, reason) in [("a.endless", "no message in it"), ("a.boastful", "64 MiB")] {
        agent.does("lsp", json!({"action": "symbols", "file": file}), reason);
        agent.does("debug", json!({"action": "launch", "program": file}), reason);
    }
    agent.does("glob", json!({"path": "*"}), "32 MiB");

    let (home, _server) = scripted([Reply::text("Done.")]);
    crate::mcp::install(&home, json!({"endless": {"command": "cat", "args": ["/dev/zero"]}}));
    let run = run(&home, &["-p", "--no-title", "go"]).succeeds();
    assert!(run.stderr.contains("endless") && run.stderr.contains("16 MiB"), "{run:?}");

    let (home, _server) = scripted([]);
    let models = home.agent.join("models.yml");
    home.write(&models, home.read(&models).replace("test-key", "\"!yes\""));
    self::run(&home, &["-p", "--model", "chat/m", "go"]).fails_with("16000 bytes");
}

#[test]
fn pages_past_their_limits_are_refused() {
    let (home, site) = (Home::new(), Server::replying([]));
    site.route("GET /v1/long", "x".repeat(20 << 20).into());
    let mut agent = Driver::of(&home, &mut capped(&home, &["-p", "--no-title", "go"]));
    agent.does("read", json!({"path": format!("{}/v1/long", site.url())}), "10 MiB");
}
