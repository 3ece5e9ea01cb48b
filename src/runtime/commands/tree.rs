//! `/tree` and `/branch`: going on from an earlier point, or from another branch.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use super::BUSY;
use crate::base::text;
use crate::compaction::transcript;
use crate::conversation::message::{Input, Message, text_of};
use crate::conversation::tokens;
use crate::protocol::dialog::Choice;
use crate::protocol::event::{Event, Level, Maintenance, Mode};
use crate::protocol::listing::{Heading, Key, Listing, Rows, Search};
use crate::runtime::browse::{Picked, Searcher, browse};
use crate::runtime::recorder::Recorder;
use crate::runtime::{Flow, Runtime, aside};
use crate::session::{Entry, Kind, OutlineRow, Position, Session, Title};

const SUMMARISER: &str = include_str!("branch_summary.md");
/// Deeper branches are indented no further.
const DEEPEST: usize = 8;
const ROW_BYTES: usize = 400;
const PREVIEW_BYTES: usize = 4000;

#[derive(Clone, Copy)]
enum View {
    Conversation,
    Everything,
    Prompts,
    Labelled,
}

impl View {
    fn name(self) -> &'static str {
        ["conversation", "with results and notes", "your messages", "labelled"][self as usize]
    }

    fn shows(self, kind: Kind, is_labelled: bool) -> bool {
        let is_landmark = matches!(kind, Kind::Compaction | Kind::Reset);
        match self {
            Self::Conversation => {
                is_labelled || is_landmark || matches!(kind, Kind::User | Kind::Reply | Kind::Shell | Kind::Summary)
            }
            Self::Everything => is_labelled || is_landmark || kind.is_message(),
            Self::Prompts => kind == Kind::User,
            Self::Labelled => is_labelled,
        }
    }
}

pub async fn tree(runtime: &mut Runtime) -> Result<Flow> {
    let mut heading = Heading {
        title: "Tree",
        placeholder: "type to search",
        keys: &[
            (Key::Choose, "goes"),
            (Key::Alternate, "with a summary"),
            (Key::Label, "labels"),
            (Key::Cycle, "view"),
        ],
        search: Search::default(),
    };
    let mut tree = Tree::of(runtime, &[View::Conversation, View::Everything, View::Prompts, View::Labelled])?;
    while let Some(Picked { searcher, search, key, id }) = browse(&runtime.host.events, heading.clone(), tree).await? {
        if key != Key::Label {
            return super::undo::travel(runtime, id as Position, key == Key::Alternate).await;
        }
        label(runtime, id as Position).await?;
        (tree, heading.search) = (Tree { cursor: Some(id), ..searcher }, search);
    }
    Ok(Flow::Continue)
}

pub async fn branch(runtime: &mut Runtime) -> Result<Flow> {
    let heading = Heading {
        title: "Branch",
        placeholder: "type to search",
        keys: &[(Key::Choose, "starts a new session from before this message")],
        search: Search::default(),
    };
    let tree = Tree::of(runtime, &[View::Prompts])?;
    let Some(picked) = browse(&runtime.host.events, heading, tree).await? else { return Ok(Flow::Continue) };
    branch_from(runtime, picked.id as Position).await
}

pub async fn branch_from(runtime: &mut Runtime, chosen: Position) -> Result<Flow> {
    let id = runtime.live.recorder.session().id_at(chosen);
    runtime.ask_leave("session_before_branch", json!({"entryId": id})).await?;
    // A program that drives an unsaved session can still go back in it.
    let copies = runtime.host.options.store.saves || runtime.host.options.mode == Mode::Terminal;
    let original = if copies { super::session::move_to_copy(runtime).await? } else { None };
    go(runtime, chosen, Summary::None, Aim::Message).await?;
    runtime.notify(json!({"type": "session_branch", "previousSessionFile": original}));
    Ok(Flow::Continue)
}

pub async fn navigate(runtime: &mut Runtime, chosen: Position, summarises: bool, aim: Aim) -> Result<Flow> {
    let recorder = runtime.live.recorder.clone();
    let target = recorder.session().id_at(chosen);
    let old_leaf = recorder.session().leaf_id();
    let preparation = json!({"targetId": target, "oldLeafId": old_leaf, "userWantsSummary": summarises});
    let answer = runtime.ask_leave("session_before_tree", json!({"preparation": preparation})).await?;
    let summary = match answer["summary"]["summary"].as_str() {
        _ if !summarises => Summary::None,
        Some(text) => Summary::Given(text.into()),
        None => Summary::Wanted,
    };
    go(runtime, chosen, summary, aim).await?;
    let new_leaf = recorder.session().leaf_id();
    runtime.notify(json!({"type": "session_tree", "newLeafId": new_leaf, "oldLeafId": old_leaf}));
    Ok(Flow::Continue)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// Entries that the user cannot see are no reason to move.
    Message,
    Entry,
}

