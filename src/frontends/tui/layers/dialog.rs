//! Approvals and questions: a text to scroll through, and numbered choices of which the last is typed.

use std::collections::BTreeSet;

use ratatui::text::Line;
use tokio::sync::oneshot;

use super::{Layer, Outcome, Placement};
use crate::base::dialog::{Answer, Approval, ApprovalRequest, Choice, Question};
use crate::base::text::inert;
use crate::base::tool::Preview;
use crate::frontends::tui::diff;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{Lines, LongWords, Size, View, cells, fold, hang, wrap};
use crate::frontends::tui::theme::Ink;

const LONGEST_TITLE: usize = 48;

pub fn approval(request: ApprovalRequest, sender: oneshot::Sender<Approval>) -> Box<dyn Layer> {
    let body = match &request.preview {
        Preview::Diff(diff) => diff::rows(diff, true),
        Preview::Command(text) | Preview::Text(text) => text.lines().map(|line| Ink::Plain.line(line)).collect(),
    };
    let labels = ["Yes, once".into(), format!("Yes, and allow {} for this session", request.session_scope)];
    let form = Form {
        title: format!("Allow {}?", request.tool),
        body,
        choices: labels.map(|label| Choice { label, description: String::new() }).into(),
        typed: ("No: ", "say why, or just press Enter"),
        ..Form::default()
    };
    let interpret = |answer| match answer {
        Answer::Chosen(chosen) if chosen == [0] => Some(Approval::Once),
        Answer::Chosen(_) => Some(Approval::Session),
        Answer::Typed(reason) => Some(Approval::Deny(reason)),
    };
    Box::new(Dialog { form, sender: Some(sender), interpret })
}

pub fn question(question: Question, sender: oneshot::Sender<Answer>) -> Box<dyn Layer> {
    let Question { text, mut options, multi, open, recommended } = question;
    let recommended = recommended.filter(|&index| index < options.len());
    if let Some(index) = recommended {
        options[index].label.push_str(" (recommended)");
    }
    let form = Form {
        title: "Question".into(),
        body: inert(&text).lines().map(|line| Ink::Plain.line(line)).collect(),
        is_prose: true,
        typed: (if options.is_empty() { "" } else { "Other: " }, "type an answer"),
        is_closed: !open,
        choices: options,
        ticked: multi.then(BTreeSet::new),
        selected: recommended.unwrap_or(0),
        ..Form::default()
    };
    let interpret = |answer| (answer != Answer::Typed(String::new())).then_some(answer);
    Box::new(Dialog { form, sender: Some(sender), interpret })
}

/// An extension's choice, which has the first line of its text as a title.
pub fn aside(question: Question, sender: oneshot::Sender<Answer>) -> Box<dyn Layer> {
    let Question { text, options, recommended, .. } = question;
    let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
    // A title has one row, and none of the text may be lost.
    let (title, body) = if cells(title) <= LONGEST_TITLE { (title, body) } else { ("Question", &*text) };
    let form = Form {
        title: title.into(),
        body: inert(body).lines().map(|line| Ink::Plain.line(line)).collect(),
        is_prose: true,
        is_closed: true,
        is_aside: true,
        selected: recommended.filter(|&index| index < options.len()).unwrap_or(0),
        choices: options,
        ..Form::default()
    };
    Box::new(Dialog { form, sender: Some(sender), interpret: Some })
}

struct Dialog<T> {
    form: Form,
    sender: Option<oneshot::Sender<T>>,
    /// `None` keeps the dialog open.
    interpret: fn(Answer) -> Option<T>,
}

impl<T> Layer for Dialog<T> {
    fn placement(&self) -> Placement {
        Placement::Inline
    }

    fn is_withdrawn(&self) -> bool {
        self.sender.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    fn interrupts(&self) -> bool {
        !self.form.is_aside
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        let answer = match self.form.handle(gesture) {
            Step::Answered(answer) => (self.interpret)(answer),
            Step::Changed => None,
            Step::Ignored => return Outcome::Ignored,
        };
        let Some(answer) = answer else { return Outcome::Handled };
        // The session may have withdrawn the question meanwhile.
        let _ = self.sender.take().map(|sender| sender.send(answer));
        Outcome::Closed
    }

    fn view(&mut self, size: Size, armed: bool) -> View {
        self.form.view(size, armed)
    }
}

#[derive(Default)]
struct Form {
    title: String,
    body: Lines,
    is_prose: bool,
    choices: Vec<Choice>,
    /// The label and placeholder of the row after the choices.
    typed: (&'static str, &'static str),
    /// Whether that row is left out.
    is_closed: bool,
    /// Whether Esc only closes it.
    is_aside: bool,
    /// Present when several may be chosen.
    ticked: Option<BTreeSet<usize>>,
    selected: usize,
    editor: Editor,
    /// The body's rows and the width they were made for, so that scrolling costs the same however long it is.
    laid_out: (usize, Lines),
    top: usize,
    page: usize,
}

enum Step {
    Answered(Answer),
    Changed,
    Ignored,
}

impl Form {
    fn is_typing(&self) -> bool {
        self.selected == self.choices.len()
    }

