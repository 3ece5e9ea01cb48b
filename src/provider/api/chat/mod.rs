//! OpenAI Chat Completions, as OpenAI and its many imitators speak it.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(super) use decode::Chunks;
pub(super) use encode::{options, prompt, tool};

/// The names under which servers stream reasoning. The one used is kept as the block's signature, as omp does.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