/// Of the branch that a move leaves.
enum Summary {
    None,
    Wanted,
    Given(String),
}

/// A message of the user's is taken back into the editor, to be sent again in another form.
async fn go(runtime: &mut Runtime, chosen: Position, summary: Summary, aim: Aim) -> Result<()> {
    let (target, taken_back, left, is_elsewhere) = {
        let session = runtime.live.recorder.session();
        let prompt = session.message_at(chosen).filter(|_| session.kind_at(chosen) == Kind::User);
        let target = session.destination(chosen);
        let is_shown = |it| View::Everything.shows(session.kind_at(it), aim == Aim::Entry);
        let is_elsewhere = !target.is_some_and(|target| session.positions().contains(target))
            || session.positions().after(target).into_iter().any(is_shown);
        (target, prompt.map(|stored| Input::of(stored.message.parts())), session.left_behind(target), is_elsewhere)
    };
    if is_elsewhere {
        let summary = match summary {
            Summary::Wanted if !left.is_empty() => Some(summarise(runtime, &left).await?),
            Summary::Given(text) => Some(text),
            _ => None,
        };
        let moved = runtime.live.recorder.session().move_to(target, summary);
        runtime.live.follow_branch("moved in the tree", true);
        moved?;
    } else if taken_back.is_none() {
        runtime.host.events.notice(Level::Info, "Already at this point.");
    }
    taken_back.into_iter().for_each(|input| runtime.host.events.send(Event::Returned(vec![input])));
    Ok(())
}

/// `left` is newest first, and as much of it is read as half the window holds.
async fn summarise(runtime: &mut Runtime, left: &[Position]) -> Result<String> {
    let model = runtime.live.ready().await?.model.clone();
    let (host, recorder) = (&runtime.host, &runtime.live.recorder);
    let (mut room, mut pieces) = (model.context_window / 2, Vec::new());
    for stored in left.iter().filter_map(|&position| recorder.session().message_at(position)) {
        let piece: String = transcript::condensed(&[stored.message]).collect();
        pieces.push(tokens::excerpt(&piece, room, " […] ").into_owned());
        room = room.saturating_sub(tokens::of_text(&piece));
        if room == 0 {
            break;
        }
    }
    let conversation: String = pieces.into_iter().rev().collect();
    host.events.send(Event::MaintenanceStart(Maintenance {
        status: "Summarising the branch…",
        method: "soft",
        cause: "manual",
    }));
    let summary = aside::ask(host, recorder, &model, SUMMARISER, &conversation).await;
    host.events.send(Event::MaintenanceEnd { changed: summary.is_ok() });
    summary.map_err(|error| error.context("The branch could not be summarised, so nothing has moved"))
}

async fn label(runtime: &Runtime, position: Position) -> Result<()> {
    let recorder = &runtime.live.recorder;
    let earlier = recorder.session().labels().remove(&position).unwrap_or_default();
    let search = Search { text: earlier.clone(), view: 0 };
    let heading = Heading { title: "Label", placeholder: "type a label", keys: &[(Key::Choose, "saves")], search };
    let Some(picked) = browse(&runtime.host.events, heading, Label::default()).await? else { return Ok(()) };
    let (label, target) = (Title::new(&picked.search.text, true).text, recorder.session().id_at(position));
    target.filter(|_| label != earlier).map_or(Ok(()), |target| recorder.append(Entry::Label { target, label }))
}

/// A list of one row, which says what the typed text would do.
#[derive(Default)]
struct Label(String);

impl Searcher for Label {
    fn search(&mut self, search: &Search) -> Result<Listing> {
        let rows = Arc::new(Self(Title::new(&search.text, true).text));
        Ok(Listing { rows, ids: [0].into(), cursor: None, status: String::new(), is_partial: false })
    }
}

impl Rows for Label {
    fn row(&self, _: usize) -> Choice {
        Choice::new(if self.0.is_empty() { "No label".into() } else { format!("Label it [{}]", self.0) }, "")
    }

    fn preview(&self, _: usize) -> String {
        String::new()
    }
}

