//! `/usage`, `/tools` and `/hotkeys`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::caller::Caller;
use super::panel;
use crate::base::text::short_count;
use crate::conversation::message::{Usage, dollar_sign};
use crate::protocol::event::Event;
use crate::runtime::Recorder;
use crate::session::Purpose;

#[derive(Default)]
struct Tally {
    requests: u64,
    input: u64,
    cached: u64,
    output: u64,
    cost: f64,
    is_estimate: bool,
}

impl Tally {
    fn add(&mut self, usage: &Usage) {
        self.requests += 1;
        self.input += usage.prompt();
        self.cached += usage.cache_read;
        self.output += usage.output;
        self.cost += usage.cost.total;
        self.is_estimate |= usage.cost.estimated;
    }

    fn row(&self, name: &str) -> Vec<String> {
        let hits = (self.cached * 100).checked_div(self.input).map_or("-".into(), |share| format!("{share}%"));
        let [input, cached, output] = [self.input, self.cached, self.output].map(short_count);
        vec![
            name.into(),
            self.requests.to_string(),
            input,
            cached,
            hits,
            output,
            format!("{}{:.4}", dollar_sign(self.is_estimate), self.cost),
        ]
    }
}

pub(super) async fn usage(caller: &Caller) -> Result<()> {
    let recorder = caller.agent().recorder.clone();
    let mut text = tokio::task::spawn_blocking(move || usage_table(&recorder)).await?;
    if let Ok(maintenance) = caller.agent().maintenance() {
        text = format!("{text}\n\n{}", maintenance.keep_alive.describe());
    }
    panel::read(caller, "Usage", text).await;
    Ok(())
}

fn usage_table(recorder: &Recorder) -> String {
    let mut by_model = BTreeMap::<_, Tally>::new();
    let mut total = Tally::default();
    let positions = recorder.session().all_positions();
    // The session is locked for one entry at a time, since a run may be writing to it.
    for (reply, purpose) in positions.filter_map(|position| recorder.session().receipt_at(position)) {
        if reply.usage != Usage::default() {
            let model =
                if reply.model.is_empty() { "other".into() } else { format!("{}/{}", reply.provider, reply.model) };
            let name = match purpose {
                Purpose::Conversation => model,
                Purpose::Side => model + " (side)",
                Purpose::CacheRefresh => model + " (cache refresh)",
            };
            by_model.entry(name).or_default().add(&reply.usage);
            total.add(&reply.usage);
        }
    }
    if by_model.is_empty() {
        return "This session has used no tokens yet.".into();
    }
    let mut rows = vec![["Model", "Requests", "Input", "Cached", "Hits", "Output", "Cost"].map(String::from).to_vec()];
    rows.extend(by_model.iter().map(|(model, tally)| tally.row(model)));
    rows.extend((by_model.len() > 1).then(|| total.row("Total")));
    panel::columns(&rows, true)
}

pub(super) async fn tools(caller: &Caller) -> Result<()> {
    let toolbox = caller.agent().ready().await?.toolbox.clone();
    let rows = toolbox.specs().map(|spec| {
        let is_declared = toolbox.declared().iter().any(|declared| declared.name == spec.name);
        let sentence = spec.description.lines().next().and_then(|line| line.split_inclusive(". ").next());
        let how = if is_declared { "" } else { " (listed by name, and called through `use`)" };
        format!("{}{how}\n  {}", spec.name, sentence.unwrap_or_default().trim_end())
    });
    let text = rows.collect::<Vec<_>>().join("\n");
    panel::read(caller, "Tools", if text.is_empty() { "The model has no tools.".into() } else { text }).await;
    Ok(())
}

pub(super) async fn hotkeys(caller: &Caller) -> Result<()> {
    caller.events.send(Event::Hotkeys);
    Ok(())
}

pub(super) async fn help(caller: &Caller) -> Result<()> {
    caller.events.send(Event::Help);
    Ok(())
}
