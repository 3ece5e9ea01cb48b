//! A thinking level, fitted to what a model accepts.

use serde::Deserialize;

use super::quirks::{Quirks, Vendor, version};
use super::{Api, Model};
use crate::conversation::thinking::ThinkingLevel::{self, Auto, High, Low, Max, Medium, Minimal, Off, Xhigh};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A named level.
    Effort,
    /// A number of tokens.
    Budget,
    /// Both, as Claude Opus 4.5 takes them.
    BudgetAndEffort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reasoning {
    pub mode: Mode,
    /// One that the model accepts, or `Auto`.
    pub level: ThinkingLevel,
    /// Whether the model is known to take "none" as an effort.
    takes_none: bool,
}

impl Reasoning {
    /// `None` for a model that is sent nothing about reasoning.
    pub fn of(model: &Model, wanted: ThinkingLevel) -> Option<Self> {
        if !model.reasoning || model.compat["supportsReasoningParams"] == false {
            return None;
        }
        let (mode, inferred) = known(model);
        let mode = match model.thinking["mode"].as_str() {
            Some("budget") => Mode::Budget,
            Some("anthropic-budget-effort") => Mode::BudgetAndEffort,
            Some("effort" | "google-level" | "anthropic-adaptive") => Mode::Effort,
            _ => mode,
        };
        let listed = model.thinking["efforts"].as_array().into_iter().flatten();
        let mut levels: Vec<_> = listed.filter_map(|level| ThinkingLevel::deserialize(level).ok()).collect();
        if levels.is_empty() {
            levels.extend(inferred.iter().filter(|&&level| level != Off));
        }
        let requires_effort = model.thinking["requiresEffort"].as_bool();
        if !requires_effort.unwrap_or(!inferred.contains(&Off)) {
            levels.push(Off);
        }
        // A level that the user has named for the wire is accepted by definition.
        let is_named = [&model.compat["reasoningEffortMap"], &model.thinking["effortMap"]]
            .iter()
            .any(|names| names[wanted.name()].is_string());
        let level = if wanted == Auto || is_named || levels.contains(&wanted) {
            wanted
        } else {
            let on = levels.iter().copied().filter(|&level| level != Off);
            on.clone().filter(|&level| level < wanted).max().or(on.min()).unwrap_or(Auto)
        };
        let takes_none = requires_effort == Some(false)
            || model.listed_levels.contains(&Off)
            || version(&model.id, "gpt").is_some()
            || matches!(Vendor::of(model), Vendor::Ollama | Vendor::Mistral | Vendor::Groq | Vendor::Xai);
        Some(Self { mode, level, takes_none })
    }

    pub fn is_on(self) -> bool {
        self.level != Off
    }

    /// The level's name on the wire, if one is sent.
    pub fn effort<'a>(self, model: &'a Model, quirks: &Quirks<'a>) -> Option<&'a str> {
        let name = self.level.name();
        let renamed = quirks.effort_names[name].as_str().or(model.thinking["effortMap"][name].as_str());
        match self.level {
            _ if !quirks.send_effort => None,
            Auto => None,
            Off => renamed.or(self.takes_none.then_some("none")),
            _ => renamed.or(Some(name)),
        }
    }

    /// The level as tokens, leaving a quarter of `max_tokens` for the answer.
    pub fn budget(self, model: &Model, max_tokens: u64) -> Option<u64> {
        let usual = match self.level {
            Auto => return None,
            Off => 0,
            Minimal => 1024,
            Low => 2048,
            Medium => 8192,
            High => 16_384,
            Xhigh | Max => 32_768,
        };
        let budget = model.thinking["effortBudgets"][self.level.name()].as_u64().unwrap_or(usual);
        Some(budget.min(max_tokens - max_tokens / 4))
    }
}

