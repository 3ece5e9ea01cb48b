//! Reading the text files that users write, and replacing files safely.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::paths::follow_links;
use super::{attributes, disk};

/// Settings and instructions are far smaller; anything past this is a mistake.
const TEXT_LIMIT: u64 = 16 << 20;
/// On macOS the access list is no extended attribute, but the system's own way of copying takes it along.
const COPYING_KEEPS_ACCESS_LIST: bool = cfg!(target_os = "macos");

/// The file's text with `\n` line ends, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read_bytes(path, TEXT_LIMIT)?.map(|bytes| decode(&bytes)))
}

/// UTF-8, or UTF-16 with a byte order mark, as text with `\n` line ends.
pub fn decode(bytes: &[u8]) -> String {
    let text = UTF_8.decode(bytes).0;
    match (text.contains('\r'), text.contains('\n')) {
        (true, true) => text.replace("\r\n", "\n"),
        (true, false) => text.replace('\r', "\n"),
        (false, _) => text.into_owned(),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it is larger than the limit of {} MiB", .0 >> 20)]
pub struct TooLarge(u64);

/// A text file that is to be changed and saved in the encoding and line ends that it came in.
pub struct Editable {
    /// With `\n` line ends, unless the file mixes them. Empty if there is no file.
    pub text: String,
    bytes: Vec<u8>,
    is_crlf: bool,
}

impl Editable {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path, TEXT_LIMIT)?.unwrap_or_default();
        let (text, encoding, is_damaged) = UTF_8.decode(&bytes);
        ensure!(!is_damaged, "{} is not valid {}. Save it as UTF-8 and try again", path.display(), encoding.name());
        let is_crlf = text.contains('\n') && text.matches("\r\n").count() == text.matches('\n').count();
        Ok(Self { text: if is_crlf { text.replace("\r\n", "\n") } else { text.into_owned() }, bytes, is_crlf })
    }

    /// Refuses if something else has changed the file since it was opened.
    pub fn save(&self, path: &Path, text: &str) -> Result<()> {
        ensure!(
            read_bytes(path, TEXT_LIMIT)?.unwrap_or_default() == self.bytes,
            "{} has changed on disk meanwhile",
            path.display()
        );
        let encoding = Encoding::for_bom(&self.bytes).map(|(encoding, _)| encoding);
        let text = [encoding.map_or("", |_| "\u{feff}"), &text.replace('\n', if self.is_crlf { "\r\n" } else { "\n" })]
            .concat();
        // encoding_rs decodes UTF-16 but does not encode it.
        let bytes: Vec<u8> = match encoding {
            Some(encoding) if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(encoding) if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        };
        replace(path, &bytes)
    }
}

/// A regular file of at most `limit` bytes, or `None` if there is no such file.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let failed = || format!("Cannot read {}", path.display());
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        other => other.with_context(failed)?,
    };
    // Opening a pipe or a device can wait forever.
    if !metadata.is_file() {
        return Err(anyhow!("it is not a regular file").context(failed()));
    }
    if metadata.len() > limit {
        return Err(TooLarge(limit)).with_context(failed);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).with_context(failed)?;
    Ok(Some(bytes))
}

/// Gives the file this content, or leaves it as it was. Its attributes and links survive, and folders are created.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_target(path, content).with_context(|| format!("Cannot write {}", path.display()))
}

/// Fails if what is at `path` now would make [`replace`] fail. Changes nothing.
pub fn check_replaceable(path: &Path) -> Result<()> {
    open_existing(path).map(drop).with_context(|| format!("Cannot write {}", path.display()))
}

/// Moves a file to another file system with its attributes, or leaves it where it is. It never overwrites.
pub fn move_by_copying(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = File::open(from)?;
    let mut staged = tempfile::Builder::new().prefix(".omp-").tempfile_in(to.parent().unwrap_or(to))?;
    if COPYING_KEEPS_ACCESS_LIST {
        fs::copy(from, staged.path())?;
    } else {
        io::copy(&mut original, staged.as_file_mut())?;
    }
    attributes::copy(&original, staged.as_file())?;
    disk::sync_all(staged.as_file())?;
    staged.persist_noclobber(to).or_else(|refusal| {
        // Some of macOS's volumes cannot refuse to overwrite as they rename.
        let is_unable = cfg!(target_os = "macos") && disk::is_unsupported(&refusal.error);
        if is_unable && to.symlink_metadata().is_err() { refusal.file.persist(to) } else { Err(refusal) }
    })?;
    fs::remove_file(from)
}

