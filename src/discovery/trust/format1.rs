//! Reading an answer of format 1, whose one fingerprint covers a folder's settings as well as its programs.

use anyhow::Result;

use super::Wish;
use super::answer::{Answer, FORMAT};
use crate::base::dirs::Dirs;
use crate::config::document::below;
use crate::config::{ProjectValue, Settings};

/// In format 1, any change to one of these is in the fingerprint.
const ANY_CHANGE: &str = "browser.cdpUrl browser.enabled browser.executablePath compaction.remoteEndpoint \
    computer.enabled contracts.verify debug.enabled disabledExtensions disabledProviders enabledProviders eval.js \
    eval.py exa.enabled extensionHandlers.toolCallTimeoutMs extensions lsp.enabled maxCost mcp.enableProjectConfig \
    memory.backend providers.webSearchExclude providers.webSearchOrder python.interpreter sandbox.caches \
    sandbox.passEnv searxng.basicPassword searxng.basicUsername searxng.endpoint searxng.engines searxng.token \
    shellPath skills.customDirectories skills.enableAgentsUser skills.enableClaudeUser skills.enableCodexUser \
    task.maxAgents undo.enabled undo.maxFileMegabytes undo.maxMegabytes web_search.enabled \
    workspace.additionalDirectories";
/// Of these, only a change that loosens them.
const LOOSENING: &str = "bash.patterns sandbox.denyRead sandbox.mode sandbox.network tools.approval tools.approvalMode";

/// The same answer in today's format, or `None` if what it was given for has changed. The record stays as it is.
pub fn upgrade(
    old: Answer,
    dirs: &Dirs,
    of_programs: &str,
    fingerprint_after: impl Fn(&[String]) -> String,
) -> Result<Option<Answer>> {
    let is_among = |names: &str, value: &ProjectValue| names.split(' ').any(|name| below(&value.name, name).is_some());
    let mut values = Settings::project_values_alone(dirs)?;
    values.retain(|it| it.is_change && (is_among(ANY_CHANGE, it) || (it.needs_trust && is_among(LOOSENING, it))));
    let lines: Vec<_> = values.iter().map(ProjectValue::describe).collect();
    let expected = if lines.is_empty() { of_programs.into() } else { fingerprint_after(&lines) };
    if old.fingerprint != expected {
        return Ok(None);
    }
    let wishes: Vec<_> = values.iter().map(Wish::of_setting).chain(old.outside.into_iter().map(Wish::Read)).collect();
    let folder = old.folder;
    let trusted = old.trusted;
    let fingerprint = of_programs.into();
    let mut answer = Answer { format: FORMAT, folder, trusted, fingerprint, ..Answer::default() };
    if trusted {
        answer.grant(wishes.iter());
    } else {
        answer.decline(wishes.iter());
    }
    Ok(Some(answer))
}
