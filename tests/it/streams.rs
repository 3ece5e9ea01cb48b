//! Standard streams that the launcher has made non-blocking, as Node does.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use crate::support::home::{Home, wait_until};
use crate::support::scripted;
use crate::support::server::Reply;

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
