//! Events and keys go in, and real escape sequences come out into an emulated terminal.

mod editing;
mod extensions;
mod inspectors;
mod lists;
mod panels;
mod reader;
mod steering;
mod transcript;

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::layout::Size;
use super::*;
use crate::conversation::message::{Message, ToolCall};
use crate::hub::Requester;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::Preview;
use crate::protocol::dialog::*;
use crate::protocol::event::*;
use crate::protocol::history::{self, Bookmark};
use crate::protocol::op::Op;
use crate::protocol::request::Request;

const STANDARD: Size = Size { width: 80, height: 24 };
const TINY: Size = Size { width: 20, height: 6 };

struct Rig {
    app: App,
    screen: Screen,
    terminal: vt100::Parser,
    ops: mpsc::UnboundedReceiver<Op>,
    /// What has been read of them and not yet been looked at.
    sent: Vec<Op>,
    last_question: u64,
    /// The messages so far, from which Ctrl+O is answered.
    journal: Vec<Arc<Message>>,
    size: Size,
    now: Instant,
}

impl Rig {
    fn new(size: Size) -> Self {
        let dirs = Dirs { cwd: "/home/u/app".into(), home: "/home/u".into(), agent: "/home/u/.omp/agent".into() };
        let status = Status {
            model: Some("acme/m1".into()),
            thinking: Some(crate::conversation::thinking::ThinkingLevel::High),
            cwd: "/home/u/app".into(),
            branch: Some("main".into()),
            context_tokens: 24_000,
            context_window: 200_000,
            cost: 0.42,
            ..Status::default()
        };
        let (sender, ops) = mpsc::unbounded_channel();
        let mut app = App::new(
            Requester::new(sender),
            Options { dirs, settings: Arc::default(), prompts: Vec::new(), stores_prompts: false },
            size,
        );
        // The greeting holds the version, which no snapshot should depend on.
        app.transcript.take_finished();
        let screen = Screen::new(Abilities { rewraps: false });
        let side = |cells| (cells as u16).try_into().unwrap();
        let terminal = vt100::Parser::new(side(size.height), side(size.width), 10_000);
        let mut rig = Self {
            app,
            screen,
            terminal,
            ops,
            sent: Vec::new(),
            last_question: 0,
            journal: Vec::new(),
            size,
            now: Instant::now(),
        };
        rig.event(Event::Status(status));
        rig
    }

    /// Returns what was written.
    fn draw(&mut self) -> String {
        let mut written = self.draw_once();
        while let Some(asked) = self.take(|op| if let Op::History(asked) = op { Some(*asked) } else { None }).pop() {
            let end = if let Bookmark::Before(end) = asked { end as usize } else { self.journal.len() };
            let start = (0..end.saturating_sub(40)).rfind(|&it| self.journal[it].as_result().is_none()).unwrap_or(0);
            let earlier = (start > 0).then_some(Bookmark::Before(start as u32));
            let page = history::Page { asked, messages: self.journal[start..end].into(), earlier };
            self.app.on_event(Event::History(page), self.now);
            written += &self.draw_once();
        }
        written
    }

    fn draw_once(&mut self) -> String {
        let fullscreen = self.app.placement(self.now) == Some(Placement::Fullscreen);
        let view = self.app.view(&VecDeque::new(), self.size, self.now);
        let frame = if fullscreen {
            self.screen.fullscreen(&view, self.size)
        } else {
            let finished: Vec<_> = self.app.transcript.take_finished().iter().map(Row::uncoloured).collect();
            self.screen.inline(&finished, view, self.size)
        };
        self.terminal.process(frame.as_bytes());
        frame
    }

    fn event(&mut self, event: Event) -> String {
        if let Event::Message(message) = &event {
            self.journal.push(message.clone());
        }
        self.app.on_event(event, self.now);
        self.draw()
    }