    fn handle(&mut self, gesture: &Gesture) -> Step {
        let count = self.choices.len() + usize::from(!self.is_closed);
        match gesture {
            Gesture::Action(Action::Up) => self.selected = (self.selected + count - 1) % count,
            Gesture::Action(Action::Down | Action::Complete) => self.selected = (self.selected + 1) % count,
            Gesture::Action(Action::PageUp) => self.top = self.top.saturating_sub(self.page),
            Gesture::Action(Action::PageDown) => self.top += self.page,
            Gesture::Action(Action::Submit) => return Step::Answered(self.answer()),
            _ if self.is_typing() => self.editor.apply(gesture),
            Gesture::Typed(' ') if self.ticked.is_some() => return self.choose(self.selected),
            Gesture::Typed(digit) => {
                let number =
                    digit.to_digit(10).map(|number| number as usize).filter(|number| (1..=count).contains(number));
                return number.map_or(Step::Ignored, |number| self.choose(number - 1));
            }
            _ => return Step::Ignored,
        }
        Step::Changed
    }

    fn choose(&mut self, index: usize) -> Step {
        self.selected = index;
        match &mut self.ticked {
            _ if index == self.choices.len() => {}
            Some(ticked) => *ticked = &*ticked ^ &BTreeSet::from([index]),
            None => return Step::Answered(self.answer()),
        }
        Step::Changed
    }

    fn answer(&self) -> Answer {
        let ticked = self.ticked.iter().flatten().copied();
        if self.is_typing() {
            // An answer is either choices or text, so choices that come with text become part of it.
            let parts = ticked.map(|index| &*self.choices[index].label).chain([self.editor.text().trim()]);
            return Answer::Typed(parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "));
        }
        let chosen: Vec<_> = ticked.collect();
        Answer::Chosen(if chosen.is_empty() { vec![self.selected] } else { chosen })
    }

    fn view(&mut self, size: Size, armed: bool) -> View {
        if self.laid_out.0 != size.width {
            let rows = self.body.iter().flat_map(|line| match self.is_prose {
                true => wrap(line.clone(), size.width, LongWords::Split),
                false => fold(line, size.width),
            });
            self.laid_out = (size.width, rows.collect());
        }
        let choices = self.choices(Size { height: (size.height / 2).max(1), ..size }, armed);
        let body = &self.laid_out.1;
        // Around the body: the title, the row below it, and the hint, which a tiny window goes without.
        let has_hint = size.height >= 10;
        self.page = size.height.saturating_sub(choices.rows.len() + 2 + usize::from(has_hint)).max(1);
        self.top = self.top.min(body.len().saturating_sub(self.page));
        let end = body.len().min(self.top + self.page);

        let mut view = View::from(vec![Line::from(vec![Ink::Warning.span("? "), Ink::Strong.span(&self.title)])]);
        view.rows.extend_from_slice(&body[self.top..end]);
        view.rows.push(if body.len() > self.page {
            let keys = format!("{} and {} scroll", Action::PageUp.chord(), Action::PageDown.chord());
            Ink::Accent.line(format!("── rows {}-{end} of {} · {keys}", self.top + 1, body.len()))
        } else {
            Line::default()
        });
        view.append(choices);
        if has_hint {
            let how = if self.ticked.is_some() { "Space ticks · Enter confirms" } else { "A number or Enter chooses" };
            let escape = if self.is_aside { "cancels" } else { "interrupts" };
            let hint = format!("  {how} · {} {escape}", Action::Interrupt.chord());
            view.rows.push(if armed { Ink::Dim.line(hint) } else { Line::default() });
        }
        view
    }

    /// As many choices as fit, the selected one among them.
    fn choices(&mut self, size: Size, armed: bool) -> View {
        let ink = |index| match index == self.selected {
            _ if !armed => Ink::Dim,
            true => Ink::Selected,
            false => Ink::Plain,
        };
        let number = |index| format!("{} {}. ", if armed && index == self.selected { '›' } else { ' ' }, index + 1);
        let (mut view, mut selected) = (View::default(), 0..0);
        for (index, choice) in self.choices.iter().enumerate() {
            let tick = self.ticked.as_ref().map_or("", |ticked| if ticked.contains(&index) { "☑ " } else { "☐ " });
            let start = view.rows.len();
            view.rows.extend(hang(ink(index).span(number(index) + tick), &choice.label, ink(index), size.width));
            view.rows.extend(hang("     ".into(), &choice.description, Ink::Dim, size.width));
            if index == self.selected {
                selected = start..view.rows.len();
            }
        }
        let prompt = ink(self.choices.len()).span(number(self.choices.len()) + self.typed.0);
        let mut typed = self.editor.view(prompt, self.typed.1, Size { height: size.height.min(4), ..size });
        typed.caret = typed.caret.filter(|_| armed && self.is_typing());
        if !self.is_closed {
            view.append(typed);
        }
        if !self.is_typing() {
            view.rows.truncate(selected.end.min(selected.start + size.height).max(size.height));
        }
        view.limit(size.height);
        view
    }
}
