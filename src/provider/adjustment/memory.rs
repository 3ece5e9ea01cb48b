//! The adjustments that have worked, kept in a file so that later runs are not refused in the same way.
//!
//! The file is read at a process's first request. It is only a cache: if it cannot be read or written, a run earns
//! one more refusal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::Adjustment;
use crate::base::files;
use crate::base::http::web_url;
use crate::provider::{Model, notices};

const FILE_LIMIT: u64 = 1 << 20;

/// By [`key`], oldest first.
type Records = BTreeMap<String, Vec<Record>>;

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    adjustment: Adjustment,
    /// In seconds since 1970.
    expires: i64,
}

/// The records of each file that has been read, with those learned since.
static FILES: Mutex<BTreeMap<PathBuf, Records>> = Mutex::new(BTreeMap::new());

pub fn recall(model: &Model) -> Vec<Adjustment> {
    let file = &model.preferences.adjustments_file;
    let mut files = lock();
    let records = files.entry(file.clone()).or_insert_with(|| read(file));
    forget_expired(records);
    records.get(&key(model)).into_iter().flatten().map(|record| record.adjustment.clone()).collect()
}

/// After a request has succeeded: keeps what was `learned` for it, and tells the user of that and of what they should
/// know among the `recalled`.
pub async fn confirm(model: &Model, recalled: &[Adjustment], learned: &[Adjustment]) {
    let file = model.preferences.adjustments_file.clone();
    for adjustment in recalled.iter().filter(|adjustment| adjustment.is_told_again(model)).chain(learned) {
        notices::post(format!("{} {}.", model.selector(), adjustment.describe(model)));
    }
    if learned.is_empty() {
        return;
    }
    let key = key(model);
    let now = Timestamp::now().as_second();
    let record = |adjustment: &Adjustment| Record {
        adjustment: adjustment.clone(),
        expires: now + lifetime(adjustment).as_secs(),
    };
    let new: Vec<_> = learned.iter().map(record).collect();
    add(lock().entry(file.clone()).or_default(), &key, &new);
    let save = move || {
        // Another process may have written since this one read.
        let mut records = read(&file);
        forget_expired(&mut records);
        add(&mut records, &key, &new);
        let json = serde_json::to_vec_pretty(&records).expect("every key is a string");
        if let Err(error) = files::replace(&file, &json) {
            notices::post(format!("{error:#}. The provider will refuse the next run's first request again."));
        }
    };
    // It fails only if the process is ending.
    let _ = tokio::task::spawn_blocking(save).await;
}

/// What comes from an account's credit or plan changes sooner than what a server understands.
fn lifetime(adjustment: &Adjustment) -> SignedDuration {
    SignedDuration::from_hours(match adjustment {
        Adjustment::AffordOutput { .. } | Adjustment::LimitWindow { .. } => 1,
        // A gateway may answer 404 while it is deployed, and this one costs GPT its thinking.
        Adjustment::UseChatCompletions => 1,
        Adjustment::LimitTotal { .. } => 24,
        _ => 7 * 24,
    })
}

/// The address is given without its user and query, either of which may hold a key.
fn key(model: &Model) -> String {
    let address = web_url(&model.base_url).map(|url| url.origin().ascii_serialization() + url.path());
    format!("{} {} {}", model.selector(), model.api.name(), address.unwrap_or_default())
}

fn add(records: &mut Records, key: &str, new: &[Record]) {
    let kept = records.entry(key.into()).or_default();
    kept.retain(|old| new.iter().all(|record| record.adjustment != old.adjustment));
    kept.extend_from_slice(new);
}

fn forget_expired(records: &mut Records) {
    let now = Timestamp::now().as_second();
    records.retain(|_, kept| {
        kept.retain(|record| record.expires > now);
        !kept.is_empty()
    });
}

fn read(file: &Path) -> Records {
    let bytes = files::read_bytes(file, FILE_LIMIT).ok().flatten();
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

fn lock() -> MutexGuard<'static, BTreeMap<PathBuf, Records>> {
    FILES.lock()
}
