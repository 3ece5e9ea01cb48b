//! Approvals and questions: a text to scroll through, and numbered choices of which one may be typed.

use std::collections::BTreeSet;

use ratatui::text::Line;

use super::{Layer, Outcome, Placement};
use crate::base::text::inert;
use crate::frontends::questions::Responder;
use crate::frontends::tui::diff;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::highlight::{Row, ready};
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{LongWords, Size, View, cells, hang, wrap};
use crate::frontends::tui::sheet::Sheet;
use crate::frontends::tui::theme::Ink;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Answer, Approval, ApprovalRequest, Preview, Question, Response};

const LONGEST_TITLE: usize = 48;

pub fn approval(request: ApprovalRequest, responder: Responder) -> Box<dyn Layer> {
    let preview = match &request.preview {
        Preview::Diff(diff) => diff::rows(diff),
        Preview::Command(text) | Preview::Text(text) => plain(text),
    };
    let scope = &request.session_scope;
    let mut labels = vec!["Yes, once".into(), format!("Yes, and allow {scope} for this session")];
    labels.extend(request.can_be_saved.then(|| format!("Yes, and always allow {scope} in this project")));
    let form = Form {
        title: format!("Allow {}?", request.tool),
        remark: request.reason.unwrap_or_default(),
        body: preview,
        choices: labels.into_iter().map(|label| Choice::new(label, "")).collect(),
        typed: ("No: ", "say why, or just press Enter"),
        // So that 3 is a refusal in every approval.
        typed_at: Some(2),
        ..Form::default()
    };
    let interpret = |answer| match answer {
        Answer::Chosen(chosen) => [Approval::Once, Approval::Session, Approval::Project]
            .get(*chosen.first()?)
            .cloned()
            .map(Response::Approval),
        Answer::Typed(reason) => Some(Response::Approval(Approval::Deny(reason))),
    };
    Box::new(Dialog { form, responder, interpret })
}

/// `is_shared` says that the work waits for it. Otherwise it is the user's own command that asks.
pub fn question(question: Question, is_shared: bool, responder: Responder) -> Box<dyn Layer> {
    let Question { text, mut options, multi, open, recommended } = question;
    let recommended = recommended.filter(|&index| index < options.len());
    if let Some(index) = recommended {
        options[index].label.push_str(" (recommended)");
    }
    let form = Form {
        title: "Question".into(),
        body: plain(&inert(&text)),
        is_prose: true,
        typed: (if options.is_empty() { "" } else { "Other: " }, "type an answer"),
        is_closed: !open,
        is_aside: !is_shared,
        choices: options,
        ticked: multi.then(BTreeSet::new),
        selected: recommended.unwrap_or(0),
        ..Form::default()
    };
    let interpret = |answer| (answer != Answer::Typed(String::new())).then_some(Response::Answer(answer));
    Box::new(Dialog { form, responder, interpret })
}

/// An extension's choice, which has the first line of its text as a title.
pub fn aside(question: Question, responder: Responder) -> Box<dyn Layer> {
    let Question { text, options, recommended, .. } = question;
    let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
    // A title has one row, and none of the text may be lost.
    let (title, body) = if cells(title) <= LONGEST_TITLE { (title, body) } else { ("Question", &*text) };
    let form = Form {
        title: title.into(),
        body: plain(&inert(body)),
        is_prose: true,
        is_closed: true,
        is_aside: true,
        selected: recommended.filter(|&index| index < options.len()).unwrap_or(0),
        choices: options,
        ..Form::default()
    };
    Box::new(Dialog { form, responder, interpret: |answer| Some(Response::Answer(answer)) })
}

fn plain(text: &str) -> Vec<Row> {
    text.lines().map(|line| Row::Ready(Ink::Plain.line(line))).collect()
}

struct Dialog {
    form: Form,
    responder: Responder,
    /// `None` keeps the dialog open.
    interpret: fn(Answer) -> Option<Response>,
}

impl Layer for Dialog {
    fn placement(&self) -> Placement {
        Placement::Inline
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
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
        self.responder.respond(answer);
        Outcome::Closed
    }

