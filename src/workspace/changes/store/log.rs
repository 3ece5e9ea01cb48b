//! A record on disk: one line of JSON for each thing that happened, so that a call costs only its own changes.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{BLOCK, Change, Held, Id, Owner, Record, Repository, Step, Unfinished, any_path, changed_at};
use crate::base::files;
use crate::base::lock::Lock;
use crate::workspace::changes::git::GitView;

pub(super) const FOLDER: &str = "records";
/// A record of format 1 is one object with other keys.
const FIRST_LINE: &str = "{\"format\":2}\n";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LogLine {
    Step(Step),
    Gap(String),
    Flips(Vec<(String, bool)>),
    Leftovers(Vec<Change>),
    Closed { was_cut: bool, is_undone: bool },
    // The rest matter only until the record is closed. Each sets a field of `Unfinished`.
    Base(Id),
    Seen(Vec<Change>),
    Held(Held),
    Git(Vec<GitView>),
    Running(Option<Owner>),
    Touched(#[serde(with = "any_path")] PathBuf),
}

/// The record of a turn that is under way. It is locked, which tells other processes that its writer lives.
pub struct Log {
    pub id: String,
    file: File,
}

impl Log {
    pub fn append(&self, lines: &[LogLine]) -> Result<()> {
        (&self.file).write_all(&encode(lines)?).context("cannot write the record")
    }

    /// Notes that omp is still alive.
    pub fn touch(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }

    /// The time by the clock that stamps files, which lags behind the system's.
    pub fn now(&self) -> Option<SystemTime> {
        self.touch();
        self.file.metadata().ok().map(|metadata| changed_at(&metadata))
    }
}

fn encode(lines: &[LogLine]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut bytes, line)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

impl Repository {
    pub(in crate::workspace::changes) fn create_log(&self, id: &str) -> Result<Log> {
        let _held = self.hold()?;
        let mut file = File::options().read(true).append(true).create_new(true).open(self.record_path(id))?;
        Lock::Exclusive.take(&file);
        file.write_all(FIRST_LINE.as_bytes())?;
        Ok(Log { id: id.into(), file })
    }

    /// Whether a process is still writing it.
    pub(in crate::workspace::changes) fn is_live(&self, id: &str) -> bool {
        File::open(self.record_path(id)).is_ok_and(|file| !Lock::Shared.take(&file))
    }

    pub fn has_record(&self, id: &str) -> bool {
        self.record_path(id).exists()
    }

    /// Oldest first.
    pub(in crate::workspace::changes) fn record_ids(&self) -> Result<Vec<String>> {
        let records = fs::read_dir(self.folder.join(FOLDER))?.flatten();
        let mut ids: Vec<_> = records.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        ids.sort();
        Ok(ids)
    }

    pub(super) fn record_path(&self, id: &str) -> PathBuf {
        self.folder.join(FOLDER).join(id)
    }

    /// As it is on disk, finished or not.
    pub(in crate::workspace::changes) fn read_record(&self, id: &str) -> Result<Record> {
        ensure!(id.bytes().all(|byte| byte.is_ascii_hexdigit()), "its checkpoint has a damaged name");
        let path = self.record_path(id);
        let text = fs::read_to_string(&path).ok();
        let text = text.context("its checkpoint has been pruned, for its age or to stay within undo.maxMegabytes")?;
        let alive = path.metadata()?.modified()?;
        match text.strip_prefix(FIRST_LINE) {
            Some(lines) => Ok(decode(id, lines, alive)),
            None => self.migrate(id, &text, alive).context("its checkpoint is damaged"),
        }
    }

    /// Writes it as a closed one.
    pub(in crate::workspace::changes) fn save(&self, record: &Record) -> Result<()> {
        let mut lines: Vec<_> = record.steps.iter().cloned().map(LogLine::Step).collect();
        lines.extend(record.gaps.iter().cloned().map(LogLine::Gap));
        if !record.flips.is_empty() {
            lines.push(LogLine::Flips(record.flips.clone()));
        }
        if !record.leftovers.is_empty() {
            lines.push(LogLine::Leftovers(record.leftovers.clone()));
        }
        lines.push(LogLine::Closed { was_cut: record.was_cut, is_undone: record.is_undone });
        let bytes = [FIRST_LINE.as_bytes(), &encode(&lines)?].concat();
        self.objects.count((bytes.len() as u64).next_multiple_of(BLOCK));
        self.count_growth(0);
        files::replace(&self.record_path(&record.id), &bytes)
    }
}

fn decode(id: &str, lines: &str, alive: SystemTime) -> Record {
    let mut record = Record { id: id.into(), ..Record::default() };
    let mut unfinished = Unfinished::new(alive);
    // A kill or a full disk may have cut the last line.
    for line in lines.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        match serde_json::from_str(line).unwrap_or_else(|_| LogLine::Gap("part of its record is damaged".into())) {
            LogLine::Step(step) => record.steps.push(step),
            LogLine::Gap(why) => _ = record.gaps.insert(why),
            LogLine::Flips(flips) => record.flips = flips,
            LogLine::Leftovers(changes) => record.leftovers = changes,
            LogLine::Closed { was_cut, is_undone } => return Record { was_cut, is_undone, ..record },
            LogLine::Base(tree) => {
                unfinished.base = Some(tree);
                unfinished.seen.clear();
            }
            LogLine::Seen(changes) => unfinished.seen.extend(changes),
            LogLine::Held(held) => {
                unfinished.held.trees.extend(held.trees);
                unfinished.held.blobs.extend(held.blobs);
            }
            LogLine::Git(views) => unfinished.git = views,
            LogLine::Running(owner) => {
                unfinished.running = owner;
                unfinished.touched.clear();
            }
            LogLine::Touched(path) => _ = unfinished.touched.insert(path),
        }
    }
    Record { unfinished: Some(unfinished), ..record }
}
