//! The small commands about the session as a whole.

use anyhow::{Context, Result, bail, ensure};
use pulldown_cmark::{Event as Markdown, Parser, Tag, TagEnd};
use serde_json::json;

use super::BUSY;
use crate::base::text::short_count;
use crate::conversation::message::{Message, dollar_sign};
use crate::protocol::event::{Event, Level, Mode};
use crate::runtime::{Flow, Runtime, file_of};
use crate::session::{Entry, Kind, Title};

pub async fn fork(runtime: &mut Runtime) -> Result<Flow> {
    runtime.ask_leave("session_before_switch", json!({"reason": "fork"})).await?;
    let original = move_to_copy(runtime).await?;
    runtime.notify(json!({"type": "session_switch", "reason": "fork", "previousSessionFile": original}));
    Ok(Flow::Continue)
}

/// Returns the original's file.
pub async fn move_to_copy(runtime: &mut Runtime) -> Result<Option<String>> {
    ensure!(runtime.work.is_none(), BUSY);
    ensure!(runtime.host.options.store.saves, "Nothing is saved under --no-session, so there is nothing to copy.");
    ensure!(runtime.live.recorder.session().has_begun(), "Nothing has been said yet.");
    runtime.live.close().await?;
    let mut session = runtime.live.recorder.session();
    let original = file_of(&session);
    session.move_to_copy()?;
    session.leave_breadcrumb();
    runtime.host.events.notice(Level::Info, "This is now a copy. /resume has the original.");
    Ok(original)
}

pub async fn rename(runtime: &mut Runtime, title: &str) -> Result<Flow> {
    let title = Title::new(title, true);
    ensure!(!title.text.is_empty(), "Give the title after /rename.");
    let news = format!("Renamed: {}", title.text);
    runtime.live.recorder.session().stage(Entry::Title(title));
    runtime.live.close().await?;
    runtime.host.events.notice(Level::Info, news);
    Ok(Flow::Continue)
}

pub async fn clear(runtime: &mut Runtime) -> Result<Flow> {
    runtime.stop_work().await;
    if runtime.live.recorder.session().context().messages.is_empty() {
        runtime.host.events.notice(Level::Info, "The context is already empty.");
        return Ok(Flow::Continue);
    }
    let team = &runtime.live.member.team;
    team.stop_all();
    let plan_mode = team.plan.is_on().then(|| team.plan.begin());
    let stored =
        runtime.live.recorder.append(Entry::Reset).and(plan_mode.map_or(Ok(()), |note| runtime.tell_model(note)));
    runtime.live.follow_branch("context cleared", true);
    stored.map(|()| Flow::Continue)
}

/// Asks for the last reply again, or goes on with a run that stopped short of one. No call is run a second time.
pub async fn retry(runtime: &mut Runtime) -> Result<Flow> {
    ensure!(runtime.work.is_none(), BUSY);
    runtime.live.ready().await?;
    {
        let mut session = runtime.live.recorder.session();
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
    runtime.live.follow_branch("retry", false);
    let team = &runtime.live.member.team;
    team.evidence.resume();
    team.exchange.set_main_idle(false);
    runtime.work = runtime.live.run_agent(Vec::new());
    runtime.is_idle_pass_due = true;
    Ok(Flow::Continue)
}

pub async fn copy(runtime: &mut Runtime, what: &str) -> Result<Flow> {
    ensure!(runtime.host.options.mode == Mode::Terminal, "/copy needs the terminal interface.");
    let session = runtime.live.recorder.session();
    let replies = session.positions().into_iter().rev().filter(|&position| session.kind_at(position) == Kind::Reply);
    let mut answers = replies.filter_map(|position| Some(session.message_at(position)?.message.as_reply()?.text()));
    let answer = answers.find(|text| !text.trim().is_empty()).context("There is no answer to copy yet.")?;
    let (text, name) = match &*what.to_lowercase() {
        "" | "last" => (answer.trim().to_owned(), "answer"),
        "code" => (last_code_block(&answer).context("The last answer has no code block.")?, "code block"),
        other => bail!("/copy takes `code` or nothing, not `{other}`."),
    };
    runtime.host.events.send(Event::Copy(text));
    runtime.host.events.notice(Level::Info, format!("Sent the last {name} to the terminal's clipboard."));
    Ok(Flow::Continue)
}

/// Without its last newline, so that pasting a command does not run it.
fn last_code_block(markdown: &str) -> Option<String> {
    let (mut last, mut open) = (None, None);
    for event in Parser::new(markdown) {
        match event {
            Markdown::Start(Tag::CodeBlock(_)) => open = Some(String::new()),
            Markdown::Text(text) => open.iter_mut().for_each(|code| code.push_str(&text)),
            Markdown::End(TagEnd::CodeBlock) => last = open.take(),
            _ => {}
        }
    }
    last.map(|code| code.trim_end_matches('\n').into())
}

pub async fn describe(runtime: &mut Runtime) -> Result<Flow> {
    let (options, session) = (&runtime.host.options, runtime.live.recorder.session());
    let (header, title) = (session.header(), &session.title().text);
    let count =
        |wanted: &[Kind]| session.positions().iter().filter(|&it| wanted.contains(&session.kind_at(it))).count();
    let (prompts, replies, results) = (count(&[Kind::User]), count(&[Kind::Reply]), count(&[Kind::Result, Kind::Todo]));
    let file = match session.path() {
        Some(path) if session.has_begun() => options.dirs.shorten(path),
        Some(_) => "none until the first prompt".into(),
        None => "none (--no-session)".into(),
    };
    let tokens = session.context().tokens(runtime.live.setup().map_or(0, |setup| setup.preamble));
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
    if !options.interactive {
        return Ok(super::show(&runtime.host.events, text));
    }
    runtime.host.events.notice(Level::Info, text.trim_end());
    Ok(Flow::Continue)
}
