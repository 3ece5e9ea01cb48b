//! A read that never returns, as on a network disk that has gone away.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::home::wait_until;
use crate::support::scripted;
use crate::support::server::Reply;

#[test]
fn a_stuck_search_does_not_keep_omp_from_exiting() {
    let (home, _server) = scripted([Reply::call("grep", json!({"pattern": "wick"}))]);
    let pipe = home.project.join(".gitignore");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut omp = home.command(&["-p", "go"]).stdin(Stdio::null()).spawn().unwrap();
    // This opens only once there is a reader, which then waits for as long as it stays open.
    let mut writer = None;
    wait_until("the search reads the pipe", || {
        writer = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&pipe).ok();
        writer.is_some()
    });
    // SAFETY: the process is our own child, which has not been waited for.
    assert_eq!(unsafe { libc::kill(omp.id() as i32, libc::SIGTERM) }, 0);
    wait_until("it exits", || omp.try_wait().unwrap().is_some());
    assert_eq!(omp.wait().unwrap().code(), Some(143));
    assert!(std::fs::read_to_string(&home.journals()[0]).unwrap().contains("Cancelled."));
}