impl Model {
    /// The levels that are sent as they are, from least to most, then `Auto`.
    pub fn thinking_levels(&self) -> Vec<ThinkingLevel> {
        let quirks = Quirks::of(self, true);
        let has_only_effort =
            self.api == Api::Responses || (self.api == Api::Chat && quirks.thinking_format == "openai");
        if has_only_effort && !quirks.send_effort {
            return Vec::new();
        }
        let is_own = |&level: &ThinkingLevel| Reasoning::of(self, level).is_some_and(|sent| sent.level == level);
        [Off, Minimal, Low, Medium, High, Xhigh, Max, Auto].into_iter().filter(is_own).collect()
    }

    /// The level that is sent for `wanted`.
    pub fn nearest_level(&self, wanted: ThinkingLevel) -> ThinkingLevel {
        Reasoning::of(self, wanted).map_or(wanted, |sent| sent.level)
    }
}

/// The catalogue's levels where it has them.
fn known(model: &Model) -> (Mode, &[ThinkingLevel]) {
    let (mode, levels) = inferred(model);
    // The older Claude and Gemini models take a budget, whatever efforts a source lists beside it.
    let takes_budget =
        mode == Mode::Budget && ["claude", "gemini"].iter().any(|name| version(&model.id, name).is_some());
    if model.listed_levels.is_empty() || takes_budget { (mode, levels) } else { (Mode::Effort, &model.listed_levels) }
}

/// What the id implies. An unknown model gets the three levels that every reasoning API takes.
fn inferred(model: &Model) -> (Mode, &'static [ThinkingLevel]) {
    const BUDGETS: &[ThinkingLevel] = &[Off, Minimal, Low, Medium, High, Xhigh];
    let id = model.id.to_ascii_lowercase();
    let has = |word| id.contains(word);
    let vendor = Vendor::of(model);
    let levels: &[_] = match (version(&id, "claude"), version(&id, "gpt"), version(&id, "gemini")) {
        (Some((5.., _)), ..) if has("haiku") => &[Off, Low, Medium, High, Xhigh, Max],
        (Some(claude), ..) if claude >= (5, 5) || has("fable") || has("mythos") => &[Low, Medium, High, Xhigh, Max],
        (Some(claude), ..) if claude >= (4, 7) => &[Off, Low, Medium, High, Xhigh, Max],
        (Some((4, 6)), ..) => &[Off, Low, Medium, High, Max],
        _ if model.api == Api::Messages => return (Mode::Budget, BUDGETS),

        (_, Some((5, 0)), _) if has("-pro") => &[High],
        (_, Some((5, 0)), _) if !has("codex") => &[Minimal, Low, Medium, High],
        (_, Some((5, 0 | 1)), _) if has("codex") => &[Low, Medium, High],
        (_, Some((5, 1)), _) => &[Off, Low, Medium, High],
        (_, Some((5, _)), _) if has("-pro") => &[Medium, High, Xhigh],
        (_, Some((5, ..6)), _) if has("codex") => &[Low, Medium, High, Xhigh],
        (_, Some((5, ..6)), _) => &[Off, Low, Medium, High, Xhigh],
        (_, Some((5, _)), _) => &[Off, Low, Medium, High, Xhigh, Max],
        (_, Some((6, 0)), _) if has("sol") => &[Off, Low, Medium, High, Xhigh, Max],
        (_, Some((6.., _)), _) if has("luna") || has("terra") => &[Off, Low, Medium, High, Xhigh, Max],
        (_, Some((6.., _)), _) => &[Low, Medium, High, Xhigh, Max],

        (.., Some((..3, _))) if has("pro") => return (Mode::Budget, &BUDGETS[1..]),
        (.., Some((..3, _))) => return (Mode::Budget, &BUDGETS[..5]),
        (.., Some((3, 0))) if has("pro") => &[Low, High],
        (.., Some((3, ..=6))) if has("flash") => &[Minimal, Low, Medium, High],
        (.., Some((4.., _))) if has("neon") || has("hydrogen") => &[Low, Medium, High, Xhigh],

        _ if model.api == Api::Gemini && has("gemma") => &[Minimal, High],
        _ if has("grok") && has("mini") => &[Low, High],
        _ if version(&id, "grok") == Some((4, 3)) => &[Off, Low, Medium, High, Xhigh],
        _ if version(&id, "grok") > Some((4, 3)) => &[Low, Medium, High, Xhigh],
        _ if vendor == Vendor::DeepSeek && has("flash") => &[Off, Low, High, Max],
        _ if vendor == Vendor::DeepSeek => &[Off, High, Max],
        _ if vendor == Vendor::Mistral && has("large") => &[Low, Medium, High],
        _ if vendor == Vendor::Mistral && (has("medium") || has("small")) => &[Off, High],
        _ if vendor == Vendor::Mistral => &[Low, High, Max],
        _ if model.api == Api::Gemini || has("gemini") || has("gpt-oss") || is_o_series(&id) => &[Low, Medium, High],
        _ => &[Off, Low, Medium, High],
    };
    (Mode::Effort, levels)
}

