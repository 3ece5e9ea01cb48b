//! The commands that show and maintain the context.

use anyhow::{Context as _, Result, bail, ensure};

use super::caller::Caller;
use crate::assembly::Agent;
use crate::base::text::{counted, short_count};
use crate::compaction::{self, Method, Outcome, carry, elide, shake};
use crate::conversation::message::{Block, Message};
use crate::conversation::tokens;
use crate::protocol::event::{Event, Level};
use crate::protocol::report::ContextReport;
use crate::runtime::{Hold, Work};
use crate::session::{Context, Elision, Entry};

const MOST_PINNED_TOKENS: u64 = 8000;

pub async fn compact(caller: &Caller, arguments: &str) -> Result<()> {
    let (word, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let named = |names: &[&str]| names.iter().filter_map(|name| compaction::method(name)).collect::<Vec<_>>();
    let (methods, focus) = match &*word.to_lowercase() {
        "soft" => (named(&["soft"]), rest),
        "remote" => (named(&["remote", "soft"]), rest),
        "snapcompact" if rest.is_empty() => (named(&["snapcompact"]), rest),
        "snapcompact" => bail!("snapcompact takes no focus text. Use /compact soft for that."),
        _ => {
            // Shaking has a command of its own, and leaves no summary.
            let mut methods = compaction::method_order(&caller.services.options.settings);
            methods.retain(|method| method.name() != "shake");
            if methods.iter().all(|method| !method.asks_a_model()) {
                methods.extend(named(&["soft"]));
            }
            (methods, arguments)
        }
    };
    caller.ready_agent().await?;
    let hold = caller.handle.take_over().await;
    start(caller, hold, methods, focus, &COMPACT)
}

pub async fn handoff(caller: &Caller, focus: &str) -> Result<()> {
    caller.ready_agent().await?;
    let hold = caller.handle.hold()?;
    if caller.agent().recorder.session().context().messages.len() < 2 {
        caller.events.notice(Level::Info, "Nothing to hand off (no messages yet)");
        return Ok(());
    }
    start(caller, hold, Vec::from_iter(compaction::method("handoff")), focus, &HANDOFF)
}

struct Wording {
    name: &'static str,
    status: &'static str,
    done: Option<&'static str>,
    too_small: &'static str,
    already: &'static str,
}

const COMPACT: Wording = Wording {
    name: "Compaction",
    status: "Compacting context…",
    done: None,
    too_small: "Nothing to compact (session too small)",
    already: "Already compacted",
};
const HANDOFF: Wording = Wording {
    name: "Handoff",
    status: "Generating handoff…",
    done: Some("Context handed off and compacted in place"),
    too_small: "Nothing to hand off (session too small)",
    already: "Nothing to hand off (already compacted)",
};

fn start(
    caller: &Caller,
    hold: Hold<Agent>,
    methods: Vec<&'static dyn Method>,
    focus: &str,
    wording: &'static Wording,
) -> Result<()> {
    let maintenance = caller.agent().maintenance()?;
    let events = caller.services.events.clone();
    let focus = focus.to_owned();
    hold.start(Work::of_pass(wording.name, &caller.services.events, async move {
        let (level, news) = match maintenance.on_request(&methods, &focus, wording.status).await? {
            Outcome::Reduced(_) => (Level::Info, wording.done.map(str::to_owned)),
            Outcome::TooSmall => (Level::Info, Some(wording.too_small.into())),
            Outcome::AlreadyCompacted => (Level::Info, Some(wording.already.into())),
            Outcome::Failed(reasons) => {
                (Level::Error, Some(format!("{} failed: {reasons}. The context is as it was.", wording.name)))
            }
        };
        if let Some(news) = news {
            events.notice(level, news);
        }
        Ok(())
    }));
    Ok(())
}

pub async fn shake(caller: &Caller, what: &str) -> Result<()> {
    let _hold = caller.handle.hold()?;
    let recorder = &caller.agent().recorder;
    let (context, artifacts) = {
        let session = recorder.session();
        (session.context().clone(), session.artifacts())
    };
    // A summary's pages are history, not attachments.
    let messages = || context.messages.iter().zip(&context.ids).skip(context.start());
    let (elision, count, noun, nothing) = match &*what.to_lowercase() {
        "" | "elide" => {
            let regions = shake::regions(&context.messages, context.start());
            (elide::store(&context, &regions, &artifacts), regions.len(), "region", "Nothing to shake")
        }
        "images" => {
            let images = |message: &Message| message.parts().iter().filter(|part| part.as_text().is_none()).count();
            let ids = messages().filter(|(message, _)| images(message) > 0).map(|(_, id)| id.clone()).collect();
            let count = messages().map(|(message, _)| images(message)).sum();
            (Elision { images: ids, ..Elision::default() }, count, "image", "No images found")
        }
        "thinking" => {
            let blocks = messages().filter_map(|(message, _)| message.as_reply()).flat_map(|reply| &reply.content);
            let count =
                blocks.filter(|block| matches!(block, Block::Thinking { .. } | Block::RedactedThinking { .. })).count();
            (Elision { reasoning: true, ..Elision::default() }, count, "thinking block", "No thinking blocks found")
        }
        other => bail!("/shake takes elide, images or thinking, not `{other}`."),
    };
    let mut news = nothing.to_owned();
    if count > 0 {
        recorder.append(Entry::Elision(elision))?;
        let freed = tokens::of_messages(&context.messages)
            .saturating_sub(tokens::of_messages(&recorder.session().context().messages));
        news = format!("Shook out {} (about {} tokens)", counted(count, noun), short_count(freed));
        recorder.show_totals();
    }
    caller.events.notice(Level::Info, news);
    Ok(())
}

/// With no text, pins the model's last answer.
pub async fn keep(caller: &Caller, text: &str) -> Result<()> {
    let window = caller.agent().ready().await?.model.context_window;
    let note = {
        let recorder = caller.agent().recorder.clone();
        let session = recorder.session();
        let answers = session.context().messages.iter().rev().filter_map(|message| message.as_reply());
        let last_answer = || answers.map(|reply| reply.text()).find(|text| !text.trim().is_empty());
        let text = if text.is_empty() {
            last_answer().context("There is no answer to pin yet. Give /keep a text.")?
        } else {
            text.into()
        };
        let pinned = tokens::of_text(&text) + tokens::of_text(&carry::pinned(&session, None).unwrap_or_default());
        let limit = MOST_PINNED_TOKENS.min(window / 16);
        let clears = text.eq_ignore_ascii_case("clear");
        ensure!(
            clears || pinned <= limit,
            "That would pin {pinned} tokens, over the limit of {limit}. Shorten it, or use /keep clear."
        );
        carry::keep_note((!clears).then_some(&text))
    };
    if caller.handle.has_work() {
        caller.events.notice(Level::Info, "Pinning that as soon as the model can be told.");
    }
    caller.handle.tell_model(note)?;
    Ok(())
}

pub async fn show(caller: &Caller) -> Result<()> {
    let setup = caller.agent().ready().await?;
    let maintenance = caller.agent().maintenance()?;
    let used = maintenance.tokens();
    let threshold = maintenance.threshold();
    let recorder = caller.agent().recorder.clone();
    let session = recorder.session();
    let context = session.context();

    let system = tokens::of_text(&setup.system);
    let mut categories = vec![("System prompt", system), ("Tools", setup.preamble - system)];
    categories.extend(message_categories(context));
    let estimated = categories.iter().map(|(_, tokens)| tokens).sum::<u64>().max(1);
    for (_, tokens) in &mut categories {
        *tokens = *tokens * used / estimated;
    }
    categories.retain(|(_, tokens)| *tokens > 0);

    let usages = context.messages.iter().filter_map(|message| message.as_reply()).map(|reply| reply.usage);
    let (cached, sent) =
        usages.fold((0, 0), |(cached, sent), usage| (cached + usage.cache_read, sent + usage.prompt()));
    caller.events.send(Event::Context(ContextReport {
        model: setup.model.selector(),
        window: setup.model.context_window,
        used,
        categories: categories.into_iter().map(|(name, tokens)| (name.into(), tokens)).collect(),
        threshold: compaction::is_automatic(&caller.services.options.settings).then_some(threshold),
        cache_hit_rate: (sent > 0).then(|| cached as f64 / sent as f64),
        last_break: context.last_break.map(Into::into),
    }));
    Ok(())
}

fn message_categories(context: &Context) -> [(&'static str, u64); 6] {
    let [mut summary, mut user, mut replies, mut reasoning, mut results, mut images] = [0; 6];
    for (index, message) in context.messages.iter().enumerate() {
        let size = tokens::of_message(message);
        if index < context.start() {
            summary += size;
            continue;
        }
        let pictures = message.parts().iter().filter(|part| part.as_text().is_none()).count() as u64 * tokens::IMAGE;
        let thought = message.as_reply().map_or(0, tokens::of_reasoning);
        *match **message {
            Message::Assistant(_) => &mut replies,
            Message::ToolResult(_) | Message::Shell(_) => &mut results,
            Message::User(_) | Message::Note(_) => &mut user,
        } += size - pictures - thought;
        images += pictures;
        reasoning += thought;
    }
    [
        ("Summary", summary),
        ("Your messages", user),
        ("Replies and calls", replies),
        ("Reasoning", reasoning),
        ("Tool results", results),
        ("Images", images),
    ]
}
