//! Whether something listens on a TCP port.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

const CONNECT_LIMIT: Duration = Duration::from_millis(200);
const LISTEN_STATE: &str = "0A";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listener {
    /// One of the given processes, or the system does not tell.
    Own,
    Other,
}

/// Looks in the network of these processes, which in the sandbox is not ours. This blocks.
///
/// Linux lists its sockets, so no connection is made, which a debugger or `nc -l` would take for its one client.
pub fn listener(port: u16, pids: &[u32]) -> Option<Listener> {
    if !cfg!(target_os = "linux") {
        let hosts = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        let answers = |host| TcpStream::connect_timeout(&(host, port).into(), CONNECT_LIMIT).is_ok();
        return hosts.into_iter().any(answers).then_some(Listener::Own);
    }
    let sockets = pids.iter().find_map(|pid| listening_sockets(*pid, port))?;
    let descriptors = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd"))).flatten().flatten();
    let mut targets = descriptors.flat_map(|descriptor| fs::read_link(descriptor.path()));
    match targets.any(|target| sockets.contains(&target)) {
        true => Some(Listener::Own),
        false => (!sockets.is_empty()).then_some(Listener::Other),
    }
}

/// By the names that they have among a process's descriptors. `None` if the process has ended.
fn listening_sockets(pid: u32, port: u16) -> Option<BTreeSet<PathBuf>> {
    let mut rows = fs::read_to_string(format!("/proc/{pid}/net/tcp")).ok()?;
    rows.extend(fs::read_to_string(format!("/proc/{pid}/net/tcp6")));
    let address_end = format!(":{port:04X}");
    let socket = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, _, LISTEN_STATE, _, _, _, _, _, inode, ..] if address.ends_with(&address_end) => {
            Some(format!("socket:[{inode}]").into())
        }
        _ => None,
    };
    Some(rows.lines().filter_map(socket).collect())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_listener_is_found_without_being_called() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let port = server.local_addr().unwrap().port();
        assert_eq!(listener(port, &[std::process::id()]), Some(Listener::Own));
        assert_eq!(listener(port, &[std::os::unix::process::parent_id()]), Some(Listener::Other));
        assert_eq!(listener(0, &[std::process::id()]), None);
        assert!(server.accept().is_err());
    }
}