    fn view(&mut self, size: Size, armed: bool) -> View {
        self.form.view(size, armed)
    }
}

#[derive(Default)]
struct Form {
    title: String,
    /// Prose above the body.
    remark: String,
    body: Vec<Row>,
    is_prose: bool,
    choices: Vec<Choice>,
    /// The label and placeholder of the row that takes text.
    typed: (&'static str, &'static str),
    /// Where that row is, if not after the choices.
    typed_at: Option<usize>,
    /// Whether that row is left out.
    is_closed: bool,
    /// Whether Esc only closes it.
    is_aside: bool,
    /// Present when several may be chosen.
    ticked: Option<BTreeSet<usize>>,
    /// A row.
    selected: usize,
    editor: Editor,
    /// The remark and the body, so that scrolling costs the same however long they are.
    sheet: Sheet,
    top: usize,
    page: usize,
}

enum Step {
    Answered(Answer),
    Changed,
    Ignored,
}

impl Form {
    fn typed_row(&self) -> usize {
        self.typed_at.unwrap_or(self.choices.len())
    }

    fn is_typing(&self) -> bool {
        self.selected == self.typed_row()
    }

    /// The index of the choice in a row.
    fn choice_in(&self, row: usize) -> usize {
        row - usize::from(row > self.typed_row())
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
        let is_typing = self.is_typing();
        match &mut self.ticked {
            _ if is_typing => {}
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
        Answer::Chosen(if chosen.is_empty() { vec![self.choice_in(self.selected)] } else { chosen })
    }

    fn view(&mut self, size: Size, armed: bool) -> View {
        if self.sheet.width() != size.width {
            let rows = self.body.iter().flat_map(|row| match self.is_prose {
                true => ready(wrap(row.uncoloured(), size.width, LongWords::Split)),
                false => vec![row.clone()],
            });
            let remark = ready(hang(Ink::Plain.span(""), &self.remark, Ink::Warning, size.width));
            self.sheet = Sheet::new(remark.into_iter().chain(rows).collect(), size.width);
        }
        let choices = self.choices(Size { height: (size.height / 2).max(1), ..size }, armed);
        let length = self.sheet.height();
        // Around the body: the title, the row below it, and the hint, which a tiny window goes without.
        let has_hint = size.height >= 10;
        self.page = size.height.saturating_sub(choices.rows.len() + 2 + usize::from(has_hint)).max(1);
        self.top = self.top.min(length.saturating_sub(self.page));
        let end = length.min(self.top + self.page);

        let mut view = View::from(vec![Line::from(vec![Ink::Warning.span("? "), Ink::Strong.span(&self.title)])]);
        view.rows.extend(self.sheet.window(self.top..end));
        view.rows.push(if length > self.page {
            let keys = format!("{} and {} scroll", Action::PageUp.chord(), Action::PageDown.chord());
            Ink::Accent.line(format!("── rows {}-{end} of {} · {keys}", self.top + 1, length))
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
        let mut view = View::default();
        let mut selected = 0..0;
        for row in 0..self.choices.len() + usize::from(!self.is_closed) {
            let start = view.rows.len();
            if row == self.typed_row() {
                let is_typing = self.is_typing();
                let prompt = ink(row).span(number(row) + self.typed.0);
                let mut typed = self.editor.view(prompt, self.typed.1, Size { height: size.height.min(4), ..size });
                typed.caret = typed.caret.filter(|_| armed && is_typing);
                view.append(typed);
            } else {
                let choice = &self.choices[self.choice_in(row)];
                let tick = self.ticked.as_ref().map_or("", |ticked| if ticked.contains(&row) { "☑ " } else { "☐ " });
                view.rows.extend(hang(ink(row).span(number(row) + tick), &choice.label, ink(row), size.width));
                view.rows.extend(hang("     ".into(), &choice.description, Ink::Dim, size.width));
            }
            if row == self.selected {
                selected = start..view.rows.len();
            }
        }
        let end = if self.is_typing() { selected.end } else { selected.end.min(selected.start + size.height) };
        view.rows.truncate(end.max(size.height));
        view.limit(size.height);
        view
    }
}
