use jiff::civil::date;

use super::*;
use crate::provider::prices::Prices;
use crate::provider::registry::builtin::HOSTED;
use crate::provider::registry::presets::PRESETS;
use crate::provider::services::SERVICES;

fn on(today: Date) -> Catalogue {
    Catalogue::new(PathBuf::from("no-such-folder/catalogue.tsv"), today)
}

/// The providers that have rows, each with its default model.
fn defaults() -> BTreeMap<&'static str, &'static str> {
    let presets = PRESETS.iter().filter(|preset| !preset.asks_for_models).map(|preset| &preset.hosted);
    // These two serve models whose rows stand under another provider.
    let services =
        SERVICES.into_iter().filter(|hosted| !matches!(hosted.id, "bedrock-mantle" | "cloudflare-ai-gateway"));
    HOSTED.iter().chain(services).chain(presets).map(|hosted| (hosted.id, hosted.default)).collect()
}

#[test]
fn every_row_parses_is_found_and_belongs_to_a_provider() {
    let providers = defaults();
    assert!(BUNDLED.rows().is_sorted());
    for row in BUNDLED.rows() {
        let entry = Entry::parse(row).expect(row);
        assert!(providers.contains_key(&*entry.provider), "{row}");
        assert_eq!(BUNDLED.row(&entry.provider, &entry.id), Some(row));
        assert_eq!(Entry::parse(&entry.to_string()).as_ref(), Some(&entry));
        assert!(entry.compat.is_empty() || serde_json::from_str::<serde_json::Value>(&entry.compat).is_ok(), "{row}");
    }
    assert_eq!(BUNDLED.row("anthropic", "claude-opus"), None);
    assert_eq!(BUNDLED.row("zzz", "m"), None);
}

#[test]
fn every_default_is_listed_and_has_no_end_within_half_a_year() {
    let catalogue = on(BUNDLED.date().unwrap() + jiff::Span::new().months(6));
    for (provider, default) in defaults() {
        let entry = catalogue.get(provider, default);
        assert!(entry.is_some_and(|entry| entry.is_offered(catalogue.today)), "{provider}/{default}");
    }
}

#[test]
fn a_model_is_offered_until_the_day_it_retires() {
    let is_offered = |today| on(today).offered("anthropic").iter().any(|entry| entry.id == "claude-opus-4-5");
    assert!(is_offered(date(2027, 1, 21)));
    assert!(!is_offered(date(2027, 1, 22)));
}

#[test]
fn a_default_that_has_retired_gives_way() {
    assert_eq!(on(date(2026, 12, 14)).living_default("google", "gemini-4-argon"), "gemini-4-argon");
    let catalogue = on(date(2026, 12, 31));
    for (provider, default, living) in [
        ("google", "gemini-4-argon", "gemini-4-carbon"),
        // Its successor has retired too.
        ("deepseek", "deepseek-chat", "deepseek-flash"),
        // It has no successor.
        ("xai", "grok-build-0.1", "grok-4.7"),
        ("xai", "unheard-of", "unheard-of"),
    ] {
        assert_eq!(catalogue.living_default(provider, default), living);
    }
}

#[test]
fn an_unlisted_model_has_its_nearest_relative() {
    let catalogue = on(date(2026, 12, 31));
    let nearest = |id, least| {
        let found = catalogue.nearest(&["anthropic", "openai", "openrouter"], id, least, |entry| entry.window > 0);
        found.map(|entry| entry.id)
    };
    for (id, least, relative) in [
        ("anthropic/Claude-Opus-4.7", Likeness::Same, Some("claude-opus-4-7")),
        ("claude-opus-9-1", Likeness::Same, None),
        ("claude-opus-9-1", Likeness::Family, Some("claude-opus-5-6")),
        ("claude-2-haiku", Likeness::Family, Some("claude-haiku-4-5")),
        ("gpt-6.4-sol", Likeness::Family, Some("gpt-6.2-sol")),
        ("claude-sonnet-next", Likeness::Family, None),
        ("claude-sonnet-next", Likeness::Brand, Some("claude-sonnet-5-6")),
        ("gpt-7-luna-turbo", Likeness::Brand, Some("gpt-6-luna")),
        ("m", Likeness::Brand, None),
        ("", Likeness::Brand, None),
    ] {
        assert_eq!(nearest(id, least).as_deref(), relative, "{id}");
    }
}

#[test]
fn a_refreshed_row_fills_its_gaps_from_the_bundle_and_loses_to_a_newer_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("catalogue.tsv");
    // The clock is behind the bundled table.
    let open = || Catalogue::new(path.clone(), date(2026, 1, 1));
    let catalogue = open();
    let mut revision = catalogue.revision();
    let prices = Some(Prices::flat(1.0, 2.0, 3.0, 4.0));
    revision.add(Entry { prices, ..Entry::new("anthropic", "claude-opus-4-5") });
    revision.add(Entry::new("anthropic", "claude-new"));
    revision.save().unwrap();
    let entry = open().get("anthropic", "claude-opus-4-5").unwrap();
    assert_eq!((entry.prices, entry.window, entry.retires), (prices, 200_000, Some(date(2027, 1, 22))));
    assert!(open().offered("anthropic").contains(&entry));

    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, text.replace(&format!("\t{}", BUNDLED.date().unwrap()), "\t2026-06-01")).unwrap();
    assert_eq!(open().all("anthropic"), on(date(2026, 1, 1)).all("anthropic"));
    assert_eq!(open().get("anthropic", "claude-new"), None);
}
