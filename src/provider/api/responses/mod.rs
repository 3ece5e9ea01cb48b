//! OpenAI Responses, used without server-side state.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(super) use decode::Events;
pub(super) use encode::{options, prompt};