    fn message(&mut self, message: Value) -> String {
        self.event(Event::Message(Arc::new(serde_json::from_value(message).unwrap())))
    }

    /// A call and its result.
    fn call(&mut self, name: &str, arguments: Value, text: &str, details: Value) {
        let id = format!("call-{}", self.journal.len());
        let call = json!({"type": "toolCall", "id": id, "name": name, "arguments": arguments});
        self.message(json!({"role": "assistant", "content": [call]}));
        self.message(
            json!({"role": "toolResult", "toolCallId": id, "toolName": name, "content": text, "details": details}),
        );
    }

    fn say(&mut self, text: &str) {
        self.event(Event::Delta(Delta::Text { content_index: 0, delta: text.into() }));
    }

    fn press(&mut self, action: Action) {
        self.app.on_gesture(&Gesture::Action(action), self.now);
        self.draw();
    }

    fn type_text(&mut self, text: &str) {
        for character in text.chars() {
            self.app.on_gesture(&Gesture::Typed(character), self.now);
        }
        self.draw();
    }

    fn pause(&mut self) {
        self.now += Duration::from_secs(2);
        self.draw();
    }

    fn text(&self) -> String {
        self.terminal.screen().contents().lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    /// Takes the operations that `wanted` makes something of, in order.
    fn take<T>(&mut self, wanted: impl Fn(&Op) -> Option<T>) -> Vec<T> {
        self.sent.extend(std::iter::from_fn(|| self.ops.try_recv().ok()));
        self.sent.extract_if(.., |op| wanted(op).is_some()).map(|op| wanted(&op).unwrap()).collect()
    }

    fn has_sent_nothing(&mut self) -> bool {
        self.take(|op| (!matches!(op, Op::Surface(_))).then_some(())).is_empty()
    }

    fn submitted(&mut self) -> (String, Delivery) {
        let mut all = self.take(|op| match op {
            Op::Request(_, Request::Submit(input, delivery)) => Some((input.text.clone(), *delivery)),
            _ => None,
        });
        assert_eq!(all.len(), 1, "{all:?}");
        all.remove(0)
    }

    /// `None` stands for declining.
    fn responses(&mut self, to: QuestionId) -> Vec<Option<Response>> {
        self.take(|op| match op {
            Op::Answer(id, response) if *id == to => Some(response.clone()),
            _ => None,
        })
    }

    fn put(&mut self, dialog: Dialog, is_shared: bool) -> QuestionId {
        self.last_question += 1;
        let id = QuestionId(self.last_question);
        self.event(Event::Asked(Asked { id, dialog, is_shared }));
        id
    }

    fn approve(&mut self, preview: Preview) -> QuestionId {
        let request = ApprovalRequest {
            call_id: "1".into(),
            tool: "edit".into(),
            preview,
            reason: None,
            session_scope: "edits".into(),
            can_be_saved: false,
        };
        self.put(Dialog::Approve(request), true)
    }

    fn ask(&mut self, multi: bool) -> QuestionId {
        let options = ["SQLite", "Postgres", "Files"]
            .map(|label| Choice { label: label.into(), description: format!("Use {label}") });
        let id = self.put(
            Dialog::Ask(Question {
                text: "Which store?".into(),
                options: options.into(),
                multi,
                open: true,
                recommended: Some(1),
            }),
            true,
        );
        self.pause();
        id
    }

    fn pick(&mut self) -> QuestionId {
        let choices =
            (0..500).map(|n| Choice { label: format!("acme/模型-{n}"), description: format!("{n}K tokens") }).collect();
        self.put(Dialog::Pick(Picker { title: "Model".into(), choices, current: Some(300), cursor: None }), false)
    }

    fn work(&mut self) {
        self.event(Event::AgentStart);
        self.say("Looking **now**");
        self.message(json!({"role": "assistant"}));
        let call = json!({"id": "1", "name": "bash", "arguments": {"command": "cargo test"}});
        self.event(Event::ToolStart(serde_json::from_value::<ToolCall>(call).unwrap()));
        self.event(Event::ToolUpdate { call_id: "1".into(), output: "Compiling\n10%\r90%".into() });
        self.event(Event::Queue(vec![
            (Delivery::Steer, Input { text: "use nextest".into(), images: Vec::new() }),
            (Delivery::FollowUp, Input { text: "then\ncommit".into(), images: Vec::new() }),
        ]));
        self.type_text("İ，界 draft");
        self.pause();
    }
}

fn long_diff() -> Preview {
    Preview::Diff(
        (1..=900).fold("--- a/f\n+++ b/f\n@@ -0,0 +1,900 @@\n".into(), |diff, n| diff + &format!("+line {n}\n")),
    )
}

#[test]
fn a_run_shows_its_tools_and_queue_with_the_cursor_at_the_caret() {
    let mut rig = Rig::new(STANDARD);
    rig.work();
    insta::assert_snapshot!(rig.text());
    let (row, column) = rig.terminal.screen().cursor_position();
    assert_eq!((rig.text().lines().nth(row.into()), column), (Some("❯ İ，界 draft"), 13));
}

#[test]
fn a_resumed_transcript_is_printed_like_a_live_one() {
    let call = |id, name, arguments| json!({"type": "toolCall", "id": id, "name": name, "arguments": arguments});
    let result = |id, name, text, details| json!({"role": "toolResult", "toolCallId": id, "toolName": name, "content": text, "details": details});
    let tasks = json!([{"content": "Fix", "status": "completed"}, {"content": "Ship", "status": "in_progress"}]);
    let messages = json!([
        {"role": "custom", "customType": "compactionSummary", "content": "unseen", "details": {"label": "compacted from 90K"}},
        {"role": "user", "content": "fix it"},
        {"role": "custom", "customType": "omp.date", "content": "unseen"},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Read first."}, {"type": "text", "text": "On it."},
            call("1", "read", json!({"path": "/home/u/app/a.rs"})), call("2", "grep", json!({"pattern": "fn", "path": "src"})),
            call("3", "edit", json!({"input": "[a.rs#12AB]\nPUT 1:"})), call("4", "edit", json!({"path": "b.rs"})),
            call("5", "bash", json!({"command": "make"})), call("6", "todo", json!({})),
        ]},
        result("1", "read", "unseen", json!({"summary": "40 lines"})),
        result("2", "grep", "unseen", json!({"summary": "3 matches"})),
        result("3", "edit", "unseen", json!({"diff": "--- a/a.rs\n+++ b/a.rs\n@@ -1 +1 @@\n--- old\n+new\n"})),
        result("4", "edit", "unseen", json!({"diff": " 1|same\n-2|old\n+2|new"})),
        result("5", "bash", "1\n2\n3\n4\n5\n6\n7\n8\n9", json!({"exitCode": 2})),
        result("6", "todo", "unseen", json!({"phases": [{"name": "Work", "tasks": tasks}]})),
        {"role": "bashExecution", "command": "ls", "output": "a.rs\n", "exitCode": 0, "excludeFromContext": true},
        {"role": "custom", "customType": "job", "content": "Job 1 ended", "display": true},
        {"role": "assistant", "stopReason": "error", "errorMessage": "401: bad key"},
        {"role": "assistant", "stopReason": "aborted"},
    ]);
    let mut rig = Rig::new(Size { width: 80, height: 70 });
    let header = serde_json::from_value(json!({"id": "s"})).unwrap();
    rig.event(Event::Opened { header, transcript: serde_json::from_value::<Vec<Arc<Message>>>(messages).unwrap() });
    insta::assert_snapshot!(rig.text());
    rig.press(Action::Up);
    rig.press(Action::Submit);
    assert_eq!(rig.submitted().0, "fix it");
}

