//! Linux: Landlock limits writes, and seccomp sockets. Landlock can only allow whole folders, so namespaces make the
//! holes in those, and give commands a loopback of their own.

mod namespaces;
mod overlay;
mod sockets;

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus,
    Scope, path_beneath_rules,
};

use self::namespaces::{Mounts, Namespaces};
pub(super) use self::overlay::Overlay;
use super::{Rule, Rules, Sandbox};
use crate::config::keys::SandboxMode;

/// The first version in which a file cannot be emptied from outside its rules.
const OLDEST: ABI = ABI::V3;
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];
/// Those of root's capabilities that builds use: owning and overriding files, signals, changing user, low ports.
const ORDINARY_CAPABILITIES: u32 = 0b100_1111_1011;

pub(super) struct System {
    namespaces: io::Result<Arc<Namespaces>>,
    /// Whether Landlock can tell the sockets that a command has made from those of services outside.
    knows_sockets: bool,
}

impl System {
    /// Python's `multiprocessing` needs it.
    pub fn temporary_folders() -> Vec<std::path::PathBuf> {
        vec!["/dev/shm".into()]
    }

    pub fn probe() -> Result<Self> {
        let knows =
            |access| Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(access).is_ok();
        ensure!(knows(AccessFs::from_write(OLDEST)), "it needs Linux 6.2 or later, with Landlock switched on");
        Ok(Self { namespaces: Namespaces::create().map(Arc::new), knows_sockets: knows(AccessFs::ResolveUnix.into()) })
    }

    /// Whether something within a writable folder can be kept from commands.
    pub fn makes_holes(&self) -> bool {
        self.namespaces.is_ok()
    }

    pub fn check(&self, sandbox: &Sandbox) -> Result<()> {
        let Err(error) = &self.namespaces else { return Ok(()) };
        let kept = steps(sandbox).into_iter().find(|(_, rule)| *rule == Rule::Keep).map(|(path, _)| path);
        let need = match (sandbox.hidden().next(), kept) {
            (Some(_), _) => "hiding a path".into(),
            (_, Some(path)) => format!("keeping {} read-only", path.display()),
            _ => return Ok(()),
        };
        bail!("{need} takes a user namespace, which this system refuses ({error}). omp://sandbox says how to allow one")
    }

    pub fn command(&self, program: &OsStr, sandbox: &Sandbox) -> Result<Command> {
        let steps = steps(sandbox);
        let is_offline = sandbox.is_offline;
        let namespaces = self.namespaces.as_ref().ok().cloned();
        let may_use_ip = !is_offline || namespaces.is_some();
        let filter = (sandbox.mode != SandboxMode::Off).then(|| sockets::filter(self.knows_sockets, may_use_ip));
        let filter = filter.transpose()?;
        let mut ruleset = Some(ruleset(sandbox, &steps)?);
        let mut mounts = Mounts::new(&steps)?;
        let overlay = sandbox.overlay.clone();
        let confine = move || {
            if let Some(namespaces) = &namespaces {
                namespaces.enter(is_offline)?;
            }
            if let Some(overlay) = &overlay {
                overlay.enter()?;
            }
            if namespaces.is_some() {
                mounts.make()?;
            }
            drop_capabilities()?;
            restrict(ruleset.take().ok_or(io::ErrorKind::InvalidInput)?)?;
            filter
                .iter()
                .try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
        };
        let mut command = Command::new(program);
        // SAFETY: all that takes memory is prepared above, and the rest is system calls.
        unsafe { command.pre_exec(confine) };
        Ok(command)
    }
}

impl Sandbox {
    /// One whose programs write what they change in `folders` to `scratch`, and see it at the usual paths.
    pub fn with_overlays(&self, folders: &[PathBuf], scratch: &Path) -> io::Result<Self> {
        let namespaces = self.system.as_ref().and_then(|system| system.namespaces.as_ref().ok());
        Ok(Self { overlay: Some(Overlay::mount(folders, scratch, namespaces)?.into()), ..self.clone() })
    }

    /// Where we find what its programs see at `path`.
    pub fn reach(&self, path: &Path) -> PathBuf {
        self.overlay.as_ref().map_or_else(|| path.into(), |overlay| overlay.reach(path))
    }
}

pub(super) fn confine_thread(sandbox: &Sandbox) -> Result<()> {
    Ok(restrict(ruleset(sandbox, &steps(sandbox))?)?)
}

fn steps(sandbox: &Sandbox) -> Rules {
    sandbox.steps(|path| sandbox.reach(path).symlink_metadata().is_ok())
}

/// Even one that allows every write keeps a program from undoing mounts, and from looking into processes outside.
fn ruleset(sandbox: &Sandbox, steps: &Rules) -> Result<RulesetCreated> {
    let writes = AccessFs::from_write(OLDEST);
    let mut ruleset = Ruleset::default().handle_access(writes)?;
    if sandbox.mode != SandboxMode::Off {
        ruleset = ruleset.handle_access(AccessFs::ResolveUnix)?.scope(Scope::AbstractUnixSocket)?;
    }
    let roots = steps.iter().filter(|(_, rule)| **rule == Rule::Write).map(|(path, _)| sandbox.reach(path));
    let devices = path_beneath_rules(DEVICES, AccessFs::WriteFile | AccessFs::Truncate);
    Ok(ruleset.create()?.add_rules(path_beneath_rules(roots, writes))?.add_rules(devices)?)
}

fn restrict(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
        _ => Err(io::Error::from_raw_os_error(libc::ENOSYS)),
    }
}

/// Under Landlock no program gains them back.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // The effective, permitted and inheritable sets, for the low 32 capabilities and then for the high.
    let mut header = [VERSION_3, 0];
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: both arrays have the layout that the kernel expects for this version.
    unsafe {
        checked(libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()))?;
        sets = [sets[0].map(|set| set & ORDINARY_CAPABILITIES), [0; 3]];
        checked(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr())).map(drop)
    }
}

fn checked(returned: impl Into<i64>) -> io::Result<i32> {
    match returned.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value as i32),
    }
}
