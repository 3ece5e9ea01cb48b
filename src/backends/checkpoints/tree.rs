//! A folder as a git tree. Git keeps one bit of a mode, so each name has the mode and a stamp before it. The stamps make
//! the last snapshot the cache of the next.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result};
use gix_object::bstr::ByteSlice;
use gix_object::tree::EntryKind;
use gix_object::{Kind, TreeRef, WriteTo};

use super::objects::{Id, Objects};

pub(super) type Tree = BTreeMap<OsString, Entry>;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry {
    /// While it stays the same and is not [`UNSETTLED`], so does the content.
    pub stamp: u64,
    pub node: Node,
}

/// The stamp of something so new that it could change again within the same tick of the clock.
pub(super) const UNSETTLED: u64 = 0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Node {
    File {
        mode: u32,
        blob: Id,
    },
    Link {
        target: Id,
    },
    Folder {
        mode: u32,
        tree: Id,
    },
    /// Known to exist, so that it is never taken for something that a turn made.
    Skipped(Reason),
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Reason {
    Ignored,
    Large,
    Git,
    Private,
    Unreadable,
    Special,
}

impl Reason {
    const ALL: [Self; 6] = [Self::Ignored, Self::Large, Self::Git, Self::Private, Self::Unreadable, Self::Special];

    /// As it is stored.
    fn tag(self) -> &'static str {
        ["ignored", "large", "git", "private", "unreadable", "special"][self as usize]
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Ignored => "it is ignored",
            Self::Large => "it is over the size limit",
            Self::Git => "it is git's own",
            Self::Private => "it is private",
            Self::Unreadable => "it could not be read",
            Self::Special => "it is no regular file",
        }
    }
}

impl Objects {
    pub fn put_tree(&self, tree: &Tree) -> Result<Id> {
        let mut entries = Vec::with_capacity(tree.len());
        for (name, Entry { stamp, node }) in tree {
            let (kind, tag, id) = match *node {
                Node::File { mode, blob } => (EntryKind::Blob, format!("{mode:o}"), blob),
                Node::Link { target } => (EntryKind::Link, "link".into(), target),
                Node::Folder { mode, tree } => (EntryKind::Tree, format!("{mode:o}"), tree),
                Node::Skipped(reason) => (EntryKind::Blob, reason.tag().into(), self.put(Kind::Blob, b"")?),
            };
            let filename = [format!("{tag} {stamp:x} ").as_bytes(), name.as_encoded_bytes()].concat().into();
            entries.push(gix_object::tree::Entry { mode: kind.into(), filename, oid: id.0 });
        }
        entries.sort();
        let mut bytes = Vec::new();
        gix_object::Tree { entries }.write_to(&mut bytes)?;
        self.put(Kind::Tree, &bytes)
    }

    pub fn get_tree(&self, id: Id) -> Result<Tree> {
        let bytes = self.get(id)?;
        let entry = |stored: &gix_object::tree::EntryRef| {
            let mut words = stored.filename.splitn_str(3, " ");
            let (tag, stamp, name) = (words.next()?.to_str().ok()?, words.next()?.to_str().ok()?, words.next()?);
            let id = Id(stored.oid.to_owned());
            let node = match (stored.mode.kind(), u32::from_str_radix(tag, 8)) {
                (EntryKind::Link, _) => Node::Link { target: id },
                (EntryKind::Tree, Ok(mode)) => Node::Folder { mode, tree: id },
                (_, Ok(mode)) => Node::File { mode, blob: id },
                _ => Node::Skipped(Reason::ALL.into_iter().find(|reason| reason.tag() == tag)?),
            };
            Some((name.to_os_str_lossy().into_owned(), Entry { stamp: u64::from_str_radix(stamp, 16).ok()?, node }))
        };
        let entries = TreeRef::from_bytes(&bytes, id.0.kind())?.entries;
        entries.iter().map(entry).collect::<Option<_>>().context("its copy is damaged")
    }
}
