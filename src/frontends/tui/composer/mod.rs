//! The draft: an editor with history, chips and completion. What is slow happens on other threads, and comes back as
//! [`News`].

mod chips;
mod completion;
mod database;
mod history;
mod images;
mod modal;
mod paths;
mod recovery;
mod search;
mod vim;

use std::sync::Arc;

use ratatui::text::Line;
use tokio::sync::mpsc;

use self::chips::{Chips, Content};
pub use self::completion::usage;
use self::completion::{Completion, Handling};
use self::database::Database;
use self::history::History;
use self::recovery::{Recovered, Recovery};
use self::search::Search;
use self::vim::Vim;
use super::editor::{Editor, with_plain_line_ends};
use super::keys::{Action, Gesture};
use super::layout::{Lines, Size, View, cells};
use super::terminal;
use super::theme::Ink;
use crate::base::dirs::Dirs;
use crate::base::text::counted;
use crate::config::Settings;
use crate::config::keys::{SECRETS_ENABLED, VIM_MODE};
use crate::conversation::attach;
use crate::conversation::message::Input;
use crate::protocol::choice::Choice;
use crate::protocol::escape::Escape;
use crate::protocol::event::{CommandInfo, Level};

const MENU_ROWS: usize = 8;

pub enum News {
    /// The stored prompts, oldest first.
    History(Vec<String>),
    Prompts {
        query: String,
        found: Vec<String>,
    },
    Paths {
        query: String,
        found: Vec<String>,
    },
    /// What a chip turned out to stand for.
    Loaded {
        label: String,
        content: Content,
    },
    Recovered(Recovered),
    Trouble(String),
}

type Reporter = mpsc::UnboundedSender<News>;

pub struct Composer {
    pub commands: Vec<CommandInfo>,
    pub session_id: Option<String>,
    pub news: mpsc::UnboundedReceiver<News>,
    reporter: Reporter,
    dirs: Dirs,
    editor: Editor,
    chips: Chips,
    history: History,
    database: Database,
    recovery: Recovery,
    completion: Completion,
    search: Option<Search>,
    /// Present while `tui.vimMode` is on.
    vim: Option<Vim>,
    /// Whether the last key was an Up that found no earlier prompt, perhaps because they were still being read.
    wants_earlier: bool,
}

impl Composer {
    pub fn new(dirs: Dirs, stores_prompts: bool) -> Self {
        let (reporter, news) = mpsc::unbounded_channel();
        Self {
            commands: Vec::new(),
            session_id: None,
            news,
            editor: Editor::default(),
            chips: Chips::default(),
            history: History::default(),
            database: Database::new(&dirs, stores_prompts, reporter.clone()),
            recovery: Recovery::new(&dirs, stores_prompts, reporter.clone()),
            completion: Completion::new(dirs.clone(), reporter.clone()),
            search: None,
            vim: None,
            wants_earlier: false,
            reporter,
            dirs,
        }
    }

    /// Paths are completed and read in this folder from now on.
    pub fn move_to(&mut self, dirs: Dirs) {
        self.completion = Completion::new(dirs.clone(), self.reporter.clone());
        self.dirs = dirs;
    }

