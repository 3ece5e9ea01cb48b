//! `/tree` and `/branch`: going on from an earlier point, or from another branch.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::browse::{Picked, Rows, Searcher, browse};
use super::caller::Caller;
use super::navigation;
use crate::base::text;
use crate::compaction::transcript;
use crate::conversation::attach;
use crate::conversation::message::{Message, text_of};
use crate::protocol::choice::Choice;
use crate::protocol::listing::{Heading, Key, Listing, Search};
use crate::runtime::{BUSY, Recorder};
use crate::session::{Entry, Kind, OutlineRow, Position, Session, Title};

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
            Self::Everything => is_labelled || navigation::is_visible(kind),
            Self::Prompts => kind == Kind::User,
            Self::Labelled => is_labelled,
        }
    }
}

/// During a run it can be looked at and labelled.
pub async fn tree(caller: &Caller, word: &str) -> Result<()> {
    let views: &[View] = match &*word.to_lowercase() {
        "" => &[View::Conversation, View::Everything, View::Prompts, View::Labelled],
        "mine" => &[View::Prompts, View::Labelled, View::Conversation, View::Everything],
        _ => bail!("/tree takes `mine`, which opens it at your own messages, or nothing."),
    };
    let keys =
        [(Key::Choose, "goes"), (Key::Alternate, "with a summary"), (Key::Label, "labels"), (Key::Cycle, "view")];
    let mut heading = Heading::new("Tree", "type to search", &keys);
    let mut tree = Tree::of(caller, views)?;
    while let Some(Picked { searcher, search, key, id }) = browse(&caller.events, heading.clone(), tree).await? {
        if key != Key::Label {
            searcher.check_is_current(caller)?;
            return super::undo::travel(caller, id as Position, key == Key::Alternate).await;
        }
        label(caller, &searcher, id as Position).await?;
        tree = Tree { cursor: Some(id), ..searcher };
        heading.search = search;
    }
    Ok(())
}

pub async fn branch(caller: &Caller) -> Result<()> {
    let heading =
        Heading::new("Branch", "type to search", &[(Key::Choose, "starts a new session from before this message")]);
    ensure!(!caller.handle.has_work(), BUSY);
    let tree = Tree::of(caller, &[View::Prompts])?;
    let Some(picked) = browse(&caller.events, heading, tree).await? else { return Ok(()) };
    picked.searcher.check_is_current(caller)?;
    navigation::branch_from(caller, picked.id as Position).await
}

async fn label(caller: &Caller, tree: &Tree, position: Position) -> Result<()> {
    let recorder = &tree.recorder;
    let earlier = recorder.session().labels().remove(&position).unwrap_or_default();
    let search = Search { text: earlier.clone(), view: 0 };
    let heading = Heading { search, ..Heading::new("Label", "type a label", &[(Key::Choose, "saves")]) };
    let Some(picked) = browse(&caller.events, heading, Label::default()).await? else { return Ok(()) };
    tree.check_is_current(caller)?;
    let label = Title::new(&picked.search.text, true).text;
    let target = recorder.session().id_at(position);
    target.filter(|_| label != earlier).map_or(Ok(()), |target| recorder.append(Entry::Label { target, label }))
}

/// A list of one row, which says what the typed text would do.
#[derive(Default)]
struct Label(String);

impl Searcher for Label {
    fn search(&mut self, search: &Search) -> Result<(Listing, Box<dyn Rows>)> {
        let row = Self(Title::new(&search.text, true).text);
        Ok((Listing { ids: vec![0], ..Listing::default() }, Box::new(row)))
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
    /// A position means nothing in another session, to which another client may have changed meanwhile.
    fn check_is_current(&self, caller: &Caller) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&self.recorder, &caller.agent().recorder),
            "This is another session now, so nothing has changed."
        );
        Ok(())
    }

    fn of(caller: &Caller, views: &'static [View]) -> Result<Self> {
        ensure!(caller.client.answers, "The tree needs the terminal interface. Headless, use --fork.");
        ensure!(caller.agent().recorder.session().has_begun(), "Nothing has been said yet.");
        Ok(Self { recorder: caller.agent().recorder.clone(), views, cursor: None, texts: HashMap::new() })
    }
}

impl Searcher for Tree {
    fn search(&mut self, search: &Search) -> Result<(Listing, Box<dyn Rows>)> {
        let view = self.views[search.view % self.views.len()];
        let labels = self.recorder.session().labels();
        let mut rows =
            self.recorder.session().outline(|position, kind| view.shows(kind, labels.contains_key(&position)));
        let total = rows.len();
        let here = rows.iter().rfind(|row| row.depth == 0).map(|row| row.position as usize);
        let typed = search.text.to_lowercase();
        rows.retain(|OutlineRow { position, .. }| {
            typed.split_whitespace().all(|word| {
                // The session is locked for one entry at a time, as the interface reads rows meanwhile.
                let read = || said(&self.recorder.session(), *position).1.to_lowercase();
                labels.get(position).is_some_and(|label| label.to_lowercase().contains(word))
                    || self.texts.entry(*position).or_insert_with(read).contains(word)
            })
        });
        let ids: Vec<_> = rows.iter().map(|row| row.position as usize).collect();
        let cursor = [self.cursor, here].into_iter().flatten().find(|id| ids.contains(id)).or(ids.last().copied());
        let rows = rows.into_iter().map(|row| (row.position as usize, row)).collect();
        let outline = Outline { recorder: self.recorder.clone(), rows, labels, here };
        let status = format!("{} of {total} · {}", ids.len(), view.name());
        Ok((Listing { ids, cursor, status, is_partial: false }, Box::new(outline)))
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
        Message::User(user) => ("you".into(), attach::abridged(&text_of(&user.content)).into()),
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
