//! Which credentials a provider has, and giving a chosen model its account and address.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, MutexGuard};
use reqwest::header::HeaderName;

use super::source::{Key, Source};
use super::{Registry, unsupported};
use crate::provider::Model;
use crate::provider::account::{Account, Cache, Place, header_value};
use crate::provider::api::key_place;
use crate::provider::model::is_secret_header;
use crate::provider::services::{SERVICES, Service, Standing};
use crate::secrets::{self, Secret};

/// A provider, and the key or command that gives a credential of it. `None` is the provider's own sign-in.
type Origin = (String, Option<Secret>);

/// The credentials that are in use.
#[derive(Default)]
pub struct Caches(Mutex<HashMap<Origin, Arc<Cache>>>);

impl Caches {
    /// Those that outlast a reload, since a command may ask for a password each time that it runs.
    pub fn of_commands(&self) -> Self {
        let mut kept = self.lock().clone();
        kept.retain(|(_, secret), _| matches!(secret, Some(Secret::Command(_))));
        Self(Mutex::new(kept))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Origin, Arc<Cache>>> {
        self.0.lock()
    }
}

impl Registry {
    /// Whether the provider's models may be chosen for the user, as a default or by a part of a name.
    pub(super) fn is_usable(&self, source: &Source) -> bool {
        self.standing(source) == Standing::Ready
    }

    pub(super) fn standing(&self, source: &Source) -> Standing {
        // A key that `models.yml` names is not replaced by the machine's credentials when it is missing.
        let service = source.service.filter(|_| !source.is_key_fixed);
        let by_key = if source.has_key() { Standing::Ready } else { Standing::Absent };
        self.standing_with(&source.id, by_key, service, &source.base_url)
    }

    /// `by_key` is what the provider's own keys give it.
    pub(super) fn standing_with(
        &self,
        id: &str,
        by_key: Standing,
        service: Option<&dyn Service>,
        url: &str,
    ) -> Standing {
        if by_key == Standing::Ready || self.given_key_for(id).or_else(|| self.inherited.key(id)).is_some() {
            return Standing::Ready;
        }
        match by_key.max(service.map_or(Standing::Absent, |service| service.standing(url, &self.machine))) {
            Standing::Ambient if self.named().contains(&id.to_lowercase()) => Standing::Ready,
            standing => standing,
        }
    }

    pub(super) fn named(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.named.lock()
    }

    pub(super) fn given_key_for(&self, provider: &str) -> Option<&str> {
        self.given_key.as_deref().filter(|_| self.given_key_owner.get().is_some_and(|owner| owner == provider))
    }

    /// Makes `model` ready for requests, with `key` in place of the provider's own. No command runs, and no server is
    /// asked.
    pub(super) async fn authorize(&self, source: &Source, model: &mut Model, key: Option<&str>) -> Result<()> {
        let key = self.key_of(source, key);
        let mut account = Account::new(&source.id, source.service.map(|it| it.refusal()).unwrap_or_default());
        let secret_name = format!("{}_key", source.id);
        match (&key, &source.key, source.service) {
            (Some(key), ..) => {
                if let Secret::Plain(key) = key {
                    header_value(key.trim(), &format!("key of {}", source.id))?;
                }
                let place = source.service.and_then(|service| service.key_place());
                account.set_key(self.cache(source, key, true), place.unwrap_or_else(|| key_place(model.api)));
            }
            (None, _, Some(service))
                if self.signs_in(source)
                    && self.standing(source) != Standing::Absent
                    && let Some(issuer) = service.issuer(&self.machine) =>
            {
                let new = || Cache::new(issuer, Some(secret_name.clone()));
                let cache = self.caches.lock().entry((source.id.clone(), None)).or_insert_with(new).clone();
                account.set_key(cache, Place::Bearer);
            }
            (None, Key::Missing(advice), _) => bail!(self.no_credentials(source, advice)),
            (None, ..) => {}
        }
        if source.auth_header && key.is_some() {
            model.headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
            account = account.with_bearer();
        }
        for (name, written) in std::mem::take(&mut model.headers) {
            let header = HeaderName::try_from(&name).ok();
            let header = header
                .with_context(|| format!("`{name}` cannot name a header of {}. Fix it in models.yml", source.id))?;
            match self.machine.variables.secret(&written) {
                Secret::Plain(value) => {
                    header_value(&value, &format!("{name} header of {}", source.id))?;
                    model.headers.insert(name, value);
                }
                command => account.add_header(header, self.cache(source, &command, is_secret_header(&name))),
            }
        }
        if let Some(service) = source.service {
            service.route(model, key.is_some(), &self.machine).await?;
        }
        model.account = account;
        for secret in model.secrets() {
            secrets::remember_key(&secret_name, &secret);
        }
        Ok(())
    }

    /// Whether it has no key, and so goes by its service's sign-in.
    pub(super) fn signs_in(&self, source: &Source) -> bool {
        source.service.is_some() && !matches!(source.key, Key::NotNeeded) && self.key_of(source, None).is_none()
    }

    fn is_key_replaced(&self, source: &Source) -> bool {
        !source.is_key_fixed && source.service.is_some_and(|service| service.replaces_key(&self.machine))
    }

    /// The one that omp 18 stored serves a provider that has no other.
    fn key_of(&self, source: &Source, preferred: Option<&str>) -> Option<Secret> {
        let plain = |key: &str| Secret::Plain(key.into());
        match (preferred.or(self.given_key_for(&source.id)), &source.key) {
            (Some(key), _) => Some(plain(key)),
            _ if self.is_key_replaced(source) => None,
            (None, Key::Set(secret)) => Some(secret.clone()),
            (None, Key::Missing(_)) => self.inherited.key(&source.id).map(plain),
            (None, Key::NotNeeded) => None,
        }
    }

    fn cache(&self, source: &Source, secret: &Secret, is_secret: bool) -> Arc<Cache> {
        let secret_name = is_secret.then(|| format!("{}_key", source.id));
        let new = || Cache::written(secret.clone(), self.machine.dirs.home.clone(), secret_name);
        self.caches.lock().entry((source.id.clone(), Some(secret.clone()))).or_insert_with(new).clone()
    }

    fn no_credentials(&self, source: &Source, advice: &str) -> String {
        let id = &source.id;
        let has_old_sign_in =
            |variable| self.inherited.has_sign_in(id) || self.machine.variables.get(variable).is_some();
        let note = unsupported::old_sign_in(id).filter(|old| has_old_sign_in(old.variable));
        let note = note.map(|old| format!(" {}.", old.reason)).unwrap_or_default();
        let missing = if SERVICES.iter().any(|it| it.id == id) { "are no credentials" } else { "is no key" };
        format!("There {missing} for {id}.{note} {advice}")
    }
}
