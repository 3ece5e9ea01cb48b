//! The file that gets what modules print.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::path::PathBuf;
use std::process::Stdio;

use crate::base::dirs::Dirs;
use crate::base::process::descriptors;
use crate::secrets::Masker;

const LARGEST: u64 = 5 << 20;

pub fn path(dirs: &Dirs) -> PathBuf {
    dirs.agent.with_file_name("logs").join("extensions.log")
}

/// The stdout and the stderr of a program whose output is logged, with its secrets masked.
pub fn open(dirs: &Dirs) -> io::Result<(Stdio, Stdio)> {
    let path = path(dirs);
    path.parent().map(fs::create_dir_all).transpose()?;
    if path.metadata().is_ok_and(|log| log.len() > LARGEST) {
        fs::rename(&path, path.with_extension("old.log"))?;
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).append(true).open(path)?;
    let (reader, writer) = descriptors::pipe()?;
    std::thread::spawn(move || copy(reader, file));
    Ok((writer.try_clone()?.into(), writer.into()))
}

/// A full disk must not stop the modules, so it reads on whatever becomes of the writes.
fn copy(mut reader: PipeReader, mut file: File) {
    let mut masker = Masker::default();
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        let _ = file.write_all(&masker.feed(&buffer[..count]));
    }
    let _ = file.write_all(&masker.release());
}
