use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use futures::FutureExt;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::events::{Events, OpenQuestion};
use crate::conversation::message::{Input, Message, ToolCall};
use crate::protocol::capabilities::Capabilities;
use crate::protocol::dialog::{Dialog, Field, QuestionId, Response};
use crate::protocol::event::{Decoration, Delivery, Delta, Event, Level, Retry, Status};

fn drain(events: &mut UnboundedReceiver<Event>) -> Vec<Event> {
    std::iter::from_fn(|| events.try_recv().ok()).collect()
}

fn text(text: &str) -> Option<Response> {
    Some(Response::Text(text.into()))
}

fn field() -> Dialog {
    Dialog::Input(Field::default())
}

#[test]
fn a_question_waits_for_a_client_and_the_first_answer_wins() {
    let events = Events::of_session(true);
    let mut question = events.open(field());
    assert_eq!(question.next().now_or_never(), None);
    let (script, _) = events.join(Capabilities::SCRIPT);
    let (first, _) = events.join(Capabilities::TERMINAL);
    let (second, mut seen) = events.join(Capabilities::TERMINAL);
    assert!(matches!(drain(&mut seen).last(), Some(Event::Asked(asked)) if asked.id == question.id));

    events.for_client(script).answer(question.id, text("a script cannot answer"));
    events.for_client(first).answer(question.id, text("first"));
    events.for_client(second).answer(question.id, text("second"));
    assert_eq!(question.next().now_or_never(), Some(text("first")));
    let id = question.id;
    drop(question);
    assert_eq!(drain(&mut seen), [Event::Closed(id)]);
}

#[test]
fn a_clients_own_question_is_its_alone_and_ends_when_it_leaves() {
    let events = Events::of_session(true);
    let (own, _) = events.join(Capabilities::TERMINAL);
    let (other, mut seen) = events.join(Capabilities::TERMINAL);
    let mut panel = events.for_client(own).open(field());
    let mut approval = events.open(field());
    events.for_client(other).answer(panel.id, text("not yours"));
    assert_eq!(panel.next().now_or_never(), None);
    assert_eq!(drain(&mut seen).iter().filter(|event| matches!(event, Event::Asked(_))).count(), 1);
    assert_eq!(events.awaited().map(|(id, _)| id), Some(approval.id));

    events.dismiss(own);
    events.dismiss(other);
    assert_eq!(panel.next().now_or_never(), Some(None));
    assert_eq!(approval.next().now_or_never(), None);
}

#[test]
fn input_that_comes_back_goes_to_one_editor_even_if_none_is_attached_yet() {
    let events = Events::of_session(true);
    let returned = Event::Returned(vec![Input { text: "unsent".into(), images: Vec::new() }]);
    let (_, mut script) = events.join(Capabilities::SCRIPT);
    events.send(returned.clone());
    let (_, mut first) = events.join(Capabilities::TERMINAL);
    let (id, mut second) = events.join(Capabilities::TERMINAL);
    let mut have_it = || [&mut script, &mut first, &mut second].map(|client| drain(client).contains(&returned));
    assert_eq!(have_it(), [false, true, false]);
    events.note_spoken(id);
    events.send(returned.clone());
    assert_eq!(have_it(), [false, false, true]);
}

/// What a client shows, worked out from its events without the snapshot's help.
#[derive(Debug, Default, PartialEq)]
struct Shown {
    transcript: Vec<String>,
    reply: BTreeMap<usize, String>,
    /// With their latest output.
    running: BTreeMap<String, String>,
    is_working: bool,
    questions: Vec<QuestionId>,
    queue: usize,
    cost: f64,
    statuses: BTreeMap<String, String>,
}

impl Shown {
    fn follow(&mut self, event: Event) {
        // As over a socket.
        let event = serde_json::from_str(&serde_json::to_string(&event).unwrap()).unwrap();
        match event {
            Event::CatchingUp => *self = Self { questions: std::mem::take(&mut self.questions), ..Self::default() },
            Event::Message(message) | Event::ToolEnd(message) => {
                if let Some(result) = message.as_result() {
                    self.running.remove(&result.tool_call_id);
                } else {
                    self.reply.clear();
                }
                let line = json!(message).to_string();
                if !self.transcript.contains(&line) {
                    self.transcript.push(line);
                }
            }
            Event::Notice(_, text) => self.transcript.push(text),
            Event::Delta(Delta::Text { content_index, delta } | Delta::Thinking { content_index, delta }) => {
                self.reply.entry(content_index).or_default().push_str(&delta);
            }
            Event::Retry(_) => self.reply.clear(),
            Event::ToolStart(call) => _ = self.running.insert(call.id, String::new()),
            Event::ToolUpdate { call_id, output } => _ = self.running.insert(call_id, output),
            Event::AgentStart => self.is_working = true,
            Event::AgentEnd { .. } => self.is_working = false,
            Event::Asked(asked) => self.questions.push(asked.id),
            Event::Closed(id) => self.questions.retain(|open| *open != id),
            Event::Queue(queue) => self.queue = queue.len(),
            Event::Status(status) => self.cost = status.cost,
            Event::Decorate(Decoration::Status { key, text: Some(text) }) => _ = self.statuses.insert(key, text),
            Event::Decorate(Decoration::Status { key, text: None }) => _ = self.statuses.remove(&key),
            _ => {}
        }
    }
}

