//! Systems that give omp less: each is this one, with some calls or rights taken away.

use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;
use crate::support::home::Run;

fn without(call: i64, mut command: Command) -> Command {
    let (refusal, processor) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new([(call, vec![])].into(), SeccompAction::Allow, refusal, processor).unwrap();
    let filter: BpfProgram = filter.try_into().unwrap();
    // SAFETY: it makes only system calls.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error()))
    };
    command
}

fn run(mut command: Command) -> Run {
    command.output().unwrap().into()
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn without_namespaces_landlock_and_seccomp_hold_alone_and_the_rest_is_refused() {
    let (home, listener) = (home_with("sandbox: {mode: workspace}"), TcpListener::bind("127.0.0.1:0").unwrap());
    let omp = || without(libc::SYS_unshare, omp(&home, &[]));
    let mut agent = Driver::of(&home, &mut omp());
    allows(&mut agent, &["touch f $(mktemp)"]);
    refuses(&mut agent, WRITES_OUTSIDE);
    let port = listener.local_addr().unwrap().port();
    refuses(&mut agent, &[&format!("echo > /dev/tcp/127.0.0.1/{port}"), &format!("echo > /dev/udp/127.0.0.1/{port}")]);
    refuses(&mut agent, &["touch ~/.omp/agent/config.yml.new"]);
    agent.does("eval", json!({"language": "py", "code": "open('door/new', 'w')"}), "PermissionError");
    assert_outside_is_untouched(&home);

    home.write(".omp/config.yml", "");
    run(omp()).fails_with(".omp read-only takes a user namespace");
    home.configure("sandbox: {denyRead: [f]}");
    run(omp()).fails_with("sandbox.denyRead cannot be enforced here: hiding a path takes a user namespace");
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn an_ordinary_user_gets_the_same_rules_from_a_user_namespace() {
    const CAP_SYS_ADMIN: libc::c_ulong = 21;
    let home = home_with_secrets("workspace");
    let mut command = omp(&home, &[]);
    // SAFETY: it is one system call.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_ADMIN);
            Ok(())
        })
    };
    let mut agent = Driver::of(&home, &mut command);
    let ours = fs::read_link("/proc/self/ns/user").unwrap();
    allows(&mut agent, &["touch f", &format!("[ $(readlink /proc/self/ns/user) != '{}' ]", ours.display())]);
    refuses(&mut agent, WRITES_OUTSIDE);
    refuses(&mut agent, &["cat link", "touch .omp/x", "chmod 777 door/file"]);
}

#[test]
#[ignore = "needs Landlock; run tests/real"]
fn a_rule_that_cannot_hold_stops_the_start() {
    let home = home_with("");
    let command = without(libc::SYS_landlock_create_ruleset, omp(&home, &["--sandbox", "read-only"]));
    run(command).fails_with("The read-only sandbox cannot be enforced here: it needs Linux 6.2");
    fs::hard_link(home.write("twice", ""), home.project.join("again")).unwrap();
    for (settings, reason) in [
        ("denyRead: ['*.pem']", "is a pattern"),
        ("denyRead: [twice]", "other hard links"),
        ("denyRead: ['~']", "where omp is to work"),
        ("mode: strict", "Correct it first"),
    ] {
        home.configure(&format!("sandbox: {{{settings}}}"));
        run(omp(&home, &[])).fails_with(reason);
    }
}
