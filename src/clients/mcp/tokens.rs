//! A server's OAuth tokens on disk: one file for each URL, which only the user can read.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::private;
use crate::secrets;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The SDK does not keep the secret of a client that it has registered, and a refresh needs it.
    pub client_secret: Option<String>,
    #[serde(flatten)]
    pub credentials: StoredCredentials,
}

#[derive(Clone)]
pub(super) struct Tokens {
    path: PathBuf,
    pub client_secret: Option<String>,
}

impl Tokens {
    pub fn of(url: &Url, dirs: &Dirs) -> Self {
        let path = dirs.agent.join("mcp-tokens").join(format!("{:x}.json", Sha256::digest(url.as_str())));
        Self { path, client_secret: None }
    }

    /// A damaged file is no sign-in, so the user is asked for another.
    pub fn read(&self) -> Result<Option<Record>> {
        Ok(read_text(&self.path)?.and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// False if there were none.
    pub fn delete(&self) -> Result<bool> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true).with_context(|| format!("Cannot delete {}", self.path.display())),
        }
    }

    fn write(&self, credentials: StoredCredentials) -> Result<()> {
        let record = serde_json::to_value(Record { client_secret: self.client_secret.clone(), credentials })?;
        secrets::learn_json("", &record);
        Ok(private::replace(&self.path, &record.to_string())?)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let tokens = self.clone();
        let outcome = async { tokio::task::spawn_blocking(move || work(&tokens)).await? }.await;
        outcome.map_err(|error| AuthError::CredentialStoreError(format!("{}: {error:#}", self.path.display())))
    }
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.blocking(|tokens| Ok(tokens.read()?.map(|record| record.credentials))).await
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.blocking(|tokens| tokens.write(credentials)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.blocking(|tokens| tokens.delete().map(drop)).await
    }

    /// A refresh token may be good only once, so two processes take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        self.blocking(|tokens| {
            let lock = File::create(tokens.path.with_extension("lock"))?;
            lock.lock()?;
            Ok(Some(CredentialRefreshGuard::new(lock)))
        })
        .await
    }
}