fn message(json: serde_json::Value) -> Arc<Message> {
    Arc::new(serde_json::from_value(json).unwrap())
}

/// A few runs, with retries, interleaved blocks, and calls that end out of order.
fn story(rng: &mut Rng) -> Vec<Event> {
    let mut story = Vec::new();
    for _ in 0..rng.usize(1..4) {
        story.push(Event::AgentStart);
        story.push(Event::Message(message(json!({"role": "user", "content": rng.u64(..).to_string()}))));
        for _ in 0..rng.usize(1..4) {
            story.push(Event::ReplyStart(message(json!({"role": "assistant"}))));
            for _ in 0..rng.usize(..12) {
                let delta = rng.alphabetic().to_string();
                story.push(match rng.usize(..8) {
                    0 => Event::Retry(Retry { attempt: 1, max_attempts: 3, delay: Default::default(), reason: delta }),
                    1..4 => Event::Delta(Delta::Thinking { content_index: 0, delta }),
                    _ => Event::Delta(Delta::Text { content_index: rng.usize(1..3), delta }),
                });
            }
            story.push(Event::Message(message(json!({"role": "assistant", "timestamp": rng.u32(..)}))));
            let mut ids: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u64(..).to_string()).collect();
            let result = |id: &String| message(json!({"role": "toolResult", "toolCallId": id}));
            let results: Vec<_> = ids.iter().map(result).map(Event::Message).collect();
            story.extend(ids.iter().map(|id| Event::ToolStart(ToolCall { id: id.clone(), ..ToolCall::default() })));
            rng.shuffle(&mut ids);
            for id in &ids {
                for _ in 0..rng.usize(..3) {
                    story.push(Event::ToolUpdate { call_id: id.clone(), output: rng.u8(..).to_string() });
                }
                story.push(Event::ToolEnd(result(id)));
            }
            story.extend(results);
        }
        story.extend([Event::AgentEnd { resumes: false }, Event::Idle { awaits_reports: false }]);
    }
    for _ in 0..20 {
        let key = rng.u8(..3).to_string();
        let aside = match rng.usize(..4) {
            0 => Event::Notice(Level::Info, key),
            1 => Event::Queue(vec![(Delivery::Steer, Input::default()); rng.usize(..3)]),
            2 => Event::Status(Status { cost: rng.u8(..).into(), ..Status::default() }),
            _ => Event::Decorate(Decoration::Status { key, text: rng.bool().then(|| rng.u8(..).to_string()) }),
        };
        story.insert(rng.usize(..=story.len()), aside);
    }
    story
}

#[test]
fn a_snapshot_and_the_later_events_equal_the_whole_stream_wherever_a_client_joins() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let events = Events::of_session(true);
        let mut clients = vec![(events.join(Capabilities::TERMINAL).1, Shown::default())];
        let (slow, slow_events) = events.join(Capabilities::TERMINAL);
        let mut slow_client = (slow_events, Shown::default());
        let mut questions: Vec<OpenQuestion> = Vec::new();
        for (step, event) in story(&mut rng).into_iter().enumerate() {
            events.send(event);
            match rng.usize(..12) {
                0 => questions.push(events.open(field())),
                1 if !questions.is_empty() => drop(questions.remove(rng.usize(..questions.len()))),
                2 => events.pause(slow),
                _ => {}
            }
            let catches_up = rng.usize(..8) == 0;
            if catches_up {
                events.catch_up(slow);
            }
            clients.push((events.join(Capabilities::TERMINAL).1, Shown::default()));
            for (receiver, shown) in clients.iter_mut().chain([&mut slow_client]) {
                for event in drain(receiver) {
                    shown.follow(event);
                }
            }
            let (_, whole) = &clients[0];
            for (joined, (_, shown)) in clients.iter().enumerate() {
                assert_eq!(shown, whole, "seed {seed}, step {step}, joined at {joined}");
            }
            assert!(!catches_up || slow_client.1 == *whole, "seed {seed}, step {step}: {:?}", slow_client.1);
        }
    }
}

#[test]
fn a_snapshot_keeps_only_the_end_of_a_long_transcript_with_its_todo_list_and_no_image() {
    let events = Events::of_session(true);
    let _first = events.join(Capabilities::TERMINAL);
    let header = serde_json::from_value(json!({"id": "s"})).unwrap();
    let phases = json!([{"name": "Work", "tasks": [{"content": "Ship", "status": "pending"}]}]);
    let todos = Event::Todos(serde_json::from_value(phases).unwrap());
    events.send(Event::Opened { header, transcript: Vec::new() });
    events.send(todos.clone());
    let image = json!({"type": "image", "mimeType": "image/png", "data": "PIXELS"});
    for _ in 0..300 {
        let words = json!({"type": "text", "text": "x".repeat(100_000)});
        events.send(Event::Message(message(json!({"role": "user", "content": [words, image]}))));
    }
    let replay = drain(&mut events.join(Capabilities::TERMINAL).1);
    assert_eq!(replay[1], todos);
    assert!(matches!(&replay[2..4], [Event::Opened { .. }, Event::Moved { .. }]));
    let sent = json!(replay).to_string();
    assert!((4_000_000..4_300_000).contains(&sent.len()) && !sent.contains("PIXELS"), "{} bytes", sent.len());
}
