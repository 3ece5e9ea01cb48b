//! A view of the files in which some folders keep their paths, and take every write in a layer of their own.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use rustix::mount::{MountFlags, mount};
use rustix::thread::move_into_link_name_space;

use super::namespaces::{Namespaces, in_same_folder, own_mounts, own_user};

/// A mount namespace with its overlays. They last while this does, and while any program that entered them runs.
pub struct Overlay {
    /// It does nothing but stay in the namespace, which lets us reach the view through `/proc`.
    holder: Child,
    /// `None` if the mounts need none, or that of the sandbox.
    user: Option<File>,
    mounts: File,
}

impl Overlay {
    /// The layers are made in `scratch`. `within` are the sandbox's namespaces, which a program enters first.
    pub(super) fn mount(folders: &[PathBuf], scratch: &Path, within: Option<&Arc<Namespaces>>) -> io::Result<Self> {
        let table = fs::read_to_string("/proc/self/mountinfo")?;
        let points = table.lines().filter_map(|line| line.split(' ').nth(4));
        let is_below = |point: &Path| folders.iter().any(|folder| point.starts_with(folder) && point != folder);
        if let Some(point) = points.map(|point| point.replace(r"\040", " ")).find(|point| is_below(point.as_ref())) {
            return Err(io::Error::other(format!("an overlay would hide what is mounted at {point}")));
        }
        let mut layers = Vec::new();
        for (number, folder) in folders.iter().enumerate() {
            let upper = scratch.join(format!("upper-{number}"));
            let work = scratch.join(format!("work-{number}"));
            fs::create_dir(&upper)?;
            fs::create_dir(&work)?;
            fs::set_permissions(&upper, folder.metadata()?.permissions())?;
            let parts = [("lowerdir", folder), ("upperdir", &upper), ("workdir", &work)];
            let options = parts.map(|(name, path)| [name.as_bytes(), b"=", &escaped(path.as_os_str()), b","].concat());
            let options = [&options.concat()[..], b"userxattr"].concat();
            layers.push((CString::new(folder.as_os_str().as_bytes())?, CString::new(options)?));
        }
        match Self::held(layers.clone(), within.cloned(), false) {
            Err(_) if within.is_none() => Self::held(layers, None, true),
            held => held,
        }
    }

    fn held(layers: Vec<(CString, CString)>, within: Option<Arc<Namespaces>>, as_user: bool) -> io::Result<Self> {
        let become_user = as_user.then(own_user);
        let prepare = move || {
            if let Some(namespaces) = &within {
                namespaces.enter(false)?;
            }
            if let Some(become_user) = &become_user {
                become_user()?;
            }
            own_mounts()?;
            for (folder, options) in &layers {
                mount(c"overlay", &**folder, c"overlay", MountFlags::empty(), &**options)?;
            }
            Ok(())
        };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read -r _"]).env_clear().current_dir("/").stdin(Stdio::piped());
        // SAFETY: `prepare` makes only system calls.
        let holder = unsafe { command.stdout(Stdio::null()).stderr(Stdio::null()).pre_exec(prepare) }.spawn()?;
        let open = |kind| File::open(format!("/proc/{}/ns/{kind}", holder.id()));
        Ok(Self { user: as_user.then(|| open("user")).transpose()?, mounts: open("mnt")?, holder })
    }

    /// Where we find what its programs see at `path`. A link on the way there could lead back out.
    pub fn reach(&self, path: &Path) -> PathBuf {
        PathBuf::from(format!("/proc/{}/root", self.holder.id())).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// For a child, between `fork` and `exec`.
    pub(super) fn enter(&self) -> io::Result<()> {
        in_same_folder(|| {
            for namespace in self.user.iter().chain([&self.mounts]) {
                move_into_link_name_space(namespace.as_fd(), None)?;
            }
            Ok(())
        })
    }

    /// A program that runs in the view, and is not confined otherwise.
    pub fn command(self: &Arc<Self>, program: &OsStr) -> Command {
        let overlay = self.clone();
        let mut command = Command::new(program);
        // SAFETY: `enter` makes only system calls.
        unsafe { command.pre_exec(move || overlay.enter()) };
        command
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        let _ = self.holder.kill();
        let _ = self.holder.wait();
    }
}

fn escaped(path: &OsStr) -> Vec<u8> {
    let escape = |&byte: &u8| br"\,:".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    path.as_bytes().iter().flat_map(escape).collect()
}
