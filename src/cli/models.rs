//! `omp models`: the models that can be used here.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::base::dirs::Dirs;
use crate::base::event::Level;
use crate::base::text::{inert, short_count};
use crate::config::Settings;
use crate::frontends::stdio::{print, remark};
use crate::provider::Model;
use crate::provider::registry::{Registry, mentions};

#[derive(clap::Args)]
pub struct Args {
    /// List only models whose provider, id or name contains this
    pattern: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, dirs: &Dirs, settings: &Settings) -> Result<()> {
    let (registry, warnings) = Registry::load(dirs, settings, None)?;
    warnings.iter().for_each(|warning| remark(Level::Info, warning));
    // omp's actions all come to a listing here, where nothing is cached.
    let has_action = args.pattern.first().is_some_and(|word| matches!(&**word, "ls" | "list" | "find" | "refresh"));
    let pattern = args.pattern[usize::from(has_action)..].join(" ");
    let mut models = registry.available().await;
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
        models.chunk_by(|one, next| one.provider == next.provider).map(table).collect::<Vec<_>>().join("\n")
    } else {
        registry.setup_advice()
    };
    print(listing)
}

fn describe(model: &Model) -> Value {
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
        "cost": model.prices,
    })
}

/// The models of one provider.
fn table(models: &[Model]) -> String {
    let yes = |able| if able { "yes" } else { "-" }.to_owned();
    let dollars = |price: f64| if price > 0.0 { format!("{price:.2}") } else { "-".into() };
    let title = format!("{} ({})", inert(&models[0].provider), models.len());
    let mut rows = vec![[&*title, "context", "max-out", "thinking", "images", "$/M in", "$/M out"].map(str::to_owned)];
    rows.extend(models.iter().map(|model| {
        [
            format!("  {}", inert(&model.id)),
            short_count(model.context_window),
            short_count(model.max_tokens),
            yes(model.reasoning),
            yes(model.vision),
            dollars(model.prices.input),
            dollars(model.prices.output),
        ]
    }));
    let width = rows.iter().map(|row| row[0].width()).max().unwrap_or(0);
    let line = |[name, cells @ ..]: &[String; 7]| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>9}")).collect();
        format!("{name}{}{cells}\n", " ".repeat(width - name.width()))
    };
    rows.iter().map(line).collect()
}
