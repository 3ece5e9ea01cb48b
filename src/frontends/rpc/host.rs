//! Our requests to the host, which is the program at the other end, and the dialogs among them.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::frames::{self, without_nulls};
use crate::base::text::inert;
use crate::frontends::dialogs::{self, Dialogs};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Approval, ApprovalRequest, Field, Preview};

/// Sends frames to the program that drives omp, and keeps the requests that it has yet to answer.
pub struct HostConnection {
    frames: mpsc::UnboundedSender<Value>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: HashMap<String, mpsc::UnboundedSender<Value>>,
    ids: u64,
    has_left: bool,
    may_split: bool,
}

/// Dropping it before its last reply sends `cancellation`.
pub struct Call<'a> {
    host: &'a HostConnection,
    id: String,
    cancellation: Value,
    replies: mpsc::UnboundedReceiver<Value>,
}

impl HostConnection {
    pub fn new(frames: mpsc::UnboundedSender<Value>) -> Self {
        Self { frames, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn with_id(&self, mut frame: Value) -> Value {
        let mut state = self.state();
        state.ids += 1;
        frame["id"] = format!("omp_{}", state.ids).into();
        without_nulls(frame)
    }

    pub fn call(&self, frame: Value, cancellation: Value) -> Result<Call<'_>> {
        let frame = self.with_id(frame);
        let (sender, replies) = mpsc::unbounded_channel();
        let id = frame["id"].as_str().unwrap_or_default().to_owned();
        let mut state = self.state();
        ensure!(!state.has_left, "The host has gone");
        ensure!(frames::fits(&frame, state.may_split), "That is too large to send to the host. Send less at a time");
        state.waiting.insert(id.clone(), sender);
        self.frames.send(frame).ok();
        Ok(Call { host: self, id, cancellation, replies })
    }

    /// One with an unknown id is for a request that has been cancelled.
    pub fn receive(&self, reply: Value) {
        let id = reply["id"].as_str().unwrap_or_default();
        let mut state = self.state();
        let is_last = reply["type"] != "host_tool_update";
        let sender = if is_last { state.waiting.remove(id) } else { state.waiting.get(id).cloned() };
        sender.map(|sender| sender.send(reply));
    }

    pub fn allow_splitting(&self) {
        self.state().may_split = true;
    }

    pub fn leave(&self) {
        let mut state = self.state();
        state.has_left = true;
        state.waiting.clear();
    }

    async fn dialog(&self, mut request: Value) -> Option<Value> {
        request["type"] = "extension_ui_request".into();
        let cancellation = json!({"type": "extension_ui_request", "method": "cancel"});
        self.call(request, cancellation).ok()?.next().await.ok().filter(|reply| reply["cancelled"] != true)
    }

    async fn text(&self, request: Value) -> Option<String> {
        Some(self.dialog(request).await?["value"].as_str()?.into())
    }

    /// In omp's words, which hosts match.
    pub async fn approve(&self, request: ApprovalRequest) -> Option<Approval> {
        let subject = match request.preview {
            Preview::Command(command) => format!("Command: {command}"),
            Preview::Diff(text) | Preview::Text(text) => text,
        };
        let reason = request.reason.map(|reason| format!("Reason: {reason}\n")).unwrap_or_default();
        let title = format!("Allow tool: {}\n{}", request.tool, inert(&(reason + &subject)));
        let choices = ["Approve", "Deny"].map(|label| Choice::new(label, ""));
        (self.select(&title, &choices).await? == 0).then_some(Approval::Once)
    }
}

impl Call<'_> {
    pub async fn next(&mut self) -> Result<Value> {
        self.replies.recv().await.context("The host has gone")
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if self.host.state().waiting.remove(&self.id).is_some() {
            self.cancellation["targetId"] = self.id.as_str().into();
            self.host.frames.send(self.host.with_id(self.cancellation.take())).ok();
        }
    }
}

#[async_trait]
impl Dialogs for HostConnection {
    async fn select(&self, title: &str, choices: &[Choice]) -> Option<usize> {
        // The answer is a label, so no two may be the same.
        let mut labels: Vec<String> = Vec::new();
        for (index, Choice { label, .. }) in choices.iter().enumerate() {
            labels.push(if labels.contains(label) { format!("{label} ({})", index + 1) } else { label.clone() });
        }
        let details = choices.iter().any(|choice| !choice.description.is_empty()).then(|| {
            let descriptions = choices.iter().map(|choice| Some(&choice.description).filter(|text| !text.is_empty()));
            descriptions.map(|text| without_nulls(json!({"description": text}))).collect::<Value>()
        });
        let request = json!({"method": "select", "title": title, "options": labels, "optionDetails": details});
        let chosen = self.text(request).await?;
        labels.iter().position(|label| *label == chosen)
    }

    async fn confirm(&self, text: &str, _: &[Choice]) -> Option<usize> {
        let (title, message) = text.split_once('\n').unwrap_or((text, ""));
        let reply = self.dialog(json!({"method": "confirm", "title": title, "message": message.trim()})).await?;
        Some(usize::from(reply["confirmed"] != true))
    }

    async fn input(&self, field: &Field) -> Option<String> {
        let placeholder = [&field.help, &field.text].into_iter().find(|text| !text.is_empty());
        self.text(json!({"method": "input", "title": dialogs::heading(field), "placeholder": placeholder})).await
    }

    async fn edit(&self, title: &str, text: &str) -> Option<String> {
        self.text(json!({"method": "editor", "title": title, "prefill": text})).await
    }
}