#[test]
fn every_screen_survives_a_tiny_window() {
    for (width, height) in [(20, 6), (5, 24), (3, 2)] {
        let mut rig = Rig::new(Size { width, height });
        rig.work();
        rig.say("| a | b |\n|-|-|\n| 界 | 2 |\n> - deep\n");
        rig.event(Event::Help);
        let approval = rig.approve(long_diff());
        let answer = rig.ask(true);
        let picked = rig.pick();
        for _ in 0..3 {
            assert!(width != 20 || rig.text().contains('›'), "{}", rig.text());
            rig.press(Action::Submit);
            rig.pause();
        }
        let expected =
            [Response::Approval(Approval::Once), Response::Answer(Answer::Chosen(vec![1])), Response::Index(300)];
        assert_eq!([approval, answer, picked].map(|id| rig.responses(id)), expected.map(|it| vec![Some(it)]));
    }
}

#[test]
fn a_key_costs_one_row_however_long_the_session_and_idling_costs_nothing() {
    let mut rig = Rig::new(STANDARD);
    let key = |rig: &mut Rig| {
        rig.app.on_gesture(&Gesture::Typed('x'), rig.now);
        let frame = rig.draw();
        rig.press(Action::Delete(keys::Motion::Left));
        frame
    };
    let first = key(&mut rig);
    for turn in 0..300 {
        rig.message(json!({"role": "user", "content": format!("turn {turn}")}));
    }
    assert_eq!((key(&mut rig), first.matches("\x1b[2K").count()), (first, 1));
    assert_eq!((rig.draw(), rig.app.next_change(rig.now)), (String::new(), None));
}

