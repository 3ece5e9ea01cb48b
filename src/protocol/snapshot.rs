//! What a client that joins late must be told.

use std::collections::VecDeque;
use std::sync::Arc;

use super::event::{Decoration, Delta, Event, SessionHeader, Status};
use super::surface::Change;
use crate::conversation::message::{Input, Message, Part, Reply, ToolCall};
use crate::conversation::tokens;

/// As many as the terminal prints of a resumed session.
const MOST_ENTRIES: usize = 200;
/// About 4 MB. The newest entry is kept whatever its size.
const MOST_TOKENS: u64 = 1 << 20;

/// A fold over the events that every client gets. Replaying it, and then the later events, leaves a client where it would
/// be had it been there all along, except that only the end of a long transcript is kept, and without its images.
#[derive(Debug, Default, PartialEq)]
pub struct Snapshot {
    header: Option<SessionHeader>,
    /// The events that leave something in the transcript, each with its size in tokens.
    entries: VecDeque<(Event, u64)>,
    tokens: u64,
    has_gap: bool,
    /// The latest event of each kind that replaces the one before, oldest first.
    standing: Vec<(Slot, Event)>,
    /// The reply that is arriving, with neighbouring pieces of text joined.
    reply: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq)]
enum Slot {
    Setting(String),
    Themes,
    Commands,
    Status,
    Extensions,
    Offer,
    Overlay,
    ExtensionStatus(String),
    Widget(String),
    WorkingLabel,
    Title,
    Queue,
    Agents,
    Jobs,
    Todos,
    Run,
    Maintenance,
    Progress,
    /// By the id of the call, which is empty for the user's own command.
    Tool(String),
    ToolOutput(String),
}

impl Slot {
    fn is_of_work(&self) -> bool {
        matches!(self, Self::Run | Self::Maintenance | Self::Progress | Self::Tool(_) | Self::ToolOutput(_))
    }

    fn is_of_extension(&self) -> bool {
        matches!(self, Self::Extensions | Self::Offer | Self::Overlay | Self::WorkingLabel | Self::Title)
    }
}

