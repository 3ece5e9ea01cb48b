//! `remote`: the provider compacts the older history itself, or the user's own service summarises it.

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;

use super::{Cause, Change, Job, Method, Summary, soft};
use crate::config::keys;
use crate::conversation::tokens;
use crate::provider::native::{self, Compacted, Form, LOWEST_TRIGGER};
use crate::session::Native;

pub struct Remote;

#[async_trait]
impl Method for Remote {
    fn name(&self) -> &'static str {
        "remote"
    }

    fn status(&self) -> &'static str {
        "Auto server compaction…"
    }

    fn asks_a_model(&self) -> bool {
        true
    }

    fn check(&self, job: &Job) -> Result<()> {
        let has_service = job.settings.get(keys::COMPACTION_REMOTE_ENDPOINT).is_some();
        ensure!(has_service || !forms(job).is_empty(), "this provider has no compaction of its own");
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<Change> {
        let model = &job.speaker.model;
        let mut failure = anyhow!("this provider has no compaction of its own");
        for form in forms(job) {
            // Only the part to be replaced is sent. It is a prefix of the last request, so it is cached.
            let request = job.speaker.request(&job.context.messages[..job.cut]);
            match native::compact(request, form, &job.instructions()).await {
                Ok(compacted) => return Ok(Change::Summarise(summary(job, form, compacted))),
                Err(error) => failure = error,
            }
        }
        let endpoint = &job.settings.get(keys::COMPACTION_REMOTE_ENDPOINT).ok_or(failure)?;
        soft::summarise(job, |prompt| async move { native::summarise_at(endpoint, model, soft::SYSTEM, &prompt).await })
            .await
    }
}

fn forms(job: &Job) -> Vec<Form> {
    let older = (tokens::of_messages(&job.context.messages[..job.cut]) as f64 * job.budget.ratio) as u64;
    let is_possible = |form: &Form| match form {
        _ if job.cause == Cause::Overflow && older > job.speaker.model.context_window => false,
        // OpenAI takes no instructions.
        Form::Streaming | Form::Endpoint if !job.focus.is_empty() => false,
        Form::Streaming => job.settings.get(keys::COMPACTION_REMOTE_STREAMING),
        // Under its trigger, the request would be answered instead.
        Form::Threshold => older > LOWEST_TRIGGER * 11 / 10,
        Form::Endpoint | Form::OnDemand => true,
    };
    native::forms(&job.speaker.model).into_iter().filter(is_possible).collect()
}

fn summary(job: &Job, form: Form, Compacted { items, text, usage }: Compacted) -> Summary {
    job.spend(&job.speaker.model, usage);
    let model = &job.speaker.model;
    // Encrypted text is about twice as long as what it holds.
    let guess = if text.is_empty() {
        tokens::of_text(&serde_json::json!(items).to_string()) / 2
    } else {
        tokens::of_text(&text)
    };
    let native =
        (!items.is_empty()).then(|| Native { api: model.api.name().into(), provider: model.provider.clone(), items });
    let user_words = (form == Form::Streaming).then(|| job.settings.get(keys::COMPACTION_RETAINED_BUDGET));
    Summary { native, dense_tokens: guess, user_words, ..Summary::text(text) }
}