#[test]
fn escapes_are_inert_wherever_they_come_from() {
    let bad = "a\x1b[2Jb\x1b]0;title\x07";
    let mut rig = Rig::new(STANDARD);
    let mut written = rig.message(
        json!({"role": "assistant", "content": [{"type": "text", "text": format!("{bad} &#27;[2J\n```\n{bad}")}]}),
    );
    written += &rig.message(json!({"role": "bashExecution", "command": bad, "output": bad}));
    written += &rig.event(Event::Status(Status { branch: Some(bad.into()), ..Status::default() }));
    written += &rig.event(Event::Returned(vec![Input { text: bad.into(), images: Vec::new() }]));
    assert!(!written.contains("\x1b[2J") && !written.contains("\x1b]") && !written.contains('\x07'));
    assert_eq!(rig.text().matches("a␛[2Jb␛]0;title␇").count(), 6);
}

#[test]
fn a_long_command_copies_in_one_piece() {
    let command = "echo word ".repeat(15) + "end";
    let mut rig = Rig::new(Size { width: 60, height: 24 });
    rig.say(&format!("1. Run:\n   ```sh\n   {command}\n   ```\n"));
    assert!(rig.text().contains(&format!("\n{command}\n")), "{}", rig.text());
}

#[test]
fn a_retry_voids_what_was_printed_and_counts_down() {
    let mut rig = Rig::new(STANDARD);
    let retry = |attempt| {
        Event::Retry(Retry { attempt, max_attempts: 3, delay: Duration::from_secs(5), reason: "Cut short".into() })
    };
    rig.event(Event::AgentStart);
    rig.say("never printed");
    rig.event(retry(1));
    rig.say("Printed.\n\nHalf a");
    rig.event(retry(2));
    rig.pause();
    insta::assert_snapshot!(rig.text());
}

