//! Standard streams that nobody reads, or that the launcher has made non-blocking, as Node does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::home::{Home, Run, wait_until};
use crate::support::server::Reply;
use crate::support::{bash, scripted};

/// With our end of its stdin and stdout, once it has had time to find nothing there.
fn start(home: &Home, args: &[&str]) -> (Child, UnixStream) {
    let (ours, its) = UnixStream::pair().unwrap();
    its.set_nonblocking(true).unwrap();
    ours.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let omp = home.command(args).stdin(OwnedFd::from(its.try_clone().unwrap())).stdout(OwnedFd::from(its)).spawn();
    std::thread::sleep(Duration::from_millis(500));
    (omp.unwrap(), ours)
}

#[test]
fn late_input_is_awaited_and_a_long_answer_arrives_whole() {
    let answer = "wick ".repeat(100_000) + "END";
    for (args, input) in [
        (&["-p", "-"][..], "go\n"),
        (&["-p", "--mode", "json", "-"], "go\n"),
        (&["--mode", "rpc"], "{\"type\": \"prompt\", \"message\": \"go\"}\n"),
    ] {
        let (home, server) = scripted([Reply::text(&answer).chunked(1 << 20)]);
        let (mut omp, mut stream) = start(&home, args);
        stream.write_all(input.as_bytes()).unwrap();
        if args[0] == "-p" {
            stream.shutdown(Shutdown::Write).unwrap();
        }
        wait_until("the request", || !server.requests().is_empty());
        // Lets the buffer fill.
        std::thread::sleep(Duration::from_millis(500));
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains(&answer)), "{args:?}");
        stream.shutdown(Shutdown::Write).unwrap();
        lines.for_each(drop);
        assert!(omp.wait().unwrap().success(), "{args:?}");
    }
}

#[test]
fn input_that_comes_after_stdin_was_left_out_stops_the_run() {
    let (home, _server) = scripted([bash("touch began; sleep 600"), Reply::text("Looks good")]);
    let (mut ours, its) = UnixStream::pair().unwrap();
    let omp = home.command(&["-p", "Review this"]).stdin(OwnedFd::from(its)).spawn().unwrap();
    wait_until("the command", || home.project.join("began").exists());
    ours.write_all(b"THE-DIFF").unwrap();
    let run = Run::from(omp.wait_with_output().unwrap()).fails_with("Input came on stdin after the prompt had gone");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_stdin_that_was_left_out_may_close_during_the_run() {
    let (home, _server) = scripted([bash("touch began; until [ -e closed ]; do sleep 0.1; done"), Reply::text("Lit")]);
    let (mut ours, its) = UnixStream::pair().unwrap();
    let omp = home.command(&["-p", "go"]).stdin(OwnedFd::from(its)).spawn().unwrap();
    wait_until("the command", || home.project.join("began").exists());
    ours.write_all(b"\n").unwrap();
    drop(ours);
    home.write("closed", "");
    assert_eq!(Run::from(omp.wait_with_output().unwrap()).succeeds().stdout, "Lit\n");
}

#[test]
fn a_signal_is_heeded_while_nobody_reads() {
    let answer = "wick ".repeat(100_000) + "END";
    for args in [&["-p", "go"][..], &["-p", "--mode", "json", "go"], &["--mode", "rpc"]] {
        let (home, _server) = scripted([Reply::text(&answer).chunked(1 << 20)]);
        let is_rpc = args[0] != "-p";
        let mut omp = home.command(args).stdin(if is_rpc { Stdio::piped() } else { Stdio::null() }).spawn().unwrap();
        if let Some(stdin) = &mut omp.stdin {
            writeln!(stdin, r#"{{"type": "prompt", "message": "go"}}"#).unwrap();
        }
        omp.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let has_answer = |path| std::fs::read(path).unwrap().windows(12).any(|text| text == b"\"stopReason\"");
        wait_until("the answer is stored", || home.journals().into_iter().any(has_answer));
        // SAFETY: the process is our own child, which has not been waited for.
        assert_eq!(unsafe { libc::kill(omp.id() as i32, libc::SIGTERM) }, 0);
        wait_until("it exits", || omp.try_wait().unwrap().is_some());
        assert_eq!(omp.wait().unwrap().code(), Some(143), "{args:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_subcommand_forgives_a_closed_stdout_and_reports_a_full_one() {
    let (home, _server) = scripted([Reply::text("Lit.")]);
    home.run(&["-p", "go"]).succeeds();
    let export = format!("--export {}", home.journals()[0].display());
    for line in ["--version", "config", "context", "gc", "licences", "mcp", "models", "plugin", "trust", &export] {
        let run = |stdout: Stdio| {
            crate::support::home::Run::from(
                home.command(&Vec::from_iter(line.split(' '))).stdout(stdout).output().unwrap(),
            )
        };
        let (closed, _peer) = UnixStream::pair().unwrap();
        closed.shutdown(Shutdown::Write).unwrap();
        run(OwnedFd::from(closed).into()).succeeds();
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        run(full.into()).fails_with("Cannot write to stdout: No space left");
    }
}
