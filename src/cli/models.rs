//! `omp models`: the models that can be used here.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::base::dirs::Dirs;
use crate::base::text::{counted, inert, short_count};
use crate::config::Settings;
use crate::frontends::stdio::{print, remark};
use crate::protocol::event::Level;
use crate::provider::registry::{Refreshed, Registry, mentions};
use crate::provider::{Model, Prices};

#[derive(clap::Args)]
pub struct Args {
    /// List only models whose provider, id or name contains this. A first word of `refresh` updates the catalogue
    pattern: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, dirs: &Dirs, settings: &Settings) -> Result<()> {
    let (mut registry, warnings) = Registry::load(dirs, settings, None)?;
    for warning in warnings {
        remark(Level::Info, &warning);
    }
    if args.pattern.first().is_some_and(|word| word == "refresh") {
        refresh(&registry).await?;
        registry = registry.reload(settings)?.0;
    }
    let has_action = args.pattern.first().is_some_and(|word| matches!(&**word, "ls" | "list" | "find" | "refresh"));
    let pattern = args.pattern[usize::from(has_action)..].join(" ");
    let mut models = registry.available().await;
    if let Some(fault) = registry.catalogue_fault() {
        remark(Level::Warning, &format!("{fault:#}, so it is not used. `omp models refresh` writes it anew"));
    }
    let is_set_up = !models.is_empty();
    if models.iter().any(|model| model.provider.eq_ignore_ascii_case(&pattern)) {
        models.retain(|model| model.provider.eq_ignore_ascii_case(&pattern));
    } else {
        models.retain(|model| mentions(&pattern, model));
    }
    let listing = if args.json {
        format!("{}\n", json!({"models": models.iter().map(describe).collect::<Vec<_>>()}))
    } else if is_set_up {
        ensure!(!models.is_empty(), "No model that you can use matches `{pattern}`. `omp models` lists them all");
        let mut parts: Vec<_> = models.chunk_by(|one, next| one.provider == next.provider).map(table).collect();
        if models.iter().any(|model| model.prices.is_estimate) {
            parts.push("~ marks an estimate. Set the model's `cost` in models.yml to replace it.\n".into());
        }
        parts.join("\n")
    } else {
        registry.setup_advice()
    };
    print(listing)
}

/// Says how each source fared, and fails if none answered.
async fn refresh(registry: &Registry) -> Result<()> {
    let report = registry.refresh().await?;
    for Refreshed { source, outcome } in &report {
        match outcome {
            Ok(count) => remark(Level::Info, &format!("Refreshed {} from {source}", counted(*count, "model"))),
            Err(error) => remark(Level::Warning, &format!("Cannot refresh from {source}: {error:#}")),
        }
    }
    let any_answered = report.iter().any(|refreshed| refreshed.outcome.is_ok());
    ensure!(any_answered, "No source answered, so the catalogue is unchanged. Check the network, and try again");
    Ok(())
}

fn describe(model: &Model) -> Value {
    let retirement = model.retirement.as_ref();
    json!({
        "provider": model.provider,
        "id": model.id,
        "selector": model.selector(),
        "name": model.name,
        "api": model.api,
        "contextWindow": model.context_window,
        "maxTokens": model.max_tokens,
        "reasoning": model.reasoning,
        "input": if model.vision { &["text", "image"][..] } else { &["text"] },
        "thinkingLevels": model.thinking_levels(),
        "cost": model.prices,
        "costEstimated": model.prices.is_estimate,
        "costTiers": model.prices.tiers.iter().flatten().collect::<Vec<_>>(),
        "retires": retirement.map(|it| it.date.to_string()),
        "successor": retirement.and_then(|it| it.successor.as_deref()),
    })
}

/// The models of one provider.
fn table(models: &[Model]) -> String {
    let yes = |able| if able { "yes" } else { "-" }.to_owned();
    let dollars = |price: f64, prices: &Prices| {
        if price > 0.0 { format!("{}{price:.2}", if prices.is_estimate { "~" } else { "" }) } else { "-".into() }
    };
    let title = format!("{} ({})", inert(&models[0].provider), models.len());
    let mut rows = vec![[&*title, "context", "max-out", "thinking", "images", "$/M in", "$/M out"].map(str::to_owned)];
    rows.extend(models.iter().map(|model| {
        [
            format!("  {}", inert(&model.id)),
            short_count(model.context_window),
            short_count(model.max_tokens),
            yes(model.reasoning),
            yes(model.vision),
            dollars(model.prices.input, &model.prices),
            dollars(model.prices.output, &model.prices),
        ]
    }));
    let width = rows.iter().map(|row| row[0].width()).max().unwrap_or(0);
    let notes = std::iter::once(String::new()).chain(models.iter().map(note));
    let line = |([name, cells @ ..], note): (&[String; 7], String)| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>9}")).collect();
        format!("{name}{}{cells}{note}\n", " ".repeat(width - name.width()))
    };
    rows.iter().zip(notes).map(line).collect()
}

/// What follows a model's columns.
fn note(model: &Model) -> String {
    let mut note = String::new();
    if let Some(tokens) = model.prices.dearer_from().filter(|&tokens| tokens <= model.context_window) {
        note += &format!("  dearer above {}", short_count(tokens));
    }
    if let Some(retirement) = &model.retirement {
        note += &format!("  {} {}", if retirement.has_passed { "retired" } else { "retires" }, retirement.date);
    }
    note
}
