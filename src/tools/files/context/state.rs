//! What one agent's file tools keep from one call to the next.

use std::collections::HashSet;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::tools::files::diagnostics::watch::DiagnosticsWatch;
use crate::tools::files::plan::{Plan, Registers};
use crate::tools::files::seen::known_files::KnownFiles;
use crate::tools::files::seen::sent::SentConversation;
use crate::tools::files::seen::shown_lines::ShownLines;
use crate::tools::files::seen::snapshots::Snapshots;

/// The state that all file tools of one agent share. `FileTools` creates it, and it outlasts a change of edit mode,
/// so tags and registers stay valid when the tools are made anew.
#[derive(Default)]
pub struct FileToolState {
    pub snapshots: Mutex<Snapshots>,
    pub registers: Mutex<Registers>,
    /// The changes that `ast_edit` has proposed, until `resolve` applies or discards them.
    pub staged: Mutex<Option<Plan>>,
    pub diagnostics: DiagnosticsWatch,
    pub shown_lines: Mutex<ShownLines>,
    pub known: Mutex<KnownFiles>,
    pub conversation: Mutex<SentConversation>,
    /// The ignored files and folders that a search has told the model of.
    pub named_as_ignored: Mutex<HashSet<PathBuf>>,
}
