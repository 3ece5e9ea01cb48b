//! Gemini's `streamGenerateContent`.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(super) use decode::Chunks;
pub(super) use encode::{options, prompt};
