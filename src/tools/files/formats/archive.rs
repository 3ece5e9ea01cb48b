//! Zip, tar and gzip files, read where they lie: nothing is unpacked onto the disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tokio_util::sync::CancellationToken;

use crate::base::text::{closest, counted, inert};
use crate::tools::files::output::{FILE_LIMIT, cancelled, size};

/// A tar file has no index, so all of it is passed through.
const TAR_LIMIT: u64 = 256 << 20;
const ENTRY_LIMIT: usize = 200_000;
/// With more entries than this, a listing shows one level.
const LISTED_IN_FULL: usize = 100;

#[derive(Clone, Copy)]
pub enum Kind {
    Zip,
    Tar,
    Gzip,
}

impl Kind {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            _ => matches!(start.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")).then_some(Self::Tar),
        }
    }
}

pub enum Found {
    Listing(String),
    Member(Vec<u8>),
}

enum Entry {
    Folder,
    File(u64),
    Link(String),
}

type Entries = BTreeMap<String, Entry>;

/// `member` is a file or folder inside, or empty for the whole.
pub fn open(kind: Kind, path: &Path, member: &str, cancel: &CancellationToken) -> Result<Found> {
    let file = BufReader::new(File::open(path)?);
    let member = &normal(member);
    match kind {
        Kind::Zip => zip(file, member, cancel),
        Kind::Tar => tar(file, member, cancel),
        Kind::Gzip => {
            let mut stream = MultiGzDecoder::new(file);
            let mut start = Vec::new();
            stream.by_ref().take(512).read_to_end(&mut start)?;
            let whole = start.as_slice().chain(stream);
            if matches!(Kind::of(&start), Some(Kind::Tar)) {
                return tar(whole, member, cancel);
            }
            ensure!(member.is_empty(), "it is one compressed file, with no members. Read it by its name alone.");
            Ok(Found::Member(content(whole, 0, cancel)?))
        }
    }
}

fn zip(file: BufReader<File>, member: &str, cancel: &CancellationToken) -> Result<Found> {
    let mut archive = zip::ZipArchive::new(file)?;
    let mut entries = Entries::new();
    ensure!(archive.len() <= ENTRY_LIMIT, "it has over {ENTRY_LIMIT} entries. Use bash.");
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        let name = normal(&entry.name()?);
        let length = entry.size();
        let is_folder = entry.is_dir();
        if name == member && !is_folder {
            ensure!(!entry.encrypted(), "it needs a password. Unpack it with bash.");
            return Ok(Found::Member(content(archive.by_index(index)?, length, cancel)?));
        }
        entries.insert(name, if is_folder { Entry::Folder } else { Entry::File(length) });
    }
    list(&entries, member)
}

fn tar(input: impl Read, member: &str, cancel: &CancellationToken) -> Result<Found> {
    let mut archive = tar::Archive::new(Bounded { input, limit: TAR_LIMIT, passed: 0, cancel });
    let mut entries = Entries::new();
    let mut found = None;
    for entry in archive.entries()? {
        let entry = entry?;
        let name = normal(&String::from_utf8_lossy(&entry.path_bytes()));
        let length = entry.size();
        let kind = match (entry.header().entry_type(), entry.link_name_bytes()) {
            (tar::EntryType::XGlobalHeader, _) => continue,
            (tar::EntryType::Directory, _) => Entry::Folder,
            (_, Some(target)) => Entry::Link(String::from_utf8_lossy(&target).into()),
            _ => Entry::File(length),
        };
        // A later entry replaces an earlier one of its name, as it would when unpacked.
        if name == member {
            found = matches!(kind, Entry::File(_)).then(|| content(entry, length, cancel)).transpose()?;
        }
        entries.insert(name, kind);
        ensure!(entries.len() <= ENTRY_LIMIT, "it has over {ENTRY_LIMIT} entries. Use bash.");
    }
    found.map_or_else(|| list(&entries, member), |bytes| Ok(Found::Member(bytes)))
}

fn normal(name: &str) -> String {
    name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

/// `declared` allows an early refusal, but is not believed.
fn content(input: impl Read, declared: u64, cancel: &CancellationToken) -> Result<Vec<u8>> {
    ensure!(declared <= FILE_LIMIT, too_large(FILE_LIMIT));
    let mut bytes = Vec::new();
    Bounded { input, limit: FILE_LIMIT, passed: 0, cancel }.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn too_large(limit: u64) -> String {
    format!("unpacked, it is over the limit of {} MiB. Use bash.", limit >> 20)
}

/// Fails past its limit, where `take` would pass for the end of the file.
struct Bounded<'a, R> {
    input: R,
    limit: u64,
    passed: u64,
    cancel: &'a CancellationToken,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other(cancelled()));
        }
        let count = self.input.read(buffer)?;
        self.passed += count as u64;
        if self.passed > self.limit { Err(io::Error::other(too_large(self.limit))) } else { Ok(count) }
    }
}

fn list(entries: &Entries, folder: &str) -> Result<Found> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let inside: Vec<_> = entries.iter().filter(|(name, _)| !name.is_empty() && name.starts_with(&prefix)).collect();
    match entries.get(folder) {
        Some(Entry::Link(target)) => bail!("it is a link to {target}."),
        None if inside.is_empty() && !folder.is_empty() => {
            let namesake = entries.keys().map(String::as_str).find(|name| name.ends_with(&format!("/{folder}")));
            match namesake.or_else(|| closest(folder, entries.keys().map(String::as_str))) {
                Some(near) => bail!("the archive has no such member. Did you mean {near}?"),
                None => bail!("the archive has no such member. Read the archive itself for a list."),
            }
        }
        _ => {}
    }
    let mut rows = Vec::new();
    let mut folded = BTreeMap::<&str, usize>::new();
    for (name, entry) in &inside {
        let slash = name[prefix.len()..].find('/').filter(|_| inside.len() > LISTED_IN_FULL);
        match (slash, entry) {
            (Some(at), _) => {
                *folded.entry(&name[..prefix.len() + at]).or_default() += usize::from(!matches!(entry, Entry::Folder));
            }
            (None, Entry::Folder) => _ = folded.entry(name.as_str()).or_default(),
            (None, Entry::File(length)) => rows.push(format!("{name} ({})", size(*length))),
            (None, Entry::Link(target)) => rows.push(format!("{name} -> {target}")),
        }
    }
    rows.extend(folded.into_iter().map(|(name, files)| match files {
        0 => format!("{name}/"),
        _ => format!("{name}/ ({})", counted(files, "file")),
    }));
    rows.sort();
    Ok(Found::Listing(rows.iter().map(|row| format!("{}\n", inert(row).replace('\n', "␊"))).collect()))
}
