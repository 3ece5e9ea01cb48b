//! The sign-in on disk, in a file that only the user can read.

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::private;
use crate::provider::account::Credential;
use crate::provider::account::oauth::Grant;
use crate::secrets;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Names this installation to OpenAI, and outlasts every sign-in.
    pub host_id: Option<String>,
    pub registration: Option<Registration>,
}

impl Record {
    pub fn tokens(&self) -> Option<&Tokens> {
        self.registration.as_ref()?.tokens.as_ref()
    }
}

/// The client that OpenAI has made for one account. It is kept after a sign-out, so that the next sign-in does not add
/// another app to the user's settings.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub issuer: String,
    pub client_id: String,
    pub subject: Option<String>,
    pub email: Option<String>,
    /// The user signed in and did not allow the use of the plan, so the next sign-in asks again.
    #[serde(default)]
    pub needs_consent: bool,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: String,
    /// In seconds since 1970.
    expires: Option<i64>,
}

impl Tokens {
    pub fn new(grant: &Grant, refresh: String) -> Self {
        Self { access: grant.access_token.clone(), refresh, expires: grant.expires().map(Timestamp::as_second) }
    }

    pub fn credential(&self) -> Credential {
        Credential::new(&self.access, self.expires.and_then(|seconds| Timestamp::from_second(seconds).ok()))
    }
}

#[derive(Clone)]
pub struct Store {
    path: PathBuf,
}

impl Store {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("chatgpt.json") }
    }

    pub fn read(&self) -> Result<Record> {
        let Some(text) = read_text(&self.path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(Record::default());
        };
        // The parser's own message may quote a token.
        let record: Record = serde_json::from_str(&text)
            .map_err(|_| anyhow!("{} is damaged. Delete it, and sign in again", self.path.display()))?;
        learn_secrets(&record);
        Ok(record)
    }

    /// The record as it is now, which no other process changes until this is dropped.
    pub async fn lock(&self) -> Result<Locked> {
        let store = self.clone();
        spawn_blocking(move || {
            let cannot = || format!("Cannot write {}", store.path.display());
            let lock = private::lock_beside(&store.path).with_context(cannot)?;
            Ok(Locked { record: store.read()?, path: store.path, _lock: lock })
        })
        .await?
    }
}

fn learn_secrets(record: &Record) {
    if let Some(tokens) = record.tokens() {
        secrets::remember_key("chatgpt_access_token", &tokens.access);
        secrets::remember_key("chatgpt_refresh_token", &tokens.refresh);
    }
}

pub struct Locked {
    record: Record,
    path: PathBuf,
    _lock: File,
}

impl Locked {
    pub async fn save(self) -> Result<()> {
        learn_secrets(&self.record);
        spawn_blocking(move || {
            // The closure must own the lock as well.
            let locked = self;
            let text = serde_json::to_string_pretty(&locked.record)? + "\n";
            private::replace(&locked.path, &text).with_context(|| format!("Cannot write {}", locked.path.display()))
        })
        .await?
    }
}

impl Deref for Locked {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}