struct Tree {
    recorder: Arc<Recorder>,
    views: &'static [View],
    cursor: Option<usize>,
    /// In lower case. Nothing is read until there is something to search for.
    texts: HashMap<Position, String>,
}

impl Tree {
    fn of(runtime: &Runtime, views: &'static [View]) -> Result<Self> {
        ensure!(runtime.host.options.interactive, "The tree needs the terminal interface. Headless, use --fork.");
        ensure!(runtime.work.is_none(), BUSY);
        ensure!(runtime.live.recorder.session().has_begun(), "Nothing has been said yet.");
        Ok(Self { recorder: runtime.live.recorder.clone(), views, cursor: None, texts: HashMap::new() })
    }
}

impl Searcher for Tree {
    fn search(&mut self, search: &Search) -> Result<Listing> {
        let view = self.views[search.view % self.views.len()];
        let labels = self.recorder.session().labels();
        let mut rows =
            self.recorder.session().outline(|position, kind| view.shows(kind, labels.contains_key(&position)));
        let (total, here) = (rows.len(), rows.iter().rfind(|row| row.depth == 0).map(|row| row.position as usize));
        let typed = search.text.to_lowercase();
        rows.retain(|OutlineRow { position, .. }| {
            typed.split_whitespace().all(|word| {
                // The session is locked for one entry at a time, as the interface reads rows meanwhile.
                let read = || said(&self.recorder.session(), *position).1.to_lowercase();
                labels.get(position).is_some_and(|label| label.to_lowercase().contains(word))
                    || self.texts.entry(*position).or_insert_with(read).contains(word)
            })
        });
        let ids: Arc<[usize]> = rows.iter().map(|row| row.position as usize).collect();
        let cursor = [self.cursor, here].into_iter().flatten().find(|id| ids.contains(id)).or(ids.last().copied());
        let rows = rows.into_iter().map(|row| (row.position as usize, row)).collect();
        let rows = Arc::new(Outline { recorder: self.recorder.clone(), rows, labels, here });
        Ok(Listing {
            status: format!("{} of {total} · {}", ids.len(), view.name()),
            rows,
            ids,
            cursor,
            is_partial: false,
        })
    }
}

struct Outline {
    recorder: Arc<Recorder>,
    rows: HashMap<usize, OutlineRow>,
    labels: HashMap<Position, String>,
    /// The last row of the current branch.
    here: Option<usize>,
}

impl Rows for Outline {
    fn row(&self, id: usize) -> Choice {
        let OutlineRow { position, depth, turns_off } = self.rows[&id];
        let lines = "│ ".repeat(depth.min(DEEPEST) - usize::from(turns_off)) + if turns_off { "├ " } else { "" };
        let label = self.labels.get(&position).map(|label| format!("[{label}] ")).unwrap_or_default();
        let (speaker, text) = said(&self.recorder.session(), position);
        let words: Vec<_> = text::head(&text, ROW_BYTES).split_whitespace().collect();
        Choice::new(
            format!("{lines}{label}{speaker}: {}", words.join(" ")),
            if self.here == Some(id) { "here" } else { "" },
        )
    }

    fn preview(&self, id: usize) -> String {
        text::head(&said(&self.recorder.session(), id as Position).1, PREVIEW_BYTES).into()
    }
}

/// Who speaks in an entry, and what they say.
fn said(session: &Session, position: Position) -> (String, String) {
    let kind = session.kind_at(position);
    let Some(stored) = session.message_at(position) else {
        return ("note".into(), if kind == Kind::Reset { "context cleared" } else { "(nothing to show)" }.into());
    };
    match &*stored.message {
        Message::User(user) => ("you".into(), text_of(&user.content)),
        Message::Shell(run) => {
            (if run.is_python { "python" } else { "shell" }.into(), format!("{}\n{}", run.command, run.output))
        }
        Message::Assistant(reply) => {
            let calls = reply.calls().map(|call| {
                format!("→ {} {}", call.name, call.arguments.values().find_map(|it| it.as_str()).unwrap_or_default())
            });
            let failure =
                reply.failed().then(|| format!("({})", reply.error_message.as_deref().unwrap_or("interrupted")));
            ("omp".into(), [reply.text()].into_iter().chain(calls).chain(failure).collect::<Vec<_>>().join("\n"))
        }
        other if matches!(kind, Kind::Summary | Kind::Compaction) => ("summary".into(), text_of(other.parts())),
        other => (transcript::speaker(other), text_of(other.parts())),
    }
}
