//! A read that never returns, as on a network disk that has gone away.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::home::wait_until;
use crate::support::scripted;
use crate::support::server::Reply;

#[test]
fn a_stuck_search_does_not_keep_omp_from_exiting() {
    let (home, _server) = scripted([Reply::call("grep", json!({"pattern": "wick", "path": "~/held"}))]);
    let path = home.write(home.root.join("held/a"), "wick");
    let file = File::open(&path).unwrap();
    // SAFETY: no memory is involved, and the file is open.
    let control = |command, value: i32| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
    // Whoever opens a leased file waits for the lease. With no owner, no signal tells us of that.
    wait_until("we have the lease", || control(libc::F_SETLEASE, libc::F_WRLCK) == 0);
    assert_eq!(control(libc::F_SETOWN, 0), 0);
    let mut omp = home.command(&["-p", "go"]).stdin(Stdio::null()).spawn().unwrap();
    wait_until("the search opens the file", || control(libc::F_GETLEASE, 0) != libc::F_WRLCK);
    // SAFETY: the process is our own child, which has not been waited for.
    assert_eq!(unsafe { libc::kill(omp.id() as i32, libc::SIGTERM) }, 0);
    wait_until("it exits", || omp.try_wait().unwrap().is_some());
    let is_still_held = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).is_err();
    assert!(is_still_held, "omp waited until the lease ran out");
    assert_eq!(omp.wait().unwrap().code(), Some(143));
    assert!(std::fs::read_to_string(&home.journals()[0]).unwrap().contains("Cancelled."));
}