impl Snapshot {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Opened { header, transcript } => {
                // Warnings come before the first session, and belong with it.
                if self.header.replace(header.clone()).is_some() {
                    self.clear_transcript();
                }
                self.add_messages(transcript);
            }
            Event::Moved { divider, transcript } => {
                if transcript.is_some() {
                    self.clear_transcript();
                }
                self.add(Event::Moved { divider: divider.clone(), transcript: None }, 0);
                self.add_messages(transcript.as_deref().unwrap_or_default());
            }
            Event::Message(message) => self.add_finished(message),
            Event::Compacted(summary) => self.add_message(summary, Event::Message),
            Event::Notice(_, text) | Event::Decorate(Decoration::Notice(_, text)) => {
                self.add(event.clone(), tokens::of_text(text));
            }
            Event::Receipt(receipt) => self.add(event.clone(), tokens::of_text(&receipt.text())),
            Event::Verdict(verdict) => self.add(event.clone(), tokens::of_text(&verdict.text)),
            Event::Progress(Some(_)) => self.set(Slot::Progress, event),
            Event::Progress(None) => self.clear(&Slot::Progress),
            Event::Interrupted => self.add(event.clone(), 0),
            Event::ReplyStart(_) => self.reply = vec![event.clone()],
            Event::Retry(_) => {
                self.reply.retain(|earlier| matches!(earlier, Event::ReplyStart(_)));
                self.reply.push(event.clone());
            }
            Event::Delta(delta) => self.add_delta(delta),
            Event::ToolStart(call) => self.set(Slot::Tool(call.id.clone()), event),
            Event::ShellStart { .. } => self.set(Slot::Tool(String::new()), event),
            Event::ShellEnd(_) => self.end_tool(""),
            Event::ToolUpdate { call_id, .. } if self.get(&Slot::Tool(call_id.clone())).is_some() => {
                self.set(Slot::ToolOutput(call_id.clone()), event);
            }
            Event::ToolEnd(message) => {
                self.end_tool(message.as_result().map_or("", |result| &result.tool_call_id));
                self.add_message(message, Event::ToolEnd);
            }
            Event::AgentStart => self.set(Slot::Run, event),
            Event::MaintenanceStart(_) => self.set(Slot::Maintenance, event),
            Event::MaintenanceEnd { .. } => self.clear(&Slot::Maintenance),
            Event::AgentEnd { .. } | Event::Idle { .. } => {
                self.standing.retain(|(slot, _)| !slot.is_of_work());
                self.reply.clear();
            }
            Event::Setting(key, _) => self.set(Slot::Setting(key.clone()), event),
            Event::Themes(_) => self.set(Slot::Themes, event),
            Event::Commands(_) => self.set(Slot::Commands, event),
            Event::Status(_) => self.set(Slot::Status, event),
            Event::Queue(_) => self.set(Slot::Queue, event),
            Event::Agents(_) => self.set(Slot::Agents, event),
            Event::Jobs(_) => self.set(Slot::Jobs, event),
            Event::Todos(_) => self.set(Slot::Todos, event),
            Event::Decorate(decoration) => self.decorate(decoration, event),
            Event::Surface(change) => self.change_surface(change, event),
            _ => {}
        }
    }

    pub fn replay(&self) -> Vec<Event> {
        let standing = |is_of_work| {
            let slots = self.standing.iter().filter(move |(slot, _)| slot.is_of_work() == is_of_work);
            slots.map(|(_, event)| event.clone())
        };
        // Settings and extensions come first, since they decide how the transcript looks.
        let mut events: Vec<_> = standing(false).collect();
        if let Some(header) = self.header.clone() {
            events.push(Event::Opened { header, transcript: Vec::new() });
        }
        if self.has_gap {
            events.push(Event::Moved { divider: "earlier messages not shown".into(), transcript: None });
        }
        events.extend(self.entries.iter().map(|(event, _)| event.clone()));
        events.extend(standing(true));
        events.extend(self.reply.iter().cloned());
        events
    }

    /// The input that waits for the agent.
    pub fn queued(&self) -> Vec<Input> {
        match self.standing.iter().find(|(slot, _)| *slot == Slot::Queue) {
            Some((_, Event::Queue(queue))) => queue.iter().map(|(_, input)| input.clone()).collect(),
            _ => Vec::new(),
        }
    }

    pub fn status(&self) -> Option<&Status> {
        if let Event::Status(status) = self.get(&Slot::Status)? { Some(status) } else { None }
    }

    /// Whether an extension's component waits for keys.
    pub fn has_overlay(&self) -> bool {
        self.get(&Slot::Overlay).is_some()
    }

    /// The latest of the calls that are running.
    pub fn running_call(&self) -> Option<&ToolCall> {
        self.standing
            .iter()
            .rev()
            .find_map(|(_, event)| if let Event::ToolStart(call) = event { Some(call) } else { None })
    }

    pub fn is_compacting(&self) -> bool {
        self.get(&Slot::Maintenance).is_some()
    }

    pub fn last_reply(&self) -> Option<&Reply> {
        self.entries
            .iter()
            .rev()
            .find_map(|(event, _)| if let Event::Message(it) = event { it.as_reply() } else { None })
    }

    fn get(&self, wanted: &Slot) -> Option<&Event> {
        self.standing.iter().find(|(slot, _)| slot == wanted).map(|(_, event)| event)
    }

    fn set(&mut self, wanted: Slot, event: &Event) {
        match self.standing.iter_mut().find(|(slot, _)| *slot == wanted) {
            Some((_, earlier)) => *earlier = event.clone(),
            None => self.standing.push((wanted, event.clone())),
        }
    }

    fn clear(&mut self, wanted: &Slot) {
        self.standing.retain(|(slot, _)| slot != wanted);
    }

    fn decorate(&mut self, decoration: &Decoration, event: &Event) {
        let (slot, is_shown) = match decoration {
            Decoration::Status { key, text } => (Slot::ExtensionStatus(key.clone()), text.is_some()),
            Decoration::Widget { key, lines, .. } => (Slot::Widget(key.clone()), lines.is_some()),
            Decoration::Working(text) => (Slot::WorkingLabel, text.is_some()),
            Decoration::Title(_) => (Slot::Title, true),
            Decoration::Draft(_) | Decoration::Notice(..) => return,
        };
        if is_shown { self.set(slot, event) } else { self.clear(&slot) }
    }

    fn change_surface(&mut self, change: &Change, event: &Event) {
        if matches!(change, Change::Arrived | Change::Left) {
            self.standing.retain(|(slot, _)| !slot.is_of_extension());
        }
        match change {
            Change::Arrived => self.set(Slot::Extensions, event),
            Change::Offer(_) => self.set(Slot::Offer, event),
            Change::Overlay(Some(_)) => self.set(Slot::Overlay, event),
            Change::Overlay(None) => self.clear(&Slot::Overlay),
            Change::Left | Change::Filtered(..) | Change::Drawn(..) | Change::Paste(_) => {}
        }
    }

    fn add_delta(&mut self, delta: &Delta) {
        if let Some(Event::Delta(last)) = self.reply.last_mut()
            && last.absorb(delta)
        {
            return;
        }
        self.reply.push(Event::Delta(delta.clone()));
    }

    fn end_tool(&mut self, call_id: &str) {
        self.clear(&Slot::Tool(call_id.into()));
        self.clear(&Slot::ToolOutput(call_id.into()));
    }

    fn add_finished(&mut self, message: &Arc<Message>) {
        match &**message {
            Message::Assistant(_) => self.reply.clear(),
            Message::Shell(_) => self.end_tool(""),
            // It was shown as its call ended, and keeps that place.
            Message::ToolResult(result) => {
                for (entry, _) in &mut self.entries {
                    if let Event::ToolEnd(ended) = entry
                        && ended.as_result().is_some_and(|ended| ended.tool_call_id == result.tool_call_id)
                    {
                        *entry = Event::Message(ended.clone());
                        return;
                    }
                }
            }
            Message::User(_) | Message::Note(_) => {}
        }
        self.add_message(message, Event::Message);
    }

    fn add_messages(&mut self, messages: &[Arc<Message>]) {
        let (earlier, latest) = messages.split_at(messages.len().saturating_sub(MOST_ENTRIES));
        self.has_gap |= !earlier.is_empty();
        for message in latest {
            self.add_message(message, Event::Message);
        }
    }

    fn add_message(&mut self, message: &Arc<Message>, as_event: fn(Arc<Message>) -> Event) {
        let message = without_images(message);
        let size = tokens::of_message(&message);
        self.add(as_event(message), size);
    }

    fn add(&mut self, event: Event, size: u64) {
        while (self.entries.len() >= MOST_ENTRIES || self.tokens + size > MOST_TOKENS)
            && let Some((_, size)) = self.entries.pop_front()
        {
            self.tokens -= size;
            self.has_gap = true;
        }
        self.tokens += size;
        self.entries.push_back((event, size));
    }

    fn clear_transcript(&mut self) {
        *self = Self { header: self.header.take(), standing: std::mem::take(&mut self.standing), ..Self::default() };
    }
}

pub fn without_images(message: &Arc<Message>) -> Arc<Message> {
    let mut message = message.clone();
    if message.parts().iter().any(|part| matches!(part, Part::Image(_))) {
        for part in Arc::make_mut(&mut message).parts_mut().into_iter().flatten() {
            if matches!(part, Part::Image(_)) {
                *part = Part::text("[image]");
            }
        }
    }
    message
}
