//! The set of file tools that one agent gets.

use std::sync::Arc;

use super::ast::rewrite::{AstEdit, Resolve};
use super::ast::search::AstGrep;
use super::context::FileContext;
use super::context::state::FileToolState;
use super::editing::editor::Editor;
use super::lsp::tool::Lsp;
use super::reading::read::Read;
use super::searching::glob::Glob;
use super::searching::grep::Grep;
use crate::config::keys::EditMode;
use crate::interfaces::tool::Tool;
use crate::tools::Workspace;

/// Makes the file tools of one agent and owns the state that they share. The session tells it what the model has been
/// sent, so that no tool overwrites what the model has not seen.
pub struct FileTools {
    pub(super) workspace: Arc<Workspace>,
    pub(super) state: Arc<FileToolState>,
}

impl FileTools {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, state: Arc::default() }
    }

    pub(super) fn files(&self, edit_mode: EditMode) -> FileContext {
        FileContext { workspace: self.workspace.clone(), state: self.state.clone(), edit_mode }
    }

    /// Tags that earlier tools gave out stay valid with these.
    pub fn tools(&self, edit_mode: EditMode) -> Vec<Arc<dyn Tool>> {
        let files = self.files(edit_mode);
        vec![
            Arc::new(Read(files.clone())),
            Arc::new(Editor::Write(files.clone())),
            Arc::new(Editor::Edit(files.clone())),
            Arc::new(Grep(files.clone())),
            Arc::new(Glob(files)),
        ]
    }

    /// Those that understand code.
    pub fn code_tools(&self, edit_mode: EditMode) -> Vec<Arc<dyn Tool>> {
        let files = || self.files(edit_mode);
        vec![
            Arc::new(AstGrep(files())),
            Arc::new(AstEdit(files())),
            Arc::new(Resolve(files())),
            Arc::new(Lsp::new(files())),
        ]
    }

    pub fn late_diagnostics(&self) -> Option<String> {
        self.state.diagnostics.take_unreported(&self.workspace.dirs)
    }

    pub async fn wait_for_diagnostics(&self) {
        self.state.diagnostics.wait_for_pending().await;
    }
}
