//! What the user's settings ask of every request: sampling, caching, routing, and how many may be under way.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::cache::{Cache, Retention};
use super::quirks::{Vendor, version};
use super::reasoning::Reasoning;
use super::{Api, Model};
use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::conversation::thinking::ThinkingLevel;

const SLOT_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preferences {
    /// The sampling settings that are set, by their keys.
    sampling: Vec<(&'static str, Value)>,
    pub blocks_images: bool,
    pub has_cost_limit: bool,
    pub retention: Retention,
    openrouter_variant: Option<String>,
    most_in_flight: BTreeMap<String, u32>,
    /// Holds a file to lock for each request that may be under way.
    slots: PathBuf,
    /// Holds what endpoints have refused.
    pub(super) adjustments_file: PathBuf,
}

impl Preferences {
    pub fn of(settings: &Settings, dirs: &Dirs) -> Self {
        let fractions = [keys::TEMPERATURE, keys::TOP_P, keys::MIN_P, keys::PRESENCE_PENALTY, keys::REPETITION_PENALTY];
        let mut sampling: Vec<_> =
            fractions.into_iter().map(|key| (key.name, Value::from(settings.get(key)))).collect();
        sampling.push((keys::TOP_K.name, settings.get(keys::TOP_K).into()));
        sampling.retain(|(_, value)| value.as_f64().is_some_and(|number| number >= 0.0));
        sampling.extend(settings.get(keys::TEXT_VERBOSITY).map(|level| (keys::TEXT_VERBOSITY.name, level.into())));
        Self {
            sampling,
            has_cost_limit: settings.get(keys::MAX_COST).is_some(),
            blocks_images: settings.get(keys::BLOCK_IMAGES),
            retention: Retention::of(settings),
            openrouter_variant: Some(settings.get(keys::OPENROUTER_VARIANT)).filter(|variant| variant != "default"),
            most_in_flight: settings.get(keys::MOST_IN_FLIGHT),
            slots: dirs.agent.join("request-slots"),
            adjustments_file: dirs.agent.join("request-adjustments.json"),
        }
    }

    pub(super) fn limits_requests_to(&self, provider: &str) -> bool {
        self.most_in_flight.contains_key(provider)
    }
}

/// Where a sampling setting goes in a request to this model. `None` if the model would refuse it.
fn place_of(setting: &str, model: &Model, is_reasoning: bool) -> Option<&'static [&'static str]> {
    let vendor = Vendor::of(model);
    let id = model.id.rsplit('/').next().unwrap_or_default();
    let is_new_gpt = version(id, "gpt") >= Some((5, 0)) && !id.contains("oss");
    if setting == keys::TEXT_VERBOSITY.name {
        return (model.api == Api::Responses && is_new_gpt).then_some(&["text", "verbosity"]);
    }
    let is_fixed = match model.api {
        Api::Messages => version(id, "claude") >= Some((4, 7)),
        Api::Chat | Api::Responses => is_new_gpt || matches!(id.as_bytes(), [b'o', b'1'..=b'9', ..]),
        Api::Gemini => false,
    };
    if !model.compat["supportsSamplingParams"].as_bool().unwrap_or(!is_fixed) {
        return None;
    }
    // The large hosts refuse a field that they do not know.
    let takes_more = vendor.is_local_server() || matches!(vendor, Vendor::OpenRouter | Vendor::Other);
    let takes_penalties = model.compat["supportsPenaltyAndStopParams"].as_bool().unwrap_or(vendor != Vendor::Xai);
    let has_temperature = model.preferences.sampling.iter().any(|(key, _)| *key == keys::TEMPERATURE.name);
    Some(match (model.api, setting) {
        (Api::Gemini, "temperature") => &["generationConfig", "temperature"],
        (Api::Gemini, "topP") => &["generationConfig", "topP"],
        (Api::Gemini, "topK") => &["generationConfig", "topK"],
        (Api::Gemini, "presencePenalty") => &["generationConfig", "presencePenalty"],
        (Api::Gemini, _) => return None,
        (Api::Messages, _) if is_reasoning => return None,
        (Api::Messages, "topP") if has_temperature && version(id, "claude") >= Some((4, 1)) => return None,
        (_, "temperature") => &["temperature"],
        (_, "topP") => &["top_p"],
        (Api::Messages, "topK") => &["top_k"],
        (Api::Messages, _) => return None,
        (_, "topK") if takes_more => &["top_k"],
        (_, "minP") if takes_more => &["min_p"],
        (api, "presencePenalty") if takes_penalties && (takes_more || api == Api::Chat) => &["presence_penalty"],
        (_, "repetitionPenalty") if matches!(vendor, Vendor::LlamaCpp | Vendor::LmStudio) => &["repeat_penalty"],
        (_, "repetitionPenalty") if takes_penalties && takes_more => &["repetition_penalty"],
        _ => return None,
    })
}

/// Adds the sampling settings, the retention and the route to the options of a request.
pub(super) fn apply(options: &mut Value, model: &Model, is_reasoning: bool) {
    for (setting, value) in &model.preferences.sampling {
        if let Some(place) = place_of(setting, model, is_reasoning) {
            *place.iter().fold(&mut *options, |within, name| &mut within[name]) = value.clone();
        }
    }
    Cache::of(model).add_options(options, model);
    if let Some(variant) = &model.preferences.openrouter_variant
        && Vendor::of(model) == Vendor::OpenRouter
        && !model.id.contains(':')
    {
        options["model"] = format!("{}:{variant}", model.id).into();
    }
}

/// The sampling settings that are set, and that this model at this level does not take.
pub fn unsent_settings(model: &Model, thinking: ThinkingLevel) -> Vec<&'static str> {
    let is_reasoning = Reasoning::of(model, thinking).is_some_and(Reasoning::is_on);
    let settings = model.preferences.sampling.iter().map(|(setting, _)| *setting);
    // omp 18 has this for one API alone, so nobody expects it elsewhere.
    let is_expected = |setting: &&str| *setting != keys::TEXT_VERBOSITY.name || model.api == Api::Responses;
    settings.filter(is_expected).filter(|setting| place_of(setting, model, is_reasoning).is_none()).collect()
}

/// Waits until the provider's limit has room. The request counts, in every process, while the file is held.
pub(super) async fn take_slot(model: &Model) -> Result<Option<File>> {
    let Preferences { most_in_flight, slots, .. } = &model.preferences;
    let Some(&most) = most_in_flight.get(&model.provider) else { return Ok(None) };
    let failed = || format!("{} cannot be kept, since {} cannot be used", keys::MOST_IN_FLIGHT.name, slots.display());
    let name = model.provider.replace(|letter: char| !letter.is_alphanumeric(), "-");
    fs::create_dir_all(slots).with_context(failed)?;
    loop {
        for number in 0..most {
            let slot = File::create(slots.join(format!("{name}.{number}"))).with_context(failed)?;
            match slot.try_lock() {
                Ok(()) => return Ok(Some(slot)),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
            }
        }
        tokio::time::sleep(SLOT_POLL).await;
    }
}