#[test]
fn an_approval_scrolls_to_its_end_and_ignores_keys_typed_for_the_draft() {
    let mut rig = Rig::new(STANDARD);
    rig.type_text("step ");
    let answer = rig.approve(long_diff());
    rig.type_text("1");
    rig.press(Action::Submit);
    rig.pause();
    insta::assert_snapshot!(rig.text());
    let mut seen = rig.text();
    for _ in 0..70 {
        rig.press(Action::PageDown);
        seen += &rig.text();
    }
    assert!((1..=900).all(|n| seen.contains(&format!(" {n} + line {n}\n"))));
    assert!(rig.responses(answer).is_empty() && rig.has_sent_nothing());
    rig.type_text("3too long, 2 files");
    rig.press(Action::Submit);
    assert_eq!(rig.responses(answer), [Some(Response::Approval(Approval::Deny("too long, 2 files".into())))]);
    rig.press(Action::FollowUp);
    assert_eq!(rig.submitted(), ("step 1".into(), Delivery::FollowUp));
}

#[test]
fn a_word_does_not_answer_a_document_that_opens_unasked() {
    let mut rig = Rig::new(STANDARD);
    rig.event(Event::AgentStart);
    let answer = rig.put(Dialog::Read(Document::default().with_actions(&[('a', "approves")])), true);
    rig.type_text("a");
    assert!(rig.text().contains("keys go to your draft"));
    rig.pause();
    rig.type_text("also");
    rig.pause();
    assert!(rig.responses(answer).is_empty() && rig.text().contains("a approves"));
    rig.type_text("a");
    rig.pause();
    assert_eq!(rig.responses(answer), [Some(Response::Key('a'))]);
    rig.press(Action::FollowUp);
    assert_eq!(rig.submitted().0, "aalso");
}

#[test]
fn a_pause_in_a_sentence_does_not_turn_its_rest_into_an_answer() {
    let mut rig = Rig::new(STANDARD);
    rig.type_text("no, see ");
    let answer = rig.approve(long_diff());
    rig.pause();
    rig.type_text("12");
    rig.pause();
    rig.press(Action::Submit);
    rig.pause();
    assert!(rig.responses(answer).is_empty());
    rig.press(Action::Submit);
    assert_eq!(rig.responses(answer), [Some(Response::Approval(Approval::Once))]);
    rig.press(Action::FollowUp);
    assert_eq!(rig.submitted().0, "no, see 12");
}

#[test]
fn one_key_answers_one_approval_and_a_withdrawn_one_closes() {
    let mut rig = Rig::new(STANDARD);
    let first = rig.approve(long_diff());
    let second = rig.approve(long_diff());
    rig.pause();
    rig.type_text("2");
    rig.press(Action::Submit);
    assert_eq!(rig.responses(first), [Some(Response::Approval(Approval::Session))]);
    rig.event(Event::Closed(second));
    assert!(rig.has_sent_nothing());
    assert!(!rig.text().contains("Allow"));
}

#[test]
fn a_question_takes_several_choices_or_a_typed_answer() {
    let mut rig = Rig::new(STANDARD);
    let answer = rig.ask(true);
    rig.type_text(" 12 3");
    rig.type_text("2");
    insta::assert_snapshot!(rig.text());
    rig.press(Action::Submit);
    assert_eq!(rig.responses(answer), [Some(Response::Answer(Answer::Chosen(vec![0, 2])))]);

    let answer = rig.ask(false);
    rig.type_text("4");
    rig.press(Action::Submit);
    rig.type_text("Redis");
    rig.press(Action::Submit);
    assert_eq!(rig.responses(answer), [Some(Response::Answer(Answer::Typed("Redis".into())))]);
}

#[test]
fn a_picker_filters_on_the_alternate_screen() {
    let mut rig = Rig::new(STANDARD);
    let before = rig.text();
    let picked = rig.pick();
    assert!(rig.terminal.screen().alternate_screen() && rig.text().contains("› acme/模型-300 ✓"));
    rig.type_text("ACME 42");
    rig.press(Action::Down);
    insta::assert_snapshot!(rig.text());
    rig.press(Action::Submit);
    assert_eq!((rig.responses(picked), rig.text()), (vec![Some(Response::Index(420))], before));
}

