//! What a session sends to the editor: updates, and questions as forms or as requests for permission.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind as Kind};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::Connection;
use crate::frontends::dialogs::{self, Dialogs};
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Approval, ApprovalRequest, Field};

/// An editor shows each as a button.
const MOST_OPTIONS: usize = 12;
const ANSWER: &str = "answer";

#[derive(Clone)]
pub struct Editor {
    connection: Connection,
    session: acp::SessionId,
    has_forms: bool,
    /// Editors run an agent's texts together, so a new one has to begin a paragraph.
    ends_in_text: Arc<Mutex<bool>>,
}

/// Markdown that shows `text` as it is.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

pub fn own_call_id() -> String {
    format!("omp-{}", uuid::Uuid::now_v7())
}

impl Editor {
    pub fn new(connection: Connection, session: acp::SessionId, has_forms: bool) -> Self {
        Self { connection, session, has_forms, ends_in_text: Arc::default() }
    }

    pub fn update(&self, update: acp::SessionUpdate) {
        use acp::SessionUpdate::*;
        match update {
            AgentMessageChunk(_) => *self.ends_in_text.lock() = true,
            UserMessageChunk(_) | AgentThoughtChunk(_) | ToolCall(_) => self.begin_message(),
            _ => {}
        }
        self.connection.send_notification(acp::SessionNotification::new(self.session.clone(), update)).ok();
    }

    pub fn begin_message(&self) {
        *self.ends_in_text.lock() = false;
    }

    pub fn write(&self, text: &str) {
        self.update(acp::SessionUpdate::AgentMessageChunk(acp::ContentChunk::new(text.into())));
    }

    pub fn begin_paragraph(&self) {
        if *self.ends_in_text.lock() {
            self.write("\n\n");
            self.begin_message();
        }
    }

    pub fn say(&self, markdown: &str) {
        self.begin_paragraph();
        self.write(markdown);
    }

    pub fn update_call(&self, call: &acp::ToolCall, fields: acp::ToolCallUpdateFields) {
        self.update(acp::SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(call.tool_call_id.clone(), fields)));
    }

    async fn permission(&self, call: acp::ToolCall, options: Vec<(String, Kind)>) -> Option<usize> {
        let count = options.len();
        let option = |(index, (name, kind)): (usize, _)| acp::PermissionOption::new(index.to_string(), name, kind);
        let options = options.into_iter().enumerate().map(option).collect();
        let request = acp::RequestPermissionRequest::new(self.session.clone(), call.into(), options);
        match self.connection.send_request(request).block_task().await.ok()?.outcome {
            acp::RequestPermissionOutcome::Selected(it) => it.option_id.0.parse().ok().filter(|&index| index < count),
            _ => None,
        }
    }

    /// Asks about a call that the editor has not been told of, and that ends with the answer.
    async fn aside(&self, call: acp::ToolCall, options: Vec<(String, Kind)>) -> Option<usize> {
        struct Open<'a>(&'a Editor, acp::ToolCall, acp::ToolCallStatus);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                self.0.update_call(&self.1, acp::ToolCallUpdateFields::new().status(self.2));
            }
        }
        let mut open = Open(self, call.clone(), acp::ToolCallStatus::Failed);
        self.update(acp::SessionUpdate::ToolCall(call.clone()));
        // The last option is the refusal.
        let refusal = options.len() - 1;
        let chosen = self.permission(call, options).await.filter(|&index| index != refusal)?;
        open.2 = acp::ToolCallStatus::Completed;
        Some(chosen)
    }

    pub async fn approve(&self, call: acp::ToolCall, is_known: bool, request: ApprovalRequest) -> Option<Approval> {
        let scope = request.session_scope;
        let mut options =
            vec![("Allow".into(), Kind::AllowOnce), (format!("Allow {scope} in this session"), Kind::AllowAlways)];
        options
            .extend(request.can_be_saved.then(|| (format!("Always allow {scope} in this project"), Kind::AllowAlways)));
        let approvals = &[Approval::Once, Approval::Session, Approval::Project][..options.len()];
        options.push(("Reject".into(), Kind::RejectOnce));
        if let Some(reason) = &request.reason {
            self.say(reason);
        }
        let chosen = if is_known { self.permission(call, options).await } else { self.aside(call, options).await };
        approvals.get(chosen?).cloned()
    }

    async fn form(&self, message: &str, field: acp::StringPropertySchema) -> Option<String> {
        if !self.has_forms {
            self.say(&format!("{message}\n\n(This editor cannot ask for text, so answer in your next message.)"));
            return None;
        }
        let schema = acp::ElicitationSchema::new().property(ANSWER, field.title("Answer"), true);
        let form = acp::ElicitationFormMode::new(acp::ElicitationSessionScope::new(self.session.clone()), schema);
        let response = self.connection.send_request(acp::CreateElicitationRequest::new(form, message));
        let acp::ElicitationAction::Accept(accepted) = response.block_task().await.ok()?.action else { return None };
        match accepted.content?.remove(ANSWER)? {
            acp::ElicitationContentValue::String(text) => Some(text),
            _ => None,
        }
    }
}

fn named(Choice { label, description }: &Choice) -> String {
    if description.is_empty() { label.clone() } else { format!("{label}: {description}") }
}

#[async_trait]
impl Dialogs for Editor {
    async fn select(&self, title: &str, choices: &[Choice]) -> Option<usize> {
        if self.has_forms {
            let options =
                choices.iter().enumerate().map(|(index, it)| acp::EnumOption::new(index.to_string(), named(it)));
            let chosen = self.form(title, acp::StringPropertySchema::new().one_of(options.collect::<Vec<_>>())).await?;
            return chosen.parse().ok().filter(|&index| index < choices.len());
        }
        if choices.len() > MOST_OPTIONS {
            self.say(&format!("{title}\n{}", fenced(&choices.iter().map(named).collect::<Vec<_>>().join("\n"))));
            return None;
        }
        let options = choices.iter().map(|choice| (named(choice), Kind::AllowOnce));
        let (first, rest) = title.split_once('\n').unwrap_or((title, ""));
        let call =
            acp::ToolCall::new(own_call_id(), first).content(Vec::from_iter((!rest.is_empty()).then(|| rest.into())));
        self.aside(call, options.chain([("Dismiss".into(), Kind::RejectOnce)]).collect()).await
    }

    async fn input(&self, field: &Field) -> Option<String> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let schema = acp::StringPropertySchema::new().description(given(&field.help)).default_value(given(&field.text));
        self.form(&dialogs::heading(field), schema).await
    }

    async fn edit(&self, title: &str, text: &str) -> Option<String> {
        self.form(title, acp::StringPropertySchema::new().default_value(text)).await
    }
}
