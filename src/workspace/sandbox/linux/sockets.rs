//! The seccomp filter, which says what kinds of socket a command may make.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule};

/// On x86-64, each call has a second number with this bit set.
const X32: i64 = 0x4000_0000;
const SOCKET_TYPE: u64 = 0xf;

pub(super) fn filter(may_use_unix: bool, may_use_ip: bool) -> Result<BpfProgram> {
    let argument = |index, test, value: i32| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64);
    let ip = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().filter(|_| may_use_ip);
    let allowed = ip.chain(may_use_unix.then_some(libc::AF_UNIX)).chain([libc::AF_UNSPEC]);
    let other_family = SeccompRule::new(allowed.map(|family| argument(0, Ne, family)).collect::<Result<_, _>>()?)?;
    // A ring would make sockets unseen.
    let mut denied = BTreeMap::from([(libc::SYS_socket, vec![other_family]), (libc::SYS_io_uring_setup, Vec::new())]);
    if !may_use_unix {
        // Either half of such a pair can send to any address.
        let of_type = |kind| SeccompRule::new(vec![argument(1, MaskedEq(SOCKET_TYPE), kind)?]);
        denied.insert(libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);
    }
    if cfg!(target_arch = "x86_64") {
        denied.extend(denied.clone().into_iter().map(|(number, rules)| (number | X32, rules)));
    }
    let processor = std::env::consts::ARCH.try_into().context("there is no seccomp filter for this processor")?;
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    Ok(SeccompFilter::new(denied, SeccompAction::Allow, refusal, processor)?.try_into()?)
}
