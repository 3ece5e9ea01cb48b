//! The arguments of an `lsp` call, the place in a file that they name, and the kinds of answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::rename::{Rename, is_word, occurrences};
use crate::clients::lsp::Client;
use crate::clients::lsp::position::{Lines, url_of};
use crate::clients::lsp::types::Position;
use crate::interfaces::tool::BadArguments;
use crate::tools::files::plan::Plan;
use crate::tools::files::text::diff::clipped;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Diagnostics,
    Definition,
    TypeDefinition,
    Implementation,
    References,
    Hover,
    Symbols,
    Rename,
    RenameFile,
    CodeActions,
    Status,
    Reload,
}

#[derive(Deserialize)]
pub struct Request {
    pub action: Action,
    #[serde(default)]
    pub file: String,
    pub line: Option<u32>,
    #[serde(default)]
    pub symbol: String,
    #[serde(default)]
    pub query: Value,
    #[serde(default)]
    pub new_name: String,
    pub apply: Option<bool>,
    pub timeout: Option<f64>,
    /// The user has yet to approve it.
    #[serde(skip)]
    pub is_preview: bool,
}

impl Request {
    pub fn changes_files(&self) -> bool {
        match self.action {
            Action::Rename | Action::RenameFile => self.apply != Some(false),
            Action::CodeActions => self.apply == Some(true),
            _ => false,
        }
    }

    pub fn time(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(20.0).clamp(1.0, 300.0))
    }

    pub fn query(&self) -> String {
        match &self.query {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        }
    }

    /// The text of `symbol`, and which occurrence of it is meant, counted from 1.
    pub fn symbol(&self) -> (&str, usize) {
        let numbered = self.symbol.rsplit_once('#').and_then(|(name, nth)| Some((name, nth.parse().ok()?)));
        numbered.unwrap_or((&self.symbol, 1))
    }

    pub fn is_about_all(&self) -> bool {
        matches!(self.file.trim(), "" | "*")
    }
}

pub enum Answer {
    Text(String),
    Changes(Plan),
    Rename(Rename),
}

/// A file that its server has been shown.
pub struct OpenFile {
    pub client: Arc<Client>,
    pub path: PathBuf,
    pub text: Arc<str>,
    pub is_indexed: bool,
}

impl OpenFile {
    pub fn id(&self) -> Value {
        json!({"uri": url_of(&self.path)})
    }

    pub fn place(&self, request: &Request) -> Result<Value> {
        Ok(json!({"textDocument": self.id(), "position": self.position(request)?}))
    }

    /// The name at the place that a request means.
    pub fn name(&self, request: &Request) -> Result<String> {
        let rest = &self.text[Lines::of(&self.text).offset(self.position(request)?)..];
        // Only the request can tell that a `$` or a `-` is part of the name.
        let given = request.symbol().0.rsplit(['.', ':']).next().unwrap_or_default();
        let is_name = !given.is_empty() && !given.contains([' ', '(', '<', '[']);
        Ok(if is_name { given.into() } else { rest.chars().take_while(|c| is_word(*c)).collect() })
    }

    pub fn position(&self, request: &Request) -> Result<Position> {
        let lines = Lines::of(&self.text);
        let (symbol, nth) = request.symbol();
        let find = |text: &str| {
            let at = occurrences(text, symbol).nth(nth.saturating_sub(1))?;
            // Of `a.b`, it is `b` that is meant.
            Some(at + symbol.rfind(['.', ':']).map_or(0, |dot| dot + 1))
        };
        let Some(number) = request.line else {
            ensure!(!symbol.is_empty(), BadArguments("this action needs `line` and `symbol`".into()));
            let mut all = (0..).map_while(|line| Some((line, lines.line(line)?)));
            return all
                .find_map(|(line, text)| Some(lines.position(line, find(text)?)))
                .with_context(|| format!("`{symbol}` is not in the file"));
        };
        let line = number.saturating_sub(1);
        let text = lines.line(line).with_context(|| format!("The file has no line {number}"))?;
        let at = if symbol.is_empty() { Some(text.len() - text.trim_start().len()) } else { find(text) };
        Ok(lines.position(
            line,
            at.ok_or_else(|| anyhow!("`{}` is not on line {number}: {}", request.symbol, clipped(text)))?,
        ))
    }
}
