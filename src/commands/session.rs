//! The small commands about the session as a whole.

use anyhow::{Context, Result, bail, ensure};
use pulldown_cmark::{Event as Markdown, Parser, Tag, TagEnd};
use serde_json::json;

use super::caller::Caller;
use super::{lifecycle, panel};
use crate::base::text::short_count;
use crate::conversation::message::{Message, dollar_sign};
use crate::protocol::event::{Event, Level};
use crate::session::{Entry, Kind, Title};

pub async fn fork(caller: &Caller) -> Result<()> {
    lifecycle::ask_extensions(caller, "session_before_switch", json!({"reason": "fork"})).await?;
    let _hold = caller.handle.hold()?;
    let original = move_to_copy(caller).await?;
    lifecycle::tell_extensions(
        caller,
        json!({"type": "session_switch", "reason": "fork", "previousSessionFile": original}),
    );
    Ok(())
}

/// The session must be held. Returns the original's file.
pub async fn move_to_copy(caller: &Caller) -> Result<Option<String>> {
    ensure!(caller.services.options.store.saves, "Nothing is saved under --no-session, so there is nothing to copy.");
    ensure!(caller.agent().recorder.session().has_begun(), "Nothing has been said yet.");
    let agent = caller.agent();
    agent.store().await?;
    let original = agent.recorder.file();
    agent.recorder.session().move_to_copy()?;
    agent.recorder.session().leave_breadcrumb();
    agent.show_status();
    caller.services.events.notice(Level::Info, "This is now a copy. /resume has the original.");
    Ok(original)
}

pub async fn rename(caller: &Caller, title: &str) -> Result<()> {
    let title = Title::new(title, true);
    ensure!(!title.text.is_empty(), "Give the title after /rename.");
    let news = format!("Renamed: {}", title.text);
    caller.agent().recorder.session().stage(Entry::Title(title));
    caller.agent().store().await?;
    caller.agent().show_status();
    caller.events.notice(Level::Info, news);
    Ok(())
}

pub async fn clear(caller: &Caller) -> Result<()> {
    let _hold = caller.handle.take_over().await;
    caller.handle.give_back();
    if caller.agent().recorder.session().context().messages.is_empty() {
        caller.events.notice(Level::Info, "The context is already empty.");
        return Ok(());
    }
    let features = &caller.agent().features;
    features.team.stop_all();
    let plan_mode = features.plan.is_on().then(|| features.plan.begin());
    let stored = caller
        .agent()
        .recorder
        .append(Entry::Reset)
        .and(plan_mode.map_or(Ok(()), |note| caller.handle.tell_model(note)));
    caller.agent().follow_branch("context cleared", true);
    stored
}

/// Asks for the last reply again, or goes on with a run that stopped short of one. No call is run a second time.
pub async fn retry(caller: &Caller) -> Result<()> {
    caller.ready_agent().await?;
    let hold = caller.handle.hold()?;
    {
        let recorder = caller.agent().recorder.clone();
        let mut session = recorder.session();
        session.answer_open_calls();
        let context = session.context();
        let said = &context.messages[context.start()..];
        let replies = said.iter().rev().take_while(|message| message.as_reply().is_some()).count();
        ensure!(said.last().is_some_and(|last| !matches!(**last, Message::Shell(_))), "There is nothing to retry.");
        // A failure that said nothing is never sent. Staying keeps what came after it, such as a compaction.
        let latest = context.messages.iter().zip(&context.ids).skip(context.ids.len() - replies);
        let mut spoken =
            latest.filter(|(message, _)| message.as_reply().is_some_and(|reply| !reply.content.is_empty()));
        if let Some(first) = spoken.next().and_then(|(_, id)| session.position_of(id)) {
            let before = session.parent_of(first);
            session.move_to(before, None)?;
        }
    }
    caller.agent().follow_branch("retry", false);
    hold.start_run(Vec::new())
}

pub async fn copy(caller: &Caller, what: &str) -> Result<()> {
    ensure!(caller.client.has_terminal, "/copy needs the terminal interface.");
    let recorder = caller.agent().recorder.clone();
    let session = recorder.session();
    let replies = session.positions().into_iter().rev().filter(|&position| session.kind_at(position) == Kind::Reply);
    let mut answers = replies.filter_map(|position| Some(session.message_at(position)?.message.as_reply()?.text()));
    let answer = answers.find(|text| !text.trim().is_empty()).context("There is no answer to copy yet.")?;
    let (text, name) = match &*what.to_lowercase() {
        "" | "last" => (answer.trim().to_owned(), "answer"),
        "code" => (last_code_block(&answer).context("The last answer has no code block.")?, "code block"),
        other => bail!("/copy takes `code` or nothing, not `{other}`."),
    };
    caller.events.send(Event::Copy(text));
    caller.events.notice(Level::Info, format!("Sent the last {name} to the terminal's clipboard."));
    Ok(())
}

/// Without its last newline, so that pasting a command does not run it.
fn last_code_block(markdown: &str) -> Option<String> {
    let mut last = None;
    let mut open = None;
    for event in Parser::new(markdown) {
        match event {
            Markdown::Start(Tag::CodeBlock(_)) => open = Some(String::new()),
            Markdown::Text(text) => {
                if let Some(code) = &mut open {
                    code.push_str(&text);
                }
            }
            Markdown::End(TagEnd::CodeBlock) => last = open.take(),
            _ => {}
        }
    }
    last.map(|code| code.trim_end_matches('\n').into())
}

pub async fn describe(caller: &Caller) -> Result<()> {
    let options = &caller.services.options;
    let recorder = caller.agent().recorder.clone();
    let session = recorder.session();
    let header = session.header();
    let title = &session.title().text;
    let count =
        |wanted: &[Kind]| session.positions().iter().filter(|&it| wanted.contains(&session.kind_at(it))).count();
    let prompts = count(&[Kind::User]);
    let replies = count(&[Kind::Reply]);
    let results = count(&[Kind::Result, Kind::Todo]);
    let file = match session.path() {
        Some(path) if session.has_begun() => options.dirs.shorten(path),
        Some(_) => "none until the first prompt".into(),
        None => "none (--no-session)".into(),
    };
    let tokens = session.context().tokens(caller.agent().setup().map_or(0, |setup| setup.preamble));
    let facts = [
        ("Title", (!title.is_empty()).then(|| title.clone())),
        ("Id", Some(header.id.clone())),
        ("Copy of", header.parent_session.clone()),
        ("File", Some(file)),
        ("Began", Some(header.timestamp.clone())),
        ("Messages", Some(format!("{prompts} yours, {replies} from the model, {results} from tools"))),
        ("Context", Some(format!("{} tokens", short_count(tokens)))),
        ("Cost", Some(format!("{}{:.2}", dollar_sign(session.context().is_cost_estimated), session.context().cost))),
    ];
    let text: String = facts.into_iter().filter_map(|(name, fact)| Some(format!("{name:9}{}\n", fact?))).collect();
    if !caller.client.answers {
        panel::show(caller, text);
        return Ok(());
    }
    caller.events.notice(Level::Info, text.trim_end());
    Ok(())
}
