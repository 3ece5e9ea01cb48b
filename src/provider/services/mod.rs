//! The providers that take more than one address and one key. Each is one file: a [`Hosted`] row and its [`Service`].

pub mod anthropic;
mod azure;
mod bedrock;
pub mod chatgpt;
mod cloudflare;
mod vertex;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::Model;
use super::account::{Issuer, Place, Refusal};
use super::quirks::merge;
use super::registry::Hosted;
use crate::base::dirs::Dirs;
use crate::secrets::Variables;

pub const SERVICES: [&Hosted; 6] = [
    &chatgpt::PROVIDER,
    &bedrock::RUNTIME,
    &bedrock::MANTLE,
    &vertex::PROVIDER,
    &azure::PROVIDER,
    &cloudflare::PROVIDER,
];

/// What a provider does in its own way: signing in without a key, and finding a model's address.
///
/// Nothing here is asked at start-up, only once the provider is listed or chosen.
#[async_trait]
pub trait Service: Sync {
    /// Its name for `api` in omp 18's `models.yml`, by which a provider of any name can use it.
    fn api_name(&self) -> Option<&'static str> {
        None
    }

    /// Whether there are credentials other than a key. It may look at files, and asks no server.
    fn standing(&self, _base_url: &str, _machine: &Machine) -> Standing {
        Standing::Absent
    }

    /// Gives those credentials.
    fn issuer(&self, _machine: &Machine) -> Option<Box<dyn Issuer>> {
        None
    }

    /// For people: what they are, and how to get them.
    fn sign_in(&self) -> SignIn;

    fn refusal(&self) -> Refusal {
        Refusal::default()
    }

    /// Where a key goes, if not where the model's API has it.
    fn key_place(&self) -> Option<Place> {
        None
    }

    /// Whether `GET /models` is there to try a credential on.
    fn lists_models(&self) -> bool {
        true
    }

    /// Whether the machine's settings put its credentials in place of the key in a variable.
    fn replaces_key(&self, _machine: &Machine) -> bool {
        false
    }

    /// Whether a part of a name may stand for this id. `default` is the user's pattern for their default model.
    fn may_guess(&self, _id: &str, _default: &str) -> bool {
        true
    }

    /// Sets what the id implies, such as the API. `models.yml` is applied afterwards.
    fn describe(&self, _model: &mut Model) {}

    /// Gives a model that has been chosen its address. `base_url` holds the user's own, or else the row's.
    async fn route(&self, _model: &mut Model, _has_key: bool, _machine: &Machine) -> Result<()> {
        Ok(())
    }
}

/// What a provider has by way of credentials, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Absent,
    /// They are on this machine, perhaps for other work. The provider is listed, and used only once the user names it.
    Ambient,
    /// The user has set them up for models.
    Ready,
}

#[derive(Clone, Copy)]
pub struct SignIn {
    /// As in "Use your AWS credentials". `None` if `/login` does not offer them beside a key.
    pub name: Option<&'static str>,
    /// A sentence on what to do while there are none, and no key either.
    pub advice: &'static str,
    /// What `/login` asks for, of a provider whose address is the user's own.
    pub address: Option<&'static str>,
}

/// Where a service looks for its settings and credentials.
#[derive(Clone)]
pub struct Machine {
    pub variables: Arc<Variables>,
    pub dirs: Dirs,
}

impl Machine {
    /// The first of these variables that is set.
    fn first_of(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.variables.get(name)).map(|value| value.trim().into())
    }

    fn is_on(&self, name: &str) -> bool {
        self.first_of(&[name]).is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "yes" | "on"))
    }

    /// Whether Linux reports this of the hardware, which tells a cloud's machines without waiting for the network.
    fn has_firmware(&self, field: &str, value: &str) -> bool {
        std::fs::read_to_string(format!("/sys/class/dmi/id/{field}")).is_ok_and(|text| text.contains(value))
    }
}

/// Adds to the model's `compat`, whose own keys win.
fn add_compat(model: &mut Model, mut compat: Value) {
    if let Some(fields) = compat.as_object_mut() {
        merge(fields, model.compat.as_object().into_iter().flatten());
    }
    model.compat = compat;
}

/// It becomes part of a host's name or of a path, where any other character could lead elsewhere.
fn check_label(what: &str, value: &str) -> Result<()> {
    let is_plain = !value.is_empty() && value.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    anyhow::ensure!(is_plain, "`{value}` is not {what}, which has only letters, digits and hyphens");
    Ok(())
}
