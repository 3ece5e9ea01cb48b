//! The one pass that makes any history valid for the model about to read it.
//!
//! What a message becomes depends only on the messages up to its next reply, so each request extends the last. The one
//! exception is the limit on images, which is enforced rarely and in batches.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::quirks::{ImageLimits, Quirks};
use super::{Api, Model};
use crate::conversation::message::{Arguments, Block, Image, Message, Part, Reply, ToolCall, ToolResult, text_of};
use crate::conversation::repair::result_heading;

const CONTINUE: &str = "Continue.";
const NO_OUTPUT: &str = "(no output)";
const UNANSWERED: &str = "The call was interrupted and has no result. It may have run in part or in full.";
const IMAGE_UNSEEN: &str = "[An image is left out here because this model cannot see images.]";
const IMAGE_BLOCKED: &str = "[An image is left out here because the user's settings block images.]";
const IMAGE_UNREADABLE: &str = "[An image is left out here because it is missing or in an unsupported format.]";
const IMAGE_CROWDED_OUT: &str = "[An older image is left out here to stay within the provider's limits.]";
const IMAGE_FOLLOWS: &str = "[The image follows in the next message.]";

/// The first turn is the user's, the last is the user's or has calls, and none is empty.
#[derive(Debug, PartialEq)]
pub enum Turn<'a> {
    User(Vec<Piece<'a>>),
    Assistant(Vec<Item<'a>>),
}

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    /// Never blank.
    Text(Cow<'a, str>),
    Image(&'a Image),
}

/// Reasoning and signatures are present only in the target model's own turns.
#[derive(Debug, PartialEq)]
pub enum Item<'a> {
    Text { text: &'a str, signature: Option<&'a str> },
    Thinking { text: &'a str, signature: Option<&'a str> },
    Redacted(&'a str),
    Call(Call<'a>),
}

/// A call holds its result, so that no encoder can part them.
#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    pub id: Cow<'a, str>,
    /// The id as it was stored, if the target model made the call.
    pub own_id: Option<&'a str>,
    pub name: Cow<'a, str>,
    pub arguments: &'a Arguments,
    pub signature: Option<&'a str>,
    pub result: Vec<Piece<'a>>,
    pub is_error: bool,
}

impl Piece<'_> {
    pub fn as_image(&self) -> Option<&Image> {
        match self {
            Self::Image(image) => Some(image),
            Self::Text(_) => None,
        }
    }
}

pub fn calls<'t, 'a>(items: &'t [Item<'a>]) -> impl Iterator<Item = &'t Call<'a>> {
    items.iter().filter_map(|item| match item {
        Item::Call(call) => Some(call),
        _ => None,
    })
}

pub fn prepare<'a>(messages: &'a [Arc<Message>], model: &Model, quirks: &Quirks) -> Vec<Turn<'a>> {
    let mut pass = Pass {
        model,
        quirks,
        turns: Vec::with_capacity(messages.len()),
        ids: HashSet::new(),
        crowded_out: quirks.images.map_or_else(HashSet::new, |limits| crowded_out(messages, limits)),
    };
    for step in messages.chunk_by(|_, next| next.as_reply().is_none()) {
        let mut rest: Vec<&Message> = step.iter().map(Arc::as_ref).collect();
        if let Some(reply) = step[0].as_reply() {
            pass.reply(reply, &mut rest);
        }
        for message in rest {
            pass.input(message);
        }
    }
    pass.hand_over();
    pass.turns
}

struct Pass<'a, 'q> {
    model: &'q Model,
    quirks: &'q Quirks<'q>,
    turns: Vec<Turn<'a>>,
    ids: HashSet<Cow<'a, str>>,
    crowded_out: HashSet<*const Image>,
}

