//! Anthropic Messages.

mod decode;
mod encode;

pub(super) use decode::Events;
pub(super) use encode::{options, prompt};