#[test]
fn one_enter_runs_a_command_unless_it_needs_an_argument() {
    let mut rig = Rig::new(STANDARD);
    let commands = [("plan-review", ""), ("plan", "[goal]"), ("rename", "<title>")];
    let info = |(name, arguments): (&str, &str)| CommandInfo {
        name: name.into(),
        arguments: arguments.into(),
        summary: "…".into(),
        ..CommandInfo::default()
    };
    rig.event(Event::Commands(commands.map(info).into()));
    for (typed, sent) in
        [("/plan", "/plan"), ("/PLAN-", "/plan-review"), ("/plan now", "/plan now"), ("/tmp/x", "/tmp/x")]
    {
        rig.type_text(typed);
        rig.press(Action::Submit);
        assert_eq!(rig.submitted().0, sent);
    }
    rig.type_text("/re");
    rig.press(Action::Submit);
    rig.type_text("x");
    rig.press(Action::Submit);
    assert_eq!(rig.submitted().0, "/rename x");
}

#[test]
fn no_draft_is_lost_to_history_clearing_or_returned_input() {
    let mut rig = Rig::new(STANDARD);
    rig.type_text("cleared");
    rig.press(Action::Clear);
    rig.type_text("draft");
    rig.press(Action::Up);
    assert!(rig.text().contains("❯ cleared"));
    rig.press(Action::Down);
    rig.event(Event::Returned(vec![Input { text: "queued".into(), images: Vec::new() }]));
    rig.press(Action::Submit);
    assert_eq!(rig.submitted(), ("queued\n\ndraft".into(), Delivery::Steer));
}

#[test]
fn a_streamed_frame_is_one_synchronised_write() {
    let mut rig = Rig::new(STANDARD);
    rig.event(Event::AgentStart);
    let frame = rig.event(Event::Delta(Delta::Text { content_index: 0, delta: "One.\n\nTwo".into() }));
    assert!(frame.starts_with("\x1b[?2026h") && frame.ends_with("\x1b[?2026l"), "{frame:?}");
    assert_eq!(frame.matches("\x1b[?2026").count(), 2);
}

#[test]
fn a_stalled_stream_costs_only_the_spinners_row() {
    let mut rig = Rig::new(STANDARD);
    rig.event(Event::AgentStart);
    rig.say("Half a");
    rig.pause();
    for _ in 0..100 {
        let next = rig.app.next_change(rig.now).unwrap();
        assert!(next - rig.now >= Duration::from_millis(100));
        rig.now = next;
        assert!(rig.draw().matches("\x1b[2K").count() <= 1);
    }
}

#[test]
fn an_approval_shows_over_a_panel_which_then_comes_back_as_it_was() {
    let mut rig = Rig::new(STANDARD);
    let picked = rig.pick();
    rig.type_text("42");
    let approval = rig.approve(long_diff());
    assert!(!rig.terminal.screen().alternate_screen() && rig.text().contains("Allow edit?"), "{}", rig.text());
    // It was meant for the panel.
    rig.now += Duration::from_millis(500);
    rig.press(Action::Submit);
    assert!(rig.has_sent_nothing());
    rig.pause();
    rig.press(Action::Interrupt);
    assert_eq!(rig.take(|op| matches!(op, Op::StopWork).then_some(())).len(), 1);
    assert_eq!(rig.responses(approval), [None]);
    rig.pause();
    assert!(rig.text().contains("❯ 42") && rig.has_sent_nothing(), "{}", rig.text());
    rig.press(Action::Submit);
    assert_eq!(rig.responses(picked), [Some(Response::Index(42))]);
}

#[test]
fn leaving_closes_the_users_own_panels_and_declines_no_approval() {
    let mut rig = Rig::new(STANDARD);
    let panel = rig.pick();
    let approval = rig.approve(long_diff());
    rig.app.leave(Departure::HangUp);
    let late = rig.approve(long_diff());
    assert_eq!([panel, approval, late].map(|id| rig.responses(id)), [vec![None], vec![], vec![]]);
}