impl<'a> Pass<'a, '_> {
    /// Adds a reply, taking its results out of the messages that follow it.
    fn reply(&mut self, reply: &'a Reply, following: &mut Vec<&'a Message>) {
        let model = self.model;
        let is_own = !reply.failed()
            && reply.api == model.api.name()
            && reply.provider == model.provider
            && reply.model == model.id;
        let own = |signature: &'a Option<String>| signature.as_deref().filter(|text| is_own && !text.is_empty());
        let mut items = Vec::new();
        let mut hoisted = Vec::new();
        for block in &reply.content {
            match block {
                Block::Text { text, signature } if !is_blank(text) => {
                    items.push(Item::Text { text, signature: own(signature) });
                }
                Block::Thinking { thinking, signature } if is_own => {
                    items.push(Item::Thinking { text: thinking, signature: own(signature) });
                }
                Block::RedactedThinking { data } if is_own => items.push(Item::Redacted(data)),
                Block::ToolCall(call) => {
                    let result = take_result(following, call);
                    if reply.failed() {
                        continue;
                    }
                    items.push(Item::Call(Call {
                        id: self.id(&call.id, is_own),
                        own_id: is_own.then_some(&call.id),
                        name: name(&call.name),
                        arguments: &call.arguments,
                        signature: own(&call.signature),
                        result: self.result(result, &mut hoisted),
                        is_error: result.is_none_or(|result| result.is_error),
                    }));
                }
                _ => {}
            }
        }
        let Some(last) = items.iter().rposition(|item| matches!(item, Item::Text { .. } | Item::Call(_))) else {
            return;
        };
        // Reasoning must lead to something, except in Chat Completions, where it is a field of the whole message.
        if model.api != Api::Chat {
            items.truncate(last + 1);
        }
        self.hand_over();
        self.turns.push(Turn::Assistant(items));
        self.say(hoisted);
    }

    /// Where a result cannot hold images, they move to `hoisted`.
    fn result(&self, result: Option<&'a ToolResult>, hoisted: &mut Vec<Piece<'a>>) -> Vec<Piece<'a>> {
        let Some(result) = result else { return vec![Piece::Text(UNANSWERED.into())] };
        let mut pieces = self.pieces(&result.content);
        if !self.quirks.images_in_results || result.is_error {
            for piece in pieces.iter_mut().filter(|piece| piece.as_image().is_some()) {
                hoisted.push(Piece::Text(format!("[Image from the `{}` tool:]", result.tool_name).into()));
                hoisted.push(std::mem::replace(piece, Piece::Text(IMAGE_FOLLOWS.into())));
            }
        }
        if pieces.is_empty() {
            pieces.push(Piece::Text(NO_OUTPUT.into()));
        }
        pieces
    }

    fn input(&mut self, message: &'a Message) {
        let pieces = match (message, message.as_user_turn()) {
            (Message::ToolResult(orphan), _) => {
                let heading = Piece::Text(result_heading(orphan).into());
                std::iter::once(heading).chain(self.pieces(&orphan.content)).collect()
            }
            (_, Some(Cow::Borrowed(parts))) => self.pieces(parts),
            (_, Some(Cow::Owned(parts))) => vec![Piece::Text(text_of(&parts).into())],
            (_, None) => return,
        };
        self.say(pieces);
    }

    /// Neighbouring user messages become one turn, since many chat templates insist that roles alternate.
    fn say(&mut self, mut pieces: Vec<Piece<'a>>) {
        match self.turns.last_mut() {
            _ if pieces.is_empty() => {}
            Some(Turn::User(earlier)) => earlier.append(&mut pieces),
            _ => self.turns.push(Turn::User(pieces)),
        }
    }

    /// Makes it the model's turn to speak.
    fn hand_over(&mut self) {
        let awaits_reply = self.turns.last().is_some_and(|turn| match turn {
            Turn::User(_) => true,
            Turn::Assistant(items) => calls(items).next().is_some(),
        });
        if !awaits_reply {
            self.say(vec![Piece::Text(CONTINUE.into())]);
        }
    }

    fn pieces(&self, parts: &'a [Part]) -> Vec<Piece<'a>> {
        let piece = |part: &'a Part| {
            let text = match part {
                Part::Text { text } => text,
                Part::Image(_) if self.model.preferences.blocks_images => IMAGE_BLOCKED,
                Part::Image(_) if self.quirks.images.is_none() => IMAGE_UNSEEN,
                Part::Image(image) if !is_sendable(image) => IMAGE_UNREADABLE,
                Part::Image(image) if self.crowded_out.contains(&std::ptr::from_ref(image)) => IMAGE_CROWDED_OUT,
                Part::Image(image) => return Some(Piece::Image(image)),
            };
            (!is_blank(text)).then(|| Piece::Text(text.into()))
        };
        parts.iter().filter_map(piece).collect()
    }

    /// An id that the target accepts and that no earlier call has. A model gets its own ids back whatever their form.
    fn id(&mut self, stored: &'a str, is_own: bool) -> Cow<'a, str> {
        let id = stored.split_once('|').map_or(stored, |(call_id, _item_id)| call_id);
        let nine = self.quirks.nine_character_ids;
        let fits = match nine {
            true => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            false => !id.is_empty() && (is_own || id.len() <= 40 && id.chars().all(is_plain)),
        };
        let mut id = Cow::Borrowed(id);
        let mut is_new = fits && self.ids.insert(id.clone());
        while !is_new {
            let digest = Sha256::digest(format!("{}:{id}", self.ids.len()));
            let hex = format!("{digest:x}");
            id = if nine { hex[..9].to_owned() } else { format!("call_{}", &hex[..24]) }.into();
            is_new = self.ids.insert(id.clone());
        }
        id
    }
}

fn take_result<'a>(messages: &mut Vec<&'a Message>, call: &ToolCall) -> Option<&'a ToolResult> {
    let (index, result) = messages.iter().enumerate().find_map(|(index, &message)| match message {
        Message::ToolResult(result) if result.tool_call_id == call.id => Some((index, result)),
        _ => None,
    })?;
    messages.remove(index);
    Some(result)
}

/// Models make up names, and a provider refuses those that it would not have let us declare.
fn name(name: &str) -> Cow<'_, str> {
    match name.len() {
        0 => "unnamed".into(),
        ..=64 if name.chars().all(is_plain) => name.into(),
        _ => name.chars().take(64).map(|c| if is_plain(c) { c } else { '_' }).collect(),
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

fn is_sendable(image: &Image) -> bool {
    let is_known = matches!(&*image.mime_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp");
    is_known && !image.data.is_empty() && !image.data.starts_with("blob:")
}

/// The oldest images, which must go for the rest to fit. Each time a limit is passed the earlier images are thinned to
/// half of it, so that the prefix then holds for a while.
pub fn crowded_out(messages: &[Arc<Message>], limits: ImageLimits) -> HashSet<*const Image> {
    let mut images = Vec::new();
    let mut dropped = 0;
    let mut bytes = 0;
    for message in messages {
        let earlier = images.len();
        for part in message.parts() {
            if let Part::Image(image) = part {
                bytes += image.data.len();
                images.push(image);
            }
        }
        let exceeds = |dropped: usize, bytes: usize, share: usize| {
            images.len() - dropped > limits.count / share || bytes > limits.bytes / share
        };
        if exceeds(dropped, bytes, 1) {
            while exceeds(dropped, bytes, if dropped < earlier { 2 } else { 1 }) {
                bytes -= images[dropped].data.len();
                dropped += 1;
            }
        }
    }
    images[..dropped].iter().map(|&image| std::ptr::from_ref(image)).collect()
}

#[cfg(test)]
mod tests;
