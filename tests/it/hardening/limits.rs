//! Input far past a stated limit, given to a process that the kernel holds to little memory and processor time.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::home::{Home, Run};
use crate::support::scripted;
use crate::support::server::Reply;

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
