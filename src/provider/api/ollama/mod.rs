//! Ollama's own `/api/chat`, which stands in for Chat Completions wherever the server is known to be Ollama.
//!
//! Its `/v1` endpoint takes no window, and cuts a prompt that is too long without a word. This one does both right.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

use reqwest::Url;

use super::{Sent, Wire};
use crate::base::http::web_url;
use crate::conversation::message::Usage;
use crate::provider::fault::{Fault, Outlook};
use crate::provider::quirks::Vendor;
use crate::provider::{Model, notices};
pub(super) use decode::Lines;
pub(super) use encode::{options, prompt};

/// The `compat` key that chooses this API and has the model loaded with its `contextWindow`. Discovery sets it.
pub const NATIVE_KEY: &str = "nativeOllama";
const PORT: u16 = 11434;
/// A lower count than this is no sign of a cut.
const SMALLEST_WINDOW: u64 = 1024;
const RAISE_WINDOW: &str = "Make room with /compact, or give the model a larger window with OLLAMA_CONTEXT_LENGTH";

pub(super) fn is_native(model: &Model) -> bool {
    let is_on_its_port = || web_url(&model.base_url).is_some_and(|url| url.port() == Some(PORT));
    model.compat[NATIVE_KEY].as_bool().unwrap_or_else(is_on_its_port)
}

/// The window to load. Without the key, ours may be a mere default, so the server's own setting is left to rule.
pub(super) fn window(model: &Model) -> Option<u64> {
    (model.compat[NATIVE_KEY] == true).then_some(model.context_window)
}

/// Turns the address of Chat Completions into that of this API.
pub(super) fn redirect(url: &mut Url) {
    let root = url.path().trim_end_matches("/chat/completions").trim_end_matches("/v1").to_owned();
    url.set_path(&format!("{root}/api/chat"));
}

fn is_ollama(model: &Model) -> bool {
    Vendor::of(model) == Vendor::Ollama || is_native(model)
}

/// Ollama's overflow names no window, nor that the window can be made larger.
pub fn explain(fault: Fault, sent: &Sent, model: &Model) -> Fault {
    match fault.outlook {
        Outlook::Overflow { window } if is_ollama(model) => {
            // The session may well recover by compacting, and then the advice below is never shown.
            notices::post(format!("{} is out of room. OLLAMA_CONTEXT_LENGTH sets its window.", model.selector()));
            Fault { outlook: Outlook::Overflow { window: window.or(sent.window) }, ..fault.advise(RAISE_WINDOW) }
        }
        _ => fault,
    }
}

/// Through `/v1`, and before version 0.12.6, only the count of tokens shows that a prompt was cut: it is a window's
/// round size, or far below the estimate.
pub fn warn_if_cut(usage: &Usage, sent: &Sent, model: &Model) {
    let read = usage.prompt();
    let is_cut = if sent.wire == Wire::Ollama {
        sent.window.is_some_and(|window| read >= window)
    } else {
        let is_round = read.is_power_of_two() && read < sent.prompt_tokens;
        let is_far_short = !sent.has_images && read < sent.prompt_tokens / 2;
        read >= SMALLEST_WINDOW && (is_round || is_far_short)
    };
    if is_cut && is_ollama(model) {
        notices::post(format!(
            "Ollama seems to have cut the prompt to fit the window of {}. Start it with a larger OLLAMA_CONTEXT_LENGTH.",
            model.selector()
        ));
    }
}
