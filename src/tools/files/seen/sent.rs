//! The messages that the model was last sent.

use std::sync::Arc;

use crate::conversation::message::{Message, ToolResult};

const TOOLS: [&str; 8] = ["read", "write", "edit", "grep", "ast_grep", "ast_edit", "resolve", "lsp"];

/// The conversation as it was at the last request.
#[derive(Default)]
pub struct SentConversation {
    pub messages: Vec<Arc<Message>>,
    /// The journal's entry for the last of them.
    pub last_id: Option<String>,
    /// Whether what the model saw before a compaction is yet to be read back from the journal.
    pub lacks_compacted: bool,
}

pub fn is_from_file_tool(result: &ToolResult) -> bool {
    TOOLS.contains(&&*result.tool_name)
}
