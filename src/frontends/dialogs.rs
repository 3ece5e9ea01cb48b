//! The session's questions, put to a program that can show only a list to choose one from, and text to fill in.

use async_trait::async_trait;
use tokio::sync::oneshot;

use crate::protocol::dialog::{Answer, Choice, Document, Field, Question};
use crate::protocol::event::Event;
use crate::protocol::listing::{Feed, Key, Signal};

/// Of a list that can only be searched in the terminal.
const MOST_ROWS: usize = 100;

/// `None` declines. Dropping a future withdraws its dialog.
#[async_trait]
pub trait Dialogs: Send + Sync {
    /// The index of one of `choices`.
    async fn select(&self, title: &str, choices: &[Choice]) -> Option<usize>;

    async fn confirm(&self, text: &str, choices: &[Choice]) -> Option<usize> {
        self.select(text, choices).await
    }

    async fn input(&self, field: &Field) -> Option<String>;

    async fn edit(&self, title: &str, text: &str) -> Option<String>;
}

pub fn is_question(event: &Event) -> bool {
    matches!(event, Event::Ask(..) | Event::Pick(..) | Event::Browse(_) | Event::Edit(..) | Event::Input(..))
        || matches!(event, Event::Read(document, _) if !document.actions.is_empty())
}

/// Returns once the question is answered, declined or withdrawn. A document's text is for the caller to show.
pub async fn put(question: Event, dialogs: &dyn Dialogs) {
    match question {
        Event::Ask(question, sender) => answer(sender, ask(&question, dialogs)).await,
        Event::Pick(picker, sender) => answer(sender, dialogs.select(&picker.title, &picker.choices)).await,
        Event::Read(document, sender) => answer(sender, act_on(&document, dialogs)).await,
        Event::Edit(draft, sender) => {
            let edited = async { dialogs.edit(&draft.title, &draft.text).await.filter(|it| it.len() <= draft.limit) };
            answer(sender, edited).await
        }
        // Another program would show the secret, and may log it.
        Event::Input(field, sender) if !field.secret => answer(sender, dialogs.input(&field)).await,
        Event::Browse(feed) => {
            let signals = feed.signals.clone();
            if let Some(id) = browse(feed, dialogs).await {
                signals.send(Signal::Pressed(Key::Choose, Some(id))).ok();
            }
        }
        _ => {}
    }
}

pub async fn answer<T>(mut sender: oneshot::Sender<T>, dialog: impl Future<Output = Option<T>>) {
    tokio::select! {
        biased;
        () = sender.closed() => {}
        answer = dialog => drop(answer.map(|answer| sender.send(answer))),
    }
}

/// What a field says above itself.
pub fn heading(field: &Field) -> String {
    format!("{}\n{}", field.title, field.problem).trim().into()
}

async fn ask(question: &Question, dialogs: &dyn Dialogs) -> Option<Answer> {
    let Question { text, options, multi, open, .. } = question;
    let field = Field { title: text.clone(), ..Field::default() };
    if options.is_empty() && *open {
        return dialogs.input(&field).await.map(Answer::Typed);
    }
    if !multi && !open && options.iter().map(|option| &*option.label).eq(["Yes", "No"]) {
        return Some(Answer::Chosen(vec![dialogs.confirm(text, options).await?]));
    }
    let mut ticked = vec![false; options.len()];
    loop {
        let mut choices = options.clone();
        if *multi {
            for (choice, is_ticked) in choices.iter_mut().zip(&ticked) {
                choice.label.insert_str(0, if *is_ticked { "[x] " } else { "[ ] " });
            }
            choices.push(Choice::new("Done", ""));
        }
        choices.extend(open.then(|| Choice::new("Something else", "in your own words")));
        match dialogs.select(text, &choices).await? {
            index if *open && index == choices.len() - 1 => return dialogs.input(&field).await.map(Answer::Typed),
            index if !multi => return Some(Answer::Chosen(vec![index])),
            index if index < options.len() => ticked[index] = !ticked[index],
            _ => return Some(Answer::Chosen((0..options.len()).filter(|&index| ticked[index]).collect())),
        }
    }
}

async fn act_on(document: &Document, dialogs: &dyn Dialogs) -> Option<char> {
    // The terminal says what a key does, as in "approves, in a fresh context".
    let order = |action: &str| {
        let (verb, rest) = action.split_at(action.find([' ', ',']).unwrap_or(action.len()));
        let mut letters = verb.strip_suffix(if verb.ends_with("oes") { "es" } else { "s" }).unwrap_or(verb).chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>() + rest
    };
    let choices: Vec<_> = document.actions.iter().map(|(_, action)| Choice::new(order(action), "")).collect();
    Some(document.actions[dialogs.select(&document.title, &choices).await?].0)
}

async fn browse(mut feed: Feed, dialogs: &dyn Dialogs) -> Option<usize> {
    let results = feed.results.wait_for(|result| result.as_ref().is_some_and(|(_, listing)| !listing.is_partial));
    let (_, listing) = results.await.ok()?.clone()?;
    let cursor = listing.ids.iter().position(|id| Some(*id) == listing.cursor).unwrap_or(0);
    let ids: Vec<_> = listing.ids.iter().skip((cursor + 1).saturating_sub(MOST_ROWS)).take(MOST_ROWS).collect();
    let choices: Vec<_> = ids.iter().map(|&&id| listing.rows.row(id)).collect();
    tokio::select! {
        index = dialogs.select(feed.heading.title, &choices) => Some(*ids[index?]),
        () = feed.signals.closed() => None,
    }
}
