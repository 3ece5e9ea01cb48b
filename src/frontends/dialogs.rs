//! The session's questions, put to a program that can show only a list to choose one from, and text to fill in.

use async_trait::async_trait;

use super::questions::Responder;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Answer, Dialog, Document, Feed, Field, Question, Response};
use crate::protocol::listing::{Key, Signal, Update};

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

/// Returns once the question is answered, declined or withdrawn. A document's text is for the caller to show.
pub async fn put(dialog: Dialog, mut responder: Responder, dialogs: &dyn Dialogs) {
    let rows = if matches!(dialog, Dialog::Browse(_)) { rows_around_cursor(&mut responder).await } else { None };
    let answering = async {
        match dialog {
            Dialog::Ask(question) | Dialog::Aside(question) => ask(&question, dialogs).await.map(Response::Answer),
            Dialog::Pick(picker) => dialogs.select(&picker.title, &picker.choices).await.map(Response::Index),
            Dialog::Read(document) if !document.actions.is_empty() => {
                act_on(&document, dialogs).await.map(Response::Key)
            }
            Dialog::Edit(draft) => {
                let edited = dialogs.edit(&draft.title, &draft.text).await;
                edited.filter(|text| text.len() <= draft.limit).map(Response::Text)
            }
            // Another program would show the secret, and may log it.
            Dialog::Input(field) if !field.secret => dialogs.input(&field).await.map(Response::Text),
            Dialog::Browse(heading) => {
                let (ids, choices): (Vec<_>, Vec<_>) = rows?.into_iter().unzip();
                let chosen = dialogs.select(&heading.title, &choices).await?;
                Some(Response::List(Signal::Pressed(Key::Choose, Some(ids[chosen]))))
            }
            _ => None,
        }
    };
    responder.respond_with(answering).await;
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

/// Waits for the whole result of the first search.
async fn rows_around_cursor(responder: &mut Responder) -> Option<Vec<(usize, Choice)>> {
    loop {
        let Feed::List(update) = responder.feed.recv().await? else { return None };
        match update {
            Update::Found(_, listing, _) if listing.is_partial => {}
            Update::Found(_, listing, _) => {
                let first = (listing.start() + 1).saturating_sub(MOST_ROWS);
                responder.signal(Response::List(Signal::Fetch { places: first..first + MOST_ROWS, selected: first }));
            }
            Update::Fetched(page) => return Some(page.rows),
        }
    }
}
