//! What a model's id says about it, and how well it fits what a person typed.

use std::cmp::Reverse;

use crate::conversation::thinking::ThinkingLevel;
use crate::provider::Model;

/// The id without the vendor that gateways put before it.
fn bare(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}

/// People write `opus-4.5`, `Opus 4.5` and `opus-4-5` for the same thing, and Fireworks writes `4p5`.
fn normalize(text: &str) -> String {
    let text = text.to_lowercase();
    let is_digit = |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_digit);
    let is_point = |at: usize| is_digit(at.checked_sub(1)) && is_digit(Some(at + 1));
    let separates = |at, c| matches!(c, '.' | '_' | ' ') || (c == 'p' && is_point(at));
    text.char_indices().map(|(at, c)| if separates(at, c) { '-' } else { c }).collect()
}

/// An id without what clouds and gateways add to it: `claude-opus-4-5` for `claude-opus-4-5@20251101`, for
/// `anthropic/claude-opus-4.5`, and for an ARN that ends in `/us.anthropic.claude-opus-4-5-20251101-v1:0`.
pub fn canonical(id: &str) -> String {
    let lowercase = bare(id).to_lowercase();
    let whole = lowercase.split(['@', '[']).next().unwrap_or_default();
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    // Regions and vendors come first, as in `us.anthropic.` and `databricks-`.
    let mut name = whole;
    while let Some((prefix, rest)) = name.split_once('.')
        && !has_digit(prefix)
        && rest.starts_with(char::is_alphabetic)
    {
        name = rest;
    }
    if name.len() < whole.len() || name.contains("claude") {
        name = without_revision(name);
    }
    if let Some(start) = ["-claude-", "-gpt-", "-gemini-"].iter().find_map(|brand| name.find(brand))
        && !has_digit(&name[..start])
    {
        name = &name[start + 1..];
    }
    let name = normalize(name.trim_end_matches(":latest").trim_end_matches("-latest"));
    without_date(&name).into()
}

/// Without Bedrock's `-v1`, `-v1:0` or `-v1:0:200k`.
fn without_revision(name: &str) -> &str {
    let is_revision = |end: &str| end.split(':').next().is_some_and(|number| number.parse::<u8>().is_ok());
    name.rsplit_once("-v")
        .filter(|(start, end)| is_revision(end) && start.contains('-'))
        .map_or(name, |(start, _)| start)
}

/// Without a final `-20251101` or `-2025-11-01`.
fn without_date(name: &str) -> &str {
    let is_date = |end: &str| end.len() >= 6 && end.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let start = name.match_indices("-20").map(|(at, _)| at).find(|at| is_date(&name[at + 3..]));
    &name[..start.unwrap_or(name.len())]
}

/// The first letters of a canonical id: `qwen` for `qwen3-32b`.
pub fn brand(name: &str) -> &str {
    name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
}

/// The built-in provider that makes the model.
pub fn maker(id: &str) -> Option<&'static str> {
    match brand(&canonical(id)) {
        "claude" => Some("anthropic"),
        "gpt" | "o" | "chatgpt" => Some("openai"),
        "gemini" | "gemma" => Some("google"),
        "grok" => Some("xai"),
        "deepseek" => Some("deepseek"),
        "mistral" | "ministral" | "codestral" | "devstral" | "magistral" | "pixtral" => Some("mistral"),
        _ => None,
    }
}

/// Whether its weights are secret, so that any server that offers it must be a gateway to a paid service.
pub fn is_proprietary(id: &str) -> bool {
    let name = canonical(id);
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    match brand(&name) {
        "claude" | "gemini" | "grok" | "chatgpt" => true,
        // Gateways' aliases.
        "opus" | "sonnet" | "haiku" | "fable" => true,
        "gpt" => name.strip_prefix("gpt-").is_some_and(starts_with_digit),
        "o" => starts_with_digit(&name[1..]),
        _ => false,
    }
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

/// The newest of `models` in the family of `id`, or else of its brand.
pub fn newest_relative<'a>(id: &str, models: &'a [Model]) -> Option<&'a Model> {
    let name = canonical(id);
    let named = models.iter().map(|model| (canonical(&model.id), model));
    let relatives = named.filter(|(other, _)| brand(other) == brand(&name));
    let best = relatives
        .max_by_key(|(other, model)| (family(other) == family(&name), version(other), Reverse(model.id.len())));
    best.map(|(_, model)| model)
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
        let id = normalize(bare(&model.id));
        let selector = normalize(&model.selector());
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
    fn an_id_is_known_however_a_host_writes_it() {
        for (id, name) in [
            ("us.anthropic.claude-opus-5-5", "claude-opus-5-5"),
            ("us-gov.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
            ("anthropic.claude-3-haiku-20240307-v1:0:200k", "claude-3-haiku"),
            ("arn:aws:bedrock:us-east-1:123:inference-profile/global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
            ("claude-opus-4-5@20251101", "claude-opus-4-5"),
            ("anthropic/Claude-Opus-5.5[1m]", "claude-opus-5-5"),
            ("databricks-claude-sonnet-5", "claude-sonnet-5"),
            ("openai.gpt-6.2-sol", "gpt-6-2-sol"),
            ("gpt-4o-2024-08-06", "gpt-4o"),
            ("accounts/fireworks/models/glm-5p3", "glm-5-3"),
            ("deepseek-v3", "deepseek-v3"),
            ("openai/gpt-oss-20b", "gpt-oss-20b"),
            ("qwen3.5-27b-claude-4.6-distilled", "qwen3-5-27b-claude-4-6-distilled"),
        ] {
            assert_eq!(canonical(id), name);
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