fn replace_target(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = open_existing(path)?;
    let target = follow_links(&std::path::absolute(path)?);
    let Some((file, metadata)) = existing else {
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        return swap_in(&target, content, None);
    };
    if !is_swappable(&metadata) {
        return overwrite(file, content);
    }
    match swap_in(&target, content, Some(&file)) {
        Err(error) if forbids_swapping(error.kind()) || disk::is_unsupported(&error) => overwrite(file, content),
        other => other,
    }
}

#[cfg(unix)]
fn is_swappable(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(metadata) <= 1
}

/// A copy would have its folder's access list instead of the file's, and none of its links and streams.
#[cfg(windows)]
fn is_swappable(_: &Metadata) -> bool {
    false
}

/// The folder or the owner is somebody else's, an attribute cannot be copied, or the file is a mount point, as in a
/// container.
fn forbids_swapping(kind: ErrorKind) -> bool {
    use ErrorKind::{CrossesDevices, InvalidInput, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(kind, PermissionDenied | InvalidInput | ReadOnlyFilesystem | ResourceBusy | CrossesDevices)
}

fn open_existing(path: &Path) -> io::Result<Option<(File, Metadata)>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Asked outright, since the superuser can open anything.
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    Ok(Some((File::options().write(true).open(path)?, metadata)))
}

/// Renames a finished copy over `target`, so that not even a crash leaves half a file.
fn swap_in(target: &Path, content: &[u8], like: Option<&File>) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if like.is_none() {
        // What the umask leaves, as for any new file.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut staged = builder.prefix(".omp-").tempfile_in(target.parent().unwrap_or(target))?;
    if like.is_some() && COPYING_KEEPS_ACCESS_LIST {
        fs::copy(target, staged.path())?;
        staged.as_file().set_len(0)?;
    }
    staged.as_file_mut().write_all(content)?;
    if let Some(original) = like {
        attributes::copy(original, staged.as_file())?;
    }
    disk::sync_all(staged.as_file())?;
    staged.persist(target)?;
    Ok(())
}

/// Rewrites the file itself. It grows first, so a full disk shows before any old byte has changed.
fn overwrite(mut file: File, content: &[u8]) -> io::Result<()> {
    let old_length = file.seek(io::SeekFrom::End(0))?;
    let (start, growth) = content.split_at(content.len().min(old_length as usize));
    if let Err(error) = file.write_all(growth).and_then(|()| disk::sync_data(&file)) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(content.len() as u64)?;
    disk::sync_all(&file)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_hard_link_sees_longer_and_shorter_content() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
        fs::write(&first, "middle").unwrap();
        fs::hard_link(&first, &second).unwrap();
        for content in ["much longer than before", "tiny", ""] {
            replace(&first, content.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&second).unwrap(), content);
        }
    }

    #[test]
    fn a_dangling_link_gets_its_target_and_a_loop_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let [link, knot] = ["link", "knot"].map(|name| folder.path().join(name));
        symlink("dotfiles/config.yml", &link).unwrap();
        replace(&link, b"a: 1").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(folder.path().join("dotfiles/config.yml")).unwrap(), b"a: 1");
        symlink("knot", &knot).unwrap();
        assert!(replace(&knot, b"").is_err() && knot.is_symlink());
    }

    #[test]
    fn a_new_file_has_the_usual_mode_and_leaves_nothing_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, usual] = ["ours", "usual"].map(|name| folder.path().join(name));
        replace(&ours, b"x").unwrap();
        fs::write(&usual, "x").unwrap();
        assert_eq!(ours.metadata().unwrap().mode(), usual.metadata().unwrap().mode());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_writable_file_in_an_unwritable_folder_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o555)).unwrap();
        let outcome = replace(&path, b"new");
        fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
        outcome.unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
    }
}
