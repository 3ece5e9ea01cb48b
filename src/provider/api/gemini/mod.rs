//! Gemini's `streamGenerateContent`.

mod decode;
mod encode;

pub(super) use decode::Chunks;
pub(super) use encode::{options, prompt};
