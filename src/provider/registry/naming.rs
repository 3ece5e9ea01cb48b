//! What a model's id says about it, and how well it fits what a person typed.

use std::cmp::Reverse;

use crate::base::thinking::ThinkingLevel;
use crate::provider::Model;

/// The id without the vendor that gateways put before it.
fn bare(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}

/// People write `opus-4.5`, `Opus 4.5` and `opus-4-5` for the same thing.
fn normalize(text: &str) -> String {
    text.to_lowercase().replace(['.', '_', ' '], "-")
}

/// The words without digits: `claude opus` for `claude-opus-4-5-20251101`.
pub fn family(id: &str) -> Vec<String> {
    let words = bare(id).split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| word != "latest" && !word.contains(|c: char| c.is_ascii_digit())).collect()
}

/// `[4, 5]` for `claude-opus-4-5-20251101`. Dates and sizes such as `70b` are no part of it.
pub fn version(id: &str) -> Vec<u32> {
    let words = bare(id).split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.ends_with(['b', 'B']));
    let numbers = words.filter_map(|word| word.trim_matches(char::is_alphabetic).parse().ok());
    numbers.take_while(|&number| number < 100).collect()
}

/// Splits off a final `:high`. Any other text after a colon is part of the name, as in `qwen3:8b`.
pub fn split_level(pattern: &str) -> (&str, Option<ThinkingLevel>) {
    match pattern.rsplit_once(':').map(|(name, level)| (name, level.parse())) {
        Some((name, Ok(level))) => (name.trim_end(), Some(level)),
        _ => (pattern, None),
    }
}

/// The model that `typed` most likely means: the closest fit, from the earliest provider, in its newest version.
pub fn best_match<'a>(typed: &str, models: &'a [Model]) -> Option<&'a Model> {
    let typed = normalize(typed);
    let ranked = models.iter().filter_map(|model| {
        let closeness = closeness(&typed, model)?;
        let provider = models.iter().position(|other| other.provider == model.provider);
        Some(((closeness, provider, Reverse(version(&model.id)), model.id.len()), model))
    });
    ranked.min_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, model)| model)
}

/// Lower is closer.
fn closeness(typed: &str, model: &Model) -> Option<u8> {
    let id = normalize(model.id.trim_end_matches(":latest"));
    let words = format!("-{}-", id.replace(['/', ':'], "-"));
    let as_words = format!("-{}-", typed.replace(['/', ':'], "-"));
    let tests = [
        id == typed || bare(&id) == typed,
        // `opus-5` means that version, and not `opus-5-5`.
        typed.ends_with(|c: char| c.is_ascii_digit()) && words.ends_with(&as_words),
        words.contains(&as_words),
        mentions(typed, model),
    ];
    (0..).zip(tests).find_map(|(rank, passes)| passes.then_some(rank))
}

/// Whether `typed` is part of the model's provider, id or name.
pub fn mentions(typed: &str, model: &Model) -> bool {
    let typed = normalize(typed);
    normalize(&model.selector()).contains(&typed) || normalize(&model.name).contains(&typed)
}

/// Up to three models that `typed` may be a slip for.
pub fn suggestions(typed: &str, models: &[Model]) -> Vec<String> {
    let typed = normalize(typed);
    let likeness = |model: &Model| {
        let (id, selector) = (normalize(bare(&model.id)), normalize(&model.selector()));
        let names = id.split(['-', ':']).chain([&*id, &*selector]);
        names.map(|name| strsim::normalized_damerau_levenshtein(&typed, name)).fold(0.0, f64::max)
    };
    let mut alike: Vec<_> =
        models.iter().map(|model| (likeness(model), model)).filter(|(score, _)| *score >= 0.5).collect();
    alike.sort_by(|(a, one), (b, other)| b.total_cmp(a).then_with(|| version(&other.id).cmp(&version(&one.id))));
    alike.iter().take(3).map(|(_, model)| model.selector()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn models() -> Vec<Model> {
        let selectors = "a/claude-opus-4-5-20251101 a/claude-opus-4-5 a/claude-opus-5 a/claude-opus-5-5 \
            a/claude-3-7-sonnet a/claude-sonnet-5 b/anthropic/claude-opus-6 b/gemini-4 b/gpt-5-mini \
            b/qwen/qwen3-32b c/qwen3:8b c/qwen3:latest";
        let model =
            |(provider, id): (&str, &str)| Model { provider: provider.into(), id: id.into(), ..Model::default() };
        selectors.split(' ').filter_map(|selector| selector.split_once('/')).map(model).collect()
    }

    #[test]
    fn a_part_of_a_name_finds_the_model_that_was_meant() {
        for (typed, meant) in [
            ("opus", "a/claude-opus-5-5"),
            ("opus-5", "a/claude-opus-5"),
            ("Opus 4.5", "a/claude-opus-4-5"),
            ("claude-opus-6", "b/anthropic/claude-opus-6"),
            ("sonn", "a/claude-sonnet-5"),
            ("mini", "b/gpt-5-mini"),
            ("qwen3", "c/qwen3:latest"),
            ("8b", "c/qwen3:8b"),
        ] {
            assert_eq!(best_match(typed, &models()).map(Model::selector).as_deref(), Some(meant), "{typed}");
        }
    }

    #[test]
    fn a_slip_gets_suggestions_and_nonsense_none() {
        assert_eq!(suggestions("sonet", &models()), ["a/claude-sonnet-5", "a/claude-3-7-sonnet"]);
        assert!(suggestions("zzzzzz", &models()).is_empty());
    }

    #[test]
    fn only_a_thinking_level_is_split_off() {
        assert_eq!(split_level("qwen3:8b:HIGH"), ("qwen3:8b", Some(ThinkingLevel::High)));
        assert_eq!(split_level("qwen3:8b"), ("qwen3:8b", None));
    }
}