fn is_o_series(id: &str) -> bool {
    matches!(id.trim_start_matches("openai/").as_bytes(), [b'o', b'1'..=b'9', ..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn model(api: Api, id: &str) -> Model {
        Model { api, id: id.into(), reasoning: true, ..Model::default() }
    }

    #[test]
    fn a_level_falls_to_the_nearest_that_the_model_takes() {
        for (api, id, wanted, mode, level) in [
            (Api::Messages, "claude-haiku-4-5", Minimal, Mode::Budget, Minimal),
            (Api::Messages, "claude-opus-4-6", Xhigh, Mode::Effort, High),
            (Api::Messages, "claude-opus-5", Off, Mode::Effort, Off),
            (Api::Messages, "claude-opus-5-5", Off, Mode::Effort, Low),
            (Api::Messages, "claude-fable-5-1", Max, Mode::Effort, Max),
            (Api::Responses, "gpt-5", Off, Mode::Effort, Minimal),
            (Api::Responses, "gpt-5.2", Minimal, Mode::Effort, Low),
            (Api::Responses, "gpt-6.3-astra", Max, Mode::Effort, Max),
            (Api::Responses, "gpt-5.5", Max, Mode::Effort, Xhigh),
            (Api::Responses, "gpt-7-luna", Off, Mode::Effort, Off),
            (Api::Messages, "claude-haiku-6", Off, Mode::Effort, Off),
            (Api::Chat, "grok-5", Off, Mode::Effort, Low),
            (Api::Responses, "o3", Off, Mode::Effort, Low),
            (Api::Gemini, "gemini-2.5-pro", Off, Mode::Budget, Minimal),
            (Api::Gemini, "gemini-3-pro-preview", Medium, Mode::Effort, Low),
            (Api::Gemini, "gemini-4-neon", Minimal, Mode::Effort, Low),
            (Api::Gemini, "gemma-4-31b-it", Medium, Mode::Effort, Minimal),
            (Api::Chat, "unheard-of", Auto, Mode::Effort, Auto),
        ] {
            let reasoning = Reasoning::of(&model(api, id), wanted).unwrap();
            assert_eq!((reasoning.mode, reasoning.level), (mode, level), "{id}");
        }
    }

    #[test]
    fn the_catalogue_overrides_the_id_but_not_a_budget() {
        let sent = |id| {
            let model = Model { listed_levels: vec![Low, Max], ..model(Api::Messages, id) };
            Reasoning::of(&model, High).map(|reasoning| (reasoning.mode, reasoning.level))
        };
        assert_eq!(sent("MiniMax-M4"), Some((Mode::Effort, Low)));
        assert_eq!(sent("claude-opus-4-5"), Some((Mode::Budget, High)));
    }

    #[test]
    fn the_model_file_overrides_the_id() {
        let thinking = json!({"mode": "anthropic-adaptive", "efforts": ["max", 3, "medium"], "requiresEffort": true,
            "effortMap": {"max": "ultra"}});
        let model = Model { thinking, ..model(Api::Messages, "house-model") };
        let effort = |level| Reasoning::of(&model, level).unwrap().effort(&model, &Quirks::of(&model, true));
        assert_eq!([Off, Xhigh, Max].map(effort), [Some("medium"), Some("medium"), Some("ultra")]);
    }
}