    pub fn follow_settings(&mut self, settings: &Settings) {
        self.database.masks_secrets = settings.get(SECRETS_ENABLED);
        if settings.get(VIM_MODE) != self.vim.is_some() {
            self.vim = settings.get(VIM_MODE).then(|| Vim::new(&self.editor));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.text().is_empty()
    }

    /// Whether the draft has an image that is still being read.
    pub fn is_loading(&self) -> bool {
        self.chips.is_loading(self.editor.text())
    }

    pub fn remember(&mut self, text: &str) {
        self.history.push(attach::split(text).1);
    }

    /// Empties the draft. Up and undo both bring it back.
    pub fn clear(&mut self) {
        self.history.push(self.editor.text());
        self.set_text("");
        self.start_inserting();
    }

    /// Empties the draft into the history, and returns it if it says anything.
    pub fn take(&mut self) -> Option<Input> {
        let draft = self.editor.replace(String::new());
        self.start_inserting();
        self.completion.close();
        self.history.push(&draft);
        let Input { text, images } = self.chips.expand(&draft);
        let input = Input { text: text.trim_end().into(), images };
        self.database.store(attach::split(&input.text).1, self.session_id.clone());
        (input != Input::default()).then_some(input)
    }

    /// A prompt that was sent from here, with its pastes as the chips that they were.
    pub fn with_chips(&self, prompt: &str) -> String {
        let (files, typed) = attach::split(prompt);
        format!("{files}{}", self.chips.fold_pastes(typed))
    }

    /// Puts input that was never sent ahead of the draft.
    pub fn restore(&mut self, inputs: Vec<Input>) {
        let texts = inputs.into_iter().map(|input| self.chips.fold_input(input)).collect();
        self.put_ahead(texts);
    }

    fn put_ahead(&mut self, mut texts: Vec<String>) {
        texts.push(self.history.draft_behind(self.editor.text()).into());
        texts.retain(|text| !text.is_empty());
        self.set_text(&texts.join("\n\n"));
    }

    /// Lets [`Self::save_unsent`] work from now on.
    pub fn start_recovery(&mut self) {
        self.recovery.start();
    }

    /// The first call looks for a draft that was left with this session, or else in this folder.
    pub fn recover_for(&mut self, session_id: &str) {
        self.recovery.look(session_id);
    }

    /// The session goes on, so it keeps what is queued, and the draft is meant for it alone.
    pub fn leave_with(&mut self, session_id: &str) {
        self.recovery.queued.clear();
        self.recovery.session_id = Some(session_id.into());
    }

    /// What has been sent off and still waits for the agent.
    pub fn set_queued(&mut self, queued: Vec<Input>) {
        self.recovery.queued = queued.into_iter().map(Arc::new).collect();
    }

    /// Has the draft and the queued input written to disk soon, if they have changed.
    pub fn save_unsent(&mut self) {
        self.recovery.save(self.history.draft_behind(self.editor.text()), self.chips.all());
    }

    /// Returns what to tell the user.
    fn recover(&mut self, Recovered { queued, draft, more }: Recovered) -> String {
        let queued = queued.into_iter().map(Arc::unwrap_or_clone);
        let mut texts: Vec<_> = queued.map(|input| self.chips.fold_input(input)).collect();
        texts.push(self.chips.adopt(draft));
        self.put_ahead(texts);
        self.recovery.has_recovered = true;
        let mut news = format!("What you left unsent here is back in the editor. {} clears it.", Action::Clear.chord());
        if more > 0 {
            news += &format!(" Later starts here bring back {}, one each.", counted(more, "older draft"));
        }
        news
    }

    /// The draft with its pastes unfolded.
    pub fn full_text(&self) -> String {
        self.chips.expand(self.editor.text()).text
    }

    pub fn set_text(&mut self, text: &str) {
        self.editor.start_step();
        self.editor.splice(0..self.editor.text().len(), text);
        self.editor.start_step();
        self.completion.close();
        self.settle_chips();
    }

    /// Whether the menu has a use for one of the actions of lists.
    pub fn menu_takes(&self, action: Action) -> bool {
        self.completion.takes(action)
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    pub fn close_menu(&mut self) {
        self.completion.close();
    }

    /// Offers a gesture to the search, to Vim or to the menu, and returns whether that used it up.
    pub fn complete(&mut self, gesture: &Gesture) -> bool {
        self.wants_earlier = false;
        if let Some(search) = &mut self.search {
            search.handle(gesture, &mut self.database);
            self.end_search();
            return true;
        }
        if self.offer_to_vim(gesture) {
            return true;
        }
        if *gesture == Gesture::Action(Action::SearchHistory) {
            self.search = Some(Search::open(&mut self.database));
            return true;
        }
        let handling = self.completion.handle(gesture, &mut self.editor);
        if handling == Handling::Completed {
            self.completion.update(&self.editor, &self.commands);
        }
        handling != Handling::Passed
    }

    pub fn edit(&mut self, gesture: &Gesture) {
        if !self.edit_with_vim(gesture) {
            self.edit_plainly(gesture);
            self.settle_vim();
        }
    }

    fn edit_plainly(&mut self, gesture: &Gesture) {
        match gesture {
            Gesture::Action(Action::Up) => return self.step(-1),
            Gesture::Action(Action::Down) => return self.step(1),
            Gesture::Pasted(text) => return self.paste(&with_plain_line_ends(text)),
            Gesture::Action(Action::PasteImage) => {
                let label = self.chips.add_image(None, Content::Loading);
                self.editor.insert(&label);
                images::load_clipboard(label, self.reporter.clone());
                self.settle_chips();
            }
            Gesture::Action(Action::Complete) => {
                self.completion.update(&self.editor, &self.commands);
                if !self.complete(gesture) && !self.is_empty() {
                    self.editor.insert("\t");
                }
                return;
            }
            _ => self.editor.apply(gesture),
        }
        self.completion.update(&self.editor, &self.commands);
    }

    fn paste(&mut self, text: &str) {
        // A command wants the name of a file, not its picture.
        let is_command = self.editor.text().starts_with('/') || Escape::parse(self.editor.text()).is_some();
        let files = if is_command { Vec::new() } else { images::named_in(text, &self.dirs) };
        if files.is_empty() {
            let folded = self.chips.fold(text);
            self.editor.insert(&folded);
        }
        for (written, path) in files {
            let label = self.chips.add_image(path.file_name(), Content::Loading);
            self.editor.insert(&label);
            images::load_file(label, written, path, self.reporter.clone());
        }
        self.completion.close();
        self.settle_chips();
    }

    fn settle_chips(&mut self) {
        self.editor.atoms = self.chips.prune(self.editor.text());
        self.settle_vim();
    }

    fn step(&mut self, step: isize) {
        // Nobody wants to climb through a page of text on the way to the prompt before it.
        let passes = self.history.is_showing(self.editor.text()) && chips::is_large(self.editor.text());
        if passes || !self.editor.move_rows(step) {
            self.database.start();
            match self.history.step(step, self.editor.text()) {
                Some(entry) => self.set_text(&entry),
                None => self.wants_earlier = step < 0,
            }
        }
        self.completion.close();
    }

    fn end_search(&mut self) {
        if let Some(chosen) = self.search.as_ref().and_then(Search::outcome) {
            self.search = None;
            if let Some(prompt) = chosen {
                self.clear();
                self.set_text(&prompt);
            }
        }
    }

    /// Returns a notice, if the user should hear of it.
    pub fn on_news(&mut self, news: News) -> Option<(Level, String)> {
        match news {
            News::History(prompts) => {
                self.history.put_earlier(prompts);
                if std::mem::take(&mut self.wants_earlier) {
                    self.step(-1);
                }
            }
            News::Prompts { query, found } => {
                self.search.as_mut()?.show(&query, found);
                self.end_search();
            }
            News::Paths { query, found } => {
                if self.completion.show_paths(&query, found) {
                    self.complete(&Gesture::Action(Action::Complete));
                }
            }
            News::Loaded { label, content } => {
                if let Content::Text(text) = &content {
                    let folded = self.chips.fold(text);
                    self.editor.substitute(&label, &folded);
                }
                self.chips.fill(&label, content);
                self.settle_chips();
            }
            News::Recovered(recovered) => return Some((Level::Info, self.recover(recovered))),
            News::Trouble(warning) => return Some((Level::Warning, warning)),
        }
        None
    }

    pub fn view(&mut self, placeholder: &str, size: Size) -> View {
        if let Some(search) = &mut self.search {
            return search.view(size);
        }
        let ink = if Escape::parse(self.editor.text()).is_some() { Ink::Warning } else { Ink::Selected };
        self.editor.highlight = self.vim.as_ref().map_or(0..0, |vim| vim.highlight(&self.editor));
        let prompt = match &self.vim {
            Some(vim) if vim.is_inserting() => ink.span(format!("{} ❯ ", vim.label())),
            Some(vim) => Ink::Success.span(format!("{} ❯ ", vim.label())),
            None => ink.span("❯ "),
        };
        terminal::shape_cursor(self.cursor_shape());
        self.editor.view(prompt, placeholder, Size { height: size.height / 2, ..size })
    }

    pub fn menu(&self, height: usize) -> Lines {
        let height = height.clamp(1, MENU_ROWS);
        self.search.as_ref().map_or_else(|| self.completion.rows(height), |search| search.rows(height))
    }
}

/// The part of a list that has the selected choice in it.
fn menu_rows<'a>(choices: impl Iterator<Item = &'a Choice> + Clone, selected: Option<usize>, height: usize) -> Lines {
    let described = choices.clone().filter(|choice| !choice.description.is_empty());
    let width = described.map(|choice| cells(&choice.label)).max().unwrap_or(0);
    let rows = choices.enumerate().skip((selected.unwrap_or(0) + 1).saturating_sub(height)).take(height);
    rows.map(|(index, Choice { label, description })| {
        let (mark, ink) = if Some(index) == selected { ('›', Ink::Selected) } else { (' ', Ink::Plain) };
        let gap = if description.is_empty() { 0 } else { width - cells(label) + 2 };
        Line::from(vec![ink.span(format!("{mark} {label}{:gap$}", "")), Ink::Dim.span(description)])
    })
    .collect()
}
